//! Fetches the shards' statistics of a column, merges them, and keeps the result until the table
//! changes.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use quadrat_core::{DataType, Error, Result};
use quadrat_proto::internal::StatisticsResponse;
use quadrat_service::resources::{Kept, Resources};
use quadrat_sketch::statistics::{Overlap, RowSample, SAMPLE_ROWS, Size, Summary};
use quadrat_store::{Store, Table};
use tokio::sync::Semaphore;
use uuid::Uuid;

use super::{ColumnStatistics, Statistics, StrayChecks, TIMEOUT};
use crate::cluster::{Cluster, ShardSet, Terms};

/// Past this, or an eighth of the memory budget, the columns that have gone unused the longest are dropped.
const MAX_BYTES: usize = 256 << 20;
/// No call may need more than is kept, or than this.
const MIN_CALL_BYTES: usize = 16 << 20;
/// Statistics are recent until the table's rows have changed by this share.
const MAX_DRIFT: f64 = 0.2;
/// How much of the sample is read for an estimate that every query may pay for.
const QUICK_SAMPLE_ROWS: usize = 256;

/// A column, and when it was last used.
type CachedColumn = (Arc<ColumnStatistics>, Instant);

/// Not by position, which `alter` may give to another column.
type ColumnKey = (Uuid, String, DataType);

fn key_of(table: &Table, position: usize) -> ColumnKey {
    let column = &table.schema.columns[position];
    (table.uuid, column.name.clone(), column.data_type)
}

pub struct Cache {
    cluster: Arc<Cluster>,
    pub(super) resources: Resources,
    columns: Mutex<HashMap<ColumnKey, CachedColumn>>,
    memory: Mutex<Kept>,
    /// One fetch runs in the background at a time.
    background: Arc<Semaphore>,
    pub stray_checks: StrayChecks,
}

impl Cache {
    pub fn new(cluster: Arc<Cluster>, resources: Resources) -> Self {
        Self {
            cluster,
            memory: Mutex::new(resources.keep()),
            resources,
            columns: Mutex::default(),
            background: Semaphore::new(1).into(),
            stray_checks: StrayChecks::default(),
        }
    }

    /// The statistics of the columns at some positions, at exactly this version of the table.
    pub async fn current(
        &self,
        table: &Arc<Table>,
        positions: &[usize],
        deadline: Instant,
    ) -> Result<Statistics> {
        let mut columns = BTreeMap::new();
        let mut fresh_shards = None;
        // A fetch may show that the cached columns were sampled by another number of shards.
        for _ in 0..2 {
            let mut bytes = 0;
            for &position in BTreeSet::from_iter(positions) {
                let fits = |it: &Arc<ColumnStatistics>| {
                    it.version == table.version
                        && fresh_shards.is_none_or(|shards| it.shards == shards)
                };
                let known = columns.remove(&position).or_else(|| self.get(table, position));
                let column = match known.filter(fits) {
                    Some(column) => column,
                    None => {
                        let column = self.fetch(table, position, deadline).await?;
                        fresh_shards = Some(column.shards);
                        column
                    }
                };
                bytes += column.size_bytes();
                if bytes > self.max_bytes().max(MIN_CALL_BYTES) {
                    return Err(Error::Exhausted(format!(
                        "the statistics of these columns take over {} MiB; name fewer columns",
                        self.max_bytes().max(MIN_CALL_BYTES) >> 20
                    )));
                }
                columns.insert(position, column);
            }
        }
        Ok(Statistics { rows: table.rows(), columns, sample_rows: SAMPLE_ROWS })
    }

    /// Statistics for choices that can't change an answer. They may be of an earlier version, and
    /// their estimates are rough and quick. This never waits: a miss starts a fetch for later.
    pub fn recent(self: &Arc<Self>, table: &Arc<Table>, positions: &[usize]) -> Option<Statistics> {
        let (mut columns, mut missing) = (BTreeMap::new(), Vec::new());
        for &position in positions {
            let is_recent = |it: &Arc<ColumnStatistics>| {
                it.rows.abs_diff(table.rows()) as f64 <= MAX_DRIFT * it.rows as f64
            };
            match self.get(table, position).filter(is_recent) {
                Some(column) => _ = columns.insert(position, column),
                None => missing.push(position),
            }
        }
        if missing.is_empty() {
            let (rows, sample_rows) = (table.rows(), QUICK_SAMPLE_ROWS);
            return Some(Statistics { rows, columns, sample_rows });
        }
        let turn = self.background.clone().try_acquire_owned().ok()?;
        let (cache, table) = (self.clone(), table.clone());
        tokio::spawn(async move {
            let (_turn, deadline) = (turn, Instant::now() + TIMEOUT);
            if let Err(error) = cache.current(&table, &missing, deadline).await {
                tracing::debug!("can't fetch the statistics of `{}`: {error}", table.name);
            }
        });
        None
    }

    /// Drops the columns that are older than `age` and of an earlier version, since they hold
    /// values of rows that may have been erased. The stray checks of earlier versions go too.
    pub fn forget_outdated(&self, store: &Store, age: Duration) {
        let mut names =
            BTreeSet::from_iter(self.columns.lock().values().map(|(it, _)| it.table_name.clone()));
        names.extend(self.stray_checks.0.lock().keys().cloned());
        for name in names {
            let table = store.last_seen(&name);
            let (latest, commit) = table.map(|table| (table.version, table.commit)).unzip();
            self.stray_checks
                .0
                .lock()
                .retain(|of, check| *of != name || Some(check.commit) == commit);
            self.columns.lock().retain(|_, (it, _)| {
                it.table_name != name || Some(it.version) == latest || it.fetched.elapsed() < age
            });
        }
        self.memory.lock().set(self.columns.lock().values().map(|(it, _)| it.size_bytes()).sum());
    }

    fn max_bytes(&self) -> usize {
        MAX_BYTES.min(self.resources.budget_bytes() / 8)
    }

    fn get(&self, table: &Table, position: usize) -> Option<Arc<ColumnStatistics>> {
        let mut columns = self.columns.lock();
        let (column, used) = columns.get_mut(&key_of(table, position))?;
        *used = Instant::now();
        Some(column.clone())
    }

    async fn fetch(
        &self,
        table: &Arc<Table>,
        position: usize,
        deadline: Instant,
    ) -> Result<Arc<ColumnStatistics>> {
        let ask = |shard_set: ShardSet| async move {
            shard_set.statistics(table, position, deadline).await
        };
        let replies = self.cluster.on_shard_set(Terms::whole_by(deadline), ask).await?;
        let merging = self.resources.run(deadline, {
            let table = table.clone();
            move |_| merge(&table, position, &replies)
        });
        let column = Arc::new(merging.await?);

        let mut columns = self.columns.lock();
        columns.insert(key_of(table, position), (column.clone(), Instant::now()));
        let mut bytes: usize = columns.values().map(|(it, _)| it.size_bytes()).sum();
        while bytes > self.max_bytes()
            && let Some(oldest) =
                columns.iter().min_by_key(|(_, (_, used))| *used).map(|it| it.0.clone())
        {
            bytes -= columns.remove(&oldest).map_or(0, |(it, _)| it.size_bytes());
        }
        drop(columns);
        self.memory.lock().set(bytes);
        Ok(column)
    }
}

fn merge(
    table: &Table,
    position: usize,
    replies: &[StatisticsResponse],
) -> Result<ColumnStatistics> {
    let read = |(shard, reply): (usize, &StatisticsResponse)| {
        let both = Summary::from_bytes(&reply.summary).zip(RowSample::from_bytes(&reply.sample));
        both.ok_or_else(|| Error::Internal(format!("shard {shard} sent malformed statistics")))
    };
    let (summaries, samples): (Vec<_>, Vec<_>) =
        replies.iter().enumerate().map(read).collect::<Result<_>>()?;
    let data_type = table.schema.columns[position].data_type;
    let overlap = if position == table.schema.actor { Overlap::None } else { Overlap::Possible };
    let summary =
        Summary::merge(data_type.kind(), &Vec::from_iter(&summaries), overlap, Size::WHOLE);
    Ok(ColumnStatistics {
        table_name: table.name.clone(),
        fetched: Instant::now(),
        version: table.version,
        shards: replies.len(),
        data_type,
        rows: table.rows(),
        summary,
        sample: RowSample::of(samples.iter().flat_map(RowSample::iter)),
        heavy_actors: OnceLock::new(),
    })
}
