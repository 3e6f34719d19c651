//! `quadrat load`: files into a table, in one commit.
//!
//! The files are digested, so that those already loaded need no parsing, and are compared with
//! [`earlier`] loads. What is new is surveyed for its types, and then converted on one thread while
//! another sends.

mod dry_run;
mod earlier;
mod follow;
mod job;
mod notes;
mod options;
mod send;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use clap::{ArgMatches, Args};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use quadrat_core::{Error, Result};
use quadrat_proto::v1;
use serde_json::json;
use tokio_util::sync::CancellationToken;

use crate::client::{ClientArgs, Connection};
use crate::output::{Format, counted, print, print_report};
pub use follow::STOP_TIMEOUT;
use job::Job;
pub use options::ReadOptions;
use options::flag;
use send::Sent;

#[derive(Args)]
pub struct LoadArgs {
    /// The table. The first load makes it
    table: String,
    /// CSV, JSON, Parquet or Arrow, plain or under gzip or zstd, or a folder of them. `-` is
    /// standard input
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// Read the files, show their columns, types and first rows, and load nothing
    #[arg(long)]
    dry_run: bool,
    /// Swap all of the table's rows for these, in one commit
    #[arg(long)]
    replace: bool,
    /// Commit JSON Lines or CSV from standard input as it flows, until it ends or Ctrl-C
    #[arg(long, conflicts_with_all = ["dry_run", "load_id", "replace"])]
    pub follow: bool,
    /// How long --follow lets rows gather
    #[arg(long, value_name = "SPAN", default_value = "1s", requires = "follow")]
    #[arg(value_parser = crate::flags::span)]
    commit_every: Duration,
    #[command(flatten, next_help_heading = "Reading files")]
    options: ReadOptions,
    #[command(flatten, next_help_heading = None)]
    pub client: ClientArgs,
}

pub struct Loaded {
    pub rows: u64,
    version: u64,
    already_loaded: bool,
    erased_within_seconds: u64,
    /// What `--format json` prints.
    report: serde_json::Value,
}

impl LoadArgs {
    pub fn check(&self, given: &ArgMatches) -> Result<(), String> {
        if self.follow && self.files != [PathBuf::from("-")] {
            return Err("--follow reads only standard input; give `-` as the one file".into());
        }
        self.client.check(given, false)
    }
}

pub async fn run(args: LoadArgs, stop: &CancellationToken) -> Result<()> {
    if args.follow {
        return follow::run(&args, stop).await.map_err(with_flags);
    }
    let LoadArgs { table, files, dry_run, replace, client, options, .. } = args;
    let options = ReadOptions { replace, ..options };
    if dry_run {
        return dry_run::run(&client, &table, &files, &options).await.map_err(with_flags);
    }
    let connection = client.connect().await?;
    let loaded = load_files(&connection, &table, &files, &options, progress_bar()).await?;
    let within_seconds = Some(loaded.erased_within_seconds);
    let printed = print_loaded(&client, &table, loaded);
    if replace { connection.erase(&table, within_seconds).await.and(printed) } else { printed }
}

fn print_loaded(client: &ClientArgs, table: &str, loaded: Loaded) -> Result<()> {
    let Loaded { rows, version, already_loaded, report, .. } = loaded;
    if client.format == Format::Table {
        return print(&match already_loaded {
            true => format!("nothing new for `{table}`, which is at version {version}\n"),
            false => {
                format!("loaded {} into `{table}`, as version {version}\n", counted(rows, "row"))
            }
        });
    }
    let fields = ["table", "rows", "rejected", "already_loaded", "version"];
    print_report(client.format, &report, &fields, std::slice::from_ref(&report))
}

pub async fn load_files(
    connection: &Connection,
    table: &str,
    paths: &[PathBuf],
    flags: &ReadOptions,
    progress: ProgressBar,
) -> Result<Loaded> {
    let job = Job::of_files(Some(connection), table, paths, flags, progress).await;
    let job = Arc::new(job.map_err(with_flags)?);
    let (response, sent) = if job.fresh().next().is_none() {
        let version = job.table.as_ref().map_or(0, |table| table.version);
        (v1::LoadResponse { already_loaded: true, version, ..Default::default() }, Sent::default())
    } else {
        send::send(job.clone(), connection).await.map_err(with_flags)?
    };
    let v1::LoadResponse { rows, version, already_loaded, erased_within_seconds, .. } = response;
    let report = json!({
        "table": table,
        "rows": rows,
        "rejected": sent.rejected_rows,
        "already_loaded": already_loaded,
        "version": version,
        "load_ids": Vec::from_iter(job.groups.iter().map(|group| &group.id.load_id)),
        "skipped_files": ([job.repeats.clone(), job.finish(&response.skipped_load_ids)].concat()),
        "reject_files": sent.reject_files,
        "warnings": job.notes.texts(),
    });
    Ok(Loaded { rows, version, already_loaded, erased_within_seconds, report })
}

fn with_flags(error: Error) -> Error {
    error.spelled(flag)
}

/// Draws only when standard error is a terminal.
pub fn progress_bar() -> ProgressBar {
    let style =
        ProgressStyle::with_template("{msg:13} {wide_bar} {bytes} of {total_bytes}, {eta} left");
    let bar = ProgressBar::new(0).with_finish(ProgressFinish::AndClear).with_message("digesting");
    bar.with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
}
