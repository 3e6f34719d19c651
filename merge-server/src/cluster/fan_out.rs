//! One call on every shard at once. Dropping a call resets its stream, which stops the shard's
//! work: so the first failure, the deadline or a caller that leaves cancels all the rest.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Instant;

use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use prost::Message;
use quadrat_core::resources::Reservation;
use quadrat_core::{Error, Result};
use quadrat_proto::from_status;
use quadrat_proto::internal::scan_response::Part;
use quadrat_proto::internal::{ScanRequest, StatisticsRequest, StatisticsResponse};
use tokio::time::timeout_at;
use tonic::{Code, Status};

use super::layout::listed;
use super::{ShardHandle, ShardReply};

/// Every shard's reply, in order. On failure, `reservation` is left as it was.
pub async fn fan_out(
    shards: &[ShardHandle],
    request: &ScanRequest,
    deadline: Instant,
    reservation: &Reservation,
) -> Result<Vec<ShardReply>> {
    let charged_bytes = AtomicUsize::new(0);
    let charge = |bytes| {
        reservation.grow(bytes)?;
        charged_bytes.fetch_add(bytes, Relaxed);
        Ok(())
    };
    let outcome =
        gather(shards, deadline, |at| read_reply(&shards[at], request, deadline, &charge)).await;
    outcome.inspect_err(|_| reservation.shrink(charged_bytes.load(Relaxed)))
}

pub async fn statistics(
    shards: &[ShardHandle],
    request: &StatisticsRequest,
    deadline: Instant,
) -> Result<Vec<StatisticsResponse>> {
    let call = |at: usize| async move {
        let (shard, timeout_ms) = (&shards[at], millis_until(deadline));
        let identity = Some(shard.identity.clone());
        let request = StatisticsRequest { identity, timeout_ms, ..request.clone() };
        let reply = shard.client.clone().statistics(request).await;
        Ok(reply.map_err(|status| blame(shard, status))?.into_inner())
    };
    gather(shards, deadline, call).await
}

fn millis_until(deadline: Instant) -> u64 {
    deadline.saturating_duration_since(Instant::now()).as_millis() as u64 + 1
}

type Charge<'a> = &'a (dyn Fn(usize) -> Result<()> + Sync);

async fn gather<T, F: Future<Output = Result<T>>>(
    shards: &[ShardHandle],
    deadline: Instant,
    call: impl Fn(usize) -> F,
) -> Result<Vec<T>> {
    let mut replies: Vec<_> = shards.iter().map(|_| None).collect();
    let mut calls: FuturesUnordered<_> =
        (0..shards.len()).map(|at| call(at).map(move |reply| (at, reply))).collect();
    loop {
        match timeout_at(deadline.into(), calls.next()).await {
            Ok(None) => return Ok(replies.into_iter().flatten().collect()),
            Ok(Some((at, Ok(reply)))) => replies[at] = Some(reply),
            Ok(Some((_, Err(Error::Timeout(_))))) | Err(_) => break,
            Ok(Some((_, Err(error)))) => return Err(error),
        }
    }
    let late = shards.iter().zip(&replies).filter(|(_, reply)| reply.is_none());
    Err(Error::Timeout(format!(
        "the query ran out of time waiting for {}; raise `timeout`, or check `quadrat status`",
        listed(late.map(|(shard, _)| shard.label.clone()), ", ")
    )))
}

async fn read_reply(
    shard: &ShardHandle,
    request: &ScanRequest,
    deadline: Instant,
    charge: Charge<'_>,
) -> Result<ShardReply> {
    let request = ScanRequest {
        identity: Some(shard.identity.clone()),
        timeout_ms: millis_until(deadline),
        ..request.clone()
    };
    let failed = |status| blame(shard, status);
    let mut stream = shard.client.clone().scan(request).await.map_err(failed)?.into_inner();

    let (mut pages, mut summary) = (Vec::new(), None);
    // Reads to the end, since leaving early would reset a stream that has succeeded.
    while let Some(response) = stream.message().await.map_err(failed)? {
        match (response.part, &summary) {
            (Some(Part::Page(page)), None) => {
                charge(page.encoded_len())?;
                pages.push(page);
            }
            (Some(Part::Summary(last)), None) => summary = Some(last),
            _ => return Err(Error::Internal(format!("{} sent a malformed reply", shard.label))),
        }
    }
    let cut_off = || Error::Unavailable(format!("the reply of {} was cut off", shard.label));
    Ok(ShardReply { pages, rows_scanned: summary.ok_or_else(cut_off)?.rows_scanned })
}

/// Names the shard, unless the fault is in the query.
pub fn blame(shard: &ShardHandle, status: Status) -> Error {
    match (status.code(), from_status(status)) {
        (Code::InvalidArgument, error) => error,
        (Code::Unimplemented, _) => {
            Error::Unavailable(format!("{} is no longer a shard server", shard.label))
        }
        // The caller is still here, so it is the server that is stopping.
        (_, Error::Cancelled(message)) => Error::Unavailable(message).context(&shard.label),
        (_, error) => error.context(&shard.label),
    }
}
