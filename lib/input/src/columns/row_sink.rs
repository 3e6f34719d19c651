//! What the readers of text formats hand their rows to.

use quadrat_core::{Error, MAX_VALUE_BYTES, Result, invalid, shown};

use super::survey::Survey;
use crate::values::id::has_lost_digits;
use crate::values::options::Guide;
use crate::values::syntax::{Flaw, Misfit, RowPlace, Syntax};

/// Begins the line that gives a row's cause, in a file of rejected rows.
pub const REJECT_MARK: &str = "# quadrat rejected ";

/// Readers skip these lines, so that such a file loads once its rows are fixed.
#[inline]
pub fn is_reject_note(line: &str) -> bool {
    line.strip_prefix('"').unwrap_or(line).starts_with(REJECT_MARK)
}

/// Takes a bad row's cause, and the row as it was written. To stop the load, it returns the cause.
pub type Reject<'a> = &'a mut dyn FnMut(Error, &str) -> Result<()>;

/// One value as it was written.
#[derive(Clone, Copy)]
pub struct RawCell<'a> {
    pub column: usize,
    pub text: &'a str,
    /// Its format calls it a string, so it is a number only where the column must be one.
    pub is_string: bool,
}

/// The cells of one row. A column that has no cell is NULL there.
pub trait RawRow<'a>: Iterator<Item = RawCell<'a>> + Clone {}
impl<'a, I: Iterator<Item = RawCell<'a>> + Clone> RawRow<'a> for I {}

pub trait RowSink {
    /// Announces the next column; they are numbered from 0. Both passes announce the same ones.
    fn column(&mut self, name: &str) -> Result<()>;
    /// Takes a row. Where bad rows are set aside, one leaves no trace, and its cause is returned.
    fn row<'a>(&mut self, cells: impl RawRow<'a>, place: RowPlace) -> Result<Option<Error>>;
    /// The survey that the rows go to, if any. A reader may skip rows that tell it nothing new.
    fn survey(&self) -> Option<&Survey<'_>> {
        None
    }
}

#[inline]
pub fn check_length(bytes: usize, place: RowPlace, name: &str) -> Result<()> {
    if bytes <= MAX_VALUE_BYTES {
        return Ok(());
    }
    let (cell, limit_mib) = (place.in_column(name), MAX_VALUE_BYTES >> 20);
    Err(invalid!("{cell}: the value is longer than the limit of {limit_mib} MiB; shorten it"))
}

/// Refuses what no type would take: a value in a column that may not be, or an id that may stand for
/// several actors. Even a column of text would merge those.
#[inline]
pub fn check_cell(cell: RawCell<'_>, place: RowPlace, name: &str, guide: Guide) -> Result<()> {
    if guide.is_forbidden() {
        let cell = place.in_column(name);
        if guide.is_reserved {
            return Err(invalid!(
                "{cell}: that name is reserved, or a named expression's; rename the key"
            ));
        }
        return Err(Error::Denied(format!(
            "{cell}: the table has no such column, and the ingest token may add none"
        )));
    }
    match guide.holds_ids() && !cell.is_string && has_lost_digits(cell.text) {
        true if !guide.is_named_text() => Err(lost_digits(cell.text, place, name, guide)),
        _ => Ok(()),
    }
}

pub fn lost_digits(id: &str, place: RowPlace, name: &str, guide: Guide) -> Error {
    let (syntax, flaw, value) = (Syntax::Id, Flaw::LostDigits, shown(id));
    Misfit { syntax, flaw, place, value, follows_others: true }.error(name, guide)
}
