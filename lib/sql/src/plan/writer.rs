//! Bound expressions as text for people: SQL as the planner understood it, with names written out.

use quadrat_core::expr::{Direction, Expr, Function, Node};
use quadrat_core::time::{Bucket, Interval, Zone, format_date};
use quadrat_core::{Schema, Value};
use quadrat_sketch::SetOperation;

use super::operand::literal;
use super::ordered::unpacked;
use super::{Asked, Reach, Request};
use crate::aggregates::{AggregateFunction, Arguments, Takes};
use crate::parse::excerpt;

/// A longer `IN` list ends with how many more it has.
const SHOWN_VALUES: usize = 5;

#[derive(Clone, Copy)]
pub struct SqlWriter<'a> {
    pub schema: &'a Schema,
    pub zone: &'a Zone,
}

impl SqlWriter<'_> {
    /// `None` for a measure that only the planner asked for.
    pub fn measure(self, request: &Request) -> Option<String> {
        let mut text = match &request.asked {
            Asked::Coverage => return None,
            Asked::Funnel(funnel, Arguments { argument, conditions, .. }, _) => {
                format!(
                    "funnel('{}', {}){}",
                    funnel.span,
                    self.expr(argument),
                    self.filter(conditions)
                )
            }
            Asked::Aggregate(signature, Arguments { argument, conditions, share, separator }) => {
                let is_star = signature.function == AggregateFunction::Count
                    && argument.node == Node::Literal(Value::Boolean(true));
                let call = if is_star {
                    "count(*)".into()
                } else if let Takes::OrderedValue { .. } | Takes::ValueAndSeparator =
                    signature.takes
                    && let Some((parts, order)) = unpacked(argument)
                {
                    let parts = Vec::from_iter(parts.iter().map(|part| self.expr(part)));
                    signature.call(&ordered_arguments(&parts, separator.as_deref(), &order), None)
                } else {
                    signature.call(&self.expr(argument), *share)
                };
                call + &self.filter(conditions)
            }
            Asked::Sets { sides: [first, second], before: None, .. } => {
                let [a, b] = [first, second].map(|side| self.conjunction(&side.conditions));
                format!("overlap({}, {a}, {b})", self.expr(&first.argument))
            }
            Asked::Sets { operation, sides: [side, _], before: Some(span) } => {
                let name = match operation {
                    SetOperation::Both => "retained",
                    SetOperation::OnlyFirst => "entered",
                    SetOperation::OnlySecond => "exited",
                };
                let (value, filter) = (self.expr(&side.argument), self.filter(&side.conditions));
                format!("{name}({value}, '{span}'){filter}")
            }
        };
        text = match request.frame.reach {
            Reach::Own => text,
            Reach::Rolling(span) => format!("rolling({text}, '{span}')"),
            Reach::Cumulative => format!("cumulative({text})"),
        };
        if let Some(span) = request.frame.offset {
            text = format!("time_offset({text}, '{span}')");
        }
        Some(if request.is_total { format!("total({text})") } else { text })
    }

    fn filter(self, conditions: &[Expr]) -> String {
        if conditions.is_empty() {
            return String::new();
        }
        format!(" FILTER (WHERE {})", self.conjunction(conditions))
    }

    pub fn conjunction(self, conditions: &[Expr]) -> String {
        match conditions {
            [] => "TRUE".into(),
            [only] => self.expr(only),
            _ => self.chain(conditions, "AND"),
        }
    }

    pub fn expr(self, expr: &Expr) -> String {
        self.operation(expr).unwrap_or_else(|| self.operand(expr))
    }

    /// `None` unless it is written with an operator.
    fn operation(self, expr: &Expr) -> Option<String> {
        let Node::Call(function, arguments) = &expr.node else { return None };
        let first = || self.operand(&arguments[0]);
        Some(match function {
            Function::Compare(_) | Function::Arithmetic(_) => {
                self.chain(arguments, function.symbol())
            }
            Function::And => self.chain(arguments, "AND"),
            Function::Or => self.chain(arguments, "OR"),
            Function::Concat => self.chain(arguments, "||"),
            Function::Like { ignore_case: false, .. } => self.chain(arguments, "LIKE"),
            Function::Like { ignore_case: true, .. } => self.chain(arguments, "ILIKE"),
            Function::Not => format!("NOT {}", first()),
            Function::Negate => format!("-{}", first()),
            Function::IsNull => format!("{} IS NULL", first()),
            Function::AddInterval(span) => format!("{} + INTERVAL '{span}'", first()),
            Function::Scalar(_) if function.is("MOVED") => {
                let part = |at: usize| literal(&arguments[at]).and_then(Value::as_i64).unwrap_or(0);
                let step =
                    Interval { months: part(2) as i32, days: part(3) as i32, micros: part(4) };
                format!("{} + {} * INTERVAL '{step}'", first(), self.operand(&arguments[1]))
            }
            Function::Scalar(_) if function.is("FROM TIME ZONE") => {
                format!("{}::timestamp AT TIME ZONE {}", first(), self.operand(&arguments[1]))
            }
            Function::Scalar(function) if !function.name().chars().all(is_of_a_word) => {
                self.chain(arguments, function.name())
            }
            Function::In(values) => {
                let mut shown =
                    Vec::from_iter(values.iter().take(SHOWN_VALUES).map(|v| self.value(v)));
                let more = values.len() - shown.len();
                shown.extend((more > 0).then(|| format!("and {more} more")));
                format!("{} IN ({})", first(), shown.join(", "))
            }
            _ => return None,
        })
    }

    /// In parentheses, if it is written with an operator.
    fn operand(self, expr: &Expr) -> String {
        let (function, arguments) = match (&expr.node, self.operation(expr)) {
            (_, Some(operation)) => return format!("({operation})"),
            (Node::Column(position), _) => return self.schema.columns[*position].name.clone(),
            (Node::Literal(value), _) => return self.value(value),
            (Node::Call(function, arguments), _) => (function, arguments),
        };
        let list = || Vec::from_iter(arguments.iter().map(|one| self.expr(one))).join(", ");
        match function {
            Function::Cast => format!("{}::{}", self.operand(&arguments[0]), expr.data_type),
            Function::Case => {
                let (branches, otherwise) = arguments.as_chunks();
                let branch = |[when, then]: &[Expr; 2]| {
                    format!("WHEN {} THEN {} ", self.expr(when), self.expr(then))
                };
                let branches: String = branches.iter().map(branch).collect();
                format!("CASE {branches}ELSE {} END", self.expr(&otherwise[0]))
            }
            Function::Extract(field) => format!("extract({} FROM {})", field.name(), list()),
            Function::Bucket(bucket) => format!("time_bucket('{}', {})", width(*bucket), list()),
            Function::DateDiff(bucket) => format!("date_diff('{}', {})", width(*bucket), list()),
            Function::Tuple => format!("({})", list()),
            // These stand only between the parentheses of a funnel, and of `min_by`.
            Function::Flags => list(),
            Function::Pack { .. } => format!(
                "{}, {}",
                self.expr(&arguments[arguments.len() - 1]),
                self.expr(&arguments[0])
            ),
            Function::HashCode => format!("hash_code({})", list()),
            Function::Find(_) => format!("lookup({})", list()),
            Function::Pick(_) => format!("{}.value", self.operand(&arguments[0])),
            Function::Marked(_) | Function::Label(_) => self.operand(&arguments[0]),
            Function::End { is_high } => {
                format!("{}({})", if *is_high { "high" } else { "low" }, list())
            }
            Function::Scalar(function) if function.name().starts_with(char::is_uppercase) => {
                let sizes = Vec::from_iter(arguments[1..].iter().map(|size| self.expr(size)));
                let to = match function.name() {
                    "CAST" => expr.data_type.to_string(),
                    name if sizes.is_empty() => name.to_lowercase(),
                    name => format!("{}({})", name.to_lowercase(), sizes.join(", ")),
                };
                match function.forgives {
                    true => format!("try_cast({} AS {to})", self.expr(&arguments[0])),
                    false => format!("{}::{to}", self.operand(&arguments[0])),
                }
            }
            Function::Scalar(function) => format!("{}({})", function.name(), list()),
            // Any other function has the name of its variant.
            _ => format!("{}({})", format!("{function:?}").to_lowercase(), list()),
        }
    }

    fn chain(self, operands: &[Expr], operator: &str) -> String {
        let operands = operands.iter().map(|operand| self.operand(operand));
        Vec::from_iter(operands).join(&format!(" {operator} "))
    }

    pub fn value(self, value: &Value) -> String {
        match value {
            Value::Null => "NULL".into(),
            Value::Boolean(truth) => truth.to_string().to_uppercase(),
            Value::Integer(number) => number.to_string(),
            Value::Float(number) => format!("{number:?}"),
            Value::Text(text) => quoted(text),
            Value::Interval(micros) => {
                format!("INTERVAL '{}'", Interval { micros: *micros, ..Interval::default() })
            }
            Value::Date(day) => format!("'{}'", format_date(*day)),
            Value::Timestamp(time) => format!("'{}'", self.zone.format(*time)),
        }
    }
}

/// What stands between the parentheses of a call with an order. `parts` are its value and its keys.
pub fn ordered_arguments(parts: &[String], separator: Option<&str>, order: &[Direction]) -> String {
    let mut text = parts[0].clone();
    text.extend(separator.map(|it| format!(", {}", quoted(it))));
    for (at, (key, direction)) in parts[1..].iter().zip(order).enumerate() {
        text.extend([if at == 0 { " ORDER BY " } else { ", " }, key, direction.suffix()]);
    }
    text
}

fn quoted(text: &str) -> String {
    format!("'{}'", excerpt(text).replace('\'', "''"))
}

fn is_of_a_word(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

fn width(bucket: Bucket) -> Interval {
    match bucket {
        Bucket::Micros(micros) => Interval { micros, ..Interval::default() },
        Bucket::Days { count, .. } => Interval { days: count as i32, ..Interval::default() },
        Bucket::Months(count) => Interval { months: count as i32, ..Interval::default() },
    }
}
