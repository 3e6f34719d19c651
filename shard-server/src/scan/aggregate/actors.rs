//! The pass for unique actors.
//!
//! It walks all segments together, in widening slices of the actors' hashes. A group thus meets
//! its actors in ascending order: it needs no set, only a count and the last hash, and that hash
//! is its threshold once the count passes the limit. A segment is left as soon as every group that
//! it could hold is full.

use std::ops::Range;

use quadrat_core::Result;
use quadrat_core::expr::Expr;
use quadrat_core::scan::Sampling;
use quadrat_sketch::HASH_END;

use super::Outputs;
use crate::index::{Column, Dictionary};
use crate::scan::filter::Filter;
use crate::scan::pages::{Lists, Output};
use crate::scan::prepared::{Block, Prepared};
use crate::scan::select::Picker;
use crate::scan::{Charge, Query, workers};

const FIRST_SLICE_ROWS: usize = 1 << 11;
const SLICE_ROWS: usize = 1 << 16;
/// A slice costs a search in each segment, so it takes at least about this much from each.
const SLICE_ROWS_PER_SEGMENT: usize = 1 << 9;
/// Only a very heavy actor fills a slice this far.
const MANY_SIGHTINGS: usize = 1 << 20;
const RECENT_GROUPS: usize = 1 << 10;

pub struct Request<'a> {
    pub conditions: &'a [Expr],
    pub sampling: Sampling,
}

/// An actor's hash, and a group that it was seen in.
type Sighting = (u64, u32);

/// A segment that is still being read.
struct Source<'s, 'a> {
    segment: &'s Prepared<'a>,
    /// `None` if no row has an actor.
    actors: Option<Dictionary<'a>>,
    /// One for each request.
    filters: Vec<Filter<'a>>,
    /// Set if the dictionary alone is the answer.
    sole_group: Option<u32>,
}

pub fn run<'a>(
    query: &'a Query<'a>,
    segments: &[Prepared<'a>],
    requests: &[Request<'a>],
) -> Result<(Outputs<'a>, u64)> {
    let mut sources = workers::map(query.job, segments, |segment| Source::new(segment, requests))?;
    let mut counters: Vec<_> =
        requests.iter().map(|request| Counter::new(query, request.sampling)).collect();
    let (mut position, mut slice_rows, mut rows_scanned) = (0, FIRST_SLICE_ROWS, 0);
    while position < HASH_END && !sources.is_empty() {
        let rows: usize = sources.iter().map(|source| source.segment.rows()).sum();
        let width = (HASH_END / rows as u64).saturating_mul(slice_rows as u64);
        let mut slices = Vec::new();
        while position < HASH_END && slices.len() < query.job.threads() {
            let end = position.saturating_add(width).min(HASH_END);
            slices.push(std::mem::replace(&mut position, end)..end);
        }
        for slice in workers::map(query.job, &slices, |hashes| {
            Slice::read(query, &sources, &counters, hashes)
        })? {
            let group_count = query.group_count();
            for (counter, sightings) in counters.iter_mut().zip(&slice.sightings) {
                counter.count(&sightings.list, group_count)?;
            }
            rows_scanned += slice.rows_scanned;
        }
        sources.retain(|source| !source.is_exhausted(&counters));
        slice_rows = (2 * slice_rows).min(SLICE_ROWS.max(SLICE_ROWS_PER_SEGMENT * sources.len()));
    }
    // Rows without an actor count for nothing, but their groups exist.
    rows_scanned +=
        workers::map(query.job, &sources, Source::read_rows_without_actors)?.iter().sum::<usize>();
    Ok((counters.into_iter().map(|counter| Box::new(counter) as _).collect(), rows_scanned as u64))
}

impl<'s, 'a> Source<'s, 'a> {
    fn new(segment: &'s Prepared<'a>, requests: &[Request<'a>]) -> Result<Self> {
        let view = segment.view;
        let filters = requests.iter().map(|request| Filter::new(view, request.conditions));
        let filters: Vec<_> = filters.collect::<Result<_>>()?;
        let actors = match view.column(view.query.schema.actor) {
            Some(Column::Dictionary(actors)) => Some(actors),
            _ => None,
        };
        let sole_group = segment.sole_group()?.filter(|_| filters.iter().all(Filter::is_always));
        Ok(Self { segment, actors, filters, sole_group })
    }

    /// Whether the rest of the segment can change nothing.
    fn is_exhausted(&self, counters: &[Counter]) -> bool {
        let all_full = |group: u32| counters.iter().all(|counter| counter.is_full(group));
        !self.filters.iter().any(Filter::may_fail)
            && counters.iter().all(|counter| counter.any_full)
            && self
                .segment
                .all_groups()
                .is_some_and(|mut all| all.all(|group| group.is_some_and(all_full)))
    }

    fn read_rows_without_actors(&self) -> Result<usize> {
        let first = self.actors.map_or(0, |actors| actors.codes.first_row_from(actors.null_code()));
        let span = if self.sole_group.is_some() { 0..0 } else { first..self.segment.rows() };
        let check = |block: Block| {
            self.filters.iter().try_for_each(|filter| block.filtered(filter, |_| Ok(())))
        };
        self.segment.for_each_block(span.clone(), |all| all, check)?;
        Ok(span.len())
    }
}

/// What one slice of the hashes holds.
struct Slice<'a> {
    /// One for each request.
    sightings: Vec<Sightings<'a>>,
    rows_scanned: usize,
}

impl<'a> Slice<'a> {
    fn read(
        query: &Query<'a>,
        sources: &[Source],
        counters: &[Counter],
        hashes: &Range<u64>,
    ) -> Result<Self> {
        let mut all: Vec<_> = counters.iter().map(|_| Sightings::new(query)).collect();
        let mut rows_scanned = 0;
        for source in sources {
            let Some(actors) = &source.actors else { continue };
            let codes = actors.cutoff(hashes.start)..actors.cutoff(hashes.end);
            if let Some(group) = source.sole_group {
                let hashes = &actors.hashes[codes.start as usize..codes.end as usize];
                all.iter_mut()
                    .for_each(|some| some.list.extend(hashes.iter().map(|hash| (*hash, group))));
                continue;
            }
            let span =
                actors.codes.first_row_from(codes.start)..actors.codes.first_row_from(codes.end);
            rows_scanned += span.len();
            let visit = |block: Block| {
                let mut each = all.iter_mut().zip(counters).zip(&source.filters);
                each.try_for_each(|((sightings, counter), filter)| {
                    block.filtered(filter, |block| sightings.add(block, actors, counter))
                })
            };
            source.segment.for_each_block(span, |all| all, visit)?;
        }
        // Within one segment, each group's sightings are already in order.
        if sources.len() > 1 {
            all.iter_mut().for_each(|some| some.list.sort_by_key(|(hash, _)| *hash));
        }
        Ok(Self { sightings: all, rows_scanned })
    }
}

struct Sightings<'a> {
    list: Vec<Sighting>,
    /// Drops most repeats, since an actor's rows are neighbours.
    recent: Box<[Sighting; RECENT_GROUPS]>,
    tidy_at: usize,
    charge: Charge<'a>,
}

impl<'a> Sightings<'a> {
    fn new(query: &Query<'a>) -> Self {
        let recent = Box::new([(HASH_END, 0); RECENT_GROUPS]);
        Self {
            list: Vec::new(),
            recent,
            tidy_at: MANY_SIGHTINGS,
            charge: Charge::new(query.memory),
        }
    }

    fn add(&mut self, block: &Block, actors: &Dictionary, counter: &Counter) -> Result<()> {
        let mut seen = Picker::new(block.groups.len());
        let (recent, full) = (&mut *self.recent, &counter.full[..]);
        actors.codes.zip(block.rows(), &block.groups, |code, group| {
            let sighting = (actors.hashes[code as usize], *group);
            let before = std::mem::replace(&mut recent[*group as usize % RECENT_GROUPS], sighting);
            let is_new = (before.0 != sighting.0) | (before.1 != sighting.1);
            seen.offer(sighting, is_new & !full.get(*group as usize).is_some_and(|full| *full));
        });
        self.list.extend(seen.finish());
        if self.list.len() >= self.tidy_at {
            self.list.sort_unstable();
            self.list.dedup();
            self.tidy_at = self.tidy_at.max(2 * self.list.len());
        }
        self.charge.cover(self.list.capacity() * size_of::<Sighting>())
    }
}

/// One request's count of each group's actors.
struct Counter<'a> {
    limit: u32,
    halving: bool,
    counts: Vec<Progress>,
    /// Apart from `counts`, so that checking a row touches little memory.
    full: Vec<bool>,
    any_full: bool,
    charge: Charge<'a>,
}

#[derive(Clone, Copy)]
struct Progress {
    last_hash: u64,
    /// Stops at one past the limit.
    count: u32,
    /// How many were below the greatest power of two that is at most `last_hash`.
    below_power: u32,
}

const NO_PROGRESS: Progress = Progress { last_hash: HASH_END, count: 0, below_power: 0 };

impl<'a> Counter<'a> {
    fn new(query: &Query<'a>, sampling: Sampling) -> Self {
        Self {
            limit: sampling.limit.unwrap_or(u32::MAX).min(u32::MAX - 1),
            halving: sampling.halving,
            counts: Vec::new(),
            full: Vec::new(),
            any_full: false,
            charge: Charge::new(query.memory),
        }
    }

    fn is_full(&self, group: u32) -> bool {
        self.full.get(group as usize) == Some(&true)
    }

    fn count(&mut self, sightings: &[Sighting], group_count: usize) -> Result<()> {
        self.counts.resize(group_count, NO_PROGRESS);
        self.full.resize(group_count, false);
        for (hash, group) in sightings {
            let progress = &mut self.counts[*group as usize];
            if progress.count > self.limit {
                continue;
            }
            if self.halving && hash.leading_zeros() != progress.last_hash.leading_zeros() {
                progress.below_power = progress.count;
            }
            progress.count += u32::from(progress.last_hash != *hash);
            progress.last_hash = *hash;
            if progress.count > self.limit {
                (self.full[*group as usize], self.any_full) = (true, true);
            }
        }
        self.charge.cover(self.counts.capacity() * (size_of::<Progress>() + 1))
    }
}

impl Output for Counter<'_> {
    fn write(&self, group: usize, _: usize, out: &mut Lists) {
        let Progress { last_hash, count, below_power } =
            *self.counts.get(group).unwrap_or(&NO_PROGRESS);
        let (size, threshold) = match (count > self.limit, self.halving) {
            (false, _) => (count, 0),
            (true, false) => (self.limit, last_hash),
            (true, true) => (below_power, 1 << last_hash.ilog2()),
        };
        out.counts.push(size.into());
        out.thresholds.push(threshold);
    }
}
