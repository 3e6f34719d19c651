//! Answers a scan from the index.
//!
//! The scan is first *prepared* for each segment, which turns its expressions into tables by code.
//! Then come *passes* over the rows, a block at a time: one for the counts, sums and extremes, one
//! for the unique actors, and one for each sample of other values. They are separate so that each
//! can skip what it doesn't need, and they share one numbering of the groups.

mod aggregate;
mod blocks;
mod derived;
mod derived_listing;
mod group_slices;
mod leaders;
mod listing;
mod reply;
mod value_slices;

use std::ops::Range;
use std::sync::Arc;

use quadrat_core::scan::{Listing, Scan};
use quadrat_core::{Result, Schema};
use quadrat_service::resources::{Job, Reservation};

use self::blocks::{Prepared, ScanContext};
pub(crate) use self::derived::Shard;
use self::group_slices::GroupSlices;
pub(crate) use self::reply::Reply;
use self::value_slices::ValueSlices;
use crate::index::Segment;

/// A scan, and all that it runs on.
#[derive(Clone, Copy)]
pub(crate) struct Request<'a> {
    pub scan: &'a Scan,
    pub schema: &'a Schema,
    pub segments: &'a [Arc<Segment>],
    /// The statement's other tables, which only derived rows read.
    pub other_tables: &'a [Shard<'a>],
    pub job: &'a Job,
    pub memory: &'a Reservation,
}

/// Answers for one slice of the hashes after another.
pub(crate) type Slicer<'a> = &'a mut dyn FnMut(Range<u64>) -> Result<Reply>;

impl<'a> Request<'a> {
    pub fn answer(self) -> Result<Reply> {
        let context = self.context();
        if let Some(derived) = &self.scan.derived {
            let tables =
                [&[Shard { schema: self.schema, segments: self.segments }], self.other_tables]
                    .concat();
            return derived::with_rows(&context, derived, &tables, |rows| {
                match &self.scan.listing {
                    Some(listing) => derived_listing::run(rows, listing),
                    None => Reply::of_derived_rows(rows),
                }
            });
        }
        let mut segments = Prepared::all(&context, self.segments)?;
        match (&self.scan.listing, self.scan.leaders) {
            (Some(Listing { rows: u64::MAX, .. }), _) => listing::every_row(&context, &segments),
            (Some(listing), _) => listing::run(&context, &segments, listing),
            (_, Some(count)) => leaders::run(&context, &segments, count as usize),
            _ => Reply::of_every_aggregate(&context, &mut segments),
        }
    }

    /// Lets `serve` ask for slices: of the groups' hashes, or else of the values'.
    pub fn answer_slices(
        self,
        of_groups: bool,
        serve: impl FnOnce(Slicer) -> Result<()>,
    ) -> Result<()> {
        let context = self.context();
        let segments = Prepared::all(&context, self.segments)?;
        if of_groups {
            let mut slices = GroupSlices::new(&context, &segments)?;
            drop(segments);
            serve(&mut |hashes| slices.answer(hashes))
        } else {
            let mut slices = ValueSlices::new(&context, segments)?;
            serve(&mut |hashes| slices.answer(hashes))
        }
    }

    fn context(self) -> ScanContext<'a> {
        ScanContext::new(self.scan, self.schema, self.job, self.memory.sibling())
    }
}
