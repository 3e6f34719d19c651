//! Random queries on random tables, each compared with the naive reference.
//!
//! `QUADRAT_TEST_SEEDS=100..200` runs those seeds in place of the usual few. A seed fixes the
//! table, the loads and the queries.

mod dataset;
mod expressions;
mod loading;
mod measures;
mod names;
mod queries;
mod random;

use serde_json::Value as Json;

use crate::harness::{Cluster, seeds};
use crate::reference::{Cell, Query, Table, answer, differences, refusals};
use dataset::{Dataset, Shape};
use names::Names;
use random::Random;

/// A query, and the same with some of its parts named.
struct Case {
    query: Query,
    spelled: Query,
    expected: Vec<Vec<Cell>>,
}

impl Case {
    fn difference(
        &self,
        table: &Table,
        shards: usize,
        outcome: Result<Json, Json>,
    ) -> Option<String> {
        let due = refusals(table, &self.query);
        let is_due =
            |error: &Json| due.iter().any(|it| error["message"].as_str().unwrap().contains(it));
        match (outcome, !due.is_empty()) {
            (Err(error), true) if is_due(&error) => None,
            (Err(error), _) => Some(error.to_string()),
            (Ok(_), true) => Some(format!("it was not refused with any of {due:?}")),
            (Ok(result), _)
                if result["stats"]["sample"] != 1.0
                    && !self.query.keys.is_empty()
                    && !result["warnings"].to_string().contains("may be missing") =>
            {
                Some("it may have lost groups, and gave no warning".into())
            }
            // Fast mode answers as the sample that it ended at would.
            (Ok(result), _) if self.query.fast && result["stats"]["sample"] != 1.0 => {
                let sampled =
                    Query { sample: result["stats"]["sample"].as_f64(), ..self.query.clone() };
                let refusal = refusals(table, &sampled).pop().map(|it| format!("it sampled: {it}"));
                refusal.or_else(|| differences(&answer(table, shards, &sampled), &result))
            }
            (Ok(result), _) => differences(&self.expected, &result),
        }
    }
}

/// Loads the same rows in order, and shuffled as many loads and as one. It asks each query of the
/// first two, and then of the last two without SIMD. Gives the SQL of the queries that had rows.
fn compare(seed: u64, shards: usize, rows: usize, queries: usize) -> Vec<String> {
    let random = Random::new(seed);
    let dataset = Dataset::generate(&random, Shape::of_seed(seed), rows);
    let table = &dataset.table;
    let mut cluster = Cluster::up_with(shards, &["--threads", "4"]);
    let mut shuffled: Vec<_> = table.rows.iter().collect();
    loading::load(&cluster, "in_order", table, &shuffled, random.range(3..6));
    random.shuffle(&mut shuffled);
    loading::load(&cluster, "shuffled", table, &shuffled, 1);
    // With one more, they would be compacted at once.
    loading::load(&cluster, "scattered", table, &shuffled, 7);

    let mut names = Names::new(&random);
    let case = |_| {
        let query = queries::generate(&random, &dataset);
        let spelled = if random.one_in(8) { names.rewrite(&query) } else { query.clone() };
        let is_refused = !refusals(table, &query).is_empty();
        let expected = if is_refused { Vec::new() } else { answer(table, shards, &query) };
        Case { query, spelled, expected }
    };
    let cases: Vec<Case> = (0..queries).map(case).collect();

    let failures_of = |cluster: &Cluster, sql_of: fn(&Case) -> String| -> Vec<String> {
        let failure = |case: &Case| {
            let difference = case.difference(table, shards, cluster.try_query(&sql_of(case)))?;
            Some(format!("{}\n  {difference}", sql_of(case)))
        };
        cases.iter().filter_map(failure).collect()
    };
    let mut failures = failures_of(&cluster, |case| case.query.sql("in_order"));
    failures.extend(failures_of(&cluster, |case| case.query.sql("scattered")));
    if failures.is_empty() {
        for (name, sql) in &names.definitions {
            cluster.run(&["define", "shuffled", name, sql]).success();
        }
        cluster.merge.restart_after("export QUADRAT_SIMD=off");
        failures = failures_of(&cluster, |case| case.spelled.sql("shuffled"));
        failures.extend(failures_of(&cluster, |case| case.query.sql("scattered")));
    }
    let with_rows: Vec<_> = cases.iter().filter(|case| !case.expected.is_empty()).collect();
    let estimated = cases.iter().filter(|case| !case.expected.iter().flatten().all(Cell::is_exact));
    println!(
        "seed {seed}: {queries} queries, {} with rows, {} with estimates",
        with_rows.len(),
        estimated.count()
    );
    assert!(failures.is_empty(), "seed {seed}, {shards} shards:\n\n{}", failures.join("\n\n"));
    with_rows.iter().map(|case| case.spelled.sql("shuffled")).collect()
}

#[test]
fn small_tables_on_one_to_eight_shards() {
    let compare = |seed| compare(seed, 1 + seed as usize % 8, 400, 120);
    let asked: Vec<String> = seeds(0..8).flat_map(compare).collect();
    if seeds(0..8) == (0..8) {
        check_coverage(&asked);
    }
}

/// Guards the generator: every form has been asked beside every circumstance that it allows.
fn check_coverage(asked: &[String]) {
    let measured = [
        "rolling(",
        "cumulative(",
        "retained(",
        "entered(",
        "exited(",
        "overlap(",
        "total(",
        "top_values(",
        "quantile(",
        "percentile_",
        "stddev",
        "corr(",
        "theta_sketch(",
        "DISTINCT (",
        "hash_code(who)",
        "named_",
        "fill_gaps",
        "sample =",
        "'fast'",
        "max_error",
        "exact =",
    ];
    let anywhere = [" WHERE ", "time_zone", "ORDER BY", "LIMIT"];
    let pairs = |forms: &[&'static str], others: &[&'static str]| -> Vec<[&str; 2]> {
        forms.iter().flat_map(|form| others.iter().map(|other| [*form, *other])).collect()
    };
    let mut wanted = [
        pairs(&measured, &anywhere),
        pairs(&measured, &["GROUP BY", "FILTER", "time_offset("]),
        pairs(&measured[..measured.len() - 2], &["unique_limit = 2", "halving"]),
        pairs(&["SELECT *", "SELECT DISTINCT"], &anywhere),
    ]
    .concat();
    wanted.retain(|pair| !asked.iter().any(|sql| pair.iter().all(|part| sql.contains(part))));
    assert!(wanted.is_empty(), "never asked together: {wanted:?}");
}

/// Enough rows in a segment for two-byte codes, plain columns and early stops.
#[test]
fn medium_tables() {
    for seed in seeds(8..11) {
        compare(seed, 1 + seed as usize % 3, 12_000, 30);
    }
}

/// Enough for four-byte codes, and for a scan to be split among threads.
#[test]
fn a_large_table() {
    for seed in seeds(11..12) {
        compare(seed, 1, 160_000, 10);
    }
}
