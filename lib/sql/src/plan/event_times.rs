//! When a table's events happened, in the time column's unit.

use std::ops::{Range, RangeInclusive};

/// A wrong clock puts a few events far from the rest. They are *strays*: they count in the periods
/// that hold them, but don't say where the table starts or ends.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EventTimes {
    /// The first event and the last, apart from the strays.
    pub usual: RangeInclusive<i64>,
    /// The strays before those, in order.
    pub early: Vec<EventRun>,
    /// The strays after them, in order.
    pub late: Vec<EventRun>,
}

/// Some consecutive events.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct EventRun {
    pub first: i64,
    pub last: i64,
    pub rows: u64,
}

impl EventRun {
    pub fn rows_of(runs: &[Self]) -> u64 {
        runs.iter().map(|run| run.rows).sum()
    }
}

impl From<RangeInclusive<i64>> for EventTimes {
    fn from(usual: RangeInclusive<i64>) -> Self {
        Self { usual, early: Vec::new(), late: Vec::new() }
    }
}

impl EventTimes {
    /// The first time from `time` on at which there may be an event, stray or not.
    pub fn next_from(&self, time: i64) -> Option<i64> {
        let next_in = |runs: &[EventRun]| {
            runs.get(runs.partition_point(|run| run.last < time)).map(|run| run.first)
        };
        let usual = (time <= *self.usual.end()).then_some(*self.usual.start());
        next_in(&self.early).or(usual).or(next_in(&self.late)).map(|first| first.max(time))
    }

    pub fn may_lie_in(&self, period: &Range<i64>) -> bool {
        self.next_from(period.start).is_some_and(|next| next < period.end)
    }

    /// The table's first event, for a period. Only a period among the early strays goes by those.
    pub fn first_for(&self, period: &Range<i64>) -> i64 {
        let usual = *self.usual.start();
        let next = self.next_from(period.start).filter(|next| *next < usual.min(period.end));
        next.and(self.early.first()).map_or(usual, |run| run.first)
    }
}
