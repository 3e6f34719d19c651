//! The pass for aggregates that need every row: all but the counts of distinct values.

use std::any::Any;
use std::borrow::Borrow;
use std::ops::Range;

use itertools::Itertools;
use parking_lot::Mutex;
use quadrat_core::expr::{Node, State, Vector};
use quadrat_core::scan::{Aggregate, AggregateKind};
use quadrat_core::{DataType, Result};
use quadrat_operators::pick;
use quadrat_service::resources::{Job, Reservation};
use quadrat_sketch::HASH_END;

use super::AggregateStates;
use super::count::Count;
use super::moments::ActorTotals;
use super::pages::{GroupStates, Partial};
use super::spread::Spread;
use crate::index::{Column, Dictionary};
use crate::scan::blocks::{
    BLOCK_ROWS, Block, Computed, Cursor, Filter, Prepared, ScanContext, Skip, Task, tasks_of,
};

/// One worker's states of one aggregate, by group.
pub trait Accumulator: GroupStates + Any {
    /// Makes room for so many groups.
    fn cover(&mut self, group_count: usize, memory: &Reservation) -> Result<()>;
    /// Takes rows in groups that it has room for.
    fn update(&mut self, groups: &[u32], values: Values) -> Result<()>;
    /// Takes all the rows of a span by a column's one-byte codes, and by code their groups. Only a
    /// count, and a sum of `values`, is asked to.
    fn update_by_bytes(
        &mut self,
        _key: (&[u8], &[u32]),
        _span: Range<usize>,
        _values: Option<&Dictionary>,
    ) {
        unreachable!("only counts and sums go by bytes")
    }
    /// Takes in another worker's states of the same aggregate, for which it has room.
    fn merge(&mut self, other: Box<dyn Any>);
    /// Turns the states of pieces of time into those of periods.
    fn spread(&mut self, spread: &mut Spread, memory: &Reservation) -> Result<()>;

    /// What its states point to, such as text.
    fn content_bytes(&self) -> usize {
        0
    }

    /// Comes last. It fails if a state is invalid, such as a sum that has overflowed.
    fn finish(&mut self, _job: &Job, _memory: &Reservation) -> Result<()> {
        Ok(())
    }
}

/// The values of a block's rows. None of them is NULL.
#[derive(Clone, Copy)]
pub enum Values<'a> {
    None,
    Vector(&'a Vector),
    Pair([&'a Vector; 2]),
    /// For a sum: each row's code, and by code a finite number of the sum's type, as a word.
    Coded(&'a [u32], &'a [i64]),
}

/// Makes one worker's empty states.
pub type Start = fn() -> Box<dyn Accumulator>;

pub struct Total<'a> {
    pub aggregate: &'a Aggregate,
    pub start: Start,
}

/// A total, prepared for one segment.
struct PreparedTotal<'a> {
    filter: Filter<'a>,
    arguments: Vec<Computed<'a>>,
    /// Set if a sum can go straight from codes to totals. The filter then drops NULL.
    dictionary: Option<Dictionary<'a>>,
}

/// One worker's states of one total.
pub struct TotalStates {
    accumulator: Box<dyn Accumulator>,
    /// Present if a population sample scales the total, so that it needs an interval.
    actors: Option<ActorTotals>,
    memory: Reservation,
    content_memory: Reservation,
}

struct Worker {
    states: Vec<TotalStates>,
    blocks: [Block; 2],
    codes: Vec<u32>,
    rows_scanned: usize,
}

struct TotalsPass<'s, 'a> {
    context: &'a ScanContext<'a>,
    segments: &'s [Prepared<'a>],
    totals: &'s [&'s Total<'a>],
    /// For each segment, one for each total.
    inputs: Vec<Vec<PreparedTotal<'a>>>,
    /// For each segment: its key, if its rows need no blocks.
    byte_keys: Vec<Option<(&'a [u8], Vec<u32>)>>,
}

pub fn run<'a>(
    context: &'a ScanContext<'a>,
    segments: &[Prepared<'a>],
    totals: &[Total<'a>],
    spread: &mut Option<Spread>,
) -> Result<(AggregateStates, usize)> {
    let is_sampled = context.sampled_below() < HASH_END;
    let counted_by = |count: &Total| {
        totals.iter().position(|sum| !is_sampled && counts_as(sum, count, segments))
    };
    let counted_by = totals.iter().map(counted_by).collect_vec();
    let computed =
        totals.iter().zip(&counted_by).filter(|(_, by)| by.is_none()).map(|it| it.0).collect_vec();
    let inputs = context.job.map(segments, |segment| {
        computed
            .iter()
            .map(|total| PreparedTotal::new(segment, total.aggregate, is_sampled))
            .collect()
    })?;
    let byte_key = |(segment, inputs): (&Prepared<'a>, &Vec<PreparedTotal>)| {
        let is_simple = |it: &PreparedTotal| {
            it.filter.is_always() && (it.arguments.is_empty() || it.dictionary.is_some())
        };
        segment.byte_key().filter(|_| !is_sampled && inputs.iter().all(is_simple))
    };
    let byte_keys = segments.iter().zip(&inputs).map(byte_key).collect();
    let pass = TotalsPass { context, segments, totals: &computed, inputs, byte_keys };
    let workers = if is_sampled { pass.read_by_actors(spread)? } else { pass.read_by_rows()? };

    let rows_scanned = workers.iter().map(|worker| worker.rows_scanned).sum();
    let merged =
        TotalStates::finish(workers.into_iter().map(|worker| worker.states), context, spread)?;
    let mut merged = merged.into_iter();
    let outputs =
        counted_by.iter().map(|by| by.map_or_else(|| merged.next(), |_| None)).collect_vec();
    let groups = spread.as_ref().map_or(context.group_count(), Spread::group_count);
    let counts = counted_by.iter().map(|by| {
        let sum = by.and_then(|by| outputs[by].as_ref());
        sum.map(|sum| counts_of(sum, groups, &context.memory)).transpose()
    });
    let counts: Vec<_> = counts.try_collect()?;
    let output = |(own, counts): (Option<TotalStates>, Option<Vec<u64>>)| match own {
        Some(states) => Box::new(states) as Box<dyn GroupStates>,
        None => Box::new(counts.unwrap_or_default()),
    };
    Ok((outputs.into_iter().zip(counts).map(output).collect(), rows_scanned))
}

/// Whether `sum` adds up a value for each row that `count` counts, so that it has the count too.
fn counts_as(sum: &Total, count: &Total, segments: &[Prepared]) -> bool {
    let (sum, count) = (sum.aggregate, count.aggregate);
    let (AggregateKind::Sum(value), AggregateKind::Count) = (&sum.kind, &count.kind) else {
        return false;
    };
    let Node::Column(position) = value.node else { return false };
    let has_no_null = |segment: &Prepared| match segment.view.column(position) {
        Some(Column::Dictionary(dictionary)) => !dictionary.has_nulls,
        Some(Column::Plain(plain)) => plain.nulls.is_empty(),
        _ => false,
    };
    sum.conditions == count.conditions && segments.iter().all(has_no_null)
}

fn counts_of(sum: &TotalStates, groups: usize, memory: &Reservation) -> Result<Vec<u64>> {
    let (mut counts, mut written) = (memory.repeat(0, groups)?, Partial::default());
    for (group, count) in counts.iter_mut().enumerate() {
        sum.write(group, 0, &mut written);
        *count = written.counts.pop().unwrap_or(0);
        written.float_sums.clear();
        written.integer_sums.clear();
    }
    Ok(counts)
}

impl<'a> PreparedTotal<'a> {
    fn new(segment: &Prepared<'a>, aggregate: &'a Aggregate, is_sampled: bool) -> Result<Self> {
        let view = segment.view;
        let mut filter = Filter::new(view, &aggregate.conditions)?;
        let arguments =
            aggregate.arguments().iter().map(|it| Computed::new(view, it)).try_collect()?;
        let mut dictionary = None;
        if let AggregateKind::Sum(value) = &aggregate.kind
            && let (Some(found), Some(coded)) = (view.dictionary(value), view.coded(value))
            && found.data_type == value.data_type
            && !is_sampled
            && !filter.may_fail()
            && found.words.len() <= view.rows
            && (found.data_type != DataType::Float || are_finite(found.words))
        {
            filter.keep_to(coded, 0..found.null_code());
            dictionary = Some(found);
        }
        Ok(Self { filter, arguments, dictionary })
    }
}

fn are_finite(words: &[i64]) -> bool {
    words.iter().fold(true, |all, word| all & f64::from_bits(*word as u64).is_finite())
}

impl TotalsPass<'_, '_> {
    fn read_by_rows(&self) -> Result<Vec<Worker>> {
        // Where a segment's size is the whole answer, its rows aren't read.
        let (mut tasks, mut sizes): (Vec<Task>, _) = (Vec::new(), Vec::new());
        for (position, (segment, inputs)) in self.segments.iter().zip(&self.inputs).enumerate() {
            let only_counts =
                inputs.iter().all(|input| input.arguments.is_empty() && input.filter.is_always());
            match segment.sole_group()? {
                Some(group) if only_counts => sizes.push((group, segment.view.segment.rows())),
                _ => tasks.extend(tasks_of((position, segment))),
            }
        }
        let step = |worker: &mut Worker, task: Task| self.read(worker, task);
        let mut workers = self.context.job.fold(tasks, || self.start(), step)?;
        for TotalStates { accumulator, memory, .. } in &mut workers[0].states {
            if let Some(count) = (accumulator.as_mut() as &mut dyn Any).downcast_mut::<Count>() {
                count.cover(self.context.group_count(), memory)?;
                sizes.iter().for_each(|(group, rows)| count.add(*group as usize, *rows as u64));
            }
        }
        Ok(workers)
    }

    /// By slices of the hashes, so that one worker sees all of an actor's rows.
    fn read_by_actors(&self, spread: &mut Option<Spread>) -> Result<Vec<Worker>> {
        let (cursor, spread) =
            (Cursor::new(self.context, self.segments), spread.as_mut().map(Mutex::new));
        let read = |worker: &mut Worker, hashes: &Range<u64>| {
            for (position, segment) in cursor.open() {
                for span in segment.spans_of(hashes) {
                    self.read(worker, (position, span))?;
                }
            }
            let mut spread = spread.as_ref().map(|spread| self.context.job.lock(spread));
            worker
                .states
                .iter_mut()
                .try_for_each(|it| it.close_actors(spread.as_mut().map(|spread| &mut ***spread)))
        };
        cursor.fold(|| self.start(), read)
    }

    fn start(&self) -> Worker {
        let start = |total: &&Total| TotalStates::new(total, self.context);
        let (states, blocks) =
            (self.totals.iter().map(start).collect(), [Block::new(), Block::new()]);
        Worker { states, blocks, codes: vec![0; BLOCK_ROWS], rows_scanned: 0 }
    }

    fn read(&self, worker: &mut Worker, (position, span): Task) -> Result<()> {
        let Worker { states, blocks: [block, passed], codes, rows_scanned } = worker;
        let segment = &self.segments[position];
        if let Some((codes, groups)) = &self.byte_keys[position] {
            for (states, input) in states.iter_mut().zip(&self.inputs[position]) {
                states.cover(self.context.group_count())?;
                states.accumulator.update_by_bytes(
                    (&codes[span.clone()], groups),
                    span.clone(),
                    input.dictionary.as_ref(),
                );
            }
            *rows_scanned += span.len();
            return Ok(());
        }
        let visit = |block: &Block| {
            for (states, input) in states.iter_mut().zip(&self.inputs[position]) {
                states.cover(self.context.group_count())?;
                let block = input.filter.passing(block, passed)?;
                if let Some(dictionary) = input.dictionary {
                    let codes = dictionary.codes.read(block.rows(), codes);
                    states
                        .accumulator
                        .update(block.groups(), Values::Coded(codes, dictionary.words))?;
                } else if !block.is_empty() {
                    let arguments: Vec<_> =
                        input.arguments.iter().map(|it| it.evaluate(block.rows())).try_collect()?;
                    states.update(block.groups(), &arguments, || {
                        segment.order.hashes(block.rows())
                    })?;
                }
            }
            Ok(())
        };
        *rows_scanned += segment.for_each_block(span, block, &Skip::Nothing, visit)?;
        Ok(())
    }
}

impl TotalStates {
    pub fn new(total: &Total, context: &ScanContext) -> Self {
        let scales = matches!(total.aggregate.kind, AggregateKind::Count | AggregateKind::Sum(_));
        Self {
            accumulator: (total.start)(),
            actors: (context.sampled_below() < HASH_END && scales)
                .then(|| ActorTotals::new(context)),
            memory: context.memory.sibling(),
            content_memory: context.memory.sibling(),
        }
    }

    /// Makes room for so many groups.
    pub fn cover(&mut self, group_count: usize) -> Result<()> {
        self.accumulator.cover(group_count, &self.memory)
    }

    /// Takes rows in groups that it has room for. `hashes` gives those of their actors.
    pub fn update(
        &mut self,
        groups: &[u32],
        arguments: &[impl Borrow<Vector>],
        hashes: impl FnOnce() -> Vec<u64>,
    ) -> Result<()> {
        let hashes = self.actors.as_ref().map(|_| hashes());
        if !arguments.iter().any(|values| values.borrow().has_nulls()) {
            return self.add(groups, arguments, hashes);
        }
        let mut places = Vec::from_iter(0..groups.len() as u32);
        for values in arguments.iter().map(Borrow::borrow) {
            places.retain(|place| values.states[*place as usize] == State::Valid);
        }
        let valid = arguments.iter().map(|values| values.borrow().take(&places)).collect_vec();
        self.add(&pick(groups, &places), &valid, hashes.map(|all| pick(&all, &places)))
    }

    /// The same for rows without a NULL.
    fn add(
        &mut self,
        groups: &[u32],
        arguments: &[impl Borrow<Vector>],
        hashes: Option<Vec<u64>>,
    ) -> Result<()> {
        let values = match arguments {
            [] => Values::None,
            [only] => Values::Vector(only.borrow()),
            [first, second, ..] => Values::Pair([first.borrow(), second.borrow()]),
        };
        self.accumulator.update(groups, values)?;
        if let Some((actors, hashes)) = self.actors.as_mut().zip(hashes) {
            actors.add(&hashes, groups, arguments.first().map(Borrow::borrow))?;
        }
        self.content_memory.grow_to(self.accumulator.content_bytes())
    }

    /// The actors so far have no more rows to come.
    pub fn close_actors(&mut self, spread: Option<&mut Spread>) -> Result<()> {
        self.actors.as_mut().map_or(Ok(()), |actors| actors.close_actors(spread))
    }

    /// Merges the workers' states, of which each has one for every total.
    pub fn finish(
        mut workers: impl Iterator<Item = Vec<Self>>,
        context: &ScanContext,
        spread: &mut Option<Spread>,
    ) -> Result<Vec<Self>> {
        let mut merged = workers.next().unwrap_or_default();
        for worker in workers {
            for (states, other) in merged.iter_mut().zip(worker) {
                context.job.check()?;
                states.merge(other, context.group_count())?;
            }
        }
        for states in &mut merged {
            if let Some(spread) = spread {
                states.accumulator.spread(spread, &states.memory)?;
            }
            states.accumulator.finish(context.job, &states.memory)?;
        }
        Ok(merged)
    }

    fn merge(&mut self, other: Self, group_count: usize) -> Result<()> {
        self.accumulator.cover(group_count, &self.memory)?;
        self.content_memory.grow(other.accumulator.content_bytes())?;
        self.accumulator.merge(other.accumulator);
        self.actors.as_mut().zip(other.actors).map_or(Ok(()), |(ours, theirs)| ours.merge(theirs))
    }
}

impl GroupStates for TotalStates {
    fn chunks(&self, group: usize) -> usize {
        self.accumulator.chunks(group)
    }

    fn write(&self, group: usize, chunk: usize, out: &mut Partial) {
        self.accumulator.write(group, chunk, out);
        if let Some(actors) = &self.actors {
            actors.write(group, chunk, out);
        }
    }
}
