//! Wall clocks, calendar steps and buckets, straight from their definitions.

use std::fmt;

use jiff::civil::{Date, DateTime, date};
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};

use super::Value;

pub const SECOND: i64 = 1_000_000;
pub const MINUTE: i64 = 60 * SECOND;
pub const HOUR: i64 = 60 * MINUTE;
pub const DAY: i64 = 24 * HOUR;

/// Monday 3 January 2000, in days: buckets are counted from it.
const ORIGIN: i64 = 10_959;

pub fn instant(micros: i64) -> Timestamp {
    Timestamp::from_microsecond(micros).unwrap()
}

/// A wall-clock reading is held as the microseconds that it would be in UTC.
pub fn civil(wall: i64) -> DateTime {
    TimeZone::UTC.to_datetime(instant(wall))
}

pub fn civil_date(days: i64) -> Date {
    civil(days * DAY).date()
}

fn days_of(date: Date) -> i64 {
    TimeZone::UTC.to_timestamp(date.at(0, 0, 0, 0)).unwrap().as_microsecond() / DAY
}

fn add_months(days: i64, months: i64) -> i64 {
    days_of(civil_date(days).checked_add(months.months()).unwrap())
}

/// An interval in one unit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Span {
    Hours(i64),
    Days(i64),
    Weeks(i64),
    Months(i64),
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Hours(hours) => write!(f, "'{hours} hours'"),
            Self::Days(days) => write!(f, "'{days} days'"),
            Self::Weeks(weeks) => write!(f, "'{weeks} week'"),
            Self::Months(months) => write!(f, "'{months} month'"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Width {
    /// Less than a day.
    Micros(i64),
    Days(i64),
    Week,
    Months(i64),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bucket {
    /// `date_trunc` or `time_bucket`.
    pub function: &'static str,
    /// How that function spells `width`.
    pub argument: &'static str,
    pub width: Width,
}

#[derive(Clone)]
pub struct Calendar {
    pub zone: TimeZone,
    pub weeks_start_on_sunday: bool,
}

impl Calendar {
    pub fn new(zone: &str, weeks_start_on_sunday: bool) -> Self {
        Self { zone: TimeZone::get(zone).unwrap(), weeks_start_on_sunday }
    }

    fn offset(&self, at: i64) -> i64 {
        i64::from(self.zone.to_offset(instant(at.div_euclid(SECOND) * SECOND)).seconds()) * SECOND
    }

    pub fn wall(&self, at: i64) -> i64 {
        at + self.offset(at)
    }

    /// PostgreSQL reads a skipped time by the offset before the gap, and a repeated one by the
    /// offset after the change. Either is the later of the two instants that it might mean.
    pub fn resolve(&self, wall: i64) -> i64 {
        let within_second = wall.rem_euclid(SECOND);
        let ambiguous = self.zone.to_ambiguous_timestamp(civil(wall - within_second));
        ambiguous.later().unwrap().as_microsecond() + within_second
    }

    /// Moves a date or a timestamp forward by `span`, or back if `sign` is -1.
    pub fn step(&self, time: &Value, span: Span, sign: i64) -> Value {
        let step_date = |days: i64| match span {
            Span::Hours(_) => panic!("a date has no hours"),
            Span::Days(count) => days + sign * count,
            Span::Weeks(count) => days + sign * count * 7,
            Span::Months(count) => add_months(days, sign * count),
        };
        match (time, span) {
            (&Value::Date(days), _) => Value::Date(step_date(days)),
            (&Value::Timestamp(at), Span::Hours(hours)) => {
                Value::Timestamp(at + sign * hours * HOUR)
            }
            (&Value::Timestamp(at), _) => {
                let wall = self.wall(at);
                Value::Timestamp(
                    self.resolve(step_date(wall.div_euclid(DAY)) * DAY + wall.rem_euclid(DAY)),
                )
            }
            _ => panic!("{time:?} is no time"),
        }
    }

    /// The start of the bucket that holds a date or a timestamp, and the start of the next.
    pub fn bucket(&self, time: &Value, width: Width) -> (Value, Value) {
        let timestamps = |start, end| (Value::Timestamp(start), Value::Timestamp(end));
        match (time, width) {
            (&Value::Date(days), _) => {
                let (start, end) = self.dates_around(days, width);
                (Value::Date(start), Value::Date(end))
            }
            (&Value::Timestamp(at), Width::Micros(width)) => {
                timestamps(self.run_start(at, width), self.run_end(at, width))
            }
            (&Value::Timestamp(at), _) => {
                let dates = self.dates_around(self.wall(at).div_euclid(DAY), width);
                // A clock set back across midnight reopens the bucket, until midnight comes again.
                let end = Some(self.first_instant(dates.1)).filter(|end| *end > at);
                timestamps(self.first_instant(dates.0), end.unwrap_or(self.resolve(dates.1 * DAY)))
            }
            _ => panic!("{time:?} is no time"),
        }
    }

    fn dates_around(&self, days: i64, width: Width) -> (i64, i64) {
        let every = |count: i64, origin: i64| {
            let start = days - (days - origin).rem_euclid(count);
            (start, start + count)
        };
        match width {
            Width::Micros(_) => panic!("a date has no hours"),
            Width::Days(count) => every(count, ORIGIN),
            Width::Week => every(7, ORIGIN - i64::from(self.weeks_start_on_sunday)),
            Width::Months(count) => {
                let day = civil_date(days);
                let months = (i64::from(day.year()) - 2000) * 12 + i64::from(day.month()) - 1;
                let start =
                    add_months(days_of(date(2000, 1, 1)), months - months.rem_euclid(count));
                (start, add_months(start, count))
            }
        }
    }

    /// When the clock first reads that date or a later one.
    pub fn first_instant(&self, days: i64) -> i64 {
        let midnight = self.zone.to_ambiguous_timestamp(civil(days * DAY));
        let earlier = midnight.earlier().unwrap().as_microsecond();
        if self.wall(earlier) == days * DAY {
            return earlier;
        }
        self.change_between(earlier, midnight.later().unwrap().as_microsecond()).unwrap()
    }

    fn past_floor(&self, at: i64, width: i64) -> i64 {
        (self.wall(at) - ORIGIN * DAY).rem_euclid(width)
    }

    /// A short bucket starts where the clock reads a multiple of the width, or its floor changes.
    fn starts_run(&self, at: i64, width: i64) -> bool {
        let floor = |at| self.wall(at) - self.past_floor(at, width);
        self.past_floor(at, width) == 0 || floor(at) != floor(at - 1)
    }

    fn run_start(&self, at: i64, width: i64) -> i64 {
        let on_a_steady_clock = at - self.past_floor(at, width);
        match self.change_between(on_a_steady_clock, at) {
            None => on_a_steady_clock,
            Some(change) if self.starts_run(change, width) => change,
            Some(change) => self.run_start(change - 1, width),
        }
    }

    fn run_end(&self, at: i64, width: i64) -> i64 {
        let on_a_steady_clock = at - self.past_floor(at, width) + width;
        match self.change_between(at, on_a_steady_clock) {
            None => on_a_steady_clock,
            Some(change) if self.starts_run(change, width) => change,
            Some(change) => self.run_end(change, width),
        }
    }

    /// The first instant of a new offset in `(before, after]`, by bisection.
    fn change_between(&self, mut before: i64, mut after: i64) -> Option<i64> {
        if self.offset(before) == self.offset(after) {
            return None;
        }
        while after - before > 1 {
            let middle = before.midpoint(after);
            if self.offset(middle) == self.offset(before) {
                before = middle;
            } else {
                after = middle;
            }
        }
        Some(after)
    }
}
