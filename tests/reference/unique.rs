//! The rules that define a count unique.

use std::collections::BTreeSet;

use super::{Cell, Query, Row, Table, Value};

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

pub fn shard_of(table: &Table, row: &Row, shards: usize) -> usize {
    let candidates = [Some(&row[table.actor]), table.time.map(|time| &row[time])];
    let placed_by = candidates.into_iter().flatten().find(|value| !value.is_null());
    let slot = digest(placed_by.unwrap_or(&Value::Integer(0))).1 & 0xFFFF;
    (slot as usize * shards) >> 16
}

/// Counts the values that each shard holds.
pub fn count_unique(shards: &[Vec<Value>], is_actor: bool, query: &Query) -> Cell {
    let counted_exactly = query.exact || (is_actor && query.keys.is_empty() && !query.has_offset());
    let limit = if counted_exactly { usize::MAX } else { query.unique_limit.unwrap_or(8192) };

    let sample = |values: &Vec<Value>| {
        let hashes: BTreeSet<u64> = values.iter().map(|value| digest(value).0 >> 1).collect();
        let mut threshold = END;
        if query.halving {
            while hashes.range(..threshold).count() > limit {
                threshold /= 2;
            }
        } else if let Some(&smallest_dropped) = hashes.iter().nth(limit) {
            threshold = smallest_dropped;
        }
        (hashes, threshold)
    };
    let samples: Vec<(BTreeSet<u64>, u64)> = shards.iter().map(sample).collect();

    let scale = |hashes: &BTreeSet<u64>, threshold: u64| {
        let scaled = hashes.range(..threshold).count() as f64 * END as f64 / threshold as f64;
        if threshold == END { scaled } else { scaled.max(limit as f64 + 1.0) }
    };
    let least_threshold = samples.iter().map(|sample| sample.1).min().unwrap();
    let count: f64 = if is_actor {
        samples.iter().map(|(hashes, threshold)| scale(hashes, *threshold)).sum()
    } else {
        scale(&samples.into_iter().flat_map(|sample| sample.0).collect(), least_threshold)
    };
    Cell { value: Value::Integer(count.round() as i64), exact: least_threshold == END }
}
