//! The names of types, and the casts to them.

use quadrat_core::{DataType, Result, Value, invalid};
use sqlparser::ast::{self, CharacterLength, DataType as Sql, ExactNumberInfo, TimezoneInfo};

use super::{Syntax, excerpt, unsupported};

/// Before the name of a function of the table, this makes it give NULL where it would fail.
pub const TRY: &str = "TRY ";
/// As in PostgreSQL.
const MAX_DIGITS: u64 = 1000;

pub fn cast(operand: Syntax, target: &ast::DataType, is_try: bool) -> Result<Syntax> {
    let call = |name: &str, arguments| {
        Syntax::call(&format!("{}{name}", if is_try { TRY } else { "" }), arguments)
    };
    let plain = |operand, to| match is_try {
        true => {
            call("CAST", vec![operand, Syntax::Cast(Box::new(Syntax::Literal(Value::Null)), to)])
        }
        false => Syntax::Cast(Box::new(operand), to),
    };
    let integer = |number: i64| Syntax::Literal(Value::Integer(number));
    let refusal = || {
        let known = DataType::ALL.map(DataType::name).join(", ");
        let name = excerpt(&target.to_string());
        invalid!("the type `{name}` is not supported; the types are {known}")
    };
    if let Some(to) = plain_type(target) {
        return Ok(plain(operand, to));
    }
    Ok(match target {
        Sql::Numeric(size) | Sql::Decimal(size) | Sql::Dec(size) => {
            let float = plain(operand, DataType::Float);
            let (digits, places) = match *size {
                ExactNumberInfo::None => return Ok(float),
                ExactNumberInfo::Precision(digits) => (digits, 0),
                ExactNumberInfo::PrecisionAndScale(digits, places) => (digits, places),
            };
            if !(1..=MAX_DIGITS).contains(&digits) || places.unsigned_abs() > MAX_DIGITS {
                return Err(invalid!("numeric takes 1 to {MAX_DIGITS} digits, and as many places"));
            }
            call("NUMERIC", vec![float, integer(digits as i64), integer(places)])
        }
        Sql::Real | Sql::Float4 => call("REAL", vec![plain(operand, DataType::Float)]),
        Sql::Varchar(Some(size)) | Sql::CharacterVarying(Some(size)) => {
            let CharacterLength::IntegerLength { length: length @ 1.., unit: None } = *size else {
                return Err(refusal());
            };
            let length = integer(length.try_into().unwrap_or(i64::MAX));
            Syntax::call("left", vec![plain(operand, DataType::Text), length])
        }
        Sql::JSON | Sql::JSONB => call("JSON", vec![operand]),
        Sql::Interval { fields: None, precision: None } if !is_try => {
            Syntax::Interval(Box::new(operand), None)
        }
        Sql::Time(..) => {
            return Err(invalid!(
                "the type TIME is not supported; write hour(time), or to_char(time, 'HH24:MI') for text that sorts"
            ));
        }
        Sql::Array(_) => return Err(unsupported("an array, except in `= ANY(...)`,")),
        _ => return Err(refusal()),
    })
}

/// The type, if the name says nothing more than that.
fn plain_type(name: &ast::DataType) -> Option<DataType> {
    use ExactNumberInfo::None as Unsized;
    Some(match name {
        Sql::Integer(None)
        | Sql::Int(None)
        | Sql::BigInt(None)
        | Sql::SmallInt(None)
        | Sql::Int2(None)
        | Sql::Int4(None)
        | Sql::Int8(None) => DataType::Integer,
        Sql::Float(Unsized) | Sql::Double(Unsized) | Sql::DoublePrecision | Sql::Float8 => {
            DataType::Float
        }
        Sql::Text | Sql::Varchar(None) | Sql::CharacterVarying(None) | Sql::String(None) => {
            DataType::Text
        }
        Sql::Boolean | Sql::Bool => DataType::Boolean,
        Sql::Date => DataType::Date,
        Sql::Timestamp(None, _) => DataType::Timestamp,
        _ => return None,
    })
}

/// Whether this is PostgreSQL's timestamp without a zone.
pub fn is_zoneless(name: &ast::DataType) -> bool {
    matches!(name, Sql::Timestamp(_, TimezoneInfo::None | TimezoneInfo::WithoutTimeZone))
}
