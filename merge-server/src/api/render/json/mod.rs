//! Results and parameters as JSON: the one spelling that HTTP and the command line share.

mod cluster;
mod statistics;
mod tables;

use std::collections::HashSet;

use quadrat_core::{Result, invalid, shown};
use quadrat_service::resources::Reservation;
use serde_json::{Value as Json, json};

pub use self::cluster::status;
pub use self::statistics::{join_estimate, predicate_estimate, statistics};
pub use self::tables::{description, tables};
use quadrat_proto::v1::value::Kind;
use quadrat_proto::v1::{self, accuracy};

/// Past this, a reader that holds numbers as doubles would round an integer.
const MAX_SAFE_INTEGER: u64 = 1 << 53;

/// A whole result, on one line. Only one row at a time becomes a tree.
pub fn result(pages: impl IntoIterator<Item = v1::QueryResponse>) -> String {
    let (mut columns, mut summary) = (Vec::new(), v1::ResultSummary::default());
    let (mut rows, mut accuracies) = (String::new(), String::new());
    for page in pages {
        columns.extend(page.columns.iter().map(column));
        for row in page.rows {
            append(&mut accuracies, row.values.iter().map(accuracy).collect());
            append(&mut rows, row.values.into_iter().map(value).collect());
        }
        summary = page.summary.unwrap_or(summary);
    }
    let stats = summary.stats.unwrap_or_default();
    let stats = json!({
        "version": stats.version,
        "elapsed_ms": stats.elapsed_ms,
        "rows_scanned": stats.rows_scanned,
        "shards": stats.shards,
        "hashes_received": stats.hashes_received,
        "sample": stats.sample,
    });
    format!(
        r#"{{"columns":{},"rows":[{rows}],"accuracy":[{accuracies}],"complete":{},"warnings":{},"stats":{stats}}}"#,
        Json::from(columns),
        summary.complete,
        Json::from(summary.warnings),
    )
}

/// A list with an object for each row. The names that every row repeats are charged to `memory`.
pub fn objects(
    pages: impl IntoIterator<Item = v1::QueryResponse>,
    memory: &Reservation,
) -> Result<String> {
    let (mut names, mut list) = (Vec::new(), String::new());
    for page in pages {
        let mut seen = HashSet::new();
        if let Some(twin) = page.columns.iter().find(|column| !seen.insert(&column.name)) {
            return Err(invalid!(
                "two columns are named {}, and an object can hold only one; rename one with AS",
                shown(&twin.name)
            ));
        }
        names.extend(page.columns.into_iter().map(|column| column.name));
        memory.grow(page.rows.len() * json!(names).to_string().len())?;
        for row in page.rows {
            append(
                &mut list,
                names.iter().cloned().zip(row.values.into_iter().map(value)).collect(),
            );
        }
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

pub fn column(column: &v1::Column) -> Json {
    json!({"name": column.name, "type": column.type_name()})
}

/// gRPC's empty text is JSON's null.
pub fn or_null(text: &str) -> Option<&str> {
    Some(text).filter(|text| !text.is_empty())
}

fn value(value: v1::Value) -> Json {
    match value.kind {
        None => Json::Null,
        Some(Kind::Integer(number)) => integer(number),
        Some(Kind::Float(number)) => float(number),
        Some(Kind::Boolean(truth)) => truth.into(),
        Some(Kind::Text(text) | Kind::Date(text) | Kind::Timestamp(text)) => text.into(),
    }
}

fn integer(number: i64) -> Json {
    if number.unsigned_abs() <= MAX_SAFE_INTEGER {
        number.into()
    } else {
        number.to_string().into()
    }
}

/// A number, or the name of a float that JSON has no number for.
pub fn float(number: f64) -> Json {
    match number {
        f64::INFINITY => "Infinity".into(),
        f64::NEG_INFINITY => "-Infinity".into(),
        _ if number.is_nan() => "NaN".into(),
        _ => number.into(),
    }
}

fn accuracy(value: &v1::Value) -> Json {
    let Some(accuracy) = &value.accuracy else { return Json::Null };
    let end = |end: f64| match value.kind {
        Some(Kind::Integer(_)) if end == (end as i64) as f64 => integer(end as i64),
        _ => float(end),
    };
    match accuracy.kind() {
        accuracy::Kind::Estimate => {
            json!({"kind": "estimate", "low": end(accuracy.low()), "high": end(accuracy.high())})
        }
        accuracy::Kind::LowerBound => json!({"kind": "lower_bound"}),
        accuracy::Kind::UpperBound => json!({"kind": "upper_bound"}),
        accuracy::Kind::Unknown | accuracy::Kind::Unspecified => json!({"kind": "unknown"}),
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
    use super::*;

    #[test]
    fn numbers_that_json_readers_would_change_are_strings() {
        let spelled = |kind: Kind| value(kind.into()).to_string();
        assert_eq!(spelled(Kind::Integer(-(1 << 53))), "-9007199254740992");
        assert_eq!(spelled(Kind::Integer((1 << 53) + 1)), r#""9007199254740993""#);
        assert_eq!(spelled(Kind::Integer(i64::MIN)), r#""-9223372036854775808""#);
        assert_eq!(spelled(Kind::Float(f64::NAN)), r#""NaN""#);
        assert_eq!(spelled(Kind::Float(f64::NEG_INFINITY)), r#""-Infinity""#);
        assert_eq!(spelled(Kind::Float(0.1)), "0.1");
    }

    #[test]
    fn accuracy_mirrors_the_rows_across_pages() {
        let kind = accuracy::Kind::Estimate.into();
        let accuracy = Some(v1::Accuracy { kind, low: Some(90.0), high: Some(110.0) });
        let page = |value| v1::QueryResponse {
            rows: vec![v1::Row { values: vec![v1::Value::default(), value] }],
            ..Default::default()
        };
        let estimate = v1::Value { kind: Some(Kind::Integer(100)), accuracy };
        let text = result([page(estimate), page(Kind::Integer(7).into())]);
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
