//! Binding calls: the functions of one row, by name.

use quadrat_core::DataType::{Date, Integer, Text, Timestamp};
use quadrat_core::expr::{Comparison, Expr, Function};
use quadrat_core::time::{Bucket, Field};
use quadrat_core::{Error, Result, Value, did_you_mean, invalid};

use super::bind::{Binder, ExprPlace};
use super::operand::Operand;
use super::sets::set_operation;
use crate::aggregates::AGGREGATES;
use crate::parse::{Call, excerpt};

/// Each function, and how it is called.
const FUNCTIONS: [(&str, &str); 25] = [
    ("abs", "abs(number)"),
    ("ceil", "ceil(number)"),
    ("ceiling", "ceiling(number)"),
    ("coalesce", "coalesce(value, ...)"),
    ("cumulative", "cumulative(measure)"),
    ("current_date", "current_date"),
    ("current_timestamp", "current_timestamp"),
    ("date_trunc", "date_trunc('day', time)"),
    ("entered", "entered(value, '1 week')"),
    ("exited", "exited(value, '1 week')"),
    ("extract", "extract(hour FROM time)"),
    ("floor", "floor(number)"),
    ("hash_code", "hash_code(value)"),
    ("lower", "lower(text)"),
    ("now", "now()"),
    ("nullif", "nullif(value, value)"),
    ("overlap", "overlap(value, condition, condition)"),
    ("retained", "retained(value, '1 week')"),
    ("rolling", "rolling(measure, '7 days')"),
    ("round", "round(number) or round(number, places)"),
    ("time_bucket", "time_bucket('5 minutes', time)"),
    ("time_offset", "time_offset(measure, '1 week')"),
    ("top_values", "top_values(value, 10) or top_values(value, 10, measure)"),
    ("total", "total(measure)"),
    ("upper", "upper(text)"),
];

impl Binder<'_> {
    pub fn call(&mut self, call: &Call, place: ExprPlace) -> Result<Expr> {
        let name = call.name.as_str();
        if AGGREGATES.iter().any(|aggregate| aggregate.name == name) {
            return self.aggregate(call, place);
        }
        let Some((_, usage)) = FUNCTIONS.iter().find(|(known, _)| *known == name) else {
            return Err(unknown(name));
        };
        let misuse = || invalid!("wrong arguments for `{name}`; write {usage}");
        if let Some(operation) = set_operation(name) {
            return self.set_operation(call, operation, place)?.ok_or_else(misuse);
        } else if call.filter.is_some() || call.distinct {
            return Err(invalid!(
                "FILTER and DISTINCT belong to aggregates, and `{name}` is not one"
            ));
        } else if call.star {
            return Err(misuse());
        }
        match (name, &call.arguments[..]) {
            ("time_offset", [measure, span]) => return self.time_offset(measure, span, place),
            ("rolling", [measure, span]) => return self.window(measure, Some(span), place),
            ("cumulative", [measure]) => return self.window(measure, None, place),
            ("total", [measure]) => return self.total(measure, place),
            ("top_values", [value, count, measure @ ..]) if measure.len() <= 1 => {
                return self.top_values(value, count, measure.first(), place);
            }
            _ => {}
        }
        let arguments = call.arguments.iter().map(|argument| self.bind(argument, place));
        let mut arguments = arguments.collect::<Result<Vec<_>>>()?.into_iter();
        if name == "coalesce" && arguments.len() > 0 {
            let (values, data_type) = self.types.unify(arguments.collect(), "COALESCE")?;
            return self.types.call(Function::Coalesce, values, data_type);
        }
        let bound = match [arguments.next(), arguments.next(), arguments.next()] {
            [None, ..] => self.nullary(name)?,
            [Some(only), None, _] => self.unary(name, only)?,
            [Some(first), Some(second), None] => self.binary(name, first, second)?,
            _ => None,
        };
        bound.ok_or_else(misuse)
    }

    fn nullary(&self, name: &str) -> Result<Option<Expr>> {
        let now = Expr::literal(Value::Timestamp(self.now), Timestamp);
        Ok(match name {
            "now" | "current_timestamp" => Some(now),
            "current_date" => Some(self.types.cast(Operand::Typed(now), Date)?),
            _ => None,
        })
    }

    fn unary(&mut self, name: &str, argument: Operand) -> Result<Option<Expr>> {
        let types = self.types;
        let place = format!("`{name}`");
        let (function, argument) = match name {
            "round" => return self.binary(name, argument, Value::Integer(0).into()),
            "hash_code" => {
                return types
                    .call(Function::HashCode, vec![argument.settled()?], Integer)
                    .map(Some);
            }
            "lower" => (Function::Lower, types.require(argument, Text, &place)?),
            "upper" => (Function::Upper, types.require(argument, Text, &place)?),
            "abs" => (Function::Abs, types.number(argument, &place)?),
            "floor" => (Function::Floor, types.number(argument, &place)?),
            "ceil" | "ceiling" => (Function::Ceil, types.number(argument, &place)?),
            _ => return Ok(None),
        };
        let data_type = argument.data_type;
        if data_type == Integer && matches!(function, Function::Floor | Function::Ceil) {
            return Ok(Some(argument));
        }
        types.call(function, vec![argument], data_type).map(Some)
    }

    fn binary(&mut self, name: &str, first: Operand, second: Operand) -> Result<Option<Expr>> {
        let types = self.types;
        let place = format!("`{name}`");
        let expr = match (name, first.constant()) {
            ("round", _) => {
                let number = types.number(first, &place)?;
                let places = types.require(second, Integer, "the second argument of `round`")?;
                let data_type = number.data_type;
                types.call(Function::Round, vec![number, places], data_type)?
            }
            ("nullif", _) => {
                let data_type = first.data_type().or(second.data_type()).unwrap_or(Text);
                let equal = types.compare(Comparison::Equal, self.copy(&first)?, second)?;
                let arguments = vec![
                    equal,
                    Expr::literal(Value::Null, data_type),
                    types.cast(first, data_type)?,
                ];
                types.call(Function::Case, arguments, data_type)?
            }
            ("extract", Some(Value::Text(field))) => {
                let field: Field = field.parse()?;
                types.call(
                    Function::Extract(field),
                    vec![types.time(second, &place)?],
                    field.data_type(),
                )?
            }
            ("date_trunc", Some(Value::Text(unit))) => {
                let unit = if matches!(first, Operand::Untyped(_, Some(_))) { "day" } else { unit };
                self.bucket(Bucket::truncating(unit, self.settings.week_start)?, second, &place)?
            }
            ("time_bucket", _) => self.bucket(
                Bucket::every(first.interval(&place)?, self.settings.week_start)?,
                second,
                &place,
            )?,
            _ => return Ok(None),
        };
        Ok(Some(expr))
    }

    /// A date cut into whole days is still a date.
    fn bucket(&self, bucket: Bucket, time: Operand, place: &str) -> Result<Expr> {
        let time = self.types.time(time, place)?;
        let data_type = if bucket.is_whole_days() { time.data_type } else { Timestamp };
        let time = self.types.cast(Operand::Typed(time), data_type)?;
        self.types.call(Function::Bucket(bucket), vec![time], data_type)
    }
}

fn unknown(name: &str) -> Error {
    let hint = match name {
        "date" => "; write x::date".into(),
        "median" | "percentile_cont" | "percentile_disc" => "; write quantile(x, 0.5)".into(),
        "date_part" => "; write extract(field FROM x)".into(),
        _ if name.starts_with("uniq") || name.contains("distinct") => {
            "; write COUNT(DISTINCT x)".into()
        }
        _ => {
            let aggregates = AGGREGATES.iter().map(|aggregate| aggregate.name);
            did_you_mean(name, FUNCTIONS.iter().map(|(known, _)| *known).chain(aggregates))
        }
    };
    invalid!("the function `{}` is not supported{hint}", excerpt(name))
}
