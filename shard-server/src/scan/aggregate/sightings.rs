//! Hashes that were seen in groups, from any segments, to be put in the order of the hashes.

use quadrat_core::Result;
use quadrat_service::resources::Reservation;
use quadrat_sketch::sort_by_hash;

/// Some rows that have one hash and one group, and what they add up to.
#[derive(Clone, Copy, Default)]
pub struct Sighting<T = ()> {
    pub hash: u64,
    pub group: u32,
    pub totals: T,
}

pub struct Sightings<T = ()> {
    list: Vec<Sighting<T>>,
    /// Repeats are joined when the list is this long, so that it grows with its distinct items.
    join_at: usize,
    add: fn(&mut T, &T),
    memory: Reservation,
}

impl<T: Copy + Default> Sightings<T> {
    /// `add` joins the totals of two sightings.
    pub fn new(memory: &Reservation, join_at: usize, add: fn(&mut T, &T)) -> Self {
        Self { list: Vec::new(), join_at, add, memory: memory.sibling() }
    }

    /// The list, with room for `more`.
    #[inline]
    pub fn with_room(&mut self, more: usize) -> Result<&mut Vec<Sighting<T>>> {
        if self.list.len() >= self.join_at {
            self.join_repeats()?;
        }
        self.memory.make_room(&mut self.list, more)?;
        Ok(&mut self.list)
    }

    pub fn list(&self) -> &[Sighting<T>] {
        &self.list
    }

    pub fn clear(&mut self) {
        self.list.clear();
    }

    pub fn memory_bytes(&self) -> usize {
        self.memory.bytes()
    }

    /// Sorts by hash.
    pub fn sort(&mut self) -> Result<()> {
        // Those of one segment's actors come in order.
        if !self.list.is_sorted_by_key(|it| it.hash) {
            let memory = self.memory.sibling();
            let mut spare = memory.repeat(Sighting::default(), self.list.len())?;
            sort_by_hash(&mut self.list, &mut spare, |it| it.hash);
        }
        Ok(())
    }

    /// Sorts by hash and group, and leaves one sighting for each.
    #[cold]
    pub fn join_repeats(&mut self) -> Result<()> {
        self.sort()?;
        for alike in self.list.chunk_by_mut(|left, right| left.hash == right.hash) {
            alike.sort_unstable_by_key(|it| it.group);
        }
        self.list.dedup_by(|next, kept| {
            let is_repeat = (next.hash, next.group) == (kept.hash, kept.group);
            if is_repeat {
                (self.add)(&mut kept.totals, &next.totals);
            }
            is_repeat
        });
        self.join_at = self.join_at.max(4 * self.list.len());
        Ok(())
    }
}

/// Only a very heavy actor gives a slice of the actors so many sightings.
pub const MANY_SIGHTINGS: usize = 1 << 18;
