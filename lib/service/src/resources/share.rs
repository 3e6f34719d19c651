//! How loads get memory: they wait for it.
//!
//! Each stage of a load has a *share* of the budget, and takes turns within it. So a burst that fills
//! one stage can't starve the next, which would hold up both for ever.

use std::sync::Arc;
use std::time::Duration;

use quadrat_core::{Error, Result};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{sleep, timeout};

use super::Reservation;

/// How long a writer waits for memory before it is refused.
pub const WRITER_PATIENCE: Duration = Duration::from_secs(30);
/// Less than this never waits for queries, so a stream of single events goes on whatever they hold.
const SLIGHT_BYTES: usize = 256 << 10;
const TINY_BUDGET_BYTES: usize = 32 << 20;
const LOOK_EVERY: Duration = Duration::from_millis(10);

impl Reservation {
    /// A load that needs more counts as this much, so that it can still run alone. A tiny budget has no
    /// room for loads at all, and is left to queries.
    fn most_for_a_load(&self) -> usize {
        (self.budget_bytes() / 2).min(self.budget_bytes().saturating_sub(TINY_BUDGET_BYTES))
    }

    /// Holds what a load has in use already, room or not.
    pub fn set_for_load(&self, bytes: usize) {
        self.set(bytes.min(self.most_for_a_load()));
    }

    /// Takes `bytes` more for a load, if that leaves an eighth of the budget to queries.
    pub fn grow_for_load(&self, bytes: usize) -> bool {
        let budget = self.budget_bytes();
        let limit =
            if self.bytes() + bytes <= SLIGHT_BYTES { usize::MAX } else { budget - budget / 8 };
        let bytes = bytes.min(self.most_for_a_load().saturating_sub(self.bytes()));
        bytes == 0 || self.grow_within(bytes, limit)
    }

    /// The same, once there is room. Dropping the future takes nothing.
    pub async fn grow_when_free(&self, bytes: usize) {
        while !self.grow_for_load(bytes) {
            sleep(LOOK_EVERY).await;
        }
    }

    /// Waits until others have given back what [`Self::set_for_load`] took beyond the budget.
    pub async fn until_within_budget(&self) {
        while !self.grow_within(0, self.budget_bytes()) {
            sleep(LOOK_EVERY).await;
        }
    }
}

/// Waits for memory for as long as a writer should.
pub async fn patiently<T>(wait: impl Future<Output = T>) -> Result<T> {
    timeout(WRITER_PATIENCE, wait).await.map_err(|_| {
        Error::Exhausted(format!(
            "the server is busy: its memory budget had no room for the load in {} s, so nothing \
             was loaded; try again shortly, or raise --memory-budget",
            WRITER_PATIENCE.as_secs()
        ))
    })
}

/// A part of the budget. It sets nothing aside: queries may use it while no load does.
pub struct Share {
    free_kib: Arc<Semaphore>,
    all_kib: u32,
    /// Always empty.
    budget: Reservation,
}

/// Some of a share, until it is dropped.
pub struct Portion {
    share: Arc<Share>,
    permit: Option<OwnedSemaphorePermit>,
    pub memory: Reservation,
}

impl Share {
    pub(super) fn new(bytes: usize, budget: Reservation) -> Arc<Self> {
        let all_kib = u32::try_from(bytes >> 10).unwrap_or(u32::MAX).max(1);
        Arc::new(Self { free_kib: Arc::new(Semaphore::new(all_kib as usize)), all_kib, budget })
    }

    pub fn bytes(&self) -> usize {
        (self.all_kib as usize) << 10
    }

    /// An empty portion.
    pub fn portion(self: &Arc<Self>) -> Portion {
        Portion { share: self.clone(), permit: None, memory: self.budget.sibling() }
    }
}

impl Portion {
    /// Waits until it has `bytes` in all, of the share and of the budget.
    pub async fn grow_to(&mut self, bytes: usize) {
        self.wait_for_turn(bytes).await;
        self.memory.grow_when_free(bytes.saturating_sub(self.memory.bytes())).await;
    }

    /// Whether it could have them at once.
    pub fn try_grow_to(&mut self, bytes: usize) -> bool {
        futures::FutureExt::now_or_never(tokio::task::unconstrained(self.grow_to(bytes))).is_some()
    }

    /// Waits until it has `bytes` of the share, or all of a smaller one.
    pub async fn wait_for_turn(&mut self, bytes: usize) {
        let wanted = bytes.div_ceil(1 << 10).min(self.share.all_kib as usize);
        let held = self.permit.as_ref().map_or(0, OwnedSemaphorePermit::num_permits);
        if wanted > held
            && let Ok(more) =
                self.share.free_kib.clone().acquire_many_owned((wanted - held) as u32).await
        {
            match &mut self.permit {
                Some(permit) => permit.merge(more),
                none => *none = Some(more),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::resources::Resources;

    const MIB: usize = 1 << 20;

    #[tokio::test]
    async fn loads_take_turns_in_their_share_and_one_that_is_larger_goes_alone() {
        let resources = Resources::new(1, 80 * MIB);
        let share = resources.share(10 * MIB);
        let (mut first, mut second) = (share.portion(), share.portion());
        assert!(first.try_grow_to(6 * MIB) && !second.try_grow_to(5 * MIB));
        assert!(second.try_grow_to(4 * MIB));
        assert_eq!(resources.reserved_bytes(), 10 * MIB);
        drop(second);
        assert!(first.try_grow_to(500 * MIB) && !share.portion().try_grow_to(1));
        assert_eq!(resources.reserved_bytes(), 40 * MIB);
    }

    #[tokio::test]
    async fn a_load_waits_for_queries_unless_it_is_slight() {
        let resources = Resources::new(1, 80 * MIB);
        let (share, query) = (resources.share(10 * MIB), resources.reserve());
        query.grow(80 * MIB).unwrap();
        assert!(share.portion().try_grow_to(1000) && !share.portion().try_grow_to(MIB));
        query.shrink(11 * MIB);
        assert!(share.portion().try_grow_to(MIB) && !share.portion().try_grow_to(2 * MIB));
    }
}
