//! Merge: the shards' pages to one state per group and aggregate.
//!
//! Groups are numbered once, by their keys' bytes. Each aggregate then folds its own lists from the
//! pages into arrays indexed by those numbers, so no key is decoded and no group allocates.

mod keys;
mod row_map;
mod slices;

use quadrat_core::key::KeySet;
use quadrat_core::{Result, Value};
use quadrat_proto::internal::Page;
use quadrat_service::resources::{Job, Reservation};
use quadrat_sketch::{Estimate, Population};
use quadrat_sql::plan::{Level, Merge, Plan, SetComparison};

use super::aggregates::{self, Merged, MergedValue, PagePartial, Partials, malformed, sets};
pub use keys::KEY_OVERHEAD_BYTES;
use row_map::RowMap;
pub use slices::{SLICE_HASHES, Slices, sliced_aggregates};

/// One level of a plan, the actors that it reads, and the time and memory that merging may use.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub plan: &'a Plan,
    pub of_totals: bool,
    pub population: &'a Population,
    pub job: &'a Job,
    pub memory: &'a Reservation,
}

impl<'a> Scope<'a> {
    fn level(self) -> &'a Level {
        self.plan.level(self.of_totals)
    }
}

/// One level, merged.
pub struct Groups {
    pub row_map: RowMap,
    /// One for each of the level's merges. Each has one more group, at the end, with no rows.
    pub states: Vec<AggregateState>,
    /// For each of the level's comparisons, each row's count.
    pub comparisons: Vec<Vec<Estimate>>,
    /// The groups' keys, if slices are to follow.
    index: KeySet,
    _memory: Reservation,
}

pub enum AggregateState {
    Whole(Merged),
    /// Each group's distinct values, in the slices so far.
    Sliced(Vec<u64>),
}

impl AggregateState {
    #[inline]
    pub fn read(&self, group: usize) -> Result<MergedValue> {
        match self {
            Self::Whole(merged) => merged(group),
            Self::Sliced(counts) => Ok(MergedValue::exact(Value::Integer(counts[group] as i64))),
        }
    }
}

/// `shards` has each shard's pages, in shard order, with the level's aggregates at the positions
/// `aggregates`. The others come later, in slices.
pub fn merge(scope: Scope, aggregates: &[usize], shards: &[&[Page]]) -> Result<Groups> {
    let (level, job, kept) = (scope.level(), scope.job, scope.memory.sibling());
    let (scope, memory) = (Scope { memory: &kept, ..scope }, &kept);
    let pages = pages_of(shards, aggregates)?;
    let (mut keys, numbers) = keys::number(&pages, job, memory)?;
    if level.scan.keys.is_empty() && level.scan.periods.is_none() && keys.count() == 0 {
        // Without GROUP BY there is one row, even if no shard read any.
        keys.push(&[]);
    }
    let mut index = KeySet::default();
    if aggregates.len() < level.scan.aggregates.len() {
        for key in (0..keys.count() as u32).map(|group| keys.key(group)) {
            memory.make_room_for_keys(&mut index, 1, key.len())?;
            index.intern(key);
        }
    }
    let (groups, shards) = (keys.count() + 1, shards.len());
    let replies = Replies { scope, aggregates, pages, numbers, groups, shards };
    let states = level.merges.iter().map(|merge| match replies.of_merge(merge) {
        Some(partials) => aggregates::merge(merge.function, &partials).map(AggregateState::Whole),
        None => memory.repeat(0, groups).map(AggregateState::Sliced),
    });
    let states = states.collect::<Result<_>>()?;
    let row_map = RowMap::new(scope, keys)?;
    let compare = |comparison| match replies.of_comparison(comparison) {
        Some(sides) => row_map.compare(comparison, &sides),
        None => memory.repeat(sets::NONE, row_map.count() as usize),
    };
    let comparisons = level.comparisons.iter().map(compare).collect::<Result<_>>()?;
    Ok(Groups { row_map, states, comparisons, index, _memory: kept })
}

/// Every page, with the number of its shard.
fn pages_of<'a>(shards: &[&'a [Page]], aggregates: &[usize]) -> Result<Vec<(usize, &'a Page)>> {
    let mut all = Vec::new();
    for (shard, pages) in shards.iter().enumerate() {
        if pages.iter().any(|page| page.partials.len() != aggregates.len()) {
            return Err(malformed(shard));
        }
        all.extend(pages.iter().map(|page| (shard, page)));
    }
    Ok(all)
}

/// The pages of one scan, with their groups numbered.
struct Replies<'a> {
    scope: Scope<'a>,
    /// The positions of the scan's aggregates among the level's, ascending.
    aggregates: &'a [usize],
    pages: Vec<(usize, &'a Page)>,
    numbers: Vec<Vec<u32>>,
    groups: usize,
    shards: usize,
}

impl Replies<'_> {
    fn of_merge<'s>(&'s self, merge: &'s Merge) -> Option<Partials<'s>> {
        Some(Partials {
            share: merge.share,
            separator: merge.separator.as_deref(),
            ..self.of_aggregate(merge.aggregate)?
        })
    }

    fn of_comparison(&self, comparison: &SetComparison) -> Option<[Partials<'_>; 2]> {
        let [first, second] = comparison.aggregates.map(|side| self.of_aggregate(side));
        Some([first?, second?])
    }

    /// `None` if this scan lacks it.
    fn of_aggregate(&self, aggregate: usize) -> Option<Partials<'_>> {
        let Scope { population, job, memory, .. } = self.scope;
        let position = self.aggregates.binary_search(&aggregate).ok()?;
        let parts = self.pages.iter().zip(&self.numbers).map(|(&(shard, page), groups)| {
            PagePartial { shard, groups, partial: &page.partials[position] }
        });
        let kind = &self.scope.level().scan.aggregates[aggregate].kind;
        let (parts, groups, shards) = (parts.collect(), self.groups, self.shards);
        Some(Partials {
            kind,
            share: None,
            separator: None,
            population,
            shards,
            job,
            memory,
            parts,
            groups,
        })
    }
}
