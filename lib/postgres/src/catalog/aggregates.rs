//! The aggregates of the catalog's queries.

use quadrat_core::Value;

use crate::{Base, Datum, Result, Type, refusal, text};

#[derive(Clone, Copy, PartialEq)]
pub enum Reducer {
    Count,
    Sum,
    Min,
    Max,
    Array,
    Joined,
}

impl Reducer {
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "count" => Self::Count,
            "sum" => Self::Sum,
            "min" | "bool_and" | "every" => Self::Min,
            "max" | "bool_or" => Self::Max,
            "array_agg" => Self::Array,
            "string_agg" => Self::Joined,
            _ => return None,
        })
    }

    /// What it takes and what it gives, if its first argument has this type.
    pub fn types(self, first: Type) -> Option<(Type, Type)> {
        let first = if first.is_unknown() { Base::Text.one() } else { first };
        let widest = Base::from(first.base.holds()).one();
        match self {
            Self::Count => Some((first, Base::Int8.one())),
            Self::Sum => first.base.holds().is_number().then_some((widest, widest)),
            Self::Min | Self::Max => Some((first, first)),
            Self::Array => Some((first, first.base.array())),
            Self::Joined => Some((Base::Text.one(), Base::Text.one())),
        }
    }

    /// Each row has the arguments, of which there is at least one.
    pub fn reduce(self, mut rows: Vec<Vec<Datum>>) -> Result<Datum> {
        rows.retain(|row| self == Self::Array || !row[0].is_null());
        let firsts = || rows.iter().map(|row| row[0].clone());
        Ok(match self {
            Self::Count => (rows.len() as i64).into(),
            _ if rows.is_empty() => Datum::NULL,
            Self::Min => firsts().min().into(),
            Self::Max => firsts().max().into(),
            Self::Array => Datum::Array(firsts().map(Datum::into_value).collect::<Result<_>>()?),
            Self::Sum => firsts()
                .try_fold(Value::Integer(0), |sum, next| match (sum, next.into_value()?) {
                    (Value::Float(sum), Value::Float(next)) => Ok(Value::Float(sum + next)),
                    (Value::Integer(sum), Value::Integer(next)) => {
                        let overflow = || refusal!(BAD_VALUE, "a sum overflows a 64-bit integer");
                        sum.checked_add(next).map(Value::Integer).ok_or_else(overflow)
                    }
                    (_, first) => Ok(first),
                })?
                .into(),
            Self::Joined => {
                let (zone, mut joined) = (quadrat_core::time::Zone::utc(), String::new());
                for (position, row) in rows.iter().enumerate() {
                    let separator = row.get(1).filter(|_| position > 0);
                    separator
                        .into_iter()
                        .chain(row.first())
                        .for_each(|it| text::write(it, &zone, &mut joined));
                }
                joined.into()
            }
        })
    }
}
