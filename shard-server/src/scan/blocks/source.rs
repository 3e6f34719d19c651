//! Which rows of a segment a scan looks at: all of them, or those that a list names.

use std::ops::Range;

use quadrat_core::Result;

use super::block::{BLOCK_ROWS, Block};
use crate::index::{CHUNK_ROWS, Codes, RowLists, Times, with_codes};

/// A listed row costs about as much as testing so many rows' cells.
const COST_OF_A_LISTED_ROW: usize = 8;

pub enum RowSource<'a> {
    All,
    Listed(RowLists<'a>, Vec<Bins<'a>>),
}

pub struct Bins<'a> {
    bins: Range<usize>,
    /// If some of their rows are unwanted: the codes of the others.
    only: Option<(Codes<'a>, Range<u32>)>,
}

impl<'a> RowSource<'a> {
    pub fn of_bins(lists: RowLists<'a>, bins: Range<usize>) -> Self {
        Self::Listed(lists, vec![Bins { bins, only: None }])
    }

    /// The rows in some ranges of cells, if the column has an index and they are few enough for it.
    pub fn of_cells(times: &Times<'a>, ranges: &[Range<u32>], segment_rows: usize) -> Option<Self> {
        let (index, mut parts) = (times.index?, Vec::new());
        for cells in ranges.iter().filter(|cells| !cells.is_empty()) {
            let bins = index.touching(cells);
            let start = bins.start + usize::from(index.first_codes[bins.start] < cells.start);
            let end = (bins.end - usize::from(index.first_codes[bins.end] > cells.end)).max(start);
            let edge = |bins| Bins { bins, only: Some((times.codes, cells.clone())) };
            parts.extend([
                edge(bins.start..start),
                Bins { bins: start..end, only: None },
                edge(end..bins.end),
            ]);
        }
        parts.retain(|part| !part.bins.is_empty());
        let source = Self::Listed(index.lists, parts);
        source
            .most_rows()
            .is_some_and(|rows| rows * COST_OF_A_LISTED_ROW < segment_rows)
            .then_some(source)
    }

    /// `None` for all the rows.
    pub fn most_rows(&self) -> Option<usize> {
        let Self::Listed(lists, parts) = self else { return None };
        Some(parts.iter().map(|part| lists.count(&part.bins)).sum())
    }

    /// Fills `block` with its rows in `span`, in order, and calls `visit` each time that it is full.
    /// Gives the number of rows.
    pub fn for_each_block(
        &self,
        span: Range<usize>,
        block: &mut Block,
        mut visit: impl FnMut(&mut Block) -> Result<()>,
    ) -> Result<usize> {
        let Self::Listed(lists, parts) = self else {
            for rows in cut(span.clone(), BLOCK_ROWS) {
                block.set_span(rows);
                visit(block)?;
            }
            return Ok(span.len());
        };
        let (mut marks, mut rows) = ([0; CHUNK_ROWS / 64], 0);
        let mut flush = |block: &mut Block| {
            rows += block.len();
            if block.is_empty() { Ok(()) } else { visit(block) }.map(|()| block.clear())
        };
        block.clear();
        for part in cut(span, CHUNK_ROWS) {
            let first_row = part.start / CHUNK_ROWS * CHUNK_ROWS;
            let marked = mark(lists, parts, &part, &mut marks);
            let mut word = marked.start;
            while word < marked.end {
                word +=
                    block.take_marked(&mut marks[word..marked.end], (first_row + 64 * word) as u32);
                if word < marked.end {
                    flush(block)?;
                }
            }
        }
        flush(block)?;
        Ok(rows)
    }
}

/// Sets a bit for each listed row in `span`, which is in one chunk. Gives the words that may have any.
fn mark(
    lists: &RowLists,
    parts: &[Bins],
    span: &Range<usize>,
    marks: &mut [u64; CHUNK_ROWS / 64],
) -> Range<usize> {
    let (chunk, start, length) = (span.start / CHUNK_ROWS, span.start % CHUNK_ROWS, span.len());
    let mut is_empty = true;
    for Bins { bins, only } in parts {
        let rows = lists.of_chunk(chunk, bins.clone());
        is_empty &= rows.is_empty();
        let rows = rows.iter().map(|row| usize::from(*row));
        let mut set = |row: usize, is_wanted: bool| {
            marks[row / 64] |=
                u64::from(is_wanted & (row.wrapping_sub(start) < length)) << (row % 64);
        };
        match only {
            None => rows.for_each(|row| set(row, true)),
            Some((codes, wanted)) => with_codes!(*codes, |code_of| {
                let (first, count) = (wanted.start, wanted.len() as u32);
                rows.for_each(|row| {
                    set(row, code_of(chunk * CHUNK_ROWS + row).wrapping_sub(first) < count)
                });
            }),
        }
    }
    if is_empty { 0..0 } else { start / 64..(start + length).div_ceil(64) }
}

/// Cuts `span` at each multiple of `rows`.
pub fn cut(span: Range<usize>, rows: usize) -> impl Iterator<Item = Range<usize>> {
    let starts = (span.start / rows * rows..span.end).step_by(rows);
    let parts = starts.map(move |start| start.max(span.start)..span.end.min(start + rows));
    parts.filter(|part| !part.is_empty())
}
