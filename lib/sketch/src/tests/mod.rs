mod accuracy;
mod estimate;
mod hash;
mod moments;
mod population;
mod quantiles;
mod sample;
mod sets;
mod theta;
mod trials;

use crate::{Hashed, cut};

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
