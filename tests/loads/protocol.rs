//! What a gRPC client can load, and what it is refused.

use std::fs;
use std::path::Path;

use arrow_array::types::Int8Type;
use arrow_array::{DictionaryArray, Float32Array, Int32Array, StringArray};
use quadrat_proto::v1::{DescribeTableRequest, ListTablesRequest};
use serde_json::json;

use super::*;

#[tokio::test]
async fn arrow_and_json_lines_share_a_load() {
    let cluster = Cluster::up(3);
    let steps = [
        Step::Start(LoadStart {
            table: "Events".into(),
            actor: "USER".into(),
            time: "ts".into(),
            ..LoadStart::default()
        }),
        source("", ""),
        lines(
            "{\"user\":1,\"ts\":\"2026-01-17T10:00:00Z\",\"v\":42,\"none\":null}\n{\"ts\":\"2026-",
        ),
        lines("01-18T00:00:00Z\",\"page\":\"a\"}\n{}"),
        source("second", ""),
        arrow([
            ("PAGE", Arc::new(DictionaryArray::<Int8Type>::from_iter(["a", "b"]))),
            ("user", Arc::new(Int32Array::from(vec![1, 2]))),
            ("v", Arc::new(Float32Array::from(vec![42.0, 0.25]))),
        ]),
        users(2..100),
        COMMIT,
    ];
    let response = load(&cluster, steps).await.unwrap();
    assert_eq!((response.rows, response.version, response.already_loaded), (103, 1, false));
    assert_eq!((response.load_ids[0].len(), &*response.load_ids[1]), (64, "second"));
    let sql = "SELECT COUNT(*), COUNT(DISTINCT user), COUNT(DISTINCT v), SUM(v), COUNT(page), COUNT(ts) FROM events";
    assert_eq!(cluster.rows(sql), json!([[103, 99, 2, 84.25, 3, 2]]));

    let mut tables = cluster.tables().await;
    let described = tables.describe_table(DescribeTableRequest { table: "EVENTS".into() }).await;
    let table = described.unwrap().into_inner().table.unwrap();
    assert_eq!(
        (&*table.name, &*table.actor, &*table.time, table.rows),
        ("Events", "user", "ts", 103)
    );
    assert!(table.first_time.starts_with("2026-01-17T10:00:00"), "{table:?}");
    assert!(table.last_time.starts_with("2026-01-18T00:00:00"), "{table:?}");
    assert_eq!(table.empty_columns, ["none"]);
    let listed = tables.list_tables(ListTablesRequest {}).await.unwrap();
    assert_eq!(listed.into_inner().tables, [table]);
}

#[tokio::test]
async fn a_load_of_no_rows_makes_its_table() {
    let cluster = Cluster::up(2);
    load(&cluster, [start("typed"), source("", ""), users(0..0), COMMIT]).await.unwrap();
    load(&cluster, [start("blank"), source("", ""), lines(""), COMMIT]).await.unwrap();
    load(&cluster, [start("bare"), COMMIT]).await.unwrap();
    for table in ["typed", "blank", "bare"] {
        assert_eq!(count(&cluster, table), Some(0));
        load(&cluster, [start(table), source("", ""), users(0..5), COMMIT]).await.unwrap();
        assert_eq!(count(&cluster, table), Some(5));
    }
}

#[tokio::test]
async fn a_bad_load_is_refused_whole() {
    let cluster = Cluster::up(2);
    let text = || arrow([("user", Arc::new(StringArray::from(vec!["ann"])))]);
    let junk = || Step::ArrowIpc("user\n1\n".into());
    let cases = [
        (vec![], "without a `commit`"),
        (vec![start("events"), COMMIT], "only one `start`"),
        (vec![junk(), COMMIT], "input: can't read the Arrow IPC"),
        (vec![source("", ""), junk(), COMMIT], "can't read the Arrow IPC"),
        (vec![lines("{}"), COMMIT], "mixes Arrow IPC and JSON Lines"),
        (vec![source("", ""), lines("{\"user\":1}\n{\"user\":"), COMMIT], "line 2"),
        (vec![source("", ""), Step::JsonLines(b"{\"a\":\"\xff\"}"[..].into()), COMMIT], "line 1"),
        (vec![source("", ""), lines("{\"_quadrat_load\":1}"), COMMIT], "reserved"),
        (vec![source(&"x".repeat(2000), ""), COMMIT], "load id may have 1024 bytes"),
        (vec![text(), COMMIT], "`user`"),
    ];
    for (bad, words) in cases {
        let good = [start("events"), source("a", "a"), users(0..100)];
        let status = load(&cluster, good.into_iter().chain(bad)).await.unwrap_err();
        let is_callers = matches!(status.code(), Code::InvalidArgument | Code::FailedPrecondition);
        assert!(is_callers && status.message().contains(words), "{words}: {status:?}");
    }
    let no_actor = vec![start("events"), source("", ""), lines("{\"users\":1}"), COMMIT];
    for (steps, words) in [
        (vec![COMMIT], "must begin with a `start`"),
        (vec![start("../events"), COMMIT], "can't name a table"),
        (vec![start("events"), users(0..1), COMMIT], "must follow a `source`"),
        (no_actor, "did you mean `users`?"),
    ] {
        assert_refused(load(&cluster, steps).await, Code::InvalidArgument, words);
    }
    assert_eq!(count(&cluster, "events"), None);

    load(&cluster, [start("events"), source("a", "a"), users(0..100), COMMIT]).await.unwrap();
    assert_eq!(count(&cluster, "events"), Some(100));
}

#[tokio::test]
async fn a_batch_larger_than_any_message_is_split() {
    let cluster = Cluster::up(1);
    let page = Arc::new(StringArray::from(vec!["x".repeat(1_000_000)]));
    let pages = DictionaryArray::<Int8Type>::new(vec![0; 70].into(), page);
    let rows =
        arrow([("user", Arc::new(Int64Array::from_iter_values(0..70))), ("page", Arc::new(pages))]);
    load(&cluster, [start("events"), source("", ""), rows, COMMIT]).await.unwrap();
    let sql = "SELECT COUNT(DISTINCT user), COUNT(page), COUNT(DISTINCT page) FROM events";
    assert_eq!(cluster.rows(sql), json!([[70, 70, 1]]));
}

fn copy_folder(from: &Path, to: &Path) {
    fs::create_dir(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        let target = to.join(entry.file_name());
        if entry.path().is_dir() {
            copy_folder(&entry.path(), &target);
        } else {
            fs::copy(entry.path(), target).unwrap();
        }
    }
}

#[test]
fn a_store_of_format_1_answers_queries_and_takes_loads() {
    let data = tempfile::tempdir().unwrap();
    let fixture = concat!(env!("CARGO_MANIFEST_DIR"), "/../lib/store/fixtures/format-1");
    copy_folder(fixture.as_ref(), &data.path().join("store"));
    let run = |args: &[&str]| {
        let flags = ["--data", data.path().to_str().unwrap(), "--format", "json"];
        crate::harness::run(&[args, &flags].concat()).json()
    };
    let sql = "SELECT COUNT(*), COUNT(DISTINCT user), COUNT(DISTINCT amount), SUM(amount), MAX(page), MIN(born), COUNT(paid) FROM events";
    assert_eq!(run(&["query", sql])["rows"], json!([[5, 3, 3, 6.25, "é", "1969-12-31", 2]]));

    let more = data.path().join("more.csv");
    fs::write(&more, "user,ts,amount\n7,2026-01-20T00:00:00Z,1\n").unwrap();
    assert_eq!(run(&["load", "events", more.to_str().unwrap()])["version"], 7);
    assert_eq!(run(&["query", sql])["rows"], json!([[6, 4, 4, 7.25, "é", "1969-12-31", 2]]));
}
