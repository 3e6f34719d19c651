//! The shards that one answer comes from, and a call on all of them at once.
//!
//! Dropping a call resets its stream, which stops the shard's work: so the first failure, the
//! deadline or a caller that leaves cancels all the rest.

use std::sync::Arc;
use std::time::Instant;

use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use prost::Message;
use quadrat_core::scan::Scan;
use quadrat_core::{Error, Result};
use quadrat_proto::encode_scan;
use quadrat_proto::internal::scan_response::Part;
use quadrat_proto::internal::shard_service_client::ShardServiceClient;
use quadrat_proto::internal::{Identity, Page, ScanRequest, StatisticsRequest, StatisticsResponse};
use quadrat_service::Link;
use quadrat_service::resources::{Reservation, Resources};
use quadrat_store::Table;
use tokio::time::timeout_at;
use tonic::Status;

use super::choice::{ShardChoice, listed};
use super::hedge::Pace;
use super::{Shard, version_of};

#[derive(Clone)]
pub struct ShardSet {
    pub(super) choice: Arc<ShardChoice>,
    /// Those of the choice, in order.
    pub shards: Arc<[Shard]>,
}

/// One shard's whole answer to a scan.
pub struct ShardReply {
    pub pages: Vec<Page>,
    pub rows_scanned: u64,
    /// What the pages take of the budget.
    pub memory: Reservation,
}

impl ShardSet {
    pub fn is_partial(&self) -> bool {
        !self.choice.is_whole()
    }

    /// Such as `shard 1, shard 2 of 4`.
    pub fn missing(&self) -> String {
        self.choice.missing()
    }

    /// Every shard's reply, in order, or an error that names a shard that gave none.
    pub async fn scan(
        &self,
        table: &Table,
        scan: &Scan,
        deadline: Instant,
        resources: &Resources,
    ) -> Result<Vec<ShardReply>> {
        let (table, scan) = (Some(version_of(table)), encode_scan(scan)?);
        let request = ScanRequest { table, scan, ..ScanRequest::default() };
        let call = |client, identity| {
            let (identity, timeout_ms) = (Some(identity), millis_until(deadline));
            read_reply(client, ScanRequest { identity, timeout_ms, ..request.clone() }, resources)
        };
        self.gather(deadline, call).await
    }

    /// Every shard's statistics of the column at a position, in order.
    pub async fn statistics(
        &self,
        table: &Table,
        column: usize,
        deadline: Instant,
    ) -> Result<Vec<StatisticsResponse>> {
        let call = |mut client: ShardServiceClient<Link>, identity| async move {
            let request = StatisticsRequest {
                identity: Some(identity),
                table: Some(version_of(table)),
                column: column as u32,
                timeout_ms: millis_until(deadline),
            };
            Ok(Ok(client.statistics(request).await?.into_inner()))
        };
        self.gather(deadline, call).await
    }

    /// A call's outer error is the replica's, and its inner one is this server's.
    async fn gather<T, F: Future<Output = Result<Result<T>, Status>>>(
        &self,
        deadline: Instant,
        call: impl Fn(ShardServiceClient<Link>, Identity) -> F,
    ) -> Result<Vec<T>> {
        let pace = Pace::of(self.shards.len());
        let mut replies: Vec<_> = self.shards.iter().map(|_| None).collect();
        let ask = |at: usize| self.shards[at].ask(Some(&pace), &call).map(move |it| (at, it));
        let mut calls: FuturesUnordered<_> = (0..self.shards.len()).map(ask).collect();
        loop {
            match timeout_at(deadline.into(), calls.next()).await {
                Ok(None) => return Ok(replies.into_iter().flatten().collect()),
                Ok(Some((at, Ok(reply)))) => replies[at] = Some(reply?),
                Ok(Some((_, Err(Error::Timeout(_))))) | Err(_) => break,
                Ok(Some((_, Err(error)))) => return Err(error),
            }
            pace.note_reply();
        }
        let late = self.shards.iter().zip(&replies).filter(|(_, reply)| reply.is_none());
        let late = listed(late.map(|(shard, _)| shard.label()), ", ");
        Err(Error::Overdue(format!("waiting for {late}")))
    }
}

fn millis_until(deadline: Instant) -> u64 {
    deadline.saturating_duration_since(Instant::now()).as_millis() as u64 + 1
}

async fn read_reply(
    mut client: ShardServiceClient<Link>,
    request: ScanRequest,
    resources: &Resources,
) -> Result<Result<ShardReply>, Status> {
    let mut stream = client.scan(request).await?.into_inner();
    let (mut pages, mut rows_scanned, memory) = (Vec::new(), None, resources.reserve());
    // Reads to the end, since leaving early would reset a stream that has succeeded.
    while let Some(response) = stream.message().await? {
        match (response.part, rows_scanned) {
            (Some(Part::Page(page)), None) => {
                if let Err(error) = memory.grow(page.encoded_len()) {
                    return Ok(Err(error));
                }
                pages.push(page);
            }
            (Some(Part::RowsScanned(rows)), None) => rows_scanned = Some(rows),
            _ => return Err(Status::internal("its reply is malformed")),
        }
    }
    let rows_scanned = rows_scanned.ok_or_else(|| Status::unavailable("its reply was cut off"))?;
    Ok(Ok(ShardReply { pages, rows_scanned, memory }))
}
