//! Proves that an expression of one timestamp is *steady* over a span: that it has one value all
//! through it, or is NULL all through it, or fails all through it.
//!
//! Equal values at the two ends prove nothing alone: the hour is the same a day later. But a part that
//! only rises or only falls, and is equal at the ends, is steady. So is any function of steady parts.

use std::borrow::Cow;

use super::{Comparison, Data, Expr, Function, Node, Operator, State, Vector, evaluate};
use crate::DataType;
use crate::time::{DAY_MICROS, Field, HOUR_MICROS, Interval, MINUTE_MICROS, Zone};

/// What is known of an expression over one span.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Course {
    Steady,
    /// It is finite, is never NULL, never fails, and never turns back.
    OneWay,
    Unknown,
}

impl Expr {
    /// For each span, given as its first and last instants: true if this is sure to be steady.
    /// Its one column is a timestamp.
    pub fn is_steady(&self, spans: &[[i64; 2]], zone: &Zone) -> Vec<bool> {
        let ends = spans.as_flattened().to_vec();
        let states = vec![State::Valid; ends.len()];
        let ends = Vector::new(DataType::Timestamp, Data::Integers(ends), states);
        Vec::from_iter(Spans { ends, zone }.courses(self).iter().map(|it| *it == Course::Steady))
    }
}

struct Spans<'a> {
    /// Two rows for each span.
    ends: Vector,
    zone: &'a Zone,
}

impl Spans<'_> {
    fn courses(&self, expr: &Expr) -> Vec<Course> {
        let count = self.ends.len() / 2;
        let (function, arguments) = match &expr.node {
            Node::Literal(_) => return vec![Course::Steady; count],
            Node::Column(_) => return vec![Course::OneWay; count],
            Node::Call(function, arguments) => (function, without_remainder(function, arguments)),
        };
        // For each span: the course of the arguments together, and which of them moves.
        let mut inputs = vec![(Course::Steady, 0); count];
        for (position, argument) in arguments.iter().enumerate() {
            for (input, course) in inputs.iter_mut().zip(self.courses(argument)) {
                *input = match (input.0, course) {
                    (_, Course::Steady) => *input,
                    (Course::Steady, _) => (course, position),
                    _ => (Course::Unknown, 0),
                };
            }
        }
        let mut courses = Vec::from_iter(inputs.iter().map(|(course, _)| *course));
        for (position, argument) in arguments.iter().enumerate() {
            let moving = (0..count).filter(|span| inputs[*span] == (Course::OneWay, position));
            let moving = Vec::from_iter(moving);
            moving.iter().for_each(|span| courses[*span] = Course::Unknown);
            if moving.is_empty() {
                continue;
            }
            let rule = Rule::of(function, position, argument.data_type, expr.data_type);
            let Some(rule) = rule else { continue };
            let results = self.at_ends(&ordered(expr));
            let times = (rule != Rule::Always).then(|| self.at_ends(argument));
            for span in moving {
                let ends = |values: &Vector| values.integers().as_chunks().0.get(span).copied();
                let holds = times
                    .as_ref()
                    .and_then(ends)
                    .is_none_or(|times| rule.holds(times, ends(&results), self.zone));
                courses[span] = match between(&results, span) {
                    Course::OneWay if is_equality(function) => Course::Unknown,
                    course if holds => course,
                    _ => Course::Unknown,
                };
            }
        }
        courses
    }

    fn at_ends(&self, expr: &Expr) -> Vector {
        evaluate(expr, &|_| self.ends.clone(), self.ends.len(), self.zone)
    }
}

/// `x - x % m` names `x` twice, but only rounds it. So it counts as a function of `x` and `m`.
fn without_remainder<'e>(function: &Function, arguments: &'e [Expr]) -> &'e [Expr] {
    match (function, arguments) {
        (
            Function::Arithmetic(Operator::Subtract),
            [whole, Expr { node: Node::Call(Function::Arithmetic(Operator::Remainder), of), .. }],
        ) if of[0] == *whole && of[1].columns().is_empty() => of,
        _ => arguments,
    }
}

fn is_equality(function: &Function) -> bool {
    matches!(function, Function::Compare(Comparison::Equal | Comparison::NotEqual))
}

/// An equality turns back as one side passes the other. In its place this gives something that doesn't,
/// and that is steady only if the equality is: a number for which side is greater.
fn ordered(expr: &Expr) -> Cow<'_, Expr> {
    match &expr.node {
        Node::Call(function, sides) if is_equality(function) => {
            let tests = [Comparison::Less, Comparison::Greater]
                .map(|how| Expr::call(Function::Compare(how), sides.clone(), DataType::Boolean));
            let numbers = tests.map(|it| Expr::call(Function::Cast, vec![it], DataType::Integer));
            let subtract = Function::Arithmetic(Operator::Subtract);
            Cow::Owned(Expr::call(subtract, numbers.into(), DataType::Integer))
        }
        _ => Cow::Borrowed(expr),
    }
}

/// The course of a result that never turns back. It overflows only beyond some value, so if it is
/// sound at both ends then it is sound between them.
fn between(results: &Vector, span: usize) -> Course {
    let (first, last) = (2 * span, 2 * span + 1);
    let is_same = match &results.data {
        _ if results.states[first..=last] != [State::Valid; 2] => return Course::Unknown,
        Data::Integers(all) => all[first] == all[last],
        Data::Floats(all) if all[first].is_finite() && all[last].is_finite() => {
            all[first].to_bits() == all[last].to_bits()
        }
        _ => return Course::Unknown,
    };
    if is_same { Course::Steady } else { Course::OneWay }
}

/// When a function never turns back, as one argument moves and the others are steady.
#[derive(Clone, Copy, PartialEq)]
enum Rule<'e> {
    Always,
    /// While the clock is not changed.
    OneOffset,
    /// While also the wall clock passes no multiple of this.
    Within(i64),
    /// While adding this moves every instant equally far.
    Shift(Interval),
    /// While going between this zone and the query's moves every instant equally far.
    Rezone(&'e Zone),
}

impl<'e> Rule<'e> {
    /// For the argument at `position`, whose type is `from`. `None` if nothing is known.
    fn of(function: &'e Function, position: usize, from: DataType, to: DataType) -> Option<Self> {
        use DataType::{Date, Float, Integer, Timestamp};
        let is_amount = |it| matches!(it, Integer | Float | DataType::Interval);
        Some(match (function, from) {
            (Function::Arithmetic(Operator::Remainder), _) => return None,
            (Function::Arithmetic(Operator::Divide) | Function::Scalar(_), _) if position > 0 => {
                return None;
            }
            (Function::Compare(_) | Function::Arithmetic(_), _)
            | (Function::Negate | Function::IsNull | Function::Extract(Field::Epoch), _)
            | (Function::Bucket(_) | Function::AddInterval(_) | Function::DateDiff(_), Date) => {
                Self::Always
            }
            (Function::Scalar(it), Integer | Float)
                if it.is_monotone || function.is("//") || function.is("to_timestamp") =>
            {
                Self::Always
            }
            (Function::Scalar(it), Timestamp) => Self::Rezone(it.zone()?),
            (Function::Cast, _) if is_amount(from) && is_amount(to) => Self::Always,
            (Function::Cast, Date) if to == Timestamp => Self::Always,
            (Function::Cast, Timestamp) if to == Date => Self::OneOffset,
            (Function::Bucket(_), Timestamp) => Self::OneOffset,
            (Function::DateDiff(bucket), Timestamp) => Self::Within(bucket.step_micros()),
            (Function::Extract(Field::Second), Timestamp) => Self::Within(MINUTE_MICROS),
            (Function::Extract(Field::Minute), Timestamp) => Self::Within(HOUR_MICROS),
            (Function::Extract(_), Timestamp) => Self::Within(DAY_MICROS),
            (Function::AddInterval(by), Timestamp) => Self::Shift(*by),
            _ => return None,
        })
    }

    /// Whether it holds between two instants, which may come in either order, and give `results`.
    fn holds(self, ends @ [first, last]: [i64; 2], results: Option<[i64; 2]>, zone: &Zone) -> bool {
        match self {
            Self::Always => true,
            Self::OneOffset => zone.offset_between(first, last).is_some(),
            Self::Within(step) => zone.offset_between(first, last).is_some_and(|offset| {
                (first + offset).div_euclid(step) == (last + offset).div_euclid(step)
            }),
            Self::Rezone(other) => results.is_some_and(|moved| {
                [zone, other].into_iter().all(|zone| is_shift(ends, moved, zone))
            }),
            Self::Shift(Interval { months, days, .. }) => {
                // The end of a month sends several days to one.
                let is_one_day = months == 0 || Self::Within(DAY_MICROS).holds(ends, None, zone);
                let steps = [(months, 0), (0, days)].into_iter().filter(|step| *step != (0, 0));
                let mut steps = steps.map(|(months, days)| Interval { months, days, micros: 0 });
                is_one_day && steps.try_fold(ends, |ends, by| shifted(ends, by, zone)).is_some()
            }
        }
    }
}

/// Where a step of the calendar takes two instants, if it [is a shift](is_shift).
fn shifted(ends: [i64; 2], by: Interval, zone: &Zone) -> Option<[i64; 2]> {
    let moved = [by.add_to(ends[0], zone)?, by.add_to(ends[1], zone)?];
    is_shift(ends, moved, zone).then_some(moved)
}

/// Whether two instants stay as far apart, with no clock change between them before the move or after.
fn is_shift([first, last]: [i64; 2], [start, end]: [i64; 2], zone: &Zone) -> bool {
    end - start == last - first
        && zone.offset_between(first, last).and(zone.offset_between(start, end)).is_some()
}
