//! Row expressions: their meaning, and their SQL.

use std::fmt;

use super::calendar::{civil, civil_date};
use super::unique::digest;
use super::{Bucket, Calendar, DAY, MINUTE, Span, Type, Value};

#[derive(Clone, Debug, PartialEq)]
pub enum Expr {
    Column(usize, &'static str),
    Literal(Value),
    /// A timestamp literal without an offset: a reading of the wall clock.
    WallClock(i64),
    Call(Function, Vec<Expr>),
    /// Only for SQL: the reference is given what the name stands for.
    Name(String),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Comparison {
    Equal,
    NotEqual,
    Less,
    AtMost,
    Greater,
    AtLeast,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Function {
    Compare(Comparison),
    And,
    Or,
    Not,
    In {
        negated: bool,
    },
    Between {
        negated: bool,
    },
    IsNull {
        negated: bool,
    },
    Like {
        negated: bool,
        any_case: bool,
    },
    /// One of `+-*/%`.
    Arithmetic(char),
    Negate,
    /// Pairs of a condition and a result, then perhaps the `ELSE`.
    Case,
    Coalesce,
    NullIf,
    IsDistinctFrom,
    Cast(Type),
    /// The cast that SQL implies for an integer among floats. It is not written.
    Widen,
    Concatenate,
    Lower,
    Upper,
    Round,
    Floor,
    Ceil,
    Abs,
    HashCode,
    Tuple,
    Extract(&'static str),
    Bucket(Bucket),
    /// Adds the interval, times 1 or -1.
    Step(Span, i64),
}

impl Function {
    pub fn of(self, arguments: impl Into<Vec<Expr>>) -> Expr {
        Expr::Call(self, arguments.into())
    }

    pub fn apply(self, arguments: &[Value], calendar: &Calendar) -> Value {
        use Value::{Boolean, Date, Float, Integer, Null, Text, Timestamp};
        let compare = |comparison, left: &Value, right: &Value| {
            Self::Compare(comparison).apply(&[left.clone(), right.clone()], calendar)
        };
        let negate_if =
            |negated, truth| if negated { Self::Not.apply(&[truth], calendar) } else { truth };
        let unknown_or =
            |truth| if arguments.iter().any(Value::is_null) { Null } else { Boolean(truth) };
        match (self, arguments) {
            (Self::And, _) if arguments.contains(&Boolean(false)) => Boolean(false),
            (Self::And, _) => unknown_or(true),
            (Self::Or, _) if arguments.contains(&Boolean(true)) => Boolean(true),
            (Self::Or, _) => unknown_or(false),
            (Self::In { negated }, [value, list @ ..]) => {
                let equals: Vec<Value> =
                    list.iter().map(|item| compare(Comparison::Equal, value, item)).collect();
                negate_if(negated, Self::Or.apply(&equals, calendar))
            }
            (Self::Between { negated }, [value, low, high]) => {
                let sides = [
                    compare(Comparison::AtLeast, value, low),
                    compare(Comparison::AtMost, value, high),
                ];
                negate_if(negated, Self::And.apply(&sides, calendar))
            }
            (Self::IsNull { negated }, [value]) => Boolean(value.is_null() != negated),
            (Self::IsDistinctFrom, [left, right]) => Boolean(left != right),
            (Self::Case, [condition, result, ..]) if condition.is_true() => result.clone(),
            (Self::Case, [_, _, rest @ ..]) => self.apply(rest, calendar),
            (Self::Case, otherwise) => otherwise.first().cloned().unwrap_or(Null),
            (Self::Coalesce, _) => {
                arguments.iter().find(|value| !value.is_null()).cloned().unwrap_or(Null)
            }
            (Self::NullIf, [value, other]) if value == other => Null,
            (Self::NullIf, [value, _]) => value.clone(),
            (Self::Tuple, _) => {
                let parts = arguments.iter().map(|part| (!part.is_null()).then(|| digest(part)));
                Text(format!("{:?}", Vec::from_iter(parts)))
            }

            // Every other function gives NULL for a NULL.
            _ if arguments.iter().any(Value::is_null) => Null,
            (Self::Compare(comparison), [left, right]) => Boolean(match comparison {
                Comparison::Equal => left == right,
                Comparison::NotEqual => left != right,
                Comparison::Less => left < right,
                Comparison::AtMost => left <= right,
                Comparison::Greater => left > right,
                Comparison::AtLeast => left >= right,
            }),
            (Self::Not, [Boolean(truth)]) => Boolean(!truth),
            (Self::Like { negated, any_case }, [Text(text), Text(pattern)]) => {
                let letters = |text: &str| -> Vec<char> {
                    if any_case {
                        text.to_lowercase().chars().collect()
                    } else {
                        text.chars().collect()
                    }
                };
                Boolean(like(&letters(text), &letters(pattern)) != negated)
            }
            (Self::Arithmetic(operator), [left, right]) => arithmetic(operator, left, right),
            (Self::Negate, [Integer(integer)]) => Integer(-integer),
            (Self::Negate, [Float(float)]) => Float(-float),
            (Self::Abs, [Integer(integer)]) => Integer(integer.abs()),
            (Self::Abs, [Float(float)]) => Float(float.abs()),
            (Self::Round, [number]) => Float(number.number().round()),
            (Self::Floor, [number]) => Float(number.number().floor()),
            (Self::Ceil, [number]) => Float(number.number().ceil()),
            (Self::Concatenate, [Text(left), Text(right)]) => Text(format!("{left}{right}")),
            (Self::Lower, [Text(text)]) => Text(text.to_lowercase()),
            (Self::Upper, [Text(text)]) => Text(text.to_uppercase()),
            (Self::HashCode, [value]) => Integer((digest(value).0 >> 48) as i64),
            (Self::Cast(Type::Integer), [Float(float)]) => Integer(float.round() as i64),
            (Self::Cast(Type::Integer), [Text(digits)]) => Integer(digits.parse().unwrap()),
            (Self::Cast(Type::Integer), [value]) => Integer(value.whole().unwrap()),
            (Self::Cast(Type::Float) | Self::Widen, [number]) => Float(number.number()),
            (Self::Cast(Type::Boolean), [Integer(integer)]) => Boolean(*integer != 0),
            (Self::Cast(Type::Text), [Date(days)]) => Text(civil_date(*days).to_string()),
            (Self::Cast(Type::Text), [value @ (Integer(_) | Boolean(_))]) => {
                Text(value.to_string())
            }
            (Self::Cast(Type::Date), [Timestamp(at)]) => Date(calendar.wall(*at).div_euclid(DAY)),
            (Self::Cast(Type::Timestamp), [Date(days)]) => Timestamp(calendar.first_instant(*days)),
            (Self::Extract("epoch"), [Timestamp(at)]) => Float(*at as f64 / 1e6),
            (Self::Extract(field), [Timestamp(at)]) => extract(field, calendar.wall(*at)),
            (Self::Extract(field), [Date(days)]) => extract(field, days * DAY),
            (Self::Bucket(bucket), [time]) => calendar.bucket(time, bucket.width).0,
            (Self::Step(span, sign), [time]) => calendar.step(time, span, sign),
            _ => panic!("{self:?} doesn't take {arguments:?}"),
        }
    }
}

impl Expr {
    pub fn evaluate(&self, row: &[Value], calendar: &Calendar) -> Value {
        match self {
            Self::Column(position, _) => row[*position].clone(),
            Self::Literal(value) => value.clone(),
            Self::Name(name) => panic!("{name} is not written out"),
            Self::WallClock(wall) => Value::Timestamp(calendar.resolve(*wall)),
            Self::Call(function, arguments) => {
                let values: Vec<Value> =
                    arguments.iter().map(|argument| argument.evaluate(row, calendar)).collect();
                function.apply(&values, calendar)
            }
        }
    }
}

pub fn arithmetic(operator: char, left: &Value, right: &Value) -> Value {
    use Value::{Date, Float, Integer, Null};
    match (operator, left, right) {
        (_, Null, _) | (_, _, Null) => Null,
        ('+', Integer(left), Integer(right)) => Integer(left + right),
        ('-', Integer(left), Integer(right)) => Integer(left - right),
        ('*', Integer(left), Integer(right)) => Integer(left * right),
        ('%', _, Integer(0)) => Null,
        ('%', Integer(left), Integer(right)) => Integer(left % right),
        ('+', Date(days), Integer(more)) => Date(days + more),
        ('-', Date(later), Date(earlier)) => Integer(later - earlier),
        ('+', ..) => Float(left.number() + right.number()),
        ('-', ..) => Float(left.number() - right.number()),
        ('*', ..) => Float(left.number() * right.number()),
        ('/', ..) if right.number() == 0.0 => Null,
        ('/', ..) => Float(left.number() / right.number()),
        _ => panic!("no {left:?} {operator} {right:?}"),
    }
}

fn like(text: &[char], pattern: &[char]) -> bool {
    match pattern {
        [] => text.is_empty(),
        ['%', rest @ ..] => (0..=text.len()).any(|skipped| like(&text[skipped..], rest)),
        ['_', rest @ ..] => !text.is_empty() && like(&text[1..], rest),
        ['\\', letter, rest @ ..] | [letter, rest @ ..] => {
            text.first() == Some(letter) && like(&text[1..], rest)
        }
    }
}

fn extract(field: &str, wall: i64) -> Value {
    let time = civil(wall);
    Value::Integer(match field {
        "year" => time.year().into(),
        "quarter" => (i64::from(time.month()) + 2) / 3,
        "month" => time.month().into(),
        "week" => time.date().iso_week_date().week().into(),
        "day" => time.day().into(),
        "doy" => time.day_of_year().into(),
        "dow" => time.weekday().to_sunday_zero_offset().into(),
        "isodow" => time.weekday().to_monday_one_offset().into(),
        "hour" => time.hour().into(),
        "minute" => time.minute().into(),
        "second" => return Value::Float(wall.rem_euclid(MINUTE) as f64 / 1e6),
        _ => panic!("no field {field}"),
    })
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Equal => "=",
            Self::NotEqual => "<>",
            Self::Less => "<",
            Self::AtMost => "<=",
            Self::Greater => ">",
            Self::AtLeast => ">=",
        })
    }
}

impl fmt::Display for Expr {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (function, arguments) = match self {
            Self::Column(_, name) => return f.write_str(name),
            Self::Name(name) => return f.write_str(name),
            Self::Literal(value) => return value.fmt(f),
            Self::WallClock(wall) => {
                return write!(f, "'{}'", civil(*wall).to_string().replace('T', " "));
            }
            Self::Call(function, arguments) => (*function, arguments),
        };
        let all: Vec<String> = arguments.iter().map(Self::to_string).collect();
        let (first, rest) = (&all[0], &all[1..]);
        let not = |negated| if negated { "NOT " } else { "" };
        let infix = |operator: &str| format!("({})", all.join(&format!(" {operator} ")));
        let call = |name: &str| format!("{name}({})", all.join(", "));
        f.write_str(&match function {
            Function::Compare(comparison) => infix(&comparison.to_string()),
            Function::And => infix("AND"),
            Function::Or => infix("OR"),
            Function::Not => format!("(NOT {first})"),
            Function::In { negated } => {
                format!("({first} {}IN ({}))", not(negated), rest.join(", "))
            }
            Function::Between { negated } => {
                format!("({first} {}BETWEEN {})", not(negated), rest.join(" AND "))
            }
            Function::IsNull { negated } => format!("({first} IS {}NULL)", not(negated)),
            Function::Like { negated, any_case } => {
                infix(&format!("{}{}", not(negated), if any_case { "ILIKE" } else { "LIKE" }))
            }
            Function::Arithmetic(operator) => infix(&operator.to_string()),
            Function::Negate => format!("(- {first})"),
            Function::Case => {
                let branch = |branch: &[String]| match branch {
                    [condition, result] => format!("WHEN {condition} THEN {result} "),
                    _ => format!("ELSE {} ", branch[0]),
                };
                format!("CASE {}END", all.chunks(2).map(branch).collect::<String>())
            }
            Function::Coalesce => call("COALESCE"),
            Function::NullIf => call("NULLIF"),
            Function::Cast(to @ (Type::Text | Type::Date)) => format!("({first})::{to:?}"),
            Function::Cast(to) => format!("CAST({first} AS {to:?})"),
            Function::Concatenate => infix("||"),
            Function::Lower => call("lower"),
            Function::Upper => call("upper"),
            Function::Round => call("round"),
            Function::Floor => call("floor"),
            Function::Ceil => call("ceil"),
            Function::IsDistinctFrom => infix("IS DISTINCT FROM"),
            Function::Abs => call("abs"),
            Function::Widen => first.clone(),
            Function::Tuple => call(""),
            Function::HashCode => call("hash_code"),
            Function::Extract(field) => format!("extract({field} FROM {first})"),
            Function::Bucket(Bucket { function, argument, .. }) => {
                format!("{function}('{argument}', {first})")
            }
            Function::Step(span, sign) => {
                format!("({first} {} INTERVAL {span})", if sign < 0 { '-' } else { '+' })
            }
        })
    }
}
