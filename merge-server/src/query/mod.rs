//! A query, from top to bottom: parse, plan, fan out, merge, finish.
//!
//! One deadline covers them all. Planning, merging and finishing run on the CPU pool.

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

use std::time::Instant;

use quadrat_core::result::QueryResult;
use quadrat_core::{Error, Result, Value};
use quadrat_sql::Settings;
use quadrat_sql::parse::{self, Statement};
use quadrat_sql::plan::Source;
pub use quadrat_sql::{CountUnique, Limits, bind_predicate, check_definitions};
use quadrat_store::Table;

use crate::Backend;
use crate::cluster::{ShardSet, Terms};
pub use estimate_rows::{RowEstimate, estimate_rows};
use execute::{Execution, Query};

/// Answers one `SELECT`. It fails at its own `timeout` or at `caller_deadline`, whichever is first.
pub async fn run(
    backend: &Backend,
    sql: &str,
    params: &[Value],
    caller_deadline: Option<Instant>,
) -> Result<QueryResult> {
    let sql = sql.to_owned();
    answer(backend, move || parse::statement(&sql), params.to_vec(), caller_deadline).await
}

/// Answers the typed call.
pub async fn count_unique(
    backend: &Backend,
    mut request: CountUnique,
    caller_deadline: Option<Instant>,
) -> Result<QueryResult> {
    let params = std::mem::take(&mut request.params);
    answer(backend, move || request.statement(), params, caller_deadline).await
}

async fn answer(
    backend: &Backend,
    parse: impl FnOnce() -> Result<Statement> + Send + 'static,
    params: Vec<Value>,
    caller_deadline: Option<Instant>,
) -> Result<QueryResult> {
    let Backend { store, limits, .. } = backend;
    let (started, now) = (Instant::now(), jiff::Timestamp::now().as_microsecond());
    let after = |timeout| caller_deadline.into_iter().fold(started + timeout, Instant::min);

    // The query's timeout is in its text, so parsing must not wait for a busy pool.
    let parsed = tokio::task::spawn_blocking(parse).await;
    let statement = parsed.map_err(|fault| Error::Internal(fault.to_string()))??;
    let settings = Settings::of(&statement, &params, *limits)?;
    let deadline = after(settings.timeout);

    let table = until(deadline, "reading the store", store.table(&statement.table)).await?;
    let _lease = store.lease(&table);
    let Settings { hash_codes, fast, allow_partial, .. } = settings;
    let (explain, time_zone) = (statement.explain, settings.zone.name().into());
    let query = Query { statement, parameters: params, settings, table, now };
    let execution = Execution::new(backend, query, deadline);
    // First, so that a wrong query is told so whatever state the cluster is in.
    let plan = execution.plan(hash_codes, Vec::new()).await?;
    let mut result = QueryResult {
        columns: if explain { explain::columns() } else { plan.columns.clone() },
        rows: Vec::new(),
        time_zone,
        complete: true,
        warnings: Vec::new(),
        stats: execution.stats.clone(),
    };
    if explain {
        result.rows = execution.explain(plan).await?;
    } else {
        let mut unused_plan = Some(plan);
        let answer_on = |shard_set: ShardSet| {
            let (mut execution, plan) = (execution.clone(), unused_plan.take());
            async move {
                let plan = match plan {
                    Some(plan) => plan,
                    None => execution.plan(hash_codes, Vec::new()).await?,
                };
                let finished = match fast {
                    true => execution.answer_fast(&shard_set, plan).await?,
                    false => execution.answer(&shard_set, plan).await?,
                };
                Ok((finished, execution.stats, shard_set))
            }
        };
        let terms = Terms { deadline: Some(deadline), allow_partial };
        let (finished, stats, shard_set) = backend.cluster.on_shard_set(terms, answer_on).await?;
        (result.rows, result.stats, result.complete) =
            (finished.rows, stats, !shard_set.is_partial());
        result.warnings.extend(shard_set.is_partial().then(|| partial_warning(&shard_set)));
        result.warnings.extend(finished.warnings);
    }
    result.stats.elapsed_ms = started.elapsed().as_secs_f64() * 1000.0;
    Ok(result)
}

/// What the planner needs to know of a stored table.
pub fn source_of(table: &Table) -> Source<'_> {
    let Table { schema, definitions, .. } = table;
    Source { schema, definitions, rows: table.rows(), events: table.time_range() }
}

fn partial_warning(shard_set: &ShardSet) -> String {
    let missing = shard_set.missing();
    format!(
        "the answer is partial: no server was ready for {missing}, so rows and groups are missing"
    )
}

/// A job only sees its deadline once it runs, and the pool or the store may be slow to get to it.
async fn until<T>(
    deadline: Instant,
    step: &str,
    work: impl Future<Output = Result<T>>,
) -> Result<T> {
    tokio::time::timeout_at(deadline.into(), work).await.unwrap_or_else(|_| {
        Err(Error::Timeout(format!(
            "the query ran out of time while {step}; raise `timeout` or ask for less"
        )))
    })
}
