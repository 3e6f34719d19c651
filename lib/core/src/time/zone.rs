//! A time zone as a list of transitions.
//!
//! The merge server resolves the name and sends the list, so shards need no zone database and
//! can't disagree about one.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use super::calendar::CYCLE_DAYS;
use super::{DAY_MICROS, SECOND_MICROS};
use crate::{Result, invalid};

const CYCLE_MICROS: i64 = CYCLE_DAYS * DAY_MICROS;
/// 2100-01-01. From here on a zone follows one yearly rule, so it repeats with the calendar.
const REPEATS_FROM: i64 = 47_482 * DAY_MICROS;
const LISTED_UNTIL: i64 = REPEATS_FROM + CYCLE_MICROS + 400 * DAY_MICROS;
/// More than any offset.
const REACH_MICROS: i64 = 2 * DAY_MICROS;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Zone {
    name: String,
    first_offset_seconds: i32,
    /// Ascending instants, each with the offset in seconds that starts there.
    transitions: Vec<(i64, i32)>,
}

/// Instants that share an offset.
#[derive(Clone, Copy)]
pub(super) struct Stretch {
    pub from: i64,
    pub until: i64,
    pub offset: i64,
}

impl Zone {
    pub fn utc() -> Self {
        Self { name: "UTC".into(), first_offset_seconds: 0, transitions: Vec::new() }
    }

    /// A zone of the IANA database, in any letter case.
    pub fn named(name: &str) -> Result<Self> {
        let known = TimeZone::get(name).ok().filter(|zone| !zone.is_unknown());
        let zone = known.ok_or_else(|| {
            invalid!("no time zone `{name}`; use a name such as `Europe/Paris` or `UTC`")
        })?;
        let transitions = zone
            .following(Timestamp::MIN)
            .map(|change| (change.timestamp().as_microsecond(), change.offset().seconds()))
            .take_while(|(instant, _)| *instant < LISTED_UNTIL)
            .collect();
        Ok(Self {
            name: zone.iana_name().unwrap_or(name).to_owned(),
            first_offset_seconds: zone.to_offset(Timestamp::MIN).seconds(),
            transitions,
        })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn memory_bytes(&self) -> usize {
        size_of_val(&self.transitions[..])
    }

    /// Whether its clocks never change.
    pub fn is_fixed(&self) -> bool {
        self.transitions.is_empty()
    }

    /// What the wall clock reads at `instant`.
    pub fn local(&self, instant: i64) -> i64 {
        instant + self.stretch(instant).offset
    }

    /// When the wall clock reads `local`. As in PostgreSQL, a skipped time takes the offset before
    /// the change, and a repeated time the offset after it.
    pub fn instant(&self, local: i64) -> i64 {
        let mut stretch = self.stretch(local + REACH_MICROS);
        while local - stretch.offset < stretch.from {
            stretch = self.stretch(stretch.from - 1);
        }
        local - stretch.offset
    }

    /// The first instant at which the wall clock reads `local` or later.
    pub fn first_instant(&self, local: i64) -> i64 {
        let mut stretch = self.stretch(local - REACH_MICROS);
        while local - stretch.offset >= stretch.until {
            stretch = self.stretch(stretch.until);
        }
        stretch.from.max(local - stretch.offset)
    }

    /// The offset from one instant to another, in either order, unless the clock is changed between.
    pub fn offset_between(&self, one: i64, other: i64) -> Option<i64> {
        let stretch = self.stretch(one.min(other));
        (one.max(other) < stretch.until).then_some(stretch.offset)
    }

    pub(super) fn stretch(&self, instant: i64) -> Stretch {
        let folded_by = (instant - REPEATS_FROM).max(0) / CYCLE_MICROS * CYCLE_MICROS;
        let next = self.transitions.partition_point(|(at, _)| *at <= instant - folded_by);
        let (from, offset_seconds) = match next.checked_sub(1) {
            Some(last) => self.transitions[last],
            None => (i64::MIN, self.first_offset_seconds),
        };
        Stretch {
            from: from + folded_by,
            until: self.transitions.get(next).map_or(i64::MAX, |(at, _)| at + folded_by),
            offset: i64::from(offset_seconds) * SECOND_MICROS,
        }
    }
}
