//! Random queries on random tables, each compared with the naive reference.
//!
//! `QUADRAT_TEST_SEEDS=100..200` runs those seeds in place of the usual few. A seed fixes the
//! table, the loads and the queries.

mod dataset;
mod expressions;
mod loading;
mod queries;
mod random;

use std::ops::Range;

use crate::harness::Cluster;
use crate::reference::{answer, differences};
use dataset::{Dataset, Shape};
use random::Random;

fn seeds(usual: Range<u64>) -> Range<u64> {
    let Ok(seeds) = std::env::var("QUADRAT_TEST_SEEDS") else {
        return usual;
    };
    let (first, end) =
        seeds.split_once("..").expect("QUADRAT_TEST_SEEDS is a range, such as 0..100");
    first.parse().unwrap()..end.parse().unwrap()
}

/// Loads the same rows twice, in different orders and numbers of loads, and asks each query of both.
fn compare(seed: u64, shards: usize, rows: usize, queries: usize) {
    let random = Random::new(seed);
    let dataset = Dataset::generate(&random, Shape::of_seed(seed), rows);
    let cluster = Cluster::up_with(shards, &["--threads", "4"]);
    let mut shuffled: Vec<_> = dataset.table.rows.iter().collect();
    loading::load(&cluster, "in_order", &dataset.table, &shuffled, random.range(3..6));
    random.shuffle(&mut shuffled);
    loading::load(&cluster, "shuffled", &dataset.table, &shuffled, 1);

    let mut failures = Vec::new();
    let (mut with_rows, mut with_estimates) = (0, 0);
    for _ in 0..queries {
        let query = queries::generate(&random, &dataset);
        let expected = answer(&dataset.table, shards, &query);
        with_rows += usize::from(!expected.is_empty());
        with_estimates += usize::from(expected.iter().flatten().any(|cell| !cell.exact));
        let failure = |table| {
            let sql = query.sql(table);
            let difference = match cluster.try_query(&sql) {
                Ok(result) => differences(&expected, &result)?,
                Err(error) => error.to_string(),
            };
            Some(format!("{sql}\n  {difference}"))
        };
        failures.extend(["in_order", "shuffled"].into_iter().find_map(failure));
    }
    println!(
        "seed {seed}: {queries} queries, {with_rows} with rows, {with_estimates} with estimates"
    );
    assert!(failures.is_empty(), "seed {seed}, {shards} shards:\n\n{}", failures.join("\n\n"));
}

#[test]
fn small_tables_on_one_to_eight_shards() {
    for seed in seeds(0..8) {
        compare(seed, 1 + seed as usize % 8, 400, 40);
    }
}

/// Enough rows in a segment for two-byte codes, plain columns and early stops.
#[test]
fn medium_tables() {
    for seed in seeds(8..11) {
        compare(seed, 1 + seed as usize % 3, 12_000, 20);
    }
}

/// Enough for four-byte codes, and for a scan to be split among threads.
#[test]
fn a_large_table() {
    for seed in seeds(11..12) {
        compare(seed, 1, 160_000, 10);
    }
}
