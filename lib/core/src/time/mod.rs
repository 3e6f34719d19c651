//! Zones, intervals and buckets.
//!
//! An *instant* is microseconds since 1970-01-01T00:00Z. A *local* time is the same count, read
//! off a wall clock. A date is days since 1970-01-01.

mod bucket;
mod calendar;
mod epoch;
mod field;
mod interval;
mod pattern;
mod pattern_reading;
mod text;
mod zone;

use std::ops::RangeInclusive;

pub use bucket::{Bucket, Span, WeekStart};
pub use calendar::{civil_date, date_of_parts, days_of};
pub use epoch::{LIKELY_EPOCH_SECONDS, epoch_nanos};
pub use field::Field;
pub use interval::Interval;
pub(crate) use pattern::TimePattern;
pub use text::{format_date, format_interval, parse_date};
pub use zone::Zone;

pub const SECOND_MICROS: i64 = 1_000_000;
pub const MINUTE_MICROS: i64 = 60 * SECOND_MICROS;
pub const HOUR_MICROS: i64 = 60 * MINUTE_MICROS;
pub const DAY_MICROS: i64 = 24 * HOUR_MICROS;

/// The dates that Quadrat holds: the years 1 to 9999.
pub const DATES: RangeInclusive<i32> = -719_162..=2_932_896;
/// The instants that Quadrat holds: the years 1 to 9999, in UTC.
pub const TIMESTAMPS: RangeInclusive<i64> =
    *DATES.start() as i64 * DAY_MICROS..=(*DATES.end() as i64 + 1) * DAY_MICROS - 1;

#[cfg(test)]
mod tests;
