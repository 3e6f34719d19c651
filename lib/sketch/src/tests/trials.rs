//! Judges intervals against the truth, over seeded trials.

use crate::Estimate;

pub const TRIALS: u64 = 1000;

/// The first of up to 2^32 ids that no other trial has.
pub fn fresh_ids(trial: u64) -> i64 {
    (trial as i64 + 1) << 32
}

/// What the trials of one question gave, as shares of each one's truth.
#[derive(Default)]
pub struct Trials {
    /// Negative where the estimate was too low.
    errors: Vec<f64>,
    half_widths: Vec<f64>,
    held: usize,
    /// The trials that gave no interval, which are in no other figure.
    pub unknown: usize,
}

/// Of their sizes.
fn percentile(values: &[f64], percent: usize) -> f64 {
    let mut values: Vec<f64> = values.iter().map(|value| value.abs()).collect();
    values.sort_unstable_by(f64::total_cmp);
    values[values.len() * percent / 100]
}

impl Trials {
    pub fn add(&mut self, truth: f64, estimate: f64, (below, above): (f64, f64)) {
        self.errors.push(estimate / truth - 1.0);
        self.half_widths.push((below + above) / 2.0 / truth.abs());
        self.held += usize::from((estimate - below..=estimate + above).contains(&truth));
    }

    pub fn add_count(&mut self, truth: u64, Estimate { value, low, high, .. }: Estimate) {
        self.add(truth as f64, value as f64, ((value - low) as f64, (high - value) as f64));
    }

    /// The mean error, and its standard error.
    pub fn bias(&self) -> (f64, f64) {
        let trials = self.errors.len() as f64;
        let squares: f64 = self.errors.iter().map(|error| error * error).sum();
        (self.errors.iter().sum::<f64>() / trials, squares.sqrt() / trials)
    }

    /// Prints a row of figures. Gives whether the intervals held the truth in `least` of the
    /// trials, without being much wider than the errors.
    #[must_use]
    pub fn report(&self, name: &str, least: f64) -> bool {
        let coverage = self.held as f64 / self.errors.len() as f64;
        let (error, half_width) = (percentile(&self.errors, 95), percentile(&self.half_widths, 50));
        let passes = (self.errors.len() + self.unknown) as u64 >= TRIALS
            && coverage >= least
            && half_width <= 1.5 * error;
        println!(
            "| {name} | held {:.1}% | 95th-percentile error {:.2}% | median half-width {:.2} times that | no interval in {} |{}",
            100.0 * coverage,
            100.0 * error,
            half_width / error,
            self.unknown,
            if passes { "" } else { " FAILS" },
        );
        passes
    }
}
