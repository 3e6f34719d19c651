//! The pass for the intervals of counts and sums in a population sample.
//!
//! Whole actors are drawn, not rows, so the error follows from how much the actors' totals vary.

use std::ops::Range;

use quadrat_core::Result;
use quadrat_core::expr::{Data, State, Vector};
use quadrat_sketch::Moments;

use super::slices::Slices;
use super::totals::Input;
use crate::scan::pages::{Lists, Output};
use crate::scan::prepared::{Block, Prepared};
use crate::scan::spread::Spread;
use crate::scan::{Charge, Query, workers};

/// How many values, and their sum.
type Totals = (f64, f64);

/// Some rows of one actor in one group.
struct Run {
    hash: u64,
    group: u32,
    totals: Totals,
}

/// A count or a sum, with each group's moments.
pub struct WithMoments<'a> {
    total: Box<dyn Output + 'a>,
    by_group: Vec<Moments>,
    charge: Charge<'a>,
}

/// `inputs` has the total's input for each segment.
pub fn run<'a>(
    query: &'a Query<'a>,
    segments: &[Prepared<'a>],
    inputs: &[&Input],
    total: Box<dyn Output + 'a>,
    spread: &mut Option<Spread>,
) -> Result<WithMoments<'a>> {
    let mut output = WithMoments { total, by_group: Vec::new(), charge: Charge::new(query.memory) };
    let mut slices = Slices::new(0..query.sampled_below());
    let mut of_actor = Vec::new();
    while let Some(round) = slices.next_round(query.job, segments.iter()) {
        let read = |hashes: &Range<u64>| read(query, segments, inputs, hashes);
        for (runs, _charge) in workers::map(query.job, &round, read)? {
            for runs in runs.chunk_by(|left, right| left.hash == right.hash) {
                of_actor.clear();
                of_actor.extend(runs.iter().map(|run| (run.group, run.totals)));
                output.add_actor(&mut of_actor, spread)?;
            }
        }
    }
    Ok(output)
}

/// The runs of the actors with these hashes, in the order of the hashes.
fn read<'a>(
    query: &Query<'a>,
    segments: &[Prepared],
    inputs: &[&Input],
    hashes: &Range<u64>,
) -> Result<(Vec<Run>, Charge<'a>)> {
    let (mut runs, mut charge) = (Vec::new(), Charge::new(query.memory));
    for (segment, input) in segments.iter().zip(inputs) {
        for span in segment.spans_of(hashes) {
            let mut add = |block: &Block| {
                let values = input.value.as_ref().map(|value| value.evaluate(block.rows()));
                let hashes = segment.order.hashes(block.rows());
                add_runs(&mut runs, &hashes, &block.groups, values.transpose()?);
                charge.cover(runs.capacity() * size_of::<Run>())
            };
            segment.for_each_block(span, |all| all, |b| b.filtered(&input.filter, &mut add))?;
        }
    }
    if !runs.is_sorted_by_key(|run| run.hash) {
        runs.sort_by_key(|run| run.hash);
    }
    Ok((runs, charge))
}

fn add_runs(runs: &mut Vec<Run>, hashes: &[u64], groups: &[u32], values: Option<Vector>) {
    let mut add = |place: usize, value: f64| {
        let (hash, group) = (hashes[place], groups[place]);
        match runs.last_mut() {
            Some(run) if (run.hash, run.group) == (hash, group) => {
                add_totals(&mut run.totals, &(1.0, value));
            }
            _ => runs.push(Run { hash, group, totals: (1.0, value) }),
        }
    };
    let Some(values) = values else { return (0..groups.len()).for_each(|place| add(place, 1.0)) };
    let valid = (0..groups.len()).filter(|place| values.states[*place] == State::Valid);
    match &values.data {
        Data::Integers(all) => valid.for_each(|place| add(place, all[place] as f64)),
        Data::Floats(all) => valid.for_each(|place| add(place, all[place])),
        Data::Texts(_) => {}
    }
}

fn add_totals(totals: &mut Totals, more: &Totals) {
    *totals = (totals.0 + more.0, totals.1 + more.1);
}

impl WithMoments<'_> {
    fn add_actor(&mut self, runs: &mut [(u32, Totals)], spread: &mut Option<Spread>) -> Result<()> {
        let mut add = |group: u32, (count, sum): Totals| {
            if self.by_group.len() <= group as usize {
                self.by_group.resize(group as usize + 1, Moments::default());
                self.charge.cover(self.by_group.capacity() * size_of::<Moments>())?;
            }
            self.by_group[group as usize].add(count, sum);
            Ok(())
        };
        if let Some(spread) = spread {
            return spread.some(runs, add_totals, add);
        }
        runs.sort_unstable_by_key(|(group, _)| *group);
        runs.chunk_by(|left, right| left.0 == right.0).try_for_each(|runs| {
            let mut totals = Totals::default();
            runs.iter().for_each(|(_, more)| add_totals(&mut totals, more));
            add(runs[0].0, totals)
        })
    }
}

impl Output for WithMoments<'_> {
    fn write(&self, group: usize, piece: usize, out: &mut Lists) {
        self.total.write(group, piece, out);
        out.moments.extend(self.by_group.get(group).copied().unwrap_or_default().to_words());
    }
}
