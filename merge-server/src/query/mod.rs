//! A query, from top to bottom: parse, plan, fan out, merge, finish.
//!
//! Every protocol calls [`parse()`], [`prepare`] and then [`execute()`]. One deadline covers them all.
//! Parsing, planning, merging and finishing run on the CPU pool.

mod above;
mod aggregates;
mod derived;
mod estimate_rows;
mod execute;
mod explain;
mod explain_stages;
mod fast;

mod finish;
mod forecast;
mod leaders;
mod level;
mod listing;
mod merge;
mod stages;
mod strays;
#[cfg(test)]
mod tests;
mod top;

use std::time::{Duration, Instant};

use quadrat_core::result::{QueryResult, Stats};
use quadrat_core::{Column, DataType, Flaw, Result, Value, invalid};
use quadrat_service::resources::Job;
use quadrat_sql::parse::{self, ParameterUse, Statement};
use quadrat_sql::plan::{Question, Stage};
use quadrat_sql::{CountUnique, SessionSettings};
pub use quadrat_sql::{Limits, check_definitions};

use crate::Backend;
pub use estimate_rows::{RowEstimate, estimate_rows};
use execute::NewQuery;
pub use execute::{facts_of, until};
use finish::Finished;
use stages::{StageQuery, Stages};
pub use strays::event_times;

const MAX_PARSING: Duration = Duration::from_secs(60);

pub enum QueryInput {
    Sql(String),
    /// SQL on a connection that keeps settings. It may come with parameters that it doesn't use.
    InSession(String, SessionSettings, Vec<Option<parse::SentAs>>),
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
    planned: Option<(Stages<'a>, StageQuery, Stage)>,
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

    pub fn parameter_uses(&self) -> &[(usize, ParameterUse)] {
        &self.described.as_ref().unwrap_or(&self.query.statement).parameter_uses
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
    let allows_spare_values = matches!(input, QueryInput::InSession(..));
    let parsing = |_: &Job| match input {
        QueryInput::Sql(sql) => parse::statement(&sql),
        QueryInput::InSession(sql, session, sent_as) => {
            parse::statement_with(&sql, sent_as).map(|mut statement| {
                session.apply(&mut statement);
                statement
            })
        }
        QueryInput::CountUnique(call) => call.statement(),
    };
    // The query's own timeout is in its text.
    let statement = backend.resources.run(started + MAX_PARSING, parsing).await?;
    let is_explain = statement.explain;
    let (parameter_types, statement, values, described) = match parameters {
        Parameters::Values(mut values) => {
            if allows_spare_values {
                values.truncate(statement.parameters);
            }
            (values.iter().map(Value::data_type).collect(), statement, values, None)
        }
        // The statement's own settings may need values.
        Parameters::Types(known) => (known, Statement::default(), Vec::new(), Some(statement)),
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
    let (stages, mut query) = Stages::open(backend, query).await?;
    let (columns, parameter_types, planned) = match described {
        None => {
            let types = known.into_iter().map(|it| it.unwrap_or(DataType::Text)).collect();
            let stage = stages.plan(&mut query).await?;
            stages.plan_subqueries(&query, &stage).await?;
            (stage.columns.clone(), types, Some((stages, query, stage)))
        }
        Some(statement) => {
            let describe = move |_: &_| {
                query.ask(None, |Question { facts, other_tables, .. }| {
                    quadrat_sql::describe(&statement, facts, other_tables, &known)
                })
            };
            let (columns, types) = stages.on_pool("being planned", describe).await?;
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
    let (mut stages, query, stage) =
        planned.ok_or_else(|| invalid!("the query was prepared without its parameters' values"))?;
    let zone = query.settings.zone.clone();
    let finished = match query.statement.explain {
        true => stages.explain(query, stage).await,
        false => stages.answer(query, stage).await,
    };
    // The query was sound, so what is invalid now is a value that it met.
    let Finished { batches, warnings, is_partial, .. } =
        finished.map_err(|error| error.of_kind(Flaw::Value))?;
    let stats =
        Stats { elapsed_ms: stages.started.elapsed().as_secs_f64() * 1000.0, ..stages.stats };
    Ok(QueryResult { columns, batches, zone, complete: !is_partial, warnings, stats })
}
