//! Which piece of time each row is in.
//!
//! Periods that overlap are cut at each other's ends into *pieces*, which don't. Otherwise, as
//! with offsets by whole buckets, the pieces are the periods.

use std::ops::Range;

use itertools::Itertools;
use quadrat_core::Result;
use quadrat_core::expr::{State, Vector};
use quadrat_service::resources::Reservation;

use super::computed::View;
use super::select::Selection;
use crate::index::{Cells, Codes, Column, Plain};

const NO_PIECE: u32 = u32::MAX;
/// Marks a cell in which a piece starts or ends, so that each row's exact time must be read.
const SPLIT_CELL: u32 = u32::MAX - 1;

/// Spans of time that don't overlap, ascending, each with the number that starts its groups' keys.
pub struct Pieces {
    list: Vec<(Range<i64>, u32)>,
    /// Where periods overlap: the pieces of each, and its position in the scan's list.
    pub windows: Option<Vec<(Range<u32>, u32)>>,
}

impl Pieces {
    pub fn of(periods: &[Range<i64>]) -> Self {
        let mut periods: Vec<_> = periods.iter().cloned().zip(0..).collect();
        periods.retain(|(period, _)| !period.is_empty());
        periods.sort_by_key(|(period, _)| period.start);
        if periods.windows(2).all(|pair| pair[0].0.end <= pair[1].0.start) {
            return Self { list: periods, windows: None };
        }
        let ends = periods.iter().flat_map(|(period, _)| [period.start, period.end]);
        let ends: Vec<i64> = ends.sorted_unstable().dedup().collect();
        let piece_from = |time: i64| ends.partition_point(|end| *end < time) as u32;
        let (mut list, mut windows, mut covered) = (Vec::new(), Vec::new(), 0);
        for (period, position) in periods {
            let pieces = piece_from(period.start)..piece_from(period.end);
            let new = covered.max(pieces.start)..pieces.end;
            list.extend(new.map(|piece| (ends[piece as usize]..ends[piece as usize + 1], piece)));
            covered = covered.max(pieces.end);
            windows.push((pieces, position));
        }
        Self { list, windows: Some(windows) }
    }

    /// Every piece's number is below this.
    pub fn numbers(&self) -> usize {
        self.list.iter().map(|(_, number)| *number as usize + 1).max().unwrap_or(0)
    }

    fn piece_of(&self, time: i64) -> u32 {
        let next = self.list.get(self.list.partition_point(|(piece, _)| piece.end <= time));
        next.filter(|(piece, _)| piece.contains(&time)).map_or(NO_PIECE, |(_, number)| *number)
    }

    /// The piece of each of `times`, and the distinct pieces among those.
    fn of_times(&self, times: &Vector) -> (Vec<u32>, Vec<u32>) {
        let piece = |(time, state): (&i64, &State)| match state {
            State::Valid => self.piece_of(*time),
            _ => NO_PIECE,
        };
        let by_code: Vec<u32> = times.integers().iter().zip(&times.states).map(piece).collect();
        let found = by_code.iter().copied().filter(|it| *it != NO_PIECE).sorted_unstable();
        (by_code, found.dedup().collect())
    }

    /// The piece of each cell, and the pieces that touch a cell with rows.
    fn of_cells(&self, cells: &Cells) -> (Vec<u32>, Vec<u32>) {
        let (mut by_code, mut possible) = (vec![NO_PIECE; cells.occupied.len()], Vec::new());
        let indexes = |codes: Range<u32>| codes.start as usize..codes.end.max(codes.start) as usize;
        for (piece, number) in self.overlapping(cells.span()) {
            let touching = indexes(cells.touching(piece));
            by_code[touching.clone()].fill(SPLIT_CELL);
            by_code[indexes(cells.within(piece))].fill(*number);
            if cells.occupied[touching].contains(&1) {
                possible.push(*number);
            }
        }
        (by_code, possible)
    }

    fn overlapping(&self, times: Range<i64>) -> &[(Range<i64>, u32)] {
        let later = &self.list[self.list.partition_point(|(piece, _)| piece.end <= times.start)..];
        &later[..later.partition_point(|(piece, _)| piece.start < times.end)]
    }
}

/// The pieces, prepared for one segment.
pub struct PieceFinder<'a> {
    pieces: &'a Pieces,
    codes: Codes<'a>,
    /// The rows' exact times, where codes are cells.
    words: &'a [i64],
    by_code: Vec<u32>,
    /// The smallest range that holds every code that has a piece.
    hull: Range<u32>,
    /// The pieces that may hold rows of the segment.
    pub possible: Vec<u32>,
    _memory: Reservation,
}

impl<'a> PieceFinder<'a> {
    /// `None` if no row is in any piece.
    pub fn new(view: View<'a>, pieces: &'a Pieces) -> Result<Option<Self>> {
        let schema = view.context.schema;
        let Some(time) = schema.time else { return Ok(None) };
        let (codes, words, (by_code, possible)) = match view.column(time) {
            Some(Column::Dictionary(dictionary)) => {
                let codes: Vec<u32> = (0..dictionary.code_count()).collect();
                let times = dictionary.values(&codes, schema.columns[time].data_type);
                (dictionary.codes, &[][..], pieces.of_times(&times))
            }
            Some(Column::Plain(Plain { cells: Some(cells), words, .. })) => {
                (cells.codes, words, pieces.of_cells(&cells))
            }
            _ => return Ok(None),
        };
        let has_piece = |piece: &u32| *piece != NO_PIECE;
        let ends = by_code.iter().position(has_piece).zip(by_code.iter().rposition(has_piece));
        let Some((first, last)) = ends.filter(|_| !possible.is_empty()) else { return Ok(None) };
        let memory = view.context.memory.sibling();
        memory.grow(size_of_val(&by_code[..]))?;
        let hull = first as u32..last as u32 + 1;
        Ok(Some(Self { pieces, codes, words, by_code, hull, possible, _memory: memory }))
    }

    /// Drops, cheaply, many of the rows that are in no piece.
    pub fn narrow(&self, selection: Selection) -> Selection {
        selection.in_range(self.codes, &self.hull, false)
    }

    /// The rows that are in a piece, and their pieces.
    pub fn find(&self, selection: Selection) -> (Selection, Vec<u32>) {
        let rows = selection.rows();
        let by_code = &self.by_code[..];
        let mut found = self.codes.collect(rows, move |code| by_code[code as usize]);
        if found.iter().fold(0, |greatest, piece| greatest.max(*piece)) < SPLIT_CELL {
            return (selection, found);
        }
        for (place, piece) in found.iter_mut().enumerate() {
            if *piece == SPLIT_CELL {
                *piece = self.pieces.piece_of(self.words[rows.get(place) as usize]);
            }
        }
        let selection = selection.by_place(|place| found[place] != NO_PIECE);
        found.retain(|piece| *piece != NO_PIECE);
        (selection, found)
    }
}
