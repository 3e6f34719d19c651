//! Column statistics on the merge server, and the estimates made from them.
//!
//! [`cache`] fetches and merges the shards' statistics, a column at a time. [`predicate`] turns a
//! condition into sets of values, which `quadrat_sketch::statistics` can weigh. [`correlated`] and
//! [`groups`] add what a sample of rows shows of several columns together. [`estimate`] judges
//! a predicate by a method that the caller names. [`strays`] finds the events of wrong clocks.

mod cache;
mod correlated;
mod estimate;
mod groups;
mod heavy_actors;
mod keys;
mod predicate;
mod sample;
mod strays;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use quadrat_core::DataType;
use quadrat_core::expr::Expr;
use quadrat_core::time::Zone;
use quadrat_sketch::HeavyActors;
use quadrat_sketch::statistics::{RowSample, Summary};

pub use self::cache::Cache;
pub use self::keys::cell;
use self::predicate::{CutText, Predicate};
pub use self::strays::StrayChecks;

/// For an estimate, for each column of a report, and for a fetch in the background.
pub const TIMEOUT: Duration = Duration::from_secs(30);

/// What is kept of one column at one version.
pub struct ColumnStatistics {
    table_name: String,
    fetched: Instant,
    version: u64,
    /// Samples are of the same rows only where the same number of shards drew them.
    shards: usize,
    data_type: DataType,
    /// The table's, with the NULLs.
    pub rows: u64,
    pub summary: Summary,
    pub sample: RowSample,
    /// Only of the actor, once a population sample has asked.
    heavy_actors: OnceLock<Arc<HeavyActors>>,
}

impl ColumnStatistics {
    pub fn nulls(&self) -> u64 {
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
    pub columns: BTreeMap<usize, Arc<ColumnStatistics>>,
    /// The most rows of the sample that one estimate reads.
    sample_rows: usize,
}

impl Statistics {
    /// The share of the rows for which `condition` is true.
    pub fn selectivity(&self, condition: &Expr, zone: &Zone) -> f64 {
        correlated::share(self, &Predicate::of([condition], CutText::Kept), zone)
    }

    /// How many rows meet every one of `conditions`.
    pub fn rows(&self, conditions: &[Expr], zone: &Zone) -> f64 {
        correlated::share(self, &Predicate::of(conditions, CutText::Kept), zone) * self.rows as f64
    }

    /// How many groups those rows make.
    pub fn groups(&self, keys: &[Expr], conditions: &[Expr], zone: &Zone) -> f64 {
        groups::count(self, keys, &Predicate::of(conditions, CutText::Kept), zone)
    }

    /// How many values the column at a position has. NULL is not one.
    pub fn distinct(&self, column: usize) -> f64 {
        self.columns[&column].summary.distinct().value as f64
    }

    fn reads_cut_text(&self, expr: &Expr) -> bool {
        expr.columns().iter().any(|column| self.columns[column].summary.has_cut_text())
    }
}
