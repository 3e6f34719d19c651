//! Telling the events of a wrong clock from the rest.
//!
//! An event is a stray if it is over a day ahead of now, unless all are. So are the events before
//! a long silence, if they are few. The log knows each file's first and last time, which shows that
//! most tables have no strays. Only the others are scanned, and only where strays could be.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::sync::Arc;

use parking_lot::Mutex;
use quadrat_core::time::DAY_MICROS;
use quadrat_core::{DataType, Result};
use quadrat_sql::plan::{EventRun, EventTimes};
use quadrat_store::{DataFile, Table};
use uuid::Uuid;

/// Five years. A silence must be longer than this, and than the time from its end to the last event.
const MIN_SILENCE_DAYS: i64 = 1826;
/// At most one row in this many is an early stray.
const ROWS_PER_STRAY: u64 = 3;

/// The latest stray check of each table that needed one, by the table's name.
#[derive(Default)]
pub struct StrayChecks(pub(super) Mutex<HashMap<String, Arc<StrayCheck>>>);

/// What was found at one version.
pub struct StrayCheck {
    pub times: EventTimes,
    pub(super) commit: Uuid,
    /// The early years, if they were read. New events are recent, so the next version can often
    /// use these again.
    history: Option<History>,
}

#[derive(Clone)]
struct History {
    times: RangeInclusive<i64>,
    /// Those that may have rows at these times.
    files: Vec<Arc<DataFile>>,
    years: Vec<EventRun>,
}

impl StrayChecks {
    /// `None` if it takes a stray check to tell, or if the table has no times.
    pub fn known(&self, table: &Table, now: i64) -> Option<EventTimes> {
        let (first, last) = table.time_range()?.into_inner();
        let horizon = horizon(table, now);
        if !(first..last).contains(&horizon) && last - first <= MIN_SILENCE_DAYS * day(table) {
            return Some((first..=last).into());
        }
        let check = self.latest(table).filter(|check| check.commit == table.commit)?;
        // The horizon moves with the clock.
        let is_ahead = |time: i64| first <= horizon && horizon < time;
        let EventTimes { usual, late, .. } = &check.times;
        let holds = !is_ahead(*usual.end()) && late.first().is_none_or(|run| is_ahead(run.first));
        holds.then(|| check.times.clone())
    }

    /// `read_years` gives a run for each year that has events in a range, in order. The result is
    /// `None` if the table has no times.
    pub async fn take<F: Future<Output = Result<Vec<EventRun>>>>(
        &self,
        table: &Table,
        now: i64,
        read_years: impl Fn(RangeInclusive<i64>) -> F,
    ) -> Result<Option<StrayCheck>> {
        let Some(all) = table.time_range() else { return Ok(None) };
        let ((mut first, mut last), horizon) = (all.into_inner(), horizon(table, now));
        // Each file's first and last time are those of real events, though not counted ones.
        let ends = table.files.iter().filter_map(|file| file.time_range.clone());
        let mut ends = Vec::from_iter(ends.flat_map(|times| [*times.start(), *times.end()]));

        let mut late = Vec::new();
        if (first..last).contains(&horizon) {
            late = read_years(horizon + 1..=last).await?;
            ends.retain(|end| *end <= horizon);
            let known = ends.iter().copied().fold(first, i64::max);
            last = read_years(known..=horizon).await?.last().map_or(known, |run| run.last);
            ends.push(last);
        }

        let mut runs =
            Vec::from_iter(ends.iter().map(|&at| EventRun { first: at, last: at, rows: 0 }));
        let (mut early, mut history) = (Vec::new(), None);
        if let Some(resumed) = after_silence(&mut runs, last, 0, day(table)) {
            let (times, files) = (first..=resumed, files_until(table, resumed));
            let kept = self.latest(table).and_then(|check| check.history.clone());
            let years = match kept.filter(|it| it.times == times && it.files == files) {
                Some(kept) => kept.years,
                None => read_years(times.clone()).await?,
            };
            runs.extend(&years);
            let most_rows = table.rows().saturating_sub(EventRun::rows_of(&late)) / ROWS_PER_STRAY;
            first = after_silence(&mut runs, last, most_rows, day(table)).unwrap_or(first);
            early.extend(years.iter().filter(|year| year.last < first));
            history = Some(History { times, files, years });
        }
        let times = EventTimes { usual: first..=last, early, late };
        Ok(Some(StrayCheck { times, commit: table.commit, history }))
    }

    pub fn keep(&self, table: &Table, check: StrayCheck) {
        self.0.lock().insert(table.name.clone(), Arc::new(check));
    }

    fn latest(&self, table: &Table) -> Option<Arc<StrayCheck>> {
        self.0.lock().get(&table.name).cloned()
    }
}

/// The end of the last long silence that has at most `most_rows` before it.
fn after_silence(runs: &mut [EventRun], last: i64, most_rows: u64, day: i64) -> Option<i64> {
    runs.sort_unstable();
    let (mut reached, mut rows, mut found) = (runs.first()?.first, 0, None);
    for run in runs {
        if rows <= most_rows && run.first - reached > (MIN_SILENCE_DAYS * day).max(last - run.first)
        {
            found = Some(run.first);
        }
        (reached, rows) = (reached.max(run.last), rows + run.rows);
    }
    found
}

fn files_until(table: &Table, time: i64) -> Vec<Arc<DataFile>> {
    let has_begun = |times: &RangeInclusive<i64>| *times.start() <= time;
    table
        .files
        .iter()
        .filter(|file| file.time_range.as_ref().is_some_and(has_begun))
        .cloned()
        .collect()
}

/// A day, in the unit of the table's time column.
fn day(table: &Table) -> i64 {
    let time = table.schema.time.map(|position| table.schema.columns[position].data_type);
    if time == Some(DataType::Date) { 1 } else { DAY_MICROS }
}

/// The last time that is at most a day ahead.
fn horizon(table: &Table, now: i64) -> i64 {
    (now + DAY_MICROS).div_euclid(DAY_MICROS / day(table))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each run is one day, in days, with its rows.
    fn start_of(days: &[(i64, u64)]) -> Option<i64> {
        let run = |&(at, rows): &(i64, u64)| EventRun { first: at, last: at, rows };
        let mut runs = Vec::from_iter(days.iter().map(run));
        let last = days.iter().map(|(at, _)| *at).max().unwrap();
        let most_rows = EventRun::rows_of(&runs) / ROWS_PER_STRAY;
        after_silence(&mut runs, last, most_rows, 1)
    }

    #[test]
    fn a_silence_is_over_five_years_longer_than_the_rest_and_follows_few_rows() {
        assert_eq!(start_of(&[(1827, 2), (0, 1)]), Some(1827));
        assert_eq!(start_of(&[(1826, 2), (0, 1)]), None);
        assert_eq!(start_of(&[(0, 2), (9000, 3)]), None);
        assert_eq!(start_of(&[(0, 1), (2000, 4), (3000, 4), (4000, 4)]), None);
        assert_eq!(start_of(&[(9000, 9), (-700_000, 1), (0, 1), (9100, 9)]), Some(9000));
        assert_eq!(start_of(&[(-700_000, 1), (0, 9), (9000, 9)]), Some(0));
    }
}
