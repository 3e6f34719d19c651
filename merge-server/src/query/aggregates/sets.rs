//! `retained`, `entered`, `exited` and `overlap`: set operations on two samples of hashes.
//!
//! Actors are compared shard by shard, each at its own threshold. Any other value may be in one set
//! on one shard and in the other set on another, so each set is first united across the shards.

use quadrat_core::Result;
use quadrat_sketch::{Estimate, Sample, union_hashes};
use quadrat_sql::plan::SetComparison;

use super::Partials;
use super::hashes::{HashRuns, Scratch, fill_each};

pub const NONE: Estimate = Estimate { value: 0, low: 0, high: 0, exact: true };

/// The count for each of `rows` rows. `groups_of` gives a row's group on each side.
pub fn compare(
    comparison: &SetComparison,
    sides: &[Partials; 2],
    rows: usize,
    groups_of: impl Fn(u32) -> [usize; 2] + Sync,
) -> Result<Vec<Estimate>> {
    let runs = [HashRuns::of(&sides[0])?, HashRuns::of(&sides[1])?];
    let Partials { job, memory, population, shards, .. } = sides[0];
    let operation = comparison.operation;
    let left_of = |[first, second]: &[Scratch; 2], part: usize| {
        if comparison.of_actors {
            return operation.apply(first.of_shard(part), second.of_shard(part));
        }
        let [first, second] = [first, second].map(|side| side.with_samples(union_hashes));
        operation.apply((&first.0, first.1), (&second.0, second.1))
    };
    let part_count = if comparison.of_actors { shards } else { 1 };

    let mut counts = memory.repeat(NONE, rows)?;
    let hash_count = runs[0].hash_count + runs[1].hash_count;
    let start = || (sides.each_ref().map(Scratch::new), Vec::new());
    fill_each(&mut counts, hash_count, job, start, |(scratch, parts), row| {
        for ((side, runs), group) in scratch.iter_mut().zip(&runs).zip(groups_of(row as u32)) {
            side.read(runs.of_group(group))?;
        }
        parts.clear();
        parts.extend((0..part_count).map(|part| left_of(scratch, part)));
        Ok(scaled(parts, population.threshold()))
    })?;
    Ok(counts)
}

/// The parts that dropped nothing share the population's threshold, and so make one sample.
fn scaled(parts: &[Sample], sampled_below: u64) -> Estimate {
    let whole = parts.iter().filter(|part| part.is_complete()).map(|part| part.size);
    let whole =
        whole.reduce(u64::saturating_add).map(|size| Sample { size, threshold: sampled_below });
    Estimate::of_parts(parts.iter().copied().filter(|part| !part.is_complete()).chain(whole))
}
