//! Small batches from many writers: each is there exactly once, and fails only for its own faults.

mod alter;
mod follow;
mod http;
mod kills;
mod memory;
mod rejects;
mod sharing;

use std::io;
use std::net::SocketAddr;
use std::ops::Range;

use serde_json::{Value, json};

use crate::harness::{Cluster, Response, Server, request, wait_for};

const EVENTS: &str = "/v1/tables/events/events?actor=user";

/// Without a key if it is empty.
fn try_post(address: SocketAddr, key: &str, body: impl AsRef<[u8]>) -> io::Result<Response> {
    let header = [("Idempotency-Key", key)];
    request(address, "POST", EVENTS, &header[..usize::from(!key.is_empty())], body.as_ref())
}

#[track_caller]
fn post(server: &Server, key: &str, body: impl AsRef<[u8]>) -> Response {
    try_post(server.http, key, body).unwrap()
}

#[track_caller]
fn accepted(response: Response) -> Value {
    assert_eq!(response.status, 200, "{response:?}");
    response.json()
}

#[track_caller]
fn assert_refused(response: &Response, status: u16, words: &str) {
    let has_words = response.json()["error"]["message"].as_str().is_some_and(|m| m.contains(words));
    assert!(response.status == status && has_words, "{words}: {response:?}");
}

fn users(ids: Range<u64>) -> String {
    ids.map(|user| format!("{{\"user\":{user}}}\n")).collect()
}

#[track_caller]
fn count(cluster: &Cluster) -> u64 {
    cluster.rows("SELECT COUNT(*) FROM events")[0][0].as_u64().unwrap()
}

fn second_merge_server(cluster: &Cluster) -> Server {
    let shards: Vec<_> = cluster.shards.iter().map(|shard| shard.grpc).collect();
    let server = Server::merge(&cluster.path("store"), &shards, &[]);
    server.wait_ready();
    server
}
