//! Column statistics on the merge server, and the estimates made from them.
//!
//! [`cache`] fetches and merges the shards' statistics, a column at a time. [`predicate`] turns a
//! condition into sets of values, which `quadrat_sketch::statistics` can weigh. [`correlated`] and
//! [`groups`] add what a sample of rows shows of several columns together. [`report`](mod@report) and
//! [`estimate`] are the public calls.

mod cache;
mod correlated;
mod estimate;
mod groups;
mod heavy_actors;
mod keys;
mod predicate;
mod report;
mod sample;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use quadrat_core::expr::Expr;
use quadrat_core::time::Zone;
use quadrat_core::{DataType, Error, Result, did_you_mean, invalid, shown};
use quadrat_sketch::HeavyActors;
use quadrat_sketch::statistics::{RowSample, Summary};
use quadrat_store::{Lease, Table};

pub use self::cache::{Cache, current, recent};
pub use self::estimate::{estimate_join, estimate_predicate};
pub use self::heavy_actors::heavy_actors;
use self::predicate::{Doubt, Predicate};
pub use self::report::report;

/// For an estimate, for each column of a report, and for a fetch in the background.
const TIMEOUT: Duration = Duration::from_secs(30);

/// What is kept of one column at one version.
struct ColumnStatistics {
    table_name: String,
    fetched: Instant,
    version: u64,
    /// Samples are of the same rows only where the same number of shards drew them.
    shards: usize,
    data_type: DataType,
    /// The table's, with the NULLs.
    rows: u64,
    summary: Summary,
    sample: RowSample,
    /// Only of the actor, once a population sample has asked.
    heavy_actors: OnceLock<Arc<HeavyActors>>,
}

impl ColumnStatistics {
    fn nulls(&self) -> u64 {
        self.rows.saturating_sub(self.summary.rows())
    }

    fn size_bytes(&self) -> usize {
        self.summary.size_bytes() + self.sample.size_bytes()
    }

    fn share_of(&self, rows: f64) -> f64 {
        (rows / self.rows.max(1) as f64).clamp(0.0, 1.0)
    }
}

/// The statistics of some of a table's columns. Expressions may read only those columns.
///
/// A row whose text was cut too short to judge counts as kept, so that a query is planned for the
/// most that it may meet.
pub struct Statistics {
    rows: u64,
    /// By position in the schema.
    columns: BTreeMap<usize, Arc<ColumnStatistics>>,
    /// The most rows of the sample that one estimate reads.
    sample_rows: usize,
}

impl Statistics {
    /// The share of the rows for which `condition` is true.
    pub fn selectivity(&self, condition: &Expr, zone: &Zone) -> f64 {
        correlated::share(self, &Predicate::of([condition], Doubt::Kept), zone)
    }

    /// How many rows meet every one of `conditions`.
    pub fn rows(&self, conditions: &[Expr], zone: &Zone) -> f64 {
        correlated::share(self, &Predicate::of(conditions, Doubt::Kept), zone) * self.rows as f64
    }

    /// How many groups those rows make.
    pub fn groups(&self, keys: &[Expr], conditions: &[Expr], zone: &Zone) -> f64 {
        groups::count(self, keys, &Predicate::of(conditions, Doubt::Kept), zone)
    }

    /// How many values the column at a position has. NULL is not one.
    pub fn distinct(&self, column: usize) -> f64 {
        self.columns[&column].summary.distinct().value as f64
    }

    fn reads_cut_text(&self, expr: &Expr) -> bool {
        expr.columns().iter().any(|column| self.columns[column].summary.has_cut_text())
    }
}

fn position_in(table: &Table, name: &str) -> Result<usize> {
    table.schema.position(name).ok_or_else(|| {
        let hint = did_you_mean(name, table.schema.columns.iter().map(|column| &*column.name));
        invalid!("no column {} in `{}`{hint}", shown(name), table.name)
    })
}

fn deadline_within(caller_deadline: Option<Instant>) -> Instant {
    caller_deadline.into_iter().fold(Instant::now() + TIMEOUT, Instant::min)
}

/// Keeps the cause of a timeout but not its advice, which is for queries: only they have a `timeout`.
fn with_own_advice(error: Error) -> Error {
    let Error::Timeout(message) = error else { return error };
    let cause = message.split_once("; ").map_or(&*message, |(cause, _)| cause);
    let cause = cause.replacen("the query", "the call", 1);
    Error::Timeout(format!("{cause}; try again, or check `quadrat status`"))
}

/// The store may be slow, and has no deadline of its own.
async fn table_named(
    backend: &crate::Backend,
    name: &str,
    deadline: Instant,
) -> Result<(Arc<Table>, Lease)> {
    let late = |_| Error::Timeout("the call ran out of time while reading the store".into());
    let table = tokio::time::timeout_at(deadline.into(), backend.store.table(name));
    let table = table.await.map_err(late)??;
    Ok((table.clone(), backend.store.lease(&table)))
}
