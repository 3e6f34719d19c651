//! Sends generated events through the public `Load` call, as any client would.

use indicatif::ProgressBar;
use quadrat_core::{Error, Result, ipc};
use quadrat_proto::v1::load_request::Step;
use quadrat_proto::v1::{LoadCommit, LoadRequest, LoadSource, LoadStart};
use quadrat_service::from_status;
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;

use super::events;
use crate::client::Connection;

pub struct Load {
    pub table: String,
    /// Empty for the default: a digest of the rows.
    pub load_id: String,
    pub rows: u64,
}

impl Load {
    pub async fn send(self, connection: &Connection, progress: ProgressBar) -> Result<()> {
        let Self { table, load_id, rows } = self;
        let (sender, receiver) = mpsc::channel(2);
        let generator = tokio::task::spawn_blocking(move || {
            // A send fails only when the call has ended, and the call says why.
            let send = |step| sender.blocking_send(LoadRequest { step: Some(step) }).is_ok();
            send(Step::Start(LoadStart {
                table,
                actor: "user_id".into(),
                time: "ts".into(),
                ..LoadStart::default()
            }));
            send(Step::Source(LoadSource {
                load_id,
                name: "generated events".into(),
                ..LoadSource::default()
            }));
            for batch in events::generate(rows) {
                let batch = batch?;
                if !send(Step::ArrowIpc(ipc::encode(&batch)?.into())) {
                    break;
                }
                progress.inc(batch.num_rows() as u64);
            }
            progress.finish_and_clear();
            send(Step::Commit(LoadCommit {}));
            Ok::<_, Error>(())
        });
        let loaded = connection.tables().load(ReceiverStream::new(receiver)).await;
        generator.await.map_err(|error| Error::Internal(error.to_string()))??;
        loaded.map(drop).map_err(from_status)
    }
}
