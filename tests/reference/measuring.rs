//! The value of a measure for one group.

use std::cell::RefCell;
use std::collections::BTreeMap;

use super::answer::Context;
use super::cell::{Cell, Fit, Mark};
use super::distribution::{correlation, joined, mode, sorted, variance};
use super::expr::arithmetic;
use super::measure::Scope;
use super::query::HASH_CODES;
use super::refusal::picks_values;
use super::unique::{Placed, Uniques, placement, shard_of};
use super::{Aggregate, Change, Expr, Function, Kind, Measure, Percentile, Row, Value, Window};

/// A population sample gives a group no interval if fewer actors move its result.
const FEWEST_ACTORS: usize = 30;

/// Rows, by their keys other than the bucket.
pub type Groups<'a> = BTreeMap<Vec<Value>, Vec<&'a Row>>;

/// All that the groups of one bucket read.
#[derive(Default)]
pub struct Reads<'a> {
    /// By the moves that lead to each period. `None` is a period before the table's first event.
    pub periods: Vec<(Vec<Window>, Option<Groups<'a>>)>,
    /// Every group has the same totals, and they are slow to work out.
    totals: RefCell<Vec<(Measure, Scope, Cell)>>,
}

impl<'a> Reads<'a> {
    pub fn of(periods: Vec<(Vec<Window>, Option<Groups<'a>>)>) -> Self {
        Self { periods, ..Self::default() }
    }
}

pub struct Group<'a> {
    pub context: &'a Context<'a>,
    pub reads: &'a Reads<'a>,
    /// Without the bucket.
    pub key: &'a [Value],
}

impl<'a> Group<'a> {
    pub fn measure(&self, measure: &Measure, scope: &Scope) -> Cell {
        if !scope.drops_keys {
            return self.work_out(measure, scope);
        }
        let totals = &self.reads.totals;
        if let Some((.., cell)) =
            totals.borrow().iter().find(|it| (&it.0, &it.1) == (measure, scope))
        {
            return cell.clone();
        }
        let cell = self.work_out(measure, scope);
        totals.borrow_mut().push((measure.clone(), scope.clone(), cell.clone()));
        cell
    }

    fn work_out(&self, measure: &Measure, scope: &Scope) -> Cell {
        let cell = match measure {
            Measure::Over(window, measure) => Some(self.measure(measure, &scope.within(*window))),
            Measure::Arithmetic(left, operator, right) => {
                let [left, right] = [left, right].map(|side| self.measure(side, scope));
                let mark = match (operator, left.mark, right.mark) {
                    (_, Mark::Exact, Mark::Exact) => Mark::Exact,
                    // A divisor's interval may reach zero.
                    ('/', _, Mark::Estimate) => Mark::Inexact,
                    (_, Mark::Exact | Mark::Estimate, Mark::Exact | Mark::Estimate) => {
                        Mark::Estimate
                    }
                    _ => Mark::Inexact,
                };
                Some(Cell::marked(arithmetic(*operator, &left.value, &right.value), mark))
            }
            Measure::Aggregate(aggregate) => self.aggregate(measure, aggregate, scope),
            Measure::Change(change, of, span) => {
                let earlier = scope.earlier(*span);
                self.compare(
                    measure,
                    *change,
                    of,
                    [self.rows(scope, None), self.rows(&earlier, None)],
                )
            }
            Measure::Overlap(of, [first, second]) => {
                let sets = [first, second].map(|condition| self.rows(scope, Some(condition)));
                self.compare(measure, Change::Retained, of, sets)
            }
            Measure::Name(name) => panic!("{name} is not written out"),
        };
        cell.unwrap_or(Cell::exact(Value::Null))
    }

    /// `None` if the period is before the table's first event.
    fn rows(&self, scope: &Scope, filter: Option<&Expr>) -> Option<Vec<&'a Row>> {
        let groups = self.reads.periods.iter().find(|(moves, _)| *moves == scope.moves).unwrap();
        let groups = groups.1.as_ref()?;
        let rows = match scope.drops_keys {
            true => groups.values().flatten().copied().collect(),
            false => groups.get(self.key).cloned().unwrap_or_default(),
        };
        Some(rows.into_iter().filter(|row| self.context.passes(row, filter)).collect())
    }

    /// The rows where `argument` is not NULL, and its value in each.
    fn values(&self, rows: Vec<&'a Row>, argument: Option<&Expr>) -> (Vec<&'a Row>, Vec<Value>) {
        let calendar = &self.context.calendar;
        let value = |row: &Row| argument.map_or(Value::Integer(1), |it| it.evaluate(row, calendar));
        rows.into_iter().map(|row| (row, value(row))).filter(|(_, value)| !value.is_null()).unzip()
    }

    fn place(&self, (rows, values): (Vec<&Row>, Vec<Value>)) -> Placed {
        let Context { table, shards, .. } = *self.context;
        let mut placed = vec![Vec::new(); shards];
        for (row, value) in rows.into_iter().zip(values) {
            placed[shard_of(table, row, shards)].push(value);
        }
        placed
    }

    fn uniques(&self, leaf: &Measure, of: Option<&Expr>) -> Uniques<'_> {
        let Context { table, query, .. } = self.context;
        let is_actor = matches!(of, Some(Expr::Column(position, _)) if *position == table.actor);
        Uniques { query, is_actor, is_picked: picks_values(table, query, leaf) }
    }

    fn compare(
        &self,
        leaf: &Measure,
        change: Change,
        of: &Expr,
        sets: [Option<Vec<&'a Row>>; 2],
    ) -> Option<Cell> {
        let [current, earlier] = sets.map(|rows| Some(self.place(self.values(rows?, Some(of)))));
        let cell = self.uniques(leaf, Some(of)).compare(change, &current?, &earlier?);
        Some(at_most(cell, self.context.table.rows.len() as i64))
    }

    fn aggregate(&self, leaf: &Measure, aggregate: &Aggregate, scope: &Scope) -> Option<Cell> {
        let (query, argument) = (self.context.query, aggregate.argument.as_ref());
        let (rows, values) = self.values(self.rows(scope, aggregate.filter.as_ref())?, argument);
        let count = Value::Integer(values.len() as i64);
        let sum = || values.iter().cloned().reduce(|sum, value| arithmetic('+', &sum, &value));
        let sum = || sum().unwrap_or(Value::Null);
        let if_sampled = |mark| if query.is_sampled() { mark } else { Mark::Exact };
        let of_actors = |value: Value| {
            let is_finite = value.is_null() || value.number().is_finite();
            let mark = match query.is_sampled() {
                false => Mark::Exact,
                true if is_finite => self.sampled_mark(aggregate.kind, &rows, &values),
                true => Mark::Unknown,
            };
            Cell::marked(value, mark)
        };
        let extreme = |value: Option<&Value>, mark| {
            Cell::marked(value.cloned().unwrap_or(Value::Null), if_sampled(mark))
        };
        Some(match aggregate.kind {
            Kind::Count => of_actors(scale(count, query.hash_codes())),
            Kind::Sum => of_actors(scale(sum(), query.hash_codes())),
            Kind::Avg => of_actors(arithmetic('/', &sum(), &count)),
            Kind::Min => extreme(values.iter().min(), Mark::UpperBound),
            Kind::Max => extreme(values.iter().max(), Mark::LowerBound),
            Kind::Quantile(share) => {
                let cell = match (Percentile { share, is_continuous: false, descending: false })
                    .of(values)
                {
                    Value::Null => Cell::exact(Value::Null),
                    value => near(value.number()),
                };
                if query.is_sampled() { Cell { mark: Mark::Unknown, ..cell } } else { cell }
            }
            Kind::Percentile(it) => Cell::marked(it.of(values), if_sampled(Mark::Unknown)),
            Kind::Variance(name) => {
                Cell::marked(variance(name, &values), if_sampled(Mark::Unknown))
            }
            Kind::Corr => {
                let Some(Expr::Call(_, both)) = argument else { panic!("{aggregate} has no pair") };
                let (rows, second) = self.values(self.values(rows, both.first()).0, both.last());
                let first = self.values(rows, both.first()).1;
                Cell::marked(correlation(&first, &second), if_sampled(Mark::Unknown))
            }
            Kind::Mode => Cell::marked(mode(values), if_sampled(Mark::Unknown)),
            Kind::SumDistinct => {
                let each = sorted(values, true).into_iter();
                let sum = each.reduce(|sum, value| arithmetic('+', &sum, &value));
                Cell::marked(sum.unwrap_or(Value::Null), if_sampled(Mark::Unknown))
            }
            Kind::StringAgg { is_distinct } => {
                Cell::marked(joined(&sorted(values, is_distinct)), if_sampled(Mark::Unknown))
            }
            Kind::ThetaSketch => {
                self.uniques(leaf, argument).theta_sketch(&self.place((rows, values)))
            }
            Kind::CountUnique => {
                let is_tuple = matches!(argument, Some(Expr::Call(Function::Tuple, _)));
                let cell =
                    self.uniques(leaf, argument).count(&self.place((rows, values)), is_tuple);
                at_most(cell, self.cap(aggregate, scope))
            }
        })
    }

    /// Of a count, sum or mean in a population sample.
    fn sampled_mark(&self, kind: Kind, rows: &[&Row], values: &[Value]) -> Mark {
        let mut actors = BTreeMap::<_, (usize, f64)>::new();
        for (row, value) in rows.iter().zip(values) {
            let (count, sum) = actors.entry(placement(self.context.table, row)).or_default();
            *count += 1;
            *sum += if kind == Kind::Count { 1.0 } else { value.number() };
        }
        let means = || actors.values().map(|(count, sum)| sum / *count as f64);
        let mut common = vec![0.0];
        if kind == Kind::Avg {
            common.extend(means().reduce(f64::min).into_iter().chain(means().reduce(f64::max)));
        }
        let off =
            |common: f64| means().filter(|it| (it - common).abs() > 1e-12 * common.abs()).count();
        let busiest = actors.values().map(|(count, _)| *count).max().unwrap_or(0);
        if common.into_iter().any(|common| off(common) < FEWEST_ACTORS) {
            Mark::Unknown
        } else if kind == Kind::Avg && self.context.may_hide_a_mean(actors.len(), busiest) {
            Mark::Inexact
        } else {
            Mark::Estimate
        }
    }

    /// The least of the table's rows, and of the query's counts of the rows that `unique` reads.
    fn cap(&self, unique: &Aggregate, scope: &Scope) -> i64 {
        let has_keys = !self.key.is_empty();
        let counts_the_same_rows = |(leaf, theirs): &(&Measure, Scope)| {
            matches!(leaf, Measure::Aggregate(Aggregate { kind: Kind::Count, argument, filter })
                if (argument.is_none() || *argument == unique.argument) && *filter == unique.filter)
                && theirs.moves == scope.moves
                && (theirs.drops_keys == scope.drops_keys || !has_keys)
        };
        let counts = self.context.query.leaves().into_iter().filter(counts_the_same_rows);
        let counts = counts.map(|(count, _)| self.measure(count, scope).value.whole().unwrap());
        counts.fold(self.context.table.rows.len() as i64, i64::min)
    }
}

fn at_most(cell: Cell, cap: i64) -> Cell {
    let fit = match cell.fit {
        Fit::Within(range) => {
            Fit::Within(range.start().min(cap as f64)..=range.end().min(cap as f64))
        }
        fit => fit,
    };
    Cell { value: cell.value.min(Value::Integer(cap)), mark: cell.mark, fit }
}

/// A quantile.
fn near(value: f64) -> Cell {
    if !value.is_finite() {
        return Cell::exact(Value::Float(value));
    }
    let slack = value.abs() / 100.0;
    Cell {
        value: Value::Float(value),
        mark: Mark::Estimate,
        fit: Fit::Within(value - slack..=value + slack),
    }
}

fn scale(value: Value, hash_codes: u64) -> Value {
    match value {
        Value::Integer(whole) => {
            let (scaled, codes) =
                (i128::from(whole) * i128::from(HASH_CODES), i128::from(hash_codes));
            Value::Integer(((2 * scaled + scaled.signum() * codes) / (2 * codes)) as i64)
        }
        Value::Float(float) => Value::Float(float * HASH_CODES as f64 / hash_codes as f64),
        null => null,
    }
}
