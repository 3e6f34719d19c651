//! Some of a batch's rows, and the ranges that rows are cut into.
//!
//! Ranges are given as *bounds*: where each starts, and then where the last ends.

use quadrat_simd::{OVERRUN, bits_of, vectorised, write_set_bits};

/// A flag is this or 0, which is what a vector comparison gives.
pub(crate) const SET: u8 = u8::MAX;

#[inline(always)]
pub(crate) fn flag(is_set: bool) -> u8 {
    if is_set { SET } else { 0 }
}

pub struct Selection {
    /// Ascending.
    pub rows: Vec<u32>,
    /// A bit for each row of the batch, and a word to spare.
    words: Vec<u64>,
}

impl Selection {
    /// The rows whose flag has its top bit set.
    pub fn of_flags(flags: &[u8]) -> Self {
        let words = Self::unlisted(flags).words;
        let count = vectorised!(words.iter().map(|word| word.count_ones() as usize).sum::<usize>());
        let mut rows = vec![0; count + OVERRUN];
        write_set_bits(&words, 0, &mut rows, count);
        rows.truncate(count);
        Self { rows, words }
    }

    /// The same without its list of rows, where they are only counted.
    pub(crate) fn unlisted(flags: &[u8]) -> Self {
        let ((whole, rest), mut last) = (flags.as_chunks(), [0; 64]);
        last[..rest.len()].copy_from_slice(rest);
        let mut words = vec![bits_of(&last); whole.len() + 1];
        vectorised!(words.iter_mut().zip(whole).for_each(|(word, flags)| *word = bits_of(flags)));
        Self { rows: Vec::new(), words }
    }

    /// The bounds of the same ranges, once only these rows are left.
    pub fn bounds_among(&self, bounds: &[u32]) -> Vec<u32> {
        let (mut before, mut among) = (vec![0; self.words.len()], vec![0; bounds.len()]);
        vectorised!({
            let mut count = 0;
            for (before, word) in before.iter_mut().zip(&self.words) {
                (*before, count) = (count, count + word.count_ones());
            }
            for (among, bound) in among.iter_mut().zip(bounds) {
                let word = *bound as usize / 64;
                *among =
                    before[word] + (self.words[word] & !(u64::MAX << (bound % 64))).count_ones();
            }
        });
        among
    }
}

/// For each row, the position of its range. No branch depends on where a range ends.
pub fn range_of_each_row(bounds: &[u32]) -> Vec<u32> {
    let rows = bounds.last().map_or(0, |end| *end as usize);
    let mut ranges = vec![0; rows + 1];
    bounds.iter().skip(1).for_each(|bound| ranges[*bound as usize] += 1);
    ranges.truncate(rows);
    let mut range = 0;
    for ended in &mut ranges {
        range += *ended;
        *ended = range;
    }
    ranges
}

pub(crate) fn ranges(bounds: &[u32]) -> impl ExactSizeIterator<Item = std::ops::Range<usize>> {
    bounds.windows(2).map(|pair| pair[0] as usize..pair[1] as usize)
}
