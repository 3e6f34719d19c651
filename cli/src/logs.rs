//! What goes to standard error: text for people, or a JSON object on each line.

use std::fmt::Display;
use std::sync::OnceLock;

use clap::{Args, ValueEnum};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::output::note;

/// The target of the lines that no `--log-level` silences.
const ALWAYS: &str = "always";

static FORMAT: OnceLock<LogFormat> = OnceLock::new();

#[derive(Args)]
#[command(next_help_heading = "Logs")]
pub struct LogArgs {
    /// off, error, warn, info or debug [default: info for servers, error otherwise]
    #[arg(long, global = true, env = "QUADRAT_LOG_LEVEL", value_name = "LEVEL")]
    log_level: Option<LevelFilter>,
    /// How to write each line of the log
    #[arg(long, global = true, env = "QUADRAT_LOG_FORMAT", value_name = "FORMAT")]
    #[arg(value_enum, default_value = "text")]
    log_format: LogFormat,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

impl LogArgs {
    pub fn start(self, default_level: LevelFilter) {
        let level = self.log_level.unwrap_or(default_level);
        // Libraries log every frame at the finer levels, headers and all.
        let targets = Targets::new().with_default(level.min(LevelFilter::WARN));
        let targets = targets.with_target("quadrat", level).with_target(ALWAYS, LevelFilter::INFO);
        let lines = tracing_subscriber::fmt::layer()
            .with_writer(std::io::stderr)
            .with_target(false)
            .log_internal_errors(false);
        let logs = tracing_subscriber::registry().with(targets);
        match FORMAT.get_or_init(|| self.log_format) {
            LogFormat::Text => logs.with(lines).init(),
            LogFormat::Json => {
                logs.with(lines.json().flatten_event(true).with_span_list(false)).init();
                std::panic::set_hook(Box::new(|panic| tracing::error!(target: ALWAYS, "{panic}")));
            }
        }
    }
}

/// A line that scripts wait for.
pub fn announce(line: impl Display) {
    match FORMAT.get() {
        Some(LogFormat::Json) => tracing::info!(target: ALWAYS, "{line}"),
        _ => note(line),
    }
}

/// Why the command failed.
pub fn last_words(error: impl Display) {
    match FORMAT.get() {
        Some(LogFormat::Json) => tracing::error!(target: ALWAYS, "{error}"),
        _ => note(format!("error: {error}")),
    }
}
