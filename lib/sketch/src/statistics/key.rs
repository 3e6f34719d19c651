//! Values as *keys*: bytes that sort as the values do, so that one code path serves every type.

use std::cmp::Ordering;

use crate::{Hashed, canonical};

pub type Key = Vec<u8>;

/// Longer text is cut here, and its hash is appended to tell it from others that start alike.
pub const WHOLE_TEXT_BYTES: usize = 120;
const SIGN: u64 = 1 << 63;

/// How a column's keys are to be read. Booleans, dates and timestamps are integers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Kind {
    Integer,
    Float,
    Text,
}

pub fn integer_key(value: i64) -> Key {
    Kind::Integer.ordinal(value).to_be_bytes().into()
}

/// NaN sorts last, and -0.0 is 0.0.
pub fn float_key(value: f64) -> Key {
    Kind::Float.ordinal(canonical(value).to_bits() as i64).to_be_bytes().into()
}

pub fn text_key(text: &[u8]) -> Key {
    match text.len() > WHOLE_TEXT_BYTES {
        true => [&text[..WHOLE_TEXT_BYTES], &Hashed::bytes(text).hash.to_be_bytes()].concat(),
        false => text.into(),
    }
}

/// The least bytes that sort after `key`.
pub fn after(key: &[u8]) -> Key {
    [key, &[0]].concat()
}

pub fn integer_of(key: &[u8]) -> i64 {
    (ordinal_of(key) ^ SIGN) as i64
}

pub fn float_of(key: &[u8]) -> f64 {
    let ordinal = ordinal_of(key);
    f64::from_bits(if ordinal & SIGN == 0 { !ordinal } else { ordinal ^ SIGN })
}

/// The text, or its start, and whether that is all of it.
pub fn text_of(key: &[u8]) -> (&str, bool) {
    let start = key[..key.len().min(WHOLE_TEXT_BYTES)].utf8_chunks().next();
    (start.map_or("", |chunk| chunk.valid()), key.len() <= WHOLE_TEXT_BYTES)
}

/// The order of bytes, which for numbers takes no call to `memcmp`.
#[inline]
pub(super) fn compare(left: &[u8], right: &[u8]) -> Ordering {
    match (left.try_into(), right.try_into()) {
        (Ok(left), Ok(right)) => u64::from_be_bytes(left).cmp(&u64::from_be_bytes(right)),
        _ => left.cmp(right),
    }
}

#[inline]
fn ordinal_of(key: &[u8]) -> u64 {
    key.first_chunk().map_or(0, |bytes| u64::from_be_bytes(*bytes))
}

impl Kind {
    /// A number's key as an integer, from the number or from a canonical float's bits.
    #[inline]
    pub(super) fn ordinal(self, word: i64) -> u64 {
        if self == Self::Float && word < 0 { !word as u64 } else { word as u64 ^ SIGN }
    }

    /// The hash of the value that `key` stands for.
    #[inline]
    pub(super) fn hash(self, key: &[u8]) -> u64 {
        match self {
            Self::Integer => Hashed::integer(integer_of(key)).hash,
            Self::Float => Hashed::float(float_of(key)).hash,
            Self::Text if key.len() > WHOLE_TEXT_BYTES => ordinal_of(&key[WHOLE_TEXT_BYTES..]),
            Self::Text => Hashed::bytes(key).hash,
        }
    }

    /// If values were spread evenly from `low` to `high`, the share of them below `edge`.
    pub(super) fn share_below(self, edge: &[u8], low: &[u8], high: &[u8]) -> f64 {
        if edge <= low {
            return 0.0;
        } else if edge > high {
            return 1.0;
        }
        let share = match self {
            // Each integer is one wide, and an edge that comes `after` one is at its far side.
            Self::Integer => {
                let from_low = |key| ordinal_of(key).saturating_sub(ordinal_of(low)) as f64;
                (from_low(edge) + f64::from(edge.len() > 8)) / (from_low(high) + 1.0)
            }
            Self::Float => {
                let from_low = |key| float_of(key) / 2.0 - float_of(low) / 2.0;
                from_low(edge) / from_low(high)
            }
            Self::Text => text_share_below(edge, low, high),
        };
        if share.is_nan() { 0.5 } else { share.clamp(0.0, 1.0) }
    }
}

/// Reads what follows the ends' common start as a fraction, in the alphabet that the ends use.
fn text_share_below(edge: &[u8], low: &[u8], high: &[u8]) -> f64 {
    const DIGITS: usize = 12;
    let common = low.iter().zip(high).take_while(|(a, b)| a == b).count();
    let [edge, low, high] =
        [edge, low, high].map(|key| &key[common..key.len().min(common + DIGITS)]);
    let class = |byte: &u8| match *byte {
        b'0'..=b'9' => (b'0', b'9'),
        b'a'..=b'z' => (b'a', b'z'),
        b'A'..=b'Z' => (b'A', b'Z'),
        other => (other, other),
    };
    let classes = low.iter().chain(high).map(class);
    let (first, last) = classes.fold((u8::MAX, 0), |all, one| (all.0.min(one.0), all.1.max(one.1)));
    let base = f64::from(last.saturating_sub(first)) + 1.0;
    let fraction = |text: &[u8]| {
        text.iter().rev().fold(0.0, |later: f64, byte| match *byte {
            byte if byte < first => 0.0,
            byte if byte > last => 1.0,
            byte => (f64::from(byte - first) + later) / base,
        })
    };
    (fraction(edge) - fraction(low)) / (fraction(high) - fraction(low))
}

/// Keys, end to end.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub(super) struct Keys {
    pub bytes: Vec<u8>,
    /// Empty while every key has eight bytes.
    pub ends: Vec<u32>,
}

impl Keys {
    pub fn len(&self) -> usize {
        if self.ends.is_empty() { self.bytes.len() / 8 } else { self.ends.len() }
    }

    pub fn push(&mut self, key: &[u8]) {
        if self.ends.is_empty() && key.len() != 8 {
            self.ends.extend((8..=self.bytes.len() as u32).step_by(8));
        } else if self.ends.is_empty() {
            return self.bytes.extend(key);
        }
        self.bytes.extend(key);
        self.ends.push(self.bytes.len() as u32);
    }

    #[inline]
    pub fn get(&self, at: usize) -> &[u8] {
        if self.ends.is_empty() {
            return &self.bytes[8 * at..][..8];
        }
        let start = at.checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.bytes[start as usize..self.ends[at] as usize]
    }

    /// How many keys are below `edge`, where they ascend.
    pub fn count_below(&self, edge: &[u8]) -> usize {
        let (mut low, mut high) = (0, self.len());
        while low < high {
            let middle = low.midpoint(high);
            (low, high) = if self.get(middle) < edge { (middle + 1, high) } else { (low, middle) };
        }
        low
    }

    pub fn size_bytes(&self) -> usize {
        self.bytes.len() + size_of_val(&*self.ends)
    }
}
