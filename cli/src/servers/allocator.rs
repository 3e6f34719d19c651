//! Gives freed memory back to the system.
//!
//! The allocator keeps what is freed, to use it again, and gives it back only while more is being
//! freed. Left alone, it keeps some hundred MB, also once the server is idle. Giving everything back
//! at once slows loads and large queries, so only a server with little memory does that.

use std::time::{Duration, Instant};

use quadrat_service::resources::Resources;
use quadrat_service::resources::machine::status_bytes;

const MIN_BUDGET_TO_KEEP_FREED: usize = 1 << 30;
const LOOK_WHILE_BUSY: Duration = Duration::from_millis(50);
const LOOK_WHILE_IDLE: Duration = Duration::from_millis(500);
const GIVE_BACK_EVERY: Duration = Duration::from_secs(2);

/// For the rest of the process's life.
pub fn keep_near_budget(resources: Resources) {
    #[cfg(target_os = "linux")]
    forgo_huge_pages();
    if resources.budget_bytes() < MIN_BUDGET_TO_KEEP_FREED {
        return mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, 0);
    }
    let thread = std::thread::Builder::new().name("quadrat-memory".into());
    if let Err(error) = thread.spawn(move || give_back_now_and_then(&resources)) {
        tracing::warn!("freed memory may stay with the process: {error}");
    }
}

fn give_back_now_and_then(resources: &Resources) {
    let mut given_back = Instant::now();
    loop {
        let is_busy = resources.reserved_bytes() > 0 || resources.jobs() > 0;
        std::thread::sleep(if is_busy { LOOK_WHILE_BUSY } else { LOOK_WHILE_IDLE });
        if given_back.elapsed() >= GIVE_BACK_EVERY
            || is_busy && status_bytes("RssAnon:") > Some(resources.budget_bytes() as u64)
        {
            mimalloc::collect(true);
            given_back = Instant::now();
        }
    }
}

/// Each holds 2 MiB for as little as a byte, and queries are hardly faster with them.
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
fn forgo_huge_pages() {
    mimalloc::option_set(mimalloc::sys::mi_option_allow_thp, 0);
    // SAFETY: this call takes only numbers, and changes no memory's contents.
    unsafe { libc::prctl(libc::PR_SET_THP_DISABLE, 1_usize, 0_usize, 0_usize, 0_usize) };
}
