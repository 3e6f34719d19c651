//! A Bloom filter: it tells most absent values from rare ones, which counts that collide cannot.
//!
//! Its rate of false positives is 3% with 25,000 values, 28% with 100,000, and nearly 100% with a
//! million.

const PLACE_BITS: u32 = 18;
const WORDS: usize = (1 << PLACE_BITS) / 64;

#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub(super) struct BloomFilter(#[serde(with = "super::wire::long_array")] Box<[u64; WORDS]>);

impl Default for BloomFilter {
    fn default() -> Self {
        Self(Box::new([0; WORDS]))
    }
}

/// Two words, and a bit of each. The hash is mixed again, since the other sketches use it all.
#[inline]
fn places_of(hash: u64) -> [(usize, u64); 2] {
    let mixed = hash.wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let places = [mixed >> (64 - PLACE_BITS), mixed >> (64 - 2 * PLACE_BITS)];
    places.map(|place| (place as usize / 64 % WORDS, 1 << (place % 64)))
}

impl BloomFilter {
    pub const BYTES: usize = WORDS * size_of::<u64>();

    #[inline]
    pub fn add(&mut self, hash: u64) {
        places_of(hash).into_iter().for_each(|(word, bit)| self.0[word] |= bit);
    }

    pub fn merge(&mut self, other: &Self) {
        self.0.iter_mut().zip(other.0.iter()).for_each(|(ours, theirs)| *ours |= theirs);
    }

    pub fn may_hold(&self, hash: u64) -> bool {
        places_of(hash).into_iter().all(|(word, bit)| self.0[word] & bit != 0)
    }
}
