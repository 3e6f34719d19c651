//! `COUNT(DISTINCT x)`.
//!
//! Shards hold disjoint actors, so their samples of actors are scaled one by one and added. Any
//! other value may be on several shards, so those samples come as hashes and are unioned first.

use quadrat_core::expr::Node;
use quadrat_core::scan::{Aggregate, AggregateKind, Sampling};
use quadrat_core::{DataType, Error, Result, Value};
use quadrat_sketch::{Estimate, HASH_END, Sample, union};
use rayon::prelude::*;

use super::{Arguments, Context, Definition, Merged, Reading, count};
use crate::query::merge::{Part, Partials};

/// With fewer hashes than this, handing unions to other threads costs more than it saves.
const MIN_SPREAD_HASHES: usize = 200_000;
/// About a millisecond of work.
const HASHES_PER_CHECK: usize = 200_000;

pub static COUNT_DISTINCT: Definition = Definition {
    name: "count",
    distinct: true,
    takes_star: false,
    result_type: |_| Some(DataType::Integer),
    plan,
    ceilings: |arguments| vec![count::of_rows(arguments), count::of_values(arguments)],
    merge,
};

fn plan(Arguments { argument, conditions }: &Arguments, context: &Context) -> Aggregate {
    let settings = context.settings;
    let sampling = |limit: u32, exact: bool| Sampling {
        limit: (!exact).then_some(limit),
        halving: settings.halving,
    };
    let kind = if argument.node == Node::Column(context.actor) {
        AggregateKind::UniqueActors(sampling(
            settings.actor_unique_limit,
            settings.exact || context.is_one_total,
        ))
    } else {
        AggregateKind::UniqueValues(
            argument.clone(),
            sampling(settings.unique_limit, settings.exact),
        )
    };
    Aggregate { kind, conditions: conditions.clone() }
}

fn merge(partials: &Partials) -> Result<Box<dyn Merged>> {
    let limit = |sampling: &Sampling| sampling.limit.unwrap_or(u32::MAX).into();
    match partials.kind {
        AggregateKind::UniqueActors(sampling) => {
            Ok(Box::new(Actors::merge(partials, limit(sampling))?))
        }
        AggregateKind::UniqueValues(_, sampling) => {
            Ok(Box::new(Unions { samples: unions(partials)?, limit: limit(sampling) }))
        }
        _ => Err(Error::Internal("COUNT(DISTINCT) was planned as another aggregate".into())),
    }
}

/// Each group of a page, with its sample.
fn samples<'a>(part: &'a Part) -> Result<impl Iterator<Item = (usize, Sample)> + 'a> {
    let thresholds = &part.partial.thresholds;
    part.expect(
        thresholds.len() == part.groups.len()
            && thresholds.iter().all(|threshold| *threshold < HASH_END),
    )?;
    Ok(part.zip(&part.partial.counts)?.zip(thresholds).map(|((group, size), threshold)| {
        (
            group,
            Sample { size: *size, threshold: if *threshold == 0 { HASH_END } else { *threshold } },
        )
    }))
}

fn reading(estimate: Estimate) -> Reading {
    if estimate.exact {
        Reading::Exact(Value::Integer(estimate.value as i64))
    } else {
        Reading::Sampled(estimate)
    }
}

/// Most groups are small, so complete samples are added up as they come and only the rest are kept.
struct Actors {
    complete: Vec<u64>,
    /// By group.
    cut: Vec<(usize, Sample)>,
    is_cut: Vec<bool>,
    limit: u64,
}

impl Actors {
    fn merge(partials: &Partials, limit: u64) -> Result<Self> {
        let (mut complete, mut is_cut) = (partials.states(0_u64)?, partials.states(false)?);
        let mut cut = Vec::new();
        partials.each(|part| {
            let before = cut.len();
            for (group, sample) in samples(part)? {
                if sample.is_complete() {
                    complete[group] = complete[group].saturating_add(sample.size);
                } else {
                    part.expect(sample.size <= limit.min(sample.threshold))?;
                    is_cut[group] = true;
                    cut.push((group, sample));
                }
            }
            partials.memory.grow(2 * size_of_val(&cut[before..]))
        })?;
        // In an order that owes nothing to the shards'.
        cut.sort_unstable_by_key(|(group, sample)| (*group, sample.threshold, sample.size));
        Ok(Self { complete, cut, is_cut, limit })
    }
}

impl Merged for Actors {
    fn read(&self, group: usize) -> Result<Reading> {
        let size = self.complete[group];
        if !self.is_cut[group] {
            return Ok(Reading::Exact(Value::Integer(size as i64)));
        }
        let from = self.cut.partition_point(|(other, _)| *other < group);
        let cut = self.cut[from..]
            .iter()
            .take_while(|(other, _)| *other == group)
            .map(|(_, sample)| *sample);
        Ok(reading(Estimate::of_disjoint(
            cut.chain([Sample { size, threshold: HASH_END }]),
            self.limit,
        )))
    }
}

struct Unions {
    samples: Vec<Sample>,
    limit: u64,
}

impl Merged for Unions {
    fn read(&self, group: usize) -> Result<Reading> {
        Ok(reading(Estimate::of_union(self.samples[group], self.limit)))
    }
}

/// Some of one group's hashes, where they lie in a page.
#[derive(Clone, Copy)]
struct Run<'a> {
    hashes: &'a [[u8; 8]],
    threshold: u64,
    part: &'a Part<'a>,
}

/// The union of each group's samples.
fn unions(partials: &Partials) -> Result<Vec<Sample>> {
    // A counting sort puts each group's runs side by side: first count them, then place them.
    let mut ends = partials.states(0_usize)?;
    partials.each(|part| {
        part.groups.iter().for_each(|group| ends[*group as usize] += 1);
        Ok(())
    })?;
    let mut total = 0;
    for end in &mut ends {
        total += std::mem::replace(end, total);
    }
    partials.memory.grow(total * size_of::<Option<Run>>())?;
    let mut runs = vec![None; total];
    let mut hash_count = 0;
    partials.each(|part| {
        let mut rest = part.partial.hashes.as_chunks().0;
        hash_count += rest.len();
        for (group, Sample { size, threshold }) in samples(part)? {
            let hashes = rest.split_off(..size as usize).ok_or_else(|| part.malformed())?;
            runs[ends[group]] = Some(Run { hashes, threshold, part });
            ends[group] += 1;
        }
        part.expect(rest.is_empty())
    })?;

    let mut unions = partials.states(Sample { size: 0, threshold: HASH_END })?;
    let fill = |first: usize, unions: &mut [Sample]| -> Result<()> {
        let mut scratch = Scratch::default();
        for (group, sample) in (first..).zip(unions) {
            let start = group.checked_sub(1).map_or(0, |before| ends[before]);
            *sample = scratch.union(&runs[start..ends[group]], partials)?;
        }
        partials.memory.shrink(size_of_val(&scratch.hashes[..]));
        Ok(())
    };
    let threads = partials.job.threads();
    if threads == 1 || hash_count < MIN_SPREAD_HASHES {
        fill(0, &mut unions)?;
    } else {
        // More pieces than threads, since groups differ in size.
        let piece = unions.len().div_ceil(8 * threads);
        unions
            .par_chunks_mut(piece)
            .enumerate()
            .try_for_each(|(number, unions)| fill(number * piece, unions))?;
    }
    Ok(unions)
}

/// One group's hashes at a time. A page's bytes are not aligned, so they are read into here, where
/// they stay in the cache for the union.
#[derive(Default)]
struct Scratch {
    hashes: Vec<u64>,
    unchecked: usize,
}

impl Scratch {
    fn union(&mut self, runs: &[Option<Run>], partials: &Partials) -> Result<Sample> {
        const FEW_RUNS: usize = 8;
        let length = runs.iter().flatten().map(|run| run.hashes.len()).sum();
        self.unchecked += length + runs.len();
        if self.unchecked >= HASHES_PER_CHECK {
            self.unchecked = 0;
            partials.job.check()?;
        }
        if length > self.hashes.len() {
            partials.memory.grow(8 * (length - self.hashes.len()))?;
            self.hashes = vec![0; length];
        }
        // On the stack in the usual case, so that a group allocates nothing.
        let mut few = [(&[][..], HASH_END); FEW_RUNS];
        let mut many;
        let lists = if runs.len() <= FEW_RUNS {
            &mut few[..runs.len()]
        } else {
            many = vec![few[0]; runs.len()];
            &mut many[..]
        };
        let mut rest = &mut self.hashes[..];
        for (run, list) in runs.iter().flatten().zip(&mut *lists) {
            let hashes;
            (hashes, rest) = rest.split_at_mut(run.hashes.len());
            hashes
                .iter_mut()
                .zip(run.hashes)
                .for_each(|(hash, bytes)| *hash = u64::from_le_bytes(*bytes));
            let ascends =
                hashes.windows(2).fold(true, |ascends, pair| ascends & (pair[0] < pair[1]));
            run.part.expect(ascends && hashes.last().is_none_or(|last| *last < run.threshold))?;
            *list = (hashes, run.threshold);
        }
        Ok(union(lists))
    }
}
