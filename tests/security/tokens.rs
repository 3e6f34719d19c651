//! Who is let in, and that tokens stay secret.

use std::fs;

use serde_json::json;
use tempfile::TempDir;
use tonic::Code;

use super::*;
use crate::harness::{Output, Response, quadrat, request, run};

const OPEN: [&str; 5] =
    ["/grpc.health.v1.Health/Check", "/grpc.health.v1.Health/Watch", "/healthz", "/readyz", "/"];
/// The calls that change nothing begin with one of these.
const READING: [&str; 11] = [
    "Query",
    "Count",
    "Estimate",
    "Get",
    "Find",
    "List",
    "Describe",
    "Export",
    "Scan",
    "Statistics",
    "ServerReflection",
];
const WRONG: [Option<&str>; 4] = [None, Some("wrong"), Some("full-5ec2e"), Some("read-5ec2e77")];

fn http(server: &Server, method: &str, path: &str, token: Option<&str>) -> Response {
    let header = token.map(|token| format!("Bearer {token}"));
    let headers = Vec::from_iter(header.as_deref().map(|header| ("Authorization", header)));
    server.request(method, path, &headers, "")
}

fn check_calls(server: &Server, calls: &[String]) {
    let barred = [Code::Unauthenticated, Code::PermissionDenied, Code::Unimplemented];
    for path in calls {
        let code = |token| call(server.grpc, path, token).code();
        if OPEN.contains(&&**path) {
            assert_eq!(code(None), Code::Ok, "{path}");
            continue;
        }
        for token in WRONG {
            assert_eq!(code(token), Code::Unauthenticated, "{path} {token:?}");
        }
        let name = path.rsplit('/').next().unwrap();
        match READING.iter().any(|verb| name.starts_with(verb)) {
            true => assert!(!barred.contains(&code(Some(READ))), "{path}"),
            false => assert_eq!(code(Some(READ)), Code::PermissionDenied, "{path}"),
        }
        assert!(!barred.contains(&code(Some(FULL))), "{path}");
    }
}

fn check_routes(server: &Server, routes: &[(String, String)]) {
    for (method, path) in routes {
        let is_let_in = |token| ![401, 403].contains(&http(server, method, path, token).status);
        if OPEN.contains(&&**path) || path.starts_with("/static/") {
            assert!(is_let_in(None), "{path}");
            continue;
        }
        for token in WRONG {
            let response = http(server, method, path, token);
            assert_eq!(response.status, 401, "{method} {path} {token:?}");
            assert_eq!(response.json()["error"]["code"], "unauthenticated");
            assert!(response.head.contains("www-authenticate: Bearer"), "{response:?}");
        }
        match method == "GET" || path == "/v1/query" || path.starts_with("/v1/estimate") {
            true => assert!(is_let_in(Some(READ)), "{method} {path}"),
            false => assert_eq!(http(server, method, path, Some(READ)).status, 403, "{path}"),
        }
        assert!(is_let_in(Some(FULL)), "{method} {path}");
    }
}

#[test]
fn every_call_and_route_asks_for_the_right_token_and_none_is_logged() {
    let folder = TempDir::new().unwrap();
    let flags = [&TOKENS[..], &["--log-level", "trace"]].concat();
    let shard = shard_server(folder.path(), &flags);
    let merge = Server::merge(&folder.path().join("store"), &[shard.grpc], &flags);
    merge.wait_ready();
    let up = Cluster::up_with(2, &flags);
    let for_merge = (merge_calls(), merge_routes());
    let for_shard = (shard_calls(), shard_routes());

    for (server, (calls, routes)) in
        [(&merge, &for_merge), (&up.merge, &for_merge), (&shard, &for_shard)]
    {
        check_calls(server, calls);
        check_routes(server, routes);
        let metrics = http(server, "GET", "/metrics", Some(READ)).body;
        assert!(!metrics.contains("call=\"other\""), "a call has no name of its own:\n{metrics}");

        assert_eq!(call(server.grpc, "/new.Service/Call", None).code(), Code::Unauthenticated);
        assert_eq!(http(server, "GET", "/new", None).status, 401);
        assert_eq!(http(server, "DELETE", "/v1/tables/t", Some(READ)).status, 403);
        let log = server.log();
        assert!(log.contains("unauthenticated") && !log.contains("5ec2e"), "{log}");
        assert!(!metrics.contains("5ec2e"));
    }
}

#[test]
fn commands_take_a_token_from_a_flag_a_file_or_a_variable() {
    let folder = TempDir::new().unwrap();
    let file = folder.path().join("token");
    fs::write(&file, format!("{FULL}\n")).unwrap();
    let file = file.to_str().unwrap();
    let cluster = Cluster::up_with(2, &["--token-file", file, "--read-token", READ]);
    cluster.load("t", "t.csv", CSV, &["--actor", "a", "--token-file", file]);

    assert!(cluster.run(&["tables"]).failure().contains("--token"));
    assert!(cluster.run(&["drop", "t", "--token", "other"]).failure().contains("is wrong"));
    let more = cluster.write("more.csv", "a\n4\n");
    for command in [&["drop", "t"][..], &["load", "t", &more], &["delete", "t", "--actor", "1"]] {
        let error = cluster.run(&[command, &["--token", READ]].concat()).failure();
        assert!(error.contains("read token") && !error.contains(READ), "{error}");
    }
    let mut count = cluster.command(&["query", "SELECT COUNT(*) FROM t", "--format", "json"]);
    assert_eq!(Output::of(count.env("QUADRAT_TOKEN", READ)).json()["rows"], json!([[3]]));
    let mut tables = cluster.command(&["tables", "--token-file", file]);
    Output::of(tables.env("QUADRAT_TOKEN", "stale")).success();
    let mut tables = cluster.command(&["tables", "--token", READ]);
    Output::of(tables.env("QUADRAT_TOKEN_FILE", "stale")).success();
    let mix = cluster.write("mix.sql", "SELECT COUNT(*) FROM t");
    let limits = ["--duration=1ms", "--max-error-rate=0"];
    cluster
        .run(&[&["loadtest", "--queries", &mix, "--token", READ], &limits[..]].concat())
        .success();
}

#[test]
fn a_large_upload_is_told_that_it_is_refused() {
    let cluster = Cluster::up_with(1, &TOKENS);
    let body = "{\"a\": 1}\n".repeat(2 << 20);
    let response = request(cluster.merge.http, "POST", "/v1/tables/t/events", &[], body.as_bytes());
    assert_eq!(response.unwrap().status, 401);
}

#[test]
fn a_merge_server_without_the_shards_token_says_so() {
    let folder = TempDir::new().unwrap();
    let shard = shard_server(folder.path(), &TOKENS);
    let merge = Server::merge(&folder.path().join("store"), &[shard.grpc], &[]);
    let error = run(&["status", "--server", &merge.url()]).failure();
    assert!(
        error.contains("the same --token") && error.contains(&shard.grpc.to_string()),
        "{error}"
    );
}

#[test]
fn the_shards_inside_up_let_no_other_process_in() {
    let cluster = Cluster::up(1);
    let status = cluster.run(&["status", "--format", "json"]).json();
    let shard = status["shard_servers"][0]["address"].as_str().unwrap().parse().unwrap();
    let sweep = call(shard, "/quadrat.internal.v1.ShardService/Sweep", None);
    assert_eq!(sweep.code(), Code::Unauthenticated);
}

#[test]
fn a_token_stands_in_for_the_list_of_hosts_but_not_of_origins() {
    let bearer = format!("Bearer {READ}");
    let status = |cluster: &Cluster, header| {
        cluster.merge.request("GET", "/metrics", &[("Authorization", &bearer), header], "").status
    };
    let unlisted =
        Cluster::up_with(1, &[&TOKENS[..], &["--allow-origin=https://ui.test"]].concat());
    assert_eq!(status(&unlisted, ("Host", "merge:7421")), 200);
    assert_eq!(status(&unlisted, ("Origin", "https://other.test")), 403);
    let from_page =
        |method| unlisted.merge.request(method, "/v1/query", &[("Origin", "https://ui.test")], "");
    assert!(from_page("OPTIONS").head.contains("allow-headers: authorization"));
    let refused = from_page("POST");
    assert!(refused.status == 401 && refused.head.contains("allow-origin: https://ui.test"));

    let listed = Cluster::up_with(1, &[&TOKENS[..], &["--allow-host=db.test"]].concat());
    assert_eq!(status(&listed, ("Host", "db.test")), 200);
    assert_eq!(status(&listed, ("Host", "merge:7421")), 403);
}

#[test]
fn help_and_errors_never_show_a_token() {
    for command in ["up", "demo", "shard-server", "merge-server", "query", "load", "loadtest"] {
        let mut help = quadrat();
        help.args([command, "--help"]).env("QUADRAT_TOKEN", FULL).env("QUADRAT_READ_TOKEN", READ);
        let help = Output::of(&mut help).success();
        assert!(help.contains("QUADRAT_TOKEN") && !help.contains("5ec2e"), "{help}");
    }
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("empty"), "\n").unwrap();
    for (flags, cause) in [
        (&["--token", "5ec2e 7"][..], "--token: a token is"),
        (&["--token", ""], "--token: the token is empty"),
        (&["--token-file", "empty"], "--token-file: the token is empty"),
        (&["--token-file", FULL], "--token-file: can't read"),
        (&["--token", FULL, "--token-file", "empty"], "not both"),
        (&["--token", FULL, "--read-token", FULL], "the same"),
        (&["--read-token", READ], "needs --token"),
    ] {
        let mut up = quadrat();
        up.args(["up", "--listen=127.0.0.1:0", "--http=127.0.0.1:0"]).args(flags);
        let Output { code, stderr, .. } = Output::of(up.current_dir(&folder));
        assert!(code != Some(0) && stderr.contains(cause) && !stderr.contains("5ec2e"), "{stderr}");
    }
}

#[test]
fn a_token_allows_an_address_beyond_loopback() {
    // The missing file stops it after the check of its flags, and before it listens.
    let error = run(&["up", "--listen", "0.0.0.0:0", "--token-file", "missing"]).failure();
    assert!(error.contains("--token-file: can't read"), "{error}");
}

#[test]
fn the_ingest_token_adds_rows_and_does_nothing_else() {
    const INGEST: &str = "ingest-5ec2e7";
    let cluster = Cluster::up_with(1, &["--token", FULL, "--ingest-token", INGEST]);
    for path in merge_calls().iter().filter(|path| !OPEN.contains(&&***path)) {
        let is_denied =
            call(cluster.merge.grpc, path, Some(INGEST)).code() == Code::PermissionDenied;
        assert_eq!(is_denied, !path.ends_with("/Load"), "{path}");
    }
    let guarded =
        |(_, path): &(_, String)| !OPEN.contains(&&**path) && !path.starts_with("/static/");
    for (method, path) in merge_routes().into_iter().filter(guarded) {
        assert_eq!(http(&cluster.merge, &method, &path, Some(INGEST)).status, 403, "{path}");
    }

    let post = |token: &str, options: &str, body: &str| {
        let (path, header) = (format!("/v1/tables/t/events?{options}"), format!("Bearer {token}"));
        cluster.merge.request("POST", &path, &[("Authorization", &header)], body)
    };
    assert_eq!(post(INGEST, "actor=u", r#"{"u":1}"#).status, 403);
    assert_eq!(post(FULL, "actor=u", r#"{"u":1,"n":2}"#).status, 200);
    assert_eq!(post(INGEST, "", r#"{"u":2,"n":3,"unset":null}"#).status, 200);
    for (options, body, status) in [
        ("", r#"{"u":3,"new":1}"#, 403),
        ("type=new=text", r#"{"u":3,"new":1}"#, 403),
        ("type=n=float", r#"{"u":3,"n":0.5}"#, 400),
        ("", r#"{"u":3,"n":0.5}"#, 400),
    ] {
        assert_eq!(post(INGEST, options, body).status, status, "{options} {body}");
    }
    let reply =
        post(INGEST, "rejects=return", "{\"u\":3,\"new\":1}\n{\"u\":4}\n{\"u\":5,\"n\":0.5}")
            .json();
    assert_eq!((&reply["rows"], reply["rejected"].as_array().map(Vec::len)), (&json!(1), Some(2)));
    let all = ["query", "SELECT * FROM t ORDER BY u LIMIT 9", "--token", FULL, "--format=csv"];
    assert_eq!(cluster.run(&all).success(), "u,n\n1,2\n2,3\n4,\n");
}
