//! One aggregate's lists in the shards' pages, as its merging reads them.

use quadrat_core::scan::AggregateKind;
use quadrat_core::{Error, Result};
use quadrat_proto::internal::Partial;
use quadrat_service::resources::{Job, Reservation};
use quadrat_sketch::{HASH_CODES, Population};

/// What every shard sent for one aggregate.
pub struct Partials<'a> {
    pub kind: &'a AggregateKind,
    /// Which quantile is wanted of it.
    pub share: Option<f64>,
    pub population: &'a Population,
    pub shards: usize,
    pub job: &'a Job,
    pub memory: &'a Reservation,
    pub parts: Vec<PagePartial<'a>>,
    pub groups: usize,
}

/// What one page holds for one aggregate.
pub struct PagePartial<'a> {
    pub shard: usize,
    /// The number of each of the page's groups.
    pub groups: &'a [u32],
    pub partial: &'a Partial,
}

impl<'a> Partials<'a> {
    /// One state for each group, charged to the budget.
    pub fn states<T: Clone>(&self, empty: T) -> Result<Vec<T>> {
        repeated(empty, self.groups, self.memory)
    }

    /// Whether only some of the actors were read.
    pub fn is_sample(&self) -> bool {
        self.population.hash_codes() < HASH_CODES
    }

    pub fn each<'s>(
        &'s self,
        mut visit: impl FnMut(&'s PagePartial<'a>) -> Result<()>,
    ) -> Result<()> {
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

impl PagePartial<'_> {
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

pub fn malformed(shard: usize) -> Error {
    Error::Internal(format!(
        "shard {shard} sent a malformed page; do all servers run the same release?"
    ))
}

pub fn repeated<T: Clone>(item: T, count: usize, memory: &Reservation) -> Result<Vec<T>> {
    memory.grow(count * size_of::<T>())?;
    Ok(vec![item; count])
}
