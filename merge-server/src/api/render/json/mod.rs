//! Results and parameters as JSON: the one spelling that HTTP and the command line share.

mod statistics;

use std::collections::HashSet;

use quadrat_core::result::{Accuracy, Cell, QueryResult};
use quadrat_core::time::{Zone, format_date, format_interval};
use quadrat_core::{Column, Result, Value, invalid, shown};
use quadrat_proto::v1::{self, value::Kind};
use quadrat_service::resources::Reservation;
use serde_json::{Value as Json, json};

pub use self::statistics::{join_estimate, statistics};

/// Past this, a reader that holds numbers as doubles would round an integer.
const MAX_SAFE_INTEGER: u64 = 1 << 53;

/// A whole result, on one line. Only one row at a time becomes a tree.
pub fn result(mut result: QueryResult) -> String {
    let (mut rows, mut accuracies) = (String::new(), String::new());
    for row in result.take_rows() {
        append(&mut accuracies, row.iter().map(|cell| accuracy(cell, &result.zone)).collect());
        append(&mut rows, row.into_iter().map(|cell| value(cell.value, &result.zone)).collect());
    }
    let columns = json!(Vec::from_iter(result.columns.iter().map(v1::Column::from)));
    let (complete, warnings, stats) =
        (result.complete, json!(result.warnings), json!(result.stats));
    format!(
        r#"{{"columns":{columns},"rows":[{rows}],"accuracy":[{accuracies}],"complete":{complete},"warnings":{warnings},"stats":{stats}}}"#,
    )
}

/// A list with an object for each row. The names that every row repeats are charged to `memory`.
pub fn objects(
    columns: &[Column],
    rows: impl Iterator<Item = Vec<Cell>>,
    zone: &Zone,
    memory: &Reservation,
) -> Result<String> {
    let names: Vec<_> = columns.iter().map(|column| &column.name).collect();
    let mut seen = HashSet::new();
    if let Some(twin) = names.iter().find(|name| !seen.insert(**name)) {
        return Err(invalid!(
            "two columns are named {}, and an object can hold only one; rename one with AS",
            shown(twin)
        ));
    }
    let (name_bytes, mut list) = (json!(names).to_string().len(), String::new());
    for row in rows {
        memory.grow(name_bytes)?;
        let values = row.into_iter().map(|cell| value(cell.value, zone));
        append(&mut list, names.iter().copied().zip(values).collect());
    }
    list.insert(0, '[');
    list.push(']');
    Ok(list)
}

fn append(list: &mut String, item: Json) {
    if !list.is_empty() {
        list.push(',');
    }
    list.push_str(&item.to_string());
}

/// A number that JSON lacks, or that its readers would round, is a string.
pub fn value(value: Value, zone: &Zone) -> Json {
    match value {
        Value::Null => Json::Null,
        Value::Integer(number) if number.unsigned_abs() <= MAX_SAFE_INTEGER => number.into(),
        Value::Integer(number) => number.to_string().into(),
        Value::Float(f64::INFINITY) => "Infinity".into(),
        Value::Float(f64::NEG_INFINITY) => "-Infinity".into(),
        Value::Float(number) if number.is_nan() => "NaN".into(),
        Value::Float(number) => number.into(),
        Value::Boolean(truth) => truth.into(),
        Value::Text(text) => text.into(),
        Value::Date(days) => format_date(days).into(),
        Value::Timestamp(micros) => zone.format(micros).into(),
        Value::Interval(micros) => format_interval(micros).into(),
    }
}

fn accuracy(cell: &Cell, zone: &Zone) -> Json {
    let kind = kind_name(cell.accuracy);
    match cell.accuracy {
        Accuracy::Exact => Json::Null,
        Accuracy::Estimate { .. } => {
            let [low, high] = cell.ends().map(|end| value(end, zone));
            json!({"kind": kind, "low": low, "high": high})
        }
        _ => json!({ "kind": kind }),
    }
}

pub(super) fn kind_name(accuracy: Accuracy) -> &'static str {
    match accuracy {
        Accuracy::Exact => "exact",
        Accuracy::Estimate { .. } => "estimate",
        Accuracy::LowerBound => "lower_bound",
        Accuracy::UpperBound => "upper_bound",
        Accuracy::Unknown => "unknown",
    }
}

/// A parameter, from the JSON text of a single value.
pub fn parameter(text: &str) -> Result<v1::Value> {
    let kind = match serde_json::from_str(text) {
        Ok(Json::Null) => return Ok(v1::Value::default()),
        Ok(Json::Bool(truth)) => Kind::Boolean(truth),
        Ok(Json::String(text)) => Kind::Text(text),
        Ok(Json::Number(number)) => match (text.trim().parse(), number.as_f64()) {
            (Ok(integer), _) => Kind::Integer(integer),
            (_, Some(float)) if text.contains(['.', 'e', 'E']) => Kind::Float(float),
            _ => {
                return Err(invalid!(
                    "{text} doesn't fit a 64-bit integer; quote it, if it is text"
                ));
            }
        },
        _ => return Err(invalid!("a parameter is a number, a string, true, false or null")),
    };
    Ok(kind.into())
}

#[cfg(test)]
mod tests {
    use quadrat_proto::{from_page, to_cell};

    use super::*;

    #[test]
    fn numbers_that_json_readers_would_change_are_strings() {
        let spelled = |kind: Kind| value(to_cell(kind.into()).value, &Zone::utc()).to_string();
        assert_eq!(spelled(Kind::Integer(-(1 << 53))), "-9007199254740992");
        assert_eq!(spelled(Kind::Integer((1 << 53) + 1)), r#""9007199254740993""#);
        assert_eq!(spelled(Kind::Integer(i64::MIN)), r#""-9223372036854775808""#);
        assert_eq!(spelled(Kind::Float(f64::NAN)), r#""NaN""#);
        assert_eq!(spelled(Kind::Float(f64::NEG_INFINITY)), r#""-Infinity""#);
        assert_eq!(spelled(Kind::Float(0.1)), "0.1");
    }

    #[test]
    fn accuracy_mirrors_the_rows_across_pages() {
        let kind = v1::accuracy::Kind::Estimate.into();
        let accuracy = Some(v1::Accuracy { kind, low: Some(90.0), high: Some(110.0) });
        let page = |value| {
            from_page(v1::QueryResponse {
                columns: vec![v1::Column::default(); 2],
                rows: vec![v1::Row { values: vec![v1::Value::default(), value] }],
                ..Default::default()
            })
        };
        let estimate = v1::Value { kind: Some(Kind::Integer(100)), accuracy };
        let mut both = page(estimate);
        both.batches.extend(page(Kind::Integer(7).into()).batches);
        let text = result(both);
        let read: Json = serde_json::from_str(&text).unwrap();
        assert_eq!(read["rows"], json!([[null, 100], [null, 7]]));
        let interval = json!({"kind": "estimate", "low": 90, "high": 110});
        assert_eq!(read["accuracy"], json!([[null, interval], [null, null]]));
    }

    #[test]
    fn a_parameter_is_never_rounded() {
        assert_eq!(parameter("9223372036854775807"), Ok(Kind::Integer(i64::MAX).into()));
        assert_eq!(parameter("1e3"), Ok(Kind::Float(1000.0).into()));
        for bad in ["9223372036854775808", "-99999999999999999999999", "[1]", "{}"] {
            assert!(parameter(bad).is_err(), "{bad}");
        }
    }
}
