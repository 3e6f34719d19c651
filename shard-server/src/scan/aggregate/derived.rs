//! The pass over derived rows. They are costly to work out, so one pass feeds every aggregate.
//!
//! It follows the cursor, as the pass for unique actors does, and stops in the same way: once every
//! group that there could be is full.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;
use quadrat_core::Result;
use quadrat_core::expr::{Expr, State, Vector};
use quadrat_core::key::KeySet;
use quadrat_core::scan::{Aggregate, AggregateKind};
use quadrat_operators::{Column, Selection, pick, range_of_each_row};
use quadrat_sketch::HASH_END;

use super::counter::Counter;
use super::pages::GroupStates;
use super::samples::Samples;
use super::sightings::Sighting;
use super::totals::TotalStates;
use super::whole_sets::WholeSets;
use super::{AggregateStates, Spread, total_of};
use crate::scan::blocks::{Block, ScanContext};
use crate::scan::derived::{DerivedRows, Grouped, Grouper, Slice};

/// What a pass found, apart from the aggregates.
#[derive(Default)]
pub struct Findings {
    pub rows_scanned: usize,
    pub has_open_attempts: bool,
}

impl Findings {
    pub fn of(slice: &Slice) -> Self {
        Self {
            rows_scanned: slice.rows_scanned,
            has_open_attempts: slice.context.found_open_attempt(),
        }
    }

    pub fn add(&mut self, more: Self) {
        self.rows_scanned += more.rows_scanned;
        self.has_open_attempts |= more.has_open_attempts;
    }
}

/// One worker's states of one aggregate.
enum States<'a> {
    Total(TotalStates),
    /// Those of the slice at hand, until its turn comes to be counted.
    Actors(Vec<Sighting>),
    Samples(Samples),
    WholeSets(WholeSets<'a>),
}

struct Worker<'a> {
    context: &'a ScanContext<'a>,
    states: Vec<States<'a>>,
    grouper: Grouper,
    findings: Findings,
}

/// What takes the slices in order.
struct Counted {
    /// One for each aggregate of unique actors.
    counters: Vec<Counter>,
    findings: Findings,
    /// `None` until it is first needed.
    possible_groups: Option<Option<KeySet>>,
    is_done: bool,
}

pub fn run<'a>(
    rows: &'a DerivedRows<'a>,
    spread: &mut Option<Spread>,
) -> Result<(AggregateStates, Findings)> {
    let (context, cursor) = (rows.context, rows.cursor());
    let (aggregates, job) = (&context.scan.aggregates, context.job);
    let counters = aggregates.iter().filter_map(|aggregate| match aggregate.kind {
        AggregateKind::UniqueActors(sampling) => Some(Counter::new(context, sampling)),
        _ => None,
    });
    let mut counted = Counted {
        counters: counters.collect(),
        findings: Findings::default(),
        possible_groups: None,
        is_done: false,
    };
    let may_stop = !aggregates.is_empty() && counted.counters.len() == aggregates.len();
    let shared = spread.as_mut().map(Mutex::new);
    let add = |worker: &mut Worker, slice: Slice| {
        worker.add(&slice)?;
        let mut spread =
            shared.as_ref().filter(|_| context.sampled_below() < HASH_END).map(|it| job.lock(it));
        worker.states.iter_mut().try_for_each(|states| match states {
            States::Total(total) => total.close_actors(spread.as_mut().map(|it| &mut ***it)),
            _ => Ok(()),
        })
    };
    let mut first = Worker::new(context);
    rows.read_actorless(|slice| add(&mut first, slice))?;
    let read = |(worker, block): &mut (Worker, Block), hashes: &Range<u64>| {
        rows.read(hashes, block, |slice| add(worker, slice))
    };
    let commit = |(worker, _): &mut (Worker, Block), counted: &mut Counted| {
        let mut spread = shared.as_ref().map(|it| job.lock(it));
        let mut spread = spread.as_mut().map(|it| &mut ***it);
        counted.take(worker, spread.as_deref_mut())?;
        if may_stop && !counted.is_done && counted.has_filled_every_group(rows, spread)? {
            counted.is_done = true;
            cursor.open().for_each(|(position, _)| cursor.close(position));
        }
        Ok(())
    };
    let workers = cursor.fold_in_order(
        &mut counted,
        || (Worker::new(context), Block::new()),
        read,
        commit,
    )?;
    let workers = workers.into_iter().map(|(worker, _)| worker).chain([first]);

    let mut workers = Vec::from_iter(workers.map(|worker| worker.states.into_iter()));
    let (mut counters, mut outputs) = (counted.counters.into_iter(), AggregateStates::new());
    for aggregate in aggregates {
        let each = workers.iter_mut().filter_map(Iterator::next);
        outputs.extend(
            finish(aggregate, each, context, spread)?.or_else(|| Some(Box::new(counters.next()?))),
        );
    }
    Ok((outputs, counted.findings))
}

/// Merges the workers' states. `None` for unique actors, which are counted as they come.
fn finish<'a>(
    aggregate: &Aggregate,
    workers: impl Iterator<Item = States<'a>>,
    context: &ScanContext,
    spread: &mut Option<Spread>,
) -> Result<Option<Box<dyn GroupStates>>> {
    let (mut totals, mut samples, mut sets) = (Vec::new(), None::<Samples>, Vec::new());
    for states in workers {
        match (states, &mut samples) {
            (States::Total(total), _) => totals.push(vec![total]),
            (States::Samples(more), Some(samples)) => samples.merge(more, context)?,
            (States::Samples(first), None) => samples = Some(first),
            (States::WholeSets(more), _) => sets.push(more),
            (States::Actors(_), _) => {}
        }
    }
    if let (Some(samples), AggregateKind::UniqueValues(_, sampling)) = (samples, &aggregate.kind) {
        return Ok(Some(Box::new(samples.finish(context, sampling.halving, spread)?)));
    } else if let Some(mut first) = sets.pop() {
        first.finish(context, sets)?;
        return Ok(Some(Box::new(first.slice(context, &(0..HASH_END), spread)?)));
    }
    Ok(TotalStates::finish(totals.into_iter(), context, spread)?
        .pop()
        .map(|total| Box::new(total) as _))
}

impl Counted {
    fn take(&mut self, worker: &mut Worker, mut spread: Option<&mut Spread>) -> Result<()> {
        let findings = std::mem::take(&mut worker.findings);
        // Whether a worker reads past the stop is a matter of timing, and must not show.
        if !self.is_done {
            self.findings.add(findings);
        }
        let seen = worker.states.iter_mut().filter_map(|states| match states {
            States::Actors(sightings) => Some(std::mem::take(sightings)),
            _ => None,
        });
        self.counters.iter_mut().zip(seen).try_for_each(|(counter, seen)| match &mut spread {
            Some(spread) => counter.count_in_periods(&seen, spread, worker.context),
            None => counter.count(&seen, worker.context.group_count()),
        })
    }

    fn has_filled_every_group(
        &mut self,
        rows: &DerivedRows,
        mut spread: Option<&mut Spread>,
    ) -> Result<bool> {
        let (context, counters) = (rows.context, &self.counters);
        if !counters.iter().all(Counter::has_full_group)
            || matches!(self.possible_groups, Some(None))
        {
            return Ok(false);
        }
        let is_full = |group: u32| counters.iter().all(|counter| counter.is_full(group));
        let count = context.group_count() as u32;
        for group in 0..count {
            if !spread
                .as_mut()
                .map_or(Ok(is_full(group)), |it| it.all_holding_group(group, is_full))?
            {
                return Ok(false);
            }
        }
        if self.possible_groups.is_none() {
            self.possible_groups = Some(rows.possible_groups()?);
        }
        let seen = context.keys.read();
        let is_seen = |key: &[u8]| seen.find(key).is_some_and(|group| group < count);
        Ok(self
            .possible_groups
            .iter()
            .flatten()
            .any(|all| (0..all.len() as u32).all(|at| is_seen(all.key(at)))))
    }
}

impl<'a> Worker<'a> {
    fn new(context: &'a ScanContext<'a>) -> Self {
        let start = |aggregate: &Aggregate| match (total_of(aggregate), &aggregate.kind) {
            (Some(total), _) => States::Total(TotalStates::new(&total, context)),
            _ if aggregate.keeps_every_hash() => {
                States::WholeSets(WholeSets::new(context, 0..HASH_END))
            }
            (_, AggregateKind::UniqueValues(_, sampling)) => {
                States::Samples(Samples::new(context, sampling.limit))
            }
            _ => States::Actors(Vec::new()),
        };
        let (grouper, findings) = Default::default();
        Self {
            context,
            states: context.scan.aggregates.iter().map(start).collect(),
            grouper,
            findings,
        }
    }

    fn add(&mut self, slice: &Slice) -> Result<()> {
        self.findings = Findings::of(slice);
        let grouped = self.grouper.group(slice, self.context)?;
        for (states, aggregate) in self.states.iter_mut().zip(&self.context.scan.aggregates) {
            let passing = grouped.batch.passing(&aggregate.conditions, slice.context)?;
            let rows = Passing { slice, grouped: &grouped, only: passing.as_ref() };
            match (states, aggregate.arguments()) {
                (States::Total(total), arguments) => {
                    total.cover(self.context.group_count())?;
                    let values: Vec<_> =
                        arguments.iter().map(|it| rows.values(it)).collect::<Result<_>>()?;
                    total.update(&rows.groups(), &values, || rows.actor_hashes())?;
                }
                (States::Samples(samples), [value]) => rows.each_hash(value, |group, hash| {
                    if hash < samples.wanted_below(group) {
                        samples.add(group, [hash].into_iter())
                    } else {
                        Ok(())
                    }
                })?,
                (States::WholeSets(sets), [value]) => {
                    rows.each_hash(value, |group, hash| sets.add_hash(group, hash))?
                }
                (States::Actors(sightings), _) if !slice.is_actorless => {
                    *sightings = rows.sightings()
                }
                _ => {}
            }
        }
        Ok(())
    }
}

/// The rows of a slice that one aggregate sees.
struct Passing<'a> {
    slice: &'a Slice<'a>,
    grouped: &'a Grouped,
    only: Option<&'a Selection>,
}

impl Passing<'_> {
    fn groups(&self) -> Cow<'_, [u32]> {
        let all = self.grouped.of_rows();
        self.only.map_or(all.into(), |only| pick(all, &only.rows).into())
    }

    fn values(&self, value: &Expr) -> Result<Arc<Vector>> {
        let batch = self.grouped.batch.project(
            self.only,
            std::slice::from_ref(value),
            self.slice.context,
        )?;
        let values = batch.values(&batch.columns[0], self.slice.context)?;
        values.check().map(|()| values)
    }

    fn actor_hashes(&self) -> Vec<u64> {
        let bounds = &self.grouped.batch.bounds;
        let among = self.only.map(|only| only.bounds_among(bounds));
        pick(self.slice.hashes, &range_of_each_row(among.as_ref().unwrap_or(bounds)))
    }

    /// One for each run that has any of the rows.
    fn sightings(&self) -> Vec<Sighting> {
        let Grouped { runs, of_runs, .. } = self.grouped;
        let each = range_of_each_row(&runs.of_actors).into_iter().zip(of_runs);
        let each = each.map(|(actor, group)| Sighting {
            hash: self.slice.hashes[actor as usize],
            group: *group,
            totals: (),
        });
        let Some(only) = self.only else { return each.collect() };
        let (mut sightings, mut count) = (vec![Sighting::default(); of_runs.len()], 0);
        for (sighting, rows) in each.zip(only.bounds_among(&runs.bounds).windows(2)) {
            sightings[count] = sighting;
            count += usize::from(rows[0] < rows[1]);
        }
        sightings.truncate(count);
        sightings
    }

    /// Visits each value that is not NULL, as its group and its hash.
    fn each_hash(&self, value: &Expr, mut visit: impl FnMut(u32, u64) -> Result<()>) -> Result<()> {
        if matches!(self.grouped.batch.evaluate(value, self.slice.context)?, Column::Actor) {
            return self.sightings().iter().try_for_each(|it| visit(it.group, it.hash));
        }
        let (values, groups) = (self.values(value)?, self.groups());
        let mut valid =
            groups.iter().enumerate().filter(|(row, _)| values.states[*row] == State::Valid);
        valid.try_for_each(|(row, group)| visit(*group, values.hashed(row).hash))
    }
}
