//! Times that are written as a number: seconds, milliseconds, microseconds or nanoseconds since 1970.

use std::ops::Range;

use super::SECOND_MICROS;
use crate::Value;

/// The years 1980 to 2099. Within them, a number's size tells its unit.
pub const LIKELY_EPOCH_SECONDS: Range<i64> = 315_532_800..4_102_444_800;
/// How many of each unit make a second.
const UNITS: [i64; 4] = [1, 1000, 1_000_000, 1_000_000_000];

/// The nanoseconds since 1970 that a number stands for, if its size tells its unit. A float is
/// rounded to a microsecond, since its further digits are noise.
pub fn epoch_nanos(number: &Value) -> Option<i64> {
    let unit_of =
        |whole: i64| UNITS.into_iter().find(|unit| LIKELY_EPOCH_SECONDS.contains(&(whole / unit)));
    match *number {
        Value::Integer(whole) => Some(whole * (1000 * SECOND_MICROS / unit_of(whole)?)),
        Value::Float(number) => {
            let micros = number * (SECOND_MICROS as f64 / unit_of(number as i64)? as f64);
            Some(micros.round() as i64 * 1000)
        }
        _ => None,
    }
}
