//! A load outlives the replica that it was writing to.

use serde_json::json;

use super::*;
use crate::harness::Server;
use crate::shards::replicas::{add_twins, await_ready_servers};

const COUNTS: &str = "SELECT COUNT(*), COUNT(DISTINCT user) FROM events";

#[tokio::test]
async fn a_load_moves_to_another_replica_and_has_each_row_once() {
    // More than is kept in memory, so that the rows are sent again from a file.
    const MANY: i64 = 1_200_000;
    let mut cluster = Cluster::separate(1);
    let mut twin = add_twins(&mut cluster).remove(0);
    let mut rows = 0;
    for (id, more, stop) in
        [("a", MANY, Server::kill as fn(&mut Server)), ("b", 10, |server| server.freeze())]
    {
        // So that the load is sure to begin on the other.
        twin.kill();
        let call = Call::under_way(&cluster, id).await;
        twin.restart();
        stop(&mut cluster.shards[0]);
        let loaded = call.end([users(1000..1000 + more), COMMIT]).await.unwrap();
        assert_eq!(loaded.rows, 1000 + more as u64);
        rows += loaded.rows;
        assert_eq!(cluster.rows(COUNTS), json!([[rows, 1000 + MANY]]));
        cluster.shards[0].restart();
        await_ready_servers(&cluster, 2);
    }
}

#[test]
fn small_batches_are_taken_while_replicas_are_dead_or_frozen() {
    let mut cluster = Cluster::separate(2);
    let twins = add_twins(&mut cluster);
    cluster.shards[0].kill();
    twins[1].freeze();
    for batch in 0..4 {
        let lines: String =
            (0..50).map(|it| format!("{{\"user\":{}}}\n", 50 * batch + it)).collect();
        let headers = [("Content-Type", "application/x-ndjson")];
        let reply =
            cluster.merge.request("POST", "/v1/tables/events/events?actor=user", &headers, &lines);
        assert_eq!(reply.status, 200, "{}", reply.json());
    }
    assert_eq!(cluster.rows(COUNTS), json!([[200, 200]]));
}
