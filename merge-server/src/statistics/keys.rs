//! Between values and the keys that statistics hold them as.

use std::ops::Range;

use quadrat_core::expr::{Data, State, Vector};
use quadrat_core::result::{Accuracy, Cell};
use quadrat_core::{DataType, Value};
use quadrat_sketch::statistics::{
    Key, WHOLE_TEXT_BYTES, after, float_key, float_of, integer_key, integer_of, text_key, text_of,
};

/// The keys of a column of `data_type` that equal `value`: one, or none at the place where it
/// would be. `None` for NULL.
pub fn equal_to(value: &Value, data_type: DataType) -> Option<Range<Key>> {
    let key = match (value, data_type) {
        (Value::Float(number), DataType::Integer) => {
            if number.is_nan() || *number >= i64::MAX as f64 {
                let end = after(&integer_key(i64::MAX));
                return Some(end.clone()..end);
            }
            let next = number.ceil() as i64;
            if next as f64 != *number {
                return Some(integer_key(next)..integer_key(next));
            }
            integer_key(next)
        }
        (Value::Integer(number), DataType::Float) => float_key(*number as f64),
        (Value::Float(number), _) => float_key(*number),
        (Value::Text(text), _) => text_key(text.as_bytes()),
        (other, _) => integer_key(other.as_i64()?),
    };
    let end = after(&key);
    Some(key..end)
}

/// Text that was cut is a lower bound of the whole.
pub fn cell(key: &[u8], data_type: DataType) -> Cell {
    let (value, is_whole) = match data_type {
        DataType::Text => {
            let (text, is_whole) = text_of(key);
            (Value::Text(text.into()), is_whole)
        }
        DataType::Float => (Value::Float(float_of(key)), true),
        other => (Value::from_i64(other, integer_of(key)), true),
    };
    Cell { value, accuracy: if is_whole { Accuracy::Exact } else { Accuracy::LowerBound } }
}

/// `None` stands for NULL. Text that was cut is a failed row, so that an expression fails just
/// where it needs that text.
pub fn vector<'a>(keys: impl Iterator<Item = Option<&'a [u8]>>, data_type: DataType) -> Vector {
    let mut states = Vec::new();
    let keys = keys.inspect(|key| {
        states.push(match key {
            None => State::Null,
            Some(key) if key.len() > WHOLE_TEXT_BYTES => State::Failed,
            Some(_) => State::Valid,
        });
    });
    let data = match data_type {
        DataType::Text => Data::Texts(keys.map(|key| key.map_or("", |it| text_of(it).0)).collect()),
        DataType::Float => Data::Floats(keys.map(|key| key.map_or(0.0, float_of)).collect()),
        _ => Data::Integers(keys.map(|key| key.map_or(0, integer_of)).collect()),
    };
    let failure = states.contains(&State::Failed).then(|| "the text was cut".into());
    Vector { data_type, data, states, failure }
}
