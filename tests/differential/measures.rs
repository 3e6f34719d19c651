//! Random measures, weighted toward count uniques and set operations.

use super::expressions::Expressions;
use super::random::Random;
use crate::reference::{
    Aggregate, Change, Expr, Function, Kind, Measure, Percentile, Type, VARIANCES, Window,
};

#[derive(Clone, Copy)]
pub struct Measures<'a> {
    pub random: &'a Random,
    pub expressions: Expressions<'a>,
    pub time: Type,
    pub may_move: bool,
    pub may_total: bool,
    pub has_bucket: bool,
    /// Whether only some actors may be read. Then only the actor's counts are fixed to the digit.
    pub is_sampled: bool,
}

impl Measures<'_> {
    pub fn condition(self, one_in: u32) -> Option<Expr> {
        self.random
            .one_in(one_in)
            .then(|| self.expressions.of(Type::Boolean, self.random.range(0..4)))
    }

    fn aggregate(self, kind: Kind, argument: Option<Expr>) -> Measure {
        Measure::Aggregate(Aggregate { kind, argument, filter: self.condition(5) })
    }

    fn values(self) -> Expr {
        match self.random.range(0..6) {
            0..3 => self.expressions.column(&["who"]),
            3 => self.expressions.column(&["page", "page", "seq", "price", "widened", "ts"]),
            _ => self.expressions.of_any_type(2),
        }
    }

    fn counted_values(self) -> Expr {
        if self.is_sampled { self.expressions.column(&["who"]) } else { self.values() }
    }

    /// Offsets, windows and totals, where the query allows them.
    pub fn moved(self, mut measure: Measure) -> Measure {
        let Self { random, expressions, .. } = self;
        // A window is mostly too long to compare with an earlier one.
        let odds_of_a_window = if matches!(measure, Measure::Change(..)) { 12 } else { 3 };
        let is_moved = self.may_move && random.one_in(3);
        let mut offset = is_moved.then(|| Window::Offset(expressions.span(self.time)));
        if let Some(offset) = offset.take_if(|_| random.one_in(3)) {
            measure = measure.over(offset);
        }
        if self.may_total && random.one_in(4) {
            measure = measure.over(Window::Total);
        }
        if self.may_move && self.has_bucket && random.one_in(odds_of_a_window) {
            let rolling = Window::Rolling(expressions.span(self.time));
            measure = measure.over(random.pick(&[rolling, rolling, Window::Cumulative]));
        }
        if let Some(offset) = offset {
            measure = measure.over(offset);
        }
        if self.may_total && random.one_in(4) { measure.over(Window::Total) } else { measure }
    }

    /// A count of rows or of values, to the digit.
    pub fn plain_count(self) -> Measure {
        match self.random.range(0..8) {
            0 | 1 => self.aggregate(Kind::Count, None),
            2 => self.aggregate(Kind::Count, Some(self.expressions.of_any_type(1))),
            _ => self.aggregate(Kind::CountUnique, Some(self.counted_values())),
        }
    }

    /// The same, or a set operation.
    pub fn count(self) -> Measure {
        let Self { random, expressions, .. } = self;
        self.moved(match random.range(0..8) {
            0 => {
                let condition = || expressions.of(Type::Boolean, random.range(0..2));
                Measure::Overlap(self.counted_values(), [condition(), condition()])
            }
            1..4 if self.may_move => {
                let change = random.pick(&[Change::Retained, Change::Entered, Change::Exited]);
                Measure::Change(change, self.counted_values(), expressions.span(self.time))
            }
            _ => self.plain_count(),
        })
    }

    /// Gives also whether the rules fix it to the digit, so that rows can be sorted by it.
    pub fn any(self) -> (Measure, bool) {
        let Self { random, expressions, .. } = self;
        let (kind, argument) = match random.range(0..22) {
            0 => {
                let operator = random.pick(&['+', '-', '*', '/']);
                if random.one_in(2) {
                    return (
                        Measure::Arithmetic(self.count().into(), operator, self.count().into()),
                        true,
                    );
                }
                let [left, right] = [self.plain_count(), self.plain_count()].map(Box::new);
                return (self.moved(Measure::Arithmetic(left, operator, right)), true);
            }
            1..4 => (random.pick(&[Kind::Sum, Kind::Sum, Kind::Avg]), expressions.number(2)),
            4 | 5 => (random.pick(&[Kind::Min, Kind::Max]), expressions.ordered(1)),
            6 => (Kind::Quantile(random.pick(&[0.0, 0.07, 0.5, 0.95, 1.0])), expressions.number(1)),
            7 => {
                let parts: Vec<_> =
                    (0..random.range(2..4)).map(|_| expressions.of_any_type(1)).collect();
                (Kind::CountUnique, Function::Tuple.of(parts))
            }
            8 if self.is_sampled => (Kind::CountUnique, self.values()),
            8 if random.one_in(2) => (Kind::ThetaSketch, expressions.column(&["who", "huge"])),
            8 => (Kind::ThetaSketch, expressions.of(random.pick(&[Type::Text, Type::Integer]), 1)),
            9 | 10 => {
                let share = random.pick(&[0.0, 0.07, 0.5, 0.5, 0.95, 1.0]);
                let (is_continuous, descending) = (random.one_in(2), random.one_in(3));
                let of = if is_continuous { expressions.number(1) } else { expressions.ordered(1) };
                (Kind::Percentile(Percentile { share, is_continuous, descending }), of)
            }
            11 => (Kind::Variance(random.pick(&VARIANCES)), expressions.number(1)),
            12 => (Kind::Corr, Function::Tuple.of([expressions.number(1), expressions.number(0)])),
            13 => (Kind::Mode, expressions.ordered(1)),
            14 if random.one_in(2) => (Kind::SumDistinct, expressions.number(1)),
            14 => {
                // Short enough that a large table's text stays within its limit.
                let is_distinct = random.one_in(2);
                (Kind::StringAgg { is_distinct }, expressions.column(&["kind"]))
            }
            _ => return (self.count(), true),
        };
        let is_picked = matches!(
            kind,
            Kind::Min
                | Kind::Max
                | Kind::Mode
                | Kind::StringAgg { .. }
                | Kind::Percentile(Percentile { is_continuous: false, .. })
        );
        (self.moved(self.aggregate(kind, Some(argument))), is_picked)
    }

    /// What `top_values` ranks by.
    pub fn ranking(self) -> Option<Measure> {
        match self.random.range(0..4) {
            0 => None,
            1 => {
                let kind = self.random.pick(&[Kind::Sum, Kind::Max]);
                Some(self.aggregate(kind, Some(self.expressions.column(&["price", "late"]))))
            }
            _ => Some(self.plain_count()),
        }
    }
}

/// The count of the rows that `measure` reads, which caps it if it is a count unique.
pub fn count_of_its_rows(measure: &Measure, random: &Random) -> Measure {
    match measure {
        Measure::Over(window, inner) => count_of_its_rows(inner, random).over(*window),
        Measure::Aggregate(Aggregate { argument, filter, .. }) => {
            let is_value = |argument: &Expr| !matches!(argument, Expr::Call(Function::Tuple, _));
            let argument = argument.clone().filter(|it| is_value(it) && random.one_in(2));
            Measure::Aggregate(Aggregate { kind: Kind::Count, argument, filter: filter.clone() })
        }
        _ => Measure::of(Kind::Count, None),
    }
}
