//! Runs plans: fan out, merge and finish, as often as one answer takes.
//!
//! Most queries are one scan. `total` adds a second, each `top_values` a ranking before them, and a
//! [top-N](super::top) of very many groups a few. A [stray check](super::strays) may come first of all.

use std::sync::Arc;
use std::time::Instant;

use quadrat_core::result::{ResultBatch, Stats};
use quadrat_core::scan::AggregateKind;
use quadrat_core::{Error, Result, Value};
use quadrat_service::resources::{Job, Resources};
use quadrat_sketch::{HASH_CODES, Population};
use quadrat_sql::Settings;
use quadrat_sql::parse::Statement;
use quadrat_sql::plan::{self, EventTimes, Plan, Question, TableFacts};
use quadrat_store::{Lease, Table};

use super::aggregates::with_advice;
use super::finish::{Finished, MergedRows, finish};
use super::forecast::{FilterOrder, Forecast, Forecaster, columns_of};
use super::level::PlanRun;
use super::stages::{StageQuery, Stages};
use super::strays::has_periods;
use super::top::{TOP_BUDGET_SHARE, groups_at_once, top_rows};
use crate::Backend;
use crate::cluster::{ShardSet, Terms};
use crate::statistics::Statistics;

/// On a smaller table, no order of filters saves what a forecast costs.
const MIN_FORECAST_ROWS: u64 = 100_000;
const RANKING_WARNING: &str = "top_values ranked estimates, so values near the cut may be wrongly kept or put among the others; SETTINGS exact = true avoids that for counts";

/// A stage that scans a table, which it holds.
pub struct OpenQuery {
    pub stage: StageQuery,
    pub settings: Settings,
    pub table: Arc<Table>,
    _lease: Lease,
}

impl OpenQuery {
    pub fn new(backend: &Backend, stage: StageQuery) -> Self {
        let (settings, table) = (stage.settings.clone(), stage.tables[0].clone());
        Self { _lease: backend.store.lease(&table), stage, settings, table }
    }

    pub fn tables(&self) -> impl Iterator<Item = &Arc<Table>> {
        self.stage.tables.iter()
    }
}

#[derive(Clone)]
pub struct Execution<'a> {
    pub backend: &'a Backend,
    /// The backend's, with this query's use of them.
    pub resources: Resources,
    pub query: Arc<OpenQuery>,
    pub deadline: Instant,
    /// `None` if the table has no times, or until a stray check has told its strays from the rest. A
    /// plan that is made before then has the right columns, but no periods to read.
    pub times: Option<EventTimes>,
    /// The totals of all the scans so far.
    pub stats: Stats,
}

/// A statement that has yet to look at its table.
pub struct NewQuery {
    pub statement: Statement,
    pub tables: Vec<String>,
    pub parameters: Vec<Value>,
    pub settings: Settings,
    pub started: Instant,
    pub deadline: Instant,
}

impl NewQuery {
    /// Reads the settings. It fails at its own `timeout` from `started`, or at `caller_deadline`,
    /// whichever is first.
    pub fn new(
        backend: &Backend,
        statement: Statement,
        parameters: Vec<Value>,
        started: Instant,
        caller_deadline: Option<Instant>,
    ) -> Result<Self> {
        let settings = Settings::of(&statement, &parameters, backend.limits)?;
        let deadline = caller_deadline.into_iter().fold(started + settings.timeout, Instant::min);
        let tables = statement.tables().into_iter().map(String::from).collect();
        Ok(Self { statement, tables, parameters, settings, started, deadline })
    }
}

impl<'a> Execution<'a> {
    /// For a statement that is one scan.
    pub async fn open(backend: &'a Backend, query: NewQuery) -> Result<Self> {
        Stages::open(backend, query).await.map(|(stages, query)| stages.execution(query))
    }

    /// The plan that reads the actors below `hash_codes`.
    pub async fn plan(&self, hash_codes: u32, winners: Vec<Vec<Value>>) -> Result<Arc<Plan>> {
        let (query, events) = (self.query.clone(), self.times.clone());
        let planning = move |_: &Job| {
            let (settings, winners) =
                (&Settings { hash_codes, ..query.settings.clone() }, &winners[..]);
            query
                .stage
                .ask(events, |question| plan::plan(Question { settings, winners, ..question }))
        };
        match self.on_pool("being planned", planning).await? {
            plan if plan.needs.is_empty() => Ok(plan.into()),
            _ => Err(Error::Internal("a scan came before its subqueries".into())),
        }
    }

    /// A plan's rows, from the servers that are ready. It begins again if those change.
    pub async fn answer(&mut self, plan: Arc<Plan>) -> Result<Finished> {
        let Settings { fast, allow_partial, hash_codes, .. } = self.query.settings;
        let attempt = |shard_set: ShardSet| {
            let (mut execution, mut plan) = (self.clone(), plan.clone());
            async move {
                if execution.lacks_stray_check() && has_periods(&plan) {
                    execution.times = execution.check_strays(&shard_set).await?;
                    plan = execution.plan(hash_codes, Vec::new()).await?;
                }
                let finished = match fast {
                    true => execution.answer_fast(&shard_set, plan).await?,
                    false => execution.answer_on(&shard_set, plan).await?,
                };
                Ok((finished, execution.stats))
            }
        };
        let terms = Terms { deadline: Some(self.deadline), allow_partial };
        let finished;
        (finished, self.stats) = self.backend.cluster.on_shard_set(terms, attempt).await?;
        Ok(finished)
    }

    /// The rows of a plan whose rankings have yet to run.
    pub async fn answer_on(
        &mut self,
        shard_set: &ShardSet,
        mut plan: Arc<Plan>,
    ) -> Result<Finished> {
        let population = self.population(shard_set, &plan).await?;
        self.stats.sample = population.share();
        let (mut winners, mut ranked_estimates) = (Vec::new(), false);
        for ranking in &plan.rankings {
            let ranked = self.run(shard_set, ranking.clone(), population.clone()).await?;
            ranked_estimates |= ranked.cut_on_estimates;
            let first_column = |mut batch: ResultBatch| batch.columns.swap_remove(0).values;
            winners.push(ranked.batches.into_iter().flat_map(first_column).collect());
        }
        if !winners.is_empty() {
            plan = self.plan(population.hash_codes(), winners).await?;
        }
        let mut finished = self.run(shard_set, plan, population).await?;
        finished.are_rows_in_doubt |= ranked_estimates;
        finished.warnings.extend(ranked_estimates.then(|| RANKING_WARNING.into()));
        if shard_set.is_partial() {
            let missing = shard_set.missing();
            let cause =
                format!("no server was ready for {missing}, so rows and groups are missing");
            finished.warnings.insert(0, format!("the answer is partial: {cause}"));
        }
        Ok(finished)
    }

    /// The intervals of sampled counts and sums need the table's heavy actors. A partial answer
    /// has no intervals.
    async fn population(&self, shard_set: &ShardSet, plan: &Plan) -> Result<Population> {
        let population = Population::new(plan.main.scan.hash_codes);
        let mut aggregates = plan.levels().flat_map(|level| &level.scan.aggregates);
        let has_total =
            aggregates.any(|it| matches!(it.kind, AggregateKind::Count | AggregateKind::Sum(_)));
        if population.hash_codes() == HASH_CODES || !has_total || shard_set.is_partial() {
            return Ok(population);
        }
        let heavy = self.backend.statistics.heavy_actors(&self.query.table, self.deadline).await?;
        Ok(population.knowing(&heavy))
    }

    /// The best order of the plan's filters, and the memory that it is likely to take. No query
    /// waits for statistics: until they are here, it runs as it was written.
    async fn forecast(&self, plan: Arc<Plan>) -> Result<(Option<FilterOrder>, usize)> {
        let (table, scan) = (&self.query.table, &plan.main.scan);
        let has_use =
            scan.derived.is_none() && (scan.conditions.len() > 1 || !plan.key_types.is_empty());
        let statistics = (has_use && table.rows() >= MIN_FORECAST_ROWS)
            .then(|| self.backend.statistics.recent(table, &columns_of(&plan, &table.schema)));
        let Some(statistics) = statistics.flatten() else { return Ok((None, 0)) };
        let budget_bytes = self.resources.budget_bytes();
        self.with_forecaster(statistics, move |forecaster| {
            let order = forecaster.order_filters(&plan.main.scan);
            let Forecast { groups, memory_bytes, .. } =
                forecaster.forecast(&plan, &order.conditions);
            // A top-N of so many groups doesn't hold them all.
            let is_crowded =
                top_rows(&plan).is_some() && groups > groups_at_once(budget_bytes) as f64;
            let most_bytes = if is_crowded { budget_bytes / TOP_BUDGET_SHARE } else { usize::MAX };
            (Some(order), most_bytes.min(memory_bytes as usize))
        })
        .await
    }

    /// The statistics of this very version, for the plan's columns and the actor.
    pub async fn current_statistics(&self, plan: &Plan) -> Result<Statistics> {
        let table = &self.query.table;
        let columns = [columns_of(plan, &table.schema), vec![table.schema.actor]].concat();
        self.backend.statistics.current(table, &columns, self.deadline).await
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
        plan: Arc<Plan>,
        population: Population,
    ) -> Result<Finished> {
        let (filter_order, expected_bytes) = self.forecast(plan.clone()).await?;
        let admitting = async { Ok(self.resources.admit(expected_bytes).await) };
        let _claim = until(self.deadline, "waiting for other queries' memory", admitting).await?;
        let (shard_set, memory) = (shard_set.clone(), self.resources.reserve());
        let run = Arc::new(PlanRun {
            plan,
            shard_set,
            population,
            filter_order,
            memory,
            notes: Default::default(),
        });
        if let Some(listed) = self.list(&run).await? {
            return Ok(listed);
        }
        let advised = |error| with_advice(error, &run.plan);
        let (main, screening) = self.main_groups(&run).await.map_err(advised)?;
        let totals = match run.plan.totals {
            Some(_) => Some(self.level(&run, true, run.scan(true)).await.map_err(advised)?),
            None => None,
        };
        let (is_partial, notes) = (run.shard_set.is_partial(), *run.notes.lock());
        let finishing = move |job: &Job| {
            finish(
                MergedRows::new(&run.plan, &main, totals, is_partial, job, &run.memory)?,
                screening,
            )
        };
        let mut finished = self.on_pool("building its rows", finishing).await?;
        notes.add_to(&mut finished, &self.query);
        Ok(finished)
    }

    pub async fn on_pool<T: Send + 'static>(
        &self,
        step: &str,
        work: impl FnOnce(&Job) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        until(self.deadline, step, self.resources.run(self.deadline, work)).await
    }
}

/// What the log says of a table. It takes no event for a stray.
pub fn facts_of(table: &Table) -> TableFacts<'_> {
    let Table { schema, definitions, .. } = table;
    TableFacts {
        schema,
        definitions,
        rows: table.rows(),
        events: table.time_range().map(EventTimes::from),
    }
}

/// A job only sees its deadline once it runs, and the pool or the store may be slow to get to it.
pub async fn until<T>(
    deadline: Instant,
    step: &str,
    work: impl Future<Output = Result<T>>,
) -> Result<T> {
    tokio::time::timeout_at(deadline.into(), work).await.unwrap_or_else(|_| {
        Err(Error::Timeout(format!(
            "the query ran out of time while {step}; raise `timeout` or ask for less"
        )))
    })
}
