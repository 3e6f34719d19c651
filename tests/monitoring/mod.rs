//! What a server tells its operator, and how it stops.

mod connections;
mod drain;
mod logs;
mod metrics;

use std::net::SocketAddr;
use std::sync::Arc;

use axum::extract::Request;
use serde_json::json;
use tempfile::TempDir;
use tokio::runtime::Runtime;
use tokio::sync::Semaphore;
use tonic::transport::Channel;
use tonic::transport::server::TcpIncoming;
use tower::ServiceExt;

use crate::harness::{Response, Server, request, wait_for};

const COUNT: &str = "SELECT COUNT(*) FROM t";

/// A merge server and its shard server, with the table `t` of 100 rows. Scans can be held up on
/// their way between the two, so that a query runs for as long as a test likes.
struct Pair {
    merge: Server,
    shard: Server,
    gate: Arc<Semaphore>,
    _relay: Runtime,
    _folder: TempDir,
}

impl Pair {
    fn start(both: &[&str], merge_flags: &[&str]) -> Self {
        let folder = TempDir::new().unwrap();
        let store = folder.path().join("store");
        let shard = Server::shard(&store, &folder.path().join("cache"), 0, 1, both);
        let (runtime, gate) = (Runtime::new().unwrap(), Arc::new(Semaphore::new(1)));
        let relay = runtime.block_on(async { relay(shard.url(), gate.clone()) });
        let merge = Server::merge(&store, &[relay], &[both, merge_flags].concat());
        merge.wait_ready();
        load(&merge);
        Self { merge, shard, gate, _relay: runtime, _folder: folder }
    }

    /// Until the result is dropped.
    fn hold_scans(&self) -> impl Drop + use<> {
        wait_for("the gate", || self.gate.clone().try_acquire_owned().ok())
    }
}

fn relay(target: String, gate: Arc<Semaphore>) -> SocketAddr {
    let channel = Channel::from_shared(target).unwrap().connect_lazy();
    let forward = async move |request: Request| {
        if request.uri().path().ends_with("/Scan") {
            drop(gate.acquire().await);
        }
        let answer = channel.oneshot(request.map(tonic::body::Body::new)).await;
        answer.map_err(|error| error.to_string())
    };
    let incoming = TcpIncoming::bind(([127, 0, 0, 1], 0).into()).unwrap().with_nodelay(Some(true));
    let address = incoming.local_addr().unwrap();
    let routes = axum::Router::new().fallback(forward).into();
    tokio::spawn(
        tonic::transport::Server::builder().add_routes(routes).serve_with_incoming(incoming),
    );
    address
}

fn load(server: &Server) {
    let rows: String = (0..100).map(|i| format!("{}\n", json!({"a": i, "v": i}))).collect();
    let response = server.request("POST", "/v1/tables/t/events?actor=a", &[], &rows);
    assert_eq!(response.status, 200, "{response:?}");
}

fn query(http: SocketAddr, sql: &str, headers: &[(&str, &str)]) -> Response {
    let body = json!({ "sql": sql }).to_string();
    request(http, "POST", "/v1/query", headers, body.as_bytes()).unwrap()
}

/// The value of a series, written as `/metrics` writes it.
fn metric(server: &Server, series: &str) -> Option<f64> {
    let text = server.request("GET", "/metrics", &[], "").body;
    text.lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' ')?.parse().ok())
}

#[track_caller]
fn wait_for_metric(server: &Server, series: &str, value: f64) {
    wait_for(&format!("{series} to be {value}"), || {
        metric(server, series).filter(|it| *it == value)
    });
}
