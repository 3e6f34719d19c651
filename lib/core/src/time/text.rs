//! Dates and timestamps as ISO 8601 text, and intervals as PostgreSQL writes them.

use std::fmt::Write;

use jiff::civil::Time;
use jiff::fmt::temporal::Pieces;

use super::{
    DATES, DAY_MICROS, HOUR_MICROS, MINUTE_MICROS, SECOND_MICROS, TIMESTAMPS, Zone, civil_date,
    days_of,
};
use crate::{Result, invalid};

pub fn format_date(days: i32) -> String {
    let (date, years) = civil_date(days.into());
    format!("{:04}-{:02}-{:02}", i64::from(date.year()) + years, date.month(), date.day())
}

/// Such as `1 day 02:03:04.5`, where a day is 24 hours.
pub fn format_interval(micros: i64) -> String {
    let (days, time) = (micros / DAY_MICROS, (micros % DAY_MICROS).abs());
    let mut parts = Vec::new();
    if days != 0 {
        parts.push(format!("{days} day{}", if days == 1 { "" } else { "s" }));
    }
    if time != 0 || days == 0 {
        let (sign, hour) = (if micros < 0 { "-" } else { "" }, time / HOUR_MICROS);
        let (minute, second) = (time / MINUTE_MICROS % 60, time / SECOND_MICROS % 60);
        let fraction = format!(".{:06}", time % SECOND_MICROS);
        let fraction = fraction.trim_end_matches('0').trim_end_matches('.');
        parts.push(format!("{sign}{hour:02}:{minute:02}:{second:02}{fraction}"));
    }
    parts.join(" ")
}

/// Reads `2026-01-17`. A time of day is refused, not dropped.
pub fn parse_date(text: &str) -> Result<i32> {
    Pieces::parse(text.trim())
        .ok()
        .filter(|parsed| parsed.time().is_none() && parsed.time_zone_annotation().is_none())
        .map(|parsed| days_of(parsed.date()))
        .filter(|days| DATES.contains(days))
        .ok_or_else(|| invalid!("`{text}` is not a date; write it as 2026-01-17"))
}

impl Zone {
    /// RFC 3339, with this zone's offset.
    pub fn format(&self, instant: i64) -> String {
        // RFC 3339 has no seconds in an offset. Rounding up keeps a day's start on its date.
        let offset_minutes = -(-self.stretch(instant).offset).div_euclid(MINUTE_MICROS);
        let local = instant + offset_minutes * MINUTE_MICROS;
        let time = local.rem_euclid(DAY_MICROS);
        let mut text = format_date(local.div_euclid(DAY_MICROS) as i32);
        let (hour, minute) = (time / HOUR_MICROS, time / MINUTE_MICROS % 60);
        _ = write!(text, "T{hour:02}:{minute:02}:{:02}", time / SECOND_MICROS % 60);
        match time % SECOND_MICROS {
            0 => {}
            micros if micros % 1000 == 0 => _ = write!(text, ".{:03}", micros / 1000),
            micros => _ = write!(text, ".{micros:06}"),
        }
        let sign = if offset_minutes < 0 { '-' } else { '+' };
        let minutes = offset_minutes.abs();
        _ = write!(text, "{sign}{:02}:{:02}", minutes / 60, minutes % 60);
        text
    }

    /// Reads ISO 8601: a date, with or without a time of day. Without an offset it is local.
    pub fn parse(&self, text: &str) -> Result<i64> {
        let refuse = |cause: &str| invalid!("`{text}` is not a timestamp; {cause}");
        let parsed = Pieces::parse(text.trim())
            .ok()
            .filter(|parsed| parsed.time_zone_annotation().is_none())
            .ok_or_else(|| refuse("write it as 2026-01-17 09:30:00, with or without an offset"))?;
        let time = parsed.time().unwrap_or(Time::midnight());
        if time.subsec_nanosecond() % 1000 != 0 {
            return Err(refuse("timestamps hold nothing finer than a microsecond"));
        }
        // jiff reads a leap second as the one before it, and PostgreSQL as the one after.
        let leap = if text.contains(":60") { SECOND_MICROS } else { 0 };
        let local = i64::from(days_of(parsed.date())) * DAY_MICROS
            + leap
            + time.duration_since(Time::midnight()).as_micros() as i64;
        let instant = match parsed.to_numeric_offset() {
            Some(offset) => local - i64::from(offset.seconds()) * SECOND_MICROS,
            None => self.instant(local),
        };
        if TIMESTAMPS.contains(&instant) {
            Ok(instant)
        } else {
            Err(refuse("the years are 1 to 9999"))
        }
    }
}
