//! How the doubt in an estimate passes through an expression.
//!
//! Arithmetic combines the ends of intervals, and a monotone function maps them. Anything else
//! that depends on an inexact input is `Unknown`. A 95% interval proves nothing, so a comparison
//! stays inexact even when the whole interval lies on one side of it.

use quadrat_core::expr::{self, Body, Expr, Function, Node, Operator, Vector};
use quadrat_core::result::{Accuracy, Cell, Marks};
use quadrat_core::time::{SECOND_MICROS, Zone};
use quadrat_core::{DataType, Value};

use super::compute::Inputs;

#[derive(Clone, Copy, Debug, PartialEq)]
struct Doubt {
    accuracy: Accuracy,
    /// An estimate is certainly above zero, as it is for a count whose sample overflowed. That
    /// much is proof, and it lets `x / NULLIF(count, 0)` keep its interval.
    positive: bool,
}

impl Doubt {
    fn of(accuracy: Accuracy, is_count: bool) -> Self {
        let starts_above_zero = matches!(accuracy, Accuracy::Estimate { low, .. } if low > 0.0);
        Self { accuracy, positive: is_count && starts_above_zero }
    }
}

const NO_DOUBT: Doubt = Doubt { accuracy: Accuracy::Exact, positive: false };
const UNKNOWN: Doubt = Doubt { accuracy: Accuracy::Unknown, positive: false };

/// One argument of a call, in one row.
struct Argument {
    value: Value,
    doubt: Doubt,
}

/// The values of `expr`, and the accuracy of each.
pub fn evaluate(expr: &Expr, inputs: &Inputs, rows: usize, zone: &Zone) -> (Vector, Vec<Accuracy>) {
    let (values, doubts) = walk(expr, inputs, rows, zone);
    (values, doubts.into_iter().map(|doubt| doubt.accuracy).collect())
}

fn walk(expr: &Expr, inputs: &Inputs, rows: usize, zone: &Zone) -> (Vector, Vec<Doubt>) {
    let (function, arguments) = match &expr.node {
        Node::Literal(value) => {
            return (Vector::repeat(expr.data_type, value, rows), vec![NO_DOUBT; rows]);
        }
        Node::Column(position) => {
            let (cells, is_count) = (&inputs.columns[position], inputs.counts.contains(position));
            let doubts = (0..rows).map(|row| Doubt::of(cells.accuracy(row), is_count));
            let values = Vector::from_values(expr.data_type, &cells.values);
            return (values, doubts.collect());
        }
        Node::Call(function, arguments) => (function, arguments),
    };
    let walked: Vec<_> =
        arguments.iter().map(|argument| walk(argument, inputs, rows, zone)).collect();
    match (function, &walked[..]) {
        (Function::Marked(marks), [value, position]) => return marked(value, position, marks),
        (Function::End { is_high }, [value]) => return ends(value, *is_high),
        _ => {}
    }
    let columns = arguments
        .iter()
        .enumerate()
        .map(|(position, argument)| Expr::column(position, argument.data_type));
    let call = Expr::call(function.clone(), columns.collect(), expr.data_type);
    let values = expr::evaluate(&call, &|position| walked[position].0.clone(), rows, zone);
    let doubt = |row: usize| {
        if walked.iter().all(|(_, doubts)| doubts[row] == NO_DOUBT) {
            return NO_DOUBT;
        }
        let arguments: Vec<_> = walked
            .iter()
            .map(|(values, doubts)| Argument { value: values.value(row), doubt: doubts[row] })
            .collect();
        through(function, &arguments, expr.data_type, zone).unwrap_or(UNKNOWN)
    };
    (values, (0..rows).map(doubt).collect())
}

type Walked = (Vector, Vec<Doubt>);

fn marked((values, doubts): &Walked, (positions, of_positions): &Walked, marks: &Marks) -> Walked {
    let doubt = |row: usize| match marks.each.get(positions.integers()[row] as usize) {
        Some(mark) if doubts[row] == NO_DOUBT && of_positions[row] == NO_DOUBT => {
            Doubt::of(*mark, marks.is_count)
        }
        _ => UNKNOWN,
    };
    (values.clone(), (0..values.len()).map(doubt).collect())
}

/// `low` or `high`. An end is not what an exact count would give, so it is not marked exact.
fn ends((values, doubts): &Walked, is_high: bool) -> Walked {
    let end = |(row, doubt): (usize, &Doubt)| {
        let [low, high] = Cell { value: values.value(row), accuracy: doubt.accuracy }.ends();
        match (if is_high { high } else { low }, values.data_type) {
            (Value::Float(end), DataType::Integer) => {
                Value::Integer(if is_high { end.ceil() } else { end.floor() } as i64)
            }
            (end, _) => end,
        }
    };
    let mut ends =
        Vector::from_values(values.data_type, &Vec::from_iter(doubts.iter().enumerate().map(end)));
    ends.states.iter_mut().zip(&values.states).for_each(|(state, own)| *state = (*state).max(*own));
    ends.failure.clone_from(&values.failure);
    (ends, doubts.iter().map(|doubt| if *doubt == NO_DOUBT { NO_DOUBT } else { UNKNOWN }).collect())
}

/// The doubt in a call of which some argument is inexact, if anything can be said of it.
fn through(
    function: &Function,
    arguments: &[Argument],
    data_type: DataType,
    zone: &Zone,
) -> Option<Doubt> {
    let any_is = |value: Value| arguments.iter().any(|argument| argument.is_exactly(&value));
    let first = arguments.first()?;
    match function {
        Function::And => any_is(Value::Boolean(false)).then_some(NO_DOUBT),
        Function::Or => any_is(Value::Boolean(true)).then_some(NO_DOUBT),
        Function::Coalesce => {
            Some(arguments.iter().find(|argument| !argument.is_exactly(&Value::Null))?.doubt)
        }
        Function::Case => {
            let (branches, otherwise) = arguments.as_chunks();
            for [condition, result] in branches {
                if condition.doubt != NO_DOUBT {
                    return None;
                } else if condition.value == Value::Boolean(true) {
                    return Some(result.doubt);
                }
            }
            Some(otherwise.first()?.doubt)
        }
        Function::IsNull => first.is_positive().then_some(NO_DOUBT),
        Function::Scalar(entry) if entry.sees_nulls => extreme(function, arguments),
        // The rest are NULL wherever an argument is.
        _ if any_is(Value::Null) => Some(NO_DOUBT),
        Function::Compare(_) => {
            let is_settled = |left: &Argument, right: &Argument| {
                left.is_positive()
                    && right.doubt == NO_DOUBT
                    && right.ends().is_some_and(|[_, high]| high <= 0.0)
            };
            let second = arguments.get(1)?;
            (is_settled(first, second) || is_settled(second, first)).then_some(NO_DOUBT)
        }
        // An interval's ends are in microseconds.
        Function::Cast if data_type == DataType::Interval => within(first.ends()?, false),
        Function::Extract(_) if matches!(first.value, Value::Interval(_)) => {
            within(first.ends()?.map(|end| end / SECOND_MICROS as f64), false)
        }
        _ if !data_type.is_number() && data_type != DataType::Interval => None,
        Function::Arithmetic(operator) => arithmetic(*operator, first, arguments.get(1)?),
        Function::Negate => within(first.ends()?.map(|end| -end), false),
        _ if function.is("abs") => {
            let [low, high] = first.ends()?;
            within([0.0_f64.clamp(low, high), low, high].map(f64::abs), first.is_positive())
        }
        _ if function.is("floor") => within(first.ends()?.map(f64::floor), false),
        _ if function.is("ceil") => within(first.ends()?.map(f64::ceil), first.is_positive()),
        Function::Cast if data_type == DataType::Float => {
            within(first.ends()?, first.is_positive())
        }
        Function::Cast => through_ends(function, arguments, data_type, zone),
        Function::Scalar(entry) if entry.is_monotone => {
            let data_type = match entry.body {
                Body::Kernel(Some(data_type), _) => data_type,
                _ => DataType::Float,
            };
            through_ends(function, arguments, data_type, zone)
        }
        _ => None,
    }
}

/// For a function that is monotone in its first argument. Each end goes through the function itself,
/// as a float, so that it rounds as the value did.
fn through_ends(
    function: &Function,
    arguments: &[Argument],
    data_type: DataType,
    zone: &Zone,
) -> Option<Doubt> {
    let (first, others) = arguments.split_first()?;
    let [low, high] = first.ends()?.map(|end| {
        let mut literals = vec![Expr::literal(Value::Float(end), DataType::Float)];
        for other in others {
            let data_type = other.value.data_type().filter(|_| other.doubt == NO_DOUBT)?;
            literals.push(Expr::literal(other.value.clone(), data_type));
        }
        number(&Expr::call(function.clone(), literals, data_type).constant(zone).ok()?)
    });
    within([low?, high?], false)
}

/// `greatest` and `least` are monotone in every argument.
fn extreme(function: &Function, arguments: &[Argument]) -> Option<Doubt> {
    let pick = match function {
        _ if function.is("greatest") => f64::max,
        _ if function.is("least") => f64::min,
        _ => return None,
    };
    let present = arguments.iter().filter(|argument| !argument.is_exactly(&Value::Null));
    let ends = present.map(Argument::ends).collect::<Option<Vec<_>>>()?;
    within(ends.into_iter().reduce(|[a, b], [c, d]| [pick(a, c), pick(b, d)])?, false)
}

fn arithmetic(operator: Operator, left: &Argument, right: &Argument) -> Option<Doubt> {
    let ([a, b], [c, d]) = (left.ends()?, right.ends()?);
    let positive = left.is_positive() && right.is_positive();
    match operator {
        Operator::Add => within([a + c, b + d], positive),
        Operator::Subtract => within([a - d, b - c], false),
        Operator::Multiply => within([a * c, a * d, b * c, b * d], positive),
        Operator::Divide if c > 0.0 || d < 0.0 => within([a / c, a / d, b / c, b / d], positive),
        // Whatever is divided by an exact zero is NULL.
        Operator::Divide | Operator::Remainder => {
            (right.doubt == NO_DOUBT && c == 0.0).then_some(NO_DOUBT)
        }
    }
}

/// The least interval around `ends`.
fn within<const N: usize>(ends: [f64; N], positive: bool) -> Option<Doubt> {
    let (low, high) = (ends.into_iter().reduce(f64::min)?, ends.into_iter().reduce(f64::max)?);
    let doubt =
        Doubt { accuracy: Accuracy::Estimate { low, high }, positive: positive && low > 0.0 };
    ends.iter().all(|end| end.is_finite()).then_some(doubt)
}

pub fn number(value: &Value) -> Option<f64> {
    match *value {
        Value::Integer(number) | Value::Interval(number) => Some(number as f64),
        Value::Float(number) if number.is_finite() => Some(number),
        _ => None,
    }
}

impl Argument {
    fn is_exactly(&self, value: &Value) -> bool {
        self.doubt == NO_DOUBT && self.value == *value
    }

    fn ends(&self) -> Option<[f64; 2]> {
        let value = number(&self.value)?;
        match self.doubt.accuracy {
            Accuracy::Exact => Some([value; 2]),
            Accuracy::Estimate { low, high } => Some([low, high]),
            // Only a choice between values passes on a bound on one side.
            Accuracy::LowerBound | Accuracy::UpperBound | Accuracy::Unknown => None,
        }
    }

    fn is_positive(&self) -> bool {
        let is_above_zero = number(&self.value).is_some_and(|value| value > 0.0);
        self.doubt.positive || (self.doubt == NO_DOUBT && is_above_zero)
    }
}
