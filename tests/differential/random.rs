//! Seeded choices, through a shared reference, so that generators can nest freely.

use std::cell::RefCell;

use rand::distr::uniform::{SampleRange, SampleUniform};
use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};

pub struct Random(RefCell<StdRng>);

impl Random {
    pub fn new(seed: u64) -> Self {
        Self(StdRng::seed_from_u64(seed).into())
    }

    pub fn range<T: SampleUniform>(&self, range: impl SampleRange<T>) -> T {
        self.0.borrow_mut().random_range(range)
    }

    pub fn one_in(&self, odds: u32) -> bool {
        self.range(0..odds) == 0
    }

    pub fn pick<T: Clone>(&self, choices: &[T]) -> T {
        choices[self.range(0..choices.len())].clone()
    }

    /// Below `end`, and most often near 0.
    pub fn skewed(&self, end: usize) -> i64 {
        (self.range(0.0..1.0_f64).powi(2) * end as f64) as i64
    }

    pub fn shuffle<T>(&self, items: &mut [T]) {
        items.shuffle(&mut *self.0.borrow_mut());
    }
}
