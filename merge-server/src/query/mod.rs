//! A query, from top to bottom: parse, plan, fan out, merge, finish.
//!
//! Every protocol calls [`prepare`] and then [`execute()`]. One deadline covers both.
//! Planning, merging and finishing run on the CPU pool.

mod aggregates;
mod estimate_rows;
mod execute;
mod explain;
mod fast;
mod finish;
mod forecast;
mod merge;
mod strays;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::Instant;

use quadrat_core::result::{QueryResult, Stats};
use quadrat_core::{Column, DataType, Error, Result, Value, invalid};
use quadrat_sql::CountUnique;
use quadrat_sql::parse::{self, Statement};
use quadrat_sql::plan::Plan;
pub use quadrat_sql::{Limits, check_definitions};

use crate::Backend;
pub use estimate_rows::{RowEstimate, estimate_rows};
use execute::Execution;
pub use execute::facts_of;
use finish::Finished;
pub use strays::event_times;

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

/// Checks one `SELECT` and finds its types. It calls no shard, so a wrong query is told so whatever
/// state the cluster is in. The query fails at its own `timeout`, counted from now, or at
/// `caller_deadline`, whichever is first.
pub async fn prepare(
    backend: &Backend,
    input: QueryInput,
    parameters: Parameters,
    caller_deadline: Option<Instant>,
) -> Result<PreparedQuery<'_>> {
    let started = Instant::now();
    // The query's timeout is in its text, so parsing must not wait for a busy pool.
    let parsing = tokio::task::spawn_blocking(|| match input {
        QueryInput::Sql(sql) => parse::statement(&sql),
        QueryInput::CountUnique(call) => call.statement(),
    });
    let statement = parsing.await.map_err(|fault| Error::Internal(fault.to_string()))??;
    let is_explain = statement.explain;
    let open =
        |statement, values| Execution::open(backend, statement, values, started, caller_deadline);
    let (columns, parameter_types, planned) = match parameters {
        Parameters::Values(values) => {
            let types = values.iter().map(|it| it.data_type().unwrap_or(DataType::Text)).collect();
            let execution = open(statement, values).await?;
            let plan = execution.plan(execution.query.settings.hash_codes, Vec::new()).await?;
            (plan.columns.clone(), types, Some((execution, plan)))
        }
        Parameters::Types(known) => {
            // The statement's own settings may need values.
            let execution = open(Statement::on(&statement.table), Vec::new()).await?;
            let table = execution.query.table.clone();
            let describe =
                move |_: &_| quadrat_sql::describe(&statement, &facts_of(&table), &known);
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
