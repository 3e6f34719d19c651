//! The types, and single values of them.

use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;

use quadrat_sketch::statistics::Kind;
use serde::{Deserialize, Serialize};

use crate::{Error, invalid};

/// The serialized names are part of the store's format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum DataType {
    Integer,
    Float,
    Text,
    Boolean,
    Date,
    Timestamp,
    /// A length of time. Queries compute it, and no table holds it.
    Interval,
}

impl DataType {
    /// The types that a table can hold.
    pub const ALL: [Self; 6] =
        [Self::Integer, Self::Float, Self::Text, Self::Boolean, Self::Date, Self::Timestamp];

    pub fn name(self) -> &'static str {
        match self {
            Self::Integer => "integer",
            Self::Float => "float",
            Self::Text => "text",
            Self::Boolean => "boolean",
            Self::Date => "date",
            Self::Timestamp => "timestamp",
            Self::Interval => "interval",
        }
    }

    pub fn is_number(self) -> bool {
        matches!(self, Self::Integer | Self::Float)
    }

    pub fn is_time(self) -> bool {
        matches!(self, Self::Date | Self::Timestamp)
    }

    /// How statistics read values of this type.
    pub fn kind(self) -> Kind {
        match self {
            Self::Float => Kind::Float,
            Self::Text => Kind::Text,
            Self::Integer | Self::Boolean | Self::Date | Self::Timestamp | Self::Interval => {
                Kind::Integer
            }
        }
    }

    /// The one Arrow type in which values of this type travel and are stored.
    pub fn to_arrow(self) -> arrow_schema::DataType {
        use arrow_schema::{DataType as Arrow, TimeUnit};
        match self {
            Self::Integer => Arrow::Int64,
            Self::Float => Arrow::Float64,
            Self::Text => Arrow::Utf8,
            Self::Boolean => Arrow::Boolean,
            Self::Date => Arrow::Date32,
            Self::Timestamp => Arrow::Timestamp(TimeUnit::Microsecond, Some("+00:00".into())),
            Self::Interval => Arrow::Duration(TimeUnit::Microsecond),
        }
    }

    /// The inverse of [`Self::to_arrow`].
    pub fn from_arrow(arrow: &arrow_schema::DataType) -> Option<Self> {
        Self::ALL.into_iter().find(|ours| ours.to_arrow() == *arrow)
    }
}

impl fmt::Display for DataType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl FromStr for DataType {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let found = Self::ALL.into_iter().find(|t| t.name().eq_ignore_ascii_case(name));
        found.ok_or_else(|| {
            let known = Self::ALL.map(Self::name).join(", ");
            invalid!("no type `{name}`; the types are {known}")
        })
    }
}

/// One value, for literals and results. Scans use [`crate::expr::Vector`] instead.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Value {
    Null,
    Integer(i64),
    Float(f64),
    Text(String),
    Boolean(bool),
    /// Days since 1970-01-01.
    Date(i32),
    /// Microseconds since 1970-01-01T00:00Z.
    Timestamp(i64),
    /// Microseconds.
    Interval(i64),
}

impl Value {
    /// NULL has no type of its own.
    pub fn data_type(&self) -> Option<DataType> {
        match self {
            Self::Null => None,
            Self::Integer(_) => Some(DataType::Integer),
            Self::Float(_) => Some(DataType::Float),
            Self::Text(_) => Some(DataType::Text),
            Self::Boolean(_) => Some(DataType::Boolean),
            Self::Date(_) => Some(DataType::Date),
            Self::Timestamp(_) => Some(DataType::Timestamp),
            Self::Interval(_) => Some(DataType::Interval),
        }
    }

    /// What it holds apart from itself.
    pub fn text_bytes(&self) -> usize {
        if let Self::Text(text) = self { text.len() } else { 0 }
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    /// The number that stands for an integer, boolean, date, timestamp or interval.
    pub fn as_i64(&self) -> Option<i64> {
        match *self {
            Self::Integer(number) | Self::Timestamp(number) | Self::Interval(number) => {
                Some(number)
            }
            Self::Boolean(truth) => Some(truth.into()),
            Self::Date(days) => Some(days.into()),
            Self::Null | Self::Float(_) | Self::Text(_) => None,
        }
    }

    /// The inverse of [`Self::as_i64`].
    pub fn from_i64(data_type: DataType, number: i64) -> Self {
        match data_type {
            DataType::Boolean => Self::Boolean(number != 0),
            DataType::Date => Self::Date(number as i32),
            DataType::Timestamp => Self::Timestamp(number),
            DataType::Interval => Self::Interval(number),
            DataType::Integer | DataType::Float | DataType::Text => Self::Integer(number),
        }
    }

    /// An integer that compares as [`Self::compare_floats`] compares the float.
    #[inline]
    pub fn float_rank(number: f64) -> i64 {
        let number = if number.is_nan() { f64::NAN.abs() } else { number + 0.0 };
        flip_negative(number.to_bits() as i64)
    }

    /// The inverse of [`Self::float_rank`].
    #[inline]
    pub fn float_of_rank(rank: i64) -> f64 {
        f64::from_bits(flip_negative(rank) as u64)
    }

    /// Orders floats as PostgreSQL does: -0.0 equals 0.0, and NaN equals itself and comes last.
    #[inline]
    pub fn compare_floats(left: f64, right: f64) -> Ordering {
        left.partial_cmp(&right).unwrap_or_else(|| left.is_nan().cmp(&right.is_nan()))
    }
}

/// The bits of negative floats ascend as the floats descend.
#[inline]
fn flip_negative(bits: i64) -> i64 {
    bits ^ (bits >> 63) & i64::MAX
}

/// SQL's ascending order within a type: text by its bytes, NULL last.
impl Ord for Value {
    fn cmp(&self, other: &Self) -> Ordering {
        let rank = |value: &Self| value.data_type().map_or(u8::MAX, |t| t as u8);
        match (self, other) {
            (Self::Float(left), Self::Float(right)) => Self::compare_floats(*left, *right),
            (Self::Text(left), Self::Text(right)) => left.cmp(right),
            _ => (rank(self), self.as_i64()).cmp(&(rank(other), other.as_i64())),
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
        self.cmp(other).is_eq()
    }
}

impl Eq for Value {}
