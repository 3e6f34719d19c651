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
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::Instant;

use quadrat_core::result::QueryResult;
use quadrat_core::{Column, DataType, Error, Result, Value, invalid};
use quadrat_sql::parse::{self, Statement};
use quadrat_sql::plan::Plan;
use quadrat_sql::{CountUnique, Settings};
pub use quadrat_sql::{Limits, check_definitions};

use crate::Backend;
use crate::cluster::{ShardSet, Terms};
pub use estimate_rows::{RowEstimate, estimate_rows};
use execute::Execution;
pub use execute::facts_of;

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
    let (execution, plan) =
        planned.ok_or_else(|| invalid!("the query was prepared without its parameters' values"))?;
    let Settings { fast, allow_partial, ref zone, .. } = execution.query.settings;
    let answer_on = |shard_set: ShardSet| {
        let (mut execution, plan) = (execution.clone(), plan.clone());
        async move {
            let mut finished = match fast {
                true => execution.answer_fast(&shard_set, plan).await?,
                false => execution.answer(&shard_set, plan).await?,
            };
            if shard_set.is_partial() {
                finished.warnings.insert(0, partial_warning(&shard_set));
            }
            Ok((finished.batches, finished.warnings, !shard_set.is_partial(), execution.stats))
        }
    };
    let (batches, warnings, complete, mut stats) = if execution.query.statement.explain {
        (vec![execution.explain(plan.clone()).await?], Vec::new(), true, execution.stats.clone())
    } else {
        let terms = Terms { deadline: Some(execution.deadline), allow_partial };
        execution.backend.cluster.on_shard_set(terms, answer_on).await?
    };
    stats.elapsed_ms = execution.started.elapsed().as_secs_f64() * 1000.0;
    Ok(QueryResult { columns, batches, zone: zone.clone(), complete, warnings, stats })
}

fn partial_warning(shard_set: &ShardSet) -> String {
    let missing = shard_set.missing();
    format!(
        "the answer is partial: no server was ready for {missing}, so rows and groups are missing"
    )
}
