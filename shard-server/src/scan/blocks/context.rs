//! What every part of one scan shares.

use parking_lot::RwLock;
use quadrat_core::scan::Scan;
use quadrat_core::{Result, Schema};
use quadrat_service::resources::{Job, Reservation};
use quadrat_sketch::first_hash_of;

use super::groups::Groups;
use super::periods::Pieces;

/// Few enough that a block's vectors stay in the CPU's cache.
pub const BLOCK_ROWS: usize = 4096;

pub struct Query<'a> {
    pub scan: &'a Scan,
    pub schema: &'a Schema,
    pub job: &'a Job,
    pub memory: &'a Reservation,
    pub pieces: Option<Pieces>,
    pub piece_numbers: usize,
    pub groups: RwLock<Groups>,
}

impl<'a> Query<'a> {
    pub fn new(scan: &'a Scan, schema: &'a Schema, job: &'a Job, memory: &'a Reservation) -> Self {
        let pieces = scan.periods.as_deref().map(Pieces::of);
        let piece_numbers = pieces.as_ref().map_or(1, Pieces::numbers);
        let groups = RwLock::default();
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

/// One structure's share of a query's memory, given back when it is dropped.
pub struct Charge<'a> {
    memory: &'a Reservation,
    bytes: usize,
}

impl<'a> Charge<'a> {
    pub fn new(memory: &'a Reservation) -> Self {
        Self { memory, bytes: 0 }
    }

    pub fn add(&mut self, bytes: usize) -> Result<()> {
        self.memory.grow(bytes)?;
        self.bytes += bytes;
        Ok(())
    }

    /// Charges for the most that the structure has held.
    pub fn cover(&mut self, bytes: usize) -> Result<()> {
        if bytes > self.bytes { self.add(bytes - self.bytes) } else { Ok(()) }
    }
}

impl Drop for Charge<'_> {
    fn drop(&mut self) {
        self.memory.shrink(self.bytes);
    }
}
