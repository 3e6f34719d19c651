//! `/metrics`, against what the test knows that it did.

use std::collections::BTreeSet;
use std::process::Command;
use std::thread;

use super::*;
use crate::harness::{Cluster, Output, run};

fn requests(protocol: &str, call: &str, code: &str) -> String {
    format!(r#"quadrat_requests_total{{call="{call}",code="{code}",protocol="{protocol}"}}"#)
}

fn scrape(server: &Server) -> String {
    server.request("GET", "/metrics", &[], "").body
}

#[test]
fn queries_are_counted_by_how_they_end() {
    let Pair { merge, shard, .. } = &Pair::start(&["--memory-budget=64MiB"], &["--slow-query=0s"]);
    query(merge.http, "SELECT COUNT(DISTINCT v) FROM t", &[]);
    query(merge.http, "SELECT COUNT(DISTINCT v) FROM t SETTINGS unique_limit = 32", &[]);
    query(merge.http, "SELECT COUNT(*) FROM missing", &[]);
    run(&["query", "SELECT SUM(v) FROM t", "--server", &merge.url()]).success();
    run(&["query", "SELECT nonsense FROM t", "--server", &merge.url()]).failure();

    for (series, value) in [
        (r#"quadrat_queries_total{code="ok"}"#, 3),
        (r#"quadrat_queries_total{code="not_found"}"#, 1),
        (r#"quadrat_queries_total{code="invalid_argument"}"#, 1),
        (r#"quadrat_queries_total{code="unavailable"}"#, 0),
        ("quadrat_query_duration_seconds_count", 5),
        ("quadrat_slow_queries_total", 5),
        ("quadrat_sampled_queries_total", 1),
        (&requests("http", "/v1/query", "ok"), 2),
        (&requests("http", "/v1/query", "not_found"), 1),
        (&requests("http", "/v1/tables/{table}/events", "ok"), 1),
        (&requests("grpc", "QueryService/Query", "ok"), 1),
        (&requests("grpc", "QueryService/Query", "invalid_argument"), 1),
        (r#"quadrat_request_duration_seconds_count{call="/v1/query",protocol="http"}"#, 3),
        (r#"quadrat_shard_replicas{shard="0"}"#, 1),
        ("quadrat_partial_answers_total", 0),
        ("quadrat_memory_reserved_bytes", 0),
    ] {
        wait_for_metric(merge, series, value.into());
    }
    let scanned = merge.request("GET", "/v1/slow-queries", &[], "").json();
    let scanned = scanned["queries"].as_array().unwrap().iter();
    let scanned: f64 = scanned.filter_map(|query| query["rows_scanned"].as_f64()).sum();
    assert!(scanned >= 100.0 && metric(merge, "quadrat_rows_scanned_total") == Some(scanned));

    wait_for_metric(shard, &requests("grpc", "ShardService/Write", "ok"), 1.0);
    wait_for_metric(shard, r#"quadrat_index_rows{shard="0"}"#, 100.0);
    wait_for_metric(shard, r#"quadrat_index_lag_files{shard="0"}"#, 0.0);
    for server in [merge, shard] {
        assert_eq!(metric(server, "quadrat_ready"), Some(1.0));
        assert_eq!(metric(server, "quadrat_memory_budget_bytes"), Some(67_108_864.0));
        if cfg!(target_os = "linux") {
            let resident = metric(server, "process_resident_memory_bytes").unwrap();
            assert!(resident > 1e6 && resident < 2.0 * server.peak_resident_bytes() as f64);
        }
    }
}

#[test]
fn the_queue_shows_while_queries_wait() {
    let pair = Pair::start(&[], &["--max-queries=1", "--max-queued=2"]);
    let (merge, http) = (&pair.merge, pair.merge.http);
    thread::scope(|scope| {
        let _held = pair.hold_scans();
        (0..4).for_each(|_| drop(scope.spawn(move || query(http, COUNT, &[]))));
        wait_for_metric(merge, r#"quadrat_queries_total{code="resource_exhausted"}"#, 1.0);
        for (name, value) in [("running", 1.0), ("queued", 2.0), ("queue_limit", 2.0)] {
            wait_for_metric(merge, &format!("quadrat_queries_{name}"), value);
        }
    });
    assert_eq!(metric(merge, "quadrat_queries_running"), Some(0.0));
    assert_eq!(metric(merge, "quadrat_queries_queued"), Some(0.0));
}

#[test]
fn no_label_holds_a_callers_text() {
    let cluster = Cluster::up(1);
    for path in ["/zebra", "/v1/tables/zebra/stats", "/static/zebra", "/v1/query?zebra"] {
        cluster.merge.request("GET", path, &[], "");
        cluster.merge.request("ZEBRA", path, &[], "");
    }
    let text = scrape(&cluster.merge);
    assert!(text.contains("call=\"other\"") && !text.to_lowercase().contains("zebra"), "{text}");
}

#[test]
fn up_shows_the_index_of_each_shard_and_only_its_own_requests() {
    let cluster = Cluster::up(2);
    load(&cluster.merge);
    let rows = |shard| metric(&cluster.merge, &format!("quadrat_index_rows{{shard=\"{shard}\"}}"));
    wait_for("every row", || (rows(0).unwrap() + rows(1).unwrap() == 100.0).then_some(()));
    assert!(!scrape(&cluster.merge).contains("ShardService"));
}

/// What a merge server, a shard server and `up` show after some work.
fn scrapes() -> [String; 3] {
    let (pair, up) = (Pair::start(&[], &[]), Cluster::up(2));
    load(&up.merge);
    for server in [&pair.merge, &up.merge] {
        query(server.http, COUNT, &[]);
        wait_for_metric(server, r#"quadrat_shard_replicas{shard="0"}"#, 1.0);
    }
    [&pair.merge, &pair.shard, &up.merge].map(scrape)
}

#[test]
fn the_manual_lists_exactly_the_metrics_that_are_served() {
    let scrapes = scrapes().concat();
    let served = scrapes.lines().filter_map(|line| line.strip_prefix("# TYPE ")?.split(' ').next());
    let mut served = BTreeSet::from_iter(served);
    served.remove("process_resident_memory_bytes");
    let manual = include_str!("../../docs/monitoring.md");
    let listed = manual.split('`').filter(|text| text.starts_with("quadrat_"));
    assert_eq!(served, listed.collect());
}

#[test]
#[ignore = "needs promtool"]
fn promtool_accepts_the_metrics_of_every_server() {
    let folder = TempDir::new().unwrap();
    let file = folder.path().join("metrics");
    for text in scrapes() {
        assert!(text.contains("quadrat_requests_total"), "{text}");
        std::fs::write(&file, text).unwrap();
        let input = std::fs::File::open(&file).unwrap();
        Output::of(Command::new("promtool").args(["check", "metrics"]).stdin(input)).success();
    }
}
