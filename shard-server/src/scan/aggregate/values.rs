//! The pass for a distinct sample that is sent as its hashes, because shards may share values.
//!
//! In a dictionary a group's bound is a cutoff on codes, so a row costs one comparison, and hashes
//! are read only for the codes that are left when the segment ends. Once every possible group has
//! a cutoff, the greatest of them picks rows before any other column is read.

use std::ops::Range;

use quadrat_core::Result;
use quadrat_core::expr::{Expr, Node, State};
use quadrat_core::scan::Sampling;
use quadrat_service::resources::Reservation;
use quadrat_sketch::HASH_END;

use super::AggregateStates;
use super::samples::{MIN_WAITING, Samples};
use super::spread::Spread;
use crate::index::Dictionary;
use crate::scan::blocks::{
    Block, Computed, Filter, Picker, Prepared, ScanContext, Selection, Task, common, tasks_of,
    workers,
};

/// About this many codes are buffered, over all groups, before any are deduplicated.
const WAITING_CODES: usize = 1 << 20;

/// The aggregate, prepared for one segment.
struct PreparedValue<'a> {
    filter: Filter<'a>,
    value: Computed<'a>,
    /// Set if the value is a bare column with a dictionary.
    dictionary: Option<Dictionary<'a>>,
    /// Set if the scan is of a slice of the hashes, and the dictionary can pick it.
    slice: Option<Range<u32>>,
}

pub fn run<'a>(
    context: &'a ScanContext<'a>,
    segments: &[Prepared<'a>],
    conditions: &'a [Expr],
    value: &'a Expr,
    sampling: Sampling,
    spread: &mut Option<Spread>,
) -> Result<(AggregateStates, u64)> {
    let hashes = &context.scan.hashes;
    let inputs = workers::map(context.job, segments, |segment| {
        let view = segment.view;
        let (filter, dictionary) = (Filter::new(view, conditions)?, view.dictionary(value));
        let slice = dictionary.filter(|_| *hashes != (0..HASH_END)).map(|d| d.cutoffs(hashes));
        Ok(PreparedValue { filter, value: Computed::new(view, value)?, dictionary, slice })
    })?;
    let limit = sampling.limit.map_or(usize::MAX / 4, |limit| limit as usize);
    let mut merged = Samples::new(context, limit + 1);

    let tasks = take_whole_dictionaries(&mut merged, segments, &inputs, hashes)?;

    let is_actor = value.node == Node::Column(context.schema.actor);
    let start = || Worker::new(context, Samples::new(context, limit + 1));
    let step = |worker: &mut Worker<'a>, (position, span): &Task| {
        worker.enter(*position, inputs[*position].dictionary);
        worker.read(&segments[*position], &inputs[*position], span, is_actor)
    };
    let mut rows_scanned = 0;
    for mut worker in workers::fold(context.job, &tasks, start, step)? {
        worker.leave();
        rows_scanned += worker.rows_scanned;
        merged.merge(worker.samples)?;
    }
    if let Some(spread) = spread {
        merged.spread(spread)?;
    }
    Ok((vec![Box::new(merged.finish(context, limit, sampling.halving)?)], rows_scanned))
}

/// If all of a segment's rows are in one group, the start of its dictionary is its sample. Adds
/// those to `samples`, and gives the tasks that read the other segments.
fn take_whole_dictionaries(
    samples: &mut Samples,
    segments: &[Prepared],
    inputs: &[PreparedValue],
    hashes: &Range<u64>,
) -> Result<Vec<Task>> {
    let mut tasks = Vec::new();
    for (position, (segment, input)) in segments.iter().zip(inputs).enumerate() {
        match (segment.sole_group()?, &input.dictionary) {
            (Some(group), Some(dictionary)) if input.filter.is_always() => {
                let all = dictionary.hashes_in(hashes).iter().copied();
                samples.add(group, all.take(samples.keep + dictionary.collisions));
                samples.reserve()?;
            }
            _ => tasks.extend(tasks_of((position, segment))),
        }
    }
    Ok(tasks)
}

/// One worker's samples, and the codes that it has gathered in the segment that it is reading.
struct Worker<'a> {
    samples: Samples,
    segment: Option<usize>,
    dictionary: Option<Dictionary<'a>>,
    /// For each group, the first code that is too great to be in its sample.
    cutoffs: Vec<u32>,
    /// By group. A list is deduplicated when it has no room left.
    codes: Vec<Vec<u32>>,
    /// The groups whose lists aren't empty.
    touched: Vec<u32>,
    /// A bit for each code, all clear between uses.
    seen: Vec<u64>,
    code_bytes: usize,
    rows_scanned: u64,
    memory: Reservation,
}

impl<'a> Worker<'a> {
    fn new(context: &ScanContext<'a>, samples: Samples) -> Self {
        Self {
            memory: context.memory.sibling(),
            samples,
            segment: None,
            dictionary: None,
            cutoffs: Vec::new(),
            codes: Vec::new(),
            touched: Vec::new(),
            seen: Vec::new(),
            code_bytes: 0,
            rows_scanned: 0,
        }
    }

    fn enter(&mut self, segment: usize, dictionary: Option<Dictionary<'a>>) {
        if self.segment.replace(segment) == Some(segment) {
            return;
        }
        self.leave();
        self.dictionary = dictionary;
        let Some(dictionary) = dictionary else { return };
        self.seen.resize(self.seen.len().max(dictionary.hashes.len().div_ceil(64)), 0);
        self.cover(self.samples.group_count());
        for group in &self.samples.bounded {
            self.cutoffs[*group as usize] = dictionary.cutoff(self.samples.bound(*group));
        }
    }

    fn read(
        &mut self,
        segment: &Prepared,
        input: &PreparedValue,
        span: &Range<usize>,
        is_actor: bool,
    ) -> Result<()> {
        let codes = self.wanted_codes(segment, input);
        // Rows are sorted by the actor's code, so a range of those codes is a range of rows.
        let span = match &codes {
            Some(codes) if is_actor => common(span, &segment.order.span_of_codes(codes)),
            _ => span.clone(),
        };
        self.rows_scanned += span.len() as u64;
        let narrow = |all: Selection| match codes.as_ref().zip(input.dictionary) {
            Some((codes, dictionary)) if !is_actor => all.in_range(dictionary.codes, codes, false),
            _ => all,
        };
        segment.for_each_block(span, narrow, |block| {
            block.filtered(&input.filter, |block| self.update(block, input, segment.view.context))
        })
    }

    /// Turns the codes gathered into hashes.
    fn leave(&mut self) {
        let Some(dictionary) = self.dictionary.take() else { return };
        for group in std::mem::take(&mut self.touched) {
            let mut codes = std::mem::take(&mut self.codes[group as usize]);
            sort_distinct(&mut codes, &mut self.seen);
            codes.truncate(self.samples.keep + dictionary.collisions);
            self.samples.add(group, codes.iter().map(|code| dictionary.hashes[*code as usize]));
            self.cutoffs[group as usize] = u32::MAX;
        }
        self.code_bytes = 0;
    }

    fn cover(&mut self, group_count: usize) {
        self.cutoffs.resize(group_count.max(self.cutoffs.len()), u32::MAX);
        self.codes.resize(self.cutoffs.len(), Vec::new());
    }

    /// The only codes that can matter, if they are worth picking first.
    fn wanted_codes(&self, segment: &Prepared, input: &PreparedValue) -> Option<Range<u32>> {
        match (input.slice.clone(), self.greatest_cutoff(segment, input)) {
            (Some(slice), Some(cutoff)) => Some(slice.start..cutoff.clamp(slice.start, slice.end)),
            (slice, cutoff) => slice.or(cutoff.map(|cutoff| 0..cutoff)),
        }
    }

    /// A cutoff for all rows, if there is one that is worth testing first.
    fn greatest_cutoff(&self, segment: &Prepared, input: &PreparedValue) -> Option<u32> {
        let half = input.dictionary.filter(|_| !input.filter.may_fail())?.null_code() / 2;
        let cutoff = |group: Option<u32>| {
            self.cutoffs.get(group? as usize).filter(|cutoff| **cutoff <= half)
        };
        segment.all_groups()?.try_fold(0, |greatest, group| Some(greatest.max(*cutoff(group)?)))
    }

    fn update(
        &mut self,
        block: &Block,
        input: &PreparedValue,
        context: &ScanContext,
    ) -> Result<()> {
        match self.dictionary {
            Some(dictionary) => self.add_codes(block, &dictionary, context.group_count()),
            None => {
                let values = input.value.evaluate(block.rows())?;
                for (place, group) in block.groups.iter().enumerate() {
                    let hash = values.hashed(place).hash;
                    let is_wanted =
                        hash < self.samples.bound(*group) && context.scan.hashes.contains(&hash);
                    if values.states[place] == State::Valid && is_wanted {
                        self.samples.add(*group, std::iter::once(hash));
                    }
                }
            }
        }
        self.samples.reserve()?;
        self.memory.grow_to(self.code_bytes + self.codes.capacity() * (size_of::<Vec<u32>>() + 8))
    }

    fn add_codes(&mut self, block: &Block, dictionary: &Dictionary, group_count: usize) {
        self.cover(group_count);
        let mut passing = Picker::new(block.groups.len());
        let (cutoffs, null_code) = (&self.cutoffs[..], dictionary.null_code());
        dictionary.codes.zip(block.rows(), &block.groups, |code, group| {
            passing.offer((*group, code), code < cutoffs[*group as usize].min(null_code));
        });
        for (group, code) in passing.finish() {
            let codes = &self.codes[group as usize];
            if codes.len() == codes.capacity() {
                self.make_room(group, self.samples.keep + dictionary.collisions);
            }
            self.codes[group as usize].push(code);
        }
    }

    /// Deduplicates a group's codes, lowers its cutoff if it can, and grows its list if it must.
    #[cold]
    fn make_room(&mut self, group: u32, keep: usize) {
        let free = (WAITING_CODES / self.codes.len()).min(keep).min(1 << 12);
        let codes = &mut self.codes[group as usize];
        let capacity = codes.capacity();
        if capacity == 0 {
            self.touched.push(group);
        }
        if capacity >= free.max(MIN_WAITING) {
            let ascends = deduplicate_if_sorted(codes);
            if !ascends {
                deduplicate(codes, &mut self.seen);
            }
            if codes.len() >= keep {
                if !ascends {
                    codes.select_nth_unstable(keep - 1);
                }
                codes.truncate(keep);
                self.cutoffs[group as usize] = self.cutoffs[group as usize].min(codes[keep - 1]);
            }
        }
        codes.reserve_exact(codes.len().max(4));
        self.code_bytes += 4 * (codes.capacity() - capacity);
    }
}

/// The actor's codes come sorted, and then repeats are neighbours.
fn deduplicate_if_sorted(codes: &mut Vec<u32>) -> bool {
    let is_sorted = codes.is_sorted();
    if is_sorted {
        let (mut kept, mut last) = (0, u32::MAX);
        for place in 0..codes.len() {
            let code = codes[place];
            codes[kept] = code;
            kept += usize::from(std::mem::replace(&mut last, code) != code);
        }
        codes.truncate(kept);
    }
    is_sorted
}

fn deduplicate(codes: &mut Vec<u32>, seen: &mut [u64]) {
    let mut kept = 0;
    for place in 0..codes.len() {
        let code = codes[place];
        let (word, bit) = (&mut seen[code as usize / 64], 1 << (code % 64));
        codes[kept] = code;
        kept += usize::from(*word & bit == 0);
        *word |= bit;
    }
    codes.truncate(kept);
    codes.iter().for_each(|code| seen[*code as usize / 64] = 0);
}

/// Codes that are dense enough sort faster by setting their bits and reading them back.
fn sort_distinct(codes: &mut Vec<u32>, seen: &mut [u64]) {
    if deduplicate_if_sorted(codes) {
        return;
    }
    let words = codes.iter().max().map_or(0, |greatest| *greatest as usize / 64 + 1);
    if words > 8 * codes.len() {
        codes.sort_unstable();
        codes.dedup();
        return;
    }
    codes.drain(..).for_each(|code| seen[code as usize / 64] |= 1 << (code % 64));
    for (first, word) in (0..).step_by(64).zip(&mut seen[..words]) {
        while *word != 0 {
            codes.push(first + word.trailing_zeros());
            *word &= *word - 1;
        }
    }
}
