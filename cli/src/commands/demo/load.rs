//! Sends generated events through the public `Load` call, as any client would.

use indicatif::ProgressBar;
use quadrat_core::{Error, Result, ipc};
use quadrat_proto::v1::load_request::Step;
use quadrat_proto::v1::{LoadCommit, LoadRequest, LoadResponse, LoadSource, LoadStart};
use quadrat_service::to_status;
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Response, Status};

use super::events;
use crate::client::{Connection, reply_on_any_connection};

/// An empty `load_id` stands for a digest of the rows.
pub async fn load_events(
    connection: &Connection,
    table: &str,
    load_id: String,
    rows: u64,
    progress: ProgressBar,
) -> Result<()> {
    let call = || send_events(connection, table, load_id.clone(), rows, progress.clone());
    reply_on_any_connection(call).await.map(drop)
}

async fn send_events(
    connection: &Connection,
    table: &str,
    load_id: String,
    rows: u64,
    progress: ProgressBar,
) -> Result<Response<LoadResponse>, Status> {
    let start = LoadStart {
        table: table.into(),
        actor: "user_id".into(),
        time: "ts".into(),
        ..LoadStart::default()
    };
    let source = LoadSource { load_id, name: "generated events".into(), ..LoadSource::default() };
    let (sender, receiver) = mpsc::channel(2);
    let generator = tokio::task::spawn_blocking(move || {
        // A send fails only when the call has ended, and the call says why.
        let send = |step| sender.blocking_send(LoadRequest { step: Some(step) }).is_ok();
        send(Step::Start(start));
        send(Step::Source(source));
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
    let loaded = connection.loads().load(ReceiverStream::new(receiver)).await;
    generator.await.map_err(|error| Status::internal(error.to_string()))?.map_err(to_status)?;
    loaded
}
