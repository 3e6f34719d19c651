//! Each form on a few rows, with answers that were worked out by hand.

use super::*;

const EVENTS: [&str; 3] = [
    "1,2026-01-02 10:00:00,view,b,\n2,2026-01-01 09:00:00,view,a,\n,2026-01-01 08:00:00,view,a,\n",
    "1,2026-01-02 10:00:00,cart,a,3\n3,2026-01-05 00:00:00,buy,c,7\n,2026-01-03 08:00:00,buy,a,1\n",
    "1,2026-01-01 10:00:00,view,c,\n1,2026-01-04 11:30:00,buy,a,5\n,2026-01-02 08:00:00,cart,b,2\n",
];

fn load(cluster: &Cluster) {
    for rows in EVENTS {
        let flags = [&KEYS[..], &["--type", "amount=integer"]].concat();
        cluster.load("t", "t.csv", format!("who,ts,event,page,amount\n{rows}"), &flags);
    }
    cluster.load("plans", "plans.csv", "who,plan\n1,pro\n2,free\n9,pro\n", &["--actor", "who"]);
}

#[test]
fn each_form_means_what_the_page_says() {
    let cluster = Cluster::up(3);
    load(&cluster);
    let by_time = "OVER (PARTITION BY who ORDER BY ts)";
    for (sql, expected) in [
        ("SELECT n, COUNT(*) FROM (SELECT COUNT(*) AS n FROM t GROUP BY who) GROUP BY n".into(), json!([[1, 2], [3, 1], [4, 1]])),
        ("WITH a(x) AS (SELECT amount * 2 FROM t), b AS (SELECT * FROM a WHERE x > 4) SELECT SUM(b.x) FROM b".into(), json!([[30]])),
        // `event` comes before `page` in the table, so it breaks the tie.
        (format!("SELECT page, event, row_number() {by_time} FROM t WHERE who = 1 ORDER BY 3"), json!([["c", "view", 1], ["a", "cart", 2], ["b", "view", 3], ["a", "buy", 4]])),
        (format!("SELECT rank() {by_time}, SUM(amount) {by_time} FROM t WHERE who = 1"), json!([[1, null], [2, 3], [2, 3], [4, 8]])),
        (format!("SELECT event, lead(event, 1, 'end') {by_time} FROM t WHERE who IS NULL"), json!([["buy", "end"], ["cart", "buy"], ["view", "cart"]])),
        (format!("SELECT MAX(gap), AVG(gap), extract(epoch FROM SUM(gap)), count_if(gap > '1 day') FROM (SELECT ts - lag(ts) {by_time} AS gap FROM t)"), json!([["2 days 01:30:00", "1 day 00:18:00", 437_400.0, 1]])),
        ("SELECT COUNT(*) OVER (PARTITION BY who ORDER BY ts RANGE '1 day' PRECEDING) FROM t WHERE who = 1".into(), json!([[1], [1], [3], [3]])),
        (format!("SELECT who, event FROM t QUALIFY row_number() {by_time} = 1"), json!([[1, "view"], [2, "view"], [3, "buy"], [null, "view"]])),
        ("SELECT ts::date - lag(ts::date) OVER (PARTITION BY who ORDER BY ts::date), COUNT(*) FROM t WHERE who = 1 GROUP BY who, ts::date".into(), json!([[null, 1], [1, 2], [2, 1]])),
        ("SELECT min_by(page, ts), max_by(who, amount), bool_or(amount > 6), bool_and(amount > 1), any_value(event) FROM t".into(), json!([["a", 3, true, false, "buy"]])),
        ("SELECT * FROM (SELECT who, max_by(page, ts), COUNT(DISTINCT page) FROM t GROUP BY who) ORDER BY 1 LIMIT 2".into(), json!([[1, "a", 3], [2, "a", 1]])),
        ("SELECT COUNT(*) FROM t WHERE who IN (SELECT who FROM t WHERE event = 'buy')".into(), json!([[5]])),
        ("SELECT COUNT(*) FROM t WHERE who NOT IN (SELECT who FROM t WHERE amount > 2)".into(), json!([[1]])),
        ("SELECT COUNT(*) FROM t WHERE who NOT IN (SELECT who FROM t WHERE amount > 99)".into(), json!([[9]])),
        ("SELECT plan, COUNT(*), COUNT(DISTINCT p.who) FROM t LEFT JOIN plans p USING (who) GROUP BY plan".into(), json!([["free", 1, 1], ["pro", 4, 1], [null, 4, 0]])),
        ("SELECT COUNT(*) FROM t a JOIN t b ON a.who = b.who AND a.ts < b.ts AND a.event <> b.event".into(), json!([[4]])),
        ("SELECT date_diff('day', MIN(ts), MAX(ts)), date_diff('week', MIN(ts), MAX(ts)), date_diff('hour', MAX(ts), MIN(ts)) FROM t".into(), json!([[4, 1, -88]])),
    ("SELECT p.* FROM plans p JOIN (SELECT 1 AS one, who FROM t GROUP BY who) u USING (who) ORDER BY who".into(), json!([[1, "pro"], [2, "free"]])),
        ("SELECT u.* FROM (SELECT event, who FROM t) u JOIN plans USING (who) WHERE plan = 'free'".into(), json!([["view", 2]])),
        // HAVING takes rows away, where WHERE would only choose the range.
        ("SELECT COUNT(*), time_offset(COUNT(*), '4 days') FROM (SELECT MIN(ts) AS t FROM t GROUP BY who HAVING MIN(ts) > '2026-01-01 09:00') WHERE t >= '2026-01-05 08:00' AND t < '2026-01-06'".into(), json!([[0, 1]])),
    ] as [(String, Value); _] {
        let result = cluster.query(&sql);
        assert_eq!((&result["rows"], warnings(&result).as_str()), (&expected, "[]"), "{sql}");
    }
    let emptied = cluster
        .query("SELECT COUNT(*) FROM t WHERE who NOT IN (SELECT who FROM t WHERE event = 'buy')");
    assert_eq!(emptied["rows"], json!([[0]]));
    assert!(warnings(&emptied).contains("who IS NOT NULL"), "{emptied}");
    let printed = cluster
        .run(&["query", "SELECT MIN(ts) - MAX(ts) AS span FROM t", "--format", "csv"])
        .success();
    assert!(printed.contains("-3 days -16:00:00"), "{printed}");
}

#[test]
fn of_several_times_the_right_one_is_followed_or_none() {
    let cluster = Cluster::up(2);
    load(&cluster);
    let cohorts = "(SELECT who, MIN(ts) AS joined, MAX(ts) AS seen FROM t GROUP BY who) c";
    let both = format!("{cohorts} JOIN t USING (who)");
    let depth = |span| {
        cluster.rows(&format!("SELECT funnel('{span}', event = 'view', event = 'buy') FROM {both} WHERE who = 1 GROUP BY who"))
    };
    assert_eq!([depth("2 days"), depth("3 days")], [json!([[1]]), json!([[2]])]);
    let (counts, day) =
        ("COUNT(*), time_offset(COUNT(*), '2 days')", "ts >= '2026-01-04' AND ts < '2026-01-05'");
    for from in [
        format!("{both} WHERE {day}"),
        format!("(SELECT * FROM t WHERE {day}) a JOIN plans USING (who)"),
    ] {
        assert_eq!(
            cluster.rows(&format!("SELECT {counts} FROM {from}")),
            json!([[1, 2]]),
            "{from}"
        );
    }
    let unclear = format!(
        "SELECT {counts} FROM {cohorts} WHERE joined > '2026-01-03' AND seen > '2026-01-04'"
    );
    assert!(refusal(&cluster, &unclear).contains("several times"));

    // A name is never one table's formula over another's columns.
    cluster.run(&["define", "t", "actors", "COUNT(DISTINCT who)"]).success();
    cluster.run(&["define", "plans", "actors", "COUNT(DISTINCT who) * 10"]).success();
    assert_eq!(
        cluster.rows(&format!("SELECT actors FROM {cohorts} JOIN plans USING (who)")),
        json!([[20]])
    );
    let bought = "SELECT who IN (SELECT who FROM t WHERE amount > 6), COUNT(*) FROM t WHERE who > 1 GROUP BY who";
    assert_eq!(cluster.rows(bought), json!([[false, 1], [true, 1]]));
}

#[test]
fn a_property_is_of_all_the_rows_wherever_it_is_used() {
    let cluster = Cluster::up(2);
    load(&cluster);
    cluster.run(&["define", "t", "joined", "MIN(ts) OVER (PARTITION BY who)"]).success();
    cluster.run(&["define", "t", "age", "date_diff('day', joined, ts)"]).success();
    for from in ["t", "(SELECT age, event FROM t)", "t LEFT JOIN plans USING (who)"] {
        let sql = format!("SELECT age, COUNT(*) FROM {from} WHERE event = 'buy' GROUP BY age");
        assert_eq!(cluster.rows(&sql), json!([[0, 1], [2, 1], [3, 1]]), "{sql}");
    }
    // Its own columns break its ties, whichever others a query reads.
    cluster
        .run(&[
            "define",
            "t",
            "second",
            "min_by(page, ts) FILTER (WHERE ts > joined) OVER (PARTITION BY who)",
        ])
        .success();
    assert_eq!(
        cluster.rows("SELECT MIN(second), MIN(event) FROM t WHERE who = 1"),
        json!([["a", "buy"]])
    );
    let late = refusal(&cluster, "SELECT MAX(age) FROM (SELECT * FROM t WHERE event = 'buy')");
    assert!(late.contains("select it in the subquery that reads the table"), "{late}");
}

#[test]
fn a_partial_answer_is_a_bound_only_where_no_shard_can_take_rows_away() {
    let mut cluster = Cluster::separate(2);
    load(&cluster);
    cluster.shards[1].kill();
    for (test, kind) in [("IN", "lower_bound"), ("NOT IN", "unknown")] {
        let sql = format!(
            "SELECT COUNT(*) FROM t WHERE who {test} (SELECT who FROM t WHERE event = 'buy')"
        );
        assert_eq!(cluster.try_query(&sql).unwrap_err()["code"], "unavailable");
        let result = cluster.query(&format!("{sql} SETTINGS allow_partial = true"));
        assert_eq!(
            (&result["complete"], &result["accuracy"][0][0]["kind"]),
            (&json!(false), &json!(kind))
        );
    }
}
