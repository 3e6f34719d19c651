//! The shard server: it indexes its slots of the store's files, and scans them for a merge server.
//!
//! Internal to Quadrat: not published, and its API may change in any release.

mod catalog;
mod index;
mod scan;
mod service;
mod statistics;
mod write;

use std::path::PathBuf;
use std::sync::Arc;

use quadrat_core::resources::Resources;
use quadrat_core::{Result, invalid};
use quadrat_proto::MAX_MESSAGE_BYTES;
use quadrat_proto::internal::Identity;
use quadrat_proto::internal::shard_service_server::ShardServiceServer;
use quadrat_sketch::{SLOTS, slots_of};
use quadrat_store::Store;
use tokio::sync::watch;

use crate::catalog::Catalog;

pub struct Config {
    pub store: Store,
    /// Servers may share this folder, even across processes.
    pub cache: PathBuf,
    pub shard: u32,
    pub shards: u32,
    pub resources: Resources,
}

#[derive(Clone)]
pub struct ShardServer {
    identity: Identity,
    store: Store,
    catalog: Arc<Catalog>,
    resources: Resources,
    ready: watch::Receiver<bool>,
}

impl ShardServer {
    /// Starts to index the store in the background.
    pub async fn open(config: Config) -> Result<Self> {
        let Config { store, cache, shard, shards, resources } = config;
        if !(1..=SLOTS).contains(&shards) {
            return Err(invalid!("--shards must be from 1 to {SLOTS}, not {shards}"));
        }
        if shard >= shards {
            return Err(invalid!("--shard counts from 0, so it must be below --shards ({shards})"));
        }
        let catalog = Catalog::open(store.clone(), &cache, slots_of(shard, shards)).await?;
        let (set_ready, ready) = watch::channel(false);
        tokio::spawn(catalog.clone().follow(set_ready));
        let identity = Identity { store_id: store.id().to_owned(), shard, shards };
        Ok(Self { identity, store, catalog, resources, ready })
    }

    pub fn service(&self) -> ShardServiceServer<Self> {
        // A routed batch is the client's, widened to Quadrat's types.
        ShardServiceServer::new(self.clone()).max_decoding_message_size(4 * MAX_MESSAGE_BYTES)
    }

    /// Turns true once what the store held at the start is indexed.
    pub fn ready(&self) -> watch::Receiver<bool> {
        self.ready.clone()
    }

    /// Ends the work in the background, indexing included.
    pub fn stop(&self) {
        self.catalog.stop();
    }
}
