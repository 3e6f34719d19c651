//! What the manual says of `string_agg`, `mode`, `first` and their kin, beyond what random queries reach.

use serde_json::json;

use crate::harness::Cluster;

/// Every row has the same `who`.
const ORDERS: &str = "\
ts,buyer,shop,items,price,who
2026-03-01T00:00:00Z,1,north,10,,7
2026-03-02T00:00:00Z,1,South,2,4,7
2026-03-03T12:00:00Z,2,é,2,6,7
2026-03-09T00:00:00Z,3,north,9,18,7
2026-03-10T00:00:00Z,4,é,,4,7
,5,,9,1,7
";

fn orders() -> Cluster {
    let cluster = Cluster::up(3);
    cluster.load("orders", "orders.csv", ORDERS, &["--actor", "buyer", "--time", "ts"]);
    cluster.load("one", "one.csv", ORDERS, &["--actor", "who", "--time", "ts"]);
    cluster
}

/// An aggregate in the scan, for one actor who has every row, and above a merged result.
fn everywhere(aggregate: &str) -> [String; 3] {
    [
        format!("SELECT {aggregate} FROM orders"),
        format!("SELECT a FROM (SELECT {aggregate} AS a FROM one GROUP BY who)"),
        format!("SELECT {aggregate} FROM (SELECT * FROM orders LIMIT 9)"),
    ]
}

#[test]
fn each_has_one_value_wherever_it_is_computed() {
    let cluster = orders();
    for (aggregate, expected) in [
        ("string_agg(shop, '>' ORDER BY ts)", json!("north>South>é>north>é")),
        ("string_agg(shop)", json!("South,north,north,é,é")),
        ("string_agg(items, NULL)", json!("229910")),
        ("string_agg(DISTINCT items, ' ')", json!("2 9 10")),
        ("string_agg(DISTINCT shop, ', ' ORDER BY shop DESC)", json!("é, north, South")),
        ("string_agg(buyer, '' ORDER BY items DESC, price)", json!("415312")),
        ("string_agg(buyer, '' ORDER BY shop NULLS FIRST)", json!("511324")),
        ("string_agg(left(shop, 0), '-')", json!("----")),
        ("string_agg(left(shop, 0), '')", json!("")),
        ("string_agg(shop, '-') FILTER (items > 9)", json!("north")),
        ("string_agg(shop, '-') FILTER (buyer = 5)", json!(null)),
        ("first(price ORDER BY ts)", json!(null)),
        ("first(price ORDER BY ts) FILTER (price IS NOT NULL)", json!(4)),
        ("last(buyer ORDER BY ts)", json!(5)),
        ("last(shop ORDER BY ts)", json!(null)),
        ("last(buyer ORDER BY ts NULLS FIRST)", json!(4)),
        // An empty text is not NULL, in either direction.
        ("first(price ORDER BY left(shop, 0) DESC NULLS LAST, buyer DESC)", json!(4)),
        ("first(price ORDER BY left(shop, 0) NULLS FIRST, buyer)", json!(1)),
        ("mode(shop)", json!("north")),
        ("mode() WITHIN GROUP (ORDER BY items)", json!(2)),
        ("mode() WITHIN GROUP (ORDER BY items DESC)", json!(9)),
        ("mode(items) FILTER (buyer = 4)", json!(null)),
        ("SUM(DISTINCT items)", json!(21)),
        ("AVG(DISTINCT items / 2)", json!(3.5)),
        ("SUM(DISTINCT ts::date::timestamp - TIMESTAMP '2026-03-01')", json!("20 days")),
        ("count()", json!(6)),
        ("round(regr_slope(3 * items + 1, items), 9)", json!(3.0)),
        ("round(regr_intercept(3 * items + 1, items), 9)", json!(1.0)),
        ("regr_r2(who, items)", json!(1.0)),
        ("regr_r2(items, who)", json!(null)),
        ("covar_pop(items, price) FILTER (buyer = 2)", json!(0.0)),
        ("covar_samp(items, price) FILTER (buyer = 2)", json!(null)),
    ] {
        for sql in everywhere(aggregate) {
            let result = cluster.query(&sql);
            assert_eq!(result["rows"], json!([[expected]]), "{sql}");
            assert_eq!(result["accuracy"], json!([[null]]), "{sql}");
        }
    }
}

#[test]
fn string_agg_fails_past_its_limit() {
    let cluster = orders();
    let of_two =
        |more: &str| format!("string_agg(repeat('x', 524288), '{more}') FILTER (buyer = 1)");
    for sql in everywhere(&format!("length({})", of_two(""))) {
        assert_eq!(cluster.rows(&sql), json!([[1 << 20]]), "{sql}");
    }
    for sql in everywhere(&of_two(",")) {
        let error = cluster.try_query(&sql).unwrap_err();
        assert!(error["message"].as_str().unwrap().contains("more than 1 MiB"), "{sql}: {error}");
    }
}

#[test]
fn none_is_exact_over_a_sample_or_over_estimates() {
    let (cluster, unknown) = (orders(), json!([[{"kind": "unknown"}]]));
    let estimates =
        "SELECT quantile(price, 0.5) AS x, COUNT(*) AS n FROM orders GROUP BY shop IS NULL";
    for aggregate in [
        "string_agg(x, ',')",
        "string_agg(n, ',' ORDER BY x)",
        "mode(x)",
        "SUM(DISTINCT x)",
        "AVG(DISTINCT x)",
        "first(x ORDER BY n)",
        "last(n ORDER BY x)",
        "regr_slope(n, x)",
    ] {
        for rest in [
            format!("({estimates})"),
            "(SELECT price AS x, items AS n FROM orders) SETTINGS sample = 0.9".into(),
        ] {
            let sql = format!("SELECT {aggregate} FROM {rest}");
            assert_eq!(cluster.query(&sql)["accuracy"], unknown, "{sql}");
        }
    }
    for window in [
        "percent_rank() OVER (ORDER BY x)",
        "cume_dist() OVER (ORDER BY x)",
        "nth_value(x, 2) OVER (ORDER BY n)",
        "lag(abs(x) IGNORE NULLS) OVER (ORDER BY n)",
        // The estimate decides which rows are skipped, though not the value of the one that is left.
        "last_value(CASE WHEN n = 1 THEN 0 WHEN x < 0 THEN 1 END) IGNORE NULLS OVER (ORDER BY n)",
    ] {
        let sql = format!("SELECT {window} FROM ({estimates}) ORDER BY n");
        assert!(!cluster.query(&sql)["accuracy"][1][0].is_null(), "{sql}");
    }
}

#[test]
fn a_wrong_use_is_refused_by_name() {
    let cluster = orders();
    for (call, cause) in [
        ("string_agg(shop, shop)", "a constant separator"),
        ("string_agg()", "a constant separator"),
        ("string_agg(DISTINCT shop, ',' ORDER BY ts)", "ordered by its own value"),
        ("string_agg(shop, ',' LIMIT 1)", "`LIMIT 1` inside a call"),
        ("string_agg(shop) OVER (PARTITION BY buyer ORDER BY ts)", "over a moving frame"),
        ("SUM(DISTINCT items) OVER (ORDER BY ts)", "SUM(DISTINCT ...) over a moving frame"),
        ("SUM(DISTINCT shop)", "SUM can't take text"),
        ("SUM(DISTINCT 9223372036854775800 - items)", "overflows"),
        ("SUM(items ORDER BY ts)", "`ORDER BY ts` inside a call of `sum`"),
        ("first(shop)", "any_value(x)"),
        ("mode(shop) WITHIN GROUP (ORDER BY ts)", "write mode() WITHIN GROUP"),
        ("array_agg(shop ORDER BY ts)", "`array_agg` is not supported; write string_agg"),
        ("list(DISTINCT shop)", "`list` is not supported; write string_agg"),
        ("MAX(shop IGNORE NULLS)", "IGNORE NULLS is supported only in lag"),
        ("rank() IGNORE NULLS OVER (ORDER BY ts)", "IGNORE NULLS is supported only in lag"),
        ("nth_value(shop, 0) OVER (ORDER BY ts)", "a constant integer, 1 or more"),
        ("printf('%x', items)", "`printf` takes only %s, %d, %f"),
        ("printf('%.99999f', items)", "`printf` takes only %s, %d, %f"),
        ("printf('%99999999999d', items)", "more than 1 MiB"),
        ("ts::time", "the type TIME is not supported; write"),
        ("random()", "`random` is not supported; write"),
    ] {
        let error = cluster.try_query(&format!("SELECT {call} FROM orders")).unwrap_err();
        assert!(error["message"].as_str().unwrap().contains(cause), "{call}: {error}");
    }
}

#[test]
fn explain_spells_each_call() {
    let cluster = orders();
    for call in [
        "string_agg(shop, '>' ORDER BY ts DESC)",
        "string_agg(DISTINCT shop, ',')",
        "first(shop ORDER BY ts, items NULLS FIRST)",
        "sum(DISTINCT items)",
        "mode() WITHIN GROUP (ORDER BY shop DESC)",
    ] {
        for sql in &everywhere(call)[..2] {
            let rows = cluster.rows(&format!("EXPLAIN {sql}")).to_string();
            assert!(rows.contains(call), "{sql}: {rows}");
        }
    }
}
