//! Values, ordered as PostgreSQL orders them, and tables of them.

use std::cmp::Ordering;
use std::fmt;
use std::mem::discriminant;

use super::calendar::{civil_date, instant};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    Integer,
    Float,
    Text,
    Boolean,
    Date,
    Timestamp,
}

#[derive(Clone, Debug)]
pub enum Value {
    Null,
    Integer(i64),
    Float(f64),
    Text(String),
    Boolean(bool),
    /// Days since 1970.
    Date(i64),
    /// Microseconds since 1970.
    Timestamp(i64),
    /// The key of the values that `top_values` leaves out.
    AllOthers,
}

pub type Row = Vec<Value>;

pub struct Table {
    pub columns: Vec<(&'static str, Type)>,
    pub rows: Vec<Row>,
    pub actor: usize,
    pub time: Option<usize>,
}

impl Value {
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    pub fn is_true(&self) -> bool {
        matches!(self, Self::Boolean(true))
    }

    /// The integer that it is stored as, if it is.
    pub fn whole(&self) -> Option<i64> {
        match *self {
            Self::Integer(whole) | Self::Date(whole) | Self::Timestamp(whole) => Some(whole),
            Self::Boolean(truth) => Some(truth.into()),
            _ => None,
        }
    }

    pub fn number(&self) -> f64 {
        match *self {
            Self::Integer(integer) => integer as f64,
            Self::Float(float) => float,
            _ => panic!("{self:?} is no number"),
        }
    }
}

/// NULL is last, but for `All others`. NaN equals itself and follows every other number, and -0.0 equals 0.0.
impl Ord for Value {
    fn cmp(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::AllOthers, Self::AllOthers) => Ordering::Equal,
            (Self::AllOthers, _) => Ordering::Greater,
            (_, Self::AllOthers) => Ordering::Less,
            (Self::Null, _) | (_, Self::Null) => self.is_null().cmp(&other.is_null()),
            (Self::Text(left), Self::Text(right)) => left.as_bytes().cmp(right.as_bytes()),
            (Self::Float(_), _) | (_, Self::Float(_)) => {
                let (left, right) = (self.number(), other.number());
                left.partial_cmp(&right).unwrap_or(left.is_nan().cmp(&right.is_nan()))
            }
            _ => self.whole().unwrap().cmp(&other.whole().unwrap()),
        }
    }
}

impl PartialOrd for Value {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        // The literals of two expressions may be of any types.
        let is_number = |value: &Self| matches!(value, Self::Integer(_) | Self::Float(_));
        let are_alike =
            discriminant(self) == discriminant(other) || (is_number(self) && is_number(other));
        are_alike && self.cmp(other).is_eq()
    }
}

impl Eq for Value {}

/// As a SQL literal.
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Null => write!(f, "NULL"),
            Self::AllOthers => write!(f, "All others"),
            Self::Integer(integer) => write!(f, "{integer}"),
            Self::Float(float) if float.is_finite() => write!(f, "{float:?}"),
            Self::Float(float) => {
                write!(f, "'{}'::float", float.to_string().replace("inf", "Infinity"))
            }
            Self::Text(text) => write!(f, "'{}'", text.replace('\'', "''")),
            Self::Boolean(truth) => write!(f, "{truth}"),
            Self::Date(days) => write!(f, "'{}'", civil_date(*days)),
            Self::Timestamp(micros) => write!(f, "'{}'", instant(*micros)),
        }
    }
}
