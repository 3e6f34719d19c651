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
mod listing;
mod pages;
mod periods;
mod prepared;
mod select;
mod spread;
mod workers;

use std::sync::Arc;

use parking_lot::RwLock;
use quadrat_core::scan::Scan;
use quadrat_core::{Result, Schema};
use quadrat_proto::internal::scan_response::Part;
use quadrat_service::resources::{Job, Reservation};
use quadrat_sketch::first_hash_of;

use self::groups::Groups;
use self::periods::Pieces;
use self::prepared::Prepared;
use self::spread::Spread;
use crate::index::Segment;

/// Few enough that a block's vectors stay in the CPU's cache.
const BLOCK_ROWS: usize = 4096;

/// What every part of one scan shares.
struct Query<'a> {
    scan: &'a Scan,
    schema: &'a Schema,
    job: &'a Job,
    memory: &'a Reservation,
    pieces: Option<Pieces>,
    piece_numbers: usize,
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
    let pieces = scan.periods.as_deref().map(Pieces::of);
    let piece_numbers = pieces.as_ref().map_or(1, Pieces::numbers);
    let groups = RwLock::default();
    let query = Query { scan, schema, job, memory, pieces, piece_numbers, groups };

    let prepared = workers::map(job, segments, |segment| Prepared::new(&query, segment))?;
    let prepared: Vec<_> = prepared.into_iter().flatten().collect();
    if let Some(listing) = &scan.listing {
        let (keys, counts, rows_scanned) = listing::run(&query, &prepared, listing)?;
        return pages::write(&query, &keys, &[Box::new(counts)], rows_scanned);
    }
    let mut spread =
        query.pieces.as_ref().map_or(Ok(None), |pieces| Spread::new(&query, pieces))?;
    let (outputs, rows_scanned) = aggregate::run(&query, &prepared, &mut spread)?;
    drop(prepared);

    let spread_keys = spread.map(Spread::into_keys).transpose()?;
    let groups = query.groups.read();
    let keys = spread_keys.as_ref().unwrap_or(&groups.keys);
    let parts = pages::write(&query, keys, &outputs, rows_scanned);
    memory.shrink(groups.charged_bytes);
    parts
}

impl Query<'_> {
    /// How many groups have a number so far.
    fn group_count(&self) -> usize {
        self.groups.read().keys.len()
    }

    /// The population sample is of the rows with a hash below this.
    fn sampled_below(&self) -> u64 {
        first_hash_of(self.scan.hash_codes)
    }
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
