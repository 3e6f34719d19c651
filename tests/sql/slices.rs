//! Exact counts that send more hashes than the merge server could hold at once.

use std::collections::HashSet;
use std::fmt::Write;

use serde_json::{Value, json};

use crate::harness::Cluster;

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
    cluster.replace_merge_server(&["--memory-budget", "20MiB"]);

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

#[test]
#[ignore = "loads 40 million rows; run it with --release, on Linux"]
fn tens_of_millions_of_values_add_under_64_mb_to_the_merge_server() {
    const LOAD_ROWS: u64 = 20_000_000;
    let mut cluster = Cluster::separate(4);
    for rows in [LOAD_ROWS, 2 * LOAD_ROWS] {
        let mut csv = String::from("who,number,word\n");
        (rows - LOAD_ROWS..rows).for_each(|id| writeln!(csv, "{},{id},w{id}", id / 10).unwrap());
        cluster.load("t", "t.csv", csv, &["--actor", "who"]);
        for column in ["number", "word"] {
            cluster.replace_merge_server(&[]);
            cluster.query("SELECT COUNT(*) FROM t");
            let before = cluster.merge.peak_resident_bytes();
            let result = cluster.query(&format!(
                "SELECT COUNT(DISTINCT {column}) FROM t SETTINGS exact = true, timeout = '10 minutes'"
            ));
            let added_mb = (cluster.merge.peak_resident_bytes() - before) / 1_000_000;
            println!("{rows} {column}s: {added_mb} MB more, {} ms", result["stats"]["elapsed_ms"]);
            assert_eq!(
                (&result["rows"], &result["accuracy"]),
                (&json!([[rows]]), &json!([[null]]))
            );
            assert!(added_mb < 64);
        }
    }
}
