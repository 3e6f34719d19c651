//! A statement as *stages*: its outermost `SELECT`, and before it each subquery that mixes actors.
//!
//! A stage is a scan on the shards, or steps here above the results of earlier stages. All see one
//! version of each table, one `now()` and one deadline.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use futures::future::{BoxFuture, try_join_all};
use quadrat_core::result::Stats;
use quadrat_core::sub_result::SubResult;
use quadrat_core::{Column, Error, Result, Schema, Value, same_name};
use quadrat_service::resources::{Job, Reservation, Resources};
use quadrat_sql::Settings;
use quadrat_sql::parse::Statement;
use quadrat_sql::plan::{self, Above, Place, Question, Stage, Subquery, TableFacts};
use quadrat_store::{Lease, Table};

use super::above;
use super::execute::{Execution, NewQuery, OpenQuery, facts_of, until};
use super::finish::Finished;
use crate::Backend;

const NOT_IN_WARNING: &str = "the subquery of NOT IN holds a NULL, so NOT IN is true of no row; leave its NULLs out with IS NOT NULL";

pub struct Stages<'a> {
    backend: &'a Backend,
    resources: Resources,
    tables: Vec<Arc<Table>>,
    _leases: Vec<Lease>,
    pub started: Instant,
    deadline: Instant,
    /// The totals of all the scans so far.
    pub stats: Stats,
    /// The subqueries that have run, each with the settings that can differ between its uses.
    done: Vec<((Subquery, u32, bool), Arc<SubResult>)>,
    /// What those take, and what they said.
    memory: Arc<Reservation>,
    warnings: Vec<String>,
    is_partial: bool,
}

/// One stage's statement, with all that its plan depends on.
#[derive(Clone)]
pub struct StageQuery {
    pub statement: Arc<Statement>,
    pub parameters: Arc<[Value]>,
    pub settings: Settings,
    /// A scan reads the first.
    pub tables: Vec<Arc<Table>>,
    pub now: i64,
    pub results: Vec<(Subquery, Arc<SubResult>)>,
}

impl StageQuery {
    /// Calls `plan` with its question. `events` are those of the first table, if they are known.
    pub fn ask<T>(&self, events: Option<plan::EventTimes>, plan: impl FnOnce(Question) -> T) -> T {
        let (schema, definitions) = (&Schema::default(), &BTreeMap::new());
        let no_table = TableFacts { schema, definitions, rows: 0, events: None };
        let facts =
            &TableFacts { events, ..self.tables.first().map_or(no_table, |it| facts_of(it)) };
        let others = self.tables.iter().skip(1).map(|table| (table.name.as_str(), facts_of(table)));
        let Self { statement, parameters, settings, results, .. } = self;
        let (other_tables, now) = (&Vec::from_iter(others), self.now);
        plan(Question {
            statement,
            parameters,
            settings,
            facts,
            other_tables,
            now,
            winners: &[],
            results,
        })
    }
}

impl<'a> Stages<'a> {
    /// Holds each table's latest version. Also gives the outermost stage's query.
    pub async fn open(backend: &'a Backend, query: NewQuery) -> Result<(Self, StageQuery)> {
        let NewQuery { statement, tables, parameters, settings, started, deadline } = query;
        let now = jiff::Timestamp::now().as_microsecond();
        let reading = try_join_all(tables.iter().map(|name| backend.store.table(name)));
        let tables = until(deadline, "reading the store", reading).await?;
        let (version, resources) =
            (tables.first().map_or(0, |it| it.version), backend.resources.for_one_query());
        let stages = Self {
            backend,
            memory: resources.reserve().into(),
            resources,
            tables: tables.clone(),
            _leases: tables.iter().map(|table| backend.store.lease(table)).collect(),
            started,
            deadline,
            stats: Stats { version, sample: 1.0, ..Stats::default() },
            done: Vec::new(),
            warnings: Vec::new(),
            is_partial: false,
        };
        let (statement, parameters) = (statement.into(), parameters.into());
        Ok((
            stages,
            StageQuery { statement, parameters, settings, tables, now, results: Vec::new() },
        ))
    }

    pub fn query_of(&self, subquery: &Subquery, outer: &StageQuery) -> StageQuery {
        let named =
            |name: &str| self.tables.iter().find(|table| same_name(&table.name, name)).cloned();
        StageQuery {
            statement: subquery.statement.clone(),
            parameters: outer.parameters.clone(),
            settings: outer.settings.of_subquery(&subquery.statement, subquery.is_searched),
            tables: subquery.statement.tables().into_iter().filter_map(named).collect(),
            now: outer.now,
            results: Vec::new(),
        }
    }

    pub async fn on_pool<T: Send + 'static>(
        &self,
        step: &str,
        work: impl FnOnce(&Job) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        until(self.deadline, step, self.resources.run(self.deadline, work)).await
    }

    /// Plans a stage, and puts first the table that it scans.
    pub async fn plan(&self, query: &mut StageQuery) -> Result<Stage> {
        for _ in 0..2 {
            let (asked, events) = (query.clone(), self.known_times(query));
            let planning = move |_: &Job| {
                let mut stage = asked.ask(events, plan::stage)?;
                if let Place::MergeServer(above) = &mut stage.place {
                    quadrat_sql::steps::for_merge_server(&mut above.relation, &asked.settings.zone);
                }
                Ok(stage)
            };
            let stage = self.on_pool("being planned", planning).await?;
            match stage.place {
                Place::Shards { table: table @ 1.., .. } => query.tables.swap(0, table),
                _ => return Ok(stage),
            }
        }
        Err(Error::Internal("a scan has no table".into()))
    }

    fn known_times(&self, query: &StageQuery) -> Option<plan::EventTimes> {
        self.backend.statistics.stray_checks.known(query.tables.first()?, query.now)
    }

    /// Each subquery below a stage, once, and after those that it needs. None is run.
    pub async fn plan_subqueries(
        &self,
        query: &StageQuery,
        stage: &Stage,
    ) -> Result<Vec<(Subquery, StageQuery, Stage)>> {
        let (mut planned, mut pending) = (Vec::<(Subquery, StageQuery, Stage)>::new(), Vec::new());
        pending.extend(
            stage.needs.iter().rev().map(|need| (need.clone(), self.query_of(need, query), None)),
        );
        while let Some((need, mut query, stage)) = pending.pop() {
            if planned.iter().any(|(other, ..)| *other == need) {
                continue;
            } else if let Some(stage) = stage {
                planned.push((need, query, stage));
                continue;
            }
            let stage = self.plan(&mut query).await?;
            let inner = Vec::from_iter(
                stage.needs.iter().map(|it| (it.clone(), self.query_of(it, &query), None)),
            );
            pending.push((need, query, Some(stage)));
            pending.extend(inner.into_iter().rev());
        }
        Ok(planned)
    }

    /// The scan of a stage's first table.
    pub fn execution(&self, query: StageQuery) -> Execution<'a> {
        Execution {
            backend: self.backend,
            resources: self.resources.clone(),
            deadline: self.deadline,
            times: self.known_times(&query),
            stats: self.stats.clone(),
            query: OpenQuery::new(self.backend, query).into(),
        }
    }

    /// The outermost stage's rows, with the warnings of all.
    pub async fn answer(&mut self, query: StageQuery, stage: Stage) -> Result<Finished> {
        let mut finished = match self.run(query, stage).await? {
            Outcome::Batches(finished, _) => finished,
            Outcome::Vectors(result) => {
                let memory = self.memory.clone();
                self.on_pool("building its rows", move |job| {
                    above::to_batches(&result, job, &memory)
                })
                .await?
            }
        };
        (finished.warnings, finished.is_partial) =
            (std::mem::take(&mut self.warnings), self.is_partial);
        Ok(finished)
    }

    async fn run(&mut self, mut query: StageQuery, mut stage: Stage) -> Result<Outcome> {
        while !stage.needs.is_empty() {
            for need in stage.needs {
                let result = self.result_of(&need, &query).await?;
                query.results.push((need, result));
            }
            stage = self.plan(&mut query).await?;
        }
        self.warn(stage.has_emptied_not_in.then(|| NOT_IN_WARNING.into()));
        match stage.place {
            Place::Shards { plan: Some(plan), .. } => {
                let mut execution = self.execution(query);
                let mut finished = execution.answer(plan).await?;
                self.stats = Stats {
                    sample: self.stats.sample.min(execution.stats.sample),
                    ..execution.stats
                };
                self.is_partial |= finished.is_partial;
                self.warn(std::mem::take(&mut finished.warnings));
                Ok(Outcome::Batches(finished, stage.columns))
            }
            Place::MergeServer(above) => self.run_above(*above, query).await.map(Outcome::Vectors),
            Place::Shards { .. } => Err(Error::Internal("a scan has no plan".into())),
        }
    }

    async fn run_above(&mut self, above: Above, query: StageQuery) -> Result<SubResult> {
        let memory = self.memory.clone();
        let running =
            move |job: &Job| above::run(&above, &query.results, &query.settings.zone, job, &memory);
        let (result, warnings) =
            self.on_pool("working on its subqueries' results", running).await?;
        self.warn(warnings);
        Ok(result)
    }

    fn result_of<'s>(
        &'s mut self,
        subquery: &'s Subquery,
        outer: &'s StageQuery,
    ) -> BoxFuture<'s, Result<Arc<SubResult>>> {
        Box::pin(async move {
            let mut query = self.query_of(subquery, outer);
            let key = (subquery.clone(), query.settings.hash_codes, query.settings.fill_gaps);
            if let Some((_, result)) = self.done.iter().find(|(other, _)| *other == key) {
                return Ok(result.clone());
            }
            let stage = self.plan(&mut query).await?;
            let result = Arc::new(match self.run(query, stage).await? {
                Outcome::Vectors(result) => result,
                Outcome::Batches(finished, columns) => {
                    let memory = self.memory.clone();
                    let keeping =
                        move |job: &Job| above::from_batches(finished, &columns, job, &memory);
                    self.on_pool("building its rows", keeping).await?
                }
            });
            self.done.push((key, result.clone()));
            Ok(result)
        })
    }

    fn warn(&mut self, warnings: impl IntoIterator<Item = String>) {
        for warning in warnings {
            if !self.warnings.contains(&warning) {
                self.warnings.push(warning);
            }
        }
    }
}

enum Outcome {
    Batches(Finished, Vec<Column>),
    Vectors(SubResult),
}
