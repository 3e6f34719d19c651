//! Runs plans: fan out, merge and finish, as often as one answer takes.
//!
//! Most queries are one scan. `total` adds a second, each `top_values` a ranking before them, and
//! `exact = true` one for each slice of the hashes.

use std::sync::Arc;
use std::time::Instant;

use quadrat_core::result::Stats;
use quadrat_core::scan::{AggregateKind, Scan};
use quadrat_core::{Result, Value};
use quadrat_proto::internal::Page;
use quadrat_service::resources::{Job, Reservation};
use quadrat_sketch::{HASH_CODES, Population};
use quadrat_sql::Settings;
use quadrat_sql::parse::Statement;
use quadrat_sql::plan::{self, Plan, Question};
use quadrat_store::Table;

use super::finish::{Finished, finish};
use super::forecast::{Forecaster, columns_of};
use super::merge::{Groups, Scope, Slices, merge};
use super::until;
use crate::Backend;
use crate::cluster::ShardSet;
use crate::statistics::{self, Statistics};

/// On a smaller table, no order of filters saves what a forecast costs.
const MIN_FORECAST_ROWS: u64 = 100_000;
const RANKING_WARNING: &str = "top_values ranked estimates, so values near the cut may be wrongly kept or put among the others; SETTINGS exact = true avoids that for counts";

/// A statement, and all that fixes its meaning.
pub struct Query {
    pub statement: Statement,
    pub parameters: Vec<Value>,
    pub settings: Settings,
    pub table: Arc<Table>,
    pub now: i64,
}

#[derive(Clone)]
pub struct Execution<'a> {
    pub backend: &'a Backend,
    pub query: Arc<Query>,
    pub deadline: Instant,
    /// Of all the scans so far.
    pub stats: Stats,
}

/// What the shards sent for one scan, and the memory that it takes.
struct Received {
    shards: Vec<Vec<Page>>,
    hashes: u64,
    _pages_memory: Vec<Reservation>,
}

impl Received {
    /// A method, so that a closure that uses the pages holds on to their memory too.
    fn shards(&self) -> &[Vec<Page>] {
        &self.shards
    }
}

/// What the steps of one plan share.
struct Run {
    plan: Plan,
    shard_set: ShardSet,
    population: Population,
    memory: Reservation,
}

impl Run {
    fn scope(&self, of_totals: bool) -> Scope<'_> {
        Scope { plan: &self.plan, of_totals, population: &self.population }
    }
}

impl<'a> Execution<'a> {
    pub fn new(backend: &'a Backend, query: Query, deadline: Instant) -> Self {
        let stats = Stats { version: query.table.version, sample: 1.0, ..Stats::default() };
        Self { backend, query: Arc::new(query), deadline, stats }
    }

    /// The plan that reads the actors below `hash_codes`.
    pub async fn plan(&self, hash_codes: u32, winners: Vec<Vec<Value>>) -> Result<Plan> {
        let query = self.query.clone();
        let planning = move |_: &Job| {
            let Query { statement, parameters, settings, table, now } = &*query;
            let settings = &Settings { hash_codes, ..settings.clone() };
            let (source, now, winners) = (&super::source_of(table), *now, &winners[..]);
            plan::plan(Question { statement, parameters, settings, source, now, winners })
        };
        self.on_pool("being planned", planning).await
    }

    /// The rows of a plan whose rankings have yet to run.
    pub async fn answer(&mut self, shard_set: &ShardSet, mut plan: Plan) -> Result<Finished> {
        let population = self.population(shard_set, &plan).await?;
        self.stats.sample = population.share();
        let (mut winners, mut ranked_estimates) = (Vec::new(), false);
        for ranking in std::mem::take(&mut plan.rankings) {
            let ranked = self.run(shard_set, ranking, population.clone()).await?;
            ranked_estimates |= ranked.cut_on_estimates;
            winners.push(ranked.rows.into_iter().map(|mut row| row.swap_remove(0).value).collect());
        }
        if !winners.is_empty() {
            plan = self.plan(population.hash_codes(), winners).await?;
        }
        let mut finished = self.run(shard_set, plan, population).await?;
        finished.warnings.extend(ranked_estimates.then(|| RANKING_WARNING.into()));
        Ok(finished)
    }

    /// The intervals of sampled counts and sums need the table's heavy actors. A partial answer
    /// has no intervals.
    async fn population(&self, shard_set: &ShardSet, plan: &Plan) -> Result<Population> {
        let population = Population::new(plan.main.scan.hash_codes);
        let mut aggregates =
            [false, true].into_iter().flat_map(|of_totals| &plan.level(of_totals).scan.aggregates);
        let has_total =
            aggregates.any(|it| matches!(it.kind, AggregateKind::Count | AggregateKind::Sum(_)));
        if population.hash_codes() == HASH_CODES || !has_total || shard_set.is_partial() {
            return Ok(population);
        }
        let heavy =
            statistics::heavy_actors(self.backend, &self.query.table, self.deadline).await?;
        Ok(population.knowing(&heavy))
    }

    /// Orders the plan's filters, and says how much memory it is likely to take. No query waits for
    /// statistics to do so: until they are here, it runs as it was written.
    async fn prepare(&self, mut plan: Plan) -> Result<(Plan, usize)> {
        let (table, scan) = (&self.query.table, &plan.main.scan);
        let has_use = scan.conditions.len() > 1 || !plan.key_types.is_empty();
        let statistics = (has_use && table.rows() >= MIN_FORECAST_ROWS)
            .then(|| statistics::recent(self.backend, table, &columns_of(&plan, &table.schema)));
        let Some(statistics) = statistics.flatten() else { return Ok((plan, 0)) };
        self.with_forecaster(statistics, |forecaster| {
            forecaster.order_filters(&mut plan);
            let bytes = forecaster.forecast(&plan).memory_bytes;
            (plan, bytes as usize)
        })
        .await
    }

    /// The statistics of this very version, for the plan's columns and the actor.
    pub async fn current_statistics(&self, plan: &Plan) -> Result<Statistics> {
        let table = &self.query.table;
        let columns = [columns_of(plan, &table.schema), vec![table.schema.actor]].concat();
        statistics::current(self.backend, table, &columns, self.deadline).await
    }

    pub async fn with_forecaster<T: Send + 'static>(
        &self,
        statistics: Statistics,
        work: impl FnOnce(&Forecaster) -> T + Send + 'static,
    ) -> Result<T> {
        let (table, shards) = (self.query.table.clone(), self.backend.cluster.shard_count());
        let work = move |_: &Job| {
            Ok(work(&Forecaster { statistics: &statistics, schema: &table.schema, shards }))
        };
        self.on_pool("being planned", work).await
    }

    async fn run(
        &mut self,
        shard_set: &ShardSet,
        plan: Plan,
        population: Population,
    ) -> Result<Finished> {
        let plan = Plan { is_partial: shard_set.is_partial(), ..plan };
        let (plan, expected_bytes) = self.prepare(plan).await?;
        let admitting = async { Ok(self.backend.resources.admit(expected_bytes).await) };
        let _claim = until(self.deadline, "waiting for other queries' memory", admitting).await?;
        let (shard_set, memory) = (shard_set.clone(), self.backend.resources.reserve());
        let run = Arc::new(Run { plan, shard_set, population, memory });
        let main = self.level(&run, false).await?;
        let totals = match run.plan.totals {
            Some(_) => Some(self.level(&run, true).await?),
            None => None,
        };
        let finishing = move |job: &Job| finish(&run.plan, main, totals, job, &run.memory);
        self.on_pool("building its rows", finishing).await
    }

    async fn level(&mut self, run: &Arc<Run>, of_totals: bool) -> Result<Groups> {
        const STEP: &str = "merging the shards' answers";
        let level = run.plan.level(of_totals);
        let mut slices = Slices::of(level, run.plan.table_rows);
        let only = |positions: &[usize]| Scan {
            aggregates: positions.iter().map(|at| level.scan.aggregates[*at].clone()).collect(),
            ..level.scan.clone()
        };
        let has_one_group = level.scan.keys.is_empty() && level.scan.periods.is_none();
        let received = if slices.sliced.is_empty() {
            Some(self.scan(&run.shard_set, &level.scan).await?)
        } else if slices.others.is_empty() && has_one_group {
            None
        } else {
            Some(self.scan(&run.shard_set, &only(&slices.others)).await?)
        };
        let (shared, others) = (run.clone(), std::mem::take(&mut slices.others));
        let merging = move |job: &Job| {
            let shards = received.as_ref().map_or(&[][..], Received::shards);
            merge(shared.scope(of_totals), &others, shards, job, &shared.memory)
        };
        let mut groups = self.on_pool(STEP, merging).await?;

        while let Some(hashes) = slices.peek() {
            let scan = Scan { hashes, ..only(&slices.sliced) };
            let received = self.scan(&run.shard_set, &scan).await?;
            slices.advance(&scan.hashes, received.hashes);
            let memory = self.backend.resources.reserve();
            let (shared, sliced) = (run.clone(), slices.sliced.clone());
            let adding = move |job: &Job| {
                groups.add_slice(
                    shared.scope(of_totals),
                    &sliced,
                    received.shards(),
                    job,
                    &memory,
                )?;
                Ok(groups)
            };
            groups = self.on_pool(STEP, adding).await?;
        }
        Ok(groups)
    }

    async fn scan(&mut self, shard_set: &ShardSet, scan: &Scan) -> Result<Received> {
        // The fan-out watches the deadline itself, so that it can name the shard that is late.
        let replies =
            shard_set.scan(&self.query.table, scan, self.deadline, &self.backend.resources).await?;
        self.stats.shards = replies.len() as u32;
        self.stats.rows_scanned += replies.iter().map(|reply| reply.rows_scanned).sum::<u64>();
        let (shards, _pages_memory): (Vec<_>, _) =
            replies.into_iter().map(|reply| (reply.pages, reply.memory)).unzip();
        let partials = shards.iter().flatten().flat_map(|page| &page.partials);
        let hashes = partials.map(|partial| partial.hashes.len() as u64 / 8).sum();
        self.stats.hashes_received += hashes;
        Ok(Received { shards, hashes, _pages_memory })
    }

    async fn on_pool<T: Send + 'static>(
        &self,
        step: &str,
        work: impl FnOnce(&Job) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        until(self.deadline, step, self.backend.resources.run(self.deadline, work)).await
    }
}
