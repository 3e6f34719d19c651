//! Counts actors that come in the order of their hashes.
//!
//! A group needs no set, only a count and the last hash, and that hash is its threshold once the
//! count passes the limit.

use quadrat_core::Result;
use quadrat_core::scan::Sampling;
use quadrat_service::resources::Reservation;
use quadrat_sketch::HASH_END;

use super::pages::{GroupStates, Partial};
use super::spread::Spread;
use crate::scan::blocks::ScanContext;

/// An actor's hash, and a group that it was seen in.
pub type Sighting = (u64, u32);

/// One request's count of each group's actors.
pub struct Counter {
    limit: u32,
    halving: bool,
    counts: Vec<Progress>,
    /// Apart from `counts`, so that checking a row touches little memory.
    pub full: Vec<bool>,
    pub any_full: bool,
    memory: Reservation,
}

#[derive(Clone, Copy)]
struct Progress {
    last_hash: u64,
    /// Stops at one past the limit.
    count: u32,
    /// How many were below the greatest power of two that is at most `last_hash`.
    below_power: u32,
}

const NO_PROGRESS: Progress = Progress { last_hash: HASH_END, count: 0, below_power: 0 };

impl Counter {
    pub fn new(context: &ScanContext, sampling: Sampling) -> Self {
        Self {
            limit: sampling.limit.unwrap_or(u32::MAX).min(u32::MAX - 1),
            halving: sampling.halving,
            counts: Vec::new(),
            full: Vec::new(),
            any_full: false,
            memory: context.memory.sibling(),
        }
    }

    pub fn is_full(&self, group: u32) -> bool {
        self.full.get(group as usize) == Some(&true)
    }

    /// Counts sightings in pieces of time, ascending, in each period that holds them.
    pub fn count_in_periods(&mut self, sightings: &[Sighting], spread: &mut Spread) -> Result<()> {
        let (mut pieces, mut periods) = (Vec::new(), Vec::new());
        for of_actor in sightings.chunk_by(|left, right| left.0 == right.0) {
            pieces.clear();
            periods.clear();
            pieces.extend(of_actor.iter().map(|(_, group)| *group));
            spread.holding(&mut pieces, |group| periods.push((of_actor[0].0, group)))?;
            self.count(&periods, spread.group_count())?;
        }
        Ok(())
    }

    /// Each group's sightings ascend, and follow those of the calls before.
    pub fn count(&mut self, sightings: &[Sighting], group_count: usize) -> Result<()> {
        self.counts.resize(group_count, NO_PROGRESS);
        self.full.resize(group_count, false);
        for (hash, group) in sightings {
            let progress = &mut self.counts[*group as usize];
            if progress.count > self.limit {
                continue;
            }
            if self.halving && hash.leading_zeros() != progress.last_hash.leading_zeros() {
                progress.below_power = progress.count;
            }
            progress.count += u32::from(progress.last_hash != *hash);
            progress.last_hash = *hash;
            if progress.count > self.limit {
                (self.full[*group as usize], self.any_full) = (true, true);
            }
        }
        self.memory.grow_to(self.counts.capacity() * (size_of::<Progress>() + 1))
    }
}

impl GroupStates for Counter {
    fn write(&self, group: usize, _: usize, out: &mut Partial) {
        let Progress { last_hash, count, below_power } =
            *self.counts.get(group).unwrap_or(&NO_PROGRESS);
        let (size, threshold) = match (count > self.limit, self.halving) {
            (false, _) => (count, 0),
            (true, false) => (self.limit, last_hash),
            (true, true) => (below_power, 1 << last_hash.ilog2()),
        };
        out.counts.push(size.into());
        out.thresholds.push(threshold);
    }
}
