//! What servers do by themselves, while they are being used.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::thread;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use super::{data_files, files_under, report};
use crate::harness::{Cluster, wait_for};

const USERS: u64 = 40;

/// Loads a row for each user, with the load's number.
fn load(cluster: &Cluster, table: &str, number: u64) -> Value {
    let rows: String = (0..USERS).map(|user| format!("{user},{number}\n")).collect();
    let flags = ["--actor=u", "--load-id", &number.to_string()];
    cluster.load(table, &format!("{number}.csv"), format!("u,n\n{rows}"), &flags)
}

#[test]
fn small_files_are_merged_and_freed_and_a_large_one_is_left_alone() {
    let cluster = Cluster::up_with(2, &["--clean-up-after=5s"]);
    let rows: String = (0..20_000).map(|user| format!("{user},0\n")).collect();
    cluster.load("t", "bulk.csv", format!("u,n\n{rows}"), &["--actor=u"]);
    let bulk = data_files(&cluster, "t");
    (1..=8).for_each(|number| _ = load(&cluster, "t", number));
    let sampled =
        "SELECT n, COUNT(DISTINCT u) FROM t GROUP BY n ORDER BY n SETTINGS unique_limit = 9";
    let before = cluster.rows(sampled);

    wait_for("each shard to have two files and two segments", || {
        assert_eq!(cluster.rows(sampled), before);
        let counts = (data_files(&cluster, "t").len(), files_under(&cluster.path("cache")).len());
        (counts == (4, 4)).then_some(())
    });
    assert!(bulk.iter().all(|file| data_files(&cluster, "t").contains(file)));
    assert_eq!(cluster.rows("SELECT COUNT(*), SUM(n) FROM t"), json!([[20_320, 36 * USERS]]));
}

#[test]
fn queries_see_just_the_acknowledged_changes_while_everything_races() {
    const WRITERS: u64 = 3;
    const STEPS: u64 = 20;
    enum Change {
        Load(u64),
        Unload(u64),
        Delete(u64),
    }
    let mut cluster = Cluster::separate(2);
    cluster.replace_merge_server(&["--clean-up-after=5s"]);
    let cluster = &cluster;
    // Load 0 has the users that get deleted, and no other has.
    let doomed: String = (0..WRITERS * STEPS).map(|user| format!("{},0\n", 1000 + user)).collect();
    cluster.load("t", "t.csv", format!("u,n\n{doomed}"), &["--actor=u"]);
    let changes = Mutex::new(BTreeMap::new());
    let write = |writer: u64| {
        let (mut random, mut loaded) = (StdRng::seed_from_u64(writer), Vec::new());
        for number in (writer * STEPS..(writer + 1) * STEPS).map(|step| step + 1) {
            let (reply, change) = match (random.random_range(0..10), loaded.len()) {
                (0, _) => {
                    cluster.run(&["compact", "t"]).success();
                    continue;
                }
                (1 | 2, _) => {
                    let user = (999 + number).to_string();
                    (
                        report(cluster, &["delete", "t", "--actor", &user]),
                        Change::Delete(999 + number),
                    )
                }
                (3 | 4, held @ 1..) => {
                    let number: u64 = loaded.swap_remove(random.random_range(0..held));
                    (report(cluster, &["unload", "t", &number.to_string()]), Change::Unload(number))
                }
                _ => {
                    loaded.push(number);
                    (load(cluster, "t", number), Change::Load(number))
                }
            };
            let version = reply["version"].as_u64().unwrap();
            changes.lock().unwrap().insert((version, writer), change);
        }
    };
    let ask = || cluster.query("SELECT n, COUNT(u), SUM(u) FROM t GROUP BY n ORDER BY n");
    let mut answers = Vec::new();
    thread::scope(|scope| {
        let mut threads = Vec::from_iter((0..WRITERS).map(|at| scope.spawn(move || write(at))));
        threads.push(scope.spawn(|| _ = cluster.run(&["clean-up"]).success()));
        while !threads.iter().all(|thread| thread.is_finished()) {
            answers.push(ask());
            thread::sleep(std::time::Duration::from_millis(20));
        }
    });
    answers.push(ask());

    let changes = changes.into_inner().unwrap();
    for answer in answers {
        let version = answer["stats"]["version"].as_u64().unwrap();
        let mut users = BTreeMap::from([(0, Vec::from_iter(1000..1000 + WRITERS * STEPS))]);
        for (_, change) in changes.range(..(version + 1, 0)) {
            match change {
                Change::Load(number) => _ = users.insert(*number, (0..USERS).collect()),
                Change::Unload(number) => _ = users.remove(number),
                Change::Delete(user) => users.get_mut(&0).unwrap().retain(|it| it != user),
            }
        }
        let row = |(n, all): (&u64, &Vec<u64>)| json!([n, all.len(), all.iter().sum::<u64>()]);
        assert_eq!(answer["rows"], json!(Vec::from_iter(users.iter().map(row))), "at {version}");
    }
}
