//! Sets bad rows aside. A row's cells are held back until all of them are known to be good, so
//! that a bad row leaves no trace in a column's type or in a batch.

use std::ops::Range;

use quadrat_core::{Error, Result};

use crate::{Cell, Place, Rows, Survey};

/// Begins the line that gives a row's cause, in a file of rejected rows.
pub const REJECT_MARK: &str = "# quadrat rejected ";

/// Readers pass over these lines, so that such a file loads once its rows are mended.
#[inline]
pub fn is_reject_note(line: &str) -> bool {
    line.strip_prefix('"').unwrap_or(line).starts_with(REJECT_MARK)
}

pub trait Judge: Rows {
    /// Says whether a row with these cells could be taken, without taking it.
    fn judge(&mut self, cells: &[(usize, Cell<'_>)], place: Place) -> Result<()>;
}

/// Passes good rows on, and gives the others to `reject`, with their cause.
pub struct Sieve<'a, R, F> {
    rows: &'a mut R,
    reject: F,
    place: Place,
    text: String,
    cells: Vec<Held>,
}

struct Held {
    column: usize,
    text: Range<usize>,
    is_string: bool,
}

impl Held {
    fn cell<'a>(&self, row: &'a str) -> (usize, Cell<'a>) {
        let text = &row[self.text.clone()];
        (self.column, if self.is_string { Cell::String(text) } else { Cell::Bare(text) })
    }
}

impl<'a, R: Judge, F: FnMut(Error, &str) -> Result<()>> Sieve<'a, R, F> {
    pub fn new(rows: &'a mut R, reject: F) -> Self {
        Self { rows, reject, place: Place::Line(0), text: String::new(), cells: Vec::new() }
    }
}

impl<R: Judge, F: FnMut(Error, &str) -> Result<()>> Rows for Sieve<'_, R, F> {
    fn column(&mut self, name: &str) -> Result<()> {
        self.rows.column(name)
    }

    fn cell(&mut self, column: usize, cell: Cell<'_>, place: Place) -> Result<()> {
        let (start, is_string) = (self.text.len(), matches!(cell, Cell::String(_)));
        self.text.push_str(cell.text());
        self.cells.push(Held { column, text: start..self.text.len(), is_string });
        self.place = place;
        Ok(())
    }

    fn check_row(&mut self) -> Result<()> {
        let cells = Vec::from_iter(self.cells.iter().map(|held| held.cell(&self.text)));
        self.rows.judge(&cells, self.place)
    }

    fn end_row(&mut self) -> Result<()> {
        for held in self.cells.drain(..) {
            let (column, cell) = held.cell(&self.text);
            self.rows.cell(column, cell, self.place)?;
        }
        self.text.clear();
        self.rows.end_row()
    }

    fn bad_row(&mut self, cause: Error, text: &str) -> Result<()> {
        self.cells.clear();
        self.text.clear();
        (self.reject)(cause, text)
    }

    fn survey(&self) -> Option<&Survey<'_>> {
        self.rows.survey()
    }
}
