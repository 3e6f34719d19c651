//! The shards that one answer comes from, and a call on all of them at once.
//!
//! Dropping a call resets its stream, which stops the shard's work: so the first failure, the
//! deadline or a caller that leaves cancels all the rest.

use std::sync::Arc;
use std::time::Instant;

use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt, TryFutureExt};
use quadrat_core::scan::Scan;
use quadrat_core::{Error, Result};
use quadrat_proto::internal::{ScanRequest, StatisticsRequest, StatisticsResponse};
use quadrat_service::resources::Resources;
use quadrat_store::Table;
use tokio::time::timeout_at;

use super::choice::{ShardChoice, listed};
use super::hedge::Pace;
use super::reply::{ShardReply, addressed, millis_until, read_reply, scan_request};
use super::{Shard, ShardClient, version_of};

#[derive(Clone)]
pub struct ShardSet {
    pub(super) choice: Arc<ShardChoice>,
    /// Those of the choice, in order.
    pub shards: Arc<[Shard]>,
}

impl ShardSet {
    pub fn is_partial(&self) -> bool {
        !self.choice.is_whole()
    }

    /// Such as `shard 1, shard 2 of 4`.
    pub fn missing(&self) -> String {
        self.choice.missing()
    }

    /// Every shard's reply, in order, or an error that names a shard that gave none. Only derived rows read
    /// `other_tables`.
    pub async fn scan(
        &self,
        (table, other_tables): (&Table, &[Arc<Table>]),
        scan: &Scan,
        deadline: Instant,
        resources: &Resources,
    ) -> Result<Vec<ShardReply>> {
        let other_tables = other_tables.iter().map(|table| version_of(table)).collect();
        let (request, pace, mut asks) = (
            &ScanRequest { other_tables, ..scan_request(table, scan)? },
            Pace::of(self.shards.len()),
            Vec::new(),
        );
        for shard in self.shards.iter() {
            let call = move |mut client: ShardClient, identity| async move {
                let mut responses =
                    client.scan(addressed(request, identity, deadline)).await?.into_inner();
                read_reply(&mut responses, shard, true, resources).await
            };
            let ask = shard.ask_some_replica(Some(&pace), Result::is_err, call);
            asks.push(ask.map_ok(|(_, reply)| reply));
        }
        self.gather(deadline, &pace, asks).await
    }

    /// Every shard's statistics of the column at a position, in order.
    pub async fn statistics(
        &self,
        table: &Table,
        column: usize,
        deadline: Instant,
    ) -> Result<Vec<StatisticsResponse>> {
        let call = |mut client: ShardClient, identity| async move {
            let request = StatisticsRequest {
                identity: Some(identity),
                table: Some(version_of(table)),
                column: column as u32,
                timeout_ms: millis_until(deadline),
            };
            Ok(Ok(client.statistics(request).await?.into_inner()))
        };
        let pace = Pace::of(self.shards.len());
        let asks = Vec::from_iter(self.shards.iter().map(|shard| shard.ask(Some(&pace), &call)));
        self.gather(deadline, &pace, asks).await
    }

    /// Waits for a call to each shard. Its outer error is the shard's, and its inner one the query's.
    pub(super) async fn gather<T>(
        &self,
        deadline: Instant,
        pace: &Pace,
        asks: Vec<impl Future<Output = Result<Result<T>>>>,
    ) -> Result<Vec<T>> {
        let mut replies: Vec<_> = self.shards.iter().map(|_| None).collect();
        let mut calls = FuturesUnordered::new();
        for (at, ask) in asks.into_iter().enumerate() {
            calls.push(ask.map(move |reply| (at, reply)));
        }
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
