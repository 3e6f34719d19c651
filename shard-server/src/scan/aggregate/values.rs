//! The pass for distinct values that are sent as their hashes, because shards may share values.
//!
//! In a dictionary it gathers [codes](super::code_sets). Once every possible group has a cutoff, the
//! greatest of them picks rows before any other column is read.

use std::cell::Cell;
use std::ops::Range;
use std::sync::Arc;

use quadrat_core::Result;
use quadrat_core::expr::{Expr, Node, State};
use quadrat_core::scan::Sampling;
use quadrat_sketch::HASH_END;

use super::code_sets::CodeSets;
use super::pilot::{self, PILOT_HASHES};
use super::samples::{NO_LIMIT, Samples};
use super::spread::Spread;
use super::whole_sets::WholeSets;
use crate::index::Dictionary;
use crate::scan::blocks::{
    BLOCK_ROWS, Block, Computed, Filter, Picker, Prepared, ScanContext, Skip, Task, common,
    tasks_of,
};

const WATCHED_COMMON_CODES: usize = 128;

/// Each group's sample, and how many rows were read.
pub fn samples<'a>(
    context: &'a ScanContext<'a>,
    segments: &[Prepared<'a>],
    conditions: &'a [Expr],
    value: &'a Expr,
    sampling: Sampling,
    spread: &mut Option<Spread>,
) -> Result<(Samples, usize)> {
    let Some(limit) = sampling.limit else {
        let (mut sets, rows) = whole_sets(context, segments, conditions, value, 0..HASH_END)?;
        return Ok((sets.slice(context, &(0..HASH_END), spread)?, rows));
    };
    let rows_scanned = Cell::new(0);
    let read = |hashes: Range<u64>, ceilings: &Arc<[u64]>| -> Result<Samples> {
        let start = || Samples::new(context, sampling.limit).below(ceilings);
        let (mut samples, others, rows) =
            gather(context, segments, conditions, value, hashes, start)?;
        others.into_iter().try_for_each(|other| samples.merge(other, context))?;
        rows_scanned.set(rows.max(rows_scanned.get()));
        samples.settle(context).map(|()| samples)
    };
    let (mut ceilings, memory) = (Arc::default(), context.memory.sibling());
    if pilot::is_worthwhile(segments, value, limit as usize + 1) {
        let pilot = read(PILOT_HASHES, &ceilings)?;
        memory.grow(2 * size_of::<u64>() * pilot.groups().len())?;
        ceilings = pilot::guesses(&pilot).collect();
    }
    let mut samples = read(0..HASH_END, &ceilings)?;
    let is_sound =
        |(group, ceiling): (u32, &u64)| *ceiling == HASH_END || samples.bound(group) < *ceiling;
    if !(0..).zip(&*ceilings).all(is_sound) {
        // Any bound that was found holds, since the true one can only be lower.
        ceilings = (0..ceilings.len() as u32)
            .map(|group| HASH_END.min(samples.bound(group) + 1))
            .collect();
        drop(samples);
        samples = read(0..HASH_END, &ceilings)?;
    }
    Ok((samples.finish(context, sampling.halving, spread)?, rows_scanned.get()))
}

/// All of each group's values that have these `hashes`, and how many rows were read. Unless that is
/// every hash, it may not meet every group.
pub fn whole_sets<'a>(
    context: &'a ScanContext<'a>,
    segments: &[Prepared<'a>],
    conditions: &'a [Expr],
    value: &'a Expr,
    hashes: Range<u64>,
) -> Result<(WholeSets<'a>, usize)> {
    let start = || WholeSets::new(context, hashes.clone());
    let (mut sets, others, rows) =
        gather(context, segments, conditions, value, hashes.clone(), start)?;
    sets.finish(context, others)?;
    Ok((sets, rows))
}

/// Where a worker puts the values that it finds.
trait Sets<'a>: Send {
    /// How many of its smallest hashes a group needs.
    fn keep(&self) -> usize;
    /// The groups that need no hash from some bound on, with that bound.
    fn bounds(&self) -> impl Iterator<Item = (u32, u64)>;
    /// Takes some ascending codes of a dictionary, or all of them.
    fn add_codes(
        &mut self,
        group: u32,
        dictionary: &Dictionary<'a>,
        codes: Option<&[u32]>,
    ) -> Result<()>;
    fn add_hash(&mut self, group: u32, hash: u64) -> Result<()>;
}

impl<'a> Sets<'a> for Samples {
    fn keep(&self) -> usize {
        self.keep
    }

    fn bounds(&self) -> impl Iterator<Item = (u32, u64)> {
        self.bounded()
    }

    fn add_codes(
        &mut self,
        group: u32,
        dictionary: &Dictionary,
        codes: Option<&[u32]>,
    ) -> Result<()> {
        let hashes = dictionary.hashes;
        match codes {
            Some(codes) => self.add(group, codes.iter().map(|code| hashes[*code as usize])),
            None => self.add(group, hashes.iter().copied().take(self.keep + dictionary.collisions)),
        }
    }

    #[inline]
    fn add_hash(&mut self, group: u32, hash: u64) -> Result<()> {
        if hash < self.wanted_below(group) { self.add(group, [hash].into_iter()) } else { Ok(()) }
    }
}

impl<'a> Sets<'a> for WholeSets<'a> {
    fn keep(&self) -> usize {
        NO_LIMIT
    }

    fn bounds(&self) -> impl Iterator<Item = (u32, u64)> {
        std::iter::empty()
    }

    fn add_codes(
        &mut self,
        group: u32,
        dictionary: &Dictionary<'a>,
        codes: Option<&[u32]>,
    ) -> Result<()> {
        self.add_run(group, dictionary.hashes, codes)
    }

    #[inline]
    fn add_hash(&mut self, group: u32, hash: u64) -> Result<()> {
        WholeSets::add_hash(self, group, hash)
    }
}

/// The aggregate, prepared for one segment.
struct PreparedValue<'a> {
    filter: Filter<'a>,
    value: Computed<'a>,
    /// Set if the value is a bare column with a dictionary.
    dictionary: Option<Dictionary<'a>>,
    /// Set if only some hashes are wanted, and the dictionary can pick them.
    wanted: Option<Range<u32>>,
}

/// One worker's sets, those of the others, and how many rows they read.
fn gather<'a, S: Sets<'a>>(
    context: &'a ScanContext<'a>,
    segments: &[Prepared<'a>],
    conditions: &'a [Expr],
    value: &'a Expr,
    hashes: Range<u64>,
    start: impl Fn() -> S + Sync,
) -> Result<(S, Vec<S>, usize)> {
    let inputs = context.job.map(segments, |segment| {
        let view = segment.view;
        let (filter, dictionary) = (Filter::new(view, conditions)?, view.dictionary(value));
        // A row that fails does so whatever its value.
        let may_skip = hashes != (0..HASH_END) && !filter.may_fail();
        let wanted = dictionary.filter(|_| may_skip).map(|it| it.cutoffs(&hashes));
        Ok(PreparedValue { filter, value: Computed::new(view, value)?, dictionary, wanted })
    })?;
    // If all of a segment's rows are in one group, its dictionary is that group's set.
    let (mut sets, mut tasks) = (start(), Vec::new());
    for (position, (segment, input)) in segments.iter().zip(&inputs).enumerate() {
        match (segment.sole_group()?, &input.dictionary) {
            (Some(group), Some(dictionary)) if input.filter.is_always() => {
                context.job.check()?;
                sets.add_codes(group, dictionary, None)?;
            }
            _ => tasks.extend(tasks_of((position, segment))),
        }
    }
    if tasks.is_empty() {
        return Ok((sets, Vec::new(), 0));
    }
    let is_actor = value.node == Node::Column(context.schema.actor);
    let step = |worker: &mut Worker<'a, S>, (position, span): Task| {
        worker.enter(position, &segments[position], &inputs[position])?;
        worker.read(&segments[position], &inputs[position], span, is_actor)
    };
    let workers = context.job.fold(tasks, || Worker::new(context, start()), step)?;
    let rows_scanned = workers.iter().map(|worker| worker.rows_scanned).sum();
    let others = context.job.map(workers, |mut worker| worker.leave().map(|()| worker.sets))?;
    Ok((sets, others, rows_scanned))
}

/// One worker's sets, and the codes that it has gathered in the segment that it is reading.
struct Worker<'a, S> {
    context: &'a ScanContext<'a>,
    sets: S,
    segment: Option<usize>,
    dictionary: Option<Dictionary<'a>>,
    code_sets: CodeSets,
    /// Common codes of the segment that no group lacks, ascending, and the tasks that it has read there.
    exhausted: Vec<u32>,
    tasks: usize,
    blocks: [Block; 2],
    picker: Picker,
    codes: Vec<u32>,
    rows_scanned: usize,
}

impl<'a, S: Sets<'a>> Worker<'a, S> {
    fn new(context: &'a ScanContext<'a>, sets: S) -> Self {
        Self {
            context,
            sets,
            segment: None,
            dictionary: None,
            code_sets: CodeSets::new(&context.memory),
            exhausted: Vec::new(),
            tasks: 0,
            blocks: [Block::new(), Block::new()],
            picker: Picker::new(),
            codes: vec![0; BLOCK_ROWS],
            rows_scanned: 0,
        }
    }

    fn enter(
        &mut self,
        position: usize,
        segment: &Prepared,
        input: &PreparedValue<'a>,
    ) -> Result<()> {
        if self.segment.replace(position) == Some(position) {
            return Ok(());
        }
        self.leave()?;
        (self.dictionary, self.exhausted, self.tasks) = (input.dictionary, Vec::new(), 0);
        let Some(dictionary) = input.dictionary else { return Ok(()) };
        self.code_sets.enter(&dictionary, segment.view.rows, self.sets.keep())?;
        let mut bounds = self.sets.bounds();
        bounds.try_for_each(|(group, bound)| {
            self.code_sets.set_cutoff(group, dictionary.cutoff(bound))
        })
    }

    /// Moves the codes that it has gathered into its sets.
    fn leave(&mut self) -> Result<()> {
        let Some(dictionary) = self.dictionary.take() else { return Ok(()) };
        let mut unchecked = 0;
        self.code_sets.leave(|group, codes| {
            unchecked += 16 + codes.len();
            if unchecked >= BLOCK_ROWS {
                unchecked = 0;
                self.context.job.check()?;
            }
            self.sets.add_codes(group, &dictionary, Some(codes))
        })
    }

    fn read(
        &mut self,
        segment: &Prepared,
        input: &PreparedValue,
        span: Range<usize>,
        is_actor: bool,
    ) -> Result<()> {
        let wanted = self.wanted_codes(segment, input);
        if let Some((wanted, dictionary)) = wanted.as_ref().zip(input.dictionary) {
            self.note_exhausted(segment, &dictionary, wanted);
        }
        let coded = input.dictionary.and_then(|_| segment.view.coded(input.value.expr()));
        let (span, skip) = match wanted.zip(coded) {
            // Rows are sorted by the actor's code, so a range of those codes is a range of rows.
            Some((codes, _)) if is_actor => {
                (common(&span, &segment.order.span_of_codes(&codes)), Skip::Nothing)
            }
            Some((codes, coded)) => {
                (span, segment.skip_other_codes(&coded, codes, &self.exhausted))
            }
            None => (span, Skip::Nothing),
        };
        let Self { context, sets, code_sets, blocks: [block, passed], picker, codes, .. } = self;
        let visit = |block: &Block| {
            let block = input.filter.passing(block, passed)?;
            if let Some(dictionary) = input.dictionary {
                let codes = dictionary.codes.read(block.rows(), codes);
                return code_sets.add(codes, block.groups(), context.group_count(), picker);
            }
            let values = input.value.evaluate(block.rows())?;
            let mut valid = block
                .groups()
                .iter()
                .enumerate()
                .filter(|(at, _)| values.states[*at] == State::Valid);
            valid.try_for_each(|(at, group)| sets.add_hash(*group, values.hashed(at).hash))
        };
        self.rows_scanned += segment.for_each_block(span, block, &skip, visit)?;
        Ok(())
    }

    /// A common value may have as many rows as all the others that are wanted. They add nothing once
    /// every group has it. Looking for it takes a while, so this does that ever less often.
    fn note_exhausted(&mut self, segment: &Prepared, dictionary: &Dictionary, wanted: &Range<u32>) {
        self.tasks += 1;
        if self.tasks < 2 || !self.tasks.is_power_of_two() {
            return;
        }
        let common = dictionary.common.iter().take(WATCHED_COMMON_CODES).map(|[code, _]| *code);
        for code in common.filter(|code| wanted.contains(code)) {
            let has_it =
                |group: Option<u32>| group.is_some_and(|it| !self.code_sets.lacks(it, code));
            if let Err(place) = self.exhausted.binary_search(&code)
                && segment.all_groups().is_some_and(|mut groups| groups.all(has_it))
            {
                self.exhausted.insert(place, code);
            }
        }
    }

    /// The only codes that can matter, if they are worth picking first.
    fn wanted_codes(&self, segment: &Prepared, input: &PreparedValue) -> Option<Range<u32>> {
        let below_cutoff = || {
            let half = input.dictionary.filter(|_| !input.filter.may_fail())?.null_code() / 2;
            let cutoff =
                |group: Option<u32>| Some(self.code_sets.cutoff(group?)).filter(|it| *it <= half);
            let mut groups = segment.all_groups()?;
            Some(0..groups.try_fold(0, |greatest, group| Some(greatest.max(cutoff(group)?)))?)
        };
        input.wanted.clone().or_else(below_cutoff)
    }
}
