//! Answers a scan from the index.
//!
//! The scan is first *prepared* for each segment, which turns its expressions into tables by code.
//! Then come *passes* over the rows, a block at a time: one for the counts, sums and extremes, one
//! for the unique actors, and one for each sample of other values. They are separate so that each
//! can skip what it doesn't need, and they share one numbering of the groups.

mod aggregate;
mod blocks;
mod listing;

use std::sync::Arc;

use quadrat_core::scan::Scan;
use quadrat_core::{Result, Schema};
use quadrat_proto::internal::scan_response::Part;
use quadrat_service::resources::{Job, Reservation};

use self::aggregate::{Spread, pages};
use self::blocks::{Prepared, ScanContext, workers};
use crate::index::Segment;

/// The pages, which stay reserved in `memory`, and then the count of rows scanned.
pub(crate) fn run(
    scan: &Scan,
    schema: &Schema,
    segments: &[Arc<Segment>],
    job: &Job,
    memory: &Reservation,
) -> Result<Vec<Part>> {
    let context = ScanContext::new(scan, schema, job, memory);
    let prepared = workers::map(job, segments, |segment| Prepared::new(&context, segment))?;
    let prepared: Vec<_> = prepared.into_iter().flatten().collect();
    if let Some(listing) = &scan.listing {
        let (keys, counts, rows_scanned) = listing::run(&context, &prepared, listing)?;
        return pages::write(&context, &keys, &[Box::new(counts)], rows_scanned);
    }
    let mut spread = Spread::new(&context)?;
    let (outputs, rows_scanned) = aggregate::run(&context, &prepared, &mut spread)?;
    drop(prepared);

    let spread_keys = spread.map(Spread::into_keys).transpose()?;
    let groups = context.groups.read();
    let keys = spread_keys.as_ref().unwrap_or(&groups.keys);
    pages::write(&context, keys, &outputs, rows_scanned)
}
