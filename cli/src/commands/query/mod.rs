//! `query`: one statement, a script on standard input, or a prompt.

mod prompt;

use std::io::{BufRead, IsTerminal, Read, stderr, stdin, stdout};
use std::path::PathBuf;

use clap::{ArgMatches, Args, ValueEnum};
use quadrat_core::{Error, Result, invalid};
use quadrat_merge_server::api::render::json;
use quadrat_proto::MAX_QUERY_REQUEST_BYTES;
use quadrat_proto::v1::Value;
use quadrat_proto::v1::value::Kind;

use super::load::{ReadOptions, load_files, progress_bar};
use crate::client::{ClientArgs, Connection};
use crate::flags::typed_flag;
use crate::output::{self, Format, FrameFormat};
use crate::process::Process;
pub use quadrat_sql::parse::Statements;

/// The table that `--file` fills.
const FILE_TABLE: &str = "events";
const ONE_RESULT: &str = "Arrow and Parquet hold one result";

#[derive(Clone, Copy, ValueEnum)]
enum QueryFormat {
    Table,
    Csv,
    Json,
    Arrow,
    Parquet,
}

enum Output {
    Text(Format),
    Frame(FrameFormat),
}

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
    client: ClientArgs<QueryFormat>,
    #[command(flatten, next_help_heading = "With --file")]
    read: ReadOptions,
}

impl QueryArgs {
    pub fn check(&self, given: &ArgMatches) -> Result<(), String> {
        let is_binary = matches!(self.output(), Output::Frame(_));
        match typed_flag::<ReadOptions>(given) {
            Some(flag) if self.files.is_empty() => Err(format!("--{flag} needs --file")),
            _ if is_binary && stdout().is_terminal() => Err(
                "Arrow and Parquet are binary, and would garble the terminal; send the output to \
                 a pipe or a file, as in `> result.parquet`"
                    .into(),
            ),
            _ if is_binary && self.is_prompt() => {
                Err(format!("{ONE_RESULT}, so there is no prompt; give the SQL as an argument"))
            }
            _ => self.client.check(given, !self.files.is_empty()),
        }
    }

    pub fn is_prompt(&self) -> bool {
        self.sql.is_none() && stdin().is_terminal()
    }

    fn output(&self) -> Output {
        match self.client.format {
            QueryFormat::Table => Output::Text(Format::Table),
            QueryFormat::Csv => Output::Text(Format::Csv),
            QueryFormat::Json => Output::Text(Format::Json),
            QueryFormat::Arrow => Output::Frame(FrameFormat::Arrow),
            QueryFormat::Parquet => Output::Frame(FrameFormat::Parquet),
        }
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
        let format = match self.output() {
            Output::Text(format) => format,
            Output::Frame(format) => {
                let (stream, summary) = connection.query_arrow(sql, &self.params).await?;
                return output::print_frame(&stream, &summary, format);
            }
        };
        let result = connection.query(sql, &self.params).await?;
        let has_reader = format == Format::Table && stderr().is_terminal();
        let footer = has_reader.then(|| output::footer(&result));
        output::print_result(result, format, self.raw)?;
        footer.into_iter().for_each(output::note);
        Ok(())
    }
}

pub async fn run(args: QueryArgs, process: &Process) -> Result<()> {
    if args.is_prompt() {
        return prompt::run(&args, process).await;
    }
    let connection = args.connect(process).await?;
    match (&args.sql, args.output()) {
        (Some(sql), _) => args.answer(&connection, sql).await,
        (None, Output::Text(_)) => {
            each_statement(async |sql| args.answer(&connection, &sql).await).await
        }
        (None, Output::Frame(_)) => args.answer(&connection, &only_statement().await?).await,
    }
}

/// Reads all of standard input first, so that a script that is refused writes nothing.
async fn only_statement() -> Result<String> {
    let mut only = None;
    each_statement(async |sql| match only.replace(sql) {
        Some(_) => Err(invalid!("{ONE_RESULT}; run each statement with a command of its own")),
        None => Ok(()),
    })
    .await?;
    only.ok_or_else(|| invalid!("{ONE_RESULT}, and standard input has no statement"))
}

/// Runs each statement of standard input as soon as it has arrived, and stops at the first that fails.
async fn each_statement(mut run: impl AsyncFnMut(String) -> Result<()>) -> Result<()> {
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
            run(sql).await.map_err(at_line)?;
        }
    }
    match statements.finish() {
        Some(sql) => run(sql).await,
        None => Ok(()),
    }
}

fn parameter(text: &str) -> Result<Value> {
    match serde_json::from_str::<serde_json::Value>(text) {
        Ok(value) if !value.is_array() && !value.is_object() => json::parameter(text),
        _ => Ok(Kind::Text(text.to_owned()).into()),
    }
}
