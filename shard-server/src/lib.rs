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
mod rewrite;
mod scan;
mod service;
mod sliced_call;
mod statistics;
mod write;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use quadrat_core::{Error, Result};
use quadrat_proto::MAX_MESSAGE_BYTES;
use quadrat_proto::internal::Identity;
use quadrat_proto::internal::shard_service_server::ShardServiceServer;
use quadrat_service::resources::Resources;
use quadrat_sketch::slots_of;
use quadrat_store::Store;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::build::Builder;
use crate::catalog::Catalog;
use crate::compaction::Compactor;
use crate::follow::Follower;

const SWEEP_EVERY: Duration = Duration::from_secs(30);
/// However small the budget, smaller files would be too many.
const MIN_FILE_INDEXING_BYTES: usize = 64 << 20;
/// Merge servers check twice a second.
const ELDER_GONE_AFTER: Duration = Duration::from_secs(5);

pub struct Config {
    pub store: Store,
    /// Servers may share this folder, even across processes.
    pub cache: PathBuf,
    /// It must be below `shards`, which must be from 1 to the number of slots.
    pub shard: u32,
    pub shards: u32,
    pub resources: Resources,
    /// The internal protocol that it speaks.
    pub protocol: u32,
    /// Whether it compacts in the background, and stays unready while its disk is full or its store
    /// fails. A server for a single command does neither, so that the command ends with the cause.
    pub is_long_lived: bool,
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
    /// When a merge server of an older protocol last checked on it.
    elder_heard: Arc<Mutex<Option<Instant>>>,
    draining: CancellationToken,
    stopped: CancellationToken,
}

impl ShardServer {
    /// Starts to index the store in the background.
    pub async fn open(config: Config) -> Result<Self> {
        let Config { store, cache, shard, shards, resources, protocol, is_long_lived } = config;
        let store =
            store.for_indexing_within(resources.indexing.bytes().max(MIN_FILE_INDEXING_BYTES));
        let (slots, stopped) = (slots_of(shard, shards), CancellationToken::new());
        let builder =
            Builder::new(store.clone(), cache, slots, resources.clone(), stopped.clone())?;
        let catalog = Catalog::new(store.clone(), builder);
        let compactor = Compactor::new(store.clone(), catalog.clone());
        let (set_ready, ready) = watch::channel(false);
        let follower = Follower::new(store.clone(), catalog.clone(), is_long_lived);
        let (store_heard, following) = (follower.store_heard.clone(), follower.run(set_ready));
        tokio::spawn(stopped.clone().run_until_cancelled_owned(following));
        tokio::spawn(stopped.clone().run_until_cancelled_owned(keep_swept(catalog.clone())));
        if is_long_lived {
            let compacting = compactor.clone().run(ready.clone());
            tokio::spawn(stopped.clone().run_until_cancelled_owned(compacting));
        }
        let identity = Identity { store_id: store.id().to_owned(), shard, shards, protocol };
        let draining = CancellationToken::new();
        Ok(Self {
            identity,
            store,
            catalog,
            compactor,
            resources,
            ready,
            store_heard,
            elder_heard: Arc::default(),
            draining,
            stopped,
        })
    }

    pub fn service(&self) -> ShardServiceServer<Self> {
        // A routed batch is the client's, widened to Quadrat's types.
        ShardServiceServer::new(self.clone()).max_decoding_message_size(4 * MAX_MESSAGE_BYTES)
    }

    /// Refuses a request that was meant for other slots or another store.
    fn check_identity(&self, expected: Option<&Identity>) -> Result<()> {
        let Identity { store_id, shard, shards, protocol } = &self.identity;
        if expected == Some(&self.identity) {
            return Ok(());
        }
        if expected.is_none_or(|expected| expected.protocol != *protocol) {
            return Err(Error::Unavailable(format!(
                "it is of another release, with internal protocol {protocol}"
            )));
        }
        Err(Error::Unavailable(format!(
            "it now holds shard {shard} of {shards} of the store {store_id}, not what was asked for"
        )))
    }

    /// Turns true once what the store held at the start is indexed.
    pub fn ready(&self) -> watch::Receiver<bool> {
        self.ready.clone()
    }

    /// Whether merge servers that can't use it still run. They need the replica that it is to replace,
    /// so a rolling upgrade must not yet take it for ready.
    pub fn has_older_callers(&self) -> bool {
        self.elder_heard.lock().is_some_and(|heard| heard.elapsed() < ELDER_GONE_AFTER)
    }

    /// Deletes, under any shard count, what the cache folder has of files that have left the store.
    pub async fn sweep_cache(&self) -> Result<()> {
        self.catalog.sweep(false).await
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
        if let Err(error) = catalog.sweep(true).await {
            tracing::warn!("can't clean up the cache: {error}");
        }
        tokio::time::sleep(SWEEP_EVERY).await;
    }
}
