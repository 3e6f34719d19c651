//! Error bounds for counts, sums and means over a sample of the actors.
//!
//! Each actor is read with probability `share`, with all of its rows or none. So the error of a
//! scaled sum follows from the actors' totals, not from the rows: one busy actor moves it as much
//! as a thousand quiet ones.
//!
//! A sample that missed the large totals has both a low sum and a low variance, so a symmetric
//! interval is too short just when it is needed. Ours starts from a score interval, which holds
//! each truth from which the sample lies within 1.96 standard deviations, *those that this truth
//! would have*. The third moment says how fast the variance grows with the truth. The table's
//! statistics then say what the long side may really lack.

use std::ops::AddAssign;

use crate::estimate::Z;
use crate::population::{Population, Unread};

/// With fewer actors than this, their spread says too little about the ones not read.
pub const FEWEST_ACTORS: u64 = 30;
/// With fewer than this, a group's part of the heavy actors is too unsure to narrow an interval.
const ACTORS_TO_NARROW: u64 = 1000;
/// How many times the score interval's shift the long side gains, and the short side loses. A
/// sample understates a long tail, so a plain score interval (1 and 1) holds only 90% on skewed
/// totals. These are set by the trials in `tests/population.rs`.
const LONG_SIDE: f64 = 3.0;
const SHORT_SIDE: f64 = 0.5;

/// Sums over actors of the powers of their totals in one group.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Moments {
    actors: f64,
    /// The greatest `count`.
    busiest: f64,
    /// Of `count` and `sum`.
    first: [f64; 2],
    /// Of `count²`, `count * sum` and `sum²`.
    second: [f64; 3],
    /// Of `count³`, `count² * sum`, `count * sum²` and `sum³`.
    third: [f64; 4],
}

impl Moments {
    pub const WORDS: usize = 11;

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
            busiest: count,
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
        let Self { actors, busiest, first: [a, b], second: [c, d, e], third: [f, g, h, i] } = *self;
        [actors, busiest, a, b, c, d, e, f, g, h, i]
    }

    #[inline]
    pub fn from_words(words: [f64; Self::WORDS]) -> Self {
        let [actors, busiest, a, b, c, d, e, f, g, h, i] = words;
        Self { actors, busiest, first: [a, b], second: [c, d, e], third: [f, g, h, i] }
    }

    /// How far the 95% interval reaches below and above `sum / share`.
    ///
    /// `None` if the actors are too few to judge, or their totals are not finite.
    pub fn total_interval(&self, population: &Population) -> Option<(f64, f64)> {
        let share = population.share();
        let ([count, sum], [counts, _, sums]) = (self.first, self.second);
        let (below, above) = self.reach(sums, self.third[3], share)?;
        let (below, above) = (below / share, above / share);

        // Luck in reading the busiest actor is no sign that the estimate is too low.
        let usual_squares = (counts - self.busiest * self.busiest).max(0.0);
        let Some(Unread { shortfall, too_rare }) = population.unread(count, usual_squares) else {
            return Some((below, above));
        };
        let noise = |squares: f64| Z * ((1.0 - share) * squares).sqrt() / share;
        if (count, counts) != (sum, sums) {
            // Statistics know rows, not values: they can show that a sum lacks more, never less.
            let lacking = noise(sums) + shortfall * (sum / count).abs();
            return Some(if sum < 0.0 {
                (below.max(lacking), above)
            } else {
                (below, above.max(lacking))
            });
        }
        let noise = noise(usual_squares);
        let most =
            if self.actors() < ACTORS_TO_NARROW { above } else { noise.hypot(2.0 * too_rare) };
        Some((below, above.min(most).max(noise + shortfall)))
    }

    /// How far the 95% interval reaches below and above `sum / count`.
    pub fn mean_interval(&self, population: &Population) -> Option<(f64, f64)> {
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
        let (below, above) = self.reach(squares, cubes, population.share())?;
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
        let side = |shift: f64| {
            let shift = shift * if shift > 0.0 { LONG_SIDE } else { SHORT_SIDE };
            shift + (Z * Z * unread * squares + shift * shift).sqrt()
        };
        Some((side(-shift), side(shift)))
    }
}

impl AddAssign for Moments {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        let (ours, theirs) = (self.to_words(), other.to_words());
        let sums = Self::from_words(std::array::from_fn(|word| ours[word] + theirs[word]));
        *self = Self { busiest: self.busiest.max(other.busiest), ..sums };
    }
}
