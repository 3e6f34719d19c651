//! Following the store: indexing what other servers commit, ahead of the queries that need it.
//!
//! Other servers bring [news](Store::news) of their commits, so an idle table is only looked at in its
//! turn. Reading the logs never waits for a build, so the server always knows how far behind it is. A
//! table or file that fails holds up no other: it is tried again, and its queries give the cause.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::{StreamExt, stream};
use parking_lot::Mutex;
use quadrat_store::{DataFile, FORGOTTEN_TAG, Store, Table};
use tokio::sync::{Notify, watch};
use tokio::time::sleep;

use crate::backoff::Backoff;
use crate::build::{MAX_BUILDS, is_small};
use crate::catalog::Catalog;

const TICK: Duration = Duration::from_secs(1);
/// How often the log is read of a table that has had a commit lately. A query doesn't wait for this.
const LOOK_AT_BUSY_EVERY: Duration = Duration::from_millis(100);
/// How many ticks pass until one more idle table is looked at.
const TURN_EVERY: u64 = 15;
/// How many ticks pass between looks at every segment's file. A scan checks those that it reads.
const CHECK_CACHE_EVERY: u64 = 5;
/// After so long without a word from the store, the next tick asks whether it is there.
const PING_AFTER: Duration = Duration::from_millis(2500);
/// The store is then taken to be out of reach.
pub const MAX_STORE_SILENCE: Duration = Duration::from_secs(6);
const CONCURRENT_LOOKS: usize = 16;

pub(crate) struct Follower {
    store: Store,
    catalog: Arc<Catalog>,
    /// By table name.
    failed_logs: Backoff,
    /// By file name.
    failed_files: Backoff,
    /// The files whose segments are mapped, but gone from the cache folder.
    wiped: Mutex<HashSet<String>>,
    waits_out_faults: bool,
    pub store_heard: Arc<Mutex<Instant>>,
    looked: watch::Sender<()>,
    progressed: Notify,
}

impl Follower {
    pub fn new(store: Store, catalog: Arc<Catalog>, waits_out_faults: bool) -> Self {
        Self {
            store,
            catalog,
            failed_logs: Backoff::default(),
            failed_files: Backoff::default(),
            wiped: Mutex::default(),
            waits_out_faults,
            store_heard: Arc::new(Mutex::new(Instant::now())),
            looked: watch::Sender::new(()),
            progressed: Notify::new(),
        }
    }

    /// Runs for ever, and sets `ready` once the rows that the store has at first are indexed.
    pub async fn run(self, ready: watch::Sender<bool>) {
        while !self.look_at_all().await {
            sleep(TICK).await;
        }
        let starting = async {
            self.first_rows_indexed().await;
            ready.send_replace(true);
            self.keep_looking_at_busy().await;
        };
        // Small and large files have a queue each, so that a stream doesn't wait for a bulk load.
        let (small, large) = (self.keep_indexing(is_small), self.keep_indexing(|it| !is_small(it)));
        tokio::join!(starting, self.keep_looking(), small, large);
    }

    /// Reads every table's log. False if a transient error kept it from reading one.
    async fn look_at_all(&self) -> bool {
        let names = match self.store.folder_names().await {
            Ok(names) => names,
            Err(error) => {
                tracing::warn!("can't follow the store: {error}");
                return false;
            }
        };
        *self.store_heard.lock() = Instant::now();
        self.look_at_each(&names).await
    }

    async fn keep_looking(&self) {
        let mut in_turn = Vec::new();
        for tick in 1_u64.. {
            sleep(TICK).await;
            if tick % CHECK_CACHE_EVERY == 0 {
                match self.catalog.wiped().await {
                    Ok(wiped) => *self.wiped.lock() = wiped,
                    Err(error) => tracing::warn!("can't check the cache: {error}"),
                }
            }
            let mut names = self.catalog.names_with_unwanted();
            names.extend(self.failed_logs.names());
            if tick % TURN_EVERY == 0 {
                if in_turn.is_empty() {
                    in_turn = self.store.folder_names().await.unwrap_or_default();
                }
                names.extend(in_turn.pop());
            }
            self.look_at_each(&Vec::from_iter(names)).await;
            if self.store_heard.lock().elapsed() > PING_AFTER {
                match self.store.ping().await {
                    Ok(()) => *self.store_heard.lock() = Instant::now(),
                    Err(error) => tracing::warn!("can't follow the store: {error}"),
                }
            }
        }
    }

    async fn look_at_each(&self, names: &[String]) -> bool {
        let looks = Vec::from_iter(names.iter().map(|name| async move {
            let is_read = self.failed_logs.is_due(name) && self.look_at(name).await;
            is_read || self.failed_logs.is_permanent(name, self.waits_out_faults)
        }));
        let seen: Vec<_> = stream::iter(looks).buffer_unordered(CONCURRENT_LOOKS).collect().await;
        self.looked.send_replace(());
        !seen.contains(&false)
    }

    async fn look_at(&self, name: &str) -> bool {
        let look = async {
            let latest = self.store.latest(name).await?;
            self.catalog.free_unwanted(name, latest.as_deref()).await
        };
        let outcome = look.await;
        match &outcome {
            Ok(()) => {
                *self.store_heard.lock() = Instant::now();
                self.failed_logs.succeeded(name);
            }
            Err(error) => {
                tracing::warn!("can't follow `{name}`: {error}");
                self.failed_logs.failed(name, error);
            }
        }
        outcome.is_ok()
    }

    async fn keep_looking_at_busy(&self) {
        loop {
            sleep(LOOK_AT_BUSY_EVERY).await;
            for name in self.store.news().into_keys().filter(|name| self.failed_logs.is_due(name)) {
                match self.store.latest(&name).await {
                    Ok(Some(latest)) => {
                        self.looked.send_replace(());
                        self.catalog.keep_stand_ins(&latest).await;
                    }
                    Ok(None) => {}
                    // The next tick tries again, and reports it.
                    Err(error) => self.failed_logs.failed(&name, &error),
                }
            }
        }
    }

    async fn keep_indexing(&self, takes: fn(&DataFile) -> bool) {
        let mut looked = self.looked.subscribe();
        loop {
            let mut files = self.files_where(|file| takes(file) && self.needs_indexing(file));
            files.sort_by_cached_key(|(_, file)| self.catalog.indexed(file).is_some());
            let index = |(table, file)| self.index_if_listed(table, file);
            stream::iter(files).for_each_concurrent(MAX_BUILDS, index).await;
            self.progressed.notify_one();
            _ = looked.changed().await;
        }
    }

    fn needs_indexing(&self, file: &DataFile) -> bool {
        (self.catalog.indexed(file).is_none() || self.wiped.lock().contains(&file.name))
            && self.failed_files.is_due(&file.name)
    }

    /// A server that is behind must not spend its time on files that have been merged since.
    async fn index_if_listed(&self, seen: Arc<Table>, file: Arc<DataFile>) {
        let listing = || {
            let table = self.store.tables_last_seen().into_iter().find(|it| it.uuid == seen.uuid);
            table.filter(|table| table.files.iter().any(|it| it.name == file.name))
        };
        let Some(table) = listing().filter(|_| self.needs_indexing(&file)) else { return };
        let _lease = self.store.lease(&table);
        match self.catalog.index(&table, &file).await {
            Err(error) if listing().is_some() => {
                tracing::warn!("can't index `{}`: {error}", table.name);
                self.failed_files.failed(&file.name, &error);
            }
            _ => {
                self.failed_files.succeeded(&file.name);
                self.wiped.lock().remove(&file.name);
            }
        }
    }

    /// Rows are tracked by their load's tag, since compaction may move them to other files.
    async fn first_rows_indexed(&self) {
        let files = self.files_where(|_| true);
        let loads = files.iter().flat_map(|(_, file)| &file.loads);
        let tags: HashSet<_> = loads.map(|load| load.tag).chain([FORGOTTEN_TAG]).collect();
        let is_awaited = |file: &DataFile| {
            self.catalog.indexed(file).is_none()
                && !self.failed_files.is_permanent(&file.name, self.waits_out_faults)
                && file.loads.iter().any(|load| tags.contains(&load.tag))
        };
        while !self.files_where(is_awaited).is_empty() {
            self.progressed.notified().await;
        }
    }

    /// Some of this server's files, of each table as it was last seen.
    fn files_where(&self, holds: impl Fn(&DataFile) -> bool) -> Vec<(Arc<Table>, Arc<DataFile>)> {
        let mut found = Vec::new();
        for table in self.store.tables_last_seen() {
            let files = self.catalog.files_of(&table).filter(|file| holds(file));
            found.extend(files.map(|file| (table.clone(), file.clone())));
        }
        found
    }
}
