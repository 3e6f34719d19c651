//! What every part of one scan shares.

use parking_lot::RwLock;
use quadrat_core::Schema;
use quadrat_core::key::KeySet;
use quadrat_core::scan::Scan;
use quadrat_service::resources::{Job, Reservation};
use quadrat_sketch::first_hash_of;

use super::groups::GroupKeys;
use super::periods::Pieces;

/// Few enough that a block's vectors stay in the CPU's cache.
pub const BLOCK_ROWS: usize = 4096;

pub struct ScanContext<'a> {
    pub scan: &'a Scan,
    pub schema: &'a Schema,
    pub job: &'a Job,
    pub memory: &'a Reservation,
    pub pieces: Option<Pieces>,
    pub piece_numbers: usize,
    pub groups: RwLock<GroupKeys>,
}

impl<'a> ScanContext<'a> {
    pub fn new(scan: &'a Scan, schema: &'a Schema, job: &'a Job, memory: &'a Reservation) -> Self {
        let pieces = scan.periods.as_deref().map(Pieces::of);
        let piece_numbers = pieces.as_ref().map_or(1, Pieces::numbers);
        let groups = RwLock::new(GroupKeys { keys: KeySet::default(), memory: memory.sibling() });
        Self { scan, schema, job, memory, pieces, piece_numbers, groups }
    }

    /// How many groups have a number so far.
    pub fn group_count(&self) -> usize {
        self.groups.read().keys.len()
    }

    /// The population sample is of the rows with a hash below this.
    pub fn sampled_below(&self) -> u64 {
        first_hash_of(self.scan.hash_codes)
    }
}
