//! CSV and its kin: a header, then rows of the same width.

pub mod dialect;
mod header;
pub mod records;

use quadrat_core::{Error, LoadOption, Message, Result, invalid, message, misread, shown};

use self::dialect::{CsvDialect, declared_separator, logged_fields};
use self::header::Header;
use self::records::{CsvRecord, Records};
use crate::bytes::lines::Lines;
use crate::columns::notes::no_actor;
use crate::columns::row_sink::{RawCell, Reject, RowSink};
use crate::values::id::is_no_actor;
use crate::values::options::{Guide, Options};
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
) -> Result<Vec<Message>> {
    let CsvDialect { separator, header_line, is_log, .. } = *dialect;
    if dialect.is_doubtful {
        return Err(dialect.doubt());
    }
    let header_number = header_line + lines.number;
    let mut records = Records::new(&mut lines, separator, options);
    let mut has_title = false;
    let names = loop {
        match records.next_record()? {
            Some(record) if record.line < header_number => {
                has_title |= !is_log && declared_separator(record.written).is_none();
            }
            Some(record) if is_log => break logged_fields(record.written).unwrap_or_default(),
            Some(CsvRecord { flaw: Some(flaw), .. }) => return Err(flaw),
            Some(record) => break record.fields().map(str::to_owned).collect(),
            None => return Ok(Vec::new()),
        }
    };
    let mut header = Header::new(names, separator);
    let announced = header.announce(options, rows);
    let mut notes = announced.map_err(|error| error.context(format_args!("line {header_line}")))?;
    if has_title {
        notes.push(format!("the header is on line {header_line}; what is above it is skipped"));
    }

    let actor = options.actor.as_deref().unwrap_or_default();
    let takes_words = |guide: Guide| !guide.holds_ids() || guide.is_named_text();
    let mut body = Body {
        header: &header,
        ids: header.actor.filter(|_| !takes_words(options.guide(actor))),
        is_log,
        doubts_quotes: options.quotes.is_none(),
        oddities: Oddities::default(),
        has_rows: false,
    };
    let mut pause = FIRST_PAUSE_LINES;
    while body.read(&mut records, rows, reject, pause)? {
        // Soon the types are settled, and other threads can check that the rows still fit them.
        // A part that ends within quotes fails, so each that is skipped began with a row.
        let Some(survey) = rows.survey() else { continue };
        let skipped = records.lines.skim(|part| {
            survey.is_unchanged_by(|survey| {
                let (mut trial, records) =
                    (body.clone(), &mut Records::new(part, separator, options));
                trial.read(records, survey, &mut |cause, _| Err(cause), u64::MAX).is_ok()
                    && trial.oddities == body.oddities
            })
        })?;
        pause = if skipped > pause { FIRST_PAUSE_LINES } else { pause * 2 };
    }
    let notes = notes.into_iter().chain(body.oddities.notes()).map(|note| message!("{}", note));
    let word = body.oddities.no_actor.as_ref().map(|(line, word)| {
        no_actor(&format!("{}: {}", RowPlace::Line(*line).in_column(actor), shown(word)), actor)
    });
    Ok(notes.chain(word).collect())
}

/// Reads what is below the header.
#[derive(Clone)]
struct Body<'a> {
    header: &'a Header,
    /// The actor's position, unless it is read like any other column.
    ids: Option<usize>,
    is_log: bool,
    doubts_quotes: bool,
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
            if self.is_log && record.written.starts_with('#') {
                self.check_directive(&record)?;
                continue;
            }
            if !std::mem::replace(&mut self.has_rows, true) && is_rule(&record) {
                self.oddities.rule_line = Some(record.line);
                continue;
            }
            if record.spans_lines
                && self.doubts_quotes
                && self.header.has_a_row_on_each_line(&record)
            {
                return Err(misread!(
                    "line {}: a quote opens a value that takes in the lines below, though each of \
                     them looks like a row; if they are rows, give {}, and if not, {}",
                    record.line,
                    LoadOption::Quotes.with("none"),
                    LoadOption::Quotes.with("doubled")
                ));
            }
            let is_totals = is_like_totals(&record);
            let flaw = record.flaw.take().or_else(|| self.header.ragged(&record));
            if let Some(flaw) = flaw.or_else(|| is_totals.then(|| self.no_event(&record))?) {
                reject(flaw, record.written)?;
                continue;
            }
            if self.header.is_repeated_by(&record)? {
                self.oddities.repeated_line.get_or_insert(record.line);
                continue;
            }
            match self.take(&record, rows)? {
                Some(cause) => reject(cause, record.written)?,
                None => self.oddities.totals_line = is_totals.then_some(record.line),
            }
        }
        Ok(true)
    }

    /// Hands on the cells that aren't NULL.
    #[inline]
    fn take(&mut self, record: &CsvRecord<'_>, rows: &mut impl RowSink) -> Result<Option<Error>> {
        // Within quotes, a word for no actor is a name like any other.
        let word = self.ids.filter(|&column| is_no_actor(record.field(column)));
        let (name, absent) = match word {
            Some(column) if record.is_quoted(column) => (word, None),
            _ => (None, word),
        };
        if let Some(column) = absent {
            self.oddities
                .no_actor
                .get_or_insert_with(|| (record.line, record.field(column).into()));
        }
        let is_log = self.is_log;
        let is_filled = move |&(column, text): &(usize, &str)| {
            !(text.is_empty() || Some(column) == absent || is_log && text == "-")
        };
        let cell = |(column, text)| RawCell { column, text, is_string: Some(column) == name };
        rows.row(
            record.fields().enumerate().filter(is_filled).map(cell),
            RowPlace::Line(record.line),
        )
    }

    /// A server writes its directives again when it restarts.
    fn check_directive(&self, record: &CsvRecord<'_>) -> Result<()> {
        match logged_fields(record.written) {
            Some(names) if names != self.header.names() => Err(invalid!(
                "line {} gives the log other fields; put the rows from there on in a file of their own",
                record.line
            )),
            _ => Ok(()),
        }
    }

    /// Refuses a row that begins like totals, has gaps, and has no actor but perhaps that word.
    fn no_event(&self, record: &CsvRecord<'_>) -> Option<Error> {
        let has_actor = self.header.actor.is_none_or(|at| at > 0 && !record.field(at).is_empty());
        let has_gap = record.fields().take(self.header.names().len()).any(str::is_empty);
        (has_gap && !has_actor && !record.is_quoted(0)).then(|| {
            misread!(
                "line {} looks like a row of totals, which would count the rows above it again; \
                 remove it, or set it aside with {}; if it is an event, put {} in quotes",
                record.line,
                LoadOption::Rejects,
                shown(record.field(0))
            )
        })
    }
}

#[derive(Clone, Default, PartialEq, Eq)]
struct Oddities {
    rule_line: Option<u64>,
    repeated_line: Option<u64>,
    /// Only the last row counts.
    totals_line: Option<u64>,
    /// The first word for no actor, with its line.
    no_actor: Option<(u64, String)>,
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
