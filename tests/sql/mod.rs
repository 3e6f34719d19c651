//! What the SQL manual says, on a running cluster.

mod forecasts;
mod forms;
mod functions;
mod misreadings;
mod sampling;
mod slices;
mod subqueries;
mod windows;

use serde_json::{Value, json};

use crate::harness::{Cluster, Server};

fn post(server: &Server, sql: &str, params: Value) -> Value {
    let body = json!({ "sql": sql, "params": params }).to_string();
    let response =
        server.request("POST", "/v1/query", &[("Content-Type", "application/json")], &body);
    assert_eq!(response.status, 200, "{sql}\n{}", response.json());
    response.json()
}

const ORDERS: &str = "\
day,buyer,shop,items,price
2026-02-28,1,north,2,1.5
2026-02-28,2,South,,4
2026-03-29,1,north,7,
2026-03-31,3,,1,2.5
2026-03-31,1,north,4,0.5
";

#[test]
fn expressions_and_periods_mean_what_the_page_says() {
    let cluster = Cluster::up(3);
    cluster.load("orders", "orders.csv", ORDERS, &["--actor", "buyer", "--time", "day"]);
    for (sql, expected) in [
        ("SELECT SUM(items), SUM(items) / 4, SUM(items) % 4, AVG(price), MIN(items) / 0 FROM orders", json!([[14, 3.5, 2, 2.125, null]])),
        ("SELECT shop, COUNT(items) FROM orders GROUP BY shop", json!([["South", 0], ["north", 3], [null, 1]])),
        ("SELECT MIN(shop), MAX(day), MAX(day) - MIN(day) FROM orders", json!([["South", "2026-03-31", 31]])),
        ("SELECT COUNT(*) FROM orders WHERE items NOT IN (2, NULL)", json!([[0]])),
        ("SELECT COUNT(*) FROM orders WHERE items IN (buyer + 1, 7, 0.5)", json!([[2]])),
        ("SELECT COUNT(*) FROM orders WHERE (items > 2) IS NOT TRUE", json!([[3]])),
        ("SELECT COUNT(*) FROM orders WHERE shop IS DISTINCT FROM 'north'", json!([[2]])),
        ("SELECT COUNT(*) FROM orders WHERE day > TIMESTAMP '2026-03-29 10:00'", json!([[2]])),
        (
            "SELECT CASE buyer WHEN 1 THEN 'first' END AS kind, COUNT(DISTINCT day) AS days FROM orders
             GROUP BY kind HAVING days > 1 ORDER BY kind DESC",
            json!([[null, 2], ["first", 3]]),
        ),
        (
            "SELECT date_trunc('month', day) AS day, COUNT(*) FROM orders GROUP BY 1",
            json!([["2026-02-01", 2], ["2026-03-01", 3]]),
        ),
        (
            "SELECT day, COUNT(*), time_offset(COUNT(DISTINCT buyer), '1 month') FROM orders
             WHERE day >= '2026-03-29' GROUP BY day",
            json!([["2026-03-29", 1, 2], ["2026-03-30", 0, 2], ["2026-03-31", 2, 2]]),
        ),
    ] {
        assert_eq!(cluster.rows(sql), expected, "{sql}");
    }
    let sql = "SELECT COUNT(*) FROM orders WHERE day >= $1 AND shop = $2 AND items > $3";
    assert_eq!(post(&cluster.merge, sql, json!(["2026-03-01", "north", 4]))["rows"], json!([[1]]));
}

#[test]
fn the_servers_limits_apply_to_the_actor_and_to_other_columns_apart() {
    let flags = ["--unique-limit", "4", "--actor-unique-limit", "2", "--max-unique-limit", "4"];
    let cluster = Cluster::up_with(1, &flags);
    cluster.load("orders", "orders.csv", ORDERS, &["--actor", "buyer"]);
    let sql = "SELECT COUNT(DISTINCT buyer), COUNT(DISTINCT day) FROM orders GROUP BY buyer > 0";
    let accuracy = cluster.query(sql)["accuracy"][0].take();
    assert_eq!((&accuracy[0]["kind"], &accuracy[1]), (&json!("estimate"), &Value::Null));
    let raised = cluster.query(&format!("{sql} SETTINGS unique_limit = 3"));
    assert_eq!((&raised["rows"], &raised["accuracy"]), (&json!([[3, 3]]), &json!([[null, null]])));
    let error = cluster.try_query(&format!("{sql} SETTINGS unique_limit = 5")).unwrap_err();
    assert!(error["message"].as_str().unwrap().contains("from 1 to 4"), "{error}");
}
