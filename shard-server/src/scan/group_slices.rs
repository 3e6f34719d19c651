//! A scan with very many groups, answered a slice of their keys' hashes at a time.
//!
//! One pass lists the rows that pass by the hash of their key, at two bytes a row. Each slice is then
//! a small scan of its own, of the listed rows alone.

use std::ops::Range;

use quadrat_core::scan::{GROUP_SLICE_STEP, Scan};
use quadrat_core::{Result, invalid};
use quadrat_sketch::HASH_END;
use xxhash_rust::xxh3::xxh3_64;

use super::Reply;
use super::blocks::{Block, Prepared, RowKeys, ScanContext, Skip, common};
use crate::index::{CHUNK_ROWS, RowListsBuilder, Segment};

const BINS: usize = (HASH_END / GROUP_SLICE_STEP) as usize;

pub struct GroupSlices<'a> {
    context: &'a ScanContext<'a>,
    /// The scan without its conditions, which the listed rows have passed.
    scan: Scan,
    lists: Vec<(&'a Segment, RowListsBuilder)>,
    /// The rows that listing read, until a reply has reported them.
    rows_scanned: u64,
}

impl<'a> GroupSlices<'a> {
    pub fn new(context: &'a ScanContext<'a>, segments: &[Prepared<'a>]) -> Result<Self> {
        if context.scan.periods.is_some() {
            return Err(invalid!("slices of groups are asked of a scan with periods"));
        }
        let lists =
            context.job.map(segments, |segment| Ok((segment.view.segment, list_rows(segment)?)))?;
        let rows_scanned = segments.iter().map(|segment| segment.view.rows as u64).sum();
        Ok(Self {
            context,
            scan: Scan { conditions: Vec::new(), ..context.scan.clone() },
            lists,
            rows_scanned,
        })
    }

    pub fn answer(&mut self, slice: Range<u64>) -> Result<Reply> {
        let ScanContext { schema, job, memory, .. } = self.context;
        let context = ScanContext::new(&self.scan, schema, job, memory.sibling());
        let [start, end] = [slice.start, slice.end].map(|hash| (hash / GROUP_SLICE_STEP) as usize);
        let segments = job.map(&self.lists, |(segment, lists)| {
            Prepared::listed(&context, segment, lists.lists(), start..end)
        })?;
        let mut reply = Reply::of_every_aggregate(
            &context,
            &mut Vec::from_iter(segments.into_iter().flatten()),
        )?;
        reply.summary.rows_scanned = std::mem::take(&mut self.rows_scanned);
        Ok(reply)
    }
}

fn list_rows(segment: &Prepared) -> Result<RowListsBuilder> {
    let (rows, most_listed) = (segment.view.segment.rows(), segment.view.rows);
    segment.view.context.memory.grow(RowListsBuilder::bytes_for(rows, most_listed, BINS))?;
    let (mut lists, mut block, mut binned) =
        (RowListsBuilder::new(rows, most_listed, BINS), Block::new(), Vec::new());
    for first in (0..rows).step_by(CHUNK_ROWS) {
        segment.view.context.job.check()?;
        binned.clear();
        for span in &segment.spans {
            let span = common(span, &(first..first + CHUNK_ROWS));
            segment.for_each_selection(span, &mut block, &Skip::Nothing, |block| {
                let (rows, keys) = (block.rows(), RowKeys::of(segment.keys(), block.rows(), None)?);
                // Every shard must put a key in the same bin.
                let bin = |place| (xxh3_64(keys.get(place)) % BINS as u64) as u16;
                binned.extend((0..rows.len()).map(|place| (rows.get(place) as u16, bin(place))));
                Ok(())
            })?;
        }
        lists.add_chunk(&binned);
    }
    Ok(lists)
}
