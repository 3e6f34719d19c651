//! A load that has a commit to itself. Its rows flow to the shards as they arrive, so it takes no
//! more memory for being large.

use std::collections::{HashMap, HashSet};
use std::mem::take;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::{Stream, TryStreamExt};
use quadrat_core::{Error, Result, invalid, ipc, shown};
use quadrat_input::{Options, RejectedRow};
use quadrat_service::resources::{Portion, patiently};
use quadrat_store::blocking;

use super::driver::Driver;
use super::remarks::Remarks;
use super::route::Router;
use super::source::{KeptSource, guided_by, numbers_of};
use super::{IncomingSource, LoadReceipt, LoadSettings, SourceFormat};
use crate::Backend;

/// With default load ids, the reply to so many fits a stock client's 4 MiB.
const MAX_SOURCES: usize = 25_000;
/// A load whose client sends nothing for so long gives up its turn until there is more.
const MAX_IDLE_TURN: Duration = Duration::from_secs(1);

pub async fn load(
    backend: &Arc<Backend>,
    settings: LoadSettings,
    mut sources: impl Stream<Item = Result<IncomingSource<'_>>> + Unpin,
) -> Result<LoadReceipt> {
    let driver = Driver::begin(backend, &settings).await?;
    let mut load = StreamedLoad {
        remarks: Remarks::new(&driver.draft.columns),
        driver,
        backend: backend.clone(),
        turn: None,
        is_batch: settings.is_batch,
        rejected: Vec::new(),
        anonymous_ids: HashSet::new(),
        reading: settings.reading,
        digests: HashMap::new(),
        load_ids: Vec::new(),
        skipped_load_ids: Vec::new(),
    };
    while let Some(source) = load.wait_for(sources.try_next()).await? {
        load.add(source).await?;
    }
    let rows = load.driver.draft.rows();
    let may_reject = load.reading.has_rejects && !load.driver.draft.loads.is_empty();
    let loaded = load.driver.commit().await?;
    if may_reject && !loaded.is_new {
        return Err(Error::Unavailable("another request loaded this batch meanwhile; send it again to learn which rows it rejected".into()));
    }
    let receipt = LoadReceipt::new(loaded, rows, load.load_ids, load.skipped_load_ids);
    let receipt = LoadReceipt { rejected: load.rejected, ..receipt };
    Ok(receipt.with_notes(load.remarks.notes(), |id| load.anonymous_ids.contains(id)))
}

struct StreamedLoad {
    driver: Driver,
    backend: Arc<Backend>,
    /// Its memory, from its first rows until its commit. That also bounds what the shards hold.
    turn: Option<Portion>,
    is_batch: bool,
    rejected: Vec<RejectedRow>,
    reading: Options,
    remarks: Remarks,
    /// The ids of the sources that came with neither an id nor a digest.
    anonymous_ids: HashSet<String>,
    /// The digests of this load's new sources, by load id.
    digests: HashMap<String, String>,
    load_ids: Vec<String>,
    skipped_load_ids: Vec<String>,
}

impl StreamedLoad {
    async fn wait_for<T>(&mut self, client: impl Future<Output = T>) -> T {
        let mut client = pin!(client);
        if let Ok(sent) = tokio::time::timeout(MAX_IDLE_TURN, &mut client).await {
            return sent;
        }
        self.turn = None;
        client.await
    }

    /// A batch's writer is ready to send it again. Any other load waits for as long as it takes.
    async fn take_turn(&mut self) -> Result<()> {
        if self.turn.is_none() {
            let turn = self.backend.capacity.turn_to_route();
            self.turn = Some(if self.is_batch { patiently(turn).await? } else { turn.await });
        }
        Ok(())
    }

    async fn add(&mut self, source: IncomingSource<'_>) -> Result<()> {
        let IncomingSource { mut kept, mut data } = source;
        if self.load_ids.len() == MAX_SOURCES {
            return Err(invalid!("a load may have {MAX_SOURCES} sources; split it into several"));
        }
        if self.is_batch {
            kept.entry.set_batch(true);
        }
        let has_digest = !kept.entry.digest.is_empty();
        if has_digest && !self.enlist(&kept)? {
            while data.try_next().await?.is_some() {}
        } else if has_digest && kept.format == SourceFormat::ArrowIpc {
            self.write(kept).await?;
            while let Some(message) = self.wait_for(data.try_next()).await? {
                self.take_turn().await?;
                let mut remarks = take(&mut self.remarks);
                let read = move |router: &mut Router| {
                    for batch in ipc::decode(message)? {
                        router.route(&remarks.typed(&batch, &router.columns)?)?;
                    }
                    Ok(remarks)
                };
                self.remarks = self.driver.write_more(read).await?;
            }
        } else {
            while let Some(message) = self.wait_for(data.try_next()).await? {
                kept = blocking(move || kept.append(&message).map(|()| kept)).await?;
            }
            kept.end();
            if has_digest || self.enlist(&kept)? {
                self.write(kept).await?;
            } else if let Some(table) =
                self.driver.draft.table.clone().filter(|_| self.reading.has_rejects)
            {
                self.take_turn().await?;
                let (columns, reading) = (self.driver.draft.columns.clone(), self.reading.clone());
                self.rejected =
                    blocking(move || kept.rejected_before(&table, &columns, &reading)).await?;
            }
        }
        self.driver.draft.loads.last().map_or(Ok(()), |load| self.remarks.end_source(load))
    }

    /// Lists a source for the receipt and, if it is new, in the draft. Says whether it is new.
    fn enlist(&mut self, source: &KeptSource) -> Result<bool> {
        let load = source.entry.clone();
        self.anonymous_ids.extend(source.is_anonymous.then(|| load.id.clone()));
        let is_held = match self.digests.get(&load.id) {
            Some(earlier) if *earlier != load.digest => {
                return Err(Error::Conflict(format!(
                    "load id {} is given to two sources with different content; give each its own",
                    shown(&load.id)
                )));
            }
            Some(_) => true,
            None => self.driver.draft.skip_if_held(&load.id, &load.digest)?,
        };
        self.load_ids.push(load.id.clone());
        if is_held {
            self.skipped_load_ids.push(load.id);
        } else {
            self.digests.insert(load.id.clone(), load.digest.clone());
            self.driver.draft.loads.push(load);
        }
        Ok(!is_held)
    }

    async fn write(&mut self, source: KeptSource) -> Result<()> {
        if source.spool.bytes == 0 {
            return Ok(());
        }
        self.take_turn().await?;
        let reading = guided_by(&self.driver.draft.columns, &self.reading);
        let mut remarks = take(&mut self.remarks);
        let read = move |router: &mut Router| {
            let sender = router.sender.clone();
            let route = |batch| router.route(&remarks.typed(&batch, &router.columns)?);
            let (notes, rejected) = source.read(&reading, &|| sender.is_closed(), route)?;
            remarks.extend(notes);
            Ok((remarks, rejected))
        };
        (self.remarks, self.rejected) = self.driver.write_more(read).await?;
        if let Some(load) = self.driver.draft.loads.last_mut() {
            load.rejected = numbers_of(&self.rejected);
        }
        Ok(())
    }
}
