//! Each group's smallest hashes: one more than the limit, and the last of those is its *bound*.

use quadrat_core::Result;
use quadrat_service::resources::Reservation;
use quadrat_sketch::{HASH_END, cut};

use super::pages::{GroupStates, Partial};
use super::spread::Spread;
use crate::scan::blocks::ScanContext;

/// A larger sample is sent in several chunks, so that a page stays small.
const CHUNK_HASHES: usize = 1 << 16;
/// A shorter list of hashes isn't worth deduplicating.
pub const MIN_WAITING: usize = 8;

pub struct Samples {
    pub keep: usize,
    by_group: Vec<GroupSample>,
    /// The groups that have a bound.
    pub bounded: Vec<u32>,
    hash_bytes: usize,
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
    pub fn new(context: &ScanContext, keep: usize) -> Self {
        Self {
            keep,
            by_group: Vec::new(),
            bounded: Vec::new(),
            hash_bytes: 0,
            memory: context.memory.sibling(),
        }
    }

    pub fn group_count(&self) -> usize {
        self.by_group.len()
    }

    #[inline]
    pub fn bound(&self, group: u32) -> u64 {
        self.by_group.get(group as usize).map_or(HASH_END, |sample| sample.bound)
    }

    #[inline]
    pub fn add(&mut self, group: u32, hashes: impl Iterator<Item = u64>) {
        if self.by_group.len() <= group as usize {
            self.by_group.resize(group as usize + 1, GroupSample::of(Vec::new()));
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

    pub fn reserve(&mut self) -> Result<()> {
        self.memory.grow_to(self.hash_bytes + self.by_group.capacity() * size_of::<GroupSample>())
    }

    pub fn merge(&mut self, other: Self) -> Result<()> {
        if self.by_group.is_empty() {
            *self = other;
        } else {
            (0..)
                .zip(other.by_group)
                .for_each(|(group, sample)| self.add(group, sample.hashes.into_iter()));
        }
        self.reserve()
    }

    /// Turns the samples of pieces of time into those of periods.
    pub fn spread(&mut self, spread: &mut Spread) -> Result<()> {
        let keep = self.keep;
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
        let united = spread.all(take, unite, |hashes| 8 * hashes.capacity())?;
        self.hash_bytes = united.iter().map(|hashes| 8 * hashes.capacity()).sum();
        self.by_group = united.into_iter().map(GroupSample::of).collect();
        self.reserve()
    }

    /// Cuts each sample to the limit, and turns its bound into its threshold.
    pub fn finish(mut self, context: &ScanContext, limit: usize, halving: bool) -> Result<Self> {
        for some in self.by_group.chunks_mut(64) {
            context.job.check()?;
            for sample in some {
                sample.settle(self.keep);
                sample.bound = cut(&mut sample.hashes, limit, halving);
            }
        }
        Ok(self)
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
    // The stable sort merges ascending runs, which is how hashes come.
    hashes.sort();
    hashes.dedup();
    hashes.truncate(keep);
}

impl GroupStates for Samples {
    fn chunks(&self, group: usize) -> usize {
        self.by_group
            .get(group)
            .map_or(1, |sample| sample.hashes.len().div_ceil(CHUNK_HASHES).max(1))
    }

    fn write(&self, group: usize, chunk: usize, out: &mut Partial) {
        let sample = self.by_group.get(group);
        let hashes = sample
            .and_then(|sample| sample.hashes.chunks(CHUNK_HASHES).nth(chunk))
            .unwrap_or_default();
        out.counts.push(hashes.len() as u64);
        out.thresholds.push(sample.map_or(0, |sample| sample.bound % HASH_END));
        out.hashes.extend(hashes.iter().flat_map(|hash| hash.to_le_bytes()));
    }
}
