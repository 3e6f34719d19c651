//! `CAST`.

use super::evaluate::{RowStates, map_integers};
use super::vector::{Data, Vector};
use crate::time::{DAY_MICROS, Interval, Zone, format_date, format_interval, parse_date};
use crate::{DataType, Value, cut_short};

pub(super) fn cast(value: &Vector, to: DataType, zone: &Zone, out: &mut RowStates) -> Option<Data> {
    let from = value.data_type;
    let spelled = |row| spell(&value.value(row), zone);
    let cause = |row| format!("can't cast `{}` to {to}", cut_short(&spelled(row), 80));
    Some(match (&value.data, to) {
        _ if from == to => value.data.clone(),
        (_, DataType::Text) => Data::Texts((0..value.len()).map(spelled).collect()),
        (Data::Texts(all), DataType::Float) => {
            Data::Floats(out.try_each(|row| read_float(all.str(row).trim()), cause))
        }
        (Data::Texts(all), _) => {
            Data::Integers(out.try_each(|row| read(all.str(row).trim(), to, zone), cause))
        }
        (Data::Floats(all), DataType::Integer | DataType::Interval) => {
            let fits = |whole: &f64| (i64::MIN as f64..i64::MAX as f64).contains(whole);
            let round = |row: usize| Some(all[row].round()).filter(fits).map(|x| x as i64);
            Data::Integers(out.try_each(round, cause))
        }
        (Data::Integers(all), DataType::Float) => {
            Data::Floats(all.iter().map(|x| *x as f64).collect())
        }
        (Data::Integers(_), DataType::Integer | DataType::Interval) => value.data.clone(),
        (Data::Integers(_), DataType::Boolean) => {
            map_integers(value, |number| (number != 0).into())
        }
        (Data::Integers(_), DataType::Date) => {
            map_integers(value, |instant| zone.local(instant).div_euclid(DAY_MICROS))
        }
        (Data::Integers(_), DataType::Timestamp) => {
            map_integers(value, |days| zone.first_instant(days * DAY_MICROS))
        }
        (Data::Floats(_), _) => return None,
    })
}

fn spell(value: &Value, zone: &Zone) -> String {
    match value {
        Value::Null => String::new(),
        Value::Integer(number) => number.to_string(),
        Value::Float(number) if *number == f64::INFINITY => "Infinity".into(),
        Value::Float(number) if *number == f64::NEG_INFINITY => "-Infinity".into(),
        Value::Float(number) => (number + 0.0).to_string(),
        Value::Text(text) => text.clone(),
        Value::Boolean(truth) => truth.to_string(),
        Value::Date(days) => format_date(*days),
        Value::Timestamp(instant) => zone.format(*instant),
        Value::Interval(micros) => format_interval(*micros),
    }
}

/// Digits too large for a float are refused, where Rust would read infinity.
fn read_float(text: &str) -> Option<f64> {
    let has_digits = || text.bytes().any(|byte| byte.is_ascii_digit());
    text.parse().ok().filter(|number: &f64| !(number.is_infinite() && has_digits()))
}

fn read(text: &str, to: DataType, zone: &Zone) -> Option<i64> {
    match to {
        DataType::Boolean => {
            let text = text.to_ascii_lowercase();
            let starts = |words: [&str; 4]| words.iter().any(|word| word.starts_with(&text));
            let is_true = starts(["true", "yes", "on", "1"]);
            (is_true != starts(["false", "no", "off", "0"])).then_some(is_true.into())
        }
        // As in PostgreSQL, the date of a timestamp's text is the date as written.
        DataType::Date => {
            let date = text.split(['T', 't', ' ']).next()?;
            let sound = date.len() == text.len() || Zone::utc().parse(text).is_ok();
            parse_date(date).ok().filter(|_| sound).map(i64::from)
        }
        DataType::Timestamp => zone.parse(text).ok(),
        DataType::Interval => text.parse().ok().map(Interval::nominal_micros),
        DataType::Integer | DataType::Float | DataType::Text => text.parse().ok(),
    }
}
