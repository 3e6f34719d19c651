//! Where a table's events start and end, apart from strays. See [`crate::statistics::StrayChecks`].

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Instant;

use quadrat_core::result::{Cell, ResultBatch};
use quadrat_core::{DataType, Result, Value};
use quadrat_sketch::HASH_CODES;
use quadrat_sql::parse::{Call, Output, Statement, Syntax};
use quadrat_sql::plan::{EventRun, EventTimes, Plan};
use quadrat_sql::{Settings, steps};
use quadrat_store::Table;

use super::execute::{Execution, NewQuery, OpenQuery};
use super::stages::StageQuery;
use crate::Backend;
use crate::cluster::{ShardSet, Terms};

/// A table's latest version and its times, if it has any.
pub async fn event_times(
    backend: &Backend,
    name: &str,
) -> Result<(Arc<Table>, Option<EventTimes>)> {
    let query = NewQuery::new(backend, Statement::on(name), Vec::new(), Instant::now(), None)?;
    let mut execution = Execution::open(backend, query).await?;
    execution.check_strays_on_all_shards().await?;
    Ok((execution.query.table.clone(), execution.times))
}

/// Whether the plan depends on where the table's events start and end.
pub fn has_periods(plan: &Plan) -> bool {
    let has_funnel =
        plan.main.scan.derived.as_ref().is_some_and(|it| steps::has_funnel(&it.relation));
    plan.calendar.is_some()
        || has_funnel
        || plan.rankings.iter().any(|ranking| has_periods(ranking))
}

impl Execution<'_> {
    pub fn lacks_stray_check(&self) -> bool {
        self.times.is_none() && self.query.table.time_range().is_some()
    }

    pub async fn check_strays_on_all_shards(&mut self) -> Result<()> {
        if self.lacks_stray_check() {
            let (asker, terms) = (&*self, Terms::whole_by(self.deadline));
            let check = |shard_set: ShardSet| async move { asker.check_strays(&shard_set).await };
            self.times = self.backend.cluster.on_shard_set(terms, check).await?;
        }
        Ok(())
    }

    pub async fn check_strays(&self, shard_set: &ShardSet) -> Result<Option<EventTimes>> {
        let (OpenQuery { table, stage, .. }, stray_checks) =
            (&*self.query, &self.backend.statistics.stray_checks);
        let found =
            stray_checks.take(table, stage.now, |times| self.read_years(shard_set, times)).await?;
        let times = found.as_ref().map(|check| check.times.clone());
        // What only some shards showed will do for a partial answer, and for no other.
        if let Some(check) = found.filter(|_| !shard_set.is_partial()) {
            stray_checks.keep(table, check);
        }
        Ok(times)
    }

    /// Runs `SELECT min(t), max(t), count(*) WHERE t BETWEEN ... GROUP BY date_trunc('year', t)`, at
    /// the query's version but with none of its settings.
    async fn read_years(
        &self,
        shard_set: &ShardSet,
        times: RangeInclusive<i64>,
    ) -> Result<Vec<EventRun>> {
        let OpenQuery { table, stage, .. } = &*self.query;
        let column = table.schema.time.map(|position| &table.schema.columns[position]);
        let data_type = column.map_or(DataType::Timestamp, |column| column.data_type);
        let [from, to] =
            [times.start(), times.end()].map(|at| Syntax::Literal(Value::from_i64(data_type, *at)));
        let [first, last] = ["min", "max"].map(|name| Syntax::call(name, vec![Syntax::TimeColumn]));
        let rows = Syntax::Call(Call { name: "count".into(), star: true, ..Call::default() });
        let statement = Statement {
            outputs: [first, last, rows].map(Output::unnamed).into(),
            filter: Some(Syntax::Between(Box::new([Syntax::TimeColumn, from, to]))),
            group_by: vec![Syntax::call(
                "date_trunc",
                vec![Syntax::text("year"), Syntax::TimeColumn],
            )],
            ..Statement::on(&table.name)
        };
        let settings = Settings::of(&statement, &[], self.backend.limits)?;
        let query = OpenQuery::new(
            self.backend,
            StageQuery { statement: statement.into(), settings, ..stage.clone() },
        );
        let mut execution = Execution { query: Arc::new(query), ..self.clone() };
        let plan = execution.plan(HASH_CODES, Vec::new()).await?;
        let batches = execution.answer_on(shard_set, plan).await?.batches;
        let run = |row: Vec<Cell>| {
            let [first, last, rows] = [0, 1, 2].map(|at| row[at].value.as_i64().unwrap_or(0));
            EventRun { first, last, rows: rows as u64 }
        };
        Ok(batches.into_iter().flat_map(ResultBatch::into_rows).map(run).collect())
    }
}
