//! Finds a delimited file's separator and header.
//!
//! The header is the first row that names the actor, so that no row of data is taken for a title.
//! The separator is the one under which there is such a row, and the rows below agree with it.

use quadrat_core::{Error, LoadOption, Result, misread, same_name};

use super::records::Records;
use crate::bytes::lines::{Lines, MARK};
use crate::columns::names::is_like_name;
use crate::values::options::{Choice, Options, Separator};

/// How far into a file the header may be.
const SAMPLE_LINES: u64 = 200;
const SAMPLE_BYTES: usize = 1 << 20;
/// What begins a comment in one program or another.
const COMMENT_MARKS: [&str; 5] = ["#", "//", "/*", "--", "%"];

pub struct CsvDialect {
    pub separator: Separator,
    pub header_line: u64,
    /// As written, without its line end.
    pub header: String,
    /// It names the actor, and is not a comment with the real header perhaps still to come.
    pub is_settled: bool,
    /// It is a log of the W3C's or Zeek's kind: its header is a directive, and `-` is NULL.
    pub is_log: bool,
    /// Single spaces could as well be within values as between them.
    pub is_doubtful: bool,
}

/// What matters about a sampled row.
#[derive(Clone)]
struct SampledRow {
    line: u64,
    written: String,
    width: usize,
    filled: usize,
    names_actor: bool,
    /// It begins like a comment or a caption.
    is_remark: bool,
    has_number: bool,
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
    pub fn find(mut lines: Lines<'_>, options: &Options) -> Result<Self> {
        let mut sample = String::new();
        for _ in 0..SAMPLE_LINES {
            let Some((_, text)) = lines.next_line()? else { break };
            sample.push_str(text);
            if sample.len() > SAMPLE_BYTES {
                break;
            }
        }
        let sample = sample.trim_start_matches(MARK);
        let declared = options.separator.or_else(|| declared_separator(sample.lines().next()?));
        let allowed =
            Vec::from_iter(separators().filter(|it| declared.is_none_or(|only| only == *it)));
        let best_by = |is_same: fn(&str, &str) -> bool| {
            let is_actor = |name: &str| {
                options.actor.as_ref().is_some_and(|actor| is_same(name.trim(), actor))
            };
            let fits = allowed.iter().rev().filter_map(|&separator| {
                let rows = rows(sample, separator, options, is_actor);
                let (row, fit) = header(&rows, separator)?;
                Some((fit, separator, row.clone()))
            });
            let mut fits = Vec::from_iter(fits);
            fits.sort_by(|left, right| left.0.cmp(&right.0));
            let (fit, separator, row) = fits.pop()?;
            let dialect = Self {
                separator,
                header_line: row.line,
                header: row.written.clone(),
                is_settled: fit.names_actor && (!row.is_remark || fit.agreeing_rows > 1),
                is_log: false,
                is_doubtful: fits.last().is_some_and(|second| fit.is_rivalled_by(&second.0)),
            };
            Some((dialect, row))
        };
        // `user,id` is two columns, and no spelling of `user_id`.
        let is_alike = |name: &str, actor: &str| {
            !name.contains([',', '\t', ';', '|']) && is_like_name(name, actor)
        };
        let best =
            best_by(same_name).filter(|(_, row)| row.names_actor).or_else(|| best_by(is_alike));
        let is_plain = best.as_ref().is_some_and(|(_, row)| row.names_actor && !row.is_remark);
        let log = Self::of_log(sample, &allowed, options).filter(|_| !is_plain);
        // If no separator gives a row, reading will say what is wrong with the first.
        Ok(log.or(best.map(|(dialect, _)| dialect)).unwrap_or(Self {
            separator: allowed[0],
            header_line: 1,
            header: String::new(),
            is_settled: false,
            is_log: false,
            is_doubtful: false,
        }))
    }

    /// A log names its fields in a directive, whose separator may not be that of the rows.
    fn of_log(sample: &str, allowed: &[Separator], options: &Options) -> Option<Self> {
        let directives = (1..)
            .zip(sample.lines())
            .take_while(|(_, line)| line.starts_with('#') || line.trim().is_empty());
        let (header_line, header) =
            directives.filter(|(_, line)| logged_fields(line).is_some()).last()?;
        let width = logged_fields(header)?.len();
        let first_width =
            |separator| Some(rows(sample, separator, options, |_| false).first()?.width);
        let fitting = allowed.iter().copied().find(|&it| first_width(it) == Some(width));
        // Reading will say what is wrong with a row that no separator fits.
        let usual = if sample.contains('\t') { Separator::Byte(b'\t') } else { Separator::Spaces };
        Some(Self {
            separator: options.separator.or(fitting).unwrap_or(usual),
            header_line,
            header: header.to_owned(),
            is_settled: fitting.is_some(),
            is_log: true,
            is_doubtful: false,
        })
    }

    pub fn doubt(&self) -> Error {
        misread!(
            "line {}: single spaces could be within the names and values, or between them; if \
             each separates columns, give {}, and if it takes two or more, {}",
            self.header_line,
            LoadOption::Separator.with(Separator::Spaces.name()),
            LoadOption::Separator.with(Separator::Gaps.name())
        )
    }
}

fn separators() -> impl Iterator<Item = Separator> {
    Separator::NAMED.iter().map(|(_, separator)| *separator)
}

/// The names in a log's directive such as `#Fields: date time c-ip`.
pub fn logged_fields(line: &str) -> Option<Vec<String>> {
    let (directive, names) = line.strip_prefix('#')?.split_once([':', ' ', '\t'])?;
    let names =
        names.split(|c: char| c.is_whitespace() || c == ',').filter(|name| !name.is_empty());
    directive.eq_ignore_ascii_case("fields").then(|| names.map(str::to_owned).collect())
}

impl Fit {
    /// Whether both split at spaces, into other columns, and most rows agree with either.
    fn is_rivalled_by(&self, other: &Self) -> bool {
        // A wide value that closes a gap shows that single spaces separate columns. A row that is
        // short when split at every space shows nothing, since it may just lack a value.
        let has_closed_gap = self.width > other.width && self.agreeing_rows > other.agreeing_rows;
        !self.is_separated
            && !has_closed_gap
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
    separators().find(is_named).filter(|_| key.eq_ignore_ascii_case("sep"))
}

/// The sample's rows that this separator can split, and any that names the actor.
fn rows(
    sample: &str,
    separator: Separator,
    options: &Options,
    is_actor: impl Fn(&str) -> bool,
) -> Vec<SampledRow> {
    let mut lines = Lines::of_text(sample);
    let mut records = Records::new(&mut lines, separator, options);
    let mut rows: Vec<SampledRow> = Vec::new();
    while let Ok(Some(record)) = records.next_record() {
        let (line, width) = (record.line, record.width());
        let filled = record.fields().filter(|field| !field.is_empty()).count();
        // Below a whole row of its own width, the actor's name is just a value.
        let is_whole = |row: &SampledRow| (row.width, row.filled) == (width, width);
        let is_data = width > 1 && rows.iter().any(|row| is_whole(row) && !row.is_remark);
        let names_actor = !is_data && record.fields().any(&is_actor);
        let first = record.fields().next().unwrap_or_default();
        let is_comment = first.starts_with('#') || declared_separator(record.written).is_some();
        // A column of row numbers may be named `#`. Between spaces, that is any comment's start.
        let is_name = first.len() == 1 && matches!(separator, Separator::Byte(_));
        let is_marked = COMMENT_MARKS.iter().any(|mark| first.starts_with(mark)) && !is_name;
        let is_remark = is_marked || first.contains(": ") && rows.iter().all(|row| row.is_remark);
        if names_actor || !is_comment && record.flaw.is_none() {
            let written = record.written.trim_end_matches(['\r', '\n']).to_owned();
            let has_number = record.fields().any(|field| field.parse::<i64>().is_ok());
            rows.push(SampledRow {
                line,
                written,
                width,
                filled,
                names_actor,
                is_remark,
                has_number,
            });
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
    let naming = rows.iter().filter(|row| row.names_actor);
    // A comment may well list the columns above the header. It is the header only if none follows.
    let is_followed = |row: &SampledRow| {
        let mut later = naming.clone().filter(|next| next.line > row.line);
        // A row of data may hold the actor's name as a value.
        let is_data = |next: &SampledRow| is_full(row) && next.has_number && !row.has_number;
        row.is_remark && later.any(|next| !is_data(next) && (!next.is_remark || is_full(next)))
    };
    let header = (naming.clone().find(|row| is_full(row) && !is_followed(row)))
        .or_else(|| naming.clone().find(|row| !is_followed(row)))
        .or_else(|| rows.iter().find(|row| is_full(row)))?;
    let agreeing =
        rows.iter().filter(|row| row.line >= header.line && row.width == header.width).count();
    // The commas of a comment say nothing about the rows.
    let is_alone = header.is_remark && agreeing == 1;
    let fit = Fit {
        names_actor: header.names_actor,
        is_separated: header.width > 1 && matches!(separator, Separator::Byte(_)) && !is_alone,
        has_columns: header.width > 1,
        agreeing_rows: agreeing,
        width: header.width,
    };
    Some((header, fit))
}
