//! The pass for distinct values that are sent as their hashes, because shards may share values.
//!
//! In a dictionary it gathers [codes](super::code_sets). Once every possible group has a cutoff, the
//! greatest of them picks rows before any other column is read.

use std::ops::Range;

use quadrat_core::Result;
use quadrat_core::expr::{Expr, Node, State};
use quadrat_core::scan::Sampling;
use quadrat_sketch::HASH_END;

use super::code_sets::CodeSets;
use super::samples::{NO_LIMIT, Samples};
use super::spread::Spread;
use super::whole_sets::WholeSets;
use crate::index::Dictionary;
use crate::scan::blocks::{
    BLOCK_ROWS, Block, Computed, Filter, Picker, Prepared, ScanContext, Task, common, tasks_of,
};

/// Each group's sample, and how many rows were read.
pub fn samples<'a>(
    context: &'a ScanContext<'a>,
    segments: &[Prepared<'a>],
    conditions: &'a [Expr],
    value: &'a Expr,
    sampling: Sampling,
    spread: &mut Option<Spread>,
) -> Result<(Samples, usize)> {
    if sampling.limit.is_none() {
        let (mut sets, rows) = whole_sets(context, segments, conditions, value, 0..HASH_END)?;
        return Ok((sets.slice(context, &(0..HASH_END), spread)?, rows));
    }
    let start = || Samples::new(context, sampling.limit);
    let (mut samples, others, rows) =
        gather(context, segments, conditions, value, 0..HASH_END, start)?;
    others.into_iter().try_for_each(|other| samples.merge(other, context))?;
    Ok((samples.finish(context, sampling.halving, spread)?, rows))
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
        self.bounded.iter().map(|group| (*group, self.bound(*group)))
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
        if hash < self.bound(group) { self.add(group, [hash].into_iter()) } else { Ok(()) }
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
        let wanted = dictionary.filter(|_| hashes != (0..HASH_END)).map(|it| it.cutoffs(&hashes));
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
        self.dictionary = input.dictionary;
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
        // Rows are sorted by the actor's code, so a range of those codes is a range of rows.
        let span = match &wanted {
            Some(codes) if is_actor => common(&span, &segment.order.span_of_codes(codes)),
            _ => span,
        };
        let narrow = |block: &mut Block| match wanted.as_ref().zip(input.dictionary) {
            Some((codes, dictionary)) if !is_actor => {
                block.keep_in_range(dictionary.codes, codes, false)
            }
            _ => {}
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
        self.rows_scanned += segment.for_each_block(span, block, narrow, visit)?;
        Ok(())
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
