//! Load ids: what is skipped, what is not, and races.

use futures::future::join_all;
use quadrat_proto::v1::{DropTableRequest, FindLoadsRequest};

use super::*;

#[test]
fn a_real_reload_is_not_taken_for_a_retry() {
    let cluster = Cluster::up(2);
    let load = |flags: &[&str]| {
        let flags = [&["--actor", "user"], flags].concat();
        let outcome = cluster.load("events", "three.csv", "user\n1\n2\n3\n", &flags);
        (outcome["already_loaded"].as_bool().unwrap(), count(&cluster, "events"))
    };
    assert_eq!(load(&[]), (false, Some(3)));
    assert_eq!(load(&[]), (true, Some(3)));
    cluster.run(&["drop", "events"]).success();
    assert_eq!(count(&cluster, "events"), None);
    assert_eq!(load(&[]), (false, Some(3)));
    assert_eq!(load(&["--load-id", "again"]), (false, Some(6)));
}

#[tokio::test]
async fn sources_already_loaded_are_skipped_and_named() {
    let cluster = Cluster::up(2);
    let first =
        [start("events"), source("a", "a"), users(0..3), source("", ""), users(3..5), COMMIT];
    let taken = load(&cluster, first).await.unwrap().load_ids.remove(1);

    let second = [
        vec![start("events")],
        vec![source("a", "a"), users(0..3)],
        vec![source("b", "b"), users(0..10)],
        vec![source("", ""), users(3..5)],
        vec![source("b", "b"), users(0..10)],
        vec![COMMIT],
    ]
    .concat();
    let response = load(&cluster, second.clone()).await.unwrap();
    assert_eq!((response.rows, response.already_loaded), (10, false));
    assert_eq!(response.load_ids, ["a", "b", &taken, "b"]);
    assert_eq!(response.skipped_load_ids, ["a", &taken, "b"]);
    let again = load(&cluster, second).await.unwrap();
    assert_eq!((again.rows, again.already_loaded, again.version), (0, true, 2));

    for (reused, words) in [
        (vec![source("a", "other")], "`a` was already used for other content"),
        (vec![source("a", ""), users(0..4)], "`a` was already used for other content"),
        (vec![source("c", "c"), users(0..1), source("c", "other")], "`c` is given to two sources"),
    ] {
        let steps = [vec![start("events")], reused, vec![COMMIT]].concat();
        assert_refused(load(&cluster, steps).await, Code::FailedPrecondition, words);
    }
    assert_eq!(count(&cluster, "events"), Some(15));

    let asked = |digest: &str| LoadSource { digest: digest.into(), ..LoadSource::default() };
    let request = FindLoadsRequest {
        table: "events".into(),
        sources: vec![asked("c"), asked("b")],
        ..Default::default()
    };
    let found = cluster.tables().await.find_loads(request).await.unwrap();
    assert_eq!(found.into_inner().load_ids, ["b"]);
}

#[tokio::test]
async fn loads_that_race_to_make_a_table_each_happen_once() {
    let cluster = Cluster::up(2);
    let mut calls = Vec::new();
    for id in ["a", "b", "a", "c", "b", "a"] {
        calls.push(Call::open(&cluster, [start("events"), source(id, id), users(0..100)]).await);
    }
    let replies = join_all(calls.into_iter().map(|call| call.end([COMMIT]))).await;
    let rows: u64 = replies.into_iter().map(|reply| reply.unwrap().rows).sum();
    assert_eq!((rows, count(&cluster, "events")), (300, Some(300)));
}

#[tokio::test]
async fn a_load_that_is_overtaken_adds_nothing() {
    let cluster = Cluster::up(1);
    let slow = Call::under_way(&cluster, "a").await;
    assert_eq!(count(&cluster, "events"), None);
    let fast = Call::under_way(&cluster, "a").await;
    assert_eq!(fast.end([COMMIT]).await.unwrap().rows, 1000);
    let late = slow.end([COMMIT]).await.unwrap();
    assert_eq!(
        (late.rows, late.already_loaded, late.skipped_load_ids),
        (0, true, vec!["a".into()])
    );
    assert_eq!(count(&cluster, "events"), Some(1000));

    let doomed = Call::under_way(&cluster, "b").await;
    let request = DropTableRequest { table: "events".into() };
    let dropped = cluster.tables().await.drop_table(request).await.unwrap().into_inner();
    assert_eq!((dropped.version, dropped.rows), (2, 1000));
    assert_refused(doomed.end([COMMIT]).await, Code::FailedPrecondition, "dropped during the load");
    assert_eq!(count(&cluster, "events"), None);
}

#[tokio::test]
async fn a_load_fails_if_an_input_that_it_skipped_is_taken_back_before_its_commit() {
    let cluster = Cluster::up(1);
    let load_first = || load(&cluster, [start("events"), source("a", "a"), users(0..3), COMMIT]);
    let other = cluster.write("other.csv", "user\n1\n");
    for (command, rows_left) in
        [(&["unload", "events", "a"][..], 0), (&["load", "events", &other, "--replace"], 1)]
    {
        assert_eq!(load_first().await.unwrap().rows, 3);
        let slow = Call::under_way(&cluster, "b").await;
        cluster.run(command).success();
        let outcome = slow.end([source("a", "a"), users(0..3), COMMIT]).await;
        assert_refused(outcome, Code::Unavailable, "`a` was skipped as already loaded");
        assert_eq!(count(&cluster, "events"), Some(rows_left));
    }

    // A client that asked FindLoads sends only the names of such inputs.
    let without_first = |replace| {
        let held = vec![LoadSource { digest: "a".into(), ..LoadSource::default() }];
        let start = LoadStart { table: "events".into(), replace, held, ..LoadStart::default() };
        load(&cluster, [Step::Start(start), source("c", "c"), users(0..10), COMMIT])
    };
    assert_refused(without_first(false).await, Code::Unavailable, "load again");
    load_first().await.unwrap();
    assert_refused(without_first(true).await, Code::InvalidArgument, "send them again");
    assert_eq!(without_first(false).await.unwrap().rows, 10);
    assert_eq!(count(&cluster, "events"), Some(14));
}
