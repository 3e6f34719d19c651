//! Lists the first rows in an order, as groups with counts, and forgets the others as it goes.

use std::cmp::Ordering;

use quadrat_core::expr::{Data, State, Vector};
use quadrat_core::key::{self, KeySet};
use quadrat_core::scan::{KeyOrder, Listing};
use quadrat_core::{Result, Value, invalid};
use quadrat_service::resources::Reservation;

use super::aggregate::Count;
use super::blocks::{
    BLOCK_ROWS, Computed, Prepared, ScanContext, Selection, Task, tasks_of, workers,
};
use crate::index::RowIds;

/// The keys of the rows that are listed, how often each occurs, and how many rows were read.
pub fn run(
    context: &ScanContext,
    segments: &[Prepared],
    listing: &Listing,
) -> Result<(KeySet, Count, u64)> {
    let keys = context.scan.keys.len();
    if listing.order.iter().any(|order| order.key >= keys) {
        return Err(invalid!("a listing is ordered by a key that it lacks"));
    }
    let by_keys = (0..keys).map(|key| KeyOrder { key, descending: false, nulls_first: false });
    let order: Vec<_> = listing.order.iter().copied().chain(by_keys).collect();
    let start = || FirstRows {
        order: &order,
        wanted: listing.rows,
        rows: Vec::new(),
        settled: 0,
        is_full: false,
        bytes: 0,
        memory: context.memory.sibling(),
    };
    let tasks: Vec<Task> = segments.iter().enumerate().flat_map(tasks_of).collect();
    let step = |first: &mut FirstRows, (position, span): &Task| {
        let segment = &segments[*position];
        segment.selections(span.clone()).try_for_each(|rows| first.offer(rows?, segment.keys()))
    };
    let mut workers = workers::fold(context.job, &tasks, start, step)?;

    let mut first = start();
    workers.iter_mut().for_each(|worker| first.rows.append(&mut worker.rows));
    first.settle();
    let (mut keys, mut counts) = (KeySet::default(), Count::default());
    for (values, count) in &first.rows {
        let mut bytes = Vec::new();
        values.iter().for_each(|value| key::encode(value, &mut bytes));
        counts.add(keys.intern(&bytes) as usize, *count);
    }
    Ok((keys, counts, tasks.iter().map(|(_, span)| span.len() as u64).sum()))
}

/// The first rows that one worker has seen, each with its count.
struct FirstRows<'a> {
    order: &'a [KeyOrder],
    wanted: u64,
    /// The first `settled` are in order, and distinct.
    rows: Vec<(Vec<Value>, u64)>,
    settled: usize,
    /// No row after the last settled one is wanted.
    is_full: bool,
    bytes: usize,
    memory: Reservation,
}

impl FirstRows<'_> {
    fn offer(&mut self, selection: Selection, keys: &[Computed]) -> Result<()> {
        // A row that fails does so whether it is listed or not.
        for key in keys.iter().filter(|key| key.may_fail) {
            key.evaluate(selection.rows())?;
        }
        let picked = self.not_after_the_last(selection, keys)?;
        let columns = keys.iter().map(|key| key.evaluate(RowIds::Picked(&picked)));
        let columns: Vec<Vector> = columns.collect::<Result<_>>()?;
        for place in 0..picked.len() {
            let values: Vec<_> = columns.iter().map(|column| column.value(place)).collect();
            self.bytes += bytes_of(&values);
            self.rows.push((values, 1));
        }
        self.memory.grow_to(self.bytes)?;
        if self.rows.len() >= BLOCK_ROWS.max(2 * self.settled) {
            self.settle();
        }
        Ok(())
    }

    /// Reads each key only for the rows that tie on those before it.
    fn not_after_the_last(&self, mut ties: Selection, keys: &[Computed]) -> Result<Vec<u32>> {
        let mut picked = Vec::new();
        let last = self.rows[..self.settled].last().filter(|_| self.is_full);
        for (order, (last, _)) in self.order.iter().zip(last.iter().cycle()) {
            let rows = ties.rows();
            let values = keys[order.key].evaluate(rows)?;
            let orderings = compare_each(&values, &last[order.key], *order);
            let before = (0..rows.len()).filter(|place| orderings[*place].is_lt());
            picked.extend(before.map(|place| rows.get(place)));
            ties = ties.by_place(|place| orderings[place].is_eq());
            if ties.rows().is_empty() {
                break;
            }
        }
        picked.extend((0..ties.rows().len()).map(|place| ties.rows().get(place)));
        Ok(picked)
    }

    fn settle(&mut self) {
        self.rows.sort_by(|(left, _), (right, _)| {
            let mut each = self.order.iter().map(|order| {
                let (left, right) = (&left[order.key], &right[order.key]);
                directed(left.is_null(), right.is_null(), left.cmp(right), *order)
            });
            each.find(|ordering| ordering.is_ne()).unwrap_or(Ordering::Equal)
        });
        self.rows.dedup_by(|next, kept| {
            let same = next.0 == kept.0;
            kept.1 += if same { next.1 } else { 0 };
            same
        });
        let mut listed = 0;
        self.rows.retain(|(_, count)| {
            let is_wanted = listed < self.wanted;
            listed += count;
            is_wanted
        });
        (self.settled, self.is_full) = (self.rows.len(), listed >= self.wanted);
        self.bytes = self.rows.iter().map(|(values, _)| bytes_of(values)).sum();
    }
}

fn bytes_of(values: &[Value]) -> usize {
    2 * size_of::<(Vec<Value>, u64)>()
        + size_of_val(values)
        + values.iter().map(Value::text_bytes).sum::<usize>()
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
