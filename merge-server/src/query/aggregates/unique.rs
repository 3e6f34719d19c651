//! `COUNT(DISTINCT x)`.
//!
//! Shards hold disjoint actors, so their samples of actors are scaled one by one and added. Any
//! other value may be on several shards, so those samples come as hashes and are unioned first.

use quadrat_core::scan::{AggregateKind, Sampling};
use quadrat_core::{Error, Result};
use quadrat_sketch::{Estimate, HASH_END, Sample, union};

use super::hashes::{HashRuns, Scratch, fill_in_chunks, ranges, samples};
use super::{Merged, MergedValue, Partials};

pub fn merge(partials: &Partials) -> Result<Box<dyn Merged>> {
    let limit = |sampling: &Sampling| sampling.limit.unwrap_or(u32::MAX).into();
    match partials.kind {
        AggregateKind::UniqueActors(sampling) => {
            Ok(Box::new(Actors::merge(partials, limit(sampling))?))
        }
        AggregateKind::UniqueValues(_, sampling) => Ok(Box::new(Unions {
            samples: unions(partials)?,
            limit: limit(sampling),
            is_sample: partials.is_sample(),
        })),
        _ => Err(Error::Internal("COUNT(DISTINCT) was planned as another aggregate".into())),
    }
}

/// Most groups are small, so complete samples are added up as they come and only the rest are kept.
struct Actors {
    complete: Vec<u64>,
    /// By group.
    cut: Vec<(usize, Sample)>,
    is_cut: Vec<bool>,
    limit: u64,
    shards: usize,
    /// The threshold of the complete samples, which a population sample lowers.
    sampled_below: u64,
}

impl Actors {
    fn merge(partials: &Partials, limit: u64) -> Result<Self> {
        let (mut complete, mut is_cut) = (partials.states(0_u64)?, partials.states(false)?);
        let mut cut = Vec::new();
        partials.each(|part| {
            let before = cut.len();
            for (group, sample) in samples(part)? {
                if sample.is_complete() {
                    complete[group] = complete[group].saturating_add(sample.size);
                } else {
                    part.expect(sample.size <= limit.min(sample.threshold))?;
                    is_cut[group] = true;
                    cut.push((group, sample));
                }
            }
            partials.memory.grow(2 * size_of_val(&cut[before..]))
        })?;
        // In an order that owes nothing to the shards'.
        cut.sort_unstable_by_key(|(group, sample)| (*group, sample.threshold, sample.size));
        let (shards, sampled_below) = (partials.shards, partials.population.threshold());
        Ok(Self { complete, cut, is_cut, limit, shards, sampled_below })
    }
}

impl Merged for Actors {
    fn read(&self, group: usize) -> Result<MergedValue> {
        let complete = Sample { size: self.complete[group], threshold: self.sampled_below };
        if !self.is_cut[group] {
            return Ok(MergedValue::Uniques(Estimate::of_parts([complete])));
        }
        let rest = &self.cut[self.cut.partition_point(|(other, _)| *other < group)..];
        let cut = &rest[..rest.partition_point(|(other, _)| *other == group)];
        let complete = (cut.len() < self.shards).then_some((complete, 0));
        // A set is only cut once it has more values than the limit.
        let cut = cut.iter().map(|(_, sample)| (*sample, self.limit + 1));
        Ok(MergedValue::Uniques(Estimate::of_proven_parts(cut.chain(complete))))
    }
}

struct Unions {
    samples: Vec<Sample>,
    limit: u64,
    /// The actors that were not read may have any values or no new ones, so nothing scales these.
    is_sample: bool,
}

impl Merged for Unions {
    fn read(&self, group: usize) -> Result<MergedValue> {
        let estimate = Estimate::of_union(self.samples[group], self.limit);
        Ok(if self.is_sample {
            MergedValue::SomeUniques(estimate)
        } else {
            MergedValue::Uniques(estimate)
        })
    }
}

/// The union of each group's samples.
pub fn unions(partials: &Partials) -> Result<Vec<Sample>> {
    let runs = HashRuns::of(partials)?;
    let mut unions = partials.states(Sample { size: 0, threshold: HASH_END })?;
    fill_in_chunks(&mut unions, runs.hash_count, partials.job, |first, unions| {
        let mut scratch = Scratch::new(partials);
        for (group, sample) in (first..).zip(unions) {
            let runs = runs.of_group(group);
            for range in ranges(&[runs]) {
                scratch.read(runs, &range)?;
                let more = scratch.with_samples(union);
                *sample = Sample { size: sample.size + more.size, ..more };
            }
        }
        Ok(())
    })?;
    Ok(unions)
}
