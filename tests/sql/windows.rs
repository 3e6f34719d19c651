//! Queries with very many windows keep to their time and their memory.

use serde_json::json;

use crate::harness::Cluster;

/// An actor a second, on one thread.
fn busy_day(flags: &[&str]) -> Cluster {
    let cluster = Cluster::up_with(1, &[&["--threads=1"], flags].concat());
    let rows = (0..80_000).map(|second| format!("{},{second}\n", 1_767_225_600 + second));
    let csv = format!("ts,who\n{}", rows.collect::<String>());
    cluster.load("t", "t.csv", csv, &["--actor", "who", "--time", "ts"]);
    cluster
}

/// Left to run, either query would hold the only thread for minutes.
#[test]
fn one_that_runs_out_of_time_gives_its_thread_back() {
    let cluster = busy_day(&[]);
    for measure in ["COUNT(*)", "COUNT(DISTINCT who)"] {
        let sql = format!(
            "SELECT cumulative({measure}) FROM t GROUP BY date_trunc('second', ts)
             SETTINGS sample = 0.9, unique_limit = 100000, timeout = '3s'"
        );
        let error = cluster.try_query(&sql).unwrap_err().to_string();
        assert!(error.contains("deadline_exceeded"), "{error}");
        assert_eq!(
            cluster.rows("SELECT MAX(who) FROM t SETTINGS timeout = '10s'"),
            json!([[79_999]])
        );
    }
}

#[test]
fn the_tables_of_nested_windows_count_against_the_budget() {
    let cluster = busy_day(&["--memory-budget=64MiB"]);
    let windows = (1..=100).map(|n| format!("rolling(COUNT(*), '{} seconds')", 601 * n));
    let sql = format!(
        "SELECT {} FROM t WHERE who = 0 GROUP BY date_trunc('minute', ts) LIMIT 1",
        Vec::from_iter(windows).join(", ")
    );
    let error = cluster.try_query(&sql).unwrap_err().to_string();
    assert!(error.contains("memory budget"), "{error}");
}
