//! Values in PostgreSQL's binary format.

use quadrat_core::time::{DATES, DAY_MICROS, Interval, TIMESTAMPS, Zone};
use quadrat_core::{DataType, Value};

use crate::{Base, Datum, Result, Type, refusal, text};

/// PostgreSQL counts from 2000-01-01.
const EPOCH_DAYS: i32 = 10_957;
const EPOCH_MICROS: i64 = EPOCH_DAYS as i64 * DAY_MICROS;
const JSONB_VERSION: u8 = 1;

/// Adds a cell as rows hold it: its length, or -1 for NULL, and then what `write` adds.
pub fn with_length(is_null: bool, out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) {
    out.extend((-1_i32).to_be_bytes());
    if !is_null {
        let start = out.len();
        write(out);
        let length = (out.len() - start) as i32;
        out[start - 4..start].copy_from_slice(&length.to_be_bytes());
    }
}

/// Adds a cell, with its length.
pub fn write(datum: &Datum, base: Base, out: &mut Vec<u8>) {
    let write_item = |value: &Value, out: &mut Vec<u8>| {
        with_length(value.is_null(), out, |out| write_value(value, base, out));
    };
    match datum {
        Datum::One(value) => write_item(value, out),
        Datum::Array(items) => with_length(false, out, |out| {
            let (levels, has_nulls) = (!items.is_empty(), items.iter().any(Value::is_null));
            let head = [levels.into(), has_nulls.into(), base.one().oid(), items.len() as u32, 1];
            out.extend(head[..if levels { 5 } else { 3 }].iter().flat_map(|it| it.to_be_bytes()));
            items.iter().for_each(|item| write_item(item, out));
        }),
    }
}

fn write_value(value: &Value, base: Base, out: &mut Vec<u8>) {
    match *value {
        Value::Null => {}
        Value::Integer(number) => {
            let length = base.facts().length.clamp(2, 8) as usize;
            out.extend(&number.to_be_bytes()[8 - length..]);
        }
        Value::Float(number) if base == Base::Float4 => out.extend((number as f32).to_be_bytes()),
        Value::Float(number) => out.extend(number.to_be_bytes()),
        Value::Text(ref text) if base == Base::Char => out.push(text.bytes().next().unwrap_or(0)),
        Value::Text(ref text) => out.extend(text.as_bytes()),
        Value::Boolean(truth) => out.push(truth.into()),
        Value::Date(days) => out.extend((days - EPOCH_DAYS).to_be_bytes()),
        Value::Timestamp(instant) => out.extend((instant - EPOCH_MICROS).to_be_bytes()),
        Value::Interval(micros) => {
            out.extend((micros % DAY_MICROS).to_be_bytes());
            out.extend(((micros / DAY_MICROS) as i32).to_be_bytes());
            out.extend(0_i32.to_be_bytes());
        }
    }
}

/// As with [`text::read_parameter`], a timestamp without a zone becomes text.
pub fn read(bytes: &[u8], of: Type) -> Result<Datum> {
    let datum = match of.is_array {
        true => read_array(bytes, of.base).map(Datum::Array),
        false => read_value(bytes, of.base).map(Datum::One),
    };
    datum.ok_or_else(|| {
        let limits = match of.base.holds() {
            DataType::Date | DataType::Timestamp => " in the years 1 to 9999",
            DataType::Text => " in UTF-8",
            _ if of.is_array => " of one level",
            _ => "",
        };
        refusal!(BAD_BINARY, "the bytes are not a binary {}{limits}", of.title())
    })
}

fn take<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
    bytes.split_off(..N)?.try_into().ok()
}

fn read_array(mut bytes: &[u8], base: Base) -> Option<Vec<Value>> {
    let bytes = &mut bytes;
    let number = |bytes: &mut &[u8]| take(bytes).map(i32::from_be_bytes);
    let (levels, _has_nulls, oid) = (number(bytes)?, number(bytes)?, number(bytes)?);
    let (count, _first) = match levels {
        0 => (0, 0),
        1 => (number(bytes)?, number(bytes)?),
        _ => return None,
    };
    let item = |_| match number(bytes)? {
        -1 => Some(Value::Null),
        length => read_value(bytes.split_off(..length.try_into().ok()?)?, base),
    };
    let items = (0..count).map(item).collect::<Option<_>>()?;
    (bytes.is_empty() && oid as u32 == base.one().oid()).then_some(items)
}

fn read_value(mut bytes: &[u8], base: Base) -> Option<Value> {
    let utf8 = |bytes| str::from_utf8(bytes).ok().map(|text| Value::Text(text.into()));
    let rest = &mut bytes;
    let value = match base {
        Base::Bool => Value::Boolean(take(rest)? != [0]),
        Base::Int2 => Value::Integer(i16::from_be_bytes(take(rest)?).into()),
        Base::Int4 => Value::Integer(i32::from_be_bytes(take(rest)?).into()),
        Base::Int8 => Value::Integer(i64::from_be_bytes(take(rest)?)),
        Base::Float4 => Value::Float(f32::from_be_bytes(take(rest)?).into()),
        Base::Float8 => Value::Float(f64::from_be_bytes(take(rest)?)),
        Base::Numeric => {
            text::read_parameter(&decimal(rest)?, base.one()).ok()?.into_value().ok()?
        }
        Base::Date => {
            let days = i32::from_be_bytes(take(rest)?).checked_add(EPOCH_DAYS);
            Value::Date(days.filter(|days| DATES.contains(days))?)
        }
        Base::Timestamp | Base::Timestamptz => {
            let micros = i64::from_be_bytes(take(rest)?).checked_add(EPOCH_MICROS);
            let instant = Value::Timestamp(micros.filter(|it| TIMESTAMPS.contains(it))?);
            if base == Base::Timestamp {
                Value::Text(text::spelled(&instant.into(), &Zone::utc()).replace("+00", ""))
            } else {
                instant
            }
        }
        Base::Interval => {
            let micros = i64::from_be_bytes(take(rest)?);
            let [days, months] = [take(rest)?, take(rest)?].map(i32::from_be_bytes);
            // As for one that comes as text, the query reads it.
            Value::Text(Interval { months, days, micros }.to_string())
        }
        Base::Uuid => {
            let hex = format!("{:032x}", u128::from_be_bytes(take(rest)?));
            Value::Text([0..8, 8..12, 12..16, 16..20, 20..32].map(|part| &hex[part]).join("-"))
        }
        Base::Jsonb => return utf8(rest.strip_prefix(&[JSONB_VERSION])?),
        _ if base.holds() == DataType::Text => return utf8(rest),
        _ => Value::Integer(u32::from_be_bytes(take(rest)?).into()),
    };
    rest.is_empty().then_some(value)
}

/// The text of a `numeric`, whose digits are in base 10,000.
fn decimal(bytes: &mut &[u8]) -> Option<String> {
    let mut number = || take(bytes).map(u16::from_be_bytes);
    let (count, weight, sign, _scale) = (number()?, number()? as i16, number()?, number()?);
    let mut text = String::from(match sign {
        0x0000 => "0",
        0x4000 => "-0",
        0xc000 => return Some("NaN".into()),
        0xd000 => return Some("Infinity".into()),
        0xf000 => return Some("-Infinity".into()),
        _ => return None,
    });
    for _ in 0..count {
        text += &format!("{:04}", number().filter(|digit| *digit < 10_000)?);
    }
    Some(match 4 * (i32::from(weight) + 1 - i32::from(count)) {
        zeros @ 0..20 => text + &"0".repeat(zeros as usize),
        exponent => format!("{text}e{exponent}"),
    })
}
