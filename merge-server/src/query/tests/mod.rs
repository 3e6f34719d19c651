//! The steps around the fan-out, with hand-made pages in place of shards.

mod accuracy;
mod definitions;
mod merging;
mod periods;
mod planning;
mod refusals;

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use quadrat_core::time::Zone;
use quadrat_core::{Column, DataType, Result, Schema, Value, key};
use quadrat_proto::internal::{Page, Partial};
use quadrat_service::resources::{Job, Reservation, Resources};
use quadrat_sketch::Population;

use super::finish::{Finished, finish};
use super::merge::{Scope, merge};
use super::parse::{self, Statement};
use super::plan::{self, Limits, Plan, Question, Settings, Source};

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
    let resources = Resources::new(2, budget_bytes)?;
    let memory = resources.reserve();
    let deadline = Instant::now() + Duration::from_secs(600);
    let runtime = tokio::runtime::Builder::new_current_thread().build()?;
    runtime.block_on(resources.run(deadline, move |job| work(job, &memory)))
}

fn plan_statement(statement: &Statement, parameters: &[Value]) -> Result<Plan> {
    plan_defined(statement, parameters, &BTreeMap::new())
}

/// Plans against a table with events from the start of 2024 to noon on its last day.
fn plan_defined(
    statement: &Statement,
    parameters: &[Value],
    definitions: &BTreeMap<String, String>,
) -> Result<Plan> {
    let settings = Settings::of(statement, parameters, Limits::default())?;
    let events = Some(at("2024-01-01")..=at("2024-12-31 12:00"));
    let source = &Source { schema: &schema(), definitions, rows: TABLE_ROWS, events };
    let (settings, now) = (&settings, at("2024-06-15 10:30"));
    plan::plan(Question { statement, parameters, settings, source, now, winners: &[] })
}

fn plan_with(sql: &str, parameters: &[Value]) -> Result<Plan> {
    let (sql, parameters) = (sql.to_owned(), parameters.to_vec());
    on_pool(0, move |_, _| plan_statement(&parse::statement(&sql)?, &parameters))
}

#[track_caller]
fn planned(sql: &str) -> Plan {
    plan_with(sql, &[]).unwrap()
}

fn try_answer(sql: &str, shards: Vec<Vec<Page>>, budget_bytes: usize) -> Result<Finished> {
    let plan = plan_with(sql, &[])?;
    on_pool(budget_bytes, move |job, memory| {
        let population = &Population::new(plan.main.scan.hash_codes);
        let scope = Scope { plan: &plan, of_totals: false, population };
        let aggregates = Vec::from_iter(0..plan.main.scan.aggregates.len());
        finish(&plan, merge(scope, &aggregates, &shards, job, memory)?, None, job, memory)
    })
}

/// The answer when each shard sends one of `pages`.
#[track_caller]
fn answer(sql: &str, pages: impl IntoIterator<Item = Page>) -> Finished {
    try_answer(sql, pages.into_iter().map(|page| vec![page]).collect(), 1 << 30).unwrap()
}

fn values(finished: &Finished) -> Vec<Vec<Value>> {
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
    Page { keys: bytes.into(), key_lengths, partials: partials.into() }
}

fn counts(counts: impl Into<Vec<u64>>) -> Partial {
    Partial { counts: counts.into(), ..Partial::default() }
}

/// Samples of actors, as sizes and thresholds.
fn actors(samples: &[(u64, u64)]) -> Partial {
    let (counts, thresholds) = samples.iter().copied().unzip();
    Partial { counts, thresholds, ..Partial::default() }
}
