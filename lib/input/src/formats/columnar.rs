//! What Parquet and Arrow share: they have types of their own, and come in batches of any size.

use std::cell::Cell;
use std::fmt::Display;
use std::panic::{self, AssertUnwindSafe, catch_unwind};
use std::sync::Once;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use quadrat_core::ipc::unpacked_bytes;
use quadrat_core::{Result, invalid};

use crate::bytes::file::{InputFile, OnRead};
use crate::columns::arrow::Converter;
use crate::columns::batch::{BATCH_BYTES, BATCH_ROWS};
use crate::columns::row_sink::Reject;
use crate::columns::survey::ColumnTypes;
use crate::values::options::Options;

pub struct ColumnarFormat {
    /// Whether a file that starts with these bytes has this format.
    pub is_start: fn(&[u8]) -> bool,
    pub open: for<'a> fn(&'a InputFile, &'a Options, OnRead<'a>) -> Result<Batches<'a>>,
}

/// A file's batches, in the file's own types.
pub struct Batches<'a> {
    pub schema: SchemaRef,
    pub next: Box<dyn FnMut() -> Result<Option<RecordBatch>> + 'a>,
}

impl Batches<'_> {
    /// The types of the first rows. Only a time column that is stored as text or numbers needs any.
    pub fn types(mut self, options: &Options) -> Result<ColumnTypes> {
        let alone = ColumnTypes::default();
        let mut converter = Converter::new(options, &alone);
        let mut first = RecordBatch::new_empty(self.schema);
        while first.num_rows() == 0
            && let Some(batch) = (self.next)()?
        {
            first = batch;
        }
        converter.convert(&slice_from(&first, 0), &mut |_, _| Ok(()))?;
        Ok(converter.types())
    }

    pub fn read(
        mut self,
        options: &Options,
        types: &ColumnTypes,
        reject: Reject<'_>,
        mut sink: impl FnMut(RecordBatch) -> Result<()>,
    ) -> Result<()> {
        let (mut converter, mut has_rows) = (Converter::new(options, types), false);
        while let Some(batch) = (self.next)()? {
            let mut done = 0;
            while done < batch.num_rows() {
                let slice = slice_from(&batch, done);
                sink(converter.convert(&slice, reject)?)?;
                (done, has_rows) = (done + slice.num_rows(), true);
            }
        }
        if !has_rows {
            sink(converter.convert(&RecordBatch::new_empty(self.schema), reject)?)?;
        }
        Ok(())
    }
}

/// The rows from `start` that make about [`BATCH_BYTES`].
fn slice_from(batch: &RecordBatch, start: usize) -> RecordBatch {
    let mut rows = (batch.num_rows() - start).min(BATCH_ROWS);
    while rows > 1 && unpacked_bytes(&batch.slice(start, rows)) > 2 * BATCH_BYTES {
        rows /= 2;
    }
    batch.slice(start, rows)
}

/// Whether the byte is a control character that text doesn't use.
pub fn is_binary(byte: &u8) -> bool {
    byte.is_ascii_control() && !byte.is_ascii_whitespace()
}

/// The crates' decoders panic on some damaged data. That is the file's fault, so it is reported as
/// an error alone.
pub fn guarded<T, E: Display>(format: &str, decode: impl FnOnce() -> Result<T, E>) -> Result<T> {
    thread_local!(static IS_GUARDED: Cell<bool> = const { Cell::new(false) });
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |fault| {
            if !IS_GUARDED.get() {
                report(fault);
            }
        }));
    });
    let was_guarded = IS_GUARDED.replace(true);
    let outcome = catch_unwind(AssertUnwindSafe(decode));
    IS_GUARDED.set(was_guarded);
    let cause = match outcome {
        Ok(Ok(decoded)) => return Ok(decoded),
        Ok(Err(cause)) => cause.to_string(),
        Err(_) => "a part can't be decoded".to_owned(),
    };
    Err(invalid!(
        "it can't be read as {format} ({cause}); if it is damaged or cut short, write it again"
    ))
}
