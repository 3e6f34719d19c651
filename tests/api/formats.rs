//! `?format=objects` and `?format=csv`, and times as epoch milliseconds.

use serde_json::{Value, json};

use super::{header, visits};
use crate::harness::{Cluster, Response};

fn post(cluster: &Cluster, options: &str, sql: &str) -> Response {
    let body = json!({ "sql": sql }).to_string();
    cluster.merge.request("POST", &format!("/v1/query?{options}"), &[], &body)
}

/// Whether the reply says that it is exact, and that it is complete.
fn claims(response: &Response) -> [&str; 2] {
    ["quadrat-exact", "quadrat-complete"].map(|name| header(response, name).unwrap())
}

#[test]
fn objects_and_csv_hold_every_type_and_guard_spreadsheets() {
    let cluster = Cluster::up(2);
    let lines = r#"{"a": -1, "v": "=1+1", "x": 0.5, "b": true, "t": "2026-01-01T10:00:00Z"}
        {"a": 9007199254740993, "v": "é,\"q\"\n"}"#;
    cluster.load("t", "t.jsonl", lines, &["--actor", "a"]);
    let sql = r#"SELECT v AS "@""v", a, x, b, t, t::date AS d FROM t ORDER BY a LIMIT 9"#;

    let objects = post(&cluster, "format=objects", sql);
    let expected = json!([
        {"@\"v": "=1+1", "a": -1, "x": 0.5, "b": true, "t": "2026-01-01T10:00:00+00:00", "d": "2026-01-01"},
        {"@\"v": "é,\"q\"\n", "a": "9007199254740993", "x": null, "b": null, "t": null, "d": null},
    ]);
    assert_eq!(objects.body, expected.to_string());
    assert_eq!(claims(&objects), ["true", "true"]);

    let csv = post(&cluster, "format=csv", sql);
    let guarded = "\"'@\"\"v\",a,x,b,t,d\n'=1+1,-1,0.5,true,2026-01-01T10:00:00+00:00,2026-01-01\n\
                   \"é,\"\"q\"\"\n\",9007199254740993,,,,\n";
    assert_eq!(csv.body, guarded);
    assert_eq!(header(&csv, "content-type"), Some("text/csv; charset=utf-8"));
    assert_eq!(post(&cluster, "format=csv&raw=true", sql).body, guarded.replace('\'', ""));

    let nothing = "SELECT a FROM t WHERE a = 0 GROUP BY a";
    assert_eq!(post(&cluster, "format=objects", nothing).body, "[]");
    assert_eq!(post(&cluster, "format=csv&bounds=true", nothing).body, "a,a_low,a_high\n");
}

#[test]
fn an_estimate_on_any_page_is_declared_and_has_bounds() {
    let cluster = Cluster::up(1);
    // Only the last group is sampled, and the others fill more than a page before it.
    let (groups, padding) = (3000, "k".repeat(500));
    let small = (0..groups).map(|i| format!("1,{padding}{i:04},0\n"));
    let large = (0..1000).map(|v| format!("1,z,{v}\n"));
    let rows: String = small.chain(large).collect();
    cluster.load("t", "t.csv", format!("a,k,v\n{rows}"), &["--actor", "a"]);
    let sql =
        "SELECT k, COUNT(DISTINCT v) AS n FROM t GROUP BY k ORDER BY k SETTINGS unique_limit = 64";
    let usual = cluster.query(sql);
    let (n, interval) = (&usual["rows"][groups][1], &usual["accuracy"][groups][1]);
    let (low, high) = (&interval["low"], &interval["high"]);
    assert!(low.as_u64().unwrap() < high.as_u64().unwrap());

    let objects = post(&cluster, "format=objects&bounds=true", sql);
    let exact = |i| json!({"k": format!("{padding}{i:04}"), "n": 1, "n_low": 1, "n_high": 1});
    let last = json!({"k": "z", "n": n, "n_low": low, "n_high": high});
    assert!(objects.json() == (0..groups).map(exact).chain([last]).collect::<Value>());

    let csv = post(&cluster, "format=csv&bounds=true", sql);
    let exact: String = (0..groups).map(|i| format!("{padding}{i:04},1,1,1\n")).collect();
    assert!(csv.body == format!("k,n,n_low,n_high\n{exact}z,{n},{low},{high}\n"));

    for response in [objects, csv, post(&cluster, "format=csv", sql)] {
        assert_eq!(claims(&response), ["false", "true"]);
    }
}

#[test]
fn a_warning_is_a_header() {
    let cluster = visits();
    let sql = "SELECT time_offset(COUNT(*), '1 day') FROM visits WHERE ts >= '2026-01-02'";
    let warning = &cluster.query(sql)["warnings"][0];
    assert!(warning.is_string());
    assert_eq!(header(&post(&cluster, "format=csv", sql), "quadrat-warning"), warning.as_str());
}

#[test]
fn objects_refuse_two_columns_of_one_name_and_csv_keeps_both() {
    let cluster = visits();
    let twins = "SELECT MIN(user) AS n, MAX(user) AS n FROM visits";
    assert_eq!(post(&cluster, "format=csv", twins).body, "n,n\n1,4\n");
    let clash = "SELECT MIN(user) AS n, MAX(user) AS n_high FROM visits";
    for (options, sql, name) in
        [("format=objects", twins, "`n`"), ("format=objects&bounds=true", clash, "`n_high`")]
    {
        let refusal = post(&cluster, options, sql);
        assert!(refusal.status == 400 && refusal.body.contains(name), "{refusal:?}");
    }
}

#[test]
fn the_names_that_objects_repeat_count_against_the_memory_budget() {
    let cluster = Cluster::up_with(1, &["--memory-budget", "64MiB"]);
    let rows: String = (0..20_000).map(|i| format!("{i}\n")).collect();
    cluster.load("t", "t.csv", format!("a\n{rows}"), &["--actor", "a"]);
    let sql = format!("SELECT a AS {} FROM t GROUP BY 1", "n".repeat(10_000));
    let refusal = post(&cluster, "format=objects", &sql);
    assert!(refusal.status == 429 && refusal.body.contains("--memory-budget"), "{}", refusal.head);
    assert_eq!(post(&cluster, "format=csv", &sql).body.lines().count(), 20_001);
}

#[test]
fn a_wrong_option_is_named() {
    let cluster = visits();
    for (options, cause) in [
        ("format=xml", "`xml`"),
        ("format=csv&format=csv", "twice"),
        ("format=csv&raw=yes", "`yes`"),
        ("format=objects&raw=true", "format=csv"),
        ("bounds=true", "format=objects"),
        ("format=arrow&bounds=true", "format=objects"),
    ] {
        let refusal = post(&cluster, options, "SELECT COUNT(*) FROM visits");
        assert!(refusal.status == 400 && refusal.body.contains(cause), "{refusal:?}");
    }
}

#[test]
fn a_number_compared_with_a_timestamp_is_epoch_milliseconds() {
    let cluster = visits();
    // 2026-01-08 at 10:00 and at 23:30, which are both the times of visits.
    let (first, last) = (1_767_866_400_000_i64, 1_767_915_000_000_i64);
    for (condition, params, expected) in [
        ("ts >= $1 AND ts < $2", json!([first, last]), [2, 2]),
        ("ts > $1 AND $2 >= ts", json!([first, last]), [2, 1]),
        ("ts BETWEEN $1 AND $2", json!([first + 1, last - 1]), [1, 1]),
        ("ts BETWEEN $1 AND $2", json!([first as f64, last as f64]), [3, 2]),
    ] {
        let sql = format!(
            "SELECT COUNT(*), time_offset(COUNT(*), '1 week') FROM visits WHERE {condition}"
        );
        let body = json!({"sql": sql, "params": params}).to_string();
        let result = cluster.merge.request("POST", "/v1/query", &[], &body).json();
        assert_eq!(result["rows"], json!([expected]), "{body}: {result}");
    }
}
