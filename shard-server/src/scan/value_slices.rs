//! Exact counts of values, read once and sent a slice of the hashes at a time.
//!
//! If the sets might not fit a share of the memory budget, the rows are read in *waves*, each for a
//! range of the hashes.

use std::ops::Range;

use quadrat_core::Result;
use quadrat_core::scan::Aggregate;
use quadrat_sketch::HASH_END;

use super::Reply;
use super::aggregate::{self, AggregateStates, Spread, WholeSets, whole_sets};
use super::blocks::{Prepared, ScanContext};

/// The waves of all the jobs that are running aim at this share of the budget.
const WAVES_PER_BUDGET: usize = 4;
/// The most that a row adds to a set: as a code, and as a hash with its group. Lists double.
const BYTES_PER_CODE: usize = 2 * 4;
const BYTES_PER_HASH: usize = 2 * 16;

pub struct ValueSlices<'a> {
    context: &'a ScanContext<'a>,
    segments: Vec<Prepared<'a>>,
    is_numbered: bool,
    spread: Option<Spread<'a>>,
    sliced: Vec<&'a Aggregate>,
    /// The hashes of the wave at hand, and its sets: one for each of `sliced`.
    wave: Range<u64>,
    sets: Vec<WholeSets<'a>>,
    /// What the sets of all the hashes are expected to take.
    expected_bytes: usize,
}

impl<'a> ValueSlices<'a> {
    pub fn new(context: &'a ScanContext<'a>, segments: Vec<Prepared<'a>>) -> Result<Self> {
        let sliced =
            Vec::from_iter(context.scan.aggregates.iter().filter(|it| it.keeps_every_hash()));
        let most_bytes = |segment: &Prepared, value| match segment.view.dictionary(value) {
            Some(_) => BYTES_PER_CODE * segment.view.rows,
            None => BYTES_PER_HASH * segment.view.rows,
        };
        let values = sliced.iter().flat_map(|aggregate| aggregate.arguments());
        let expected_bytes =
            values.flat_map(|value| segments.iter().map(move |it| most_bytes(it, value))).sum();
        let spread = Spread::new(context)?;
        Ok(Self {
            context,
            segments,
            is_numbered: false,
            spread,
            sliced,
            wave: 0..0,
            sets: Vec::new(),
            expected_bytes,
        })
    }

    pub fn answer(&mut self, slice: Range<u64>) -> Result<Reply> {
        let outcome = self.try_answer(slice);
        Reply::unless_crowded(outcome, self.context, &self.segments)
    }

    fn try_answer(&mut self, slice: Range<u64>) -> Result<Reply> {
        let context = self.context;
        if !std::mem::replace(&mut self.is_numbered, true) {
            Prepared::number_groups(context, &mut self.segments)?;
        }
        let is_covered = self.wave.contains(&slice.start) && slice.end <= self.wave.end;
        let mut rows_scanned = if is_covered { 0 } else { self.read_wave(&slice)? };
        let mut outputs = AggregateStates::new();
        if slice.is_empty() {
            let others =
                Vec::from_iter(context.scan.aggregates.iter().filter(|it| !it.keeps_every_hash()));
            // A wave of all the hashes has met every group.
            if !others.is_empty() || self.wave != (0..HASH_END) {
                let rows;
                (outputs, rows) =
                    aggregate::run(context, &self.segments, &others, &mut self.spread)?;
                rows_scanned = rows_scanned.max(rows);
            }
        } else {
            for sets in &mut self.sets {
                outputs.push(Box::new(sets.slice(context, &slice, &mut self.spread)?));
            }
        }
        Reply::of_groups(
            context,
            &self.segments,
            &mut self.spread,
            &outputs,
            rows_scanned,
            !slice.is_empty(),
        )
    }

    /// Reads a wave that starts with `slice`, and says how many rows that took.
    fn read_wave(&mut self, slice: &Range<u64>) -> Result<usize> {
        let wave_bytes = (self.context.memory.budget_bytes()
            / WAVES_PER_BUDGET
            / self.context.job.job_count()) as f64;
        let width = (wave_bytes / self.expected_bytes as f64 * HASH_END as f64) as u64;
        self.wave =
            slice.start..slice.start.saturating_add(width.max(1)).clamp(slice.end, HASH_END);
        self.sets.clear();
        let mut rows_scanned = 0;
        for (aggregate, value) in
            self.sliced.iter().filter_map(|it| Some((it, it.arguments().first()?)))
        {
            let (sets, rows) = whole_sets(
                self.context,
                &self.segments,
                &aggregate.conditions,
                value,
                self.wave.clone(),
            )?;
            self.sets.push(sets);
            rows_scanned = rows.max(rows_scanned);
        }
        // The lists that were read into the sets held their repeats too.
        let bytes = 3 * self.sets.iter().map(WholeSets::memory_bytes).sum::<usize>();
        let share = (self.wave.end - self.wave.start) as f64 / HASH_END as f64;
        self.expected_bytes = self.expected_bytes.min((bytes as f64 / share) as usize);
        Ok(rows_scanned)
    }
}
