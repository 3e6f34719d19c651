//! What every part of one scan shares.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use parking_lot::RwLock;
use quadrat_core::key::{KeySet, NO_ID};
use quadrat_core::scan::Scan;
use quadrat_core::{Error, Result, Schema};
use quadrat_service::resources::{Job, Reservation};
use quadrat_sketch::first_hash_of;

use super::periods::Pieces;

pub struct ScanContext<'a> {
    pub scan: &'a Scan,
    pub schema: &'a Schema,
    pub job: &'a Job,
    /// What lasts as long as the scan.
    pub memory: Reservation,
    pub pieces: Option<Pieces>,
    pub piece_numbers: usize,
    /// The groups' keys by number, unless the groups are numbered by code.
    pub keys: RwLock<KeySet>,
    /// If they are: for each group, a segment that has it and its code there. Empty with only one
    /// segment, whose codes are then the groups.
    pub origins: OnceLock<Vec<(u32, u32)>>,
    group_count: AtomicUsize,
    is_crowded: AtomicBool,
}

impl<'a> ScanContext<'a> {
    pub fn new(scan: &'a Scan, schema: &'a Schema, job: &'a Job, memory: Reservation) -> Self {
        let pieces = scan.periods.as_deref().map(Pieces::of);
        let piece_numbers = pieces.as_ref().map_or(1, Pieces::numbers);
        let (keys, origins, group_count, is_crowded) = Default::default();
        Self {
            scan,
            schema,
            job,
            memory,
            pieces,
            piece_numbers,
            keys,
            origins,
            group_count,
            is_crowded,
        }
    }

    /// How many groups have a number so far.
    pub fn group_count(&self) -> usize {
        self.group_count.load(Relaxed)
    }

    /// Fails if that is more than the scan allows. Then it [is crowded](Self::is_crowded).
    pub fn set_group_count(&self, count: usize) -> Result<()> {
        self.group_count.store(count, Relaxed);
        if count <= self.scan.max_groups.unwrap_or(NO_ID - 1) as usize {
            return Ok(());
        }
        self.is_crowded.store(self.scan.max_groups.is_some(), Relaxed);
        Err(Error::Exhausted(format!("a shard has {count} groups, which is too many")))
    }

    pub fn is_crowded(&self) -> bool {
        self.is_crowded.load(Relaxed)
    }

    /// Writes the group of each of the keys that `key` gives by place, and numbers those that are new.
    pub fn number<'k>(&self, key: impl Fn(usize) -> &'k [u8], groups: &mut [u32]) -> Result<()> {
        // Workers share the lock for this, which also brings what the rest needs into the cache.
        self.keys.read().find_most(&key, groups);
        let missing = (0..groups.len()).filter(|place| groups[*place] == NO_ID);
        let (count, bytes) =
            missing.fold((0, 0), |(count, bytes), at| (count + 1, bytes + key(at).len()));
        if count == 0 {
            return Ok(());
        }
        let mut keys = self.keys.write();
        self.memory.make_room_for_keys(&mut keys, count, bytes)?;
        for (place, group) in groups.iter_mut().enumerate().filter(|(_, group)| **group == NO_ID) {
            *group = keys.intern(key(place));
        }
        self.set_group_count(keys.len())
    }

    /// The population sample is of the rows with a hash below this.
    pub fn sampled_below(&self) -> u64 {
        first_hash_of(self.scan.hash_codes)
    }
}
