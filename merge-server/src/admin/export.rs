//! Sending out what a table holds: its rows, and the list of its loads.

use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::{self, BoxStream};
use quadrat_core::time::Zone;
use quadrat_core::{Error, Result};
use quadrat_proto::v1;
use quadrat_service::to_status;
use quadrat_store::{Export, Load, Store, Table, rows_by_tag};
use tokio::sync::{Semaphore, mpsc};
use tokio_stream::wrappers::ReceiverStream;
use tonic::Status;

pub type Pages<T> = BoxStream<'static, Result<T, Status>>;

/// Each holds a row group in memory, and a copy of one stored file on disk.
pub const MAX_EXPORTS: usize = 4;
const MESSAGE_BYTES: usize = 1 << 20;
/// How long a client may read nothing. Until it is cut off, it holds up clean-up.
const MAX_SILENCE: Duration = Duration::from_secs(600);
/// With the longest ids and names, so many fit a stock client's 4 MiB.
const LOADS_PER_PAGE: usize = 500;

pub async fn export(
    store: &Store,
    running: &Arc<Semaphore>,
    name: &str,
) -> Result<Pages<v1::ExportTableResponse>> {
    let turn = running.clone().try_acquire_owned().map_err(|_| {
        Error::Exhausted(format!("this server is running {MAX_EXPORTS} exports; try again later"))
    })?;
    let export = store.export(name).await?;
    let (sender, messages) = mpsc::channel(2);
    let sending = tokio::spawn(async move {
        let _turn = turn;
        send(export, sender).await
    });
    let failure = stream::once(sending).filter_map(|outcome| async {
        let fault = |error| Err(Error::Internal(format!("the export met a fault: {error}")));
        outcome.unwrap_or_else(fault).err().map(|error| Err(to_status(error)))
    });
    Ok(ReceiverStream::new(messages).map(Ok).chain(failure).boxed())
}

async fn send(mut export: Export, sender: mpsc::Sender<v1::ExportTableResponse>) -> Result<()> {
    let unread = |_| {
        Error::Timeout(format!(
            "the client read nothing for {} minutes",
            MAX_SILENCE.as_secs() / 60
        ))
    };
    while !sender.is_closed()
        && let Some(mut part) = export.next().await?
    {
        while !part.bytes.is_empty() {
            let parquet = part.bytes.split_to(part.bytes.len().min(MESSAGE_BYTES));
            let message = v1::ExportTableResponse { file: part.file, parquet, summary: None };
            sender.send_timeout(message, MAX_SILENCE).await.map_err(unread)?;
        }
    }
    let table = export.table();
    let summary = Some(v1::ExportSummary { rows: table.rows(), version: table.version });
    let last = v1::ExportTableResponse { summary, ..Default::default() };
    sender.send_timeout(last, MAX_SILENCE).await.map_err(unread)
}

pub fn loads(table: &Table) -> Pages<v1::ListLoadsResponse> {
    let rows = rows_by_tag(table.files.iter().map(|file| &**file));
    let mut loads: Vec<_> = table.loads.iter().cloned().collect();
    let key = |load: &Load| (load.committed_micros, load.name.clone(), load.id.clone());
    loads.sort_by_cached_key(|load| key(load));
    let describe = move |load: Arc<Load>| v1::Load {
        load_id: load.id.clone(),
        name: load.name.clone(),
        loaded_at: Zone::utc().format(load.committed_micros),
        loaded_rows: load.rows,
        rows: rows.get(&load.tag).copied().unwrap_or(0),
    };
    let pages = stream::iter(loads).map(describe).chunks(LOADS_PER_PAGE);
    pages.map(|loads| Ok(v1::ListLoadsResponse { loads })).boxed()
}
