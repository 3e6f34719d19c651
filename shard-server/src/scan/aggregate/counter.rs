//! Counts actors that come in the order of their hashes.
//!
//! A group needs no set, only a count and the last hash, and that hash is its threshold once the
//! count passes the limit.

use quadrat_core::Result;
use quadrat_core::scan::Sampling;
use quadrat_service::resources::Reservation;
use quadrat_sketch::HASH_END;

use super::pages::{GroupStates, Partial};
use super::sightings::Sighting;
use super::spread::Spread;
use crate::scan::blocks::ScanContext;

/// With more groups of pieces than this, looking for those that are done costs more than it saves.
const MAX_WATCHED_PIECES: usize = 1 << 14;

/// One request's count of each group's actors.
pub struct Counter {
    limit: u64,
    halving: bool,
    counts: Vec<Progress>,
    /// With halving, by group: how many were below the greatest power of two that is at most the
    /// last hash.
    below_power: Vec<u64>,
    /// The groups that have passed the limit, in the order that they did.
    full: Vec<u32>,
    /// Where periods overlap: the groups of pieces whose every period is full, and all the others.
    done_pieces: Vec<u32>,
    open_pieces: Vec<u32>,
    memory: Reservation,
}

#[derive(Clone, Copy)]
struct Progress {
    last_hash: u64,
    /// Stops at one past the limit.
    count: u64,
}

const NO_PROGRESS: Progress = Progress { last_hash: HASH_END, count: 0 };

impl Counter {
    pub fn new(context: &ScanContext, sampling: Sampling) -> Self {
        let (counts, below_power, full, done_pieces, open_pieces) = Default::default();
        let (limit, memory) =
            (sampling.limit.map_or(u64::MAX, u64::from), context.memory.sibling());
        Self {
            limit,
            halving: sampling.halving,
            counts,
            below_power,
            full,
            done_pieces,
            open_pieces,
            memory,
        }
    }

    pub fn is_full(&self, group: u32) -> bool {
        self.counts.get(group as usize).is_some_and(|progress| progress.count > self.limit)
    }

    pub fn has_full_group(&self) -> bool {
        !self.full.is_empty()
    }

    /// The groups whose rows can change nothing. The list only grows.
    pub fn done(&self, are_pieces: bool) -> &[u32] {
        if are_pieces { &self.done_pieces } else { &self.full }
    }

    /// For a count without a limit.
    pub fn set_count(&mut self, group: u32, count: u64) -> Result<()> {
        self.memory.lengthen(&mut self.counts, group as usize + 1, NO_PROGRESS)?;
        self.counts[group as usize].count = count;
        Ok(())
    }

    /// Counts sightings in pieces of time, ascending, in each period that holds them.
    pub fn count_in_periods(
        &mut self,
        sightings: &[Sighting],
        spread: &mut Spread,
        context: &ScanContext,
    ) -> Result<()> {
        let (mut pieces, mut periods, full_before) = (Vec::new(), Vec::new(), self.full.len());
        for of_actor in sightings.chunk_by(|left, right| left.hash == right.hash) {
            pieces.clear();
            periods.clear();
            pieces.extend(of_actor.iter().map(|sighting| sighting.group));
            spread.holding(&mut pieces, |group| periods.push(Sighting { group, ..of_actor[0] }))?;
            self.count(&periods, spread.group_count())?;
        }
        let known = self.done_pieces.len() + self.open_pieces.len();
        if self.full.len() > full_before && context.group_count() <= MAX_WATCHED_PIECES {
            self.open_pieces.extend(known as u32..context.group_count() as u32);
            for piece in std::mem::take(&mut self.open_pieces) {
                match spread.all_holding_group(piece, |period| self.is_full(period))? {
                    true => self.done_pieces.push(piece),
                    false => self.open_pieces.push(piece),
                }
            }
        }
        Ok(())
    }

    /// Each group's sightings ascend, and follow those of the calls before.
    pub fn count(&mut self, sightings: &[Sighting], group_count: usize) -> Result<()> {
        self.memory.lengthen(&mut self.counts, group_count, NO_PROGRESS)?;
        if self.halving {
            self.memory.lengthen(&mut self.below_power, group_count, 0)?;
        }
        let (counts, limit, halving) = (&mut self.counts[..], self.limit, self.halving);
        for &Sighting { hash, group, .. } in sightings {
            let progress = &mut counts[group as usize];
            if progress.count > limit {
                continue;
            }
            if halving && hash.leading_zeros() != progress.last_hash.leading_zeros() {
                self.below_power[group as usize] = progress.count;
            }
            progress.count += u64::from(progress.last_hash != hash);
            progress.last_hash = hash;
            if progress.count > limit {
                self.memory.make_room(&mut self.full, 1)?;
                self.full.push(group);
            }
        }
        Ok(())
    }
}

impl GroupStates for Counter {
    fn write(&self, group: usize, _: usize, out: &mut Partial) {
        let Progress { last_hash, count } = *self.counts.get(group).unwrap_or(&NO_PROGRESS);
        let (size, threshold) = match (count > self.limit, self.halving) {
            (false, _) => (count, 0),
            (true, false) => (self.limit, last_hash),
            (true, true) => (self.below_power[group], 1 << last_hash.ilog2()),
        };
        out.counts.push(size);
        out.thresholds.push(threshold);
    }
}
