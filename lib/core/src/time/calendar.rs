//! Between counts of days and the Gregorian calendar.

use jiff::SignedDuration;
use jiff::civil::Date;

const EPOCH: Date = Date::constant(1970, 1, 1);
const DAY_SECONDS: i64 = 86_400;

/// The calendar, weekdays included, repeats every 400 years.
pub(super) const CYCLE_DAYS: i64 = 146_097;
const CYCLE_YEARS: i64 = 400;

pub fn days_of(date: Date) -> i32 {
    (date.duration_since(EPOCH).as_secs() / DAY_SECONDS) as i32
}

/// `None` unless there is such a date in the years 1 to 9999.
pub fn date_of_parts(year: i64, month: i64, day: i64) -> Option<i64> {
    let date = Date::new(year.try_into().ok()?, month.try_into().ok()?, day.try_into().ok()?);
    date.ok().filter(|_| year > 0).map(|date| days_of(date).into())
}

/// A date with this day's month, day and weekday, and the years to add to it to get this day.
/// Unlike jiff's own dates this has no ends, and a local time or a bucket can pass those.
pub fn civil_date(days: i64) -> (Date, i64) {
    let within = SignedDuration::from_secs(days.rem_euclid(CYCLE_DAYS) * DAY_SECONDS);
    (EPOCH.saturating_add(within), days.div_euclid(CYCLE_DAYS) * CYCLE_YEARS)
}

/// The day's month, counted from January of the year 0, and its day of that month, from 0.
pub(super) fn month_and_day(days: i64) -> (i64, i64) {
    let (date, years) = civil_date(days);
    let year = i64::from(date.year()) + years;
    (year * 12 + i64::from(date.month()) - 1, i64::from(date.day()) - 1)
}

/// The first day of a month that is counted from January of the year 0.
pub(super) fn first_day_of(month: i64) -> i64 {
    let year = month.div_euclid(12);
    let within = year.rem_euclid(CYCLE_YEARS) as i16;
    let date = Date::constant(within, month.rem_euclid(12) as i8 + 1, 1);
    i64::from(days_of(date)) + year.div_euclid(CYCLE_YEARS) * CYCLE_DAYS
}
