mod arrow;
mod ids;
mod json;
mod text;

use arrow_array::RecordBatch;
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use quadrat_core::{Column, DataType, Error, LoadOption, Result};

use super::Options;

/// Spells an option much as the command line does.
pub fn flag(option: LoadOption, value: Option<&str>) -> String {
    match value {
        None => format!("--{}", option.name()),
        Some(pattern) if pattern.contains('%') => format!("--{} '{pattern}'", option.name()),
        Some(value) => format!("--{} {value}", option.name()),
    }
}

pub fn worded(error: Error) -> String {
    error.spelled(flag).to_string()
}

fn v(data_type: DataType) -> Vec<Column> {
    vec![Column { name: "v".into(), data_type }]
}

/// Options for a column `v` whose type the user named.
fn named(data_type: DataType) -> Options {
    Options { types: v(data_type), ..Options::default() }
}

fn existing(data_type: DataType) -> Options {
    Options { existing: v(data_type), ..Options::default() }
}

fn as_time() -> Options {
    Options { time: Some("V".into()), ..Options::default() }
}

/// A column's type and values, as Arrow prints them.
fn printed(batch: &RecordBatch, name: &str) -> String {
    let array = batch.column_by_name(name).unwrap();
    let formatter = ArrayFormatter::try_new(array, &FormatOptions::new().with_null("∅")).unwrap();
    let values = Vec::from_iter((0..array.len()).map(|row| formatter.value(row).to_string()));
    format!("{}: {}", DataType::from_arrow(array.data_type()).unwrap(), values.join("|"))
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(outcome: Result<T>, parts: &[&str]) {
    let message = worded(outcome.unwrap_err());
    for part in parts {
        assert!(message.contains(part), "no {part:?} in {message:?}");
    }
}
