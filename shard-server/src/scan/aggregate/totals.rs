//! The pass for aggregates that need every row: counts, sums, extremes and quantiles.

use std::any::Any;

use quadrat_core::Result;
use quadrat_core::expr::{Expr, State, Vector};
use quadrat_sketch::HASH_END;

use super::count::Count;
use super::{Outputs, Task, moments, tasks_of};
use crate::scan::computed::Computed;
use crate::scan::filter::Filter;
use crate::scan::pages::{Lists, Output};
use crate::scan::prepared::{Block, Prepared};
use crate::scan::spread::Spread;
use crate::scan::{Charge, Query, workers};

/// One worker's states of one aggregate, by group.
pub trait Accumulator: Output + Any {
    /// Takes rows in these groups, which are below `group_count`. `values` has no NULL.
    fn update(&mut self, groups: &[u32], values: Option<&Vector>, group_count: usize);
    /// Takes in another worker's states of the same aggregate.
    fn merge(&mut self, other: Box<dyn Any>);
    /// Turns the states of pieces of time into those of periods.
    fn spread(&mut self, spread: &mut Spread) -> Result<()>;
    fn memory_bytes(&self) -> usize;

    /// Whether a population sample scales it up, so that it needs an interval.
    fn scales(&self) -> bool {
        false
    }

    /// Fails if a finished state is no answer.
    fn check(&self) -> Result<()> {
        Ok(())
    }
}

pub struct Total<'a> {
    conditions: &'a [Expr],
    value: Option<&'a Expr>,
    start: Box<dyn Fn() -> Box<dyn Accumulator> + Sync>,
}

impl<'a> Total<'a> {
    pub fn new<A: Accumulator>(
        conditions: &'a [Expr],
        value: Option<&'a Expr>,
        start: fn() -> A,
    ) -> Self {
        Self { conditions, value, start: Box::new(move || Box::new(start())) }
    }
}

/// A total, prepared for one segment.
pub struct Input<'a> {
    pub filter: Filter<'a>,
    pub value: Option<Computed<'a>>,
}

struct Charged<'a> {
    accumulator: Box<dyn Accumulator>,
    charge: Charge<'a>,
}

pub fn run<'a>(
    query: &'a Query<'a>,
    segments: &[Prepared<'a>],
    totals: &[Total<'a>],
    spread: &mut Option<Spread>,
) -> Result<(Outputs<'a>, u64)> {
    let inputs = workers::map(query.job, segments, |segment| {
        let prepare = |total: &Total<'a>| {
            let value = total.value.map(|value| Computed::new(segment.view, value)).transpose()?;
            Ok(Input { filter: Filter::new(segment.view, total.conditions)?, value })
        };
        totals.iter().map(prepare).collect::<Result<Vec<_>>>()
    })?;

    // Where a segment's size is the whole answer, its rows aren't read.
    let (mut tasks, mut sizes): (Vec<Task>, _) = (Vec::new(), Vec::new());
    for (position, (segment, inputs)) in segments.iter().zip(&inputs).enumerate() {
        let only_counts =
            inputs.iter().all(|input| input.value.is_none() && input.filter.is_always());
        match segment.sole_group()? {
            Some(group) if only_counts => sizes.push((group, segment.view.segment.rows())),
            _ => tasks.extend(tasks_of((position, segment))),
        }
    }

    let start = || {
        let one = |total: &Total| Charged {
            accumulator: (total.start)(),
            charge: Charge::new(query.memory),
        };
        totals.iter().map(one).collect::<Vec<_>>()
    };
    let step = |states: &mut Vec<Charged>, (position, span): &Task| {
        let visit = |block: Block| {
            let group_count = query.group_count();
            let mut each = states.iter_mut().zip(&inputs[*position]);
            each.try_for_each(|(state, input)| {
                block.filtered(&input.filter, |block| state.update(block, input, group_count))
            })
        };
        segments[*position].for_each_block(span.clone(), |all| all, visit)
    };
    let mut workers = workers::fold(query.job, &tasks, start, step)?;

    let mut merged = workers.pop().unwrap_or_default();
    for worker in workers {
        for (state, other) in merged.iter_mut().zip(worker) {
            state.accumulator.merge(other.accumulator);
        }
    }
    let mut outputs: Outputs = Vec::new();
    for (place, mut state) in merged.into_iter().enumerate() {
        if let Some(count) = (state.accumulator.as_mut() as &mut dyn Any).downcast_mut::<Count>() {
            sizes.iter().for_each(|(group, rows)| count.add(*group, *rows as u64));
        }
        if let Some(spread) = spread {
            state.accumulator.spread(spread)?;
            state.charge.cover(state.accumulator.memory_bytes())?;
        }
        state.accumulator.check()?;
        outputs.push(if state.accumulator.scales() && query.sampled_below() < HASH_END {
            let inputs: Vec<_> = inputs.iter().map(|inputs| &inputs[place]).collect();
            Box::new(moments::run(query, segments, &inputs, Box::new(state), spread)?)
        } else {
            Box::new(state)
        });
    }
    let rows_scanned = tasks.iter().map(|(_, span)| span.len() as u64).sum();
    Ok((outputs, rows_scanned))
}

impl Charged<'_> {
    fn update(&mut self, block: &Block, input: &Input, group_count: usize) -> Result<()> {
        match input.value.as_ref().map(|value| value.evaluate(block.rows())).transpose()? {
            Some(values) if values.has_nulls() => {
                let is_valid = |place: &u32| values.states[*place as usize] == State::Valid;
                let places: Vec<u32> = (0..values.len() as u32).filter(is_valid).collect();
                let groups: Vec<u32> =
                    places.iter().map(|place| block.groups[*place as usize]).collect();
                self.accumulator.update(&groups, Some(&values.take(&places)), group_count);
            }
            values => self.accumulator.update(&block.groups, values.as_ref(), group_count),
        }
        self.charge.cover(self.accumulator.memory_bytes())
    }
}

impl Output for Charged<'_> {
    fn write(&self, group: usize, piece: usize, out: &mut Lists) {
        self.accumulator.write(group, piece, out);
    }
}
