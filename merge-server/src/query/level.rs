//! One level of a plan, from the scan to its merged groups.

use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;
use quadrat_core::scan::Scan;
use quadrat_core::{Error, Result};
use quadrat_proto::internal::{Crowd, Page};
use quadrat_service::resources::{Job, Reservation};
use quadrat_sketch::Population;
use quadrat_sql::plan::Plan;
use quadrat_store::Table;

use super::derived::Notes;
use super::execute::Execution;
use super::forecast::FilterOrder;
use super::merge::{Groups, Scope, Slices, merge, sliced_aggregates};
use crate::cluster::{ShardReply, ShardSet, SlicedScan};

pub const MERGING: &str = "merging the shards' answers";

/// One run of a plan. What only the run knows is kept here, so the plan never changes.
pub struct PlanRun {
    pub plan: Arc<Plan>,
    pub shard_set: ShardSet,
    pub population: Population,
    pub filter_order: Option<FilterOrder>,
    pub memory: Reservation,
    pub notes: Mutex<Notes>,
}

impl PlanRun {
    pub fn scope<'a>(&'a self, of_totals: bool, job: &'a Job) -> Scope<'a> {
        Scope {
            plan: &self.plan,
            of_totals,
            population: &self.population,
            job,
            memory: &self.memory,
        }
    }

    /// What the shards are asked for a level.
    pub fn scan(&self, of_totals: bool) -> Scan {
        let mut scan = self.plan.level(of_totals).scan.clone();
        if let Some(order) = self.filter_order.clone() {
            (scan.conditions, scan.kept_shares) = (order.conditions, order.kept_shares);
        }
        scan
    }
}

impl Execution<'_> {
    /// The groups of `scan`, which has the level's keys and aggregates.
    pub async fn level(
        &mut self,
        run: &Arc<PlanRun>,
        of_totals: bool,
        scan: Scan,
    ) -> Result<Groups> {
        let groups = self.level_unless_crowded(run, of_totals, scan).await?;
        groups.map_err(|_| Error::Internal("a shard kept to a limit that it wasn't given".into()))
    }

    /// The same, or the size of the crowd if some shard has more groups than the scan allows.
    pub async fn level_unless_crowded(
        &mut self,
        run: &Arc<PlanRun>,
        of_totals: bool,
        scan: Scan,
    ) -> Result<Result<Groups, Crowd>> {
        let level = run.plan.level(of_totals);
        let (sliced, others, slices) = sliced_aggregates(level, run.plan.table_rows);
        let mut calls = slices.as_ref().map(|_| self.sliced_scan(run, &scan, false)).transpose()?;
        // The first reply has the groups, and the aggregates that need no slices.
        let received = match &mut calls {
            None if scan.derived.is_some() => self.scan_derived(run, scan).await?,
            None => self.scan(&run.shard_set, &scan).await?,
            Some(calls) => calls.next(0..0).await.inspect(|replies| self.count(replies))?,
        };
        if let Some(crowd) = crowd_of(&received) {
            return Ok(Err(crowd));
        }
        let shared = run.clone();
        let merging =
            move |job: &Job| merge(shared.scope(of_totals, job), &others, &pages(&received));
        let groups = self.on_pool(MERGING, merging).await?;
        let Some((mut calls, slices)) = calls.zip(slices) else { return Ok(Ok(groups)) };
        let run = run.clone();
        let add = move |groups: &mut Groups, job: &Job, pages: &[&[Page]]| {
            groups.add_slice(run.scope(of_totals, job), &sliced, pages)
        };
        self.fold_slices(&mut calls, slices, hash_count, groups, add).await.map(Ok)
    }

    pub fn sliced_scan<'r>(
        &self,
        run: &'r PlanRun,
        scan: &Scan,
        of_groups: bool,
    ) -> Result<SlicedScan<'r>> {
        let (table, resources) = (&self.query.table, self.resources.clone());
        SlicedScan::new(&run.shard_set, (table, scan), of_groups, self.deadline, resources)
    }

    /// Has `add` take each slice into `state`, while the shards work on the next. `size` measures a
    /// slice in the items that `slices` counts.
    pub async fn fold_slices<S: Send + 'static>(
        &mut self,
        calls: &mut SlicedScan<'_>,
        mut slices: Slices,
        size: fn(&[ShardReply]) -> u64,
        mut state: S,
        add: impl Fn(&mut S, &Job, &[&[Page]]) -> Result<()> + Clone + Send + 'static,
    ) -> Result<S> {
        let mut received: Option<Vec<ShardReply>> = None;
        loop {
            let (slice, add): (Option<Range<u64>>, _) = (slices.peek(), add.clone());
            let adding = async {
                let Some(received) = received else { return Ok(state) };
                let adding =
                    move |job: &Job| add(&mut state, job, &pages(&received)).map(|()| state);
                self.on_pool(MERGING, adding).await
            };
            let Some(slice) = slice else { return adding.await };
            let replies;
            (state, replies) = tokio::try_join!(adding, calls.next(slice.clone()))?;
            self.count(&replies);
            slices.advance(&slice, size(&replies));
            received = Some(replies);
        }
    }

    pub async fn scan(&mut self, shard_set: &ShardSet, scan: &Scan) -> Result<Vec<ShardReply>> {
        let query = self.query.clone();
        let others = if scan.derived.is_some() { &query.stage.tables[1..] } else { &[] };
        self.scan_tables(shard_set, (&query.table, others), scan).await
    }

    pub async fn scan_tables(
        &mut self,
        shard_set: &ShardSet,
        tables: (&Table, &[Arc<Table>]),
        scan: &Scan,
    ) -> Result<Vec<ShardReply>> {
        // The fan-out watches the deadline itself, so that it can name the shard that is late.
        let replies = shard_set.scan(tables, scan, self.deadline, &self.resources).await?;
        self.count(&replies);
        Ok(replies)
    }

    fn count(&mut self, replies: &[ShardReply]) {
        self.stats.shards = replies.len() as u32;
        self.stats.rows_scanned += replies.iter().map(|it| it.summary.rows_scanned).sum::<u64>();
        self.stats.hashes_received += hash_count(replies);
    }
}

pub fn pages(replies: &[ShardReply]) -> Vec<&[Page]> {
    replies.iter().map(|reply| &reply.pages[..]).collect()
}

fn hash_count(replies: &[ShardReply]) -> u64 {
    let partials = replies.iter().flat_map(|reply| &reply.pages).flat_map(|page| &page.partials);
    partials.filter(|partial| !partial.hashes.is_empty()).flat_map(|partial| &partial.counts).sum()
}

/// Shards hold about as much each, so the most crowded stands for all.
fn crowd_of(replies: &[ShardReply]) -> Option<Crowd> {
    let crowd =
        replies.iter().filter_map(|reply| reply.summary.crowd).max_by_key(|it| it.groups)?;
    let shards = replies.len() as u64;
    Some(Crowd { groups: crowd.groups * shards, rows: crowd.rows * shards })
}

pub fn total_count(replies: &[ShardReply]) -> u64 {
    let partials = replies.iter().flat_map(|reply| &reply.pages).flat_map(|page| &page.partials);
    partials.flat_map(|partial| &partial.counts).sum()
}
