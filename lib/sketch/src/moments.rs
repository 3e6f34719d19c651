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

/// With fewer actors than this, their spread says too little about the ones not read. Only those
/// count that move the result: a thousand zeros don't say how large the rare other totals are.
pub const FEWEST_ACTORS: u64 = 30;
/// With fewer actors than this, a group's share of the heavy ones is too unsure to narrow its
/// interval.
const ACTORS_TO_NARROW: u64 = 1000;
/// How many times the score interval's shift the long side gains, and the short side loses. A
/// sample understates a long tail, so a plain score interval (1 and 1) holds only 90% on skewed
/// totals. These are set by the trials in `tests/population.rs`.
const LONG_SIDE: f64 = 3.0;
const SHORT_SIDE: f64 = 0.5;
/// An actor with at least this share of the rows read widens a mean's interval.
const DOMINANT: f64 = 0.2;
/// A mean may get no interval if this share of the rows belongs to unread actors that are far
/// heavier than those read. From the second share on, it never gets one.
const FEW_UNLIKE: f64 = 0.01;
const MOST_UNLIKE: f64 = 0.05;

/// The moments of the actors' totals in one group: sums of their first, second and third powers.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Moments {
    actors: f64,
    /// Those whose `sum` is 0.
    zeros: f64,
    /// The greatest `count`.
    busiest: f64,
    /// The greatest of the actors' means, and of their negations.
    peaks: [Peak; 2],
    /// Of `count` and `sum`.
    first: [f64; 2],
    /// Of `count²`, `count * sum` and `sum²`.
    second: [f64; 3],
    /// Of `count³`, `count² * sum`, `count * sum²` and `sum³`.
    third: [f64; 4],
}

/// The greatest of some numbers, and how many actors have it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Peak {
    value: f64,
    actors: f64,
}

impl Peak {
    #[inline]
    fn merge(&mut self, other: Self) {
        if other.value == self.value {
            self.actors += other.actors;
        } else if self.actors == 0.0 || (other.value > self.value && other.actors > 0.0) {
            *self = other;
        }
    }
}

/// Drops the last bits of a fraction, so that the mean of three tenths equals that of one.
#[inline]
fn without_rounding_error(mean: f64) -> f64 {
    const LAST_BITS: u64 = 0xFFFF;
    if mean as i64 as f64 == mean {
        return mean;
    }
    f64::from_bits(mean.to_bits().wrapping_add(LAST_BITS / 2) & !LAST_BITS)
}

impl Moments {
    pub const WORDS: usize = 16;

    /// Adds one actor: how many values it has in the group, and their sum. For a count of rows,
    /// the two are the same. An actor without values is ignored.
    #[inline]
    pub fn add(&mut self, count: f64, sum: f64) {
        if count == 0.0 {
            return;
        }
        let (counts, sums) = (count * count, sum * sum);
        let mean = without_rounding_error(sum / count);
        *self += Self {
            actors: 1.0,
            zeros: f64::from(sum == 0.0),
            busiest: count,
            peaks: [mean, -mean].map(|value| Peak { value, actors: 1.0 }),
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
        let Self { actors, zeros, busiest, first: [a, b], second: [c, d, e], .. } = *self;
        let [f, g, h, i] = self.third;
        let [[j, k], [l, m]] = self.peaks.map(|peak| [peak.value, peak.actors]);
        [actors, zeros, busiest, a, b, c, d, e, f, g, h, i, j, k, l, m]
    }

    #[inline]
    pub fn from_words(words: [f64; Self::WORDS]) -> Self {
        let [actors, zeros, busiest, a, b, c, d, e, f, g, h, i, j, k, l, m] = words;
        let peaks = [[j, k], [l, m]].map(|[value, actors]| Peak { value, actors });
        Self {
            actors,
            zeros,
            busiest,
            peaks,
            first: [a, b],
            second: [c, d, e],
            third: [f, g, h, i],
        }
    }

    /// How far the 95% interval reaches below and above `sum / share`.
    ///
    /// `None` if the actors are too few to judge, or their totals are not finite.
    pub fn total_interval(&self, population: &Population) -> Option<(f64, f64)> {
        let share = population.share();
        let ([count, sum], [counts, _, sums]) = (self.first, self.second);
        let (below, above) = reach(self.actors - self.zeros, sums, self.third[3], share)?;
        let (below, above) = (below / share, above / share);

        let usual_squares = self.usual_squares();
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
    ///
    /// `None` also if too few actors differ from the rest, or rows unlike theirs were not read.
    pub fn mean_interval(&self, population: &Population) -> Option<(f64, f64)> {
        let [count, sum] = self.first;
        let alike = self.peaks.iter().fold(self.zeros, |most, peak| most.max(peak.actors));

        // The mean errs by the total of the residuals `sum - mean * count`, over the count.
        let mean = sum / count;
        let ([cc, cs, ss], [ccc, ccs, css, sss]) = (self.second, self.third);
        let squares = ss - mean * (2.0 * cs - mean * cc);
        let cubes = sss - mean * (3.0 * css - mean * (3.0 * ccs - mean * ccc));

        // Where values are large and alike, those differences are mostly rounding.
        let rounding = 4.0 * f64::EPSILON * self.actors.sqrt();
        let squares = squares.abs() + rounding * ss;
        let cubes = if cubes.abs() <= rounding * sss.abs() { 0.0 } else { cubes };
        let (below, above) = reach(self.actors - alike, squares, cubes, population.share())?;

        // An actor that outweighs the rest draws the mean to itself, which hides its own residual.
        let dominance = ((self.busiest / count - DOMINANT) / (1.0 - DOMINANT)).max(0.0);
        let weight = count * (1.0 - (1.0 - population.share()) * dominance);
        let (below, above) = (below / weight, above / weight);

        // Unread rows unlike these may have any values. They are let pass only if they are few, or
        // would leave the truth in the interval with a mean half as large again.
        let unlike = population.unlike_share(count, self.usual_squares(), self.busiest);
        let is_material =
            unlike >= MOST_UNLIKE || (unlike >= FEW_UNLIKE && unlike * mean.abs() > below + above);
        (!is_material).then_some((below, above))
    }

    /// The squared counts without the busiest actor's: having read it is no sign of too low an
    /// estimate.
    fn usual_squares(&self) -> f64 {
        (self.second[0] - self.busiest * self.busiest).max(0.0)
    }
}

/// The interval around an unscaled sum of terms, from how many of them carry information on the
/// variance, and the sums of their squares and cubes.
fn reach(telling: f64, squares: f64, cubes: f64, share: f64) -> Option<(f64, f64)> {
    if telling < FEWEST_ACTORS as f64 || !squares.is_normal() || !cubes.is_finite() {
        return None;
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

impl AddAssign for Moments {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        fn add<const N: usize>(ours: &mut [f64; N], theirs: [f64; N]) {
            ours.iter_mut().zip(theirs).for_each(|(ours, theirs)| *ours += theirs);
        }
        self.actors += other.actors;
        self.zeros += other.zeros;
        self.busiest = self.busiest.max(other.busiest);
        self.peaks.iter_mut().zip(other.peaks).for_each(|(ours, theirs)| ours.merge(theirs));
        add(&mut self.first, other.first);
        add(&mut self.second, other.second);
        add(&mut self.third, other.third);
    }
}
