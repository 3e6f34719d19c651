//! Periods: which spans of time each row's measures cover, where that is not just its bucket.
//!
//! The range comes from WHERE, and is cut into buckets. Each bucket has one period per frame. The
//! shards get the distinct periods in place of the range and the bucket key, and so read each row
//! once however many measures count it. Times here are in the time column's unit.

use std::collections::HashMap;
use std::ops::Range;

use quadrat_core::expr::{Comparison, Expr, Function, Node};
use quadrat_core::scan::Scan;
use quadrat_core::time::{Bucket, DAY_MICROS, WeekStart, Zone, format_date};
use quadrat_core::{Column, DataType, Result, Value, invalid};

use super::cycles::is_cyclic;
use super::frames::Frame;
use super::{EventRun, EventTimes, TableFacts};
use crate::aggregates::is_not_null;

/// The limit on buckets times distinct frames.
const MAX_PERIODS: usize = 250_000;
/// Months differ in length and clocks change, so a period may move this much further than its row.
const MAX_DRIFT_DAYS: i64 = 5;

/// The buckets that can have rows.
#[derive(Debug)]
pub struct Calendar {
    /// The bucket's position among the query's keys. The scan's keys lack it.
    pub key: Option<usize>,
    /// Whether a group that has a row in one bucket has one in all.
    pub fills_gaps: bool,
    /// Whether WHERE has conditions on time that the range, and so the buckets, know nothing of.
    pub outruns_filter: bool,
    /// One for each open end of the range that leaves out strays.
    pub warnings: Vec<String>,
    /// How many of the plan's frames, from the first, have their events read.
    pub read_frames: usize,
    pub buckets: Vec<CalendarBucket>,
}

/// One bucket, or the whole range in a query without one.
#[derive(Debug)]
pub struct CalendarBucket {
    pub key: Value,
    /// One for each frame.
    pub periods: Vec<Period>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Period {
    /// A position in the scan's periods, unless no event can lie in this one.
    pub scanned: Option<usize>,
    pub coverage: Coverage,
}

/// How much of an earlier period comes after the table's first event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Coverage {
    Whole,
    Part,
    Nothing,
}

/// What WHERE says of the range.
#[derive(Clone, Copy)]
struct Bounds {
    start: Option<i64>,
    end: Option<i64>,
    has_null: bool,
}

/// The table's time column.
pub struct Timeline<'a> {
    pub position: usize,
    pub column: &'a Column,
    pub events: Option<EventTimes>,
    pub zone: &'a Zone,
}

impl<'a> Timeline<'a> {
    /// `None` if the table has no time column.
    pub fn of(facts: &TableFacts<'a>, zone: &'a Zone) -> Option<Self> {
        let position = facts.schema.time?;
        let column = &facts.schema.columns[position];
        Some(Self { position, column, events: facts.events.clone(), zone })
    }

    /// Swaps the range and the bucket key of `scan` for the periods of the first `read` frames.
    pub fn calendar(
        &self,
        scan: &mut Scan,
        frames: &[Frame],
        read: usize,
        fills_gaps: bool,
    ) -> Result<Calendar> {
        let taker = frames.iter().find_map(|frame| frame.function()).unwrap_or("fill_gaps");
        let bounds = self.take_bounds(&mut scan.conditions);
        let range = self.range_of(bounds);
        let name = &self.column.name;
        let outruns_filter = !scan.conditions.iter().all(|it| is_cyclic(it, self.position, frames));
        if outruns_filter && let Some(taker) = frames.iter().find_map(|frame| frame.looks_back()) {
            return Err(invalid!(
                "with {taker}, WHERE can only compare the time column `{name}`, its date or its bucket with \
                 constants (<, <=, =, >=, > or BETWEEN), joined by AND, or test a field that comes round again, \
                 such as the hour or the weekday"
            ));
        }
        let bucket = self.take_bucket(&mut scan.keys, frames, taker)?;
        let mut periods = Periods::default();
        let mut buckets = Vec::new();
        if let Some((_, bucket, key_type)) = bucket {
            // No frame looks ahead, so no bucket before the first event's has rows of its own.
            let first = self.events.as_ref().and_then(|events| events.next_from(i64::MIN));
            let mut time =
                range.start.max(if fills_gaps { i64::MIN } else { first.unwrap_or(range.end) });
            while time < range.end {
                if (buckets.len() + 1) * frames.len() > MAX_PERIODS {
                    return Err(invalid!(
                        "{taker} would take more than {MAX_PERIODS} periods; use a shorter range or a longer bucket"
                    ));
                }
                let whole = self.bucket_at(bucket, time);
                let own = whole.start.max(range.start)..whole.end.min(range.end);
                let spans = self.spans(frames, &own, range.start, Some(bucket))?;
                let skipped = if fills_gaps { Some(0) } else { self.time_without_rows(&spans) };
                let Some(skipped) = skipped else { break };
                let key = self.key(whole.start, key_type);
                buckets.push(CalendarBucket {
                    key,
                    periods: self.periods(spans, frames, read, &mut periods),
                });
                time = whole.end + skipped;
            }
        } else {
            let window = frames.iter().find_map(|frame| frame.reach.function());
            if let Some(taker) = window.or(fills_gaps.then_some("fill_gaps")) {
                return Err(invalid!(
                    "{taker} needs a bucket in GROUP BY, such as date_trunc('day', {name})"
                ));
            }
            let spans = self.spans(frames, &range, range.start, None)?;
            let periods = self.periods(spans, frames, read, &mut periods);
            buckets.push(CalendarBucket { key: Value::Null, periods });
        }
        scan.periods = Some(periods.list);
        Ok(Calendar {
            key: bucket.map(|(key, ..)| key),
            fills_gaps,
            outruns_filter,
            warnings: self.stray_warnings(bounds),
            read_frames: read,
            buckets,
        })
    }

    /// How long the buckets that follow one with these periods are sure to have no rows. `None` if
    /// none has any. Strays may lie thousands of years from the rest.
    fn time_without_rows(&self, spans: &[Range<i64>]) -> Option<i64> {
        let events = self.events.as_ref()?;
        // A clock change or a short month can take a later bucket's period up to a day back.
        let wait = |span: &Range<i64>| Some(events.next_from(span.start - self.day())? - span.end);
        let least = spans.iter().filter_map(wait).min()?;
        Some((least - MAX_DRIFT_DAYS * self.day()).max(0))
    }

    fn stray_warnings(&self, bounds: Bounds) -> Vec<String> {
        let Some(EventTimes { usual, early, late }) = &self.events else { return Vec::new() };
        let counted = |strays: &[EventRun]| match EventRun::rows_of(strays) {
            1 => "1 event that is".to_owned(),
            rows => format!("{rows} events that are"),
        };
        let (name, mut warnings) = (&self.column.name, Vec::new());
        if bounds.start.is_none() && !early.is_empty() {
            warnings.push(format!(
                "the range starts at {}, and leaves out {} years before the rest; \
                 to count those times, give `{name}` a start in WHERE",
                self.format(*usual.start()),
                counted(early)
            ));
        }
        if bounds.end.is_none() && !late.is_empty() {
            warnings.push(format!(
                "the range ends at {}, and leaves out {} over a day ahead of now; \
                 to count those times, give `{name}` an end in WHERE",
                self.format(*usual.end()),
                counted(late)
            ));
        }
        warnings
    }

    /// Makes a scan without periods leave out the rows that one with periods would: those without a
    /// time, and the strays beyond an open end.
    pub fn keep_to_range(&self, conditions: &mut Vec<Expr>) {
        let (bounds, data_type) =
            (self.take_bounds(&mut conditions.clone()), self.column.data_type);
        let time = Expr::column(self.position, data_type);
        let compare = |comparison, end: i64| {
            let end = Expr::literal(Value::from_i64(data_type, end), data_type);
            Expr::call(Function::Compare(comparison), vec![time.clone(), end], DataType::Boolean)
        };
        if let Some(EventTimes { usual, early, late }) = &self.events {
            if bounds.start.is_none() && !early.is_empty() {
                conditions.push(compare(Comparison::GreaterOrEqual, *usual.start()));
            }
            if bounds.end.is_none() && !late.is_empty() {
                conditions.push(compare(Comparison::LessOrEqual, *usual.end()));
            }
        }
        conditions.push(is_not_null(time));
    }

    /// The range that `conditions` ask for.
    pub fn range(&self, conditions: &[Expr]) -> Range<i64> {
        self.range_of(self.take_bounds(&mut conditions.to_vec()))
    }

    fn range_of(&self, Bounds { start, end, has_null }: Bounds) -> Range<i64> {
        let start = start.or(self.events.as_ref().map(|events| *events.usual.start()));
        let end = end.or(self.events.as_ref().map(|events| events.usual.end() + 1));
        let start = start.or(end).unwrap_or(0);
        // A comparison with NULL holds for no row.
        start..end.filter(|_| !has_null).map_or(start, |end| end.max(start))
    }

    /// Takes the comparisons that make the range out of `conditions`.
    fn take_bounds(&self, conditions: &mut Vec<Expr>) -> Bounds {
        let (mut start, mut end, mut has_null) = (None::<i64>, None::<i64>, false);
        let time = Expr::column(self.position, self.column.data_type);
        conditions.retain(|condition| {
            if let Some(range) = condition.range_of(&time, self.zone) {
                start = start.max(Some(range.start).filter(|it| *it > i64::MIN));
                end = end.into_iter().chain(Some(range.end).filter(|it| *it < i64::MAX)).min();
                return false;
            }
            let is_with_null = condition.comparison().is_some_and(|(subject, _, value)| {
                value.is_null() && subject.columns() == [self.position]
            });
            has_null |= is_with_null;
            !is_with_null
        });
        Bounds { start, end, has_null }
    }

    /// The bucket among `keys`, with its position and type.
    fn take_bucket(
        &self,
        keys: &mut Vec<Expr>,
        frames: &[Frame],
        taker: &str,
    ) -> Result<Option<(usize, Bucket, DataType)>> {
        let names_times = |key: &Expr| !is_cyclic(key, self.position, frames);
        let Some(position) = keys.iter().position(names_times) else {
            return Ok(None);
        };
        let key = keys.remove(position);
        match self.bucket_of(&key) {
            Some(bucket) if !keys.iter().any(names_times) => {
                Ok(Some((position, bucket, key.data_type)))
            }
            _ => {
                let name = &self.column.name;
                Err(invalid!(
                    "with {taker}, only one key can use the time column `{name}`, and it must be a plain bucket, \
                     such as date_trunc('day', {name}); other expressions of that bucket can go in SELECT, and \
                     other keys can use a field that comes round again, such as the hour or the weekday"
                ))
            }
        }
    }

    pub fn bucket_of(&self, key: &Expr) -> Option<Bucket> {
        bucket_of(key, self.position)
    }

    pub fn format(&self, time: i64) -> String {
        if self.has_dates() { format_date(time as i32) } else { self.zone.format(time) }
    }

    pub fn has_dates(&self) -> bool {
        self.column.data_type == DataType::Date
    }

    fn day(&self) -> i64 {
        if self.has_dates() { 1 } else { DAY_MICROS }
    }

    fn bucket_at(&self, bucket: Bucket, time: i64) -> Range<i64> {
        if self.has_dates() {
            bucket.of_date(time as i32).into()..bucket.next_date(time as i32).into()
        } else {
            bucket.around(time, self.zone).start..bucket.next_start(time, self.zone)
        }
    }

    fn key(&self, start: i64, key_type: DataType) -> Value {
        if key_type == self.column.data_type {
            Value::from_i64(key_type, start)
        } else {
            Value::from_i64(key_type, self.zone.local(start).div_euclid(DAY_MICROS))
        }
    }

    fn periods(
        &self,
        spans: Vec<Range<i64>>,
        frames: &[Frame],
        read: usize,
        periods: &mut Periods,
    ) -> Vec<Period> {
        let period = |(at, (span, frame)): (usize, (Range<i64>, &Frame))| {
            let first = self.events.as_ref().map_or(i64::MAX, |events| events.first_for(&span));
            let coverage = if frame.looks_back().is_none() || span.start >= first {
                Coverage::Whole
            } else if span.end > first {
                Coverage::Part
            } else {
                Coverage::Nothing
            };
            let has_events = self.events.as_ref().is_some_and(|events| events.may_lie_in(&span));
            Period { scanned: (at < read && has_events).then(|| periods.position(span)), coverage }
        };
        spans.into_iter().zip(frames).enumerate().map(period).collect()
    }
}

/// The distinct periods, in the order first met.
#[derive(Default)]
struct Periods {
    list: Vec<Range<i64>>,
    positions: HashMap<Range<i64>, usize>,
}

impl Periods {
    fn position(&mut self, span: Range<i64>) -> usize {
        *self.positions.entry(span.clone()).or_insert_with(|| {
            self.list.push(span);
            self.list.len() - 1
        })
    }
}

/// The bucket that `key` is, if it is a plain one of the column `time`.
pub fn bucket_of(key: &Expr, time: usize) -> Option<Bucket> {
    let is_time = |expr: &Expr| expr.node == Node::Column(time);
    let is_day = match &key.node {
        Node::Call(Function::Bucket(bucket), of) if is_time(&of[0]) => return Some(*bucket),
        Node::Call(Function::Cast, of) => is_time(&of[0]),
        _ => is_time(key),
    };
    let day = Bucket::truncating("day", WeekStart::default()).ok();
    day.filter(|_| is_day && key.data_type == DataType::Date)
}
