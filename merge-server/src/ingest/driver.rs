//! One commit's worth of loading: open a draft, have the shards store its rows, and commit.
//!
//! The rows belong to no table until the commit, so giving up before it needs no undoing.

use std::sync::Arc;

use arrow_array::RecordBatch;
use quadrat_core::{Error, Result, invalid};
use quadrat_store::{Draft, Load, Loaded};

use super::LoadSettings;
use super::route::Router;
use super::source::blame;
use super::writes::Writes;
use crate::Backend;
use crate::cluster::{ShardSet, Terms};

/// How many routed messages may wait to be sent. Two keep routing busy while one is on its way.
const STREAMED_AHEAD: usize = 2;
/// The messages of small loads are many and short, so their routing may run further ahead.
const SHARED_AHEAD: usize = 64;

pub struct Driver {
    backend: Arc<Backend>,
    pub draft: Draft,
    /// Opened with the first streamed rows, so that a load with nothing new needs no shard.
    writes: Option<Writes>,
}

impl Driver {
    pub async fn begin(backend: &Arc<Backend>, settings: &LoadSettings) -> Result<Self> {
        let LoadSettings { table, actor, time, replace, held, is_ingest_only, .. } = settings;
        let denied = || {
            Error::Denied(format!(
                "the ingest token may only add rows to a table that exists; to make or replace \
                 `{table}`, give the server's --token"
            ))
        };
        let draft = backend.store.begin_load(table, actor.as_deref(), time.as_deref()).await;
        let mut draft = match draft {
            // The name of no table is refused as such, whether or not an actor is given.
            Err(Error::Invalid(_)) if *is_ingest_only => return Err(denied()),
            Ok(draft) if *is_ingest_only && (*replace || draft.table.is_none()) => {
                return Err(denied());
            }
            draft => draft?,
        };
        draft.columns.is_fixed = *is_ingest_only;
        if *replace {
            if !held.is_empty() {
                return Err(invalid!(
                    "`replace` removes the `held` inputs too, so send them again"
                ));
            }
            draft.replace_all();
        }
        for source in held {
            if source.digest.is_empty() {
                return Err(invalid!("a `held` input needs its digest"));
            }
            draft.skip(&source.id, &source.digest)?;
        }
        Ok(Self { backend: backend.clone(), draft, writes: None })
    }

    /// Sends what `read` gives the router, as more rows of the draft's latest load. Such rows can't
    /// be read twice, so the load stays with the shards that it began on.
    pub async fn write_more<T: Send + 'static>(
        &mut self,
        read: impl FnOnce(&mut Router) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let writes = match &mut self.writes {
            Some(writes) => writes,
            none => none.insert(Writes::new(&self.backend.cluster.shards().await?, &self.draft)),
        };
        let no_source = || Error::Internal("rows were routed without a source".into());
        let load = self.draft.loads.last_mut().ok_or_else(no_source)?;
        let source = Load { name: load.name.clone(), tag: load.tag, ..Load::default() };
        let read = move |router: &mut Router| {
            router.load_tag = source.tag;
            read(router).map_err(|error| blame(&source, error))
        };
        let (rows, outcome) = writes.route(&mut self.draft.columns, STREAMED_AHEAD, read).await?;
        load.rows += rows;
        Ok(outcome)
    }

    /// Stores all the draft's rows, which are given in Quadrat's types with the tag of their load.
    /// They are in memory, so this starts again if the shards change.
    pub async fn write_all(&mut self, batches: Vec<(u64, RecordBatch)>) -> Result<()> {
        if !self.has_rows()? {
            return Ok(());
        }
        let _thread = self.backend.capacity.rounds.acquire().await;
        let (backend, draft, batches) = (&self.backend, &self.draft, &batches);
        let write = |shard_set: ShardSet| async move {
            let (mut writes, batches) = (Writes::new(&shard_set.shards, draft), batches.clone());
            let read = move |router: &mut Router| {
                // With every column declared from the start, a shard needs only one file.
                batches.iter().try_for_each(|(_, rows)| router.route(&rows.slice(0, 0)))?;
                batches.iter().try_for_each(|(tag, rows)| {
                    router.load_tag = *tag;
                    router.route(rows)
                })
            };
            writes.route(&mut draft.columns.clone(), SHARED_AHEAD, read).await?;
            writes.finish(backend.store.unreported(&draft.table_name)).await
        };
        self.draft.files = backend.cluster.on_shard_set(Terms::default(), write).await?;
        Ok(())
    }

    pub async fn commit(mut self) -> Result<Loaded> {
        let store = &self.backend.store;
        if let Some(writes) = self.writes.take()
            && self.has_rows()?
        {
            self.draft.files = writes.finish(store.unreported(&self.draft.table_name)).await?;
        }
        store.commit_load(self.draft).await
    }

    /// Fails if there are rows, but no actor or time column. The commit would find that too, but
    /// only after the shards' work.
    fn has_rows(&self) -> Result<bool> {
        if self.draft.rows() == 0 { Ok(false) } else { self.draft.columns.schema().map(|_| true) }
    }
}
