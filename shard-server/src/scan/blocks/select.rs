//! Kernels that pick rows by their codes.

use std::ops::Range;
use std::sync::LazyLock;

use multiversion::multiversion;

use crate::index::{Codes, RowIds, with_codes};

/// `QUADRAT_SIMD=off` keeps to the instructions that every CPU of the build's kind has.
static WIDE_VECTORS: LazyLock<bool> =
    LazyLock::new(|| std::env::var_os("QUADRAT_SIMD").is_none_or(|value| value != "off"));

/// Rows of a segment that a scan still wants.
#[derive(Clone)]
pub enum Selection {
    Span(Range<usize>),
    Picked(Vec<u32>),
}

impl Selection {
    pub fn rows(&self) -> RowIds<'_> {
        match self {
            Self::Span(span) => RowIds::Span { start: span.start, end: span.end },
            Self::Picked(rows) => RowIds::Picked(rows),
        }
    }

    /// Keeps the rows whose code is in `range`, or outside it if `negated`.
    pub fn in_range(self, codes: Codes, range: &Range<u32>, negated: bool) -> Self {
        match &self {
            Self::Span(span) if !range.is_empty() => {
                let kernel = if *WIDE_VECTORS { span_in_range_wide } else { span_in_range };
                let picked = kernel(codes, span.clone(), range.clone(), negated);
                self.narrowed(picked)
            }
            _ => self.by_code(codes, |code| range.contains(&code) != negated),
        }
    }

    /// Keeps the rows whose code passes `test`.
    #[inline]
    pub fn by_code(self, codes: Codes, test: impl Fn(u32) -> bool) -> Self {
        let rows = self.rows();
        let mut picker = Picker::new(rows.len());
        match rows {
            RowIds::Span { start, .. } => {
                codes.zip(rows, start as u32.., |code, row| picker.offer(row, test(code)));
            }
            RowIds::Picked(all) => codes.zip(rows, all, |code, row| picker.offer(*row, test(code))),
        }
        self.narrowed(picker.finish())
    }

    /// Keeps the rows whose place in this selection passes `test`.
    #[inline]
    pub fn by_place(self, mut test: impl FnMut(usize) -> bool) -> Self {
        let rows = self.rows();
        let mut picker = Picker::new(rows.len());
        (0..rows.len()).for_each(|place| picker.offer(rows.get(place), test(place)));
        self.narrowed(picker.finish())
    }

    /// A span that lost nothing stays a span, which later kernels read faster.
    fn narrowed(self, picked: Vec<u32>) -> Self {
        if picked.len() == self.rows().len() { self } else { Self::Picked(picked) }
    }
}

/// Collects some of the items offered, without a branch for the CPU to mispredict.
pub struct Picker<T> {
    items: Vec<T>,
    kept: usize,
}

impl<T: Copy + Default> Picker<T> {
    pub fn new(offers: usize) -> Self {
        Self { items: vec![T::default(); offers], kept: 0 }
    }

    #[inline(always)]
    pub fn offer(&mut self, item: T, keep: bool) {
        self.items[self.kept] = item;
        self.kept += usize::from(keep);
    }

    pub fn finish(mut self) -> Vec<T> {
        self.items.truncate(self.kept);
        self.items
    }
}

#[multiversion(targets = "simd")]
fn span_in_range_wide(
    codes: Codes,
    span: Range<usize>,
    range: Range<u32>,
    negated: bool,
) -> Vec<u32> {
    span_in_range(codes, span, range, negated)
}

/// Compares 64 codes at a time into one word of bits, then visits only the bits that are set.
#[inline(always)]
fn span_in_range(codes: Codes, span: Range<usize>, range: Range<u32>, negated: bool) -> Vec<u32> {
    let mut picked = Vec::with_capacity(span.len());
    with_codes!(codes, |codes| {
        // In the codes' own width, so that a vector holds as many as it can.
        let (first, last) = (narrow(range.start, codes), narrow(range.end - 1, codes));
        let passes = |code| ((first <= code) & (code <= last)) != negated;
        let (chunks, rest) = codes[span.clone()].as_chunks::<64>();
        let mut row = span.start as u32;
        for chunk in chunks {
            let mut flags = [0u8; 64];
            for (flag, code) in flags.iter_mut().zip(chunk) {
                *flag = passes(*code).into();
            }
            let mut bits = pack(&flags);
            picked.extend((0..bits.count_ones()).map(|_| {
                let lowest = bits.trailing_zeros();
                bits &= bits - 1;
                row + lowest
            }));
            row += 64;
        }
        picked.extend((row..).zip(rest).filter(|(_, code)| passes(**code)).map(|(row, _)| row));
    });
    picked
}

/// A range only ever names codes that its column has, so they fit.
fn narrow<T: TryFrom<u32> + Default>(code: u32, _like: &[T]) -> T {
    T::try_from(code).unwrap_or_default()
}

/// The multiplication moves the low bits of eight bytes into the top byte.
#[inline(always)]
fn pack(flags: &[u8; 64]) -> u64 {
    let bytes = flags.as_chunks::<8>().0.iter().map(|eight| u64::from_le_bytes(*eight));
    let gathered = bytes.map(|eight| eight.wrapping_mul(0x0102_0408_1020_4080) >> 56);
    gathered.enumerate().fold(0, |bits, (place, byte)| bits | byte << (8 * place))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_range_kernels_agree_with_a_plain_loop_at_every_width_and_edge() {
        let wide: Vec<u32> =
            (0..1000u32).map(|row| row.wrapping_mul(2_654_435_761) >> 24).collect();
        let medium: Vec<u16> = wide.iter().map(|code| *code as u16).collect();
        let small: Vec<u8> = wide.iter().map(|code| *code as u8).collect();
        for codes in [Codes::U8(&small), Codes::U16(&medium), Codes::U32(&wide)] {
            for (span, range) in
                [(0..1000, 0..256), (3..67, 255..256), (5..901, 17..130), (9..9, 0..1)]
            {
                for negated in [false, true] {
                    let passes = |row: &u32| range.contains(&wide[*row as usize]) != negated;
                    let expected: Vec<u32> =
                        span.clone().map(|row| row as u32).filter(passes).collect();
                    for kernel in [span_in_range, span_in_range_wide] {
                        assert_eq!(kernel(codes, span.clone(), range.clone(), negated), expected);
                    }
                }
            }
        }
    }
}
