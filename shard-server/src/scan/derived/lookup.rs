//! Turns a column's codes into integers.
//!
//! A table for every cell of time is too large for the CPU's nearest cache, and an actor's rows jump
//! all over it. But neighbouring cells mostly have one value, such as their date, so a table for *blocks*
//! of codes answers most rows. And the starts of cells that have no gap between them need no table.

use std::ops::Range;

use quadrat_simd::vectorised;

use crate::index::{Codes, RowIds, Times};

const BLOCK_CODES: usize = 32;
/// A table of so many fits the cache as it is.
const FEW_CODES: usize = 1 << 11;
/// Marks a block whose codes must be looked up one by one.
const UNEVEN: i64 = i64::MIN;

/// So many rows are read again if one is outside the cells that have no gap.
const ROWS_AT_ONCE: usize = 64;

pub struct Lookup<'a> {
    pub codes: Codes<'a>,
    by_code: Vec<i64>,
    by_block: Vec<i64>,
}

impl<'a> Lookup<'a> {
    pub fn new(codes: Codes<'a>, mut by_code: Vec<i64>) -> Self {
        let common =
            |block: &[i64]| if block.iter().all(|it| *it == block[0]) { block[0] } else { UNEVEN };
        let by_block =
            by_code.chunks(BLOCK_CODES).filter(|_| by_code.len() > FEW_CODES).map(common).collect();
        by_code.resize(by_code.len().max(256), 0);
        Self { codes, by_code, by_block }
    }

    pub fn append_to(&self, rows: RowIds, out: &mut Vec<i64>) {
        let (by_code, by_block) = (&self.by_code[..], &self.by_block[..]);
        match (self.codes, by_code.first_chunk::<256>()) {
            // Any byte is in bounds here, so the loop has no check.
            (Codes::U8(_), Some(all)) => {
                self.codes.map_into(rows, out, |code| all[code as usize % 256])
            }
            _ if by_block.is_empty() => {
                self.codes.map_into(rows, out, move |code| by_code[code as usize])
            }
            _ => self.codes.map_into(rows, out, move |code| {
                match by_block[code as usize / BLOCK_CODES] {
                    UNEVEN => by_code[code as usize],
                    common => common,
                }
            }),
        }
    }
}

/// Times that are never NULL.
pub struct TimeReader<'a> {
    times: Times<'a>,
    /// The most cells in a row that have no gap between them.
    even: Range<u32>,
}

impl<'a> TimeReader<'a> {
    pub fn new(times: Times<'a>) -> Self {
        let (mut even, mut end) = (0..0, 0);
        for stretch in times.starts.chunk_by(|start, next| start + times.width == *next) {
            end += stretch.len() as u32;
            if stretch.len() > even.len() {
                even = end - stretch.len() as u32..end;
            }
        }
        Self { times, even }
    }

    pub fn append_to(&self, rows: RowIds, out: &mut Vec<i64>) {
        let (Self { times, even }, before) = (self, out.len());
        let is_mostly_even = 10 * even.len() >= 9 * times.starts.len();
        match (times.codes, rows) {
            (Codes::U16(codes), RowIds::Span { start, end }) if is_mostly_even => {
                let (first, last, width) =
                    (even.start as u16, (even.end - 1) as u16, u64::from(times.width as u32));
                let base = times.start_of(even.start) - times.width * i64::from(first);
                out.resize(before + rows.len(), 0);
                let each = out[before..]
                    .chunks_mut(ROWS_AT_ONCE)
                    .zip(codes[start..end].chunks(ROWS_AT_ONCE));
                vectorised!(for (out, codes) in each {
                    let each = out.iter_mut().zip(codes);
                    if codes.iter().fold(true, |all, code| all & (first <= *code) & (*code <= last))
                    {
                        each.for_each(|(out, code)| {
                            *out = base + (u64::from(*code) * width) as i64
                        });
                    } else {
                        each.for_each(|(out, code)| *out = times.start_of((*code).into()));
                    }
                });
            }
            _ => times.codes.map_into(rows, out, |code| times.start_of(code)),
        }
        times.add_offsets(rows, &mut out[before..]);
    }
}
