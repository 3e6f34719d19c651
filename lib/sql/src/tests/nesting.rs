//! Subqueries, joins and windows: what is refused, and what the shards are left to do.

use super::*;
use crate::steps;

fn steps_of(sql: &str) -> Vec<String> {
    let (scan, schema) = (steps::for_shards(planned(sql).main.scan), schema());
    steps::describe(&scan.derived.unwrap().relation, &[("t", &schema)], &scan.zone)
}

#[test]
fn a_plain_subquery_is_the_same_as_one_select() {
    let flat = planned(
        "SELECT ts::date, sum(item + 1) FROM t WHERE platform = 'a' AND item + 1 > 3 GROUP BY 1",
    );
    let nested = planned(
        "WITH a AS (SELECT *, item + 1 AS next FROM t WHERE platform = 'a' ORDER BY ts)
         SELECT d, sum(next) FROM (SELECT a.ts::date AS d, next, rank() OVER (PARTITION BY user_id) FROM a) WHERE next > 3 GROUP BY 1",
    );
    assert!(flat.main.scan.derived.is_none());
    let steps = steps::for_shards(nested.main.scan).derived.unwrap().relation;
    assert_eq!((steps.height(), &steps.conditions), (1, &flat.main.scan.conditions));
    let plain = planned(
        "SELECT d, sum(next) FROM (SELECT ts::date AS d, item + 1 AS next FROM t WHERE platform = 'a') WHERE next > 3 GROUP BY 1",
    );
    assert_eq!(plain.main.scan, flat.main.scan);
}

#[test]
fn a_filter_enters_a_window_only_by_its_partition() {
    let inner =
        "SELECT *, lag(item) OVER (PARTITION BY user_id, platform ORDER BY ts) AS last FROM t";
    let steps = steps_of(&format!(
        "SELECT max(last) FROM ({inner}) WHERE user_id = 3 AND platform = 'a' AND item = 4 AND ts > '2024-02-02'"
    ));
    assert_eq!(steps[0], "read t, keep user_id = 3 AND platform = 'a'");
}

#[test]
fn what_can_not_run_for_each_actor_is_refused_by_name() {
    let funnel = "funnel('1 day', item = 1)";
    for (sql, cause) in [
        (format!("SELECT {funnel} FROM t"), "GROUP BY user_id) GROUP BY depth"),
        (
            format!("SELECT {funnel} OVER (ORDER BY ts) FROM t"),
            "OVER (PARTITION BY user_id ORDER BY ts)",
        ),
        (
            format!("SELECT {funnel} OVER (PARTITION BY user_id ORDER BY ts DESC) FROM t"),
            "OVER (PARTITION BY user_id ORDER BY ts)",
        ),
        (
            "SELECT funnel('0 days', true) FROM t GROUP BY user_id".into(),
            "above zero; write funnel('1 day'",
        ),
        (
            format!("SELECT funnel('1 day'{}) FROM t GROUP BY user_id", ", true".repeat(33)),
            "the limit is 32",
        ),
        (
            "SELECT session_start('1 hour') OVER (PARTITION BY user_id ORDER BY day) FROM t".into(),
            "whole days",
        ),
        ("SELECT lag(item) FROM t".into(), "needs a window"),
        (
            "SELECT count(*) FROM t WHERE rank() OVER (PARTITION BY user_id) = 1".into(),
            "WHERE can't hold a window",
        ),
        (
            "SELECT count(DISTINCT item) OVER (PARTITION BY user_id ORDER BY ts) FROM t".into(),
            "moving frame",
        ),
        (
            "SELECT sum(item) OVER (PARTITION BY user_id ORDER BY ts GROUPS 1 PRECEDING) FROM t"
                .into(),
            "GROUPS",
        ),
        ("SELECT count(*) FROM t a ASOF JOIN t b USING (user_id)".into(), "ASOF JOIN"),
        ("SELECT count(*) FROM t JOIN t USING (user_id)".into(), "give each an alias"),
        ("SELECT max(item) FROM t a JOIN t b USING (user_id)".into(), "write a.item"),
        (
            "SELECT count(*) FROM t a WHERE user_id IN (SELECT user_id FROM t WHERE ts > a.ts)"
                .into(),
            "correlated",
        ),
        ("SELECT max(ts + (ts - ts)) FROM t".into(), "only a constant one can move a time"),
    ] as [(String, &str); _]
    {
        let error = plan_with(&sql, &[]).err().expect(&sql).to_string();
        assert!(error.contains(cause), "{sql}\n{error}");
    }
}

#[test]
fn names_can_not_multiply_a_query() {
    let chain = |count: usize, select: &dyn Fn(usize) -> String| {
        let each = (1..=count).map(|n| format!(", q{n} AS ({})", select(n - 1)));
        let sql = format!(
            "WITH q0 AS (SELECT user_id, item FROM t){} SELECT max(item) FROM q{count}",
            String::from_iter(each)
        );
        plan_with(&sql, &[]).err().map(|error| error.to_string()).unwrap_or_default()
    };
    assert!(
        chain(40, &|n| format!("SELECT a.* FROM q{n} a JOIN q{n} b USING (user_id)"))
            .contains("more than 64 SELECTs")
    );
    assert!(
        chain(30, &|n| format!("SELECT user_id, item + item AS item FROM q{n}")).contains("terms")
    );
    assert_eq!(
        chain(30, &|n| format!("SELECT user_id, item + item AS item FROM q{n} GROUP BY 1, 2")),
        ""
    );
}
