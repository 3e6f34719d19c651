//! `retained`, `entered`, `exited` and `overlap`: set operations on two samples of hashes.
//!
//! Actors are compared shard by shard, each at its own threshold. Any other value may be in one set
//! on one shard and in the other set on another, so each set is first united across the shards.

use quadrat_core::Result;
use quadrat_core::scan::{Aggregate, AggregateKind};
use quadrat_sketch::{Estimate, Sample, union_hashes};

use super::hashes::{Runs, Scratch, fill_in_pieces};
use super::scaling::threshold_of;
use super::{Arguments, Context};
use crate::query::merge::{Layout, Partials};
use crate::query::plan::Comparison;

pub const NONE: Estimate = Estimate { value: 0, low: 0, high: 0, exact: true };

/// What the shards send for one side.
pub fn plan(Arguments { argument, conditions, .. }: &Arguments, context: &Context) -> Aggregate {
    let sampling = context.sampling(argument, context.settings.exact);
    Aggregate {
        kind: AggregateKind::UniqueValues(argument.clone(), sampling),
        conditions: conditions.clone(),
    }
}

/// The count for each row of `layout`.
pub fn compare(
    comparison: &Comparison,
    sides: &[Partials; 2],
    layout: &Layout,
) -> Result<Vec<Estimate>> {
    let runs = [Runs::of(&sides[0])?, Runs::of(&sides[1])?];
    let Partials { job, memory, population, shards, .. } = sides[0];
    let sampled_below = threshold_of(population);
    let count = |first: &Scratch, second: &Scratch| {
        if !comparison.of_actors {
            let [first, second] = [first, second].map(|side| side.with_samples(union_hashes));
            let left = comparison.operation.apply((&first.0, first.1), (&second.0, second.1));
            return Estimate::of_parts([left]);
        }
        // The shards that dropped nothing share a threshold, and so make one sample.
        let (mut cut, mut whole) = (Vec::new(), None);
        for shard in 0..shards {
            let left = comparison.operation.apply(first.of_shard(shard), second.of_shard(shard));
            if left.is_complete() {
                *whole.get_or_insert(0) += left.size;
            } else {
                cut.push(left);
            }
        }
        let whole = whole.map(|size| Sample { size, threshold: sampled_below });
        Estimate::of_parts(cut.into_iter().chain(whole))
    };

    memory.grow(layout.count() as usize * size_of::<Estimate>())?;
    let mut counts = vec![NONE; layout.count() as usize];
    let hash_count = runs[0].hash_count + runs[1].hash_count;
    fill_in_pieces(&mut counts, hash_count, job, |start, counts| {
        let mut scratch = sides.each_ref().map(Scratch::new);
        for (row, estimate) in (start as u32..).zip(counts) {
            for side in 0..2 {
                let group = layout.group(row, comparison.frames[side]);
                scratch[side].read(runs[side].of_group(group))?;
            }
            *estimate = count(&scratch[0], &scratch[1]);
        }
        Ok(())
    })?;
    Ok(counts)
}
