//! Frames: how the period of a measure follows from the period of its row.

use std::ops::Range;

use quadrat_core::expr::{Expr, Function, Node};
use quadrat_core::time::{Bucket, DATES, DAY_MICROS, HOUR_MICROS, Interval, TIMESTAMPS, Zone};
use quadrat_core::{DataType, Result, Value, invalid};

use super::bind::{Binder, ExprPlace};
use super::measures::{Asked, FIRST_MEASURE};
use super::periods::Timeline;
use crate::parse::Syntax;

/// Three steps from the row's period, taken in this order however the calls are nested.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Frame {
    pub offset: Option<Interval>,
    pub reach: Reach,
    /// For the earlier of a set operation's two periods: how far it lies before the other.
    pub before: Option<Interval>,
}

/// How far back from its end a period reaches.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reach {
    Own,
    Rolling(Interval),
    Cumulative,
}

impl Frame {
    pub const OWN: Self = Self { offset: None, reach: Reach::Own, before: None };

    /// What makes it more than the row's own period, for messages.
    pub fn function(&self) -> Option<&'static str> {
        self.looks_back().or(self.reach.function())
    }

    /// What makes it read before the range, if anything does.
    pub fn looks_back(&self) -> Option<&'static str> {
        match self {
            Self { before: Some(_), .. } => Some("retained, entered or exited"),
            Self { offset: Some(_), .. } => Some("time_offset"),
            Self { reach: Reach::Rolling(_), .. } => Some("rolling"),
            _ => None,
        }
    }
}

impl Reach {
    pub fn function(self) -> Option<&'static str> {
        match self {
            Self::Own => None,
            Self::Rolling(_) => Some("rolling"),
            Self::Cumulative => Some("cumulative"),
        }
    }
}

impl Binder<'_> {
    pub fn time_offset(
        &mut self,
        measure: &Syntax,
        span: &Syntax,
        place: ExprPlace,
    ) -> Result<Expr> {
        let name = "time_offset";
        place.takes_measure(name)?;
        if place.frame.offset.is_some() {
            return Err(invalid!(
                "time_offset inside time_offset is not supported; add the spans up"
            ));
        }
        let frame = Frame { offset: Some(self.span(span, name)?), ..place.frame };
        self.framed(measure, ExprPlace { frame, ..place }, name)
    }

    /// `rolling`, or without a span `cumulative`.
    pub fn window(
        &mut self,
        measure: &Syntax,
        span: Option<&Syntax>,
        place: ExprPlace,
    ) -> Result<Expr> {
        let name = if span.is_some() { "rolling" } else { "cumulative" };
        place.takes_measure(name)?;
        if let Some(outer) = place.frame.reach.function() {
            return Err(invalid!("{name} inside {outer} is not supported; keep one of them"));
        }
        self.time_column(name)?;
        let span = span.map(|span| self.span(span, name)).transpose()?;
        let frame = Frame { reach: span.map_or(Reach::Cumulative, Reach::Rolling), ..place.frame };
        self.framed(measure, ExprPlace { frame, ..place }, name)
    }

    pub fn total(&mut self, measure: &Syntax, place: ExprPlace) -> Result<Expr> {
        place.takes_measure("total")?;
        self.measure(measure, ExprPlace { is_total: true, ..place }, "total")
    }

    /// An expression of at least one aggregate, and of nothing else but constants.
    pub fn measure(&mut self, syntax: &Syntax, place: ExprPlace, taker: &str) -> Result<Expr> {
        let measure = self.expr(
            syntax,
            ExprPlace {
                windows: false,
                name: if place.windows { "a measure" } else { place.name },
                ..place
            },
        )?;
        if measure.columns().first().is_none_or(|first| *first < FIRST_MEASURE) {
            return Err(invalid!(
                "{taker} takes an aggregate, or an expression of aggregates and constants"
            ));
        }
        Ok(measure)
    }

    fn framed(&mut self, syntax: &Syntax, place: ExprPlace, taker: &str) -> Result<Expr> {
        let measure = self.measure(syntax, place, taker)?;
        if matches!(measure.node, Node::Column(_)) {
            return Ok(measure);
        }
        // Before the first event the whole measure is NULL, whatever COALESCE it holds.
        let covered = self.request(Asked::Coverage, DataType::Boolean, place)?;
        let data_type = measure.data_type;
        let arguments = vec![covered, measure, Expr::literal(Value::Null, data_type)];
        Ok(Expr::call(Function::Case, arguments, data_type))
    }

    /// A span to look back by.
    pub fn span(&mut self, syntax: &Syntax, taker: &str) -> Result<Interval> {
        let time = self.time_column(taker)?;
        let span = self.bind(syntax, ExprPlace::of_rows("a span"))?.interval(taker)?;
        if span == Interval::default() || span.months < 0 || span.days < 0 || span.micros < 0 {
            return Err(invalid!("{taker} looks back, so its span must be above zero"));
        } else if self.source.schema.columns[time].data_type == DataType::Date
            && !span.is_whole_days()
        {
            return Err(invalid!(
                "the time column holds dates, so the span of {taker} must be whole days"
            ));
        }
        Ok(span)
    }
}

impl Timeline<'_> {
    /// The period of each frame, for a row whose own is `own`.
    pub fn spans(
        &self,
        frames: &[Frame],
        own: &Range<i64>,
        range_start: i64,
        bucket: Option<Bucket>,
    ) -> Result<Vec<Range<i64>>> {
        let span = |frame: &Frame| {
            let current = self.current(frame, own, range_start, bucket);
            let Some(by) = frame.before else { return Ok(current) };
            let earlier = match frame.reach {
                Reach::Own => self.earlier(&current, bucket, by),
                _ => self.both_ends_back(&current, bucket, by),
            };
            if earlier.end > current.start {
                let (start, end) = (self.format(current.start), self.format(current.end));
                return Err(invalid!(
                    "retained, entered and exited compare periods that don't overlap, and the one from {start} \
                     until {end} is longer than '{by}'; use a longer span, or a shorter bucket or range"
                ));
            }
            Ok(earlier)
        };
        frames.iter().map(span).collect()
    }

    /// The period after a frame's offset and reach.
    fn current(
        &self,
        frame: &Frame,
        own: &Range<i64>,
        range_start: i64,
        bucket: Option<Bucket>,
    ) -> Range<i64> {
        let moved = frame.offset.map_or(own.clone(), |by| self.earlier(own, bucket, by));
        let start = match (frame.reach, frame.offset) {
            (Reach::Own, _) => moved.start,
            (Reach::Rolling(span), _) => self.back(moved.end, bucket, span),
            (Reach::Cumulative, Some(by)) => self.back(range_start, bucket, by),
            (Reach::Cumulative, None) => range_start,
        };
        start.min(moved.end)..moved.end
    }

    fn earlier(&self, own: &Range<i64>, bucket: Option<Bucket>, by: Interval) -> Range<i64> {
        let (start, length) = (self.back(own.start, bucket, by), own.end - own.start);
        if start == self.before_year_1() {
            return self.both_ends_back(own, bucket, by);
        }
        let (clock, by_months) = (self.clock(bucket, by), by.months != 0);
        // Moving both ends of a repeated hour back a week, or of 30 March back a month, would leave
        // nothing between them.
        let keeps_length = match bucket {
            _ if self.has_dates() => bucket.map_or(length <= 1, Bucket::is_day_or_less),
            Some(Bucket::Micros(width)) => {
                width <= HOUR_MICROS || (by_months && width <= DAY_MICROS)
            }
            _ => false,
        };
        if keeps_length {
            return start..start + length;
        } else if by_months && !self.has_dates() {
            let length = clock.wall(own.end) - clock.wall(own.start);
            if bucket.map_or(length <= DAY_MICROS, Bucket::is_day_or_less) {
                return start..clock.instant(clock.wall(start) + length).max(start);
            }
        }
        self.both_ends_back(own, bucket, by)
    }

    fn both_ends_back(
        &self,
        span: &Range<i64>,
        bucket: Option<Bucket>,
        by: Interval,
    ) -> Range<i64> {
        let start = self.back(span.start, bucket, by);
        start..self.back(span.end, bucket, by).max(start)
    }

    fn back(&self, time: i64, bucket: Option<Bucket>, by: Interval) -> i64 {
        let (clock, back) = (self.clock(bucket, by), by.negated());
        let moved = if self.has_dates() {
            back.add_to_date(time as i32).map(i64::from)
        } else if clock.by_days {
            back.add_to(clock.wall(time), &Zone::utc()).map(|local| clock.instant(local))
        } else {
            back.add_to(time, self.zone)
        };
        moved.unwrap_or(self.before_year_1())
    }

    /// Stands for any time that early. It comes before every event, so a period that ends there is
    /// NULL.
    fn before_year_1(&self) -> i64 {
        if self.has_dates() { i64::from(*DATES.start()) - 1 } else { TIMESTAMPS.start() - 1 }
    }

    fn clock(&self, bucket: Option<Bucket>, by: Interval) -> Clock<'_> {
        Clock {
            zone: self.zone,
            by_days: by.micros == 0 && bucket.is_some_and(Bucket::is_whole_days),
        }
    }
}

struct Clock<'a> {
    zone: &'a Zone,
    /// A day's start then reads as midnight, even where a clock change skips or repeats that.
    by_days: bool,
}

impl Clock<'_> {
    fn wall(&self, time: i64) -> i64 {
        let local = self.zone.local(time);
        let midnight = local - local.rem_euclid(DAY_MICROS);
        if self.by_days && self.zone.first_instant(midnight) == time { midnight } else { local }
    }

    fn instant(&self, local: i64) -> i64 {
        if self.by_days && local % DAY_MICROS == 0 {
            self.zone.first_instant(local)
        } else {
            self.zone.instant(local)
        }
    }
}
