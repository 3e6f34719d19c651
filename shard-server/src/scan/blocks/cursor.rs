//! Walks all segments together, in the order of the actors' hashes.
//!
//! It goes a *slice* of the hashes at a time. All of an actor's rows are in one slice, whichever
//! loads brought them. Slices start small, since many scans stop early.

use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::{Condvar, Mutex};
use quadrat_core::Result;
use quadrat_service::resources::Finally;

use super::{Prepared, ScanContext};

const FIRST_SLICE_ROWS: usize = 1 << 12;
const SLICE_ROWS: usize = 1 << 16;
const SMALL_SLICE_ROWS: usize = 1 << 15;
/// A slice costs a search in each segment, so it takes at least about this much from each.
const SLICE_ROWS_PER_SEGMENT: usize = 1 << 11;

pub struct Cursor<'s, 'a> {
    context: &'a ScanContext<'a>,
    segments: &'s [Prepared<'a>],
    is_closed: Vec<AtomicBool>,
    most_slice_rows: usize,
}

impl<'s, 'a> Cursor<'s, 'a> {
    pub fn new(context: &'a ScanContext<'a>, segments: &'s [Prepared<'a>]) -> Self {
        let is_closed = segments.iter().map(|_| false.into()).collect();
        Self { context, segments, is_closed, most_slice_rows: SLICE_ROWS }
    }

    /// For work that holds all of a slice's rows at once, and wants them in the CPU's cache.
    pub fn with_small_slices(self) -> Self {
        Self { most_slice_rows: SMALL_SLICE_ROWS, ..self }
    }

    /// The segments that are still being read, with their positions.
    pub fn open(&self) -> impl Iterator<Item = (usize, &'s Prepared<'a>)> {
        let is_open = |(position, _): &(usize, _)| !self.is_closed[*position].load(Relaxed);
        self.segments.iter().enumerate().filter(is_open)
    }

    /// Reads no more of a segment, since it can change nothing.
    pub fn close(&self, position: usize) {
        self.is_closed[position].store(true, Relaxed);
    }

    /// Hands the slices to workers, which `read` them in any order. Gives the workers' states.
    pub fn fold<S: Send>(
        &self,
        start: impl Fn() -> S + Sync,
        read: impl Fn(&mut S, &Range<u64>) -> Result<()> + Sync,
    ) -> Result<Vec<S>> {
        self.context.job.fold(self.slices(), start, |state, hashes| read(state, &hashes))
    }

    /// The same, but each worker then waits its turn to `commit` its slice to what is `shared`. So
    /// that gets the slices in order.
    pub fn fold_in_order<S: Send, Shared: Send>(
        &self,
        shared: &mut Shared,
        start: impl Fn() -> S + Sync,
        read: impl Fn(&mut S, &Range<u64>) -> Result<()> + Sync,
        commit: impl Fn(&mut S, &mut Shared) -> Result<()> + Sync,
    ) -> Result<Vec<S>> {
        let (job, shared) = (self.context.job, Mutex::new(shared));
        let (turn, turn_ended) = (Mutex::new(0), Condvar::new());
        let step = |state: &mut S, (number, hashes): (usize, Range<u64>)| {
            let wait_for_turn = || {
                if *turn.lock() != number {
                    job.wait(|| turn_ended.wait_while(&mut turn.lock(), |turn| *turn != number));
                }
            };
            // A slice that fails still takes its turn, so that the next ones get theirs.
            let _at_the_end = Finally(|| {
                wait_for_turn();
                *turn.lock() += 1;
                turn_ended.notify_all();
            });
            read(state, &hashes)?;
            wait_for_turn();
            commit(state, &mut shared.lock())
        };
        job.fold(self.slices().enumerate(), start, step)
    }

    /// They end with the population sample, or once no segment is open.
    fn slices(&self) -> impl Iterator<Item = Range<u64>> + Send {
        let (mut rest, mut slice_rows) = (0..self.context.sampled_below(), FIRST_SLICE_ROWS);
        let sampled_below = rest.end;
        std::iter::from_fn(move || {
            let add =
                |(count, rows), (_, segment): (_, &Prepared)| (count + 1, rows + segment.view.rows);
            let (count, rows) = self.open().fold((0, 0), add);
            let width =
                sampled_below.checked_div(rows as u64)?.max(1).saturating_mul(slice_rows as u64);
            slice_rows =
                self.most_slice_rows.max(SLICE_ROWS_PER_SEGMENT * count).min(2 * slice_rows);
            let end = rest.start.saturating_add(width).min(rest.end);
            Some(std::mem::replace(&mut rest.start, end)..end).filter(|slice| !slice.is_empty())
        })
    }
}
