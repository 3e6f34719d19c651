//! Exact counts that send more hashes than the merge server could hold at once.

use std::collections::HashSet;

use serde_json::{Value, json};

use crate::harness::{Cluster, Server};

const DAYS: usize = 120;
const ROWS_PER_DAY: usize = 500;

/// Most values come back 7 days later, under another actor.
fn value(day: usize, row: usize) -> usize {
    (day / 14 * 7 + day % 7) * ROWS_PER_DAY + row * (1 + day / 7 % 2) + 1_000_000 * (day / 14)
}

#[test]
fn exact_counts_and_set_operations_add_up_over_slices_of_the_hashes() {
    let mut cluster = Cluster::separate(2);
    let first = jiff::civil::date(2026, 1, 1);
    let mut csv = String::from("day,who,kind,value\n");
    for (day, date) in first.series(jiff::Span::new().days(1)).take(DAYS).enumerate() {
        for row in 0..ROWS_PER_DAY {
            csv += &format!("{date},{},full,{}\n", day * 31 + row, value(day, row));
        }
    }
    // No slice has a hash for this group.
    csv += &format!("{},1,empty,\n", first + jiff::Span::new().days(DAYS as i64 - 1));
    cluster.load("t", "t.csv", csv, &["--actor", "who", "--time", "day"]);
    let shards = Vec::from_iter(cluster.shards.iter().map(|shard| shard.grpc));
    cluster.merge = Server::merge(&cluster.path("store"), &shards, &["--memory-budget", "20MiB"]);
    cluster.merge.wait_ready();

    let result = cluster.query(
        "SELECT kind, cumulative(COUNT(DISTINCT value)), retained(value, '7 days'), COUNT(*)
         FROM t GROUP BY kind, day SETTINGS exact = true, timeout = '2 minutes'",
    );
    let of_day = |day| HashSet::<_>::from_iter((0..ROWS_PER_DAY).map(|row| value(day, row)));
    let (mut expected, mut so_far) = (vec![json!(["empty", 0, 0, 1])], HashSet::new());
    for day in 0..DAYS {
        so_far.extend(of_day(day));
        let retained = day.checked_sub(7).map(|before| (&of_day(before) & &of_day(day)).len());
        expected.push(json!(["full", so_far.len(), retained, ROWS_PER_DAY]));
    }
    assert_eq!(result["rows"], json!(expected));
    let marks =
        result["accuracy"].as_array().unwrap().iter().flat_map(|row| row.as_array().unwrap());
    assert!(marks.into_iter().all(Value::is_null));
    // Each day's set so far is a group of its own.
    assert!(
        8 * result["stats"]["hashes_received"].as_u64().unwrap() > 20 << 20,
        "{}",
        result["stats"]
    );
}
