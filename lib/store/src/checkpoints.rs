//! Checkpoints: a log's whole state at one version. They save reading, and once the log is trimmed
//! they are all that is left of its beginning.

use std::sync::Arc;

use object_store::path::Path;
use quadrat_core::{Error, Result};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use uuid::Uuid;

use crate::GRACE;
use crate::format::{damaged, seal, unseal};
use crate::lease::leases_in;
use crate::log::{Log, now_micros};
use crate::objects::{blocking, numbered, version_of};
use crate::table::Snapshot;
use crate::upload::ObjectWriter;

pub const CHECKPOINT_EVERY: u64 = 100;
/// Either is enough if the other is damaged.
pub const KEPT_CHECKPOINTS: usize = 2;
/// A checkpoint lists every load, so a table gets them less often for each so many.
const LOADS_PER_CHECKPOINT: usize = 10_000;

/// All that is read of a checkpoint to check it.
#[derive(Deserialize)]
struct Heading {
    commit: Option<Uuid>,
}

pub fn checkpoint_interval(snapshot: &Snapshot) -> u64 {
    let loads = snapshot.table.as_ref().map_or(0, |table| table.loads.count());
    CHECKPOINT_EVERY * loads.div_ceil(LOADS_PER_CHECKPOINT).next_power_of_two() as u64
}

impl Log {
    /// The latest readable checkpoint up to `version`, or else the empty log if none of it is gone.
    pub(crate) async fn checkpoint(&self, version: u64) -> Result<Arc<Snapshot>> {
        let listed = self.objects.versions(self.folder.checkpoints(), 0).await?;
        let (floor, mut first_error) = (self.floor(), None);
        for found in listed.iter().rev().filter(|found| (floor..=version).contains(found)) {
            match self.read_checkpoint(*found).await {
                Ok(Some(snapshot)) => return Ok(Arc::new(snapshot)),
                Ok(None) => {}
                Err(error @ (Error::Damaged(_) | Error::Conflict(_))) => {
                    tracing::warn!(%error, "reading the log in place of a checkpoint");
                    first_error.get_or_insert(error);
                }
                Err(error) => return Err(error),
            }
        }
        match first_error {
            _ if floor == 0 => Ok(Arc::default()),
            Some(error) => Err(error),
            None if listed.last() < Some(&floor) => Err(self.no_checkpoint()),
            None => Err(self.trimmed()),
        }
    }

    pub fn no_checkpoint(&self) -> Error {
        let place = self.objects.place(&self.folder.checkpoints());
        damaged(&place, "it lacks the checkpoint that the trimmed log begins with")
    }

    /// `None` if there is none: a newer one may just have replaced it.
    pub async fn read_checkpoint(&self, version: u64) -> Result<Option<Snapshot>> {
        let restore = move |checkpoint| match Snapshot::from_checkpoint(checkpoint)? {
            snapshot if snapshot.version == version => Ok(snapshot),
            _ => Err("it is of another version"),
        };
        self.read_checkpoint_with(version, restore).await
    }

    /// Whether it is still there. It is an error unless it passes its checksum and fits the log.
    pub(crate) async fn verify_checkpoint(&self, version: u64) -> Result<bool> {
        let uuid = self.entry_at(version).await?.uuid;
        let check = move |Heading { commit }| {
            (commit == Some(uuid)).then_some(()).ok_or("it disagrees with the log")
        };
        Ok(self.read_checkpoint_with(version, check).await?.is_some())
    }

    async fn read_checkpoint_with<R: DeserializeOwned, T: Send + 'static>(
        &self,
        version: u64,
        take: impl FnOnce(R) -> Result<T, &'static str> + Send + 'static,
    ) -> Result<Option<T>> {
        let path = self.checkpoint_path(version);
        let Some(bytes) = self.objects.read_in_parts(&path).await? else { return Ok(None) };
        let place = self.objects.place(&path);
        let decode = move || take(unseal(&bytes, &place)?).map_err(|cause| damaged(&place, cause));
        blocking(decode).await.map(Some)
    }

    pub(crate) async fn write_checkpoint(&self, snapshot: Arc<Snapshot>) -> Result<()> {
        let mut object =
            ObjectWriter::new(self.objects.clone(), self.checkpoint_path(snapshot.version));
        let encode = move || {
            let checkpoint = snapshot.to_checkpoint();
            seal(&checkpoint, &checkpoint.changes)
        };
        object.write(blocking(encode).await?.into(), true).await?;
        self.prune_checkpoints().await.map(drop)
    }

    /// Deletes those that no version in use is built from. Gives the rest, ascending.
    pub(crate) async fn prune_checkpoints(&self) -> Result<Vec<u64>> {
        let listed = self.objects.list(&self.folder.checkpoints()).await?.into_iter();
        let dated = listed.filter_map(|it| Some((version_of(&it.location)?, it.last_modified)));
        let mut all = Vec::from_iter(dated);
        all.sort_unstable();
        let mut kept = Vec::from_iter(all.iter().map(|(version, _)| *version));
        if all.len() <= KEPT_CHECKPOINTS {
            return Ok(kept);
        }
        let reading = leases_in(&self.objects, &self.folder).await?.reading;
        for pair in all.windows(2).take(all.len() - KEPT_CHECKPOINTS) {
            let [(version, _), (next, replaced)] = *pair else { continue };
            // Work that began just before the next one may have no lease yet.
            let is_recent =
                now_micros().abs_diff(replaced.timestamp_micros()) < GRACE.as_micros() as u64;
            let is_needed = is_recent || reading.iter().any(|it| (version..next).contains(it));
            if !is_needed || version < self.floor() {
                self.objects.discard(&self.checkpoint_path(version)).await;
                kept.retain(|other| *other != version);
            }
        }
        Ok(kept)
    }

    fn checkpoint_path(&self, version: u64) -> Path {
        numbered(self.folder.checkpoints(), version)
    }
}
