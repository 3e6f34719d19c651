//! A subquery's rows inside an expression: keys to find a row by, or one column to pick from.
//!
//! So a join to a small table is a function of the key, which a shard works out once for each
//! entry of its dictionary. Keys are in the order of their hashes, as those entries are. A shard
//! thus builds no hash table, and reads the keys from first to last.

use std::sync::{Arc, OnceLock};

use quadrat_sketch::{HASH_END, Hashed, sort_by_hash};
use serde::{Deserialize, Serialize};

use super::evaluate::RowStates;
use super::vector::{Data, State, Vector};
use super::{text, wire};
use crate::key::canonical;
use crate::{DataType, Error, Result};

/// A scan may name one many times, so its rows travel apart from the expressions, once.
#[derive(Serialize, Deserialize)]
pub struct Lookup {
    /// The hash of its rows.
    id: u64,
    types: Vec<DataType>,
    count: usize,
    #[serde(skip)]
    rows: OnceLock<Arc<Rows>>,
}

struct Rows {
    columns: Vec<Vector>,
    bytes: Vec<u8>,
    directory: OnceLock<Directory>,
}

enum Directory {
    /// For each of some equal spans of the hashes, the first key that is in it or later.
    ByHash(Vec<u32>),
    /// For one key of integers that lie close together, as ids mostly do: the row of each from the
    /// least on, or `NO_ROW`. That spares hashing them.
    ByValue(i64, Vec<u32>),
}

const NO_ROW: u32 = u32::MAX;

impl Directory {
    /// Either kind has at most two entries for each key.
    fn of(keys: &[&Vector], count: usize) -> Self {
        if let [Vector { data: Data::Integers(values), .. }] = keys
            && let Some((&least, &greatest)) = values.iter().min().zip(values.iter().max())
            && greatest.abs_diff(least) < 2 * count as u64
        {
            let mut rows = vec![NO_ROW; greatest.abs_diff(least) as usize + 1];
            (0..).zip(values).for_each(|(row, value)| rows[value.abs_diff(least) as usize] = row);
            return Self::ByValue(least, rows);
        }
        let spans = count.next_power_of_two();
        let mut firsts = vec![0; spans + 1];
        (0..count).for_each(|row| firsts[span_of(hash_of(keys, row), spans) + 1] += 1);
        (0..spans).for_each(|span| firsts[span + 1] += firsts[span]);
        Self::ByHash(firsts)
    }
}

fn span_of(hash: u64, spans: usize) -> usize {
    (hash >> (HASH_END.ilog2() - spans.ilog2())) as usize
}

impl PartialEq for Lookup {
    fn eq(&self, other: &Self) -> bool {
        (self.id, &self.types, self.count) == (other.id, &other.types, other.count)
    }
}

impl std::fmt::Debug for Lookup {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "a lookup of {} rows", self.count)
    }
}

impl Lookup {
    /// Of `rows`, one with each key that has no NULL, in the order that keys must have. Also gives one
    /// that repeats a key.
    pub fn distinct_keys(
        keys: &[&Vector],
        rows: impl Iterator<Item = u32>,
    ) -> (Vec<u32>, Option<u32>) {
        let is_whole = |row: &u32| keys.iter().all(|key| key.states[*row as usize] == State::Valid);
        let mut hashed =
            Vec::from_iter(rows.filter(is_whole).map(|row| (hash_of(keys, row as usize), row)));
        let mut spare = hashed.clone();
        sort_by_hash(&mut hashed, &mut spare, |it| it.0);
        let (mut distinct, mut repeat) = (Vec::<u32>::with_capacity(hashed.len()), None);
        for alike in hashed.chunk_by(|left, right| left.0 == right.0) {
            // Two keys seldom share a hash, but they can.
            let first = distinct.len();
            for &(_, row) in alike {
                match distinct[first..]
                    .iter()
                    .any(|it| is_same(keys, *it as usize, keys, row as usize))
                {
                    true => _ = repeat.get_or_insert(row),
                    false => distinct.push(row),
                }
            }
        }
        (distinct, repeat)
    }

    /// These rows of `columns`. For keys, they are those of [`Self::distinct_keys`].
    pub fn of(columns: &[&Vector], rows: &[u32]) -> Self {
        let (columns, mut bytes) =
            (Vec::from_iter(columns.iter().map(|it| it.take(rows))), Vec::new());
        columns.iter().for_each(|column| wire::write(column, &mut bytes));
        let (id, types) =
            (Hashed::bytes(&bytes).hash, columns.iter().map(|it| it.data_type).collect());
        let whole = Rows { columns, bytes, directory: OnceLock::new() };
        Self { id, types, count: rows.len(), rows: Arc::new(whole).into() }
    }

    pub fn count(&self) -> usize {
        self.count
    }

    pub fn bytes(&self) -> &[u8] {
        self.rows.get().map_or(&[], |rows| &rows.bytes)
    }

    /// What it takes on a shard, apart from its text.
    pub fn memory_bytes(&self) -> usize {
        self.count.saturating_mul(8 + 17 * self.types.len())
    }

    /// Gives one that came over the wire the [bytes](Self::bytes) that came beside it.
    pub fn fill(&self, mut bytes: &[u8]) -> Result<()> {
        let columns =
            self.types.iter().map(|data_type| wire::read(*data_type, self.count, &mut bytes));
        let rows = Rows {
            columns: columns.collect::<Result<_>>()?,
            bytes: Vec::new(),
            directory: OnceLock::new(),
        };
        self.rows.set(rows.into()).map_err(|_| Error::Internal("a lookup came twice".into()))
    }

    /// The same for one that equals `filled`.
    pub fn share(&self, filled: &Self) {
        filled.rows.get().into_iter().for_each(|rows| _ = self.rows.set(rows.clone()));
    }

    pub(super) fn find(&self, sought: &[Vector], out: &mut RowStates) -> Option<Data> {
        let rows = self.rows.get()?;
        let (keys, sought) = (&Vec::from_iter(&rows.columns)[..], &Vec::from_iter(sought)[..]);
        let found = match rows.directory.get_or_init(|| Directory::of(keys, self.count)) {
            Directory::ByValue(least, rows) => {
                let Data::Integers(values) = &sought.first()?.data else { return None };
                let row = |value: &i64| rows.get(value.wrapping_sub(*least) as usize).copied();
                Vec::from_iter(values.iter().map(|value| row(value).unwrap_or(NO_ROW)))
            }
            Directory::ByHash(firsts) => Vec::from_iter((0..sought.first()?.len()).map(|row| {
                let span = span_of(hash_of(sought, row), firsts.len() - 1);
                let mut candidates = firsts[span]..firsts[span + 1];
                candidates.find(|at| is_same(keys, *at as usize, sought, row)).unwrap_or(NO_ROW)
            })),
        };
        for (state, row) in out.states.iter_mut().zip(&found) {
            *state = (*state).max(if *row == NO_ROW { State::Null } else { State::Valid });
        }
        Some(Data::Integers(found.into_iter().map(i64::from).collect()))
    }

    pub(super) fn pick(&self, positions: &Vector, out: &mut RowStates) -> Option<Data> {
        let values = self.rows.get()?.columns.first()?;
        let Some(last) = values.len().checked_sub(1) else {
            return Some(
                Vector::repeat(values.data_type, &crate::Value::Null, positions.len()).data,
            );
        };
        // A row that is NULL may hold any position.
        let rows = positions.integers().iter().map(|position| last.min(*position as usize) as u32);
        let rows = Vec::from_iter(rows);
        if let Data::Texts(texts) = &values.data
            && text::is_too_much(rows.iter().map(|row| texts.get(*row as usize).len()).sum())
        {
            return Some(text::too_long("a lookup", out));
        }
        let picked = values.take(&rows);
        out.inherit(&picked);
        Some(picked.data)
    }
}

#[inline]
fn hash_of(key: &[&Vector], row: usize) -> u64 {
    match key {
        [only] => only.hashed(row).hash,
        _ => key
            .iter()
            .fold(0, |hash, part| Hashed::integer((hash ^ part.hashed(row).hash) as i64).hash),
    }
}

#[inline]
fn is_same(left: &[&Vector], left_row: usize, right: &[&Vector], right_row: usize) -> bool {
    left.iter().zip(right).all(|(left, right)| match (&left.data, &right.data) {
        (Data::Integers(left), Data::Integers(right)) => left[left_row] == right[right_row],
        (Data::Texts(left), Data::Texts(right)) => left.get(left_row) == right.get(right_row),
        (Data::Floats(left), Data::Floats(right)) => {
            canonical(left[left_row]).to_bits() == canonical(right[right_row]).to_bits()
        }
        _ => false,
    })
}
