//! What `+`, `-`, `*`, `/` and `%` mean for each pair of types.

use quadrat_core::DataType::{Date, Float, Integer, Timestamp};
use quadrat_core::expr::{Expr, Function, Node, Operator};
use quadrat_core::time::Interval;
use quadrat_core::{DataType, Result, Value, invalid};

use super::operand::{Operand, Types, literal};
use super::signatures::own;

impl Types<'_> {
    pub fn arithmetic(self, operator: Operator, left: Operand, right: Operand) -> Result<Operand> {
        use Operand::{Interval as Span, Steps, Untyped};
        use Operator::{Add, Divide, Multiply, Subtract};
        let names = (left.type_name(), right.type_name());
        let mismatch = || {
            let symbol = Function::Arithmetic(operator).symbol();
            let hint = match names {
                ("timestamp" | "date", "interval") | ("interval", "timestamp" | "date") => {
                    " for an interval that is computed; only a constant one can move a time, alone or times a number"
                }
                ("interval", "interval") => "; use their seconds, extract(epoch FROM ...)",
                ("timestamp", "integer") => "; use an interval, such as INTERVAL '1 day'",
                _ => "",
            };
            invalid!("there is no {} {symbol} {}{hint}", names.0, names.1)
        };
        let call = |left, right, [left_type, right_type, result]: [_; 3]| {
            let operands = vec![self.cast(left, left_type)?, self.cast(right, right_type)?];
            self.call(Function::Arithmetic(operator), operands, result)
        };
        let is_time = |it: &Operand| it.data_type().is_some_and(DataType::is_time);
        match (operator, &left, &right) {
            (Add, time, Steps(step, count)) | (Add, Steps(step, count), time) if is_time(time) => {
                return self.stepped(time, *step, count);
            }
            (Subtract, time, Steps(step, count)) if is_time(time) => {
                return self.stepped(time, step.negated(), count);
            }
            _ => {}
        }
        let is_length = |operand: &Operand| operand.data_type() == Some(DataType::Interval);
        if is_length(&left) || is_length(&right) {
            return self
                .of_lengths(operator, left, right)?
                .map(Operand::Typed)
                .ok_or_else(mismatch);
        }
        let expr = match (operator, &left, &right) {
            (Multiply, Span(span), factor) | (Multiply, factor, Span(span)) => {
                let factor = self.infer(factor.clone(), Integer);
                let factor = self.number(factor, "multiplying an interval")?;
                return match literal(&factor) {
                    Some(Value::Integer(factor)) => scaled(*span, *factor).map(Span),
                    _ => Ok(Steps(*span, factor)),
                };
            }
            (_, Span(_), Span(_)) => return Err(mismatch()),
            (Add, _, Span(span)) => self.moved(left, *span)?,
            (Add, Span(span), _) => self.moved(right, *span)?,
            (Subtract, _, Span(span)) => self.moved(left, span.negated())?,
            (_, Span(_), _) | (_, _, Span(_)) => return Err(mismatch()),
            (Add | Subtract, _, Untyped(Value::Text(text), _))
                if left.data_type() == Some(Timestamp)
                    && (operator == Add || self.zone.parse(text).is_err()) =>
            {
                let span = right.interval("a timestamp's arithmetic")?;
                return self.arithmetic(operator, left, Span(span));
            }
            _ => match (operator, left.data_type(), right.data_type()) {
                (Subtract, Some(Date), Some(Date) | None) | (Subtract, None, Some(Date)) => {
                    call(left, right, [Date, Date, Integer])?
                }
                (Subtract, Some(Timestamp), Some(Timestamp | Date) | None)
                | (Subtract, Some(Date) | None, Some(Timestamp)) => {
                    call(left, right, [Timestamp, Timestamp, DataType::Interval])?
                }
                (Add | Subtract, Some(Date), Some(Integer) | None) => {
                    call(left, right, [Date, Integer, Date])?
                }
                (Add, Some(Integer), Some(Date)) => call(right, left, [Date, Integer, Date])?,
                (_, left_type, right_type) => {
                    let types = [left_type, right_type];
                    if !types.iter().flatten().all(|data_type| data_type.is_number()) {
                        return Err(mismatch());
                    }
                    let is_float = operator == Divide || types.contains(&Some(Float));
                    call(left, right, [if is_float { Float } else { Integer }; 3])?
                }
            },
        };
        Ok(Operand::Typed(expr))
    }

    /// Where one side is a computed interval. `None` if there is no such operation.
    fn of_lengths(self, operator: Operator, left: Operand, right: Operand) -> Result<Option<Expr>> {
        let (function, length) = (Function::Arithmetic(operator), DataType::Interval);
        let is_number = |it: &Operand| it.data_type().is_some_and(DataType::is_number);
        let is_length = |it: &Operand| it.data_type().is_none_or(|it| it == length);
        let operands = match operator {
            Operator::Add | Operator::Subtract if is_length(&left) && is_length(&right) => {
                return self
                    .call(
                        function,
                        vec![self.cast(left, length)?, self.cast(right, length)?],
                        length,
                    )
                    .map(Some);
            }
            Operator::Multiply if is_number(&left) => [right, left],
            Operator::Multiply | Operator::Divide if is_number(&right) => [left, right],
            _ => return Ok(None),
        };
        let [micros, factor] = operands;
        let micros = self.call(Function::Cast, vec![micros.settled()?], Float)?;
        let scaled = self.call(function, vec![micros, self.cast(factor, Float)?], Float)?;
        self.call(Function::Cast, vec![scaled], length).map(Some)
    }

    /// A date stays a date after a whole number of steps of whole days.
    fn stepped(self, time: &Operand, step: Interval, count: &Expr) -> Result<Operand> {
        let by_days = step.is_whole_days() && count.data_type == Integer;
        let data_type = time.data_type().filter(|_| by_days).unwrap_or(Timestamp);
        let mut arguments = vec![
            self.cast(time.clone(), data_type)?,
            self.cast(Operand::Typed(count.clone()), Float)?,
        ];
        let parts = [step.months.into(), step.days.into(), step.micros];
        arguments.extend(parts.map(|part| Expr::literal(Value::Integer(part), Integer)));
        self.like_first(own("MOVED", false)?, arguments).map(Operand::Typed)
    }

    fn moved(self, time: Operand, by: Interval) -> Result<Expr> {
        let place = "adding or subtracting an interval";
        self.of_time(Function::AddInterval(by), by.is_whole_days(), time, place)
    }
}

/// The interval that text such as `n || ' days'` spells, where `n` is an integer.
pub fn counted_unit(text: &Operand) -> Option<Operand> {
    let Operand::Typed(Expr { node: Node::Call(Function::Concat, parts), .. }) = text else {
        return None;
    };
    let [Expr { node: Node::Call(Function::Cast, count), .. }, unit] = &parts[..] else {
        return None;
    };
    let Value::Text(unit) = literal(unit)? else { return None };
    let step = Interval::unit(unit.trim()).filter(|_| count[0].data_type == Integer)?;
    Some(Operand::Steps(step, count[0].clone()))
}

/// Goes through text, since reading an interval is what checks its size.
fn scaled(span: Interval, factor: i64) -> Result<Interval> {
    let [months, days, micros] = [span.months.into(), span.days.into(), span.micros]
        .map(|part| i128::from(part) * i128::from(factor));
    format!("{months} months {days} days {micros} microseconds")
        .parse()
        .map_err(|_| invalid!("an interval multiplied by {factor} is too long"))
}
