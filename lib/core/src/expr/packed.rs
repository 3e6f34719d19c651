//! Several values as one text that sorts as they do. `MIN` of such texts then finds a group's first
//! row in an order, on any number of shards, and sorting them puts all its rows in that order.
//!
//! Each value is a comma, and then hexadecimal digits or a sign for NULL.

use serde::{Deserialize, Serialize};

use super::evaluate::RowStates;
use super::vector::{Data, State, Texts, Vector};
use crate::{DataType, Value};

const DIGITS: &[u8; 16] = b"0123456789abcdef";
/// Sorts before the digits, so that a text comes before a longer one that starts with it.
const SEPARATOR: u8 = b',';
/// Sorts after the digits.
const LAST: u8 = b'~';
/// These sort before and after any value, even an empty text.
const NULL_FIRST: &[u8] = b"!";
const NULL_LAST: &[u8] = b"~~";

/// How one key of an order sorts. The default is ascending, NULL last.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Direction {
    pub descending: bool,
    pub nulls_first: bool,
}

impl Direction {
    /// As SQL, after its key.
    pub fn suffix(self) -> &'static str {
        match (self.descending, self.nulls_first) {
            (false, false) => "",
            (false, true) => " NULLS FIRST",
            (true, false) => " DESC NULLS LAST",
            (true, true) => " DESC",
        }
    }
}

pub(super) fn pack(parts: &[Vector], order: &[Direction], out: &mut RowStates) -> Data {
    out.ignore_nulls();
    let (mut all, mut text) = (Texts::default(), Vec::new());
    for row in 0..out.states.len() {
        text.clear();
        for (position, part) in parts.iter().enumerate() {
            text.push(SEPARATOR);
            let direction = order.get(position).copied().unwrap_or_default();
            if part.states[row] != State::Valid {
                text.extend(if direction.nulls_first { NULL_FIRST } else { NULL_LAST });
                continue;
            }
            let flip = if direction.descending { u8::MAX } else { 0 };
            let mut write = |bytes: &[u8]| {
                let halves = bytes.iter().map(|byte| byte ^ flip).flat_map(|it| [it >> 4, it & 15]);
                text.extend(halves.map(|half| DIGITS[usize::from(half)]));
            };
            match &part.data {
                Data::Integers(all) => write(&(all[row] ^ i64::MIN).to_be_bytes()),
                Data::Floats(all) => write(&(Value::float_rank(all[row]) ^ i64::MIN).to_be_bytes()),
                Data::Texts(all) => write(all.get(row)),
            }
            if direction.descending {
                text.push(LAST);
            }
        }
        all.push(&text);
    }
    Data::Texts(all)
}

/// The bytes of a packed text's last value, or `None` for NULL.
pub fn last_packed(text: &[u8]) -> Option<Vec<u8>> {
    let digits = text.rsplit(|byte| *byte == SEPARATOR).next().filter(|it| *it != NULL_LAST)?;
    let half = |digit: u8| char::from(digit).to_digit(16).unwrap_or(0) as u8;
    Some(digits.as_chunks().0.iter().map(|[high, low]| half(*high) << 4 | half(*low)).collect())
}

pub(super) fn unpack(packed: &Vector, data_type: DataType, out: &mut RowStates) -> Option<Data> {
    let Data::Texts(all) = &packed.data else { return None };
    let last_values = all.iter().enumerate().map(|(row, text)| {
        last_packed(text).unwrap_or_else(|| {
            out.set_null(row);
            Vec::new()
        })
    });
    let word = |bytes: Vec<u8>| bytes.try_into().map_or(0, |it| i64::from_be_bytes(it) ^ i64::MIN);
    Some(match data_type {
        DataType::Text => Data::Texts(last_values.collect()),
        DataType::Float => Data::Floats(last_values.map(word).map(Value::float_of_rank).collect()),
        _ => Data::Integers(last_values.map(word).collect()),
    })
}
