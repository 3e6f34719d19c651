//! Merge: the shards' pages to one state per group and aggregate.
//!
//! Groups are numbered once, by their keys' bytes. Each aggregate then folds its own lists from the
//! pages into arrays indexed by those numbers, so no key is decoded and no group allocates.

mod keys;

use quadrat_core::resources::{Job, Reservation};
use quadrat_core::scan::AggregateKind;
use quadrat_core::{Error, Result};
use quadrat_proto::internal::{Page, Partial};

use super::aggregates::Merged;
use super::plan::Plan;
pub use keys::{KEY_OVERHEAD_BYTES, Keys};

pub struct Groups {
    /// The states have one more group, at the end, which holds no rows.
    pub keys: Keys,
    /// One for each of the plan's merges.
    pub states: Vec<Box<dyn Merged>>,
    pub hashes_received: u64,
}

/// `shards` has each shard's pages, in shard order.
pub fn merge(plan: &Plan, shards: &[Vec<Page>], job: &Job, memory: &Reservation) -> Result<Groups> {
    let pages = shards
        .iter()
        .enumerate()
        .flat_map(|(shard, pages)| pages.iter().map(move |page| (shard, page)));
    let pages: Vec<_> = pages.collect();
    if let Some((shard, _)) =
        pages.iter().find(|(_, page)| page.partials.len() != plan.scan.aggregates.len())
    {
        return Err(malformed(*shard));
    }
    let (mut keys, numbers) = keys::number(&pages, job, memory)?;
    if plan.key_types.is_empty() && plan.calendar.is_none() && keys.count() == 0 {
        // Without GROUP BY there is one row, even if no shard read any.
        keys.push(&[]);
    }
    let states = plan.measures.merges.iter().map(|merge| {
        let parts = pages.iter().zip(&numbers).map(|(&(shard, page), groups)| Part {
            shard,
            groups,
            partial: &page.partials[merge.aggregate],
        });
        let kind = &plan.scan.aggregates[merge.aggregate].kind;
        let groups = keys.count() + 1;
        (merge.definition.merge)(&Partials { kind, parts: parts.collect(), groups, job, memory })
    });
    let states = states.collect::<Result<_>>()?;
    let partials = pages.iter().flat_map(|(_, page)| &page.partials);
    let hashes_received = partials.map(|partial| partial.hashes.len() as u64 / 8).sum();
    Ok(Groups { keys, states, hashes_received })
}

/// What every shard sent for one aggregate.
pub struct Partials<'a> {
    pub kind: &'a AggregateKind,
    pub job: &'a Job,
    pub memory: &'a Reservation,
    parts: Vec<Part<'a>>,
    groups: usize,
}

/// What one page holds for one aggregate.
pub struct Part<'a> {
    shard: usize,
    /// The number of each of the page's groups.
    pub groups: &'a [u32],
    pub partial: &'a Partial,
}

impl<'a> Partials<'a> {
    /// One state for each group, charged to the budget.
    pub fn states<T: Clone>(&self, empty: T) -> Result<Vec<T>> {
        self.memory.grow(self.groups * size_of::<T>())?;
        Ok(vec![empty; self.groups])
    }

    pub fn each<'s>(&'s self, mut visit: impl FnMut(&'s Part<'a>) -> Result<()>) -> Result<()> {
        self.parts.iter().try_for_each(|part| self.job.check().and_then(|()| visit(part)))
    }

    /// Each group's counts, added up.
    pub fn total_counts(&self) -> Result<Vec<u64>> {
        let mut totals = self.states(0_u64)?;
        self.each(|part| {
            for (group, count) in part.zip(&part.partial.counts)? {
                totals[group] = totals[group].saturating_add(*count);
            }
            Ok(())
        })?;
        Ok(totals)
    }
}

impl Part<'_> {
    /// Pairs each group with its entry in `list`.
    pub fn zip<'s, T>(&'s self, list: &'s [T]) -> Result<impl Iterator<Item = (usize, &'s T)>> {
        self.expect(list.len() == self.groups.len())?;
        Ok(self.groups.iter().map(|group| *group as usize).zip(list))
    }

    pub fn expect(&self, is_sound: bool) -> Result<()> {
        if is_sound { Ok(()) } else { Err(self.malformed()) }
    }

    pub fn malformed(&self) -> Error {
        malformed(self.shard)
    }
}

fn malformed(shard: usize) -> Error {
    Error::Internal(format!(
        "shard {shard} sent a malformed page; do all servers run the same release?"
    ))
}
