//! The reducers that read each range's rows in an order: of some keys, or of the values themselves.

use std::borrow::Cow;

use quadrat_core::expr::{Data, Direction, Texts, Vector};
use quadrat_core::joining::Joining;
use quadrat_core::relation::Reducer;
use quadrat_core::{DataType, Error, Result};

use crate::column::NO_ROW;
use crate::reduce::{Total, null_where_empty, ranks_of};
use crate::selection::ranges;
use crate::{Batch, Column, Context, sort};

/// The ranks of each column but the first. Those that `order` has no direction for ascend.
pub(crate) fn keys<'b>(
    seen: &'b Batch,
    order: &[Direction],
    context: &Context,
) -> Result<Vec<Cow<'b, [i64]>>> {
    let ranks = |(at, column): (usize, &'b Column)| {
        let Direction { descending, nulls_first } = order.get(at).copied().unwrap_or_default();
        column.ranks(descending, nulls_first, context).map(Option::unwrap_or_default)
    };
    seen.columns[1..].iter().enumerate().map(ranks).collect()
}

/// The rows, with those of each range sorted by `keys`.
fn sorted(seen: &Batch, keys: &[Cow<[i64]>], context: &Context) -> Result<Vec<u32>> {
    context.allow(seen.rows(), size_of::<u32>())?;
    let mut rows = Vec::from_iter(0..seen.rows() as u32);
    let (to, from) = sort::moves(&seen.bounds, keys, context)?;
    to.iter().zip(from).for_each(|(to, from)| rows[*to as usize] = from);
    Ok(rows)
}

/// Each run of sorted rows that have one value.
fn runs<'r>(rows: &'r [u32], ranks: &'r [i64]) -> impl Iterator<Item = &'r [u32]> {
    rows.chunk_by(|left, right| ranks[*left as usize] == ranks[*right as usize])
}

pub(crate) fn joined(
    joining: &Joining,
    order: &[Direction],
    seen: &Batch,
    context: &Context,
) -> Result<Column> {
    let (mut keys, ranks) = (keys(seen, order, context)?, ranks_of(seen, 0, false, context)?);
    keys.push(Cow::Borrowed(&ranks));
    let (rows, values) = (sorted(seen, &keys, context)?, seen.values(&seen.columns[0], context)?);
    let Data::Texts(texts) = &values.data else {
        return Err(Error::Internal("string_agg was planned on what is not text".into()));
    };
    let mut all = Texts::default();
    for range in ranges(&seen.bounds) {
        let runs = runs(&rows[range], &ranks);
        let runs = runs.map(|run| (texts.get(run[0] as usize), run.len() as u64));
        let text = joining.join(runs)?.unwrap_or_default();
        // The buffer doubles as it grows.
        context.allow(text.len(), 2)?;
        all.push(&text);
    }
    Ok(Vector::new(DataType::Text, Data::Texts(all), null_where_empty(&seen.bounds)).into())
}

pub(crate) fn modes(descending: bool, seen: &Batch, context: &Context) -> Result<Column> {
    let ranks = [ranks_of(seen, 0, descending, context)?];
    let rows = sorted(seen, &ranks, context)?;
    let commonest = ranges(&seen.bounds).map(|range| {
        let longest = runs(&rows[range], &ranks[0]).min_by_key(|run| std::cmp::Reverse(run.len()));
        longest.map_or(NO_ROW, |run| run[0])
    });
    seen.columns[0].take_or_null(&Vec::from_iter(commonest), context)
}

/// The sum or the mean of the distinct values.
pub(crate) fn distinct_totals(
    reducer: &Reducer,
    seen: &Batch,
    context: &Context,
) -> Result<Column> {
    let ranks = [ranks_of(seen, 0, false, context)?];
    let (rows, values) = (sorted(seen, &ranks, context)?, seen.values(&seen.columns[0], context)?);
    let totals = ranges(&seen.bounds).map(|range| {
        let each = runs(&rows[range], &ranks[0]).map(|run| Total::of(&values, run[0] as usize));
        each.fold(Total::default(), Total::plus)
    });
    Total::finish(totals, reducer, values.data_type)
}
