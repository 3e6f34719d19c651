//! A shard server beside others that hold the same rows, and under a store or cache that fails.

use std::fs;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::{Int64Array, RecordBatch};
use quadrat_core::ipc;
use quadrat_proto::internal::shard_service_client::ShardServiceClient;
use quadrat_proto::internal::write_request::Step;
use quadrat_proto::internal::{
    DescribeRequest, DescribeResponse, TableVersion, WriteBatch, WriteFinish, WriteRequest,
    WriteStart,
};
use serde_json::{Value, json};

use super::{data_files, files_under, report};
use crate::harness::{Cluster, Server, run, s3_endpoint, wait_for};

const TOTALS: &str = "SELECT COUNT(*), SUM(u) FROM t";

fn load(cluster: &Cluster, users: Range<u64>) {
    let rows: String = users.map(|user| format!("{user}\n")).collect();
    cluster.load("t", "t.csv", format!("u\n{rows}"), &["--actor=u"]);
}

/// Of the users below `end`.
fn totals(end: u64) -> Value {
    json!([[end, (0..end).sum::<u64>()]])
}

/// A shard server that the cluster's merge server doesn't know of.
fn bystander(cluster: &Cluster, shard: usize, shards: usize) -> Server {
    Server::shard(&cluster.path("store"), &cluster.path("other"), shard, shards, &[])
}

fn merge_server(cluster: &Cluster, shards: &[Server]) -> Server {
    let addresses = Vec::from_iter(shards.iter().map(|shard| shard.grpc));
    let server = Server::merge(&cluster.path("store"), &addresses, &[]);
    server.wait_ready();
    server
}

fn ask(merge: &Server) -> Value {
    run(&["query", TOTALS, "--format=json", "--server", &merge.url()]).json()["rows"].take()
}

fn describe(shard: &Server) -> DescribeResponse {
    block_on(async {
        let mut client = ShardServiceClient::connect(shard.url()).await.unwrap();
        client.describe(DescribeRequest::default()).await.unwrap().into_inner()
    })
}

fn block_on<T>(call: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(call)
}

#[track_caller]
fn await_state(shard: &Server, rows: u64, lag_files: u64) {
    wait_for(&format!("{rows} rows and a lag of {lag_files}"), || {
        Some(describe(shard)).filter(|it| (it.rows, it.lag_files) == (rows, lag_files))
    });
}

#[test]
fn a_replica_indexes_unasked_and_answers_while_it_lacks_a_merged_file() {
    const ROWS: u64 = 66_000;
    let cluster = Cluster::separate(1);
    let replica = [bystander(&cluster, 0, 1)];
    // Too unlike in size to be merged in the background.
    load(&cluster, 0..ROWS - 10);
    load(&cluster, ROWS - 10..ROWS);
    await_state(&replica[0], ROWS, 0);
    let merge = merge_server(&cluster, &replica);

    // Each time, the replica finds the one new file missing from the store.
    let hide_outcome = |command: &[&str]| {
        let before = data_files(&cluster, "t");
        replica[0].freeze();
        cluster.run(command).success();
        let new = data_files(&cluster, "t").into_iter().find(|it| !before.contains(it)).unwrap();
        let bytes = cluster.store().read(&new).unwrap();
        cluster.store().delete(&new);
        replica[0].thaw();
        await_state(&replica[0], 0, 1);
        merge.wait_ready();
        (new, bytes)
    };
    let (merged, bytes) = hide_outcome(&["compact", "t"]);
    let args = ["query", TOTALS, "--format=json", "--server", &merge.url()];
    let heard =
        || Some(run(&args)).filter(|it| it.code == Some(0) || it.stderr.contains("missing"));
    assert_eq!(wait_for("an answer", heard).json()["rows"], totals(ROWS));
    cluster.store().write(&merged, bytes);
    await_state(&replica[0], ROWS, 0);

    // The file that a removal replaced has other rows, so it can't stand in.
    hide_outcome(&["delete", "t", "--actor=7"]);
    assert!(wait_for("an answer", heard).failure().contains("it is missing"));
}

#[test]
fn a_server_outlasts_a_store_that_fails_as_it_starts_and_a_cache_that_is_wiped() {
    if s3_endpoint().is_some() {
        eprintln!("skipped: its fault is one of folders");
        return;
    }
    let cluster = Cluster::separate(1);
    load(&cluster, 0..100);
    // Reading a link to itself fails as a disk would, and not as a missing file does.
    let (data, aside) = (cluster.path("store/tables/t/data"), cluster.path("aside"));
    fs::rename(&data, &aside).unwrap();
    std::os::unix::fs::symlink(&data, &data).unwrap();
    let replica = [bystander(&cluster, 0, 1)];
    wait_for("a failure", || replica[0].log().contains("can't index `t`").then_some(()));
    let state = describe(&replica[0]);
    assert_eq!((state.rows, state.lag_files), (0, 1));
    assert!(!state.ready);
    fs::remove_file(&data).unwrap();
    fs::rename(&aside, &data).unwrap();
    await_state(&replica[0], 100, 0);

    let merge = merge_server(&cluster, &replica);
    for end in [200, 300] {
        // A build may be putting a file in it.
        wait_for("the wipe", || fs::remove_dir_all(cluster.path("other")).ok());
        load(&cluster, end - 100..end);
        assert_eq!(ask(&merge), totals(end));
    }
    wait_for("the cache to refill", || {
        let mut files = files_under(&cluster.path("other"));
        files.retain(|path| path.extension().is_some_and(|end| end == "segment"));
        (files.len() == 3).then_some(())
    });
}

#[test]
fn two_shard_counts_compact_side_by_side_and_come_to_rest() {
    let mut cluster = Cluster::separate(2);
    let new_shards = Vec::from_iter((0..3).map(|shard| bystander(&cluster, shard, 3)));
    let new_merge = merge_server(&cluster, &new_shards);
    let post = |merge: &Server, batch: u64| {
        let lines = (batch * 50..(batch + 1) * 50).map(|user| format!("{{\"u\":{user}}}\n"));
        let reply =
            merge.request("POST", "/v1/tables/t/events?actor=u", &[], &lines.collect::<String>());
        assert_eq!(reply.status, 200, "{reply:?}");
    };
    for batch in 0..32 {
        post([&cluster.merge, &new_merge][batch as usize % 2], batch);
    }
    assert_eq!((cluster.rows(TOTALS), ask(&new_merge)), (totals(1600), totals(1600)));

    // One file for each range of slots, whoever is asked, and then nothing more to do.
    let first = report(&cluster, &["compact", "t"]);
    let second = run(&["compact", "t", "--format=json", "--server", &new_merge.url()]).json();
    assert_eq!((&first["files"], &second["files"]), (&json!(5), &json!(5)));
    assert_eq!(first["version"], second["version"]);

    cluster.shards.iter_mut().for_each(Server::kill);
    (32..48).for_each(|batch| post(&new_merge, batch));
    wait_for("the new shards to merge their files", || {
        let table = run(&["describe", "t", "--format=json", "--server", &new_merge.url()]).json();
        (table["version"].as_u64()? >= second["version"].as_u64()? + 16 + 3).then_some(())
    });
    assert_eq!(ask(&new_merge), totals(2400));
}

#[test]
fn segments_are_freed_if_their_load_never_commits() {
    let cluster = Cluster::separate(1);
    load(&cluster, 0..100);
    let table = report(&cluster, &["describe", "t"]);
    // What a merge server asks before it dies or loses a race.
    let rows = RecordBatch::try_from_iter([("u", Arc::new(Int64Array::from(vec![1])) as _)]);
    let steps = [
        Step::Start(WriteStart {
            identity: describe(&cluster.shards[0]).identity,
            table: Some(TableVersion {
                name: "t".into(),
                uuid: uuid::Uuid::nil().to_string(),
                version: table["version"].as_u64().unwrap(),
                commit: String::new(),
            }),
            actor: "u".into(),
            time: String::new(),
        }),
        Step::Batch(WriteBatch {
            arrow_ipc: ipc::encode(&rows.unwrap()).unwrap().into(),
            load_tag: 1,
        }),
        Step::Finish(WriteFinish {}),
    ];
    let written = block_on(async {
        let mut client = ShardServiceClient::connect(cluster.shards[0].url()).await.unwrap();
        client.write(tokio_stream::iter(steps.map(|step| WriteRequest { step: Some(step) }))).await
    });
    assert_eq!(written.unwrap().into_inner().files.len(), 1);
    // No clean-up deletes the stored file, so the shard server has only the leases to go by.
    cluster.merge.freeze();
    wait_for("one segment", || (files_under(&cluster.path("cache")).len() == 1).then_some(()));
    assert_eq!(data_files(&cluster, "t").len(), 2);
    await_state(&cluster.shards[0], 100, 0);
}
