//! The loads of a stream, which never ends. A table remembers only the latest of their ids.
//!
//! A forgotten batch's rows stay. In a file's entry they join those of every other forgotten batch,
//! so that neither the log nor a server's memory keeps anything for each.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use quadrat_core::Result;
use quadrat_core::time::DAY_MICROS;

use crate::format::Change;
use crate::log::now_micros;
use crate::table::Snapshot;
use crate::{DataFile, FileLoad, Load, Store, Table};

/// Stands for the tag of every forgotten load.
pub const FORGOTTEN_TAG: u64 = 0;
/// The mark is in the tag, and not a field, so that the first release can still read the table.
const BATCH_BIT: u64 = 1 << 63;
/// The first release marked no batch, but gave this name to each that came over HTTP.
const UNMARKED_BATCH_NAME: &str = "HTTP body";
/// Of the ids in one commit.
const MAX_COMMIT_BYTES: usize = 2 << 20;

/// A batch is remembered while it is among the last `count`, or younger than `age`.
#[derive(Clone, Copy)]
pub struct KeptBatches {
    pub count: usize,
    pub age: Duration,
}

impl Load {
    /// It changes the tag, so it must come before any row is written.
    pub fn set_batch(&mut self, is_batch: bool) {
        self.tag = if is_batch { self.tag | BATCH_BIT } else { self.tag & !BATCH_BIT };
    }

    fn is_marked(&self) -> bool {
        self.tag & BATCH_BIT != 0
    }

    fn is_batch(&self) -> bool {
        self.is_marked() || self.name == UNMARKED_BATCH_NAME && self.files.is_empty()
    }
}

impl Store {
    /// Commits that the table forgets the batches which `kept` no longer covers.
    pub async fn forget_batches(&self, name: &str, kept: KeptBatches) -> Result<()> {
        let mut has_more = self.last_seen(name).is_some_and(|it| it.loads.count() > kept.count);
        while has_more {
            let prepare = |snapshot: &Snapshot| {
                let changes;
                let forgetting = |table: &Arc<Table>| table.forgetting(kept, now_micros());
                (changes, has_more) = snapshot.table.as_ref().map(forgetting).unwrap_or_default();
                Ok(changes)
            };
            self.log(name)?.commit(prepare).await?;
        }
        Ok(())
    }
}

impl Table {
    /// One commit's changes, and whether more batches are due than it has room for.
    pub(crate) fn forgetting(&self, kept: KeptBatches, now: i64) -> (Vec<Change>, bool) {
        let mut batches = self.loads.in_order();
        batches.retain(|load| load.is_batch());
        batches.sort_by_key(|load| if load.is_marked() { i64::MAX } else { load.committed_micros });
        batches.truncate(batches.len().saturating_sub(kept.count));

        // A batch is no older than one before it, whatever its own clock said. A date far ahead
        // says nothing.
        let cutoff = now.saturating_sub(kept.age.as_micros().try_into().unwrap_or(i64::MAX));
        let is_young = |load: &Load| (cutoff..now + DAY_MICROS).contains(&load.committed_micros);
        let mut due = batches.into_iter().take_while(|load| !is_young(load)).peekable();
        let (mut ids, mut bytes) = (Vec::new(), 0);
        while let Some(load) = due.next_if(|_| bytes < MAX_COMMIT_BYTES) {
            bytes += load.id.len();
            ids.push(load.id.clone());
        }
        if ids.is_empty() {
            return Default::default();
        }
        // Expiry reads the loads' dates to tell a clock that has jumped.
        let acceptance = self.before_dates_are_lost(now);
        (acceptance.into_iter().chain([Change::ForgetLoads(ids)]).collect(), due.peek().is_some())
    }

    /// The same files, in which the rows of loads that this table lacks have [`FORGOTTEN_TAG`].
    pub(crate) fn without_forgotten_tags(
        &self,
        mut files: Vec<Arc<DataFile>>,
    ) -> Vec<Arc<DataFile>> {
        let held: HashSet<_> = self.loads.iter().map(|load| load.tag).collect();
        let is_gone = |part: &FileLoad| !held.contains(&part.tag);
        for file in &mut files {
            if file.loads.iter().any(|part| part.tag != FORGOTTEN_TAG && is_gone(part)) {
                let loads = &mut Arc::make_mut(file).loads;
                let rows = loads.extract_if(.., |part| is_gone(part)).map(|part| part.rows).sum();
                loads.push(FileLoad { tag: FORGOTTEN_TAG, rows });
                loads.shrink_to_fit();
            }
        }
        files
    }

    /// Every tag that the table's present rows have, or may come to have.
    pub fn tags(&self) -> HashSet<u64> {
        self.loads.iter().map(|load| load.tag).chain([FORGOTTEN_TAG]).collect()
    }
}
