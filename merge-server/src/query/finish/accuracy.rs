//! How the doubt in an estimate passes through an expression.
//!
//! Arithmetic combines the ends of intervals, and a monotone function maps them. Anything else
//! that depends on an inexact input is `Unknown`. A 95% interval proves nothing, so a comparison
//! stays inexact even when the whole interval lies on one side of it.

use quadrat_core::expr::{self, Expr, Function, Node, Operator, Vector};
use quadrat_core::result::Accuracy;
use quadrat_core::time::Zone;
use quadrat_core::{DataType, Value};

use super::compute::Inputs;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Doubt {
    None,
    Within {
        low: f64,
        high: f64,
        /// The truth is certainly above zero, as it is for a count whose sample overflowed. That
        /// much is proof, and it lets `x / NULLIF(count, 0)` keep its interval.
        positive: bool,
    },
    /// A bound on one side, which only a choice between values passes on.
    OneSided(Accuracy),
    Unknown,
}

/// One argument of a call, in one row.
struct Argument {
    value: Value,
    doubt: Doubt,
}

/// The values of `expr`, and the accuracy of each.
pub fn evaluate(expr: &Expr, inputs: &Inputs, rows: usize, zone: &Zone) -> (Vector, Vec<Accuracy>) {
    let (values, doubts) = walk(expr, inputs, rows, zone);
    let accuracy = |doubt| match doubt {
        Doubt::None => Accuracy::Exact,
        Doubt::Within { low, high, .. } => Accuracy::Estimate { low, high },
        Doubt::OneSided(accuracy) => accuracy,
        Doubt::Unknown => Accuracy::Unknown,
    };
    (values, doubts.into_iter().map(accuracy).collect())
}

fn walk(expr: &Expr, inputs: &Inputs, rows: usize, zone: &Zone) -> (Vector, Vec<Doubt>) {
    let (function, arguments) = match &expr.node {
        Node::Literal(value) => {
            return (Vector::repeat(expr.data_type, value, rows), vec![Doubt::None; rows]);
        }
        Node::Column(position) => {
            let (cells, is_count) = (inputs.column(*position), inputs.counts.contains(position));
            let doubts = (0..rows).map(|row| match cells.accuracy(row) {
                Accuracy::Exact => Doubt::None,
                Accuracy::Estimate { low, high } => {
                    Doubt::Within { low, high, positive: is_count && low > 0.0 }
                }
                Accuracy::Unknown => Doubt::Unknown,
                bound => Doubt::OneSided(bound),
            });
            let values = Vector::from_values(expr.data_type, &cells.values);
            return (values, doubts.collect());
        }
        Node::Call(function, arguments) => (function, arguments),
    };
    let walked: Vec<_> =
        arguments.iter().map(|argument| walk(argument, inputs, rows, zone)).collect();
    let columns = arguments
        .iter()
        .enumerate()
        .map(|(position, argument)| Expr::column(position, argument.data_type));
    let call = Expr::call(function.clone(), columns.collect(), expr.data_type);
    let values = expr::evaluate(&call, &|position| walked[position].0.clone(), rows, zone);
    let doubt = |row: usize| {
        if walked.iter().all(|(_, doubts)| doubts[row] == Doubt::None) {
            return Doubt::None;
        }
        let arguments: Vec<_> = walked
            .iter()
            .map(|(values, doubts)| Argument { value: values.value(row), doubt: doubts[row] })
            .collect();
        through(function, &arguments, expr.data_type, zone).unwrap_or(Doubt::Unknown)
    };
    (values, (0..rows).map(doubt).collect())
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
        Function::And => any_is(Value::Boolean(false)).then_some(Doubt::None),
        Function::Or => any_is(Value::Boolean(true)).then_some(Doubt::None),
        Function::Coalesce => {
            Some(arguments.iter().find(|argument| !argument.is_exactly(&Value::Null))?.doubt)
        }
        Function::Case => {
            let (branches, otherwise) = arguments.as_chunks();
            for [condition, result] in branches {
                if condition.doubt != Doubt::None {
                    return None;
                } else if condition.value == Value::Boolean(true) {
                    return Some(result.doubt);
                }
            }
            Some(otherwise.first()?.doubt)
        }
        Function::IsNull => first.is_positive().then_some(Doubt::None),
        // The rest are NULL wherever an argument is.
        _ if any_is(Value::Null) => Some(Doubt::None),
        Function::Compare(_) => {
            let is_settled = |left: &Argument, right: &Argument| {
                left.is_positive()
                    && right.doubt == Doubt::None
                    && right.ends().is_some_and(|[_, high]| high <= 0.0)
            };
            let second = arguments.get(1)?;
            (is_settled(first, second) || is_settled(second, first)).then_some(Doubt::None)
        }
        _ if !data_type.is_number() => None,
        Function::Arithmetic(operator) => arithmetic(*operator, first, arguments.get(1)?),
        Function::Negate => within(first.ends()?.map(|end| -end), false),
        Function::Abs => {
            let [low, high] = first.ends()?;
            within([0.0_f64.clamp(low, high), low, high].map(f64::abs), first.is_positive())
        }
        Function::Floor => within(first.ends()?.map(f64::floor), false),
        Function::Ceil => within(first.ends()?.map(f64::ceil), first.is_positive()),
        Function::Cast if data_type == DataType::Float => {
            within(first.ends()?, first.is_positive())
        }
        Function::Cast | Function::Round => {
            // Each end goes through the function itself, so that it rounds as the value did.
            let places = arguments.get(1);
            if places.is_some_and(|places| places.doubt != Doubt::None) {
                return None;
            }
            let [low, high] = first.ends()?.map(|end| {
                let end = Expr::literal(Value::Float(end), DataType::Float);
                let places =
                    places.map(|places| Expr::literal(places.value.clone(), DataType::Integer));
                let data_type = if places.is_some() { DataType::Float } else { data_type };
                let call = Expr::call(
                    function.clone(),
                    [end].into_iter().chain(places).collect(),
                    data_type,
                );
                number(&call.constant(zone).ok()?)
            });
            within([low?, high?], false)
        }
        _ => None,
    }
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
            (right.doubt == Doubt::None && c == 0.0).then_some(Doubt::None)
        }
    }
}

/// The least interval around `ends`.
fn within<const N: usize>(ends: [f64; N], positive: bool) -> Option<Doubt> {
    let (low, high) = (ends.into_iter().reduce(f64::min)?, ends.into_iter().reduce(f64::max)?);
    ends.iter().all(|end| end.is_finite()).then_some(Doubt::Within {
        low,
        high,
        positive: positive && low > 0.0,
    })
}

pub fn number(value: &Value) -> Option<f64> {
    match *value {
        Value::Integer(number) => Some(number as f64),
        Value::Float(number) if number.is_finite() => Some(number),
        _ => None,
    }
}

impl Argument {
    fn is_exactly(&self, value: &Value) -> bool {
        self.doubt == Doubt::None && self.value == *value
    }

    fn ends(&self) -> Option<[f64; 2]> {
        let value = number(&self.value)?;
        match self.doubt {
            Doubt::None => Some([value; 2]),
            Doubt::Within { low, high, .. } => Some([low, high]),
            Doubt::OneSided(_) | Doubt::Unknown => None,
        }
    }

    fn is_positive(&self) -> bool {
        match self.doubt {
            Doubt::None => number(&self.value).is_some_and(|value| value > 0.0),
            Doubt::Within { positive, .. } => positive,
            Doubt::OneSided(_) | Doubt::Unknown => false,
        }
    }
}
