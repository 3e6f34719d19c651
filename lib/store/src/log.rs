//! One table name's numbered log: reading it, and adding to it.
//!
//! Entries never change, so snapshots can be cached, and staying current only takes a look past the
//! last entry read. Whatever is below the [floor](crate::floor) counts for nothing.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use bytes::Bytes;
use futures::future::try_join_all;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, future, stream};
use object_store::path::Path;
use parking_lot::Mutex;
use quadrat_core::{Error, Result};
use uuid::Uuid;

use crate::checkpoints::{CHECKPOINT_EVERY, checkpoint_interval};
use crate::floor::Floor;
use crate::format::{Change, Commit, damaged, seal, unseal};
use crate::lease::GivingWay;
use crate::news::News;
use crate::objects::{Folder, Objects, numbered};
use crate::table::Snapshot;
use crate::trim::Trimming;

const CACHED_SNAPSHOTS: usize = 64;
/// Of the snapshots before so many latest, one is kept for each [`CHECKPOINT_EVERY`] versions: a
/// long query under a stream asks for its version again after thousands of commits.
const RECENT_SNAPSHOTS: usize = 32;
pub const CONCURRENT_READS: usize = 16;
/// How far ahead to look for entries. Two at once take no longer than one, and tell a lost entry
/// from the end of the log.
const NEAR: [u64; 2] = [1, 2];
/// For a server that has fallen behind.
const FAR: [u64; 5] = [1, 2, 8, 64, 512];
/// A server that is behind by more checkpoints than this reads one, and not each entry.
const MAX_REPLAYED_CHECKPOINTS: u64 = 10;
/// How often a commit may lose its version to another server's.
const MAX_LOSSES: usize = 1000;
/// How often an entry is put while the store neither takes it nor has another.
pub const MAX_PUTS: u32 = 6;
/// It doubles each time: S3 refuses a put for as long as another to the same key is under way.
const PUT_PAUSE: Duration = Duration::from_millis(20);

pub struct Log {
    pub objects: Objects,
    pub folder: Folder,
    news: Arc<News>,
    snapshots: Mutex<BTreeMap<u64, Arc<Snapshot>>>,
    /// Held to catch up, so that many readers read each entry once.
    reading: tokio::sync::Mutex<()>,
    /// Held to commit, so that a server never races itself.
    committing: tokio::sync::Mutex<()>,
    /// When clean-up first saw some recent versions.
    pub sightings: Mutex<BTreeMap<u64, Instant>>,
    pub floor: Mutex<Floor>,
    pub trimming: tokio::sync::Mutex<Trimming>,
    pub giving_way: tokio::sync::Mutex<GivingWay>,
}

impl Log {
    pub fn new(objects: Objects, folder: Folder, news: Arc<News>) -> Self {
        let (snapshots, reading, committing, sightings, floor, trimming, giving_way) =
            Default::default();
        Self {
            objects,
            folder,
            news,
            snapshots,
            reading,
            committing,
            sightings,
            floor,
            trimming,
            giving_way,
        }
    }

    /// A snapshot with every commit that was acknowledged before the call.
    pub async fn latest(&self) -> Result<Arc<Snapshot>> {
        loop {
            let floor = self.floor();
            let outcome = self.with_floor(self.read_to_end()).await?;
            if matches!(outcome, Err(Error::Damaged(_))) {
                self.read_floors().await?;
            }
            match outcome {
                Ok(head) if head.version >= self.floor() => return Ok(head),
                Ok(_) | Err(Error::Damaged(_)) if self.floor() > floor => {}
                Ok(_) => return Err(self.missing(floor)),
                Err(error) => return Err(error),
            }
        }
    }

    async fn read_to_end(&self) -> Result<Arc<Snapshot>> {
        let mut later = None;
        if let Some(head) = self.cached(u64::MAX) {
            later = self.later_version(head.version, &NEAR).await?;
            if later.is_none() {
                return Ok(head);
            }
        }
        let _reading = self.reading.lock().await;
        let Some(mut head) = self.cached(u64::MAX) else {
            let base = self.checkpoint(u64::MAX).await?;
            let listed = self.objects.versions(self.folder.log(), base.version).await?;
            let last = listed.last().copied().unwrap_or(base.version);
            return self.replay(base, last).await;
        };
        let (mut last, mut steps) = (head.version.max(later.unwrap_or(0)), &NEAR[..]);
        while let Some(later) = self.later_version(last, steps).await? {
            (last, steps) = (later, &FAR);
        }
        if last - head.version > MAX_REPLAYED_CHECKPOINTS * checkpoint_interval(&head) {
            head = self.nearer(head, last).await;
        }
        self.replay(head, last).await
    }

    /// A checkpoint between `base` and `version`, if one can be read, or else `base`.
    async fn nearer(&self, base: Arc<Snapshot>, version: u64) -> Arc<Snapshot> {
        let stored = self.checkpoint(version).await.ok();
        stored.filter(|stored| stored.version > base.version).unwrap_or(base)
    }

    /// The snapshot at `version`, if the log has come that far.
    pub async fn at(&self, version: u64) -> Result<Option<Arc<Snapshot>>> {
        // A shard is mostly asked for the next version or so, and need not look for the end.
        if let Some(head) = self.cached(u64::MAX)
            && (1..=CONCURRENT_READS as u64).contains(&version.saturating_sub(head.version))
        {
            let _reading = self.reading.lock().await;
            let base = self.cached(version).unwrap_or(head);
            match self.replay(base, version).await {
                // The log may just not have come that far, or be trimmed.
                Err(Error::Damaged(_)) => {}
                replayed => return replayed.map(Some),
            }
        }
        let reached = self.cached(u64::MAX).is_some_and(|head| head.version >= version);
        if !reached && self.latest().await?.version < version {
            return Ok(None);
        }
        let base = match self.cached(version) {
            Some(base) if version - base.version <= CHECKPOINT_EVERY => base,
            Some(base) => self.nearer(base, version).await,
            None => self.checkpoint(version).await?,
        };
        let first = base.version + 1;
        match self.replay(base, version).await {
            Err(Error::Damaged(_)) if self.read_unless_trimmed(first).await?.is_none() => {
                Err(self.trimmed())
            }
            replayed => replayed.map(Some),
        }
    }

    /// The entries from `version` down to the floor.
    pub fn back_from(&self, version: u64) -> BoxStream<'_, Result<Commit>> {
        let read = |version| self.read_unless_trimmed(version);
        let entries = stream::iter((self.floor().max(1)..=version).rev().map(read));
        let entries = entries.buffered(CONCURRENT_READS).map(Result::transpose);
        entries.take_while(|entry| future::ready(entry.is_some())).filter_map(future::ready).boxed()
    }

    /// An entry that must exist, unless it is below the floor.
    pub async fn read_unless_trimmed(&self, version: u64) -> Result<Option<Commit>> {
        let entry = self.with_floor(self.read(version)).await??;
        if entry.is_none() {
            self.read_floors().await?;
        }
        match entry {
            _ if version < self.floor() => Ok(None),
            None => Err(self.missing(version)),
            found => Ok(found),
        }
    }

    /// An entry that must exist.
    pub async fn entry_at(&self, version: u64) -> Result<Commit> {
        self.read(version).await?.ok_or_else(|| self.missing(version))
    }

    /// Commits the changes that `prepare` makes for the latest snapshot, and gives the snapshot
    /// after them. If another server takes the version, `prepare` is asked again. No changes make
    /// no commit.
    pub async fn commit(
        &self,
        prepare: impl FnMut(&Snapshot) -> Result<Vec<Change>>,
    ) -> Result<Arc<Snapshot>> {
        self.give_way().await;
        self.commit_at_once(prepare).await
    }

    /// The same, for work that may have asked the others to pause.
    pub async fn commit_at_once(
        &self,
        mut prepare: impl FnMut(&Snapshot) -> Result<Vec<Change>>,
    ) -> Result<Arc<Snapshot>> {
        let committing = self.committing.lock().await;
        for _ in 0..MAX_LOSSES {
            let base = self.latest().await?;
            let changes = prepare(&base)?;
            if changes.is_empty() {
                return Ok(base);
            }
            if let Some(next) = self.try_commit(&base, changes).await? {
                drop(committing);
                if next.version % checkpoint_interval(&next) == 0
                    && let Err(error) = self.write_checkpoint(next.clone()).await
                {
                    tracing::warn!(%error, "a checkpoint was not written");
                }
                return Ok(next);
            }
        }
        Err(Error::Unavailable(format!(
            "other servers committed first {MAX_LOSSES} times, so nothing changed; try again"
        )))
    }

    /// `None` if another commit took the version.
    async fn try_commit(
        &self,
        base: &Snapshot,
        changes: Vec<Change>,
    ) -> Result<Option<Arc<Snapshot>>> {
        // The cache would hide a log that was deleted under a running server.
        if base.version > 0 && !self.exists(base.version).await? {
            self.read_floors().await?;
            let is_trimmed = base.version < self.floor();
            return if is_trimmed { Ok(None) } else { Err(self.missing(base.version)) };
        }
        let (version, uuid) = (base.version + 1, Uuid::new_v4());
        let commit =
            Commit { version, uuid, parent: base.commit, committed_micros: now_micros(), changes };
        let bytes = Bytes::from(seal(&commit, &commit.changes)?);
        let mut next = base.clone();
        next.advance(commit)
            .map_err(|problem| Error::Internal(format!("a commit was refused: {problem}")))?;
        let rows = |snapshot: &Snapshot| snapshot.table.as_ref().map_or(0, |table| table.rows());
        let frees_room = rows(&next) < rows(base);
        let won = match self.put(version, uuid, bytes.clone()).await {
            Err(Error::Exhausted(_)) if frees_room && self.objects.room.spend_reserve() => {
                self.put(version, uuid, bytes).await?
            }
            won => won?,
        };
        // Below the floor, the put may have made a deleted entry again. And if another's entry was
        // read there, this one may have landed first.
        self.read_floors().await.map_err(unknown_outcome)?;
        if version < self.floor() {
            return Err(unknown_outcome("the server stalled, and the log was trimmed meanwhile"));
        }
        self.news.note(self.folder.name(), version);
        Ok(won.then(|| self.remember(next)))
    }

    /// Whether the entry at `version` is this one. No error from the put is believed: "exists" may
    /// answer the client's own retry, and a timeout may follow a write.
    async fn put(&self, version: u64, uuid: Uuid, bytes: Bytes) -> Result<bool> {
        let path = self.entry(version);
        let mut puts = 0;
        loop {
            let Err(error) = self.objects.create(&path, bytes.clone()).await else {
                return Ok(true);
            };
            puts += 1;
            match self.read(version).await {
                Ok(Some(stored)) => return Ok(stored.uuid == uuid),
                Ok(None) if matches!(error, Error::Exhausted(_)) => return Err(error),
                Ok(None) if puts < MAX_PUTS => {
                    tokio::time::sleep(PUT_PAUSE * (1 << (puts - 1))).await
                }
                Err(unreadable @ (Error::Damaged(_) | Error::Conflict(_))) => {
                    return Err(unreadable);
                }
                // A put that seemed to fail may yet land.
                Ok(None) | Err(_) => return Err(unknown_outcome(error)),
            }
        }
    }

    /// The last version that exists of those so many `steps` after `version`.
    async fn later_version(&self, version: u64, steps: &[u64]) -> Result<Option<u64>> {
        let versions = steps.iter().map(|step| version.saturating_add(*step));
        let found = try_join_all(versions.clone().map(|later| self.exists(later))).await?;
        Ok(versions.zip(found).filter_map(|(later, exists)| exists.then_some(later)).next_back())
    }

    /// Applies the entries after `base` up to `last`, all of which must exist.
    async fn replay(&self, base: Arc<Snapshot>, last: u64) -> Result<Arc<Snapshot>> {
        if base.version == last {
            return Ok(self.remember(base));
        }
        let reads = (base.version + 1..=last).map(|version| self.entry_at(version));
        let mut commits = stream::iter(reads).buffered(CONCURRENT_READS).boxed();
        let mut snapshot = Arc::unwrap_or_clone(base);
        while let Some(commit) = commits.try_next().await? {
            let place = self.objects.place(&self.entry(snapshot.version + 1));
            snapshot.advance(commit).map_err(|problem| damaged(&place, problem))?;
        }
        Ok(self.remember(snapshot))
    }

    /// The latest cached snapshot up to `version`.
    pub fn cached(&self, version: u64) -> Option<Arc<Snapshot>> {
        let snapshots = self.snapshots.lock();
        let (_, snapshot) = snapshots.range(..=version).next_back()?;
        Some(snapshot.clone())
    }

    fn remember(&self, snapshot: impl Into<Arc<Snapshot>>) -> Arc<Snapshot> {
        let snapshot = snapshot.into();
        self.raise_known_floor(snapshot.floor);
        let mut snapshots = self.snapshots.lock();
        if snapshots.last_key_value().is_some_and(|(head, _)| *head < snapshot.version) {
            self.news.note(self.folder.name(), snapshot.version);
        }
        if snapshot.version >= self.floor().max(1) {
            snapshots.insert(snapshot.version, snapshot.clone());
        }
        if snapshots.len() > CACHED_SNAPSHOTS {
            let older: Vec<_> = snapshots.keys().copied().rev().skip(RECENT_SNAPSHOTS).collect();
            let is_close = |pair: &&[u64]| pair[0] / CHECKPOINT_EVERY == pair[1] / CHECKPOINT_EVERY;
            match older.windows(2).find(is_close) {
                Some(pair) => _ = snapshots.remove(&pair[0]),
                None => _ = snapshots.pop_first(),
            }
        }
        snapshot
    }

    pub fn forget_snapshots_below(&self, floor: u64) {
        self.snapshots.lock().retain(|version, _| *version >= floor);
    }

    pub fn trimmed(&self) -> Error {
        let name = self.folder.name();
        Error::Unavailable(format!("the log of `{name}` no longer has that version; try again"))
    }

    pub fn entry(&self, version: u64) -> Path {
        numbered(self.folder.log(), version)
    }

    async fn exists(&self, version: u64) -> Result<bool> {
        Ok(self.objects.size(&self.entry(version)).await?.is_some())
    }

    async fn read(&self, version: u64) -> Result<Option<Commit>> {
        let path = self.entry(version);
        let bytes = self.objects.read(&path).await?;
        bytes.map(|bytes| unseal(&bytes, &self.objects.place(&path))).transpose()
    }

    fn missing(&self, version: u64) -> Error {
        damaged(&self.objects.place(&self.entry(version)), "it is missing")
    }
}

fn unknown_outcome(cause: impl std::fmt::Display) -> Error {
    Error::Unavailable(format!(
        "the outcome of the commit is unknown ({cause}); a retry with the same load id is safe, \
         unless it replaces rows that came since"
    ))
}

pub fn now_micros() -> i64 {
    let elapsed = SystemTime::now().duration_since(UNIX_EPOCH);
    elapsed.unwrap_or_default().as_micros() as i64
}

pub fn micros_ago(age: Duration) -> i64 {
    now_micros().saturating_sub(age.as_micros().try_into().unwrap_or(i64::MAX))
}
