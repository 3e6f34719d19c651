//! The rows of a request over HTTP or gRPC, read as those of a file are.

use std::collections::HashMap;
use std::io::{self, Read};
use std::ops::Range;

use arrow_array::RecordBatch;
use quadrat_core::{Error, Message, Result, invalid};

use crate::bytes::head;
use crate::bytes::lines::Lines;
use crate::columns::arrow::Converter;
use crate::columns::batch::TYPED_MARK;
use crate::columns::row_sink::RowSink;
use crate::columns::survey::{ColumnTypes, Survey};
use crate::formats::SAMPLE_BYTES;
use crate::formats::json::{self, shape::JsonShape};
use crate::values::options::Options;
use crate::values::syntax::RowPlace;

/// A reply lists each of them.
const MAX_REJECTED_ROWS: usize = 10_000;

/// A row that was left out under [`Options::has_rejects`].
#[derive(Clone)]
pub struct RejectedRow {
    /// Among the input's rows, from 0.
    pub number: u64,
    /// Where it starts, from 1.
    pub line: u64,
    /// Its place among the objects, from 1, if they are not one to a line.
    pub item: Option<u64>,
    pub cause: Error,
}

impl RejectedRow {
    fn at(number: u64, place: RowPlace, cause: Error) -> Self {
        let (line, item) = match place {
            RowPlace::Item { line, item } => (line, Some(item)),
            RowPlace::Line(line) | RowPlace::Row(line) => (line, None),
            RowPlace::Folder => (0, None),
        };
        Self { number, line, item, cause }
    }
}

/// Any Arrow batch in the six types, and what the user may not expect of it.
pub fn normalize(batch: &RecordBatch, options: &Options) -> Result<(RecordBatch, Vec<Message>)> {
    let shared = ColumnTypes::default();
    let mut converter = Converter::new(options, &shared);
    let typed = converter.convert(batch, &mut |cause, _| Err(cause))?;
    if batch.schema_ref().metadata().contains_key(TYPED_MARK) {
        return Ok((typed, Vec::new()));
    }
    let (types, notes) = (converter.types(), converter.notes());
    Ok((typed, [notes, converter.into_samples().notes(&types)].concat()))
}

/// Reads JSON of any shape into batches of one schema. Returns what the user may not expect of it, and
/// the rows that it left out. `open` is called several times, for the same bytes.
pub fn json_rows<R: Read>(
    open: impl Fn() -> io::Result<R>,
    options: &Options,
    mut sink: impl FnMut(RecordBatch) -> Result<()>,
) -> Result<(Vec<Message>, Vec<RejectedRow>)> {
    options.check()?;
    let mut survey = Survey::new(options, None);
    read_numbered(&open, options, &mut survey, |_, _, flaw| {
        flaw.filter(|_| !options.has_rejects).map_or(Ok(()), Err)
    })?;
    let types = survey.types()?;
    // A key without values may be a bad row's, or one that the table may not gain.
    let is_wanted = |name: &str| {
        let guide = options.guide(name);
        types.of(name).is_some()
            || guide.is_actor
            || guide.is_time
            || !(options.has_rejects || options.has_fixed_columns)
    };
    let mut batcher = survey.batcher(&types, |batch: RecordBatch| {
        let fields = batch.schema_ref().fields();
        let wanted = Vec::from_iter((0..fields.len()).filter(|at| is_wanted(fields[*at].name())));
        sink(batch.project(&wanted).map_err(|error| Error::Internal(error.to_string()))?)
    })?;
    let mut rejected = Vec::new();
    read_numbered(&open, options, &mut batcher, |number, place, flaw| {
        match flaw {
        None => Ok(()),
        Some(cause) if !options.has_rejects => Err(cause),
        Some(cause) if rejected.len() == MAX_REJECTED_ROWS => Err(cause.context(format_args!(
            "over {MAX_REJECTED_ROWS} rows are bad, which is more than a reply lists, so nothing was \
             loaded. The next is"
        ))),
        Some(cause) => {
            rejected.push(RejectedRow::at(number, place, cause));
            Ok(())
        }
    }
    })?;
    batcher.finish()?;
    Ok((survey.notes(&types).into_iter().chain(types.notes()).collect(), rejected))
}

/// The rows that an earlier read of the same JSON left out. Their `numbers` ascend.
pub fn rejected_before<R: Read>(
    open: impl Fn() -> io::Result<R>,
    options: &Options,
    numbers: &[Range<u64>],
) -> Result<Vec<RejectedRow>> {
    // The table may have changed since, so a row may have no flaw now.
    let (_, bad_now) = json_rows(&open, options, |_| Ok(())).unwrap_or_default();
    let mut causes: HashMap<_, _> =
        bad_now.into_iter().map(|row| (row.number, row.cause)).collect();
    let (mut wanted, mut rejected) = (numbers.iter().cloned().flatten().peekable(), Vec::new());
    read_numbered(&open, options, &mut Survey::new(options, None), |number, place, _| {
        if wanted.next_if_eq(&number).is_some() {
            let cause = causes.remove(&number).unwrap_or_else(|| {
                invalid!("{place}: it was rejected when this batch was first loaded; send it under a new key")
            });
            rejected.push(RejectedRow::at(number, place, cause));
        }
        Ok(())
    })?;
    Ok(rejected)
}

fn read_numbered<R: Read>(
    open: impl Fn() -> io::Result<R>,
    options: &Options,
    rows: &mut impl RowSink,
    mut visit: impl FnMut(u64, RowPlace, Option<Error>) -> Result<()>,
) -> Result<()> {
    let (sample, encoding) = (head(open()?, SAMPLE_BYTES)?, options.text_encoding());
    let shape = JsonShape::of(&encoding.decode(&sample).0).unwrap_or(JsonShape::Lines);
    let mut count = 0;
    json::read_each(Lines::new(open()?, encoding), shape, rows, |place, _, flaw| {
        count += 1;
        visit(count - 1, place, flaw)
    })
}
