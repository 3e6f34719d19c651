//! The shard server: it indexes its slots of the store's files, and scans them for a merge server.
//!
//! Internal to Quadrat: not published, and its API may change in any release.

mod backoff;
mod build;
mod cache;
mod catalog;
mod compaction;
mod follow;
mod index;
mod scan;
mod service;
mod statistics;
mod write;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use quadrat_core::{Result, invalid};
use quadrat_proto::MAX_MESSAGE_BYTES;
use quadrat_proto::internal::Identity;
use quadrat_proto::internal::shard_service_server::ShardServiceServer;
use quadrat_service::resources::Resources;
use quadrat_sketch::{SLOTS, slots_of};
use quadrat_store::Store;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::build::Builder;
use crate::catalog::Catalog;
use crate::compaction::Compactor;
use crate::follow::Follower;

const SWEEP_EVERY: Duration = Duration::from_secs(30);

pub struct Config {
    pub store: Store,
    /// Servers may share this folder, even across processes.
    pub cache: PathBuf,
    pub shard: u32,
    pub shards: u32,
    pub resources: Resources,
    /// Whether to compact in the background.
    pub compacts: bool,
    /// Whether it stays unready while its disk is full or its store fails. One that serves a single
    /// command doesn't, so that the command ends, with the cause.
    pub waits_out_faults: bool,
}

#[derive(Clone)]
pub struct ShardServer {
    identity: Identity,
    store: Store,
    catalog: Arc<Catalog>,
    compactor: Arc<Compactor>,
    resources: Resources,
    ready: watch::Receiver<bool>,
    /// When the store last answered.
    store_heard: Arc<Mutex<Instant>>,
    draining: CancellationToken,
    stopped: CancellationToken,
}

impl ShardServer {
    /// Starts to index the store in the background.
    pub async fn open(config: Config) -> Result<Self> {
        let Config { store, cache, shard, shards, resources, compacts, waits_out_faults } = config;
        if !(1..=SLOTS).contains(&shards) {
            return Err(invalid!("--shards must be from 1 to {SLOTS}, not {shards}"));
        }
        if shard >= shards {
            return Err(invalid!("--shard counts from 0, so it must be below --shards ({shards})"));
        }
        let (slots, stopped) = (slots_of(shard, shards), CancellationToken::new());
        let builder = Builder::new(store.clone(), cache, slots, stopped.clone())?;
        let catalog = Catalog::new(store.clone(), builder);
        let compactor = Compactor::new(store.clone(), catalog.clone());
        let (set_ready, ready) = watch::channel(false);
        let follower = Follower::new(store.clone(), catalog.clone(), waits_out_faults);
        let (store_heard, following) = (follower.store_heard.clone(), follower.run(set_ready));
        tokio::spawn(stopped.clone().run_until_cancelled_owned(following));
        tokio::spawn(stopped.clone().run_until_cancelled_owned(keep_swept(catalog.clone())));
        if compacts {
            let compacting = compactor.clone().run(ready.clone());
            tokio::spawn(stopped.clone().run_until_cancelled_owned(compacting));
        }
        let identity = Identity { store_id: store.id().to_owned(), shard, shards };
        let draining = CancellationToken::new();
        Ok(Self {
            identity,
            store,
            catalog,
            compactor,
            resources,
            ready,
            store_heard,
            draining,
            stopped,
        })
    }

    pub fn service(&self) -> ShardServiceServer<Self> {
        // A routed batch is the client's, widened to Quadrat's types.
        ShardServiceServer::new(self.clone()).max_decoding_message_size(4 * MAX_MESSAGE_BYTES)
    }

    /// Turns true once what the store held at the start is indexed.
    pub fn ready(&self) -> watch::Receiver<bool> {
        self.ready.clone()
    }

    /// Asks merge servers to prefer other replicas from now on.
    pub fn drain(&self) {
        self.draining.cancel();
    }

    /// Ends the work in the background, indexing included.
    pub fn stop(&self) {
        self.stopped.cancel();
    }
}

async fn keep_swept(catalog: Arc<Catalog>) {
    loop {
        if let Err(error) = catalog.sweep().await {
            tracing::warn!("can't clean up the cache: {error}");
        }
        tokio::time::sleep(SWEEP_EVERY).await;
    }
}
