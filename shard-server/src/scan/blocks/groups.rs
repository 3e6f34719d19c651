//! Gives each row the number of its group.
//!
//! Groups are numbered across all segments, in a hash table of their keys' bytes. Where codes
//! decide the key, a segment also has a dense table from codes to groups, so that a key is built
//! once for the segment and not for each row. A row's index into that table is a mixed-radix
//! number, with a digit for its piece of time and one for each column of the key.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use quadrat_core::Result;
use quadrat_core::expr::Vector;
use quadrat_core::key::{KeySet, encode_integer};
use quadrat_service::resources::Reservation;

use super::computed::{Coded, Computed, Entries, Operand, View};
use super::filter::Filter;
use crate::index::{Column, RowIds};

const NO_GROUP: u32 = u32::MAX;
/// A key on a larger dictionary is computed only for the codes that rows turn out to have.
const MAX_TABLE_CODES: u32 = 1 << 16;
/// Use a dense table if it has at most 2 entries for each row, or 4,096 in all.
const DENSE_ENTRIES_PER_ROW: usize = 2;
const SMALL_DENSE_ENTRIES: usize = 1 << 12;
/// With more possible groups than this, some are sure to be rare, and no scan will stop early.
const MAX_WATCHED_GROUPS: usize = 1 << 14;

/// The keys of a scan's groups, by number.
pub struct GroupKeys {
    pub keys: KeySet,
    pub memory: Reservation,
}

/// A scan's keys, prepared for one segment.
pub struct Grouping<'a> {
    view: View<'a>,
    pub keys: Vec<Computed<'a>>,
    dense: Option<DenseTable<'a>>,
}

struct DenseTable<'a> {
    /// The digits of an index, apart from the first, which is the piece of time.
    digits: Vec<Digit<'a>>,
    /// Each entry is a group, or `NO_GROUP` until some row leads to it.
    groups: Vec<AtomicU32>,
    _memory: Reservation,
}

struct Digit<'a> {
    coded: Coded<'a>,
    /// Codes with the same key share a digit. `None` where the code is the digit.
    by_code: Option<Vec<u32>>,
    base: u32,
}

impl<'a> Grouping<'a> {
    pub fn new(view: View<'a>) -> Result<Self> {
        let prepare = |key| Computed::with_tables_up_to(view, key, MAX_TABLE_CODES);
        let keys: Vec<_> = view.context.scan.keys.iter().map(prepare).collect::<Result<_>>()?;
        Ok(Self { view, dense: DenseTable::new(view, &keys)?, keys })
    }

    pub fn may_fail(&self) -> bool {
        self.keys.iter().any(|key| key.may_fail)
    }

    /// Whether all the segment's rows are in one group.
    pub fn is_single(&self) -> bool {
        !self.may_fail() && self.dense.as_ref().is_some_and(|dense| dense.groups.len() == 1)
    }

    /// `pieces` has each row's piece of time, in a scan that has any.
    pub fn assign(&self, rows: RowIds, pieces: Option<Vec<u32>>) -> Result<Vec<u32>> {
        let Some(dense) = &self.dense else { return self.look_up(rows, pieces.as_deref()) };
        let table = &dense.groups[..];
        let group_at = move |index: u32| table[index as usize].load(Relaxed);
        let mut groups = match (&dense.digits[..], &pieces) {
            // With one bare column as the key, a code is an index.
            ([Digit { coded, by_code: None, .. }], None) => coded.codes().collect(rows, group_at),
            _ => dense.indexes_of(rows, pieces.clone()).into_iter().map(group_at).collect(),
        };
        if groups.contains(&NO_GROUP) {
            self.add_missing(dense, rows, pieces, &mut groups)?;
        }
        Ok(groups)
    }

    /// Fills the empty entries of the table that `rows` lead to, and then their `groups`.
    fn add_missing(
        &self,
        dense: &DenseTable,
        rows: RowIds,
        pieces: Option<Vec<u32>>,
        groups: &mut [u32],
    ) -> Result<()> {
        let indexes = dense.indexes_of(rows, pieces.clone());
        // One row is enough for each empty entry, and this drops most of the repeats.
        let mut recent = [NO_GROUP; 256];
        let is_new = |place: &usize| {
            let index = indexes[*place];
            groups[*place] == NO_GROUP
                && std::mem::replace(&mut recent[index as usize % 256], index) != index
        };
        let places: Vec<usize> = (0..rows.len()).filter(is_new).collect();
        let new_rows: Vec<u32> = places.iter().map(|place| rows.get(*place)).collect();
        let new_pieces =
            pieces.map(|all| places.iter().map(|place| all[*place]).collect::<Vec<_>>());
        let found = self.look_up(RowIds::Picked(&new_rows), new_pieces.as_deref())?;
        for (place, group) in places.iter().zip(found) {
            dense.groups[indexes[*place] as usize].store(group, Relaxed);
        }
        let group_at = |index: &u32| dense.groups[*index as usize].load(Relaxed);
        groups.iter_mut().zip(&indexes).for_each(|(group, index)| *group = group_at(index));
        Ok(())
    }

    /// Builds each row's key, and numbers those that are new.
    fn look_up(&self, rows: RowIds, pieces: Option<&[u32]>) -> Result<Vec<u32>> {
        let values: Vec<Vector> =
            self.keys.iter().map(|key| key.evaluate(rows)).collect::<Result<_>>()?;
        let (mut bytes, mut bounds) = (Vec::new(), vec![0]);
        for place in 0..rows.len() {
            if let Some(pieces) = pieces {
                encode_integer(pieces[place].into(), &mut bytes);
            }
            values.iter().for_each(|values| values.encode(place, &mut bytes));
            bounds.push(bytes.len());
        }
        let keys = || bounds.windows(2).map(|ends| &bytes[ends[0]..ends[1]]);
        let shared = &self.view.context.groups;
        // Without a dense table, most keys are already known, and workers can share the lock.
        if self.dense.is_none() {
            let groups = shared.read();
            if let Some(found) = keys().map(|key| groups.keys.find(key)).collect() {
                return Ok(found);
            }
        }
        let groups = &mut *shared.write();
        let found = keys().map(|key| groups.keys.intern(key)).collect();
        groups.memory.grow_to(groups.keys.memory_bytes())?;
        Ok(found)
    }

    /// The indexes of every group that the segment's rows could be in, if they are few.
    pub fn possible_indexes(&self, filter: &Filter, pieces: Vec<u32>) -> Option<Vec<u32>> {
        self.dense.as_ref()?.digits.iter().try_fold(pieces, |indexes, digit| {
            let values = digit.possible_values(filter)?;
            let extend = |index: &u32| {
                let first = index * digit.base;
                values.iter().map(move |value| first + value)
            };
            (indexes.len() * values.len() <= MAX_WATCHED_GROUPS)
                .then(|| indexes.iter().flat_map(extend).collect())
        })
    }

    /// The group at an index, once a row has led there.
    pub fn group_at(&self, index: u32) -> Option<u32> {
        let group = self.dense.as_ref()?.groups[index as usize].load(Relaxed);
        (group != NO_GROUP).then_some(group)
    }

    /// An index's piece of time, and a group of any piece that has the same keys.
    pub fn piece_and_alike(&self, index: u32) -> Option<(u32, u32)> {
        let pieces = self.view.context.piece_numbers as u32;
        let per_piece = self.dense.as_ref()?.groups.len() as u32 / pieces;
        let others = (0..pieces).map(|piece| piece * per_piece + index % per_piece);
        let alike = [index].into_iter().chain(others).find_map(|index| self.group_at(index))?;
        Some((index / per_piece, alike))
    }
}

impl<'a> DenseTable<'a> {
    /// `None` if codes don't decide the keys, or if most entries would stay empty.
    fn new(view: View<'a>, keys: &[Computed<'a>]) -> Result<Option<Self>> {
        let operands = keys.iter().flat_map(|key| &key.operands);
        let Some(digits) = operands.map(Digit::new).collect::<Option<Vec<_>>>() else {
            return Ok(None);
        };
        let pieces = view.context.piece_numbers;
        let count =
            digits.iter().fold(pieces, |count, digit| count.saturating_mul(digit.base as usize));
        if count > SMALL_DENSE_ENTRIES.max(DENSE_ENTRIES_PER_ROW * view.segment.rows()) {
            return Ok(None);
        }
        let memory = view.context.memory.sibling();
        memory.grow(count * size_of::<AtomicU32>())?;
        let groups = (0..count).map(|_| AtomicU32::new(NO_GROUP)).collect();
        Ok(Some(Self { digits, groups, _memory: memory }))
    }

    fn indexes_of(&self, rows: RowIds, pieces: Option<Vec<u32>>) -> Vec<u32> {
        let mut indexes = pieces.unwrap_or_else(|| vec![0; rows.len()]);
        for Digit { coded, by_code, base } in &self.digits {
            let (codes, base) = (coded.codes(), *base);
            match by_code {
                _ if base == 1 => {}
                None => codes.zip(rows, &mut indexes, |code, index| *index = *index * base + code),
                Some(digits) => {
                    codes.zip(rows, &mut indexes, |code, index| {
                        *index = *index * base + digits[code as usize]
                    });
                }
            }
        }
        indexes
    }
}

impl<'a> Digit<'a> {
    fn new(input: &Operand<'a>) -> Option<Self> {
        match input {
            Operand::Column { position, column: Column::Dictionary(dictionary), .. } => {
                let coded = Coded { column: *position, entries: Entries::Values(*dictionary) };
                Some(Self { coded, by_code: None, base: coded.count() })
            }
            Operand::Column { .. } => None,
            Operand::Table(coded, values) => {
                let (mut distinct, mut key, mut digit) = (KeySet::default(), Vec::new(), 0);
                let digit_of = |code: usize| {
                    // Neighbouring cells are mostly in the same bucket.
                    let (numbers, states) = (values.integers(), &values.states);
                    let repeats = (1..numbers.len()).contains(&code)
                        && (numbers[code], states[code]) == (numbers[code - 1], states[code - 1]);
                    if !repeats {
                        key.clear();
                        key.push(states[code] as u8);
                        values.encode(code, &mut key);
                        digit = distinct.intern(&key);
                    }
                    digit
                };
                let by_code = Some((0..values.len()).map(digit_of).collect());
                Some(Self { coded: *coded, by_code, base: distinct.len() as u32 })
            }
        }
    }

    fn possible_values(&self, filter: &Filter) -> Option<Vec<u32>> {
        let count = Some(self.coded.count()).filter(|count| *count <= MAX_TABLE_CODES)?;
        let mut possible = vec![false; self.base as usize];
        for code in 0..count {
            let value = self.by_code.as_ref().map_or(code, |digits| digits[code as usize]) as usize;
            if !possible[value] {
                possible[value] =
                    self.coded.is_used(code) && filter.allows(self.coded.column, code);
            }
        }
        Some((0..self.base).filter(|value| possible[*value as usize]).collect())
    }
}
