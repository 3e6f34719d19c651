//! A result as CSV, for HTTP and the command line alike: a header, then bare values.

use quadrat_core::result::Cell;
use quadrat_core::time::Zone;
use quadrat_core::{Column, Error, Result, Value};
use serde_json::Value as Json;

use super::json;

/// A spreadsheet takes text that starts with one of these for a formula.
const FORMULA_STARTS: [char; 6] = ['=', '+', '-', '@', '\t', '\r'];

/// `raw` turns off the guard for spreadsheets.
pub fn result(
    columns: &[Column],
    rows: impl Iterator<Item = Vec<Cell>>,
    zone: &Zone,
    raw: bool,
) -> Result<String> {
    let field = |value| match value {
        Value::Text(text) if !raw && text.starts_with(FORMULA_STARTS) => format!("'{text}"),
        other => bare(other, zone),
    };
    let write = || -> Result<String, Box<dyn std::error::Error>> {
        let mut writer = csv::Writer::from_writer(Vec::new());
        writer
            .write_record(columns.iter().map(|column| field(Value::Text(column.name.clone()))))?;
        for row in rows {
            writer.write_record(row.into_iter().map(|cell| field(cell.value)))?;
        }
        Ok(String::from_utf8(writer.into_inner()?)?)
    };
    write().map_err(|error| Error::Internal(format!("can't write the result as CSV: {error}")))
}

/// A value as JSON spells it, without quotes. NULL is empty.
pub fn bare(value: Value, zone: &Zone) -> String {
    match json::value(value, zone) {
        Json::Null => String::new(),
        Json::String(text) => text,
        other => other.to_string(),
    }
}
