//! `--rejects`: bad rows are kept with their causes, and load once they are mended.

use std::fs;
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, StringArray, UInt64Array};
use arrow_ipc::writer::StreamWriter;
use serde_json::{Value, json};

use super::{assert_has, load};
use crate::harness::Cluster;

/// Loads with `--rejects`, and gives the numbers of rows loaded and rejected.
#[track_caller]
fn sift(cluster: &Cluster, args: &[&str]) -> Value {
    let report = load(cluster, &[args, &["--actor=id", "--rejects=bad.txt"]].concat()).json();
    json!([report["rows"], report["rejected"]])
}

fn kept(cluster: &Cluster, name: &str) -> String {
    fs::read_to_string(cluster.path(name)).unwrap()
}

fn mend(cluster: &Cluster, name: &str, changes: &[(&str, &str)]) {
    let text = changes.iter().fold(kept(cluster, name), |text, (from, to)| text.replace(from, to));
    cluster.write(name, text);
}

#[test]
fn csv_rows_come_back_as_they_were_written() {
    let cluster = Cluster::up(2);
    let rows = [
        "Report",
        "id;n;ts;note",
        "1;many;soon;\"a \"\"b\"\"\r\nc\"",
        "2;20;2024-06-01;ok",
        "3;300",
        "4;4000;2024-06-01;\"5\" disk",
        "5;50000;1717243200;late",
        "6;600000;2024-06-02;ok",
    ];
    cluster.write("a.csv", rows.join("\r\n"));
    assert_eq!(sift(&cluster, &["t", "a.csv", "--time=ts"]), json!([2, 4]));
    // The bad row's `many` has not made the column text.
    assert_eq!(cluster.rows("SELECT SUM(n) FROM t"), json!([[600_020]]));
    let bad = kept(&cluster, "bad.txt");
    assert_has(&bad, &[rows[1], rows[2], rows[4], rows[5], rows[6]]);
    assert_has(&bad, &["a.csv: line 3, column `ts`", "line 6: the header", "line 7, field 4"]);
    assert_has(&bad, &["line 8, column `ts`: `1717243200` is not a time like"]);

    // Loading the file again harms neither the table nor the kept rows.
    assert_eq!(sift(&cluster, &["t", "a.csv"]), json!([0, 0]));
    assert_eq!(kept(&cluster, "bad.txt"), bad);

    let changes = [("many;soon", "1;2024-06-01"), (";300", ";300;;"), ("\"5\" disk", "5\" disk")];
    mend(&cluster, "bad.txt", &changes);
    assert_eq!(sift(&cluster, &["t", "bad.txt"]), json!([3, 1]));
    mend(&cluster, "bad.2.txt", &[("1717243200", "2024-06-01")]);
    load(&cluster, &["t", "bad.2.txt"]).success();
    assert_eq!(cluster.rows("SELECT COUNT(*), SUM(n) FROM t"), json!([[6, 654_321]]));
    assert_eq!(cluster.rows("SELECT MIN(note) FROM t WHERE id = 1"), json!([["a \"b\"\r\nc"]]));
}

#[test]
fn json_and_arrow_rows_come_back_as_json_lines() {
    let cluster = Cluster::up(2);
    cluster.load("t", "first.csv", "id,n\n0,0\n", &["--actor=id"]);
    cluster.write("a.jsonl", "{\"id\":1,\"geo\":{\"x\":oops}}\n{\"id\":2,\"n\":20}\n");
    cluster.write("b.json", "[{\"id\":3,\n\"n\":\"three\"}, {\"id\":4,\"n\":4000}]");
    let ids: ArrayRef = Arc::new(UInt64Array::from(vec![u64::MAX, 6, 7]));
    let numbers: ArrayRef = Arc::new(StringArray::from(vec!["50000", "600000", "seven"]));
    let batch = RecordBatch::try_from_iter([("id", ids), ("n", numbers)]).unwrap();
    let mut writer = StreamWriter::try_new(Vec::new(), batch.schema_ref()).unwrap();
    writer.write(&batch).unwrap();
    cluster.write("c.arrows", writer.into_inner().unwrap());
    cluster.write("d.csv", "id,n\n8,eight\n");

    assert_eq!(sift(&cluster, &["t", "a.jsonl", "b.json", "c.arrows", "d.csv"]), json!([3, 5]));
    let causes = ["a.jsonl: line 1", "b.json: line 1, item 1", "c.arrows: row 1", "row 3"];
    assert_has(&kept(&cluster, "bad.txt"), &causes);
    let huge = u64::MAX.to_string();
    let changes = [("oops", "1"), ("three", "300"), (&huge, "5"), ("seven", "7000000")];
    mend(&cluster, "bad.txt", &changes);
    mend(&cluster, "bad.2.txt", &[("eight", "80000000")]);
    load(&cluster, &["t", "bad.txt", "bad.2.txt"]).success();
    assert_eq!(cluster.rows("SELECT SUM(id), SUM(n) FROM t"), json!([[36, 87_654_320]]));
}

#[test]
fn kept_rows_load_under_the_same_encoding() {
    let cluster = Cluster::up(1);
    cluster.write("a.csv", b"id,name\n1,a\n2,Zo\xe9,x\n");
    assert_eq!(sift(&cluster, &["t", "a.csv", "--encoding=latin1"]), json!([1, 1]));
    mend(&cluster, "bad.txt", &[(",x", "")]);
    load(&cluster, &["t", "bad.txt", "--encoding=latin1"]).success();
    assert_eq!(cluster.rows("SELECT MIN(name) FROM t"), json!([["Zoé"]]));
}

#[test]
fn values_past_a_limit_or_a_type_are_rejected() {
    let cluster = Cluster::up(1);
    let long = "x".repeat((1 << 20) + 1);
    cluster.write("a.csv", format!("id,v\n1,{long}\n2,9007199254740993\n3,0.5\n"));
    assert_eq!(sift(&cluster, &["t", "a.csv"]), json!([1, 2]));
    assert_has(&kept(&cluster, "bad.txt"), &["limit of 1 MiB", "more digits than a float"]);
    cluster.write("b.csv", "id,v,ts\n1,a,never\n");
    assert_eq!(sift(&cluster, &["u", "b.csv", "--time=ts"]), json!([0, 1]));
    assert_has(&kept(&cluster, "bad.2.txt"), &["`never` is not a date or time in a known"]);
}

#[test]
fn rejecting_rows_settles_no_doubt() {
    let cluster = Cluster::up(1);
    for (rows, flag, cause) in [
        ("1;01/02/2024\n2;never", "--time=v", "--time-format"),
        ("1;13/02/2024\n2;01/02/2024\n3;02/13/2024", "--time=v", "--time-format"),
        ("1;12,5\n2;1.234\n3;1.5", "--type=v=float", "--decimal-mark"),
        ("1;a;b\n2;\"c\n3;d", "--null=-", "the quote is not closed"),
    ] {
        cluster.write("a.csv", format!("id;v\n{rows}\n"));
        let refused = load(&cluster, &["t", "a.csv", "--actor=id", "--rejects=bad.txt", flag]);
        assert_has(&refused.failure(), &[cause]);
        assert_eq!(kept(&cluster, "bad.txt"), "");
    }
    let unwritable = load(&cluster, &["t", "a.csv", "--actor=id", "--rejects=absent/bad.txt"]);
    assert_has(&unwritable.failure(), &["can't write to absent/bad.txt"]);
}
