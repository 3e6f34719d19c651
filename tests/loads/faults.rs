//! Loads that meet a killed process, a lost reply or a full disk.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::Stdio;
use std::thread;
use std::time::Instant;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::json;

use super::*;
use crate::harness::{Server, run};

const ROWS: u64 = 50_000;

/// Its tokens don't compress, so it takes over a megabyte in any form.
fn events_csv() -> String {
    let mut random = StdRng::seed_from_u64(1);
    let row =
        |user| format!("{user},t{:032x}{:016x}\n", random.random::<u128>(), random.random::<u64>());
    "user,token\n".to_owned() + &(0..ROWS).map(row).collect::<String>()
}

#[test]
fn a_killed_load_is_whole_or_absent_and_a_retry_gives_it_once() {
    const KILLS_EACH: usize = 4;
    let mut cluster = Cluster::separate(2);
    let file = cluster.write("events.csv", events_csv());
    let began = Instant::now();
    cluster.run(&["load", "undisturbed", &file, "--actor", "user"]).success();
    let duration = began.elapsed();

    let mut random = StdRng::seed_from_u64(2);
    for victim in ["loader", "shard", "merge"] {
        for kill in 0..KILLS_EACH {
            let table = format!("{victim}_{kill}");
            let args = ["load", &table, &file, "--actor", "user", "--format", "json"];
            let mut command = cluster.command(&args);
            let mut loader = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
            // One point in each quarter of the load.
            let share = (kill as f64 + random.random::<f64>()) / KILLS_EACH as f64;
            thread::sleep(duration.mul_f64(share));
            match victim {
                "loader" => loader.kill().unwrap(),
                "shard" => cluster.shards[kill % 2].restart(),
                _ => cluster.merge.restart(),
            }
            let is_acknowledged = wait_for("the loader", || loader.try_wait().unwrap()).success();
            let rows = count(&cluster, &table);
            assert!(
                rows == Some(ROWS) || (rows.is_none() && !is_acknowledged),
                "{table}: {rows:?}"
            );

            cluster.run(&args).success();
            let sql = format!("SELECT COUNT(*), COUNT(DISTINCT user) FROM {table}");
            assert_eq!(cluster.rows(&sql), json!([[ROWS, ROWS]]), "{table}");
        }
    }
}

#[test]
fn a_retry_after_a_lost_acknowledgement_adds_nothing() {
    let cluster = Cluster::up(2);
    let file = cluster.write("events.csv", events_csv());
    let store = cluster.store();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let relay = format!("http://{}", listener.local_addr().unwrap());
    let merge = cluster.merge.grpc;
    // Cuts a connection rather than pass on anything sent after the commit.
    let relay_one = move |mut client: TcpStream| {
        let mut server = TcpStream::connect(merge).unwrap();
        let (mut from, mut to) = (client.try_clone().unwrap(), server.try_clone().unwrap());
        thread::spawn(move || std::io::copy(&mut from, &mut to));
        let mut buffer = [0; 4096];
        while let Ok(read @ 1..) = server.read(&mut buffer)
            && store.list("tables/events/log").is_empty()
            && client.write_all(&buffer[..read]).is_ok()
        {}
        client.shutdown(Shutdown::Both)
    };
    thread::spawn(move || {
        thread::scope(|scope| {
            for client in listener.incoming() {
                scope.spawn(|| relay_one(client.unwrap()));
            }
        })
    });

    let args = ["load", "events", &file, "--actor", "user", "--format", "json"];
    run(&[&args[..], &["--server", &relay]].concat()).failure();
    assert_eq!(count(&cluster, "events"), Some(ROWS));
    assert_eq!(cluster.run(&args).json()["already_loaded"], true);
    assert_eq!(count(&cluster, "events"), Some(ROWS));
}

#[tokio::test]
async fn a_cancelled_load_leaves_nothing() {
    let cluster = Cluster::up(1);
    let cancelled = Call::under_way(&cluster, "a").await;
    cancelled.reply.abort();
    drop(cancelled.steps);
    let store = cluster.store();
    let emptied = move || {
        wait_for("its files to go", || store.list("tables/events/data").is_empty().then_some(()))
    };
    tokio::task::spawn_blocking(emptied).await.unwrap();
    let retried = Call::under_way(&cluster, "a").await.end([COMMIT]).await.unwrap();
    assert_eq!((retried.rows, retried.version), (1000, 1));
}

#[tokio::test]
async fn a_dead_or_frozen_shard_fails_the_load_by_name() {
    let mut cluster = Cluster::separate(2);
    let address = cluster.shards[1].grpc.to_string();
    for (id, stop) in [("a", Server::kill as fn(&mut Server)), ("b", |shard| shard.freeze())] {
        let call = Call::under_way(&cluster, id).await;
        stop(&mut cluster.shards[1]);
        assert_refused(call.end([users(0..1000), COMMIT]).await, Code::Unavailable, &address);
        cluster.shards[1].restart();
        assert_eq!(count(&cluster, "events"), None);
    }
    load(&cluster, [start("events"), source("a", "a"), users(0..1000), COMMIT]).await.unwrap();
    assert_eq!(count(&cluster, "events"), Some(1000));
}

#[tokio::test]
async fn a_full_disk_fails_the_load_and_the_servers_keep_serving() {
    let mut cluster = Cluster::up_on_folder(1);
    cluster.load("events", "few.csv", "user\n1\n2\n", &["--actor", "user"]);
    // At most 512 KiB in a file, whichever unit the shell counts in.
    cluster.merge.restart_after("trap '' XFSZ; ulimit -f 512");

    let file = cluster.write("events.csv", events_csv());
    let message = cluster.run(&["load", "events", &file]).failure();
    assert!(message.contains("can't write") && message.contains("too large"), "{message}");
    let spooled =
        [start("events"), source("", ""), lines(&"{\"user\":1}\n".repeat(200_000)), COMMIT];
    assert_refused(load(&cluster, spooled).await, Code::ResourceExhausted, "temporary folder");
    cluster.load("events", "more.csv", "user\n3\n", &[]);
    assert_eq!(count(&cluster, "events"), Some(3));

    cluster.merge.restart();
    cluster.run(&["load", "events", &file]).success();
    assert_eq!(count(&cluster, "events"), Some(ROWS + 3));
}
