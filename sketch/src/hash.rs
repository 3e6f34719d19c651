//! The one hash behind samples and placement: MurmurHash3 x64 128 with seed 9001.
//!
//! For text and integers it is Apache DataSketches' hash. Stored files are placed by it, so it
//! can never change.

use std::ops::Range;

const SEED: u32 = 9001;
const CANONICAL_NAN: u64 = 0x7ff8_0000_0000_0000;

/// One past the greatest hash, and so the threshold of a sample that dropped nothing.
pub const HASH_END: u64 = 1 << 63;
/// How many hash codes there are.
pub const HASH_CODES: u32 = 1 << 16;
/// How many slots there are, and so the most shards that a cluster can have.
pub const SLOTS: u32 = 1 << 16;

/// A value's place among the hashes and among the slots. The two come from different words of
/// the digest, so every shard sees the whole hash range.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Hashed {
    pub hash: u64,
    pub slot: u16,
}

impl Hashed {
    /// Hashes UTF-8 text.
    #[inline]
    pub fn bytes(bytes: &[u8]) -> Self {
        let digest = murmur3::murmur3_x64_128_of_slice(bytes, SEED);
        Self { hash: digest as u64 >> 1, slot: (digest >> 64) as u16 }
    }

    /// Hashes an integer, a boolean (0 or 1), a date (days) or a timestamp (microseconds).
    #[inline]
    pub fn integer(value: i64) -> Self {
        Self::bytes(&value.to_le_bytes())
    }

    /// A whole float hashes as its integer, so widening a column changes no hash.
    #[inline]
    pub fn float(value: f64) -> Self {
        let fits = (-(HASH_END as f64)..HASH_END as f64).contains(&value);
        if fits && value as i64 as f64 == value {
            Self::integer(value as i64)
        } else if value.is_nan() {
            Self::bytes(&CANONICAL_NAN.to_le_bytes())
        } else {
            Self::bytes(&value.to_le_bytes())
        }
    }

    /// The top 16 bits of the hash.
    pub fn code(self) -> u16 {
        (self.hash >> 47) as u16
    }
}

/// Which of `shards` shards holds `slot`.
#[inline]
pub fn shard_of(slot: u16, shards: u32) -> u32 {
    ((u64::from(slot) * u64::from(shards)) >> 16) as u32
}

/// The slots that shard number `shard` of `shards` holds.
pub fn slots_of(shard: u32, shards: u32) -> Range<u32> {
    let first = |shard: u32| (u64::from(shard) << 16).div_ceil(u64::from(shards)) as u32;
    first(shard)..first(shard + 1)
}
