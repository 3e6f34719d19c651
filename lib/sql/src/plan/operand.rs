//! Types: what an operand may be turned into, and the casts that this takes.
//!
//! Constants are folded as calls are built, and a literal yields to the type of what it is compared
//! with wherever that changes no answer. So the shard's fast paths meet bare columns.

use std::cell::{Cell, RefCell};

use quadrat_core::expr::{Comparison, Expr, Function, Node, Operator, can_cast};
use quadrat_core::time::{Interval, Zone};
use quadrat_core::{DataType, Result, Value, invalid};

use super::Subquery;

/// A bound expression. Only the first kind can be a column of a result or reach a shard.
#[derive(Clone, Debug)]
pub enum Operand {
    Typed(Expr),
    /// Quoted text or NULL, which takes the type that its place calls for. With a number, it stands
    /// in for that parameter, whose value is not known.
    Untyped(Value, Option<usize>),
    Interval(Interval),
    /// An interval times a number that is computed. Its months and days are still steps of the calendar.
    Steps(Interval, Expr),
}

impl From<Value> for Operand {
    fn from(value: Value) -> Self {
        match value.data_type() {
            None | Some(DataType::Text) => Self::Untyped(value, None),
            Some(data_type) => Self::Typed(Expr::literal(value, data_type)),
        }
    }
}

impl Operand {
    pub fn data_type(&self) -> Option<DataType> {
        match self {
            Self::Typed(expr) => Some(expr.data_type),
            Self::Steps(..) => Some(DataType::Interval),
            Self::Untyped(..) | Self::Interval(_) => None,
        }
    }

    pub fn type_name(&self) -> &'static str {
        match self {
            Self::Typed(expr) => expr.data_type.name(),
            Self::Untyped(Value::Null, _) => "NULL",
            Self::Untyped(..) => "text",
            Self::Interval(_) | Self::Steps(..) => "interval",
        }
    }

    /// The value, if this is a constant other than a span.
    pub fn constant(&self) -> Option<&Value> {
        match self {
            Self::Typed(expr) => literal(expr),
            Self::Untyped(value, _) => Some(value),
            Self::Interval(_) | Self::Steps(..) => None,
        }
    }

    /// With its own type, which is text if it has none.
    pub fn settled(self) -> Result<Expr> {
        match self {
            Self::Typed(expr) => Ok(expr),
            Self::Untyped(value, _) => Ok(Expr::literal(value, DataType::Text)),
            Self::Interval(span @ Interval { months: 0, .. }) => Ok(length_of(span)),
            Self::Steps(step @ Interval { months: 0, .. }, count) => Ok(length_times(step, count)),
            Self::Interval(_) | Self::Steps(..) => Err(invalid!(
                "months have no fixed length, so an interval of them can only be added to a time, or if it is constant be compared or given as a span"
            )),
        }
    }

    /// A constant span, written as an interval or as text.
    pub fn interval(&self, place: &str) -> Result<Interval> {
        match (self, self.constant()) {
            (Self::Interval(interval), _) => Ok(*interval),
            (_, Some(Value::Text(text))) => text.parse(),
            _ => Err(invalid!("{place} takes a constant span, such as '1 week'")),
        }
    }
}

fn length_of(span: Interval) -> Expr {
    Expr::literal(Value::Interval(span.nominal_micros()), DataType::Interval)
}

fn length_times(step: Interval, count: Expr) -> Expr {
    let micros = Expr::literal(Value::Float(step.nominal_micros() as f64), DataType::Float);
    let count = Expr::call(Function::Cast, vec![count], DataType::Float);
    let product =
        Expr::call(Function::Arithmetic(Operator::Multiply), vec![micros, count], DataType::Float);
    Expr::call(Function::Cast, vec![product], DataType::Interval)
}

pub fn literal(expr: &Expr) -> Option<&Value> {
    match &expr.node {
        Node::Literal(value) => Some(value),
        _ => None,
    }
}

/// Builds typed expressions in one time zone.
#[derive(Clone, Copy)]
pub struct Types<'a> {
    pub zone: &'a Zone,
    /// While describing a statement: each parameter's type, once it is given or inferred.
    pub parameter_types: &'a [Cell<Option<DataType>>],
    /// The subqueries that have yet to run. Meanwhile a NULL stands for each one's value.
    pub needs: &'a RefCell<Vec<Subquery>>,
}

impl Types<'_> {
    /// A value that any place accepts, for a parameter whose own is not known.
    pub fn stand_in(self, parameter: usize) -> Operand {
        match self.parameter_types[parameter].get() {
            None | Some(DataType::Text) => Operand::Untyped(one(DataType::Text), Some(parameter)),
            Some(data_type) => one(data_type).into(),
        }
    }

    /// Gives a stand-in the type that its place calls for. Any other operand stays as it is.
    pub fn infer(self, operand: Operand, wanted: DataType) -> Operand {
        let Operand::Untyped(_, Some(parameter)) = operand else { return operand };
        self.parameter_types[parameter].update(|known| known.or(Some(wanted)));
        one(wanted).into()
    }

    /// A call, or its value if the arguments are constants.
    pub fn call(
        self,
        function: Function,
        arguments: Vec<Expr>,
        data_type: DataType,
    ) -> Result<Expr> {
        let is_constant = arguments.iter().all(|argument| literal(argument).is_some());
        let call = Expr::call(function, arguments, data_type);
        if !is_constant {
            return Ok(call);
        }
        // If the failure is real, it comes again once the subqueries and the parameters have values.
        let is_draft = !self.needs.borrow().is_empty() || !self.parameter_types.is_empty();
        let value =
            call.constant(self.zone).or_else(|error| is_draft.then_some(Value::Null).ok_or(error));
        Ok(Expr::literal(value?, data_type))
    }

    pub fn test(self, function: Function, arguments: Vec<Expr>) -> Result<Expr> {
        self.call(function, arguments, DataType::Boolean)
    }

    /// A call whose result has the type of its first argument.
    pub fn like_first(self, function: Function, arguments: Vec<Expr>) -> Result<Expr> {
        let data_type = arguments[0].data_type;
        self.call(function, arguments, data_type)
    }

    pub fn cast(self, operand: Operand, to: DataType) -> Result<Expr> {
        let operand = self.number_as_time(operand, to, Comparison::Equal)?;
        let expr = self.infer(operand, to).settled()?;
        match expr.data_type {
            from if from == to => Ok(expr),
            from if can_cast(from, to) => self.call(Function::Cast, vec![expr], to),
            from => Err(invalid!("can't cast {from} to {to}")),
        }
    }

    /// If `is_interval`, the interval of so many microseconds.
    pub fn interval_if(self, is_interval: bool, number: Expr) -> Expr {
        if is_interval {
            Expr::call(Function::Cast, vec![number], DataType::Interval)
        } else {
            number
        }
    }

    /// `operand` where `place` takes `wanted` and nothing else.
    pub fn require(self, operand: Operand, wanted: DataType, place: &str) -> Result<Expr> {
        match operand {
            Operand::Typed(expr) if expr.data_type == wanted => Ok(expr),
            Operand::Untyped(..) => self.cast(operand, wanted),
            other => Err(invalid!("{place} takes {wanted}, not {}", other.type_name())),
        }
    }

    pub fn number(self, operand: Operand, place: &str) -> Result<Expr> {
        match operand {
            Operand::Typed(expr) if expr.data_type.is_number() => Ok(expr),
            Operand::Untyped(..) => self.cast(operand, DataType::Float),
            other => Err(invalid!("{place} takes a number, not {}", other.type_name())),
        }
    }

    pub fn time(self, operand: Operand, place: &str) -> Result<Expr> {
        match operand {
            Operand::Typed(expr) if expr.data_type.is_time() => Ok(expr),
            Operand::Untyped(..) => self.cast(operand, DataType::Timestamp),
            other => {
                Err(invalid!("{place} takes a date or a timestamp, not {}", other.type_name()))
            }
        }
    }

    /// Moves or cuts a time. A date is still a date after a step of whole days.
    pub fn of_time(
        self,
        step: Function,
        by_days: bool,
        time: Operand,
        place: &str,
    ) -> Result<Expr> {
        let time = self.time(time, place)?;
        let data_type = if by_days { time.data_type } else { DataType::Timestamp };
        self.like_first(step, vec![self.cast(Operand::Typed(time), data_type)?])
    }

    /// Casts the results of a `CASE`, or the like, to the one type that can hold them all.
    pub fn unify(self, operands: Vec<Operand>, place: &str) -> Result<Vec<Expr>> {
        let mut types = operands.iter().filter_map(Operand::data_type);
        let beside = types.find(|it| it.is_time()).unwrap_or(DataType::Text);
        let as_time = |operand| self.number_as_time(operand, beside, Comparison::Equal);
        let operands = operands.into_iter().map(as_time).collect::<Result<Vec<_>>>()?;
        let type_of = |it: &Operand| {
            it.data_type().or(matches!(it, Operand::Interval(_)).then_some(DataType::Interval))
        };
        let mut types = operands.iter().filter_map(type_of);
        let first = types.next().unwrap_or(DataType::Text);
        let common = types.try_fold(first, |left, right| {
            wider(left, right)
                .ok_or_else(|| invalid!("{place} mixes {left} and {right}; cast one of them"))
        })?;
        operands.into_iter().map(|operand| self.cast(operand, common)).collect()
    }

    /// A comparison. If one side is a constant, it ends up on the right.
    pub fn compare(self, comparison: Comparison, left: Operand, right: Operand) -> Result<Expr> {
        let weight = |operand: &Operand| {
            (
                operand.constant().is_none() && !matches!(operand, Operand::Interval(_)),
                operand.data_type() == Some(DataType::Timestamp),
                operand.data_type() == Some(DataType::Date),
                !matches!(operand, Operand::Untyped(..)),
            )
        };
        if weight(&left) < weight(&right) {
            return self.compare(comparison.flipped(), right, left);
        }
        let [left, right] = [left, right].map(|operand| match operand {
            Operand::Interval(span) => Operand::Typed(length_of(span)),
            other => other,
        });
        let left = left.settled()?;
        let right = self.number_as_time(right, left.data_type, comparison)?;
        let operands = if let Some(value) = self.yielded(left.data_type, comparison, &right)? {
            let right = Expr::literal(value, left.data_type);
            vec![left, right]
        } else {
            let right = right.settled()?;
            match wider(left.data_type, right.data_type) {
                Some(DataType::Timestamp) => {
                    self.unify(vec![Operand::Typed(left), Operand::Typed(right)], "a comparison")?
                }
                Some(_) => vec![left, right],
                None => {
                    let (left, right) = (left.data_type, right.data_type);
                    return Err(invalid!(
                        "can't compare {left} with {right}; put a value in single quotes, or cast one side"
                    ));
                }
            }
        };
        self.test(Function::Compare(comparison), operands)
    }

    /// The value of type `to` that can stand for `constant` on the right of `comparison`, if any.
    pub fn yielded(
        self,
        to: DataType,
        comparison: Comparison,
        constant: &Operand,
    ) -> Result<Option<Value>> {
        const EXACT_FLOATS: i64 = 1 << f64::MANTISSA_DIGITS;
        let expr = match constant {
            Operand::Untyped(..) => return Ok(literal(&self.cast(constant.clone(), to)?).cloned()),
            Operand::Typed(expr) => expr,
            Operand::Interval(span) => &length_of(*span),
            Operand::Steps(..) => return Ok(None),
        };
        let cast =
            |expr: &Expr, to| Ok(literal(&self.cast(Operand::Typed(expr.clone()), to)?).cloned());
        Ok(match (literal(expr), to) {
            (Some(value), _) if expr.data_type == to => Some(value.clone()),
            (Some(&Value::Integer(number)), DataType::Float) => (-EXACT_FLOATS..=EXACT_FLOATS)
                .contains(&number)
                .then_some(Value::Float(number as f64)),
            (Some(&Value::Float(number)), DataType::Integer) => {
                let exact = number.fract() == 0.0 && number.abs() <= EXACT_FLOATS as f64;
                exact.then_some(Value::Integer(number as i64))
            }
            (Some(Value::Date(_)), DataType::Timestamp) => return cast(expr, to),
            (Some(moment @ Value::Timestamp(_)), DataType::Date) => {
                let Some(Value::Date(day)) = cast(expr, to)? else { return Ok(None) };
                let midnight = cast(&Expr::literal(Value::Date(day), to), DataType::Timestamp)?;
                match comparison {
                    _ if midnight.as_ref() == Some(moment) => Some(Value::Date(day)),
                    Comparison::Greater | Comparison::LessOrEqual => Some(Value::Date(day)),
                    Comparison::Less | Comparison::GreaterOrEqual => Some(Value::Date(day + 1)),
                    Comparison::Equal | Comparison::NotEqual => None,
                }
            }
            _ => None,
        })
    }
}

/// 1 is a valid count and share, and its text is a valid span.
fn one(data_type: DataType) -> Value {
    match data_type {
        DataType::Text => Value::Text("1 day".into()),
        DataType::Float => Value::Float(1.0),
        _ => Value::from_i64(data_type, 1),
    }
}

/// The type that holds values of both, if there is one.
pub fn wider(left: DataType, right: DataType) -> Option<DataType> {
    if left == right {
        Some(left)
    } else if left.is_number() && right.is_number() {
        Some(DataType::Float)
    } else {
        (left.is_time() && right.is_time()).then_some(DataType::Timestamp)
    }
}
