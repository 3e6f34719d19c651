//! Reading only the rows that a file has gained.
//!
//! The file is still read from its start, so that its header, its line numbers and the spelling of
//! its values are those of the whole. The rows that were there before are counted, and passed over.

use std::cell::Cell;

use quadrat_core::{Error, Result};

use crate::bytes::file::InputFile;
use crate::columns::row_sink::{RawRow, RowSink};
use crate::formats::{FileFormat, TextFormat};
use crate::values::options::Options;
use crate::values::syntax::RowPlace;

impl InputFile {
    /// The file as it was when it had so many bytes.
    pub fn up_to(&self, bytes: u64) -> Self {
        let mut earlier = self.clone();
        earlier.part = 0..bytes;
        earlier
    }

    /// Whether rows can be appended to it, as they can to CSV and JSON.
    pub fn is_text(&self, options: &Options) -> Result<bool> {
        Ok(matches!(FileFormat::of_file(self, options)?, FileFormat::Text(_)))
    }

    /// Whether it is known to hold no more than a header.
    pub fn is_rowless(&self, options: &Options) -> bool {
        let Ok(FileFormat::Text(format)) = FileFormat::of_file(self, options) else { return false };
        count_rows(self, &format, options) == Ok(0)
    }
}

/// Bad rows count too.
pub fn count_rows(file: &InputFile, format: &TextFormat, options: &Options) -> Result<u64> {
    let (lines, mut bad_rows) = (file.lines(options.text_encoding(), &|_| {})?, 0);
    let mut counter = RowCounter(0);
    let count_bad = &mut |_, _: &str| {
        bad_rows += 1;
        Ok(())
    };
    format.read(lines, options, &mut counter, count_bad)?;
    Ok(counter.0 + bad_rows)
}

struct RowCounter(u64);

impl RowSink for RowCounter {
    fn column(&mut self, _: &str) -> Result<()> {
        Ok(())
    }

    fn row<'a>(&mut self, _: impl RawRow<'a>, _: RowPlace) -> Result<Option<Error>> {
        self.0 += 1;
        Ok(None)
    }
}

/// How many rows, good or bad, are still to be passed over.
pub struct EarlierRows(pub Cell<u64>);

impl EarlierRows {
    /// Whether the next row is one of them.
    #[inline]
    pub fn pass(&self) -> bool {
        self.0.replace(self.0.get().saturating_sub(1)) > 0
    }
}

/// Hands on the rows that follow the earlier ones.
pub struct LaterRows<'a, S>(pub &'a EarlierRows, pub S);

impl<S: RowSink> RowSink for LaterRows<'_, S> {
    fn column(&mut self, name: &str) -> Result<()> {
        self.1.column(name)
    }

    #[inline]
    fn row<'a>(&mut self, cells: impl RawRow<'a>, place: RowPlace) -> Result<Option<Error>> {
        if self.0.pass() { Ok(None) } else { self.1.row(cells, place) }
    }
}
