//! How a result is spelled over HTTP: `?format=`, and its options.
//!
//! Objects and CSV hold bare values. What the usual JSON says beside them goes in headers, and on
//! request in columns of bounds, so that no estimate has to pass for exact.

use axum::http::{HeaderMap, HeaderValue, header};
use quadrat_core::{Result, invalid, shown};
use quadrat_proto::v1::value::Kind;
use quadrat_proto::v1::{self, accuracy};
use quadrat_service::resources::Reservation;

use super::render::{csv, json};

/// Proxies refuse a reply whose headers pass 4 KiB.
const MAX_WARNINGS: usize = 5;
const MAX_WARNING_BYTES: usize = 500;

#[derive(Clone, Copy, Default, PartialEq)]
enum Shape {
    #[default]
    Json,
    Objects,
    Csv,
}

#[derive(Clone, Copy, Default)]
pub struct Format {
    shape: Shape,
    bounds: bool,
    raw: bool,
}

impl Format {
    /// Reads the options in a URL.
    pub fn parse(options: &[(String, String)]) -> Result<Self> {
        let mut format = Self::default();
        for (at, (option, value)) in options.iter().enumerate() {
            let switch = || {
                value
                    .parse()
                    .map_err(|_| invalid!("`{option}` is true or false, not {}", shown(value)))
            };
            match (&**option, &**value) {
                ("format", "json") => format.shape = Shape::Json,
                ("format", "objects") => format.shape = Shape::Objects,
                ("format", "csv") => format.shape = Shape::Csv,
                ("format", other) => {
                    let other = shown(other);
                    return Err(invalid!(
                        "no format {other}; there are `json`, `objects` and `csv`"
                    ));
                }
                ("bounds", _) => format.bounds = switch()?,
                ("raw", _) => format.raw = switch()?,
                (other, _) => {
                    let other = shown(other);
                    return Err(invalid!(
                        "no option {other}; there are `format`, `bounds` and `raw`"
                    ));
                }
            }
            if options[..at].iter().any(|(earlier, _)| earlier == option) {
                return Err(invalid!("the URL gives `{option}` twice; give it once"));
            }
        }
        if format.bounds && format.shape == Shape::Json {
            return Err(invalid!("`bounds` needs `format=objects` or `format=csv`"));
        }
        if format.raw && format.shape != Shape::Csv {
            return Err(invalid!("`raw` needs `format=csv`"));
        }
        Ok(format)
    }

    /// `memory` already holds the result, and grows by what the format adds to it.
    pub fn spell(
        self,
        pages: impl Iterator<Item = v1::QueryResponse>,
        memory: &Reservation,
    ) -> Result<(HeaderMap, String)> {
        let content_type = match self.shape {
            Shape::Json | Shape::Objects => "application/json",
            Shape::Csv => "text/csv; charset=utf-8",
        };
        let mut headers = HeaderMap::new();
        headers.insert(header::CONTENT_TYPE, HeaderValue::from_static(content_type));
        if self.shape == Shape::Json {
            return Ok((headers, json::result(pages)));
        }

        let (mut exact, mut summary) = (true, v1::ResultSummary::default());
        let mut bounds = self.bounds.then(Bounds::default);
        let pages = pages.map(|mut page| {
            exact &= page.rows.iter().flat_map(|row| &row.values).all(|it| it.accuracy.is_none());
            summary = page.summary.take().unwrap_or_default();
            if let Some(bounds) = &mut bounds {
                bounds.add_to(&mut page);
            }
            page
        });
        let text = match self.shape {
            Shape::Csv => csv::result(pages, self.raw)?,
            _ => json::objects(pages, memory)?,
        };
        let truth = |truth| HeaderValue::from_static(if truth { "true" } else { "false" });
        // Without a shard, even a result with no measure in it may lack rows.
        headers.insert("quadrat-exact", truth(exact && summary.complete));
        headers.insert("quadrat-complete", truth(summary.complete));
        for warning in summary.warnings.iter().take(MAX_WARNINGS) {
            headers.append("quadrat-warning", header_text(warning));
        }
        Ok((headers, text))
    }
}

/// Spells out all that isn't printable ASCII, since a warning may quote the query.
fn header_text(text: &str) -> HeaderValue {
    let mut ascii = String::new();
    for character in text.chars().take(MAX_WARNING_BYTES) {
        match character {
            ' '..='~' => ascii.push(character),
            _ => ascii.extend(character.escape_default()),
        }
    }
    ascii.truncate(MAX_WARNING_BYTES);
    HeaderValue::try_from(ascii).expect("printable ASCII is a header's value")
}

/// Adds `NAME_low` and `NAME_high` for each column of numbers, after the query's own columns.
#[derive(Default)]
struct Bounds {
    positions: Vec<usize>,
}

impl Bounds {
    fn add_to(&mut self, page: &mut v1::QueryResponse) {
        for at in 0..page.columns.len() {
            let column = page.columns[at].clone();
            if column.data_type().is_some_and(|data_type| data_type.is_number()) {
                self.positions.push(at);
                page.columns.extend(["low", "high"].map(|end| v1::Column {
                    name: format!("{}_{end}", column.name),
                    r#type: column.r#type,
                }));
            }
        }
        for row in &mut page.rows {
            for &at in &self.positions {
                let ends = ends(&row.values[at]);
                row.values.extend(ends.map(|kind| v1::Value { kind, accuracy: None }));
            }
        }
    }
}

/// An end that isn't known is NULL.
fn ends(value: &v1::Value) -> [Option<Kind>; 2] {
    let itself = || value.kind.clone();
    let Some(accuracy) = &value.accuracy else { return [itself(), itself()] };
    let end = |end: f64| match value.kind {
        Some(Kind::Integer(_)) if end == (end as i64) as f64 => Kind::Integer(end as i64),
        _ => Kind::Float(end),
    };
    match accuracy.kind() {
        accuracy::Kind::Estimate => [accuracy.low.map(end), accuracy.high.map(end)],
        accuracy::Kind::LowerBound => [itself(), None],
        accuracy::Kind::UpperBound => [None, itself()],
        accuracy::Kind::Unknown | accuracy::Kind::Unspecified => [None, None],
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bound_is_given_only_where_it_is_known() {
        let five = || Some(Kind::Integer(5));
        let ends_of = |kind: accuracy::Kind| {
            let accuracy = v1::Accuracy { kind: kind.into(), low: Some(4.0), high: Some(6.5) };
            ends(&v1::Value { kind: five(), accuracy: Some(accuracy) })
        };
        let interval = [Some(Kind::Integer(4)), Some(Kind::Float(6.5))];
        assert_eq!(ends_of(accuracy::Kind::Estimate), interval);
        assert_eq!(ends_of(accuracy::Kind::LowerBound), [five(), None]);
        assert_eq!(ends_of(accuracy::Kind::UpperBound), [None, five()]);
        assert_eq!(ends_of(accuracy::Kind::Unknown), [None, None]);
    }

    #[test]
    fn a_warning_stays_one_short_header() {
        assert_eq!(header_text("`é`\r\nSet-Cookie: a"), r"`\u{e9}`\r\nSet-Cookie: a");
        assert_eq!(header_text(&"€".repeat(9000)).len(), MAX_WARNING_BYTES);
    }
}
