//! Exact counts in bounded memory.
//!
//! Equal values have equal hashes, so the counts of disjoint ranges of hashes add up, and so do
//! those of set operations. A level with many values therefore gets its groups and its other
//! aggregates first, and then one *slice* of the hashes after another.

use std::ops::Range;

use quadrat_core::Result;
use quadrat_core::key::KeySet;
use quadrat_proto::internal::Page;
use quadrat_sketch::HASH_END;
use quadrat_sql::plan::Level;

use super::{AggregateState, Groups, Replies, Scope, malformed, pages_of};
use crate::query::aggregates::unions;

/// The hashes in one slice, from all shards: few enough to merge in the CPU's cache.
pub const SLICE_HASHES: f64 = 300_000.0;

/// The positions of a level's aggregates that come in slices, those of the others, and the slices.
pub fn sliced_aggregates(
    level: &Level,
    table_rows: u64,
) -> (Vec<usize>, Vec<usize>, Option<Slices>) {
    let aggregates = &level.scan.aggregates;
    let uses =
        aggregates.iter().filter(|it| it.keeps_every_hash()).count() * level.deepest_overlap();
    let most_hashes = table_rows as f64 * uses as f64;
    // Derived rows would have to be worked out again for each wave of slices.
    let has_many = most_hashes > SLICE_HASHES && level.scan.derived.is_none();
    let slices = has_many.then(|| Slices::new(most_hashes, SLICE_HASHES, 1));
    let (sliced, others) = (0..aggregates.len())
        .partition(|at| slices.is_some() && aggregates[*at].keeps_every_hash());
    (sliced, others, slices)
}

/// Cuts all the hashes into ranges that each bring about as many items, such as values or groups.
pub struct Slices {
    /// How many items the shards could send in all, and how many a slice should have.
    most_items: f64,
    slice_items: f64,
    /// Each slice ends at a multiple of this.
    step: u64,
    /// The hashes below this have been read.
    start: u64,
    received: u64,
}

impl Slices {
    pub fn new(most_items: f64, slice_items: f64, step: u64) -> Self {
        Self { most_items, slice_items, step, start: 0, received: 0 }
    }

    /// The next slice. The first is narrow enough for any data, and says how wide the rest can be.
    pub fn peek(&self) -> Option<Range<u64>> {
        let read = self.start as f64 / HASH_END as f64;
        // A slice may be empty by chance, so 100 more items are assumed than it had.
        let expected = (self.received as f64 + 100.0) / read;
        let width = self.slice_items / expected.min(self.most_items) * HASH_END as f64;
        let width = (width as u64 / self.step).max(1) * self.step;
        (self.start < HASH_END).then(|| self.start..self.start.saturating_add(width).min(HASH_END))
    }

    pub fn advance(&mut self, slice: &Range<u64>, items_received: u64) {
        self.start = slice.end;
        self.received += items_received;
    }
}

impl Groups {
    /// Adds what the shards sent for the `aggregates` in one slice.
    pub fn add_slice(
        &mut self,
        scope: Scope,
        aggregates: &[usize],
        shards: &[&[Page]],
    ) -> Result<()> {
        let (job, memory) = (scope.job, &scope.memory.sibling());
        let scope = Scope { memory, ..scope };
        let pages = pages_of(shards, aggregates)?;
        memory.grow(pages.iter().map(|(_, page)| size_of_val(&page.key_lengths[..])).sum())?;
        let numbers = pages.iter().map(|(shard, page)| {
            job.check()?;
            find_groups(page, &self.index).ok_or_else(|| malformed(*shard))
        });
        let numbers = numbers.collect::<Result<_>>()?;
        let (groups, shards) = (self.index.len() + 1, shards.len());
        let replies = Replies { scope, aggregates, pages, numbers, groups, shards };
        let level = scope.level();
        for (merge, state) in level.merges.iter().zip(&mut self.states) {
            if let (Some(partials), AggregateState::Sliced(counts)) =
                (replies.of_merge(merge), state)
            {
                let unions = unions(&partials)?;
                counts.iter_mut().zip(unions).for_each(|(count, more)| *count += more.size);
            }
        }
        for (comparison, counts) in level.comparisons.iter().zip(&mut self.comparisons) {
            let Some(sides) = replies.of_comparison(comparison) else { continue };
            let more = self.row_map.compare(comparison, &sides)?;
            for (count, more) in counts.iter_mut().zip(more) {
                count.value += more.value;
                (count.low, count.high) = (count.value, count.value);
            }
        }
        Ok(())
    }
}

/// The number of each of a page's groups, all of which were in the first reply.
fn find_groups(page: &Page, index: &KeySet) -> Option<Vec<u32>> {
    let mut rest = &page.keys[..];
    page.key_lengths.iter().map(|length| index.find(rest.split_off(..*length as usize)?)).collect()
}
