//! Holds a JSON result against the reference's rows.

use serde_json::Value as Json;

use super::{Cell, Value};

/// Says where `result` first departs from `expected`, if it does.
pub fn differences(expected: &[Vec<Cell>], result: &Json) -> Option<String> {
    let rows = result["rows"].as_array().unwrap();
    for (number, (expected, row)) in expected.iter().zip(rows).enumerate() {
        let accuracy = &result["accuracy"][number];
        let agrees = |(column, cell): (usize, &Cell)| {
            is_value(&cell.value, &row[column]) && is_marked_rightly(cell, &accuracy[column])
        };
        if row.as_array().unwrap().len() != expected.len()
            || !expected.iter().enumerate().all(agrees)
        {
            let show = |cell: &Cell| format!("{}{}", if cell.exact { "" } else { "~" }, cell.value);
            let expected = expected.iter().map(show).collect::<Vec<_>>().join(", ");
            return Some(format!(
                "row {number}: expected [{expected}], got {row} with accuracy {accuracy}"
            ));
        }
    }
    (rows.len() != expected.len())
        .then(|| format!("expected {} rows, got {}", expected.len(), rows.len()))
}

fn is_value(expected: &Value, actual: &Json) -> bool {
    let quoted = || actual.as_str().unwrap_or_default();
    match *expected {
        Value::Null => actual.is_null(),
        Value::Boolean(truth) => *actual == truth,
        Value::Text(ref text) => actual == text,
        Value::Date(_) => format!("'{}'", quoted()) == expected.to_string(),
        Value::Timestamp(micros) => {
            quoted().parse().is_ok_and(|at: jiff::Timestamp| at.as_microsecond() == micros)
        }
        Value::Integer(integer) if integer.unsigned_abs() > 1 << 53 => {
            quoted() == integer.to_string()
        }
        Value::Integer(integer) => actual.as_f64() == Some(integer as f64),
        Value::Float(float) if !float.is_finite() => {
            quoted() == float.to_string().replace("inf", "Infinity")
        }
        // Sums may be added up in any order.
        Value::Float(float) => actual
            .as_f64()
            .is_some_and(|actual| (actual - float).abs() <= 1e-6 + 1e-10 * float.abs()),
    }
}

/// An inexact number has an interval around it, or says that it has none.
fn is_marked_rightly(expected: &Cell, accuracy: &Json) -> bool {
    if expected.exact {
        return accuracy.is_null();
    }
    match (&expected.value, accuracy["low"].as_f64(), accuracy["high"].as_f64()) {
        (Value::Null, ..) => true,
        (value, Some(low), Some(high)) => {
            accuracy["kind"] == "estimate" && (low..=high).contains(&value.number())
        }
        // A divisor's interval may reach zero.
        (Value::Float(_), ..) => accuracy["kind"] == "unknown",
        _ => false,
    }
}
