//! Puts each actor's rows in an order.
//!
//! Rows mostly come in the order that is wanted, which is that of their time. So one pass finds the
//! few that come too late, and only those move.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::ops::Range;

use quadrat_core::Result;

use quadrat_core::scan::KeyOrder;
use quadrat_simd::vectorised;

use crate::column::pick;
use crate::selection::flag;
use crate::{Batch, Column, Context, Selection};

/// An actor whose rows would move further than this each, on average, is sorted afresh.
const MAX_SHIFTS_PER_ROW: usize = 8;
/// So many rows are sorted between checks of the time.
const ROWS_PER_CHECK: usize = 1 << 17;

pub(crate) fn ascending(keys: &[usize]) -> Vec<KeyOrder> {
    keys.iter().map(|key| KeyOrder { key: *key, descending: false, nulls_first: false }).collect()
}

pub(crate) fn ranks_of<'b>(
    batch: &'b Batch,
    order: &[KeyOrder],
    context: &Context,
) -> Result<Vec<Cow<'b, [i64]>>> {
    let ranks = |it: &KeyOrder| batch.columns[it.key].ranks(it.descending, it.nulls_first, context);
    order.iter().filter_map(|it| ranks(it).transpose()).collect()
}

#[inline]
pub(crate) fn compare(keys: &[Cow<[i64]>], left: u32, right: u32) -> Ordering {
    let mut orders = keys.iter().map(|key| key[left as usize].cmp(&key[right as usize]));
    orders.find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
}

/// Rows that tie keep their order.
pub(crate) fn sort(batch: &mut Batch, order: &[KeyOrder], context: &Context) -> Result<()> {
    let mut keys = order.iter().filter(|it| !matches!(batch.columns[it.key], Column::Actor));
    if let (Some(only @ KeyOrder { descending: false, .. }), None) = (keys.next(), keys.next())
        && context.ascends(&batch.columns[only.key])
    {
        return Ok(());
    }
    let (to, from) = moves(&batch.bounds, &ranks_of(batch, order, context)?, context)?;
    if to.is_empty() {
        return Ok(());
    }
    batch.columns.iter_mut().try_for_each(|column| column.rearrange(&to, &from, context))
}

/// The places that change when each range is sorted by `keys`, and the row that each gets.
pub(crate) fn moves(
    bounds: &[u32],
    keys: &[Cow<[i64]>],
    context: &Context,
) -> Result<(Vec<u32>, Vec<u32>)> {
    let rows = keys.first().map_or(0, |key| key.len());
    if rows == 0 || matches!(keys, [only] if ascend_within(only, bounds)) {
        return Ok(Default::default());
    }
    context.allow(rows, 1)?;
    let mut flags = vec![0; rows + 1];
    for key in keys.iter().rev() {
        let each = flags[1..].iter_mut().zip(key[1..].iter().zip(&key[..]));
        vectorised!(each.for_each(|(out, (rank, before))| {
            *out = flag(rank < before) | flag(rank == before) & *out;
        }));
    }
    bounds.iter().for_each(|bound| flags[*bound as usize] = 0);
    let late = Selection::of_flags(&flags).rows;
    if late.is_empty() {
        return Ok(Default::default());
    }
    context.allow(rows, 4 * size_of::<u32>())?;
    match keys {
        [only] => {
            let only = &only[..];
            moves_of_late(
                bounds,
                &late,
                move |left, right| only[left as usize].cmp(&only[right as usize]),
                context,
            )
        }
        _ => moves_of_late(bounds, &late, |left, right| compare(keys, left, right), context),
    }
}

/// `late` has the rows that sort before the one that they follow.
fn moves_of_late(
    bounds: &[u32],
    mut late: &[u32],
    compare: impl Fn(u32, u32) -> Ordering + Copy,
    context: &Context,
) -> Result<(Vec<u32>, Vec<u32>)> {
    let rows = bounds[bounds.len() - 1] as usize;
    let (mut order, mut to) = (Vec::from_iter(0..rows as u32), Vec::new());
    let mut range = 0;
    while let Some(first) = late.first() {
        range += bounds[range + 1..].iter().take_while(|end| *end <= first).count();
        let span = bounds[range] as usize..bounds[range + 1] as usize;
        let own;
        (own, late) =
            late.split_at(late.iter().take_while(|row| (**row as usize) < span.end).count());
        let moved_before = to.len();
        let is_shuffled = span.len() > ROWS_PER_CHECK || own.len() > span.len() / 8 + 2;
        if is_shuffled || !insert_late(&mut order, &span, own, compare, &mut to) {
            sort_rows(&mut order[span.clone()], |left, right| compare(*left, *right), context)?;
            to.truncate(moved_before);
            to.extend(span.start as u32..span.end as u32);
        }
    }
    let from = pick(&order, &to);
    Ok((to, from))
}

/// Whether no range has a number that is less than the one before it.
pub(crate) fn ascend_within(numbers: &[i64], bounds: &[u32]) -> bool {
    let Some(later) = numbers.get(1..) else { return true };
    let each = later.iter().zip(numbers);
    let falls: u64 = vectorised!(each.map(|(next, before)| u64::from(next < before)).sum());
    let (mut between_ranges, mut last) = (0, 0);
    for bound in bounds.iter().map(|bound| *bound as usize) {
        if let Some([before, next]) = numbers.get(bound.wrapping_sub(1)..bound + 1) {
            between_ranges += u64::from((next < before) & (bound != last));
        }
        last = bound;
    }
    falls == between_ranges
}

/// An insertion sort that starts only at the `late` rows. False if it has given up.
fn insert_late(
    order: &mut [u32],
    span: &Range<usize>,
    late: &[u32],
    compare: impl Fn(u32, u32) -> Ordering,
    moved: &mut Vec<u32>,
) -> bool {
    let (mut shifts_left, mut next) = (MAX_SHIFTS_PER_ROW * span.len(), 0);
    for first in late.iter().map(|row| *row as usize) {
        if first < next {
            continue;
        }
        let mut lowest = first;
        next = first;
        // Once a late row has moved back, those after it may be late too.
        while next < span.end {
            let (row, mut place) = (order[next], next);
            while place > span.start && compare(row, order[place - 1]).is_lt() {
                order[place] = order[place - 1];
                place -= 1;
            }
            order[place] = row;
            if place == next {
                break;
            }
            let Some(left) = shifts_left.checked_sub(next - place) else { return false };
            (shifts_left, lowest, next) = (left, lowest.min(place), next + 1);
        }
        moved.extend(lowest as u32..next as u32);
    }
    true
}

/// A stable sort that can be stopped: it merges ever longer runs, which `sort_by` finds by itself.
pub(crate) fn sort_rows(
    rows: &mut [u32],
    compare: impl Fn(&u32, &u32) -> Ordering,
    context: &Context,
) -> Result<()> {
    let mut length = ROWS_PER_CHECK;
    while length < rows.len() {
        for part in rows.chunks_mut(length) {
            context.host.check()?;
            part.sort_by(&compare);
        }
        length *= 2;
    }
    rows.sort_by(compare);
    Ok(())
}

/// All the rows in `order`, of whichever actors. Rows that tie keep theirs.
pub fn ordered_rows(batch: &Batch, order: &[KeyOrder], context: &Context) -> Result<Vec<u32>> {
    context.allow(batch.rows(), 2 * size_of::<(i64, u32)>())?;
    let mut rows = Vec::from_iter(0..batch.rows() as u32);
    let mut ties = Vec::from_iter((rows.len() > 1).then_some(0..rows.len()));
    // Ranking text is slow, so a key is read only for the rows that tie on those before it.
    for key in order {
        let tied = Vec::from_iter(ties.iter().flat_map(|tie| &rows[tie.clone()]).copied());
        let column = batch.columns[key.key].take(&tied, context)?;
        let Some(ranks) = column.ranks(key.descending, key.nulls_first, context)? else { continue };
        let mut entries = Vec::from_iter(ranks.iter().copied().zip(tied));
        let mut rest = &mut entries[..];
        for tie in std::mem::take(&mut ties) {
            let run;
            (run, rest) = rest.split_at_mut(tie.len());
            run.sort_unstable();
            let mut start = tie.start;
            for equal in run.chunk_by(|left, right| left.0 == right.0) {
                ties.extend((equal.len() > 1).then_some(start..start + equal.len()));
                start += equal.len();
            }
            rows[tie].iter_mut().zip(run).for_each(|(row, entry)| *row = entry.1);
        }
    }
    Ok(rows)
}

/// The `count` rows that come first in `order`, of whichever actors. They are in no order, and each
/// column is plain.
pub fn first_rows(
    batch: &Batch,
    order: &[KeyOrder],
    count: usize,
    context: &Context,
) -> Result<Batch> {
    // The first key alone rules out most rows, before any text is read.
    let mut kept = batch.clone();
    if let Some(ranks) = ranks_of(batch, &order[..order.len().min(1)], context)?.pop()
        && (1..ranks.len()).contains(&count)
    {
        context.allow(ranks.len(), 16)?;
        let bar = *ranks.to_vec().select_nth_unstable(count - 1).1;
        let ahead =
            Selection::of_flags(&Vec::from_iter(ranks.iter().map(|rank| flag(*rank <= bar))));
        kept = batch.select(&ahead, context)?;
    }
    let columns = kept.columns.iter().map(|column| kept.values(column, context).map(Column::Plain));
    let mut kept =
        Batch { columns: columns.collect::<Result<_>>()?, bounds: vec![0, kept.rows() as u32] };
    if count < kept.rows() {
        let mut rows = Vec::from_iter(0..kept.rows() as u32);
        let keys = ranks_of(&kept, order, context)?;
        rows.select_nth_unstable_by(count, |left, right| compare(&keys, *left, *right));
        let columns = kept.columns.iter().map(|column| column.take(&rows[..count], context));
        kept = Batch { columns: columns.collect::<Result<_>>()?, bounds: vec![0, count as u32] };
    }
    Ok(kept)
}

/// The first of `places` that is not `before`, or their end.
pub(crate) fn partition_point(places: Range<usize>, is_before: impl Fn(usize) -> bool) -> usize {
    let Range { mut start, mut end } = places;
    while start < end {
        let middle = start.midpoint(end);
        if is_before(middle) { start = middle + 1 } else { end = middle }
    }
    start
}
