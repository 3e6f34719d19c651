//! When a call is slow enough to be made on a second replica as well.
//!
//! Shards hold about as many rows each, so the others' times for the same scan say what to expect,
//! whatever the query.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// A call is late at this many times what half the shards took, plus the margin.
const LATE_FACTOR: u32 = 3;
const LATE_MARGIN: Duration = Duration::from_millis(50);
/// With one shard, there is nothing to compare with.
const LATE_ALONE: Duration = Duration::from_secs(1);
const CALLS_PER_HEDGE: u32 = 10;
const MAX_BURST: u32 = 20;

/// How one fan-out is getting on.
pub struct Pace {
    started: Instant,
    /// How many more replies make half.
    awaited: AtomicUsize,
    late_after: OnceLock<Duration>,
}

impl Pace {
    pub fn of(shards: usize) -> Self {
        let late_after = if shards == 1 { LATE_ALONE.into() } else { OnceLock::new() };
        Self { started: Instant::now(), awaited: AtomicUsize::new(shards / 2), late_after }
    }

    pub fn note_reply(&self) {
        if self.awaited.fetch_sub(1, Relaxed) == 1 {
            _ = self.late_after.set(LATE_FACTOR * self.started.elapsed() + LATE_MARGIN);
        }
    }

    pub fn is_late(&self) -> bool {
        self.late_after.get().is_some_and(|after| self.started.elapsed() > *after)
    }
}

/// In an overloaded cluster every call is slow, and hedging them all would double the load.
#[derive(Default)]
pub struct HedgeBudget {
    /// The calls that have yet to pay for earlier hedges.
    owed_calls: AtomicU32,
}

impl HedgeBudget {
    pub fn note_call(&self) {
        _ = self.owed_calls.fetch_update(Relaxed, Relaxed, |owed| owed.checked_sub(1));
    }

    pub fn try_spend(&self) -> bool {
        let spend = |owed| Some(owed + CALLS_PER_HEDGE).filter(|owed| *owed <= Self::MAX_OWED);
        self.owed_calls.fetch_update(Relaxed, Relaxed, spend).is_ok()
    }

    const MAX_OWED: u32 = MAX_BURST * CALLS_PER_HEDGE;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn past_a_burst_one_call_in_ten_is_hedged() {
        let budget = HedgeBudget::default();
        assert_eq!((0..100).filter(|_| budget.try_spend()).count(), 20);
        let hedge_a_call = |_: &u32| {
            budget.note_call();
            budget.try_spend()
        };
        assert_eq!((0..1000).filter(hedge_a_call).count(), 100);
    }

    #[test]
    fn nothing_is_late_until_half_the_shards_have_replied() {
        let pace = Pace::of(4);
        pace.note_reply();
        assert_eq!(pace.late_after.get(), None);
        pace.note_reply();
        assert!(pace.late_after.get() >= Some(&LATE_MARGIN));
    }
}
