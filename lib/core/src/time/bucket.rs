//! Buckets of local time, as `date_trunc` and `time_bucket` cut them.
//!
//! A bucket of whole days or months starts at the first instant of its first local date, so a
//! 25-hour day is one bucket. A shorter one is a run of instants whose wall clock has the same
//! floor, split wherever the clock reads exactly that floor, so a repeated hour is two.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::calendar::{first_day_of, month_and_day};
use super::{DAY_MICROS, Interval, SECOND_MICROS, Zone};
use crate::{Error, Result, invalid};

/// Monday 2000-01-03.
const ORIGIN_DAYS: i64 = 10_959;
const ORIGIN_MONTHS: i64 = 2000 * 12;

/// The day on which weeks start, as days before Monday.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct WeekStart(u8);

const DAYS_BACKWARDS: [&str; 7] =
    ["monday", "sunday", "saturday", "friday", "thursday", "wednesday", "tuesday"];

impl WeekStart {
    pub fn name(self) -> &'static str {
        DAYS_BACKWARDS[usize::from(self.0)]
    }
}

impl FromStr for WeekStart {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let found = DAYS_BACKWARDS.iter().position(|day| day.eq_ignore_ascii_case(name));
        found
            .map(|days| Self(days as u8))
            .ok_or_else(|| invalid!("`{name}` is not a day of the week; try 'monday' or 'sunday'"))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Bucket {
    Micros(i64),
    Days { count: i64, origin: i64 },
    Months(i64),
}

/// The bucket of some instant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    pub start: i64,
    /// Every instant from that one until this is in the same bucket. At a clock change the
    /// bucket may go on: [`Bucket::next_start`] gives its end.
    pub until: i64,
}

impl Bucket {
    /// The bucket of `date_trunc(unit, ...)`.
    pub fn truncating(unit: &str, week_start: WeekStart) -> Result<Self> {
        let known = Interval::unit(unit).filter(|one| !(1..SECOND_MICROS).contains(&one.micros));
        let width = known.ok_or_else(|| {
            invalid!(
                "no unit `{unit}`; the units are second, minute, hour, day, week, month, \
                 quarter and year"
            )
        })?;
        Self::every(width, week_start)
    }

    /// The bucket of `time_bucket(width, ...)`.
    pub fn every(width: Interval, week_start: WeekStart) -> Result<Self> {
        let micros = i64::from(width.days) * DAY_MICROS + width.micros;
        match (i64::from(width.months), micros) {
            (months @ 1.., 0) => Ok(Self::Months(months)),
            (0, 1..) if micros % DAY_MICROS == 0 => {
                let count = micros / DAY_MICROS;
                let before = if count % 7 == 0 { week_start.0.into() } else { 0 };
                Ok(Self::Days { count, origin: ORIGIN_DAYS - before })
            }
            (0, 1..) => Ok(Self::Micros(micros)),
            (1.., _) => Err(invalid!("a bucket's width can't mix months with shorter units")),
            _ => Err(invalid!("a bucket's width must be above zero")),
        }
    }

    /// Whether this can cut dates.
    pub fn is_whole_days(self) -> bool {
        !matches!(self, Self::Micros(_))
    }

    pub fn is_day_or_less(self) -> bool {
        matches!(self, Self::Micros(..=DAY_MICROS) | Self::Days { count: 1, .. })
    }

    /// A bucket ends only where the wall clock reads a multiple of this, or is changed.
    pub fn step_micros(self) -> i64 {
        match self {
            Self::Micros(width) if DAY_MICROS % width == 0 => width,
            Self::Micros(_) => 1,
            _ => DAY_MICROS,
        }
    }

    /// The first day of the bucket that holds `days`.
    pub fn of_date(self, days: i32) -> i32 {
        (self.local_ends(i64::from(days) * DAY_MICROS).0 / DAY_MICROS) as i32
    }

    /// The first day of the bucket after the one that holds `days`.
    pub fn next_date(self, days: i32) -> i32 {
        (self.local_ends(i64::from(days) * DAY_MICROS).1 / DAY_MICROS) as i32
    }

    pub fn around(self, instant: i64, zone: &Zone) -> Span {
        let mut stretch = zone.stretch(instant);
        let (floor, ceiling) = self.local_ends(instant + stretch.offset);
        let until = stretch.until.min(ceiling - stretch.offset);
        if self.is_whole_days() {
            return Span { start: zone.first_instant(floor), until };
        }
        while floor - stretch.offset < stretch.from {
            let before = zone.stretch(stretch.from - 1);
            if self.local_ends(stretch.from - 1 + before.offset).0 != floor {
                return Span { start: stretch.from, until };
            }
            stretch = before;
        }
        Span { start: floor - stretch.offset, until }
    }

    /// The start of the bucket after the one that holds `instant`.
    pub fn next_start(self, instant: i64, zone: &Zone) -> i64 {
        let Span { start, mut until } = self.around(instant, zone);
        loop {
            let next = self.around(until, zone);
            if next.start > start {
                return until;
            }
            until = next.until;
        }
    }

    /// How many buckets start after the one day and up to the other. Negative if `to` is earlier.
    pub fn count_between_dates(self, from: i64, to: i64) -> i64 {
        let number = |days: i64| match self {
            Self::Micros(width) => (days * DAY_MICROS).div_euclid(width),
            Self::Days { count, origin } => (days - origin).div_euclid(count),
            Self::Months(count) => (month_and_day(days).0 - ORIGIN_MONTHS).div_euclid(count),
        };
        number(to) - number(from)
    }

    /// The same for instants.
    pub fn count_between(self, from: i64, to: i64, zone: &Zone) -> i64 {
        let Self::Micros(width) = self else {
            let [from, to] = [from, to].map(|it| zone.local(it).div_euclid(DAY_MICROS));
            return self.count_between_dates(from, to);
        };
        let apart = self.around(to, zone).start - self.around(from, zone).start;
        // A clock change of half an hour makes one bucket that much longer or shorter.
        let ([early, late], whole) = ([from.min(to), from.max(to)], apart.abs() / width);
        let went_ahead = zone.local(late) - late > zone.local(early) - early;
        apart.signum() * (whole + i64::from(apart % width != 0 && went_ahead))
    }

    /// The local times at which the bucket that holds `local` starts and ends.
    fn local_ends(self, local: i64) -> (i64, i64) {
        let fixed = |width: i64, origin_days: i64| {
            let floor = local - (local - origin_days * DAY_MICROS).rem_euclid(width);
            (floor, floor + width)
        };
        match self {
            Self::Micros(width) => fixed(width, ORIGIN_DAYS),
            Self::Days { count, origin } => fixed(count * DAY_MICROS, origin),
            Self::Months(count) => {
                let (month, _) = month_and_day(local.div_euclid(DAY_MICROS));
                let first = month - (month - ORIGIN_MONTHS).rem_euclid(count);
                (first_day_of(first) * DAY_MICROS, first_day_of(first + count) * DAY_MICROS)
            }
        }
    }
}
