//! Cuts a scan's groups into pages for the wire.

use std::mem::take;

use bytes::Bytes;
use quadrat_core::Result;
use quadrat_core::key::KeySet;
use quadrat_proto::internal::scan_response::Part;
use quadrat_proto::internal::{Page, Partial, Summary};

use crate::scan::blocks::ScanContext;

/// A page ends with the group that takes it past this.
const PAGE_BYTES: usize = 256 << 10;

/// One aggregate's finished states.
pub trait GroupStates: Send {
    /// How many chunks a group is sent in: more than one if it is too large for a page.
    fn chunks(&self, _group: usize) -> usize {
        1
    }

    /// Writes one of a group's chunks. For a group that it never saw, that is an empty state.
    fn write(&self, group: usize, chunk: usize, out: &mut Lists);
}

/// A [`Partial`] in the making.
#[derive(Default)]
pub struct Lists {
    pub counts: Vec<u64>,
    pub float_sums: Vec<f64>,
    pub integer_sums: Vec<u8>,
    pub extremes: Vec<u8>,
    pub thresholds: Vec<u64>,
    pub hashes: Vec<u8>,
    pub moments: Vec<f64>,
    quantiles: Vec<Bytes>,
    quantile_bytes: usize,
}

impl Lists {
    pub fn add_quantiles(&mut self, sketch: Vec<u8>) {
        self.quantile_bytes += size_of::<Bytes>() + sketch.len();
        self.quantiles.push(sketch.into());
    }

    fn bytes(&self) -> usize {
        let floats = self.float_sums.len() + self.moments.len();
        let words = self.counts.len() + self.thresholds.len() + floats;
        let bytes = self.integer_sums.len() + self.extremes.len() + self.hashes.len();
        8 * words + bytes + self.quantile_bytes
    }

    fn finish(self) -> Partial {
        Partial {
            counts: self.counts,
            float_sums: self.float_sums,
            integer_sums: self.integer_sums.into(),
            extremes: self.extremes.into(),
            thresholds: self.thresholds,
            hashes: self.hashes.into(),
            moments: self.moments,
            quantiles: self.quantiles,
        }
    }
}

/// The pages, and then the summary.
pub fn write(
    context: &ScanContext,
    keys: &KeySet,
    outputs: &[Box<dyn GroupStates>],
    rows_scanned: u64,
) -> Result<Vec<Part>> {
    const NO_SUCH_GROUP: usize = usize::MAX;
    let mut pages = Vec::new();
    let (mut key_bytes, mut key_lengths) = (Vec::new(), Vec::new());
    let mut lists: Vec<Lists> = outputs.iter().map(|_| Lists::default()).collect();
    for group in 0..keys.len() {
        let key = keys.key(group as u32);
        let chunks = outputs.iter().map(|output| output.chunks(group)).max().unwrap_or(1);
        for chunk in 0..chunks {
            key_bytes.extend_from_slice(key);
            key_lengths.push(key.len() as u32);
            let mut bytes = key_bytes.len() + 4 * key_lengths.len();
            for (output, lists) in outputs.iter().zip(&mut lists) {
                let has_chunk = chunk == 0 || chunk < output.chunks(group);
                output.write(if has_chunk { group } else { NO_SUCH_GROUP }, chunk, lists);
                bytes += lists.bytes();
            }
            if bytes >= PAGE_BYTES || (group + 1, chunk + 1) == (keys.len(), chunks) {
                context.job.check()?;
                context.memory.grow(bytes)?;
                pages.push(Page {
                    keys: take(&mut key_bytes).into(),
                    key_lengths: take(&mut key_lengths),
                    partials: lists.iter_mut().map(|lists| take(lists).finish()).collect(),
                });
            }
        }
    }
    let summary = Summary { groups: keys.len() as u64, rows_scanned };
    Ok(pages.into_iter().map(Part::Page).chain([Part::Summary(summary)]).collect())
}
