//! Exact counts in bounded memory.
//!
//! Equal values have equal hashes, so the counts of disjoint ranges of hashes add up, and so do
//! those of set operations. A level with many values is therefore scanned once for its other
//! aggregates and its groups, and then once for each *slice* of the hashes, in order.

use std::ops::Range;

use quadrat_core::Result;
use quadrat_core::key::KeySet;
use quadrat_core::scan::{AggregateKind, Sampling};
use quadrat_proto::internal::Page;
use quadrat_sketch::HASH_END;
use quadrat_sql::plan::Level;

use super::{AggregateState, Groups, Replies, Scope, malformed, pages_of};
use crate::query::aggregates::unions;

/// The hashes in one slice, from all shards. Each takes 8 bytes, and twice that again in buffers.
pub const SLICE_HASHES: f64 = 1_500_000.0;

/// The slices of one level.
pub struct Slices {
    /// The positions of the aggregates that are read in slices, and of those that aren't.
    pub sliced: Vec<usize>,
    pub others: Vec<usize>,
    /// How many hashes the shards could send, at the most.
    most_hashes: f64,
    /// The hashes below this have been read.
    start: u64,
    received: u64,
}

impl Slices {
    pub fn of(level: &Level, table_rows: u64) -> Self {
        let aggregates = &level.scan.aggregates;
        let keeps_all = |at: &usize| {
            matches!(
                aggregates[*at].kind,
                AggregateKind::UniqueValues(_, Sampling { limit: None, .. })
            )
        };
        let uses = (0..aggregates.len()).filter(keeps_all).count();
        let uses = uses * level.deepest_overlap();
        let most_hashes = table_rows as f64 * uses as f64;
        let (sliced, others) =
            (0..aggregates.len()).partition(|at| most_hashes > SLICE_HASHES && keeps_all(at));
        Self { sliced, others, most_hashes, start: 0, received: 0 }
    }

    /// The next slice. The first is narrow enough for any data, and says how wide the rest can be.
    pub fn peek(&self) -> Option<Range<u64>> {
        let read = self.start as f64 / HASH_END as f64;
        // A slice may be empty by chance, so 100 more hashes are assumed than it had.
        let expected = (self.received as f64 + 100.0) / read;
        let width = SLICE_HASHES / expected.min(self.most_hashes) * HASH_END as f64;
        let end = self.start.saturating_add((width as u64).max(1)).min(HASH_END);
        (!self.sliced.is_empty() && self.start < HASH_END).then_some(self.start..end)
    }

    pub fn advance(&mut self, slice: &Range<u64>, hashes_received: u64) {
        self.start = slice.end;
        self.received += hashes_received;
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
        let Scope { job, memory, .. } = scope;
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

/// The number of each of a page's groups, all of which the first scan has found.
fn find_groups(page: &Page, index: &KeySet) -> Option<Vec<u32>> {
    let mut rest = &page.keys[..];
    page.key_lengths.iter().map(|length| index.find(rest.split_off(..*length as usize)?)).collect()
}
