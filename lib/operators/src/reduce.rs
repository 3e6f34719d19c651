//! Exact aggregates of ranges of rows.

use std::borrow::Cow;
use std::sync::Arc;

use quadrat_core::expr::{Data, State, Vector};
use quadrat_core::relation::{Reducer, ReducerKind};
use quadrat_core::{DataType, Result, Value, invalid};
use quadrat_simd::vectorised;

use crate::column::{NO_ROW, VALUE_BYTES, pick};
use crate::selection::{SET, flag, ranges};
use crate::sort::ascend_within;
use crate::{Batch, Column, Context, Selection, distribution, funnel, ordered, sort};

/// One value for each range of `bounds`.
pub(crate) fn reduce(
    reducer: &Reducer,
    batch: &Batch,
    bounds: &[u32],
    context: &Context,
) -> Result<Column> {
    let (seen, _) = seen_by(reducer, batch, bounds, context)?;
    let (bounds, data_type) = (&seen.bounds[..], reducer.data_type);
    context.allow(bounds.len(), 2 * VALUE_BYTES)?;
    let ranks = |descending| ranks_of(&seen, 0, descending, context);
    match &reducer.kind {
        ReducerKind::Count => Ok(Column::of_integers(
            data_type,
            ranges(bounds).map(|rows| rows.len() as i64).collect(),
        )),
        ReducerKind::CountDistinct => {
            Ok(Column::of_integers(data_type, count_distinct(&ranks(false)?, bounds, context)?))
        }
        ReducerKind::Sum | ReducerKind::Avg => {
            let values = seen.values(&seen.columns[0], context)?;
            let total = |rows: std::ops::Range<usize>| {
                rows.fold(Total::default(), |sum, row| sum.plus(Total::of(&values, row)))
            };
            Total::finish(ranges(bounds).map(total), reducer, values.data_type)
        }
        ReducerKind::Min | ReducerKind::Max => {
            let is_max = reducer.kind == ReducerKind::Max;
            match &seen.columns[0] {
                Column::Plain(values) if matches!(values.data, Data::Integers(_)) => {
                    let ascend = context.ascends(&seen.columns[0])
                        || ascend_within(values.integers(), bounds);
                    let extremes = extremes(values.integers(), bounds, is_max, ascend);
                    Ok(Vector::new(data_type, Data::Integers(extremes), null_where_empty(bounds))
                        .into())
                }
                _ => first_by(&seen, &[ranks(is_max)?], context),
            }
        }
        ReducerKind::First { order, .. } => {
            first_by(&seen, &ordered::keys(&seen, order, context)?, context)
        }
        ReducerKind::Joined { joining, order } => ordered::joined(joining, order, &seen, context),
        ReducerKind::Mode { descending } => ordered::modes(*descending, &seen, context),
        ReducerKind::SumDistinct | ReducerKind::AvgDistinct => {
            ordered::distinct_totals(reducer, &seen, context)
        }
        ReducerKind::Percentile(percentile) => {
            distribution::percentiles(*percentile, &seen, data_type, context)
        }
        ReducerKind::Deviations(formula) => distribution::deviations(*formula, &seen, context),
        ReducerKind::Funnel(funnel) => funnel::deepest(funnel, seen, context),
    }
}

/// The rows that a reducer sees, cut at `bounds`, as its arguments and then its ties. Also gives
/// which rows those are, unless they are all.
pub(crate) fn seen_by(
    reducer: &Reducer,
    batch: &Batch,
    bounds: &[u32],
    context: &Context,
) -> Result<(Batch, Option<Selection>)> {
    let own = |at: &usize| match &batch.columns[*at] {
        Column::Actor => batch.values(&Column::Actor, context).map(Column::Plain),
        column => Ok(column.clone()),
    };
    let mut columns: Vec<_> = reducer.arguments.iter().map(own).collect::<Result<_>>()?;
    let mut flags = None;
    let mut keep =
        |passes: &dyn Fn(&mut [u8])| passes(flags.get_or_insert_with(|| vec![SET; batch.rows()]));
    if let Some(filter) = reducer.filter {
        let truths = batch.values(&batch.columns[filter], context)?;
        truths.check()?;
        keep(&|flags| {
            let each = flags.iter_mut().zip(truths.integers().iter().zip(&truths.states));
            vectorised!(each.for_each(
                |(out, (truth, state))| *out = flag((*truth != 0) & (*state == State::Valid))
            ));
        });
    }
    let has_order = matches!(reducer.kind, ReducerKind::First { .. } | ReducerKind::Joined { .. });
    for column in columns.iter().filter(|_| !has_order) {
        match column {
            Column::Plain(values) if values.has_nulls() => keep(&|flags| {
                let each = flags.iter_mut().zip(&values.states);
                each.for_each(|(out, state)| *out &= flag(*state != State::Null));
            }),
            Column::Coded(codes, texts) => keep(&|flags| {
                let (each, null) = (flags.iter_mut().zip(&codes[..]), texts.len() as i64 - 1);
                vectorised!(each.for_each(move |(out, code)| *out &= flag(*code != null)));
            }),
            _ => {}
        }
    }
    if let ReducerKind::First { ties, .. } = &reducer.kind {
        let ties = ties.iter().map(|at| batch.columns[*at].clone());
        columns.extend(ties.filter(|column| !matches!(column, Column::Actor)));
    }
    let only =
        flags.map(|flags| Selection::of_flags(&flags)).filter(|it| it.rows.len() < batch.rows());
    let mut seen = Batch { bounds: bounds.to_vec(), columns };
    if let Some(only) = &only {
        seen = seen.select(only, context)?;
    }
    seen.columns.iter().try_for_each(Column::check)?;
    Ok((seen, only))
}

/// What [`seen_by`] gives has no column of the actor.
pub(crate) fn ranks_of<'b>(
    seen: &'b Batch,
    column: usize,
    descending: bool,
    context: &Context,
) -> Result<Cow<'b, [i64]>> {
    seen.columns[column].ranks(descending, false, context).map(Option::unwrap_or_default)
}

pub(crate) fn null_where_empty(bounds: &[u32]) -> Vec<State> {
    ranges(bounds).map(|rows| if rows.is_empty() { State::Null } else { State::Valid }).collect()
}

fn extremes(numbers: &[i64], bounds: &[u32], is_max: bool, ascend: bool) -> Vec<i64> {
    let (mut extremes, flip) = (vec![0; bounds.len() - 1], -i64::from(is_max));
    if ascend {
        // As times do. An empty range is NULL, so any row will do for it.
        let ends = extremes.iter_mut().zip(&bounds[usize::from(is_max)..]);
        ends.for_each(|(out, bound)| {
            *out = *numbers.get(bound.wrapping_sub(is_max.into()) as usize).unwrap_or(&0)
        });
        return extremes;
    }
    for (out, rows) in extremes.iter_mut().zip(ranges(bounds)) {
        *out =
            numbers[rows].iter().map(|number| number ^ flip).min().map_or(0, |least| least ^ flip);
    }
    extremes
}

fn count_distinct(ranks: &[i64], bounds: &[u32], context: &Context) -> Result<Vec<i64>> {
    let (mut ranks, (to, from)) =
        (Cow::Borrowed(ranks), sort::moves(bounds, &[ranks.into()], context)?);
    for (to, rank) in to.iter().zip(pick(&ranks, &from)) {
        ranks.to_mut()[*to as usize] = rank;
    }
    let mut flags = vec![0; ranks.len() + 1];
    let each = flags[1..].iter_mut().zip(ranks.iter().skip(1).zip(&ranks[..]));
    vectorised!(each.for_each(|(out, (rank, before))| *out = flag(rank != before)));
    bounds.iter().for_each(|bound| flags[*bound as usize] = SET);
    Ok(ranges(&Selection::unlisted(&flags).bounds_among(bounds))
        .map(|rows| rows.len() as i64)
        .collect())
}

/// The first column, in each range's first row by `keys`.
fn first_by(seen: &Batch, keys: &[Cow<[i64]>], context: &Context) -> Result<Column> {
    let first = |rows: std::ops::Range<usize>| {
        (rows.start as u32..rows.end as u32)
            .min_by(|left, right| sort::compare(keys, *left, *right))
            .unwrap_or(NO_ROW)
    };
    seen.columns[0].take_or_null(&Vec::from_iter(ranges(&seen.bounds).map(first)), context)
}

/// A sum of integers or of floats. What adding floats rounds away is kept, so that the order of the
/// rows doesn't show in the result.
#[derive(Clone, Copy, Default)]
pub(crate) struct Total {
    integer: i128,
    float: f64,
    rounded_away: f64,
    count: u32,
    /// Whether it holds an infinity or a NaN, and so may rightly add up to one.
    is_odd: bool,
}

impl Total {
    #[inline]
    pub fn of(values: &Vector, row: usize) -> Self {
        let one = Self { count: 1, ..Self::default() };
        match &values.data {
            Data::Integers(all) => Self { integer: all[row].into(), ..one },
            Data::Floats(all) => Self { float: all[row], is_odd: !all[row].is_finite(), ..one },
            Data::Texts(_) => one,
        }
    }

    #[inline]
    pub fn plus(self, more: Self) -> Self {
        let float = self.float + more.float;
        let theirs = float - self.float;
        let error = (self.float - (float - theirs)) + (more.float - theirs);
        Self {
            integer: self.integer + more.integer,
            float,
            rounded_away: self.rounded_away + more.rounded_away + error,
            count: self.count + more.count,
            is_odd: self.is_odd | more.is_odd,
        }
    }

    pub fn finish(
        totals: impl Iterator<Item = Self>,
        reducer: &Reducer,
        of: DataType,
    ) -> Result<Column> {
        let value = |total: Self| {
            let Self { integer, float, rounded_away, count, is_odd } = total;
            let float = if is_odd { float } else { float + rounded_away };
            Ok(match (&reducer.kind, of) {
                _ if count == 0 => Value::Null,
                _ if !is_odd && !float.is_finite() => {
                    return Err(invalid!("a sum overflows a float"));
                }
                (ReducerKind::Sum | ReducerKind::SumDistinct, DataType::Float) => Value::Float(float),
                (_, DataType::Float) => Value::Float(float / f64::from(count)),
                (ReducerKind::Avg | ReducerKind::AvgDistinct, _) => Value::Float(integer as f64 / f64::from(count)),
                _ => Value::Integer(integer.try_into().map_err(|_| {
                    invalid!("SUM overflows a 64-bit integer; cast its argument to float, or take the epoch of an interval")
                })?),
            })
        };
        let values: Vec<_> = totals.map(value).collect::<Result<_>>()?;
        Ok(Column::Plain(Arc::new(Vector::from_values(reducer.data_type, &values))))
    }
}
