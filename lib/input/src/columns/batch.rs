//! The second pass over text: parses cells by the readings that the survey chose, into batches.

use std::mem::take;
use std::sync::Arc;

use arrow_array::builder::{ArrayBuilder, StringBuilder};
use arrow_array::{
    ArrayRef, BooleanArray, Date32Array, Float64Array, Int64Array, RecordBatch, RecordBatchOptions,
    TimestampMicrosecondArray, UInt8Array, new_null_array,
};
use arrow_buffer::NullBufferBuilder;
use arrow_schema::{Field, Schema};
use quadrat_core::{DataType, Error, MAX_VALUE_BYTES, Result, invalid, shown};

use super::survey::{placeholder_type, value_too_long};
use crate::values::moment::Spelling;
use crate::values::number::Notation;
use crate::values::options::Guide;
use crate::values::reading::{Flaw, Misfit, Place, Reading, is_null_word};
use crate::{BATCH_BYTES, BATCH_ROWS, Cell, Judge, Options, Rows};

enum Values {
    Nulls,
    Text(StringBuilder),
    Parsed { reading: Reading, words: Vec<i64>, nulls: NullBufferBuilder },
}

/// One column of a batch. Rows that get no value are NULL.
pub(crate) struct ColumnBuilder {
    name: String,
    guide: Guide,
    values: Values,
    /// Some value of the input fits the reading.
    pub has_precedent: bool,
    scratch: String,
}

impl ColumnBuilder {
    /// Without a reading, the column is text.
    pub fn new(name: &str, guide: Guide, reading: Option<Reading>) -> Self {
        let values = match reading {
            Some(reading) => {
                Values::Parsed { reading, words: Vec::new(), nulls: NullBufferBuilder::new(0) }
            }
            None => Values::Text(StringBuilder::with_capacity(0, 0)),
        };
        Self { values, ..Self::of_nulls(name, guide) }
    }

    pub fn of_nulls(name: &str, guide: Guide) -> Self {
        let (name, scratch) = (name.to_owned(), String::new());
        Self { name, guide, values: Values::Nulls, has_precedent: true, scratch }
    }

    pub fn notation(&self) -> Option<Notation> {
        match self.values {
            Values::Parsed { reading, .. } => reading.notation(),
            _ => None,
        }
    }

    #[inline]
    pub fn push(&mut self, row: usize, text: &str, place: Place, options: &Options) -> Result<()> {
        if options.is_null(text) {
            return Ok(());
        }
        self.pad_to(row);
        match &mut self.values {
            Values::Nulls if is_null_word(text) => {}
            Values::Nulls => return Err(changed()),
            Values::Text(builder) => builder.append_value(text),
            Values::Parsed { reading, words, nulls } => {
                match reading.parse(text, self.guide.basis, options, &mut self.scratch) {
                    Ok(word) => {
                        words.push(word);
                        nulls.append_non_null();
                    }
                    Err(_) if is_null_word(text) => {}
                    Err(flaw) => {
                        let reading = *reading;
                        return Err(self.misfit(reading, flaw, text, place));
                    }
                }
            }
        }
        Ok(())
    }

    /// Fails where `push` would, and adds nothing.
    fn judge(&mut self, text: &str, place: Place, options: &Options) -> Result<()> {
        if options.is_null(text) || is_null_word(text) {
            return Ok(());
        }
        let reading = match self.values {
            Values::Text(_) => return Ok(()),
            Values::Parsed { reading, .. } => reading,
            Values::Nulls if !self.guide.is_time => return Err(changed()),
            // Every time in the input was rejected.
            Values::Nulls if options.time_format.is_some() => Reading::Timestamp(Spelling::Given),
            Values::Nulls => Reading::Timestamp(Spelling::Unmistakable),
        };
        let parsed = reading.parse(text, self.guide.basis, options, &mut self.scratch);
        parsed.map(drop).map_err(|flaw| self.misfit(reading, flaw, text, place))
    }

    fn misfit(&self, reading: Reading, flaw: Flaw, text: &str, place: Place) -> Error {
        let misfit =
            Misfit { reading, flaw, place, value: shown(text), follows_others: self.has_precedent };
        misfit.error(&self.name, self.guide)
    }

    #[inline]
    fn pad_to(&mut self, rows: usize) {
        match &mut self.values {
            Values::Text(builder) if builder.len() < rows => {
                builder.append_nulls(rows - builder.len())
            }
            Values::Parsed { words, nulls, .. } if words.len() < rows => {
                nulls.append_n_nulls(rows - words.len());
                words.resize(rows, 0);
            }
            _ => {}
        }
    }

    /// The column so far. The builder starts afresh.
    pub fn finish(&mut self, rows: usize) -> ArrayRef {
        self.pad_to(rows);
        let (reading, words, nulls) = match &mut self.values {
            Values::Nulls => {
                return new_null_array(&placeholder_type(self.guide.is_time).to_arrow(), rows);
            }
            Values::Text(builder) => return Arc::new(builder.finish()),
            Values::Parsed { reading, words, nulls } => (*reading, take(words), nulls.finish()),
        };
        let each = words.iter();
        match reading {
            Reading::Boolean => Arc::new(BooleanArray::new(each.map(|&w| w != 0).collect(), nulls)),
            Reading::Date(_) => {
                Arc::new(Date32Array::new(each.map(|&w| w as i32).collect(), nulls))
            }
            Reading::Float(_) => {
                let floats = each.map(|word| f64::from_bits(word.cast_unsigned()));
                Arc::new(Float64Array::new(floats.collect(), nulls))
            }
            Reading::Integer(_) => Arc::new(Int64Array::new(words.into(), nulls)),
            Reading::Timestamp(_) => Arc::new(
                TimestampMicrosecondArray::new(words.into(), nulls)
                    .with_data_type(DataType::Timestamp.to_arrow()),
            ),
        }
    }
}

fn changed() -> Error {
    invalid!("the input changed while it was read; load it again once it is complete")
}

/// A batch of named columns, all of which may hold NULLs.
pub(crate) fn batch_of(columns: Vec<(String, ArrayRef)>, rows: usize) -> Result<RecordBatch> {
    let field = |(name, array): (String, ArrayRef)| {
        (Field::new(name, array.data_type().clone(), true), array)
    };
    let (fields, arrays): (Vec<_>, Vec<_>) = columns.into_iter().map(field).unzip();
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    RecordBatch::try_new_with_options(Arc::new(Schema::new(fields)), arrays, &options)
        .map_err(|error| Error::Internal(format!("can't build a batch: {error}")))
}

/// `batch`, with the values of the one row of `constants` added to each of its rows.
pub fn with_constants(batch: &RecordBatch, constants: &RecordBatch) -> Result<RecordBatch> {
    let firsts = UInt8Array::from(vec![0; batch.num_rows()]);
    let repeated = arrow_select::take::take_record_batch(constants, &firsts)
        .map_err(|error| Error::Internal(format!("can't repeat a row: {error}")))?;
    let columns = [batch, &repeated].into_iter().flat_map(|part| {
        let names = part.schema_ref().fields().iter().map(|field| field.name().clone());
        names.zip(part.columns().iter().cloned())
    });
    batch_of(columns.collect(), batch.num_rows())
}

/// Hands batches of one schema to a sink.
pub struct Batcher<'a, S> {
    options: &'a Options,
    columns: Vec<ColumnBuilder>,
    sink: S,
    announced: usize,
    rows: usize,
    bytes: usize,
    has_flushed: bool,
}

impl<'a, S: FnMut(RecordBatch) -> Result<()>> Batcher<'a, S> {
    pub(crate) fn new(options: &'a Options, columns: Vec<ColumnBuilder>, sink: S) -> Self {
        Self { options, columns, sink, announced: 0, rows: 0, bytes: 0, has_flushed: false }
    }

    /// Sends the last rows. Columns without rows make one empty batch.
    pub fn finish(mut self) -> Result<()> {
        if self.rows > 0 || !self.has_flushed && !self.columns.is_empty() {
            self.flush()?;
        }
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        let rows = take(&mut self.rows);
        (self.bytes, self.has_flushed) = (0, true);
        let columns =
            self.columns.iter_mut().map(|column| (column.name.clone(), column.finish(rows)));
        (self.sink)(batch_of(columns.collect(), rows)?)
    }
}

impl<S: FnMut(RecordBatch) -> Result<()>> Rows for Batcher<'_, S> {
    fn column(&mut self, name: &str) -> Result<()> {
        let surveyed = self.columns.get(self.announced).filter(|column| column.name == name);
        self.announced += 1;
        surveyed.map(|_| ()).ok_or_else(changed)
    }

    #[inline]
    fn cell(&mut self, column: usize, cell: Cell<'_>, place: Place) -> Result<()> {
        self.bytes += cell.text().len();
        self.columns[column].push(self.rows, cell.text(), place, self.options)
    }

    #[inline]
    fn end_row(&mut self) -> Result<()> {
        self.rows += 1;
        // NULLs take room too.
        self.bytes += self.columns.len() * size_of::<i64>();
        if self.rows == BATCH_ROWS || self.bytes >= BATCH_BYTES {
            self.flush()?;
        }
        Ok(())
    }
}

impl<S: FnMut(RecordBatch) -> Result<()>> Judge for Batcher<'_, S> {
    fn judge(&mut self, cells: &[(usize, Cell<'_>)], place: Place) -> Result<()> {
        if let Some((column, _)) = cells.iter().find(|(_, c)| c.text().len() > MAX_VALUE_BYTES) {
            return Err(value_too_long(place, &self.columns[*column].name));
        }
        // The survey saw none of a bad row, so its other cells may not fit either. They come last.
        let turn = |column: &ColumnBuilder| match column.values {
            _ if !column.guide.is_strict() => 2,
            Values::Nulls => 1,
            _ => 0,
        };
        for now in 0..3 {
            for &(column, cell) in cells {
                if turn(&self.columns[column]) == now {
                    self.columns[column].judge(cell.text(), place, self.options)?;
                }
            }
        }
        Ok(())
    }
}
