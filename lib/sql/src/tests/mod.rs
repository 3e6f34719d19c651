//! Plans and refusals, against a made-up table.

mod definitions;
mod describing;
mod functions;
mod nesting;
mod periods;
mod planning;
mod refusals;
mod steady;

use std::collections::BTreeMap;

use quadrat_core::time::Zone;
use quadrat_core::{Column, DataType, Result, Schema, Value};

use crate::parse::{self, Statement};
use crate::plan::{self, Plan, Question, TableFacts};
use crate::{Limits, Settings};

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

/// Runs `work` with the stack that the servers' CPU pool has.
fn on_deep_stack<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    std::thread::Builder::new().stack_size(16 << 20).spawn(work).unwrap().join().unwrap()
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
    let events = Some((at("2024-01-01")..=at("2024-12-31 12:00")).into());
    let facts = &TableFacts { schema: &schema(), definitions, rows: TABLE_ROWS, events };
    let (settings, now) = (&settings, at("2024-06-15 10:30"));
    let question = Question {
        statement,
        parameters,
        settings,
        facts,
        other_tables: &[],
        now,
        winners: &[],
        results: &[],
    };
    plan::stage(question).and_then(|_| plan::plan(question))
}

fn plan_with(sql: &str, parameters: &[Value]) -> Result<Plan> {
    let (sql, parameters) = (sql.to_owned(), parameters.to_vec());
    on_deep_stack(move || plan_statement(&parse::statement(&sql)?, &parameters))
}

#[track_caller]
fn planned(sql: &str) -> Plan {
    plan_with(sql, &[]).unwrap()
}

fn text(text: &str) -> Value {
    Value::Text(text.into())
}
