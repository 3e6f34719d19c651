//! Walks all segments together, in widening slices of the actors' hashes. All of an actor's rows
//! are in one slice, whichever loads brought them.

use std::ops::Range;

use quadrat_service::resources::Job;
use quadrat_sketch::HASH_END;

use crate::scan::blocks::Prepared;

const FIRST_SLICE_ROWS: usize = 1 << 11;
const SLICE_ROWS: usize = 1 << 16;
/// A slice costs a search in each segment, so it takes at least about this much from each.
const SLICE_ROWS_PER_SEGMENT: usize = 1 << 9;

pub struct ActorSlices {
    rest: Range<u64>,
    slice_rows: usize,
}

impl ActorSlices {
    pub fn new(hashes: Range<u64>) -> Self {
        Self { rest: hashes, slice_rows: FIRST_SLICE_ROWS }
    }

    /// A slice for each of the job's threads, unless the hashes or the segments have run out.
    pub fn next_round<'s, 'a: 's>(
        &mut self,
        job: &Job,
        segments: impl ExactSizeIterator<Item = &'s Prepared<'a>>,
    ) -> Option<Vec<Range<u64>>> {
        let most_rows = SLICE_ROWS.max(SLICE_ROWS_PER_SEGMENT * segments.len());
        let rows: usize = segments.map(|segment| segment.view.segment.rows()).sum();
        let width = HASH_END.checked_div(rows as u64)?.saturating_mul(self.slice_rows as u64);
        self.slice_rows = most_rows.min(2 * self.slice_rows);
        let mut slices = Vec::new();
        while !self.rest.is_empty() && slices.len() < job.threads() {
            let end = self.rest.start.saturating_add(width).min(self.rest.end);
            slices.push(std::mem::replace(&mut self.rest.start, end)..end);
        }
        (!slices.is_empty()).then_some(slices)
    }
}
