//! CSV and its kin: a header, then rows of the same width.

pub mod dialect;
mod header;
pub mod records;

use quadrat_core::Result;

use self::dialect::{CsvDialect, declared_separator};
use self::header::Header;
use self::records::{CsvRecord, Records};
use crate::bytes::lines::Lines;
use crate::columns::row_sink::{RawCell, Reject, RowSink};
use crate::values::options::Options;
use crate::values::syntax::RowPlace;

/// How many lines are read one by one before skimming is tried. It doubles while that fails.
const FIRST_PAUSE_LINES: u64 = 4096;

/// Returns what the user should know about lines that are not plain rows.
pub fn read(
    mut lines: Lines<'_>,
    dialect: &CsvDialect,
    options: &Options,
    rows: &mut impl RowSink,
    reject: Reject<'_>,
) -> Result<Vec<String>> {
    let CsvDialect { separator, header_line, .. } = *dialect;
    let header_number = header_line + lines.number;
    let mut records = Records::new(&mut lines, separator);
    let mut has_title = false;
    let header = loop {
        match records.next_record()? {
            Some(record) if record.line < header_number => {
                has_title |= declared_separator(record.written).is_none();
            }
            Some(CsvRecord { flaw: Some(flaw), .. }) => return Err(flaw),
            Some(record) => break Header::new(&record, separator),
            None => return Ok(Vec::new()),
        }
    };
    let announced = header.announce(options, rows);
    let mut notes = announced.map_err(|error| error.context(format_args!("line {header_line}")))?;
    if has_title {
        notes.push(format!("the header is on line {header_line}; what is above it is skipped"));
    }

    let mut body = Body { header: &header, oddities: Oddities::default(), has_rows: false };
    let mut pause = FIRST_PAUSE_LINES;
    while body.read(&mut records, rows, reject, pause)? {
        // Soon the types are settled, and other threads can check that the rows still fit them.
        // A part that ends within quotes fails, so each that is skipped began with a row.
        let Some(survey) = rows.survey() else { continue };
        let skipped = records.lines.skim(|part| {
            survey.is_unchanged_by(|survey| {
                let (mut trial, records) = (body.clone(), &mut Records::new(part, separator));
                trial.read(records, survey, &mut |cause, _| Err(cause), u64::MAX).is_ok()
                    && trial.oddities == body.oddities
            })
        })?;
        pause = if skipped > pause { FIRST_PAUSE_LINES } else { pause * 2 };
    }
    notes.extend(body.oddities.notes());
    Ok(notes)
}

/// Reads what is below the header.
#[derive(Clone)]
struct Body<'a> {
    header: &'a Header,
    oddities: Oddities,
    has_rows: bool,
}

impl Body<'_> {
    /// Reads up to `count` records. Returns whether there may be more.
    fn read(
        &mut self,
        records: &mut Records<'_, '_>,
        rows: &mut impl RowSink,
        reject: Reject<'_>,
        count: u64,
    ) -> Result<bool> {
        for _ in 0..count {
            let Some(mut record) = records.next_record()? else { return Ok(false) };
            if !std::mem::replace(&mut self.has_rows, true) && is_rule(&record) {
                self.oddities.rule_line = Some(record.line);
                continue;
            }
            if let Some(flaw) = record.flaw.take().or_else(|| self.header.ragged(&record)) {
                reject(flaw, record.written)?;
                continue;
            }
            if self.header.is_repeated_by(&record)? {
                self.oddities.repeated_line.get_or_insert(record.line);
                continue;
            }
            let filled = record.fields().enumerate().filter(|(_, text)| !text.is_empty());
            let cells = filled.map(|(column, text)| RawCell { column, text, is_string: false });
            match rows.row(cells, RowPlace::Line(record.line))? {
                Some(cause) => reject(cause, record.written)?,
                None => self.oddities.totals_line = is_like_totals(&record).then_some(record.line),
            }
        }
        Ok(true)
    }
}

#[derive(Clone, Default, PartialEq, Eq)]
struct Oddities {
    rule_line: Option<u64>,
    repeated_line: Option<u64>,
    /// Only the last row counts.
    totals_line: Option<u64>,
}

impl Oddities {
    fn notes(&self) -> impl Iterator<Item = String> {
        let totals =
            "looks like a row of totals, and is read like any other; remove it if it is one";
        [
            (self.rule_line, "underlines the header, and is skipped"),
            (self.repeated_line, "repeats the header; such lines are skipped"),
            (self.totals_line, totals),
        ]
        .into_iter()
        .filter_map(|(line, remark)| Some(format!("line {} {remark}", line?)))
    }
}

/// Database shells draw a line of dashes below their headers.
fn is_rule(record: &CsvRecord<'_>) -> bool {
    let is_drawn = |field: &str| field.contains('-') && field.chars().all(|c| "-+ ".contains(c));
    record.written.contains("---") && record.fields().all(is_drawn)
}

#[inline]
fn is_like_totals(record: &CsvRecord<'_>) -> bool {
    let first = record.fields().next().unwrap_or_default();
    ["total", "totals", "grand total", "sum"].iter().any(|word| word.eq_ignore_ascii_case(first))
}
