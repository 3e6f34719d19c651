//! The range of a query with offsets, its periods, and where an offset moves them.

use super::{Calendar, Comparison, DAY, Expr, Function, HOUR, Query, Span, Table, Value, Width};

/// Dates or timestamps, from `start` up to but without `end`.
#[derive(Clone)]
pub struct Period {
    pub start: Value,
    pub end: Value,
}

pub struct Periods<'a> {
    calendar: &'a Calendar,
    first_event: Value,
    range: Period,
    /// Which key is the bucket of the time column, and its width.
    bucket: Option<(usize, Width)>,
}

/// Adds days to a date, or microseconds to a timestamp.
fn plus(time: &Value, units: i64) -> Value {
    match *time {
        Value::Date(days) => Value::Date(days + units),
        _ => Value::Timestamp(time.whole().unwrap() + units),
    }
}

impl<'a> Periods<'a> {
    pub fn new(table: &Table, query: &Query, calendar: &'a Calendar) -> Self {
        let time = table.time.unwrap();
        let times = || table.rows.iter().map(|row| &row[time]).filter(|time| !time.is_null());
        let first_event = times().min().unwrap().clone();

        let (mut starts, mut ends) = (Vec::new(), Vec::new());
        for condition in &query.range {
            let Expr::Call(function, arguments) = condition else {
                panic!("{condition} gives no range")
            };
            let bound = |position: usize| arguments[position].evaluate(&[], calendar);
            match function {
                Function::Compare(Comparison::AtLeast) => starts.push(bound(1)),
                Function::Compare(Comparison::Greater) => starts.push(plus(&bound(1), 1)),
                Function::Compare(Comparison::Less) => ends.push(bound(1)),
                Function::Compare(Comparison::AtMost) => ends.push(plus(&bound(1), 1)),
                Function::Between { negated: false } => {
                    starts.push(bound(1));
                    ends.push(plus(&bound(2), 1));
                }
                _ => panic!("{condition} gives no range"),
            }
        }
        let range = Period {
            start: starts.into_iter().max().unwrap_or(first_event.clone()),
            end: ends.into_iter().min().unwrap_or(plus(times().max().unwrap(), 1)),
        };

        let bucket = query.keys.iter().enumerate().find_map(|(position, key)| match key {
            Expr::Call(Function::Bucket(bucket), of) if matches!(of[0], Expr::Column(column, _) if column == time) => {
                Some((position, bucket.width))
            }
            _ => None,
        });
        Self { calendar, first_event, range, bucket }
    }

    /// Each period, with the position and the value of its bucket's key if there is one.
    pub fn current(&self) -> Vec<(Option<(usize, Value)>, Period)> {
        let Some((position, width)) = self.bucket else {
            return vec![(None, self.range.clone())];
        };
        let mut periods = Vec::new();
        let mut start = self.range.start.clone();
        while start < self.range.end {
            let (bucket, next) = self.calendar.bucket(&start, width);
            let end = next.clone().min(self.range.end.clone());
            periods.push((Some((position, bucket)), Period { start, end }));
            start = next;
        }
        periods
    }

    /// `None` if that is wholly before the table's first event.
    pub fn moved_back(&self, period: &Period, span: Span) -> Option<Period> {
        let calendar = self.calendar;
        let width = self.bucket.map(|(_, width)| width);
        // With buckets of days, a calendar step takes the start of a day to the start of a day.
        let by_days =
            !matches!((span, width), (Span::Hours(_), _) | (_, None | Some(Width::Micros(_))));
        let date_begun_at = |at: i64| {
            let date = calendar.wall(at).div_euclid(DAY);
            (by_days && calendar.first_instant(date) == at).then_some(date)
        };
        let wall = |at: i64| date_begun_at(at).map_or(calendar.wall(at), |date| date * DAY);
        let step = |time: &Value| {
            let begun = if let Value::Timestamp(at) = *time { date_begun_at(at) } else { None };
            let Some(date) = begun else { return calendar.step(time, span, -1) };
            let date = calendar.step(&Value::Date(date), span, -1).whole().unwrap();
            Value::Timestamp(calendar.first_instant(date))
        };
        let start = step(&period.start);
        let [from, until, moved] =
            [&period.start, &period.end, &start].map(|time| time.whole().unwrap());
        let on_the_wall_clock = || wall(until) - wall(from);
        // A step of months keeps the length of a period of a day or less, and any step that of
        // a bucket of an hour or less.
        let end = match (span, width, &start) {
            (Span::Months(_), Some(Width::Micros(_)), _) | (_, Some(Width::Micros(..=HOUR)), _) => {
                plus(&start, until - from)
            }
            (Span::Months(_), Some(Width::Days(1)) | None, Value::Date(_)) if until - from <= 1 => {
                plus(&start, until - from)
            }
            (Span::Months(_), Some(Width::Days(1)) | None, Value::Timestamp(_))
                if width.is_some() || on_the_wall_clock() <= DAY =>
            {
                Value::Timestamp(match wall(moved) + on_the_wall_clock() {
                    end if by_days && end % DAY == 0 => calendar.first_instant(end / DAY),
                    end => calendar.resolve(end),
                })
            }
            _ => step(&period.end),
        };
        (end > self.first_event).then_some(Period { start, end })
    }
}
