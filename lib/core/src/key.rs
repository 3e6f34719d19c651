//! Group keys as bytes. Two keys have the same bytes exactly when their values are equal, on any
//! shard, so groups are matched without decoding.
//!
//! A key is its values end to end. Each is a byte for NULL or not, then eight bytes for a number,
//! or four bytes of length and the text.

use std::hash::BuildHasher;
use std::hint::black_box;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use hashbrown::hash_table::Entry;
pub use quadrat_sketch::canonical;

use crate::{DataType, Error, Result, Value};

const NULL: u8 = 0;
const PRESENT: u8 = 1;

pub const NO_ID: u32 = u32::MAX;
/// About as many keys as fit the CPU's cache.
const CACHED_KEYS: usize = 1 << 13;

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
    let mut read = || {
        if *key.split_off_first()? == NULL {
            return Some(Value::Null);
        }
        if data_type == DataType::Text {
            let length = u32::from_le_bytes(key.split_off(..4)?.try_into().ok()?);
            let text = str::from_utf8(key.split_off(..length as usize)?).ok()?;
            return Some(Value::Text(text.to_owned()));
        }
        let bytes = key.split_off(..8)?.try_into().ok()?;
        Some(match data_type {
            DataType::Float => Value::Float(f64::from_le_bytes(bytes)),
            _ => Value::from_i64(data_type, i64::from_le_bytes(bytes)),
        })
    };
    read().ok_or_else(|| Error::Internal(format!("a shard sent a malformed {data_type} value")))
}

/// Numbers distinct byte strings from 0, in the order in which they are first seen.
#[derive(Default)]
pub struct KeySet {
    /// Each id sits beside half of its key's hash, so that growing reads no keys, and a lookup
    /// reads only the key that matches.
    table: HashTable<(u32, u32)>,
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
        self.table.reserve(more, |(_, tag)| spread(*tag));
        self.ends.reserve_exact(doubled_room(&self.ends, more));
        self.bytes.reserve_exact(doubled_room(&self.bytes, bytes));
    }

    /// The most that [`Self::reserve`] would allocate.
    pub fn growth_bytes(&self, more: usize, bytes: usize) -> usize {
        fn of_list<T>(list: &Vec<T>, more: usize) -> usize {
            let room = doubled_room(list, more);
            if room == 0 { 0 } else { (list.len() + room) * size_of::<T>() }
        }
        // The table has a power of two of 9-byte places, and is at most seven eighths full.
        let keys = self.len() + more;
        let places = (keys * 8 / 7 + 1).next_power_of_two().max(16);
        let table = if keys > self.table.capacity() { 9 * places + 64 } else { 0 };
        table + of_list(&self.ends, more) + of_list(&self.bytes, bytes)
    }

    #[inline]
    pub fn key(&self, id: u32) -> &[u8] {
        key_at(&self.bytes, &self.ends, id)
    }

    #[inline]
    pub fn find(&self, key: &[u8]) -> Option<u32> {
        let tag = self.hasher.hash_one(key) as u32;
        let found =
            self.table.find(spread(tag), |entry| entry.1 == tag && self.key(entry.0) == key);
        found.map(|(id, _)| *id)
    }

    /// The id of `key`, which is `self.len()` if it is new.
    #[inline]
    pub fn intern(&mut self, key: &[u8]) -> u32 {
        let Self { table, bytes, ends, hasher } = self;
        let tag = hasher.hash_one(key) as u32;
        let same = |entry: &(u32, u32)| entry.1 == tag && key_at(bytes, ends, entry.0) == key;
        match table.entry(spread(tag), same, |(_, tag)| spread(*tag)) {
            Entry::Occupied(entry) => entry.get().0,
            Entry::Vacant(entry) => {
                let id = ends.len() as u32;
                entry.insert((id, tag));
                bytes.extend_from_slice(key);
                ends.push(bytes.len());
                id
            }
        }
    }

    /// Writes the id of each of the keys that `key` gives by place, or [`NO_ID`] for some, which
    /// include all that are new.
    ///
    /// A large set misses the CPU's cache three times a key. Each of those steps is taken for many
    /// keys before the next, so that the misses overlap.
    pub fn find_most<'k>(&self, key: impl Fn(usize) -> &'k [u8], ids: &mut [u32]) {
        const BATCH: usize = 128;
        for (first, ids) in (0..).step_by(BATCH).zip(ids.chunks_mut(BATCH)) {
            for (place, id) in (first..).zip(&mut *ids) {
                *id = self.hasher.hash_one(key(place)) as u32;
            }
            for id in &mut *ids {
                let tag = *id;
                *id = self.table.find(spread(tag), |it| it.1 == tag).map_or(NO_ID, |it| it.0);
            }
            let known = || ids.iter().filter_map(|id| self.ends.get(*id as usize));
            if self.len() > CACHED_KEYS {
                black_box(known().fold(0, |all, end| all | end));
                let last_byte = |end: &usize| self.bytes.get(end.wrapping_sub(1));
                black_box(known().filter_map(last_byte).fold(0, |all, byte| all | byte));
            }
            for (place, id) in (first..).zip(ids) {
                if *id != NO_ID && self.key(*id) != key(place) {
                    *id = NO_ID;
                }
            }
        }
    }

    pub fn memory_bytes(&self) -> usize {
        self.table.allocation_size() + self.bytes.capacity() + 8 * self.ends.capacity()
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

/// hashbrown reads both ends of a hash.
#[inline]
fn spread(tag: u32) -> u64 {
    u64::from(tag).wrapping_mul(0x9e37_79b9_7f4a_7c15)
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
