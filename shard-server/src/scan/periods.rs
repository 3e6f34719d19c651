//! Which of a scan's periods each row is in.
//!
//! Periods may overlap, so they are dealt into *layers* that don't. Each block of rows goes
//! through once per layer. Offsets by whole buckets, the usual case, make a single layer.

use std::ops::Range;

use quadrat_core::Result;
use quadrat_core::expr::State;

use super::Charge;
use super::computed::View;
use super::select::Selection;
use crate::index::{Codes, Column, Plain};

const NO_PERIOD: u32 = u32::MAX;
/// For a cell that a period's end cuts through.
const ASK_THE_ROW: u32 = u32::MAX - 1;

/// Periods that don't overlap, ascending, each with its position in the scan's list.
pub struct Layer(Vec<(Range<i64>, u32)>);

pub fn layers(periods: &[Range<i64>]) -> Vec<Layer> {
    let mut numbered: Vec<_> = periods.iter().cloned().zip(0..).collect();
    numbered.retain(|(period, _)| !period.is_empty());
    numbered.sort_by_key(|(period, _)| period.start);
    let mut layers: Vec<Layer> = Vec::new();
    for entry in numbered {
        let fits =
            |layer: &&mut Layer| layer.0.last().is_none_or(|last| last.0.end <= entry.0.start);
        match layers.iter_mut().find(fits) {
            Some(layer) => layer.0.push(entry),
            None => layers.push(Layer(vec![entry])),
        }
    }
    layers
}

impl Layer {
    fn period_of(&self, time: i64) -> u32 {
        let next = self.0.get(self.0.partition_point(|(period, _)| period.end <= time));
        next.filter(|(period, _)| period.contains(&time)).map_or(NO_PERIOD, |(_, number)| *number)
    }

    fn overlapping(&self, times: Range<i64>) -> &[(Range<i64>, u32)] {
        let later = &self.0[self.0.partition_point(|(period, _)| period.end <= times.start)..];
        &later[..later.partition_point(|(period, _)| period.start < times.end)]
    }
}

/// One layer, prepared for one segment.
pub struct PeriodFinder<'a> {
    layer: &'a Layer,
    codes: Codes<'a>,
    /// The rows' exact times, where codes are cells.
    words: &'a [i64],
    by_code: Vec<u32>,
    /// Holds every code that has a period.
    hull: Range<u32>,
    /// The periods that may hold rows of the segment.
    pub possible: Vec<u32>,
    _charge: Charge<'a>,
}

impl<'a> PeriodFinder<'a> {
    /// `None` if no row is in any of the layer's periods.
    pub fn new(view: View<'a>, layer: &'a Layer) -> Result<Option<Self>> {
        let schema = view.query.schema;
        let Some(time) = schema.time else { return Ok(None) };
        let (codes, words, by_code, possible) = match view.column(time) {
            Some(Column::Dictionary(dictionary)) => {
                let codes: Vec<u32> = (0..dictionary.code_count()).collect();
                let times = dictionary.values(&codes, schema.columns[time].data_type);
                let period = |(time, state): (&i64, &State)| match state {
                    State::Valid => layer.period_of(*time),
                    _ => NO_PERIOD,
                };
                let by_code: Vec<u32> =
                    times.integers().iter().zip(&times.states).map(period).collect();
                let mut possible = by_code.clone();
                possible.retain(|period| *period != NO_PERIOD);
                possible.sort_unstable();
                possible.dedup();
                (dictionary.codes, &[][..], by_code, possible)
            }
            Some(Column::Plain(Plain { cells: Some(cells), words, .. })) => {
                let (mut by_code, mut possible) =
                    (vec![NO_PERIOD; cells.occupied.len()], Vec::new());
                let indexes =
                    |codes: Range<u32>| codes.start as usize..codes.end.max(codes.start) as usize;
                for (period, number) in layer.overlapping(cells.span()) {
                    let touching = indexes(cells.touching(period));
                    by_code[touching.clone()].fill(ASK_THE_ROW);
                    by_code[indexes(cells.within(period))].fill(*number);
                    if cells.occupied[touching].contains(&1) {
                        possible.push(*number);
                    }
                }
                (cells.codes, words, by_code, possible)
            }
            _ => return Ok(None),
        };
        let has_period = |period: &u32| *period != NO_PERIOD;
        let ends = by_code.iter().position(has_period).zip(by_code.iter().rposition(has_period));
        let Some((first, last)) = ends.filter(|_| !possible.is_empty()) else { return Ok(None) };
        let mut charge = Charge::new(view.query.memory);
        charge.add(size_of_val(&by_code[..]))?;
        let hull = first as u32..last as u32 + 1;
        Ok(Some(Self { layer, codes, words, by_code, hull, possible, _charge: charge }))
    }

    /// Drops, cheaply, many of the rows that are in no period.
    pub fn narrow(&self, selection: Selection) -> Selection {
        selection.in_range(self.codes, &self.hull, false)
    }

    /// The rows that are in a period, and their periods.
    pub fn find(&self, selection: Selection) -> (Selection, Vec<u32>) {
        let rows = selection.rows();
        let mut periods = self.codes.collect(rows, |code| self.by_code[code as usize]);
        if periods.iter().fold(0, |greatest, period| greatest.max(*period)) < ASK_THE_ROW {
            return (selection, periods);
        }
        for (place, period) in periods.iter_mut().enumerate() {
            if *period == ASK_THE_ROW {
                *period = self.layer.period_of(self.words[rows.get(place) as usize]);
            }
        }
        let selection = selection.by_place(|place| periods[place] != NO_PERIOD);
        periods.retain(|period| *period != NO_PERIOD);
        (selection, periods)
    }
}
