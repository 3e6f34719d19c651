//! Hashing, distinct samples and their bounds. No I/O and no async.
//!
//! Internal to Quadrat: not published, and its API may change in any release.

mod estimate;
mod hash;
mod sample;
#[cfg(test)]
mod tests;

pub use estimate::Estimate;
pub use hash::{HASH_CODES, HASH_END, Hashed, SLOTS, shard_of, slots_of};
pub use sample::{Sample, Sampler, cut, union};
