//! What `docs/aggregates.md` says of variances and exact percentiles, beyond what random queries reach.

use serde_json::{Value, json};

use crate::harness::Cluster;

const ORDERS: &str = "\
ts,buyer,shop,items,price
2026-03-01T00:00:00Z,1,north,1,2
2026-03-02T00:00:00Z,1,South,2,4
2026-03-03T12:00:00Z,2,east,4,
2026-03-09T00:00:00Z,3,west,9,18
,4,,,1
";

fn orders() -> Cluster {
    let cluster = Cluster::up(3);
    cluster.load("orders", "orders.csv", ORDERS, &["--actor", "buyer", "--time", "ts"]);
    cluster
}

/// The same aggregates in the scan, for one actor who has every row, and above a merged result.
#[test]
fn each_type_has_its_percentiles_wherever_they_are_computed() {
    let cluster = orders();
    let of_one: String = ORDERS.lines().skip(1).map(|line| format!("{line},7\n")).collect();
    let of_one = format!("ts,buyer,shop,items,price,who\n{of_one}");
    cluster.load("one", "one.csv", of_one, &["--actor", "who", "--time", "ts"]);
    for (aggregate, expected) in [
        ("median(items)", json!(3.0)),
        ("median(shop)", json!("east")),
        ("median(items > 2)", json!(false)),
        ("median(ts)", json!("2026-03-02T18:00:00+00:00")),
        ("median(ts::date)", json!("2026-03-02T12:00:00+00:00")),
        ("median(ts - TIMESTAMP '2026-03-01')", json!("1 day 18:00:00")),
        ("median(items) FILTER (WHERE items > 9)", json!(null)),
        ("percentile_cont(0.25) WITHIN GROUP (ORDER BY items DESC)", json!(5.25)),
        ("percentile_disc(0.5) WITHIN GROUP (ORDER BY items DESC NULLS FIRST)", json!(4)),
        (
            "percentile_disc(1) WITHIN GROUP (ORDER BY shop) FILTER (WHERE buyer = 1)",
            json!("north"),
        ),
        ("quantile_disc(ts::date, 0.75)", json!("2026-03-03")),
        ("quantile_disc(9007199254740992 + items, 0)", json!("9007199254740993")),
        ("median(CASE WHEN items > 2 THEN 1e308 WHEN items <= 2 THEN -1e308 END)", json!(0.0)),
        ("round(var_pop(items), 9)", json!(9.5)),
        ("stddev(items) FILTER (WHERE buyer = 2)", json!(null)),
        ("stddev_pop(items) FILTER (WHERE buyer = 2)", json!(0.0)),
        ("corr(items, price)", json!(1.0)),
        ("corr(items, 0.1)", json!(null)),
    ] {
        for sql in [
            format!("SELECT {aggregate} FROM orders"),
            format!("SELECT a FROM (SELECT {aggregate} AS a FROM one GROUP BY who)"),
            format!("SELECT {aggregate} FROM (SELECT * FROM orders LIMIT 9)"),
        ] {
            let result = cluster.query(&sql);
            assert_eq!(result["rows"], json!([[expected]]), "{sql}");
            assert_eq!(result["accuracy"], json!([[null]]), "{sql}");
        }
    }
    // A scan that needs only an actor's first time may skip repeated rows, but these count them.
    let repeats = "SELECT quantile_disc(buyer, 0.4), round(var_pop(buyer), 9)
        FROM (SELECT buyer, MIN(ts) OVER (PARTITION BY buyer) AS first FROM orders)
        WHERE first IS NULL OR first > '2026-01-01'";
    assert_eq!(cluster.rows(repeats), json!([[1, 1.36]]));
}

#[test]
fn none_is_exact_over_estimates() {
    let sql = "SELECT median(q), stddev(q), corr(n, q), median(n)
        FROM (SELECT quantile(price, 0.5) AS q, COUNT(*) AS n FROM orders GROUP BY shop IS NULL)";
    let unknown = json!({"kind": "unknown"});
    assert_eq!(orders().query(sql)["accuracy"], json!([[unknown, unknown, unknown, null]]));
}

#[test]
fn a_wrong_use_is_refused_by_name() {
    let cluster = orders();
    for (aggregate, cause) in [
        ("percentile_cont(0.5)", "write percentile_cont(0.5) WITHIN GROUP (ORDER BY x)"),
        ("percentile_disc(0.5) WITHIN GROUP (ORDER BY items, price)", "WITHIN GROUP (ORDER BY x)"),
        ("percentile_disc(items) WITHIN GROUP (ORDER BY price)", "a constant share from 0 to 1"),
        ("percentile_cont(0.5) WITHIN GROUP (ORDER BY shop)", "PERCENTILE_CONT can't take text"),
        ("SUM(items) WITHIN GROUP (ORDER BY price)", "WITHIN GROUP, except"),
        ("quantile_cont(items, 1.5)", "a constant share from 0 to 1"),
        ("median(DISTINCT items)", "MEDIAN(DISTINCT ...) is not supported"),
        ("median(items) OVER (PARTITION BY buyer ORDER BY ts)", "median over a moving frame"),
        ("stddev(ts - ts)", "STDDEV can't take interval"),
        ("stddev((items, price))", "tuple"),
        ("corr(items)", "CORR takes two numbers"),
        ("corr(items, shop)", "CORR takes a number, not text"),
        ("variance(price * 1e200)", "var_samp overflows a float"),
    ] {
        let error = cluster.try_query(&format!("SELECT {aggregate} FROM orders")).unwrap_err();
        assert!(error["message"].as_str().unwrap().contains(cause), "{aggregate}: {error}");
    }
}

#[test]
fn explain_spells_each_call_and_says_how_sure_it_is() {
    let calls = [
        "median(items)",
        "percentile_disc(0.9) WITHIN GROUP (ORDER BY shop DESC)",
        "corr(items, price)",
    ];
    let cluster = orders();
    for (settings, sureness) in [("", "exact"), ("SETTINGS sample = 0.5", "unknown")] {
        let rows =
            cluster.rows(&format!("EXPLAIN SELECT {} FROM orders {settings}", calls.join(", ")));
        for call in calls {
            let row = rows.as_array().unwrap().iter().find(|row| row[1] == call);
            assert!(row.is_some_and(|it| it[2].as_str().unwrap().starts_with(sureness)), "{rows}");
        }
    }
}

#[test]
fn small_noise_on_large_values_has_the_same_variance_on_any_number_of_shards() {
    // Each of 0 to 4,999 once, in steps of 2^-20. Their variance is (5000² - 1) / 12 steps squared.
    let rows: String =
        (0..5000).map(|row| format!("{},{}\n", row % 97, row * 387 % 5000)).collect();
    let (x, truth) = ("1e9 + n / 1048576", 2_083_333.25 / 2_f64.powi(40));
    for shards in [1, 5] {
        let cluster = Cluster::up(shards);
        cluster.load("t", "t.csv", format!("a,n\n{rows}"), &["--actor", "a"]);
        let row = cluster.rows(&format!("SELECT var_pop({x}), corr({x}, -n) FROM t"))[0].take();
        for (at, truth) in [truth, -1.0].into_iter().enumerate() {
            assert!((row[at].as_f64().unwrap() / truth - 1.0).abs() < 1e-12, "{shards}: {row}");
        }
    }
}

/// The numbers from 0 to `count`, each in one row, in no order.
fn numbers(count: u64, flags: &[&str]) -> Cluster {
    let cluster = Cluster::up_with(2, flags);
    let rows: String = (0..=count).map(|a| format!("{a},{}\n", a * 7919 % (count + 1))).collect();
    cluster.load("t", "t.csv", format!("a,n\n{rows}"), &["--actor", "a"]);
    cluster
}

#[test]
fn a_group_that_fills_many_pages_leaves_the_other_aggregates_as_they_are() {
    let cluster = numbers(100_000, &[]);
    let others = "COUNT(*), SUM(n), MIN(n), COUNT(DISTINCT a), COUNT(DISTINCT n), quantile(n, 0.5), \
                  overlap(a, n > 9, n < 60000), round(var_pop(n))";
    for settings in ["", "SETTINGS exact = true", "SETTINGS sample = 0.5"] {
        let row = |measures: &str| {
            let result =
                cluster.query(&format!("SELECT {measures} FROM t GROUP BY n < 0 {settings}"));
            ["rows", "accuracy"].map(|part| result[part][0].as_array().unwrap().clone())
        };
        let [mut values, mut marks] =
            row(&format!("{others}, median(n), quantile_disc(n || '', 1)"));
        let (percentiles, their_marks) = (values.split_off(8), marks.split_off(8));
        assert_eq!([values, marks], row(others), "{settings}");
        if settings.contains("sample") {
            assert_eq!(their_marks, [json!({"kind": "unknown"}), json!({"kind": "unknown"})]);
        } else {
            assert_eq!(percentiles, [json!(50_000.0), json!("99999")]);
            assert!(their_marks.iter().all(Value::is_null));
        }
    }
}

#[test]
fn past_the_memory_budget_an_exact_percentile_suggests_quantile() {
    let cluster = numbers(200_000, &["--memory-budget", "4MiB", "--threads", "2"]);
    let error = cluster.try_query("SELECT median(n) FROM t").unwrap_err();
    let message = error["message"].as_str().unwrap();
    assert!(message.contains("--memory-budget") && message.contains("quantile(x, 0.5)"), "{error}");
    let near = cluster.rows("SELECT quantile(n, 0.5) FROM t")[0][0].as_f64().unwrap();
    assert!((99_000.0..101_000.0).contains(&near), "{near}");
    // A repeated value takes no more room.
    assert_eq!(cluster.rows("SELECT median(n % 3) FROM t"), json!([[1.0]]));
}
