//! Batches that meet in one commit.

use std::collections::HashSet;
use std::thread;
use std::time::Duration;

use futures::future::join_all;
use quadrat_proto::v1::load_request::Step;
use quadrat_proto::v1::{LoadCommit, LoadRequest, LoadSource, LoadStart};

use super::*;

/// Posts each `(key, body)` while the first shard is frozen, so that they queue up together.
fn post_together(cluster: &Cluster, batches: &[(&str, &str)]) -> Vec<Response> {
    cluster.shards[0].freeze();
    thread::scope(|scope| {
        let send = |&(key, body)| scope.spawn(move || post(&cluster.merge, key, body));
        let writers: Vec<_> = batches.iter().map(send).collect();
        thread::sleep(Duration::from_millis(500));
        cluster.shards[0].thaw();
        writers.into_iter().map(|writer| writer.join().unwrap()).collect()
    })
}

#[tokio::test]
async fn grpc_batches_share_commits_and_files() {
    let cluster = Cluster::up(1);
    let tables = cluster.tables().await;
    let send = async |batch: u64| {
        let steps = [
            Step::Start(LoadStart {
                table: "events".into(),
                actor: "user".into(),
                ..LoadStart::default()
            }),
            Step::Source(LoadSource::default()),
            Step::JsonLines(users(batch * 10..batch * 10 + 10).into()),
            Step::Commit(LoadCommit {}),
        ];
        let requests = tokio_stream::iter(steps.map(|step| LoadRequest { step: Some(step) }));
        tables.clone().load(requests).await.unwrap().into_inner()
    };
    let replies = join_all((0..100).map(send)).await;
    assert!(replies.iter().all(|reply| reply.rows == 10));
    let versions: HashSet<_> = replies.iter().map(|reply| reply.version).collect();
    let files = cluster.store().list("tables/events/data").len();
    assert!(versions.len() <= 25 && files <= 50, "{versions:?}, {files} files");
    let sql = "SELECT COUNT(*), COUNT(DISTINCT user) FROM events";
    assert_eq!(cluster.rows(sql), json!([[1000, 1000]]));
}

#[test]
fn a_batch_fails_only_for_its_own_fault() {
    let cluster = Cluster::separate(1);
    accepted(post(&cluster.merge, "", r#"{"user":0,"amount":1}"#));
    let replies = post_together(
        &cluster,
        &[
            ("a", r#"{"user":1,"amount":2}"#),
            ("b", r#"{"amount":0.5,"user":2,"page":"home"}"#),
            ("c", r#"{"user":3,"page":null}"#),
            ("bad", r#"{"user":4,"amount":"much","leftover":1}"#),
            ("twin", r#"{"user":5}"#),
            ("twin", r#"{"user":5}"#),
            ("rival", r#"{"user":6,"amount":10}"#),
            ("rival", r#"{"amount":10,"user":6}"#),
            ("flag", r#"{"user":7,"new":true}"#),
            ("number", r#"{"user":7,"new":2.5}"#),
        ],
    );
    let statuses = |range: Range<usize>| {
        let mut statuses: Vec<_> = replies[range].iter().map(|reply| reply.status).collect();
        statuses.sort();
        statuses
    };
    assert_eq!(statuses(0..3), [200; 3], "{replies:#?}");
    assert_refused(&replies[3], 400, "column `amount`");
    assert_eq!(statuses(4..6), [200; 2]);
    assert_ne!(replies[4].json()["already_loaded"], replies[5].json()["already_loaded"]);
    assert_eq!(statuses(6..8), [200, 409]);
    assert_eq!(statuses(8..10), [200, 400]);
    let sql = "SELECT COUNT(*), SUM(user), SUM(amount), COUNT(page), COUNT(new) FROM events";
    assert_eq!(cluster.rows(sql), json!([[7, 24, 13.5, 1, 1]]));
    assert!(cluster.try_query("SELECT COUNT(leftover) FROM events").is_err());
}

#[test]
fn a_batch_is_read_by_the_types_of_those_committed_before_it() {
    let cluster = Cluster::separate(1);
    accepted(post(&cluster.merge, "", users(0..1)));
    cluster.shards[0].freeze();
    let merge = &cluster.merge;
    thread::scope(|scope| {
        let writers = [r#"{"user":1,"code":"x"}"#, r#"{"user":2,"code":1.50}"#].map(|body| {
            let writer = scope.spawn(move || post(merge, "", body));
            thread::sleep(Duration::from_millis(500));
            writer
        });
        cluster.shards[0].thaw();
        for writer in writers {
            accepted(writer.join().unwrap());
        }
    });
    assert_eq!(cluster.rows("SELECT MIN(code), MAX(code) FROM events"), json!([["1.50", "x"]]));
}

#[test]
fn a_writer_that_races_itself_on_two_servers_fails_no_other() {
    const BATCHES: u64 = 20;
    let cluster = Cluster::separate(2);
    let servers = [&cluster.merge, &second_merge_server(&cluster)];
    let write = |server: &Server, name: &str, first_user: u64| -> u64 {
        let batch = |n: u64| {
            let body = users(first_user + n * 10..first_user + n * 10 + 10);
            accepted(post(server, &format!("{name}-{n}"), body))["rows"].as_u64().unwrap()
        };
        (0..BATCHES).map(batch).sum()
    };
    let rows = thread::scope(|scope| {
        let writers = [(0, "both", 0), (1, "both", 0), (0, "left", 1000), (1, "right", 2000)];
        let writers =
            writers.map(|(at, name, user)| scope.spawn(move || write(servers[at], name, user)));
        writers.map(|writer| writer.join().unwrap())
    });
    assert_eq!([rows[0] + rows[1], rows[2], rows[3]], [BATCHES * 10; 3]);
    let sql = "SELECT COUNT(*), COUNT(DISTINCT user) FROM events";
    assert_eq!(cluster.rows(sql), json!([[BATCHES * 30, BATCHES * 30]]));
}

#[test]
fn an_acknowledged_batch_is_in_the_next_query_on_any_merge_server() {
    let cluster = Cluster::separate(2);
    let other = second_merge_server(&cluster);
    for batch in 1..=20 {
        accepted(post(&other, "", users(0..10)));
        assert_eq!(count(&cluster), batch * 10);
    }
}
