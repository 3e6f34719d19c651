//! Several values as one text that sorts as they do. `MIN` of such texts then finds a group's first
//! row in an order, on any number of shards.
//!
//! Each value is a comma and then hexadecimal digits, or a tilde for NULL.

use super::evaluate::RowStates;
use super::vector::{Data, State, Texts, Vector};
use crate::{DataType, Value};

const DIGITS: &[u8; 16] = b"0123456789abcdef";
/// Sorts before the digits, so that a text comes before a longer one that starts with it.
const SEPARATOR: u8 = b',';
/// Sorts after the digits.
const LAST: u8 = b'~';

pub(super) fn pack(parts: &[Vector], descending: bool, out: &mut RowStates) -> Data {
    out.ignore_nulls();
    let (mut all, mut text) = (Texts::default(), Vec::new());
    for row in 0..out.states.len() {
        text.clear();
        for (position, part) in parts.iter().enumerate() {
            text.push(SEPARATOR);
            let flip = if descending && position == 0 { u8::MAX } else { 0 };
            let mut write = |bytes: &[u8]| {
                let halves = bytes.iter().map(|byte| byte ^ flip).flat_map(|it| [it >> 4, it & 15]);
                text.extend(halves.map(|half| DIGITS[usize::from(half)]));
            };
            match &part.data {
                _ if part.states[row] != State::Valid => {}
                Data::Integers(all) => write(&(all[row] ^ i64::MIN).to_be_bytes()),
                Data::Floats(all) => write(&(Value::float_rank(all[row]) ^ i64::MIN).to_be_bytes()),
                Data::Texts(all) => write(all.get(row)),
            }
            if flip != 0 || part.states[row] != State::Valid {
                text.push(LAST);
            }
        }
        all.push(&text);
    }
    Data::Texts(all)
}

pub(super) fn unpack(packed: &Vector, data_type: DataType) -> Option<Data> {
    let Data::Texts(all) = &packed.data else { return None };
    let last_values = all.iter().map(|text| -> Vec<u8> {
        let digits = text.rsplit(|byte| *byte == SEPARATOR).next().unwrap_or_default();
        let half = |digit: u8| char::from(digit).to_digit(16).unwrap_or(0) as u8;
        digits.as_chunks().0.iter().map(|[high, low]| half(*high) << 4 | half(*low)).collect()
    });
    let word = |bytes: Vec<u8>| bytes.try_into().map_or(0, |it| i64::from_be_bytes(it) ^ i64::MIN);
    Some(match data_type {
        DataType::Text => Data::Texts(last_values.collect()),
        DataType::Float => Data::Floats(last_values.map(word).map(Value::float_of_rank).collect()),
        _ => Data::Integers(last_values.map(word).collect()),
    })
}
