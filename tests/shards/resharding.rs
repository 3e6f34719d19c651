//! Queries move to another shard count once it is whole, and back if it breaks.

use super::replicas::{await_ready_servers, route};
use super::*;

#[track_caller]
fn shards_that_answer(cluster: &Cluster) -> u64 {
    // `total` takes a second scan, which must agree with the first.
    let sql =
        "SELECT COUNT(*), total(COUNT(DISTINCT actor)) FROM t GROUP BY actor < 250 ORDER BY 1";
    let result = cluster.query(sql);
    assert_eq!(result["rows"], json!([[1500, 1000], [4500, 1000]]));
    result["stats"]["shards"].as_u64().unwrap()
}

#[test]
fn queries_follow_the_largest_whole_count() {
    let mut cluster = loaded_cluster();
    let mut five: Vec<_> = (0..5).map(|shard| another_shard(&cluster, "store", shard, 5)).collect();
    let addresses: Vec<_> = cluster.shards.iter().chain(&five).map(|it| it.grpc).collect();
    route(&mut cluster, &addresses);
    assert_eq!(shards_that_answer(&cluster), 5);

    five[4].kill();
    assert_eq!(shards_that_answer(&cluster), 3);
    five[4].restart();
    wait_for("queries to move", || (shards_that_answer(&cluster) == 5).then_some(()));

    five[2].freeze();
    assert_eq!(shards_that_answer(&cluster), 3);
    five[2].thaw();
    await_ready_servers(&cluster, 8);
    cluster.shards.iter_mut().for_each(Server::kill);
    assert_eq!(shards_that_answer(&cluster), 5);
    cluster.load("t", "more.csv", "actor,v\n1000,new\n", &[]);
    assert_eq!(cluster.rows(COUNTS), json!([[6001, 1001, 6001]]));
}
