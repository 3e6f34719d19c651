//! A load's `Write` calls: one to each shard that gets rows, held open until the load ends.
//!
//! They have no timeout, since a shard may spend minutes indexing a file. Health checks and the
//! channels' keep-alive are what notice a dead or frozen server. Its shard's rows then go to another
//! replica, from the first: whatever the lost one stored is in no commit, so nothing is doubled.

use futures::future::join_all;
use quadrat_core::{Error, Result};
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
use tracing::Instrument;

use super::replay::Replay;
use super::route::Routed;
use crate::cluster::{Shard, Target};

/// Batches waiting for each shard.
const QUEUED_BATCHES: usize = 2;
/// How often one shard's rows may go to another replica.
const MAX_MOVES: u32 = 3;
const NOT_LOADED: &str = "nothing was loaded";

pub struct Writes {
    /// Without the identity, which differs by shard.
    start: WriteStart,
    shards: Vec<(Shard, Option<ShardWrite>)>,
}

impl Writes {
    pub fn new(shards: Vec<Shard>, draft: &Draft) -> Self {
        let start = WriteStart {
            identity: None,
            table: Some(TableVersion {
                name: draft.table_name.clone(),
                uuid: draft.table_uuid.to_string(),
                version: draft.start_version,
                commit: String::new(),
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
        let count = self.shards.len();
        let (shard, write) = &mut self.shards[routed.shard];
        let write = write.get_or_insert_with(|| ShardWrite {
            call: Call::open(shard, shard.first_choice(), self.start.clone()),
            replay: shard.is_replicated().then(|| Replay::for_one_of(count)),
            moves: 0,
        });
        let batch = WriteBatch { arrow_ipc: routed.arrow_ipc, load_tag: routed.load_tag };
        write.send(batch).await.map_err(|error| error.context(NOT_LOADED))
    }

    /// The files that the shards wrote, once all of them are durable. If one shard fails, the
    /// others' files are taken back.
    pub async fn finish(self, mut unreported: Unreported) -> Result<Vec<DataFile>> {
        let open = self.shards.into_iter().filter_map(|(_, write)| write);
        let replies = join_all(open.map(ShardWrite::finish)).await;
        replies.iter().flatten().flatten().for_each(|file| unreported.add(file));
        let files = replies.into_iter().collect::<Result<Vec<_>>>();
        let files = files.map_err(|error| error.context(NOT_LOADED))?.concat();
        unreported.keep();
        Ok(files)
    }
}

/// One shard's part of the load.
struct ShardWrite {
    call: Call,
    /// Absent if no other replica could use it, or it can't be kept.
    replay: Option<Replay>,
    moves: u32,
}

impl ShardWrite {
    async fn send(&mut self, batch: WriteBatch) -> Result<()> {
        if let Some(replay) = self.replay.take() {
            let warn = |error: &Error| {
                tracing::warn!("a load goes on without the copy that a failover needs: {error}");
            };
            self.replay = replay.push(batch.clone()).await.inspect_err(warn).ok();
        }
        match self.call.send(Step::Batch(batch)).await {
            Err(error) => self.fail_over(error).await,
            sent => sent,
        }
    }

    async fn finish(mut self) -> Result<Vec<DataFile>> {
        loop {
            match self.call.finish().await {
                Err(error) => self.fail_over(error).await?,
                files => return files,
            }
        }
    }

    /// Brings another replica to where the one that failed with `error` should be.
    async fn fail_over(&mut self, mut error: Error) -> Result<()> {
        'replicas: loop {
            self.moves += 1;
            let Call { shard, target, start, .. } = &self.call;
            let Some(mut replay) = self.replay.take().filter(|_| self.moves <= MAX_MOVES) else {
                return Err(error);
            };
            let successor = shard.successor(target, &error).await.ok_or(error)?;
            self.call = Call::open(shard, successor, start.clone());
            for position in 0..replay.batches() {
                let batch;
                (replay, batch) = replay.read(position).await?;
                if let Err(next) = self.call.send(Step::Batch(batch)).await {
                    (self.replay, error) = (Some(replay), next);
                    continue 'replicas;
                }
            }
            self.replay = Some(replay);
            return Ok(());
        }
    }
}

/// Dropping it ends the stream without a `finish`, and the server gives up its open file. It is of
/// no use after an error.
struct Call {
    shard: Shard,
    target: Target,
    start: WriteStart,
    steps: mpsc::Sender<Step>,
    reply: AbortOnDropHandle<Result<WriteResponse, Status>>,
}

impl Call {
    fn open(shard: &Shard, target: Target, mut start: WriteStart) -> Self {
        start.identity = Some(target.identity.clone());
        let (steps, queued) = mpsc::channel(QUEUED_BATCHES);
        let requests = tokio_stream::once(Step::Start(start.clone()))
            .chain(ReceiverStream::new(queued))
            .map(|step| WriteRequest { step: Some(step) });
        let mut client = target.client();
        let call = async move { Ok(client.write(requests).await?.into_inner()) };
        let reply = AbortOnDropHandle::new(tokio::spawn(call.in_current_span()));
        Self { shard: shard.clone(), target, start, steps, reply }
    }

    async fn send(&mut self, step: Step) -> Result<()> {
        let steps = self.steps.clone();
        let reply = tokio::select! {
            biased;
            Ok(()) = steps.send(step) => return Ok(()),
            reply = self.reply() => reply,
        };
        reply?;
        Err(self.target.blame(Status::internal("it answered before it had all its rows")))
    }

    async fn finish(&mut self) -> Result<Vec<DataFile>> {
        self.send(Step::Finish(WriteFinish {})).await?;
        // Ends the stream.
        (self.steps, _) = mpsc::channel(1);
        let files = self.reply().await?.files;
        let unreadable = |error| {
            self.target.blame(Status::failed_precondition(format!(
                "its reply is unreadable ({error}); do all servers run the same release?"
            )))
        };
        files.iter().map(|file| serde_json::from_str(file).map_err(unreadable)).collect()
    }

    async fn reply(&mut self) -> Result<WriteResponse> {
        let reply = tokio::select! {
            biased;
            reply = &mut self.reply => reply,
            error = self.shard.until_replaceable(&self.target) => return Err(error),
        };
        let fault = |error| Err(Status::internal(format!("the call to it met a fault: {error}")));
        reply.unwrap_or_else(fault).map_err(|status| self.target.blame(status))
    }
}
