//! The memory budget. Whatever grows with groups or rows takes its bytes from here before it is
//! allocated. A query is refused if there is no room, and a load [waits](super::share).

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use quadrat_core::key::KeySet;
use quadrat_core::{Error, Result};

pub struct Budget {
    pub bytes: usize,
    pub reserved_bytes: AtomicUsize,
    /// The part of those that is kept between calls.
    pub kept_bytes: AtomicUsize,
}

/// Memory taken from the budget. It all goes back when this is dropped.
pub struct Reservation {
    budget: Arc<Budget>,
    bytes: AtomicUsize,
}

impl Reservation {
    pub(super) fn new(budget: &Arc<Budget>) -> Self {
        Self { budget: budget.clone(), bytes: AtomicUsize::new(0) }
    }

    /// An empty reservation on the same budget, for a structure that is freed on its own.
    pub fn sibling(&self) -> Self {
        Self::new(&self.budget)
    }

    pub fn bytes(&self) -> usize {
        self.bytes.load(Relaxed)
    }

    pub fn budget_bytes(&self) -> usize {
        self.budget.bytes
    }

    /// Takes what it lacks of `bytes`. So it holds the most that a structure has ever needed.
    #[inline]
    pub fn grow_to(&mut self, bytes: usize) -> Result<()> {
        let held = *self.bytes.get_mut();
        // A little ahead, so that many small steps seldom touch the count that all threads share.
        if bytes > held { self.grow((bytes - held).max(held / 32)) } else { Ok(()) }
    }

    /// Takes `bytes` more, or refuses at once.
    pub fn grow(&self, bytes: usize) -> Result<()> {
        let budget = self.budget.bytes;
        if self.grow_within(bytes, budget) {
            return Ok(());
        }
        let budget_mib = budget as f64 / f64::from(1 << 20);
        Err(Error::Exhausted(format!(
            "the query needs more memory than is left of the memory budget ({budget_mib} MiB); \
             ask for fewer groups or a lower `unique_limit`, or raise --memory-budget"
        )))
    }

    /// Takes `bytes` more, unless all reservations together would then pass `limit`.
    pub fn grow_within(&self, bytes: usize, limit: usize) -> bool {
        let fits = |reserved: usize| reserved.checked_add(bytes).filter(|sum| *sum <= limit);
        let has_room = self.budget.reserved_bytes.fetch_update(Relaxed, Relaxed, fits).is_ok();
        self.bytes.fetch_add(if has_room { bytes } else { 0 }, Relaxed);
        has_room
    }

    /// Holds just `bytes` from now on, room or not. It is for memory that is in use already.
    pub(super) fn set(&self, bytes: usize) {
        match bytes.checked_sub(self.bytes()) {
            Some(more) => _ = self.grow_within(more, usize::MAX),
            None => self.shrink(self.bytes() - bytes),
        }
    }

    /// Gives back `bytes` of what was taken.
    pub fn shrink(&self, bytes: usize) {
        self.bytes.fetch_sub(bytes, Relaxed);
        self.budget.reserved_bytes.fetch_sub(bytes, Relaxed);
    }

    /// A list of `count` copies of `item`.
    pub fn repeat<T: Clone>(&self, item: T, count: usize) -> Result<Vec<T>> {
        self.grow(count.saturating_mul(size_of::<T>()))?;
        Ok(vec![item; count])
    }

    /// Makes room for `more` items in a list that has only ever grown through this reservation.
    #[inline]
    pub fn make_room<T>(&self, list: &mut Vec<T>, more: usize) -> Result<()> {
        if list.capacity() - list.len() >= more { Ok(()) } else { self.enlarge(list, more) }
    }

    /// Lengthens such a list to `length`, if it is shorter.
    #[inline]
    pub fn lengthen<T: Clone>(&self, list: &mut Vec<T>, length: usize, item: T) -> Result<()> {
        if length > list.len() {
            self.make_room(list, length - list.len())?;
            list.resize(length, item);
        }
        Ok(())
    }

    /// Makes room for `more` keys of `bytes` in all, in a set that has only grown through this.
    pub fn make_room_for_keys(&self, keys: &mut KeySet, more: usize, bytes: usize) -> Result<()> {
        let (held, allocated) = (keys.memory_bytes(), keys.growth_bytes(more, bytes));
        if allocated > 0 {
            self.grow(allocated)?;
            keys.reserve(more, bytes);
            self.shrink((held + allocated).saturating_sub(keys.memory_bytes()));
        }
        Ok(())
    }

    /// The old and the new list both exist while the items move.
    #[cold]
    fn enlarge<T>(&self, list: &mut Vec<T>, more: usize) -> Result<()> {
        let old = list.capacity();
        let new = (list.len() + more).max(2 * old);
        self.grow(new.saturating_mul(size_of::<T>()))?;
        list.reserve_exact(new - list.len());
        self.shrink(old * size_of::<T>());
        Ok(())
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.shrink(self.bytes());
    }
}

/// Memory that a cache keeps between calls.
pub struct Kept(pub(super) Reservation);

impl Kept {
    pub fn set(&mut self, bytes: usize) {
        self.0.budget.kept_bytes.fetch_sub(self.0.bytes(), Relaxed);
        self.0.set(bytes);
        self.0.budget.kept_bytes.fetch_add(bytes, Relaxed);
    }
}

impl Drop for Kept {
    fn drop(&mut self) {
        self.set(0);
    }
}
