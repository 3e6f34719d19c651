//! The public APIs, as a client's code sees them.

mod boards;
mod formats;
mod frames;
mod grpc;
mod http;
mod openapi;
mod tables;

use crate::harness::{Cluster, Response};

/// Eight days: users 1 and 2 on the first, and users 1, 3 and 4 on the last.
const VISITS: &str = "ts,user,platform
2026-01-01T10:00:00Z,1,web
2026-01-01T11:00:00Z,2,web
2026-01-08T10:00:00Z,1,web
2026-01-08T12:00:00Z,3,ios
2026-01-08T23:30:00Z,4,ios
";

fn visits_with(flags: &[&str]) -> Cluster {
    let cluster = Cluster::up_with(2, flags);
    cluster.load("visits", "visits.csv", VISITS, &["--actor", "user", "--time", "ts"]);
    cluster
}

fn visits() -> Cluster {
    visits_with(&[])
}

fn header<'a>(response: &'a Response, name: &str) -> Option<&'a str> {
    response.head.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
}
