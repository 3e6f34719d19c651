//! Clients that connect and do nothing, or ask and don't read.

use std::io::{Read, Write};
use std::net::TcpStream;

use quadrat_proto::v1::QueryRequest;
use quadrat_proto::v1::query_service_client::QueryServiceClient;
use serde_json::json;

use crate::harness::{Cluster, PATIENCE, wait_for};

#[cfg(unix)]
#[test]
fn idle_connections_past_the_limit_on_files_keep_nobody_out() {
    let mut cluster = Cluster::up(1);
    cluster.load("t", "t.csv", "u\n1\n", &["--actor=u"]);
    cluster.merge.restart_after("ulimit -n 128");
    let ports = [cluster.merge.http, cluster.merge.grpc].into_iter().cycle();
    let _idle = Vec::from_iter(ports.take(200).map(|port| TcpStream::connect(port).unwrap()));
    cluster.load("t", "more.csv", "u\n2\n", &[]);
    assert_eq!(cluster.rows("SELECT SUM(u) FROM t"), json!([[3]]));
}

#[tokio::test(flavor = "multi_thread")]
async fn half_a_request_is_closed_and_readers_that_stop_lose_their_results() {
    let cluster = Cluster::up(1);
    let mut half = TcpStream::connect(cluster.merge.http).unwrap();
    half.write_all(b"GET /healthz HTTP/1.1\r\nHo").unwrap();

    let sql = "SELECT repeat('x', 4000) FROM generate_series(1, 10000)";
    let (body, mut http) =
        (json!({"sql": sql}).to_string(), TcpStream::connect(cluster.merge.http).unwrap());
    write!(
        http,
        "POST /v1/query HTTP/1.1\r\nHost: localhost\r\nContent-Length: {}\r\n\r\n{body}",
        body.len()
    )
    .unwrap();
    let mut status = [0; 12];
    http.read_exact(&mut status).unwrap();
    assert_eq!(&status, b"HTTP/1.1 200");
    let mut client = QueryServiceClient::new(cluster.channel().await);
    let request = QueryRequest { sql: sql.into(), params: Vec::new() };
    let mut pages = client.query(request).await.unwrap().into_inner();

    let is_free = || {
        let metrics = cluster.merge.request("GET", "/metrics", &[], "").body;
        metrics.contains("\nquadrat_memory_reserved_bytes 0\n")
    };
    assert!(!is_free());
    wait_for("the results to be dropped", || is_free().then_some(()));
    let error = loop {
        match pages.message().await {
            Ok(page) => assert!(page.unwrap().summary.is_none()),
            Err(error) => break error,
        }
    };
    assert!(error.message().contains("read nothing for 30 s"), "{error}");
    half.set_read_timeout(Some(PATIENCE)).unwrap();
    assert_eq!(half.read(&mut status).unwrap(), 0);
}
