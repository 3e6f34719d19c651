//! A column's codes, and the rows at which to read them.

use std::ops::Range;

use quadrat_simd::{vectorised, zip_unrolled};

use super::sparse::SparseCodes;

/// Some rows of one segment.
#[derive(Clone, Copy)]
pub enum RowIds<'a> {
    Span { start: usize, end: usize },
    Picked(&'a [u32]),
}

impl RowIds<'_> {
    pub fn len(self) -> usize {
        match self {
            Self::Span { start, end } => end - start,
            Self::Picked(rows) => rows.len(),
        }
    }

    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub fn get(self, index: usize) -> u32 {
        match self {
            Self::Span { start, .. } => (start + index) as u32,
            Self::Picked(rows) => rows[index],
        }
    }

    pub fn append_to(self, list: &mut Vec<u32>) {
        match self {
            Self::Span { start, end } => list.extend(start as u32..end as u32),
            Self::Picked(rows) => list.extend_from_slice(rows),
        }
    }

    /// So many at a time.
    pub fn chunks(self, rows: usize) -> impl Iterator<Item = Self> {
        (0..self.len()).step_by(rows).map(move |from| {
            let to = self.len().min(from + rows);
            match self {
                Self::Span { start, .. } => Self::Span { start: start + from, end: start + to },
                Self::Picked(all) => Self::Picked(&all[from..to]),
            }
        })
    }

    pub(super) fn collect<T: Copy, U>(self, all: &[T], map: impl Fn(T) -> U) -> Vec<U> {
        match self {
            Self::Span { start, end } => {
                all[start..end].iter().map(move |item| map(*item)).collect()
            }
            Self::Picked(rows) => rows.iter().map(move |row| map(all[*row as usize])).collect(),
        }
    }
}

impl From<Range<usize>> for RowIds<'_> {
    fn from(Range { start, end }: Range<usize>) -> Self {
        Self::Span { start, end }
    }
}

/// A code for each row, in the least space that holds them all.
#[derive(Clone, Copy)]
pub enum Codes<'a> {
    U8(&'a [u8]),
    U16(&'a [u16]),
    U32(&'a [u32]),
    /// The actor's, which start at 0 and rise by one at a time.
    Rising(&'a [Steps]),
    Sparse(SparseCodes<'a>),
}

/// For 64 rows: a bit for each whose code is one more than the last row's, and the code before them.
pub type Steps = [u64; 2];

/// Compiles `$body` once for each kind of codes, with `$code_of` giving a row's code.
macro_rules! with_codes {
    ($codes:expr, |$code_of:ident| $body:expr) => {
        $crate::index::with_codes!(@each $codes, $code_of, $body, U8 U16 U32)
    };
    (@each $codes:expr, $code_of:ident, $body:expr, $($width:ident)*) => {
        match $codes {
            $($crate::index::Codes::$width(all) => {
                let $code_of = move |row: usize| $crate::index::wide(all[row]);
                $body
            })*
            $crate::index::Codes::Rising(steps) => {
                let $code_of = move |row: usize| $crate::index::rising_code(steps, row);
                $body
            }
            $crate::index::Codes::Sparse(sparse) => {
                let $code_of = move |row: usize| sparse.at(row);
                $body
            }
        }
    };
}
pub(crate) use with_codes;

#[inline(always)]
pub fn wide(code: impl Into<u32>) -> u32 {
    code.into()
}

#[inline(always)]
pub fn rising_code(steps: &[Steps], row: usize) -> u32 {
    let [rises, before] = steps[row / 64];
    before as u32 + (rises << (63 - row % 64)).count_ones()
}

/// For each byte, how many bits are set up to and including each of its places.
static RUNNING_BITS: [[u32; 8]; 256] = {
    let (mut table, mut at) = ([[0; 8]; 256], 0);
    while at < 256 * 8 {
        table[at / 8][at % 8] = (((at / 8) as u8) << (7 - at % 8)).count_ones();
        at += 1;
    }
    table
};

impl Codes<'_> {
    pub fn at(self, row: usize) -> u32 {
        with_codes!(self, |code_of| code_of(row))
    }

    /// Calls `visit` with each row's code, and the item of `items` in the same place.
    #[inline(always)]
    pub fn zip<T>(self, rows: RowIds, items: &mut [T], visit: impl Fn(u32, &mut T)) {
        #[inline(always)]
        fn each<T>(codes: &[impl Copy + Into<u32>], items: &mut [T], visit: impl Fn(u32, &mut T)) {
            zip_unrolled(codes, items, move |code, item| visit(wide(code), item));
        }
        vectorised!(match (self, rows) {
            (Self::U8(all), RowIds::Span { start, end }) => each(&all[start..end], items, visit),
            (Self::U16(all), RowIds::Span { start, end }) => each(&all[start..end], items, visit),
            (Self::U32(all), RowIds::Span { start, end }) => each(&all[start..end], items, visit),
            (Self::Rising(steps), RowIds::Span { start, end }) => {
                for (row, item) in (start..end).zip(items) {
                    visit(rising_code(steps, row), item);
                }
            }
            (Self::Sparse(_), RowIds::Span { .. }) => each(&self.to_vec(rows), items, visit),
            (_, RowIds::Picked(rows)) => with_codes!(self, |code_of| {
                zip_unrolled(rows, items, move |row, item| visit(code_of(row as usize), item));
            }),
        })
    }

    /// Writes each row's code at the start of `out`, and gives that part of it.
    pub fn read<'o>(self, rows: RowIds, out: &'o mut [u32]) -> &'o mut [u32] {
        #[inline(always)]
        fn widen(codes: &[impl Copy + Into<u32>], out: &mut [u32]) {
            out.iter_mut().zip(codes).for_each(|(out, code)| *out = wide(*code));
        }
        let out = &mut out[..rows.len()];
        match rows {
            RowIds::Span { start, end } => vectorised!(match self {
                Self::U8(all) => widen(&all[start..end], out),
                Self::U16(all) => widen(&all[start..end], out),
                Self::U32(all) => out.copy_from_slice(&all[start..end]),
                Self::Rising(steps) => read_rising(steps, start, out),
                Self::Sparse(sparse) => sparse.read(start, out),
            }),
            RowIds::Picked(_) => self.zip(rows, out, |code, item| *item = code),
        }
        out
    }

    /// Appends what `of_code` gives for each row's code.
    #[inline(always)]
    pub fn map_into<T>(self, rows: RowIds, out: &mut Vec<T>, of_code: impl Fn(u32) -> T) {
        match (self, rows) {
            (Self::U8(all), RowIds::Span { start, end }) => {
                out.extend(all[start..end].iter().map(move |it| of_code(wide(*it))))
            }
            (Self::U16(all), RowIds::Span { start, end }) => {
                out.extend(all[start..end].iter().map(move |it| of_code(wide(*it))))
            }
            _ => out.extend(self.to_vec(rows).into_iter().map(of_code)),
        }
    }

    pub fn to_vec(self, rows: RowIds) -> Vec<u32> {
        let mut codes = vec![0; rows.len()];
        self.read(rows, &mut codes);
        codes
    }
}

/// Works out eight codes at a time, from the first row that starts a word of the steps.
#[inline(always)]
fn read_rising(steps: &[Steps], start: usize, codes: &mut [u32]) {
    let (head, rest) = codes.split_at_mut((start.next_multiple_of(64) - start).min(codes.len()));
    let (words, tail) = rest.as_chunks_mut::<64>();
    let (first_word, tail_start) = (start.div_ceil(64), start + head.len() + 64 * words.len());
    for (codes, [rises, before]) in words.iter_mut().zip(&steps[first_word.min(steps.len())..]) {
        let mut before = *before as u32;
        for (eight, byte) in codes.as_chunks_mut().0.iter_mut().zip(rises.to_le_bytes()) {
            *eight = RUNNING_BITS[usize::from(byte)].map(|more| before + more);
            before += byte.count_ones();
        }
    }
    for (row, code) in (start..).zip(head).chain((tail_start..).zip(tail)) {
        *code = rising_code(steps, row);
    }
}

/// The steps of `codes`, which start at 0 and rise by one at a time.
pub fn steps_of(codes: &[u32]) -> impl Iterator<Item = Steps> {
    let mut last = 0;
    codes.chunks(64).map(move |codes| {
        let before = last;
        let rises =
            codes.iter().map(|code| u64::from(std::mem::replace(&mut last, *code) != *code));
        [rises.enumerate().fold(0, |bits, (place, rise)| bits | rise << place), before.into()]
    })
}

/// The first row with this code, which some row has.
pub fn first_row_of(steps: &[Steps], code: u32) -> usize {
    let words_before = steps.partition_point(|[_, before]| *before < code.into());
    let Some(word) = words_before.checked_sub(1) else { return 0 };
    let [rises, before] = steps[word];
    let rest = (before + 1..code.into()).fold(rises, |rest, _| rest & (rest - 1));
    64 * word + rest.trailing_zeros() as usize
}

#[cfg(test)]
mod tests {
    use quadrat_sketch::Hashed;

    use super::*;

    #[test]
    fn rising_codes_read_back_from_any_row_and_find_their_first_rows() {
        let length =
            |code: u32| [1, 1, 2, 7, 64, 200][Hashed::integer(code.into()).slot as usize % 6];
        let codes: Vec<u32> = (0..90).flat_map(|code| vec![code; length(code)]).collect();
        let steps: Vec<_> = steps_of(&codes).collect();
        for (start, length) in
            (0..70).flat_map(|start| [0, 3, 8, 900].map(|length| (start, length)))
        {
            let span = start..start + length;
            assert_eq!(Codes::Rising(&steps).to_vec(span.clone().into()), codes[span]);
        }
        let every_row: Vec<u32> = (0..codes.len() as u32).collect();
        assert_eq!(Codes::Rising(&steps).to_vec(RowIds::Picked(&every_row)), codes);
        for code in 0..90 {
            assert_eq!(first_row_of(&steps, code), codes.partition_point(|other| *other < code));
        }
    }
}
