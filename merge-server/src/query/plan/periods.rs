//! Periods: which spans of time each row's measures cover, in a query with `time_offset`.
//!
//! The range comes from WHERE, and is cut into buckets. Each bucket has one period per offset. The
//! shards get the distinct periods in place of the range and the bucket key, and so read each row
//! once however many measures count it. Times here are in the time column's unit.

use std::collections::HashMap;
use std::ops::{Range, RangeInclusive};

use quadrat_core::expr::{Comparison, Expr, Function, Node};
use quadrat_core::scan::Scan;
use quadrat_core::time::{Bucket, DAY_MICROS, HOUR_MICROS, Interval, WeekStart, Zone};
use quadrat_core::{Column, DataType, Result, Value, invalid};

/// Of buckets times distinct offsets, where the row's own period counts as an offset.
const MAX_PERIODS: usize = 250_000;

/// The buckets that can have rows.
#[derive(Debug)]
pub struct Calendar {
    /// The bucket's position among the query's keys. The scan's keys lack it.
    pub key: Option<usize>,
    pub buckets: Vec<Entry>,
}

/// One bucket, or the whole range in a query without one.
#[derive(Debug)]
pub struct Entry {
    pub key: Value,
    /// One for each offset.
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

/// The table's time column.
pub struct Timeline<'a> {
    pub position: usize,
    pub column: &'a Column,
    /// The first event and the last.
    pub events: Option<RangeInclusive<i64>>,
    pub zone: &'a Zone,
}

impl Timeline<'_> {
    /// Swaps the range and the bucket key of `scan` for periods.
    pub fn calendar(&self, scan: &mut Scan, offsets: &[Option<Interval>]) -> Result<Calendar> {
        let range = self.take_range(&mut scan.conditions)?;
        let bucket = self.take_bucket(&mut scan.keys)?;
        let mut periods = Periods::default();
        let mut buckets = Vec::new();
        if let Some((_, bucket, key_type)) = bucket {
            // Offsets look back, so no bucket before the first event's has rows.
            let (first, last) =
                self.events.clone().map_or((range.end, 0), RangeInclusive::into_inner);
            let mut time = range.start.max(first);
            while time < range.end {
                if (buckets.len() + 1) * offsets.len() > MAX_PERIODS {
                    return Err(invalid!(
                        "time_offset would compare more than {MAX_PERIODS} periods; use a shorter range or a longer bucket"
                    ));
                }
                let whole = self.bucket_at(bucket, time);
                let own = whole.start.max(range.start)..whole.end.min(range.end);
                let spans = self.spans(&own, Some(bucket), offsets)?;
                // A clock change or a short month can take a later bucket's period up to a day back.
                if spans.iter().all(|span| span.start > last + self.day()) {
                    break;
                }
                let key = self.key(whole.start, key_type);
                buckets.push(Entry { key, periods: self.periods(spans, offsets, &mut periods) });
                time = whole.end;
            }
        } else {
            let spans = self.spans(&range, None, offsets)?;
            buckets.push(Entry {
                key: Value::Null,
                periods: self.periods(spans, offsets, &mut periods),
            });
        }
        scan.periods = Some(periods.list);
        Ok(Calendar { key: bucket.map(|(key, ..)| key), buckets })
    }

    fn take_range(&self, conditions: &mut Vec<Expr>) -> Result<Range<i64>> {
        let (mut start, mut end, mut has_null) = (None::<i64>, None::<i64>, false);
        for condition in conditions.extract_if(.., |condition| self.is_used_by(condition)) {
            let bound = match &condition.node {
                Node::Call(Function::Compare(comparison), operands)
                    if *comparison != Comparison::NotEqual =>
                {
                    match [&operands[0].node, &operands[1].node] {
                        [Node::Column(_), Node::Literal(value)] => {
                            Some((*comparison, value.as_i64()))
                        }
                        _ => None,
                    }
                }
                _ => None,
            };
            let (from, before) = match bound {
                Some((Comparison::GreaterOrEqual, Some(time))) => (Some(time), None),
                Some((Comparison::Greater, Some(time))) => (Some(time + 1), None),
                Some((Comparison::Less, Some(time))) => (None, Some(time)),
                Some((Comparison::LessOrEqual, Some(time))) => (None, Some(time + 1)),
                Some((_, Some(time))) => (Some(time), Some(time + 1)),
                Some((_, None)) => {
                    has_null = true;
                    continue;
                }
                None => {
                    let name = &self.column.name;
                    return Err(invalid!(
                        "with time_offset, WHERE can only compare the time column `{name}` itself with constants \
                         (<, <=, =, >=, > or BETWEEN), joined by AND"
                    ));
                }
            };
            start = start.max(from);
            end = end.into_iter().chain(before).min();
        }
        let start = start.or(self.events.as_ref().map(|events| *events.start()));
        let end = end.or(self.events.as_ref().map(|events| events.end() + 1));
        let start = start.or(end).unwrap_or(0);
        // A comparison with NULL holds for no row.
        Ok(start..end.filter(|_| !has_null).map_or(start, |end| end.max(start)))
    }

    /// The bucket among `keys`, with its position and type.
    fn take_bucket(&self, keys: &mut Vec<Expr>) -> Result<Option<(usize, Bucket, DataType)>> {
        let Some(position) = keys.iter().position(|key| self.is_used_by(key)) else {
            return Ok(None);
        };
        let key = keys.remove(position);
        let is_bare = |arguments: &[Expr]| matches!(arguments[0].node, Node::Column(_));
        let day = Bucket::truncating("day", WeekStart::default())?;
        let bucket = match (&key.node, key.data_type) {
            (Node::Call(Function::Bucket(bucket), arguments), _) if is_bare(arguments) => {
                Some(*bucket)
            }
            (Node::Call(Function::Cast, arguments), DataType::Date) if is_bare(arguments) => {
                Some(day)
            }
            (Node::Column(_), DataType::Date) => Some(day),
            _ => None,
        };
        match bucket {
            Some(bucket) if !keys.iter().any(|key| self.is_used_by(key)) => {
                Ok(Some((position, bucket, key.data_type)))
            }
            _ => {
                let name = &self.column.name;
                Err(invalid!(
                    "with time_offset, only one key can use the time column `{name}`, and it must be a plain bucket, \
                     such as date_trunc('day', {name}); other expressions of that bucket can go in SELECT"
                ))
            }
        }
    }

    fn is_used_by(&self, expr: &Expr) -> bool {
        expr.columns().contains(&self.position)
    }

    fn has_dates(&self) -> bool {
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

    fn spans(
        &self,
        own: &Range<i64>,
        bucket: Option<Bucket>,
        offsets: &[Option<Interval>],
    ) -> Result<Vec<Range<i64>>> {
        let span = |offset: &Option<Interval>| match offset {
            None => Ok(own.clone()),
            Some(offset) => self
                .earlier(own, bucket, *offset)
                .ok_or_else(|| invalid!("time_offset moves the range outside the years 1 to 9999")),
        };
        offsets.iter().map(span).collect()
    }

    fn earlier(
        &self,
        own: &Range<i64>,
        bucket: Option<Bucket>,
        offset: Interval,
    ) -> Option<Range<i64>> {
        let back = offset.negated();
        if self.has_dates() {
            let moved = |day: i64| back.add_to_date(day as i32).map(i64::from);
            let (start, days) = (moved(own.start)?, own.end - own.start);
            let keeps_length = bucket.map_or(days <= 1, Bucket::is_day_or_less);
            return Some(start..if keeps_length { start + days } else { moved(own.end)? });
        }
        // A day's start goes to a day's start, even where a clock change skips or repeats midnight.
        let by_days = offset.micros == 0 && bucket.is_some_and(Bucket::is_whole_days);
        let wall = |time: i64| {
            let local = self.zone.local(time);
            let midnight = local - local.rem_euclid(DAY_MICROS);
            if by_days && self.zone.first_instant(midnight) == time { midnight } else { local }
        };
        let instant = |local: i64| match by_days && local % DAY_MICROS == 0 {
            true => self.zone.first_instant(local),
            false => self.zone.instant(local),
        };
        let moved = |time: i64| match by_days {
            true => back.add_to(wall(time), &Zone::utc()).map(instant),
            false => back.add_to(time, self.zone),
        };
        let (start, wall_length) = (moved(own.start)?, wall(own.end) - wall(own.start));
        // Moving both ends of a repeated hour back a week, or of 30 March back a month, would leave
        // nothing between them.
        let by_months = offset.months != 0;
        let end = match bucket {
            Some(Bucket::Micros(width))
                if width <= HOUR_MICROS || (by_months && width <= DAY_MICROS) =>
            {
                start + (own.end - own.start)
            }
            _ if by_months && bucket.map_or(wall_length <= DAY_MICROS, Bucket::is_day_or_less) => {
                instant(wall(start) + wall_length)
            }
            _ => moved(own.end)?,
        };
        Some(start..end.max(start))
    }

    fn periods(
        &self,
        spans: Vec<Range<i64>>,
        offsets: &[Option<Interval>],
        periods: &mut Periods,
    ) -> Vec<Period> {
        let (first, last) =
            self.events.clone().map_or((i64::MAX, i64::MIN), RangeInclusive::into_inner);
        let period = |(span, offset): (Range<i64>, &Option<Interval>)| {
            let coverage = if offset.is_none() || span.start >= first {
                Coverage::Whole
            } else if span.end > first {
                Coverage::Part
            } else {
                Coverage::Nothing
            };
            let has_events = !span.is_empty() && span.start <= last && span.end > first;
            Period { scanned: has_events.then(|| periods.position(span)), coverage }
        };
        spans.into_iter().zip(offsets).map(period).collect()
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
