//! A cell of a row: one of Quadrat's values, or an array of them.

use quadrat_core::expr::{Expr, Function, can_cast};
use quadrat_core::time::Zone;
use quadrat_core::{DataType, Value};

use crate::{Result, Type, refusal};

/// A column of a result.
#[derive(Clone, Debug, PartialEq)]
pub struct Field {
    pub name: String,
    pub of: Type,
}

/// NULL is the greatest.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Datum {
    Array(Vec<Value>),
    One(Value),
}

impl Datum {
    pub const NULL: Self = Self::One(Value::Null);

    pub fn is_null(&self) -> bool {
        matches!(self, Self::One(Value::Null))
    }

    pub fn memory_bytes(&self) -> usize {
        size_of::<Self>()
            + match self {
                Self::One(value) => value.text_bytes(),
                Self::Array(items) => {
                    items.iter().map(|it| size_of_val(it) + it.text_bytes()).sum()
                }
            }
    }

    pub(crate) fn truth(&self) -> Option<bool> {
        if let Self::One(Value::Boolean(truth)) = self { Some(*truth) } else { None }
    }

    pub(crate) fn integer(&self) -> Option<i64> {
        if let Self::One(Value::Integer(number)) = self { Some(*number) } else { None }
    }

    pub(crate) fn into_value(self) -> Result<Value> {
        match self {
            Self::One(value) => Ok(value),
            Self::Array(_) => Err(refusal!(NOT_SUPPORTED, "an array is not supported here")),
        }
    }
}

/// Quadrat's own `CAST`.
pub fn cast(value: Value, to: DataType, zone: &Zone) -> Result<Value> {
    match value.data_type() {
        Some(from) if from != to && can_cast(from, to) => {
            Ok(Expr::call(Function::Cast, vec![Expr::literal(value, from)], to).constant(zone)?)
        }
        Some(from) if from != to => Err(refusal!(WRONG_TYPE, "can't cast {from} to {to}")),
        _ => Ok(value),
    }
}

impl From<Value> for Datum {
    fn from(value: Value) -> Self {
        Self::One(value)
    }
}

impl From<bool> for Datum {
    fn from(truth: bool) -> Self {
        Value::Boolean(truth).into()
    }
}

impl From<i64> for Datum {
    fn from(number: i64) -> Self {
        Value::Integer(number).into()
    }
}

impl From<u32> for Datum {
    fn from(number: u32) -> Self {
        i64::from(number).into()
    }
}

impl From<i32> for Datum {
    fn from(number: i32) -> Self {
        i64::from(number).into()
    }
}

impl From<String> for Datum {
    fn from(text: String) -> Self {
        Value::Text(text).into()
    }
}

impl From<&str> for Datum {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl<T: Into<Self>> From<Option<T>> for Datum {
    fn from(some: Option<T>) -> Self {
        some.map_or(Self::NULL, Into::into)
    }
}
