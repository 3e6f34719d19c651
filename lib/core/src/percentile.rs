//! Exact percentiles: which of some ordered values they take, and what lies between two of them.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};

use crate::Value;

/// SQL's `percentile_cont` if it is continuous, and otherwise `percentile_disc`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Percentile {
    /// From 0 to 1.
    pub share: f64,
    pub is_continuous: bool,
    pub descending: bool,
}

/// Where a percentile lies among values in ascending order, counted from 0.
pub struct Position {
    pub from: u64,
    /// The same as `from`, or next to it on either side.
    pub to: u64,
    /// How far it lies toward `to`.
    pub fraction: f64,
}

impl Percentile {
    /// `None` if there are no values.
    pub fn position(self, count: u64) -> Option<Position> {
        let last = count.checked_sub(1)?;
        let place = match self.is_continuous {
            true => self.share * last as f64,
            false => (self.share * count as f64).ceil().max(1.0) - 1.0,
        };
        let [from, to] = [place.floor(), place.ceil()].map(|place| match last.min(place as u64) {
            place if self.descending => last - place,
            place => place,
        });
        Some(Position { from, to, fraction: place.fract() })
    }

    /// Its value, given those at the two places of its position. Nothing lies between two texts or
    /// two booleans, so of those it is the first.
    pub fn between(self, from: Value, to: Value, fraction: f64) -> Value {
        let gap = |from: i64, to: i64| (i128::from(to) - i128::from(from)) as f64 * fraction;
        let micros = |from, to| (i128::from(from) + gap(from, to).round() as i128) as i64;
        match (from, to) {
            (from, _) if !self.is_continuous => from,
            (Value::Integer(from), Value::Integer(to)) => Value::Float(from as f64 + gap(from, to)),
            (Value::Timestamp(from), Value::Timestamp(to)) => Value::Timestamp(micros(from, to)),
            (Value::Interval(from), Value::Interval(to)) => Value::Interval(micros(from, to)),
            (Value::Float(from), Value::Float(to)) => Value::Float(match to - from {
                _ if Value::compare_floats(from, to) == Ordering::Equal => from,
                gap if gap.is_finite() => from + gap * fraction,
                _ => from * (1.0 - fraction) + to * fraction,
            }),
            (from, _) => from,
        }
    }

    /// As SQL.
    pub fn call(self, argument: &str) -> String {
        let kind = if self.is_continuous { "cont" } else { "disc" };
        let direction = if self.descending { " DESC" } else { "" };
        format!("percentile_{kind}({}) WITHIN GROUP (ORDER BY {argument}{direction})", self.share)
    }
}
