//! Cuts a segment's times into *stretches*, in each of which an expression has one value.
//!
//! Whole days are tried first. Those in which the expression may change are cut into hours, and so on
//! down, even into parts of a cell. So the work follows how often it changes, not the number of cells.

use std::ops::Range;

use quadrat_core::expr::Expr;
use quadrat_core::time::{DAY_MICROS, HOUR_MICROS, MINUTE_MICROS, SECOND_MICROS};
use quadrat_core::{DataType, Result};
use quadrat_service::resources::Reservation;

use super::{BLOCK_ROWS, View};
use crate::index::{RowIds, Times};

/// Each divides the one before, and every width of a cell is among them.
#[rustfmt::skip]
const STEPS: [i64; 13] = [
    DAY_MICROS, HOUR_MICROS, 15 * MINUTE_MICROS, 5 * MINUTE_MICROS, MINUTE_MICROS,
    10 * SECOND_MICROS, SECOND_MICROS, 100_000, 10_000, 1000, 100, 10, 1,
];
/// Try 4,096 parts of cells, and one more for every 8 rows, up to a limit. Beyond that it is cheaper
/// to compute each row.
const FEW_PARTS: usize = 1 << 12;
const ROWS_PER_PART: usize = 8;
const MAX_PARTS: usize = 1 << 18;

/// The first and the last time that a row in it could have.
type Span = [i64; 2];

pub struct Stretches<'a> {
    times: Times<'a>,
    /// Ascending. NULL is a stretch of its own, which comes after these.
    pub starts: Vec<i64>,
    /// By code: the cell's first stretch and its last.
    by_code: Vec<[u32; 2]>,
}

impl<'a> Stretches<'a> {
    /// Those that cover `cells`. `None` if `expr` changes too often.
    pub fn find(
        view: View<'a>,
        expr: &Expr,
        (times, cells): (Times<'a>, Range<u32>),
        memory: &Reservation,
    ) -> Result<Option<Self>> {
        let with_times = cells.start.min(times.null_code())..cells.end.min(times.null_code());
        let cell_starts = &times.starts[with_times.start as usize..with_times.end as usize];
        let starts = if cell_starts.is_empty() || times.data_type == DataType::Date {
            cell_starts.to_vec()
        } else if !always_changes(view, expr, &times, cell_starts[0]) {
            let all = [cell_starts[0], last_time_in(&times, cell_starts[cell_starts.len() - 1])];
            let Some(starts) = steady_starts(view, expr, &times, all)? else { return Ok(None) };
            starts
        } else if times.width == 1 {
            cell_starts.to_vec()
        } else {
            return Ok(None);
        };
        memory.grow(size_of_val(&starts[..]))?;
        let (mut by_code, mut last) = (memory.repeat([0; 2], times.code_count() as usize)?, 0);
        for (ends, start) in by_code[with_times.start as usize..].iter_mut().zip(cell_starts) {
            *ends = [*start, last_time_in(&times, *start)].map(|time| {
                while starts.get(last + 1).is_some_and(|next| *next <= time) {
                    last += 1;
                }
                last as u32
            });
        }
        if cells.contains(&times.null_code()) {
            by_code[times.null_code() as usize] = [starts.len() as u32; 2];
        }
        Ok(Some(Self { times, starts, by_code }))
    }

    /// The stretch of each cell, unless some cell has several.
    pub fn of_whole_cells(&self) -> Option<Vec<u32>> {
        self.by_code.iter().map(|[first, last]| (first == last).then_some(*first)).collect()
    }

    pub fn of_cell(&self, code: u32) -> Range<usize> {
        let [first, last] = self.by_code[code as usize];
        first as usize..last as usize + 1
    }

    pub fn of_rows(&self, rows: RowIds) -> Vec<u32> {
        let mut found = self.times.codes.to_vec(rows);
        let times = self.times.all_at(rows, &found);
        for (code, time) in found.iter_mut().zip(times) {
            let [first, last] = self.by_code[*code as usize];
            let later = self.starts.get(first as usize + 1..last as usize + 1).unwrap_or_default();
            *code = first + later.partition_point(|start| *start <= time) as u32;
        }
        found
    }
}

/// Every row's time is a multiple of this.
fn grain_of(times: &Times) -> i64 {
    times.offsets.map_or(1, |(_, step)| step)
}

fn last_time_in(times: &Times, cell_start: i64) -> i64 {
    cell_start + times.width - grain_of(times)
}

/// A quick guess, from three times in a row, that spares a hopeless search.
fn always_changes(view: View, expr: &Expr, times: &Times, from: i64) -> bool {
    let spans = [[0, 1], [1, 2]].map(|span| span.map(|at| from + at * grain_of(times)));
    !expr.is_steady(&spans, &view.context.scan.zone).contains(&true)
}

/// Where the stretches of `all` start, unless they are too many.
fn steady_starts(view: View, expr: &Expr, times: &Times, all: Span) -> Result<Option<Vec<i64>>> {
    let (context, grain) = (view.context, grain_of(times));
    let mut spare_parts = MAX_PARTS.min(FEW_PARTS + view.rows / ROWS_PER_PART);
    let (mut starts, mut open, memory) = (Vec::new(), vec![all], context.memory.sibling());
    for step in STEPS.into_iter().take_while(|step| *step >= grain) {
        let mut parts = Vec::new();
        for [first, last] in open.drain(..) {
            if step >= times.width {
                cut_between_cells(times, [first, last], step, &mut parts);
                continue;
            }
            let firsts = (first..=last).step_by(step as usize);
            parts.extend(firsts.map(|first| [first, first + step - grain]));
            if parts.len() > spare_parts {
                return Ok(None);
            }
        }
        spare_parts -= if step < times.width { parts.len() } else { 0 };
        // Each part is also kept as a start, or as open.
        memory.grow(2 * size_of_val(&parts[..]))?;
        starts.extend(parts.extract_if(.., |[first, last]| first == last).map(|[first, _]| first));
        for parts in parts.chunks(BLOCK_ROWS / 2) {
            context.job.check()?;
            for (part, is_steady) in parts.iter().zip(expr.is_steady(parts, &context.scan.zone)) {
                if is_steady { starts.push(part[0]) } else { open.push(*part) }
            }
        }
    }
    // Each step's starts are in order already, which this sort makes use of.
    starts.sort();
    Ok(Some(starts))
}

/// Cuts a span of whole cells at each multiple of `step`, and leaves out the time that has no cell.
fn cut_between_cells(times: &Times, [first, last]: Span, step: i64, parts: &mut Vec<Span>) {
    let cells = times.touching(&(first..last + 1));
    let mut rest = &times.starts[cells.start as usize..cells.end as usize];
    while let Some(first) = rest.first() {
        let count = count_below(rest, (first.div_euclid(step) + 1) * step);
        parts.push([*first, last_time_in(times, rest[count - 1])]);
        rest = &rest[count..];
    }
}

/// How many of the first of `ascending` are below `end`, in few steps if they are few.
fn count_below(ascending: &[i64], end: i64) -> usize {
    let mut reach = 1;
    while ascending.get(reach - 1).is_some_and(|start| *start < end) {
        reach *= 2;
    }
    ascending[..reach.min(ascending.len())].partition_point(|start| *start < end)
}
