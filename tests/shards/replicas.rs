//! With two servers for a shard, whatever befalls one of them fails no query.

use super::*;

/// Gives each shard a second server, behind a new merge server.
pub fn add_twins(cluster: &mut Cluster) -> Vec<Server> {
    let shards = cluster.shards.len();
    let twins: Vec<_> = (0..shards).map(|it| another_shard(cluster, "store", it, shards)).collect();
    let addresses: Vec<_> = cluster.shards.iter().chain(&twins).map(|it| it.grpc).collect();
    route(cluster, &addresses);
    twins
}

/// Starts a new merge server, and waits until it has found all its servers ready.
pub fn route(cluster: &mut Cluster, addresses: &[SocketAddr]) {
    cluster.merge = Server::merge(&cluster.path("store"), addresses, &[]);
    await_ready_servers(cluster, addresses.len());
}

pub fn status(cluster: &Cluster) -> Value {
    serde_json::from_str(&cluster.run(&["status", "--format", "json"]).stdout).unwrap()
}

pub fn await_ready_servers(cluster: &Cluster, count: usize) {
    wait_for("the merge server to see its servers", || {
        let status = status(cluster);
        let servers = status["shard_servers"].as_array().unwrap();
        (servers.iter().filter(|server| server["ready"] == true).count() == count).then_some(())
    });
}

/// Shard 1 gets two relays, which both lead to its one real server.
fn behind_relays(cluster: &mut Cluster, behaviours: [Behaviour; 2]) -> [Relay; 2] {
    let relays = behaviours.map(|behaviour| Relay::start(&cluster.shards[1], behaviour));
    let others = [cluster.shards[0].grpc, cluster.shards[2].grpc];
    route(cluster, &[others, relays.each_ref().map(|relay| relay.address)].concat());
    relays
}

#[test]
fn a_rolling_restart_fails_no_query() {
    let mut cluster = loaded_cluster();
    let mut twins = add_twins(&mut cluster);
    let mut servers = std::mem::take(&mut cluster.shards);
    // Each replica goes as soon as the other is back, before any check may have seen that.
    for server in servers.iter_mut().zip(&mut twins).flat_map(<[_; 2]>::from) {
        server.kill();
        (0..3).for_each(|_| assert_whole(&cluster));
        server.restart();
    }
}

#[test]
fn frozen_replicas_fail_no_query_and_are_used_again_once_they_thaw() {
    let mut cluster = loaded_cluster();
    let mut twins = add_twins(&mut cluster);
    // One of every shard, so that no shard's reply can show the others to be late.
    cluster.shards.iter().for_each(Server::freeze);
    (0..3).for_each(|_| assert_whole(&cluster));
    await_ready_servers(&cluster, 3);
    assert_eq!(status(&cluster)["ready"], true);

    cluster.shards.iter().for_each(Server::thaw);
    twins.iter_mut().for_each(Server::kill);
    assert_whole(&cluster);
}

#[test]
fn calls_are_spread_over_the_replicas() {
    let mut cluster = loaded_cluster();
    let relays = behind_relays(&mut cluster, [Behaviour::Faithful; 2]);
    wait_for("each replica to have had five scans", || {
        assert_whole(&cluster);
        relays.iter().all(|relay| relay.scans() >= 5).then_some(())
    });
}

#[test]
fn a_reply_that_is_cut_off_is_asked_of_another_replica_and_not_counted_twice() {
    let mut cluster = loaded_cluster();
    let [faulty, _sound] =
        behind_relays(&mut cluster, [Behaviour::DropsSummary, Behaviour::Faithful]);
    wait_for("the faulty replica to be called", || {
        assert_whole(&cluster);
        (faulty.scans() > 0).then_some(())
    });
}

#[test]
fn a_slow_replica_that_passes_its_checks_is_raced_and_its_scan_is_cancelled() {
    let mut cluster = loaded_cluster();
    let [slow, _sound] = behind_relays(&mut cluster, [Behaviour::Hangs, Behaviour::Faithful]);
    wait_for("the slow replica to be called", || {
        assert_whole(&cluster);
        (slow.scans() > 0).then_some(())
    });
    wait_for("its scan to end", || (slow.open_scans() == 0).then_some(()));
}

#[test]
fn a_wrong_query_is_not_tried_again() {
    let mut cluster = Cluster::separate(1);
    cluster.load("t", "t.csv", "actor,v\n1,x\n", &["--actor", "actor"]);
    let relays = [(); 2].map(|()| Relay::start(&cluster.shards[0], Behaviour::Faithful));
    route(&mut cluster, &relays.each_ref().map(|relay| relay.address));
    let error = cluster.try_query("SELECT SUM(v::integer) FROM t").unwrap_err();
    assert_eq!(error["code"], "invalid_argument");
    assert_eq!(relays[0].scans() + relays[1].scans(), 1);
}

#[test]
fn a_query_that_is_too_large_for_a_shard_is_not_tried_on_its_replica() {
    let mut cluster = Cluster::separate(1);
    let rows: String = (0..50_000).map(|i| format!("{i},v{i}\n")).collect();
    cluster.load("t", "t.csv", format!("actor,v\n{rows}"), &["--actor", "actor"]);
    let flags = ["--memory-budget", "1MiB"];
    let small = Server::shard(&cluster.path("store"), &cluster.path("other-cache"), 0, 1, &flags);
    small.wait_ready();
    let relays = [(); 2].map(|()| Relay::start(&small, Behaviour::Faithful));
    route(&mut cluster, &relays.each_ref().map(|relay| relay.address));
    let error = cluster.try_query("SELECT v, MAX(v) FROM t GROUP BY 1").unwrap_err();
    assert_eq!(error["code"], "resource_exhausted");
    assert!(error["message"].as_str().unwrap().contains("shard 0 of 1"), "{error}");
    assert_eq!(relays[0].scans() + relays[1].scans(), 1);
    // Neither is shunned, so they take turns.
    (0..3).for_each(|_| assert_eq!(cluster.rows("SELECT COUNT(*) FROM t"), json!([[50_000]])));
    assert_eq!(relays.each_ref().map(Relay::scans), [2, 2]);
}

#[test]
fn an_exact_count_goes_on_from_the_slice_at_which_a_replica_failed() {
    let mut cluster = Cluster::separate(1);
    let rows: String = (0..3000).map(|i| format!("{i},2026-01-01,{i}\n")).collect();
    let rows = format!("actor,day,v\n{rows}1,2026-12-31,1\n");
    cluster.load("t", "t.csv", rows, &["--actor", "actor", "--time", "day"]);
    let relays = [Behaviour::DropsSummary, Behaviour::Faithful]
        .map(|it| Relay::start(&cluster.shards[0], it));
    route(&mut cluster, &relays.each_ref().map(|relay| relay.address));
    // A million hashes in all, so several slices.
    let sql = "SELECT cumulative(COUNT(DISTINCT v)) FROM t GROUP BY day SETTINGS exact = true";
    wait_for("the faulty replica to be called", || {
        assert_eq!(cluster.rows(sql), json!(vec![[3000]; 365]));
        (relays[0].scans() > 0).then_some(())
    });
}

#[test]
fn rows_can_be_deleted_and_compacted_without_one_replica_of_each_shard() {
    let mut cluster = loaded_cluster();
    let _twins = add_twins(&mut cluster);
    cluster.shards.iter_mut().for_each(Server::kill);
    cluster.run(&["delete", "t", "--actor", "7"]).success();
    cluster.load("t", "more.csv", "actor,v\n8,v8\n", &[]);
    cluster.run(&["compact", "t"]).success();
    assert_eq!(cluster.rows(COUNTS), json!([[5995, 999, 5994]]));
    // A cache that can't be reached may still hold the rows, so erasure is not confirmed.
    assert!(cluster.run(&["clean-up"]).failure().contains("was not cleaned up"));
}

#[test]
fn status_has_each_replica_and_the_skew() {
    let mut cluster = Cluster::separate(2);
    cluster.load("t", "t.csv", "actor,v\n1,a\n1,b\n1,c\n", &["--actor", "actor"]);
    let mut twins = add_twins(&mut cluster);
    twins[0].kill();
    await_ready_servers(&cluster, 3);

    // A server counts a load's rows once it has seen the commit.
    let status = wait_for("rows", || Some(status(&cluster)).filter(|it| !it["skew"].is_null()));
    assert_eq!((&status["shards"], &status["skew"]), (&json!(2), &json!(2.0)));
    let servers = status["shard_servers"].as_array().unwrap();
    let field = |name: &str| Value::from_iter(servers.iter().map(|server| server[name].clone()));
    assert_eq!(field("shard"), json!([0, 0, 1, 1]));
    assert_eq!(field("in_use"), json!([true, false, true, true]));
    assert_eq!(servers.iter().map(|server| server["rows"].as_u64().unwrap()).max(), Some(3));
}

#[test]
fn a_name_is_looked_up_and_one_server_stays_one() {
    let mut cluster = Cluster::separate(1);
    cluster.load("t", "t.csv", "actor\n1\n", &["--actor", "actor"]);
    let name = format!("localhost:{}", cluster.shards[0].grpc.port());
    cluster.merge =
        Server::start(&["merge-server", "--store", &cluster.store_url, "--shard-servers", &name]);
    assert_eq!(cluster.rows("SELECT COUNT(*) FROM t"), json!([[1]]));
    let servers = status(&cluster)["shard_servers"].take();
    assert_eq!((servers.as_array().unwrap().len(), &servers[0]["address"]), (1, &json!(name)));
    cluster.run(&["clean-up"]).success();
}
