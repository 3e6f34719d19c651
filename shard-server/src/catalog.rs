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
use futures::{StreamExt, TryStreamExt};
use quadrat_core::{Error, Result};
use quadrat_store::{DataFile, Store, Table};
use tempfile::NamedTempFile;
use tokio::sync::{OnceCell, Semaphore, watch};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use crate::index::{self, Placement, Segment};

/// How often to look for commits that other servers wrote. A query doesn't wait for this.
const FOLLOW_EVERY: Duration = Duration::from_secs(2);
const RETRY_AFTER: Duration = Duration::from_secs(60);
/// How long a file that no commit lists may still belong to a load in progress.
const STRAY_AFTER: Duration = Duration::from_secs(3600);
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

pub(crate) struct Catalog {
    store: Store,
    folder: PathBuf,
    slots: Range<u32>,
    /// By the segment's file name.
    entries: DashMap<String, Arc<Entry>>,
    stopped: CancellationToken,
}

struct Entry {
    segment: OnceCell<Arc<Segment>>,
    created: Instant,
    committed: AtomicBool,
}

impl Catalog {
    pub async fn open(store: Store, cache: &Path, slots: Range<u32>) -> Result<Arc<Self>> {
        let folder = cache.join(format!("slots-{}-{}", slots.start, slots.end));
        let (entries, stopped) = (DashMap::new(), CancellationToken::new());
        let catalog = Self { store, folder, slots, entries, stopped };
        tokio::fs::create_dir_all(&catalog.folder).await.map_err(|e| catalog.unwritable(e))?;
        Ok(Arc::new(catalog))
    }

    pub fn slots(&self) -> Range<u32> {
        self.slots.clone()
    }

    pub fn stop(&self) {
        self.stopped.cancel();
    }

    /// The size of the segments that commits list.
    pub fn rows_and_bytes(&self) -> (u64, u64) {
        let committed = self.entries.iter().filter(|entry| entry.committed.load(Relaxed));
        committed
            .filter_map(|entry| entry.segment.get().map(|s| (s.rows() as u64, s.bytes() as u64)))
            .fold((0, 0), |all, one| (all.0 + one.0, all.1 + one.1))
    }

    /// This server's share of a table.
    pub async fn segments(self: &Arc<Self>, table: &Table) -> Result<Vec<Arc<Segment>>> {
        let name_at = |position: usize| table.schema.columns[position].name.clone();
        let (actor, time) = (name_at(table.schema.actor), table.schema.time.map(name_at));
        let placement = Placement { actor, time };
        let owner = Owner { name: table.name.clone(), uuid: table.uuid, placement };
        let mut each = Vec::new();
        for file in self.files_of(table) {
            self.entry(&segment_name(table.uuid, file)).committed.store(true, Relaxed);
            each.push(self.segment(&owner, file));
        }
        futures::stream::iter(each).buffered(MAX_BUILDS).try_collect().await
    }

    pub async fn segment(
        self: &Arc<Self>,
        owner: &Owner,
        file: &Arc<DataFile>,
    ) -> Result<Arc<Segment>> {
        let name = segment_name(owner.uuid, file);
        let entry = self.entry(&name);
        if let Some(segment) = entry.segment.get() {
            return Ok(segment.clone());
        }
        // In a task of its own, so that a query that gives up doesn't waste the build.
        let (catalog, owner, file) = (self.clone(), owner.clone(), file.clone());
        let build = async move {
            let path = catalog.folder.join(name);
            let open = || catalog.open_or_build(owner, &file, path);
            entry.segment.get_or_try_init(open).await.cloned()
        };
        tokio::spawn(build).await.map_err(crashed)?
    }

    fn entry(&self, name: &str) -> Arc<Entry> {
        if let Some(entry) = self.entries.get(name) {
            return entry.clone();
        }
        let (segment, committed) = (OnceCell::new(), AtomicBool::new(false));
        let new = Entry { segment, created: Instant::now(), committed };
        self.entries.entry(name.to_owned()).or_insert(Arc::new(new)).clone()
    }

    fn files_of<'a>(&'a self, table: &'a Table) -> impl Iterator<Item = &'a Arc<DataFile>> {
        let Range { start, end } = self.slots;
        table.files.iter().filter(move |file| file.slots.start < end && start < file.slots.end)
    }

    async fn open_or_build(
        &self,
        owner: Owner,
        file: &DataFile,
        path: PathBuf,
    ) -> Result<Arc<Segment>> {
        let _permit = BUILDS.acquire().await.map_err(crashed)?;
        let cached = path.clone();
        match tokio::task::spawn_blocking(move || Segment::verify(&cached))
            .await
            .map_err(crashed)?
        {
            Ok(segment) => return Ok(Arc::new(segment)),
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => {}
            Err(error) => tracing::warn!("rebuilding {}: {error}", path.display()),
        }
        let (parquet, output) = (self.temporary_file()?, self.temporary_file()?);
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

    fn temporary_file(&self) -> Result<NamedTempFile> {
        // The cache may be deleted at any time.
        std::fs::create_dir_all(&self.folder)
            .and_then(|()| NamedTempFile::new_in(&self.folder))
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
        // Noted first, so that a commit during this round can't be taken for a removal.
        let committed = self.entries.iter().filter(|entry| entry.committed.load(Relaxed));
        let committed: HashSet<String> = committed.map(|entry| entry.key().clone()).collect();
        let mut live = HashSet::new();
        failed_at.retain(|_, at| at.elapsed() < RETRY_AFTER);
        for name in self.store.table_names().await? {
            if !failed_at.contains_key(&name)
                && let Err(error) = self.catch_up_on(&name, &mut live).await
            {
                tracing::warn!("can't index `{name}`: {error}");
                failed_at.insert(name, Instant::now());
            }
        }
        if failed_at.is_empty() {
            let catalog = self.clone();
            let free = move || catalog.free_all_but(&live, &committed);
            tokio::task::spawn_blocking(free).await.map_err(crashed)?;
        }
        Ok(())
    }

    async fn catch_up_on(self: &Arc<Self>, name: &str, live: &mut HashSet<String>) -> Result<()> {
        if let Some(table) = self.store.latest(name).await? {
            live.extend(self.files_of(&table).map(|file| segment_name(table.uuid, file)));
            self.segments(&table).await?;
        }
        Ok(())
    }

    /// A running query keeps its segments mapped, so none is pulled from under it.
    fn free_all_but(&self, live: &HashSet<String>, once_live: &HashSet<String>) {
        self.entries.retain(|name, entry| {
            live.contains(name)
                || (!once_live.contains(name) && entry.created.elapsed() < STRAY_AFTER)
        });
        for file in std::fs::read_dir(&self.folder).into_iter().flatten().flatten() {
            let name = file.file_name().to_string_lossy().into_owned();
            let age = || file.metadata().ok()?.modified().ok()?.elapsed().ok();
            if !self.entries.contains_key(&name)
                && (once_live.contains(&name) || age().is_some_and(|age| age > STRAY_AFTER))
            {
                _ = std::fs::remove_file(file.path());
            }
        }
    }
}

fn segment_name(table: Uuid, file: &DataFile) -> String {
    format!("{table}-{}.segment", file.name)
}

fn crashed(cause: impl std::fmt::Display) -> Error {
    Error::Internal(format!("indexing stopped: {cause}"))
}
