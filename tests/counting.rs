//! Ways in which distributed counts are known to go wrong.

use std::fmt::Display;

use quadrat_sketch::{Hashed, shard_of};
use serde_json::{Value, json};

use crate::harness::Cluster;

fn csv(header: &str, lines: impl IntoIterator<Item: Display>) -> String {
    lines.into_iter().fold(format!("{header}\n"), |text, line| text + &format!("{line}\n"))
}

/// For each shard, an actor that it holds.
fn an_actor_on_each(shards: u32) -> Vec<i64> {
    let on = |shard| {
        (0..).find(|&actor| shard_of(Hashed::integer(actor).slot, shards) == shard).unwrap()
    };
    (0..shards).map(on).collect()
}

#[test]
fn there_are_never_more_uniques_than_rows() {
    let cluster = Cluster::up(1);
    // Each offset gives other hashes, so that some raw estimates are too high and some too low.
    let uniques: Vec<String> =
        (0..12).map(|offset| format!("COUNT(DISTINCT v + {offset}00000)")).collect();
    let uniques = uniques.join(", ");
    let check = |sql: String, first: usize, rows: u64| {
        let result = cluster.query(&sql);
        for column in first..first + 12 {
            let (count, accuracy) = (&result["rows"][0][column], &result["accuracy"][0][column]);
            if rows <= 8192 {
                assert_eq!((count, accuracy), (&json!(rows), &Value::Null), "{sql}");
            } else {
                let [low, count, high] =
                    [&accuracy["low"], count, &accuracy["high"]].map(|n| n.as_f64().unwrap());
                assert!([8193.0, low, count, high, rows as f64].is_sorted(), "{sql}\n{result}");
            }
        }
    };
    for rows in [700, 8192, 8193, 20_000] {
        let table = format!("t{rows}");
        cluster.load(
            &table,
            "v.csv",
            csv("who,v", (1..=rows).map(|v| format!("{v},{v}"))),
            &["--actor", "who"],
        );
        check(format!("SELECT {uniques} FROM {table}"), 0, rows);
    }
    // A count in the same result is a closer cap than the table's rows.
    check(format!("SELECT COUNT(*), {uniques} FROM t20000 WHERE v <= 15000"), 1, 15_000);
}

#[test]
fn which_shard_holds_which_set_changes_nothing() {
    let cluster = Cluster::up(4);
    let actors = an_actor_on_each(4);
    // Every order of three sets on three of the shards; the shard that is left empty varies too.
    let placements = [[0, 1, 2], [0, 3, 1], [2, 0, 3], [2, 3, 1], [3, 0, 1], [2, 1, 0]];
    let mut lines = Vec::new();
    for (placement, shards) in placements.into_iter().enumerate() {
        for (shard, last) in shards.into_iter().zip([500, 12_000, 150_000]) {
            lines.extend((1..=last).map(|v| format!("{},{placement},{v}", actors[shard])));
        }
    }
    cluster.load("t", "t.csv", csv("who,placement,v", lines), &["--actor", "who"]);

    // The largest set holds the others, so the union is its sample.
    let mut hashes: Vec<u64> = (1..=150_000).map(|v| Hashed::integer(v).hash).collect();
    hashes.sort_unstable();
    let expected = (8192.0 * 2_f64.powi(63) / hashes[8192] as f64).round() as u64;
    let result = cluster.query("SELECT placement, COUNT(DISTINCT v) FROM t GROUP BY 1");
    for placement in 0..placements.len() {
        assert_eq!(result["rows"][placement], json!([placement, expected]));
        assert_eq!(result["accuracy"][placement], result["accuracy"][0]);
    }
}

#[test]
fn a_group_that_leads_on_no_shard_can_lead_overall() {
    let cluster = Cluster::up(3);
    let mut lines = Vec::new();
    for actor in an_actor_on_each(3) {
        for leader in 0..2000 {
            lines.extend((0..5).map(|v| format!("{actor},local {actor} {leader},{v}")));
        }
        lines.extend((0..2).map(|v| format!("{actor},spread,{}", actor * 2 + v)));
    }
    cluster.load("t", "t.csv", csv("who,kind,v", lines), &["--actor", "who"]);
    for (measure, count) in [("COUNT(*)", 6), ("COUNT(DISTINCT v)", 6), ("COUNT(DISTINCT who)", 3)]
    {
        let sql =
            format!("SELECT kind, {measure} AS n FROM t GROUP BY kind ORDER BY n DESC LIMIT 1");
        assert_eq!(cluster.rows(&sql), json!([["spread", count]]), "{measure}");
    }
}

#[test]
fn many_small_groups_fit_in_little_memory_and_too_many_are_refused() {
    let cluster = Cluster::up_with(2, &["--memory-budget", "64MiB"]);
    let lines = (0..400_000).map(|v| format!("{v},{},{v}", v / 2));
    cluster.load("t", "t.csv", csv("who,pair,v", lines), &["--actor", "who"]);
    let pairs = "SELECT pair, COUNT(DISTINCT v) AS n FROM t GROUP BY pair HAVING COUNT(DISTINCT v) = 2 \
                 ORDER BY pair LIMIT 5 OFFSET 199999";
    assert_eq!(cluster.rows(pairs), json!([[199_999, 2]]));

    // Their hashes alone are 30 * 400,000 * 8 bytes.
    let uniques: Vec<String> =
        (1..=30).map(|factor| format!("COUNT(DISTINCT v * {factor})")).collect();
    let error = cluster
        .try_query(&format!("SELECT pair, {} FROM t GROUP BY pair", uniques.join(", ")))
        .unwrap_err();
    assert_eq!(error["code"], "resource_exhausted");
    assert!(error["message"].as_str().unwrap().contains("--memory-budget"), "{error}");

    // The other shard gives its memory back once it sees that the query is over.
    let result =
        crate::harness::wait_for("the next query to work", || cluster.try_query(pairs).ok());
    assert_eq!(result["rows"], json!([[199_999, 2]]));
}

#[test]
fn a_filter_sees_nan_among_equal_numbers() {
    let cluster = Cluster::up(1);
    cluster.load("t", "t.csv", "who,x\n1,8.5\n1,NaN\n1,8.5\n1,\n", &["--actor", "who"]);
    for (condition, count) in
        [("x <> 8.5", 1), ("x > 8.5", 1), ("x < 8.5", 0), ("NOT x <= 9", 1), ("x = x", 3)]
    {
        assert_eq!(
            cluster.rows(&format!("SELECT COUNT(*) FROM t WHERE {condition}")),
            json!([[count]]),
            "{condition}"
        );
    }
}
