//! The range of a query, its periods, and where offsets and windows move them.

use std::time::UNIX_EPOCH;

use super::{
    Calendar, Comparison, DAY, Expr, Function, HOUR, Query, Span, Table, Value, Width, Window,
};

/// Dates or timestamps, from `start` up to but without `end`.
#[derive(Clone)]
pub struct Period {
    pub start: Value,
    pub end: Value,
}

pub struct Periods<'a> {
    calendar: &'a Calendar,
    /// The strays before the first event.
    early: Vec<Value>,
    first_event: Value,
    range: Period,
    /// Of the bucket, if a key is one.
    width: Option<Width>,
}

/// Adds days to a date, or microseconds to a timestamp.
fn plus(time: &Value, units: i64) -> Value {
    match *time {
        Value::Date(days) => Value::Date(days + units),
        _ => Value::Timestamp(time.whole().unwrap() + units),
    }
}

/// Splits sorted times into the early strays and the events that are no strays.
fn without_strays(times: &[Value], table_rows: usize) -> (&[Value], &[Value]) {
    let micros = |time: &Value| match *time {
        Value::Date(days) => days * DAY,
        _ => time.whole().unwrap(),
    };
    let tomorrow = UNIX_EPOCH.elapsed().unwrap().as_micros() as i64 + DAY;
    let due = times.iter().filter(|time| micros(time) <= tomorrow).count();
    let due = if due == 0 { times.len() } else { due };
    let (rows, times) = (table_rows - (times.len() - due), &times[..due]);
    let follows_silence = |at: &usize| {
        let silence = micros(&times[*at]) - micros(&times[at - 1]);
        let rest = micros(&times[due - 1]) - micros(&times[*at]);
        3 * at <= rows && silence > 1826 * DAY && silence > rest
    };
    times.split_at((1..due).rfind(follows_silence).unwrap_or(0))
}

impl<'a> Periods<'a> {
    pub fn new(table: &Table, query: &Query, calendar: &'a Calendar) -> Self {
        let time = table.time.unwrap();
        let times = table.rows.iter().map(|row| row[time].clone()).filter(|time| !time.is_null());
        let mut times: Vec<_> = times.collect();
        times.sort();
        let (early, usual) = without_strays(&times, table.rows.len());
        let (early, first_event) = (early.to_vec(), usual[0].clone());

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
            end: ends.into_iter().min().unwrap_or(plus(usual.last().unwrap(), 1)),
        };

        let width = query.bucket(table).map(|(_, width)| width);
        Self { calendar, early, first_event, range, width }
    }

    /// Each period, with the value of its bucket's key if there is one.
    pub fn current(&self) -> Vec<(Option<Value>, Period)> {
        let Some(width) = self.width else {
            return vec![(None, self.range.clone())];
        };
        let mut periods = Vec::new();
        let mut start = self.range.start.clone();
        while start < self.range.end {
            let (bucket, next) = self.calendar.bucket(&start, width);
            let end = next.clone().min(self.range.end.clone());
            periods.push((Some(bucket), Period { start, end }));
            start = next;
        }
        periods
    }

    /// Whether it ends after the table's first event, or holds a stray.
    pub fn reaches_the_table(&self, period: &Period) -> bool {
        period.end > self.first_event
            || self.early.iter().any(|time| (&period.start..&period.end).contains(&time))
    }

    /// Where some moves lead from a row's `own` period. An offset moves both ends of a window.
    pub fn follow(&self, own: &Period, moves: &[Window]) -> Period {
        let (mut period, mut range_start) = (own.clone(), self.range.start.clone());
        for (position, &window) in moves.iter().enumerate() {
            match window {
                Window::Offset(span)
                    if position > 0 && !matches!(moves[position - 1], Window::Offset(_)) =>
                {
                    let [start, end] =
                        [&period.start, &period.end].map(|time| self.step_back(time, span));
                    period = Period { start, end };
                }
                Window::Offset(span) => {
                    period = self.moved_back(&period, span);
                    range_start = self.step_back(&range_start, span);
                }
                Window::Rolling(span) => period.start = self.step_back(&period.end, span),
                Window::Cumulative => period.start = range_start.clone(),
                Window::Total => {}
            }
        }
        period
    }

    /// With buckets of days, a calendar step takes the start of a day to the start of a day.
    fn steps_by_days(&self, span: Span) -> bool {
        !matches!((span, self.width), (Span::Hours(_), _) | (_, None | Some(Width::Micros(_))))
    }

    fn date_begun_at(&self, at: i64, span: Span) -> Option<i64> {
        let date = self.calendar.wall(at).div_euclid(DAY);
        (self.steps_by_days(span) && self.calendar.first_instant(date) == at).then_some(date)
    }

    fn step_back(&self, time: &Value, span: Span) -> Value {
        let calendar = self.calendar;
        let begun =
            if let Value::Timestamp(at) = *time { self.date_begun_at(at, span) } else { None };
        let Some(date) = begun else { return calendar.step(time, span, -1) };
        let date = calendar.step(&Value::Date(date), span, -1).whole().unwrap();
        Value::Timestamp(calendar.first_instant(date))
    }

    fn moved_back(&self, period: &Period, span: Span) -> Period {
        let Self { calendar, width, .. } = *self;
        let by_days = self.steps_by_days(span);
        let wall =
            |at: i64| self.date_begun_at(at, span).map_or(calendar.wall(at), |date| date * DAY);
        let start = self.step_back(&period.start, span);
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
            _ => self.step_back(&period.end, span),
        };
        Period { start, end }
    }
}
