//! The pass for aggregates that need every row: counts, sums, extremes and quantiles.

use std::any::Any;
use std::ops::Range;

use parking_lot::Mutex;
use quadrat_core::Result;
use quadrat_core::expr::{Expr, State, Vector};
use quadrat_service::resources::Reservation;
use quadrat_sketch::HASH_END;

use super::AggregateStates;
use super::count::Count;
use super::moments::ActorTotals;
use super::pages::{GroupStates, Partial};
use super::slices::ActorSlices;
use super::spread::Spread;
use crate::index::RowIds;
use crate::scan::blocks::{
    Block, Computed, Filter, Prepared, ScanContext, Task, tasks_of, workers,
};

/// One worker's states of one aggregate, by group.
pub trait Accumulator: GroupStates + Any {
    /// Takes rows in these groups, which are below `group_count`. `values` has no NULL.
    fn update(&mut self, groups: &[u32], values: Option<&Vector>, group_count: usize);
    /// Takes in another worker's states of the same aggregate.
    fn merge(&mut self, other: Box<dyn Any>);
    /// Turns the states of pieces of time into those of periods.
    fn spread(&mut self, spread: &mut Spread) -> Result<()>;
    fn memory_bytes(&self) -> usize;

    /// Fails if a finished state is invalid, such as a sum that has overflowed.
    fn check(&self) -> Result<()> {
        Ok(())
    }
}

/// Makes one worker's empty states.
pub type Start = fn() -> Box<dyn Accumulator>;

pub struct Total<'a> {
    pub conditions: &'a [Expr],
    pub value: Option<&'a Expr>,
    pub start: Start,
    /// Whether a population sample scales it up, so that it needs an interval.
    pub scales: bool,
}

/// A total, prepared for one segment.
struct PreparedTotal<'a> {
    filter: Filter<'a>,
    value: Option<Computed<'a>>,
}

/// One worker's states of one total.
struct TotalStates {
    accumulator: Box<dyn Accumulator>,
    /// Present if a population sample scales the total.
    actors: Option<ActorTotals>,
    memory: Reservation,
}

struct TotalsPass<'s, 'a> {
    context: &'a ScanContext<'a>,
    segments: &'s [Prepared<'a>],
    totals: &'s [Total<'a>],
    /// For each segment, one for each total.
    inputs: Vec<Vec<PreparedTotal<'a>>>,
}

pub fn run<'a>(
    context: &'a ScanContext<'a>,
    segments: &[Prepared<'a>],
    totals: &[Total<'a>],
    spread: &mut Option<Spread>,
) -> Result<(AggregateStates, u64)> {
    let inputs = workers::map(context.job, segments, |segment| {
        let prepare = |total: &Total<'a>| {
            let value = total.value.map(|value| Computed::new(segment.view, value)).transpose()?;
            Ok(PreparedTotal { filter: Filter::new(segment.view, total.conditions)?, value })
        };
        totals.iter().map(prepare).collect::<Result<Vec<_>>>()
    })?;
    let pass = TotalsPass { context, segments, totals, inputs };
    let (mut workers, rows_scanned) =
        if pass.is_sampled() { pass.read_by_actors(spread)? } else { pass.read_by_rows()? };

    let mut merged = workers.pop().unwrap_or_default();
    for worker in workers {
        merged.iter_mut().zip(worker).try_for_each(|(states, other)| states.merge(other))?;
    }
    let mut outputs: AggregateStates = Vec::new();
    for mut states in merged {
        if let Some(spread) = spread {
            states.accumulator.spread(spread)?;
            states.memory.grow_to(states.accumulator.memory_bytes())?;
        }
        states.accumulator.check()?;
        outputs.push(Box::new(states));
    }
    Ok((outputs, rows_scanned as u64))
}

impl<'a> TotalsPass<'_, 'a> {
    fn is_sampled(&self) -> bool {
        self.context.sampled_below() < HASH_END
    }

    /// Each worker's states, and how many rows were read.
    fn read_by_rows(&self) -> Result<(Vec<Vec<TotalStates>>, usize)> {
        // Where a segment's size is the whole answer, its rows aren't read.
        let (mut tasks, mut sizes): (Vec<Task>, _) = (Vec::new(), Vec::new());
        for (position, (segment, inputs)) in self.segments.iter().zip(&self.inputs).enumerate() {
            let only_counts =
                inputs.iter().all(|input| input.value.is_none() && input.filter.is_always());
            match segment.sole_group()? {
                Some(group) if only_counts => sizes.push((group, segment.view.segment.rows())),
                _ => tasks.extend(tasks_of((position, segment))),
            }
        }
        let step = |all: &mut Vec<TotalStates>, task: &Task| self.read(all, task.clone());
        let mut workers = workers::fold(self.context.job, &tasks, || self.start(), step)?;
        for states in &mut workers[0] {
            let accumulator = states.accumulator.as_mut() as &mut dyn Any;
            if let Some(count) = accumulator.downcast_mut::<Count>() {
                sizes.iter().for_each(|(group, rows)| count.add(*group as usize, *rows as u64));
            }
        }
        Ok((workers, tasks.iter().map(|(_, span)| span.len()).sum()))
    }

    /// The same, but by slices of the hashes, so that one worker sees all of an actor's rows.
    fn read_by_actors(
        &self,
        spread: &mut Option<Spread>,
    ) -> Result<(Vec<Vec<TotalStates>>, usize)> {
        let mut rest = ActorSlices::new(0..self.context.sampled_below());
        let rounds = std::iter::from_fn(|| rest.next_round(self.context.job, self.segments.iter()));
        let slices: Vec<_> = rounds.flatten().collect();
        let spread = spread.as_mut().map(Mutex::new);
        let step = |all: &mut Vec<TotalStates>, hashes: &Range<u64>| {
            for (position, segment) in self.segments.iter().enumerate() {
                for span in segment.spans_of(hashes) {
                    self.read(all, (position, span))?;
                }
            }
            let mut spread = spread.as_ref().map(Mutex::lock);
            for actors in all.iter_mut().filter_map(|states| states.actors.as_mut()) {
                actors.close_actors(spread.as_mut().map(|spread| &mut ***spread))?;
            }
            Ok(())
        };
        let workers = workers::fold(self.context.job, &slices, || self.start(), step)?;
        let spans = self.segments.iter().flat_map(|segment| &segment.spans);
        Ok((workers, spans.map(Range::len).sum()))
    }

    fn start(&self) -> Vec<TotalStates> {
        let start = |total: &Total| {
            let actors =
                (self.is_sampled() && total.scales).then(|| ActorTotals::new(self.context));
            TotalStates {
                accumulator: (total.start)(),
                actors,
                memory: self.context.memory.sibling(),
            }
        };
        self.totals.iter().map(start).collect()
    }

    fn read(&self, all: &mut [TotalStates], (position, span): Task) -> Result<()> {
        let segment = &self.segments[position];
        let visit = |block: Block| {
            let mut each = all.iter_mut().zip(&self.inputs[position]);
            each.try_for_each(|(states, input)| {
                block.filtered(&input.filter, |block| states.update(block, input, segment))
            })
        };
        segment.for_each_block(span, |all| all, visit)
    }
}

impl TotalStates {
    fn update(&mut self, block: &Block, input: &PreparedTotal, segment: &Prepared) -> Result<()> {
        match input.value.as_ref().map(|value| value.evaluate(block.rows())).transpose()? {
            Some(values) if values.has_nulls() => {
                let is_valid = |place: &u32| values.states[*place as usize] == State::Valid;
                let places: Vec<u32> = (0..values.len() as u32).filter(is_valid).collect();
                let groups: Vec<u32> =
                    places.iter().map(|place| block.groups[*place as usize]).collect();
                let rows = places.iter().map(|place| block.rows().get(*place as usize));
                let rows: Vec<u32> = if self.actors.is_some() { rows.collect() } else { vec![] };
                self.add(RowIds::Picked(&rows), &groups, Some(&values.take(&places)), segment)
            }
            values => self.add(block.rows(), &block.groups, values.as_ref(), segment),
        }
    }

    /// `rows` matters only in a population sample.
    fn add(
        &mut self,
        rows: RowIds,
        groups: &[u32],
        values: Option<&Vector>,
        segment: &Prepared,
    ) -> Result<()> {
        self.accumulator.update(groups, values, segment.view.context.group_count());
        if let Some(actors) = &mut self.actors {
            actors.add(&segment.order.hashes(rows), groups, values)?;
        }
        self.memory.grow_to(self.accumulator.memory_bytes())
    }

    fn merge(&mut self, other: Self) -> Result<()> {
        self.accumulator.merge(other.accumulator);
        self.actors.as_mut().zip(other.actors).map_or(Ok(()), |(ours, theirs)| ours.merge(theirs))
    }
}

impl GroupStates for TotalStates {
    fn write(&self, group: usize, chunk: usize, out: &mut Partial) {
        self.accumulator.write(group, chunk, out);
        if let Some(actors) = &self.actors {
            actors.write(group, chunk, out);
        }
    }
}
