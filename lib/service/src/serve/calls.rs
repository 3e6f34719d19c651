//! Every call and route: who may use it, and its name in logs and metrics.
//!
//! What is not listed is called `other`, and needs the full token unless it is an HTTP `GET`.

use axum::http::Method;

use self::Need::{Ingest, Nothing, Read, Write};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Protocol {
    Grpc,
    Http,
    Postgres,
}

/// The token that a call needs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Need {
    Nothing,
    Read,
    /// The ingest token or the full one.
    Ingest,
    Write,
}

/// Each package's calls.
const GRPC: [(&str, &[(&str, Need)]); 5] = [
    ("/grpc.health.v1.", &[("Health/Check", Nothing), ("Health/Watch", Nothing)]),
    ("/grpc.reflection.v1.", &[("ServerReflection/ServerReflectionInfo", Read)]),
    ("/grpc.reflection.v1alpha.", &[("ServerReflection/ServerReflectionInfo", Read)]),
    (
        "/quadrat.v1.",
        &[
            ("QueryService/Query", Read),
            ("QueryService/QueryArrow", Read),
            ("QueryService/CountUnique", Read),
            ("QueryService/EstimateRows", Read),
            ("QueryService/GetStatistics", Read),
            ("QueryService/EstimatePredicate", Read),
            ("QueryService/EstimateJoin", Read),
            ("TableService/FindLoads", Read),
            ("TableService/ListTables", Read),
            ("TableService/DescribeTable", Read),
            ("TableService/GetStatus", Read),
            ("TableService/ListLoads", Read),
            ("TableService/ExportTable", Read),
            ("TableService/Load", Ingest),
            ("TableService/AlterTable", Write),
            ("TableService/DefineExpression", Write),
            ("TableService/UndefineExpression", Write),
            ("TableService/DropTable", Write),
            ("TableService/Unload", Write),
            ("TableService/DeleteActors", Write),
            ("TableService/SetExpiry", Write),
            ("TableService/CompactTable", Write),
            ("TableService/CleanUp", Write),
        ],
    ),
    (
        "/quadrat.internal.v1.",
        &[
            ("ShardService/Describe", Read),
            (SCAN, Read),
            (SCAN_SLICES, Read),
            ("ShardService/Statistics", Read),
            ("ShardService/Write", Write),
            ("ShardService/Rewrite", Write),
            ("ShardService/Compact", Write),
            ("ShardService/Sweep", Write),
        ],
    ),
];

/// Each route is listed with its method. `HEAD` is treated as `GET`.
const HTTP: &[(Method, &str, Need)] = &[
    (Method::GET, "/healthz", Nothing),
    (Method::GET, "/readyz", Nothing),
    (Method::GET, "/", Nothing),
    (Method::GET, "/static/{*file}", Nothing),
    (Method::GET, "/metrics", Read),
    (Method::GET, "/openapi.json", Read),
    (Method::GET, "/v1/status", Read),
    (Method::GET, "/v1/slow-queries", Read),
    (Method::GET, "/v1/tables", Read),
    (Method::GET, "/v1/tables/{table}", Read),
    (Method::GET, "/v1/tables/{table}/range", Read),
    (Method::GET, "/v1/tables/{table}/stats", Read),
    (Method::GET, "/v1/boards", Read),
    (Method::GET, "/v1/boards/{board}", Read),
    (Method::POST, "/v1/boards/{board}", Write),
    (Method::POST, "/v1/query", Read),
    (Method::POST, "/v1/estimate", Read),
    (Method::POST, "/v1/estimate-join", Read),
    (Method::POST, "/v1/tables/{table}/events", Ingest),
];

const SCAN: &str = "ShardService/Scan";
const SCAN_SLICES: &str = "ShardService/ScanSlices";
pub(super) const SCANS: [&str; 2] = [SCAN, SCAN_SLICES];
const OTHER: &str = "other";

#[derive(Clone, Copy)]
pub(super) struct Call {
    pub protocol: Protocol,
    /// Never the caller's text, so that metrics have a bounded number of labels.
    pub name: &'static str,
    pub need: Need,
}

impl Protocol {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Grpc => "grpc",
            Self::Http => "http",
            Self::Postgres => "postgres",
        }
    }

    pub(super) fn call(self, method: &Method, path: &str) -> Call {
        let method = if method == Method::HEAD { &Method::GET } else { method };
        let listed = match self {
            Self::Grpc => GRPC.iter().find_map(|(package, calls)| {
                let name = path.strip_prefix(package)?;
                calls.iter().copied().find(|call| call.0 == name)
            }),
            Self::Http => HTTP.iter().find_map(|(own_method, template, need)| {
                (own_method == method && fits(template, path)).then_some((*template, *need))
            }),
            Self::Postgres => None,
        };
        let only_reads = self == Self::Http && method == Method::GET;
        let (name, need) = listed.unwrap_or((OTHER, if only_reads { Read } else { Write }));
        Call { protocol: self, name, need }
    }
}

/// Matches as the router does: segment by segment, without decoding or normalising the path.
fn fits(template: &str, path: &str) -> bool {
    let mut segments = path.split('/');
    for part in template.split('/') {
        match segments.next() {
            Some(_) if part.starts_with("{*") => return true,
            Some(segment) if part.starts_with('{') || part == segment => {}
            _ => return false,
        }
    }
    segments.next().is_none()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_not_listed_is_guarded() {
        let need = |protocol: Protocol, method, path| protocol.call(&method, path).need;
        for path in ["/quadrat.v1.QueryService/New", "/grpc.health.v1.Health/Checks", "/healthz"] {
            assert_eq!(need(Protocol::Grpc, Method::GET, path), Write, "{path}");
        }
        for path in ["/v2/new", "/healthz/x", "//", "/static", "/statics/x", "/v1/static/x", ""] {
            assert_eq!(need(Protocol::Http, Method::GET, path), Read, "{path}");
        }
        for path in ["/v2/new", "/", "/static/x", "/v1/query/x", "/grpc.health.v1.Health/Check"] {
            assert_eq!(need(Protocol::Http, Method::POST, path), Write, "{path}");
        }
        assert_eq!(need(Protocol::Http, Method::DELETE, "/v1/tables/t"), Write);
        assert_eq!(need(Protocol::Http, Method::HEAD, "/static/a/b.js"), Nothing);
    }
}
