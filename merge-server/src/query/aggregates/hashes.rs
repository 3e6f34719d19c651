//! Samples that travel as hashes: finding a group's among the pages, and reading them.

use std::ops::Range;

use quadrat_core::Result;
use quadrat_service::resources::{Job, Reservation};
use quadrat_sketch::{HASH_END, Sample, skip_packed, unpack};

use super::{PagePartial, Partials};

/// About a millisecond of work.
const HASHES_PER_CHECK: usize = 200_000;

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
    /// The page's packed hashes, from these on.
    packed: &'a [u8],
    count: usize,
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
        let mut ends = memory.repeat(0_usize, partials.groups)?;
        partials.each(|part| {
            part.groups.iter().for_each(|group| ends[*group as usize] += 1);
            Ok(())
        })?;
        let mut total = 0;
        for end in &mut ends {
            total += std::mem::replace(end, total);
        }
        let mut runs = memory.repeat(None, total)?;
        let mut hash_count = 0;
        partials.each(|part| {
            let mut rest = &part.partial.hashes[..];
            for (group, Sample { size, threshold }) in samples(part)? {
                let (packed, count) = (rest, size as usize);
                rest = skip_packed(packed, count).ok_or_else(|| part.malformed())?;
                hash_count += count;
                runs[ends[group]] = Some(HashRun { packed, count, threshold, part });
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

/// Has `fill` write each of `results`, given its position, with the scratch that `start` makes.
pub fn fill_each<T: Send, S: Send>(
    results: &mut [T],
    hash_count: usize,
    job: &Job,
    start: impl Fn() -> S + Sync,
    fill: impl Fn(&mut S, usize) -> Result<T> + Sync,
) -> Result<()> {
    let chunk = results.len().div_ceil(1 + hash_count / HASHES_PER_CHECK).max(1);
    let step = |scratch: &mut S, (first, results): (usize, &mut [T])| {
        for (position, result) in (first..).zip(results) {
            *result = fill(scratch, position)?;
        }
        Ok(())
    };
    job.fold((0..).step_by(chunk).zip(results.chunks_mut(chunk)), start, step).map(drop)
}

/// One group's hashes at a time, unpacked.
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

    pub fn read(&mut self, runs: &[Option<HashRun>]) -> Result<()> {
        let length = runs.iter().flatten().map(|run| run.count).sum();
        self.unchecked += length + 8 * (runs.len() + 1);
        if self.unchecked >= HASHES_PER_CHECK {
            self.unchecked = 0;
            self.job.check()?;
        }
        self.memory.lengthen(&mut self.hashes, length, 0)?;
        self.shards.clear();
        let mut end = 0;
        for HashRun { packed, count, threshold, part } in runs.iter().flatten() {
            let start = end;
            end += count;
            let (before, hashes) = self.hashes[..end].split_at_mut(start);
            part.expect(
                unpack(packed, hashes).is_some()
                    && hashes.last().is_none_or(|last| last < threshold),
            )?;
            match self.shards.last_mut() {
                // A long sample goes on from page to page.
                Some((shard, span, least)) if *shard == part.shard => {
                    let ends = before[span.clone()].last().zip(hashes.first());
                    part.expect(ends.is_none_or(|(last, next)| last < next))?;
                    (span.end, *least) = (end, *threshold.min(least));
                }
                _ => self.shards.push((part.shard, start..end, *threshold)),
            }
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
