//! A load's `Write` calls: one to each shard that gets rows, held open until the load ends.
//!
//! They have no timeout, since a shard may spend minutes indexing a file. The channels'
//! keep-alive is what notices a dead or frozen one.

use futures::future::join_all;
use quadrat_core::{Error, Result};
use quadrat_proto::from_status;
use quadrat_proto::internal::write_request::Step;
use quadrat_proto::internal::{
    TableVersion, WriteBatch, WriteFinish, WriteRequest, WriteResponse, WriteStart,
};
use quadrat_store::{DataFile, Draft, Unreported};
use tokio::sync::mpsc;
use tokio_stream::StreamExt;
use tokio_stream::wrappers::ReceiverStream;
use tokio_util::task::AbortOnDropHandle;
use tonic::Status;

use super::route::Routed;
use crate::cluster::ShardHandle;

/// Batches waiting for each shard.
const QUEUED_BATCHES: usize = 2;

pub struct Writes {
    /// Without the identity, which differs by shard.
    start: WriteStart,
    shards: Vec<(ShardHandle, Option<Call>)>,
}

impl Writes {
    pub fn new(shards: Vec<ShardHandle>, draft: &Draft) -> Self {
        let start = WriteStart {
            identity: None,
            table: Some(TableVersion {
                name: draft.table_name.clone(),
                uuid: draft.table_uuid.to_string(),
                version: draft.start_version,
            }),
            actor: draft.columns.actor().to_owned(),
            time: draft.columns.time().unwrap_or_default().to_owned(),
        };
        Self { start, shards: shards.into_iter().map(|shard| (shard, None)).collect() }
    }

    pub fn shards(&self) -> usize {
        self.shards.len()
    }

    /// Waits while that shard is behind.
    pub async fn send(&mut self, routed: Routed) -> Result<()> {
        let (shard, call) = &mut self.shards[routed.shard];
        let call = call.get_or_insert_with(|| Call::open(shard, self.start.clone()));
        let batch = WriteBatch { arrow_ipc: routed.arrow_ipc, load_tag: routed.load_tag };
        call.send(Step::Batch(batch)).await.map_err(|error| blame(shard, error))
    }

    /// The files that the shards wrote, once all of them are durable. If one shard fails, the
    /// others' files are taken back.
    pub async fn finish(self, mut unreported: Unreported) -> Result<Vec<DataFile>> {
        let open = self.shards.into_iter().filter_map(|(shard, call)| Some((shard, call?)));
        let finish = |(shard, call): (ShardHandle, Call)| async move {
            call.finish().await.map_err(|error| blame(&shard, error))
        };
        let replies = join_all(open.map(finish)).await;
        replies.iter().flatten().flatten().for_each(|file| unreported.add(file));
        let files = replies.into_iter().collect::<Result<Vec<_>>>()?.concat();
        unreported.keep();
        Ok(files)
    }
}

fn blame(shard: &ShardHandle, error: Error) -> Error {
    error.context(format_args!("nothing was loaded: {}", shard.label))
}

/// Dropping it ends the stream without a `finish`, and the shard gives up its open file.
struct Call {
    steps: mpsc::Sender<Step>,
    reply: AbortOnDropHandle<Result<WriteResponse, Status>>,
}

impl Call {
    fn open(shard: &ShardHandle, mut start: WriteStart) -> Self {
        start.identity = Some(shard.identity.clone());
        let (steps, queued) = mpsc::channel(QUEUED_BATCHES);
        let requests = tokio_stream::once(Step::Start(start))
            .chain(ReceiverStream::new(queued))
            .map(|step| WriteRequest { step: Some(step) });
        let mut client = shard.client.clone();
        let call = async move { Ok(client.write(requests).await?.into_inner()) };
        Self { steps, reply: AbortOnDropHandle::new(tokio::spawn(call)) }
    }

    async fn send(&mut self, step: Step) -> Result<()> {
        let reply = tokio::select! {
            biased;
            Ok(()) = self.steps.send(step) => return Ok(()),
            reply = &mut self.reply => reply,
        };
        outcome(reply)?;
        Err(Error::Internal("it answered before it had all its rows".into()))
    }

    async fn finish(mut self) -> Result<Vec<DataFile>> {
        self.send(Step::Finish(WriteFinish {})).await?;
        drop(self.steps);
        let unreadable = |error| {
            Error::Conflict(format!(
                "its reply is unreadable ({error}); do all servers run the same release?"
            ))
        };
        let files = outcome(self.reply.await)?.files;
        files.iter().map(|file| serde_json::from_str(file).map_err(unreadable)).collect()
    }
}

fn outcome(
    reply: Result<Result<WriteResponse, Status>, tokio::task::JoinError>,
) -> Result<WriteResponse> {
    match reply {
        Ok(Ok(response)) => Ok(response),
        Ok(Err(status)) => Err(from_status(status)),
        Err(error) => Err(Error::Internal(format!("the call to it met a fault: {error}"))),
    }
}
