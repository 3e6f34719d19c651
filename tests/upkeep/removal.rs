//! `loads`, `unload`, `load --replace`, `delete` and `expire`.

use std::fs;

use axum::body::Bytes;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use serde_json::{Value, json};

use super::{data_files, files_under, report};
use crate::harness::Cluster;

fn column(cluster: &Cluster, name: &str) -> Value {
    let rows = cluster.rows(&format!("SELECT {name} FROM t ORDER BY 1 LIMIT 100"));
    rows.as_array().unwrap().iter().map(|row| row[0].clone()).collect()
}

#[test]
fn a_load_is_taken_back_before_or_after_compaction_and_can_come_again() {
    let cluster = Cluster::up(2);
    let load = |id: &str, rows: &str| {
        cluster.load("t", "t.csv", format!("u,n\n{rows}"), &["--actor=u", "--load-id", id])
    };
    load("a", "1,10\n2,11\n3,12\n");
    load("b", "1,20\n2,21\n");
    load("c", "1,30\n");
    assert_eq!(
        report(&cluster, &["unload", "t", "c"]),
        json!({"table": "t", "rows": 1, "version": 4})
    );
    cluster.run(&["compact", "t"]).success();
    cluster.run(&["delete", "t", "--actor", "2"]).success();
    let listed = report(&cluster, &["loads", "t"]);
    let brief = |load: &Value| json!([load["load_id"], load["loaded_rows"], load["rows"]]);
    let listed: Value = listed["loads"].as_array().unwrap().iter().map(brief).collect();
    assert_eq!(listed, json!([["a", 3, 2], ["b", 2, 1]]));

    assert!(cluster.run(&["unload", "t", "a", "c"]).failure().contains("no load `c`"));
    let before = report(&cluster, &["describe", "t"])["version"].as_u64().unwrap();
    let unloaded = report(&cluster, &["unload", "t", "a"]);
    assert_eq!((&unloaded["rows"], &unloaded["version"]), (&json!(2), &json!(before + 1)));
    assert_eq!(column(&cluster, "n"), json!([20]));
    // Unloading freed the id of `a`. Deleting freed none, so a retry of `b` brings nothing back.
    assert_eq!(load("a", "4,40\n")["rows"], 1);
    assert_eq!(load("b", "1,20\n2,21\n")["already_loaded"], true);
    assert_eq!(column(&cluster, "n"), json!([20, 40]));
}

#[test]
fn replacing_swaps_rows_and_types_in_one_commit_or_not_at_all() {
    let cluster = Cluster::up(2);
    let first = "u,zip,old\n1,1234,x\n";
    cluster.load("t", "a.csv", first, &["--actor=u", "--replace"]);
    let bad = cluster.write("bad.csv", "u,zip\n2,x\n");
    cluster.run(&["load", "t", &bad, "--replace", "--type=zip=integer"]).failure();
    let (short, rejects) =
        (cluster.write("short.csv", "u,zip\n7,1,2\n8,1,2\n"), cluster.path("rejects.csv"));
    let rejecting =
        cluster.run(&["load", "t", &short, "--replace", "--rejects", rejects.to_str().unwrap()]);
    assert!(rejecting.failure().contains("every row was rejected"));
    assert!(cluster.run(&["load", "t", "-", "--replace"]).failure().contains("is empty"));
    assert_eq!(column(&cluster, "zip"), json!([1234]));

    assert_eq!(cluster.load("t", "b.csv", "u,zip\nann,01234\n", &["--replace"])["version"], 2);
    assert_eq!(cluster.rows("SELECT * FROM t LIMIT 9"), json!([["ann", "01234", null]]));
    assert_eq!(cluster.load("t", "a.csv", first, &[])["rows"], 1);
    // A file that the table holds is not skipped, or its rows would go with the rest.
    assert_eq!(cluster.load("t", "a.csv", first, &["--replace"])["rows"], 1);
    assert_eq!(cluster.rows("SELECT * FROM t LIMIT 9"), json!([[1, 1234, "x"]]));
}

#[test]
fn an_actor_of_any_type_is_deleted_by_its_exact_value() {
    let cluster = Cluster::up(3);
    for (data_type, values, doomed, near_miss) in [
        ("integer", ["-7", "7", "70"], "-7", Some("007")),
        ("text", ["7", "007", "x"], "007", None),
        ("text", ["2.5", "2", "2.50"], "2.5", None),
        ("boolean", ["true", "false", "false"], "true", Some("1")),
        ("date", ["2026-01-01", "2026-01-02", "2026-01-03"], "2026-01-02", Some("2026")),
        (
            "timestamp",
            ["2026-01-01T00:00:00Z", "2026-01-01T01:00:00Z", "2026-01-02T00:00:00Z"],
            "2026-01-01T02:00:00+01:00",
            Some("x"),
        ),
    ] {
        let rows = values.map(|value| format!("{value},1\n")).concat();
        let flags = ["--actor=u", "--replace", &format!("--type=u={data_type}")];
        cluster.load("t", "t.csv", format!("u,n\n{rows},1\n"), &flags);
        if let Some(value) = near_miss {
            let error = cluster.run(&["delete", "t", "--actor", doomed, value]).failure();
            assert!(error.contains("is not a value of the actor"), "{error}");
        }
        for rows in [1, 0] {
            assert_eq!(
                report(&cluster, &["delete", "t", "--actor", doomed])["rows"],
                rows,
                "{doomed}"
            );
        }
        assert_eq!(cluster.rows("SELECT COUNT(*), COUNT(u) FROM t"), json!([[3, 2]]));
    }
}

#[test]
fn after_clean_up_no_file_in_the_store_or_any_cache_holds_a_deleted_actor() {
    const ERASED: &str = "erase-me@example.com";
    let cluster = Cluster::up(2);
    for load in 0..3 {
        let rows = format!("u,n\n{ERASED},{load}\nann,1\nbob,1\ncy,1\n");
        cluster.load("t", "t.csv", rows, &["--actor=u"]);
    }
    cluster.load("dropped", "t.csv", format!("u\n{ERASED}\n"), &["--actor=u"]);
    // This leaves a cache of another shard count, which no server is using.
    drop(cluster.another_up(3));
    let holds = |bytes: &[u8]| bytes.windows(ERASED.len()).any(|part| part == ERASED.as_bytes());
    let store = cluster.store();
    let is_in_store = |path: &&String| match store.read(path) {
        Some(bytes) if path.ends_with(".parquet") => {
            let batches = ParquetRecordBatchReaderBuilder::try_new(Bytes::from(bytes));
            holds(format!("{:?}", Vec::from_iter(batches.unwrap().build().unwrap())).as_bytes())
        }
        bytes => holds(&bytes.unwrap_or_default()),
    };
    let holders = || {
        let cached = files_under(&cluster.path("cache")).into_iter().flat_map(fs::read);
        (store.list("").iter().filter(is_in_store).count(), cached.filter(|it| holds(it)).count())
    };
    assert_eq!(holders(), (4, 8));

    cluster.run(&["compact", "t"]).success();
    assert_eq!(report(&cluster, &["delete", "t", "--actor", ERASED, "nobody"])["rows"], 3);
    cluster.run(&["drop", "dropped"]).success();
    assert_eq!(report(&cluster, &["clean-up"])["waiting_files"], 0);
    assert_eq!(holders(), (0, 0));
    assert!(data_files(&cluster, "dropped").is_empty());
    assert_eq!(cluster.rows("SELECT COUNT(*), MAX(u) FROM t"), json!([[9, "cy"]]));
}

#[test]
fn a_removal_that_needs_a_dead_shard_removes_nothing() {
    let mut cluster = Cluster::separate(2);
    let rows: String = (0..50).map(|user| format!("{user}\n")).collect();
    cluster.load("t", "t.csv", format!("u\n{rows}"), &["--actor=u"]);
    cluster.shards[1].kill();
    let error = cluster.run(&["delete", "t", "--actor", "1", "2", "3"]).failure();
    assert!(error.contains("nothing was removed") && error.contains("shard 1"), "{error}");
    let error = cluster.run(&["clean-up"]).failure();
    assert!(error.contains("the cache of shard 1"), "{error}");
    cluster.shards[1].restart();
    assert_eq!(cluster.rows("SELECT COUNT(u) FROM t"), json!([[50]]));
}

#[test]
fn rows_expire_now_and_later_unless_they_have_no_time() {
    let cluster = Cluster::up_with(2, &["--clean-up-after=5s"]);
    let ago = |hours: i64| jiff::Timestamp::now() - jiff::SignedDuration::from_hours(hours);
    let row = |hours: i64| format!("{hours},{:.0}\n", ago(hours));
    let rows = format!("u,ts\n{}{}{}0,\n", row(1), row(47), row(49));
    cluster.load("t", "t.csv", rows, &["--actor=u", "--time=ts"]);
    for (span, cause) in
        [("0s", "above zero"), ("-1 day", "above zero"), ("6m", "months"), ("9", "interval")]
    {
        let error = cluster.run(&["expire", "t", &format!("--after={span}")]).failure();
        assert!(error.contains(cause), "{error}");
    }
    assert_eq!(
        report(&cluster, &["expire", "t", "--after=2d"]),
        json!({"table": "t", "expire_after": "2 days", "rows": 1, "version": 2})
    );
    cluster.load("t", "t.csv", format!("u,ts\n{}", row(100)), &[]);
    let has_expired = || (column(&cluster, "u") == json!([0, 1, 47])).then_some(());
    crate::harness::wait_for("a late row to expire", has_expired);
    cluster.run(&["expire", "t", "--after=never"]).success();
    assert_eq!(report(&cluster, &["describe", "t"])["expire_after"], Value::Null);

    cluster.load("timeless", "t.csv", "u\n1\n", &["--actor=u"]);
    assert!(
        cluster.run(&["expire", "timeless", "--after=1d"]).failure().contains("no time column")
    );
}

#[test]
fn a_date_expires_once_all_of_its_day_has() {
    let cluster = Cluster::up(1);
    cluster.load("t", "t.csv", "u,day\n1,2020-01-01\n2,2020-01-02\n", &["--actor=u", "--time=day"]);
    let noon: jiff::Timestamp = "2020-01-02T12:00Z".parse().unwrap();
    let hours = jiff::Timestamp::now().duration_since(noon).as_hours();
    cluster.run(&["expire", "t", &format!("--after={hours} hours")]).success();
    assert_eq!(column(&cluster, "u"), json!([2]));
}
