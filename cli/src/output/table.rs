//! A result as a table for people: numbers line up, and each says how sure it is.
//!
//! Integers get no commas. Nothing in a result tells a count from an id or a year, and an id must
//! survive being copied into the next query.

use comfy_table::{CellAlignment, ContentLineStyle, Table, presets};
use quadrat_core::result::{Accuracy, Cell};
use quadrat_core::time::Zone;
use quadrat_core::{Column, Value};
use quadrat_merge_server::api::render::csv::bare;
use quadrat_proto::v1::QueryResponse;

use super::escape;

pub fn render(columns: &[Column], rows: &[Vec<Cell>]) -> String {
    let mut table = Table::new();
    let solid = ContentLineStyle::new('│', '│', '│');
    table.load_style(presets::UTF8_FULL_CONDENSED.header_lines(solid).content_lines(solid));
    table.set_header(columns.iter().map(|column| escape(&column.name, &[])));
    let styles: Vec<_> = (0..columns.len())
        .map(|at| ColumnStyle::fitting(rows.iter().map(|row| &row[at])))
        .collect();
    for row in rows {
        table.add_row(row.iter().zip(&styles).map(|(cell, style)| style.cell(cell)));
    }
    for (column, style) in table.column_iter_mut().zip(&styles) {
        if style.has_numbers {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    format!("{table}\n")
}

/// The line under a table.
pub fn footer(result: &QueryResponse) -> String {
    let stats = result.summary.as_ref().and_then(|summary| summary.stats).unwrap_or_default();
    let rows = counted(result.rows.len() as u64, "row");
    let mut values = result.rows.iter().flat_map(|row| &row.values);
    let legend = if values.any(|it| it.accuracy.is_some()) { "; ± is a 95% interval" } else { "" };
    format!("{rows} in {:.1} ms{legend}", stats.elapsed_ms)
}

/// "1 row", "12,345 rows".
pub fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", grouped(count.into()), if count == 1 { "" } else { "s" })
}

#[derive(Default)]
struct ColumnStyle {
    has_numbers: bool,
    /// Exact values are padded to this, so that digits line up with those of estimates.
    margin_width: usize,
}

impl ColumnStyle {
    fn fitting<'a>(cells: impl Iterator<Item = &'a Cell>) -> Self {
        let mut style = Self::default();
        for cell in cells {
            style.has_numbers |= matches!(cell.value, Value::Integer(_) | Value::Float(_));
            style.margin_width = style.margin_width.max(margin(cell).chars().count());
        }
        style
    }

    fn cell(&self, cell: &Cell) -> String {
        let text = match &cell.value {
            Value::Null => "NULL".to_owned(),
            other => escape(&bare(other.clone(), &Zone::utc()), &[]),
        };
        format!("{text}{:width$}", margin(cell), width = self.margin_width)
    }
}

/// What follows an inexact value.
fn margin(cell: &Cell) -> String {
    let (number, low, high) = match (&cell.value, cell.accuracy) {
        (Value::Integer(number), Accuracy::Estimate { low, high }) => (*number as f64, low, high),
        (Value::Float(number), Accuracy::Estimate { low, high }) => (*number, low, high),
        (_, Accuracy::Exact) => return String::new(),
        (_, Accuracy::LowerBound) => return " or more".into(),
        (_, Accuracy::UpperBound) => return " or less".into(),
        (_, Accuracy::Estimate { .. } | Accuracy::Unknown) => return " ±?".into(),
    };
    // The longer side, since an interval need not be centred.
    match 100.0 * (high - number).max(number - low) / number.abs() {
        ..0.1 => " ±0.1%".into(),
        percent @ ..1000.0 => format!(" ±{percent:.1}%"),
        _ => format!(" ({low} to {high})"),
    }
}

pub fn grouped(number: i128) -> String {
    let mut text = number.unsigned_abs().to_string();
    for at in (1..text.len().saturating_sub(2)).rev().step_by(3) {
        text.insert(at, ',');
    }
    if number < 0 { format!("-{text}") } else { text }
}

#[cfg(test)]
mod tests {
    use quadrat_proto::to_cell;
    use quadrat_proto::v1::value::Kind;
    use quadrat_proto::v1::{Accuracy, Value, accuracy};

    use super::ColumnStyle;

    fn estimate(number: i64, low: f64, high: f64) -> Value {
        let kind = accuracy::Kind::Estimate.into();
        let accuracy = Some(Accuracy { kind, low: Some(low), high: Some(high) });
        Value { kind: Some(Kind::Integer(number)), accuracy }
    }

    fn cells(values: &[Value]) -> Vec<String> {
        let values = Vec::from_iter(values.iter().cloned().map(to_cell));
        let style = ColumnStyle::fitting(values.iter());
        values.iter().map(|value| style.cell(value)).collect()
    }

    #[test]
    fn an_estimate_shows_its_margin_and_digits_line_up() {
        let values = [estimate(2_231_907, 2_207_912.0, 2_256_163.0), Kind::Integer(-4310).into()];
        assert_eq!(cells(&values), ["2231907 ±1.1%", "-4310      "]);
    }

    #[test]
    fn no_estimate_looks_exact() {
        assert_eq!(cells(&[estimate(0, 0.0, 12.0)]), ["0 (0 to 12)"]);
        assert_eq!(cells(&[estimate(900, 900.0, 900.0)]), ["900 ±0.1%"]);
    }

    #[test]
    fn ids_and_years_get_no_commas() {
        let values =
            [Kind::Integer(1_234_567).into(), Kind::Integer(2026).into(), Value::default()];
        assert_eq!(cells(&values), ["1234567", "2026", "NULL"]);
    }
}
