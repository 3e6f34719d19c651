//! `retained`, `entered`, `exited` and `overlap`: set operations on two samples of hashes.
//!
//! Actors are compared shard by shard, each at its own threshold. Any other value may be in one set
//! on one shard and in the other set on another, so each set is first united across the shards.

use quadrat_core::Result;
use quadrat_sketch::{Estimate, HASH_END, Sample, union_hashes};
use quadrat_sql::plan::SetComparison;

use super::hashes::{HashRuns, Scratch, fill_in_chunks, ranges};
use super::{Partials, repeated};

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

    let mut counts = repeated(NONE, rows, memory)?;
    let hash_count = runs[0].hash_count + runs[1].hash_count;
    fill_in_chunks(&mut counts, hash_count, job, |start, counts| {
        let mut scratch = sides.each_ref().map(Scratch::new);
        let mut parts = Vec::new();
        for (row, estimate) in (start as u32..).zip(counts) {
            let [first, second] = groups_of(row);
            let sets = [runs[0].of_group(first), runs[1].of_group(second)];
            parts.clear();
            parts.resize(part_count, Sample { size: 0, threshold: HASH_END });
            for range in ranges(&sets) {
                scratch.iter_mut().zip(sets).try_for_each(|(side, set)| side.read(set, &range))?;
                for (number, part) in parts.iter_mut().enumerate() {
                    let more = left_of(&scratch, number);
                    *part = Sample { size: part.size + more.size, ..more };
                }
            }
            *estimate = scaled(&parts, population.threshold());
        }
        Ok(())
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
