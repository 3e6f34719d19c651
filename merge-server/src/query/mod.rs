//! A query, from top to bottom: parse, plan, fan out, merge, finish.
//!
//! Every step but the fan-out runs on the CPU pool, and one deadline covers them all.

mod aggregates;
mod count_unique;
mod finish;
mod merge;
mod parse;
mod plan;
#[cfg(test)]
mod tests;

use std::time::Instant;

use quadrat_core::result::{QueryResult, Stats};
use quadrat_core::{Error, Result, Value};

use crate::Backend;
pub use count_unique::CountUnique;
use parse::Statement;
pub use plan::Limits;
use plan::{DEFAULT_TIMEOUT, Settings, Source};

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
    let Backend { store, cluster, resources, limits, .. } = backend;
    let (started, now) = (Instant::now(), jiff::Timestamp::now().as_microsecond());
    let after = |timeout| caller_deadline.into_iter().fold(started + timeout, Instant::min);

    // The query's own timeout is in its text, so the default stands in until that is read.
    let deadline = after(DEFAULT_TIMEOUT);
    let statement =
        until(deadline, "waiting to be parsed", resources.run(deadline, |_| parse())).await?;
    let settings = Settings::of(&statement, &params, *limits)?;
    let deadline = after(settings.timeout);

    let table = until(deadline, "reading the store", store.table(&statement.table)).await?;
    let planning = resources.run(deadline, {
        let table = table.clone();
        move |_| {
            let source =
                Source { schema: &table.schema, rows: table.rows(), events: table.time_range() };
            plan::plan(&statement, &params, &settings, &source, now)
        }
    });
    let plan = until(deadline, "being planned", planning).await?;

    // The fan-out watches the deadline itself, so that it can name the shard that is late.
    let memory = resources.reserve();
    let replies = cluster.scan(&table, &plan.scan, deadline, &memory).await?;

    let merging = resources.run(deadline, move |job| {
        let rows_scanned = replies.iter().map(|reply| reply.rows_scanned).sum();
        let pages: Vec<_> = replies.into_iter().map(|reply| reply.pages).collect();
        let groups = merge::merge(&plan, &pages, job, &memory)?;
        let (shards, hashes_received) = (pages.len() as u32, groups.hashes_received);
        drop(pages);
        let finish::Finished { rows, warnings } = finish::finish(&plan, groups, job, &memory)?;
        let elapsed_ms = started.elapsed().as_secs_f64() * 1000.0;
        Ok(QueryResult {
            columns: plan.columns,
            rows,
            time_zone: plan.scan.zone.name().into(),
            complete: true,
            warnings,
            stats: Stats {
                version: table.version,
                elapsed_ms,
                rows_scanned,
                shards,
                hashes_received,
                sample: 1.0,
            },
        })
    });
    until(deadline, "merging the shards' answers", merging).await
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
