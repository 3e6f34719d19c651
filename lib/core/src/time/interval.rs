//! Spans of time. Months and days are calendar steps; hours and less are fixed.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::calendar::{first_day_of, month_and_day};
use super::{DATES, DAY_MICROS, HOUR_MICROS, MINUTE_MICROS, SECOND_MICROS, TIMESTAMPS, Zone};
use crate::{Error, Result, invalid};

/// No interval need be longer than the calendar, and none this short can overflow a sum.
const MAX_YEARS: i64 = 10_000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Interval {
    pub months: i32,
    pub days: i32,
    pub micros: i64,
}

impl Interval {
    /// One of the unit with this name: singular, plural or shortened.
    pub fn unit(name: &str) -> Option<Self> {
        let (months, days, micros) = match name.to_ascii_lowercase().as_str() {
            "microsecond" | "microseconds" | "us" => (0, 0, 1),
            "millisecond" | "milliseconds" | "ms" => (0, 0, 1000),
            "second" | "seconds" | "sec" | "secs" | "s" => (0, 0, SECOND_MICROS),
            "minute" | "minutes" | "min" | "mins" | "m" => (0, 0, MINUTE_MICROS),
            "hour" | "hours" | "hr" | "hrs" | "h" => (0, 0, HOUR_MICROS),
            "day" | "days" | "d" => (0, 1, 0),
            "week" | "weeks" | "w" => (0, 7, 0),
            "month" | "months" | "mon" | "mons" => (1, 0, 0),
            "quarter" | "quarters" => (3, 0, 0),
            "year" | "years" | "yr" | "yrs" | "y" => (12, 0, 0),
            _ => return None,
        };
        Some(Self { months, days, micros })
    }

    pub fn negated(self) -> Self {
        Self { months: -self.months, days: -self.days, micros: -self.micros }
    }

    /// As in PostgreSQL, a fraction of a month becomes days, 30 to the month, and a fraction of a day
    /// becomes time. `None` if a part is longer than the calendar.
    pub fn times(self, factor: f64) -> Option<Self> {
        const DAY_SECONDS: f64 = (DAY_MICROS / SECOND_MICROS) as f64;
        let to_millionths = |number: f64| (number * 1e6).round_ties_even() / 1e6;
        let [months, days] = [self.months, self.days].map(|part| f64::from(part) * factor);
        let more_days = to_millionths(months.fract() * 30.0);
        let seconds = to_millionths((days.fract() + more_days.fract()) * DAY_SECONDS);
        let days = days.trunc() + more_days.trunc() + (seconds / DAY_SECONDS).trunc();
        let micros = self.micros as f64 * factor + seconds % DAY_SECONDS * SECOND_MICROS as f64;
        let max_days = (MAX_YEARS * 366) as f64;
        let fits = months.abs() <= (MAX_YEARS * 12) as f64
            && days.abs() <= max_days
            && micros.abs() <= max_days * DAY_MICROS as f64;
        let micros = micros.round_ties_even() as i64;
        fits.then_some(Self { months: months as i32, days: days as i32, micros })
    }

    /// Its length as PostgreSQL compares intervals: a day is 24 hours, and a month 30 days.
    pub fn nominal_micros(self) -> i64 {
        (i64::from(self.months) * 30 + i64::from(self.days)) * DAY_MICROS + self.micros
    }

    /// At least the furthest that it moves any instant. A month may have 31 days, and a clock change
    /// may add up to a day.
    pub fn longest_micros(self, zone: &Zone) -> i64 {
        let most = || self.nominal_micros() + (i64::from(self.months) + 1) * DAY_MICROS;
        self.fixed_micros(zone).unwrap_or_else(most)
    }

    /// How far it moves every instant, if that is the same for all.
    pub fn fixed_micros(self, zone: &Zone) -> Option<i64> {
        (self.months == 0 && (self.days == 0 || zone.is_fixed())).then(|| self.nominal_micros())
    }

    /// Whether this can move a date.
    pub fn is_whole_days(self) -> bool {
        self.micros % DAY_MICROS == 0
    }

    /// Moves an instant by the months, then the days, then the rest, as PostgreSQL does.
    /// `None` outside the years 1 to 9999.
    pub fn add_to(self, mut instant: i64, zone: &Zone) -> Option<i64> {
        if self.months != 0 {
            let local = zone.local(instant);
            let day = add_months(local.div_euclid(DAY_MICROS), self.months);
            instant = zone.instant(day * DAY_MICROS + local.rem_euclid(DAY_MICROS));
        }
        if self.days != 0 {
            instant = zone.instant(zone.local(instant) + i64::from(self.days) * DAY_MICROS);
        }
        Some(instant + self.micros).filter(|moved| TIMESTAMPS.contains(moved))
    }

    /// Moves a date. `None` outside the years 1 to 9999, or if this is not whole days.
    pub fn add_to_date(self, days: i32) -> Option<i32> {
        let moved =
            add_months(days.into(), self.months) + i64::from(self.days) + self.micros / DAY_MICROS;
        i32::try_from(moved).ok().filter(|moved| self.is_whole_days() && DATES.contains(moved))
    }
}

/// A day that the month lacks becomes its last.
fn add_months(days: i64, months: i32) -> i64 {
    let (month, day) = month_and_day(days);
    let month = month + i64::from(months);
    (first_day_of(month) + day).min(first_day_of(month + 1) - 1)
}

impl fmt::Display for Interval {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let units = [(HOUR_MICROS, "hour"), (MINUTE_MICROS, "minute"), (SECOND_MICROS, "second")];
        let fits = units.into_iter().find(|(micros, _)| self.micros % micros == 0);
        let (micros, unit) = fits.unwrap_or((1, "microsecond"));
        let parts = [
            (self.months.into(), "month"),
            (self.days.into(), "day"),
            (self.micros / micros, unit),
        ];
        let parts = parts.into_iter().filter(|(amount, _)| *amount != 0).map(|(amount, unit)| {
            format!("{amount} {unit}{}", if amount.abs() == 1 { "" } else { "s" })
        });
        let text = parts.collect::<Vec<_>>().join(" ");
        f.write_str(if text.is_empty() { "0 seconds" } else { &text })
    }
}

/// Reads amounts and units, such as `1 week`, `30s` or `1 day -1.5 hours`.
impl FromStr for Interval {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let refuse = |cause: &str| invalid!("`{text}` is not an interval; {cause}");
        let (mut months, mut days, mut micros) = (0i128, 0i128, 0i128);
        let mut rest = text.trim();
        loop {
            let (amount, after) = split_while(rest, |c| c.is_ascii_digit() || "+-.".contains(c));
            let (unit, after) = split_while(after.trim_start(), char::is_alphabetic);
            let ((scaled, scale), unit) = decimal(amount)
                .zip(Self::unit(unit))
                .ok_or_else(|| refuse("write it as '1 week', '90 minutes' or '1 day 12 hours'"))?;
            let parts = [unit.months.into(), unit.days.into(), unit.micros];
            for (total, part) in [&mut months, &mut days, &mut micros].into_iter().zip(parts) {
                let product = scaled * i128::from(part);
                if product % scale != 0 {
                    return Err(refuse("write the fraction in a smaller unit"));
                }
                *total += product / scale;
            }
            let max_days = i128::from(MAX_YEARS * 366);
            if months.abs() > i128::from(MAX_YEARS * 12)
                || days.abs() > max_days
                || micros.abs() > max_days * i128::from(DAY_MICROS)
            {
                return Err(refuse("the limit is 10,000 years"));
            }
            rest = after.trim_start();
            if rest.is_empty() {
                return Ok(Self {
                    months: months as i32,
                    days: days as i32,
                    micros: micros as i64,
                });
            }
        }
    }
}

fn split_while(text: &str, keep: impl Fn(char) -> bool) -> (&str, &str) {
    text.split_at(text.find(|c| !keep(c)).unwrap_or(text.len()))
}

/// A decimal number as a fraction, so that nothing is rounded.
fn decimal(text: &str) -> Option<(i128, i128)> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let scaled: i64 = format!("{whole}{fraction}").parse().ok()?;
    let scale = 10i64.checked_pow(fraction.len().try_into().ok()?)?;
    fraction.bytes().all(|c| c.is_ascii_digit()).then_some((scaled.into(), scale.into()))
}
