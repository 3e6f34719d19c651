//! Finds the fewest rows of a segment that a scan can look at, and the tests that those still need.

use std::ops::Range;

use quadrat_core::Result;

use super::filter::{Filter, time_range_of};
use super::source::RowSource;
use super::view::{Coded, Entries, View};
use crate::index::Times;

pub struct Narrowed<'a> {
    pub view: View<'a>,
    pub source: RowSource<'a>,
    pub filter: Filter<'a>,
}

impl<'a> Narrowed<'a> {
    /// `None` if no row can pass.
    pub fn new(mut view: View<'a>, mut source: RowSource<'a>) -> Result<Option<Self>> {
        let context = view.context;
        // The range of time comes first, so that nothing else is prepared for the rest of it.
        if let Some((time, times)) = cells_of_time(view) {
            let ranges = context.scan.conditions.iter().filter_map(time_range_of);
            let ranges =
                ranges.filter(|(column, _)| *column == time.column).map(|(_, range)| range);
            for range in ranges.chain(context.pieces.as_ref().map(|pieces| pieces.span())) {
                keep_to_cells(&mut view, times.touching(&range));
            }
            source = listed_by_time(view).unwrap_or(source);
        }
        view.rows = source.most_rows().unwrap_or(view.rows).min(view.rows);
        if view.rows == 0 || view.cells.0 >= view.cells.1 {
            return Ok(None);
        }
        let filter = Filter::new(view, &context.scan.conditions)?;
        Ok((!filter.is_never).then(|| Self { view, source, filter }.with_best_source()))
    }

    fn with_best_source(mut self) -> Self {
        let time = cells_of_time(self.view).map(|(time, _)| time);
        // A condition such as `ts::date = ...` turns out to be a range too.
        if let Some(cells) = time.and_then(|time| self.filter.take_range(time.column)) {
            keep_to_cells(&mut self.view, cells);
            self.source = listed_by_time(self.view).unwrap_or(self.source);
        }
        let mut keeps_to_times = self.source.most_rows().is_some();
        for other in self.filter.sources() {
            if self.source.most_rows().is_none_or(|rows| other.most_rows() < Some(rows)) {
                (self.source, keeps_to_times) = (other, false);
            }
        }
        if let Some(time) = time.filter(|_| !keeps_to_times) {
            self.filter.keep_to(time, self.view.cells.0..self.view.cells.1.min(time.count()));
        }
        self.filter.order_by(&self.view.context.scan.kept_shares);
        self
    }
}

/// The time column, unless it has no values or is the actor too.
fn cells_of_time<'a>(view: View<'a>) -> Option<(Coded<'a>, Times<'a>)> {
    let time = view.codes_of(view.context.schema.time?)?;
    let Entries::Cells(times) = time.entries else { return None };
    Some((time, times))
}

fn keep_to_cells(view: &mut View, cells: Range<u32>) {
    let cells = common(&(view.cells.0..view.cells.1), &cells);
    view.cells = (cells.start, cells.end);
}

/// The rows in the view's cells and the scan's periods, if they are few enough for the row index.
fn listed_by_time<'a>(view: View<'a>) -> Option<RowSource<'a>> {
    let (time, times) = cells_of_time(view)?;
    let cells = time.used();
    let ranges = match &view.context.pieces {
        None if cells.len() == time.count() as usize => return None,
        None => vec![cells],
        Some(pieces) => pieces.runs().map(|run| common(&times.touching(&run), &cells)).collect(),
    };
    RowSource::of_ranges(&time, &ranges)
}

/// What is in both ranges.
pub fn common<T: Copy + Ord>(left: &Range<T>, right: &Range<T>) -> Range<T> {
    let start = left.start.max(right.start);
    start..left.end.min(right.end).max(start)
}
