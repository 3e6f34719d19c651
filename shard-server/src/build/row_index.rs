//! Lists a column's rows by ranges of their codes.

use itertools::Itertools;
use quadrat_core::Result;

use crate::index::layout::{RowIndexLayout, SegmentWriter};
use crate::index::{CHUNK_ROWS, RowListsBuilder};

/// There are about so many bins, and at most twice as many. Each takes four bytes for each chunk.
const BINS: usize = 1 << 11;

/// `rows` says how many of `codes` are each code.
pub fn write(codes: &[u32], rows: &[u32], writer: &mut SegmentWriter) -> Result<RowIndexLayout> {
    let (bin_rows, mut filled) = (codes.len().div_ceil(BINS).max(CHUNK_ROWS / BINS), usize::MAX);
    let (mut first_codes, mut bin_of) = (Vec::new(), Vec::with_capacity(rows.len()));
    for (code, rows) in (0..).zip(rows) {
        // A common code has a bin to itself, so that it and its neighbours are read apart.
        if filled >= bin_rows || *rows as usize >= bin_rows {
            first_codes.push(code);
            filled = 0;
        }
        filled += *rows as usize;
        bin_of.push(first_codes.len() as u16 - 1);
    }
    let mut lists = RowListsBuilder::new(codes.len(), codes.len(), first_codes.len());
    for codes in codes.chunks(CHUNK_ROWS) {
        let binned =
            codes.iter().enumerate().map(|(row, code)| (row as u16, bin_of[*code as usize]));
        lists.add_chunk(&binned.collect_vec());
    }
    first_codes.push(rows.len() as u32);
    Ok(RowIndexLayout {
        rows: writer.array(&lists.rows)?,
        starts: writer.array(&lists.starts)?,
        first_codes: writer.array(&first_codes)?,
    })
}
