//! `COUNT(DISTINCT x)`.
//!
//! Shards hold disjoint actors, so their samples of actors are scaled one by one and added. Any
//! other value may be on several shards, so those samples come as hashes and are unioned first.

use quadrat_core::scan::{AggregateKind, Sampling};
use quadrat_core::{Error, Result};
use quadrat_sketch::{Estimate, HASH_END, Sample, union};

use super::hashes::{HashRuns, Scratch, fill_each, samples};
use super::{Merged, MergedValue, Partials};

pub fn merge(partials: &Partials) -> Result<Merged> {
    let limit = |sampling: &Sampling| sampling.limit.unwrap_or(u32::MAX).into();
    match partials.kind {
        AggregateKind::UniqueActors(sampling) => of_actors(partials, limit(sampling)),
        AggregateKind::UniqueValues(_, sampling) => of_values(partials, limit(sampling)),
        _ => Err(Error::Internal("COUNT(DISTINCT) was planned as another aggregate".into())),
    }
}

/// Most groups are small, so complete samples are added up as they come and only the rest are kept.
fn of_actors(partials: &Partials, limit: u64) -> Result<Merged> {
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
    // Sorted by more than the group, so that the order of the shards changes no answer.
    cut.sort_unstable_by_key(|(group, sample)| (*group, sample.threshold, sample.size));
    // A population sample lowers the threshold of the complete samples.
    let (shards, threshold) = (partials.shards, partials.population.threshold());
    Ok(Box::new(move |group| {
        let complete = Sample { size: complete[group], threshold };
        if !is_cut[group] {
            return Ok(MergedValue::Uniques(Estimate::of_parts([complete])));
        }
        let rest = &cut[cut.partition_point(|(other, _)| *other < group)..];
        let cut = &rest[..rest.partition_point(|(other, _)| *other == group)];
        let complete = (cut.len() < shards).then_some((complete, 0));
        // A set is only cut once it has more values than the limit.
        let cut = cut.iter().map(|(_, sample)| (*sample, limit + 1));
        Ok(MergedValue::Uniques(Estimate::of_proven_parts(cut.chain(complete))))
    }))
}

fn of_values(partials: &Partials, limit: u64) -> Result<Merged> {
    let samples = unions(partials)?;
    // The actors that were not read may have any values or no new ones, so nothing scales these.
    let kind = if partials.is_sample() { MergedValue::SomeUniques } else { MergedValue::Uniques };
    Ok(Box::new(move |group| Ok(kind(Estimate::of_union(samples[group], limit)))))
}

/// The union of each group's samples.
pub fn unions(partials: &Partials) -> Result<Vec<Sample>> {
    let runs = HashRuns::of(partials)?;
    let mut unions = partials.states(Sample { size: 0, threshold: HASH_END })?;
    fill_each(
        &mut unions,
        runs.hash_count,
        partials.job,
        || Scratch::new(partials),
        |scratch, group| scratch.read(runs.of_group(group)).map(|()| scratch.with_samples(union)),
    )?;
    Ok(unions)
}
