//! How long-running work tells clean-up, on any server, what it still needs.
//!
//! Clean-up leaves alone whatever happened in the last [`GRACE`], so quick work says nothing.
//! Work that goes on writes an empty file, and renews it until it ends. If its server dies, the
//! lease lapses, and clean-up deletes it.

use std::ops::Range;
use std::time::{Duration, Instant};

use object_store::path::Path;
use object_store::{ObjectMeta, ObjectStoreExt, PutPayload};
use quadrat_core::Result;
use tokio::sync::oneshot;
use uuid::Uuid;

use crate::log::{Log, micros_ago, now_micros};
use crate::objects::{Folder, Objects, start_version};
use crate::{DataFile, Store, Table};

/// By this time after it began, work has ended or has its lease in the store.
pub const GRACE: Duration = Duration::from_secs(5);
const WRITE_AFTER: Duration = Duration::from_secs(1);
const RENEW_EVERY: Duration = Duration::from_secs(5);
const LAPSE_AFTER: Duration = Duration::from_secs(60);
/// A claim only saves work, so a dead server's may be passed over early.
const CLAIM_LAPSES_AFTER: Duration = Duration::from_secs(15);

const LOOK_FOR_PAUSE_EVERY: Duration = Duration::from_secs(1);
const PAUSE_TICK: Duration = Duration::from_millis(50);
/// The longest that one pause holds a writer up.
pub const MAX_PAUSE: Duration = Duration::from_secs(5);

const PAUSING: &str = "pausing";
const READING: &str = "reading";
const WRITING: &str = "writing";

/// Ends when it is dropped.
#[must_use]
pub struct Lease {
    _held: Option<oneshot::Sender<()>>,
}

/// The leases on one table name.
#[derive(Default)]
pub struct Leases {
    /// The versions being read.
    pub reading: Vec<u64>,
    /// The versions at which the writers began.
    pub writing: Vec<u64>,
    /// Those renewed so lately that they count as claims.
    fresh: Vec<Path>,
    pauses: Vec<Path>,
}

impl Leases {
    /// Whether a writer that is still at work could be the one that began this file.
    pub fn may_commit(&self, file: &DataFile) -> bool {
        self.writing.iter().any(|began| Some(*began) <= start_version(&file.name))
    }
}

impl Store {
    /// Keeps the files of this version of a table, which must have been the latest just now.
    pub fn lease(&self, table: &Table) -> Lease {
        self.take_lease(&table.name, table.version, READING)
    }

    /// Keeps the fence from passing the files that are begun at `version`, and so their commit.
    pub fn lease_for_writing(&self, name: &str, version: u64) -> Lease {
        self.take_lease(name, version, WRITING)
    }

    /// A lease for writing that also tells other servers to leave the merging of these slots'
    /// files to this one. `None` if another has said so, or says so at the same moment.
    pub async fn claim(&self, table: &Table, slots: &Range<u32>) -> Result<Option<Lease>> {
        let folder = Folder::of(&table.name)?;
        let kind = format!("{}-{}.{WRITING}", slots.start, slots.end);
        let path = new_lease(&folder, table.version, &kind);
        let is_rival =
            |other: &Path| *other != path && other.as_ref().ends_with(&format!(".{kind}"));
        if self.leases_on(&table.name).await?.fresh.iter().any(is_rival) {
            return Ok(None);
        }
        let lease = self.take_lease_now(path.clone()).await?;
        let is_contested = self.leases_on(&table.name).await?.fresh.iter().any(is_rival);
        Ok((!is_contested).then_some(lease))
    }

    /// Asks the table's writers, on every server, to commit nothing for a moment.
    pub(crate) async fn pause_commits(&self, table: &Table) -> Result<Lease> {
        self.take_lease_now(new_lease(&Folder::of(&table.name)?, table.version, PAUSING)).await
    }

    async fn take_lease_now(&self, path: Path) -> Result<Lease> {
        write(&self.objects, &path).await?;
        let (held, ended) = oneshot::channel();
        tokio::spawn(renew(self.objects.clone(), path, ended));
        Ok(Lease { _held: Some(held) })
    }

    fn take_lease(&self, name: &str, version: u64, kind: &'static str) -> Lease {
        let Ok(folder) = Folder::of(name) else { return Lease { _held: None } };
        let (held, mut ended) = oneshot::channel();
        let objects = self.objects.clone();
        tokio::spawn(async move {
            if tokio::time::timeout(WRITE_AFTER, &mut ended).await.is_err() {
                let path = new_lease(&folder, version, kind);
                write(&objects, &path).await.unwrap_or_else(|error| tracing::warn!("{error}"));
                renew(objects, path, ended).await;
            }
        });
        Lease { _held: Some(held) }
    }

    pub async fn leases_on(&self, name: &str) -> Result<Leases> {
        leases_in(&self.objects, &Folder::of(name)?).await
    }

    /// Deletes the leases of servers that have died. A lease's date proves nothing, since a clock
    /// may have jumped either way, so one that is far off is watched for a renewal first.
    pub(crate) async fn end_lapsed_leases(&self, folder: &Folder) -> Result<()> {
        let mut suspects = self.objects.list(&folder.leases()).await?;
        suspects.retain(|lease| {
            let off_micros = now_micros().abs_diff(lease.last_modified.timestamp_micros());
            Duration::from_micros(off_micros) > LAPSE_AFTER
        });
        if suspects.is_empty() {
            return Ok(());
        }
        tokio::time::sleep(2 * RENEW_EVERY).await;
        self.end_leases(folder, |lease| suspects.contains(lease)).await
    }

    pub(crate) async fn end_leases(
        &self,
        folder: &Folder,
        is_dead: impl Fn(&ObjectMeta) -> bool,
    ) -> Result<()> {
        for lease in self.objects.list(&folder.leases()).await? {
            if is_dead(&lease) && lease.location.filename().and_then(start_version).is_some() {
                self.objects.discard(&lease.location).await;
            }
        }
        Ok(())
    }
}

pub async fn leases_in(objects: &Objects, folder: &Folder) -> Result<Leases> {
    let mut leases = Leases::default();
    let listed = objects.list(&folder.leases()).await?;
    for ObjectMeta { location, last_modified, .. } in listed {
        let Some(version) = location.filename().and_then(start_version) else { continue };
        if last_modified.timestamp_micros() >= micros_ago(CLAIM_LAPSES_AFTER) {
            leases.fresh.push(location.clone());
        }
        match location.extension() {
            Some(READING) => leases.reading.push(version),
            Some(PAUSING) => leases.pauses.push(location),
            _ => leases.writing.push(version),
        }
    }
    Ok(leases)
}

/// What a writer knows of the pauses that others ask for.
#[derive(Default)]
pub struct GivingWay {
    last_look: Option<Instant>,
    /// Those that have had their time. Their server may have died.
    outlasted: Vec<Path>,
}

impl Log {
    /// Waits while a pause is asked for.
    pub async fn give_way(&self) {
        let (mut known, began) = (self.giving_way.lock().await, Instant::now());
        if known.last_look.is_some_and(|it| it.elapsed() < LOOK_FOR_PAUSE_EVERY) {
            return;
        }
        while let Ok(Leases { pauses, .. }) = leases_in(&self.objects, &self.folder).await {
            if began.elapsed() > MAX_PAUSE || pauses.iter().all(|it| known.outlasted.contains(it)) {
                known.outlasted = pauses;
                break;
            }
            tokio::time::sleep(PAUSE_TICK).await;
        }
        known.last_look = Some(Instant::now());
    }
}

fn new_lease(folder: &Folder, version: u64, kind: &str) -> Path {
    folder.leases().join(format!("{version:020}-{}.{kind}", Uuid::new_v4().simple()))
}

async fn write(objects: &Objects, lease: &Path) -> Result<()> {
    let put = objects.inner.put(lease, PutPayload::new()).await;
    put.map(drop).map_err(|error| objects.failed("write", lease, error))
}

async fn renew(objects: Objects, lease: Path, mut ended: oneshot::Receiver<()>) {
    while tokio::time::timeout(RENEW_EVERY, &mut ended).await.is_err() {
        write(&objects, &lease).await.unwrap_or_else(|error| tracing::warn!("{error}"));
    }
    objects.discard(&lease).await;
}
