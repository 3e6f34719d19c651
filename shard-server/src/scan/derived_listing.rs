//! Lists the first derived rows in an order, as groups with counts.
//!
//! A table's rows can be read again by their numbers, but derived ones are gone with their slice. So
//! each worker keeps the values of the best that it has seen.

use std::sync::Arc;

use quadrat_core::Result;
use quadrat_core::expr::Vector;
use quadrat_core::key::KeySet;
use quadrat_core::scan::{KeyOrder, Listing};
use quadrat_operators::{Batch, Column, Context, first_rows};
use quadrat_service::resources::Reservation;

use super::Reply;
use super::aggregate::derived::Findings;
use super::blocks::Block;
use super::derived::{DerivedRows, Slice};

struct Kept {
    /// One for each key.
    columns: Vec<Vector>,
    findings: Findings,
    memory: Reservation,
}

/// It may send up to twice the wanted rows for each worker.
pub fn run(rows: &DerivedRows, listing: &Listing) -> Result<Reply> {
    let (context, wanted) = (rows.context, listing.rows as usize);
    let order = listing.whole_order(context.scan.keys.len())?;
    let start = || Kept {
        columns: context
            .scan
            .keys
            .iter()
            .map(|key| Vector::from_values(key.data_type, []))
            .collect(),
        findings: Findings::default(),
        memory: context.memory.sibling(),
    };
    let mut first = start();
    rows.read_actorless(|slice| first.offer(slice, &order, wanted))?;
    let read = |(kept, block): &mut (Kept, Block), hashes: &_| {
        rows.read(hashes, block, |slice| kept.offer(slice, &order, wanted))
    };
    let workers = rows.cursor().fold(|| (start(), Block::new()), read)?;

    let (mut keys, mut counts, mut findings, mut key) =
        (KeySet::default(), Vec::new(), Findings::default(), Vec::new());
    for kept in workers.into_iter().map(|(kept, _)| kept).chain([first]) {
        context.job.check()?;
        findings.add(kept.findings);
        for row in 0..kept.columns.first().map_or(0, Vector::len) {
            key.clear();
            kept.columns.iter().for_each(|values| values.encode(row, &mut key));
            context.memory.make_room_for_keys(&mut keys, 1, key.len())?;
            let group = keys.intern(&key) as usize;
            context.memory.lengthen(&mut counts, group + 1, 0)?;
            counts[group] += 1;
        }
    }
    Ok(Reply::of_counts(context, &keys, counts, 0)?.with(findings))
}

impl Kept {
    fn offer(&mut self, slice: Slice, order: &[KeyOrder], wanted: usize) -> Result<()> {
        self.findings.add(Findings::of(&slice));
        // A row that fails does so whether it is listed or not.
        slice.batch.columns.iter().try_for_each(Column::check)?;
        self.keep_first(&slice.batch, order, wanted, slice.context)?;
        let rows = self.columns.first().map_or(0, Vector::len);
        if rows > 2 * wanted {
            let empty = |values: &mut Vector| {
                std::mem::replace(values, Vector::from_values(values.data_type, []))
            };
            let all = Batch {
                bounds: vec![0, rows as u32],
                columns: self.columns.iter_mut().map(empty).map(Column::from).collect(),
            };
            self.keep_first(&all, order, wanted, slice.context)?;
        }
        Ok(())
    }

    fn keep_first(
        &mut self,
        batch: &Batch,
        order: &[KeyOrder],
        wanted: usize,
        context: &Context,
    ) -> Result<()> {
        let first = first_rows(batch, order, wanted, context)?;
        for (kept, more) in self.columns.iter_mut().zip(&first.columns) {
            kept.append(Arc::unwrap_or_clone(first.values(more, context)?));
        }
        // Their lists double as they grow.
        self.memory.grow_to(2 * self.columns.iter().map(Vector::memory_bytes).sum::<usize>())
    }
}
