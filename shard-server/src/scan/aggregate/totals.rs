//! The pass for aggregates that need every row: counts, sums and extremes.

use std::any::Any;

use quadrat_core::Result;
use quadrat_core::expr::{Expr, State, Vector};

use super::count::Count;
use super::{Outputs, Task, tasks_of};
use crate::scan::computed::Computed;
use crate::scan::filter::Filter;
use crate::scan::pages::{Lists, Output};
use crate::scan::prepared::{Block, Prepared};
use crate::scan::{Charge, Query, workers};

/// One worker's states of one aggregate, by group.
pub trait Accumulator: Output + Any {
    /// Takes rows in these groups, which are below `group_count`. `values` has no NULL.
    fn update(&mut self, groups: &[u32], values: Option<&Vector>, group_count: usize);
    /// Takes in another worker's states of the same aggregate.
    fn merge(&mut self, other: Box<dyn Any>);
    fn memory_bytes(&self) -> usize;

    /// Fails if a finished state is no answer.
    fn check(&self, _group_count: usize) -> Result<()> {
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
struct Input<'a> {
    filter: Filter<'a>,
    value: Option<Computed<'a>>,
}

struct Charged<'a> {
    accumulator: Box<dyn Accumulator>,
    charge: Charge<'a>,
}

pub fn run<'a>(
    query: &'a Query<'a>,
    segments: &[Prepared<'a>],
    totals: &[Total<'a>],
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
            Some(group) if only_counts => sizes.push((group, segment.rows())),
            _ => tasks.extend(tasks_of(position, segment.rows())),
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
    for state in &mut merged {
        state.accumulator.check(query.group_count())?;
        if let Some(count) = (state.accumulator.as_mut() as &mut dyn Any).downcast_mut::<Count>() {
            sizes.iter().for_each(|(group, rows)| count.add(*group, *rows as u64));
        }
    }
    let rows_scanned = tasks.iter().map(|(_, span)| span.len() as u64).sum();
    Ok((merged.into_iter().map(|state| Box::new(state) as _).collect(), rows_scanned))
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
