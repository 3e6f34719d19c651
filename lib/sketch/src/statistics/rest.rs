//! The rows that a summary doesn't list, sketched four ways: by a count-min sketch, a Bloom filter,
//! a distinct sample with exact counts, and a histogram.

use super::bloom::BloomFilter;
use super::count_min::{CountMin, saturated};
use super::counts::Counts;
use super::key::compare;
use crate::HASH_END;

/// How many values the distinct sample keeps.
pub(super) const SAMPLED_VALUES: usize = 4096;

#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub(super) struct Rest {
    pub count_min: CountMin,
    pub bloom: BloomFilter,
    /// Every hash below the threshold, ascending, and its rows.
    pub hashes: Vec<u64>,
    pub rows: Vec<u32>,
    pub threshold: u64,
    pub histogram: Counts,
    /// The rows that one draw for the histogram stands for, or 0 if every row was placed. Parts
    /// with the same values draw the same ones and err alike, so their draws count as one.
    pub rows_per_draw: u64,
    /// No value that the list lacks has more rows than this.
    pub most_rows: u64,
}

impl Rest {
    pub fn total(&self) -> u64 {
        self.count_min.rows
    }

    /// The rows of the value with this hash, if the distinct sample reaches that far.
    pub fn sampled(&self, hash: u64) -> Option<u64> {
        let rows = |at: usize| self.rows[at].into();
        (hash < self.threshold).then(|| self.hashes.binary_search(&hash).map_or(0, rows))
    }

    /// The share of the values that the distinct sample holds.
    pub fn sampled_share(&self) -> f64 {
        self.threshold.max(1) as f64 / HASH_END as f64
    }

    pub fn size_bytes(&self) -> usize {
        let sample = size_of_val(&*self.hashes) + size_of_val(&*self.rows);
        CountMin::BYTES + BloomFilter::BYTES + sample + self.histogram.size_bytes()
    }
}

/// Takes rows in any order. Each must be counted, and it or a row that stands for it placed.
#[derive(Default)]
pub(super) struct RestBuilder {
    pub count_min: CountMin,
    bloom: BloomFilter,
    sample: Vec<(u64, u64)>,
    threshold: u64,
    points: Counts,
    pub rows_per_draw: u64,
    pub most_rows: u64,
}

impl RestBuilder {
    pub fn new() -> Self {
        Self { threshold: HASH_END, ..Self::default() }
    }

    pub fn total(&self) -> u64 {
        self.count_min.rows
    }

    #[inline]
    pub fn count(&mut self, hash: u64, rows: u64) {
        self.count_min.add(hash, rows);
        self.bloom.add(hash);
        self.sample(hash, rows);
    }

    /// Puts `rows` rows in the histogram, at `key`.
    pub fn place(&mut self, key: &[u8], rows: u64) {
        if rows > 0 {
            self.points.push(key, rows);
        }
    }

    /// Adds all of `other` but `most_rows` and `rows_per_draw`, which depend on overlap.
    pub fn add(&mut self, other: &Rest) {
        self.count_min.merge(&other.count_min);
        self.bloom.merge(&other.bloom);
        self.threshold = self.threshold.min(other.threshold);
        for (hash, rows) in other.hashes.iter().zip(&other.rows) {
            self.sample(*hash, (*rows).into());
        }
        other.histogram.iter().for_each(|(key, rows)| self.place(key, rows));
    }

    /// `None` without rows.
    pub fn finish(mut self, histogram_bytes: usize) -> Option<Rest> {
        if self.total() == 0 {
            return None;
        }
        self.cut();
        let mut points: Vec<_> = self.points.iter().collect();
        points.sort_by(|a, b| compare(a.0, b.0));
        Some(Rest {
            hashes: self.sample.iter().map(|(hash, _)| *hash).collect(),
            rows: self.sample.iter().map(|(_, rows)| saturated(*rows)).collect(),
            threshold: self.threshold,
            histogram: Counts::from_iter(points).thinned(histogram_bytes),
            rows_per_draw: self.rows_per_draw,
            most_rows: self.most_rows.min(self.count_min.most_rows()),
            count_min: self.count_min,
            bloom: self.bloom,
        })
    }

    #[inline]
    fn sample(&mut self, hash: u64, rows: u64) {
        if hash < self.threshold {
            self.sample.push((hash, rows));
            if self.sample.len() == 4 * SAMPLED_VALUES {
                self.cut();
            }
        }
    }

    fn cut(&mut self) {
        self.sample.retain(|(hash, _)| *hash < self.threshold);
        self.sample.sort_unstable();
        self.sample.dedup_by(|later, kept| {
            let same = later.0 == kept.0;
            kept.1 += if same { later.1 } else { 0 };
            same
        });
        if let Some((dropped, _)) = self.sample.get(SAMPLED_VALUES) {
            self.threshold = *dropped;
            self.sample.truncate(SAMPLED_VALUES);
        }
    }
}
