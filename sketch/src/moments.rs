//! Error bounds for counts, sums and means over a sample of the actors.
//!
//! Each actor is read with probability `share`, with all of its rows or none. So the error of a
//! scaled sum follows from the actors' totals, not from the rows: one busy actor moves it as much
//! as a thousand quiet ones.
//!
//! A sample that missed the large totals has both a low sum and a low variance, so a symmetric
//! interval is too short just when it is needed. Ours is a score interval: it holds each truth
//! from which the sample lies within 1.96 standard deviations, *those that this truth would have*.
//! The third moment says how fast the variance grows with the truth. When every total is 1, this
//! is Wilson's interval.

use std::ops::AddAssign;

use crate::estimate::Z;

/// With fewer actors than this, their spread says too little about the ones not read.
pub const FEWEST_ACTORS: u64 = 30;

/// Sums over actors of the powers of their totals in one group.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Moments {
    actors: f64,
    /// Of `count` and `sum`.
    first: [f64; 2],
    /// Of `count²`, `count * sum` and `sum²`.
    second: [f64; 3],
    /// Of `count³`, `count² * sum`, `count * sum²` and `sum³`.
    third: [f64; 4],
}

impl Moments {
    pub const WORDS: usize = 10;

    /// Adds one actor: how many values it has in the group, and their sum. For a count of rows,
    /// the two are the same. An actor without values is ignored.
    #[inline]
    pub fn add(&mut self, count: f64, sum: f64) {
        if count == 0.0 {
            return;
        }
        let (counts, sums) = (count * count, sum * sum);
        *self += Self {
            actors: 1.0,
            first: [count, sum],
            second: [counts, count * sum, sums],
            third: [counts * count, counts * sum, count * sums, sums * sum],
        };
    }

    /// How many actors were added.
    pub fn actors(&self) -> u64 {
        self.actors as u64
    }

    #[inline]
    pub fn to_words(&self) -> [f64; Self::WORDS] {
        let Self { actors, first: [a, b], second: [c, d, e], third: [f, g, h, i] } = *self;
        [actors, a, b, c, d, e, f, g, h, i]
    }

    #[inline]
    pub fn from_words(words: [f64; Self::WORDS]) -> Self {
        let [actors, a, b, c, d, e, f, g, h, i] = words;
        Self { actors, first: [a, b], second: [c, d, e], third: [f, g, h, i] }
    }

    /// How far the 95% interval reaches below and above `sum / share`.
    ///
    /// `None` if the actors are too few to judge, or their totals are not finite.
    pub fn total_interval(&self, share: f64) -> Option<(f64, f64)> {
        let (below, above) = self.reach(self.second[2], self.third[3], share)?;
        Some((below / share, above / share))
    }

    /// How far the 95% interval reaches below and above `sum / count`.
    pub fn mean_interval(&self, share: f64) -> Option<(f64, f64)> {
        // The mean errs by the total of the residuals `sum - mean * count`, over the count.
        let [count, sum] = self.first;
        let mean = sum / count;
        let ([cc, cs, ss], [ccc, ccs, css, sss]) = (self.second, self.third);
        let squares = ss - mean * (2.0 * cs - mean * cc);
        let cubes = sss - mean * (3.0 * css - mean * (3.0 * ccs - mean * ccc));

        // Where values are large and alike, those differences are mostly rounding.
        let rounding = 4.0 * f64::EPSILON * self.actors.sqrt();
        let squares = squares.abs() + rounding * ss;
        let cubes = if cubes.abs() <= rounding * sss.abs() { 0.0 } else { cubes };
        let (below, above) = self.reach(squares, cubes, share)?;
        Some((below / count, above / count))
    }

    /// The interval around an unscaled sum of terms, from the sums of their squares and cubes.
    fn reach(&self, squares: f64, cubes: f64, share: f64) -> Option<(f64, f64)> {
        if self.actors() < FEWEST_ACTORS || !squares.is_finite() || !cubes.is_finite() {
            return None;
        }
        if squares == 0.0 {
            return Some((0.0, 0.0));
        }
        let unread = 1.0 - share;
        // No term is larger than the root of the squares, whatever rounding says.
        let typical_term = (cubes / squares).clamp(-squares.sqrt(), squares.sqrt());
        let shift = Z * Z * unread * typical_term / 2.0;
        let half_width = (Z * Z * unread * squares + shift * shift).sqrt();
        Some((half_width - shift, half_width + shift))
    }
}

impl AddAssign for Moments {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        let (ours, theirs) = (self.to_words(), other.to_words());
        *self = Self::from_words(std::array::from_fn(|word| ours[word] + theirs[word]));
    }
}
