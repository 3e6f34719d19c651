//! `quadrat load` on folders, with `--dry-run`, and on files that other programs wrote.

mod ids;
mod misread;
mod partitions;
mod rejects;
mod ways;

use std::fs;
use std::io::Write;
use std::process::{Command, Stdio};

use flate2::write::GzEncoder;
use serde_json::{Value, json};

use crate::harness::{Cluster, Output, run, wait_for};

fn load(cluster: &Cluster, args: &[&str]) -> Output {
    let mut command = cluster.command(&[&["load", "--format", "json"], args].concat());
    Output::of(command.current_dir(cluster.path("")))
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no {part:?} in {text:?}");
    }
}

#[test]
fn a_folder_stands_for_its_files() {
    let cluster = Cluster::up(2);
    for folder in ["in/day=1", "in/_temporary", "bare"] {
        fs::create_dir_all(cluster.path(folder)).unwrap();
    }
    cluster.write("in/a.csv", "id\n1\n");
    cluster.write("in/day=1/b", "[{\"id\":20}]");
    for unread in ["in/.a.csv.crc", "in/_SUCCESS", "in/_temporary/c.csv"] {
        cluster.write(unread, "id\n300\n");
    }
    let first = load(&cluster, &["t", "in", "--actor=id"]);
    assert_has(&first.stderr, &["in/.a.csv.crc and 2 more: skipped"]);
    assert_eq!(first.json()["version"], 1);
    assert_eq!(cluster.rows("SELECT id FROM t WHERE day = 1 LIMIT 9"), json!([[20]]));

    cluster.write("in/c.csv", "id\n4000\n");
    let second = load(&cluster, &["t", "in"]).json();
    assert_eq!(second["skipped_files"], json!(["in/a.csv", "in/day=1/b"]));
    assert_eq!(cluster.rows("SELECT SUM(id) FROM t"), json!([[4021]]));
    assert_has(&load(&cluster, &["t", "bare"]).failure(), &["bare: the folder has no files"]);
}

#[test]
fn a_dry_run_shows_the_rows_and_loads_none() {
    let cluster = Cluster::up(1);
    let file = cluster.write("a.csv", format!("user,v\n{}007,0.5\n", "1,2\n".repeat(20)));
    let report = load(&cluster, &["t", &file, "--dry-run"]);
    assert_has(&report.stderr, &["likely columns: `user`"]);
    let report = report.json();
    let columns = json!([{"name": "user", "type": "text"}, {"name": "v", "type": "float"}]);
    assert_eq!((&report["rows"], &report["columns"]), (&json!(21), &columns));
    assert_eq!(report["first_rows"], json!(vec![json!(["1", 2.0]); 10]));
    assert_eq!(cluster.try_query("SELECT COUNT(*) FROM t").unwrap_err()["code"], "not_found");

    let absent = cluster.path("absent");
    run(&["load", "t", &file, "--dry-run", "--data", absent.to_str().unwrap()]).success();
    assert!(!absent.exists());

    // The table's types guide it, as they would the load.
    cluster.load("t", "b.csv", "user,v\n1,2\n", &["--actor=user"]);
    assert_has(&load(&cluster, &["t", &file, "--dry-run"]).failure(), &["line 22, column `user`"]);
    let sifted = load(&cluster, &["t", &file, "--dry-run", "--rejects=bad.csv"]).json();
    assert_eq!((&sifted["rows"], &sifted["rejected"]), (&json!(20), &json!(1)));
    assert!(!cluster.path("bad.csv").exists());
    assert_eq!(load(&cluster, &["t", "b.csv", "--dry-run"]).json()["already_loaded"], true);
    assert_eq!(cluster.rows("SELECT COUNT(*) FROM t"), json!([[1]]));
}

#[test]
fn a_name_that_is_spelled_otherwise_is_matched_or_pointed_out() {
    let cluster = Cluster::up(1);
    cluster.write("a.csv", "User Id,Event Time,item_id\n1,1/15/26 9:00 AM,2\n");
    let first = load(&cluster, &["t", "a.csv", "--actor=user_id", "--time=event_time"]);
    assert_has(&first.stderr, &["`User Id` is read as `user_id`", "years of two digits"]);
    let rows = cluster.rows("SELECT user_id, event_time FROM t LIMIT 9");
    assert_eq!(rows, json!([[1, "2026-01-15T09:00:00+00:00"]]));

    cluster.write("b.json", r#"{"userId":1}"#);
    cluster.write("c.json", r#"{"userId":2}"#);
    let missing = "b.json: no row has a key for the actor `user_id` or the time `event_time`";
    let twin = "`userId` is a new column, apart from the table's `user_id`";
    assert_has(&load(&cluster, &["t", "b.json", "c.json"]).failure(), &[missing, twin]);
}

#[test]
fn a_compressed_pipe_is_followed_as_it_flows() {
    let cluster = Cluster::up(1);
    for table in ["gzip", "zstd"] {
        let flags = ["load", table, "-", "--follow", "--actor=user_id", "--commit-every=10ms"];
        let mut command = cluster.command(&flags);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut loader = command.spawn().unwrap();
        let pipe = loader.stdin.take().unwrap();
        let mut packed: Box<dyn Write> = match table {
            "gzip" => Box::new(GzEncoder::new(pipe, flate2::Compression::fast())),
            _ => Box::new(zstd::Encoder::new(pipe, 1).unwrap().auto_finish()),
        };
        for (rows, sum) in [("Report\nUser Id,n\n1,1\n", 1), ("2,20\n", 21)] {
            packed.write_all(rows.as_bytes()).and_then(|()| packed.flush()).unwrap();
            wait_for("the row", || {
                let result = cluster.try_query(&format!("SELECT SUM(n) FROM {table}")).ok()?;
                (result["rows"][0][0] == sum).then_some(())
            });
        }
        drop(packed);
        let output = Output::from(loader.wait_with_output().unwrap());
        assert_eq!(output.stderr.matches("is read as `user_id`").count(), 1, "{output:?}");
        output.success();
    }
}

#[test]
#[ignore = "needs Python with duckdb and pyarrow"]
fn what_duckdb_and_pyarrow_write_gives_the_same_rows() {
    let cluster = Cluster::up(2);
    let mut writer = Command::new("python3");
    writer.args(["-c", include_str!("write.py")]).current_dir(cluster.path(""));
    let names = Output::of(&mut writer).success();
    assert!(names.lines().count() > 10, "{names}");
    let expected: Value = json!([
        [
            1,
            "2024-06-01T12:00:00+00:00",
            "2024-06-01",
            "Zoé, \"Z\"",
            12.25,
            4_000_000_000_u64,
            true,
            "n",
            "[1,2]"
        ],
        [2, "1969-12-31T23:59:59+00:00", "1969-12-31", null, -0.5, 0, false, null, "[]"],
    ]);
    for (number, name) in names.lines().enumerate() {
        let table = format!("t{number}");
        load(&cluster, &[&table, name, "--actor=id", "--time=ts"]).success();
        let columns = r#"id, ts, day, name, price, big, paid, "geo.zone", tags"#;
        let rows = cluster.rows(&format!("SELECT {columns} FROM {table} ORDER BY id LIMIT 9"));
        assert_eq!(rows, expected, "{name}");
    }
}
