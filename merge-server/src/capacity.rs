//! How much memory, and how many threads, each stage of loading may take at once.

use std::sync::Arc;

use quadrat_service::resources::{Portion, Resources, Share};
use tokio::sync::Semaphore;

/// Routing holds a thread while it waits for a shard. There may be so many of large loads, and as many
/// of rounds.
const MAX_ROUTERS: usize = 16;
pub const MAX_ROUTING_THREADS: usize = 2 * MAX_ROUTERS;
/// What a large load takes while it is routed: a batch as read, typed and split, and what is on its
/// way to the shards.
const ROUTING_BYTES: usize = 32 << 20;
/// However small the budget, a few small loads can share a commit.
const MIN_SHARE_BYTES: usize = 16 << 20;

pub struct Capacity {
    /// The gRPC messages of loads, as they arrive.
    pub messages: Arc<Share>,
    /// The data and the rows of the loads that wait to share a commit.
    pub(crate) small_loads: Arc<Share>,
    pub(crate) rounds: Semaphore,
    large_loads: Arc<Share>,
}

impl Capacity {
    pub fn new(resources: &Resources) -> Self {
        let budget = resources.budget_bytes();
        Self {
            messages: resources.share((budget / 8).max(MIN_SHARE_BYTES)),
            small_loads: resources.share((budget / 8).max(MIN_SHARE_BYTES)),
            rounds: Semaphore::new(MAX_ROUTERS),
            large_loads: resources.share((budget / 4).min(MAX_ROUTERS * ROUTING_BYTES)),
        }
    }

    /// Waits until one more large load may be routed. Two always may, so one that lasts holds up none.
    pub(crate) async fn turn_to_route(&self) -> Portion {
        let mut portion = self.large_loads.portion();
        portion.grow_to(ROUTING_BYTES.min((self.large_loads.bytes() / 2) >> 10 << 10)).await;
        portion
    }
}
