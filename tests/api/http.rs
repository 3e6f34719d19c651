//! `POST /v1/query`, its errors, and its guard.

use serde_json::{Value, json};

use super::{visits, visits_with};
use crate::harness::{Cluster, Response};

const COUNT: &str = r#"{"sql": "SELECT COUNT(*) FROM visits"}"#;

fn post(cluster: &Cluster, headers: &[(&str, &str)], body: &str) -> Response {
    cluster.merge.request("POST", "/v1/query", headers, body)
}

#[test]
fn parameters_keep_their_types_and_stay_text() {
    let sql =
        "SELECT COUNT(*) FROM visits WHERE user < $1 AND platform <> $2 AND $3 AND $4 IS NULL";
    let body = json!({"sql": sql, "params": [3.5, "web' OR '1' = '1", true, null]});
    assert_eq!(post(&visits(), &[], &body.to_string()).json()["rows"], json!([[4]]));
}

#[test]
fn an_estimate_has_its_interval_and_times_have_the_zone_s_offset() {
    let cluster = Cluster::up(1);
    let rows: String =
        (0..3000).map(|i| format!("2026-07-01T00:00:00Z,1,{}\n", i % 1000)).collect();
    cluster.load("t", "t.csv", format!("ts,a,v\n{rows}"), &["--actor", "a", "--time", "ts"]);
    let result = cluster.query(
        "SELECT MIN(ts), COUNT(DISTINCT v) FROM t SETTINGS unique_limit = 100, time_zone = 'Asia/Kolkata'",
    );
    assert_eq!(result["rows"][0][0], "2026-07-01T05:30:00+05:30");
    let (count, accuracy) = (result["rows"][0][1].as_u64(), &result["accuracy"][0]);
    assert_eq!((&accuracy[0], &accuracy[1]["kind"]), (&Value::Null, &json!("estimate")));
    assert!(accuracy[1]["low"].as_u64().is_some_and(|low| Some(low) < count), "{result}");
    assert!(count < accuracy[1]["high"].as_u64(), "{result}");
}

#[test]
fn every_failure_is_json_that_names_its_cause() {
    let cluster = visits();
    let huge = json!({"sql": " ".repeat(4 << 20)}).to_string();
    let deep = format!(r#"{{"sql": "", "params": [{}]}}"#, "[".repeat(100_000));
    let cases = [
        ("POST", "/v1/query", "", 400, "can't read the body"),
        ("POST", "/v1/query", "SELECT 1", 400, "can't read the body"),
        ("POST", "/v1/query", r#"["SELECT COUNT(*) FROM visits", []]"#, 400, "not a JSON object"),
        ("POST", "/v1/query", "{}", 400, "`sql`"),
        ("POST", "/v1/query", r#"{"sql": "", "limit": 1}"#, 400, "`limit`"),
        ("POST", "/v1/query", r#"{"sql": "", "params": [1, {}]}"#, 400, "parameter $2"),
        ("POST", "/v1/query", &deep, 400, "can't read the body"),
        ("POST", "/v1/query", &huge, 413, "4 MiB"),
        ("POST", "/v1/query?pretty", COUNT, 400, "pretty"),
        ("POST", "/v1/query", r#"{"sql": "SELECT COUNT(usr) FROM visits"}"#, 400, "`usr`"),
        ("POST", "/v1/query", r#"{"sql": "SELECT COUNT(*) FROM vists"}"#, 404, "`vists`"),
        ("GET", "/v1/query", "", 405, "GET"),
        ("GET", "/v2/query", "", 404, "/v2/query"),
    ];
    for (method, path, body, status, cause) in cases {
        let response = cluster.merge.request(method, path, &[], body);
        let error = &response.json()["error"];
        let code = if status == 404 { "not_found" } else { "invalid_argument" };
        assert_eq!((response.status, &error["code"]), (status, &json!(code)), "{error}");
        assert!(error["message"].as_str().unwrap().contains(cause), "{error}");
    }
    assert_eq!(post(&cluster, &[], COUNT).json()["rows"], json!([[5]]));
}

#[test]
fn other_sites_pages_are_refused_unless_allowed() {
    let cluster = visits_with(&["--allow-host", "db.test", "--allow-origin", "https://ui.test"]);
    for (header, flag) in [
        (("Host", "other.test"), "--allow-host"),
        (("Origin", "https://other.test"), "--allow-origin"),
    ] {
        let response = post(&cluster, &[header], COUNT);
        assert_eq!(response.json()["error"]["code"], "permission_denied");
        assert!(response.status == 403 && response.body.contains(flag), "{response:?}");
    }
    let allowed = [("Host", "db.test:7421"), ("Origin", "https://ui.test")];
    let preflight = cluster.merge.request("OPTIONS", "/v1/query", &allowed, "");
    for (response, status) in [(preflight, 204), (post(&cluster, &allowed, COUNT), 200)] {
        assert_eq!(response.status, status);
        assert!(response.head.contains("access-control-allow-origin: https://ui.test"));
    }
}

#[test]
fn sixty_four_clients_at_once_see_no_errors() {
    let cluster = visits();
    let client = || {
        for _ in 0..5 {
            assert_eq!(cluster.rows("SELECT COUNT(DISTINCT user) FROM visits"), json!([[4]]));
        }
    };
    std::thread::scope(|scope| (0..64).for_each(|_| _ = scope.spawn(client)));
}
