//! What is known of one shard server.

use std::sync::Arc;
use std::time::Instant;

/// Shard number `shard` of `shards`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Place {
    pub shard: u32,
    pub shards: u32,
}

/// From worst to best.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum State {
    /// Why, as the rest of a sentence about the server.
    Unusable(Arc<str>),
    /// It answers, but a scan may have to wait for its index.
    Indexing,
    /// It answers at full speed, but not for long.
    Draining,
    Ready,
}

#[derive(Clone)]
pub struct Report {
    /// Its entry in `--shard-servers`.
    pub name: Arc<str>,
    /// The name, or one of the addresses that it stands for.
    pub address: Arc<str>,
    /// Its place when it last answered, so that one that has gone can be named by its shard.
    pub place: Option<Place>,
    pub state: State,
    pub rows: u64,
    pub index_bytes: u64,
    pub lag_files: u64,
    /// It can't read the store, so it would stall on a load or a new version.
    pub is_cut_off: bool,
    /// When the question was asked that all this answers.
    pub asked: Option<Instant>,
}

impl Report {
    pub fn unknown(name: Arc<str>, address: Arc<str>) -> Self {
        let state = State::Unusable("has not answered yet".into());
        let (rows, index_bytes, lag_files) = (0, 0, 0);
        Self {
            name,
            address,
            place: None,
            state,
            rows,
            index_bytes,
            lag_files,
            is_cut_off: false,
            asked: None,
        }
    }

    pub fn is_usable(&self) -> bool {
        self.state >= State::Indexing
    }

    /// Whether it would answer a scan without delay.
    pub fn serves(&self) -> bool {
        self.state >= State::Draining
    }

    pub fn location(&self) -> String {
        match self.name == self.address {
            true => self.address.to_string(),
            false => format!("{} ({})", self.name, self.address),
        }
    }

    pub fn label(&self) -> String {
        match self.place {
            Some(Place { shard, shards }) => {
                format!("shard {shard} of {shards} at {}", self.location())
            }
            None => format!("the server at {}", self.location()),
        }
    }

    pub fn problem(&self) -> Option<&str> {
        match &self.state {
            State::Ready | State::Indexing if self.is_cut_off => Some("can't read the store"),
            State::Ready => None,
            State::Draining => Some("is stopping"),
            State::Indexing => Some("is still indexing"),
            State::Unusable(why) => Some(why),
        }
    }

    pub fn explain(&self) -> String {
        format!("{} {}", self.label(), self.problem().unwrap_or("is ready"))
    }
}
