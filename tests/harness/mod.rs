//! Starts real clusters on ephemeral ports, and talks to them as a user would.

mod cluster;
mod command;
mod http;
mod server;
mod store;

use std::ops::Range;
use std::time::{Duration, Instant};

pub use cluster::Cluster;
pub use command::{Output, quadrat, run};
pub use http::{Response, request};
pub use server::Server;
pub use store::{ACCESS_KEY, SECRET_KEY, Store, s3_endpoint, s3_variables, store_url};

/// How long anything may take. Only a failing test waits this long.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// The seeds that a random test runs with.
pub fn seeds(usual: Range<u64>) -> Range<u64> {
    let Ok(seeds) = std::env::var("QUADRAT_TEST_SEEDS") else {
        return usual;
    };
    let (first, end) =
        seeds.split_once("..").expect("QUADRAT_TEST_SEEDS is a range, such as 0..100");
    first.parse().unwrap()..end.parse().unwrap()
}

/// Polls until `attempt` gives something.
#[track_caller]
pub fn wait_for<T>(what: &str, mut attempt: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + PATIENCE;
    loop {
        if let Some(outcome) = attempt() {
            return outcome;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}
