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
use quadrat_service::resources::{Job, Reservation};
use quadrat_service::to_status;
use quadrat_store::Table;
use tokio::time::timeout_at;
use tonic::{Request, Response, Status, Streaming};

use crate::compaction::permit_to_rewrite;
use crate::index::Segment;
use crate::{ShardServer, scan, statistics, write};

/// The store is polled every second, so a longer silence means that it is out of reach.
const MAX_STORE_SILENCE: Duration = Duration::from_secs(5);
const MAX_READS: u32 = 3;

type Reply<T> = Result<Response<T>, Status>;

#[tonic::async_trait]
impl ShardService for ShardServer {
    type ScanStream = BoxStream<'static, Result<ScanResponse, Status>>;

    async fn describe(&self, _: Request<DescribeRequest>) -> Reply<DescribeResponse> {
        Ok(Response::new(self.description()))
    }

    async fn scan(&self, request: Request<ScanRequest>) -> Reply<Self::ScanStream> {
        let memory = Arc::new(self.resources.reserve());
        let parts = self.answer(request.into_inner(), memory.clone()).await.map_err(to_status)?;
        let send = move |part| {
            // The pages count against the budget until the last has gone.
            let _held = &memory;
            Ok(ScanResponse { part: Some(part) })
        };
        Ok(Response::new(futures::stream::iter(parts).map(send).boxed()))
    }

    async fn statistics(&self, request: Request<StatisticsRequest>) -> Reply<StatisticsResponse> {
        self.summarise(request.into_inner()).await.map(Response::new).map_err(to_status)
    }

    async fn write(&self, request: Request<Streaming<WriteRequest>>) -> Reply<WriteResponse> {
        write::write(self, request.into_inner()).await.map(Response::new).map_err(to_status)
    }

    async fn rewrite(&self, request: Request<RewriteRequest>) -> Reply<RewriteResponse> {
        self.filter_file(request.into_inner()).await.map(Response::new).map_err(to_status)
    }

    async fn compact(&self, request: Request<CompactRequest>) -> Reply<CompactResponse> {
        let CompactRequest { identity, table } = request.into_inner();
        self.check_identity(identity.as_ref()).map_err(to_status)?;
        self.compactor.compact_fully(&table).await.map_err(to_status)?;
        Ok(Response::new(CompactResponse {}))
    }

    async fn sweep(&self, _: Request<SweepRequest>) -> Reply<SweepResponse> {
        self.sweep_cache().await.map_err(to_status)?;
        Ok(Response::new(SweepResponse {}))
    }
}

impl ShardServer {
    /// Reads only memory, and waits for nothing.
    pub fn description(&self) -> DescribeResponse {
        let mut description = DescribeResponse {
            identity: Some(self.identity.clone()),
            ready: *self.ready.borrow(),
            draining: self.draining.is_cancelled(),
            cut_off: self.store_heard.lock().elapsed() > MAX_STORE_SILENCE,
            ..DescribeResponse::default()
        };
        for table in self.store.tables_last_seen() {
            for file in self.catalog.files_of(&table) {
                let Some(segment) = self.catalog.indexed(file) else {
                    description.lag_files += 1;
                    continue;
                };
                description.rows += segment.rows() as u64;
                description.index_bytes += segment.bytes() as u64;
            }
        }
        description
    }

    async fn answer(&self, request: ScanRequest, memory: Arc<Reservation>) -> Result<Vec<Part>> {
        let deadline = deadline_after(request.timeout_ms)?;
        let table = self.table_at(request.identity, request.table).await?;
        let segments = || self.catalog.segments_to_scan(&table);
        self.read(&table, deadline, segments, move |table, segments, job| {
            scan::run(&decode_scan(&request.scan)?, &table.schema, segments, job, &memory)
        })
        .await
    }

    async fn summarise(&self, request: StatisticsRequest) -> Result<StatisticsResponse> {
        let deadline = deadline_after(request.timeout_ms)?;
        let table = self.table_at(request.identity, request.table).await?;
        let segments = || self.catalog.segments(&table);
        self.read(&table, deadline, segments, move |table, segments, job| {
            statistics::of(table, request.column as usize, segments, job)
        })
        .await
    }

    /// Runs `work` on the CPU pool, on the segments that `find` gives. It starts again if another
    /// program writes to one of their files, since neither an answer nor an error is then sound.
    async fn read<T: Send + 'static, Found: Future<Output = Result<Vec<Arc<Segment>>>>>(
        &self,
        table: &Arc<Table>,
        deadline: Instant,
        find: impl Fn() -> Found,
        work: impl FnOnce(&Table, &[Arc<Segment>], &Job) -> Result<T> + Clone + Send + 'static,
    ) -> Result<T> {
        let still_indexing = |_| Error::Timeout(format!("it is still indexing `{}`", table.name));
        for _ in 0..MAX_READS {
            let segments = timeout_at(deadline.into(), find()).await.map_err(still_indexing)??;
            let are_sound = || !segments.iter().any(|segment| segment.is_tampered());
            if are_sound() {
                let (work, table, all) = (work.clone(), table.clone(), segments.clone());
                let outcome =
                    self.resources.run(deadline, move |job| work(&table, &all, job)).await;
                if are_sound() {
                    return outcome;
                }
            }
            self.catalog.forget_tampered();
        }
        Err(Error::Unavailable("something else keeps writing to its cache".into()))
    }

    async fn filter_file(&self, request: RewriteRequest) -> Result<RewriteResponse> {
        let table = self.table_at(request.identity, request.table).await?;
        let file = table.files.iter().find(|file| file.name == request.file);
        let file = file.ok_or_else(|| invalid!("`{}` has no such file", table.name))?;
        let garbled = |error: serde_json::Error| Error::Internal(error.to_string());
        let filter = serde_json::from_str(&request.filter).map_err(garbled)?;
        let _lease = self.store.lease(&table);
        let _permit = permit_to_rewrite(std::slice::from_ref(file)).await;
        let scratch = self.catalog.builder.scratch()?;
        let filtered = self.store.filter_file(&table, file, &filter, scratch).await?;
        if let Some(files) = &filtered.replacement {
            self.catalog.index_ahead(&table, files).await?;
        }
        Ok(RewriteResponse { filtered: serde_json::to_string(&filtered).map_err(garbled)? })
    }

    async fn table_at(&self, id: Option<Identity>, at: Option<TableVersion>) -> Result<Arc<Table>> {
        self.check_identity(id.as_ref())?;
        let wanted = at.unwrap_or_default();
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

fn deadline_after(timeout_ms: u64) -> Result<Instant> {
    let deadline = Instant::now().checked_add(Duration::from_millis(timeout_ms));
    deadline.ok_or_else(|| invalid!("the timeout is too long"))
}
