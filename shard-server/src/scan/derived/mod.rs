//! Works out a scan's derived rows, for one slice of the actors at a time.
//!
//! Each place at which the steps read a table is prepared as a scan of its own. For a slice, the rows
//! that pass there are gathered from all the segments, so that each actor's lie together.

mod actors;
mod columns;
mod groups;
mod lookup;
mod needs;
mod origin;

use std::ops::Range;
use std::sync::Arc;

use quadrat_core::expr::Vector;
use quadrat_core::relation::{Derived, Relation};
use quadrat_core::scan::Scan;
use quadrat_core::{DataType, Error, Result, Schema, invalid};
use quadrat_operators::{Batch, Context, Host, Selection};
use quadrat_service::resources::{Job, Reservation};
use quadrat_sketch::Hashed;

use self::actors::{Actors, Part};
use self::columns::ColumnReader;
pub use self::groups::{Grouped, Grouper};
use self::needs::{Needs, ignores_repeats, needs_of};
use super::blocks::{Block, Cursor, Prepared, ScanContext, Skip};
use crate::index::{Column, Segment, Times};

/// An actor with so many rows is the likely cause if memory runs out.
const LARGE_ACTOR_ROWS: u32 = 50_000;

/// One of a statement's tables, as this shard holds it.
#[derive(Clone, Copy)]
pub struct Shard<'a> {
    pub schema: &'a Schema,
    pub segments: &'a [Arc<Segment>],
}

pub struct DerivedRows<'a> {
    pub context: &'a ScanContext<'a>,
    derived: &'a Derived,
    first_table: Shard<'a>,
    /// For each read in turn, its segments, roughly in the order of their times.
    segments: &'a [Prepared<'a>],
    reads: Vec<Read<'a>>,
    ignores_repeats: bool,
}

struct Read<'a> {
    /// Its positions in the list of all the segments.
    segments: Range<usize>,
    columns: Vec<ColumnReader<'a>>,
    needs: Needs,
}

/// The derived rows of some whole actors.
pub struct Slice<'a> {
    pub batch: Batch,
    /// Each actor's hash, ascending. A row without an actor has a hash of its own, in no order.
    pub hashes: &'a [u64],
    pub is_actorless: bool,
    pub rows_scanned: usize,
    pub context: &'a Context<'a>,
}

/// Prepares the scan's reads, and lets `work` ask for its rows.
pub fn with_rows<T>(
    context: &ScanContext,
    derived: &Derived,
    tables: &[Shard],
    work: impl for<'a> FnOnce(&'a DerivedRows<'a>) -> Result<T>,
) -> Result<T> {
    let table = |(position, read)| {
        let table = tables
            .get(position)
            .ok_or_else(|| invalid!("a scan reads a table that it doesn't name"))?;
        Ok((table, read))
    };
    let reads: Vec<(&Shard, &Relation)> =
        derived.relation.reads().map(table).collect::<Result<_>>()?;
    let scans = Vec::from_iter(reads.iter().map(|(_, read)| Scan {
        conditions: read.conditions.clone(),
        hash_codes: context.scan.hash_codes,
        ..Scan::of_all_rows(context.scan.zone.clone())
    }));
    let contexts = scans.iter().zip(&reads).map(|(scan, (table, _))| {
        ScanContext::new(scan, table.schema, context.job, context.memory.sibling())
    });
    let (contexts, mut segments, mut prepared) = (Vec::from_iter(contexts), Vec::new(), Vec::new());
    for (context, (table, read)) in contexts.iter().zip(&reads) {
        let mut own = Prepared::all(context, table.segments)?;
        own.sort_by_key(|segment| times_of(segment).map(|it| it.start_of(it.null_code() / 2)));
        let columns = read.columns.iter().map(|column| ColumnReader::new(context, &own, column));
        let columns = columns.collect::<Result<_>>()?;
        prepared.push(Read {
            segments: segments.len()..segments.len() + own.len(),
            columns,
            needs: needs_of(read, &derived.relation, table.schema),
        });
        segments.append(&mut own);
    }
    work(&DerivedRows {
        context,
        derived,
        first_table: tables[0],
        segments: &segments,
        reads: prepared,
        ignores_repeats: ignores_repeats(&derived.relation, context.scan),
    })
}

fn times_of<'a>(segment: &Prepared<'a>) -> Option<Times<'a>> {
    match segment.view.column(segment.view.context.schema.time?)? {
        Column::Times(times) => Some(times),
        _ => None,
    }
}

impl<'a> DerivedRows<'a> {
    pub fn cursor(&self) -> Cursor<'a, 'a> {
        Cursor::new(self.context, self.segments).with_small_slices()
    }

    /// Gives `visit` the rows of the actors that have these hashes, unless the table has none of them.
    pub fn read(
        &self,
        hashes: &Range<u64>,
        block: &mut Block,
        visit: impl FnOnce(Slice) -> Result<()>,
    ) -> Result<()> {
        let ScanContext { scan, schema, job, memory, .. } = self.context;
        let (memory, mut rows_scanned) = (memory.sibling(), 0);
        let part = |segment: &Prepared<'a>| {
            let ([span, _], mut picked) = (segment.spans_of(hashes), Vec::new());
            if segment.passes_spans() {
                rows_scanned += span.len();
                return Ok(Part::new(segment.order, span, None));
            }
            rows_scanned +=
                segment.for_each_selection(span.clone(), block, &Skip::Nothing, |block| {
                    // The rows, and later their actors' codes and starts.
                    memory.grow(4 * size_of::<u32>() * block.len())?;
                    block.rows().append_to(&mut picked);
                    Ok(())
                })?;
            Ok(Part::new(segment.order, span, Some(picked)))
        };
        let mut parts: Vec<_> = self.segments.iter().map(part).collect::<Result<_>>()?;
        for Read { segments, needs, .. } in
            self.reads.iter().filter(|read| read.needs != Needs::All)
        {
            for at in segments.clone() {
                // A row without a time comes last.
                if *needs == Needs::First
                    || times_of(&self.segments[at]).is_none_or(|it| !it.has_nulls)
                {
                    parts[at].keep_ends(*needs == Needs::FirstAndLast);
                }
            }
        }
        let actors = Actors::of(&parts);
        let actor_type = schema.columns[schema.actor].data_type;
        let host = SliceHost { job, memory, actors: Some((&actors, actor_type)) };
        let context = Context::new(&host, &scan.zone, &self.derived.sets, false);
        let batch = |read: &Read| {
            let (bounds, order) = actors.place(read.segments.clone(), &host)?;
            let column = |reader: &ColumnReader| {
                let column = reader.read(&parts[read.segments.clone()], &host)?;
                let Some(order) = &order else {
                    // Each actor's rows are of one segment, which has them in the order of their times.
                    if reader.is_time() {
                        context.note_ascending(&column);
                    }
                    return Ok(column);
                };
                column.take(order, &context)
            };
            let batch =
                Batch { columns: read.columns.iter().map(column).collect::<Result<_>>()?, bounds };
            if self.ignores_repeats { batch.without_repeats(&context) } else { Ok(batch) }
        };
        let batches: Vec<_> = self.reads.iter().map(batch).collect::<Result<_>>()?;
        let batch =
            quadrat_operators::run(&self.derived.relation, &mut batches.into_iter(), &context)?;
        visit(Slice {
            batch,
            hashes: &actors.hashes,
            is_actorless: false,
            rows_scanned,
            context: &context,
        })
    }

    /// The same for the rows without an actor, if the merge server has sent any. A population sample
    /// draws each by itself, as it does a table's.
    pub fn read_actorless(&self, visit: impl FnOnce(Slice) -> Result<()>) -> Result<()> {
        let (ScanContext { scan, job, memory, .. }, Derived { relation, sets, actorless, .. }) =
            (self.context, self.derived);
        if actorless.is_empty() {
            return Ok(());
        }
        let host = SliceHost { job, memory: memory.sibling(), actors: None };
        // As values, and then as vectors.
        host.take_memory(24 * actorless.len())?;
        let context = Context::new(&host, &scan.zone, sets, true);
        let all = Batch::decode(actorless, relation.columns.iter().map(|column| column.data_type))?;
        host.take_memory(16 * all.rows())?;
        let hashes = Vec::from_iter((0..all.rows()).map(|row| Hashed::integer(row as i64).hash));
        let drawn = hashes
            .iter()
            .map(|hash| if *hash < self.context.sampled_below() { u8::MAX } else { 0 });
        let batch = all.select(&Selection::of_flags(&Vec::from_iter(drawn)), &context)?;
        visit(Slice {
            batch,
            hashes: &hashes,
            is_actorless: true,
            rows_scanned: 0,
            context: &context,
        })
    }
}

struct SliceHost<'a> {
    job: &'a Job,
    memory: Reservation,
    /// `None` for the rows without one.
    actors: Option<(&'a Actors<'a>, DataType)>,
}

impl Host for SliceHost<'_> {
    fn check(&self) -> Result<()> {
        self.job.check()
    }

    fn take_memory(&self, bytes: usize) -> Result<()> {
        self.memory.grow(bytes).map_err(|error| {
            let rows = self.actors.map_or(0, |(actors, _)| actors.most_rows());
if rows < LARGE_ACTOR_ROWS {
    return error;
}
let budget_mib = self.memory.budget_bytes() >> 20;
Error::Exhausted(format!(
                "working on one actor's {rows} rows needs more memory than is left of the memory budget \
                 ({budget_mib} MiB); leave out the busiest actors or some rows in the innermost WHERE, or raise \
                 --memory-budget"
            ))
        })
    }

    fn actors(&self) -> Vector {
        self.actors.map_or_else(
            || Vector::from_values(DataType::Text, []),
            |(actors, data_type)| actors.values(data_type),
        )
    }
}
