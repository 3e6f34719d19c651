//! An expression of one column, worked out once for each value of a dictionary, or for each
//! [stretch](super::stretches) of time.

use std::sync::Arc;

use quadrat_core::Result;
use quadrat_core::expr::{Data, Expr, State, Vector, evaluate};
use quadrat_service::resources::Reservation;

use super::BLOCK_ROWS;
use super::stretches::Stretches;
use super::view::{Coded, Entries, View};
use crate::index::RowIds;

/// A table for so few codes costs too little to matter.
const FEW_CODES: usize = 1 << 10;

pub struct Table<'a> {
    pub coded: Coded<'a>,
    pub values: Vector,
    pub places: Places<'a>,
}

/// How a row finds its place among a table's values.
pub enum Places<'a> {
    /// Its code is the place.
    Codes,
    ByCode(Vec<u32>),
    /// Some cell has several places, so it takes the row's exact time.
    ByTime(Arc<Stretches<'a>>),
}

impl<'a> Table<'a> {
    /// `None` unless `expr` reads one column, which has at most `max_codes` in use, and not many more
    /// than the scan has rows. Also `None` for an expression of time that changes too often.
    pub fn new(
        view: View<'a>,
        expr: &Expr,
        max_codes: usize,
        memory: &Reservation,
    ) -> Result<Option<Self>> {
        let max_codes = max_codes.min(FEW_CODES.max(2 * view.rows));
        let Some(coded) = view.coded(expr).filter(|it| it.used().len() <= max_codes) else {
            return Ok(None);
        };
        let mut values = Vector::from_values(expr.data_type, []);
        let mut append = |more: Vector| {
            view.context.job.check()?;
            // Its lists double as they grow.
            memory.grow(2 * more.memory_bytes()).map(|()| values.append(more))
        };
        let Entries::Cells(times) = coded.entries else {
            for first in coded.used().step_by(BLOCK_ROWS) {
                let codes = Vec::from_iter((first..coded.used().end).take(BLOCK_ROWS));
                append(view.evaluate_codes(expr, &coded, &codes))?;
            }
            return Ok(Some(Self { coded, values, places: Places::Codes }));
        };
        let Some(stretches) = Stretches::find(view, expr, (times, coded.used()), memory)? else {
            return Ok(None);
        };
        for starts in stretches.starts.chunks(BLOCK_ROWS) {
            let (data, states) = (Data::Integers(starts.into()), vec![State::Valid; starts.len()]);
            let input = Vector::new(times.data_type, data, states);
            append(evaluate(expr, &|_| input.clone(), starts.len(), &view.context.scan.zone))?;
        }
        if coded.used().contains(&times.null_code()) {
            append(view.evaluate_codes(expr, &coded, &[times.null_code()]))?;
        }
        let places = match stretches.of_whole_cells() {
            Some(by_code) => Places::ByCode(by_code),
            None => Places::ByTime(stretches.into()),
        };
        Ok(Some(Self { coded, values, places }))
    }

    pub fn of_rows(&self, rows: RowIds) -> Vector {
        let codes = || self.coded.codes().to_vec(rows);
        self.values.take(&match &self.places {
            Places::Codes => codes(),
            Places::ByCode(places) => codes().into_iter().map(|it| places[it as usize]).collect(),
            Places::ByTime(stretches) => stretches.of_rows(rows),
        })
    }

    /// For each code, whether some row that has it may find a true value.
    pub fn may_pass(&self) -> Vec<bool> {
        let is_true = |place: usize| self.values.is_true(place);
        match &self.places {
            Places::Codes => (0..self.values.len()).map(is_true).collect(),
            Places::ByCode(places) => places.iter().map(|it| is_true(*it as usize)).collect(),
            Places::ByTime(stretches) => {
                (0..self.coded.count()).map(|code| stretches.of_cell(code).any(is_true)).collect()
            }
        }
    }
}
