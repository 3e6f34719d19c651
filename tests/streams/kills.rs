//! Servers are killed at random while writers retry. `QUADRAT_TEST_SEEDS=0..20` tries more kills.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::*;
use crate::harness::seeds;

const WRITERS: u64 = 16;
const KILLS: usize = 16;
const ROWS: u64 = 100;

/// Sends batches, each to any server until one acknowledges it. Gives their numbers, and how many
/// attempts failed.
fn write(writer: u64, servers: [SocketAddr; 2], seed: u64, stop: &AtomicBool) -> (Vec<u64>, u64) {
    let mut random = StdRng::seed_from_u64(seed ^ (writer + 1) << 32);
    let (mut acknowledged, mut failures) = (Vec::new(), 0);
    for batch in (writer..).step_by(WRITERS as usize).take_while(|_| !stop.load(Relaxed)) {
        let row = |row| format!("{{\"user\":{},\"batch\":{batch}}}\n", batch * ROWS + row);
        let body: String = (0..ROWS).map(row).collect();
        wait_for("a batch to be acknowledged", || {
            match try_post(servers[random.random_range(0..2)], &batch.to_string(), &body) {
                Ok(response) if response.status != 503 => Some(accepted(response)),
                _ => {
                    failures += 1;
                    None
                }
            }
        });
        acknowledged.push(batch);
    }
    (acknowledged, failures)
}

#[test]
fn every_acknowledged_row_is_there_exactly_once() {
    seeds(1..2).for_each(kill_and_retry);
}

fn kill_and_retry(seed: u64) {
    let mut random = StdRng::seed_from_u64(seed);
    let mut cluster = Cluster::separate(2);
    let mut other = second_merge_server(&cluster);
    let (servers, stop) = ([cluster.merge.http, other.http], &AtomicBool::new(false));
    let (batches, failures): (Vec<_>, Vec<_>) = thread::scope(|scope| {
        let start = |writer| scope.spawn(move || write(writer, servers, seed, stop));
        let writers: Vec<_> = (0..WRITERS).map(start).collect();
        for _ in 0..KILLS {
            thread::sleep(Duration::from_millis(random.random_range(0..400)));
            match random.random_range(0..4) {
                2 => cluster.merge.restart(),
                3 => other.restart(),
                shard => cluster.shards[shard].restart(),
            }
        }
        stop.store(true, Relaxed);
        writers.into_iter().map(|writer| writer.join().unwrap()).unzip()
    });
    let (mut batches, failures) = (batches.concat(), failures.iter().sum::<u64>());
    println!("seed {seed}: {} batches, {failures} failed attempts", batches.len());
    assert!(failures > 0, "no kill met a batch");

    batches.sort();
    let expected: Vec<_> = batches.iter().map(|&batch| [batch, ROWS, ROWS]).collect();
    let sql = "SELECT batch, COUNT(*), COUNT(DISTINCT user) FROM events GROUP BY 1 ORDER BY 1";
    assert_eq!(cluster.rows(sql), json!(expected), "seed {seed}");
}
