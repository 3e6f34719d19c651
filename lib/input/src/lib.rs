//! Turns what users bring into batches of the six types, and loses nothing on the way.
//!
//! Text is read twice. A [`Survey`] sees every cell, and keeps for each column the readings (a
//! type and a way to spell it) that fit them all. A [`Batcher`] then parses the same cells by the
//! reading that was chosen. Arrow columns already have types: a [`Converter`] casts them where no
//! value can change, and otherwise sends their text down the same path.
//!
//! A value that its column can't hold exactly is an error. Naming the type in [`Options::types`]
//! is the one way to consent to rounding. Under [`Options::has_rejects`], such a row is set aside
//! instead: see [`Sieve`].

mod bytes;
mod columns;
mod formats;
pub mod read;
#[cfg(test)]
mod tests;
mod values;

use std::io::{self, Read};

use arrow_array::RecordBatch;

pub use bytes::lines::Lines;
pub use columns::arrow::Converter;
pub use columns::batch::{Batcher, with_constants};
pub use columns::names::{Names, is_like_name};
pub use columns::row_sink::{Judge, REJECT_MARK, Sieve, is_reject_note};
pub use columns::survey::{Survey, Types};
pub use values::options::{DecimalMark, Options};
pub use values::reading::Place;
pub use values::time_format::TimeFormat;

use formats::json;
use quadrat_core::{Column, Error, Result};

/// The longest line of text, and the longest CSV row with its quoted line ends.
pub const MAX_LINE_BYTES: usize = 16 << 20;
/// How deep objects and structs may lie within each other.
pub const MAX_NESTING: usize = 32;
/// A batch ends at this many rows, or with the row that takes it past [`BATCH_BYTES`].
pub const BATCH_ROWS: usize = 65_536;
pub const BATCH_BYTES: usize = 4 << 20;

/// One value as it was written.
#[derive(Clone, Copy, Debug)]
pub enum Cell<'a> {
    /// Text that may spell any type: a CSV cell, or a JSON number or boolean.
    Bare(&'a str),
    /// Text that its format calls a string. It is a number only where the column must be one.
    String(&'a str),
}

impl<'a> Cell<'a> {
    fn text(self) -> &'a str {
        let (Self::Bare(text) | Self::String(text)) = self;
        text
    }
}

/// Takes what a reader of text finds. A column that gets no cell in a row is NULL there.
pub trait Rows {
    /// Announces the next column; they are numbered from 0. Both passes announce the same ones.
    fn column(&mut self, name: &str) -> Result<()>;
    fn cell(&mut self, column: usize, cell: Cell<'_>, place: Place) -> Result<()>;
    /// Says whether the row's cells will do. Either `end_row` or `bad_row` follows.
    fn check_row(&mut self) -> Result<()> {
        Ok(())
    }
    fn end_row(&mut self) -> Result<()>;
    /// Ends a row that can't be loaded, although those after it can. `text` is the row as written.
    fn bad_row(&mut self, cause: Error, _text: &str) -> Result<()> {
        Err(cause)
    }
    /// The survey that the rows go to, if any. It can do without those that tell it nothing new.
    fn survey(&self) -> Option<&Survey<'_>> {
        None
    }
}

/// Any Arrow batch in the six types. `existing` are the table's columns that hold values.
pub fn normalize(batch: &RecordBatch, existing: &[Column]) -> Result<RecordBatch> {
    let options = Options { existing: existing.to_vec(), ..Options::default() };
    Converter::new(&options, &Types::default()).convert(batch)
}

/// Reads JSON Lines, an array of objects or indented objects into batches of one schema. `open` is
/// called three times, for the same bytes.
pub fn json_rows<R: Read>(
    open: impl Fn() -> io::Result<R>,
    options: &Options,
    sink: impl FnMut(RecordBatch) -> Result<()>,
) -> Result<()> {
    options.check()?;
    let layout = json::Layout::of(open()?)?;
    let mut survey = Survey::of_json(options);
    layout.read(Lines::new(open()?), &mut survey)?;
    let mut batcher = survey.batcher(&survey.types()?, sink)?;
    layout.read(Lines::new(open()?), &mut batcher)?;
    batcher.finish()
}
