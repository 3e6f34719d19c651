//! The pass for a sample of any values but the actors.
//!
//! Each group keeps one hash more than the limit, and the last of those is its *bound*. In a
//! dictionary the bound is a cutoff on codes, so a row costs one comparison, and hashes are read
//! only for the codes that are left when the segment ends. Once every possible group has a cutoff,
//! the greatest of them picks rows before any other column is read.

use quadrat_core::Result;
use quadrat_core::expr::{Expr, State};
use quadrat_core::scan::Sampling;
use quadrat_sketch::{HASH_END, cut};

use super::{Task, tasks_of};
use crate::index::Dictionary;
use crate::scan::computed::Computed;
use crate::scan::filter::Filter;
use crate::scan::pages::{Lists, Output};
use crate::scan::prepared::{Block, Prepared};
use crate::scan::select::{Picker, Selection};
use crate::scan::{Charge, Query, workers};

const PIECE_HASHES: usize = 1 << 16;
/// Codes wait until about this many have gathered over all groups, before any are deduplicated.
const WAITING_CODES: usize = 1 << 20;
const MIN_WAITING: usize = 8;

/// The aggregate, prepared for one segment.
struct Input<'a> {
    filter: Filter<'a>,
    value: Computed<'a>,
    /// Set if the value is a bare column with a dictionary.
    dictionary: Option<Dictionary<'a>>,
}

pub fn run<'a>(
    query: &'a Query<'a>,
    segments: &[Prepared<'a>],
    conditions: &'a [Expr],
    value: &'a Expr,
    sampling: Sampling,
) -> Result<(Box<dyn Output + 'a>, u64)> {
    let inputs = workers::map(query.job, segments, |segment| {
        let view = segment.view;
        let (filter, dictionary) = (Filter::new(view, conditions)?, view.dictionary(value));
        Ok(Input { filter, value: Computed::new(view, value)?, dictionary })
    })?;
    let limit = sampling.limit.map_or(usize::MAX / 4, |limit| limit as usize);
    let mut merged = Samples::new(query, limit + 1);

    let mut tasks: Vec<Task> = Vec::new();
    for (position, (segment, input)) in segments.iter().zip(&inputs).enumerate() {
        match (segment.sole_group()?, &input.dictionary) {
            // The start of the dictionary is the segment's sample.
            (Some(group), Some(dictionary)) if input.filter.is_always() => {
                let first = dictionary.hashes.iter().take(limit + 1 + dictionary.collisions);
                merged.add(group, first.copied());
                merged.charge()?;
            }
            _ => tasks.extend(tasks_of(position, segment.rows())),
        }
    }

    let start = || Worker::new(Samples::new(query, limit + 1));
    let step = |worker: &mut Worker<'a>, (position, span): &Task| {
        let (segment, input) = (&segments[*position], &inputs[*position]);
        worker.enter(*position, input.dictionary);
        let cutoff = worker.greatest_cutoff(segment, input);
        let narrow = |all: Selection| match cutoff.zip(input.dictionary) {
            Some((cutoff, dictionary)) => all.in_range(dictionary.codes, &(0..cutoff), false),
            None => all,
        };
        segment.for_each_block(span.clone(), narrow, |block| {
            block.filtered(&input.filter, |block| worker.update(block, input, query.group_count()))
        })
    };
    for mut worker in workers::fold(query.job, &tasks, start, step)? {
        worker.leave();
        merged.merge(worker.samples)?;
    }
    let rows_scanned = tasks.iter().map(|(_, span)| span.len() as u64).sum();
    Ok((Box::new(merged.finish(query, limit, sampling.halving)?), rows_scanned))
}

/// Each group's smallest hashes.
struct Samples<'a> {
    keep: usize,
    by_group: Vec<Sample>,
    /// The groups that have a bound.
    bounded: Vec<u32>,
    hash_bytes: usize,
    charge: Charge<'a>,
}

#[derive(Clone)]
struct Sample {
    /// The first `settled` are ascending and distinct.
    hashes: Vec<u64>,
    settled: usize,
    /// No hash from here on can matter.
    bound: u64,
}

impl<'a> Samples<'a> {
    fn new(query: &Query<'a>, keep: usize) -> Self {
        Self {
            keep,
            by_group: Vec::new(),
            bounded: Vec::new(),
            hash_bytes: 0,
            charge: Charge::new(query.memory),
        }
    }

    #[inline]
    fn bound(&self, group: u32) -> u64 {
        self.by_group.get(group as usize).map_or(HASH_END, |sample| sample.bound)
    }

    #[inline]
    fn add(&mut self, group: u32, hashes: impl Iterator<Item = u64>) {
        if self.by_group.len() <= group as usize {
            self.by_group.resize(
                group as usize + 1,
                Sample { hashes: Vec::new(), settled: 0, bound: HASH_END },
            );
        }
        let sample = &mut self.by_group[group as usize];
        let capacity = sample.hashes.capacity();
        sample.hashes.extend(hashes);
        self.hash_bytes += 8 * (sample.hashes.capacity() - capacity);
        if sample.hashes.len() >= MIN_WAITING.max(sample.settled + sample.settled / 2) {
            let was_bounded = sample.bound != HASH_END;
            sample.settle(self.keep);
            if !was_bounded && sample.bound != HASH_END {
                self.bounded.push(group);
            }
        }
    }

    fn charge(&mut self) -> Result<()> {
        self.charge.cover(self.hash_bytes + self.by_group.capacity() * size_of::<Sample>())
    }

    fn merge(&mut self, other: Self) -> Result<()> {
        if self.by_group.is_empty() {
            *self = other;
        } else {
            (0..)
                .zip(other.by_group)
                .for_each(|(group, sample)| self.add(group, sample.hashes.into_iter()));
        }
        self.charge()
    }

    /// Cuts each sample to the limit, and turns its bound into its threshold.
    fn finish(mut self, query: &Query, limit: usize, halving: bool) -> Result<Self> {
        for some in self.by_group.chunks_mut(64) {
            query.job.check()?;
            for sample in some {
                sample.settle(self.keep);
                sample.bound = cut(&mut sample.hashes, limit, halving);
            }
        }
        Ok(self)
    }
}

impl Sample {
    fn settle(&mut self, keep: usize) {
        if self.settled < self.hashes.len() {
            // The stable sort merges the ascending runs that segments bring.
            self.hashes.sort();
            self.hashes.dedup();
            self.hashes.truncate(keep);
            self.settled = self.hashes.len();
            self.bound = self.hashes.get(keep - 1).copied().unwrap_or(HASH_END);
        }
    }
}

impl Output for Samples<'_> {
    fn pieces(&self, group: usize) -> usize {
        self.by_group
            .get(group)
            .map_or(1, |sample| sample.hashes.len().div_ceil(PIECE_HASHES).max(1))
    }

    fn write(&self, group: usize, piece: usize, out: &mut Lists) {
        let sample = self.by_group.get(group);
        let hashes = sample
            .and_then(|sample| sample.hashes.chunks(PIECE_HASHES).nth(piece))
            .unwrap_or_default();
        out.counts.push(hashes.len() as u64);
        out.thresholds.push(sample.map_or(0, |sample| sample.bound % HASH_END));
        out.hashes.extend(hashes.iter().flat_map(|hash| hash.to_le_bytes()));
    }
}

/// One worker's samples, and the codes that it has gathered in the segment that it is reading.
struct Worker<'a> {
    samples: Samples<'a>,
    segment: Option<usize>,
    dictionary: Option<Dictionary<'a>>,
    /// By group: no code from here on can matter.
    cutoffs: Vec<u32>,
    /// By group. A list is deduplicated when it has no room left.
    codes: Vec<Vec<u32>>,
    /// The groups whose lists aren't empty.
    touched: Vec<u32>,
    /// A bit for each code, all clear between uses.
    seen: Vec<u64>,
    code_bytes: usize,
    charge: Charge<'a>,
}

impl<'a> Worker<'a> {
    fn new(samples: Samples<'a>) -> Self {
        Self {
            charge: Charge::new(samples.charge.memory),
            samples,
            segment: None,
            dictionary: None,
            cutoffs: Vec::new(),
            codes: Vec::new(),
            touched: Vec::new(),
            seen: Vec::new(),
            code_bytes: 0,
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
        self.cover(self.samples.by_group.len());
        for group in &self.samples.bounded {
            self.cutoffs[*group as usize] = dictionary.cutoff(self.samples.bound(*group));
        }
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

    /// A cutoff for all rows, if there is one that is worth testing first.
    fn greatest_cutoff(&self, segment: &Prepared, input: &Input) -> Option<u32> {
        let half = input.dictionary.filter(|_| !input.filter.may_fail())?.null_code() / 2;
        let cutoff = |group: Option<u32>| {
            self.cutoffs.get(group? as usize).filter(|cutoff| **cutoff <= half)
        };
        segment.all_groups()?.try_fold(0, |greatest, group| Some(greatest.max(*cutoff(group)?)))
    }

    fn update(&mut self, block: &Block, input: &Input, group_count: usize) -> Result<()> {
        match self.dictionary {
            Some(dictionary) => self.add_codes(block, &dictionary, group_count),
            None => {
                let values = input.value.evaluate(block.rows())?;
                for (place, group) in block.groups.iter().enumerate() {
                    let hash = values.hashed(place).hash;
                    if values.states[place] == State::Valid && hash < self.samples.bound(*group) {
                        self.samples.add(*group, std::iter::once(hash));
                    }
                }
            }
        }
        self.samples.charge()?;
        self.charge.cover(self.code_bytes + self.codes.capacity() * (size_of::<Vec<u32>>() + 8))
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
            deduplicate(codes, &mut self.seen);
        }
        if capacity >= free.max(MIN_WAITING) && codes.len() >= keep {
            let last = *codes.select_nth_unstable(keep - 1).1;
            codes.truncate(keep);
            self.cutoffs[group as usize] = self.cutoffs[group as usize].min(last);
        }
        codes.reserve_exact(codes.len().max(4));
        self.code_bytes += 4 * (codes.capacity() - capacity);
    }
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
