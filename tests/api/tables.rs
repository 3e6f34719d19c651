//! Tables and the cluster's status over HTTP.

use serde_json::json;

use super::visits;
use crate::harness::{Cluster, wait_for};

#[test]
fn tables_are_what_the_commands_print() {
    let cluster = visits();
    cluster.run(&["define", "visits", "on_web", "platform = 'web'"]).success();
    let get = |path| cluster.merge.request("GET", path, &[], "");
    let (listed, described) = (get("/v1/tables").json(), get("/v1/tables/VISITS").json());
    assert_eq!(listed, cluster.run(&["tables", "--format", "json"]).json());
    assert_eq!(described, cluster.run(&["describe", "visits", "--format", "json"]).json());
    assert_eq!((&listed["tables"][0]["rows"], &described["actor"]), (&json!(5), &json!("user")));
    assert_eq!(described["definitions"][0]["name"], "on_web");

    for (path, status, cause) in [
        ("/v1/tables/vists", 404, "`visits`"),
        ("/v1/tables/%ff", 400, "can't read the URL"),
        ("/v1/tables?limit=1", 400, "limit"),
    ] {
        let refusal = get(path);
        assert!(refusal.status == status && refusal.body.contains(cause), "{refusal:?}");
    }
}

#[test]
fn the_status_is_what_the_command_prints_and_is_given_when_a_shard_is_lost() {
    let mut cluster = Cluster::separate(2);
    let status = |cluster: &Cluster| cluster.merge.request("GET", "/v1/status", &[], "");
    assert_eq!(status(&cluster).json(), cluster.run(&["status", "--format", "json"]).json());
    cluster.shards[1].kill();
    let lost = wait_for("the loss to show", || {
        Some(status(&cluster)).filter(|status| status.json()["ready"] == false)
    });
    assert!(lost.status == 200 && lost.json()["problem"].is_string(), "{lost:?}");
}
