//! `quadrat`: the servers, and the commands that talk to them.
//!
//! A command runs on a thread of its own, so it may block on a terminal or a pipe. The main thread
//! waits for it or for a signal, and cleans up either way.

mod client;
mod commands;
mod output;
mod process;
mod read;
mod servers;

use std::process::ExitCode;

use clap::error::ErrorKind;
use clap::{CommandFactory, FromArgMatches, Parser};
use tracing::level_filters::LevelFilter;

use crate::commands::Command;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Parser)]
#[command(version, about, after_help = "To see it work, run `quadrat demo`.")]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// off, error, warn, info or debug [default: info for servers, error otherwise]
    #[arg(long, global = true, env = "QUADRAT_LOG_LEVEL", value_name = "LEVEL")]
    #[arg(help_heading = "Logs")]
    log_level: Option<LevelFilter>,
}

fn main() -> ExitCode {
    let Cli { command, log_level } = parse_or_exit();
    start_logs(log_level.unwrap_or(command.log_level()));
    match process::run(command) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            output::note(format!("error: {error}"));
            ExitCode::FAILURE
        }
    }
}

/// Wrong usage exits with 2.
fn parse_or_exit() -> Cli {
    let mut definition = Cli::command();
    let matches = definition.get_matches_mut();
    let cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    if let Some((name, given)) = matches.subcommand()
        && let Err(misuse) = cli.command.check(given)
        && let Some(subcommand) = definition.find_subcommand_mut(name)
    {
        subcommand.error(ErrorKind::ArgumentConflict, misuse).exit();
    }
    cli
}

fn start_logs(level: LevelFilter) {
    use tracing_subscriber::filter::Targets;
    use tracing_subscriber::prelude::*;

    // Libraries log every frame at the finer levels.
    let libraries = level.min(LevelFilter::WARN);
    let logs = tracing_subscriber::fmt()
        .with_writer(std::io::stderr)
        .with_target(false)
        .with_max_level(level)
        .log_internal_errors(false);
    logs.finish().with(Targets::new().with_default(libraries).with_target("quadrat", level)).init();
}

#[cfg(test)]
#[test]
fn the_arguments_are_consistent() {
    Cli::command().debug_assert();
}
