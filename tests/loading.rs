//! `quadrat load`, from files on disk to answers.

use std::io::Write;
use std::process::{Command, Stdio};
use std::sync::Arc;

use arrow_array::{ArrayRef, Int32Array, Int64Array, RecordBatch, UInt64Array};
use parquet::arrow::ArrowWriter;
use serde_json::{Value, json};

use crate::harness::{Cluster, Output};

const ACTOR: &[&str] = &["--actor", "id"];

fn parquet_with(v: ArrayRef) -> Vec<u8> {
    let ids: ArrayRef = Arc::new(Int64Array::from(vec![1; v.len()]));
    let batch = RecordBatch::try_from_iter([("id", ids), ("v", v)]).unwrap();
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), None).unwrap();
    writer.write(&batch).unwrap();
    writer.into_inner().unwrap()
}

fn load(cluster: &Cluster, args: &[&str]) -> Output {
    cluster.run(&[&["load", "--format", "json"], args].concat())
}

#[track_caller]
fn assert_refused(output: Output, parts: &[&str]) {
    let message = output.failure();
    for part in parts {
        assert!(message.contains(part), "no {part:?} in {message:?}");
    }
}

fn count(cluster: &Cluster, table: &str) -> Value {
    cluster.rows(&format!("SELECT COUNT(*) FROM {table}"))[0][0].take()
}

#[test]
fn empty_text_is_not_null() {
    let cluster = Cluster::up(2);
    let values = [r#","v":"""#, r#","v":null"#, "", r#","v":"null""#, r#","v":"k""#];
    let lines = values.map(|v| format!("{{\"id\":1{v}}}\n")).concat();
    cluster.load("t", "t.jsonl", lines, ACTOR);
    let counts = cluster.rows("SELECT COUNT(*), COUNT(v), COUNT(DISTINCT v) FROM t");
    assert_eq!(counts, json!([[5, 3, 3]]));
    let groups = cluster.rows("SELECT v, COUNT(*) FROM t GROUP BY v ORDER BY v");
    assert_eq!(groups, json!([["", 1], ["k", 1], ["null", 1], [null, 2]]));
}

#[test]
fn a_value_has_one_identity_however_it_came() {
    let cluster = Cluster::up(2);
    cluster.load("t", "a.csv", "id,v\n1,42\n", ACTOR);
    cluster.load("t", "a.parquet", parquet_with(Arc::new(Int32Array::from(vec![42]))), &[]);
    cluster.load("t", "b.csv", "ID,V\n1.0,42\n1,0.25\n", &[]);
    cluster.load("t", "b.parquet", parquet_with(Arc::new(Int64Array::from(vec![42]))), &[]);
    let counts = cluster.rows("SELECT COUNT(*), COUNT(DISTINCT v), COUNT(DISTINCT id) FROM t");
    assert_eq!(counts, json!([[5, 2, 1]]));
}

#[test]
fn each_file_has_its_own_epoch_unit() {
    let cluster = Cluster::up(2);
    let files = ["1717243200", "1717243200.25", "1717243200000"]
        .map(|time| cluster.write(time, format!("id,ts\n1,{time}\n")));
    load(&cluster, &["t", &files[0], &files[1], &files[2], "--actor=id", "--time=ts"]).success();
    let times = "SELECT COUNT(*) FILTER (WHERE ts = '2024-06-01T12:00:00Z'), \
                 COUNT(*) FILTER (WHERE ts = '2024-06-01T12:00:00.25Z') FROM t";
    assert_eq!(cluster.rows(times), json!([[2, 1]]));

    let mixed = cluster.write("mixed.csv", "id,ts\n1,1717243200\n1,1717243200000\n");
    assert_refused(load(&cluster, &["t", &mixed]), &["mixed.csv", "line 3", "`ts`"]);
    assert_eq!(count(&cluster, "t"), 3);
}

#[test]
fn late_values_and_keys_are_kept() {
    let cluster = Cluster::up(2);
    cluster.load("late", "late.csv", format!("id,v\n{}1,4.4\n", "1,4\n".repeat(30_000)), ACTOR);
    let row = cluster.rows("SELECT COUNT(DISTINCT v), SUM(v) FROM late")[0].take();
    assert_eq!(row[0], 2);
    assert!((row[1].as_f64().unwrap() - 120_004.4).abs() < 1e-6, "{row}");

    let lines = "{\"n\":1}\n".repeat(30_000) + r#"{"geo":{"zone":"n"}}"#;
    cluster.load("nested", "nested.jsonl", lines, &["--actor", "n"]);
    assert_eq!(
        cluster.rows(r#"SELECT COUNT(*), COUNT("geo.zone") FROM nested"#),
        json!([[30_001, 1]])
    );
    let twice = cluster.write("twice.jsonl", r#"{"geo":{"zone":"n"},"geo.zone":"s"}"#);
    assert_refused(load(&cluster, &["nested", &twice]), &["twice.jsonl", "line 1", "`geo.zone`"]);
}

#[test]
fn files_share_types_and_one_commit() {
    let cluster = Cluster::up(2);
    let numbers =
        cluster.write("numbers.parquet", parquet_with(Arc::new(Int32Array::from(vec![7]))));
    let codes = cluster.write("codes.csv", "id,v\n2,007\n");
    let huge = cluster.write(
        "huge.parquet",
        parquet_with(Arc::new(UInt64Array::from_iter_values((0..70_000).chain([u64::MAX])))),
    );

    // It fails only once rows are on their way.
    let refused = load(&cluster, &["t", &numbers, &huge, "--actor=id"]);
    assert_refused(refused, &["huge.parquet", "row 70001", "--type v=text"]);
    assert_eq!(cluster.try_query("SELECT COUNT(*) FROM t").unwrap_err()["code"], "not_found");
    load(&cluster, &["kept", &numbers, &huge, "--actor=id", "--type", "v=text"]).success();
    assert_eq!(
        cluster.rows(&format!("SELECT COUNT(*) FROM kept WHERE v = '{}'", u64::MAX)),
        json!([[1]])
    );

    let outcome = load(&cluster, &["t", &numbers, &codes, "--actor=id"]).json();
    assert_eq!((&outcome["rows"], &outcome["version"]), (&json!(2), &json!(1)));
    assert_eq!(cluster.rows("SELECT v FROM t GROUP BY v ORDER BY v"), json!([["007"], ["7"]]));
}

#[test]
fn a_file_is_loaded_once() {
    let cluster = Cluster::up(2);
    let (a, b) = (cluster.write("a.csv", "id\n1\n2\n3\n"), cluster.write("b.csv", "id\n4\n"));
    let first = load(&cluster, &["t", &a, &a, "--actor=id"]).json();
    assert_eq!((&first["rows"], &first["rejected"]), (&json!(3), &json!(0)));

    let again = load(&cluster, &["t", &a]);
    assert!(again.stderr.contains("a.csv: already loaded"), "{again:?}");
    let again = again.json();
    assert_eq!((&again["rows"], &again["already_loaded"]), (&json!(0), &json!(true)));
    assert_eq!((&again["load_ids"], &again["version"]), (&first["load_ids"], &first["version"]));

    let partly = load(&cluster, &["t", &a, &b]).json();
    assert_eq!((&partly["rows"], &partly["already_loaded"]), (&json!(1), &json!(false)));
    assert_eq!(partly["skipped_files"], json!([a]));

    cluster.run(&["drop", "t"]).success();
    load(&cluster, &["t", &a, "--actor=id"]).success();
    assert_eq!(count(&cluster, "t"), 3);
    assert_eq!(load(&cluster, &["t", &a, &b, "--load-id=x"]).json()["load_ids"], json!(["x"]));
    assert_eq!(load(&cluster, &["t", &b, &a, "--load-id=x"]).json()["already_loaded"], true);
    assert_refused(load(&cluster, &["t", &a, "--load-id=x"]), &["`x`"]);
    assert_eq!(count(&cluster, "t"), 7);
}

#[test]
fn a_pipe_is_read_whole_or_not_at_all() {
    let cluster = Cluster::up(2);
    let start = |table, path| {
        let mut command = cluster.command(&["load", table, path, "--actor=id"]);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut loader = command.spawn().unwrap();
        // More than a pipe holds, so the loader is reading by the time this returns.
        let rows = format!("id\n{}", "1234567\n".repeat(20_000));
        loader.stdin.as_mut().unwrap().write_all(rows.as_bytes()).unwrap();
        loader
    };
    for (table, path) in [("dash", "-"), ("device", "/dev/stdin")] {
        let output = Output::from(start(table, path).wait_with_output().unwrap());
        assert_eq!(output.stderr, "");
        output.success();
        assert_eq!(count(&cluster, table), 20_000);
    }

    let mut loader = start("cut", "-");
    let _open = loader.stdin.take();
    assert!(
        Command::new("kill").args(["-INT", &loader.id().to_string()]).status().unwrap().success()
    );
    assert_refused(loader.wait_with_output().unwrap().into(), &["interrupted"]);
    assert_eq!(cluster.try_query("SELECT COUNT(*) FROM cut").unwrap_err()["code"], "not_found");
}

#[test]
fn a_wrong_flag_is_explained() {
    let cluster = Cluster::up(1);
    let file = cluster.write("a.csv", "Report\nday,item_id,user_id\n2024-06-01,1,2\n");
    let empty = cluster.write("empty.csv", "");
    for (flags, cause) in [
        (&[][..], "likely columns: `user_id`, `item_id`; for --time: `day`"),
        (&["--actor=usr_id"], "did you mean `user_id`?"),
        (&["--actor=user_id", "--time=when"], "no column `when`"),
        (&["--actor=user_id", "--type=item=text"], "did you mean `item_id`?"),
        (&["--actor=user_id", "missing.csv"], "missing.csv: no such file"),
    ] {
        assert_refused(load(&cluster, &[&["t", &file], flags].concat()), &[cause]);
    }
    assert_refused(load(&cluster, &["t", &empty, "--actor=id"]), &["is empty"]);

    let loaded = load(&cluster, &["t", &file, "--actor=user_id"]);
    assert!(loaded.stderr.contains("the header is on line 2"), "{loaded:?}");
    assert_refused(load(&cluster, &["t", &file, "--actor=item_id"]), &["fixed it as `user_id`"]);
    assert_eq!(load(&cluster, &["t", &empty]).json()["rows"], 0);
}

/// The page's blocks are two files, each followed by commands and what they print or leave.
#[test]
fn the_manual_s_examples_work() {
    let page = include_str!("../docs/loading.md");
    let mut blocks =
        page.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap().1);
    let cluster = Cluster::up(2);
    let run = |command: &str| {
        let args = Vec::from_iter(command.split_whitespace().skip(1));
        Output::of(cluster.command(&args).current_dir(cluster.path(""))).success()
    };
    let [file, command, printed] = [(); 3].map(|()| blocks.next().unwrap());
    cluster.write("orders.csv", file);
    assert_eq!(run(command), printed);
    let sql = "SELECT MIN(customer), SUM(amount), MIN(placed) FROM orders";
    assert_eq!(cluster.rows(sql), json!([["0042", 1246.75, "2026-01-17T08:30:00+00:00"]]));

    let [command, printed] = [(); 2].map(|()| blocks.next().unwrap());
    assert_eq!(run(command), printed);

    let [file, command, kept] = [(); 3].map(|()| blocks.next().unwrap());
    cluster.write("more.csv", file);
    run(command);
    assert_eq!(std::fs::read_to_string(cluster.path("bad.csv")).unwrap(), kept);
}
