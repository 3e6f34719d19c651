//! Values in PostgreSQL's text format, under `DateStyle = ISO`.

use std::fmt::Write;

use quadrat_core::time::{
    DAY_MICROS, HOUR_MICROS, MINUTE_MICROS, SECOND_MICROS, Zone, civil_date, format_interval,
};
use quadrat_core::{DataType, Value};
use quadrat_sql::plan::array_items;

use crate::error::BAD_TEXT;
use crate::{Base, Datum, Result, SqlError, Type, cast};

/// NULL adds nothing.
pub fn write(datum: &Datum, zone: &Zone, out: &mut String) {
    match datum {
        Datum::One(value) => write_value(value, zone, out),
        Datum::Array(items) => write_array(items, zone, out),
    }
}

pub fn spelled(datum: &Datum, zone: &Zone) -> String {
    let mut text = String::new();
    write(datum, zone, &mut text);
    text
}

fn write_value(value: &Value, zone: &Zone, out: &mut String) {
    match value {
        Value::Null => {}
        Value::Integer(number) => _ = write!(out, "{number}"),
        Value::Float(number) => write_float(*number, out),
        Value::Text(text) => out.push_str(text),
        Value::Boolean(truth) => out.push(if *truth { 't' } else { 'f' }),
        Value::Date(days) => {
            let era = write_date(i64::from(*days), out);
            out.push_str(era);
        }
        Value::Timestamp(instant) => write_timestamp(*instant, zone, out),
        Value::Interval(micros) => out.push_str(&format_interval(*micros)),
    }
}

/// The fewest digits that read back the same.
fn write_float(number: f64, out: &mut String) {
    if number.is_infinite() {
        out.push_str(if number < 0.0 { "-Infinity" } else { "Infinity" });
    } else if number == 0.0 || number.is_nan() || (1e-4..1e15).contains(&number.abs()) {
        _ = write!(out, "{number}");
    } else if let Some((digits, exponent)) = format!("{number:e}").split_once('e') {
        let (sign, exponent) = exponent.strip_prefix('-').map_or(('+', exponent), |it| ('-', it));
        _ = write!(out, "{digits}e{sign}{exponent:0>2}");
    }
}

/// Gives what must come at the very end. A zone can reach the year before 1.
fn write_date(days: i64, out: &mut String) -> &'static str {
    let (date, years) = civil_date(days);
    let year = i64::from(date.year()) + years;
    let (year, era) = if year < 1 { (1 - year, " BC") } else { (year, "") };
    _ = write!(out, "{year:04}-{:02}-{:02}", date.month(), date.day());
    era
}

fn write_timestamp(instant: i64, zone: &Zone, out: &mut String) {
    let local = zone.local(instant);
    let era = write_date(local.div_euclid(DAY_MICROS), out);
    let clock = |it: i64| (it / HOUR_MICROS, it / MINUTE_MICROS % 60, it / SECOND_MICROS % 60);
    let (hour, minute, second) = clock(local.rem_euclid(DAY_MICROS));
    _ = write!(out, " {hour:02}:{minute:02}:{second:02}");
    if let micros @ 1.. = local.rem_euclid(SECOND_MICROS) {
        out.push_str(format!(".{micros:06}").trim_end_matches('0'));
    }
    let sign = if local < instant { '-' } else { '+' };
    _ = match clock((local - instant).abs()) {
        (hours, 0, 0) => write!(out, "{sign}{hours:02}{era}"),
        (hours, minutes, 0) => write!(out, "{sign}{hours:02}:{minutes:02}{era}"),
        (hours, minutes, seconds) => write!(out, "{sign}{hours:02}:{minutes:02}:{seconds:02}{era}"),
    };
}

fn write_array(items: &[Value], zone: &Zone, out: &mut String) {
    let mut item = String::new();
    out.push('{');
    for (position, value) in items.iter().enumerate() {
        out.push_str(if position == 0 { "" } else { "," });
        item.clear();
        write_value(value, zone, &mut item);
        let is_special = |it: char| it.is_whitespace() || "{},\"\\".contains(it);
        if value.is_null() {
            out.push_str("NULL");
        } else if item.is_empty() || item.eq_ignore_ascii_case("null") || item.contains(is_special)
        {
            _ = write!(out, "\"{}\"", item.replace('\\', "\\\\").replace('"', "\\\""));
        } else {
            out.push_str(&item);
        }
    }
    out.push('}');
}

pub fn read(text: &str, of: Type, zone: &Zone) -> Result<Datum> {
    read_with(text, of, |text| read_value(text, of.base, zone))
}

/// A timestamp stays text, since it may have no offset, and its query may have a zone of its own.
pub fn read_parameter(text: &str, of: Type) -> Result<Datum> {
    read_with(text, of, |text| match read_value(text, of.base, &Zone::utc())? {
        Value::Timestamp(_) if before_offset(text).is_none() => Ok(Value::Text(text.into())),
        value => Ok(value),
    })
}

/// JDBC sends a date as `2026-01-17 +01`.
fn before_offset(text: &str) -> Option<(&str, &str)> {
    text.split_once(' ').filter(|(_, offset)| offset.starts_with(['+', '-']))
}

fn read_with(text: &str, of: Type, read_value: impl Fn(&str) -> Result<Value>) -> Result<Datum> {
    let read_item = |item| match item {
        Value::Text(text) => read_value(&text),
        null => Ok(null),
    };
    let datum = match of.is_array {
        true => array_items(text).map_err(SqlError::from).and_then(|items| {
            items.into_iter().map(read_item).collect::<Result<_>>().map(Datum::Array)
        }),
        false => read_value(text).map(Datum::One),
    };
    datum.map_err(|error| SqlError::new(BAD_TEXT, error.error))
}

fn read_value(text: &str, base: Base, zone: &Zone) -> Result<Value> {
    let whole = match text.split_once('.') {
        Some((whole, places)) if places.bytes().all(|digit| digit == b'0') => whole,
        _ => text,
    };
    match (base.holds(), before_offset(text)) {
        // An id that comes as a decimal keeps all its digits.
        (DataType::Float, _) if base == Base::Numeric && whole.parse::<i64>().is_ok() => {
            cast(Value::Text(whole.into()), DataType::Integer, zone)
        }
        // It may have months, which only the query's own reading of the text keeps.
        (DataType::Interval, _) => Ok(Value::Text(text.into())),
        (to, Some((date, offset))) if to.is_time() => {
            cast(Value::Text(format!("{date} 00:00:00{offset}")), to, zone)
        }
        (to, _) => cast(Value::Text(text.into()), to, zone),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The expected texts are those of PostgreSQL 15.
    #[test]
    fn values_are_spelled_as_postgresql_spells_them() {
        let utc = Zone::utc();
        for (number, expected) in [
            (1e15, "1e+15"),
            (123456789012345.0, "123456789012345"),
            (-0.00001234, "-1.234e-05"),
            (0.0001, "0.0001"),
            (1e300, "1e+300"),
            (f64::NAN, "NaN"),
        ] {
            assert_eq!(spelled(&Value::Float(number).into(), &utc), expected);
        }
        for (instant, zone, expected) in [
            ("2026-01-17T08:30:00.25Z", "Asia/Kolkata", "2026-01-17 14:00:00.25+05:30"),
            ("1969-12-31T23:59:59.000001Z", "UTC", "1969-12-31 23:59:59.000001+00"),
            ("0001-01-01T00:00:00Z", "America/New_York", "0001-12-31 19:03:58-04:56:02 BC"),
        ] {
            let instant = Value::Timestamp(utc.parse(instant).unwrap());
            assert_eq!(spelled(&instant.into(), &Zone::named(zone).unwrap()), expected);
        }
        let array = r#"{a,"","b c","NULL",NULL,"\"\\"}"#;
        assert_eq!(spelled(&read(array, Base::Text.array(), &utc).unwrap(), &utc), array);
    }
}
