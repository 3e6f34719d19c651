//! Gives each row the number of its group.
//!
//! Groups are numbered across all segments, by the bytes of their keys. Where codes decide the
//! key, a row's codes together pick a *seat* that remembers the number, so a key is built once per
//! segment rather than once per row.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use quadrat_core::Result;
use quadrat_core::expr::Vector;
use quadrat_core::key::{KeySet, encode_integer};

use super::Charge;
use super::computed::{Coded, Computed, Entries, Input, View};
use super::filter::Filter;
use crate::index::{Column, Rows};

const NO_GROUP: u32 = u32::MAX;
/// A key on a larger dictionary is computed only for the codes that rows turn out to have.
const MAX_TABLE_CODES: u32 = 1 << 16;
/// Seats are worth setting out up to this many a row, or this many anyway.
const SEATS_PER_ROW: usize = 2;
const FREE_SEATS: usize = 1 << 12;
/// With more possible groups than this, some are sure to be rare, and no scan will stop early.
const MAX_WATCHED_GROUPS: usize = 1 << 14;

/// The keys of a scan's groups, by number.
#[derive(Default)]
pub struct Groups {
    pub keys: KeySet,
    pub charged_bytes: usize,
}

/// A scan's keys, prepared for one segment.
pub struct Grouping<'a> {
    view: View<'a>,
    pub keys: Vec<Computed<'a>>,
    seating: Option<Seating<'a>>,
}

struct Seating<'a> {
    /// The digits of a seat's number, after the piece of time, which is its first.
    digits: Vec<Digit<'a>>,
    seats: Vec<AtomicU32>,
    _charge: Charge<'a>,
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
        let keys: Vec<_> = view.query.scan.keys.iter().map(prepare).collect::<Result<_>>()?;
        Ok(Self { view, seating: Seating::new(view, &keys)?, keys })
    }

    pub fn may_fail(&self) -> bool {
        self.keys.iter().any(|key| key.may_fail)
    }

    /// Whether all the segment's rows are in one group.
    pub fn is_single(&self) -> bool {
        !self.may_fail() && self.seating.as_ref().is_some_and(|seating| seating.seats.len() == 1)
    }

    /// `pieces` has each row's piece of time, in a scan that has any.
    pub fn assign(&self, rows: Rows, pieces: Option<Vec<u32>>) -> Result<Vec<u32>> {
        let Some(seating) = &self.seating else { return self.look_up(rows, pieces.as_deref()) };
        let all_seats = &seating.seats[..];
        let occupant = move |seat: u32| all_seats[seat as usize].load(Relaxed);
        let mut groups = match (&seating.digits[..], &pieces) {
            // With one bare column as the key, a code is a seat.
            ([Digit { coded, by_code: None, .. }], None) => coded.codes().collect(rows, occupant),
            _ => seating.seats_of(rows, pieces.clone()).into_iter().map(occupant).collect(),
        };
        if !groups.contains(&NO_GROUP) {
            return Ok(groups);
        }
        let seats = seating.seats_of(rows, pieces.clone());

        // One row is enough for each empty seat, and this drops most of the repeats.
        let mut recent = [NO_GROUP; 256];
        let is_new = |place: &usize| {
            let seat = seats[*place];
            groups[*place] == NO_GROUP
                && std::mem::replace(&mut recent[seat as usize % 256], seat) != seat
        };
        let places: Vec<usize> = (0..rows.len()).filter(is_new).collect();
        let new_rows: Vec<u32> = places.iter().map(|place| rows.get(*place)).collect();
        let new_pieces =
            pieces.map(|all| places.iter().map(|place| all[*place]).collect::<Vec<_>>());
        let found = self.look_up(Rows::Picked(&new_rows), new_pieces.as_deref())?;
        for (place, group) in places.iter().zip(found) {
            seating.seats[seats[*place] as usize].store(group, Relaxed);
        }
        groups.iter_mut().zip(&seats).for_each(|(group, seat)| *group = occupant(*seat));
        Ok(groups)
    }

    /// Builds each row's key, and numbers those that are new.
    fn look_up(&self, rows: Rows, pieces: Option<&[u32]>) -> Result<Vec<u32>> {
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
        let shared = &self.view.query.groups;
        // Unseated rows mostly find their groups, and can do that side by side.
        if self.seating.is_none() {
            let groups = shared.read();
            if let Some(found) = keys().map(|key| groups.keys.find(key)).collect() {
                return Ok(found);
            }
        }
        let groups = &mut *shared.write();
        let found = keys().map(|key| groups.keys.intern(key)).collect();
        self.view.query.memory.grow(groups.keys.memory_bytes() - groups.charged_bytes)?;
        groups.charged_bytes = groups.keys.memory_bytes();
        Ok(found)
    }

    /// The seats of every group that the segment's rows could be in, if they are few.
    pub fn possible_seats(&self, filter: &Filter, pieces: Vec<u32>) -> Option<Vec<u32>> {
        self.seating.as_ref()?.digits.iter().try_fold(pieces, |seats, digit| {
            let values = digit.possible_values(filter)?;
            let extend = |seat: &u32| {
                let first = seat * digit.base;
                values.iter().map(move |value| first + value)
            };
            (seats.len() * values.len() <= MAX_WATCHED_GROUPS)
                .then(|| seats.iter().flat_map(extend).collect())
        })
    }

    /// The group in a seat, once a row has taken it.
    pub fn occupant(&self, seat: u32) -> Option<u32> {
        let group = self.seating.as_ref()?.seats[seat as usize].load(Relaxed);
        (group != NO_GROUP).then_some(group)
    }

    /// A seat's piece of time, and a group of any piece that has the same keys.
    pub fn piece_and_alike(&self, seat: u32) -> Option<(u32, u32)> {
        let pieces = self.view.query.piece_numbers as u32;
        let per_piece = self.seating.as_ref()?.seats.len() as u32 / pieces;
        let others = (0..pieces).map(|piece| piece * per_piece + seat % per_piece);
        let alike = [seat].into_iter().chain(others).find_map(|seat| self.occupant(seat))?;
        Some((seat / per_piece, alike))
    }
}

impl<'a> Seating<'a> {
    /// `None` if codes don't decide the keys, or if most seats would stay empty.
    fn new(view: View<'a>, keys: &[Computed<'a>]) -> Result<Option<Self>> {
        let inputs = keys.iter().flat_map(|key| &key.inputs);
        let Some(digits) = inputs.map(Digit::new).collect::<Option<Vec<_>>>() else {
            return Ok(None);
        };
        let pieces = view.query.piece_numbers;
        let count =
            digits.iter().fold(pieces, |count, digit| count.saturating_mul(digit.base as usize));
        if count > FREE_SEATS.max(SEATS_PER_ROW * view.segment.rows()) {
            return Ok(None);
        }
        let mut charge = Charge::new(view.query.memory);
        charge.add(count * size_of::<AtomicU32>())?;
        let seats = (0..count).map(|_| AtomicU32::new(NO_GROUP)).collect();
        Ok(Some(Self { digits, seats, _charge: charge }))
    }

    fn seats_of(&self, rows: Rows, pieces: Option<Vec<u32>>) -> Vec<u32> {
        let mut seats = pieces.unwrap_or_else(|| vec![0; rows.len()]);
        for Digit { coded, by_code, base } in &self.digits {
            let (codes, base) = (coded.codes(), *base);
            match by_code {
                _ if base == 1 => {}
                None => codes.zip(rows, &mut seats, |code, seat| *seat = *seat * base + code),
                Some(digits) => {
                    codes.zip(rows, &mut seats, |code, seat| {
                        *seat = *seat * base + digits[code as usize]
                    });
                }
            }
        }
        seats
    }
}

impl<'a> Digit<'a> {
    fn new(input: &Input<'a>) -> Option<Self> {
        match input {
            Input::Column { position, column: Column::Dictionary(dictionary), .. } => {
                let coded = Coded { column: *position, entries: Entries::Values(*dictionary) };
                Some(Self { coded, by_code: None, base: coded.count() })
            }
            Input::Column { .. } => None,
            Input::Table(coded, values) => {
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
