//! A column of times, as *cells* and offsets within them.
//!
//! A cell is a span of a second up to an hour in which some row lies, or a single time if there are
//! few enough. Cells are numbered in order, with NULL's code after the last. Most ranges and buckets
//! need only a row's cell, and so read two bytes rather than eight.

use std::ops::Range;

use quadrat_core::DataType;

use super::codes::{Codes, RowIds};
use super::lists::RowIndex;

#[derive(Clone, Copy)]
pub struct Times<'a> {
    pub data_type: DataType,
    pub codes: Codes<'a>,
    /// Where each cell starts: a multiple of `width`.
    pub starts: &'a [i64],
    /// In the column's own unit. It divides an hour.
    pub width: i64,
    /// How far into its cell each row is, in steps of so many microseconds. `None` at width 1.
    pub offsets: Option<(Codes<'a>, i64)>,
    pub has_nulls: bool,
    /// Only a large segment's time column has one.
    pub index: Option<RowIndex<'a>>,
}

impl Times<'_> {
    pub fn null_code(&self) -> u32 {
        self.starts.len() as u32
    }

    /// How many codes there are. Each is some row's.
    pub fn code_count(&self) -> u32 {
        self.null_code() + u32::from(self.has_nulls)
    }

    /// 0 for NULL.
    pub fn start_of(&self, code: u32) -> i64 {
        self.starts.get(code as usize).copied().unwrap_or(0)
    }

    /// The time of a row that has this code.
    pub fn at(&self, row: usize, code: u32) -> i64 {
        let offset = self.offsets.map_or(0, |(offsets, step)| i64::from(offsets.at(row)) * step);
        self.start_of(code) + offset
    }

    /// The times of rows that have these codes.
    pub fn all_at(&self, rows: RowIds, codes: &[u32]) -> Vec<i64> {
        let mut times: Vec<_> = codes.iter().map(|code| self.start_of(*code)).collect();
        self.add_offsets(rows, &mut times);
        times
    }

    /// Turns the starts of the rows' cells into their times.
    pub fn add_offsets(&self, rows: RowIds, times: &mut [i64]) {
        if let Some((offsets, step)) = self.offsets {
            // Both fit 32 bits, which vector instructions can multiply.
            let step = u64::from(step as u32);
            offsets
                .zip(rows, times, move |offset, time| *time += (u64::from(offset) * step) as i64);
        }
    }

    /// From the start of the first of these cells to the end of the last.
    pub fn span_of(&self, codes: &Range<u32>) -> Range<i64> {
        let starts =
            self.starts.get(codes.start as usize..codes.end.min(self.null_code()) as usize);
        let ends = starts.and_then(|starts| starts.first().zip(starts.last()));
        ends.map_or(0..0, |(first, last)| *first..last + self.width)
    }

    /// The cells that hold some of `times`.
    pub fn touching(&self, times: &Range<i64>) -> Range<u32> {
        let first = self.starting_before(times.start.saturating_sub(self.width - 1));
        first..if times.is_empty() { first } else { self.starting_before(times.end) }
    }

    /// The cells that hold nothing but `times`.
    pub fn within(&self, times: &Range<i64>) -> Range<u32> {
        let first = self.starting_before(times.start);
        first..self.starting_before(times.end.saturating_sub(self.width - 1)).max(first)
    }

    fn starting_before(&self, time: i64) -> u32 {
        self.starts.partition_point(|start| *start < time) as u32
    }
}
