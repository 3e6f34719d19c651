//! Group keys as bytes. Two keys have the same bytes exactly when their values are equal, on any
//! shard, so groups are matched without decoding.
//!
//! A key is its values end to end. Each is a byte for NULL or not, then eight bytes for a number,
//! or four bytes of length and the text.

use std::hash::BuildHasher;
use std::hint::black_box;

use foldhash::quality::RandomState;
pub use quadrat_sketch::canonical;

pub use crate::id_table::{IdTable, NO_ID};
use crate::{DataType, Error, Result, Value};

const NULL: u8 = 0;
const PRESENT: u8 = 1;

pub fn encode(value: &Value, key: &mut Vec<u8>) {
    match (value, value.as_i64()) {
        (_, Some(number)) => encode_integer(number, key),
        (Value::Float(number), _) => encode_float(*number, key),
        (Value::Text(text), _) => encode_text(text.as_bytes(), key),
        _ => encode_null(key),
    }
}

#[inline]
pub fn encode_null(key: &mut Vec<u8>) {
    key.push(NULL);
}

#[inline]
pub fn encode_integer(number: i64, key: &mut Vec<u8>) {
    key.push(PRESENT);
    key.extend_from_slice(&number.to_le_bytes());
}

#[inline]
pub fn encode_float(number: f64, key: &mut Vec<u8>) {
    encode_integer(canonical(number).to_bits() as i64, key);
}

#[inline]
pub fn encode_text(text: &[u8], key: &mut Vec<u8>) {
    key.push(PRESENT);
    key.extend_from_slice(&(text.len() as u32).to_le_bytes());
    key.extend_from_slice(text);
}

/// Takes one value off the front of `key`.
pub fn decode(data_type: DataType, key: &mut &[u8]) -> Result<Value> {
    let Some(bytes) = decode_bytes(data_type, key)? else { return Ok(Value::Null) };
    let value = match data_type {
        DataType::Text => str::from_utf8(bytes).ok().map(|text| Value::Text(text.to_owned())),
        DataType::Float => bytes.try_into().ok().map(|it| Value::Float(f64::from_le_bytes(it))),
        _ => bytes.try_into().ok().map(|it| Value::from_i64(data_type, i64::from_le_bytes(it))),
    };
    value.ok_or_else(|| malformed(data_type))
}

/// The same, as its bytes: eight for a number, and none for NULL.
#[inline]
pub fn decode_bytes<'k>(data_type: DataType, key: &mut &'k [u8]) -> Result<Option<&'k [u8]>> {
    let mut read = || match (*key.split_off_first()?, data_type) {
        (NULL, _) => Some(None),
        (_, DataType::Text) => {
            let length = u32::from_le_bytes(key.split_off(..4)?.try_into().ok()?);
            key.split_off(..length as usize).map(Some)
        }
        _ => key.split_off(..8).map(Some),
    };
    read().ok_or_else(|| malformed(data_type))
}

fn malformed(data_type: DataType) -> Error {
    Error::Internal(format!("a server sent a malformed {data_type} value"))
}

/// Numbers distinct byte strings from 0, in the order in which they are first seen.
#[derive(Default)]
pub struct KeySet {
    table: IdTable,
    bytes: Vec<u8>,
    ends: Vec<usize>,
    hasher: RandomState,
}

impl KeySet {
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    /// Makes room for `more` keys, of `bytes` in all.
    pub fn reserve(&mut self, more: usize, bytes: usize) {
        self.table.reserve(more);
        self.ends.reserve_exact(doubled_room(&self.ends, more));
        self.bytes.reserve_exact(doubled_room(&self.bytes, bytes));
    }

    /// What [`Self::reserve`] would allocate.
    pub fn growth_bytes(&self, more: usize, bytes: usize) -> usize {
        fn of_list<T>(list: &Vec<T>, more: usize) -> usize {
            let room = doubled_room(list, more);
            if room == 0 { 0 } else { (list.len() + room) * size_of::<T>() }
        }
        self.table.growth_bytes(more) + of_list(&self.ends, more) + of_list(&self.bytes, bytes)
    }

    #[inline]
    pub fn key(&self, id: u32) -> &[u8] {
        key_at(&self.bytes, &self.ends, id)
    }

    #[inline]
    pub fn find(&self, key: &[u8]) -> Option<u32> {
        self.table.find(self.tag_of(key), |id| self.key(id) == key)
    }

    /// The id of `key`, which is `self.len()` if it is new.
    #[inline]
    pub fn intern(&mut self, key: &[u8]) -> u32 {
        let (tag, Self { table, bytes, ends, .. }) = (self.tag_of(key), self);
        let id = table.intern(tag, |id| key_at(bytes, ends, id) == key);
        if id as usize == ends.len() {
            bytes.extend_from_slice(key);
            ends.push(bytes.len());
        }
        id
    }

    /// Writes the id of each of the keys that `key` gives by place, or [`NO_ID`] for some, which
    /// include all that are new.
    ///
    /// A large set misses the CPU's cache three times a key. Each of those steps is taken for many
    /// keys before the next, so that the misses overlap.
    pub fn find_most<'k>(&self, key: impl Fn(usize) -> &'k [u8], ids: &mut [u32]) {
        const BATCH: usize = 256;
        if self.table.fits_cache() {
            return (0..)
                .zip(ids)
                .for_each(|(place, id)| *id = self.find(key(place)).unwrap_or(NO_ID));
        }
        for (first, ids) in (0..).step_by(BATCH).zip(ids.chunks_mut(BATCH)) {
            (first..).zip(&mut *ids).for_each(|(place, id)| *id = self.tag_of(key(place)));
            self.table.guess_ids(ids);
            let ends = || ids.iter().map(|id| self.ends[(*id as usize).min(self.len() - 1)]);
            black_box(ends().fold(0, |all, end| all | end));
            let last_byte = |end: usize| self.bytes[end.saturating_sub(1)];
            black_box(ends().map(last_byte).fold(0, |all, byte| all | byte));
            for (place, id) in (first..).zip(ids) {
                if *id != NO_ID && self.key(*id) != key(place) {
                    *id = NO_ID;
                }
            }
        }
    }

    pub fn memory_bytes(&self) -> usize {
        self.table.memory_bytes() + self.bytes.capacity() + 8 * self.ends.capacity()
    }

    #[inline]
    fn tag_of(&self, key: &[u8]) -> u32 {
        self.hasher.hash_one(key) as u32
    }
}

/// How much room to ask for beyond a list's length, if `more` items don't fit it.
fn doubled_room<T>(list: &Vec<T>, more: usize) -> usize {
    let fits = list.len() + more <= list.capacity();
    if fits { 0 } else { more.max(2 * list.capacity() - list.len()) }
}

#[inline]
fn key_at<'a>(bytes: &'a [u8], ends: &[usize], id: u32) -> &'a [u8] {
    let start = id.checked_sub(1).map_or(0, |before| ends[before as usize]);
    &bytes[start..ends[id as usize]]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key_of(values: &[Value]) -> Vec<u8> {
        let mut key = Vec::new();
        values.iter().for_each(|value| encode(value, &mut key));
        key
    }

    #[test]
    fn equal_values_share_a_key_and_different_tuples_never_do() {
        let text = |text: &str| Value::Text(text.into());
        let mut set = KeySet::default();
        let ids = [
            vec![Value::Float(0.0)],
            vec![Value::Float(-0.0)],
            vec![Value::Float(f64::NAN)],
            vec![Value::Float(-f64::NAN)],
            vec![text("ab"), text("c")],
            vec![text("a"), text("bc")],
            vec![text(""), Value::Null],
            vec![Value::Null, text("")],
            vec![text("ab"), text("c")],
        ]
        .map(|values| set.intern(&key_of(&values)));
        assert_eq!(ids, [0, 0, 1, 1, 2, 3, 4, 5, 2]);
    }

    #[test]
    fn many_keys_keep_their_ids_while_the_set_grows() {
        let keys: Vec<_> =
            (0..300_000_u32).map(|n| (n.wrapping_mul(7919) % 100_003).to_string()).collect();
        let (mut set, mut expected) = (KeySet::default(), std::collections::HashMap::new());
        for keys in keys.chunks(1000) {
            let mut ids = vec![0; keys.len()];
            set.find_most(|place| keys[place].as_bytes(), &mut ids);
            for (key, found) in keys.iter().zip(ids) {
                let known = expected.get(key).copied();
                assert!(found == NO_ID || Some(found) == known);
                assert_eq!(set.find(key.as_bytes()), known);
                let next = expected.len() as u32;
                assert_eq!(set.intern(key.as_bytes()), *expected.entry(key).or_insert(next));
            }
        }
    }

    #[test]
    fn a_key_decodes_to_its_values_and_a_cut_one_is_an_error() {
        let values = [Value::Date(-3), Value::Null, Value::Text("é".into())];
        let types = [DataType::Date, DataType::Float, DataType::Text];
        let key = key_of(&values);
        let read = |mut key: &[u8]| types.iter().map(|t| decode(*t, &mut key)).collect();
        let whole: Result<Vec<Value>> = read(&key);
        assert_eq!(whole.unwrap(), values);
        assert!((0..key.len()).all(|length| read(&key[..length]).is_err()));
    }
}
