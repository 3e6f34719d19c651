//! `loadtest`: drives a cluster through its public gRPC API, and reports what it sustained.

mod drive;
mod ingest;
mod report;

use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use clap::{Args, value_parser};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use quadrat_core::{Error, Result, invalid};
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::sync::CancellationToken;

use self::drive::Driver;
use self::ingest::IngestArgs;
use self::report::Report;
use super::query::Statements;
use crate::client::ClientArgs;
use crate::flags::span;
use crate::process::{Process, interrupted};

const DEFAULT_MIX: &str = include_str!("mix.sql");
const MAX_MIX_BYTES: u64 = 16 << 20;
const MAX_CLIENTS: i64 = 10_000;
const MAX_RATE: f64 = 1e6;
const PROGRESS_EVERY: Duration = Duration::from_millis(250);

#[derive(Args)]
pub struct LoadtestArgs {
    /// SQL statements, separated by `;`, to send in turn [default: a mix for the demo's table]
    #[arg(long, value_name = "FILE")]
    queries: Option<PathBuf>,
    /// A closed loop: this many clients, each sending a query when its last one ends
    #[arg(long, value_name = "N", default_value_t = 8)]
    #[arg(value_parser = value_parser!(u32).range(1..=MAX_CLIENTS))]
    concurrency: u32,
    /// An open loop: start this many queries a second, however many are unanswered
    #[arg(long, value_name = "N", conflicts_with = "concurrency", value_parser = rate)]
    rate: Option<f64>,
    /// How long to go on starting queries
    #[arg(long, value_name = "SPAN", default_value = "10s", value_parser = span)]
    duration: Duration,
    /// How long to wait for each query or load
    #[arg(long, value_name = "SPAN", default_value = "30s", value_parser = span)]
    pub timeout: Duration,
    /// Fail if the 99th percentile of latency is above this, such as 250ms
    #[arg(long, value_name = "SPAN", value_parser = span)]
    max_p99: Option<Duration>,
    /// Fail if more than this share of the queries, or of the loads, fail, such as 0.01 or 1%
    #[arg(long, value_name = "SHARE", value_parser = share)]
    max_error_rate: Option<f64>,
    #[command(flatten, next_help_heading = "Loading meanwhile")]
    ingest: IngestArgs,
    #[command(flatten, next_help_heading = None)]
    client: ClientArgs,
}

/// The time in which calls may start.
struct Schedule {
    start: Instant,
    end: Instant,
    stop: CancellationToken,
}

impl Schedule {
    fn is_open(&self) -> bool {
        Instant::now() < self.end && !self.stop.is_cancelled()
    }

    /// Waits for a call's turn. False if that won't come.
    async fn reaches(&self, due: Instant) -> bool {
        due < self.end && self.stop.run_until_cancelled(sleep_until(due)).await.is_some()
    }
}

pub async fn run(args: LoadtestArgs, process: &Process) -> Result<()> {
    let driver = process.unless_stopped(warm_up(&args)).await?;
    let stop = &process.stop;

    let start = Instant::now();
    let schedule = Arc::new(Schedule { start, end: start + args.duration, stop: stop.clone() });
    let queries = async {
        match args.rate {
            Some(rate) => driver.open_loop(rate, &schedule).await,
            None => driver.closed_loop(args.concurrency, &schedule).await,
        }
        // Queries that were still running at the end count, and so does the time that they took.
        if stop.is_cancelled() { start.elapsed() } else { start.elapsed().max(args.duration) }
    };
    let work = async {
        tokio::join!(queries, args.ingest.run(&driver.connection, &schedule, args.timeout))
    };
    let (elapsed, loads) = tokio::select! {
        outcome = work => outcome,
        never = show_progress(&driver, start, args.duration) => match never {},
    };

    let report = Report { elapsed, queries: driver.stats(), loads };
    report.print(args.client.format)?;
    // A part of the test can't pass for the whole.
    if stop.is_cancelled() {
        return Err(interrupted());
    }
    report.judge(args.max_p99, args.max_error_rate)
}

async fn warm_up(args: &LoadtestArgs) -> Result<Arc<Driver>> {
    let mix = match &args.queries {
        Some(path) => read_mix(path).map_err(|error| error.context(path.display()))?,
        None => split(DEFAULT_MIX)?,
    };
    let connection = args.client.connect_indexed().await?;
    args.ingest.warm_up(&connection, args.timeout).await?;
    let driver = Arc::new(Driver::new(connection, mix, args.timeout));
    driver.warm_up().await?;
    Ok(driver)
}

/// Draws only when standard error is a terminal.
async fn show_progress(
    driver: &Driver,
    start: Instant,
    duration: Duration,
) -> std::convert::Infallible {
    let style = ProgressStyle::with_template("{bar:24} {elapsed:>3}  {wide_msg}");
    let bar = ProgressBar::new(duration.as_millis() as u64)
        .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
        .with_finish(ProgressFinish::AndClear);
    loop {
        sleep(PROGRESS_EVERY).await;
        bar.set_position(start.elapsed().as_millis() as u64);
        bar.set_message(driver.progress(start.elapsed()));
    }
}

fn read_mix(path: &Path) -> Result<Vec<String>> {
    let mut script = String::new();
    let decoded = encoding_rs_io::DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(std::fs::File::open(path)?);
    if decoded.take(MAX_MIX_BYTES + 1).read_to_string(&mut script)? as u64 > MAX_MIX_BYTES {
        return Err(invalid!("a query mix may be up to {} MiB", MAX_MIX_BYTES >> 20));
    }
    split(&script)
}

fn split(script: &str) -> Result<Vec<String>> {
    let mut statements = Statements::default();
    let mut mix = statements.push(script);
    mix.extend(statements.finish());
    if mix.is_empty() { Err(invalid!("it holds no SQL statement")) } else { Ok(mix) }
}

fn rate(text: &str) -> Result<f64> {
    let rate = text.parse().ok().filter(|rate| (1e-3..=MAX_RATE).contains(rate));
    rate.ok_or_else(|| invalid!("give a number from 0.001 to {MAX_RATE}"))
}

fn share(text: &str) -> Result<f64> {
    let (number, whole) = text.strip_suffix('%').map_or((text, 1.0), |percent| (percent, 100.0));
    let share = number.parse().ok().map(|number: f64| number / whole);
    share
        .filter(|share| (0.0..=1.0).contains(share))
        .ok_or_else(|| invalid!("give 0 to 1, or 0% to 100%"))
}

/// Ends `call` with an error once `timeout` has passed.
async fn within<T>(timeout: Duration, call: impl Future<Output = Result<T>>) -> Result<T> {
    let late = |_| Error::Timeout(format!("no answer within --timeout ({timeout:?})"));
    tokio::time::timeout(timeout, call).await.map_err(late)?
}
