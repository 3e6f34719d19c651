//! The pass for unique actors.
//!
//! It follows the [`Cursor`], so each group meets its actors in ascending order. A segment is left as
//! soon as every group that it could hold is *full*: has more actors than the limit.

use std::ops::Range;

use itertools::Itertools;
use quadrat_core::Result;
use quadrat_core::expr::Expr;
use quadrat_core::scan::Sampling;
use quadrat_service::resources::Reservation;
use quadrat_sketch::{HASH_END, union};

use super::AggregateStates;
use super::counter::Counter;
use super::sightings::{MANY_SIGHTINGS, Sighting, Sightings};
use super::spread::Spread;
use crate::index::Dictionary;
use crate::scan::blocks::{
    BLOCK_ROWS, Block, Cursor, Filter, Picker, Prepared, ScanContext, Skip, flag,
};
use quadrat_simd::vectorised;

pub struct ActorRequest<'a> {
    pub conditions: &'a [Expr],
    pub sampling: Sampling,
}

/// The requests, prepared for one segment.
struct PreparedRequests<'a> {
    filters: Vec<Filter<'a>>,
    /// Set if the dictionary alone is the answer.
    sole_group: Option<u32>,
}

pub fn run<'a>(
    context: &'a ScanContext<'a>,
    segments: &[Prepared<'a>],
    requests: &[ActorRequest<'a>],
    spread: &mut Option<Spread>,
) -> Result<(AggregateStates, usize)> {
    let inputs = context.job.map(segments, |segment| PreparedRequests::new(segment, requests))?;
    let mut counters = requests.iter().map(|it| Counter::new(context, it.sampling)).collect_vec();
    let cursor = Cursor::new(context, segments);
    let mut rows_scanned = 0;
    if let Some(group) = one_whole_group(segments, &inputs, requests) {
        let count = count_dictionaries(segments, &cursor)?;
        counters.iter_mut().try_for_each(|counter| counter.set_count(group, count))?;
    } else {
        let start = || Worker::new(context, requests.len());
        let read = |worker: &mut Worker, hashes: &Range<u64>| {
            cursor
                .open()
                .try_for_each(|(at, segment)| worker.read(segment, &inputs[at], hashes))?;
            // One segment's actors come in order.
            let mut unsorted = worker.seen.iter_mut().filter(|_| segments.len() > 1);
            unsorted.try_for_each(|seen| seen.sightings.sort())
        };
        let commit =
            |worker: &mut Worker,
             (counters, spread): &mut (&mut Vec<Counter>, &mut Option<Spread>)| {
                worker.commit(counters, spread)?;
                for (position, segment) in cursor.open() {
                    if is_exhausted(segment, &inputs[position], counters, spread)? {
                        cursor.close(position);
                    }
                }
                Ok(())
            };
        let workers = cursor.fold_in_order(&mut (&mut counters, spread), start, read, commit)?;
        rows_scanned += workers.iter().map(|worker| worker.rows_scanned).sum::<usize>();
    }
    // Rows without an actor count for nothing, but their groups exist.
    let unread = cursor
        .open()
        .filter(|(at, it)| inputs[*at].sole_group.is_none() && !it.spans[1].is_empty());
    let read = context.job.map(unread, |(position, segment)| {
        let (mut passed, filters) = (Block::new(), &inputs[position].filters);
        let check = |block: &Block| {
            filters.iter().try_for_each(|it| it.passing(block, &mut passed).map(drop))
        };
        segment.for_each_block(segment.spans[1].clone(), &mut Block::new(), &Skip::Nothing, check)
    })?;
    rows_scanned += read.iter().sum::<usize>();
    Ok((counters.into_iter().map(|counter| Box::new(counter) as _).collect(), rows_scanned))
}

impl<'a> PreparedRequests<'a> {
    fn new(segment: &Prepared<'a>, requests: &[ActorRequest<'a>]) -> Result<Self> {
        let filters = requests.iter().map(|request| Filter::new(segment.view, request.conditions));
        let filters: Vec<_> = filters.collect::<Result<_>>()?;
        let sole_group = segment.sole_group()?.filter(|_| filters.iter().all(Filter::is_always));
        Ok(Self { filters, sole_group })
    }
}

/// The group of every row, if there is one and each of its hashes is to be counted.
fn one_whole_group(
    segments: &[Prepared],
    inputs: &[PreparedRequests],
    requests: &[ActorRequest],
) -> Option<u32> {
    let are_distinct = segments.iter().flat_map(|it| it.order.actors).all(|it| it.collisions == 0);
    let group = inputs.iter().map(|input| input.sole_group).all_equal_value().ok()?;
    group.filter(|_| are_distinct && requests.iter().all(|it| it.sampling.limit.is_none()))
}

fn count_dictionaries(segments: &[Prepared], cursor: &Cursor) -> Result<u64> {
    let dictionaries = segments.iter().filter_map(|segment| segment.order.actors).collect_vec();
    if let [only] = dictionaries[..] {
        return Ok(only.hashes.len() as u64);
    }
    let count = |count: &mut u64, hashes: &Range<u64>| {
        let lists = dictionaries.iter().map(|it| (it.hashes_in(hashes), HASH_END));
        *count += union(&lists.collect_vec()).size;
        Ok(())
    };
    Ok(cursor.fold(|| 0, count)?.into_iter().sum())
}

/// Whether the rest of the segment can change nothing.
fn is_exhausted(
    segment: &Prepared,
    input: &PreparedRequests,
    counters: &[Counter],
    spread: &mut Option<Spread>,
) -> Result<bool> {
    if input.filters.iter().any(Filter::may_fail) || !counters.iter().all(Counter::has_full_group) {
        return Ok(false);
    }
    let is_full = |group: u32| counters.iter().all(|counter| counter.is_full(group));
    match spread {
        Some(spread) => {
            segment.all_pieces().map_or(Ok(false), |all| spread.all_holding(&all, is_full))
        }
        None => {
            let groups = segment.all_groups();
            Ok(groups.is_some_and(|mut all| all.all(|group| group.is_some_and(is_full))))
        }
    }
}

struct Worker<'a> {
    context: &'a ScanContext<'a>,
    /// One for each request.
    seen: Vec<Seen>,
    blocks: [Block; 2],
    picker: Picker,
    codes: Vec<u32>,
    rows_scanned: usize,
}

/// What a worker has seen of one request in its slice.
struct Seen {
    sightings: Sightings,
    /// By group, as far as the worker knows: whether more sightings of it can change nothing.
    is_done: Vec<bool>,
    /// How many of the counter's done groups that is.
    done_count: usize,
    memory: Reservation,
}

impl<'a> Worker<'a> {
    fn new(context: &'a ScanContext<'a>, requests: usize) -> Self {
        let start = |_| Seen {
            sightings: Sightings::new(&context.memory, MANY_SIGHTINGS, |(), ()| ()),
            is_done: Vec::new(),
            done_count: 0,
            memory: context.memory.sibling(),
        };
        let (seen, blocks) = ((0..requests).map(start).collect(), [Block::new(), Block::new()]);
        Self {
            context,
            seen,
            blocks,
            picker: Picker::new(),
            codes: vec![0; BLOCK_ROWS],
            rows_scanned: 0,
        }
    }

    fn read(
        &mut self,
        segment: &Prepared,
        input: &PreparedRequests,
        hashes: &Range<u64>,
    ) -> Result<()> {
        let Self { seen, blocks: [block, passed], picker, codes, .. } = self;
        let Some(actors) = &segment.order.actors else { return Ok(()) };
        if let Some(group) = input.sole_group {
            let hashes = actors.hashes_in(hashes);
            for seen in seen {
                let each = hashes.iter().map(|hash| Sighting { hash: *hash, group, totals: () });
                seen.sightings.with_room(hashes.len())?.extend(each);
            }
            return Ok(());
        }
        let [span, _] = segment.spans_of(hashes);
        let is_done =
            |group: u32| seen.iter().all(|seen| seen.is_done.get(group as usize) == Some(&true));
        let may_skip = !input.filters.iter().any(Filter::may_fail);
        let skip = if may_skip { segment.skip_groups(is_done) } else { Skip::Nothing };
        let visit = |block: &Block| {
            for (seen, filter) in seen.iter_mut().zip(&input.filters) {
                let block = filter.passing(block, passed)?;
                seen.add(actors, actors.codes.read(block.rows(), codes), block.groups(), picker)?;
            }
            Ok(())
        };
        self.rows_scanned += segment.for_each_block(span, block, &skip, visit)?;
        Ok(())
    }

    fn commit(&mut self, counters: &mut [Counter], spread: &mut Option<Spread>) -> Result<()> {
        for (counter, seen) in counters.iter_mut().zip(&mut self.seen) {
            match spread {
                Some(spread) => {
                    counter.count_in_periods(seen.sightings.list(), spread, self.context)?
                }
                None => counter.count(seen.sightings.list(), self.context.group_count())?,
            }
            seen.sightings.clear();
            for group in &counter.done(spread.is_some())[seen.done_count..] {
                // The last flag stays clear, and stands for all later groups.
                seen.memory.lengthen(&mut seen.is_done, *group as usize + 2, false)?;
                seen.is_done[*group as usize] = true;
                seen.done_count += 1;
            }
        }
        Ok(())
    }
}

impl Seen {
    /// Takes rows by their actor's code and their group.
    fn add(
        &mut self,
        actors: &Dictionary,
        codes: &[u32],
        groups: &[u32],
        picker: &mut Picker,
    ) -> Result<()> {
        let Some((first, flags)) = picker.flags(codes.len()).split_first_mut() else {
            return Ok(());
        };
        // An actor's rows are neighbours, so most repeat the row before them.
        *first = flag(true);
        let pairs = || codes.iter().zip(groups);
        let later = codes[1..].iter().zip(&groups[1..]);
        vectorised!(for ((out, row), before) in flags.iter_mut().zip(later).zip(pairs()) {
            *out = flag((row.0 != before.0) | (row.1 != before.1));
        });
        let places = picker.pick(codes.len(), 0);
        let (hashes, is_done) = (actors.hashes, &self.is_done[..]);
        let sighting = move |place: &u32| {
            let (code, group) = (codes[*place as usize], groups[*place as usize]);
            Sighting { hash: hashes[code as usize], group, totals: () }
        };
        let list = self.sightings.with_room(places.len())?;
        let mut end = list.len();
        if is_done.is_empty() {
            list.extend(places.iter().map(sighting));
            return Ok(());
        }
        list.resize(end + places.len(), Sighting::default());
        for sighting in places.iter().map(sighting) {
            list[end] = sighting;
            end += usize::from(!is_done[(sighting.group as usize).min(is_done.len() - 1)]);
        }
        list.truncate(end);
        Ok(())
    }
}
