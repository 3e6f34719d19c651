//! The pass for unique actors.
//!
//! It goes by slices of the hashes, so each group meets its actors in ascending order. A segment is
//! left as soon as every group that it could hold is *full*: has more actors than the limit.

use std::ops::Range;

use quadrat_core::Result;
use quadrat_core::expr::Expr;
use quadrat_core::scan::Sampling;
use quadrat_service::resources::Reservation;
use quadrat_sketch::HASH_END;

use super::AggregateStates;
use super::counter::{Counter, Sighting};
use super::slices::ActorSlices;
use super::spread::Spread;
use crate::index::Dictionary;
use crate::scan::blocks::{Block, Filter, Picker, Prepared, ScanContext, workers};

/// A list this long is deduplicated. Only a very heavy actor makes one.
const MANY_SIGHTINGS: usize = 1 << 20;
const RECENT_GROUPS: usize = 1 << 10;

pub struct ActorRequest<'a> {
    pub conditions: &'a [Expr],
    pub sampling: Sampling,
}

/// A segment that is still being read.
struct OpenSegment<'s, 'a> {
    segment: &'s Prepared<'a>,
    /// One for each request.
    filters: Vec<Filter<'a>>,
    /// Set if the dictionary alone is the answer.
    sole_group: Option<u32>,
}

pub fn run<'a>(
    context: &'a ScanContext<'a>,
    segments: &[Prepared<'a>],
    requests: &[ActorRequest<'a>],
    spread: &mut Option<Spread>,
) -> Result<(AggregateStates, u64)> {
    let mut open =
        workers::map(context.job, segments, |segment| OpenSegment::new(segment, requests))?;
    let mut counters: Vec<_> =
        requests.iter().map(|request| Counter::new(context, request.sampling)).collect();
    let hashes = &context.scan.hashes;
    let mut slices = ActorSlices::new(hashes.start..hashes.end.min(context.sampled_below()));
    let mut rows_scanned = 0;
    while let Some(round) = slices.next_round(context.job, open.iter().map(|s| s.segment)) {
        // Where periods overlap, rows are grouped by piece, and only a period can be full.
        let full = counters.iter().map(|c| if spread.is_some() { &[] } else { &c.full[..] });
        let full: Vec<_> = full.collect();
        let read = |hashes: &Range<u64>| Slice::read(context, &open, &full, hashes);
        for slice in workers::map(context.job, &round, read)? {
            for (counter, sightings) in counters.iter_mut().zip(&slice.sightings) {
                match spread {
                    Some(spread) => counter.count_in_periods(&sightings.list, spread)?,
                    None => counter.count(&sightings.list, context.group_count())?,
                }
            }
            rows_scanned += slice.rows_scanned;
        }
        let mut unfinished = Vec::new();
        for reading in open {
            if !reading.is_exhausted(&counters, spread)? {
                unfinished.push(reading);
            }
        }
        open = unfinished;
    }
    // Rows without an actor count for nothing, but their groups exist.
    rows_scanned += workers::map(context.job, &open, OpenSegment::read_rows_without_actors)?
        .iter()
        .sum::<usize>();
    Ok((counters.into_iter().map(|counter| Box::new(counter) as _).collect(), rows_scanned as u64))
}

impl<'s, 'a> OpenSegment<'s, 'a> {
    fn new(segment: &'s Prepared<'a>, requests: &[ActorRequest<'a>]) -> Result<Self> {
        let view = segment.view;
        let filters = requests.iter().map(|request| Filter::new(view, request.conditions));
        let filters: Vec<_> = filters.collect::<Result<_>>()?;
        let sole_group = segment.sole_group()?.filter(|_| filters.iter().all(Filter::is_always));
        Ok(Self { segment, filters, sole_group })
    }

    /// Whether the rest of the segment can change nothing.
    fn is_exhausted(&self, counters: &[Counter], spread: &mut Option<Spread>) -> Result<bool> {
        if self.filters.iter().any(Filter::may_fail) || counters.iter().any(|c| !c.any_full) {
            return Ok(false);
        }
        let is_full = |group: u32| counters.iter().all(|counter| counter.is_full(group));
        match spread {
            Some(spread) => {
                self.segment.all_pieces().map_or(Ok(false), |all| spread.all_holding(&all, is_full))
            }
            None => {
                let groups = self.segment.all_groups();
                Ok(groups.is_some_and(|mut all| all.all(|group| group.is_some_and(is_full))))
            }
        }
    }

    fn read_rows_without_actors(&self) -> Result<usize> {
        let span = if self.sole_group.is_some() { 0..0 } else { self.segment.spans[1].clone() };
        let check = |block: Block| {
            self.filters.iter().try_for_each(|filter| block.filtered(filter, |_| Ok(())))
        };
        self.segment.for_each_block(span.clone(), |all| all, check)?;
        Ok(span.len())
    }
}

/// What one slice of the hashes holds.
struct Slice {
    /// One for each request.
    sightings: Vec<Sightings>,
    rows_scanned: usize,
}

impl Slice {
    fn read(
        context: &ScanContext,
        open: &[OpenSegment],
        full: &[&[bool]],
        hashes: &Range<u64>,
    ) -> Result<Self> {
        let mut all: Vec<_> = full.iter().map(|_| Sightings::new(context)).collect();
        let mut rows_scanned = 0;
        for reading in open {
            let Some(actors) = &reading.segment.order.actors else { continue };
            if let Some(group) = reading.sole_group {
                let hashes = actors.hashes_in(hashes);
                all.iter_mut()
                    .for_each(|some| some.list.extend(hashes.iter().map(|hash| (*hash, group))));
                continue;
            }
            let [span, _] = reading.segment.spans_of(hashes);
            rows_scanned += span.len();
            let visit = |block: Block| {
                let mut each = all.iter_mut().zip(full).zip(&reading.filters);
                each.try_for_each(|((sightings, full), filter)| {
                    block.filtered(filter, |block| sightings.add(block, actors, full))
                })
            };
            reading.segment.for_each_block(span, |all| all, visit)?;
        }
        // Within one segment, the sightings are already in order.
        if open.len() > 1 {
            all.iter_mut().for_each(|some| some.list.sort_by_key(|(hash, _)| *hash));
        }
        Ok(Self { sightings: all, rows_scanned })
    }
}

struct Sightings {
    list: Vec<Sighting>,
    /// The last sighting in some groups. That drops most repeats, since an actor's rows are
    /// neighbours.
    recent: Box<[Sighting; RECENT_GROUPS]>,
    deduplicate_at: usize,
    memory: Reservation,
}

impl Sightings {
    fn new(context: &ScanContext) -> Self {
        let recent = Box::new([(HASH_END, 0); RECENT_GROUPS]);
        Self {
            list: Vec::new(),
            recent,
            deduplicate_at: MANY_SIGHTINGS,
            memory: context.memory.sibling(),
        }
    }

    fn add(&mut self, block: &Block, actors: &Dictionary, full: &[bool]) -> Result<()> {
        let mut seen = Picker::new(block.groups.len());
        let recent = &mut *self.recent;
        actors.codes.zip(block.rows(), &block.groups, |code, group| {
            let sighting = (actors.hashes[code as usize], *group);
            let before = std::mem::replace(&mut recent[*group as usize % RECENT_GROUPS], sighting);
            let is_new = (before.0 != sighting.0) | (before.1 != sighting.1);
            seen.offer(sighting, is_new & !full.get(*group as usize).is_some_and(|full| *full));
        });
        self.list.extend(seen.finish());
        if self.list.len() >= self.deduplicate_at {
            self.list.sort_unstable();
            self.list.dedup();
            self.deduplicate_at = self.deduplicate_at.max(2 * self.list.len());
        }
        self.memory.grow_to(self.list.capacity() * size_of::<Sighting>())
    }
}
