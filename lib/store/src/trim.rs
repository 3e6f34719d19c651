//! Deleting the old entries of a log: those behind two sound checkpoints, and behind all work in
//! progress. It takes two passes, one to raise the [floor](crate::floor) and a later one to delete.

use std::time::{Duration, Instant};

use futures::{StreamExt, TryStreamExt, stream};
use quadrat_core::Result;
use quadrat_core::time::HOUR_MICROS;

use crate::Store;
use crate::checkpoints::{CHECKPOINT_EVERY, KEPT_CHECKPOINTS};
use crate::floor::DELETE_AFTER;
use crate::format::{Change, FloorMark, seal};
use crate::lease::leases_in;
use crate::log::{CONCURRENT_READS, Log, micros_ago, now_micros};
use crate::objects::numbered;
use crate::table::Snapshot;

/// So that a long history holds up no other table's upkeep.
const MAX_DELETES_PER_PASS: u64 = 50_000;
/// Checkpoints are read for each rise, so the floor waits until it can pass this share of the log.
const LEAST_SHARE: u64 = 16;

/// How far this process has come with a log.
#[derive(Default)]
pub struct Trimming {
    /// No entry is left before this version. `None` until the log has been listed.
    first_left: Option<u64>,
    /// The floor to delete up to, and when its mark was known to be in the store.
    pub(crate) pending: Option<(u64, Instant)>,
}

impl Store {
    /// Takes the next step to delete the entries that are older than `age`. False if there is
    /// another step to take soon.
    pub async fn trim(&self, name: &str, age: Duration) -> Result<bool> {
        let head = self.snapshot(name).await?;
        if head.version <= CHECKPOINT_EVERY {
            return Ok(true);
        }
        let log = self.log(name)?;
        let mut trimming = log.trimming.lock().await;
        if let Some((floor, _)) = trimming.pending.filter(|it| it.1.elapsed() >= DELETE_AFTER) {
            log.delete_below(floor, &mut trimming).await?;
        }
        let checkpoints = log.prune_checkpoints().await?;
        if trimming.pending.is_some() {
            return Ok(false);
        }
        let mut floor = head.floor;
        if let Some(higher) = log.next_floor(&head, &checkpoints, age).await? {
            let change = |now: &Snapshot| (now.floor < higher).then_some(Change::Trim(higher));
            floor = log.commit(|now| Ok(Vec::from_iter(change(now)))).await?.floor;
        }
        if floor > trimming.first_left.unwrap_or(0) {
            log.mark_floor(floor).await?;
            trimming.pending = Some((floor, Instant::now()));
        }
        Ok(trimming.pending.is_none() && checkpoints.len() <= KEPT_CHECKPOINTS)
    }
}

impl Log {
    /// `None` unless the floor can rise by enough to be worth it.
    async fn next_floor(
        &self,
        head: &Snapshot,
        checkpoints: &[u64],
        age: Duration,
    ) -> Result<Option<u64>> {
        let Some(latest) = checkpoints.last_chunk::<KEPT_CHECKPOINTS>() else { return Ok(None) };
        let step = ((head.version - head.floor) / LEAST_SHARE).max(CHECKPOINT_EVERY);
        let (mut low, mut high, cutoff) = (head.floor + step, latest[0], micros_ago(age));
        if low > high || !self.is_committed_by(low, cutoff).await? {
            return Ok(None);
        }
        let leases = leases_in(&self.objects, &self.folder).await?;
        for version in leases.reading.into_iter().chain(leases.writing) {
            let base = checkpoints.iter().copied().rfind(|checkpoint| *checkpoint <= version);
            high = high.min(base.unwrap_or(version));
        }
        if low > high {
            return Ok(None);
        }
        while low < high {
            let middle = high - (high - low) / 2;
            if self.is_committed_by(middle, cutoff).await? {
                low = middle
            } else {
                high = middle - 1
            }
        }
        for version in latest {
            if !self.verify_checkpoint(*version).await? {
                return Ok(None);
            }
        }
        Ok(Some(low))
    }

    /// A date far ahead is a wrong clock's, and must not hold up trimming until it comes.
    async fn is_committed_by(&self, version: u64, micros: i64) -> Result<bool> {
        let young = micros + 1..now_micros() + HOUR_MICROS;
        Ok(self
            .read_unless_trimmed(version)
            .await?
            .is_some_and(|it| !young.contains(&it.committed_micros)))
    }

    /// Leaves the store with a mark of this floor or a higher one.
    async fn mark_floor(&self, version: u64) -> Result<()> {
        let (marks, path) = (self.read_floors().await?, |at| numbered(self.folder.floors(), at));
        if marks.last() < Some(&version) {
            let mark = seal(&FloorMark { version }, &[Change::Trim(version)])?;
            let created = self.objects.create(&path(version), mark.into()).await;
            if created.is_err() && self.read_floors().await?.last() < Some(&version) {
                return created;
            }
        }
        // A listing that is under way may have passed the new mark's place, so the last one stays.
        for older in marks.iter().rev().skip(1) {
            self.objects.discard(&path(*older)).await;
        }
        Ok(())
    }

    async fn delete_below(&self, floor: u64, trimming: &mut Trimming) -> Result<()> {
        let first = match trimming.first_left {
            Some(first) => first,
            None => {
                self.objects.versions(self.folder.log(), 0).await?.first().map_or(floor, |it| *it)
            }
        };
        let end = floor.min(first + MAX_DELETES_PER_PASS);
        let delete = |version| async move { self.objects.delete(&self.entry(version)).await };
        let deletes = stream::iter(first..end).map(delete).buffer_unordered(CONCURRENT_READS);
        deletes.boxed().try_collect::<()>().await?;
        trimming.first_left = Some(end);
        trimming.pending.take_if(|_| end == floor);
        Ok(())
    }
}
