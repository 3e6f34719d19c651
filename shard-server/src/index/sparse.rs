//! The codes of a column that is NULL in nearly every row. Only the other rows take room.

use std::ops::Range;

/// Rows are looked for within spans of so many.
const SPAN_ROWS: usize = 512;

#[derive(Clone, Copy)]
pub struct SparseCodes<'a> {
    /// Each row that has a value, ascending, with its code.
    pub entries: &'a [[u32; 2]],
    /// For each span, its first entry; and then the number of entries.
    pub starts: &'a [u32],
    pub null_code: u32,
}

impl SparseCodes<'_> {
    pub fn starts_of(entries: &[[u32; 2]], rows: usize) -> Vec<u32> {
        let first =
            |span| entries.partition_point(|[row, _]| (*row as usize) < span * SPAN_ROWS) as u32;
        (0..=rows.div_ceil(SPAN_ROWS)).map(first).collect()
    }

    #[inline]
    pub fn at(&self, row: usize) -> u32 {
        let found = self.within(row..row + 1).first();
        found.map_or(self.null_code, |[_, code]| *code)
    }

    /// The codes of the rows from `start` on.
    pub fn read(&self, start: usize, out: &mut [u32]) {
        out.fill(self.null_code);
        for [row, code] in self.within(start..start + out.len()) {
            out[*row as usize - start] = *code;
        }
    }

    #[inline]
    fn within(&self, rows: Range<usize>) -> &[[u32; 2]] {
        let spans = [rows.start / SPAN_ROWS, rows.end.div_ceil(SPAN_ROWS)];
        let near = &self.entries[self.starts[spans[0]] as usize..self.starts[spans[1]] as usize];
        let before = |end: usize| near.partition_point(|[row, _]| (*row as usize) < end);
        &near[before(rows.start)..before(rows.end)]
    }
}
