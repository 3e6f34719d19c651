//! Answers a scan from the index.
//!
//! The scan is first *prepared* for each segment, which turns its expressions into tables by
//! code. Then come *passes* over the rows, a block at a time: one for the counts, sums and
//! extremes, one for the unique actors, and one for each sample of other values. They are apart so
//! that each can skip what it doesn't need, and they share one numbering of the groups.

mod aggregate;
mod computed;
mod filter;
mod groups;
mod pages;
mod periods;
mod prepared;
mod select;
mod workers;

use std::sync::Arc;

use parking_lot::RwLock;
use quadrat_core::resources::{Job, Reservation};
use quadrat_core::scan::Scan;
use quadrat_core::{Result, Schema};
use quadrat_proto::internal::Summary;
use quadrat_proto::internal::scan_response::Part;

use self::groups::Groups;
use self::periods::Layer;
use self::prepared::Prepared;
use crate::index::Segment;

/// Few enough that a block's vectors stay in the CPU's cache.
const BLOCK_ROWS: usize = 4096;

/// What every part of one scan shares.
struct Query<'a> {
    scan: &'a Scan,
    schema: &'a Schema,
    job: &'a Job,
    memory: &'a Reservation,
    layers: Vec<Layer>,
    groups: RwLock<Groups>,
}

/// The pages, which stay charged to `memory`, and then the summary.
pub(crate) fn run(
    scan: &Scan,
    schema: &Schema,
    segments: &[Arc<Segment>],
    job: &Job,
    memory: &Reservation,
) -> Result<Vec<Part>> {
    let layers = periods::layers(scan.periods.as_deref().unwrap_or_default());
    let groups = RwLock::default();
    let query = Query { scan, schema, job, memory, layers, groups };

    let prepared = workers::map(job, segments, |segment| Prepared::new(&query, segment))?;
    let prepared: Vec<_> = prepared.into_iter().flatten().collect();
    let (outputs, rows_scanned) = aggregate::run(&query, &prepared)?;
    drop(prepared);

    let groups = query.groups.read();
    let pages = pages::write(&query, &groups.keys, &outputs)?;
    let summary = Summary { groups: groups.keys.len() as u64, rows_scanned };
    memory.shrink(groups.charged_bytes);
    Ok(pages.into_iter().map(Part::Page).chain([Part::Summary(summary)]).collect())
}

/// One structure's share of a query's memory, given back when it is dropped.
struct Charge<'a> {
    memory: &'a Reservation,
    bytes: usize,
}

impl<'a> Charge<'a> {
    fn new(memory: &'a Reservation) -> Self {
        Self { memory, bytes: 0 }
    }

    fn add(&mut self, bytes: usize) -> Result<()> {
        self.memory.grow(bytes)?;
        self.bytes += bytes;
        Ok(())
    }

    /// Charges for the most that the structure has held.
    fn cover(&mut self, bytes: usize) -> Result<()> {
        if bytes > self.bytes { self.add(bytes - self.bytes) } else { Ok(()) }
    }
}

impl Drop for Charge<'_> {
    fn drop(&mut self) {
        self.memory.shrink(self.bytes);
    }
}
