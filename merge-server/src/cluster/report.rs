//! What is known of one shard server.

use std::sync::Arc;
use std::time::Instant;

/// Shard number `shard` of `shards`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct ShardId {
    pub shard: u32,
    pub shards: u32,
}

impl ShardId {
    /// How messages name a shard's server or servers.
    pub fn at(self, location: &str) -> String {
        format!("shard {} of {} at {location}", self.shard, self.shards)
    }
}

/// From worst to best.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum ServerState {
    /// Why, as the rest of a sentence about the server.
    Unusable(Arc<str>),
    /// It answers, but a scan may have to wait for its index.
    Indexing,
    /// It answers at full speed, but not for long.
    Draining,
    Ready,
}

impl Default for ServerState {
    fn default() -> Self {
        Self::Unusable("has not answered yet".into())
    }
}

#[derive(Clone, Default)]
pub struct ServerReport {
    /// Its entry in `--shard-servers`.
    pub name: Arc<str>,
    /// The name, or one of the addresses that it stands for.
    pub address: Arc<str>,
    /// The shard that it served when it last answered, so that a lost server can be named by it.
    pub shard_id: Option<ShardId>,
    pub state: ServerState,
    pub rows: u64,
    pub index_bytes: u64,
    pub lag_files: u64,
    /// It can't read the store, so it would stall on a load or a new version.
    pub is_cut_off: bool,
    pub finds_store_full: bool,
    /// When the health check began that all this comes from.
    pub asked: Option<Instant>,
}

impl ServerReport {
    pub fn is_usable(&self) -> bool {
        self.state >= ServerState::Indexing
    }

    /// Whether it would answer a scan without delay.
    pub fn serves(&self) -> bool {
        self.state >= ServerState::Draining
    }

    pub fn location(&self) -> String {
        match self.name == self.address {
            true => self.address.to_string(),
            false => format!("{} ({})", self.name, self.address),
        }
    }

    pub fn label(&self) -> String {
        match self.shard_id {
            Some(shard_id) => shard_id.at(&self.location()),
            None => format!("the server at {}", self.location()),
        }
    }

    pub fn problem(&self) -> Option<&str> {
        match &self.state {
            ServerState::Ready | ServerState::Indexing if self.is_cut_off => {
                Some("can't read the store")
            }
            ServerState::Ready => None,
            ServerState::Draining => Some("is stopping"),
            ServerState::Indexing => Some("is still indexing"),
            ServerState::Unusable(why) => Some(why),
        }
    }

    pub fn explain(&self) -> String {
        format!("{} {}", self.label(), self.problem().unwrap_or("is ready"))
    }
}
