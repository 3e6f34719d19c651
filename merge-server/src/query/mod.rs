//! A query, from top to bottom: parse, plan, fan out, merge, finish.
//!
//! Every protocol calls [`parse()`], [`prepare`] and then [`execute()`]. One deadline covers them all.
//! Parsing, planning, merging and finishing run on the CPU pool.

mod aggregates;
mod derived;
mod estimate_rows;
mod execute;
mod explain;
mod fast;
mod finish;
mod forecast;
mod leaders;
mod level;
mod merge;
mod strays;
#[cfg(test)]
mod tests;
mod top;

use std::sync::Arc;
use std::time::{Duration, Instant};

use quadrat_core::result::{QueryResult, Stats};
use quadrat_core::{Column, DataType, Result, Value, invalid};
use quadrat_service::resources::Job;
use quadrat_sql::CountUnique;
use quadrat_sql::parse::{self, Statement};
use quadrat_sql::plan::Plan;
pub use quadrat_sql::{Limits, check_definitions};

use crate::Backend;
pub use estimate_rows::{RowEstimate, estimate_rows};
pub use execute::facts_of;
use execute::{Execution, NewQuery};
use finish::Finished;
pub use strays::event_times;

const MAX_PARSING: Duration = Duration::from_secs(60);

pub enum QueryInput {
    Sql(String),
    CountUnique(Box<CountUnique>),
}

/// What the caller knows of `$1`, `$2` and so on.
pub enum Parameters {
    /// Constants shape a plan, so only a query that was prepared with values can be executed.
    Values(Vec<Value>),
    /// Some of their types. Each of the others takes the type that its place calls for.
    Types(Vec<Option<DataType>>),
}

pub struct PreparedQuery<'a> {
    pub columns: Vec<Column>,
    pub parameter_types: Vec<DataType>,
    /// `None` without the parameters' values.
    planned: Option<(Execution<'a>, Arc<Plan>)>,
}

/// One `SELECT`, whose time has begun.
pub struct ParsedQuery {
    query: NewQuery,
    is_explain: bool,
    parameter_types: Vec<Option<DataType>>,
    /// Present if it has no values. `query` then only names the tables.
    described: Option<Statement>,
}

impl ParsedQuery {
    pub fn deadline(&self) -> Instant {
        self.query.deadline
    }
}

/// Reads a query and its settings. It fails at its own `timeout`, counted from now, or at
/// `caller_deadline`, whichever is first.
pub async fn parse(
    backend: &Backend,
    input: QueryInput,
    parameters: Parameters,
    caller_deadline: Option<Instant>,
) -> Result<ParsedQuery> {
    let started = Instant::now();
    let parsing = |_: &Job| match input {
        QueryInput::Sql(sql) => parse::statement(&sql),
        QueryInput::CountUnique(call) => call.statement(),
    };
    // The query's own timeout is in its text.
    let statement = backend.resources.run(started + MAX_PARSING, parsing).await?;
    let is_explain = statement.explain;
    let (parameter_types, statement, values, described) = match parameters {
        Parameters::Values(values) => {
            (values.iter().map(Value::data_type).collect(), statement, values, None)
        }
        // The statement's own settings may need values.
        Parameters::Types(known) => {
            (known, Statement::on(statement.first_table()), Vec::new(), Some(statement))
        }
    };
    let mut query = NewQuery::new(backend, statement, values, started, caller_deadline)?;
    if let Some(described) = &described {
        query.tables = described.tables().into_iter().map(String::from).collect();
    }
    Ok(ParsedQuery { query, is_explain, parameter_types, described })
}

/// Checks a query and finds its types. It calls no shard, so a wrong query is told so whatever state
/// the cluster is in.
pub async fn prepare(backend: &Backend, parsed: ParsedQuery) -> Result<PreparedQuery<'_>> {
    let ParsedQuery { query, is_explain, parameter_types: known, described } = parsed;
    let execution = Execution::open(backend, query).await?;
    let (columns, parameter_types, planned) = match described {
        None => {
            let types = known.into_iter().map(|it| it.unwrap_or(DataType::Text)).collect();
            let plan = execution.plan(execution.query.settings.hash_codes, Vec::new()).await?;
            (plan.columns.clone(), types, Some((execution, plan)))
        }
        Some(statement) => {
            let query = execution.query.clone();
            let describe = move |_: &_| {
                quadrat_sql::describe(
                    &statement,
                    &facts_of(&query.table),
                    &query.other_facts(),
                    &known,
                )
            };
            let (columns, types) = execution.on_pool("being planned", describe).await?;
            (columns, types, None)
        }
    };
    let columns = if is_explain { explain::columns() } else { columns };
    Ok(PreparedQuery { columns, parameter_types, planned })
}

/// Runs a query, and gives its rows as batches of columns, with the accuracy of each value.
pub async fn execute(
    PreparedQuery { columns, planned, .. }: PreparedQuery<'_>,
) -> Result<QueryResult> {
    let (mut execution, plan) =
        planned.ok_or_else(|| invalid!("the query was prepared without its parameters' values"))?;
    let Finished { batches, warnings, is_partial, .. } = match execution.query.statement.explain {
        true => execution.explain(plan).await?,
        false => execution.answer(plan).await?,
    };
    let Execution { query, started, stats, .. } = execution;
    let stats = Stats { elapsed_ms: started.elapsed().as_secs_f64() * 1000.0, ..stats };
    let zone = query.settings.zone.clone();
    Ok(QueryResult { columns, batches, zone, complete: !is_partial, warnings, stats })
}
