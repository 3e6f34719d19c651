//! The gRPC service that merge servers call.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::StreamExt;
use futures::stream::BoxStream;
use quadrat_core::{Error, Result, invalid};
use quadrat_proto::decode_scan;
use quadrat_proto::internal::scan_response::Part;
use quadrat_proto::internal::shard_service_server::ShardService;
use quadrat_proto::internal::{
    CompactRequest, CompactResponse, DescribeRequest, DescribeResponse, Identity, RewriteRequest,
    RewriteResponse, ScanRequest, ScanResponse, StatisticsRequest, StatisticsResponse,
    SweepRequest, SweepResponse, TableVersion, WriteRequest, WriteResponse,
};
use quadrat_service::resources::Reservation;
use quadrat_service::to_status;
use quadrat_store::Table;
use tonic::{Request, Response, Status, Streaming};

use crate::catalog::Totals;
use crate::compaction::turn_to_rewrite;
use crate::index::Segment;
use crate::{ShardServer, scan, statistics, write};

/// The store is asked every second.
const MAX_STORE_SILENCE: Duration = Duration::from_secs(5);
const MAX_READS: u32 = 3;

#[tonic::async_trait]
impl ShardService for ShardServer {
    type ScanStream = BoxStream<'static, Result<ScanResponse, Status>>;

    async fn describe(
        &self,
        _: Request<DescribeRequest>,
    ) -> Result<Response<DescribeResponse>, Status> {
        let Totals { rows, bytes: index_bytes, files_to_index: lag_files } = self.catalog.totals();
        let (identity, ready) = (Some(self.identity.clone()), *self.ready.borrow());
        Ok(Response::new(DescribeResponse {
            identity,
            ready,
            rows,
            index_bytes,
            lag_files,
            draining: self.draining.is_cancelled(),
            cut_off: self.store_heard.lock().elapsed() > MAX_STORE_SILENCE,
        }))
    }

    async fn scan(
        &self,
        request: Request<ScanRequest>,
    ) -> Result<Response<Self::ScanStream>, Status> {
        let memory = Arc::new(self.resources.reserve());
        let parts = self.answer(request.into_inner(), memory.clone()).await.map_err(to_status)?;
        let send = move |part| {
            // The pages count against the budget until the last has gone.
            let _held = &memory;
            Ok(ScanResponse { part: Some(part) })
        };
        Ok(Response::new(futures::stream::iter(parts).map(send).boxed()))
    }

    async fn statistics(
        &self,
        request: Request<StatisticsRequest>,
    ) -> Result<Response<StatisticsResponse>, Status> {
        self.summarise(request.into_inner()).await.map(Response::new).map_err(to_status)
    }

    async fn write(
        &self,
        request: Request<Streaming<WriteRequest>>,
    ) -> Result<Response<WriteResponse>, Status> {
        write::write(self, request.into_inner()).await.map(Response::new).map_err(to_status)
    }

    async fn rewrite(
        &self,
        request: Request<RewriteRequest>,
    ) -> Result<Response<RewriteResponse>, Status> {
        self.filter_file(request.into_inner()).await.map(Response::new).map_err(to_status)
    }

    async fn compact(
        &self,
        request: Request<CompactRequest>,
    ) -> Result<Response<CompactResponse>, Status> {
        let CompactRequest { identity, table } = request.into_inner();
        self.check_identity(identity.as_ref()).map_err(to_status)?;
        self.compactor.compact_fully(&table).await.map_err(to_status)?;
        Ok(Response::new(CompactResponse {}))
    }

    async fn sweep(&self, _: Request<SweepRequest>) -> Result<Response<SweepResponse>, Status> {
        self.catalog.sweep().await.map_err(to_status)?;
        Ok(Response::new(SweepResponse {}))
    }
}

impl ShardServer {
    /// Refuses a request that was meant for other slots or another store.
    pub(crate) fn check_identity(&self, expected: Option<&Identity>) -> Result<()> {
        let Identity { store_id, shard, shards } = &self.identity;
        if expected == Some(&self.identity) {
            return Ok(());
        }
        Err(Error::Unavailable(format!(
            "it now holds shard {shard} of {shards} of the store {store_id}, not what was asked for"
        )))
    }

    async fn answer(&self, request: ScanRequest, memory: Arc<Reservation>) -> Result<Vec<Part>> {
        self.check_identity(request.identity.as_ref())?;
        let deadline = deadline_after(request.timeout_ms)?;
        let table = self.table_at(request.table.unwrap_or_default()).await?;
        let segments = || indexed_by(deadline, &table, self.catalog.segments_to_scan(&table));
        let read = |segments: Arc<[_]>| {
            let (scan, table, memory) = (request.scan.clone(), table.clone(), memory.clone());
            self.resources.run(deadline, move |job| {
                scan::run(&decode_scan(&scan)?, &table.schema, &segments, job, &memory)
            })
        };
        self.read_untampered(segments, read).await
    }

    async fn summarise(&self, request: StatisticsRequest) -> Result<StatisticsResponse> {
        self.check_identity(request.identity.as_ref())?;
        let deadline = deadline_after(request.timeout_ms)?;
        let table = self.table_at(request.table.unwrap_or_default()).await?;
        let segments = || indexed_by(deadline, &table, self.catalog.segments(&table));
        let read = |segments: Arc<[_]>| {
            let (table, column) = (table.clone(), request.column as usize);
            self.resources.run(deadline, move |job| statistics::of(&table, column, &segments, job))
        };
        self.read_untampered(segments, read).await
    }

    /// Believes neither an answer nor an error that came from a segment that was written to.
    async fn read_untampered<T, Found, Read>(
        &self,
        find: impl Fn() -> Found,
        read: impl Fn(Arc<[Arc<Segment>]>) -> Read,
    ) -> Result<T>
    where
        Found: Future<Output = Result<Vec<Arc<Segment>>>>,
        Read: Future<Output = Result<T>>,
    {
        for _ in 0..MAX_READS {
            let segments: Arc<[_]> = find().await?.into();
            let are_sound = || !segments.iter().any(|segment| segment.is_tampered());
            if are_sound() {
                let outcome = read(segments.clone()).await;
                if are_sound() {
                    return outcome;
                }
            }
            self.catalog.forget_tampered();
        }
        Err(Error::Unavailable("something else keeps writing to its cache".into()))
    }

    async fn filter_file(&self, request: RewriteRequest) -> Result<RewriteResponse> {
        self.check_identity(request.identity.as_ref())?;
        let table = self.table_at(request.table.unwrap_or_default()).await?;
        let file = table.files.iter().find(|file| file.name == request.file);
        let file = file.ok_or_else(|| invalid!("`{}` has no such file", table.name))?;
        let garbled = |error: serde_json::Error| Error::Internal(error.to_string());
        let filter = serde_json::from_str(&request.filter).map_err(garbled)?;
        let _lease = self.store.lease(&table);
        let _turn = turn_to_rewrite(std::slice::from_ref(file)).await;
        let scratch = self.catalog.scratch()?;
        let replacement = self.store.filter_file(&table, file, &filter, scratch).await?;
        if let Some(files) = &replacement {
            self.catalog.index_ahead(&table, files).await?;
        }
        Ok(RewriteResponse { replacement: serde_json::to_string(&replacement).map_err(garbled)? })
    }

    async fn table_at(&self, wanted: TableVersion) -> Result<Arc<Table>> {
        let table = self.store.at(&wanted.name, wanted.version).await?;
        if table.uuid.to_string() != wanted.uuid || table.commit.to_string() != wanted.commit {
            return Err(Error::Unavailable(format!(
                "it knows another table `{}` at version {}; after a restore, restart every server",
                wanted.name, wanted.version
            )));
        }
        Ok(table)
    }
}

async fn indexed_by<T>(
    deadline: Instant,
    table: &Table,
    indexing: impl Future<Output = Result<T>>,
) -> Result<T> {
    let still_indexing = |_| Error::Timeout(format!("it is still indexing `{}`", table.name));
    tokio::time::timeout_at(deadline.into(), indexing).await.map_err(still_indexing)?
}

fn deadline_after(timeout_ms: u64) -> Result<Instant> {
    let deadline = Instant::now().checked_add(Duration::from_millis(timeout_ms));
    deadline.ok_or_else(|| invalid!("the timeout is too long"))
}
