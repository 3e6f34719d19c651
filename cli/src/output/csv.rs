//! A result as CSV: a header, then bare values.

use quadrat_core::{Error, Result};
use quadrat_proto::v1::{QueryResponse, Value, value::Kind};

use super::bare;

/// A spreadsheet takes text that starts with one of these for a formula.
const FORMULA_STARTS: [char; 6] = ['=', '+', '-', '@', '\t', '\r'];

pub fn render(result: &QueryResponse, raw: bool) -> Result<String> {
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
        writer.write_record(result.columns.iter().map(|column| text(&column.name)))?;
        for row in &result.rows {
            writer.write_record(row.values.iter().map(field))?;
        }
        Ok(String::from_utf8(writer.into_inner()?)?)
    };
    write().map_err(|error| Error::Internal(format!("can't write the result as CSV: {error}")))
}
