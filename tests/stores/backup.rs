//! Backup and restore, as docs/stores.md has them.

use std::path::Path;
use std::process::Command;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;

use serde_json::json;

use super::{entry, users_csv};
use crate::harness::{ACCESS_KEY, Cluster, Output, SECRET_KEY, s3_endpoint, s3_variables};
use crate::manual::blocks;

const BATCH: u64 = 50;

fn run_block(script: &str, places: &[(&str, &str)]) -> Output {
    let binaries = Path::new(env!("CARGO_BIN_EXE_quadrat")).parent().unwrap();
    let path = format!("{}:{}", binaries.display(), std::env::var("PATH").unwrap());
    let mut shell = Command::new("sh");
    shell.args(["-ec", script]).env_clear().env("PATH", path).envs(places.iter().copied());
    shell.env("RCLONE_CONFIG", "/dev/null");
    if let Some(endpoint) = s3_endpoint() {
        shell.envs(s3_variables(&endpoint)).envs([
            ("RCLONE_CONFIG_S3_TYPE", "s3"),
            ("RCLONE_CONFIG_S3_PROVIDER", "SeaweedFS"),
            ("RCLONE_CONFIG_S3_ENDPOINT", &endpoint),
            ("RCLONE_CONFIG_S3_ACCESS_KEY_ID", ACCESS_KEY),
            ("RCLONE_CONFIG_S3_SECRET_ACCESS_KEY", SECRET_KEY),
        ]);
    }
    Output::of(&mut shell)
}

#[test]
#[ignore = "needs rclone"]
fn a_backup_taken_during_loads_restores_those_that_came_before_it() {
    let scripts = blocks("docs/stores.md", "sh");
    let [.., back_up, restore] = &scripts[..] else { panic!("too few blocks") };
    let cluster = Cluster::up(2);
    let load = |batch: u64| {
        cluster.load("t", "t.csv", users_csv(batch * BATCH..(batch + 1) * BATCH), &["--actor=user"])
    };
    (0..10).for_each(|batch| drop(load(batch)));

    // The backup is a folder even where the store is on S3.
    let (backup, restored) = (cluster.path("backup"), cluster.path("restored"));
    let restored_store = restored.join("store");
    let places = [
        ("STORE", &*cluster.store_url),
        ("BACKUP", backup.to_str().unwrap()),
        ("RESTORED", restored_store.to_str().unwrap()),
    ];
    let is_done = AtomicBool::new(false);
    thread::scope(|scope| {
        scope.spawn(|| (10..).take_while(|_| !is_done.load(Relaxed)).map(load).for_each(drop));
        let output = run_block(back_up, &places);
        is_done.store(true, Relaxed);
        output.success();
    });
    run_block(restore, &places).success();

    let sql = "SELECT COUNT(*), SUM(\"user\") FROM t";
    let query = ["query", sql, "--format=json", "--data", restored.to_str().unwrap()];
    let totals = crate::harness::run(&query).json()["rows"][0].take();
    let rows = totals[0].as_u64().unwrap();
    assert!(rows >= 10 * BATCH && rows.is_multiple_of(BATCH), "{rows}");
    assert_eq!(totals, json!([rows, rows * (rows - 1) / 2]));
}

#[test]
fn a_shard_server_that_remembers_lost_commits_is_not_believed() {
    let mut cluster = Cluster::separate(1);
    let load =
        |cluster: &Cluster, users| cluster.load("t", "t.csv", users_csv(users), &["--actor=user"]);
    load(&cluster, 0..10);
    load(&cluster, 10..110);
    assert_eq!(cluster.rows("SELECT SUM(user) FROM t"), json!([[109 * 55]]));
    cluster.store().delete(&entry("t", 2));
    cluster.merge.restart();
    load(&cluster, 10..15);
    let error = cluster.try_query("SELECT SUM(user) FROM t").unwrap_err();
    assert!(error.to_string().contains("after a restore"), "{error}");
    cluster.shards[0].restart();
    assert_eq!(cluster.rows("SELECT SUM(user) FROM t"), json!([[14 * 15 / 2]]));
}
