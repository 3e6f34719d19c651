//! Rows listed by *bin*, so that a scan reads those of a few bins and passes over the rest.
//!
//! Each *chunk* of 65,536 rows has its own lists. So a row takes two bytes, and the rows of several
//! bins are put back in order by setting bits in a bitmap that fits the CPU's cache.

use std::ops::Range;

pub const CHUNK_ROWS: usize = 1 << 16;

#[derive(Clone, Copy)]
pub struct RowLists<'a> {
    /// Rows, counted from the start of their chunk: by chunk, and within it by bin.
    pub rows: &'a [u16],
    /// Where each list starts in `rows`: by bin, and within it by chunk. One more bin ends them.
    pub starts: &'a [u32],
    pub chunks: usize,
}

impl<'a> RowLists<'a> {
    pub fn of_chunk(&self, chunk: usize, bins: Range<usize>) -> &'a [u16] {
        let start_of = |bin: usize| self.starts[bin * self.chunks + chunk] as usize;
        &self.rows[start_of(bins.start)..start_of(bins.end)]
    }

    pub fn count(&self, bins: &Range<usize>) -> usize {
        (0..self.chunks).map(|chunk| self.of_chunk(chunk, bins.clone()).len()).sum()
    }
}

/// A column's rows, listed by code. Each bin is a range of codes, and they hold about as many rows.
#[derive(Clone, Copy)]
pub struct RowIndex<'a> {
    pub lists: RowLists<'a>,
    /// The first code of each bin, and then the number of codes.
    pub first_codes: &'a [u32],
}

impl RowIndex<'_> {
    /// The bins that hold some of `codes`, which are not none.
    pub fn touching(&self, codes: &Range<u32>) -> Range<usize> {
        let up_to = |code: u32| self.first_codes.partition_point(|first| *first <= code);
        up_to(codes.start) - 1..up_to(codes.end - 1)
    }
}

/// Makes the lists of a segment, one chunk after another.
pub struct RowListsBuilder {
    pub rows: Vec<u16>,
    pub starts: Vec<u32>,
    bins: usize,
    chunks: usize,
    done: usize,
}

impl RowListsBuilder {
    pub fn bytes_for(segment_rows: usize, most_listed: usize, bins: usize) -> usize {
        2 * most_listed + 4 * (bins + 1) * segment_rows.div_ceil(CHUNK_ROWS)
    }

    pub fn new(segment_rows: usize, most_listed: usize, bins: usize) -> Self {
        let chunks = segment_rows.div_ceil(CHUNK_ROWS);
        let (rows, starts) = (Vec::with_capacity(most_listed), vec![0; (bins + 1) * chunks]);
        Self { rows, starts, bins, chunks, done: 0 }
    }

    /// Lists some rows of the next chunk, each given with its bin.
    pub fn add_chunk(&mut self, rows: &[(u16, u16)]) {
        let mut next = vec![0; self.bins + 1];
        rows.iter().for_each(|(_, bin)| next[usize::from(*bin)] += 1);
        let mut start = self.rows.len() as u32;
        for (bin, count) in next.iter_mut().enumerate() {
            self.starts[bin * self.chunks + self.done] = start;
            start += std::mem::replace(count, start);
        }
        self.rows.resize(start as usize, 0);
        for (row, bin) in rows {
            let next = &mut next[usize::from(*bin)];
            self.rows[*next as usize] = *row;
            *next += 1;
        }
        self.done += 1;
    }

    pub fn lists(&self) -> RowLists<'_> {
        RowLists { rows: &self.rows, starts: &self.starts, chunks: self.chunks }
    }
}
