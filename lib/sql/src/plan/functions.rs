//! Binding calls: the functions of one row, by name.

use quadrat_core::DataType::{Date, Integer, Interval, Text, Timestamp};
use quadrat_core::expr::{Comparison, Expr, Function};
use quadrat_core::time::{Bucket, Field};
use quadrat_core::{Error, Result, Value, did_you_mean, invalid};

use super::bind::{Binder, ExprPlace};
use super::measures::is_aggregate;
use super::operand::Operand;
use super::sets::set_operation;
use super::windows::WINDOW_FUNCTIONS;
use crate::aggregates::AGGREGATES;
use crate::parse::{Call, excerpt};

/// Each function, and how it is called.
const FUNCTIONS: [(&str, &str); 28] = [
    ("abs", "abs(number)"),
    ("ceil", "ceil(number)"),
    ("ceiling", "ceiling(number)"),
    ("coalesce", "coalesce(value, ...)"),
    ("cumulative", "cumulative(measure)"),
    ("current_date", "current_date"),
    ("current_timestamp", "current_timestamp"),
    ("date_diff", "date_diff('day', earlier, later)"),
    ("date_trunc", "date_trunc('day', time)"),
    ("entered", "entered(value, '1 week')"),
    ("exited", "exited(value, '1 week')"),
    ("extract", "extract(hour FROM time)"),
    ("floor", "floor(number)"),
    ("hash_code", "hash_code(value)"),
    ("high", "high(measure)"),
    ("low", "low(measure)"),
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
        if let Some(over) = &call.over {
            return self.window_function(call, over, place);
        } else if is_aggregate(name) {
            return self.aggregate(call, place);
        } else if name == "funnel" {
            return self.funnel(call, place);
        } else if WINDOW_FUNCTIONS.iter().any(|(known, _)| *known == name) {
            return Err(invalid!("`{name}` needs a window; write {}", self.window_form(name)));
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
            ("low" | "high", [measure]) => {
                let measure = self.expr(measure, place)?;
                return self
                    .types
                    .like_first(Function::End { is_high: name == "high" }, vec![measure]);
            }
            ("top_values", [value, count, measure @ ..]) if measure.len() <= 1 => {
                return self.top_values(value, count, measure.first(), place);
            }
            _ => {}
        }
        let arguments = call.arguments.iter().map(|argument| self.bind(argument, place));
        let arguments = arguments.collect::<Result<Vec<_>>>()?;
        self.scalar(name, &arguments)?.ok_or_else(misuse)
    }

    /// A function of one row. `None` if the arguments are not the function's.
    fn scalar(&mut self, name: &str, arguments: &[Operand]) -> Result<Option<Expr>> {
        let (types, week_start, place) =
            (self.types, self.settings.week_start, &format!("`{name}`"));
        let now = Expr::literal(Value::Timestamp(self.around.question.now), Timestamp);
        let text = |operand: &Operand| types.require(operand.clone(), Text, place);
        let number = |operand: &Operand| types.number(operand.clone(), place);
        let unary = |function, only: Expr| match (only.data_type, function) {
            (Integer, Function::Floor | Function::Ceil) => Ok(only),
            (_, function) => types.like_first(function, vec![only]),
        };
        Ok(Some(match (name, arguments, arguments.first().and_then(Operand::constant)) {
            ("now" | "current_timestamp", [], _) => now,
            ("current_date", [], _) => types.cast(Operand::Typed(now), Date)?,
            ("lower", [only], _) => unary(Function::Lower, text(only)?)?,
            ("upper", [only], _) => unary(Function::Upper, text(only)?)?,
            ("abs", [only], _) => unary(Function::Abs, number(only)?)?,
            ("floor", [only], _) => unary(Function::Floor, number(only)?)?,
            ("ceil" | "ceiling", [only], _) => unary(Function::Ceil, number(only)?)?,
            ("hash_code", [only], _) => {
                types.call(Function::HashCode, vec![only.clone().settled()?], Integer)?
            }
            ("round", [first, places @ ..], _) if places.len() <= 1 => {
                let first = number(first)?;
                let places = places.first().cloned().unwrap_or(Value::Integer(0).into());
                let places = types.require(places, Integer, "the second argument of `round`")?;
                types.like_first(Function::Round, vec![first, places])?
            }
            ("coalesce", [_, ..], _) => types
                .like_first(Function::Coalesce, types.unify(arguments.to_vec(), "COALESCE")?)?,
            ("nullif", [first, second], _) => {
                let data_type = first.data_type().or(second.data_type()).unwrap_or(Text);
                let equal = types.compare(Comparison::Equal, self.copy(first)?, second.clone())?;
                let null = Expr::literal(Value::Null, data_type);
                let arguments = vec![equal, null, types.cast(first.clone(), data_type)?];
                types.call(Function::Case, arguments, data_type)?
            }
            ("extract", [_, time], Some(Value::Text(field))) => {
                let field: Field = field.parse()?;
                let is_length =
                    matches!(time, Operand::Interval(_)) || time.data_type() == Some(Interval);
                let time = match (is_length, field) {
                    (false, _) => types.time(time.clone(), place)?,
                    (true, Field::Epoch) => time.clone().settled()?,
                    (true, _) => {
                        return Err(invalid!(
                            "extract takes only `epoch` from an interval, which is its seconds"
                        ));
                    }
                };
                types.call(Function::Extract(field), vec![time], field.data_type())?
            }
            ("date_trunc", [first, time], Some(Value::Text(unit))) => {
                let unit = if matches!(first, Operand::Untyped(_, Some(_))) { "day" } else { unit };
                self.bucket(Bucket::truncating(unit, week_start)?, time, place)?
            }
            ("date_diff", [first, from, to], Some(Value::Text(unit))) => {
                let unit = if matches!(first, Operand::Untyped(_, Some(_))) { "day" } else { unit };
                let bucket = Bucket::truncating(unit, week_start)?;
                let has_dates = [from, to].iter().all(|it| it.data_type() == Some(Date));
                let data_type = if has_dates && bucket.is_whole_days() { Date } else { Timestamp };
                let time = |it: &Operand| {
                    types.cast(Operand::Typed(types.time(it.clone(), place)?), data_type)
                };
                types.call(Function::DateDiff(bucket), vec![time(from)?, time(to)?], Integer)?
            }
            ("time_bucket", [span, time], _) => {
                self.bucket(Bucket::every(span.interval(place)?, week_start)?, time, place)?
            }
            _ => return Ok(None),
        }))
    }

    pub fn unknown_window_function(&self, name: &str) -> Error {
        match FUNCTIONS.iter().any(|(known, _)| *known == name) {
            true => invalid!("`{name}` is no window function or aggregate, so it takes no OVER"),
            false => unknown(name),
        }
    }

    fn bucket(&self, bucket: Bucket, time: &Operand, place: &str) -> Result<Expr> {
        self.types.of_time(Function::Bucket(bucket), bucket.is_whole_days(), time.clone(), place)
    }
}

fn unknown(name: &str) -> Error {
    let hint = match name {
        "date" => "; write x::date".into(),
        "datediff" => "; write date_diff('day', earlier, later)".into(),
        "windowfunnel" => "; write funnel('1 day', event = 'view', event = 'buy')".into(),
        "date_part" => "; write extract(field FROM x)".into(),
        _ if name.starts_with("uniq") || name.contains("distinct") => {
            "; write COUNT(DISTINCT x)".into()
        }
        _ => {
            let aggregates = AGGREGATES.iter().map(|aggregate| aggregate.name);
            did_you_mean(
                name,
                FUNCTIONS
                    .iter()
                    .chain(&WINDOW_FUNCTIONS)
                    .map(|(known, _)| *known)
                    .chain(aggregates),
            )
        }
    };
    invalid!("the function `{}` is not supported{hint}", excerpt(name))
}
