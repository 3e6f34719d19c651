//! The cache of segments: one for each stored file that overlaps this server's slots.
//!
//! A segment that is missing, damaged or of another version is rebuilt from the store. Files
//! appear by rename and never change, so servers can share the folder.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use dashmap::DashMap;
use futures::future::OptionFuture;
use futures::{StreamExt, TryStreamExt};
use parking_lot::Mutex;
use quadrat_core::{Error, Result};
use quadrat_store::{DataFile, GRACE, Store, Table};
use tempfile::NamedTempFile;
use tokio::sync::{OnceCell, Semaphore, watch};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use crate::cache::{self, segment_name};
use crate::index::{self, Placement, Segment};

/// How often to look for commits that other servers wrote. A query doesn't wait for this.
const FOLLOW_EVERY: Duration = Duration::from_secs(2);
const RETRY_AFTER: Duration = Duration::from_secs(60);
/// A build can take several hundred MB, so the bound is on the process, not the server.
const MAX_BUILDS: usize = 4;

static BUILDS: LazyLock<Semaphore> = LazyLock::new(|| {
    Semaphore::new(std::thread::available_parallelism().map_or(1, usize::from).min(MAX_BUILDS))
});

/// The table that a file belongs to, or will once its load commits.
#[derive(Clone)]
pub(crate) struct Owner {
    pub name: String,
    pub uuid: Uuid,
    pub placement: Placement,
}

impl Owner {
    fn of(table: &Table) -> Self {
        let name_at = |position: usize| table.schema.columns[position].name.clone();
        let (actor, time) = (name_at(table.schema.actor), table.schema.time.map(name_at));
        Self { name: table.name.clone(), uuid: table.uuid, placement: Placement { actor, time } }
    }
}

pub(crate) struct Catalog {
    store: Store,
    cache: PathBuf,
    folder: PathBuf,
    slots: Range<u32>,
    /// By the segment's file name.
    entries: DashMap<String, Arc<Entry>>,
    stopped: CancellationToken,
}

struct Entry {
    segment: OnceCell<Arc<Segment>>,
    /// In lower case.
    table_name: String,
    /// Until then it waits for its commit, however long that takes.
    committed: AtomicBool,
    /// When it was last part of a version that is, or may be, read.
    wanted: Mutex<Instant>,
}

impl Entry {
    fn want(&self) {
        *self.wanted.lock() = Instant::now();
        self.committed.store(true, Relaxed);
    }
}

impl Catalog {
    pub async fn open(
        store: Store,
        cache: PathBuf,
        slots: Range<u32>,
        stopped: CancellationToken,
    ) -> Result<Arc<Self>> {
        let folder = cache::folder(&cache, &slots);
        let catalog = Self { store, cache, folder, slots, entries: DashMap::new(), stopped };
        catalog.scratch()?;
        Ok(Arc::new(catalog))
    }

    pub fn slots(&self) -> Range<u32> {
        self.slots.clone()
    }

    /// The size of the segments of each table's latest version that this server has seen.
    pub fn rows_and_bytes(&self) -> (u64, u64) {
        let mut all = (0, 0);
        for table in self.store.tables_last_seen() {
            for segment in self.files_of(&table).filter_map(|file| self.indexed(&table, file)) {
                all = (all.0 + segment.rows() as u64, all.1 + segment.bytes() as u64);
            }
        }
        all
    }

    /// This server's share of a table.
    pub async fn segments(self: &Arc<Self>, table: &Table) -> Result<Vec<Arc<Segment>>> {
        let owner = Owner::of(table);
        let mut each = Vec::new();
        for file in self.files_of(table) {
            let entry = self.entry(&owner, file);
            entry.want();
            each.push(self.fill(entry, &owner, file, Some(&BUILDS)));
        }
        futures::stream::iter(each).buffered(MAX_BUILDS).try_collect().await
    }

    /// Indexes a file of a load.
    pub async fn segment(
        self: &Arc<Self>,
        owner: &Owner,
        file: &Arc<DataFile>,
    ) -> Result<Arc<Segment>> {
        self.fill(self.entry(owner, file), owner, file, Some(&BUILDS)).await
    }

    /// Indexes files that are to replace others, so that no query waits once they have. They are
    /// deleted from the store if that fails. The caller bounds how many run, since a load must not
    /// queue behind them.
    pub async fn index_ahead(self: &Arc<Self>, table: &Table, files: &[DataFile]) -> Result<()> {
        let owner = Owner::of(table);
        for file in files.iter().cloned().map(Arc::new) {
            if let Err(error) = self.fill(self.entry(&owner, &file), &owner, &file, None).await {
                self.store.discard(&table.name, files).await;
                return Err(error);
            }
        }
        Ok(())
    }

    /// A file's segment, if it is at hand.
    pub fn indexed(&self, table: &Table, file: &DataFile) -> Option<Arc<Segment>> {
        self.entries.get(&segment_name(table.uuid, file))?.segment.get().cloned()
    }

    /// Notes that these files have had their commit, so their segments stay only while wanted.
    pub fn want<'a>(&self, table: &Table, files: impl IntoIterator<Item = &'a DataFile>) {
        for file in files {
            if let Some(entry) = self.entries.get(&segment_name(table.uuid, file)) {
                entry.want();
            }
        }
    }

    async fn fill(
        self: &Arc<Self>,
        entry: Arc<Entry>,
        owner: &Owner,
        file: &Arc<DataFile>,
        turns: Option<&'static Semaphore>,
    ) -> Result<Arc<Segment>> {
        if let Some(segment) = entry.segment.get() {
            return Ok(segment.clone());
        }
        // In a task of its own, so that a query that gives up doesn't waste the build.
        let (catalog, owner, file) = (self.clone(), owner.clone(), file.clone());
        let build = async move {
            let open = || async {
                let _turn = OptionFuture::from(turns.map(Semaphore::acquire)).await;
                catalog.open_or_build(owner, &file).await
            };
            entry.segment.get_or_try_init(open).await.cloned()
        };
        tokio::spawn(build).await.map_err(crashed)?
    }

    fn entry(&self, owner: &Owner, file: &DataFile) -> Arc<Entry> {
        let name = segment_name(owner.uuid, file);
        if let Some(entry) = self.entries.get(&name) {
            return entry.clone();
        }
        let new = Entry {
            segment: OnceCell::new(),
            table_name: owner.name.to_ascii_lowercase(),
            committed: AtomicBool::new(false),
            wanted: Mutex::new(Instant::now()),
        };
        self.entries.entry(name).or_insert(Arc::new(new)).clone()
    }

    fn files_of<'a>(&'a self, table: &'a Table) -> impl Iterator<Item = &'a Arc<DataFile>> {
        let Range { start, end } = self.slots;
        table.files.iter().filter(move |file| file.slots.start < end && start < file.slots.end)
    }

    async fn open_or_build(&self, owner: Owner, file: &DataFile) -> Result<Arc<Segment>> {
        let name = segment_name(owner.uuid, file);
        let path = self.folder.join(&name);
        let cached = path.clone();
        match tokio::task::spawn_blocking(move || Segment::verify(&cached))
            .await
            .map_err(crashed)?
        {
            Ok(segment) => return Ok(Arc::new(segment)),
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => {}
            Err(error) => tracing::warn!("rebuilding {}: {error}", path.display()),
        }
        let (parquet, output) = (self.temporary_file(&name)?, self.temporary_file(&name)?);
        self.store.download(&owner.name, file, parquet.path()).await?;
        let all_ours = self.slots.start <= file.slots.start && file.slots.end <= self.slots.end;
        let (only_slots, stopped) = ((!all_ours).then(|| self.slots()), self.stopped.clone());
        let build = move || {
            let source = index::Source::open(parquet.reopen()?, stopped)?;
            index::build(source, &owner.placement, only_slots, output.as_file())?;
            Ok(Arc::new(Segment::map(&output.persist(path).map_err(|e| e.error)?)?))
        };
        let built: Result<_> = tokio::task::spawn_blocking(build).await.map_err(crashed)?;
        let context = format!("can't index {} into {}", file.name, self.folder.display());
        built.map_err(|error| error.context(context))
    }

    /// A folder for temporary files.
    pub fn scratch(&self) -> Result<&Path> {
        // The cache may be deleted at any time.
        std::fs::create_dir_all(&self.folder).map_err(|error| self.unwritable(error))?;
        Ok(&self.folder)
    }

    /// It is named after its segment, so that it goes with it if a crash leaves it behind.
    fn temporary_file(&self, segment_name: &str) -> Result<NamedTempFile> {
        NamedTempFile::with_prefix_in(segment_name, self.scratch()?)
            .map_err(|error| self.unwritable(error))
    }

    fn unwritable(&self, error: std::io::Error) -> Error {
        Error::from(error).context(format!("can't write to the cache {}", self.folder.display()))
    }

    /// Indexes new commits ahead of the queries that need them, and frees what is gone.
    pub async fn follow(self: Arc<Self>, ready: watch::Sender<bool>) {
        let mut failed_at = HashMap::new();
        let rounds = async {
            loop {
                match self.catch_up(&mut failed_at).await {
                    Ok(()) => _ = ready.send_if_modified(|ready| !std::mem::replace(ready, true)),
                    Err(error) => tracing::warn!("can't follow the store: {error}"),
                }
                tokio::time::sleep(FOLLOW_EVERY).await;
            }
        };
        self.stopped.run_until_cancelled(rounds).await;
    }

    /// A table that can't be indexed doesn't hold up the others: its own queries give the cause.
    async fn catch_up(self: &Arc<Self>, failed_at: &mut HashMap<String, Instant>) -> Result<()> {
        let (began, mut unreadable) = (Instant::now(), HashSet::new());
        failed_at.retain(|_, at| at.elapsed() < RETRY_AFTER);
        for name in self.store.folder_names().await? {
            let latest = self.want_versions_in_use(&name).await;
            if latest.is_err() {
                unreadable.insert(name.clone());
            }
            if failed_at.contains_key(&name) {
                continue;
            }
            let indexed = match latest {
                Ok(Some(table)) => {
                    let _lease = self.store.lease(&table);
                    self.segments(&table).await.map(drop)
                }
                other => other.map(drop),
            };
            if let Err(error) = indexed {
                tracing::warn!("can't index `{name}`: {error}");
                failed_at.insert(name, Instant::now());
            }
        }
        let is_unwanted = move |entry: &Entry| {
            entry.committed.load(Relaxed)
                && *entry.wanted.lock() + GRACE < began
                && !unreadable.contains(&entry.table_name)
        };
        let catalog = self.clone();
        tokio::task::spawn_blocking(move || catalog.free(is_unwanted)).await.map_err(crashed)
    }

    /// Gives the latest version.
    async fn want_versions_in_use(&self, name: &str) -> Result<Option<Arc<Table>>> {
        let latest = self.store.latest(name).await?;
        let want = |table: &Table| self.want(table, self.files_of(table).map(|file| &**file));
        latest.as_deref().into_iter().for_each(want);
        for version in self.store.versions_being_read(name).await? {
            want(&*self.store.at(name, version).await?);
        }
        Ok(latest)
    }

    /// A running scan keeps its segments mapped, so none is pulled from under it.
    fn free(&self, is_unwanted: impl Fn(&Entry) -> bool) {
        let unwanted = self.entries.iter().filter(|entry| is_unwanted(entry));
        for name in Vec::from_iter(unwanted.map(|entry| entry.key().clone())) {
            if self.entries.remove_if(&name, |_, entry| is_unwanted(entry)).is_some() {
                _ = std::fs::remove_file(self.folder.join(name));
            }
        }
    }

    /// Frees whatever was built from files that the store no longer has.
    pub async fn sweep(self: &Arc<Self>) -> Result<()> {
        // Noted before the store is listed: a file is there before anything is built from it.
        let names = Vec::from_iter(self.entries.iter().map(|entry| entry.key().clone()));
        let cache = self.cache.clone();
        let cached = tokio::task::spawn_blocking(move || cache::files(&cache));
        let cached = cached.await.map_err(crashed)??;
        let (stored, catalog) = (self.store.file_names().await?, self.clone());
        let free = move || {
            for name in names.iter().filter(|name| cache::is_orphan(name, &stored)) {
                catalog.entries.remove(name);
            }
            cache::delete_orphans(cached, &stored)
        };
        tokio::task::spawn_blocking(free).await.map_err(crashed)?
    }
}

fn crashed(cause: impl std::fmt::Display) -> Error {
    Error::Internal(format!("indexing stopped: {cause}"))
}
