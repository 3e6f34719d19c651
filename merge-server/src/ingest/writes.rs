//! A load's `Write` calls: one to each shard that gets rows, held open until the load ends.
//!
//! They have no timeout, since a shard may spend minutes indexing a file. Health checks and the
//! channels' keep-alive are what notice a dead or frozen server. Its shard's rows then go to another
//! replica, from the first: whatever the lost one stored is in no commit, so nothing is doubled.

use std::collections::BTreeSet;
use std::io;

use futures::future::join_all;
use prost::Message;
use quadrat_core::{Error, Result};
use quadrat_proto::internal::write_request::Step;
use quadrat_proto::internal::{
    TableVersion, WriteBatch, WriteFinish, WriteRequest, WriteResponse, WriteStart,
};
use quadrat_store::{Columns, DataFile, Draft, Unreported, blocking};
use tokio::sync::mpsc;
use tokio_stream::StreamExt;
use tokio_stream::wrappers::ReceiverStream;
use tokio_util::task::AbortOnDropHandle;
use tonic::Status;
use tracing::Instrument;

use super::route::{Routed, Router};
use super::spool::Spool;
use crate::cluster::{Shard, Target};

/// Batches waiting for each shard.
const QUEUED_BATCHES: usize = 2;
/// How often one shard's rows may go to another replica.
const MAX_MOVES: u32 = 3;
/// How much of one load, over all its shards, is kept for a failover: in memory, and in all.
const REPLAY_MEMORY_BYTES: usize = 8 << 20;
const MAX_REPLAY_BYTES: u64 = 16 << 30;
const NOT_LOADED: &str = "nothing was loaded";

pub struct Writes {
    /// The first step of each call, but for the identity, which differs by shard.
    start: WriteStart,
    shards: Vec<(Shard, Option<ShardWrite>)>,
    /// What the last router left in [`Router::sent_columns`].
    sent_columns: BTreeSet<usize>,
}

impl Writes {
    pub fn new(shards: &[Shard], draft: &Draft) -> Self {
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
        let shards = shards.iter().map(|shard| (shard.clone(), None)).collect();
        Self { start, shards, sent_columns: BTreeSet::new() }
    }

    /// Sends the rows that `read` gives the router, adds their columns to `columns`, and counts
    /// them. `read` runs on another thread, and at most `ahead` messages ahead of the shards.
    pub async fn route<T: Send + 'static>(
        &mut self,
        columns: &mut Columns,
        ahead: usize,
        read: impl FnOnce(&mut Router) -> Result<T> + Send + 'static,
    ) -> Result<(u64, T)> {
        let (sender, mut routed) = mpsc::channel(ahead);
        let mut router = Router {
            columns: columns.clone(),
            sent_columns: std::mem::take(&mut self.sent_columns),
            shards: self.shards.len(),
            load_tag: 0,
            sender,
        };
        let reading =
            blocking(move || read(&mut router).map(|it| (it, router.columns, router.sent_columns)));
        let mut sent_rows = 0;
        while let Some(Routed { shard, rows, batch }) = routed.recv().await {
            self.shard_write(shard).send(batch).await.map_err(|error| error.context(NOT_LOADED))?;
            sent_rows += rows;
        }
        let outcome;
        (outcome, *columns, self.sent_columns) = reading.await?;
        Ok((sent_rows, outcome))
    }

    fn shard_write(&mut self, number: usize) -> &mut ShardWrite {
        let count = self.shards.len();
        let (shard, write) = &mut self.shards[number];
        write.get_or_insert_with(|| ShardWrite {
            call: WriteCall::open(shard, shard.first_choice(), self.start.clone()),
            replay: shard.is_replicated().then(|| Spool::new(REPLAY_MEMORY_BYTES / count)),
            max_replay_bytes: MAX_REPLAY_BYTES / count as u64,
            moves: 0,
        })
    }

    /// The files that the shards wrote, once all of them are durable. If one shard fails, the
    /// others' files are taken back.
    pub async fn finish(self, mut unreported: Unreported) -> Result<Vec<DataFile>> {
        let open = self.shards.into_iter().filter_map(|(_, write)| write);
        let replies = join_all(open.map(ShardWrite::finish)).await;
        let failure = replies.iter().find_map(|reply| reply.as_ref().err().cloned());
        replies.into_iter().flatten().flatten().for_each(|file| unreported.add(file));
        failure.map_or_else(|| Ok(unreported.keep()), |error| Err(error.context(NOT_LOADED)))
    }
}

/// One shard's part of the load.
struct ShardWrite {
    call: WriteCall,
    /// What the shard has been sent. Absent if it has no other replica, or if it can't be kept.
    replay: Option<Spool>,
    max_replay_bytes: u64,
    moves: u32,
}

impl ShardWrite {
    async fn send(&mut self, batch: WriteBatch) -> Result<()> {
        if let Some(mut replay) = self.replay.take() {
            let (batch, max_bytes) = (batch.clone(), self.max_replay_bytes);
            let keep = move || {
                if replay.bytes + batch.encoded_len() as u64 > max_bytes {
                    return Err(io::Error::from(io::ErrorKind::FileTooLarge).into());
                }
                replay.append_message(&batch.encode_to_vec()).map(|()| replay)
            };
            let warn = |error: &Error| {
                tracing::warn!("a load goes on without the copy that a failover needs: {error}");
            };
            self.replay = blocking(keep).await.inspect_err(warn).ok();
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

    /// Sends another replica all that was sent to the one that failed with `error`.
    async fn fail_over(&mut self, mut error: Error) -> Result<()> {
        loop {
            self.moves += 1;
            if self.replay.is_none() || self.moves > MAX_MOVES {
                return Err(error);
            }
            let WriteCall { shard, target, start, .. } = &self.call;
            let successor = shard.successor(target, &error).await.ok_or(error)?;
            self.call = WriteCall::open(shard, successor, start.clone());
            let Err(next_error) = self.send_again().await else { return Ok(()) };
            error = next_error;
        }
    }

    /// If the copy can't be read it is given up, so no further replica is tried.
    async fn send_again(&mut self) -> Result<()> {
        let mut position = 0;
        while let Some(replay) = self.replay.take_if(|replay| position < replay.bytes) {
            let read = move || Ok((replay.message_at(position)?, Some(replay)));
            let message;
            ((message, position), self.replay) = blocking(read).await?;
            let batch = WriteBatch::decode(message).map_err(io::Error::from)?;
            self.call.send(Step::Batch(batch)).await?;
        }
        Ok(())
    }
}

/// A call to one replica. Dropping it ends the stream without a `finish`, and the server gives up
/// its open file. It is of no use after an error.
struct WriteCall {
    shard: Shard,
    target: Target,
    start: WriteStart,
    steps: mpsc::Sender<Step>,
    reply: AbortOnDropHandle<Result<WriteResponse, Status>>,
}

impl WriteCall {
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
