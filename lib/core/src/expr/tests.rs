//! Holds the table of functions to what it says of itself.

use std::collections::HashSet;

use super::table::TOPICS;
use super::*;
use crate::time::{DATES, TIMESTAMPS, Zone};

const MANUAL: &str = include_str!("../../../../docs/functions.md");

fn manual_line(entry: &Entry) -> String {
    let usage = Vec::from_iter(entry.usage.iter().map(|usage| format!("`{usage}`")));
    let is_shown = |name: &&&str| entry.usage.iter().any(|it| it.starts_with(&format!("{name}(")));
    let others = entry.names[1..].iter().filter(|name| !is_shown(name));
    let others = Vec::from_iter(others.map(|name| format!("`{name}`")));
    let also =
        if others.is_empty() { String::new() } else { format!(". Also {}", others.join(", ")) };
    format!("| {} | {}{also} |", usage.join(", "), entry.meaning)
}

#[test]
fn the_manual_has_each_entry_and_no_other() {
    for (topic, entries) in TOPICS {
        let (_, section) = MANUAL.split_once(&format!("\n## {topic}\n")).expect(topic);
        let table = section.lines().skip_while(|line| *line != "| Function | Gives |").skip(2);
        let listed = Vec::from_iter(table.take_while(|line| !line.is_empty())).join("\n");
        let expected = Vec::from_iter(entries.iter().map(manual_line)).join("\n");
        assert!(listed == expected, "under {topic}, docs/functions.md should list:\n{expected}");
    }
    assert_eq!(MANUAL.matches("| Function | Gives |").count(), TOPICS.len());
}

#[test]
fn a_name_and_a_signature_tell_a_shard_which_entry_is_meant() {
    let mut seen = HashSet::new();
    for entry in Entry::all() {
        for name in entry.names {
            assert!(seen.insert((name, entry.takes)), "{name} is there twice");
        }
    }
}

fn awkward(takes: Takes, is_other_type: bool) -> (DataType, Vec<Value>) {
    let integers = [0, 1, -1, 3, -19, 2_000_000, i64::MAX, i64::MIN].map(Value::Integer);
    let floats = [0.0, 1.0, -0.5, 1e9, f64::MAX, f64::NEG_INFINITY, f64::NAN].map(Value::Float);
    let texts = ["", "é", "aéa\\", "//[@:?#", "{\"a\":[\"\\ud800\"]}", "9999-12-31 23:59:60"];
    let (data_type, values) = match (takes, is_other_type) {
        (Takes::Integer, _) | (Takes::Number | Takes::Alike, true) => {
            (DataType::Integer, integers.to_vec())
        }
        (Takes::Float | Takes::Number, _) => (DataType::Float, floats.into()),
        (Takes::Time, true) => {
            (DataType::Date, [*DATES.start(), *DATES.end()].map(Value::Date).into())
        }
        (Takes::Time | Takes::Instant, _) => {
            let ends = [*TIMESTAMPS.start(), *TIMESTAMPS.end()];
            (DataType::Timestamp, ends.map(Value::Timestamp).into())
        }
        _ => (DataType::Text, texts.map(|text| Value::Text(text.into())).into()),
    };
    (data_type, [values, vec![Value::Null]].concat())
}

/// Runs a kernel on every combination of awkward values. `None` if it refuses the constant.
fn on_awkward_values(entry: &'static Entry, constant: &str, is_other_type: bool) -> Option<Vector> {
    let Body::Kernel(gives, _) = entry.body else { return None };
    let function = Scalar::new(entry, &[constant]).ok()?;
    let inputs = Vec::from_iter(entry.takes.iter().map(|takes| match takes {
        Takes::Constant => (DataType::Text, vec![Value::Text(constant.into())]),
        _ => awkward(*takes, is_other_type),
    }));
    let combinations = |of: &[(DataType, Vec<Value>)]| of.iter().map(|it| it.1.len()).product();
    let rows: usize = combinations(&inputs);
    let input = |position: usize| {
        let ((data_type, values), run) = (&inputs[position], combinations(&inputs[..position]));
        Vector::from_values(*data_type, (0..rows).map(|row| &values[row / run % values.len()]))
    };
    let columns = inputs.iter().enumerate().map(|(position, it)| Expr::column(position, it.0));
    let call =
        Expr::call(Function::Scalar(function), columns.collect(), gives.unwrap_or(inputs[0].0));
    Some(evaluate(&call, &input, rows, &Zone::named("America/Havana").unwrap()))
}

#[test]
fn no_kernel_panics_and_only_those_fail_that_say_so() {
    let constants = [
        "Pacific/Kiritimati",
        "YYYY-MM-DD HH24:MI:SS Day",
        "%Y %A",
        "$.a[0]",
        "(é)|g*",
        "FM$9,990.09",
    ];
    for entry in Entry::all().filter(|entry| matches!(entry.body, Body::Kernel(..))) {
        let cases = constants.iter().flat_map(|it| [(it, false), (it, true)]);
        let results = Vec::from_iter(cases.filter_map(|it| on_awkward_values(entry, it.0, it.1)));
        assert!(!results.is_empty(), "{} took none of the constants", entry.name());
        for failure in results.iter().filter_map(|result| result.check().err()) {
            let is_foreseen = entry.can_fail && !failure.to_string().contains("wrong types");
            assert!(is_foreseen, "{}: {failure}", entry.name());
        }
    }
}
