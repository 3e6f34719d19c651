//! The second pass over text: parses cells by the syntaxes that the survey chose, into batches.

use std::collections::HashMap;
use std::mem::take;
use std::sync::Arc;

use arrow_array::builder::{ArrayBuilder, Int64Builder, StringBuilder};
use arrow_array::types::{Date32Type, Float64Type, TimestampMicrosecondType};
use arrow_array::{ArrayRef, BooleanArray, RecordBatch, RecordBatchOptions, StringArray};
use arrow_schema::{Field, Schema};
use quadrat_core::{DataType, Error, MAX_VALUE_BYTES, Result, invalid, plain_id, shown};

use super::row_sink::{RawCell, RawRow, RowSink, check_cell, check_length};
use crate::values::id::has_lost_digits;
use crate::values::moment::Spelling;
use crate::values::number::Notation;
use crate::values::options::{Guide, Options};
use crate::values::syntax::{Misfit, RowPlace, Syntax, is_null_word};

/// A batch ends at this many rows, or with the row that takes it past [`BATCH_BYTES`].
pub const BATCH_ROWS: usize = 65_536;
pub const BATCH_BYTES: usize = 4 << 20;

/// A key in the metadata of the batches that are built here. Whoever reads one again, as a server
/// does with those of `quadrat load`, has nothing to add to the notes on it.
pub const TYPED_MARK: &str = "quadrat.typed";

/// The values of a column so far. Every type but text is held as 64-bit words.
enum Built {
    Nulls,
    Text(StringBuilder),
    Parsed(Syntax, Int64Builder),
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
            Some(syntax) => Built::Parsed(syntax, Int64Builder::with_capacity(0)),
            None => Built::Text(StringBuilder::with_capacity(0, 0)),
        };
        Self { name: name.to_owned(), guide, values, has_precedent: true, scratch: String::new() }
    }

    /// For a column in which the survey saw no value. A time column still judges those of bad rows.
    pub fn of_nulls(name: &str, guide: Guide, options: &Options) -> Self {
        let given = options.time_format.as_ref().map(|_| Spelling::Given);
        let times = Syntax::Timestamp(given.unwrap_or(Spelling::Unmistakable));
        let builder = Self::new(name, guide, Some(times));
        if guide.is_time { builder } else { Self { values: Built::Nulls, ..builder } }
    }

    pub fn notation(&self) -> Option<Notation> {
        if let Built::Parsed(syntax, _) = self.values { syntax.notation() } else { None }
    }

    #[inline]
    pub fn push(
        &mut self,
        row: usize,
        cell: RawCell<'_>,
        place: RowPlace,
        options: &Options,
    ) -> Result<()> {
        let text = if self.guide.holds_ids() { plain_id(cell.text) } else { cell.text };
        if options.is_null(text) || options.is_null(cell.text) {
            return Ok(());
        }
        let word = self.parse(cell, place, options)?;
        self.pad_to(row);
        match (&mut self.values, word) {
            (Built::Text(texts), _) => texts.append_value(text),
            (Built::Parsed(_, words), Some(word)) => words.append_value(word),
            _ => {}
        }
        Ok(())
    }

    /// The value's word. Text and NULL have none.
    #[inline]
    fn parse(
        &mut self,
        cell: RawCell<'_>,
        place: RowPlace,
        options: &Options,
    ) -> Result<Option<i64>> {
        check_cell(cell, place, &self.name, self.guide)?;
        let text = cell.text;
        let syntax = match self.values {
            Built::Parsed(syntax, _) => syntax,
            Built::Nulls if !is_null_word(text) => return Err(changed()),
            _ => return Ok(None),
        };
        match syntax.parse(text, self.guide.basis, options, &mut self.scratch) {
            Ok(word) => Ok(Some(word)),
            Err(_) if is_null_word(text) => Ok(None),
            Err(flaw) => {
                let (value, follows_others) = (shown(text), self.has_precedent);
                let misfit = Misfit { syntax, flaw, place, value, follows_others };
                Err(misfit.error(&self.name, self.guide))
            }
        }
    }

    #[inline]
    fn pad_to(&mut self, rows: usize) {
        match &mut self.values {
            Built::Text(texts) if texts.len() < rows => texts.append_nulls(rows - texts.len()),
            Built::Parsed(_, words) if words.len() < rows => words.append_nulls(rows - words.len()),
            _ => {}
        }
    }

    /// The column so far. The builder starts afresh.
    pub fn finish(&mut self, rows: usize) -> ArrayRef {
        self.pad_to(rows);
        let (data_type, words) = match &mut self.values {
            Built::Nulls => return Arc::new(StringArray::new_null(rows)),
            Built::Text(texts) => return Arc::new(texts.finish()),
            Built::Parsed(syntax, words) => (syntax.data_type(), words.finish()),
        };
        let float = |word: i64| f64::from_bits(word.cast_unsigned());
        match data_type {
            DataType::Boolean => Arc::new(BooleanArray::from_unary(&words, |word| word != 0)),
            DataType::Date => Arc::new(words.unary::<_, Date32Type>(|word| word as i32)),
            DataType::Float => Arc::new(words.unary::<_, Float64Type>(float)),
            DataType::Timestamp => {
                let times = words.reinterpret_cast::<TimestampMicrosecondType>();
                Arc::new(times.with_data_type(data_type.to_arrow()))
            }
            _ => Arc::new(words),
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
    let schema =
        Schema::new(fields).with_metadata(HashMap::from([(TYPED_MARK.to_owned(), String::new())]));
    RecordBatch::try_new_with_options(Arc::new(schema), arrays, &options)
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

    /// Why taking the row would fail, if it would.
    fn fault_in<'c>(&mut self, cells: impl RawRow<'c>, place: RowPlace) -> Option<Error> {
        // The survey saw none of a bad row, so its other cells may not fit either. The real cause
        // is in a strict column, and likelier in one whose syntax other values have confirmed.
        let cells = cells.filter(|cell| !self.options.is_null(cell.text));
        let faults = cells.filter_map(|cell| {
            let (column, bytes) = (&mut self.columns[cell.column], cell.text.len());
            let is_lax = !column.guide.is_strict()
                && !column.guide.is_forbidden()
                && !has_lost_digits(cell.text);
            let rank = (bytes <= MAX_VALUE_BYTES, is_lax, !column.has_precedent);
            let length = check_length(bytes, place, &column.name);
            Some((rank, length.and_then(|()| column.parse(cell, place, self.options)).err()?))
        });
        faults.min_by_key(|(rank, _)| *rank).map(|(_, cause)| cause)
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
            && let Some(cause) = self.fault_in(cells.clone(), place)
        {
            return Ok(Some(cause));
        }
        for cell in cells {
            self.bytes += cell.text.len();
            self.columns[cell.column].push(self.rows, cell, place, self.options)?;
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
