//! Random queries, weighted toward count uniques at limits small enough to sample.

use super::dataset::{CLOCK_CHANGES, Dataset};
use super::expressions::{COMPARISONS, Expressions};
use super::random::Random;
use crate::reference::{
    Aggregate, Calendar, Comparison, DAY, Expr, Function, Grouping, HOUR, Measure, Order, Output,
    Query, Span, Type, Value, Width,
};

/// Keeps the number of short periods in a range within what the reference can walk.
const MOST_SHORT_PERIODS: i64 = 60;
/// On a larger table, a key with a group for most rows is asked for less often.
const SMALL_TABLE_ROWS: usize = 1000;

pub fn generate(random: &Random, dataset: &Dataset) -> Query {
    let zones = [
        None,
        Some(dataset.zone),
        Some(dataset.zone),
        Some(dataset.zone),
        Some(random.pick(&CLOCK_CHANGES).0),
    ];
    let mut query = Query {
        time_zone: random.pick(&zones),
        weeks_start_on_sunday: random.one_in(3),
        grouping: random.pick(&[Grouping::Alias, Grouping::Position, Grouping::Expression]),
        exact: random.one_in(10),
        ..Query::default()
    };
    if !query.exact {
        query.unique_limit = (!random.one_in(8)).then(|| random.pick(&[1, 2, 3, 8, 20, 100, 1000]));
        query.halving = random.one_in(3);
    }

    let calendar = Calendar::new(query.time_zone.unwrap_or("UTC"), query.weeks_start_on_sunday);
    let has_offset = dataset.table.time.is_some() && random.one_in(3);
    let expressions =
        Expressions { random, dataset, calendar: &calendar, may_read_time: !has_offset };
    let generator = Generator { random, expressions, time: dataset.table.columns[1].1, has_offset };
    generator.choose_rows_and_keys(&mut query);
    generator.choose_outputs(&mut query);
    generator.choose_order(&mut query);
    query
}

struct Generator<'a> {
    random: &'a Random,
    expressions: Expressions<'a>,
    time: Type,
    has_offset: bool,
}

impl Generator<'_> {
    fn condition(&self, one_in: u32) -> Option<Expr> {
        self.random
            .one_in(one_in)
            .then(|| self.expressions.of(Type::Boolean, self.random.range(0..4)))
    }

    fn choose_rows_and_keys(&self, query: &mut Query) {
        let Self { random, expressions, .. } = *self;
        query.filter = self.condition(2);
        let is_small = expressions.dataset.table.rows.len() <= SMALL_TABLE_ROWS;
        for _ in 0..random.pick(&[0, 0, 1, 1, 1, 2, 3]) {
            let key = if random.one_in(if is_small { 2 } else { 5 }) {
                expressions.of_any_type(random.range(0..3))
            } else {
                expressions.column(&["kind", "kind", "small", "x", "flag", "late", "born"])
            };
            if !query.keys.contains(&key) {
                query.keys.push(key);
            }
        }

        let bucket = random.one_in(if self.has_offset { 4 } else { 2 }) != self.has_offset;
        let bucket = bucket.then(|| expressions.bucket(self.time));
        if let Some(bucket) = bucket {
            let key = Function::Bucket(bucket).of([expressions.column(&["ts"])]);
            query.keys.insert(random.range(0..=query.keys.len()), key);
        }
        query.range = match bucket.map(|bucket| bucket.width) {
            Some(Width::Micros(width)) if self.has_offset || !is_small => {
                self.range(random.range(4 * HOUR..2 * DAY).min(MOST_SHORT_PERIODS * width))
            }
            _ if random.one_in(3) => Vec::new(),
            _ => {
                let mut range = self.range(random.pick(&[5 * HOUR, 3 * DAY, 31 * DAY, 70 * DAY]));
                range.retain(|_| !random.one_in(4));
                range
            }
        };
    }

    /// Conditions that keep about `length` microseconds of the time column.
    fn range(&self, length: i64) -> Vec<Expr> {
        let Self { random, expressions, .. } = *self;
        let literal = |at: i64| match self.time {
            Type::Date => Expr::Literal(Value::Date(at.div_euclid(DAY))),
            _ => expressions.literal(Value::Timestamp(at)),
        };
        let start = expressions.dataset.instant(random) - length / 4 * random.range(0..=4);
        let (time, start, end) =
            (expressions.column(&["ts"]), literal(start), literal(start + length));
        if random.one_in(6) {
            return vec![Function::Between { negated: false }.of([time, start, end])];
        }
        let after = random.pick(&[Comparison::AtLeast, Comparison::AtLeast, Comparison::Greater]);
        let before = random.pick(&[Comparison::Less, Comparison::Less, Comparison::AtMost]);
        vec![
            Function::Compare(after).of([time.clone(), start]),
            Function::Compare(before).of([time, end]),
        ]
    }

    fn offset(&self) -> Option<Span> {
        (self.has_offset && self.random.one_in(2)).then(|| self.expressions.span(self.time))
    }

    fn count(&self) -> Measure {
        let Self { random, expressions, .. } = *self;
        let (aggregate, argument) = match random.range(0..8) {
            0 => (Aggregate::Count, None),
            1 => (Aggregate::Count, Some(expressions.of_any_type(1))),
            2..5 => (Aggregate::CountUnique, Some(expressions.column(&["who"]))),
            5 => (
                Aggregate::CountUnique,
                Some(expressions.column(&["page", "page", "seq", "price", "widened", "ts"])),
            ),
            _ => (Aggregate::CountUnique, Some(expressions.of_any_type(2))),
        };
        Measure { aggregate, argument, filter: self.condition(5), offset: self.offset() }
    }

    fn output(&self) -> Output {
        let Self { random, expressions, .. } = *self;
        let (aggregate, argument) = match random.range(0..10) {
            0 => {
                return Output::Arithmetic(
                    self.count(),
                    random.pick(&['+', '-', '*', '/']),
                    self.count(),
                );
            }
            1 | 2 => (random.pick(&[Aggregate::Sum, Aggregate::Avg]), expressions.number(2)),
            3 | 4 => (random.pick(&[Aggregate::Min, Aggregate::Max]), expressions.ordered(1)),
            _ => return Output::Measure(self.count()),
        };
        Output::Measure(Measure {
            aggregate,
            argument: Some(argument),
            filter: self.condition(5),
            offset: self.offset(),
        })
    }

    fn choose_outputs(&self, query: &mut Query) {
        let random = self.random;
        if !self.has_offset && !query.keys.is_empty() && random.one_in(20) {
            return;
        }
        // Only count uniques can stop early, so they often come alone.
        if random.one_in(3) {
            let unique = Measure::count_unique(self.expressions.column(&["who", "who", "page"]));
            query.outputs.push(Output::Measure(unique));
        } else {
            query.outputs.extend((0..random.range(1..5)).map(|_| self.output()));
        }
        if let Some(Output::Measure(last)) = query.outputs.last().cloned() {
            if self.has_offset && !query.has_offset() {
                let offset = Some(self.expressions.span(self.time));
                query.outputs.push(Output::Measure(Measure { offset, ..last }));
            } else if random.one_in(5) {
                // A count that caps it.
                let argument = last.argument.clone().filter(|_| random.one_in(2));
                query.outputs.push(Output::Measure(Measure {
                    aggregate: Aggregate::Count,
                    argument,
                    ..last
                }));
            }
        }
        query.having = random
            .one_in(6)
            .then(|| (self.count(), random.pick(&COMPARISONS), random.range(0..12)));
    }

    fn choose_order(&self, query: &mut Query) {
        let random = self.random;
        // The last digits of a float sum are free, so nothing is sorted by a sum.
        let is_sum = |column: usize| {
            let output = column.checked_sub(query.keys.len()).map(|output| &query.outputs[output]);
            matches!(
                output,
                Some(Output::Measure(Measure { aggregate: Aggregate::Sum | Aggregate::Avg, .. }))
            )
        };
        let columns = (0..random.range(0..3))
            .map(|_| random.range(0..query.keys.len() + query.outputs.len()));
        let order = columns.filter(|&column| !is_sum(column)).map(|column| Order {
            column,
            descending: random.one_in(2),
            nulls_first: random.pick(&[None, None, Some(true), Some(false)]),
        });
        query.order = order.collect();
        query.page = random.one_in(4).then(|| (random.range(0..20), random.pick(&[0, 0, 0, 3])));
    }
}
