//! A hash table of ids, for items that are kept elsewhere.
//!
//! A general table reads a control byte and then its entry, and hides where they are. Here a lookup
//! starts at one word whose place is known beforehand. So many lookups can miss the CPU's cache at
//! once, which is what a table of millions spends its time on.

use std::hint::black_box;

pub const NO_ID: u32 = u32::MAX;
const EMPTY: u64 = u64::MAX;
const MIN_SLOTS: usize = 16;
/// About as many items as fit the CPU's cache.
const CACHED_ITEMS: usize = 1 << 13;

/// Each item is known by a *tag*: 32 well-mixed bits of its hash.
#[derive(Default)]
pub struct IdTable {
    /// A tag above an id. A power of two of them, at most five eighths full, probed in turn.
    slots: Vec<u64>,
    len: usize,
}

impl IdTable {
    pub fn memory_bytes(&self) -> usize {
        size_of_val(&self.slots[..])
    }

    /// What making room for `more` ids would allocate.
    pub fn growth_bytes(&self, more: usize) -> usize {
        size_of::<u64>() * self.slots_for(more).unwrap_or(0)
    }

    pub fn reserve(&mut self, more: usize) {
        let Some(count) = self.slots_for(more) else { return };
        for slot in std::mem::replace(&mut self.slots, vec![EMPTY; count]) {
            if slot != EMPTY
                && let Err(place) = self.probe((slot >> 32) as u32, |_| false)
            {
                self.slots[place] = slot;
            }
        }
    }

    #[inline]
    pub fn find(&self, tag: u32, is_item: impl Fn(u32) -> bool) -> Option<u32> {
        if self.len == 0 { None } else { self.probe(tag, is_item).ok() }
    }

    /// The item's id. A new one gets the number of those before it.
    #[inline]
    pub fn intern(&mut self, tag: u32, is_item: impl Fn(u32) -> bool) -> u32 {
        if self.slots_for(1).is_some() {
            self.reserve(1);
        }
        self.probe(tag, is_item).unwrap_or_else(|place| {
            self.slots[place] = u64::from(tag) << 32 | self.len as u64;
            self.len += 1;
            self.len as u32 - 1
        })
    }

    pub fn fits_cache(&self) -> bool {
        self.len <= CACHED_ITEMS
    }

    /// Turns each of some tags into the first id that has it, or [`NO_ID`].
    pub fn guess_ids(&self, tags: &mut [u32]) {
        if !self.fits_cache() {
            black_box(tags.iter().fold(0, |all, tag| all | self.slots[self.home_of(*tag)]));
        }
        tags.iter_mut().for_each(|tag| *tag = self.find(*tag, |_| true).unwrap_or(NO_ID));
    }

    /// The item's id, or else the empty slot at which it belongs.
    #[inline]
    fn probe(&self, tag: u32, is_item: impl Fn(u32) -> bool) -> Result<u32, usize> {
        let mut place = self.home_of(tag);
        loop {
            match self.slots[place] {
                EMPTY => return Err(place),
                slot if (slot >> 32) as u32 == tag && is_item(slot as u32) => {
                    return Ok(slot as u32);
                }
                _ => place = (place + 1) & (self.slots.len() - 1),
            }
        }
    }

    #[inline]
    fn home_of(&self, tag: u32) -> usize {
        ((u128::from(tag) * self.slots.len() as u128) >> 32) as usize
    }

    /// `None` if there are enough.
    #[inline]
    fn slots_for(&self, more: usize) -> Option<usize> {
        let needed = ((self.len + more) * 8).div_ceil(5);
        (needed > self.slots.len()).then(|| needed.next_power_of_two().max(MIN_SLOTS))
    }
}
