//! JSON logs, traces and slow queries.

use std::io::Write;
use std::net::TcpStream;

use serde_json::Value;

use super::*;
use crate::harness::{Cluster, run};

const JSON: [&str; 4] = ["--log-format", "json", "--slow-query", "0s"];

/// The line with this message in this trace. Every whole line must be JSON.
fn line(server: &Server, message: &str, trace_id: &str) -> Value {
    wait_for(message, || {
        let log = server.log();
        let whole = log.split_inclusive('\n').filter(|line| line.ends_with('\n'));
        let lines: Vec<Value> = whole.map(|line| serde_json::from_str(line).expect(line)).collect();
        lines.into_iter().find(|it| it["message"] == message && it["span"]["trace_id"] == trace_id)
    })
}

fn trace_id(response: &Response) -> &str {
    response.head.lines().find_map(|line| line.strip_prefix("trace-id: ")).unwrap()
}

fn slow_queries(server: &Server) -> Vec<Value> {
    let list = server.request("GET", "/v1/slow-queries", &[], "").json();
    list["queries"].as_array().unwrap().clone()
}

#[test]
fn a_query_has_one_trace_on_every_server() {
    let Pair { merge, shard, .. } = &Pair::start(&JSON, &[]);
    let (trace, span) = ("0123456789abcdef0123456789abcdef", "00000000000000aa");
    let continued = query(merge.http, COUNT, &[("traceparent", &format!("00-{trace}-{span}-01"))]);
    assert_eq!(trace_id(&continued), trace);
    assert_eq!(line(merge, "slow query", trace)["span"]["parent_id"], span);

    let new = query(merge.http, COUNT, &[]);
    let garbled = query(merge.http, COUNT, &[("traceparent", "00-x")]);
    run(&["query", COUNT, "--server", &merge.url()]).success();
    let over_grpc = slow_queries(merge)[0]["trace_id"].as_str().unwrap().to_owned();
    let traces = [trace, trace_id(&new), trace_id(&garbled), &over_grpc];
    assert_eq!(std::collections::BTreeSet::from(traces).len(), 4);
    for trace in traces {
        let (query, scan) = (line(merge, "slow query", trace), line(shard, "slow scan", trace));
        assert_eq!((&query["sql"], &query["code"]), (&json!(COUNT), &json!("ok")));
        assert_eq!(scan["span"]["parent_id"], query["span"]["span_id"].as_str().unwrap());
    }
}

#[test]
fn a_server_still_says_where_it_listens_and_why_it_fails_when_logs_are_off() {
    let cluster = Cluster::up_with(1, &["--log-format=json", "--log-level=off"]);
    let log = wait_for("the dashboard's address", || {
        Some(cluster.merge.log()).filter(|log| log.contains("dashboard: ") && log.ends_with('\n'))
    });
    let lines: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let [listening, dashboard] = &lines[..] else { panic!("not two lines: {log}") };
    assert!(listening["message"].as_str().unwrap().starts_with("listening: grpc="));
    assert_eq!(dashboard["message"], format!("dashboard: http://{}/", cluster.merge.http));

    let taken = cluster.merge.grpc.to_string();
    let error = run(&["up", "--listen", &taken, "--log-format=json", "--log-level=off"]).failure();
    let error: Value = serde_json::from_str(&error).unwrap();
    assert!(error["level"] == "ERROR" && error["message"].as_str().unwrap().contains("in use"));
}

#[test]
fn only_slow_queries_are_listed() {
    let cluster = Cluster::up_with(1, &["--slow-query=1h"]);
    load(&cluster.merge);
    cluster.query(COUNT);
    let list = cluster.merge.request("GET", "/v1/slow-queries", &[], "").json();
    assert_eq!(list, json!({"threshold_ms": 3_600_000.0, "queries": []}));
    assert!(!cluster.merge.log().contains("slow"));
}

#[test]
fn the_list_keeps_the_latest_hundred_and_cuts_long_text() {
    let cluster = Cluster::up_with(1, &["--slow-query=0s"]);
    load(&cluster.merge);
    let numbered = |number| format!("SELECT COUNT(*) FROM t{number}");
    (0..110).for_each(|number| drop(cluster.try_query(&numbered(number))));
    cluster.query(&format!("SELECT SUM(v) FROM t\n-- {}", "€".repeat(5000)));

    let listed = slow_queries(&cluster.merge);
    assert_eq!(listed.len(), 100);
    let long = listed[0]["sql"].as_str().unwrap();
    assert!(long.ends_with("€ ...") && (4096..=4100).contains(&long.len()));
    assert_eq!((&listed[0]["rows_scanned"], &listed[0]["error"]), (&json!(100), &json!(null)));
    assert_eq!(
        (&listed[99]["sql"], &listed[99]["code"]),
        (&json!(numbered(11)), &json!("not_found"))
    );
    assert!(listed[99]["error"].as_str().unwrap().contains("`t11`"));
    assert!(listed[0]["time"].as_str().unwrap().parse::<jiff::Timestamp>().is_ok());
    // A query's own line breaks start no line of the log.
    assert!(!cluster.merge.log().contains("\n--"));
}

#[test]
fn a_query_whose_caller_gives_up_is_listed() {
    let pair = Pair::start(&["--slow-query=0s"], &[]);
    let (_held, body) = (pair.hold_scans(), json!({ "sql": COUNT }).to_string());
    let mut stream = TcpStream::connect(pair.merge.http).unwrap();
    let head = format!("Host: localhost\r\nContent-Length: {}", body.len());
    write!(stream, "POST /v1/query HTTP/1.1\r\n{head}\r\n\r\n{body}").unwrap();
    wait_for_metric(&pair.merge, "quadrat_queries_running", 1.0);
    drop(stream);
    let listed = wait_for("the query", || slow_queries(&pair.merge).pop());
    assert_eq!((&listed["sql"], &listed["code"]), (&json!(COUNT), &json!("cancelled")));
    let series = r#"quadrat_requests_total{call="/v1/query",code="cancelled",protocol="http"}"#;
    wait_for_metric(&pair.merge, series, 1.0);
}
