//! Random queries, at limits small enough to sample.

use super::dataset::{CLOCK_CHANGES, Dataset};
use super::expressions::{COMPARISONS, Expressions};
use super::measures::{Measures, count_of_its_rows};
use super::random::Random;
use crate::reference::{
    Calendar, Comparison, DAY, Expr, Function, Grouping, HOUR, Measure, Order, Query, TopValues,
    Type, Value, Width, Window,
};

/// Keeps the number of short periods in a range within what the reference can walk.
const MOST_SHORT_PERIODS: i64 = 60;
/// On a larger table, a key with a group for most rows is asked for less often, and a window is
/// asked of few periods.
const SMALL_TABLE_ROWS: usize = 1000;

pub fn generate(random: &Random, dataset: &Dataset) -> Query {
    let mut query = settings(random, dataset);
    let calendar = Calendar::new(query.time_zone.unwrap_or("UTC"), query.weeks_start_on_sunday);
    let has_time = dataset.table.time.is_some();
    let may_move = has_time && random.one_in(2);
    let may_total = random.one_in(3);
    let has_bucket = random.one_in(if may_move { 4 } else { 2 }) != may_move;
    query.fill_gaps = has_time && has_bucket && random.one_in(4);

    let may_read_time = !(may_move || may_total || query.fill_gaps);
    let measures = Measures {
        random,
        expressions: Expressions { random, dataset, calendar: &calendar, may_read_time },
        time: dataset.table.columns[1].1,
        may_move,
        may_total,
        has_bucket,
        is_sampled: query.sample.is_some() || query.fast,
    };
    let generator = Generator { measures, is_small: dataset.table.rows.len() <= SMALL_TABLE_ROWS };
    generator.choose_rows_and_keys(&mut query);
    let sortable = if may_read_time && random.one_in(3) {
        generator.choose_no_measures(&mut query)
    } else {
        generator.choose_top_values(&mut query);
        generator.choose_outputs(&mut query)
    };
    generator.choose_order(&mut query, &sortable);
    query
}

fn settings(random: &Random, dataset: &Dataset) -> Query {
    let (usual, other) = (Some(dataset.zone), Some(random.pick(&CLOCK_CHANGES).0));
    let mut query = Query {
        time_zone: random.pick(&[None, usual, usual, usual, other]),
        weeks_start_on_sunday: random.one_in(3),
        grouping: random.pick(&[Grouping::Alias, Grouping::Position, Grouping::Expression]),
        exact: random.one_in(10),
        ..Query::default()
    };
    if query.exact {
        return query;
    }
    query.halving = random.one_in(3);
    match random.range(0..10) {
        0 => {}
        1 => query.max_error = Some(random.pick(&[0.5, 0.3, 0.1])),
        _ => query.unique_limit = Some(random.pick(&[1, 2, 3, 8, 20, 100, 1000])),
    }
    match random.range(0..12) {
        0..3 => query.sample = Some(random.pick(&[0.000_001, 0.01, 0.1, 0.3, 0.5, 0.9, 0.9, 1.0])),
        3 => query.fast = true,
        _ => {}
    }
    query
}

struct Generator<'a> {
    measures: Measures<'a>,
    is_small: bool,
}

impl Generator<'_> {
    fn choose_rows_and_keys(&self, query: &mut Query) {
        let Measures { random, expressions, may_move, .. } = self.measures;
        query.filter = self.measures.condition(2);
        if random.one_in(8) {
            let codes =
                expressions.against_literals(Function::HashCode.of([expressions.column(&["who"])]));
            query.filter = query
                .filter
                .take()
                .into_iter()
                .chain([codes])
                .reduce(|a, b| Function::And.of([a, b]));
        }
        // Filling gaps multiplies the groups by the buckets.
        let may_have_many = !query.fill_gaps && (self.is_small || !may_move);
        for _ in 0..random.pick(&[0, 0, 1, 1, 1, 2, 3]).min(if query.fill_gaps { 2 } else { 3 }) {
            let key = if may_have_many && random.one_in(if self.is_small { 3 } else { 5 }) {
                expressions.of_any_type(random.range(0..3))
            } else if query.fill_gaps {
                expressions.column(&["kind", "flag", "late"])
            } else {
                expressions.column(&["kind", "kind", "small", "x", "flag", "flag", "late", "born"])
            };
            if !query.keys.contains(&key) {
                query.keys.push(key);
            }
        }

        let bucket = self.measures.has_bucket.then(|| expressions.bucket(self.measures.time));
        if let Some(bucket) = bucket {
            let key = Function::Bucket(bucket).of([expressions.column(&["ts"])]);
            query.keys.insert(random.range(0..=query.keys.len()), key);
        }
        let most_periods = if may_move && !self.is_small { 6 } else { MOST_SHORT_PERIODS };
        query.range = match bucket.map(|bucket| bucket.width) {
            Some(Width::Micros(width)) if may_move || query.fill_gaps || !self.is_small => {
                self.range(random.range(4 * HOUR..2 * DAY).min(most_periods * width))
            }
            Some(Width::Days(days)) if may_move && !self.is_small => {
                self.range(most_periods * days * DAY)
            }
            None if may_move && random.one_in(2) => self.range(random.pick(&[20 * HOUR, 6 * DAY])),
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
        let Measures { random, expressions, time, .. } = self.measures;
        let literal = |at: i64| match time {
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

    /// Groups alone, or a listing. Gives the columns that can be sorted by.
    fn choose_no_measures(&self, query: &mut Query) -> Vec<usize> {
        let Measures { random, expressions, .. } = self.measures;
        query.grouping = random.pick(&[
            query.grouping,
            Grouping::Distinct,
            Grouping::Distinct,
            Grouping::Rows,
            Grouping::Star,
            Grouping::Star,
        ]);
        if query.keys.is_empty() || query.grouping == Grouping::Star {
            let columns = expressions.dataset.table.columns.iter().enumerate();
            query.keys =
                columns.map(|(position, (name, _))| Expr::Column(position, name)).collect();
            query.grouping = Grouping::Star;
        }
        if matches!(query.grouping, Grouping::Rows | Grouping::Star) {
            query.page = Some((random.pick(&[1, 10, 500]), 0));
        }
        (0..query.keys.len()).collect()
    }

    fn choose_top_values(&self, query: &mut Query) {
        let Measures { random, expressions, .. } = self.measures;
        for _ in 0..random.pick(&[0, 0, 0, 0, 0, 0, 0, 1, 1, 2]) {
            let key = match random.range(0..4) {
                0 => expressions.of(random.pick(&[Type::Text, Type::Integer]), 1),
                _ => expressions.column(&["kind", "kind", "page", "small", "flag", "born", "who"]),
            };
            if !query.keys.contains(&key) {
                let count = random.pick(&[1, 2, 5, 12]);
                query.top.push(TopValues {
                    key: query.keys.len(),
                    count,
                    by: self.measures.ranking(),
                });
                query.keys.push(key);
            }
        }
    }

    /// Gives the columns that can be sorted by.
    fn choose_outputs(&self, query: &mut Query) -> Vec<usize> {
        let measures @ Measures { random, expressions, .. } = self.measures;
        let mut outputs: Vec<_> = if random.one_in(5) {
            // Only count uniques can stop early, so they often come alone.
            let of = expressions.column(&["who", "who", "page"]);
            vec![(Measure::count_unique(of), !measures.is_sampled)]
        } else {
            (0..random.range(1..5)).map(|_| measures.any()).collect()
        };
        let (last, is_fixed) = outputs[outputs.len() - 1].clone();
        if measures.may_move && !last.to_string().contains("time_offset") && random.one_in(3) {
            outputs.push((last.over(Window::Offset(expressions.span(measures.time))), is_fixed));
        } else if random.one_in(5) {
            outputs.push((count_of_its_rows(&last, random), true));
        }
        query.having = random
            .one_in(6)
            .then(|| (measures.count(), random.pick(&COMPARISONS), random.range(0..12)));

        let are_fixed: Vec<bool>;
        (query.outputs, are_fixed) = outputs.into_iter().unzip();
        let keys = query.keys.len();
        (0..keys + are_fixed.len())
            .filter(|&column| column < keys || are_fixed[column - keys])
            .collect()
    }

    fn choose_order(&self, query: &mut Query, sortable: &[usize]) {
        let random = self.measures.random;
        let order = |_| Order {
            column: random.pick(sortable),
            descending: random.one_in(2),
            nulls_first: random.pick(&[None, None, Some(true), Some(false)]),
        };
        query.order = (0..random.range(0..3).min(sortable.len())).map(order).collect();
        if random.one_in(4) {
            query.page = Some((random.range(0..20), random.pick(&[0, 0, 0, 3])));
        }
    }
}
