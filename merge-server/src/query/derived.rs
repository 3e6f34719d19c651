//! A scan of derived rows, and the part of it that no one shard can do.
//!
//! Rows without an actor are one group or partition, yet lie on every shard. So they are fetched and
//! worked out here, and what comes of them goes to the first shard, which counts it with its own rows.

use std::sync::Arc;

use quadrat_core::expr::{Expr, Function, Vector};
use quadrat_core::relation::{Derived, Relation, SetFacts, Step};
use quadrat_core::scan::{Aggregate, AggregateKind, Listing, Scan};
use quadrat_core::{DataType, Error, Result, Value, invalid, key};
use quadrat_operators::{Batch, Column, Context, Host};
use quadrat_proto::MAX_MESSAGE_BYTES;
use quadrat_service::resources::{Job, Reservation};
use quadrat_sketch::HASH_CODES;
use quadrat_sql::steps;
use quadrat_store::Table;

use super::execute::{Execution, OpenQuery};
use super::finish::Finished;
use super::level::{PlanRun, total_count};
use crate::cluster::ShardReply;

const MAX_ACTORLESS_ROWS: u64 = 2_000_000;
/// What comes of them must fit one message, beside the scan.
const MAX_ACTORLESS_BYTES: usize = MAX_MESSAGE_BYTES / 4 * 3;
const FINISHING: &str = "working on the rows without an actor";

/// What the scans of one run found, apart from their groups.
#[derive(Clone, Copy, Default)]
pub struct Notes {
    has_open_attempts: bool,
    has_emptied_not_in: bool,
    /// A sample may have missed a sum of all the rows without an actor.
    is_lumpy: bool,
}

impl Notes {
    pub fn add_to(self, finished: &mut Finished, query: &OpenQuery) {
        finished.is_precise &= !self.is_lumpy;
        if self.has_open_attempts {
            finished.warnings.push(
                "some actors entered the funnel near the end of the data; their window is still open, \
                 so they may yet get further".into(),
            );
        }
        if self.has_emptied_not_in {
            let actor = actor_of(&query.table);
            finished.warnings.push(format!(
                "the subquery of NOT IN holds a NULL, so NOT IN is true of no row; add {actor} IS NOT NULL \
                 to that subquery"
            ));
        }
    }
}

impl Execution<'_> {
    pub async fn scan_derived(
        &mut self,
        run: &Arc<PlanRun>,
        scan: Scan,
    ) -> Result<Vec<ShardReply>> {
        let mut scan = self.on_pool("being planned", |_| Ok(steps::for_shards(scan))).await?;
        let has_sum = scan.aggregates.iter().any(|it| matches!(it.kind, AggregateKind::Sum(_)));
        // A partial answer can't finish those rows, so it leaves them out.
        if let Some(derived) = scan.derived.as_mut().filter(|_| !run.shard_set.is_partial())
            && self.has_actorless_rows(run).await?
        {
            self.find_set_facts(run, derived).await?;
            derived.actorless =
                self.actorless(run, &derived.relation, &derived.sets, true).await?.into();
            let is_grouped =
                derived.relation.all().iter().any(|it| matches!(it.step, Step::Group(_)));
            if scan.hash_codes < HASH_CODES
                && has_sum
                && is_grouped
                && !derived.actorless.is_empty()
            {
                run.notes.lock().is_lumpy = true;
                if !self.query.settings.fast {
                    let actor = actor_of(&self.query.table);
                    return Err(invalid!(
                        "`sample` can't go with a sum or an average here: the rows without an actor are one \
                         group, which a sample holds whole or not at all; add {actor} IS NOT NULL to the subquery"
                    ));
                }
            }
        }
        let replies = self.scan(&run.shard_set, &scan).await?;
        run.notes.lock().has_open_attempts |= replies.iter().any(|it| it.summary.has_open_attempts);
        Ok(replies)
    }

    async fn has_actorless_rows(&mut self, run: &PlanRun) -> Result<bool> {
        for table in Vec::from_iter(self.query.tables().cloned()) {
            let listing = Some(Listing { order: Vec::new(), rows: 1 });
            let scan = Scan { listing, ..self.actorless_scan(&table, &[], &[]) };
            if total_count(&self.scan_apart(run, &table, &scan).await?) > 0 {
                return Ok(true);
            }
        }
        Ok(false)
    }

    async fn find_set_facts(&mut self, run: &Arc<PlanRun>, derived: &mut Derived) -> Result<()> {
        let sets =
            Vec::from_iter(derived.relation.sets().map(|(set, join)| (set, join.sides[1].clone())));
        for (set, relation) in sets {
            let holds_null =
                !self.actorless(run, &relation, &derived.sets, false).await?.is_empty();
            run.notes.lock().has_emptied_not_in |= holds_null && run.plan.negated_sets[set];
            let rows = Derived { relation, time: None, origin: None, ..derived.clone() };
            let count = Scan {
                derived: Some(rows.into()),
                aggregates: vec![Aggregate::count_of_rows()],
                ..Scan::of_all_rows(self.query.settings.zone.clone())
            };
            let is_empty =
                !holds_null && total_count(&self.scan(&run.shard_set, &count).await?) == 0;
            derived.sets[set] = SetFacts { holds_null, is_empty };
        }
        Ok(())
    }

    /// What `relation` makes of the rows without an actor, [encoded](Batch::encode).
    async fn actorless(
        &mut self,
        run: &Arc<PlanRun>,
        relation: &Relation,
        sets: &[SetFacts],
        with_columns: bool,
    ) -> Result<Vec<u8>> {
        let (mut relation, sets, query) = (relation.clone(), sets.to_vec(), self.query.clone());
        relation.columns.retain(|_| with_columns);
        let planning =
            move |_: &Job| Ok(steps::without_actor(&relation, &sets, &query.settings.zone));
        let Some(relation) = self.on_pool("being planned", planning).await? else {
            return Ok(Vec::new());
        };
        let (query, lost) =
            (self.query.clone(), || Error::Internal("derived rows read no table".into()));
        let (table, read) = relation.reads().next().ok_or_else(lost)?;
        let table = query.tables().nth(table).ok_or_else(lost)?.clone();
        // Bare columns, since a row that a later step drops must not fail an expression.
        let mut columns = Vec::from_iter(read.columns.iter().flat_map(Expr::columns));
        columns.retain(|column| *column != table.schema.actor);
        columns.sort_unstable();
        columns.dedup();
        let scan = Scan {
            max_groups: Some(MAX_ACTORLESS_ROWS as u32),
            ..self.actorless_scan(&table, &read.conditions, &columns)
        };
        let replies = self.scan_apart(run, &table, &scan).await?;
        // Rows of which nothing is read are only a number.
        let most_rows = if columns.is_empty() { i32::MAX as u64 } else { MAX_ACTORLESS_ROWS };
        if replies.iter().any(|reply| reply.summary.crowd.is_some())
            || total_count(&replies) > most_rows
        {
            return Err(too_many(&table, &format!("there are more than {most_rows} of them")));
        }
        let (run, outputs) = (run.clone(), read.columns.clone());
        let finishing = move |job: &Job| {
            let host = ActorlessHost { job, memory: run.memory.sibling(), table: &table };
            let context = Context::new(&host, &query.settings.zone, &[], true);
            let rows =
                host.rows(&replies, &columns, &context)?.project(None, &outputs, &context)?;
            let bytes = quadrat_operators::run(&relation, &mut [rows].into_iter(), &context)?
                .encode(&context)?;
            if bytes.len() > MAX_ACTORLESS_BYTES {
                return Err(too_many(
                    &table,
                    &format!("they give more than {} MiB", MAX_ACTORLESS_BYTES >> 20),
                ));
            }
            run.memory.grow(bytes.capacity()).map(|()| bytes)
        };
        self.on_pool(FINISHING, finishing).await
    }

    /// Counts the rows without an actor that meet `conditions`, by some columns.
    fn actorless_scan(&self, table: &Table, conditions: &[Expr], columns: &[usize]) -> Scan {
        let column = |at: &usize| Expr::column(*at, table.schema.columns[*at].data_type);
        let is_null =
            Expr::call(Function::IsNull, vec![column(&table.schema.actor)], DataType::Boolean);
        Scan {
            conditions: [&[is_null], conditions].concat(),
            keys: columns.iter().map(column).collect(),
            aggregates: vec![Aggregate::count_of_rows()],
            ..Scan::of_all_rows(self.query.settings.zone.clone())
        }
    }

    async fn scan_apart(
        &mut self,
        run: &PlanRun,
        table: &Table,
        scan: &Scan,
    ) -> Result<Vec<ShardReply>> {
        self.scan_tables(&run.shard_set, (table, &[]), scan).await
    }
}

fn actor_of(table: &Table) -> &str {
    &table.schema.columns[table.schema.actor].name
}

fn too_many(table: &Table, cause: &str) -> Error {
    let (name, actor) = (&table.name, actor_of(table));
    Error::Exhausted(format!(
        "the rows of `{name}` that have no actor must be worked on together, and {cause}; leave them out \
         with WHERE {actor} IS NOT NULL"
    ))
}

struct ActorlessHost<'a> {
    job: &'a Job,
    memory: Reservation,
    table: &'a Table,
}

impl ActorlessHost<'_> {
    /// The rows that the shards sent, as the table's columns. Any but `columns` is left as the actor,
    /// which takes no room.
    fn rows(&self, replies: &[ShardReply], columns: &[usize], context: &Context) -> Result<Batch> {
        let types =
            Vec::from_iter(columns.iter().map(|at| self.table.schema.columns[*at].data_type));
        let (mut groups, mut counts) = (Vec::<Vec<Value>>::new(), Vec::<u64>::new());
        for page in replies.iter().flat_map(|reply| &reply.pages) {
            self.check()?;
            self.take_memory(
                2 * page.keys.len()
                    + page.key_lengths.len() * (2 + 2 * types.len()) * size_of::<Value>(),
            )?;
            let mut keys = &page.keys[..];
            for _ in &page.key_lengths {
                groups.push(
                    types.iter().map(|it| key::decode(*it, &mut keys)).collect::<Result<_>>()?,
                );
            }
            counts.extend(page.partials.iter().flat_map(|partial| &partial.counts));
        }
        let mut all = vec![Column::Actor; self.table.schema.columns.len()];
        // Sorted, so that nothing depends on how the rows lie on the shards.
        let mut order = Vec::from_iter((0..groups.len() as u32).zip(counts));
        order.sort_unstable_by_key(|(group, _)| &groups[*group as usize]);
        let repeated = order.iter().filter(|_| !columns.is_empty());
        let rows = Vec::from_iter(
            repeated.flat_map(|(group, count)| std::iter::repeat_n(*group, *count as usize)),
        );
        for (key, (at, data_type)) in columns.iter().zip(types).enumerate() {
            all[*at] = Column::from(Vector::from_values(
                data_type,
                groups.iter().map(|group| &group[key]),
            ))
            .take(&rows, context)?;
        }
        Ok(Batch { bounds: vec![0, total_count(replies) as u32], columns: all })
    }
}

impl Host for ActorlessHost<'_> {
    fn check(&self) -> Result<()> {
        self.job.check()
    }

    fn take_memory(&self, bytes: usize) -> Result<()> {
        self.memory
            .grow(bytes)
            .map_err(|_| too_many(self.table, "they don't fit what is left of the memory budget"))
    }

    fn actors(&self) -> Vector {
        let schema = &self.table.schema;
        Vector::repeat(schema.columns[schema.actor].data_type, &Value::Null, 1)
    }
}
