//! A subquery's rows inside an expression: keys to find a row by, or one column to pick from.
//!
//! So a join to a small table is a function of the key, which a shard works out once for each
//! entry of its dictionary.

use std::sync::{Arc, OnceLock};

use quadrat_sketch::Hashed;
use serde::{Deserialize, Serialize};

use super::evaluate::RowStates;
use super::vector::{Data, State, Vector};
use crate::key::{self, KeySet};
use crate::{DataType, Error, Result, Value};

/// A scan may name one many times, so its rows travel apart from the expressions, once.
#[derive(Serialize, Deserialize)]
pub struct Lookup {
    /// The hash of its rows.
    id: u64,
    types: Vec<DataType>,
    #[serde(skip)]
    rows: OnceLock<Arc<LookupRows>>,
}

/// Each row as a [key], end to end.
struct LookupRows {
    bytes: Vec<u8>,
    starts: Vec<usize>,
    index: OnceLock<KeySet>,
}

impl PartialEq for Lookup {
    fn eq(&self, other: &Self) -> bool {
        (self.id, &self.types) == (other.id, &other.types)
    }
}

impl std::fmt::Debug for Lookup {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "a lookup of {} rows", self.rows.get().map_or(0, |rows| rows.starts.len() - 1))
    }
}

impl Lookup {
    /// These rows of `columns`. As keys, they must be distinct.
    pub fn of(columns: &[&Vector], rows: &[u32]) -> Self {
        let (mut bytes, mut starts) = (Vec::new(), vec![0]);
        for row in rows {
            columns.iter().for_each(|column| column.encode(*row as usize, &mut bytes));
            starts.push(bytes.len());
        }
        let (id, types) = (Hashed::bytes(&bytes).hash, columns.iter().map(|it| it.data_type));
        let rows = LookupRows { bytes, starts, index: OnceLock::new() };
        Self { id, types: types.collect(), rows: Arc::new(rows).into() }
    }

    pub fn bytes(&self) -> &[u8] {
        self.rows.get().map_or(&[], |rows| &rows.bytes)
    }

    /// Gives one that came over the wire the [bytes](Self::bytes) that came beside it.
    pub fn fill(&self, bytes: Vec<u8>) -> Result<()> {
        let (mut rest, mut starts) = (&bytes[..], vec![0]);
        while !rest.is_empty() && !self.types.is_empty() {
            self.types.iter().try_for_each(|data_type| key::skip(*data_type, &mut rest))?;
            starts.push(bytes.len() - rest.len());
        }
        let rows = LookupRows { bytes, starts, index: OnceLock::new() };
        self.rows.set(rows.into()).map_err(|_| Error::Internal("a lookup came twice".into()))
    }

    /// The same for one that equals `filled`.
    pub fn share(&self, filled: &Self) {
        filled.rows.get().into_iter().for_each(|rows| _ = self.rows.set(rows.clone()));
    }

    pub(super) fn find(&self, keys: &[Vector], out: &mut RowStates) -> Option<Data> {
        let rows = self.rows.get()?;
        let index = rows.index.get_or_init(|| {
            let mut index = KeySet::default();
            index.reserve(rows.starts.len(), rows.bytes.len());
            rows.starts.windows(2).for_each(|row| _ = index.intern(&rows.bytes[row[0]..row[1]]));
            index
        });
        let mut key = Vec::new();
        let position = |row: usize| {
            key.clear();
            keys.iter().for_each(|part| part.encode(row, &mut key));
            let found = index.find(&key).map(i64::from);
            found.unwrap_or_else(|| {
                out.set_null(row);
                0
            })
        };
        Some(Data::Integers((0..keys.first().map_or(1, Vector::len)).map(position).collect()))
    }

    pub(super) fn pick(&self, positions: &Vector, out: &mut RowStates) -> Option<Data> {
        let (rows, data_type) = (self.rows.get()?, *self.types.first()?);
        let value = |(position, state): (&i64, &State)| match state {
            State::Valid => {
                let start = *rows.starts.get(usize::try_from(*position).ok()?)?;
                key::decode(data_type, &mut &rows.bytes[start..]).ok()
            }
            _ => Some(Value::Null),
        };
        let values = positions.integers().iter().zip(&positions.states).map(value);
        let values = Vector::from_values(data_type, &values.collect::<Option<Vec<_>>>()?);
        out.inherit(&values);
        Some(values.data)
    }
}
