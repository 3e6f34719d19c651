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
const HASHES_PER_CODE: u64 = HASH_END / HASH_CODES as u64;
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
        Self::word(value as u64)
    }

    /// A whole float hashes as its integer, so widening a column changes no hash.
    #[inline]
    pub fn float(value: f64) -> Self {
        let fits = (-(HASH_END as f64)..HASH_END as f64).contains(&value);
        if fits && value as i64 as f64 == value {
            Self::integer(value as i64)
        } else if value.is_nan() {
            Self::word(CANONICAL_NAN)
        } else {
            Self::word(value.to_bits())
        }
    }

    /// [`Self::bytes`] of one little-endian word, written out so that it inlines. A number without
    /// a dictionary is hashed in every row.
    #[inline]
    fn word(word: u64) -> Self {
        let mix = |h: u64| {
            let h = (h ^ h >> 33).wrapping_mul(0xff51_afd7_ed55_8ccd);
            let h = (h ^ h >> 33).wrapping_mul(0xc4ce_b9fe_1a85_ec53);
            h ^ h >> 33
        };
        let tail = word.wrapping_mul(0x87c3_7b91_1142_53d5).rotate_left(31);
        let start = u64::from(SEED) ^ size_of::<u64>() as u64;
        let h1 = (start ^ tail.wrapping_mul(0x4cf5_ad43_2745_937f)).wrapping_add(start);
        let (h1, h2) = (mix(h1), mix(start.wrapping_add(h1)));
        let h1 = h1.wrapping_add(h2);
        Self { hash: h1 >> 1, slot: h2.wrapping_add(h1) as u16 }
    }

    /// The top 16 bits of the hash.
    pub fn code(self) -> u16 {
        hash_code_of(self.hash) as u16
    }
}

/// The one float that stands for all those equal to `number`: -0.0 is 0.0, and every NaN is the
/// same positive one, which sorts last.
#[inline]
pub fn canonical(number: f64) -> f64 {
    if number.is_nan() { f64::from_bits(CANONICAL_NAN) } else { number + 0.0 }
}

#[inline]
pub(crate) fn hash_code_of(hash: u64) -> u32 {
    (hash / HASHES_PER_CODE) as u32
}

/// The threshold below which lie the hashes of all lesser codes.
#[inline]
pub fn first_hash_of(hash_code: u32) -> u64 {
    u64::from(hash_code.min(HASH_CODES)) * HASHES_PER_CODE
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
