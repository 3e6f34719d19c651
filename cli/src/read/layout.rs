//! Finds a delimited file's separator and header.
//!
//! The header is the first row that names the actor, so that no row of data is taken for a title.
//! The separator is the one under which there is such a row, and the rows below agree with it.

use std::io::Read;

use quadrat_core::input::Lines;
use quadrat_core::{Result, same_name};

use super::records::{ALIGNED, Records};

/// How far into a file the header may be.
const SAMPLE_LINES: u64 = 200;
const SAMPLE_BYTES: usize = 1 << 20;
/// The earlier wins a tie.
const SEPARATORS: [u8; 5] = [b',', b'\t', b';', b'|', ALIGNED];

pub struct Layout {
    pub separator: u8,
    pub header_line: u64,
    /// As written, without its line end.
    pub header: String,
}

/// What matters about a sampled row.
struct Row {
    line: u64,
    written: String,
    width: usize,
    filled: usize,
    names_actor: bool,
}

/// How well a header explains the sample. Greater is better, field by field.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Fit {
    names_actor: bool,
    /// Spaces separate only where nothing else does: they are common within names and values.
    is_separated: bool,
    has_columns: bool,
    agreeing_rows: usize,
    width: usize,
}

impl Layout {
    /// Without the actor, or where no row names it, the header is the first row that looks like
    /// one. That serves only to list the columns in an error.
    pub fn find(mut lines: Lines<impl Read>, actor: Option<&str>) -> Result<Self> {
        let mut sample = String::new();
        for _ in 0..SAMPLE_LINES {
            let Some((_, text)) = lines.next_line()? else { break };
            sample.push_str(text);
            if sample.len() > SAMPLE_BYTES {
                break;
            }
        }
        let fits = SEPARATORS.into_iter().rev().filter_map(|separator| {
            let rows = rows(&sample, separator, actor);
            let (row, fit) = header(&rows, separator)?;
            Some((fit, Self { separator, header_line: row.line, header: row.written.clone() }))
        });
        let best = fits.max_by(|left, right| left.0.cmp(&right.0));
        // If no separator gives a row, reading will say what is wrong with the first.
        let fallback = Self { separator: b',', header_line: 1, header: String::new() };
        Ok(best.map_or(fallback, |(_, layout)| layout))
    }
}

/// The sample's rows that this separator can split, and any that names the actor.
fn rows(sample: &str, separator: u8, actor: Option<&str>) -> Vec<Row> {
    let mut records = Records::new(Lines::new(sample.as_bytes()), separator);
    let mut rows: Vec<Row> = Vec::new();
    while let Ok(Some(record)) = records.next_record() {
        let is_actor = |name: &str| actor.is_some_and(|actor| same_name(name.trim(), actor));
        let (line, width) = (record.line, record.width());
        let filled = record.fields().filter(|field| !field.is_empty()).count();
        // Below a whole row of its own width, the actor's name is just a value.
        let is_data = width > 1 && rows.iter().any(|row| (row.width, row.filled) == (width, width));
        let names_actor = !is_data && record.fields().any(is_actor);
        let is_comment = record.fields().next().is_some_and(|first| first.starts_with('#'));
        if names_actor || !is_comment && record.flaw.is_none() {
            let written = record.written.trim_end_matches(['\r', '\n']).to_owned();
            rows.push(Row { line, written, width, filled, names_actor });
        }
    }
    rows
}

fn header(rows: &[Row], separator: u8) -> Option<(&Row, Fit)> {
    let count = |width: usize| rows.iter().filter(|row| row.width == width).count();
    let usual_width = rows.iter().map(|row| row.width).max_by_key(|&width| count(width))?;
    let fullest = rows.iter().filter(|row| row.width == usual_width).map(|row| row.filled).max()?;
    let is_full = |row: &Row| {
        row.width == usual_width && row.filled + 1 >= fullest && row.filled * 2 > fullest
    };
    let header = (rows.iter().find(|row| row.names_actor && is_full(row)))
        .or_else(|| rows.iter().find(|row| row.names_actor))
        .or_else(|| rows.iter().find(|row| is_full(row)))?;
    let agreeing = rows.iter().filter(|row| row.line >= header.line && row.width == header.width);
    let fit = Fit {
        names_actor: header.names_actor,
        is_separated: header.width > 1 && separator != ALIGNED,
        has_columns: header.width > 1,
        agreeing_rows: agreeing.count(),
        width: header.width,
    };
    Some((header, fit))
}
