//! From a population sample to all the actors: what counts, sums and means share.

use quadrat_core::Result;
use quadrat_core::result::Accuracy;
use quadrat_sketch::{HASH_CODES, Moments, Population};

use super::Partials;

/// Each group's moments, in a population sample.
pub struct Scaling {
    population: Population,
    moments: Vec<Moments>,
}

impl Scaling {
    /// `None` if every actor was read.
    pub fn merge(partials: &Partials) -> Result<Option<Self>> {
        if !partials.is_sample() {
            return Ok(None);
        }
        let add = |moments: &mut Moments, words| *moments += Moments::from_words(words);
        let moments = partials.fold(|it| it.moments.as_chunks().0, add)?;
        Ok(Some(Self { population: partials.population.clone(), moments }))
    }

    /// Halves round away from zero.
    pub fn integer(&self, total: i128) -> i128 {
        let codes = i128::from(self.population.hash_codes());
        let doubled = total.saturating_abs().saturating_mul(2 * i128::from(HASH_CODES));
        total.signum() * (doubled.saturating_add(codes) / (2 * codes))
    }

    pub fn float(&self, total: f64) -> f64 {
        total / self.population.share()
    }

    pub fn around_total(&self, group: usize, scaled: f64) -> Accuracy {
        around(scaled, self.moments[group].total_interval(&self.population))
    }

    pub fn around_mean(&self, group: usize, mean: f64) -> Accuracy {
        around(mean, self.moments[group].mean_interval(&self.population))
    }
}

fn around(value: f64, reach: Option<(f64, f64)>) -> Accuracy {
    match reach.map(|(below, above)| (value - below, value + above)) {
        Some((low, high)) if low.is_finite() && high.is_finite() => {
            Accuracy::Estimate { low, high }
        }
        _ => Accuracy::Unknown,
    }
}

/// The interval of an integer that is certainly `least` or more.
pub fn in_integers(accuracy: Accuracy, least: f64) -> Accuracy {
    match accuracy {
        Accuracy::Estimate { low, high } => {
            Accuracy::Estimate { low: low.round().max(least), high: high.round() }
        }
        other => other,
    }
}
