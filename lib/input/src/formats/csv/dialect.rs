//! Finds a delimited file's separator and header.
//!
//! The header is the first row that names the actor, so that no row of data is taken for a title.
//! The separator is the one under which there is such a row, and the rows below agree with it.

use quadrat_core::{Result, same_name};

use super::records::{Records, Separator};
use crate::bytes::lines::{Lines, MARK};
use crate::columns::names::is_like_name;

/// How far into a file the header may be.
const SAMPLE_LINES: u64 = 200;
const SAMPLE_BYTES: usize = 1 << 20;
/// The earlier wins a tie.
const SEPARATORS: [Separator; 6] = [
    Separator::Byte(b','),
    Separator::Byte(b'\t'),
    Separator::Byte(b';'),
    Separator::Byte(b'|'),
    Separator::Spaces,
    Separator::Gaps,
];

pub struct CsvDialect {
    pub separator: Separator,
    pub header_line: u64,
    /// As written, without its line end.
    pub header: String,
    pub names_actor: bool,
    /// Single spaces could as well be within values as between them.
    pub is_doubtful: bool,
}

/// What matters about a sampled row.
struct SampledRow {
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

impl CsvDialect {
    /// Without the actor, or where no row names it, the header is the first row that looks like
    /// one. A row with the actor's very name goes before one that spells it otherwise.
    pub fn find(mut lines: Lines<'_>, actor: Option<&str>) -> Result<Self> {
        let mut sample = String::new();
        for _ in 0..SAMPLE_LINES {
            let Some((_, text)) = lines.next_line()? else { break };
            sample.push_str(text);
            if sample.len() > SAMPLE_BYTES {
                break;
            }
        }
        let declared = sample.trim_start_matches(MARK).lines().next().and_then(declared_separator);
        let best_by = |is_same: fn(&str, &str) -> bool| {
            let is_actor = |name: &str| actor.is_some_and(|actor| is_same(name.trim(), actor));
            let allowed = SEPARATORS.into_iter().filter(|s| declared.is_none_or(|only| only == *s));
            let fits = allowed.rev().filter_map(|separator| {
                let rows = rows(&sample, separator, is_actor);
                let (row, fit) = header(&rows, separator)?;
                Some((fit, separator, row.line, row.written.clone()))
            });
            let mut fits = Vec::from_iter(fits);
            fits.sort_by(|left, right| left.0.cmp(&right.0));
            let (fit, separator, header_line, header) = fits.pop()?;
            let is_doubtful = fits.last().is_some_and(|second| fit.is_rivalled_by(&second.0));
            Some(Self { separator, header_line, header, names_actor: fit.names_actor, is_doubtful })
        };
        // `user,id` is two columns, and no spelling of `user_id`.
        let is_alike = |name: &str, actor: &str| {
            !name.contains([',', '\t', ';', '|']) && is_like_name(name, actor)
        };
        let best = best_by(same_name).filter(|dialect| dialect.names_actor);
        // If no separator gives a row, reading will say what is wrong with the first.
        Ok(best.or_else(|| best_by(is_alike)).unwrap_or(Self {
            separator: SEPARATORS[0],
            header_line: 1,
            header: String::new(),
            names_actor: false,
            is_doubtful: false,
        }))
    }
}

impl Fit {
    /// Whether both split at spaces, into other columns, and most rows agree with either.
    fn is_rivalled_by(&self, other: &Self) -> bool {
        !self.is_separated
            && (other.names_actor, other.has_columns) == (self.names_actor, true)
            && other.width != self.width
            && other.agreeing_rows * 2 > self.agreeing_rows.max(2)
    }
}

/// The separator that a line such as `sep=;` names, for Excel's sake.
pub fn declared_separator(line: &str) -> Option<Separator> {
    let line = line.trim_end_matches(['\r', '\n']).trim_matches('"');
    let (key, value) = line.split_once('=')?;
    let is_named = |separator: &Separator| separator.written() == value;
    SEPARATORS.into_iter().find(is_named).filter(|_| key.eq_ignore_ascii_case("sep"))
}

/// The sample's rows that this separator can split, and any that names the actor.
fn rows(sample: &str, separator: Separator, is_actor: impl Fn(&str) -> bool) -> Vec<SampledRow> {
    let mut lines = Lines::of_text(sample);
    let mut records = Records::new(&mut lines, separator);
    let mut rows: Vec<SampledRow> = Vec::new();
    while let Ok(Some(record)) = records.next_record() {
        let (line, width) = (record.line, record.width());
        let filled = record.fields().filter(|field| !field.is_empty()).count();
        // Below a whole row of its own width, the actor's name is just a value.
        let is_data = width > 1 && rows.iter().any(|row| (row.width, row.filled) == (width, width));
        let names_actor = !is_data && record.fields().any(&is_actor);
        let is_comment = record.fields().next().is_some_and(|first| first.starts_with('#'))
            || declared_separator(record.written).is_some();
        if names_actor || !is_comment && record.flaw.is_none() {
            let written = record.written.trim_end_matches(['\r', '\n']).to_owned();
            rows.push(SampledRow { line, written, width, filled, names_actor });
        }
    }
    rows
}

fn header(rows: &[SampledRow], separator: Separator) -> Option<(&SampledRow, Fit)> {
    let count = |width: usize| rows.iter().filter(|row| row.width == width).count();
    let usual_width = rows.iter().map(|row| row.width).max_by_key(|&width| count(width))?;
    let fullest = rows.iter().filter(|row| row.width == usual_width).map(|row| row.filled).max()?;
    let is_full = |row: &SampledRow| {
        row.width == usual_width && row.filled + 1 >= fullest && row.filled * 2 > fullest
    };
    let header = (rows.iter().find(|row| row.names_actor && is_full(row)))
        .or_else(|| rows.iter().find(|row| row.names_actor))
        .or_else(|| rows.iter().find(|row| is_full(row)))?;
    let agreeing = rows.iter().filter(|row| row.line >= header.line && row.width == header.width);
    let fit = Fit {
        names_actor: header.names_actor,
        is_separated: header.width > 1 && matches!(separator, Separator::Byte(_)),
        has_columns: header.width > 1,
        agreeing_rows: agreeing.count(),
        width: header.width,
    };
    Some((header, fit))
}
