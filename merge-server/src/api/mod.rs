//! The public APIs. gRPC, HTTP and PostgreSQL's protocol are thin skins over one way of running a query: parse, wait
//! for admission, prepare, execute, and spell out the batches.

mod admission;
mod encoding;
mod formats;
mod grpc;
mod grpc_intake;
mod grpc_load;
mod grpc_tables;
mod http;
mod http_events;
mod monitor;
mod page;
mod postgres;
pub mod render;
mod statistics;
mod table_views;
mod upload;

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::middleware::map_request_with_state;
use quadrat_core::result::{QueryResult, budget_bytes};
use quadrat_core::{Result, Value};
use quadrat_proto::v1::query_service_server::{self, QueryServiceServer};
use quadrat_proto::v1::table_service_server::{self, TableServiceServer};
use quadrat_proto::{MAX_MESSAGE_BYTES, MAX_QUERY_REQUEST_BYTES, v1};
use quadrat_service::resources::Reservation;
use quadrat_service::serve::{Metrics, with_reflection};
use tokio::sync::{Semaphore, watch};
use tonic::service::Routes;

pub use self::admission::Admission;
use self::monitor::Monitor;
use crate::Backend;
use crate::admin::export::MAX_EXPORTS;
use crate::admin::upkeep;
pub use crate::admin::upkeep::Retention;
use crate::ingest::Loader;
use crate::query::{self, Parameters, QueryInput};

/// How often a merge server that isn't ready looks at its cluster again.
const READINESS_INTERVAL: Duration = Duration::from_millis(100);

#[derive(Clone)]
pub struct Api {
    backend: Arc<Backend>,
    admission: Arc<Admission>,
    loader: Arc<Loader>,
    export_permits: Arc<Semaphore>,
    monitor: Arc<Monitor>,
    /// How soon removed rows are erased. 0 without upkeep in the background.
    erased_within_seconds: u64,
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
        let loader = Arc::new(Loader::new(backend.clone(), max_loads));
        let export_permits = Arc::new(Semaphore::new(MAX_EXPORTS));
        let monitor = Arc::new(Monitor::new(metrics, slow_query)?);
        let watched = (backend.clone(), admission.clone());
        metrics.watch(move || monitor::readings(watched.0.clone(), watched.1.clone()));
        Ok(Self { backend, admission, loader, export_permits, monitor, erased_within_seconds: 0 })
    }

    /// Expires rows in the background, and deletes whatever is no longer kept.
    pub fn start_upkeep(&mut self, kept: Retention) {
        upkeep::start(&self.backend, kept);
        self.erased_within_seconds = (kept.unused_files + upkeep::ERASING_DELAY).as_secs();
    }

    /// Follows a removal: the slow queries may quote its rows. Gives how soon those are erased.
    fn after_removal(&self) -> u64 {
        self.monitor.forget_values();
        self.erased_within_seconds
    }

    pub fn grpc_routes(&self) -> Result<Routes> {
        let queries = QueryServiceServer::new(self.clone())
            .max_decoding_message_size(MAX_QUERY_REQUEST_BYTES);
        let tables =
            TableServiceServer::new(self.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES);
        let intake =
            map_request_with_state(self.backend.capacity.messages.clone(), grpc_intake::hold_back);
        let routes = Routes::new(queries).add_service(tables).into_axum_router().layer(intake);
        with_reflection(routes.into(), v1::DESCRIPTORS)
    }

    pub fn http_routes(&self) -> axum::Router {
        http::routes()
            .merge(http_events::routes())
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
                let Some(problem) = backend.cluster.status().await.problem else {
                    sender.send_replace(true);
                    return;
                };
                if problem != logged {
                    tracing::info!("not ready: {problem}");
                    logged = problem;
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

    /// `sql` is how the query is shown if it is slow. Until its reservation is dropped, the result
    /// counts against the memory budget but not as a running query, so a slow reader blocks nobody.
    async fn answer(
        &self,
        sql: &str,
        input: QueryInput,
        params: Vec<Value>,
        deadline: Option<Instant>,
    ) -> Result<(QueryResult, Reservation)> {
        let mut tracked = self.monitor.begin(sql);
        let memory = self.backend.resources.reserve();
        let work = async {
            // Its own `timeout` limits the wait, so it is parsed first.
            let place = self.admission.join()?;
            let parsed =
                query::parse(&self.backend, input, Parameters::Values(params), deadline).await?;
            let _turn = self.admission.turn(place, Some(parsed.deadline())).await?;
            tracked.leave_queue();
            let result = query::execute(query::prepare(&self.backend, parsed).await?).await?;
            let bytes =
                budget_bytes(result.row_count(), result.columns.len()) + result.text_bytes();
            memory.grow(bytes).map(|()| result)
        };
        let outcome = work.await.inspect_err(|error| tracing::debug!("a query failed: {error}"));
        tracked.end(&outcome);
        Ok((outcome?, memory))
    }
}
