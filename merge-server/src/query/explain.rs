//! `EXPLAIN`: what a query would read, and how sure each measure would be. It doesn't run it.

use std::ops::Range;
use std::sync::Arc;

use quadrat_core::expr::{Expr, Function, Node};
use quadrat_core::result::{Cell, ResultBatch};
use quadrat_core::scan::{AggregateKind, Sampling};
use quadrat_core::{Column, DataType, Result, Value};
use quadrat_sketch::HASH_CODES;
use quadrat_sql::aggregates::Nature;
use quadrat_sql::plan::{Frame, Measure, Plan, Reach, Reads, Shape, TableFacts, Timeline};
use quadrat_sql::{SqlWriter, steps};

use super::execute::{Execution, OpenQuery, facts_of};
use super::fast;
use super::finish::Finished;
use super::forecast::{Forecast, Forecaster};
use super::merge::sliced_aggregates;
use super::strays::has_periods;

const COLUMNS: [&str; 3] = ["step", "subject", "detail"];

pub fn columns() -> Vec<Column> {
    COLUMNS.map(|name| Column { name: name.into(), data_type: DataType::Text }).into()
}

impl Execution<'_> {
    pub async fn explain(&mut self, mut plan: Arc<Plan>) -> Result<Finished> {
        if self.lacks_stray_check() && has_periods(&plan) {
            self.check_strays_on_all_shards().await?;
            plan = self.plan(self.query.settings.hash_codes, Vec::new()).await?;
        }
        let (query, statistics) = (self.query.clone(), self.current_statistics(&plan).await?);
        self.with_forecaster(statistics, move |forecaster| {
            let settings = &query.settings;
            let samples =
                settings.fast.then(|| fast::samples_to_try(&plan, settings.max_error, forecaster));
            let mut explanation = Explanation {
                query: &query,
                plan: &plan,
                forecaster,
                fast_samples: samples.as_deref().unwrap_or_default(),
                writer: SqlWriter { schema: &plan.schema, zone: &settings.zone },
                rows: Vec::new(),
            };
            explanation.write();
            let batches = vec![ResultBatch::from_rows(COLUMNS.len(), explanation.rows)];
            let warnings = plan.calendar.iter().flat_map(|it| it.warnings.clone()).collect();
            Finished { batches, warnings, ..Finished::default() }
        })
        .await
    }
}

struct Explanation<'a> {
    query: &'a OpenQuery,
    plan: &'a Plan,
    forecaster: &'a Forecaster<'a>,
    fast_samples: &'a [u32],
    writer: SqlWriter<'a>,
    rows: Vec<[Cell; 3]>,
}

impl Explanation<'_> {
    fn add(&mut self, step: &str, subject: impl Into<String>, detail: impl Into<String>) {
        let texts = [step.into(), subject.into(), detail.into()];
        self.rows.push(texts.map(Value::Text).map(Cell::exact));
    }

    fn write(&mut self) {
        let Self { query, plan, writer, .. } = *self;
        for table in query.tables() {
            self.add(
                "table",
                &table.name,
                format!("{} rows at version {}", table.rows(), table.version),
            );
        }
        self.actors();
        self.periods();
        if plan.main.scan.derived.is_some() {
            self.blocks();
        } else {
            self.forecast();
        }
        for ranking in &plan.rankings {
            let writer = SqlWriter { schema: &ranking.schema, ..writer };
            let by = ranking.measures.iter().filter_map(|measure| writer.measure(&measure.request));
            let (by, count) = (Vec::from_iter(by).join(", "), ranking.limit.unwrap_or(0));
            let value = writer.expr(&ranking.main.scan.keys[0]);
            self.add("ranking", value, format!("a scan of its own finds the top {count} by {by}"));
        }
        if plan.totals.is_some() {
            self.add("totals", "total(...)", "a second scan, without the other keys");
        }
        for measure in &plan.measures {
            if let Some(text) = writer.measure(&measure.request) {
                self.add("measure", text, self.accuracy(measure));
            }
        }
    }

    fn forecast(&mut self) {
        let Self { plan, writer, .. } = *self;
        let conditions = self.forecaster.order_filters(&plan.main.scan).conditions;
        for condition in &conditions {
            let percent = 100.0 * self.forecaster.statistics.selectivity(condition, writer.zone);
            let detail = format!("keeps about {percent:.2}% of the rows");
            self.add("filter", writer.expr(condition), detail);
        }
        let Forecast { rows, groups, memory_bytes } = self.forecaster.forecast(plan, &conditions);
        self.add("estimate", "rows", format!("{rows:.0}"));
        self.add("estimate", "groups", format!("{groups:.0}"));
        self.add("estimate", "memory", format!("{:.1} MiB", memory_bytes / f64::from(1 << 20)));
    }

    /// Where each step of derived rows runs, from the first to the last.
    fn blocks(&mut self) {
        let Self { query, plan, writer, .. } = *self;
        let tables =
            Vec::from_iter(query.tables().map(|table| (table.name.as_str(), &table.schema)));
        let derived = steps::for_shards(plan.main.scan.clone()).derived;
        for step in
            derived.iter().flat_map(|it| steps::describe(&it.relation, &tables, writer.zone))
        {
            self.add("block", step, "for each actor, on its shard");
        }
        self.add(
            "block",
            "the same for the rows without an actor, if there are any",
            "on the merge server",
        );
        let keys =
            Vec::from_iter(plan.main.scan.keys.iter().map(|key| writer.expr(key))).join(", ");
        let last = match plan.shape {
            Shape::Listing => format!("list {keys}"),
            _ if keys.is_empty() => "aggregate".into(),
            _ => format!("aggregate by {keys}"),
        };
        self.add("block", last, "in the scan on each shard, and then merged");
    }

    fn actors(&mut self) {
        let OpenQuery { settings, table, .. } = self.query;
        let detail = match fast::obstacle(self.plan) {
            _ if settings.hash_codes < HASH_CODES => {
                format!("a sample: {} of the {HASH_CODES} hash codes", settings.hash_codes)
            }
            _ if !settings.fast => "all".into(),
            Some(obstacle) => format!("all, even in fast mode: {obstacle}"),
            None if self.fast_samples.is_empty() => {
                "all, even in fast mode: a sample would have too few of them".into()
            }
            None => {
                let samples = self.fast_samples.iter();
                let samples: String =
                    samples.map(|codes| format!("1/{}, then ", HASH_CODES / codes)).collect();
                format!("{samples}all, until within {}", settings.max_error)
            }
        };
        self.add("actors", &table.schema.columns[table.schema.actor].name, detail);
    }

    fn periods(&mut self) {
        let Self { query, plan, writer, .. } = *self;
        let Some(timeline) = Timeline::of(
            &TableFacts { schema: &plan.schema, ..facts_of(&query.table) },
            writer.zone,
        ) else {
            return;
        };
        let span = |times: Range<i64>| {
            let [start, end] = [times.start, times.end]
                .map(|time| writer.value(&Value::from_i64(timeline.column.data_type, time)));
            format!("from {start} until {end}")
        };
        let Some((calendar, periods)) = plan.calendar.as_ref().zip(plan.main.scan.periods.as_ref())
        else {
            return self.add(
                "periods",
                "current",
                span(timeline.range(&plan.main.scan.conditions)),
            );
        };
        for (position, frame) in plan.frames.iter().enumerate().take(calendar.read_frames) {
            let scanned =
                calendar.buckets.iter().filter_map(|entry| entry.periods[position].scanned);
            let read: Vec<_> = scanned.map(|at| &periods[at]).collect();
            let start = read.iter().map(|period| period.start).min();
            let detail = match start.zip(read.iter().map(|period| period.end).max()) {
                Some((start, end)) => format!("{} {}", read.len(), span(start..end)),
                None => "none that can hold events".into(),
            };
            self.add("periods", frame_name(frame), detail);
        }
    }

    /// Whether the measure is exact, and why.
    fn accuracy(&self, measure: &Measure) -> String {
        let settings = &self.query.settings;
        let level = self.plan.level(measure.in_totals);
        let aggregate = match measure.reads {
            Reads::Nothing => return String::new(),
            Reads::Merge(at) => level.merges[at].aggregate,
            Reads::Comparison(at) => level.comparisons[at].aggregates[0],
        };
        let (kind, nature) = (&level.scan.aggregates[aggregate].kind, measure.request.nature());
        let in_sample = match kind {
            _ if measure.counts_other_values => {
                "a lower bound: the actors not read may have other values"
            }
            AggregateKind::Min(Expr { node: Node::Call(Function::Pack { .. }, _), .. }) => {
                "unknown: the actors not read may have the row that comes first"
            }
            AggregateKind::Min(_) => "an upper bound: the actors not read may have less",
            AggregateKind::Max(_) => "a lower bound: the actors not read may have more",
            AggregateKind::Quantiles(_)
            | AggregateKind::Frequencies(_)
            | AggregateKind::Deviations(_) => {
                "unknown: that of a sample of the actors, with no bound"
            }
            _ if nature == Nature::Mean => "an estimate: that of a sample of the actors",
            _ => "an estimate: scaled up from a sample of the actors",
        };
        if settings.hash_codes < HASH_CODES {
            return in_sample.into();
        }
        let in_full = match kind {
            _ if measure.counts_picked_values => {
                "exact: hash_code may pick these values by their hashes, so all are kept".into()
            }
            AggregateKind::Quantiles(_) => "an estimate: values are counted in bins of 1%".into(),
            AggregateKind::Frequencies(_) => "exact: every distinct value is held in memory".into(),
            AggregateKind::UniqueActors(Sampling { limit: Some(limit), .. })
            | AggregateKind::UniqueValues(_, Sampling { limit: Some(limit), .. }) => {
                if self.plan.table_rows <= u64::from(*limit) {
                    format!("exact: the table has no more rows than the limit of {limit}")
                } else {
                    format!(
                        "may be sampled: exact until a shard has over {limit} values in a group"
                    )
                }
            }
            AggregateKind::UniqueActors(_) => {
                "exact: shards share no actor, and count them all".into()
            }
            AggregateKind::UniqueValues(..)
                if sliced_aggregates(level, self.plan.table_rows).2.is_none() =>
            {
                "exact: every hash is merged".into()
            }
            AggregateKind::UniqueValues(..) => {
                "exact: every hash is merged, a slice at a time".into()
            }
            _ => "exact: every row is read".to_owned(),
        };
        if !self.fast_samples.is_empty() {
            format!("may be sampled: if fast mode stops early, {in_sample}. Otherwise {in_full}")
        } else {
            in_full
        }
    }
}

fn frame_name(frame: &Frame) -> String {
    let reach = match frame.reach {
        Reach::Own => None,
        Reach::Rolling(span) => Some(format!("rolling {span}")),
        Reach::Cumulative => Some("cumulative".into()),
    };
    let earlier = frame.offset.iter().chain(&frame.before).map(|span| format!("{span} earlier"));
    let parts = Vec::from_iter(reach.into_iter().chain(earlier));
    if parts.is_empty() { "current".into() } else { parts.join(", ") }
}
