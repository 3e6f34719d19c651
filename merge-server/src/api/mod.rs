//! The public APIs. gRPC and HTTP are thin skins over one way of running a query: wait for
//! admission, run, and hand back pages.

mod admission;
mod formats;
mod grpc;
mod http;
mod http_events;
mod http_statistics;
mod http_tables;
mod monitor;
mod openapi;
mod page;
pub mod render;
mod upload;

use std::sync::Arc;
use std::time::{Duration, Instant};

use quadrat_core::result::{Cell, QueryResult};
use quadrat_core::{Result, Value};
use quadrat_proto::v1::query_service_server::{self, QueryServiceServer};
use quadrat_proto::v1::table_service_server::{self, TableServiceServer};
use quadrat_proto::{MAX_MESSAGE_BYTES, MAX_QUERY_REQUEST_BYTES, pages, v1};
use quadrat_service::resources::Reservation;
use quadrat_service::serve::{Metrics, with_reflection};
use tokio::sync::watch;
use tonic::service::Routes;

pub use self::admission::Admission;
use self::monitor::Monitor;
use crate::Backend;
use crate::ingest::Tables;

/// How often a merge server that isn't ready looks at its cluster again.
const READINESS_INTERVAL: Duration = Duration::from_millis(100);

#[derive(Clone)]
pub struct Api {
    backend: Arc<Backend>,
    admission: Arc<Admission>,
    tables: Arc<Tables>,
    monitor: Arc<Monitor>,
}

/// A result on its way out. It counts against the memory budget until it is dropped, and not as
/// a running query, so that a slow reader keeps nobody waiting.
struct Answer {
    pages: Box<dyn Iterator<Item = v1::QueryResponse> + Send>,
    memory: Reservation,
}

impl Api {
    pub const SERVICE_NAMES: [&str; 2] =
        [query_service_server::SERVICE_NAME, table_service_server::SERVICE_NAME];

    pub fn new(
        backend: Backend,
        admission: Admission,
        max_loads: u32,
        metrics: &Metrics,
        slow_query: Duration,
    ) -> Result<Self> {
        let (backend, admission) = (Arc::new(backend), Arc::new(admission));
        let tables = Arc::new(Tables::new(backend.clone(), max_loads));
        let monitor = Arc::new(Monitor::new(metrics, slow_query)?);
        let watched = (backend.clone(), admission.clone());
        metrics.watch(move || monitor::readings(watched.0.clone(), watched.1.clone()));
        Ok(Self { backend, admission, tables, monitor })
    }

    /// Expires rows in the background, and deletes files that have been unused for `age`.
    pub fn start_upkeep(&self, age: Duration) {
        crate::admin::upkeep::start(&self.backend, age);
    }

    pub fn grpc_routes(&self) -> Result<Routes> {
        let queries = QueryServiceServer::new(self.clone())
            .max_decoding_message_size(MAX_QUERY_REQUEST_BYTES);
        let tables = TableServiceServer::from_arc(self.tables.clone())
            .max_decoding_message_size(MAX_MESSAGE_BYTES);
        with_reflection(Routes::new(queries).add_service(tables), v1::DESCRIPTORS)
    }

    pub fn http_routes(&self) -> axum::Router {
        http::routes()
            .merge(http_events::routes())
            .merge(http_statistics::routes())
            .merge(http_tables::routes())
            .merge(openapi::routes())
            .merge(monitor::routes())
            .merge(page::routes())
            .with_state(self.clone())
    }

    /// Turns true once the store is reached and every slot has a ready server. It stays true when
    /// a shard is lost, so that callers still reach a server that can name the shard.
    pub fn readiness(&self) -> watch::Receiver<bool> {
        let (sender, receiver) = watch::channel(false);
        let backend = self.backend.clone();
        tokio::spawn(async move {
            let mut logged = String::new();
            while !sender.is_closed() {
                let status = backend.cluster.status().await;
                if status.ready {
                    sender.send_replace(true);
                    return;
                }
                if status.problem != logged {
                    tracing::info!("not ready: {}", status.problem);
                    logged = status.problem;
                }
                tokio::time::sleep(READINESS_INTERVAL).await;
            }
        });
        receiver
    }

    /// Runs `work` when its turn comes.
    async fn in_turn<T>(
        &self,
        deadline: Option<Instant>,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let _turn = self.admission.enter(deadline).await?;
        work.await.inspect_err(|error| tracing::debug!("a query failed: {error}"))
    }

    /// `sql` is how the query is shown if it is slow.
    async fn answer(
        &self,
        sql: &str,
        deadline: Option<Instant>,
        query: impl Future<Output = Result<QueryResult>>,
    ) -> Result<Answer> {
        let mut run = self.monitor.begin(sql);
        let memory = self.backend.resources.reserve();
        let work = async {
            run.leave_queue();
            let result = query.await?;
            memory.grow(size_bytes(&result)).map(|()| result)
        };
        let outcome = self.in_turn(deadline, work).await;
        match &outcome {
            Ok(result) => run.succeed(result),
            Err(error) => run.fail(error),
        }
        Ok(Answer { pages: Box::new(pages(outcome?)?), memory })
    }
}

fn size_bytes(result: &QueryResult) -> usize {
    let cell_bytes = |cell: &Cell| match &cell.value {
        Value::Text(text) => size_of::<Cell>() + text.len(),
        _ => size_of::<Cell>(),
    };
    size_of_val(&*result.rows) + result.rows.iter().flatten().map(cell_bytes).sum::<usize>()
}
