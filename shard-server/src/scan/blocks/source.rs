//! Which rows of a segment a scan looks at: all of them, or those that a list names.

use std::ops::Range;

use quadrat_core::Result;

use super::block::{BLOCK_ROWS, Block};
use super::view::Coded;
use crate::index::{CHUNK_ROWS, Codes, RowLists, with_codes};

/// A listed row costs about as much as testing so many rows' codes: against a range, and in a table.
const RANGE_TESTS_PER_LISTED_ROW: usize = 8;
const TABLE_TESTS_PER_LISTED_ROW: usize = 2;

pub enum RowSource<'a> {
    All,
    Listed(RowLists<'a>, Vec<Bins<'a>>),
}

#[derive(Clone)]
pub struct Bins<'a> {
    bins: Range<usize>,
    /// If some of their rows are to be left out: the codes of the others.
    only: Option<(Codes<'a>, Range<u32>)>,
    /// If they are listed for one value: its column and its code.
    value: Option<(usize, u32)>,
}

impl Bins<'_> {
    fn whole(bins: Range<usize>) -> Self {
        Self { bins, only: None, value: None }
    }
}

impl<'a> RowSource<'a> {
    pub fn of_bins(lists: RowLists<'a>, bins: Range<usize>) -> Self {
        Self::Listed(lists, vec![Bins::whole(bins)])
    }

    /// Just the rows in some ranges of codes, if the column has an index and they are few enough.
    pub fn of_ranges(coded: &Coded<'a>, ranges: &[Range<u32>]) -> Option<Self> {
        let (index, mut parts) = (coded.index()?, Vec::new());
        for codes in ranges.iter().filter(|codes| !codes.is_empty()) {
            let bins = index.touching(codes);
            let start = bins.start + usize::from(index.first_codes[bins.start] < codes.start);
            let end = (bins.end - usize::from(index.first_codes[bins.end] > codes.end)).max(start);
            let edge =
                |bins| Bins { only: Some((coded.codes(), codes.clone())), ..Bins::whole(bins) };
            parts.extend([edge(bins.start..start), Bins::whole(start..end), edge(end..bins.end)]);
        }
        parts.retain(|part| !part.bins.is_empty());
        Self::if_few(index.lists, parts, RANGE_TESTS_PER_LISTED_ROW)
    }

    /// The same for the codes that `passes` marks, but with some other rows too.
    pub fn of_table(coded: &Coded<'a>, passes: &[bool]) -> Option<Self> {
        let (index, mut parts) = (coded.index()?, Vec::new());
        for (bin, ends) in index.first_codes.windows(2).enumerate() {
            let passes = &passes[ends[0] as usize..ends[1] as usize];
            let count = passes.iter().fold(0_u32, |count, passes| count + u32::from(*passes));
            let place = || passes.iter().position(|passes| *passes).unwrap_or(0) as u32;
            let value = (count == 1).then(|| (coded.column, ends[0] + place()));
            parts.extend((count > 0).then_some(Bins { value, ..Bins::whole(bin..bin + 1) }));
        }
        Self::if_few(index.lists, parts, TABLE_TESTS_PER_LISTED_ROW)
    }

    fn if_few(lists: RowLists<'a>, parts: Vec<Bins<'a>>, tests_per_row: usize) -> Option<Self> {
        let source = Self::Listed(lists, parts);
        source
            .most_rows()
            .is_some_and(|rows| rows * tests_per_row < lists.rows.len())
            .then_some(source)
    }

    /// The same without the lists of some codes of a column. `None` if it has no such lists.
    pub fn without(&self, column: usize, is_unwanted: impl Fn(u32) -> bool) -> Option<Self> {
        let Self::Listed(lists, parts) = self else { return None };
        let is_kept =
            |part: &&Bins| !part.value.is_some_and(|it| it.0 == column && is_unwanted(it.1));
        Some(Self::Listed(*lists, parts.iter().filter(is_kept).cloned().collect()))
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
    for Bins { bins, only, .. } in parts {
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
