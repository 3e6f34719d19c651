//! A load that has a commit to itself. Its rows flow to the shards as they arrive, so it takes no
//! more memory for being large.

use std::collections::{HashMap, HashSet};
use std::mem::take;
use std::sync::Arc;

use futures::{Stream, TryStreamExt};
use quadrat_core::{Error, Result, invalid, ipc, shown};
use quadrat_input::Options;
use quadrat_store::blocking;

use super::driver::Driver;
use super::remarks::Remarks;
use super::route::Router;
use super::source::{KeptSource, guided_by};
use super::{IncomingSource, LoadReceipt, LoadSettings, SourceFormat};
use crate::Backend;

/// With default load ids, the reply to so many fits a stock client's 4 MiB.
const MAX_SOURCES: usize = 25_000;

pub async fn load(
    backend: &Arc<Backend>,
    settings: LoadSettings,
    mut sources: impl Stream<Item = Result<IncomingSource<'_>>> + Unpin,
) -> Result<LoadReceipt> {
    let driver = Driver::begin(backend, &settings).await?;
    let mut load = StreamedLoad {
        remarks: Remarks::new(&driver.draft.columns),
        driver,
        anonymous_ids: HashSet::new(),
        reading: settings.reading,
        digests: HashMap::new(),
        load_ids: Vec::new(),
        skipped_load_ids: Vec::new(),
    };
    while let Some(source) = sources.try_next().await? {
        load.add(source).await?;
    }
    let rows = load.driver.draft.rows();
    let loaded = load.driver.commit().await?;
    let receipt = LoadReceipt::new(loaded, rows, load.load_ids, load.skipped_load_ids);
    Ok(receipt.with_notes(load.remarks.notes(), |id| load.anonymous_ids.contains(id)))
}

struct StreamedLoad {
    driver: Driver,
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
    async fn add(&mut self, source: IncomingSource<'_>) -> Result<()> {
        let IncomingSource { mut kept, mut data } = source;
        if self.load_ids.len() == MAX_SOURCES {
            return Err(invalid!("a load may have {MAX_SOURCES} sources; split it into several"));
        }
        let has_digest = !kept.entry.digest.is_empty();
        if has_digest && !self.enlist(&kept)? {
            while data.try_next().await?.is_some() {}
        } else if has_digest && kept.format == SourceFormat::ArrowIpc {
            self.write(kept).await?;
            while let Some(message) = data.try_next().await? {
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
            while let Some(message) = data.try_next().await? {
                kept = blocking(move || kept.append(&message).map(|()| kept)).await?;
            }
            kept.end();
            if has_digest || self.enlist(&kept)? {
                self.write(kept).await?;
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
        let reading = guided_by(&self.driver.draft.columns, &self.reading);
        let mut remarks = take(&mut self.remarks);
        let read = move |router: &mut Router| {
            let sender = router.sender.clone();
            let route = |batch| router.route(&remarks.typed(&batch, &router.columns)?);
            let notes = source.read(&reading, &|| sender.is_closed(), route)?;
            remarks.extend(notes);
            Ok(remarks)
        };
        self.remarks = self.driver.write_more(read).await?;
        Ok(())
    }
}
