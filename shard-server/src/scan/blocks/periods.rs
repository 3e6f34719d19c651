//! Which piece of time each row is in.
//!
//! Periods that overlap are cut at each other's ends into *pieces*, which don't. Otherwise, as
//! with offsets by whole buckets, the pieces are the periods.

use std::ops::Range;

use itertools::Itertools;
use quadrat_core::expr::{Data, State, Vector};
use quadrat_core::{DataType, Result};
use quadrat_service::resources::Reservation;

use super::view::{Coded, Entries, View};
use super::{Block, common};
use crate::index::Times;
use quadrat_simd::vectorised;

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

    /// From the start of the first to the end of the last.
    pub fn span(&self) -> Range<i64> {
        let ends = self.list.first().zip(self.list.last());
        ends.map_or(0..0, |((first, _), (last, _))| first.start..last.end)
    }

    /// The spans of time that they cover without a gap.
    pub fn runs(&self) -> impl Iterator<Item = Range<i64>> {
        let runs = self.list.chunk_by(|(left, _), (right, _)| left.end == right.start);
        runs.map(|run| run[0].0.start..run[run.len() - 1].0.end)
    }

    /// The piece of each of `times`, or NULL.
    pub fn of_rows(&self, times: &Vector) -> Vector {
        let (mut span, mut piece) = (0..0, 0);
        let mut states = times.states.clone();
        let pieces = times.integers().iter().zip(&mut states).map(|(time, state)| {
            if !span.contains(time) {
                match self.overlapping(*time..time + 1).first() {
                    Some((found, number)) => (span, piece) = (found.clone(), i64::from(*number)),
                    None => *state = State::Null,
                }
            }
            piece
        });
        Vector::new(DataType::Integer, Data::Integers(pieces.collect()), states)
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

    /// The piece of each cell, and the pieces that touch one of `cells`.
    fn of_cells(&self, times: &Times, cells: &Range<u32>) -> (Vec<u32>, Vec<u32>) {
        let (mut by_code, mut possible) = (vec![NO_PIECE; times.code_count() as usize], Vec::new());
        let indexes = |codes: Range<u32>| codes.start as usize..codes.end as usize;
        for (piece, number) in self.overlapping(times.span_of(cells)) {
            let touching = times.touching(piece);
            by_code[indexes(touching.clone())].fill(SPLIT_CELL);
            by_code[indexes(times.within(piece))].fill(*number);
            if !common(&touching, cells).is_empty() {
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
    time: Coded<'a>,
    by_code: Vec<u32>,
    /// The pieces that may hold rows of the segment.
    pub possible: Vec<u32>,
    _memory: Reservation,
}

impl<'a> PieceFinder<'a> {
    /// `None` if no row is in any piece.
    pub fn new(view: View<'a>, pieces: &'a Pieces) -> Result<Option<Self>> {
        let schema = view.context.schema;
        let Some(time) = schema.time.and_then(|time| view.codes_of(time)) else { return Ok(None) };
        let memory = view.context.memory.sibling();
        memory.grow(size_of::<u32>() * time.count() as usize)?;
        let (by_code, possible) = match time.entries {
            Entries::Cells(times) => pieces.of_cells(&times, &time.used()),
            // The time column is the actor too.
            Entries::Values(_) => {
                let (data_type, passing) =
                    (schema.columns[time.column].data_type, memory.sibling());
                // A code, its time with a state, and its piece twice over.
                passing.grow(21 * time.count() as usize)?;
                pieces.of_times(&time.values(&time.used().collect_vec(), data_type))
            }
        };
        Ok((!possible.is_empty()).then_some(Self {
            pieces,
            time,
            by_code,
            possible,
            _memory: memory,
        }))
    }

    /// Keeps the rows that are in a piece, and gives them that as their group.
    pub fn find(&self, block: &mut Block) {
        let ((rows, found, _), by_code) = (block.for_grouping(), &self.by_code[..]);
        self.time.codes().zip(rows, found, move |code, piece| *piece = by_code[code as usize]);
        if vectorised!(found.iter().fold(0, |greatest, piece| greatest.max(*piece))) < SPLIT_CELL {
            return;
        }
        if let Entries::Cells(times) = self.time.entries {
            for (place, piece) in found.iter_mut().enumerate().filter(|(_, it)| **it == SPLIT_CELL)
            {
                let row = rows.get(place) as usize;
                *piece = self.pieces.piece_of(times.at(row, times.codes.at(row)));
            }
        }
        block.drop_group(NO_PIECE);
    }
}
