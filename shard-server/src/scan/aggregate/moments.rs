//! The moments of the actors' totals, which give sampled counts and sums their intervals.
//!
//! Whole actors are drawn, not rows, so the error follows from how much the actors' totals vary.

use quadrat_core::Result;
use quadrat_core::expr::{Data, Vector};
use quadrat_service::resources::Reservation;
use quadrat_sketch::Moments;

use super::pages::{GroupStates, Partial};
use super::sightings::{MANY_SIGHTINGS, Sighting, Sightings};
use super::spread::Spread;
use crate::scan::blocks::ScanContext;

/// How many values, and their sum.
type CountAndSum = (f64, f64);

/// Each group's moments of one count or sum.
pub struct ActorTotals {
    /// Of the actors that may have more rows to come.
    sightings: Sightings<CountAndSum>,
    by_group: Vec<Moments>,
    memory: Reservation,
}

impl ActorTotals {
    pub fn new(context: &ScanContext) -> Self {
        let sightings = Sightings::new(&context.memory, MANY_SIGHTINGS, add_totals);
        Self { sightings, by_group: Vec::new(), memory: context.memory.sibling() }
    }

    /// Takes rows by their actor's hash and their group. `values` has no NULL.
    pub fn add(&mut self, hashes: &[u64], groups: &[u32], values: Option<&Vector>) -> Result<()> {
        let rows = hashes.iter().copied().zip(groups.iter().copied());
        match values.map(|values| &values.data) {
            None => self.add_rows(rows.map(|row| (row, 1.0))),
            Some(Data::Integers(all)) => self.add_rows(rows.zip(all.iter().map(|n| *n as f64))),
            Some(Data::Floats(all)) => self.add_rows(rows.zip(all.iter().copied())),
            Some(Data::Texts(_)) => Ok(()),
        }
    }

    /// Without a branch, since no CPU can predict where an actor's rows end.
    fn add_rows(&mut self, rows: impl ExactSizeIterator<Item = ((u64, u32), f64)>) -> Result<()> {
        let list = self.sightings.with_room(rows.len())?;
        let mut end = list.len();
        list.resize(end + rows.len(), Sighting::default());
        let mut last = Sighting { hash: u64::MAX, ..Sighting::<CountAndSum>::default() };
        for ((hash, group), value) in rows {
            let is_new = (hash != last.hash) | (group != last.group);
            let so_far =
                |total: f64| f64::from_bits(total.to_bits() & u64::from(is_new).wrapping_sub(1));
            let totals = (so_far(last.totals.0) + 1.0, so_far(last.totals.1) + value);
            last = Sighting { hash, group, totals };
            end += usize::from(is_new);
            list[end - 1] = last;
        }
        list.truncate(end);
        Ok(())
    }

    /// Adds the actors so far to the moments. They must have no more rows to come.
    pub fn close_actors(&mut self, mut spread: Option<&mut Spread>) -> Result<()> {
        self.sightings.join_repeats()?;
        let mut add = |group: u32, (count, sum): CountAndSum| {
            self.memory.lengthen(&mut self.by_group, group as usize + 1, Moments::default())?;
            self.by_group[group as usize].add(count, sum);
            Ok(())
        };
        let mut pieces = Vec::new();
        for of_actor in self.sightings.list().chunk_by(|left, right| left.hash == right.hash) {
            pieces.clear();
            pieces.extend(of_actor.iter().map(|it| (it.group, it.totals)));
            match &mut spread {
                Some(spread) => spread.some(&mut pieces, add_totals, &mut add)?,
                None => pieces.iter().try_for_each(|(group, totals)| add(*group, *totals))?,
            }
        }
        self.sightings.clear();
        Ok(())
    }

    /// Takes in another worker's actors.
    pub fn merge(&mut self, other: Self) -> Result<()> {
        self.memory.lengthen(&mut self.by_group, other.by_group.len(), Moments::default())?;
        self.by_group.iter_mut().zip(other.by_group).for_each(|(ours, theirs)| *ours += theirs);
        Ok(())
    }
}

fn add_totals(totals: &mut CountAndSum, more: &CountAndSum) {
    *totals = (totals.0 + more.0, totals.1 + more.1);
}

impl GroupStates for ActorTotals {
    fn write(&self, group: usize, _: usize, out: &mut Partial) {
        out.moments.extend(self.by_group.get(group).copied().unwrap_or_default().to_words());
    }
}
