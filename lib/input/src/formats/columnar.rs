//! What Parquet and Arrow share: they have types of their own, and come in batches of any size.

use std::cell::Cell;
use std::fmt::Display;
use std::panic::{self, AssertUnwindSafe, catch_unwind};
use std::sync::Once;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use quadrat_core::{Error, Result, invalid};

use crate::{BATCH_BYTES, BATCH_ROWS, Converter, Options, Types};

pub struct Batches {
    pub schema: SchemaRef,
    pub next: Box<dyn FnMut() -> Result<Option<Piece>>>,
    /// About the bytes that some rows take once they are spelled out.
    pub size: fn(&RecordBatch) -> usize,
}

pub struct Piece {
    pub batch: RecordBatch,
    /// Of the file, up to this batch's end.
    pub share_read: f64,
}

impl Batches {
    /// The types of the first rows. Only a time column that is stored as text or numbers needs any.
    pub fn types(mut self, options: &Options) -> Result<Types> {
        let alone = Types::default();
        let mut converter = Converter::new(options, &alone);
        let mut first = RecordBatch::new_empty(self.schema.clone());
        while first.num_rows() == 0
            && let Some(piece) = (self.next)()?
        {
            first = piece.batch;
        }
        converter.sift(&self.part(&first, 0), |_, _| Ok(()))?;
        Ok(converter.types())
    }

    /// `sink` also gets the share of the file that is read.
    pub fn read(
        mut self,
        options: &Options,
        types: &Types,
        mut reject: impl FnMut(Error, &str) -> Result<()>,
        mut sink: impl FnMut(RecordBatch, f64) -> Result<()>,
    ) -> Result<()> {
        let mut converter = Converter::new(options, types);
        let mut has_rows = false;
        while let Some(Piece { batch, share_read }) = (self.next)()? {
            let mut done = 0;
            while done < batch.num_rows() {
                let part = self.part(&batch, done);
                sink(converter.sift(&part, &mut reject)?, share_read)?;
                (done, has_rows) = (done + part.num_rows(), true);
            }
        }
        if !has_rows {
            sink(converter.convert(&RecordBatch::new_empty(self.schema))?, 1.0)?;
        }
        Ok(())
    }

    /// The rows from `start` that make about [`BATCH_BYTES`].
    fn part(&self, batch: &RecordBatch, start: usize) -> RecordBatch {
        let mut rows = (batch.num_rows() - start).min(BATCH_ROWS);
        while rows > 1 && (self.size)(&batch.slice(start, rows)) > 2 * BATCH_BYTES {
            rows /= 2;
        }
        batch.slice(start, rows)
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
