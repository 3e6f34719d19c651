//! The rules that define a count unique, a set operation and a theta sketch.

use std::collections::BTreeSet;

use super::cell::{Cell, Fit, Mark};
use super::{Change, Measure, Query, Row, Table, Value};

const END: u64 = 1 << 63;

/// The two words of a value's digest.
pub fn digest(value: &Value) -> (u64, u64) {
    let bytes = match *value {
        Value::Text(ref text) => text.as_bytes().to_vec(),
        Value::Float(float) if float.is_nan() => 0x7ff8_0000_0000_0000_u64.to_le_bytes().to_vec(),
        Value::Float(float) => match i64::try_from(float as i128) {
            Ok(whole) if float.fract() == 0.0 => whole.to_le_bytes().to_vec(),
            _ => float.to_le_bytes().to_vec(),
        },
        _ => value.whole().unwrap().to_le_bytes().to_vec(),
    };
    let digest = murmur3::murmur3_x64_128_of_slice(&bytes, 9001);
    (digest as u64, (digest >> 64) as u64)
}

/// The digest that a row is placed and sampled by.
pub fn placement(table: &Table, row: &Row) -> (u64, u64) {
    let candidates = [Some(&row[table.actor]), table.time.map(|time| &row[time])];
    let placed_by = candidates.into_iter().flatten().find(|value| !value.is_null());
    digest(placed_by.unwrap_or(&Value::Integer(0)))
}

pub fn shard_of(table: &Table, row: &Row, shards: usize) -> usize {
    ((placement(table, row).1 & 0xFFFF) as usize * shards) >> 16
}

/// The values that each shard holds.
pub type Placed = Vec<Vec<Value>>;

/// All the hashes of a set, of which only those below the threshold may be used.
struct Sample {
    hashes: BTreeSet<u64>,
    threshold: u64,
}

impl Sample {
    fn kept(&self) -> impl Iterator<Item = u64> {
        self.hashes.range(..self.threshold).copied()
    }
}

/// The rules for one argument in one query.
pub struct Uniques<'a> {
    pub query: &'a Query,
    pub is_actor: bool,
    /// Whether `hash_code` may pick its values.
    pub is_picked: bool,
}

impl Uniques<'_> {
    fn limit(&self) -> usize {
        if self.query.exact || self.is_picked { usize::MAX } else { self.sketch_limit() }
    }

    fn sketch_limit(&self) -> usize {
        // The top of Wilson's interval for a full sample is then `max_error` above the estimate.
        let for_error = |error: f64| {
            let limit =
                ((error + 1.959_963_985_f64.powi(2) * (1.0 + error)) / error.powi(2)).ceil();
            let limit = limit as usize;
            if self.query.halving { 2 * limit + 5 * (2 * limit).isqrt() } else { limit }
        };
        match self.query {
            Query { max_error: Some(error), .. } => for_error(*error),
            query => query.unique_limit.unwrap_or(8192),
        }
    }

    fn sample(&self, values: &[Value], limit: usize) -> Sample {
        let hashes: BTreeSet<u64> = values.iter().map(|value| digest(value).0 >> 1).collect();
        let mut threshold = END;
        if self.query.halving {
            while hashes.range(..threshold).count() > limit {
                threshold /= 2;
            }
        } else if let Some(&smallest_dropped) = hashes.iter().nth(limit) {
            threshold = smallest_dropped;
        }
        Sample { hashes, threshold }
    }

    fn union(&self, shards: &Placed, limit: usize) -> Sample {
        let samples: Vec<Sample> = shards.iter().map(|values| self.sample(values, limit)).collect();
        let threshold = samples.iter().map(|sample| sample.threshold).min().unwrap();
        Sample { hashes: samples.into_iter().flat_map(|sample| sample.hashes).collect(), threshold }
    }

    /// Samples of sets that share no value: each shard's actors, or the one union of anything else.
    fn parts(&self, shards: &Placed, limit: usize) -> Vec<Sample> {
        if !self.is_actor {
            return vec![self.union(shards, limit)];
        }
        shards.iter().map(|values| self.sample(values, limit)).collect()
    }

    /// Adds up parts, each a threshold, the hashes below it, and the values proven if it dropped any.
    fn scale(&self, parts: impl Iterator<Item = (u64, usize, f64)>) -> Cell {
        let read_below = if self.is_actor { self.query.hash_codes() << 47 } else { END };
        let (mut count, mut mark) = (0.0, Mark::Exact);
        for (threshold, kept, proven) in parts {
            let scaled = kept as f64 * END as f64 / threshold.min(read_below) as f64;
            count += if threshold == END { scaled } else { scaled.max(proven) };
            if threshold.min(read_below) < END {
                mark = Mark::Estimate;
            }
        }
        Cell::marked(Value::Integer(count.round() as i64), mark)
    }

    pub fn count(&self, shards: &Placed, is_tuple: bool) -> Cell {
        let query = self.query;
        let has_overlap =
            query.leaves().iter().any(|(leaf, _)| matches!(leaf, Measure::Overlap(..)));
        let is_plain = query.keys.is_empty() && !query.has_periods() && !has_overlap;
        let limit = if self.is_actor && is_plain { usize::MAX } else { self.limit() };
        let (parts, proven) = (self.parts(shards, limit), limit as f64 + 1.0);
        let mut cell =
            self.scale(parts.iter().map(|part| (part.threshold, part.kept().count(), proven)));

        let is_bound = query.is_sampled() && !self.is_actor;
        if !cell.is_exact() && is_tuple {
            // No rule says which bytes a tuple hashes, so this allows some six standard errors.
            let (truth, slack) =
                (parts[0].hashes.len() as f64, (9.0 / (limit as f64).sqrt()).exp());
            cell.fit = Fit::Within(proven.max(truth / slack)..=truth * slack);
        } else if !cell.is_exact() && is_bound {
            let slack = (4.0 / (limit as f64).sqrt()).exp();
            cell.fit = Fit::Within(proven.max(cell.value.number() / slack)..=cell.value.number());
        }
        if is_bound { Cell { mark: Mark::LowerBound, ..cell } } else { cell }
    }

    pub fn compare(&self, change: Change, current: &Placed, earlier: &Placed) -> Cell {
        let [current, earlier] = [current, earlier].map(|shards| self.parts(shards, self.limit()));
        self.scale(current.iter().zip(&earlier).map(|(current, earlier)| {
            let hashes = match change {
                Change::Retained => &current.hashes & &earlier.hashes,
                Change::Entered => &current.hashes - &earlier.hashes,
                Change::Exited => &earlier.hashes - &current.hashes,
            };
            let threshold = current.threshold.min(earlier.threshold);
            (threshold, hashes.range(..threshold).count(), 0.0)
        }))
    }

    pub fn theta_sketch(&self, shards: &Placed) -> Cell {
        let union = self.union(shards, self.sketch_limit());
        Cell {
            value: Value::Text("a sketch".into()),
            mark: Mark::Exact,
            fit: Fit::Sketch(union.kept().collect(), union.threshold.min(END - 1)),
        }
    }
}
