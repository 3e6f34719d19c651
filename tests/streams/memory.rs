//! Loads under a small memory budget, and columns that are mostly NULL.

use std::collections::BTreeMap;
use std::thread;

use quadrat_proto::v1::load_request::Step;
use quadrat_proto::v1::{LoadCommit, LoadRequest, LoadSource, LoadStart};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::*;

#[test]
fn a_burst_larger_than_the_budget_waits_its_turn_and_gives_all_memory_back() {
    let cluster = Cluster::up_with(2, &["--memory-budget", "48MiB"]);
    let body = &(users(0..2000) + &" ".repeat(1 << 20));
    thread::scope(|scope| {
        for writer in 0..24 {
            let server = &cluster.merge;
            scope.spawn(move || {
                let busy = |response: &Response| response.status == 429;
                accepted(wait_for("room", || {
                    Some(post(server, &writer.to_string(), body)).filter(|it| !busy(it))
                }));
            });
        }
    });
    wait_for("the memory to come back", || {
        let metrics = cluster.merge.request("GET", "/metrics", &[], "").body;
        metrics.contains("\nquadrat_memory_reserved_bytes 0\n").then_some(())
    });
    assert_eq!(count(&cluster), 24 * 2000);
}

#[test]
fn rare_keys_give_the_answers_of_a_naive_count_and_take_little_of_the_index() {
    const ROWS: usize = 6000;
    const KEYS: usize = 150;
    let (cluster, mut random) = (Cluster::up(1), StdRng::seed_from_u64(17));
    let mut rows = Vec::new();
    for row in 0..ROWS {
        let (key, value) = (random.random_range(0..KEYS), random.random_range(0..9_i64));
        let mut event = json!({"user": random.random_range(0..700), "half": row % 2});
        event[format!("k{key}")] =
            if key % 2 == 0 { json!(value) } else { json!(format!("v{value}")) };
        // This one begins rare, and ends in most rows.
        event["late"] = json!((row > ROWS / 3 || row % 50 == 0).then_some(value));
        rows.push(event);
    }
    for (at, part) in rows.chunks(ROWS / 4).enumerate() {
        accepted(post(&cluster.merge, &at.to_string(), json!(part).to_string()));
    }
    for _before_and_after_a_merge in 0..2 {
        for (column, filter) in [("k0", 0), ("k1", 1), ("k149", 2), ("late", 1)] {
            let mut expected = BTreeMap::<_, (u64, i64)>::new();
            for row in rows.iter().filter(|row| row["half"] != filter) {
                let (count, sum) = expected.entry(row[column].to_string()).or_default();
                (*count, *sum) = (*count + 1, *sum + row["k2"].as_i64().unwrap_or(0));
            }
            let sql = format!(
                "SELECT {column}, COUNT(*), coalesce(SUM(k2), 0) FROM events WHERE half <> {filter} GROUP BY 1"
            );
            let found = cluster.rows(&sql);
            let group = |row: &Value| {
                (row[0].to_string(), (row[1].as_u64().unwrap(), row[2].as_i64().unwrap()))
            };
            assert_eq!(
                BTreeMap::from_iter(found.as_array().unwrap().iter().map(group)),
                expected,
                "{sql}"
            );
        }
        let users =
            rows.iter().filter(|row| row["k4"].as_i64() > Some(3)).map(|row| row["user"].as_i64());
        let users = std::collections::HashSet::<_>::from_iter(users).len();
        assert_eq!(
            cluster.rows("SELECT COUNT(DISTINCT user) FROM events WHERE k4 > 3"),
            json!([[users]])
        );
        cluster.run(&["compact", "events"]).success();
    }
    let status = cluster.merge.request("GET", "/v1/status", &[], "").json();
    let index_bytes = status["shard_servers"][0]["index_bytes"].as_u64().unwrap() as usize;
    assert!(
        index_bytes < ROWS * KEYS / 2,
        "{index_bytes} bytes, where a byte a cell is {}",
        ROWS * KEYS
    );
}

#[test]
fn the_text_that_a_query_makes_counts_against_the_budget() {
    let cluster = Cluster::up_with(1, &["--memory-budget", "32MiB"]);
    accepted(post(&cluster.merge, "a", users(0..1000)));
    let total = |times| {
        cluster.try_query(&format!("SELECT SUM(length(repeat(user::text, {times}))) FROM events"))
    };
    assert_eq!(total(1000).unwrap()["rows"], json!([[1000 * (10 + 2 * 90 + 3 * 900)]]));
    assert_eq!(total(20_000).unwrap_err()["code"], "resource_exhausted");
}

#[test]
fn more_grpc_loads_than_there_is_room_for_all_finish_although_their_messages_grow() {
    let cluster = Cluster::up_with(1, &["--memory-budget", "32MiB"]);
    accepted(post(&cluster.merge, "first", users(0..1)));
    let load = async |writer: u64| {
        let start = LoadStart { table: "events".into(), ..LoadStart::default() };
        let source = LoadSource { load_id: writer.to_string(), ..LoadSource::default() };
        let data =
            [1, 5].map(|mib| Step::JsonLines((users(0..1) + &" ".repeat(mib << 20) + "\n").into()));
        let steps = [Step::Start(start), Step::Source(source)]
            .into_iter()
            .chain(data)
            .chain([Step::Commit(LoadCommit {})]);
        let requests = Vec::from_iter(steps.map(|step| LoadRequest { step: Some(step) }));
        cluster.tables().await.load(futures::stream::iter(requests)).await.unwrap();
    };
    tokio::runtime::Runtime::new().unwrap().block_on(futures::future::join_all((0..8).map(load)));
    assert_eq!(count(&cluster), 1 + 8 * 2);
}
