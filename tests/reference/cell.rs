//! What is expected of one cell of a result.

use std::fmt;
use std::ops::RangeInclusive;

use super::Value;

#[derive(Clone, Debug)]
pub struct Cell {
    pub value: Value,
    pub mark: Mark,
    pub fit: Fit,
}

/// What the cell's accuracy should say.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mark {
    Exact,
    Estimate,
    LowerBound,
    UpperBound,
    Unknown,
    /// Anything but exact.
    Inexact,
}

/// How closely the rules fix the value.
#[derive(Clone, Debug, PartialEq)]
pub enum Fit {
    Equal,
    /// Any number in here will do.
    Within(RangeInclusive<f64>),
    /// A theta sketch of these hashes and this threshold.
    Sketch(Vec<u64>, u64),
}

impl Cell {
    pub fn exact(value: Value) -> Self {
        Self::marked(value, Mark::Exact)
    }

    pub fn marked(value: Value, mark: Mark) -> Self {
        Self { value, mark, fit: Fit::Equal }
    }

    pub fn is_exact(&self) -> bool {
        self.mark == Mark::Exact
    }
}

impl fmt::Display for Cell {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.fit {
            Fit::Equal => self.value.fmt(f),
            Fit::Within(range) => write!(f, "{range:?}"),
            Fit::Sketch(hashes, threshold) => {
                write!(f, "{} hashes below {threshold}", hashes.len())
            }
        }?;
        if self.is_exact() { Ok(()) } else { write!(f, " ({:?})", self.mark) }
    }
}
