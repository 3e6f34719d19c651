//! The rows of a request over HTTP or gRPC, read as those of a file are.

use std::io::{self, Read};

use arrow_array::RecordBatch;
use quadrat_core::{Message, Result};

use crate::bytes::head;
use crate::bytes::lines::Lines;
use crate::columns::arrow::Converter;
use crate::columns::batch::TYPED_MARK;
use crate::columns::survey::{ColumnTypes, Survey};
use crate::formats::SAMPLE_BYTES;
use crate::formats::json::{self, shape::JsonShape};
use crate::values::options::Options;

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

/// Reads JSON of any shape into batches of one schema, and returns what the user may not expect of
/// it. `open` is called three times, for the same bytes.
pub fn json_rows<R: Read>(
    open: impl Fn() -> io::Result<R>,
    options: &Options,
    sink: impl FnMut(RecordBatch) -> Result<()>,
) -> Result<Vec<Message>> {
    options.check()?;
    let (sample, encoding) = (head(open()?, SAMPLE_BYTES)?, options.text_encoding());
    let shape = JsonShape::of(&encoding.decode(&sample).0).unwrap_or(JsonShape::Lines);
    let mut survey = Survey::new(options, None);
    json::read(Lines::new(open()?, encoding), shape, &mut survey, &mut |cause, _| Err(cause))?;
    let types = survey.types()?;
    let mut batcher = survey.batcher(&types, sink)?;
    json::read(Lines::new(open()?, encoding), shape, &mut batcher, &mut |cause, _| Err(cause))?;
    batcher.finish().map(|()| survey.notes(&types).into_iter().chain(types.notes()).collect())
}
