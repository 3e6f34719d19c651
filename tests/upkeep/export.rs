//! `export`.

use std::process::Command;

use serde_json::{Value, json};

use super::{data_files, files_under, report};
use crate::harness::{Cluster, Output};

/// Every type, in loads between which a column widens, one appears and one gets its first value.
fn with_awkward_table() -> Cluster {
    let cluster = Cluster::up(3);
    let first = r#"{"u": 9223372036854775807, "ts": "2026-01-05T09:00:00.000001Z", "x": 1, "ok": null}
{"u": null, "ts": null, "x": null}
{"u": 3, "ts": "2026-01-05T00:00:00Z", "x": 0}"#;
    let second = r#"{"u": -1, "ts": "1969-12-31T23:59:59Z", "x": 0.1, "ok": true, "day": "2026-02-28", "a \"b\"": "é\n=1"}
{"u": 2, "ts": "2026-01-05T10:00:00+01:00", "x": -1e300, "ok": false, "a \"b\"": ""}"#;
    cluster.load("t", "a.jsonl", first, &["--actor=u", "--time=ts"]);
    cluster.load("t", "b.jsonl", second, &[]);
    cluster.run(&["delete", "t", "--actor=3"]).success();
    cluster
}

fn export(cluster: &Cluster, folder: &str) -> Value {
    report(cluster, &["export", "t", cluster.path(folder).to_str().unwrap()])
}

#[test]
fn an_export_loads_back_as_the_same_table() {
    let cluster = with_awkward_table();
    assert_eq!(export(&cluster, "out"), json!({"table": "t", "rows": 4, "files": 1, "version": 3}));
    let file = cluster.path("out/part-00000.parquet");
    assert_eq!(files_under(&cluster.path("out")), std::slice::from_ref(&file));
    cluster.run(&["load", "copy", file.to_str().unwrap(), "--actor=u", "--time=ts"]).success();
    let [original, copy] = ["t", "copy"]
        .map(|table| cluster.query(&format!("SELECT * FROM {table} ORDER BY u LIMIT 9")));
    assert_eq!((&copy["columns"], &copy["rows"]), (&original["columns"], &original["rows"]));

    let again = cluster.run(&["export", "t", cluster.path("out").to_str().unwrap()]).failure();
    assert!(again.contains("is not empty"), "{again}");
    cluster.load("t", "none.csv", "u,ts\n", &["--replace"]);
    let empty = export(&cluster, "empty");
    assert_eq!((&empty["rows"], &empty["files"]), (&json!(0), &json!(1)));
}

#[test]
fn an_export_that_meets_a_damaged_file_leaves_nothing() {
    let cluster = with_awkward_table();
    data_files(&cluster, "t").iter().skip(1).for_each(|file| cluster.store().write(file, ""));
    let error = cluster.run(&["export", "t", cluster.path("out").to_str().unwrap()]).failure();
    assert!(error.contains("damaged"), "{error}");
    assert!(files_under(&cluster.path("out")).is_empty());
}

#[test]
#[ignore = "needs Python with duckdb"]
fn duckdb_finds_every_row_and_value() {
    let cluster = with_awkward_table();
    export(&cluster, "out");
    let script = r#"
import duckdb, json
rows = duckdb.sql("FROM 'out/*.parquet'")
found = duckdb.sql('''SELECT u, epoch_us(ts), x, ok, day::text, "a ""b""" FROM rows ORDER BY u''')
print(json.dumps([[str(type) for type in rows.types], found.fetchall()]))"#;
    let found =
        Output::of(Command::new("python3").args(["-c", script]).current_dir(cluster.path("")));
    let types = ["BIGINT", "TIMESTAMP WITH TIME ZONE", "DOUBLE", "BOOLEAN", "DATE", "VARCHAR"];
    let nine_am = 1_767_603_600_000_000_i64;
    let rows = json!([
        [-1, -1_000_000, 0.1, true, "2026-02-28", "é\n=1"],
        [2, nine_am, -1e300, false, null, ""],
        [i64::MAX, nine_am + 1, 1.0, null, null, null],
        [null, null, null, null, null, null],
    ]);
    assert_eq!(found.json(), json!([types, rows]));
}
