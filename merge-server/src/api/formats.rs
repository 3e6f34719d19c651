//! How a result is spelled over HTTP: `?format=`, and its options.
//!
//! Objects and CSV hold bare values. What the usual JSON says beside them goes in headers, and on
//! request in columns of bounds, so that no estimate has to pass for exact. Arrow has the same headers.

use axum::http::{HeaderMap, HeaderValue, header};
use quadrat_core::result::{Cell, QueryResult};
use quadrat_core::{Column, Result, invalid, shown};
use quadrat_service::resources::Reservation;

use super::render::{arrow, csv, json};

/// Proxies refuse a reply whose headers pass 4 KiB.
const MAX_WARNINGS: usize = 5;
const MAX_WARNING_BYTES: usize = 500;

#[derive(Clone, Copy, Default, PartialEq)]
enum Spelling {
    #[default]
    Json,
    Objects,
    Csv,
    Arrow,
}

#[derive(Clone, Copy, Default)]
pub struct Format {
    spelling: Spelling,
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
                ("format", "json") => format.spelling = Spelling::Json,
                ("format", "objects") => format.spelling = Spelling::Objects,
                ("format", "csv") => format.spelling = Spelling::Csv,
                ("format", "arrow") => format.spelling = Spelling::Arrow,
                ("format", other) => {
                    let other = shown(other);
                    return Err(invalid!(
                        "no format {other}; there are `json`, `objects`, `csv` and `arrow`"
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
        if format.bounds && !matches!(format.spelling, Spelling::Objects | Spelling::Csv) {
            return Err(invalid!("`bounds` needs `format=objects` or `format=csv`"));
        }
        if format.raw && format.spelling != Spelling::Csv {
            return Err(invalid!("`raw` needs `format=csv`"));
        }
        Ok(format)
    }

    /// `memory` already holds the result, and grows by what the format adds to it.
    pub fn spell(
        self,
        mut result: QueryResult,
        memory: &Reservation,
    ) -> Result<(HeaderMap, Vec<u8>)> {
        let content_type = match self.spelling {
            Spelling::Json | Spelling::Objects => "application/json",
            Spelling::Csv => "text/csv; charset=utf-8",
            Spelling::Arrow => arrow::MEDIA_TYPE,
        };
        let mut headers = HeaderMap::new();
        headers.insert(header::CONTENT_TYPE, HeaderValue::from_static(content_type));
        if self.spelling == Spelling::Json {
            return Ok((headers, json::result(result).into()));
        }

        let truth = |truth| HeaderValue::from_static(if truth { "true" } else { "false" });
        // Without a shard, even a result with no measure in it may lack rows.
        headers.insert("quadrat-exact", truth(result.is_exact() && result.complete));
        headers.insert("quadrat-complete", truth(result.complete));
        for warning in result.warnings.iter().take(MAX_WARNINGS) {
            headers.append("quadrat-warning", header_text(warning));
        }
        if self.spelling == Spelling::Arrow {
            return Ok((headers, arrow::result(result, memory)?));
        }

        let bounded = if self.bounds { add_bound_columns(&mut result.columns) } else { Vec::new() };
        let rows = result.take_rows().map(|mut row| {
            bounded.iter().for_each(|at| row.extend(row[*at].ends().map(Cell::exact)));
            row
        });
        let text = match self.spelling {
            Spelling::Csv => csv::result(&result.columns, rows, &result.zone, self.raw)?,
            _ => json::objects(&result.columns, rows, &result.zone, memory)?,
        };
        Ok((headers, text.into()))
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

/// Adds `NAME_low` and `NAME_high` for each column of numbers, and gives the positions of those.
fn add_bound_columns(columns: &mut Vec<Column>) -> Vec<usize> {
    let numbers =
        Vec::from_iter((0..columns.len()).filter(|at| columns[*at].data_type.is_number()));
    for at in &numbers {
        let Column { name, data_type } = columns[*at].clone();
        columns
            .extend(["low", "high"].map(|end| Column { name: format!("{name}_{end}"), data_type }));
    }
    numbers
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_warning_stays_one_short_header() {
        assert_eq!(header_text("`é`\r\nSet-Cookie: a"), r"`\u{e9}`\r\nSet-Cookie: a");
        assert_eq!(header_text(&"€".repeat(9000)).len(), MAX_WARNING_BYTES);
    }
}
