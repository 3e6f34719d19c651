//! `query`: one statement, a script on standard input, or a prompt.

mod prompt;
mod statements;

use std::io::{BufRead, IsTerminal, Read, stderr, stdin};
use std::path::PathBuf;

use clap::{ArgMatches, Args};
use quadrat_core::{Error, Result, invalid};
use quadrat_merge_server::api::render::json;
use quadrat_proto::MAX_QUERY_REQUEST_BYTES;
use quadrat_proto::v1::Value;
use quadrat_proto::v1::value::Kind;

pub use self::statements::Statements;
use super::load::{ReadOptions, load_files, progress_bar};
use crate::client::{ClientArgs, Connection};
use crate::flags::typed_flag;
use crate::output::{self, Format};
use crate::process::Process;

/// The table that `--file` fills.
const FILE_TABLE: &str = "events";

#[derive(Args)]
pub struct QueryArgs {
    /// One statement. Without it, statements that end with `;` are read from standard input
    sql: Option<String>,
    /// The value of $1, then of $2, and so on: JSON such as 42 or '"42"', or else text
    #[arg(long = "param", value_name = "VALUE", value_parser = parameter)]
    #[arg(allow_negative_numbers = true)]
    params: Vec<Value>,
    /// In CSV, leave text as it is, even if a spreadsheet would run it
    #[arg(long)]
    raw: bool,
    /// Query this file as the table `events`, in a throw-away cluster; may be repeated
    #[arg(long = "file", value_name = "FILE", conflicts_with = "data", requires = "actor")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    client: ClientArgs,
    #[command(flatten, next_help_heading = "With --file")]
    read: ReadOptions,
}

impl QueryArgs {
    pub fn check(&self, given: &ArgMatches) -> Result<(), String> {
        match typed_flag::<ReadOptions>(given) {
            Some(flag) if self.files.is_empty() => Err(format!("--{flag} needs --file")),
            _ => self.client.check(given, !self.files.is_empty()),
        }
    }

    pub fn is_prompt(&self) -> bool {
        self.sql.is_none() && stdin().is_terminal()
    }

    async fn connect(&self, process: &Process) -> Result<Connection> {
        if self.files.is_empty() {
            return self.client.connect_indexed().await;
        }
        let connection = self.client.connect_on(&process.throw_away_folder()?).await?;
        load_files(&connection, FILE_TABLE, &self.files, &self.read, progress_bar()).await?;
        Ok(connection)
    }

    /// Runs one statement, and prints its result.
    async fn answer(&self, connection: &Connection, sql: &str) -> Result<()> {
        let result = connection.query(sql, &self.params).await?;
        let has_reader = self.client.format == Format::Table && stderr().is_terminal();
        let footer = has_reader.then(|| output::footer(&result));
        output::print_result(result, self.client.format, self.raw)?;
        footer.into_iter().for_each(output::note);
        Ok(())
    }
}

pub async fn run(args: QueryArgs, process: &Process) -> Result<()> {
    if args.is_prompt() {
        return prompt::run(&args, process).await;
    }
    let connection = args.connect(process).await?;
    match &args.sql {
        Some(sql) => args.answer(&connection, sql).await,
        None => run_script(&args, &connection).await,
    }
}

/// Runs each statement as soon as it has arrived, and stops at the first that fails.
async fn run_script(args: &QueryArgs, connection: &Connection) -> Result<()> {
    let mut statements = Statements::default();
    let mut line = String::new();
    for number in 1.. {
        line.clear();
        let at_line = |error: Error| error.context(format!("line {number} of standard input"));
        let mut input = stdin().lock().take(MAX_QUERY_REQUEST_BYTES as u64 + 1);
        if input.read_line(&mut line).map_err(|error| at_line(error.into()))? == 0 {
            break;
        }
        if statements.pending_bytes() + line.len() > MAX_QUERY_REQUEST_BYTES {
            let limit_mib = MAX_QUERY_REQUEST_BYTES >> 20;
            return Err(at_line(invalid!("the statement is over the limit of {limit_mib} MiB")));
        }
        for sql in statements.push(&line) {
            args.answer(connection, &sql).await.map_err(at_line)?;
        }
    }
    match statements.finish() {
        Some(sql) => args.answer(connection, &sql).await,
        None => Ok(()),
    }
}

fn parameter(text: &str) -> Result<Value> {
    match serde_json::from_str::<serde_json::Value>(text) {
        Ok(value) if !value.is_array() && !value.is_object() => json::parameter(text),
        _ => Ok(Kind::Text(text.to_owned()).into()),
    }
}
