mod accuracy;
mod estimate;
mod hash;
mod lists;
mod moments;
mod population;
mod quantiles;
mod sample;
mod sets;
mod theta;
mod trials;

use crate::{Estimate, Hashed, Sample, cut};

impl Estimate {
    /// The count behind samples, each cut to `limit`, of sets that share no value.
    fn of_disjoint(samples: impl IntoIterator<Item = Sample>, limit: u64) -> Self {
        Self::of_proven_parts(samples.into_iter().map(|sample| (sample, limit.saturating_add(1))))
    }
}

/// The hashes that a shard holding `values` keeps, and their threshold.
fn sample_of(
    values: impl IntoIterator<Item = i64>,
    limit: usize,
    halving: bool,
) -> (Vec<u64>, u64) {
    let mut hashes: Vec<u64> =
        values.into_iter().map(|value| Hashed::integer(value).hash).collect();
    hashes.sort_unstable();
    hashes.dedup();
    let threshold = cut(&mut hashes, limit, halving);
    (hashes, threshold)
}
