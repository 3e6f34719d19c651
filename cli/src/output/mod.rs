//! All that a command prints. Results go to standard output and the rest to standard error, and
//! neither lets a value drive the terminal.

mod frame;
mod table;

use std::fmt::Display;
use std::io::{ErrorKind, IsTerminal, Write, stderr, stdout};

use clap::ValueEnum;
use quadrat_core::{Error, Result};
use quadrat_merge_server::api::render::{csv, json};
use quadrat_proto::from_page;
use quadrat_proto::v1::value::Kind;
use quadrat_proto::v1::{Column, QueryResponse, Row, Value};
use serde_json::Value as Json;

pub use self::frame::{FrameFormat, print_frame};
pub use self::table::{counted, footer, grouped};

#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub enum Format {
    #[default]
    Table,
    Csv,
    Json,
}

/// Writes to standard output.
pub fn print(text: &str) -> Result<()> {
    match stdout().is_terminal() {
        true => print_bytes(escape(text, &['\n']).as_bytes()),
        false => print_bytes(text.as_bytes()),
    }
}

/// A reader that has seen enough and gone, as `head` does, is no error.
fn print_bytes(bytes: &[u8]) -> Result<()> {
    let mut out = stdout().lock();
    match out.write_all(bytes).and_then(|()| out.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(Error::from(error).context("can't write to standard output"))
        }
        _ => Ok(()),
    }
}

/// Writes a line to standard error, which is the last place to report that it couldn't.
pub fn note(message: impl Display) {
    _ = stderr().write_all((escape(&message.to_string(), &['\n']) + "\n").as_bytes());
}

fn note_warnings(warnings: &[String]) {
    warnings.iter().for_each(|warning| note(format!("warning: {warning}")));
}

/// Spells out the characters that move the cursor or turn the text around, but for those in
/// `kept`. The spellings are JSON's, so JSON keeps its meaning.
fn escape(text: &str, kept: &[char]) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        let turns_text = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        match character {
            _ if !(character.is_control() || turns_text) || kept.contains(&character) => {
                escaped.push(character);
            }
            '\n' | '\r' | '\t' => escaped.extend(character.escape_default()),
            _ => escaped.push_str(&format!("\\u{:04x}", u32::from(character))),
        }
    }
    escaped
}

/// Prints a query's result, which is one whole page. `raw` turns off CSV's guard for spreadsheets.
pub fn print_result(result: QueryResponse, format: Format, raw: bool) -> Result<()> {
    let mut result = from_page(result);
    if format == Format::Json {
        return print(&(json::result(result) + "\n"));
    }
    let (is_exact, rows) = (result.is_exact(), result.take_rows());
    print(&match format {
        Format::Csv => csv::result(&result.columns, rows, &result.zone, raw)?,
        _ => table::render(&result.columns, &Vec::from_iter(rows)),
    })?;
    note_warnings(&result.warnings);
    if format == Format::Csv && !is_exact {
        note("note: some of these numbers are estimates; --format json gives their intervals");
    }
    Ok(())
}

/// Prints `report` as JSON. The other formats get a row of `fields` for each of `records`.
pub fn print_report(
    format: Format,
    report: &Json,
    fields: &[&str],
    records: &[Json],
) -> Result<()> {
    if format == Format::Json {
        return print(&format!("{report}\n"));
    }
    let cell = |value: &Json| match value {
        Json::String(text) => Kind::Text(text.clone()),
        Json::Bool(truth) => Kind::Boolean(*truth),
        Json::Number(number) if number.is_f64() => Kind::Float(number.as_f64().unwrap_or(0.0)),
        other => other.as_i64().map_or(Kind::Text(String::new()), Kind::Integer),
    };
    let row = |record: &Json| Row {
        values: fields.iter().map(|field| Value::from(cell(&record[field]))).collect(),
    };
    let column = |field: &&str| Column { name: (*field).to_owned(), ..Column::default() };
    let columns = fields.iter().map(column).collect();
    let rows = records.iter().map(row).collect();
    print_result(QueryResponse { columns, rows, summary: None }, format, false)
}

/// Prints a sentence for people. The other formats get `report`, whose fields make one row.
pub fn print_outcome(format: Format, sentence: &str, report: &Json) -> Result<()> {
    if format == Format::Table {
        return print(&(escape(sentence, &[]) + "\n"));
    }
    let fields = report.as_object().into_iter().flatten().map(|(field, _)| field.as_str());
    print_report(format, report, &fields.collect::<Vec<_>>(), std::slice::from_ref(report))
}

/// gRPC's empty text is JSON's null.
pub fn or_null(text: &str) -> Option<&str> {
    Some(text).filter(|text| !text.is_empty())
}

/// The records in one of a report's lists.
pub fn records(list: &Json) -> &[Json] {
    list.as_array().map_or(&[], Vec::as_slice)
}

#[cfg(test)]
#[test]
fn escaping_disarms_text_and_keeps_the_meaning_of_json() {
    let text = "\u{1b}[2J\u{9b}\u{7f}\u{202e}é\r\n";
    assert_eq!(escape(text, &[]), r"\u001b[2J\u009b\u007f\u202eé\r\n");
    let json = escape(&Json::from(text).to_string(), &[]);
    assert_eq!(serde_json::from_str::<String>(&json).unwrap(), text);
}
