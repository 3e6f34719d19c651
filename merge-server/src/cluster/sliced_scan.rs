//! A scan that every shard answers one slice of the hashes at a time, on a call that stays open.
//!
//! A shard keeps what it has read for as long as its call lasts. If the call fails, another replica
//! reads the rows again, and goes on from the slice at hand.

use std::ops::Range;
use std::time::Instant;

use quadrat_core::Result;
use quadrat_core::scan::Scan;
use quadrat_proto::internal::{ScanRequest, ScanResponse, SliceRequest};
use quadrat_service::resources::Resources;
use quadrat_sketch::HASH_END;
use quadrat_store::Table;
use tokio::sync::mpsc;
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::Streaming;

use super::hedge::Pace;
use super::reply::{ShardReply, addressed, read_reply, scan_request};
use super::{Shard, ShardClient, ShardSet, Target};

pub struct SlicedScan<'a> {
    shard_set: &'a ShardSet,
    /// One for each shard, once it has answered.
    calls: Vec<Option<OpenCall>>,
    asking: Asking,
}

struct Asking {
    request: ScanRequest,
    of_groups: bool,
    deadline: Instant,
    resources: Resources,
}

struct OpenCall {
    target: Target,
    requests: mpsc::UnboundedSender<SliceRequest>,
    responses: Streaming<ScanResponse>,
}

impl<'a> SlicedScan<'a> {
    /// The slices are of the groups' hashes, or else of the values'.
    pub fn new(
        shard_set: &'a ShardSet,
        (table, scan): (&Table, &Scan),
        of_groups: bool,
        deadline: Instant,
        resources: Resources,
    ) -> Result<Self> {
        let asking = Asking { request: scan_request(table, scan)?, of_groups, deadline, resources };
        Ok(Self { shard_set, calls: shard_set.shards.iter().map(|_| None).collect(), asking })
    }

    /// Every shard's reply for a slice, in order. Slices must ascend.
    pub async fn next(&mut self, slice: Range<u64>) -> Result<Vec<ShardReply>> {
        let Self { shard_set, calls, asking } = self;
        let (pace, mut asks) = (Pace::of(calls.len()), Vec::new());
        for (shard, call) in shard_set.shards.iter().zip(calls) {
            asks.push(asking.ask(shard, call, &slice, &pace));
        }
        shard_set.gather(asking.deadline, &pace, asks).await
    }
}

impl Asking {
    async fn ask(
        &self,
        shard: &Shard,
        open: &mut Option<OpenCall>,
        slice: &Range<u64>,
        pace: &Pace,
    ) -> Result<Result<ShardReply>> {
        let (start, end, of_groups) = (slice.start, slice.end, self.of_groups);
        let (is_last, mut pace) = (end == HASH_END, Some(pace));
        if let Some(mut call) = open.take() {
            _ = call.requests.send(SliceRequest { scan: None, of_groups, start, end });
            let reply = tokio::select! {
                biased;
                reply = read_reply(&mut call.responses, shard, is_last, &self.resources) => {
                    reply.map_err(|status| call.target.blame(status))
                }
                error = shard.until_replaceable(&call.target) => Err(error),
            };
            match reply {
                Ok(reply) => {
                    *open = Some(call);
                    return Ok(reply);
                }
                Err(error) => shard.give_up_on(&call.target, error)?,
            }
            // The other shards have only a slice to send, so their pace says nothing of this one's.
            pace = None;
        }
        let call = |mut client: ShardClient, identity| async move {
            let (requests, queued) = mpsc::unbounded_channel();
            let scan = Some(addressed(&self.request, identity, self.deadline));
            _ = requests.send(SliceRequest { scan, of_groups, start, end });
            let mut responses =
                client.scan_slices(UnboundedReceiverStream::new(queued)).await?.into_inner();
            let reply = read_reply(&mut responses, shard, is_last, &self.resources).await?;
            Ok((reply, requests, responses))
        };
        let is_refusal = |(reply, ..): &(Result<_>, _, _)| reply.is_err();
        let (target, (reply, requests, responses)) =
            shard.ask_some_replica(pace, is_refusal, call).await?;
        *open = Some(OpenCall { target, requests, responses });
        Ok(reply)
    }
}
