//! The second pass over text: parses cells by the syntaxes that the survey chose, into batches.

use std::mem::take;
use std::sync::Arc;

use arrow_array::builder::{ArrayBuilder, StringBuilder};
use arrow_array::{
    ArrayRef, BooleanArray, Date32Array, Float64Array, Int64Array, RecordBatch, RecordBatchOptions,
    TimestampMicrosecondArray, new_null_array,
};
use arrow_buffer::NullBufferBuilder;
use arrow_schema::{Field, Schema};
use quadrat_core::{DataType, Error, Result, invalid, shown};

use super::row_sink::{RawRow, RowSink, check_length};
use crate::values::moment::Spelling;
use crate::values::number::Notation;
use crate::values::options::{Guide, Options};
use crate::values::syntax::{Flaw, Misfit, RowPlace, Syntax, is_null_word};

/// A batch ends at this many rows, or with the row that takes it past [`BATCH_BYTES`].
pub const BATCH_ROWS: usize = 65_536;
pub const BATCH_BYTES: usize = 4 << 20;

/// The values of a column so far. Every type but text is held as 64-bit words.
enum Built {
    Nulls,
    Text(StringBuilder),
    Parsed { syntax: Syntax, words: Vec<i64>, nulls: NullBufferBuilder },
}

/// One column of a batch. Rows that get no value are NULL.
pub struct ColumnBuilder {
    name: String,
    guide: Guide,
    values: Built,
    /// Some value of the input fits the syntax.
    pub has_precedent: bool,
    scratch: String,
}

impl ColumnBuilder {
    /// Without a syntax, the column is text.
    pub fn new(name: &str, guide: Guide, syntax: Option<Syntax>) -> Self {
        let values = match syntax {
            Some(syntax) => {
                Built::Parsed { syntax, words: Vec::new(), nulls: NullBufferBuilder::new(0) }
            }
            None => Built::Text(StringBuilder::with_capacity(0, 0)),
        };
        Self { values, ..Self::of_nulls(name, guide) }
    }

    pub fn of_nulls(name: &str, guide: Guide) -> Self {
        let (name, scratch) = (name.to_owned(), String::new());
        Self { name, guide, values: Built::Nulls, has_precedent: true, scratch }
    }

    pub fn notation(&self) -> Option<Notation> {
        match self.values {
            Built::Parsed { syntax, .. } => syntax.notation(),
            _ => None,
        }
    }

    #[inline]
    pub fn push(
        &mut self,
        row: usize,
        text: &str,
        place: RowPlace,
        options: &Options,
    ) -> Result<()> {
        if options.is_null(text) {
            return Ok(());
        }
        self.pad_to(row);
        match &mut self.values {
            Built::Nulls if is_null_word(text) => {}
            Built::Nulls => return Err(changed()),
            Built::Text(builder) => builder.append_value(text),
            Built::Parsed { syntax, words, nulls } => {
                match syntax.parse(text, self.guide.basis, options, &mut self.scratch) {
                    Ok(word) => {
                        words.push(word);
                        nulls.append_non_null();
                    }
                    Err(_) if is_null_word(text) => {}
                    Err(flaw) => {
                        let syntax = *syntax;
                        return Err(self.misfit(syntax, flaw, text, place));
                    }
                }
            }
        }
        Ok(())
    }

    /// Fails where `push` would, and adds nothing.
    fn judge(&mut self, text: &str, place: RowPlace, options: &Options) -> Result<()> {
        if options.is_null(text) || is_null_word(text) {
            return Ok(());
        }
        let syntax = match self.values {
            Built::Text(_) => return Ok(()),
            Built::Parsed { syntax, .. } => syntax,
            Built::Nulls if !self.guide.is_time => return Err(changed()),
            // Every time in the input was rejected.
            Built::Nulls if options.time_format.is_some() => Syntax::Timestamp(Spelling::Given),
            Built::Nulls => Syntax::Timestamp(Spelling::Unmistakable),
        };
        let parsed = syntax.parse(text, self.guide.basis, options, &mut self.scratch);
        parsed.map(drop).map_err(|flaw| self.misfit(syntax, flaw, text, place))
    }

    fn misfit(&self, syntax: Syntax, flaw: Flaw, text: &str, place: RowPlace) -> Error {
        let misfit =
            Misfit { syntax, flaw, place, value: shown(text), follows_others: self.has_precedent };
        misfit.error(&self.name, self.guide)
    }

    #[inline]
    fn pad_to(&mut self, rows: usize) {
        match &mut self.values {
            Built::Text(builder) if builder.len() < rows => {
                builder.append_nulls(rows - builder.len())
            }
            Built::Parsed { words, nulls, .. } if words.len() < rows => {
                nulls.append_n_nulls(rows - words.len());
                words.resize(rows, 0);
            }
            _ => {}
        }
    }

    /// The column so far. The builder starts afresh.
    pub fn finish(&mut self, rows: usize) -> ArrayRef {
        self.pad_to(rows);
        let (syntax, words, nulls) = match &mut self.values {
            Built::Nulls => {
                return new_null_array(&self.guide.placeholder_type().to_arrow(), rows);
            }
            Built::Text(builder) => return Arc::new(builder.finish()),
            Built::Parsed { syntax, words, nulls } => (*syntax, take(words), nulls.finish()),
        };
        let each = words.iter();
        match syntax {
            Syntax::Boolean => Arc::new(BooleanArray::new(each.map(|&w| w != 0).collect(), nulls)),
            Syntax::Date(_) => Arc::new(Date32Array::new(each.map(|&w| w as i32).collect(), nulls)),
            Syntax::Float(_) => {
                let floats = each.map(|word| f64::from_bits(word.cast_unsigned()));
                Arc::new(Float64Array::new(floats.collect(), nulls))
            }
            Syntax::Integer(_) => Arc::new(Int64Array::new(words.into(), nulls)),
            Syntax::Timestamp(_) => Arc::new(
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
pub fn batch_of(columns: Vec<(String, ArrayRef)>, rows: usize) -> Result<RecordBatch> {
    let field = |(name, array): (String, ArrayRef)| {
        (Field::new(name, array.data_type().clone(), true), array)
    };
    let (fields, arrays): (Vec<_>, Vec<_>) = columns.into_iter().map(field).unzip();
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    RecordBatch::try_new_with_options(Arc::new(Schema::new(fields)), arrays, &options)
        .map_err(|error| Error::Internal(format!("can't build a batch: {error}")))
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
    pub fn new(options: &'a Options, columns: Vec<ColumnBuilder>, sink: S) -> Self {
        Self { options, columns, sink, announced: 0, rows: 0, bytes: 0, has_flushed: false }
    }

    /// Sends the last rows. Columns without rows make one empty batch.
    pub fn finish(mut self) -> Result<()> {
        if self.rows > 0 || !self.has_flushed && !self.columns.is_empty() {
            self.flush()?;
        }
        Ok(())
    }

    /// Fails where taking the row would, and adds nothing.
    fn judge<'c>(&mut self, cells: impl RawRow<'c>, place: RowPlace) -> Result<()> {
        for cell in cells.clone() {
            check_length(cell.text.len(), place, &self.columns[cell.column].name)?;
        }
        // The survey saw none of a bad row, so its other cells may not fit either. To name the
        // real cause, judge the strict columns first.
        let mut cells = Vec::from_iter(cells);
        cells.sort_by_key(|cell| {
            let column = &self.columns[cell.column];
            (
                !column.guide.is_strict(),
                column.guide.is_strict() && matches!(column.values, Built::Nulls),
            )
        });
        cells.iter().try_for_each(|it| self.columns[it.column].judge(it.text, place, self.options))
    }

    fn flush(&mut self) -> Result<()> {
        let rows = take(&mut self.rows);
        (self.bytes, self.has_flushed) = (0, true);
        let columns =
            self.columns.iter_mut().map(|column| (column.name.clone(), column.finish(rows)));
        (self.sink)(batch_of(columns.collect(), rows)?)
    }
}

impl<S: FnMut(RecordBatch) -> Result<()>> RowSink for Batcher<'_, S> {
    fn column(&mut self, name: &str) -> Result<()> {
        let surveyed = self.columns.get(self.announced).filter(|column| column.name == name);
        self.announced += 1;
        surveyed.map(|_| ()).ok_or_else(changed)
    }

    #[inline]
    fn row<'a>(&mut self, cells: impl RawRow<'a>, place: RowPlace) -> Result<Option<Error>> {
        if self.options.has_rejects
            && let Err(cause) = self.judge(cells.clone(), place)
        {
            return Ok(Some(cause));
        }
        for cell in cells {
            self.bytes += cell.text.len();
            self.columns[cell.column].push(self.rows, cell.text, place, self.options)?;
        }
        self.rows += 1;
        // NULLs take room too.
        self.bytes += self.columns.len() * size_of::<i64>();
        if self.rows == BATCH_ROWS || self.bytes >= BATCH_BYTES {
            self.flush()?;
        }
        Ok(None)
    }
}
