//! What `docs/subqueries.md` says, with answers that were worked out by hand. `tests/stages/` compares
//! random queries with DuckDB.

use super::*;

const SHOPS: &str =
    "shop,city,open\nnorth,Oslo,true\nSouth,Rome,true\nSouth,Bari,false\nwest,Cork,true\n";

fn shops(shards: usize) -> Cluster {
    let cluster = Cluster::up(shards);
    cluster.load("orders", "orders.csv", ORDERS, &["--actor", "buyer", "--time", "day"]);
    cluster.load("shops", "shops.csv", SHOPS, &["--actor", "shop"]);
    cluster
}

#[track_caller]
fn refusal(cluster: &Cluster, sql: &str) -> String {
    cluster.try_query(sql).expect_err(sql)["message"].as_str().unwrap().into()
}

fn kinds(result: &Value) -> Vec<&str> {
    let marks = result["accuracy"][0].as_array().unwrap();
    marks.iter().map(|mark| mark["kind"].as_str().unwrap_or("exact")).collect()
}

#[test]
fn each_form_means_what_the_page_says() {
    let cluster = shops(3);
    let daily = "(SELECT day, COUNT(*) AS n FROM orders GROUP BY day)";
    let open = "(SELECT * FROM shops WHERE open)";
    for (sql, expected) in [
        ("SELECT 1 + 1, 'a' SETTINGS exact = true".into(), json!([[2, "a"]])),
        ("SELECT COUNT(*) WHERE false".into(), json!([[0]])),
        ("SELECT items * 2 AS twice, twice + 1 AS more FROM orders WHERE more > 10".into(), json!([[14, 15]])),
        (format!("SELECT COUNT(*), MAX(n), AVG(n) FROM {daily} WHERE n > 2"), json!([[0, null, null]])),
        (format!("SELECT COUNT(*) FROM {daily} HAVING (SELECT 1) > 2"), json!([])),
        (format!("SELECT n, COUNT(*) FROM {daily} GROUP BY ALL"), json!([[1, 1], [2, 2]])),
        // A subquery's order lasts, and breaks ties.
        ("SELECT buyer, row_number() OVER () FROM (SELECT buyer FROM orders ORDER BY items LIMIT 3)".into(), json!([[3, 1], [1, 2], [1, 3]])),
        ("SELECT buyer, rank() OVER (ORDER BY n DESC) AS place, COUNT(*) AS n, COUNT(*) / SUM(COUNT(*)) OVER () FROM orders GROUP BY 1 QUALIFY place < 3 ORDER BY place DESC".into(), json!([[2, 2, 1, 0.2], [3, 2, 1, 0.2], [1, 1, 3, 0.6]])),
        ("SELECT items, row_number() OVER (PARTITION BY buyer ORDER BY day), SUM(items) OVER () FROM orders WHERE items > 1".into(), json!([[2, 1, 13], [4, 3, 13], [7, 2, 13]])),
        ("SELECT DISTINCT ON (shop) shop, items FROM orders ORDER BY shop, day DESC".into(), json!([["South", null], ["north", 4], [null, 1]])),
        ("SELECT 'all', COUNT(*) FROM orders UNION ALL SELECT NULL, MAX(price) FROM orders".into(), json!([["all", 5.0], [null, 4.0]])),
        ("SELECT shop FROM orders UNION SELECT shop FROM shops ORDER BY 1 DESC OFFSET 1 ROW FETCH FIRST 2 ROWS ONLY".into(), json!([["west"], ["north"]])),
        ("SELECT COUNT(*), COUNT(*) / (SELECT COUNT(*) FROM orders) FROM orders WHERE day = (SELECT MAX(day) FROM orders)".into(), json!([[2, 0.4]])),
        ("SELECT (SELECT city FROM shops WHERE shop = 'east')".into(), json!([[null]])),
        ("SELECT shop FROM shops WHERE shop NOT IN (SELECT shop FROM orders WHERE shop IS NOT NULL)".into(), json!([["west"]])),
        ("SELECT COUNT(*) FROM orders WHERE price IN (SELECT items FROM orders)".into(), json!([[1]])),
        (format!("SELECT city, SUM(items) FROM orders LEFT JOIN {open} USING (shop) GROUP BY 1"), json!([["Oslo", 13], ["Rome", null], [null, 1]])),
        ("SELECT public.s.city, COUNT(*) FROM public.orders JOIN shops s ON s.shop = \"public\".\"orders\".\"shop\" AND open GROUP BY 1".into(), json!([["Oslo", 3], ["Rome", 1]])),
        (format!("SELECT * FROM {open} JOIN orders USING (shop) WHERE buyer = 2"), json!([["South", "Rome", true, "2026-02-28", 2, null, 4.0]])),
        (format!("SELECT city, COUNT(*), time_offset(COUNT(*), '2 days') FROM {open} JOIN orders USING (shop) WHERE day = '2026-03-31' GROUP BY 1"), json!([["Oslo", 1, 1]])),
        (format!("SELECT top_values(city, 1, SUM(price)), MAX(open) FROM orders JOIN {open} USING (shop) GROUP BY 1"), json!([["Rome", true], ["All others", true]])),
        ("SELECT SUM(items) / MAX(whole) FROM orders, (SELECT SUM(items) AS whole FROM orders) WHERE items = 7".into(), json!([[0.5]])),
        // Above a result, a key may repeat.
        ("SELECT city, n FROM (SELECT shop, COUNT(*) AS n FROM orders GROUP BY 1) JOIN shops USING (shop)".into(), json!([["Bari", 1], ["Rome", 1], ["Oslo", 3]])),
        ("SELECT items FROM orders WHERE buyer = 1".into(), json!([[2], [4], [7]])),
    ] as [(String, Value); _] {
        let result = cluster.query(&sql);
        assert_eq!((&result["rows"], &result["warnings"]), (&expected, &json!([])), "{sql}");
    }
    let sql = "SELECT $1::int + COUNT(*) FROM (SELECT DISTINCT shop FROM orders WHERE items > $2)";
    assert_eq!(post(&cluster.merge, sql, json!([10, 1]))["rows"], json!([[11]]));
    let emptied =
        cluster.query("SELECT city FROM shops WHERE city NOT IN (SELECT shop FROM orders)");
    assert_eq!(emptied["rows"], json!([]));
    assert!(emptied["warnings"].to_string().contains("holds a NULL"), "{emptied}");

    let steps = cluster
        .rows(&format!("EXPLAIN SELECT MAX(n) FROM {daily} WHERE n IN (SELECT items FROM orders)"));
    for part in ["subquery 2", "read subquery", "on the merge server"] {
        assert!(steps.to_string().contains(part), "{steps}");
    }
}

#[test]
fn what_cannot_be_answered_is_refused_by_name() {
    let cluster = shops(2);
    for (sql, cause) in [
        (
            "SELECT COUNT(*) FROM orders JOIN shops USING (shop)",
            "`shops` has more than one row with shop = 'South'",
        ),
        ("SELECT 1 FROM orders o SEMI JOIN shops s ON s.shop < o.shop", "only equal keys"),
        (
            "SELECT 1 FROM orders o WHERE EXISTS (SELECT 1 FROM shops WHERE shop = o.shop)",
            "a correlated subquery",
        ),
        ("SELECT COUNT(*) FROM generate_series(1, 1000001)", "more than 1000000 rows"),
        ("SELECT * FROM generate_series(1, 2, 0)", "can't be 0"),
        ("VALUES (1), (2, 3)", "the same number of values"),
        ("SELECT 1 FROM orders WHERE (shop, 1) NOT IN (SELECT shop, 1 FROM shops)", "without NOT"),
        ("SELECT * EXCLUDE (town) FROM shops", "no column `town`"),
        ("SELECT GROUPING(city) FROM shops GROUP BY ROLLUP (shop)", "keys of GROUP BY"),
        ("SELECT (SELECT shop FROM orders)", "gave more than one row"),
        ("SELECT (SELECT shop, city FROM shops LIMIT 1)", "must have one column"),
        (
            "SELECT (SELECT MAX(city) FROM shops s WHERE s.shop = o.shop) FROM orders o",
            "a correlated subquery",
        ),
        ("SELECT a + 1 AS b, b AS a FROM orders", "no column `a`"),
        ("SELECT 1 UNION SELECT 1, 2", "have 1 and 2 columns"),
        ("SELECT shop FROM shops UNION SELECT items FROM orders", "UNION mixes text and integer"),
        (
            "SELECT total(COUNT(*)) FROM (SELECT DISTINCT shop FROM orders)",
            "total is not supported above a subquery",
        ),
        (
            "SELECT COUNT(*) FROM (SELECT shop, items FROM orders GROUP BY shop)",
            "`items` must be in GROUP BY",
        ),
        ("SELECT * FROM other.orders", "a schema other than `public`"),
    ] {
        let message = refusal(&cluster, sql);
        assert!(message.contains(cause), "{sql}: {message}");
    }
}

#[test]
fn marks_pass_through_by_the_pages_table() {
    let cluster = Cluster::up(1);
    let rows: String = (0..400).map(|n| format!("{n},{}\n", ["a", "b", "b", "b"][n % 4])).collect();
    cluster.load("t", "t.csv", format!("who,kind\n{rows}"), &["--actor", "who"]);
    let ask = |sql: &str| {
        let counts =
            "SELECT kind, COUNT(DISTINCT who) AS users, COUNT(*) AS n FROM t GROUP BY kind";
        cluster.query(&format!("WITH c AS ({counts}) {sql} SETTINGS unique_limit = 32"))
    };
    let below = ask("SELECT users FROM c");
    let ends = |end: &str| [0, 1].map(|row| below["accuracy"][row][0][end].as_f64().unwrap());
    let (lows, highs) = (ends("low"), ends("high"));
    let summed = ask("SELECT SUM(users), MAX(low(users)), MIN(high(users)), MAX(low(n)) FROM c");
    let sums = ["low", "high"].map(|end| summed["accuracy"][0][0][end].as_f64().unwrap());
    assert_eq!(sums, [lows[0] + lows[1], highs[0] + highs[1]]);
    assert_eq!(
        [1, 2, 3].map(|at| summed["rows"][0][at].as_f64().unwrap()),
        [lows[1], highs[0], 300.0]
    );

    for (sql, expected, warns) in [
        (
            "SELECT n / NULLIF(users, 0), lead(users) OVER (ORDER BY kind), SUM(n) OVER (), low(users) FROM c",
            vec!["estimate", "estimate", "exact", "unknown"],
            false,
        ),
        ("SELECT n, users FROM c UNION ALL SELECT 1, 2", vec!["exact", "estimate"], false),
        ("SELECT who, users FROM t JOIN c USING (kind) LIMIT 1", vec!["exact", "estimate"], false),
        (
            "SELECT kind, users, COUNT(*), SUM(users) FROM t JOIN c USING (kind) GROUP BY 1, 2",
            vec!["exact", "estimate", "exact", "unknown"],
            false,
        ),
        ("SELECT COUNT(*) / (SELECT MAX(users) FROM c) FROM t", vec!["estimate"], false),
        ("SELECT COUNT(DISTINCT users), COUNT(*) FROM c", vec!["unknown", "exact"], false),
        ("SELECT n, rank() OVER (ORDER BY users) FROM c", vec!["exact", "unknown"], true),
        ("SELECT COUNT(*) FROM c WHERE users > 200", vec!["unknown"], true),
        ("SELECT SUM(n) FROM (SELECT n FROM c ORDER BY users LIMIT 1)", vec!["unknown"], true),
        (
            "SELECT COUNT(*) FROM t WHERE kind IN (SELECT kind FROM c WHERE users > 200)",
            vec!["unknown"],
            true,
        ),
        (
            "SELECT COUNT(n) FROM t LEFT JOIN c ON t.kind = c.kind AND users > 200",
            vec!["unknown"],
            true,
        ),
        // Estimates choose the group, but not its rows.
        (
            "SELECT kind, COUNT(*) FROM t JOIN (SELECT kind FROM c WHERE users > 200) USING (kind) GROUP BY 1",
            vec!["exact", "exact"],
            true,
        ),
    ] {
        let result = ask(sql);
        assert_eq!((kinds(&result), result["warnings"] != json!([])), (expected, warns), "{sql}");
    }
    let sampled =
        cluster.query("SELECT COUNT(*) FROM (SELECT DISTINCT kind FROM t) SETTINGS sample = 0.5");
    assert_eq!(kinds(&sampled), ["unknown"]);
}

#[test]
fn a_missing_shard_fails_a_subquery_or_leaves_nothing_exact() {
    let mut cluster = Cluster::separate(2);
    cluster.load("orders", "orders.csv", ORDERS, &["--actor", "buyer"]);
    cluster.shards[1].kill();
    for sql in [
        "SELECT COUNT(*) FROM (SELECT DISTINCT day FROM orders)",
        "SELECT (SELECT MAX(items) FROM orders)",
    ] {
        assert_eq!(cluster.try_query(sql).unwrap_err()["code"], "unavailable");
        let result = cluster.query(&format!("{sql} SETTINGS allow_partial = true"));
        assert_eq!((&result["complete"], kinds(&result)), (&json!(false), vec!["unknown"]));
    }
}

#[test]
fn a_window_over_days_that_estimates_chose_is_unknown() {
    let cluster = Cluster::up(1);
    let rows: String = (0..900).map(|n| format!("{n},2026-03-0{}\n", 1 + n % 9)).collect();
    cluster.load("t", "t.csv", format!("who,day\n{rows}"), &["--actor", "who", "--time", "day"]);
    let result = cluster.query(
        "SELECT day, COUNT(*), cumulative(COUNT(*)) FROM t
         WHERE day IN (SELECT day FROM t GROUP BY 1 ORDER BY COUNT(DISTINCT who) DESC LIMIT 3)
         GROUP BY day ORDER BY day DESC LIMIT 1 SETTINGS unique_limit = 16",
    );
    assert_eq!(kinds(&result)[2], "unknown");
}

#[test]
fn a_key_that_the_bucket_decides_only_labels_its_row() {
    let cluster = shops(2);
    let sql =
        "SELECT day, dayname(day), to_char(day, 'Dy DD'), COUNT(*), time_offset(COUNT(*), '2 days')
               FROM orders WHERE day >= '2026-03-30' GROUP BY ALL SETTINGS fill_gaps = true";
    assert_eq!(
        cluster.rows(sql),
        json!([
            ["2026-03-30", "Monday", "Mon 30", 0, 0],
            ["2026-03-31", "Tuesday", "Tue 31", 2, 1]
        ])
    );
    let mixed =
        "SELECT day, shop || dayname(day), time_offset(COUNT(*), '1 day') FROM orders GROUP BY ALL";
    assert!(refusal(&cluster, mixed).contains("group by each on its own"));
}

#[test]
fn a_long_text_for_each_row_counts_against_the_budget() {
    let cluster = Cluster::up_with(1, &["--memory-budget", "64MiB"]);
    let rows: String = (0..4000).map(|n| format!("{n}\n")).collect();
    cluster.load("t", "t.csv", format!("who\n{rows}"), &["--actor", "who"]);
    let long = "(SELECT 1 AS one, repeat('x', 1000000) AS long)";
    let copied = refusal(&cluster, &format!("SELECT who, long FROM t, {long}"));
    assert!(copied.contains("memory"), "{copied}");
    let picked = refusal(
        &cluster,
        &format!("SELECT MAX(long || who) FROM t JOIN {long} ON one = sign(who)"),
    );
    assert!(picked.contains("256 MiB") || picked.contains("memory"), "{picked}");
    assert_eq!(
        cluster.rows("SELECT COUNT(*) FROM t WHERE who::text <> repeat('x', 1000000)"),
        json!([[4000]])
    );
}
