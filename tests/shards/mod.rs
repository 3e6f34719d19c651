//! A shard that can't answer gives an error that names it, and never a smaller number.

mod manual;
mod partial;
mod protocols;
pub mod replicas;
mod resharding;
mod stand_ins;

use std::net::SocketAddr;
use std::sync::atomic::Ordering::Relaxed;

use serde_json::{Value, json};

use self::stand_ins::{Behaviour, Relay, cutting_proxy};
use crate::harness::{Cluster, Server, wait_for};

const COUNTS: &str = "SELECT COUNT(*), COUNT(DISTINCT actor), COUNT(DISTINCT v) FROM t";

/// Three shards, with 6,000 rows of 1,000 actors and 6,000 values.
fn loaded_cluster() -> Cluster {
    let cluster = Cluster::separate(3);
    let rows: String = (0..6000).map(|i| format!("{},v{i}\n", i % 1000)).collect();
    cluster.load("t", "t.csv", format!("actor,v\n{rows}"), &["--actor", "actor"]);
    assert_whole(&cluster);
    cluster
}

#[track_caller]
fn assert_whole(cluster: &Cluster) {
    assert_eq!(cluster.rows(COUNTS), json!([[6000, 1000, 6000]]));
}

#[track_caller]
fn assert_names(error: &Value, code: &str, address: SocketAddr) {
    let message = error["message"].as_str().unwrap();
    assert!(message.contains(&format!("shard 1 of 3 at {address}")), "{error}");
    assert_eq!(error["code"], code, "{error}");
}

/// Starts a new merge server, which reaches shard 1 at `address`.
fn reroute(cluster: &mut Cluster, address: SocketAddr) {
    let addresses = [cluster.shards[2].grpc, address, cluster.shards[0].grpc];
    cluster.merge = Server::merge(&cluster.path("store"), &addresses, &[]);
}

fn another_shard(cluster: &Cluster, store: &str, shard: usize, shards: usize) -> Server {
    let server =
        Server::shard(&cluster.path(store), &cluster.path("other-cache"), shard, shards, &[]);
    server.wait_ready();
    server
}

#[test]
fn a_stopped_shard_is_named_until_it_is_back() {
    let mut cluster = loaded_cluster();
    cluster.shards[1].kill();
    for _ in 0..2 {
        assert_names(
            &cluster.try_query(COUNTS).unwrap_err(),
            "unavailable",
            cluster.shards[1].grpc,
        );
    }
    let status = cluster.run(&["status", "--format", "json"]);
    let report: Value = serde_json::from_str(&status.stdout).unwrap();
    let ready: Vec<_> = (0..3).map(|shard| &report["shard_servers"][shard]["ready"]).collect();
    assert_eq!(ready, [true, false, true]);
    assert!(status.failure().contains("shard 1 of 3"));

    cluster.shards[1].restart();
    assert_whole(&cluster);
}

#[test]
fn a_frozen_shard_is_named_at_the_timeout() {
    let cluster = loaded_cluster();
    let hurried = format!("{COUNTS} SETTINGS timeout = '2s'");
    cluster.shards[1].freeze();
    // First the scan goes unanswered, and then the checks of its health.
    let fail = || cluster.try_query(&hurried).unwrap_err();
    assert_names(&fail(), "deadline_exceeded", cluster.shards[1].grpc);
    replicas::await_ready_servers(&cluster, 2);
    assert_names(&fail(), "unavailable", cluster.shards[1].grpc);
    cluster.shards[1].thaw();
    assert_whole(&cluster);
}

#[test]
fn an_unanswered_ping_ends_a_call_long_before_its_deadline() {
    let cluster = loaded_cluster();
    cluster.shards[1].freeze();
    let error = cluster.try_query(&format!("{COUNTS} SETTINGS timeout = '1h'")).unwrap_err();
    assert_names(&error, "unavailable", cluster.shards[1].grpc);
}

#[test]
fn a_connection_cut_in_the_middle_of_a_reply_is_an_error() {
    let mut cluster = loaded_cluster();
    // The shard's 2,000 or so hashes take twice this.
    let proxy = cutting_proxy(cluster.shards[1].grpc, 8000);
    reroute(&mut cluster, proxy);
    assert_eq!(cluster.rows("SELECT COUNT(*) FROM t"), json!([[6000]]));
    assert_names(&cluster.try_query(COUNTS).unwrap_err(), "unavailable", proxy);
}

#[test]
fn a_reply_that_ends_without_its_summary_is_an_error() {
    let mut cluster = loaded_cluster();
    let relay = Relay::start(&cluster.shards[1], Behaviour::DropsSummary);
    reroute(&mut cluster, relay.address);
    assert_names(&cluster.try_query(COUNTS).unwrap_err(), "unavailable", relay.address);
}

#[test]
fn a_shard_on_an_empty_store_is_refused() {
    let mut cluster = loaded_cluster();
    let stranger = another_shard(&cluster, "empty", 1, 3);
    reroute(&mut cluster, stranger.grpc);
    let error = cluster.try_query(COUNTS).unwrap_err();
    assert_names(&error, "unavailable", stranger.grpc);
    assert!(error["message"].as_str().unwrap().contains("another store"));
    assert_eq!(cluster.merge.request("GET", "/readyz", &[], "").status, 503);
    assert_eq!(cluster.merge.request("GET", "/healthz", &[], "").status, 200);
}

#[test]
fn a_shard_that_is_not_listed_is_missed() {
    let mut cluster = loaded_cluster();
    let twice = cluster.shards[0].grpc;
    reroute(&mut cluster, twice);
    let error = cluster.try_query(COUNTS).unwrap_err();
    assert!(error["message"].as_str().unwrap().contains("no server for shard 1 of 3"), "{error}");
}

#[test]
fn overlapping_servers_count_each_slot_once() {
    let mut cluster = loaded_cluster();
    let (twin, half) =
        (another_shard(&cluster, "store", 1, 3), another_shard(&cluster, "store", 0, 2));
    let mut addresses: Vec<_> = cluster.shards.iter().map(|shard| shard.grpc).collect();
    addresses.extend([twin.grpc, half.grpc, addresses[0]]);
    cluster.merge = Server::merge(&cluster.path("store"), &addresses, &[]);
    assert_whole(&cluster);

    cluster.shards[1].kill();
    assert_whole(&cluster);
    let rows: String = (0..100).map(|i| format!("{i},v{i}\n")).collect();
    cluster.load("t", "more.csv", format!("actor,v\n{rows}"), &[]);
    assert_eq!(cluster.rows(COUNTS), json!([[6100, 1000, 6000]]));
}

#[test]
fn a_server_that_comes_back_as_another_shard_is_noticed() {
    let mut cluster = loaded_cluster();
    let relay = Relay::start(&cluster.shards[1], Behaviour::Faithful);
    reroute(&mut cluster, relay.address);
    assert_whole(&cluster);

    relay.point_at(&cluster.shards[0]);
    let error = cluster.try_query(COUNTS).unwrap_err();
    assert!(error["message"].as_str().unwrap().contains("no server for shard 1 of 3"), "{error}");

    let whole = another_shard(&cluster, "store", 0, 1);
    relay.point_at(&whole);
    assert_whole(&cluster);
    assert_eq!(cluster.query(COUNTS)["stats"]["shards"], 1);
}

#[test]
fn a_shard_may_start_after_the_merge_server() {
    let mut cluster = loaded_cluster();
    cluster.shards[1].kill();
    let address = cluster.shards[1].grpc;
    reroute(&mut cluster, address);
    let message = cluster.try_query(COUNTS).unwrap_err()["message"].to_string();
    assert!(
        message.contains("shard 1 of 3") && message.contains(&address.to_string()),
        "{message}"
    );
    cluster.shards[1].restart();
    cluster.merge.wait_ready();
    assert_whole(&cluster);
}

#[test]
fn a_warm_query_asks_nobody_who_they_are() {
    let mut cluster = loaded_cluster();
    let relay = Relay::start(&cluster.shards[1], Behaviour::Faithful);
    reroute(&mut cluster, relay.address);
    cluster.merge.wait_ready();
    assert_whole(&cluster);
    // Checks of its health go on meanwhile, but not with every query.
    wait_for("a query with no check beside it", || {
        let describes = relay.calls.describes.load(Relaxed);
        assert_whole(&cluster);
        (relay.calls.describes.load(Relaxed) == describes).then_some(())
    });
}

#[test]
fn a_caller_that_leaves_or_a_shard_that_fails_cancels_the_other_scans() {
    let mut cluster = loaded_cluster();
    let relay = Relay::start(&cluster.shards[1], Behaviour::Hangs);
    reroute(&mut cluster, relay.address);
    let patient = format!("{COUNTS} SETTINGS timeout = '1h'");
    let await_scans = |count| {
        wait_for("the scans to change", || (relay.open_scans() == count).then_some(()));
    };

    let mut client = cluster.command(&["query", &patient]).spawn().unwrap();
    await_scans(1);
    client.kill().unwrap();
    client.wait().unwrap();
    await_scans(0);

    let failing = "SELECT SUM(v::integer) FROM t SETTINGS timeout = '1h'";
    assert_eq!(cluster.try_query(failing).unwrap_err()["code"], "invalid_argument");
    await_scans(0);
}

#[test]
fn a_fault_in_the_query_is_not_blamed_on_a_shard() {
    let error = loaded_cluster().try_query("SELECT SUM(v::integer) FROM t").unwrap_err();
    let message = error["message"].as_str().unwrap();
    assert!(message.contains("integer") && !message.contains("shard"), "{error}");
}

#[test]
fn past_the_queue_a_query_is_refused_at_once() {
    let mut cluster = loaded_cluster();
    let relay = Relay::start(&cluster.shards[1], Behaviour::Hangs);
    let addresses = [cluster.shards[0].grpc, relay.address, cluster.shards[2].grpc];
    let flags = ["--max-queries", "1", "--max-queued", "0"];
    cluster.merge = Server::merge(&cluster.path("store"), &addresses, &flags);

    let mut client = cluster.command(&["query", COUNTS]).spawn().unwrap();
    wait_for("the first query to run", || (relay.open_scans() == 1).then_some(()));
    assert_eq!(cluster.try_query(COUNTS).unwrap_err()["code"], "resource_exhausted");
    client.kill().unwrap();
    client.wait().unwrap();
    wait_for("its place to be free", || {
        (cluster.try_query("SELECT COUNT(*) FROM none").unwrap_err()["code"] == "not_found")
            .then_some(())
    });
}

#[tokio::test]
async fn a_grpc_deadline_ends_the_query_and_names_the_shard() {
    use quadrat_proto::v1::{QueryRequest, query_service_client::QueryServiceClient};

    let cluster = loaded_cluster();
    cluster.shards[1].freeze();
    let mut request = tonic::Request::new(QueryRequest { sql: COUNTS.into(), params: Vec::new() });
    request.set_timeout(std::time::Duration::from_secs(3));
    let status = QueryServiceClient::new(cluster.channel().await).query(request).await.unwrap_err();
    assert_eq!(status.code(), tonic::Code::DeadlineExceeded, "{status}");
    assert!(status.message().contains("shard 1 of 3"), "{status}");
}
