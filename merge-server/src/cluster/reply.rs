//! The request for a scan, and one shard's reply to it.

use std::time::Instant;

use quadrat_core::scan::Scan;
use quadrat_core::{Error, Result};
use quadrat_proto::encode_scan;
use quadrat_proto::internal::scan_response::Part;
use quadrat_proto::internal::{Identity, Page, ScanRequest, ScanResponse, ScanSummary};
use quadrat_service::resources::{Reservation, Resources};
use quadrat_store::Table;
use tonic::{Status, Streaming};

use super::{Shard, version_of};

/// One shard's whole answer to a scan, or to a slice of it.
pub struct ShardReply {
    pub pages: Vec<Page>,
    pub summary: ScanSummary,
    /// What the pages take of the budget.
    _memory: Reservation,
}

/// All that is the same for every shard.
pub fn scan_request(table: &Table, scan: &Scan) -> Result<ScanRequest> {
    Ok(ScanRequest {
        table: Some(version_of(table)),
        scan: encode_scan(scan)?,
        actorless: scan.derived.as_ref().map(|it| it.actorless.clone()).unwrap_or_default(),
        ..ScanRequest::default()
    })
}

pub fn addressed(request: &ScanRequest, identity: Identity, deadline: Instant) -> ScanRequest {
    let actorless =
        if identity.shard == 0 { request.actorless.clone() } else { Default::default() };
    ScanRequest {
        identity: Some(identity),
        timeout_ms: millis_until(deadline),
        actorless,
        ..request.clone()
    }
}

pub fn millis_until(deadline: Instant) -> u64 {
    deadline.saturating_duration_since(Instant::now()).as_millis() as u64 + 1
}

/// The outer error is the replica's. The inner one is the query's, so no other replica is tried.
pub async fn read_reply(
    stream: &mut Streaming<ScanResponse>,
    shard: &Shard,
    is_last: bool,
    resources: &Resources,
) -> Result<Result<ShardReply>, Status> {
    let malformed = || Status::internal("its reply is malformed");
    let (mut pages, memory) = (Vec::new(), resources.reserve());
    let summary = loop {
        let response = stream.message().await?;
        match response.ok_or_else(|| Status::unavailable("its reply was cut off"))?.part {
            Some(Part::Page(page)) => match memory.grow(page.allocated_bytes()) {
                Ok(()) => pages.push(page),
                Err(error) => return Ok(Err(error)),
            },
            Some(Part::Summary(summary)) => break summary,
            Some(Part::Refusal(cause)) => {
                return Ok(Err(Error::Exhausted(cause).context(shard.label())));
            }
            None => return Err(malformed()),
        }
    };
    // Reads to the end, since leaving early would reset a stream that has succeeded.
    if is_last && stream.message().await?.is_some() {
        return Err(malformed());
    }
    Ok(Ok(ShardReply { pages, summary, _memory: memory }))
}
