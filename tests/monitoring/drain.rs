//! SIGTERM: unready at once, serving for the delay, and then only finishing.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::thread;

use quadrat_proto::internal::DescribeRequest;
use quadrat_proto::internal::shard_service_client::ShardServiceClient;
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::health_client::HealthClient;

use super::*;
use crate::harness::{Cluster, run};

/// Longer than any test waits, so a server that sat it out would fail the test.
const FOR_EVER: &str = "1h";

async fn channel(server: &Server) -> Channel {
    Channel::from_shared(server.url()).unwrap().connect().await.unwrap()
}

fn wait_until_closed(address: SocketAddr) {
    wait_for("the port to close", || TcpStream::connect(address).err());
}

#[test]
fn a_draining_server_says_that_it_is_not_ready_and_serves_all_the_same() {
    let pair = Pair::start(&["--drain-delay", FOR_EVER], &[]);
    let runtime = Runtime::new().unwrap();
    let mut shard = ShardServiceClient::new(runtime.block_on(channel(&pair.shard)));
    let mut says_draining =
        || runtime.block_on(shard.describe(DescribeRequest::default())).unwrap().get_ref().draining;
    assert!(!says_draining());

    for server in [&pair.shard, &pair.merge] {
        let mut health = HealthClient::new(runtime.block_on(channel(server)));
        let mut wait_for_health = |wanted: ServingStatus| {
            wait_for("gRPC's health", || {
                let answer = runtime.block_on(health.check(HealthCheckRequest::default()));
                (answer.unwrap().get_ref().status() == wanted).then_some(())
            })
        };
        wait_for_health(ServingStatus::Serving);
        let probe = || run(&["health", "--server", &server.url()]);
        assert_eq!(probe().success(), "ready\n");
        server.signal("TERM");
        wait_for_health(ServingStatus::NotServing);
        assert!(probe().failure().contains("is not ready"));
        let ready = server.request("GET", "/readyz", &[], "");
        assert!(ready.status == 503 && ready.body.contains("draining"), "{ready:?}");
        assert_eq!(server.request("GET", "/healthz", &[], "").status, 200);
        assert_eq!(metric(server, "quadrat_draining"), Some(1.0));
        assert_eq!(metric(server, "quadrat_ready"), Some(0.0));
    }
    assert!(says_draining());
    assert_eq!(query(pair.merge.http, COUNT, &[]).json()["rows"], json!([[100]]));
}

#[test]
fn running_and_queued_queries_finish() {
    let flags = ["--drain-delay=0s", "--drain-timeout", FOR_EVER, "--max-queries=1"];
    let mut pair = Pair::start(&[], &flags);
    let (grpc, http, url) = (pair.merge.grpc, pair.merge.http, pair.merge.url());
    let sql = "SELECT COUNT(*) FROM t SETTINGS timeout = '10 minutes'";
    thread::scope(|scope| {
        let held = pair.hold_scans();
        let over_http = scope.spawn(|| query(http, sql, &[]).json());
        let over_grpc =
            scope.spawn(|| run(&["query", sql, "--format=json", "--server", &url]).json());
        // A query that is still being parsed counts as queued, so the first must run by now.
        wait_for_metric(&pair.merge, "quadrat_queries_running", 1.0);
        wait_for_metric(&pair.merge, "quadrat_queries_queued", 1.0);
        let stopping = scope.spawn(|| pair.merge.stop("TERM"));
        wait_until_closed(grpc);
        wait_until_closed(http);
        // Longer than Ctrl-C allows.
        thread::sleep(std::time::Duration::from_secs(4));
        drop(held);
        for answer in [over_http, over_grpc] {
            assert_eq!(answer.join().unwrap()["rows"], json!([[100]]));
        }
        assert!(stopping.join().unwrap().success());
    });
}

#[test]
fn the_shards_of_up_outlast_its_last_query() {
    let mut cluster = Cluster::up_with(2, &["--drain-delay=0s", "--drain-timeout", FOR_EVER]);
    load(&cluster.merge);
    let (http, body) = (cluster.merge.http, json!({ "sql": COUNT }).to_string());
    let mut stream = TcpStream::connect(http).unwrap();
    let head = format!("Host: {http}\r\nExpect: 100-continue\r\nContent-Length: {}", body.len());
    write!(stream, "POST /v1/query HTTP/1.1\r\n{head}\r\n\r\n").unwrap();
    stream.read_exact(&mut [0; "HTTP/1.1 100 Continue".len()]).unwrap();

    thread::scope(|scope| {
        let stopping = scope.spawn(|| cluster.merge.stop("TERM"));
        wait_until_closed(http);
        stream.write_all(body.as_bytes()).unwrap();
        let reply = std::io::read_to_string(stream).unwrap();
        assert!(reply.contains("[[100]]"), "{reply}");
        assert!(stopping.join().unwrap().success());
    });
}

#[test]
fn a_query_that_outlasts_the_timeout_is_cut_off() {
    let mut pair = Pair::start(&[], &["--drain-delay=0s", "--drain-timeout=100ms"]);
    let (_held, url) = (pair.hold_scans(), pair.merge.url());
    let sql = "SELECT COUNT(*) FROM t SETTINGS timeout = '10 minutes'";
    let asking = thread::spawn(move || run(&["query", sql, "--server", &url]));
    wait_for_metric(&pair.merge, "quadrat_queries_running", 1.0);
    assert!(pair.merge.stop("TERM").success());
    assert!(pair.merge.log().contains("still open after 100ms"));
    assert!(asking.join().unwrap().failure().contains("connection"));
}

#[test]
fn ctrl_c_and_a_second_signal_skip_the_delay() {
    let mut cluster = Cluster::up_with(1, &["--drain-delay", FOR_EVER]);
    assert!(cluster.merge.stop("INT").success());
    cluster.merge.restart();
    cluster.merge.signal("TERM");
    wait_for_metric(&cluster.merge, "quadrat_draining", 1.0);
    assert_eq!(cluster.merge.stop("TERM").code(), Some(1));
}

#[test]
fn callers_that_only_wait_do_not_hold_up_a_drain() {
    let mut cluster = Cluster::up_with(1, &["--drain-delay=0s", "--drain-timeout", FOR_EVER]);
    let _silent = [cluster.merge.grpc, cluster.merge.http].map(TcpStream::connect);
    let runtime = Runtime::new().unwrap();
    let mut health = HealthClient::new(runtime.block_on(channel(&cluster.merge)));
    let _watching = runtime.block_on(health.watch(HealthCheckRequest::default())).unwrap();
    assert!(cluster.merge.stop("TERM").success());
}
