//! Quantiles within 1% of their value, from counts in bins that widen with the values.
//!
//! The idea is DDSketch's (Masson, Rim and Lee, 2019). Here a bin is a float's sign, exponent and
//! first six bits, so no logarithm is taken, every float has a bin, and bins are never collapsed.
//! A sketch thus depends on its values alone, not on the order of adding or merging. A bin also
//! keeps its least and greatest value, which are certain bounds on any quantile that falls in it.

use foldhash::HashMap;

use crate::canonical;

/// 64 bins to a power of two: the middle of one is within 1/128 of all that it holds.
const DROPPED_BITS: u32 = 52 - 6;
const BIN_BYTES: usize = 24;

/// The distribution of some numbers. As in SQL, NaN is greater than any other.
#[derive(Clone, Debug, Default)]
pub struct Quantiles {
    bins: HashMap<u32, Bin>,
}

#[derive(Clone, Copy, Debug)]
struct Bin {
    count: u64,
    least: f64,
    greatest: f64,
}

#[inline]
fn bin_of(value: f64) -> u32 {
    let leading_bits = |value: f64| (value.to_bits() >> DROPPED_BITS) as u32;
    if value.is_subnormal() {
        // These start with zeros, so they are scaled up, and numbered after all other bins.
        leading_bits(value * 2_f64.powi(64)) | 1 << (64 - DROPPED_BITS)
    } else {
        leading_bits(value)
    }
}

impl Quantiles {
    #[inline]
    pub fn add(&mut self, value: f64) {
        let value = canonical(value);
        self.add_bin(Bin { count: 1, least: value, greatest: value });
    }

    #[inline]
    fn add_bin(&mut self, new: Bin) {
        let bin = self.bins.entry(bin_of(new.least)).or_insert(Bin { count: 0, ..new });
        bin.count = bin.count.saturating_add(new.count);
        bin.least = bin.least.min(new.least);
        bin.greatest = bin.greatest.max(new.greatest);
    }

    pub fn merge(&mut self, other: &Self) {
        other.bins.values().for_each(|bin| self.add_bin(*bin));
    }

    /// How many values were added.
    pub fn count(&self) -> u64 {
        self.bins.values().fold(0, |count, bin| count.saturating_add(bin.count))
    }

    /// About how much of the heap it holds.
    pub fn memory_bytes(&self) -> usize {
        // A table has a power of two of places, and the allocator rounds its size up.
        let places = (self.bins.capacity() + 1).next_power_of_two();
        if places == 1 { 0 } else { (places * (size_of::<(u32, Bin)>() + 1) + 16) * 9 / 8 }
    }

    /// SQL's `percentile_disc(share)` within 1%, then a value that is not above it and one that
    /// is not below it. `None` if there are no values.
    pub fn quantile(&self, share: f64) -> Option<(f64, f64, f64)> {
        let count = self.count();
        let rank = ((share * count as f64).ceil() as u64).max(1).min(count);
        let mut seen = 0_u64;
        let Bin { least, greatest, .. } = self.ascending().into_iter().find(|bin| {
            seen = seen.saturating_add(bin.count);
            seen >= rank
        })?;
        Some((least.midpoint(greatest), least, greatest))
    }

    fn ascending(&self) -> Vec<Bin> {
        let mut bins: Vec<Bin> = self.bins.values().copied().collect();
        bins.sort_unstable_by(|a, b| a.least.total_cmp(&b.least));
        bins
    }

    /// Each bin's count, least and greatest value, little-endian. Not a stored format.
    pub fn to_bytes(&self) -> Vec<u8> {
        let words = |bin: Bin| [bin.count, bin.least.to_bits(), bin.greatest.to_bits()];
        self.ascending().into_iter().flat_map(words).flat_map(u64::to_le_bytes).collect()
    }

    /// `None` if `bytes` are not a sketch.
    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        if !bytes.len().is_multiple_of(BIN_BYTES) {
            return None;
        }
        let mut sketch = Self::default();
        for [count, least, greatest] in bytes.as_chunks::<8>().0.as_chunks::<3>().0 {
            let count = u64::from_le_bytes(*count);
            let [least, greatest] = [least, greatest].map(|x| canonical(f64::from_le_bytes(*x)));
            if count == 0 || least > greatest || bin_of(least) != bin_of(greatest) {
                return None;
            }
            sketch.add_bin(Bin { count, least, greatest });
        }
        Some(sketch)
    }
}
