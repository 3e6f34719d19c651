//! The commands, one module for each or for a few of a kind.

mod alter;
mod completions;
mod define;
mod demo;
mod estimate;
mod examples;
mod export;
mod health;
pub mod load;
mod loadtest;
mod query;
mod remove;
mod serve;
mod stats;
mod status;
mod tables;
mod verify;

use clap::{ArgMatches, CommandFactory, FromArgMatches, Parser, Subcommand};
use quadrat_core::Result;
use tracing::level_filters::LevelFilter;

use crate::client::ClientArgs;
use crate::logs::LogArgs;
use crate::process::{Process, Stopping};
use crate::servers::DRAIN_TIMEOUT;

#[derive(Parser)]
#[command(version, about, after_help = "To see it work, run `quadrat demo`.")]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub logs: LogArgs,
}

#[derive(Subcommand)]
pub enum Command {
    /// Start a cluster, load generated events, show the main queries, and keep serving
    #[command(after_help = examples::DEMO)]
    Demo(demo::DemoArgs),
    /// Run a whole cluster in this process
    #[command(after_help = examples::UP)]
    Up(serve::UpArgs),
    /// Run one shard server
    #[command(after_help = examples::SHARD_SERVER)]
    ShardServer(serve::ShardServerArgs),
    /// Run one merge server
    #[command(after_help = examples::MERGE_SERVER)]
    MergeServer(serve::MergeServerArgs),
    /// Load CSV, JSON, Parquet or Arrow files into a table
    #[command(after_help = examples::LOAD)]
    Load(load::LoadArgs),
    /// Run SQL: one statement, those on standard input, or a prompt
    #[command(after_help = examples::QUERY)]
    Query(query::QueryArgs),
    /// List the tables
    Tables(ClientArgs),
    /// Show a table's columns and named expressions
    Describe(tables::TableArgs),
    /// Rename a column, drop it, or change its type
    #[command(after_help = examples::ALTER)]
    Alter(alter::AlterArgs),
    /// Name a row expression, a measure or a property of the actor, for queries to use like a column
    #[command(after_help = examples::DEFINE)]
    Define(define::DefineArgs),
    /// Remove a named expression
    Undefine(define::UndefineArgs),
    /// Estimate a table's rows from a range of its hash codes
    EstimateRows(estimate::RowsArgs),
    /// Show the statistics of a table's columns
    #[command(after_help = examples::STATS)]
    Stats(stats::StatsArgs),
    /// Predict the rows that a condition keeps, from statistics alone
    #[command(after_help = examples::ESTIMATE)]
    Estimate(estimate::PredicateArgs),
    /// Predict the rows of an equi-join, from statistics alone
    #[command(after_help = examples::ESTIMATE_JOIN)]
    EstimateJoin(estimate::JoinArgs),
    /// List a table's loads, oldest first
    Loads(tables::TableArgs),
    /// Take loads back: remove their rows, and free their load ids
    Unload(remove::UnloadArgs),
    /// Remove every row of some actors
    #[command(after_help = examples::DELETE)]
    Delete(remove::DeleteArgs),
    /// Remove the rows that are older than a span, now and from now on
    #[command(after_help = examples::EXPIRE)]
    Expire(remove::ExpireArgs),
    /// Write a table's rows to Parquet files
    #[command(after_help = examples::EXPORT)]
    Export(export::ExportArgs),
    /// Merge a table's files now, as servers do in the background
    Compact(tables::TableArgs),
    /// Erase removed rows from the store and the caches now, as servers do in the background
    CleanUp(ClientArgs),
    /// Check a store or a backup: its logs, and every file's size, checksum and rows
    Verify(verify::VerifyArgs),
    /// Drop a table
    Drop(tables::TableArgs),
    /// Show every shard server; fails unless the cluster is ready
    Status(ClientArgs),
    /// Probe one server of either kind; fails unless it is ready
    Health(health::HealthArgs),
    /// Send queries at a set rate or concurrency, and report throughput and latency
    #[command(after_help = examples::LOADTEST)]
    Loadtest(loadtest::LoadtestArgs),
    /// Print a script that teaches a shell to complete commands and flags
    #[command(after_help = examples::COMPLETIONS)]
    Completions(completions::CompletionsArgs),
}

impl Command {
    /// Finds the wrong usage that clap can't: flags that make no sense together.
    pub fn check(&self, given: &ArgMatches) -> Result<(), String> {
        match self {
            Self::Completions(_) => Ok(()),
            Self::Health(args) => args.remote.check(),
            Self::Demo(args) => args.cluster.check(),
            Self::Up(args) => args.cluster.check(),
            Self::ShardServer(args) => args.check(),
            Self::MergeServer(args) => args.check(),
            Self::Load(args) => args.check(given),
            Self::Verify(args) => args.check(given),
            Self::Query(args) => args.check(given),
            // Every other command has the client's flags, and nothing else that can clash.
            _ => match <ClientArgs>::from_arg_matches(given) {
                Ok(client) => client.check(given, false),
                Err(error) => Err(error.to_string()),
            },
        }
    }

    pub async fn run(self, process: &Process) -> Result<()> {
        match self {
            Self::Demo(args) => demo::run(args, process).await,
            Self::Up(args) => serve::up(args, process).await,
            Self::ShardServer(args) => serve::shard_server(args, process).await,
            Self::MergeServer(args) => serve::merge_server(args, process).await,
            Self::Load(args) => load::run(args, &process.stop).await,
            Self::Query(args) => query::run(args, process).await,
            Self::Tables(client) => tables::list(client).await,
            Self::Describe(args) => tables::describe(args).await,
            Self::Alter(args) => alter::run(args).await,
            Self::Define(args) => define::define(args).await,
            Self::Undefine(args) => define::undefine(args).await,
            Self::EstimateRows(args) => estimate::rows(args).await,
            Self::Stats(args) => stats::run(args).await,
            Self::Estimate(args) => estimate::predicate(args).await,
            Self::EstimateJoin(args) => estimate::join(args).await,
            Self::Loads(args) => remove::loads(args).await,
            Self::Unload(args) => remove::unload(args).await,
            Self::Delete(args) => remove::delete(args).await,
            Self::Expire(args) => remove::expire(args).await,
            Self::Export(args) => export::run(args).await,
            Self::Compact(args) => tables::compact(args).await,
            Self::CleanUp(client) => tables::clean_up(client).await,
            Self::Verify(args) => verify::run(args).await,
            Self::Drop(args) => remove::drop(args).await,
            Self::Status(client) => status::run(client).await,
            Self::Health(args) => health::run(args).await,
            Self::Loadtest(args) => loadtest::run(args, process).await,
            Self::Completions(args) => completions::run(args, Cli::command()),
        }
    }

    pub fn stopping(&self) -> Stopping {
        match self {
            Self::Up(_) | Self::ShardServer(_) | Self::MergeServer(_) => {
                Stopping::Within(DRAIN_TIMEOUT)
            }
            Self::Demo(args) if !args.exit => Stopping::Within(DRAIN_TIMEOUT),
            Self::Load(args) if args.follow => Stopping::Within(load::STOP_TIMEOUT),
            // Calls in progress end as they would have, so that the report hides no stall.
            Self::Loadtest(args) => Stopping::Within(args.timeout),
            Self::Query(args) if args.is_prompt() => Stopping::OnlyOnTerminate,
            _ => Stopping::AtOnce,
        }
    }

    pub fn log_level(&self) -> LevelFilter {
        match self {
            Self::Up(_) | Self::ShardServer(_) | Self::MergeServer(_) => LevelFilter::INFO,
            _ => LevelFilter::ERROR,
        }
    }
}
