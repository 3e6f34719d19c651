//! Merge servers share nothing but the store, which alone orders their commits.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread;

use serde_json::{Value, json};

use super::verify;
use crate::harness::{Cluster, Server};

const LOADS: u64 = 200;
const WRITERS: usize = 4;

/// Load `number` has `number % 7 + 1` rows.
fn send(server: &Server, number: u64) -> Value {
    let row = |user| format!("{{\"user\":{user},\"batch\":{number}}}\n");
    let body: String = (0..=number % 7).map(row).collect();
    let key = format!("load-{number}");
    let path = "/v1/tables/events/events?actor=user";
    let response = server.request("POST", path, &[("Idempotency-Key", &key)], &body);
    assert_eq!(response.status, 200, "{response:?}");
    response.json()
}

#[test]
fn two_merge_servers_that_race_200_loads_commit_each_exactly_once() {
    let cluster = Cluster::separate(2);
    let shards: Vec<_> = cluster.shards.iter().map(|shard| shard.grpc).collect();
    let second = Server::merge(&cluster.path("store"), &shards, &[]);
    second.wait_ready();

    // Each load goes to both servers at once.
    let next = AtomicU64::new(0);
    let race = |number| {
        let replies = thread::scope(|scope| {
            let sends = [&cluster.merge, &second].map(|it| scope.spawn(move || send(it, number)));
            sends.map(|sent| sent.join().unwrap())
        });
        let is_new = replies.each_ref().map(|reply| reply["already_loaded"] == false);
        assert!(is_new[0] != is_new[1], "load {number}: {replies:?}");
        is_new[0]
    };
    let numbers =
        || std::iter::repeat_with(|| next.fetch_add(1, Relaxed)).take_while(|n| *n < LOADS);
    let won_by_first: usize = thread::scope(|scope| {
        let writer = || numbers().filter(|number| race(*number)).count();
        let writers = [(); WRITERS].map(|()| scope.spawn(writer));
        writers.map(|writer| writer.join().unwrap()).iter().sum()
    });
    assert!((1..LOADS as usize).contains(&won_by_first), "only one server ever won");

    let expected: Vec<_> = (0..LOADS).map(|number| [number, number % 7 + 1]).collect();
    let sql = "SELECT batch, COUNT(*) FROM events GROUP BY batch ORDER BY batch";
    assert_eq!(cluster.rows(sql), json!(expected));
    let (store, mut commits_by_id) = (cluster.store(), HashMap::<String, u32>::new());
    for path in store.list("tables/events/log") {
        let entry: Value = serde_json::from_slice(&store.read(&path).unwrap()).unwrap();
        let changes = entry["body"]["changes"].as_array().unwrap();
        for load in changes.iter().filter_map(|change| change["add_loads"].as_array()).flatten() {
            *commits_by_id.entry(load["id"].as_str().unwrap().into()).or_default() += 1;
        }
    }
    assert_eq!(commits_by_id, (0..LOADS).map(|number| (format!("load-{number}"), 1)).collect());
    assert_eq!(verify(&cluster.store_url)["damage"], json!([]));
}
