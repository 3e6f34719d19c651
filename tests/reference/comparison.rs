//! Holds a JSON result against the reference's rows.

use base64::prelude::{BASE64_STANDARD, Engine};
use datasketches::theta::CompactThetaSketch;
use serde_json::Value as Json;

use super::Value;
use super::cell::{Cell, Fit, Mark};

/// Says where `result` first departs from `expected`, if it does.
pub fn differences(expected: &[Vec<Cell>], result: &Json) -> Option<String> {
    let rows = result["rows"].as_array().unwrap();
    for (number, (expected, row)) in expected.iter().zip(rows).enumerate() {
        let accuracy = &result["accuracy"][number];
        let agrees = |(column, cell): (usize, &Cell)| {
            fits(cell, &row[column]) && is_marked_rightly(cell, &row[column], &accuracy[column])
        };
        if row.as_array().unwrap().len() != expected.len()
            || !expected.iter().enumerate().all(agrees)
        {
            let expected = expected.iter().map(Cell::to_string).collect::<Vec<_>>().join(", ");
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
        Value::AllOthers => actual == "All others",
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

fn fits(expected: &Cell, actual: &Json) -> bool {
    match &expected.fit {
        Fit::Equal => is_value(&expected.value, actual),
        Fit::Within(range) => actual.as_f64().is_some_and(|actual| range.contains(&actual)),
        Fit::Sketch(hashes, threshold) => {
            let bytes = actual.as_str().and_then(|text| BASE64_STANDARD.decode(text).ok());
            let sketch = bytes.and_then(|bytes| CompactThetaSketch::deserialize(&bytes).ok());
            sketch.is_some_and(|sketch| {
                let theirs = sketch.iter().map(|entry| entry.hash());
                sketch.theta64() == *threshold && theirs.eq(hashes.iter().copied())
            })
        }
    }
}

/// An inexact number has an interval around it, or says that it has none.
fn is_marked_rightly(expected: &Cell, actual: &Json, accuracy: &Json) -> bool {
    let ends = [&accuracy["low"], actual, &accuracy["high"]].map(Json::as_f64);
    let kind = accuracy["kind"].as_str();
    if kind == Some("estimate") && !ends.iter().flatten().is_sorted() {
        return false;
    }
    match expected.mark {
        // Whether a NULL is certain is no part of the rules.
        _ if expected.value.is_null() && !expected.is_exact() => true,
        Mark::Exact => accuracy.is_null(),
        Mark::Estimate => kind == Some("estimate"),
        Mark::LowerBound => kind == Some("lower_bound"),
        Mark::UpperBound => kind == Some("upper_bound"),
        Mark::Unknown => kind == Some("unknown"),
        Mark::Inexact => kind.is_some(),
    }
}
