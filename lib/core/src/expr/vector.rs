//! A column of values, as expressions read and write them.

use std::ops::Range;

use quadrat_sketch::Hashed;

use crate::{DataType, Error, Result, Value, key};

/// Ordered so that the state of a strict function's result is the greatest of its arguments'.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[repr(u8)]
pub enum State {
    Valid,
    Null,
    Failed,
}

/// Rows that are not valid hold some harmless value.
#[derive(Clone, Debug)]
pub enum Data {
    /// Integers, booleans, dates and timestamps.
    Integers(Vec<i64>),
    Floats(Vec<f64>),
    Texts(Texts),
}

/// UTF-8 texts in one buffer. Rows may share their bytes.
#[derive(Clone, Debug, Default)]
pub struct Texts {
    bytes: Vec<u8>,
    spans: Vec<Range<usize>>,
}

impl Texts {
    #[inline]
    pub fn push(&mut self, text: &[u8]) {
        let start = self.bytes.len();
        self.bytes.extend_from_slice(text);
        self.spans.push(start..self.bytes.len());
    }

    #[inline]
    pub fn get(&self, row: usize) -> &[u8] {
        &self.bytes[self.spans[row].clone()]
    }

    pub fn iter(&self) -> impl Iterator<Item = &[u8]> {
        self.spans.iter().map(|span| &self.bytes[span.clone()])
    }

    /// Gives each of the rows `to` the text that its row of `from` had.
    pub fn rearrange(&mut self, to: &[u32], from: &[u32]) {
        let moved = Vec::from_iter(from.iter().map(|row| self.spans[*row as usize].clone()));
        to.iter().zip(moved).for_each(|(row, span)| self.spans[*row as usize] = span);
    }

    pub fn total_bytes(&self) -> usize {
        self.bytes.len()
    }

    pub(super) fn of_spans(all: String, spans: Vec<Range<usize>>) -> Self {
        Self { bytes: all.into_bytes(), spans }
    }

    /// For each row, these bytes of its text.
    pub(super) fn narrowed(&self, mut parts: Vec<Range<usize>>) -> Self {
        for (part, whole) in parts.iter_mut().zip(&self.spans) {
            *part = whole.start + part.start..whole.start + part.end;
        }
        Self { bytes: self.bytes.clone(), spans: parts }
    }

    pub(super) fn str(&self, row: usize) -> &str {
        str::from_utf8(self.get(row)).unwrap_or_default()
    }
}

impl<T: AsRef<[u8]>> FromIterator<T> for Texts {
    fn from_iter<I: IntoIterator<Item = T>>(texts: I) -> Self {
        let mut all = Self::default();
        texts.into_iter().for_each(|text| all.push(text.as_ref()));
        all
    }
}

#[derive(Clone, Debug)]
pub struct Vector {
    pub data_type: DataType,
    pub data: Data,
    pub states: Vec<State>,
    /// Why some row failed. Evaluate one row alone to be sure that it is that row's cause.
    pub failure: Option<String>,
}

impl Vector {
    pub fn new(data_type: DataType, data: Data, states: Vec<State>) -> Self {
        Self { data_type, data, states, failure: None }
    }

    /// `values` are NULL or of `data_type`.
    pub fn from_values<'a>(
        data_type: DataType,
        values: impl IntoIterator<Item = &'a Value>,
    ) -> Self {
        let data = match data_type {
            DataType::Float => Data::Floats(Vec::new()),
            DataType::Text => Data::Texts(Texts::default()),
            _ => Data::Integers(Vec::new()),
        };
        let mut vector = Self::new(data_type, data, Vec::new());
        for value in values {
            vector.states.push(if value.is_null() { State::Null } else { State::Valid });
            match (&mut vector.data, value) {
                (Data::Integers(all), _) => all.push(value.as_i64().unwrap_or(0)),
                (Data::Floats(all), Value::Float(number)) => all.push(*number),
                (Data::Floats(all), _) => all.push(0.0),
                (Data::Texts(all), Value::Text(text)) => all.push(text.as_bytes()),
                (Data::Texts(all), _) => all.push(b""),
            }
        }
        vector
    }

    pub fn repeat(data_type: DataType, value: &Value, rows: usize) -> Self {
        let mut vector = Self::from_values(data_type, [value]);
        vector.states.resize(rows, vector.states[0]);
        match &mut vector.data {
            Data::Integers(all) => all.resize(rows, all[0]),
            Data::Floats(all) => all.resize(rows, all[0]),
            Data::Texts(all) => all.spans.resize(rows, all.spans[0].clone()),
        }
        vector
    }

    pub fn len(&self) -> usize {
        self.states.len()
    }

    pub fn is_empty(&self) -> bool {
        self.states.is_empty()
    }

    /// Empty unless this holds integers, booleans, dates or timestamps.
    pub fn integers(&self) -> &[i64] {
        match &self.data {
            Data::Integers(all) => all,
            _ => &[],
        }
    }

    /// A row that failed reads as NULL: [`Self::check`] first.
    pub fn value(&self, row: usize) -> Value {
        match &self.data {
            _ if self.states[row] != State::Valid => Value::Null,
            Data::Integers(all) => Value::from_i64(self.data_type, all[row]),
            Data::Floats(all) => Value::Float(all[row]),
            Data::Texts(all) => Value::Text(all.str(row).to_owned()),
        }
    }

    #[inline]
    pub fn is_true(&self, row: usize) -> bool {
        self.states[row] == State::Valid && self.integers()[row] != 0
    }

    #[inline]
    pub fn hashed(&self, row: usize) -> Hashed {
        match &self.data {
            Data::Integers(all) => Hashed::integer(all[row]),
            Data::Floats(all) => Hashed::float(all[row]),
            Data::Texts(all) => Hashed::bytes(all.get(row)),
        }
    }

    /// Appends one row to a group's key.
    #[inline]
    pub fn encode(&self, row: usize, key: &mut Vec<u8>) {
        match &self.data {
            _ if self.states[row] != State::Valid => key::encode_null(key),
            Data::Integers(all) => key::encode_integer(all[row], key),
            Data::Floats(all) => key::encode_float(all[row], key),
            Data::Texts(all) => key::encode_text(all.get(row), key),
        }
    }

    /// Takes one value off the front of a key, as its next row.
    #[inline]
    pub fn push_encoded(&mut self, key: &mut &[u8]) -> Result<()> {
        let bytes = key::decode_bytes(self.data_type, key)?;
        self.states.push(if bytes.is_some() { State::Valid } else { State::Null });
        let word = || bytes.and_then(<[u8]>::first_chunk).copied().unwrap_or_default();
        match &mut self.data {
            Data::Integers(all) => all.push(i64::from_le_bytes(word())),
            Data::Floats(all) => all.push(f64::from_le_bytes(word())),
            Data::Texts(all) => all.push(bytes.unwrap_or_default()),
        }
        Ok(())
    }

    pub fn has_nulls(&self) -> bool {
        // Without an early exit, so that it is vectorised.
        self.states.iter().fold(false, |any, state| any | (*state == State::Null))
    }

    pub fn first_failed(&self) -> Option<usize> {
        self.failure.as_ref()?;
        self.states.iter().position(|state| *state == State::Failed)
    }

    /// Raises the failure of any row.
    pub fn check(&self) -> Result<()> {
        match (self.first_failed(), &self.failure) {
            (Some(_), Some(cause)) => Err(Error::Flawed(crate::Flaw::Value, cause.clone())),
            _ => Ok(()),
        }
    }

    /// These rows, in this order.
    pub fn take(&self, rows: &[u32]) -> Self {
        fn pick<T: Copy>(all: &[T], rows: &[u32]) -> Vec<T> {
            rows.iter().map(|row| all[*row as usize]).collect()
        }
        let data = match &self.data {
            Data::Integers(all) => Data::Integers(pick(all, rows)),
            Data::Floats(all) => Data::Floats(pick(all, rows)),
            Data::Texts(all) => {
                Data::Texts(rows.iter().map(|row| all.get(*row as usize)).collect())
            }
        };
        let states = pick(&self.states, rows);
        Self { data_type: self.data_type, data, states, failure: self.failure.clone() }
    }

    /// Adds the rows of a vector of the same type.
    pub fn append(&mut self, more: Self) {
        match (&mut self.data, &more.data) {
            (Data::Integers(all), Data::Integers(more)) => all.extend(more),
            (Data::Floats(all), Data::Floats(more)) => all.extend(more),
            (Data::Texts(all), Data::Texts(more)) => more.iter().for_each(|text| all.push(text)),
            _ => return,
        }
        self.states.extend(more.states);
        self.failure = self.failure.take().or(more.failure);
    }

    pub fn memory_bytes(&self) -> usize {
        match &self.data {
            Data::Texts(all) => all.bytes.len() + 17 * self.len(),
            _ => 9 * self.len(),
        }
    }
}
