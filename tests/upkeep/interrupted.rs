//! Compaction and clean-up against work that is slow, or killed.

use std::fs::File;
use std::future::poll_fn;
use std::net::SocketAddr;
use std::process::Stdio;
use std::thread;
use std::time::{Duration, SystemTime};

use axum::extract::Request;
use serde_json::json;
use tokio::runtime::Runtime;
use tokio::sync::watch;
use tonic::codegen::Service;
use tonic::transport::Channel;
use tonic::transport::server::TcpIncoming;

use super::{data_files, files_under, report};
use crate::harness::{Cluster, Server, wait_for};

/// Passes every call on to `shard`, but holds scans until `go` turns true.
fn holding_relay(runtime: &Runtime, shard: &Server, go: watch::Receiver<bool>) -> SocketAddr {
    let _entered = runtime.enter();
    let channel = Channel::from_shared(shard.url()).unwrap().connect_lazy();
    let relay = move |request: Request| {
        let (mut channel, mut go) = (channel.clone(), go.clone());
        async move {
            if request.uri().path().ends_with("/Scan") {
                go.wait_for(|go| *go).await.unwrap();
            }
            poll_fn(|context| channel.poll_ready(context)).await.unwrap();
            channel.call(request.map(tonic::body::Body::new)).await.unwrap()
        }
    };
    let incoming = TcpIncoming::bind(([127, 0, 0, 1], 0).into()).unwrap();
    let address = incoming.local_addr().unwrap();
    let routes = axum::Router::new().fallback(relay).into();
    runtime.spawn(
        tonic::transport::Server::builder().add_routes(routes).serve_with_incoming(incoming),
    );
    address
}

#[test]
fn a_long_query_keeps_its_files_from_clean_up() {
    let mut cluster = Cluster::separate(1);
    cluster.load("t", "old.csv", "u\n1\n2\n3\n", &["--actor=u"]);
    let old = data_files(&cluster, "t");
    let (runtime, (go, held)) = (Runtime::new().unwrap(), watch::channel(false));
    let relay = holding_relay(&runtime, &cluster.shards[0], held);
    cluster.merge = Server::merge(&cluster.path("store"), &[relay], &[]);
    cluster.merge.wait_ready();

    let answer = thread::scope(|scope| {
        let query = scope.spawn(|| cluster.rows("SELECT SUM(u) FROM t SETTINGS timeout = '100s'"));
        wait_for("the query's lease", || {
            cluster.store().list("tables/t/leases").into_iter().find(|it| it.ends_with(".reading"))
        });
        cluster.load("t", "new.csv", "u\n10\n", &["--replace"]);
        let cleaned = report(&cluster, &["clean-up"]);
        go.send_replace(true);
        assert_eq!((&cleaned["files"], &cleaned["waiting_files"]), (&json!(0), &json!(1)));
        query.join().unwrap()
    });
    assert_eq!(answer, json!([[6]]));
    assert_eq!(report(&cluster, &["clean-up"])["waiting_files"], 0);
    assert!(!data_files(&cluster, "t").contains(&old[0]));
}

#[test]
fn a_server_killed_while_it_compacts_loses_no_row_and_leaves_no_file() {
    const ROWS: u64 = 60_000;
    let mut cluster = Cluster::separate(1);
    let rows: String = (0..ROWS).map(|user| format!("{user},page {user}\n")).collect();
    cluster.load("t", "t.csv", format!("u,page\n{rows}"), &["--actor=u"]);
    let mut loads = 0;
    // The kill must come between the merged file and its commit, which takes luck on a busy machine.
    wait_for("a kill before the commit", || {
        loads += 1;
        let id = format!("--load-id={loads}");
        let version = cluster.load("t", "t.csv", "u\n0\n", &[&id])["version"].take();
        let before = data_files(&cluster, "t");
        let mut compact = cluster.command(&["compact", "t"]).stderr(Stdio::null()).spawn().unwrap();
        let is_new = |path: &String| !before.contains(path) && path.ends_with(".parquet");
        wait_for("the merged file", || data_files(&cluster, "t").into_iter().find(is_new));
        cluster.shards[0].kill();
        compact.wait().unwrap();
        let is_uncommitted = report(&cluster, &["describe", "t"])["version"] == version;
        cluster.shards[0].restart();
        let totals = json!([[ROWS + loads, ROWS * (ROWS - 1) / 2, ROWS]]);
        let sql = "SELECT COUNT(*), SUM(u), COUNT(page) FROM t";
        assert_eq!(wait_for("an answer", || cluster.try_query(sql).ok())["rows"], totals);
        is_uncommitted.then_some(())
    });

    // The dead server's leases lapse.
    for lease in files_under(&cluster.path("store/tables/t/leases")) {
        let long_ago = SystemTime::now() - Duration::from_secs(3600);
        _ = File::open(lease).and_then(|lease| lease.set_modified(long_ago));
    }
    assert_eq!(report(&cluster, &["compact", "t"])["files"], 1);
    wait_for("one file and one segment", || {
        cluster.run(&["clean-up"]).success();
        let counts = (data_files(&cluster, "t").len(), files_under(&cluster.path("cache")).len());
        (counts == (1, 1)).then_some(())
    });
    assert_eq!(cluster.rows("SELECT COUNT(*) FROM t"), json!([[ROWS + loads]]));
}
