//! From samples to a count: scale by `2^63 / threshold`, round once, and bound the error.
//!
//! The count is worked out in integers, so that it is the same on every machine. The interval is
//! Wilson's score interval for a binomial, with a continuity correction, solved for the number of
//! trials. Unlike a normal interval it stays sane for a sample of a few hashes, or of none.

use crate::{HASH_END, Sample};

/// The normal quantile that leaves 2.5% on each side.
pub(crate) const Z: f64 = 1.959_963_984_540_054;

/// A count of distinct values. The truth is in `low..=high` 95 times in 100; `value` always is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Estimate {
    pub value: u64,
    pub low: u64,
    pub high: u64,
    /// Every sample was complete.
    pub exact: bool,
}

impl Estimate {
    /// The count behind the [`union`](crate::union) of samples that were cut to `limit`.
    #[inline]
    pub fn of_union(sample: Sample, limit: u64) -> Self {
        // A set is only cut once it has more values than the limit.
        Self::of_proven_parts([(sample, limit.saturating_add(1))])
    }

    /// The count behind samples of sets that share no value, where a threshold proves nothing of
    /// a set's size: what a set operation leaves, or the actors of a population sample.
    #[inline]
    pub fn of_parts(samples: impl IntoIterator<Item = Sample>) -> Self {
        Self::of_proven_parts(samples.into_iter().map(|sample| (sample, 0)))
    }

    /// Like [`Self::of_parts`], with how many values each incomplete set is known to have.
    #[inline]
    pub fn of_proven_parts(samples: impl IntoIterator<Item = (Sample, u64)>) -> Self {
        let mut counted = 0_u64;
        let mut scaled = None;
        for (sample, proven) in samples {
            if sample.is_complete() {
                counted = counted.saturating_add(sample.size);
            } else {
                scaled.get_or_insert_with(Scaled::default).add(sample, proven);
            }
        }
        match scaled {
            None => Self { value: counted, low: counted, high: counted, exact: true },
            Some(scaled) => scaled.finish(counted),
        }
    }

    /// Caps the count and its interval: `rows` rows hold no more values than that.
    #[must_use]
    pub fn at_most(self, rows: u64) -> Self {
        let [value, low, high] = [self.value, self.low, self.high].map(|count| count.min(rows));
        Self { value, low, high, ..self }
    }
}

/// The least limit at which the interval of a full sample reaches no further than `max_error`, as
/// a share of the count, however many values there are.
pub fn limit_for(max_error: f64) -> u64 {
    // The interval reaches further up than down. This solves that end for the sample's size.
    ((max_error + Z * Z * (1.0 + max_error)) / (max_error * max_error)).ceil() as u64
}

/// The same for halving, which may leave a sample only half full, or by chance a little less.
pub fn halving_limit_for(max_error: f64) -> u64 {
    let limit = limit_for(max_error).saturating_mul(2);
    // Five standard deviations of the half that is kept.
    limit.saturating_add(5 * limit.isqrt())
}

/// The sum of incomplete samples, each scaled by its own threshold.
#[derive(Default)]
struct Scaled {
    whole: u64,
    /// In units of 2^-64.
    fraction: u128,
    /// How many values are known to exist.
    proven: u64,
    /// The squared widths of the interval below and above the count. Like variances, they add.
    reach_down_squared: f64,
    reach_up_squared: f64,
}

impl Scaled {
    fn add(&mut self, Sample { size, threshold }: Sample, proven: u64) {
        let threshold = threshold.clamp(1, HASH_END);
        let (dividend, divisor) = (u128::from(size) << 63, u128::from(threshold));
        let whole = u64::try_from(dividend / divisor).unwrap_or(u64::MAX);
        let proven = proven.max(size);
        if whole >= proven {
            self.fraction += ((dividend % divisor) << 64).div_ceil(divisor);
        }
        self.whole = self.whole.saturating_add(whole.max(proven));
        self.proven = self.proven.saturating_add(proven);

        let kept = threshold as f64 / HASH_END as f64;
        let dropped = (HASH_END - threshold) as f64 / HASH_END as f64;
        let size = size as f64;
        // The expected size from which `seen` lies `z` standard deviations away.
        let expected = |seen: f64, z: f64| {
            seen + z * z * dropped / 2.0 + z * (dropped * (seen + z * z * dropped / 4.0)).sqrt()
        };
        self.reach_down_squared += ((size - expected((size - 0.5).max(0.0), -Z)) / kept).powi(2);
        self.reach_up_squared += ((expected(size + 0.5, Z) - size) / kept).powi(2);
    }

    /// Adds the `counted` values of the complete samples, and rounds.
    fn finish(self, counted: u64) -> Estimate {
        let carried = ((self.fraction + (1 << 63)) >> 64) as u64;
        let value = self.whole.saturating_add(carried).saturating_add(counted);
        let reach = |squared: f64| squared.sqrt().round() as u64;
        let low = value.saturating_sub(reach(self.reach_down_squared));
        Estimate {
            value,
            low: low.max(self.proven.saturating_add(counted)),
            high: value.saturating_add(reach(self.reach_up_squared)),
            exact: false,
        }
    }
}
