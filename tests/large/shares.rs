//! A heavy query holds up no light one, and a query's `timeout` covers its wait.

use std::io::Write;
use std::net::TcpStream;

use super::*;
use crate::harness::wait_for;

/// Each of 25,000 users is in most of 28,800 windows.
const HEAVY: &str = "SELECT cumulative(COUNT(DISTINCT who)), cumulative(COUNT(DISTINCT who) FILTER (WHERE amount > 1)) FROM t \
    GROUP BY time_bucket('5 minutes', ts) SETTINGS exact = true, timeout = '10 minutes'";

fn has_metric(cluster: &Cluster, line: &str) -> bool {
    cluster.merge.request("GET", "/metrics", &[], "").body.lines().any(|it| it == line)
}

/// It runs until the connection is dropped.
fn start_heavy(cluster: &Cluster) -> TcpStream {
    let (mut connection, body) =
        (TcpStream::connect(cluster.merge.http).unwrap(), json!({ "sql": HEAVY }).to_string());
    let headers = format!(
        "Host: localhost\r\nContent-Type: application/json\r\nContent-Length: {}",
        body.len()
    );
    write!(connection, "POST /v1/query HTTP/1.1\r\n{headers}\r\n\r\n{body}").unwrap();
    // One job for each shard.
    wait_for("the heavy query's scans", || has_metric(cluster, "quadrat_cpu_jobs 2").then_some(()));
    connection
}

#[test]
fn light_queries_overtake_a_heavy_one_on_a_single_core_and_time_out_in_the_queue() {
    let (mut cluster, events) = (Cluster::up_with(2, &["--threads", "1"]), events(100_000));
    load(&cluster, "t", &events);
    let heavy = start_heavy(&cluster);
    for (kind, all) in grouped(&events, |it| it.kind) {
        assert_eq!(
            cluster.rows(&format!("SELECT SUM(amount) FROM t WHERE kind = {kind}")),
            json!([[amount(&all)]])
        );
    }
    assert!(has_metric(&cluster, "quadrat_queries_running 1"));
    drop(heavy);
    wait_for("the heavy query to stop", || {
        has_metric(&cluster, "quadrat_cpu_jobs 0").then_some(())
    });

    cluster.merge.restart_after("export QUADRAT_MAX_QUERIES=1");
    let _heavy = start_heavy(&cluster);
    let error =
        cluster.try_query("SELECT COUNT(*) FROM t SETTINGS timeout = '1 second'").unwrap_err();
    assert_eq!(error["code"], "deadline_exceeded");
    assert!(error["message"].as_str().unwrap().contains("in the queue"), "{error}");
}
