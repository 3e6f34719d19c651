//! The interactive prompt. Ctrl-C drops the statement being typed or run; Ctrl-D leaves.

use quadrat_core::{Error, Result};
use rustyline::config::Behavior;
use rustyline::error::ReadlineError;
use rustyline::{Config, DefaultEditor};

use super::QueryArgs;
use super::Statements;
use crate::output::note;
use crate::process::{Process, interrupted};

pub async fn run(args: &QueryArgs, process: &Process) -> Result<()> {
    let connection = unless_interrupted(args.connect(process)).await?;
    // The terminal itself, so that the prompt stays out of redirected results.
    let config = Config::builder().behavior(Behavior::PreferTerm).build();
    let mut editor = DefaultEditor::with_config(config).map_err(unreadable)?;
    note("End a statement with `;`. Ctrl-C cancels it, and Ctrl-D leaves.");

    let mut statements = Statements::default();
    loop {
        let prompt = if statements.is_open() { "     ... " } else { "quadrat> " };
        let line = match editor.readline(prompt) {
            Ok(line) => line,
            Err(ReadlineError::Interrupted) => {
                statements = Statements::default();
                continue;
            }
            Err(ReadlineError::Eof) => break,
            Err(error) => return Err(unreadable(error)),
        };
        if !statements.is_open() && matches!(line.trim_end_matches([';', ' ']), "exit" | "quit") {
            break;
        }
        for sql in statements.push(&(line + "\n")) {
            editor.add_history_entry(format!("{sql};")).map_err(unreadable)?;
            if let Err(error) = unless_interrupted(args.answer(&connection, &sql)).await {
                note(format!("error: {error}"));
                break;
            }
        }
    }
    if statements.is_open() {
        note("warning: the last statement had no `;`, and was not run");
    }
    Ok(())
}

async fn unless_interrupted<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::select! {
        outcome = work => outcome,
        _ = tokio::signal::ctrl_c() => Err(interrupted()),
    }
}

fn unreadable(error: ReadlineError) -> Error {
    Error::Unavailable(format!("can't read from the terminal: {error}"))
}
