//! Binding calls: the functions of one row, by name.

use quadrat_core::DataType::{Date, Integer, Interval, Text, Timestamp};
use quadrat_core::expr::{Body, Comparison, Entry, Expr, Function, Node, Operator};
use quadrat_core::time::{Bucket, DAY_MICROS, Field};
use quadrat_core::{Error, Result, Value, invalid};

use super::bind::{Binder, ExprPlace};
use super::hints::unknown_function;
use super::measures::is_aggregate;
use super::operand::Operand;
use super::sets::set_operation;
use super::signatures::{entry_for, own};
use super::windows::WINDOW_FUNCTIONS;
use crate::aggregates::AGGREGATES;
use crate::parse::{ANY_OF, Call, Syntax, TRY};

/// The functions of measures, and how each is called. The core's table has those of one row.
const MEASURE_FUNCTIONS: [(&str, &str); 11] = [
    ("cumulative", "cumulative(measure)"),
    ("entered", "entered(value, '1 week')"),
    ("exited", "exited(value, '1 week')"),
    ("high", "high(measure)"),
    ("low", "low(measure)"),
    ("overlap", "overlap(value, condition, condition)"),
    ("retained", "retained(value, '1 week')"),
    ("rolling", "rolling(measure, '7 days')"),
    ("time_offset", "time_offset(measure, '1 week')"),
    ("top_values", "top_values(value, 10) or top_values(value, 10, measure)"),
    ("total", "total(measure)"),
];

/// PostgreSQL's function of this name gives rows of arrays, and so is an error as a condition. Only
/// there can it safely be DuckDB's.
pub const ONLY_A_CONDITION: &str = "regexp_matches";

impl Binder<'_> {
    pub fn call(&mut self, call: &Call, place: ExprPlace) -> Result<Expr> {
        if call.name == ONLY_A_CONDITION {
            return Err(invalid!(
                "`regexp_matches` is supported only as a condition, such as in WHERE or WHEN; \
                 for true or false write text ~ pattern, and for the match regexp_extract(text, pattern)"
            ));
        }
        self.call_anywhere(call, place)
    }

    pub fn call_anywhere(&mut self, call: &Call, place: ExprPlace) -> Result<Expr> {
        let name = call.name.strip_prefix(TRY).unwrap_or(&call.name);
        if let Some(over) = &call.over {
            return self.window_function(call, over, place);
        } else if is_aggregate(name) {
            return self.aggregate(call, place);
        } else if name == "funnel" {
            return self.funnel(call, place);
        } else if WINDOW_FUNCTIONS.iter().any(|(known, _)| *known == name) {
            return Err(invalid!("`{name}` needs a window; write {}", self.window_form(name)));
        } else if let (ANY_OF, Ok(operands)) = (name, call.arguments[..].try_into()) {
            return self.any_of(operands, place);
        }
        let usage = usage(name);
        if usage.is_empty() {
            return Err(unknown(name));
        }
        let misuse = || invalid!("wrong arguments for `{name}`; write {}", usage.join(" or "));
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
            ("extract" | "date_part" | "datepart", [field, Syntax::Call(age)])
                if age.name == "age" && matches!(age.arguments.len(), 1 | 2) =>
            {
                let today =
                    (age.arguments.len() == 1).then(|| Syntax::call("current_date", Vec::new()));
                let arguments =
                    [field.clone()].into_iter().chain(today).chain(age.arguments.clone());
                return self.call(
                    &Call { name: "AGE".into(), arguments: arguments.collect(), ..age.clone() },
                    place,
                );
            }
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
        if let ("CAST", [value, Operand::Typed(null)]) = (name, &arguments[..]) {
            return self.try_cast(value.clone(), null.data_type);
        }
        let entry = entry_for(name, &arguments).ok_or_else(misuse)?;
        match entry.body {
            Body::Kernel(..) => self.computed((entry, name), arguments, name != call.name),
            Body::Sql(sql) => self.shorthand((entry, name), sql, arguments),
            Body::Planned => self.planned((entry, name), &arguments)?.ok_or_else(misuse),
        }
    }

    /// An entry that the planner writes out. `None` if the arguments are not the function's.
    fn planned(
        &mut self,
        (entry, name): (&Entry, &str),
        arguments: &[Operand],
    ) -> Result<Option<Expr>> {
        let (types, week_start, place) =
            (self.types, self.settings.week_start, &format!("`{name}`"));
        let now = Expr::literal(Value::Timestamp(self.around.question.now), Timestamp);
        Ok(Some(match (entry.name(), arguments, arguments.first().and_then(Operand::constant)) {
            ("now", [], _) => now,
            ("current_date", [], _) => types.cast(Operand::Typed(now), Date)?,
            ("hash_code", [only], _) => {
                types.call(Function::HashCode, vec![only.clone().settled()?], Integer)?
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
            ("extract", [first, time], Some(Value::Text(field))) => {
                let field =
                    if matches!(first, Operand::Untyped(_, Some(_))) { "day" } else { field };
                let field: Field = field.parse()?;
                let time = match (is_length(time), field) {
                    (false, _) => types.time(time.clone(), place)?,
                    (true, Field::Epoch) => time.clone().settled()?,
                    (true, Field::Day) if is_between_times(time) => {
                        let micros =
                            types.call(Function::Cast, vec![time.clone().settled()?], Integer)?;
                        let day = Expr::literal(Value::Integer(DAY_MICROS), Integer);
                        return types.like_first(own("//", false)?, vec![micros, day]).map(Some);
                    }
                    (true, _) => {
                        return Err(invalid!(
                            "extract takes only `epoch` from an interval, which is its seconds, or `day` from one timestamp minus another"
                        ));
                    }
                };
                types.call(Function::Extract(field), vec![time], field.data_type())?
            }
            ("epoch_us", [time], _) if is_length(time) => {
                types.call(Function::Cast, vec![time.clone().settled()?], Integer)?
            }
            ("epoch_us", [time], _) => self.micros_since_1970(types.time(time.clone(), place)?)?,
            ("date_trunc", [first, time], Some(Value::Text(unit))) => {
                let unit = if matches!(first, Operand::Untyped(_, Some(_))) { "day" } else { unit };
                self.bucket(Bucket::truncating(unit, week_start)?, time, place)?
            }
            ("date_diff", [first, from, to], Some(Value::Text(unit))) => {
                let unit = if matches!(first, Operand::Untyped(_, Some(_))) { "day" } else { unit };
                let bucket = Bucket::truncating(unit, week_start)?;
                if name == "datediff" && matches!(bucket, Bucket::Days { count: 7, .. }) {
                    return Err(invalid!(
                        "`datediff` doesn't take weeks, which databases count differently; write \
                         date_diff('week', a, b) for the weeks that start, or (b::date - a::date) // 7"
                    ));
                }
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
        match usage(name).is_empty() {
            false => invalid!("`{name}` is no window function or aggregate, so it takes no OVER"),
            true => unknown(name),
        }
    }

    /// A date counts from its midnight in UTC, as it does for `epoch`.
    fn micros_since_1970(&self, time: Expr) -> Result<Expr> {
        let (types, subtract) = (self.types, Function::Arithmetic(Operator::Subtract));
        let origin = Expr::literal(Value::from_i64(time.data_type, 0), time.data_type);
        if time.data_type == Timestamp {
            let since = types.call(subtract, vec![time, origin], Interval)?;
            return types.call(Function::Cast, vec![since], Integer);
        }
        let days = types.call(subtract, vec![time, origin], Integer)?;
        let day = Expr::literal(Value::Integer(DAY_MICROS), Integer);
        types.call(Function::Arithmetic(Operator::Multiply), vec![days, day], Integer)
    }

    fn bucket(&self, bucket: Bucket, time: &Operand, place: &str) -> Result<Expr> {
        self.types.of_time(Function::Bucket(bucket), bucket.is_whole_days(), time.clone(), place)
    }
}

fn is_length(operand: &Operand) -> bool {
    matches!(operand, Operand::Interval(_)) || operand.data_type() == Some(Interval)
}

/// In PostgreSQL, only such an interval is sure to have its whole days apart from its hours.
fn is_between_times(length: &Operand) -> bool {
    let Operand::Typed(Expr { node: Node::Call(function, sides), .. }) = length else {
        return false;
    };
    *function == Function::Arithmetic(Operator::Subtract) && sides[0].data_type == Timestamp
}

/// The ways to call a function that is no aggregate or window function. Empty if there is none.
fn usage(name: &str) -> Vec<&'static str> {
    let of_measures = MEASURE_FUNCTIONS.iter().filter(|(known, _)| *known == name);
    let of_rows = Entry::named(name).flat_map(|entry| entry.usage);
    of_measures.map(|(_, usage)| usage).chain(of_rows).copied().collect()
}

fn unknown(name: &str) -> Error {
    let aggregates = AGGREGATES.iter().map(|aggregate| aggregate.name);
    let others = MEASURE_FUNCTIONS.iter().chain(&WINDOW_FUNCTIONS).map(|(known, _)| *known);
    let of_rows = Entry::all().flat_map(|entry| entry.names).copied();
    unknown_function(name, aggregates.chain(others).chain(of_rows).chain(["funnel"]))
}
