//! Keeps the process's real memory near its budget, and below its container's limit.
//!
//! The allocator keeps what is freed, to use it again, and gives it back only while more is being
//! freed. Left alone, it keeps some hundred MB, also once the server is idle. Giving everything back
//! at once slows loads and large queries, so only a server with little memory does that.

use std::time::{Duration, Instant};

use quadrat_service::resources::Resources;
use quadrat_service::resources::machine::{memory_limit_bytes, status_bytes};

const MIN_BUDGET_TO_KEEP_FREED: usize = 1 << 30;
const LOOK_WHILE_BUSY: Duration = Duration::from_millis(20);
const LOOK_WHILE_IDLE: Duration = Duration::from_millis(500);
const GIVE_BACK_EVERY: Duration = Duration::from_secs(2);
/// The rest of the limit is for the kernel's buffers, and for work that can't be refused.
const CEILING_PERCENT: usize = 65;

/// For the rest of the process's life.
pub fn keep_near_budget(resources: Resources) {
    #[cfg(target_os = "linux")]
    forgo_huge_pages();
    if resources.budget_bytes() < MIN_BUDGET_TO_KEEP_FREED {
        mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, 0);
    }
    let thread = std::thread::Builder::new().name("quadrat-memory".into());
    if let Err(error) = thread.spawn(move || watch(&resources)) {
        tracing::warn!("memory may grow past the budget: {error}");
    }
}

fn watch(resources: &Resources) {
    let budget = resources.budget_bytes();
    let limit = memory_limit_bytes().map_or(usize::MAX, |bytes| bytes as usize);
    // A larger budget than the default is the user's choice.
    let ceiling = (limit / 100 * CEILING_PERCENT).max(budget + budget / 8);
    let (mut withheld, mut withheld_bytes) = (resources.keep(), 0);
    let mut given_back = Instant::now();
    loop {
        let is_busy = resources.reserved_bytes() > 0 || resources.jobs() > 0;
        std::thread::sleep(if is_busy { LOOK_WHILE_BUSY } else { LOOK_WHILE_IDLE });
        let resident = status_bytes("RssAnon:").unwrap_or(0) as usize;
        let reserved = resources.reserved_bytes() + resources.kept_bytes() - withheld_bytes;
        withheld_bytes = to_withhold(budget, reserved, ceiling.saturating_sub(resident));
        withheld.set(withheld_bytes);
        if given_back.elapsed() >= GIVE_BACK_EVERY || is_busy && resident > budget {
            mimalloc::collect(true);
            given_back = Instant::now();
        }
    }
}

/// The budget doesn't count connections, threads or the allocator's gaps. So of what it has left,
/// only the `room` below the ceiling is handed out. Half of it always can be, so loads go on.
fn to_withhold(budget: usize, reserved: usize, room: usize) -> usize {
    budget.saturating_sub(reserved).saturating_sub(room).min(budget / 2)
}

/// Each holds 2 MiB for as little as a byte, and queries are hardly faster with them.
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
fn forgo_huge_pages() {
    mimalloc::option_set(mimalloc::sys::mi_option_allow_thp, 0);
    // SAFETY: this call takes only numbers, and changes no memory's contents.
    unsafe { libc::prctl(libc::PR_SET_THP_DISABLE, 1_usize, 0_usize, 0_usize, 0_usize) };
}

#[cfg(test)]
#[test]
fn no_more_of_the_budget_is_handed_out_than_fits_below_the_ceiling() {
    assert_eq!(to_withhold(200, 50, 1000), 0);
    assert_eq!(to_withhold(200, 50, 70), 80);
    assert_eq!(to_withhold(200, 230, 0), 0);
    assert_eq!(to_withhold(200, 0, 0), 100);
}
