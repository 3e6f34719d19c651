//! Each group's smallest hashes: one more than the limit, and the last of those is its *bound*.

use std::sync::Arc;

use quadrat_core::Result;
use quadrat_service::resources::Reservation;
use quadrat_sketch::{HASH_END, cut, pack};

use super::pages::{GroupStates, Partial};
use super::spread::Spread;
use crate::scan::blocks::ScanContext;

/// More hashes than any set has.
pub const NO_LIMIT: usize = usize::MAX / 4;
/// A larger sample is sent in several chunks, so that a page stays small.
const CHUNK_HASHES: usize = 1 << 15;
/// A shorter list of hashes isn't worth deduplicating.
const MIN_WAITING: usize = 8;
const GROUPS_PER_CHECK: usize = 16;

pub struct Samples {
    pub keep: usize,
    by_group: Vec<GroupSample>,
    /// The groups that have a bound.
    bounded: Vec<u32>,
    /// By group: a hash from which on none is wanted, whatever its bound.
    ceilings: Arc<[u64]>,
    hash_bytes: usize,
    hash_memory: Reservation,
    memory: Reservation,
}

#[derive(Clone)]
struct GroupSample {
    /// The first `settled` are ascending and distinct.
    hashes: Vec<u64>,
    settled: usize,
    /// A hash at or above this can never be among the smallest.
    bound: u64,
}

impl Samples {
    pub fn new(context: &ScanContext, limit: Option<u32>) -> Self {
        Self {
            keep: limit.map_or(NO_LIMIT, |limit| limit as usize + 1),
            by_group: Vec::new(),
            bounded: Vec::new(),
            ceilings: Arc::default(),
            hash_bytes: 0,
            hash_memory: context.memory.sibling(),
            memory: context.memory.sibling(),
        }
    }

    pub fn below(self, ceilings: &Arc<[u64]>) -> Self {
        Self { ceilings: ceilings.clone(), ..self }
    }

    /// Each group's hashes and its bound. They are in order once it is [settled](Self::settle).
    pub fn groups(&self) -> impl ExactSizeIterator<Item = (&[u64], u64)> {
        self.by_group.iter().map(|sample| (&sample.hashes[..], sample.bound))
    }

    /// The groups that want no hash from some hash on, each with that hash. One may come twice.
    pub fn bounded(&self) -> impl Iterator<Item = (u32, u64)> {
        let with_ceilings =
            (0..).zip(&*self.ceilings).filter(|(_, it)| **it < HASH_END).map(|it| it.0);
        with_ceilings
            .chain(self.bounded.iter().copied())
            .map(|group| (group, self.wanted_below(group)))
    }

    #[inline]
    pub fn wanted_below(&self, group: u32) -> u64 {
        self.ceilings.get(group as usize).map_or(HASH_END, |it| *it).min(self.bound(group))
    }

    #[inline]
    pub fn bound(&self, group: u32) -> u64 {
        self.by_group.get(group as usize).map_or(HASH_END, |sample| sample.bound)
    }

    #[inline]
    pub fn add(&mut self, group: u32, hashes: impl ExactSizeIterator<Item = u64>) -> Result<()> {
        self.memory.lengthen(
            &mut self.by_group,
            group as usize + 1,
            GroupSample::of(Vec::new()),
        )?;
        let sample = &mut self.by_group[group as usize];
        let (length, capacity) = (sample.hashes.len(), sample.hashes.capacity());
        if length + hashes.len() > capacity {
            let longer = (length + hashes.len()).max(2 * capacity);
            self.hash_memory.grow_to(self.hash_bytes + size_of::<u64>() * longer)?;
            self.hash_bytes += size_of::<u64>() * (longer - capacity);
            sample.hashes.reserve_exact(longer - length);
        }
        sample.hashes.extend(hashes);
        let is_due = sample.hashes.len() >= MIN_WAITING.max(sample.settled + sample.settled / 2);
        if is_due && self.keep != NO_LIMIT {
            let was_bounded = sample.bound != HASH_END;
            sample.settle(self.keep);
            if !was_bounded && sample.bound != HASH_END {
                self.memory.make_room(&mut self.bounded, 1)?;
                self.bounded.push(group);
            }
        }
        Ok(())
    }

    pub fn merge(&mut self, mut other: Self, context: &ScanContext) -> Result<()> {
        if self.by_group.is_empty() {
            std::mem::swap(self, &mut other);
        }
        for (group, sample) in other.by_group.into_iter().enumerate() {
            if group % GROUPS_PER_CHECK == 0 {
                context.job.check()?;
            }
            self.add(group as u32, sample.hashes.into_iter())?;
        }
        Ok(())
    }

    pub fn settle(&mut self, context: &ScanContext) -> Result<()> {
        let unsettled = self.by_group.iter_mut().filter(|it| it.settled < it.hashes.len());
        for (number, sample) in unsettled.enumerate() {
            if number % GROUPS_PER_CHECK == 0 {
                context.job.check()?;
            }
            sample.settle(self.keep);
        }
        Ok(())
    }

    /// Cuts each sample to the limit, and turns its bound into its threshold.
    pub fn finish(
        mut self,
        context: &ScanContext,
        halving: bool,
        spread: &mut Option<Spread>,
    ) -> Result<Self> {
        if let Some(spread) = spread {
            self.spread(spread)?;
        }
        self.settle(context)?;
        for sample in &mut self.by_group {
            sample.bound = cut(&mut sample.hashes, self.keep - 1, halving);
        }
        Ok(self)
    }

    /// Turns the samples of pieces of time into those of periods.
    fn spread(&mut self, spread: &mut Spread) -> Result<()> {
        let (keep, memory) = (self.keep, self.memory.sibling());
        let take = |group: usize| {
            let Some(sample) = self.by_group.get_mut(group) else { return Vec::new() };
            sample.settle(keep);
            std::mem::take(&mut sample.hashes)
        };
        let unite = |hashes: &mut Vec<u64>, more: &Vec<u64>| {
            let bound = hashes.get(keep - 1).copied().unwrap_or(HASH_END);
            hashes.extend(&more[..more.partition_point(|hash| *hash < bound)]);
            keep_smallest(hashes, keep);
        };
        let united = spread.all(take, unite, |hashes| 8 * hashes.capacity(), &memory)?;
        memory.grow(united.len() * size_of::<GroupSample>())?;
        (self.by_group, self.hash_memory) =
            (united.into_iter().map(GroupSample::of).collect(), memory);
        Ok(())
    }
}

impl GroupSample {
    fn of(settled: Vec<u64>) -> Self {
        Self { settled: settled.len(), hashes: settled, bound: HASH_END }
    }

    fn settle(&mut self, keep: usize) {
        if self.settled < self.hashes.len() {
            keep_smallest(&mut self.hashes, keep);
            self.settled = self.hashes.len();
            self.bound = self.hashes.get(keep - 1).copied().unwrap_or(HASH_END);
        }
    }
}

fn keep_smallest(hashes: &mut Vec<u64>, keep: usize) {
    let later = hashes.get(1..).unwrap_or_default();
    // Without an early exit, so that it is vectorised.
    if !hashes.iter().zip(later).fold(true, |ascends, (hash, next)| ascends & (hash < next)) {
        // The stable sort merges ascending runs, which is how hashes come.
        hashes.sort();
        hashes.dedup();
    }
    hashes.truncate(keep);
}

impl GroupStates for Samples {
    fn chunks(&self, group: usize) -> usize {
        self.by_group.get(group).map_or(0, |sample| sample.hashes.len().div_ceil(CHUNK_HASHES))
    }

    fn write(&self, group: usize, chunk: usize, out: &mut Partial) {
        let sample = self.by_group.get(group);
        let hashes = sample
            .and_then(|sample| sample.hashes[..].chunks(CHUNK_HASHES).nth(chunk))
            .unwrap_or_default();
        out.counts.push(hashes.len() as u64);
        out.thresholds.push(sample.map_or(0, |sample| sample.bound % HASH_END));
        out.hashes.reserve(size_of_val(hashes));
        pack(hashes, &mut out.hashes);
    }
}
