//! When rows expire, and whether a clock can be trusted to say so.
//!
//! A clock that has jumped ahead looks just like a long time in which nothing ran. So expiry
//! follows a clock only in small steps. The log has the time that expiry last accepted, and a
//! server moves that on as time passes. After a long gap, expiry waits for a person to run
//! `expire`. Loads since the gap don't close it, since the same clock dated them.

use std::ops::Range;

use quadrat_core::time::{DAY_MICROS, HOUR_MICROS, Interval, Zone};

use crate::format::Change;
use crate::log::now_micros;
use crate::{Removal, Table, rows_by_tag};

/// Rows may outlast their expiry by this share of it, so that no file is rewritten for a few.
const OVERDUE_SHARE: i64 = 10;
const MAX_OVERDUE_MICROS: i64 = DAY_MICROS;
/// A gap may be as long as the table keeps rows, but within these. The longer allows for a long
/// weekend.
const MIN_GAP_MICROS: i64 = HOUR_MICROS;
const MAX_GAP_MICROS: i64 = 5 * DAY_MICROS;
/// How often the time is accepted within the longest gap, even if no row expires.
const STEPS_PER_GAP: i64 = 5;

/// What a table's expiry calls for.
pub enum Expiry {
    Nothing,
    Due(Removal),
    /// Rows are overdue, but the clock may have jumped. It says so, and how to go on.
    OnHold(String),
}

/// Earlier rows have expired. `None` if that is before the calendar begins.
pub fn cutoff(expiry: Interval, now_micros: i64) -> Option<i64> {
    expiry.negated().add_to(now_micros, &Zone::utc())
}

fn longest_gap(expiry_micros: i64) -> i64 {
    expiry_micros.clamp(MIN_GAP_MICROS, MAX_GAP_MICROS)
}

impl Table {
    pub(crate) fn expiry_interval(&self) -> Option<Interval> {
        self.expiry.as_ref()?.parse().ok()
    }

    pub fn expiry_now(&self) -> Expiry {
        self.expiry_at(now_micros())
    }

    /// Why expiry is on hold, if it is.
    pub fn expiry_hold(&self) -> Option<String> {
        if let Expiry::OnHold(why) = self.expiry_now() { Some(why) } else { None }
    }

    pub(crate) fn expiry_at(&self, now: i64) -> Expiry {
        let Some(span) = self.expiry_interval() else { return Expiry::Nothing };
        let Some(cutoff) = cutoff(span, now) else { return Expiry::Nothing };
        let overdue =
            self.time_of(cutoff - ((now - cutoff) / OVERDUE_SHARE).min(MAX_OVERDUE_MICROS));
        let is_overdue = self.time_range().is_some_and(|times| *times.start() < overdue);
        let longest = longest_gap(now - cutoff);
        let lately = now - longest / STEPS_PER_GAP;
        let accepts_time = match self.accepted_micros {
            Some(accepted) => accepted <= lately,
            // While loads show that time passes, the table stays open to the release before.
            None => !self.loads.iter().any(|load| (lately..=now).contains(&load.committed_micros)),
        };

        match self.gap_before(now, longest) {
            None if is_overdue || accepts_time => {
                Expiry::Due(Removal::Expired { now_micros: now, accepts_time })
            }
            Some(gap) if is_overdue => {
                let (name, zone) = (&self.name, Zone::utc());
                let (from, to) = (zone.format(gap.start), zone.format(gap.end));
                Expiry::OnHold(format!(
                    "expiry of `{name}` is on hold: the table saw no load and no expiry from {from} \
                     to {to}, so a clock may have jumped. If that time has really passed, run \
                     `quadrat expire {name} --after '{span}'`"
                ))
            }
            _ => Expiry::Nothing,
        }
    }

    /// What must be committed with the loss of some loads' dates, so that it neither makes a gap nor
    /// hides one.
    pub(crate) fn before_dates_are_lost(&self, now: i64) -> Option<Change> {
        let cutoff = cutoff(self.expiry_interval()?, now)?;
        let start =
            self.accepted_micros.or_else(|| self.oldest_rows_loaded_micros()).unwrap_or(now);
        let has_gap = self.gap_before(now, longest_gap(now - cutoff)).is_some();
        Some(Change::AcceptTime { committed_micros: if has_gap { start } else { start.max(now) } })
    }

    /// The first stretch of over `longest` without a load, since the time was last accepted.
    fn gap_before(&self, now: i64, longest: i64) -> Option<Range<i64>> {
        let start = self.accepted_micros.or_else(|| self.oldest_rows_loaded_micros())?;
        if now - start <= longest {
            return None;
        }
        let loaded = self.loads.iter().map(|load| load.committed_micros);
        let mut times = Vec::from_iter(loaded.filter(|time| (start..now).contains(time)));
        times.extend([start, now]);
        times.sort_unstable();
        times.windows(2).map(|pair| pair[0]..pair[1]).find(|gap| gap.end - gap.start > longest)
    }

    /// Format 1 accepts no time, so its gaps count from the oldest load that still has rows.
    fn oldest_rows_loaded_micros(&self) -> Option<i64> {
        let rows = rows_by_tag(self.files.iter().map(|file| &**file));
        let left = self.loads.iter().filter(|load| rows.contains_key(&load.tag));
        left.map(|load| load.committed_micros).min()
    }
}
