//! Getting a stored file's segment: from the cache folder, or else by building it there.
//!
//! A segment that is missing, damaged or of another version is rebuilt from the store. Files
//! appear by rename and never change, so servers can share the folder.

mod dictionary;
mod gathered;
mod gathering;
mod in_hand;
mod row_index;
mod segment;
mod sorter;
mod source;
mod times;

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use quadrat_core::{Error, Result};
use quadrat_service::resources::{Reservation, Resources};
use quadrat_store::{DataFile, Store, Table, blocking, create_private_folder};
use tempfile::NamedTempFile;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

pub(crate) use self::in_hand::InHand;
use self::source::ColumnSource;
use crate::cache::{self, segment_name};
use crate::index::Segment;

/// A build can take several hundred MB, so the bound is on the process, not the server.
pub(crate) const MAX_BUILDS: usize = 4;
pub(crate) const SMALL_FILE_ROWS: u64 = 1 << 16;
const SMALL_FILE_BYTES: u64 = 4 << 20;
/// The store may fail for a moment, and the cache folder may be deleted under a build.
const MAX_ATTEMPTS: u32 = 3;
const ATTEMPT_PAUSE: Duration = Duration::from_millis(50);
const MAX_WAIT_FOR_MEMORY: Duration = Duration::from_secs(5);

/// Small files have permits of their own, so that a stream never waits behind a bulk load.
static SMALL_BUILDS: LazyLock<Semaphore> = LazyLock::new(build_permits);
static LARGE_BUILDS: LazyLock<Semaphore> = LazyLock::new(build_permits);

fn build_permits() -> Semaphore {
    Semaphore::new(std::thread::available_parallelism().map_or(1, usize::from).min(MAX_BUILDS))
}

pub(crate) fn is_small(file: &DataFile) -> bool {
    file.rows < SMALL_FILE_ROWS && file.bytes < SMALL_FILE_BYTES
}

/// Whether a build waits for a permit.
#[derive(Clone, Copy)]
pub(crate) enum Queue {
    Join,
    Skip,
}

/// The table that a file belongs to, or will once its load commits.
#[derive(Clone)]
pub(crate) struct Owner {
    pub name: String,
    pub uuid: Uuid,
    /// The columns that decide a row's slot.
    pub actor: String,
    pub time: Option<String>,
}

impl Owner {
    pub fn of(table: &Table) -> Self {
        let name_at = |position: usize| table.schema.columns[position].name.clone();
        let (actor, time) = (name_at(table.schema.actor), table.schema.time.map(name_at));
        Self { name: table.name.clone(), uuid: table.uuid, actor, time }
    }
}

pub(crate) struct Builder {
    store: Store,
    pub cache: PathBuf,
    /// The folder within the cache for this server's slots.
    folder: PathBuf,
    pub slots: Range<u32>,
    pub resources: Resources,
    stopped: CancellationToken,
}

impl Builder {
    pub fn new(
        store: Store,
        cache: PathBuf,
        slots: Range<u32>,
        resources: Resources,
        stopped: CancellationToken,
    ) -> Result<Self> {
        let folder = cache::folder(&cache, &slots);
        let builder = Self { store, cache, folder, slots, resources, stopped };
        builder.scratch()?;
        Ok(builder)
    }

    pub fn path(&self, owner: &Owner, file: &DataFile) -> PathBuf {
        self.folder.join(segment_name(owner.uuid, file))
    }

    /// A folder for temporary files.
    pub fn scratch(&self) -> Result<&Path> {
        // The cache may be deleted at any time.
        create_private_folder(&self.folder).map_err(|error| self.unwritable(error))?;
        Ok(&self.folder)
    }

    pub async fn open_or_build(
        &self,
        owner: &Owner,
        file: &DataFile,
        queue: Queue,
        mut in_hand: Option<InHand>,
    ) -> Result<Arc<Segment>> {
        let _permit = match queue {
            Queue::Join if is_small(file) => SMALL_BUILDS.acquire().await.ok(),
            Queue::Join => LARGE_BUILDS.acquire().await.ok(),
            Queue::Skip => None,
        };
        let path = self.path(owner, file);
        let verified = tokio::task::spawn_blocking(move || Segment::verify(&path));
        match verified.await.map_err(crashed)? {
            Ok(segment) => return Ok(Arc::new(segment)),
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => {}
            Err(error) => {
                tracing::warn!("rebuilding {}: {error}", self.path(owner, file).display());
            }
        }
        for attempt in 1..MAX_ATTEMPTS {
            match self.build(owner, file, in_hand.take()).await {
                Err(Error::Unavailable(_)) if !self.stopped.is_cancelled() => {
                    tokio::time::sleep(ATTEMPT_PAUSE * attempt).await;
                }
                outcome => return outcome,
            }
        }
        self.build(owner, file, None).await
    }

    async fn build(
        &self,
        owner: &Owner,
        file: &DataFile,
        in_hand: Option<InHand>,
    ) -> Result<Arc<Segment>> {
        let name = segment_name(owner.uuid, file);
        let (mut parquet, output) = (None, self.temporary_file(&name)?);
        if !in_hand.as_ref().is_some_and(InHand::is_whole) {
            let copy = parquet.insert(self.temporary_file(&name)?);
            self.store.download(&owner.name, file, copy.path()).await?;
        }
        let all_ours = self.slots.start <= file.slots.start && file.slots.end <= self.slots.end;
        let (only_slots, stopped) = ((!all_ours).then(|| self.slots.clone()), self.stopped.clone());
        let (owner, path) = (owner.clone(), self.path(owner, file));
        let context = format!("can't index {} into {}", file.name, self.folder.display());
        let copy = parquet.as_ref().map(NamedTempFile::reopen).transpose()?;
        let columns = blocking(move || ColumnSource::new(copy, in_hand, stopped)).await;
        let columns = columns.map_err(|error| error.context(&context))?;
        let mut portion = self.resources.indexing.portion();
        if !is_small(file) {
            portion.wait_for_turn(columns.bytes_to_index()).await;
        }
        take_anyway(&portion.memory, columns.bytes_to_index()).await;
        if !is_small(file) {
            // Queries can't grow meanwhile, so those that hold the room soon end.
            _ = tokio::time::timeout(MAX_WAIT_FOR_MEMORY, portion.memory.until_within_budget())
                .await;
        }
        let build = move || {
            let _held_until_it_ends = (portion, parquet);
            segment::build(columns, &owner, only_slots, output.as_file())?;
            Ok(Arc::new(Segment::map(&output.persist(&path).map_err(|e| e.error)?, &path)?))
        };
        let built: Result<_> = tokio::task::spawn_blocking(build).await.map_err(crashed)?;
        built.map_err(|error| error.context(context))
    }

    /// It is named after its segment, so that it goes with it if a crash leaves it behind.
    fn temporary_file(&self, segment_name: &str) -> Result<NamedTempFile> {
        NamedTempFile::with_prefix_in(segment_name, self.scratch()?)
            .map_err(|error| self.unwritable(error))
    }

    fn unwritable(&self, error: std::io::Error) -> Error {
        Error::from(error).context(format!("can't write to the cache {}", self.folder.display()))
    }
}

/// Takes memory for work that can't be refused, since queries need its outcome. It waits a while for
/// room, and then overdraws the budget, so that new queries are refused in its place.
pub(crate) async fn take_anyway(memory: &Reservation, bytes: usize) {
    if tokio::time::timeout(MAX_WAIT_FOR_MEMORY, memory.grow_when_free(bytes)).await.is_err() {
        memory.set_for_load(bytes);
    }
}

pub(crate) fn crashed(cause: impl std::fmt::Display) -> Error {
    Error::Internal(format!("indexing stopped: {cause}"))
}
