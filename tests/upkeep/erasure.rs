//! What is said to be gone is gone, and what is kept is private.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use axum::body::Bytes;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use quadrat_proto::v1::DeleteActorsRequest;
use serde_json::json;
use tempfile::TempDir;

use super::files_under;
use crate::harness::{Cluster, Output, quadrat, wait_for};

const ANN: &str = "ann@example.com";

/// The files under `folder` that hold the address, in their bytes or in their decoded rows.
fn holders(folder: &Path) -> Vec<PathBuf> {
    let has_ann = |bytes: &[u8]| bytes.windows(ANN.len()).any(|part| part == ANN.as_bytes());
    let holds = |path: &PathBuf| {
        let bytes = Bytes::from(fs::read(path).unwrap_or_default());
        let rows = ParquetRecordBatchReaderBuilder::try_new(bytes.clone())
            .map(|file| format!("{:?}", Vec::from_iter(file.build().unwrap())));
        has_ann(&bytes) || rows.is_ok_and(|rows| rows.contains(ANN))
    };
    files_under(folder).into_iter().filter(holds).collect()
}

/// Runs a command in `folder`, with no server.
fn on_data(folder: &Path, args: &[&str]) -> Output {
    Output::of(quadrat().current_dir(folder).args(args).args(["--data=data", "--shards=2"]))
}

#[test]
fn with_data_every_removal_has_erased_its_rows_when_it_returns() {
    let folder = TempDir::new().unwrap();
    let (folder, data) = (folder.path(), &folder.path().join("data"));
    let now = jiff::Timestamp::now();
    fs::write(folder.join("ann.csv"), format!("u,ts\n{ANN},2020-01-01T00:00:00Z\n")).unwrap();
    fs::write(folder.join("rest.csv"), format!("u,ts\nbob,{now:.0}\ncy,{now:.0}\n")).unwrap();
    on_data(folder, &["load", "t", "rest.csv", "--actor=u", "--time=ts"]).success();

    let removals: [&[&str]; 5] = [
        &["unload", "t", "0"],
        &["delete", "t", "--actor", ANN],
        &["expire", "t", "--after=30 days"],
        &["load", "t", "rest.csv", "--replace"],
        &["drop", "t"],
    ];
    for (number, removal) in removals.into_iter().enumerate() {
        on_data(folder, &["load", "t", "ann.csv", &format!("--load-id={number}")]).success();
        // A load that was killed a moment ago has left a copy, and its lease.
        let stored = holders(&data.join("store")).pop().unwrap();
        let version = &stored.file_name().unwrap().to_str().unwrap()[..20];
        fs::copy(&stored, stored.with_file_name(format!("{version}-killed.parquet#1"))).unwrap();
        let leases = data.join("store/tables/t/leases");
        fs::create_dir_all(&leases).unwrap();
        fs::write(leases.join(format!("{version}-killed.writing")), "").unwrap();
        // This leaves the files that it merges, and a cache of another shard count.
        let compact = ["compact", "t", "--data=data", "--shards=1"];
        Output::of(quadrat().current_dir(folder).args(compact)).success();
        assert!(!holders(&data.join("cache")).is_empty());

        on_data(folder, removal).success();
        assert_eq!(holders(data), [] as [PathBuf; 0], "after {removal:?}");
        if removal[0] != "drop" {
            let left =
                on_data(folder, &["query", "SELECT COUNT(*), MIN(u) FROM t", "--format=json"]);
            assert_eq!(left.json()["rows"], json!([[2, "bob"]]), "after {removal:?}");
        }
    }
}

#[test]
fn with_data_a_delete_also_erases_beside_a_running_server() {
    let cluster = Cluster::up_on_folder(1);
    cluster.load("t", "t.csv", format!("u\n{ANN}\nbob\n"), &["--actor=u"]);
    let data = format!("--data={}", cluster.path("").display());
    crate::harness::run(&["delete", "t", &data, "--actor", ANN]).success();
    assert_eq!(holders(&cluster.path("")), [cluster.path("t.csv")]);
    assert_eq!(cluster.rows("SELECT MIN(u) FROM t"), json!([["bob"]]));
}

#[tokio::test]
async fn a_server_says_when_it_erases_and_names_what_matched_nothing() {
    let cluster = Cluster::up_with(3, &["--slow-query=0s"]);
    cluster.load("t", "a.csv", format!("u\n{ANN}\nbob\ncy\n"), &["--actor=u", "--load-id=a"]);
    cluster.query(&format!("SELECT COUNT(*) FROM t WHERE u = '{ANN}'"));
    let error = cluster.try_query("SELECT MAX(u::int) FROM t WHERE u < 'b'").unwrap_err();
    assert!(error["message"].as_str().unwrap().contains(ANN), "{error}");
    let slow = || cluster.merge.request("GET", "/v1/slow-queries", &[], "").body;
    assert_eq!(slow().matches(ANN).count(), 2);

    let deleted = cluster.run(&["delete", "t", "--format=json", "--actor", "Bob", ANN, "zed", ANN]);
    assert!(deleted.stderr.contains("no row of `t` matched `Bob`, `zed`\n"), "{deleted:?}");
    assert!(deleted.stderr.contains("within 2 minutes"), "{deleted:?}");
    let deleted = deleted.json();
    assert_eq!((&deleted["rows"], &deleted["unmatched"]), (&json!(1), &json!(["Bob", "zed"])));
    wait_for("the log", || cluster.merge.log().contains("WHERE u = ?").then_some(()));
    assert!(slow().contains("WHERE u = ?") && !slow().contains(ANN), "{}", slow());
    assert!(!cluster.merge.log().contains(ANN));

    let absent = Vec::from_iter((0..1500).map(|number| format!("user {number}")));
    let actors = [&absent[..700], &["cy".into()], &absent[700..]].concat();
    let request = DeleteActorsRequest { table: "t".into(), actors };
    let reply = cluster.tables().await.delete_actors(request).await.unwrap().into_inner();
    assert_eq!((reply.rows, reply.unmatched_count, reply.erased_within_seconds), (1, 1500, 120));
    assert_eq!(reply.unmatched, absent[..1000]);

    let file = cluster.write("b.csv", "u\ndee\n");
    for removal in [&["unload", "t", "a"][..], &["load", "t", &file, "--replace"], &["drop", "t"]] {
        assert!(cluster.run(removal).stderr.contains("within 2 minutes"), "{removal:?}");
    }
}

#[test]
fn no_other_user_can_reach_the_rows() {
    let folder = TempDir::new().unwrap();
    let folder = folder.path();
    fs::write(folder.join("t.csv"), format!("u,n\n{ANN},1\n{ANN},2,3\n")).unwrap();
    // Folders that the user made stay as they are.
    for made in ["", "data", "data/store", "data/cache", "out"].map(|name| folder.join(name)) {
        fs::create_dir_all(&made).unwrap();
        fs::set_permissions(made, fs::Permissions::from_mode(0o755)).unwrap();
    }
    on_data(folder, &["load", "t", "t.csv", "--actor=u", "--rejects=bad.csv"]).success();
    on_data(folder, &["export", "t", "out"]).success();
    fs::remove_file(folder.join("t.csv")).unwrap();

    let is_private = |path: &Path| path.metadata().unwrap().permissions().mode() & 0o077 == 0;
    let holders = holders(folder);
    assert_eq!(holders.len(), 4, "the store, the cache, the rejects and the export");
    for holder in holders {
        let mut way_in = holder.ancestors().take_while(|path| *path != folder);
        assert!(way_in.any(is_private), "{holder:?}");
    }
    assert!(!is_private(&folder.join("data/store")));
}
