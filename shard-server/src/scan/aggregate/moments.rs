//! The moments of the actors' totals, which give sampled counts and sums their intervals.
//!
//! Whole actors are drawn, not rows, so the error follows from how much the actors' totals vary.

use quadrat_core::Result;
use quadrat_core::expr::{Data, Vector};
use quadrat_service::resources::Reservation;
use quadrat_sketch::Moments;

use super::pages::{GroupStates, Partial};
use super::spread::Spread;
use crate::scan::blocks::ScanContext;

/// How many values, and their sum.
type CountAndSum = (f64, f64);

/// Some rows of one actor in one group.
#[derive(Clone, Copy, Default)]
struct ActorRun {
    hash: u64,
    group: u32,
    totals: CountAndSum,
}

/// Each group's moments of one count or sum.
pub struct ActorTotals {
    /// The runs of the actors that may have more rows to come.
    runs: Vec<ActorRun>,
    by_group: Vec<Moments>,
    memory: Reservation,
}

impl ActorTotals {
    pub fn new(context: &ScanContext) -> Self {
        Self { runs: Vec::new(), by_group: Vec::new(), memory: context.memory.sibling() }
    }

    /// Takes rows by their actor's hash and their group. `values` has no NULL.
    pub fn add(&mut self, hashes: &[u64], groups: &[u32], values: Option<&Vector>) -> Result<()> {
        let rows = hashes.iter().copied().zip(groups.iter().copied());
        match values.map(|values| &values.data) {
            None => self.add_runs(rows.map(|row| (row, 1.0))),
            Some(Data::Integers(all)) => self.add_runs(rows.zip(all.iter().map(|n| *n as f64))),
            Some(Data::Floats(all)) => self.add_runs(rows.zip(all.iter().copied())),
            Some(Data::Texts(_)) => {}
        }
        self.reserve()
    }

    /// Without a branch, since no CPU can predict where an actor's rows end.
    fn add_runs(&mut self, rows: impl ExactSizeIterator<Item = ((u64, u32), f64)>) {
        let mut end = self.runs.len();
        self.runs.resize(end + rows.len(), ActorRun::default());
        let mut run = ActorRun { hash: u64::MAX, ..ActorRun::default() };
        for ((hash, group), value) in rows {
            let is_new = (hash != run.hash) | (group != run.group);
            let so_far =
                |total: f64| f64::from_bits(total.to_bits() & u64::from(is_new).wrapping_sub(1));
            let totals = (so_far(run.totals.0) + 1.0, so_far(run.totals.1) + value);
            run = ActorRun { hash, group, totals };
            end += usize::from(is_new);
            self.runs[end - 1] = run;
        }
        self.runs.truncate(end);
    }

    /// Adds the actors so far to the moments. They must have no more rows to come.
    pub fn close_actors(&mut self, mut spread: Option<&mut Spread>) -> Result<()> {
        if !self.runs.is_sorted_by_key(|run| run.hash) {
            self.runs.sort_by_key(|run| run.hash);
        }
        let by_group = &mut self.by_group;
        let mut add = |group: u32, (count, sum): CountAndSum| {
            by_group.resize(by_group.len().max(group as usize + 1), Moments::default());
            by_group[group as usize].add(count, sum);
            Ok(())
        };
        let mut pieces = Vec::new();
        for runs in self.runs.chunk_by_mut(|left, right| left.hash == right.hash) {
            if let Some(spread) = &mut spread {
                pieces.clear();
                pieces.extend(runs.iter().map(|run| (run.group, run.totals)));
                spread.some(&mut pieces, add_totals, &mut add)?;
                continue;
            }
            runs.sort_unstable_by_key(|run| run.group);
            for runs in runs.chunk_by(|left, right| left.group == right.group) {
                let mut totals = CountAndSum::default();
                runs.iter().for_each(|run| add_totals(&mut totals, &run.totals));
                add(runs[0].group, totals)?;
            }
        }
        self.runs.clear();
        self.reserve()
    }

    /// Takes in another worker's actors.
    pub fn merge(&mut self, other: Self) -> Result<()> {
        self.by_group.resize(self.by_group.len().max(other.by_group.len()), Moments::default());
        self.by_group.iter_mut().zip(other.by_group).for_each(|(ours, theirs)| *ours += theirs);
        self.reserve()
    }

    fn reserve(&mut self) -> Result<()> {
        let runs = self.runs.capacity() * size_of::<ActorRun>();
        self.memory.grow_to(runs + self.by_group.capacity() * size_of::<Moments>())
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
