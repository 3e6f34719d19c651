//! Hashing, distinct samples and their bounds. No I/O and no async.
//!
//! Internal to Quadrat: not published, and its API may change in any release.

mod estimate;
mod hash;
mod moments;
mod packed;
mod population;
mod quantiles;
mod sample;
mod sets;
mod sort;
pub mod statistics;
#[cfg(test)]
mod tests;
mod theta;

pub use estimate::{Estimate, halving_limit_for, limit_for};
pub use hash::{HASH_CODES, HASH_END, Hashed, SLOTS, canonical, first_hash_of, shard_of, slots_of};
pub use moments::{FEWEST_ACTORS, Moments};
pub use packed::{pack, skip_packed, unpack};
pub use population::{HeavyActors, Population};
pub use quantiles::Quantiles;
pub use sample::{Sample, cut, union, union_hashes};
pub use sets::SetOperation;
pub use sort::sort_by_hash;
pub use theta::theta_sketch;
