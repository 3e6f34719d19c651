//! Sending out a table's rows, at the pace of the client that reads them.

use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::{self, BoxStream};
use quadrat_core::{Error, Result};
use quadrat_store::{Export, ExportChunk, Store, Table};
use tokio::sync::{Semaphore, mpsc};
use tokio_stream::wrappers::ReceiverStream;

/// Each holds a row group in memory, and a copy of one stored file on disk.
pub const MAX_EXPORTS: usize = 4;
const CHUNK_BYTES: usize = 1 << 20;
/// How long a client may read nothing. Until it is cut off, it holds up clean-up.
const MAX_SILENCE: Duration = Duration::from_secs(600);

/// Gives the version of the table that is exported, and its files.
pub async fn export(
    store: &Store,
    permits: &Arc<Semaphore>,
    name: &str,
) -> Result<(Arc<Table>, BoxStream<'static, Result<ExportChunk>>)> {
    let permit = permits.clone().try_acquire_owned().map_err(|_| {
        Error::Exhausted(format!("this server is running {MAX_EXPORTS} exports; try again later"))
    })?;
    let export = store.export(name).await?;
    let table = export.table.clone();
    let (sender, chunks) = mpsc::channel(2);
    let sending = tokio::spawn(async move {
        let _permit = permit;
        send(export, sender).await
    });
    let failure = stream::once(sending).filter_map(|outcome| async {
        let fault = |error| Err(Error::Internal(format!("the export met a fault: {error}")));
        outcome.unwrap_or_else(fault).err().map(Err)
    });
    Ok((table, ReceiverStream::new(chunks).map(Ok).chain(failure).boxed()))
}

async fn send(mut export: Export, sender: mpsc::Sender<ExportChunk>) -> Result<()> {
    let minutes = MAX_SILENCE.as_secs() / 60;
    let unread = |_| Error::Timeout(format!("the client read nothing for {minutes} minutes"));
    while !sender.is_closed()
        && let Some(ExportChunk { file, mut bytes }) = export.next().await?
    {
        while !bytes.is_empty() {
            let chunk = ExportChunk { file, bytes: bytes.split_to(bytes.len().min(CHUNK_BYTES)) };
            sender.send_timeout(chunk, MAX_SILENCE).await.map_err(unread)?;
        }
    }
    Ok(())
}
