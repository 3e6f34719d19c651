//! A query's answer, and how sure each of its numbers is.

use crate::{Column, Value};

/// What is known of the true value behind one cell.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Accuracy {
    Exact,
    /// The truth is in `low..=high` 95 times in 100.
    Estimate {
        low: f64,
        high: f64,
    },
    /// The truth is at least the cell's value.
    LowerBound,
    /// The truth is at most the cell's value.
    UpperBound,
    /// Inexact, with no honest bound.
    Unknown,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Cell {
    pub value: Value,
    pub accuracy: Accuracy,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Stats {
    /// The commit of the table that every shard answered at.
    pub version: u64,
    pub elapsed_ms: f64,
    pub rows_scanned: u64,
    pub shards: u32,
    pub hashes_received: u64,
    /// The share of the actors that was read.
    pub sample: f64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct QueryResult {
    pub columns: Vec<Column>,
    pub rows: Vec<Vec<Cell>>,
    /// The name of the zone that timestamps are shown in.
    pub time_zone: String,
    pub complete: bool,
    pub warnings: Vec<String>,
    pub stats: Stats,
}
