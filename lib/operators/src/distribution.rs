//! The reducers that say how values are distributed: percentiles, variances and correlations.

use std::ops::Range;

use quadrat_core::deviations::{Deviations, Formula};
use quadrat_core::expr::{Data, Vector};
use quadrat_core::percentile::Percentile;
use quadrat_core::{DataType, Error, Result, Value};

use crate::column::NO_ROW;
use crate::reduce::ranks_of;
use crate::selection::ranges;
use crate::{Batch, Column, Context};

/// Of the first column, for each range of the bounds.
pub(crate) fn percentiles(
    percentile: Percentile,
    seen: &Batch,
    data_type: DataType,
    context: &Context,
) -> Result<Column> {
    context.allow(seen.rows(), size_of::<u32>())?;
    let (ranks, mut order) =
        (ranks_of(seen, 0, false, context)?, Vec::from_iter(0..seen.rows() as u32));
    let (mut froms, mut tos, mut fractions) = (Vec::new(), Vec::new(), Vec::new());
    context
        .allow(seen.bounds.len(), 2 * size_of::<u32>() + size_of::<f64>() + size_of::<Value>())?;
    for rows in ranges(&seen.bounds) {
        let (position, order) = (percentile.position(rows.len() as u64), &mut order[rows]);
        let mut row_at = |place: u64| {
            *order.select_nth_unstable_by_key(place as usize, |it| ranks[*it as usize]).1
        };
        let (from, to, fraction) = position.map_or((NO_ROW, NO_ROW, 0.0), |it| {
            let from = row_at(it.from);
            (from, if it.to == it.from { from } else { row_at(it.to) }, it.fraction)
        });
        froms.push(from);
        tos.push(to);
        fractions.push(fraction);
    }
    if !percentile.is_continuous || data_type == DataType::Text {
        return seen.columns[0].take_or_null(&froms, context);
    }
    let all = seen.values(&seen.columns[0], context)?;
    let value = |row: u32| if row == NO_ROW { Value::Null } else { all.value(row as usize) };
    let between = |at: usize| percentile.between(value(froms[at]), value(tos[at]), fractions[at]);
    Ok(Vector::from_values(data_type, &Vec::from_iter((0..froms.len()).map(between))).into())
}

/// Gives each row's state, from one column of floats or from two.
pub(crate) fn deviations_by_row(seen: &Batch) -> Result<impl Fn(usize) -> Deviations> {
    fn floats(column: Option<&Column>) -> Result<&[f64]> {
        if let Some(Column::Plain(values)) = column
            && let Data::Floats(all) = &values.data
        {
            return Ok(all);
        }
        Err(Error::Internal("a variance was planned on what is not a float".into()))
    }
    let (firsts, seconds) = (floats(seen.columns.first())?, floats(seen.columns.last())?);
    Ok(move |row: usize| Deviations::of(firsts[row], seconds[row]))
}

/// One for each range of the bounds.
pub(crate) fn deviations(formula: Formula, seen: &Batch, context: &Context) -> Result<Column> {
    let of_row = deviations_by_row(seen)?;
    let of_rows =
        |rows: Range<usize>| rows.map(&of_row).fold(Deviations::default(), Deviations::plus);
    context.allow(seen.bounds.len(), size_of::<Value>())?;
    read_deviations(ranges(&seen.bounds).map(of_rows), formula)
}

pub(crate) fn read_deviations(
    states: impl Iterator<Item = Deviations>,
    formula: Formula,
) -> Result<Column> {
    let values: Vec<_> = states.map(|state| state.value(formula)).collect::<Result<_>>()?;
    Ok(Vector::from_values(DataType::Float, &values).into())
}
