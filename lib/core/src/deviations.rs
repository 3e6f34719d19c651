//! Variances, correlations and regressions, from sums of deviations from the mean.
//!
//! Two sets of rows merge by the formula of Chan, Golub and LeVeque (1979), so nothing large is ever
//! subtracted from a sum of squares. A mean near 1e9 would still be rounded too coarsely for values
//! that differ by 0.001, so each is kept as its distance from one of the values.

use serde::{Deserialize, Serialize};

use crate::{Error, Result, Value, invalid};

/// What is read from [`Deviations`]. Each has the meaning of the SQL aggregate of its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Formula {
    VarSamp,
    VarPop,
    StddevSamp,
    StddevPop,
    Corr,
    CovarSamp,
    CovarPop,
    RegrSlope,
    RegrIntercept,
    RegrR2,
}

impl Formula {
    pub const fn name(self) -> &'static str {
        match self {
            Self::VarSamp => "var_samp",
            Self::VarPop => "var_pop",
            Self::StddevSamp => "stddev_samp",
            Self::StddevPop => "stddev_pop",
            Self::Corr => "corr",
            Self::CovarSamp => "covar_samp",
            Self::CovarPop => "covar_pop",
            Self::RegrSlope => "regr_slope",
            Self::RegrIntercept => "regr_intercept",
            Self::RegrR2 => "regr_r2",
        }
    }
}

/// Of some pairs of numbers. For a variance, each number is paired with itself.
#[derive(Clone, Copy, Debug, Default)]
pub struct Deviations {
    count: f64,
    sides: [Side; 2],
    /// The sum of the products of the two sides' deviations.
    products: f64,
}

#[derive(Clone, Copy, Debug, Default)]
struct Side {
    /// One of the values, or NaN if any of them is not finite.
    origin: f64,
    /// The mean, less the origin.
    mean: f64,
    /// The sum of the squares of the deviations.
    squares: f64,
}

impl Deviations {
    #[inline]
    pub fn of(first: f64, second: f64) -> Self {
        let side = |value: f64| Side {
            origin: if value.is_finite() { value } else { f64::NAN },
            ..Side::default()
        };
        Self { count: 1.0, sides: [side(first), side(second)], products: 0.0 }
    }

    #[inline]
    pub fn plus(mut self, more: Self) -> Self {
        if self.count == 0.0 || more.count == 0.0 {
            return if self.count == 0.0 { more } else { self };
        }
        let their_share = more.count / (self.count + more.count);
        let weight = self.count * their_share;
        let first = self.sides[0].take_in(more.sides[0], their_share, weight);
        let second = self.sides[1].take_in(more.sides[1], their_share, weight);
        self.products += more.products + first * weight * second;
        self.count += more.count;
        self
    }

    /// NULL with too few rows, for a correlation with a constant, and for a regression on one.
    pub fn value(self, formula: Formula) -> Result<Value> {
        use Formula::*;
        let divisor = self.count - f64::from(matches!(formula, VarSamp | StddevSamp | CovarSamp));
        let (first, second) = (self.sides[0].squares(formula)?, self.sides[1].squares(formula)?);
        let products = if first.is_nan() || second.is_nan() { f64::NAN } else { self.products };
        // One root rounds less than two, so that a straight line gives just 1.
        let correlation = || {
            match first * second {
                both if both.is_normal() => products / both.sqrt(),
                _ => products / first.sqrt() / second.sqrt(),
            }
            .clamp(-1.0, 1.0)
        };
        let value = match formula {
            _ if divisor <= 0.0 => return Ok(Value::Null),
            Corr if first == 0.0 => return Ok(Value::Null),
            Corr | RegrSlope | RegrIntercept | RegrR2 if second == 0.0 => return Ok(Value::Null),
            VarSamp | VarPop => first / divisor,
            StddevSamp | StddevPop => (first / divisor).sqrt(),
            CovarSamp | CovarPop => products / divisor,
            Corr => correlation(),
            RegrR2 if first == 0.0 => 1.0,
            RegrR2 => correlation().powi(2),
            RegrSlope => products / second,
            RegrIntercept => {
                let [y, x] = self.sides.map(|side| side.origin + side.mean);
                y - x * (products / second)
            }
        };
        if value.is_infinite() { Err(overflow(formula)) } else { Ok(Value::Float(value)) }
    }

    pub fn to_words(self) -> [f64; 8] {
        let Self { count, sides: [a, b], products } = self;
        [count, products, a.origin, a.mean, a.squares, b.origin, b.mean, b.squares]
    }

    pub fn from_words([count, products, sides @ ..]: [f64; 8]) -> Self {
        let side =
            |at: usize| Side { origin: sides[at], mean: sides[at + 1], squares: sides[at + 2] };
        Self { count, sides: [side(0), side(3)], products }
    }
}

impl Side {
    /// Gives how far the other's mean is above what this one's was.
    #[inline]
    fn take_in(&mut self, other: Self, their_share: f64, weight: f64) -> f64 {
        let gap = (other.origin - self.origin) + (other.mean - self.mean);
        self.mean += gap * their_share;
        self.squares += other.squares + gap * weight * gap;
        if other.origin.is_nan() {
            self.origin = f64::NAN;
        }
        gap
    }

    fn squares(self, formula: Formula) -> Result<f64> {
        match self.squares {
            _ if self.origin.is_nan() => Ok(f64::NAN),
            squares if squares.is_finite() => Ok(squares),
            _ => Err(overflow(formula)),
        }
    }
}

fn overflow(formula: Formula) -> Error {
    invalid!("{} overflows a float; scale its argument down", formula.name())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of_all(pairs: &[(f64, f64)]) -> Deviations {
        pairs.iter().fold(Deviations::default(), |all, (a, b)| all.plus(Deviations::of(*a, *b)))
    }

    #[test]
    fn small_noise_on_large_values_keeps_its_digits_however_the_rows_are_split() {
        // Each of 0 to 999 once, in steps of 2^-20. Their variance is (1000² - 1) / 12 steps squared.
        let step = 0.5_f64.powi(20);
        let noise = (0..1000).map(|row| f64::from(row * 387 % 1000) * step);
        let pairs = Vec::from_iter(noise.map(|noise| (1e9 + noise, -4e9 - 3.0 * noise)));
        for part_rows in [1, 7, 333, 1000] {
            let sent = |part| Deviations::from_words(of_all(part).to_words());
            let all =
                pairs.chunks(part_rows).map(sent).rfold(Deviations::default(), Deviations::plus);
            for (formula, truth) in
                [(Formula::VarPop, 83_333.25 * step * step), (Formula::Corr, -1.0)]
            {
                let Ok(Value::Float(found)) = all.value(formula) else { panic!("{all:?}") };
                assert!((found / truth - 1.0).abs() < 1e-13, "{formula:?}: {found}, not {truth}");
            }
        }
    }

    #[test]
    fn only_finite_values_can_overflow() {
        let variance = |values: [f64; 3]| of_all(&values.map(|x| (x, x))).value(Formula::VarPop);
        assert!(variance([1e200, -1e200, 0.0]).is_err());
        assert_eq!(variance([1e308; 3]), Ok(Value::Float(0.0)));
        assert_eq!(variance([1e200, -1e200, f64::INFINITY]), Ok(Value::Float(f64::NAN)));
    }
}
