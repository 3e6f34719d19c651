//! Samples that travel as hashes: finding a group's among the pages, and reading them.

use std::ops::Range;

use quadrat_core::Result;
use quadrat_service::resources::{Job, Reservation};
use quadrat_sketch::{HASH_END, Sample};
use rayon::prelude::*;

use super::{PagePartial, Partials, repeated};

/// With fewer hashes than this, handing work to other threads costs more than it saves.
const MIN_SPREAD_HASHES: usize = 200_000;
/// About a millisecond of work.
const HASHES_PER_CHECK: usize = 200_000;
/// About as many hashes as fit the CPU's cache.
const HASHES_PER_RANGE: usize = 1 << 16;

pub const ALL_HASHES: Range<u64> = 0..HASH_END;

/// Each group of a page, with its sample.
pub fn samples<'a>(part: &'a PagePartial) -> Result<impl Iterator<Item = (usize, Sample)> + 'a> {
    let thresholds = &part.partial.thresholds;
    part.expect(
        thresholds.len() == part.groups.len()
            && thresholds.iter().all(|threshold| *threshold < HASH_END),
    )?;
    let thresholds = thresholds.iter().map(|sent| if *sent == 0 { HASH_END } else { *sent });
    let each = part.zip(&part.partial.counts)?.zip(thresholds);
    Ok(each.map(|((group, &size), threshold)| (group, Sample { size, threshold })))
}

/// Some of one group's hashes, where they lie in a page.
#[derive(Clone, Copy)]
pub struct HashRun<'a> {
    hashes: &'a [[u8; 8]],
    threshold: u64,
    part: &'a PagePartial<'a>,
}

/// One aggregate's runs: by group, and within a group in the order of the pages.
pub struct HashRuns<'a> {
    runs: Vec<Option<HashRun<'a>>>,
    ends: Vec<usize>,
    pub hash_count: usize,
    _memory: Reservation,
}

impl<'a> HashRuns<'a> {
    pub fn of(partials: &'a Partials<'a>) -> Result<Self> {
        let memory = partials.memory.sibling();
        // A counting sort puts each group's runs side by side: first count them, then place them.
        let mut ends = repeated(0_usize, partials.groups, &memory)?;
        partials.each(|part| {
            part.groups.iter().for_each(|group| ends[*group as usize] += 1);
            Ok(())
        })?;
        let mut total = 0;
        for end in &mut ends {
            total += std::mem::replace(end, total);
        }
        let mut runs = repeated(None, total, &memory)?;
        let mut hash_count = 0;
        partials.each(|part| {
            let mut rest = part.partial.hashes.as_chunks().0;
            hash_count += rest.len();
            for (group, Sample { size, threshold }) in samples(part)? {
                let hashes = rest.split_off(..size as usize).ok_or_else(|| part.malformed())?;
                runs[ends[group]] = Some(HashRun { hashes, threshold, part });
                ends[group] += 1;
            }
            part.expect(rest.is_empty())
        })?;
        Ok(Self { runs, ends, hash_count, _memory: memory })
    }

    pub fn of_group(&self, group: usize) -> &[Option<HashRun<'a>>] {
        let start = group.checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.runs[start..self.ends[group]]
    }
}

/// Cuts all hashes into ranges that each hold few of those in `sets`. Counts add up over ranges, so
/// a large set is never copied whole.
pub fn ranges(sets: &[&[Option<HashRun>]]) -> impl Iterator<Item = Range<u64>> + use<> {
    let runs = || sets.iter().copied().flatten().flatten();
    let count = runs().map(|run| run.hashes.len()).sum::<usize>() / HASHES_PER_RANGE + 1;
    let (mut least, mut width) = (0, 0);
    if count > 1 {
        let ends =
            || runs().flat_map(|run| run.hashes.first().into_iter().chain(run.hashes.last()));
        let ends = || ends().map(|bytes| u64::from_le_bytes(*bytes));
        least = ends().min().unwrap_or(0);
        width = (ends().max().unwrap_or(0) - least) / count as u64;
    }
    let edge = move |at: usize| match at {
        0 => 0,
        _ if at == count => HASH_END,
        _ => least + width * at as u64,
    };
    (0..count).map(move |at| edge(at)..edge(at + 1))
}

impl<'a> HashRun<'a> {
    fn within(&self, range: &Range<u64>) -> &'a [[u8; 8]] {
        let below = |end: u64| match end {
            0 => 0,
            HASH_END => self.hashes.len(),
            _ => self.hashes.partition_point(|bytes| u64::from_le_bytes(*bytes) < end),
        };
        self.hashes.get(below(range.start)..below(range.end)).unwrap_or(self.hashes)
    }
}

/// Has `fill` write all of `results`, a chunk at a time. It gets each chunk's first position.
pub fn fill_in_chunks<T: Send>(
    results: &mut [T],
    hash_count: usize,
    job: &Job,
    fill: impl Fn(usize, &mut [T]) -> Result<()> + Sync,
) -> Result<()> {
    let threads = job.threads();
    if threads == 1 || hash_count < MIN_SPREAD_HASHES || results.is_empty() {
        return fill(0, results);
    }
    // More chunks than threads, since groups differ in size.
    let chunk = results.len().div_ceil(8 * threads);
    let chunks = results.par_chunks_mut(chunk).enumerate();
    chunks.try_for_each(|(number, results)| fill(number * chunk, results))
}

/// One range of one group's hashes at a time. A page's bytes are not aligned, so they are copied
/// here, where they stay in the cache for what follows.
pub struct Scratch<'a> {
    hashes: Vec<u64>,
    /// For each shard that has the group: its number, where its hashes are, and their threshold.
    shards: Vec<(usize, Range<usize>, u64)>,
    unchecked: usize,
    job: &'a Job,
    memory: Reservation,
}

impl<'a> Scratch<'a> {
    pub fn new(partials: &Partials<'a>) -> Self {
        let (job, memory) = (partials.job, partials.memory.sibling());
        Self { hashes: Vec::new(), shards: Vec::new(), unchecked: 0, job, memory }
    }

    pub fn read(&mut self, runs: &[Option<HashRun>], range: &Range<u64>) -> Result<()> {
        let length = runs.iter().flatten().map(|run| run.within(range).len()).sum();
        self.unchecked += length + runs.len() + 1;
        if self.unchecked >= HASHES_PER_CHECK {
            self.unchecked = 0;
            self.job.check()?;
        }
        if length > self.hashes.len() {
            self.memory.grow(8 * (length - self.hashes.len()))?;
            self.hashes = vec![0; length];
        }
        self.shards.clear();
        let mut end = 0;
        for run @ HashRun { threshold, part, .. } in runs.iter().flatten() {
            let (hashes, mut start) = (run.within(range), end);
            end += hashes.len();
            let places = self.hashes[start..end].iter_mut();
            places.zip(hashes).for_each(|(hash, bytes)| *hash = u64::from_le_bytes(*bytes));
            match self.shards.last_mut() {
                // A long sample goes on from page to page.
                Some((shard, span, least)) if *shard == part.shard => {
                    start -= usize::from(span.start < span.end);
                    (span.end, *least) = (end, *threshold.min(least));
                }
                _ => self.shards.push((part.shard, start..end, *threshold)),
            }
            let hashes = &self.hashes[start..end];
            let ascends =
                hashes.windows(2).fold(true, |ascends, pair| ascends & (pair[0] < pair[1]));
            part.expect(ascends && hashes.last().is_none_or(|last| last < threshold))?;
        }
        Ok(())
    }

    /// The hashes and the threshold of one shard. Without the group, it has a complete, empty set.
    pub fn of_shard(&self, shard: usize) -> (&[u64], u64) {
        let found = self.shards.binary_search_by_key(&shard, |(shard, ..)| *shard);
        found.map_or((&[], HASH_END), |at| self.sample(at))
    }

    pub fn with_samples<T>(&self, visit: impl FnOnce(&[(&[u64], u64)]) -> T) -> T {
        const FEW: usize = 8;
        let count = self.shards.len();
        if count > FEW {
            return visit(&Vec::from_iter((0..count).map(|at| self.sample(at))));
        }
        // On the stack in the usual case, so that a group allocates nothing.
        let mut few = [(&[][..], HASH_END); FEW];
        (0..count).for_each(|at| few[at] = self.sample(at));
        visit(&few[..count])
    }

    fn sample(&self, at: usize) -> (&[u64], u64) {
        let (_, span, threshold) = &self.shards[at];
        (&self.hashes[span.clone()], *threshold)
    }
}
