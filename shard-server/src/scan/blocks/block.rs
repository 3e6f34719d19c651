//! A block of rows, and the kernels that drop some of them. A worker reuses its blocks, so tests of
//! codes allocate nothing.

use std::cell::Cell;
use std::ops::Range;

use crate::index::{Codes, RowIds};
use quadrat_simd::{OVERRUN, bits_of, vectorised, write_set_bits};

/// Few enough that a block's lists stay in the CPU's cache.
pub const BLOCK_ROWS: usize = 4096;

/// Turns a flag for each row of a block into the places of those that are set. No branch depends on
/// a flag, since the CPU could not predict it.
pub struct Picker {
    flags: Vec<u8>,
    places: Vec<u32>,
}

#[inline(always)]
pub fn flag(is_set: bool) -> u8 {
    if is_set { u8::MAX } else { 0 }
}

impl Picker {
    pub fn new() -> Self {
        Self { flags: vec![0; BLOCK_ROWS], places: vec![0; BLOCK_ROWS + OVERRUN] }
    }

    /// Where to write so many flags.
    pub fn flags(&mut self, count: usize) -> &mut [u8] {
        &mut self.flags[..count]
    }

    /// `first` plus the place of each of the first `count` flags that is set.
    pub fn pick(&mut self, count: usize, first: u32) -> &[u32] {
        let flags = &mut self.flags[..count.next_multiple_of(64)];
        flags[count..].fill(0);
        let (mut words, flags) = ([0; BLOCK_ROWS / 64], flags.as_chunks().0);
        vectorised!(words.iter_mut().zip(flags).for_each(|(word, flags)| *word = bits_of(flags)));
        let (_, picked) =
            write_set_bits(&words[..flags.len()], first, &mut self.places, BLOCK_ROWS);
        &self.places[..picked]
    }
}

/// Rows of a segment that a scan still wants.
pub struct Block {
    /// Where the rows start, if they are one span. Kernels read that faster than `picked`.
    start: Option<usize>,
    len: usize,
    picked: Vec<u32>,
    /// Each row's piece of time, and later its group.
    groups: Vec<u32>,
    has_groups: bool,
    picker: Picker,
}

impl Block {
    pub fn new() -> Self {
        let (picked, groups) = (vec![0; BLOCK_ROWS + OVERRUN], vec![0; BLOCK_ROWS]);
        Self { start: None, len: 0, picked, groups, has_groups: false, picker: Picker::new() }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub fn rows(&self) -> RowIds<'_> {
        rows_of(self.start, &self.picked[..self.len])
    }

    pub fn groups(&self) -> &[u32] {
        &self.groups[..self.len]
    }

    /// The rows, the groups to write for them, and as much room to work in.
    pub fn for_grouping(&mut self) -> (RowIds<'_>, &mut [u32], &mut [u32]) {
        self.has_groups = true;
        let rows = rows_of(self.start, &self.picked[..self.len]);
        (rows, &mut self.groups[..self.len], &mut self.picker.places[..self.len])
    }

    pub fn set_span(&mut self, span: Range<usize>) {
        (self.start, self.len, self.has_groups) = (Some(span.start), span.len(), false);
    }

    pub fn clear(&mut self) {
        (self.start, self.len, self.has_groups) = (None, 0, false);
    }

    /// Adds the rows whose bits are set in the first of `words`, and clears those. It takes as many
    /// words as there is room for, and says how many that was.
    pub fn take_marked(&mut self, words: &mut [u64], first_row: u32) -> usize {
        let enough = (BLOCK_ROWS - 63).saturating_sub(self.len);
        let (taken, count) = write_set_bits(words, first_row, &mut self.picked[self.len..], enough);
        words[..taken].fill(0);
        self.len += count;
        taken
    }

    pub fn copy_from(&mut self, other: &Self) {
        (self.start, self.len, self.has_groups) = (other.start, other.len, other.has_groups);
        self.groups[..self.len].copy_from_slice(other.groups());
        if let RowIds::Picked(rows) = other.rows() {
            self.picked[..rows.len()].copy_from_slice(rows);
        }
    }

    /// Keeps the rows whose code is in `range`, or outside it if `negated`.
    pub fn keep_in_range(&mut self, codes: Codes, range: &Range<u32>, negated: bool) {
        let (flags, span) = (self.picker.flags(self.len), self.start.map(|it| it..it + self.len));
        match (codes, span.filter(|_| !range.is_empty())) {
            (Codes::U8(all), Some(span)) => flag_range(&all[span], range, negated, flags),
            (Codes::U16(all), Some(span)) => flag_range(&all[span], range, negated, flags),
            (Codes::U32(all), Some(span)) => flag_range(&all[span], range, negated, flags),
            _ => {
                let (first, length) = (range.start, range.len() as u32);
                return self.keep_by_code(codes, move |code| {
                    (code.wrapping_sub(first) < length) != negated
                });
            }
        }
        self.keep_flagged();
    }

    /// Keeps the rows whose code passes `test`.
    #[inline]
    pub fn keep_by_code(&mut self, codes: Codes, test: impl Fn(u32) -> bool) {
        let rows = rows_of(self.start, &self.picked[..self.len]);
        codes.zip(rows, self.picker.flags(self.len), move |code, out| *out = flag(test(code)));
        self.keep_flagged();
    }

    /// Keeps the rows that pass `test`, which gets each one's place in the block and its row.
    #[inline]
    pub fn keep(&mut self, test: impl Fn(usize, usize) -> bool) {
        let rows = rows_of(self.start, &self.picked[..self.len]);
        for (place, out) in self.picker.flags(self.len).iter_mut().enumerate() {
            *out = flag(test(place, rows.get(place) as usize));
        }
        self.keep_flagged();
    }

    /// Drops the rows that have this in place of a group.
    pub fn drop_group(&mut self, unwanted: u32) {
        let each = self.picker.flags(self.len).iter_mut().zip(&self.groups);
        vectorised!(each.for_each(move |(out, group)| *out = flag(*group != unwanted)));
        self.keep_flagged();
    }

    fn keep_flagged(&mut self) {
        let first = self.start.unwrap_or(0);
        let places = self.picker.pick(self.len, first as u32);
        if places.len() == self.len {
            return;
        }
        let close_gaps = |items: &mut [u32]| {
            let items = Cell::from_mut(items).as_slice_of_cells();
            let ((eights, rest), (ends, last)) =
                (places.as_chunks::<8>(), items[..places.len()].as_chunks::<8>());
            let fill = |(from, to): (&u32, &Cell<u32>)| to.set(items[*from as usize - first].get());
            eights.iter().zip(ends).for_each(|(from, to)| from.iter().zip(to).for_each(fill));
            rest.iter().zip(last).for_each(fill);
        };
        if self.has_groups {
            close_gaps(&mut self.groups);
        }
        self.len = places.len();
        match self.start.take() {
            Some(_) => std::mem::swap(&mut self.picked, &mut self.picker.places),
            None => close_gaps(&mut self.picked),
        }
    }
}

fn rows_of(start: Option<usize>, picked: &[u32]) -> RowIds<'_> {
    start.map_or(RowIds::Picked(picked), |start| (start..start + picked.len()).into())
}

/// Compares in the codes' own width, so that a vector holds as many as it can. A range only ever
/// names codes that its column has, so they fit.
fn flag_range<T>(codes: &[T], range: &Range<u32>, negated: bool, flags: &mut [u8])
where
    T: Copy + Default + Ord + TryFrom<u32>,
{
    let [first, last] = [range.start, range.end - 1].map(|it| T::try_from(it).unwrap_or_default());
    vectorised!({
        let (first, last, flip) = (first, last, flag(negated));
        for (out, code) in flags.iter_mut().zip(codes) {
            *out = flag((first <= *code) & (*code <= last)) ^ flip;
        }
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_keep_the_rows_and_groups_that_a_plain_loop_does_at_every_width_and_edge() {
        let wide: Vec<u32> =
            (0..5000u32).map(|row| row.wrapping_mul(2_654_435_761) >> 24).collect();
        let medium: Vec<u16> = wide.iter().map(|code| *code as u16).collect();
        let small: Vec<u8> = wide.iter().map(|code| *code as u8).collect();
        let cases = [
            (7..7 + BLOCK_ROWS, 0..256),
            (3..67, 255..256),
            (5..901, 17..130),
            (9..9, 0..1),
            (0..70, 4..4),
        ];
        let mut block = Block::new();
        for codes in [Codes::U8(&small), Codes::U16(&medium), Codes::U32(&wide)] {
            for ((span, range), negated) in
                cases.iter().flat_map(|case| [(case, false), (case, true)])
            {
                block.set_span(span.clone());
                block.for_grouping().1.copy_from_slice(&wide[span.clone()]);
                block.keep_in_range(codes, range, negated);
                block.keep_in_range(codes, &(20..30), true);

                let passes =
                    |code: &u32| range.contains(code) != negated && !(20..30).contains(code);
                let expected =
                    span.clone().map(|row| (row as u32, wide[row])).filter(|it| passes(&it.1));
                let kept = (0..block.len()).map(|at| (block.rows().get(at), block.groups()[at]));
                assert!(kept.eq(expected));
            }
        }
    }
}
