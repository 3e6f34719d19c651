//! Merging the files whose first slot is this server's, so that a scan meets few segments.
//!
//! Small and large files are merged by separate loops, so that a stream's files don't pile up
//! during a long merge. Nothing is locked: if another commit takes an input first, the work is
//! thrown away.
//!
//! Replicas, and servers of another shard count, would choose the same files. They look at random
//! times, which keeps short merges apart, and claim the slots of a long one.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use quadrat_core::{DataType, Error, Result};
use quadrat_service::resources::{Reservation, Resources};
use quadrat_store::{DataFile, Eagerness, FULL_TEXT_BYTES, Store, Table};
use tokio::sync::{Semaphore, SemaphorePermit, watch};

use crate::backoff::{Backoff, jittered};
use crate::build::{SMALL_FILE_ROWS, take_anyway};
use crate::catalog::Catalog;

const LOOK_EVERY: Duration = Duration::from_millis(500);
/// A table is at rest once no load has come for so long.
const REST_AFTER: Duration = Duration::from_secs(10);
const LARGE_REWRITE_BYTES: u64 = 16 << 20;
/// A row group being read, one being written, and the parts on their way to the store.
const MAX_REWRITE_MEMORY_BYTES: usize = 96 << 20;
/// How often a requested compaction may lose its files to other commits before it gives up.
const MAX_RACES: usize = 20;

/// While loads come, each merge at least doubles a row's file, and mostly does much more.
const WHILE_LOADING: Eagerness = Eagerness { min_files: 8, min_rows: 0, max_ratio: 1.0 };
/// At rest, only files of very different sizes stay apart, and a few that are too tiny to matter.
const AT_REST: Eagerness = Eagerness { min_files: 2, min_rows: 1 << 13, max_ratio: 4.0 };

/// A large rewrite takes a core and several hundred MB, so the process runs one at a time.
static LARGE_REWRITES: Semaphore = Semaphore::const_new(1);

/// Also gives the memory for reading and writing, which must go back before the new files are indexed.
pub(crate) async fn permit_to_rewrite(
    files: &[Arc<DataFile>],
    resources: &Resources,
) -> (Option<SemaphorePermit<'static>>, Reservation) {
    let total = |size: fn(&DataFile) -> u64| files.iter().map(|file| size(file)).sum::<u64>();
    let is_small = total(|file| file.rows) < 8 * SMALL_FILE_ROWS
        && total(|file| file.bytes) < LARGE_REWRITE_BYTES;
    let permit = if is_small { None } else { LARGE_REWRITES.acquire().await.ok() };
    let most = (resources.budget_bytes() / 8).min(MAX_REWRITE_MEMORY_BYTES);
    let memory = resources.reserve();
    take_anyway(&memory, most.min(4 * total(|file| file.bytes) as usize)).await;
    (permit, memory)
}

#[derive(Clone, Copy, PartialEq)]
enum Lane {
    Small,
    Large,
}

pub(crate) struct Compactor {
    store: Store,
    catalog: Arc<Catalog>,
    /// The files that hold too much text to merge any further. The log doesn't record that.
    full: Mutex<HashSet<String>>,
}

/// How many loads a table had taken, and since when.
type Activity = (u64, Instant);

impl Compactor {
    pub fn new(store: Store, catalog: Arc<Catalog>) -> Arc<Self> {
        Arc::new(Self { store, catalog, full: Mutex::default() })
    }

    /// Compacts for ever, once the server is ready.
    pub async fn run(self: Arc<Self>, mut ready: watch::Receiver<bool>) {
        _ = ready.wait_for(|ready| *ready).await;
        tokio::join!(self.run_lane(Lane::Small), self.run_lane(Lane::Large));
    }

    async fn run_lane(&self, lane: Lane) {
        let mut activity = HashMap::<String, Activity>::new();
        let failures = Backoff::default();
        loop {
            tokio::time::sleep(jittered(LOOK_EVERY)).await;
            // Following the store, and queries, keep these fresh enough to choose by.
            for table in self.store.tables_last_seen() {
                let now = (table.loads.added(), Instant::now());
                let seen = activity.entry(table.name.clone()).or_insert(now);
                if seen.0 != now.0 {
                    *seen = now;
                }
                let (eagerness, rows) = match lane {
                    Lane::Large if seen.1.elapsed() >= REST_AFTER => (AT_REST, 0..u64::MAX),
                    Lane::Large => (WHILE_LOADING, SMALL_FILE_ROWS..u64::MAX),
                    Lane::Small => (WHILE_LOADING, 0..SMALL_FILE_ROWS),
                };
                let has_size = |file: &&Arc<DataFile>| rows.contains(&file.rows);
                let groups = |it: &Table| {
                    eagerness.groups(&self.store, self.ours(it).iter().filter(has_size))
                };
                if !failures.is_due(&table.name) {
                    continue;
                }
                match self.merge_first(&table, groups, lane == Lane::Large).await {
                    Ok(_) => failures.succeeded(&table.name),
                    Err(error) => {
                        tracing::warn!("can't compact `{}`: {error}", table.name);
                        failures.failed(&table.name, &error);
                    }
                }
            }
        }
    }

    /// Merges whatever fits together, of the rows that the table has now.
    pub async fn compact_fully(&self, name: &str) -> Result<()> {
        let mut table = self.store.table(name).await?;
        let tags = table.tags();
        // Later loads' files are left out, or a stream would keep this going.
        let is_old = |file: &&Arc<DataFile>| file.loads.iter().any(|it| tags.contains(&it.tag));
        let groups = |table: &Table| {
            Eagerness::ALL.groups(&self.store, self.ours(table).iter().filter(is_old))
        };
        let mut lost_races = 0;
        while !groups(&table).is_empty() {
            lost_races += usize::from(!self.merge_first(&table, groups, false).await?);
            if lost_races > MAX_RACES {
                return Err(Error::Unavailable(format!(
                    "other commits replaced files of `{name}` first {MAX_RACES} times; try again"
                )));
            }
            table = self.store.table(name).await?;
        }
        Ok(())
    }

    fn ours(&self, table: &Table) -> Vec<Arc<DataFile>> {
        let (slots, full) = (&self.catalog.builder.slots, self.full.lock());
        let is_ours =
            |file: &&Arc<DataFile>| slots.contains(&file.slots.start) && !full.contains(&file.name);
        table.files.iter().filter(is_ours).cloned().collect()
    }

    /// Merges the first of the `groups`, if there is one. False if another server got in the way.
    /// With `needs_claim`, it gives way to a server that is merging files of the same slots.
    async fn merge_first(
        &self,
        seen: &Table,
        groups: impl Fn(&Table) -> Vec<Vec<Arc<DataFile>>>,
        needs_claim: bool,
    ) -> Result<bool> {
        let Some(planned) = groups(seen).into_iter().next() else { return Ok(true) };
        let (_permit, memory) = permit_to_rewrite(&planned, &self.catalog.builder.resources).await;
        let slots = &planned[0].slots;
        let claim = if needs_claim { self.store.claim(seen, slots).await? } else { None };
        if needs_claim && claim.is_none() {
            return Ok(false);
        }
        // The table may have changed during the wait for a permit.
        let Some(table) = self.store.latest(&seen.name).await? else { return Ok(true) };
        let inputs = groups(&table).into_iter().find(|group| group[0].slots == *slots);
        let Some(inputs) = inputs else { return Ok(true) };
        // Held inputs also tell clean-up that a copy of their rows is still being written.
        let _leases =
            (self.store.lease(&table), self.store.lease_for_writing(&table.name, table.version));
        let merged = self.merge(&table, &inputs, memory).await;
        let is_live = |input: &Arc<DataFile>, now: &Table| {
            now.files.iter().any(|file| file.name == input.name)
        };
        match merged {
            // Clean-up may have deleted an input that another commit removed.
            Err(error) => match self.store.latest(&table.name).await? {
                Some(now) if inputs.iter().all(|input| is_live(input, &now)) => Err(error),
                _ => Ok(false),
            },
            outcome => outcome,
        }
    }

    /// Whether a large file has over half of the text that one column may, by its index.
    fn has_much_text(&self, file: &DataFile) -> bool {
        let segment = self.catalog.indexed(file).filter(|_| file.rows >= SMALL_FILE_ROWS);
        let Some(segment) = segment else { return false };
        let texts = file.columns.iter().filter(|column| column.data_type == DataType::Text);
        // The segment may have only some of the file's rows.
        let scale = file.rows as f64 / segment.rows().max(1) as f64;
        texts
            .filter_map(|column| segment.summary(&column.name).ok()?)
            .any(|summary| summary.text_bytes().0 as f64 * scale > (FULL_TEXT_BYTES / 2) as f64)
    }

    async fn merge(
        &self,
        table: &Table,
        inputs: &[Arc<DataFile>],
        memory: Reservation,
    ) -> Result<bool> {
        let Self { store, catalog, .. } = self;
        let too_full: Vec<_> = inputs.iter().filter(|file| self.has_much_text(file)).collect();
        if !too_full.is_empty() {
            self.full.lock().extend(too_full.iter().map(|file| file.name.clone()));
            return Ok(true);
        }
        let outputs = store.merge_files(table, inputs, catalog.builder.scratch()?).await?;
        drop(memory);
        if outputs.len() >= inputs.len() {
            self.full.lock().extend(inputs.iter().map(|file| file.name.clone()));
            store.discard(&table.name, &outputs).await;
            return Ok(true);
        }
        self.full.lock().extend(outputs.iter().rev().skip(1).map(|file| file.name.clone()));
        catalog.index_ahead(table, &outputs).await?;
        let committed = store.commit_merged(table, inputs, &outputs).await;
        catalog.want(inputs.iter().map(|file| &**file).chain(&outputs));
        tracing::debug!("merged {} files of `{}`: {committed:?}", inputs.len(), table.name);
        committed
    }
}
