//! The shard servers, as a merge server sees them.
//!
//! They are given as bare addresses, and each says who it is. From their answers comes a *layout*:
//! one server for each shard of one shard count, all on this store. Queries reuse the layout until
//! a call fails. That is safe because every request carries the identity that it expects, and a
//! server that has restarted as something else refuses it.

mod fan_out;
mod layout;
mod server;

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::StreamExt;
use futures::future::join_all;
use futures::stream::FuturesUnordered;
use parking_lot::Mutex;
use quadrat_core::resources::Reservation;
use quadrat_core::scan::Scan;
use quadrat_core::{Error, Result};
use quadrat_proto::internal::shard_service_client::ShardServiceClient;
use quadrat_proto::internal::{
    Identity, Page, ScanRequest, StatisticsRequest, StatisticsResponse, TableVersion,
};
use quadrat_proto::{Dialer, Link, encode_scan, v1};
use quadrat_store::{Store, Table};
use tokio::time::timeout_at;

use self::fan_out::fan_out;
use self::layout::Report;
use self::server::Server;

/// How long a server has to say who it is.
const DESCRIBE_TIMEOUT: Duration = Duration::from_secs(5);
/// How long the other servers have, once those that answered cover every slot.
const STRAGGLER_TIMEOUT: Duration = Duration::from_millis(250);

/// The server chosen for one shard.
#[derive(Clone)]
pub struct ShardHandle {
    pub identity: Identity,
    pub client: ShardServiceClient<Link>,
    /// The shard's number and address, for messages.
    pub label: String,
}

impl ShardHandle {
    /// The error for a call to it that failed.
    pub(crate) fn blame(&self, status: tonic::Status) -> Error {
        fan_out::blame(self, status)
    }
}

/// One shard's whole answer to a scan.
pub struct ShardReply {
    pub pages: Vec<Page>,
    pub rows_scanned: u64,
}

/// What a cluster has had to do so far, and how it stands.
#[derive(Default)]
pub struct Counts {
    /// Calls made again on another replica, after a failure.
    pub retries: u64,
    /// Calls made on a second replica, because the first was slow.
    pub hedges: u64,
    pub partial_answers: u64,
    /// For each shard of the count that answers, its ready servers.
    pub replicas: Vec<u32>,
}

pub struct Cluster {
    store: Store,
    servers: Vec<Server>,
    /// The last layout in which every server was ready, unless a call has failed since.
    layout: Mutex<Option<Arc<[ShardHandle]>>>,
}

impl Cluster {
    /// Connects to nothing yet, so the servers may start later.
    pub fn new(store: Store, addresses: &[String], dialer: Dialer) -> Result<Self> {
        let servers = addresses.iter().map(|address| Server::new(address, &dialer));
        Ok(Self { store, servers: servers.collect::<Result<_>>()?, layout: Mutex::default() })
    }

    pub fn counts(&self) -> Counts {
        Counts::default()
    }

    /// There are no more shards than this.
    pub fn server_count(&self) -> usize {
        self.servers.len()
    }

    /// Every shard's reply, in shard order, or an error that names the shard that gave none.
    /// The pages' bytes are charged to `reservation`.
    pub async fn scan(
        &self,
        table: &Table,
        scan: &Scan,
        deadline: Instant,
        reservation: &Reservation,
    ) -> Result<Vec<ShardReply>> {
        let (table, scan) = (Some(version_of(table)), encode_scan(scan)?);
        let request = &ScanRequest { table, scan, ..ScanRequest::default() };
        let call = |shards: Arc<[_]>| async move {
            fan_out(&shards, request, deadline, reservation).await
        };
        self.on_layout(deadline, call).await
    }

    /// Every shard's statistics of the column at a position, in shard order.
    pub async fn statistics(
        &self,
        table: &Table,
        column: usize,
        deadline: Instant,
    ) -> Result<Vec<StatisticsResponse>> {
        let (table, column) = (Some(version_of(table)), column as u32);
        let request = &StatisticsRequest { table, column, ..StatisticsRequest::default() };
        let call =
            |shards: Arc<[_]>| async move { fan_out::statistics(&shards, request, deadline).await };
        self.on_layout(deadline, call).await
    }

    /// Makes a call on the remembered layout, or failing that on a fresh one.
    async fn on_layout<T, F: Future<Output = Result<T>>>(
        &self,
        deadline: Instant,
        call: impl Fn(Arc<[ShardHandle]>) -> F,
    ) -> Result<T> {
        let forget_on = |error: &Error| {
            if let Error::Unavailable(_) | Error::Conflict(_) | Error::Timeout(_) = error {
                *self.layout.lock() = None;
            }
        };
        let remembered = self.layout.lock().clone();
        if let Some(shards) = remembered {
            match call(shards).await.inspect_err(forget_on) {
                // The servers may have changed since they last said who they are.
                Err(Error::Unavailable(_) | Error::Conflict(_)) => {}
                outcome => return outcome,
            }
        }
        call(self.discover(deadline).await?).await.inspect_err(forget_on)
    }

    /// One server for each shard, in shard order. It asks afresh: a load can't be sent twice.
    pub async fn shards(&self) -> Result<Vec<ShardHandle>> {
        Ok(self.discover(Instant::now() + DESCRIBE_TIMEOUT).await?.to_vec())
    }

    /// Has every server, in the layout or not, drop from its cache what the store no longer has.
    pub async fn sweep(&self) -> Result<()> {
        join_all(self.servers.iter().map(Server::sweep)).await.into_iter().collect()
    }

    /// What every server says now, and whether that is enough to answer queries.
    pub async fn status(&self) -> v1::GetStatusResponse {
        let deadline = Instant::now() + DESCRIBE_TIMEOUT;
        let reports = join_all(self.servers.iter().map(|server| async move {
            let report = timeout_at(deadline.into(), server.describe(self.store.id())).await;
            report.unwrap_or_else(|_| server.silence())
        }))
        .await;
        let problem = match (self.store.table_names().await, layout::choose(&reports)) {
            (Err(error), _) | (_, Err(error)) => error.to_string(),
            (Ok(_), Ok(chosen)) => {
                let indexing = chosen.iter().map(|&at| &reports[at]).find(|r| !r.is_ready());
                indexing.map(Report::explain).unwrap_or_default()
            }
        };
        let mut shard_servers: Vec<_> = reports.iter().map(Report::to_status).collect();
        shard_servers.sort_by_key(|server| (server.shards.is_none(), server.shards, server.shard));
        v1::GetStatusResponse { ready: problem.is_empty(), problem, shard_servers }
    }

    /// Asks every server who it is, and picks a layout.
    async fn discover(&self, deadline: Instant) -> Result<Arc<[ShardHandle]>> {
        let mut deadline = deadline.min(Instant::now() + DESCRIBE_TIMEOUT);
        let mut reports: Vec<_> = self.servers.iter().map(Server::silence).collect();
        let mut answers: FuturesUnordered<_> = (0..self.servers.len())
            .map(|at| async move { (at, self.servers[at].describe(self.store.id()).await) })
            .collect();
        while let Ok(Some((at, report))) = timeout_at(deadline.into(), answers.next()).await {
            reports[at] = report;
            if layout::complete(&reports).is_some() {
                deadline = deadline.min(Instant::now() + STRAGGLER_TIMEOUT);
            }
        }

        let chosen = layout::choose(&reports)?;
        let handle = |(shard, &at): (u32, &usize)| ShardHandle {
            identity: Identity {
                store_id: self.store.id().to_owned(),
                shard,
                shards: chosen.len() as u32,
            },
            client: self.servers[at].client(),
            label: reports[at].label(),
        };
        let shards: Arc<[_]> = (0..).zip(&chosen).map(handle).collect();
        let ready = chosen.iter().all(|&at| reports[at].is_ready());
        *self.layout.lock() = ready.then(|| shards.clone());
        Ok(shards)
    }
}

pub(crate) fn version_of(table: &Table) -> TableVersion {
    TableVersion { name: table.name.clone(), uuid: table.uuid.to_string(), version: table.version }
}
