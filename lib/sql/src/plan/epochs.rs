//! A constant number where a time is wanted. Its size tells its unit, as in loading.

use quadrat_core::expr::Comparison;
use quadrat_core::time::{epoch_nanos, parse_date};
use quadrat_core::{DataType, Result, Value, invalid};

use super::operand::{Operand, Types};

impl Types<'_> {
    /// `operand` where a value of the type `wanted` is called for, or stands on the left of
    /// `comparison`. It changes only if that is a time, and it is a constant number.
    pub fn number_as_time(
        self,
        operand: Operand,
        wanted: DataType,
        comparison: Comparison,
    ) -> Result<Operand> {
        let Some(number) = wanted.is_time().then(|| number_in(&operand)).flatten() else {
            return Ok(operand);
        };
        let written = match number {
            Value::Float(number) => format!("{number:?}"),
            _ => number.as_i64().unwrap_or_default().to_string(),
        };
        let nanos = match epoch_nanos(&number) {
            Some(nanos) => nanos,
            // The number may come of a stand-in, and the query is bound again before it runs.
            None if !self.parameter_types.is_empty() => 0,
            None => {
                return Err(invalid!(
                    "the number {written} is not a time; write a time in single quotes, as \
                     '2026-01-17' or '2026-01-17 09:30'. A number must be the seconds, \
                     milliseconds, microseconds or nanoseconds since 1970 of a time in the years \
                     1980 to 2099"
                ));
            }
        };
        let micros = match comparison {
            _ if nanos % 1000 == 0 => nanos / 1000,
            Comparison::Greater | Comparison::LessOrEqual => nanos / 1000,
            Comparison::Less | Comparison::GreaterOrEqual => nanos / 1000 + 1,
            Comparison::Equal | Comparison::NotEqual => {
                return Err(invalid!(
                    "the time {written} is finer than a microsecond, which no timestamp is; \
                     leave out its last three digits"
                ));
            }
        };
        Ok(Value::Timestamp(micros).into())
    }
}

/// Some callers can send a number only as text. But `'20260117'` is a date, as in PostgreSQL.
fn number_in(operand: &Operand) -> Option<Value> {
    match (operand, operand.constant()?) {
        (_, number @ (Value::Integer(_) | Value::Float(_))) => Some(number.clone()),
        (Operand::Untyped(..), Value::Text(text)) if parse_date(text).is_err() => {
            let float = || text.parse().ok().filter(|it: &f64| it.is_finite()).map(Value::Float);
            text.parse().ok().map(Value::Integer).or_else(float)
        }
        _ => None,
    }
}
