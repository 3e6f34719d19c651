//! A segment's columns, as a scan reads them.
//!
//! Every value but text is one 64-bit *word*: an integer itself, or a float's bits.

use std::ops::Range;

use quadrat_core::expr::{Data, State, Vector};
use quadrat_core::{DataType, key};

use super::codes::{Codes, RowIds};
use super::lists::RowIndex;
use super::times::Times;

#[derive(Clone, Copy)]
pub enum Column<'a> {
    Dictionary(Dictionary<'a>),
    /// Numbers that are nearly all distinct, which a dictionary would only double.
    Plain(Plain<'a>),
    /// The time column, and other timestamps that are nearly all distinct.
    Times(Times<'a>),
}

impl Column<'_> {
    /// `data_type` is the table's, which may have widened since the segment was stored.
    pub fn read(&self, rows: RowIds, data_type: DataType) -> Vector {
        match self {
            Self::Dictionary(dictionary) => {
                dictionary.values(&dictionary.codes.to_vec(rows), data_type)
            }
            Self::Plain(plain) => {
                let states = match plain.nulls {
                    [] => vec![State::Valid; rows.len()],
                    nulls => rows.collect(nulls, |null| state(null != 0)),
                };
                let words = rows.collect(plain.words, |word| word);
                Vector::new(data_type, numbers(words, plain.data_type, data_type), states)
            }
            Self::Times(times) => {
                let codes = times.codes.to_vec(rows);
                let data = Data::Integers(times.all_at(rows, &codes));
                Vector::new(data_type, data, states_of(&codes, times.null_code()))
            }
        }
    }
}

/// The distinct values of a column, sorted by hash. NULL's code follows the last of them.
#[derive(Clone, Copy)]
pub struct Dictionary<'a> {
    pub data_type: DataType,
    pub codes: Codes<'a>,
    pub hashes: &'a [u64],
    /// Each entry's number, or the offset at which its text ends.
    pub words: &'a [i64],
    pub text: &'a [u8],
    pub has_nulls: bool,
    /// How many values have the same hash as the one before them.
    pub collisions: usize,
    /// The codes with the most rows, most first, each with its rows. Empty in a small dictionary.
    pub common: &'a [[u32; 2]],
    /// Only a dictionary with four-byte codes has one.
    pub index: Option<RowIndex<'a>>,
}

impl<'a> Dictionary<'a> {
    pub fn null_code(&self) -> u32 {
        self.hashes.len() as u32
    }

    /// How many codes there are. Each is some row's.
    pub fn code_count(&self) -> u32 {
        self.null_code() + u32::from(self.has_nulls)
    }

    /// The first code whose hash is at least `hash`.
    pub fn cutoff(&self, hash: u64) -> u32 {
        self.hashes.partition_point(|other| *other < hash) as u32
    }

    /// The codes whose hash is in `hashes`.
    pub fn cutoffs(&self, hashes: &Range<u64>) -> Range<u32> {
        self.cutoff(hashes.start)..self.cutoff(hashes.end)
    }

    pub fn hashes_in(&self, hashes: &Range<u64>) -> &'a [u64] {
        &self.hashes[self.cutoff(hashes.start) as usize..self.cutoff(hashes.end) as usize]
    }

    pub fn values(&self, codes: &[u32], data_type: DataType) -> Vector {
        let data = if self.data_type == DataType::Text {
            Data::Texts(codes.iter().map(|code| self.text_of(*code)).collect())
        } else {
            let word = |code: &u32| self.words.get(*code as usize).copied().unwrap_or(0);
            numbers(codes.iter().map(word).collect(), self.data_type, data_type)
        };
        Vector::new(data_type, data, states_of(codes, self.null_code()))
    }

    /// Appends a code's value to a group's key.
    pub fn encode(&self, code: u32, data_type: DataType, key: &mut Vec<u8>) {
        match (self.words.get(code as usize), self.data_type, data_type) {
            (None, ..) => key::encode_null(key),
            (_, DataType::Text, _) => key::encode_text(self.text_of(code), key),
            (Some(word), DataType::Integer, DataType::Float) => {
                key::encode_float(*word as f64, key)
            }
            (Some(word), ..) => key::encode_integer(*word, key),
        }
    }

    /// A code's text, or the bytes of its number.
    #[inline]
    pub fn bytes_of(&self, code: u32) -> &[u8] {
        match self.data_type {
            DataType::Text => self.text_of(code),
            _ => bytemuck::bytes_of(&self.words[code as usize]),
        }
    }

    #[inline]
    fn text_of(&self, code: u32) -> &[u8] {
        let Some(end) = self.words.get(code as usize) else { return b"" };
        let start = code.checked_sub(1).map_or(0, |before| self.words[before as usize]);
        &self.text[start as usize..*end as usize]
    }
}

#[derive(Clone, Copy)]
pub struct Plain<'a> {
    pub data_type: DataType,
    pub words: &'a [i64],
    pub nulls: &'a [u8],
}

pub fn states_of(codes: &[u32], null_code: u32) -> Vec<State> {
    codes.iter().map(|code| state(*code == null_code)).collect()
}

fn state(null: bool) -> State {
    if null { State::Null } else { State::Valid }
}

fn numbers(words: Vec<i64>, stored: DataType, wanted: DataType) -> Data {
    match (stored, wanted) {
        (DataType::Float, _) => Data::Floats(bytemuck::cast_vec(words)),
        (_, DataType::Float) => Data::Floats(words.into_iter().map(|word| word as f64).collect()),
        _ => Data::Integers(words),
    }
}
