//! What queries do with the table's statistics.

use std::thread;

use serde_json::{Value, json};

use crate::harness::Cluster;

const ROWS: usize = 120_000;

/// Two rows for each actor. `flag` is 1 in 1% of the rows, and `half` is `digit` over 5.
fn table() -> Cluster {
    let cluster = Cluster::separate(2);
    let row = |id: usize| {
        let (flag, digit) = (usize::from(id % 100 == 7), id % 10);
        format!("{id},{},{flag},{digit},{}\n", id / 2, digit / 5)
    };
    let csv = "id,who,flag,digit,half\n".to_owned() + &String::from_iter((0..ROWS).map(row));
    cluster.load("t", "t.csv", csv, &["--actor", "who"]);
    cluster
}

/// The subject and the detail of each row of one step.
fn explained(cluster: &Cluster, sql: &str, step: &str) -> Vec<(String, String)> {
    let rows = cluster.rows(&format!("EXPLAIN {sql}"));
    let text = |cell: &Value| cell.as_str().unwrap().to_owned();
    let rows = rows.as_array().unwrap().iter().filter(|row| row[0] == step);
    rows.map(|row| (text(&row[1]), text(&row[2]))).collect()
}

#[test]
fn statistics_order_filters_and_foresee_rows_groups_and_hopeless_samples() {
    let cluster = table();
    let sql =
        "SELECT COUNT(*), SUM(id) FROM t WHERE id > who AND digit <> 3 AND half = 1 AND flag = 1";
    let passing = Vec::from_iter((7..ROWS).step_by(100));
    let expected = json!([[passing.len(), passing.iter().sum::<usize>()]]);
    assert_eq!(cluster.rows(sql), expected);
    let filters = Vec::from_iter(explained(&cluster, sql, "filter").into_iter().map(|row| row.0));
    assert_eq!(filters, ["flag = 1", "half = 1", "digit <> 3", "id > who"]);
    // EXPLAIN has fetched the statistics, so this time the filters run in that order.
    assert_eq!(cluster.rows(sql), expected);

    for (clauses, rows, groups) in [
        ("WHERE flag = 1", 1200.0, 1.0),
        ("WHERE half = 0 GROUP BY digit", 60_000.0, 5.0),
        ("GROUP BY digit, half", 120_000.0, 10.0),
        ("GROUP BY top_values(digit, 3)", 120_000.0, 4.0),
        ("GROUP BY who", 120_000.0, 60_000.0),
        ("SETTINGS sample = 0.25", 30_000.0, 1.0),
        ("WHERE who IN (5, 6) GROUP BY who", 4.0, 2.0),
        ("WHERE who < 6000 GROUP BY who", 12_000.0, 6000.0),
        ("GROUP BY who SETTINGS sample = 0.25", 30_000.0, 15_000.0),
        ("GROUP BY digit SETTINGS sample = 0.25", 30_000.0, 10.0),
    ] {
        let found = explained(&cluster, &format!("SELECT MAX(id) FROM t {clauses}"), "estimate");
        for (subject, truth) in [("rows", rows), ("groups", groups)] {
            let (_, estimate) = found.iter().find(|row| row.0 == subject).expect(subject);
            let ratio = estimate.parse::<f64>().unwrap() / truth;
            assert!((0.8..1.25).contains(&ratio), "{clauses}: {found:?}");
        }
    }

    // Within 5% takes about 1,600 actors. A 256th has 234 of them, and a 16th has 3,750.
    let fast = |filter| {
        let sql =
            format!("SELECT COUNT(*) FROM t {filter} SETTINGS mode = 'fast', max_error = 0.05");
        cluster.query(&sql)["stats"].take()
    };
    let scanned = |sql| cluster.query(sql)["stats"]["rows_scanned"].take();
    assert_eq!(
        fast("")["rows_scanned"],
        scanned("SELECT COUNT(*) FROM t SETTINGS sample = 0.0625")
    );
    assert_eq!(
        fast("WHERE flag = 1")["rows_scanned"],
        scanned("SELECT COUNT(*) FROM t WHERE flag = 1")
    );
}

#[test]
fn queries_that_would_not_fit_in_memory_together_take_turns() {
    let mut cluster = table();
    cluster.replace_merge_server(&["--memory-budget", "16MiB"]);
    let sql = "SELECT id, SUM(digit) FROM t GROUP BY id ORDER BY id DESC LIMIT 1 SETTINGS timeout = '2 minutes'";
    cluster.query(&format!("EXPLAIN {sql}"));
    thread::scope(|scope| {
        for _ in 0..6 {
            scope.spawn(|| assert_eq!(cluster.rows(sql), json!([[ROWS - 1, 9]])));
        }
    });
}
