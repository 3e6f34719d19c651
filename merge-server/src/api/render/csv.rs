//! A result as CSV, for HTTP and the command line alike: a header, then bare values.

use std::borrow::Borrow;

use quadrat_core::{Error, Result};
use quadrat_proto::v1::value::Kind;
use quadrat_proto::v1::{QueryResponse, Value};
use serde_json::Value as Json;

use super::json;

/// A spreadsheet takes text that starts with one of these for a formula.
const FORMULA_STARTS: [char; 6] = ['=', '+', '-', '@', '\t', '\r'];

/// `raw` turns off the guard for spreadsheets.
pub fn result(
    pages: impl IntoIterator<Item = impl Borrow<QueryResponse>>,
    raw: bool,
) -> Result<String> {
    let text = |text: &str| match !raw && text.starts_with(FORMULA_STARTS) {
        true => format!("'{text}"),
        false => text.to_owned(),
    };
    let field = |value: &Value| match &value.kind {
        None => String::new(),
        Some(Kind::Text(value)) => text(value),
        Some(other) => bare(other),
    };
    let write = || -> Result<String, Box<dyn std::error::Error>> {
        let mut writer = csv::Writer::from_writer(Vec::new());
        for page in pages {
            let QueryResponse { columns, rows, .. } = page.borrow();
            if !columns.is_empty() {
                writer.write_record(columns.iter().map(|column| text(&column.name)))?;
            }
            for row in rows {
                writer.write_record(row.values.iter().map(field))?;
            }
        }
        Ok(String::from_utf8(writer.into_inner()?)?)
    };
    write().map_err(|error| Error::Internal(format!("can't write the result as CSV: {error}")))
}

/// A value with no decoration.
pub fn bare(kind: &Kind) -> String {
    match kind {
        Kind::Integer(number) => number.to_string(),
        Kind::Float(number) => match json::float(*number) {
            Json::String(name) => name,
            number => number.to_string(),
        },
        Kind::Boolean(truth) => truth.to_string(),
        Kind::Text(text) | Kind::Date(text) | Kind::Timestamp(text) => text.clone(),
    }
}
