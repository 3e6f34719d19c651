//! The steps around the fan-out, with hand-made pages in place of shards.

mod accuracy;
mod merging;
mod preparing;

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use quadrat_core::result::{Cell, ResultBatch};
use quadrat_core::time::Zone;
use quadrat_core::{Column, DataType, Result, Schema, Value, key};
use quadrat_proto::internal::{Page, Partial};
use quadrat_service::resources::{Job, Reservation, Resources};
use quadrat_sketch::Population;
use quadrat_sql::parse;
use quadrat_sql::plan::{self, Plan, Question, TableFacts};
use quadrat_sql::{Limits, Settings};

use super::finish::{MergedRows, Screening, finish};
use super::merge::{Scope, merge};

const TABLE_ROWS: u64 = 1_000_000;

fn at(time: &str) -> i64 {
    Zone::utc().parse(time).unwrap()
}

fn schema() -> Schema {
    let columns = [
        ("ts", DataType::Timestamp),
        ("user_id", DataType::Integer),
        ("platform", DataType::Text),
        ("amount", DataType::Float),
        ("day", DataType::Date),
        ("item", DataType::Integer),
        ("geo.zone", DataType::Text),
        ("user", DataType::Text),
    ];
    let columns = columns.map(|(name, data_type)| Column { name: name.into(), data_type });
    Schema { columns: columns.into(), actor: 1, time: Some(0) }
}

/// Runs `work` where queries run: on the CPU pool, with its deep stack.
fn on_pool<T: Send + 'static>(
    budget_bytes: usize,
    work: impl FnOnce(&Job, &Reservation) -> Result<T> + Send + 'static,
) -> Result<T> {
    let resources = Resources::new(2, budget_bytes);
    let memory = resources.reserve();
    let deadline = Instant::now() + Duration::from_secs(600);
    let runtime = tokio::runtime::Builder::new_current_thread().build()?;
    runtime.block_on(resources.run(deadline, move |job| work(job, &memory)))
}

/// Plans against a table with events from the start of 2024 to noon on its last day.
fn planned(sql: &str) -> Result<Plan> {
    let statement = &parse::statement(sql)?;
    let settings = &Settings::of(statement, &[], Limits::default())?;
    let events = Some((at("2024-01-01")..=at("2024-12-31 12:00")).into());
    let facts =
        &TableFacts { schema: &schema(), definitions: &BTreeMap::new(), rows: TABLE_ROWS, events };
    let now = at("2024-06-15 10:30");
    plan::plan(Question {
        statement,
        parameters: &[],
        settings,
        facts,
        other_tables: &[],
        now,
        winners: &[],
        results: &[],
    })
}

struct Answered {
    rows: Vec<Vec<Cell>>,
    warnings: Vec<String>,
}

fn try_answer(sql: &str, shards: Vec<Vec<Page>>, budget_bytes: usize) -> Result<Answered> {
    let plan = planned(sql)?;
    on_pool(budget_bytes, move |job, memory| {
        let population = &Population::new(plan.main.scan.hash_codes);
        let scope = Scope { plan: &plan, of_totals: false, population, job, memory };
        let aggregates = Vec::from_iter(0..plan.main.scan.aggregates.len());
        let groups = merge(scope, &aggregates, &Vec::from_iter(shards.iter().map(Vec::as_slice)))?;
        let finished = finish(
            MergedRows::new(&plan, &groups, None, false, job, memory)?,
            Screening::default(),
        )?;
        let rows = finished.batches.into_iter().flat_map(ResultBatch::into_rows).collect();
        Ok(Answered { rows, warnings: finished.warnings })
    })
}

/// The answer when each shard sends one of `pages`.
#[track_caller]
fn answer(sql: &str, pages: impl IntoIterator<Item = Page>) -> Answered {
    try_answer(sql, pages.into_iter().map(|page| vec![page]).collect(), 1 << 30).unwrap()
}

fn values(finished: &Answered) -> Vec<Vec<Value>> {
    finished.rows.iter().map(|row| row.iter().map(|cell| cell.value.clone()).collect()).collect()
}

fn text(text: &str) -> Value {
    Value::Text(text.into())
}

fn page<K: AsRef<[Value]>>(
    keys: impl IntoIterator<Item = K>,
    partials: impl Into<Vec<Partial>>,
) -> Page {
    let (mut bytes, mut key_lengths) = (Vec::new(), Vec::new());
    for values in keys {
        let start = bytes.len();
        values.as_ref().iter().for_each(|value| key::encode(value, &mut bytes));
        key_lengths.push((bytes.len() - start) as u32);
    }
    Page { keys: bytes, key_lengths, partials: partials.into() }
}

fn counts(counts: impl Into<Vec<u64>>) -> Partial {
    Partial { counts: counts.into(), ..Partial::default() }
}

/// Samples of actors, as sizes and thresholds.
fn actors(samples: &[(u64, u64)]) -> Partial {
    let (counts, thresholds) = samples.iter().copied().unzip();
    Partial { counts, thresholds, ..Partial::default() }
}
