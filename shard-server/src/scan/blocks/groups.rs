//! Gives each row the number of its group, in one of three ways.
//!
//! - [By code](super::by_code), which needs neither keys nor a lock.
//! - By a dense table from codes to groups, so that a key is built once for the segment and not for
//!   each row. A row's index into it is a mixed-radix number, with a digit for its piece of time and
//!   one for each column of the key.
//! - By each row's key, in the hash table that all segments share.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, fence};

use quadrat_core::expr::{Data, Expr, Function, Node, Vector};
use quadrat_core::key::{KeySet, encode_integer};
use quadrat_core::{DataType, Result};
use quadrat_service::resources::Reservation;

use super::computed::{Computed, Operand};
use super::filter::Filter;
use super::stretches::Stretches;
use super::table::Places;
use super::view::{Coded, Entries, View};
use crate::index::{Dictionary, RowIds};
use quadrat_simd::{vectorised, zip_unrolled};

const NO_GROUP: u32 = u32::MAX;
/// A key on a larger dictionary is computed only for the codes that rows turn out to have.
const MAX_TABLE_CODES: usize = 1 << 16;
/// Use a dense table if it has at most 2 entries for each row, or 4,096 in all.
const DENSE_ENTRIES_PER_ROW: usize = 2;
const SMALL_DENSE_ENTRIES: usize = 1 << 12;
/// With more possible groups than this, some are sure to be rare, and no scan will stop early.
const MAX_WATCHED_GROUPS: usize = 1 << 14;
/// A block's keys count against the memory budget only if their text is longer than this.
const UNCOUNTED_KEY_BYTES: usize = 1 << 20;

/// A scan's keys, prepared for one segment.
pub struct Grouping<'a> {
    view: View<'a>,
    pub keys: Vec<Computed<'a>>,
    /// The digits of an index, apart from the first, which is the piece of time. `None` if codes
    /// don't decide the keys.
    digits: Option<Vec<Digit<'a>>>,
    numbering: Numbering<'a>,
    memory: Reservation,
}

enum Numbering<'a> {
    /// The group of each code, unless it is the code itself.
    ByCode(Dictionary<'a>, Option<Vec<u32>>),
    /// Each entry is a group, or `NO_GROUP` until some row leads to it.
    Dense(Vec<AtomicU32>),
    ByKey,
}

struct Digit<'a> {
    coded: Coded<'a>,
    /// Codes with the same key share a digit. `None` where it is the code, counted from the first in use.
    by_code: Option<Vec<u32>>,
    /// Where the key changes within a cell, a row's stretch of time stands for its code in `by_code`.
    stretches: Option<Arc<Stretches<'a>>>,
    base: u32,
}

impl<'a> Grouping<'a> {
    pub fn new(view: View<'a>) -> Result<Self> {
        let prepare = |key| Computed::with_tables_up_to(view, key, max_table_codes(key));
        let keys: Vec<_> = view.context.scan.keys.iter().map(prepare).collect::<Result<_>>()?;
        let operands = keys.iter().flat_map(|key| &key.operands);
        let digits: Option<Vec<_>> = operands.map(|operand| Digit::new(view, operand)).collect();
        let memory = view.context.memory.sibling();
        let tables = digits.iter().flatten().filter_map(|digit| digit.by_code.as_deref());
        memory.grow(tables.map(size_of_val).sum())?;
        Ok(Self { view, keys, digits, numbering: Numbering::ByKey, memory })
    }

    pub fn go_by_code(&mut self, dictionary: Dictionary<'a>, groups: Option<Vec<u32>>) {
        self.numbering = Numbering::ByCode(dictionary, groups);
    }

    /// Takes a dense table, unless most of its entries would stay empty.
    pub fn try_dense_table(&mut self) -> Result<()> {
        let count = self.combinations();
        if count <= SMALL_DENSE_ENTRIES.max(DENSE_ENTRIES_PER_ROW * self.view.rows) {
            self.memory.grow(count * size_of::<AtomicU32>())?;
            self.numbering = Numbering::Dense((0..count).map(|_| NO_GROUP.into()).collect());
        }
        Ok(())
    }

    /// How many indexes there are.
    pub fn combinations(&self) -> usize {
        let Some(digits) = &self.digits else { return usize::MAX };
        let pieces = self.view.context.piece_numbers;
        digits.iter().fold(pieces, |count, digit| count.saturating_mul(digit.base as usize))
    }

    pub fn may_fail(&self) -> bool {
        self.keys.iter().any(|key| key.may_fail)
    }

    /// Whether all the segment's rows are in one group.
    pub fn is_single(&self) -> bool {
        !self.may_fail() && self.combinations() == 1
    }

    /// Fills `groups`, which at first has each row's piece of time in a scan that has any.
    pub fn assign(&self, rows: RowIds, groups: &mut [u32], spare: &mut [u32]) -> Result<()> {
        let has_pieces = self.view.context.pieces.is_some();
        let table = match &self.numbering {
            Numbering::ByCode(dictionary, None) => {
                dictionary.codes.read(rows, groups);
                return Ok(());
            }
            Numbering::ByCode(dictionary, Some(by_code)) => {
                let by_code = &by_code[..];
                dictionary
                    .codes
                    .zip(rows, groups, move |code, group| *group = by_code[code as usize]);
                return Ok(());
            }
            Numbering::ByKey => {
                spare.copy_from_slice(groups);
                return self.look_up(rows, has_pieces.then_some(spare), groups);
            }
            Numbering::Dense(table) => &table[..],
        };
        let indexes = spare;
        let mut digits = self.digits.iter().flatten().filter(|digit| digit.base > 1);
        match digits.by_ref().take(usize::from(!has_pieces)).next() {
            Some(first) => first.write(rows, indexes),
            None if has_pieces => indexes.copy_from_slice(groups),
            None => indexes.fill(0),
        }
        digits.for_each(|digit| digit.append_to(rows, indexes));
        let group_at = move |index: u32| table[index as usize].load(Relaxed);
        let is_whole = match table {
            [_] => {
                groups.fill(group_at(0));
                groups[0] != NO_GROUP
            }
            _ => vectorised!({
                zip_unrolled(indexes, groups, move |index, group| *group = group_at(index));
                groups.iter().fold(0, |greatest, group| greatest.max(*group)) != NO_GROUP
            }),
        };
        if !is_whole {
            self.add_missing(table, rows, indexes, groups)?;
        }
        // Whoever numbered these groups had raised the count of groups first.
        fence(Acquire);
        Ok(())
    }

    /// Fills the empty entries of the table that `rows` lead to, and then their `groups`.
    #[cold]
    fn add_missing(
        &self,
        table: &[AtomicU32],
        rows: RowIds,
        indexes: &[u32],
        groups: &mut [u32],
    ) -> Result<()> {
        // One row is enough for each empty entry, and this drops most of the repeats.
        let mut recent = [NO_GROUP; 256];
        let is_new = |place: &usize| {
            let index = indexes[*place];
            groups[*place] == NO_GROUP
                && std::mem::replace(&mut recent[index as usize % 256], index) != index
        };
        let places: Vec<usize> = (0..rows.len()).filter(is_new).collect();
        let new_rows: Vec<u32> = places.iter().map(|place| rows.get(*place)).collect();
        let per_piece = (table.len() / self.view.context.piece_numbers) as u32;
        let pieces: Vec<u32> = places.iter().map(|place| indexes[*place] / per_piece).collect();
        let mut found = vec![0; places.len()];
        self.look_up(
            RowIds::Picked(&new_rows),
            self.view.context.pieces.as_ref().map(|_| &pieces[..]),
            &mut found,
        )?;
        for (place, group) in places.iter().zip(found) {
            table[indexes[*place] as usize].store(group, Release);
        }
        let each = groups.iter_mut().zip(indexes);
        each.for_each(|(group, index)| *group = table[*index as usize].load(Relaxed));
        Ok(())
    }

    fn look_up(&self, rows: RowIds, pieces: Option<&[u32]>, groups: &mut [u32]) -> Result<()> {
        let keys = RowKeys::of(&self.keys, rows, pieces)?;
        self.view.context.number(|place| keys.get(place), groups)
    }

    /// The indexes of every group that the segment's rows could be in, if they are few.
    pub fn possible_indexes(&self, filter: &Filter, pieces: Vec<u32>) -> Option<Vec<u32>> {
        let digits =
            self.digits.as_ref().filter(|_| !matches!(self.numbering, Numbering::ByKey))?;
        digits.iter().try_fold(pieces, |indexes, digit| {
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
        match &self.numbering {
            Numbering::ByCode(_, groups) => {
                Some(groups.as_ref().map_or(index, |it| it[index as usize]))
            }
            Numbering::Dense(table) => {
                Some(table[index as usize].load(Acquire)).filter(|it| *it != NO_GROUP)
            }
            Numbering::ByKey => None,
        }
    }

    /// An index's piece of time, and a group of any piece that has the same keys.
    pub fn piece_and_alike(&self, index: u32) -> Option<(u32, u32)> {
        let pieces = self.view.context.piece_numbers as u32;
        let per_piece = self.combinations() as u32 / pieces;
        let others = (0..pieces).map(|piece| piece * per_piece + index % per_piece);
        let alike = [index].into_iter().chain(others).find_map(|index| self.group_at(index))?;
        Some((index / per_piece, alike))
    }
}

/// A lookup's column is cheap to pick and mostly has few values. With a table, the scan knows all of
/// its groups, and can stop early.
fn max_table_codes(key: &Expr) -> usize {
    match key.node {
        Node::Call(Function::Pick(_), _) if key.data_type != DataType::Text => usize::MAX,
        _ => MAX_TABLE_CODES,
    }
}

/// The keys of some rows, as bytes.
pub struct RowKeys {
    bytes: Vec<u8>,
    bounds: Vec<usize>,
    _memory: Option<Reservation>,
}

impl RowKeys {
    pub fn of(keys: &[Computed], rows: RowIds, pieces: Option<&[u32]>) -> Result<Self> {
        let values: Vec<Vector> =
            keys.iter().map(|key| key.evaluate(rows)).collect::<Result<_>>()?;
        // Rows may share one long text, and here each gets its own copy.
        let text_bytes = |values: &Vector| match &values.data {
            Data::Texts(texts) => texts.iter().map(<[u8]>::len).sum(),
            _ => 0,
        };
        let text_bytes: usize = values.iter().map(text_bytes).sum();
        let memory = keys
            .first()
            .filter(|_| text_bytes > UNCOUNTED_KEY_BYTES)
            .map(Computed::new_reservation);
        // The list doubles as it grows.
        memory.iter().try_for_each(|it| it.grow(2 * text_bytes))?;
        let (mut bytes, mut bounds) = (Vec::new(), Vec::with_capacity(rows.len() + 1));
        bounds.push(0);
        for place in 0..rows.len() {
            if let Some(pieces) = pieces {
                encode_integer(pieces[place].into(), &mut bytes);
            }
            values.iter().for_each(|values| values.encode(place, &mut bytes));
            bounds.push(bytes.len());
        }
        Ok(Self { bytes, bounds, _memory: memory })
    }

    #[inline]
    pub fn get(&self, place: usize) -> &[u8] {
        &self.bytes[self.bounds[place]..self.bounds[place + 1]]
    }
}

impl<'a> Digit<'a> {
    fn new(view: View<'a>, input: &Operand<'a>) -> Option<Self> {
        let table = match input {
            Operand::Table(table) => table,
            Operand::Column { position, .. } => {
                let is_exact =
                    |it: &Coded| !matches!(it.entries, Entries::Cells(times) if times.width > 1);
                let coded = view.codes_of(*position).filter(is_exact)?;
                let base = coded.used().len() as u32;
                return Some(Self { coded, by_code: None, stretches: None, base });
            }
        };
        let (values, mut distinct, mut key) = (&table.values, KeySet::default(), Vec::new());
        // A bucket repeats from cell to cell, and a lookup's labels are a few small numbers.
        let (numbers, mut recent) = (values.integers(), [None; 256]);
        let digit_of = |place: usize| {
            let value = numbers.get(place).map(|number| (*number, values.states[place]));
            let known = &mut recent[value.map_or(0, |(number, _)| number as usize % 256)];
            if let Some((other, digit)) = *known
                && value == Some(other)
            {
                return digit;
            }
            key.clear();
            key.push(values.states[place] as u8);
            values.encode(place, &mut key);
            let digit = distinct.intern(&key);
            *known = value.map(|value| (value, digit));
            digit
        };
        let digits = Vec::from_iter((0..values.len()).map(digit_of));
        let (by_code, stretches) = match &table.places {
            Places::Codes => (digits, None),
            Places::ByCode(places) => {
                (places.iter().map(|it| digits[*it as usize]).collect(), None)
            }
            Places::ByTime(stretches) => (digits, Some(stretches.clone())),
        };
        let base = distinct.len() as u32;
        Some(Self { coded: table.coded, by_code: Some(by_code), stretches, base })
    }

    fn write(&self, rows: RowIds, indexes: &mut [u32]) {
        let (codes, first) = (self.coded.codes(), self.coded.used().start);
        match self.by_code.as_deref() {
            None => codes
                .read(rows, indexes)
                .iter_mut()
                .filter(|_| first > 0)
                .for_each(|code| *code -= first),
            Some(_) if self.stretches.is_some() => {
                indexes.fill(0);
                self.append_to(rows, indexes);
            }
            Some(digits) => {
                codes.zip(rows, indexes, move |code, index| *index = digits[code as usize])
            }
        }
    }

    fn append_to(&self, rows: RowIds, indexes: &mut [u32]) {
        let (codes, base, first) = (self.coded.codes(), self.base, self.coded.used().start);
        match (self.by_code.as_deref(), &self.stretches) {
            (None, _) => {
                codes.zip(rows, indexes, move |code, index| *index = *index * base + (code - first))
            }
            (Some(digits), Some(stretches)) => {
                let each = indexes.iter_mut().zip(stretches.of_rows(rows));
                each.for_each(|(index, stretch)| *index = *index * base + digits[stretch as usize]);
            }
            (Some(digits), None) => codes.zip(rows, indexes, move |code, index| {
                *index = *index * base + digits[code as usize]
            }),
        }
    }

    fn possible_values(&self, filter: &Filter) -> Option<Vec<u32>> {
        let codes = (self.base as usize <= MAX_TABLE_CODES).then(|| self.coded.used())?;
        let mut possible = vec![false; self.base as usize];
        for code in codes.clone() {
            let own = code as usize..code as usize + 1;
            for place in self.stretches.as_ref().map_or(own, |it| it.of_cell(code)) {
                let value =
                    self.by_code.as_ref().map_or(code - codes.start, |it| it[place]) as usize;
                if !possible[value] {
                    possible[value] = filter.allows(self.coded.column, code);
                }
            }
        }
        Some((0..self.base).filter(|value| possible[*value as usize]).collect())
    }
}
