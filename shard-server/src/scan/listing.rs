//! Lists the first rows in an order, as groups with counts.
//!
//! Until the end, a row is only its number. Rows are compared one key at a time, and the next key is
//! read only for those that tie on the ones before.

use std::cmp::Ordering;

use quadrat_core::expr::{Data, State, Vector};
use quadrat_core::key::KeySet;
use quadrat_core::scan::{KeyOrder, Listing};
use quadrat_core::{Result, Value};
use quadrat_service::resources::Reservation;

use super::Reply;
use super::aggregate::pages::Pages;
use super::blocks::{BLOCK_ROWS, Block, Prepared, RowKeys, ScanContext, Skip, Task, tasks_of};
use crate::index::RowIds;

/// The position of a segment, and a row of it.
type Row = (u32, u32);

pub fn run(context: &ScanContext, segments: &[Prepared], listing: &Listing) -> Result<Reply> {
    let order = listing.whole_order(context.scan.keys.len())?;
    let start = || FirstRows {
        segments,
        order: &order,
        wanted: listing.rows as usize,
        rows: Vec::new(),
        last: None,
        memory: context.memory.sibling(),
    };
    let step = |(first, block, scanned): &mut (FirstRows, Block, usize), (position, span): Task| {
        *scanned += segments[position]
            .for_each_selection(span, block, &Skip::Nothing, |it| first.offer(position, it))?;
        Ok(())
    };
    let tasks = segments.iter().enumerate().flat_map(tasks_of);
    let workers = context.job.fold(tasks, || (start(), Block::new(), 0), step)?;

    let (mut first, mut rows_scanned) = (start(), 0);
    for (worker, _, scanned) in workers {
        first.memory.make_room(&mut first.rows, worker.rows.len())?;
        first.rows.extend(&worker.rows);
        rows_scanned += scanned;
    }
    first.settle()?;
    let (mut keys, mut counts, memory) = (KeySet::default(), Vec::new(), &context.memory);
    for_each_run(segments, &first.rows, |segment, rows| {
        let listed = RowKeys::of(segment.keys(), rows, None)?;
        for key in (0..rows.len()).map(|place| listed.get(place)) {
            memory.make_room_for_keys(&mut keys, 1, key.len())?;
            let group = keys.intern(key) as usize;
            memory.lengthen(&mut counts, group + 1, 0)?;
            counts[group] += 1;
        }
        Ok(())
    })?;
    Reply::of_counts(context, &keys, counts, rows_scanned)
}

/// Each row as a group of its own, which spares a lookup's rows a hash table.
pub fn every_row(context: &ScanContext, segments: &[Prepared]) -> Result<Reply> {
    let (mut pages, mut block) =
        (Pages { pages: Vec::new(), memory: context.memory.sibling() }, Block::new());
    let mut rows_scanned = 0;
    for (position, span) in segments.iter().enumerate().flat_map(tasks_of) {
        let segment = &segments[position];
        rows_scanned += segment.for_each_selection(span, &mut block, &Skip::Nothing, |block| {
            let keys = RowKeys::of(segment.keys(), block.rows(), None)?;
            let key = |row: usize, out: &mut Vec<u8>| out.extend_from_slice(keys.get(row));
            pages.append(context.job, block.len(), &key, &[], false)
        })?;
    }
    Ok(Reply::new(pages, rows_scanned))
}

/// The first rows that one worker has seen, among some others.
struct FirstRows<'s, 'a> {
    segments: &'s [Prepared<'a>],
    order: &'s [KeyOrder],
    wanted: usize,
    rows: Vec<Row>,
    /// Once enough rows have been seen: the last that is wanted, as a value for each of `order`.
    last: Option<Vec<Value>>,
    memory: Reservation,
}

impl FirstRows<'_, '_> {
    fn offer(&mut self, position: usize, ties: &mut Block) -> Result<()> {
        let keys = self.segments[position].keys();
        // A row that fails does so whether it is listed or not.
        for key in keys.iter().filter(|key| key.may_fail) {
            key.evaluate(ties.rows())?;
        }
        if self.wanted == 0 {
            return Ok(());
        }
        self.memory.make_room(&mut self.rows, ties.len())?;
        let row_at = |ties: &Block, place| (position as u32, ties.rows().get(place));
        match &self.last {
            None => self.rows.extend((0..ties.len()).map(|place| row_at(ties, place))),
            // A row that ties on every key is the same as the last, and so isn't needed.
            Some(last) => {
                for (order, last) in self.order.iter().zip(last) {
                    let orderings =
                        compare_each(&keys[order.key].evaluate(ties.rows())?, last, *order);
                    let before = (0..ties.len()).filter(|place| orderings[*place].is_lt());
                    self.rows.extend(before.map(|place| row_at(ties, place)));
                    ties.keep(|place, _| orderings[place].is_eq());
                    if ties.is_empty() {
                        break;
                    }
                }
            }
        }
        if self.rows.len() >= BLOCK_ROWS.max(2 * self.wanted) { self.settle() } else { Ok(()) }
    }

    /// Keeps only the wanted rows.
    fn settle(&mut self) -> Result<()> {
        if self.rows.len() <= self.wanted {
            return Ok(());
        }
        // The rows before `chosen` are wanted, and those from there on tie on the keys so far.
        let (mut chosen, mut last) = (0, Vec::new());
        for order in self.order {
            let (mut entries, memory) = (Vec::new(), self.memory.sibling());
            let tied = &mut self.rows[chosen..];
            memory.make_room(&mut entries, tied.len())?;
            for_each_run(self.segments, tied, |segment, rows| {
                let values = segment.keys()[order.key].evaluate(rows)?;
                memory.grow(values.memory_bytes())?;
                entries.extend((0..rows.len()).map(|place| values.value(place)));
                Ok(())
            })?;
            let compare = |left: &Value, right: &Value| {
                directed(left.is_null(), right.is_null(), left.cmp(right), *order)
            };
            let mut ranked = memory.repeat(&Value::Null, entries.len())?;
            ranked.iter_mut().zip(&entries).for_each(|(ranked, entry)| *ranked = entry);
            let bar =
                *ranked.select_nth_unstable_by(self.wanted - chosen - 1, |a, b| compare(a, b)).1;

            memory.grow(size_of_val(tied))?;
            let tied = self.rows.split_off(chosen);
            let with = |wanted: Ordering| {
                tied.iter()
                    .zip(&entries)
                    .filter(move |it| compare(it.1, bar) == wanted)
                    .map(|it| it.0)
            };
            self.rows.extend(with(Ordering::Less));
            chosen = self.rows.len();
            self.rows.extend(with(Ordering::Equal));
            last.push(bar.clone());
        }
        self.rows.truncate(self.wanted);
        self.last = Some(last);
        Ok(())
    }
}

/// Visits `rows` in order, up to a block of one segment's at a time.
fn for_each_run(
    segments: &[Prepared],
    rows: &[Row],
    mut visit: impl FnMut(&Prepared, RowIds) -> Result<()>,
) -> Result<()> {
    for run in rows.chunk_by(|left, right| left.0 == right.0).flat_map(|run| run.chunks(BLOCK_ROWS))
    {
        let segment = &segments[run[0].0 as usize];
        segment.view.context.job.check()?;
        visit(segment, RowIds::Picked(&Vec::from_iter(run.iter().map(|(_, row)| *row))))?;
    }
    Ok(())
}

/// Where each of `values` comes, against `other`.
fn compare_each(values: &Vector, other: &Value, order: KeyOrder) -> Vec<Ordering> {
    let ascending: Vec<_> = match (&values.data, other) {
        (Data::Floats(all), Value::Float(other)) => {
            all.iter().map(|value| Value::compare_floats(*value, *other)).collect()
        }
        (Data::Texts(all), Value::Text(other)) => {
            all.iter().map(|value| value.cmp(other.as_bytes())).collect()
        }
        (Data::Integers(all), _) if !other.is_null() => {
            let other = other.as_i64().unwrap_or(0);
            all.iter().map(|value| value.cmp(&other)).collect()
        }
        _ => vec![Ordering::Equal; values.len()],
    };
    let each = values.states.iter().zip(ascending);
    each.map(|(state, by)| directed(*state == State::Null, other.is_null(), by, order)).collect()
}

#[inline]
fn directed(left_null: bool, right_null: bool, ascending: Ordering, order: KeyOrder) -> Ordering {
    match (left_null || right_null, order.nulls_first, order.descending) {
        (true, true, _) => right_null.cmp(&left_null),
        (true, false, _) => left_null.cmp(&right_null),
        (false, _, true) => ascending.reverse(),
        (false, _, false) => ascending,
    }
}
