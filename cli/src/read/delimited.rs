//! CSV and its kin: a header, then rows of the same width.

use std::io::Read;

use quadrat_core::input::{Cell, Lines, Names, Place, Rows, shown};
use quadrat_core::{Error, Result, invalid};

use super::layout::Layout;
use super::records::{ALIGNED, Record, Records};

/// Returns what the user should know about lines that are not plain rows.
pub fn read(lines: Lines<impl Read>, layout: &Layout, rows: &mut impl Rows) -> Result<Vec<String>> {
    let mut records = Records::new(lines, layout.separator);
    let mut notes = Vec::new();
    let mut has_title = false;
    let header = loop {
        match records.next_record()? {
            Some(record) if record.line < layout.header_line => has_title = true,
            Some(Record { flaw: Some(flaw), .. }) => return Err(flaw),
            Some(record) => break Header::new(&record, rows)?,
            None => return Ok(notes),
        }
    };
    if has_title {
        notes.push(format!(
            "the header is on line {}; what is above it is skipped",
            layout.header_line
        ));
    }

    let (mut repeated_line, mut totals_line) = (None, None);
    while let Some(mut record) = records.next_record()? {
        let flaw = record.flaw.take();
        if let Some(flaw) = flaw.or_else(|| header.check_width(&record, layout.separator).err()) {
            rows.bad_row(flaw, record.written)?;
            continue;
        }
        if header.is_repeated_by(&record) {
            repeated_line.get_or_insert(record.line);
            continue;
        }
        for (column, text) in record.fields().enumerate().filter(|(_, text)| !text.is_empty()) {
            rows.cell(column, Cell::Bare(text), Place::Line(record.line))?;
        }
        if let Err(cause) = rows.check_row() {
            rows.bad_row(cause, record.written)?;
            continue;
        }
        rows.end_row()?;
        totals_line = is_like_totals(&record).then_some(record.line);
    }
    notes.extend(
        repeated_line.map(|line| format!("line {line} repeats the header; such lines are skipped")),
    );
    notes.extend(totals_line.map(|line| {
        format!("line {line} looks like a row of totals, and is read like any other; remove it if it is one")
    }));
    Ok(notes)
}

struct Header {
    /// As written, up to the last that isn't empty.
    names: Vec<String>,
    /// With the empty fields that a trailing separator adds.
    width: usize,
}

impl Header {
    fn new(record: &Record<'_>, rows: &mut impl Rows) -> Result<Self> {
        let mut names: Vec<_> = record.fields().map(str::to_owned).collect();
        while names.last().is_some_and(String::is_empty) {
            names.pop();
        }
        let mut taken = Names::default();
        for (position, name) in names.iter().enumerate() {
            // pandas and R leave the name of their index empty.
            let numbered = format!("column_{}", position + 1);
            let name = if name.trim().is_empty() { &numbered } else { name.trim() };
            taken.add(name).map_err(|error| error.context(format_args!("line {}", record.line)))?;
            rows.column(name)?;
        }
        Ok(Self { names, width: record.width() })
    }

    /// Empty fields past the last name are trailing separators. Where the header has none, they
    /// could as well come of a stray separator that has shifted the row.
    #[inline]
    fn check_width(&self, record: &Record<'_>, separator: u8) -> Result<()> {
        let named = self.names.len();
        if record.width() == named
            || record.width() == self.width && record.fields().skip(named).all(str::is_empty)
        {
            return Ok(());
        }
        Err(self.ragged(record, separator))
    }

    fn ragged(&self, record: &Record<'_>, separator: u8) -> Error {
        let (line, found, named) = (record.line, record.width(), self.names.len());
        let separators = match separator {
            ALIGNED => "spaces".to_owned(),
            b'\t' => "tabs".to_owned(),
            other => format!("`{}`", char::from(other)),
        };
        let way_out = match self.names.get(found) {
            Some(missing) => {
                format!("it ends before column {}; complete or remove it", shown(missing))
            }
            None => "put quotes around a value with the separator in it, or name every column"
                .to_owned(),
        };
        invalid!(
            "line {line}: the header names {named} columns, separated by {separators}, but this \
             row has {found}; {way_out}"
        )
    }

    /// As happens when files are joined end to end.
    #[inline]
    fn is_repeated_by(&self, record: &Record<'_>) -> bool {
        let is_same = |(field, name): (&str, &String)| field.trim_start_matches('\u{feff}') == name;
        self.names.len() > 1 && record.fields().zip(&self.names).all(is_same)
    }
}

#[inline]
fn is_like_totals(record: &Record<'_>) -> bool {
    let first = record.fields().next().unwrap_or_default();
    ["total", "totals", "grand total", "sum"].iter().any(|word| word.eq_ignore_ascii_case(first))
}
