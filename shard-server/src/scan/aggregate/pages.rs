//! Cuts a scan's groups into pages for the wire.

use std::mem::take;

use quadrat_core::Result;
use quadrat_core::key::KeySet;
pub use quadrat_proto::internal::Partial;
use quadrat_proto::internal::{Page, scan_response::Part};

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
    fn write(&self, group: usize, chunk: usize, out: &mut Partial);
}

fn size_bytes(partial: &Partial) -> usize {
    let floats = partial.float_sums.len() + partial.moments.len();
    let words = partial.counts.len() + partial.thresholds.len() + floats;
    let sketches = partial.hashes.len() + partial.quantiles.len();
    8 * words + partial.integer_sums.len() + partial.extremes.len() + sketches
}

/// The pages, and then the count of rows scanned.
pub fn write(
    context: &ScanContext,
    keys: &KeySet,
    outputs: &[Box<dyn GroupStates>],
    rows_scanned: u64,
) -> Result<Vec<Part>> {
    const NO_SUCH_GROUP: usize = usize::MAX;
    let mut parts = Vec::new();
    let (mut key_bytes, mut key_lengths) = (Vec::new(), Vec::new());
    let mut partials = vec![Partial::default(); outputs.len()];
    for group in 0..keys.len() {
        let key = keys.key(group as u32);
        let chunks = outputs.iter().map(|output| output.chunks(group)).max().unwrap_or(1);
        for chunk in 0..chunks {
            key_bytes.extend_from_slice(key);
            key_lengths.push(key.len() as u32);
            let mut bytes = key_bytes.len() + 4 * key_lengths.len();
            for (output, partial) in outputs.iter().zip(&mut partials) {
                let has_chunk = chunk == 0 || chunk < output.chunks(group);
                output.write(if has_chunk { group } else { NO_SUCH_GROUP }, chunk, partial);
                bytes += size_bytes(partial);
            }
            if bytes >= PAGE_BYTES || (group + 1, chunk + 1) == (keys.len(), chunks) {
                context.job.check()?;
                context.memory.grow(bytes)?;
                parts.push(Part::Page(Page {
                    keys: take(&mut key_bytes),
                    key_lengths: take(&mut key_lengths),
                    partials: partials.iter_mut().map(take).collect(),
                }));
            }
        }
    }
    parts.push(Part::RowsScanned(rows_scanned));
    Ok(parts)
}
