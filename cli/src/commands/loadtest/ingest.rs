//! Loads rows while the queries run.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, value_parser};
use indicatif::ProgressBar;
use quadrat_core::Result;
use quadrat_proto::v1::DescribeTableRequest;
use quadrat_service::from_status;
use tokio::time::Instant;

use super::report::CallStats;
use super::{Schedule, within};
use crate::client::Connection;
use crate::commands::demo;
use crate::commands::load::{ReadOptions, load_files};
use crate::flags::span;

const MAX_ROWS: u64 = 100_000_000;

#[derive(Args)]
pub struct IngestArgs {
    /// Keep adding rows to this table: the demo's kind, or those of --ingest-file. They stay
    #[arg(long, value_name = "TABLE")]
    ingest: Option<String>,
    /// A file to load again and again, into a table that exists
    #[arg(long, value_name = "FILE", requires = "ingest")]
    ingest_file: Option<PathBuf>,
    /// How many generated rows each load has
    #[arg(long, value_name = "N", default_value_t = 10_000, requires = "ingest")]
    #[arg(conflicts_with = "ingest_file", value_parser = value_parser!(u64).range(1..=MAX_ROWS))]
    ingest_rows: u64,
    /// The time from the start of one load to the start of the next
    #[arg(long, value_name = "SPAN", default_value = "1s", requires = "ingest", value_parser = span)]
    ingest_every: Duration,
}

/// The loads of one run.
pub struct IngestStats {
    pub calls: CallStats,
    pub rows: u64,
}

impl IngestArgs {
    /// Loads once, uncounted, so that a wrong file or table stops the test before it starts.
    pub async fn warm_up(&self, connection: &Connection, timeout: Duration) -> Result<()> {
        let Some(table) = &self.ingest else { return Ok(()) };
        let first = async {
            // Only generated rows say which column is the actor, and so can make a table.
            if self.ingest_file.is_some() {
                let request = DescribeTableRequest { table: table.clone() };
                connection.tables().describe_table(request).await.map_err(from_status)?;
            }
            self.load(connection, table).await.map(drop)
        };
        within(timeout, first).await.map_err(|error| error.context("--ingest"))
    }

    /// One load at a time: a slow one delays the next.
    pub(super) async fn run(
        &self,
        connection: &Connection,
        schedule: &Schedule,
        timeout: Duration,
    ) -> Option<IngestStats> {
        let table = self.ingest.as_ref()?;
        let mut loads = IngestStats { calls: CallStats::new("loads"), rows: 0 };
        let mut due = Instant::now();
        while schedule.reaches(due).await {
            let outcome = within(timeout, self.load(connection, table)).await;
            loads.calls.add(&outcome.map(|rows| loads.rows += rows), due.elapsed());
            due = Instant::now().max(due + self.ingest_every);
        }
        Some(loads)
    }

    async fn load(&self, connection: &Connection, table: &str) -> Result<u64> {
        let load_id = format!("loadtest-{}", uuid::Uuid::new_v4());
        let Some(file) = &self.ingest_file else {
            demo::load_events(connection, table, load_id, self.ingest_rows, ProgressBar::hidden())
                .await?;
            return Ok(self.ingest_rows);
        };
        let options = ReadOptions { load_id: Some(load_id), ..ReadOptions::default() };
        let files = std::slice::from_ref(file);
        Ok(load_files(connection, table, files, &options, ProgressBar::hidden()).await?.rows)
    }
}
