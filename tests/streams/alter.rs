//! `alter`: the way out of a clash of types, also while streams run.

use std::collections::HashSet;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;

use super::*;

#[track_caller]
fn alter(cluster: &Cluster, changes: &[&str]) -> crate::harness::Output {
    cluster.run(&[&["alter", "events"], changes].concat())
}

fn columns(cluster: &Cluster) -> Value {
    let mut table = cluster.merge.request("GET", "/v1/tables/events", &[], "").json();
    let columns = table["columns"].as_array_mut().unwrap().iter();
    columns
        .map(|it| format!("{} {}", it["name"].as_str().unwrap(), it["type"].as_str().unwrap()))
        .collect()
}

#[test]
fn a_clash_names_alter_and_each_change_keeps_the_values() {
    let cluster = Cluster::up(2);
    let rows = r#"{"user":1,"zip":1234,"n":"7","x":2.5,"debug":"a"} {"user":2,"n":"-3","x":4}"#;
    accepted(post(&cluster.merge, "a", rows));
    let text = r#"{"user":3,"zip":"SW1A"}"#;
    assert_refused(&post(&cluster.merge, "b", text), 400, "`quadrat alter TABLE --type zip=text`");
    alter(&cluster, &["--type", "zip=text", "--type", "n=integer", "--type", "x=text"]).success();
    accepted(post(&cluster.merge, "b", text));
    // In the order typed: the name is free only once its column has gone.
    alter(&cluster, &["--drop", "debug", "--rename", "N=debug", "--rename", "user=id"]).success();

    assert_eq!(columns(&cluster), json!(["id integer", "zip text", "debug integer", "x text"]));
    let expected = json!([[1, "1234", 7, "2.5"], [2, null, -3, "4"], [3, "SW1A", null, null]]);
    assert_eq!(cluster.rows("SELECT * FROM events ORDER BY id LIMIT 9"), expected);
    cluster.run(&["unload", "events", "a"]).success();
    assert_eq!(count(&cluster), 1);
}

#[test]
fn a_change_that_would_lose_something_is_refused_and_changes_nothing() {
    let cluster = Cluster::up(2);
    let rows = r#"{"user":"7","a":"12","b":"NA","c":2.5,"d":9007199254740993,"e":1}
                  {"user":"007","a":"twelve"}"#;
    let version = accepted(post(&cluster.merge, "a", rows))["version"].as_u64().unwrap();
    cluster.run(&["define", "events", "twice", "2 * e"]).success();
    let before = columns(&cluster);
    for (change, words) in [
        (["--type", "a=integer"], "has the value `twelve`"),
        (["--type", "b=float"], "has the value `NA`"),
        (["--type", "c=integer"], "has the value `2.5`"),
        (["--type", "d=float"], "has the value `9007199254740993`"),
        (["--type", "user=integer"], "has the value `007`"),
        (["--type", "user=float"], "must be integer or text"),
        (["--drop", "user"], "is the actor"),
        (["--drop", "usr"], "did you mean `user`"),
        (["--drop", "e"], "would break a named expression"),
        (["--rename", "a=B"], "has a column `B` already"),
        (["--rename", "a=twice"], "the name of a named expression"),
    ] {
        let error = alter(&cluster, &change).failure();
        assert!(error.contains(words), "{change:?}: {error}");
    }
    assert_eq!(columns(&cluster), before);
    assert_eq!(cluster.query("SELECT COUNT(*) FROM events")["stats"]["version"], version + 1);
}

#[test]
fn a_new_type_for_the_actor_places_its_rows_again_while_two_servers_take_batches() {
    const USERS: u64 = 50;
    let cluster = Cluster::separate(3);
    let other = second_merge_server(&cluster);
    accepted(post(&cluster.merge, "first", users(0..USERS)));
    let is_done = &AtomicBool::new(false);
    let write = |server: &Server, writer| {
        let mut batches = 0;
        // Some batches come after the change, whenever that is.
        while !is_done.load(Relaxed) || batches % 4 != 3 {
            let response = post(server, &format!("{writer}-{batches}"), users(0..USERS));
            assert!([200, 503].contains(&response.status), "{response:?}");
            batches += u64::from(response.status == 200);
        }
        batches
    };
    let batches: u64 = thread::scope(|scope| {
        let writers =
            [(&cluster.merge, 0), (&other, 1)].map(|(to, n)| scope.spawn(move || write(to, n)));
        wait_for("the streams to run", || (count(&cluster) > 5 * USERS).then_some(()));
        let altered = alter(&cluster, &["--type", "user=text"]);
        is_done.store(true, Relaxed);
        altered.success();
        writers.map(|writer| writer.join().unwrap()).iter().sum()
    });
    accepted(post(&other, "last", r#"{"user": "ann"}"#));

    // An actor whose rows lay on two shards would be counted twice.
    let totals = cluster.rows("SELECT COUNT(*), COUNT(DISTINCT user) FROM events");
    assert_eq!(totals, json!([[(batches + 1) * USERS + 1, USERS + 1]]));
    let each =
        cluster.rows("SELECT DISTINCT n FROM (SELECT user, COUNT(*) n FROM events GROUP BY 1)");
    let each =
        HashSet::<_>::from_iter(each.as_array().unwrap().iter().map(|it| it[0].as_u64().unwrap()));
    assert_eq!(each, HashSet::from([1, batches + 1]));
}

#[test]
fn the_time_column_can_turn_from_dates_to_timestamps_and_back() {
    let cluster = Cluster::up(3);
    let rows = "user,day\n1,2026-01-05\n,2026-01-06\n,2026-01-07\n,\n2,\n";
    cluster.load("events", "a.csv", rows, &["--actor=user", "--time=day"]);
    alter(&cluster, &["--type", "day=timestamp"]).success();
    let since = "SELECT COUNT(*), MAX(day) FROM events WHERE day >= '2026-01-06'";
    assert_eq!(cluster.rows(since), json!([[2, "2026-01-07T00:00:00+00:00"]]));
    alter(&cluster, &["--type", "day=date"]).success();
    assert_eq!(cluster.rows(since), json!([[2, "2026-01-07"]]));
    // Servers of another shard count index only the rows that they find to be theirs.
    let total = json!({"sql": "SELECT COUNT(*) FROM events"}).to_string();
    assert_eq!(
        cluster.another_up(5).request("POST", "/v1/query", &[], &total).json()["rows"],
        json!([[4]])
    );
}

#[test]
fn a_string_that_looks_like_a_date_is_one_only_if_its_key_says_so() {
    let cluster = Cluster::up(1);
    let first = r#"{"user":1,"search":"2026-01-05","paid_at":"2026-01-05T10:00:00Z","birthDate":"1990-02-03"}"#;
    let reply = accepted(post(&cluster.merge, "a", first));
    assert!(reply["warnings"][0].as_str().unwrap().contains("search=date"), "{reply}");
    accepted(post(&cluster.merge, "b", r#"{"user":2,"search":"red shoes"}"#));
    assert_eq!(
        columns(&cluster),
        json!(["user integer", "search text", "paid_at timestamp", "birthDate date"])
    );
    assert_refused(
        &post(&cluster.merge, "c", r#"{"user":2,"paid_at":"soon"}"#),
        400,
        "quadrat alter",
    );
}
