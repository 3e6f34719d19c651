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
use crate::columns::batch::{BATCH_BYTES, BATCH_ROWS};
use crate::values::options::Options;

/// Opens a file of one columnar format.
pub type Open = for<'a> fn(&'a InputFile, &'a Options, OnRead<'a>) -> Result<Batches<'a>>;

/// A file's rows in its own types, about [`BATCH_BYTES`] at a time.
pub struct Batches<'a> {
    decode: Box<dyn FnMut() -> Result<Option<RecordBatch>> + 'a>,
    /// What is decoded but not yet handed out.
    rest: RecordBatch,
    has_begun: bool,
}

impl<'a> Batches<'a> {
    pub fn new(
        schema: SchemaRef,
        decode: impl FnMut() -> Result<Option<RecordBatch>> + 'a,
    ) -> Self {
        Self { decode: Box::new(decode), rest: RecordBatch::new_empty(schema), has_begun: false }
    }

    /// A file without rows has one empty batch.
    pub fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        let is_first = !std::mem::replace(&mut self.has_begun, true);
        while self.rest.num_rows() == 0 {
            // Even an empty slice holds its batch in memory.
            self.rest = RecordBatch::new_empty(self.rest.schema());
            let Some(batch) = (self.decode)()? else {
                return Ok(is_first.then(|| self.rest.clone()));
            };
            self.rest = batch;
        }
        let mut rows = self.rest.num_rows().min(BATCH_ROWS);
        while rows > 1 && unpacked_bytes(&self.rest.slice(0, rows)) > 2 * BATCH_BYTES {
            rows /= 2;
        }
        let rest = self.rest.slice(rows, self.rest.num_rows() - rows);
        Ok(Some(std::mem::replace(&mut self.rest, rest).slice(0, rows)))
    }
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
