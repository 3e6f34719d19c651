//! One aggregate's lists in the shards' pages, as its merging reads them.

use quadrat_core::result::Accuracy;
use quadrat_core::scan::AggregateKind;
use quadrat_core::{Error, Result};
use quadrat_proto::internal::Partial;
use quadrat_service::resources::{Job, Reservation};
use quadrat_sketch::{HASH_CODES, Population};

/// What every shard sent for one aggregate.
pub struct Partials<'a> {
    pub kind: &'a AggregateKind,
    /// Which quantile or percentile is wanted of it.
    pub share: Option<f64>,
    /// What `string_agg` puts between its values.
    pub separator: Option<&'a str>,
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
        self.memory.repeat(empty, self.groups)
    }

    /// Whether only some of the actors were read.
    pub fn is_sample(&self) -> bool {
        self.population.hash_codes() < HASH_CODES
    }

    /// Of a value that a sample says nothing certain about.
    pub fn exact_unless_sampled(&self) -> Accuracy {
        if self.is_sample() { Accuracy::Unknown } else { Accuracy::Exact }
    }

    pub fn each<'s>(
        &'s self,
        mut visit: impl FnMut(&'s PagePartial<'a>) -> Result<()>,
    ) -> Result<()> {
        self.parts.iter().try_for_each(|part| self.job.check().and_then(|()| visit(part)))
    }

    /// Adds each group's entries in one `list` of the pages to a state that starts empty.
    pub fn fold<S: Clone + Default, T: Copy>(
        &self,
        list: fn(&Partial) -> &[T],
        add: impl Fn(&mut S, T),
    ) -> Result<Vec<S>> {
        let mut states = self.states(S::default())?;
        self.each(|part| {
            part.zip(list(part.partial))?.for_each(|(group, it)| add(&mut states[group], *it));
            Ok(())
        })?;
        Ok(states)
    }

    /// Each group's counts, added up.
    pub fn total_counts(&self) -> Result<Vec<u64>> {
        self.fold(|it| &it.counts, |total: &mut u64, count| *total = total.saturating_add(count))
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
