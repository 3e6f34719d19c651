//! Boards in the store.

use std::thread;

use serde_json::{Value, json};

use crate::harness::{Cluster, Response, Server, run};

fn save(server: &Server, id: &str, version: u64, contents: Value) -> Response {
    let body = json!({"version": version, "name": "Growth <b>", "contents": contents});
    server.request("POST", &format!("/v1/boards/{id}"), &[], &body.to_string())
}

fn read(server: &Server, path: &str) -> Value {
    server.request("GET", &format!("/v1/boards{path}"), &[], "").json()
}

#[test]
fn of_those_who_change_one_version_on_any_server_just_one_succeeds() {
    let cluster = Cluster::up(1);
    let servers = [&cluster.merge, &cluster.another_up(1)];
    for version in 0..25 {
        let statuses = thread::scope(|scope| {
            let writers = [0, 1, 2, 3].map(|it| {
                scope.spawn(move || {
                    save(servers[it % 2], "b", version, json!(it.to_string())).status
                })
            });
            writers.map(|writer| writer.join().unwrap())
        });
        let winner = statuses.iter().position(|status| *status == 200).unwrap();
        assert_eq!(statuses.iter().filter(|status| **status == 409).count(), 3, "{statuses:?}");
        let expected =
            json!({"version": version + 1, "name": "Growth <b>", "contents": winner.to_string()});
        assert_eq!(servers.map(|server| read(server, "/b")), [expected.clone(), expected]);
    }
    // Version 2 is no longer stored, and must not come back.
    assert_eq!(save(servers[0], "b", 1, json!("late")).status, 409);
    assert_eq!(cluster.store().list("boards/b").len(), 20);

    assert_eq!(save(servers[0], "b", 25, Value::Null).status, 200);
    assert_eq!(
        (read(servers[1], "")["boards"].clone(), cluster.store().list("boards/b").len()),
        (json!([]), 1)
    );
    assert_eq!(read(servers[1], "/b")["error"]["code"], "not_found");
    assert_eq!(save(servers[0], "b", 25, json!("late")).status, 409);
    assert_eq!(save(servers[0], "b", 0, json!("anew")).json(), json!({"version": 27}));
}

#[test]
fn a_bad_id_size_or_body_is_refused_and_only_the_full_token_saves() {
    let cluster = Cluster::up(1);
    for id in ["..%2Ftables", "B", &"b".repeat(101)] {
        assert_eq!(save(&cluster.merge, id, 0, json!("")).status, 400, "{id}");
    }
    assert_eq!(save(&cluster.merge, "b", 0, json!("x".repeat((1 << 20) + 1))).status, 400);
    assert_eq!(save(&cluster.merge, "b", 0, json!("")).status, 200);
    let without_contents =
        cluster.merge.request("POST", "/v1/boards/b", &[], r#"{"version": 1, "name": ""}"#);
    assert_eq!((without_contents.status, &read(&cluster.merge, "/b")["version"]), (400, &json!(1)));

    let guarded =
        Cluster::up_with(1, &["--token=full", "--read-token=read", "--ingest-token=ingest"]);
    let statuses = |token| {
        let (bearer, body) =
            (format!("Bearer {token}"), r#"{"version": 0, "name": "", "contents": ""}"#);
        [("POST", body), ("GET", "")].map(|(method, body)| {
            guarded
                .merge
                .request(method, "/v1/boards/b", &[("Authorization", &bearer)], body)
                .status
        })
    };
    assert_eq!(["ingest", "full", "read"].map(statuses), [[403, 403], [200, 200], [403, 200]]);
}

#[test]
fn a_stored_board_opens_and_a_damaged_one_hides_no_other() {
    const STORED: &str = r#"{"format":1,"checksum":"997ab1c3c01d0e79","body":{"version":1,"uuid":"9ca02567-bd7d-4260-8f0c-ef43b95da903","name":"Growth","contents":"chart=table%3Dvisits"}}"#;
    let cluster = Cluster::up(1);
    cluster.store().write("boards/old/00000000000000000001.json", STORED);
    cluster
        .store()
        .write("boards/bad/00000000000000000001.json", STORED.replace("Growth", "growth"));
    assert_eq!(
        read(&cluster.merge, "/old"),
        json!({"version": 1, "name": "Growth", "contents": "chart=table%3Dvisits"})
    );
    let listed = read(&cluster.merge, "");
    assert_eq!(listed["boards"], json!([{"id": "old", "name": "Growth"}]));
    assert!(listed["warnings"][0].as_str().unwrap().contains("boards/bad/"), "{listed}");
    let verified = run(&["verify", "--store", &cluster.store_url]);
    assert!(
        verified.code == Some(1) && format!("{verified:?}").contains("boards/bad/"),
        "{verified:?}"
    );
}
