//! Funnels against a search of every way to give rows to steps.

use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};

use super::*;
use crate::harness::seeds;

const STEPS: usize = 5;

#[derive(Clone, Copy)]
struct Row {
    id: usize,
    who: usize,
    minute: usize,
    /// A bit for each step that it meets.
    steps: usize,
}

/// The most steps that can follow those in `taken`, and the earliest minute of the last step of all.
fn search(rows: &[Row], taken: &mut Vec<Row>, steps: usize, span: usize) -> (usize, Option<usize>) {
    let (first, last) = (taken[0], taken[taken.len() - 1]);
    if taken.len() == steps {
        return (steps, Some(last.minute));
    }
    let (mut deepest, mut earliest) = (taken.len(), None);
    for row in rows {
        let fits = row.steps >> taken.len() & 1 == 1
            && (last.minute..=first.minute + span).contains(&row.minute);
        if fits && taken.iter().all(|other| other.id != row.id) {
            taken.push(*row);
            let (depth, minute) = search(rows, taken, steps, span);
            (deepest, earliest) = (deepest.max(depth), earliest.into_iter().chain(minute).min());
            taken.pop();
        }
    }
    (deepest, earliest)
}

#[test]
fn every_attempt_gets_as_far_as_a_search_does() {
    let cluster = Cluster::up(3);
    for seed in seeds(0..2) {
        let (mut random, mut rows, table) =
            (StdRng::seed_from_u64(seed), Vec::new(), format!("t{seed}"));
        for who in 0..400 {
            let (minutes, overlap) = (random.random_range(1..12), random.random_range(0..4));
            for _ in 0..random.random_range(1..12) {
                let steps =
                    (0..=overlap).fold(0, |bits, _| bits | 1 << random.random_range(0..=STEPS));
                rows.push(Row {
                    id: rows.len(),
                    who,
                    minute: random.random_range(0..minutes),
                    steps,
                });
            }
        }
        let mut shuffled = rows.clone();
        shuffled.shuffle(&mut random);
        for load in shuffled.chunks(rows.len() / 5) {
            let line = |Row { id, who, minute, steps }: &Row| {
                // A step that a row doesn't meet is false, or else NULL.
                let cells = (0..STEPS)
                    .map(|step| if steps >> step & 1 == 1 { "1" } else { ["0", ""][id % 2] });
                format!(
                    "{id},{who},2026-01-01 00:{minute:02}:00,{}\n",
                    Vec::from_iter(cells).join(",")
                )
            };
            let lines: String = load.iter().map(line).collect();
            cluster.load(&table, "rows.csv", format!("id,who,ts,s0,s1,s2,s3,s4\n{lines}"), &KEYS);
        }
        for (steps, span) in [(1, 1), (2, 1), (3, 2), (4, 20), (STEPS, 4)] {
            let conditions =
                Vec::from_iter((0..steps).map(|step| format!("s{step} = 1"))).join(", ");
            let arguments = format!("'{span} minutes', {conditions}");
            let (mut attempts, mut deepest) = (Vec::new(), Vec::new());
            for own in rows.chunk_by(|left, right| left.who == right.who) {
                let of_row = |row: &Row| {
                    if row.steps & 1 == 1 {
                        search(own, &mut vec![*row], steps, span)
                    } else {
                        (0, None)
                    }
                };
                attempts
                    .extend(own.iter().map(|row| json!([row.id, of_row(row).0, of_row(row).1])));
                deepest.push(json!([own[0].who, own.iter().map(|row| of_row(row).0).max()]));
            }
            let sql = format!(
                "SELECT id, funnel({arguments}) OVER w, extract(minute FROM funnel_time({arguments}) OVER w)
                 FROM {table} WINDOW w AS (PARTITION BY who ORDER BY ts)"
            );
            assert_eq!(cluster.rows(&sql), json!(attempts), "{sql}");
            let sql = format!("SELECT who, funnel({arguments}) FROM {table} GROUP BY who");
            assert_eq!(cluster.rows(&sql), json!(deepest), "{sql}");
        }
    }
}

/// Clocks in Paris went forward on 29 March 2026, so that day had 23 hours.
const SPRING: &str = "\
who,ts,event
1,2026-03-28T12:00:00+01:00,view
1,2026-03-29T12:30:00+02:00,buy
2,2026-03-29T23:50:00+02:00,view
2,2026-03-30T00:20:00+02:00,buy
3,2026-04-10T09:00:00+02:00,view
3,,buy
,2026-04-01T09:00:00+02:00,view
4,2026-04-10T10:00:00+02:00,buy
";

#[test]
fn spans_ranges_and_the_end_of_the_data() {
    let cluster = Cluster::up(2);
    cluster.load("t", "t.csv", SPRING, &KEYS);
    let ask = |sql: String| cluster.query(&format!("{sql} SETTINGS time_zone = 'Europe/Paris'"));
    let depths = |span| {
        ask(format!(
            "SELECT who, funnel('{span}', event = 'view', event = 'buy') FROM t GROUP BY 1"
        ))
    };
    assert_eq!(depths("1 day")["rows"], json!([[1, 1], [2, 2], [3, 1], [4, 0], [null, null]]));
    assert_eq!(depths("24 hours")["rows"], json!([[1, 2], [2, 2], [3, 1], [4, 0], [null, null]]));
    assert!(warnings(&depths("61 minutes")).contains("still open"));
    assert_eq!(warnings(&depths("60 minutes")), "[]");

    let attempts = "(SELECT *, funnel('1 day', event = 'view', event = 'buy') OVER (PARTITION BY who ORDER BY ts) AS depth FROM t)";
    for range in ["ts >= '2026-03-29' AND ts < '2026-03-30'", "ts::date = '2026-03-29'"] {
        let result = ask(format!("SELECT who, depth FROM {attempts} WHERE {range}"));
        assert_eq!((&result["rows"], warnings(&result).as_str()), (&json!([[1, 0], [2, 2]]), "[]"));
        let plan =
            ask(format!("EXPLAIN SELECT who, depth FROM {attempts} WHERE {range}")).to_string();
        assert!(
            plan.contains("read t, keep ts >= '2026-03-29T00:00:00+01:00' AND ts < '2026-04-01"),
            "{plan}"
        );
    }
    let compared = ask(format!(
        "SELECT MAX(depth), time_offset(MAX(depth), '1 day') FROM {attempts} WHERE ts >= '2026-03-30' AND ts < '2026-03-31'"
    ));
    assert_eq!(compared["rows"], json!([[0, 2]]));

    let sessions = |gap| {
        let starts = format!(
            "SELECT DISTINCT who, session_start('{gap}') OVER (PARTITION BY who ORDER BY ts) AS began FROM t"
        );
        ask(format!("SELECT COUNT(began), COUNT(*) FROM ({starts})"))["rows"].take()
    };
    assert_eq!(
        [sessions("30 minutes"), sessions("29 minutes")],
        [json!([[5, 7]]), json!([[6, 8]])]
    );
}
