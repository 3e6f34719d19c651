//! The gRPC service that merge servers call.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::stream::{self, BoxStream};
use futures::{FutureExt, StreamExt};
use quadrat_core::{Error, Result, invalid};

use quadrat_proto::internal::scan_response::Part;
use quadrat_proto::internal::shard_service_server::ShardService;
use quadrat_proto::internal::{
    CompactRequest, CompactResponse, DescribeRequest, DescribeResponse, Identity, RewriteRequest,
    RewriteResponse, ScanRequest, ScanResponse, SliceRequest, StatisticsRequest,
    StatisticsResponse, SweepRequest, SweepResponse, TableVersion, WriteRequest, WriteResponse,
};
use quadrat_service::resources::Job;
use quadrat_service::{from_status, to_status};
use quadrat_store::Table;
use tokio::runtime::Handle;
use tokio::sync::mpsc;
use tokio::time::timeout_at;
use tonic::{Request, Response, Status, Streaming};

use crate::catalog::tampered;
use crate::follow::MAX_STORE_SILENCE;
use crate::index::Segment;
use crate::sliced_call::SlicedCall;
use crate::{ShardServer, rewrite, scan, statistics, write};

const MAX_READS: u32 = 3;

type Reply<T> = Result<Response<T>, Status>;
type Responses = BoxStream<'static, Result<ScanResponse, Status>>;
/// A scan's reply, or why it doesn't fit the memory budget.
type Outcome = Result<scan::Reply, String>;

#[tonic::async_trait]
impl ShardService for ShardServer {
    type ScanStream = Responses;
    type ScanSlicesStream = Responses;

    async fn describe(&self, request: Request<DescribeRequest>) -> Reply<DescribeResponse> {
        let DescribeRequest { protocol, news, is_complete } = request.into_inner();
        self.store.hear(&news);
        if protocol < self.identity.protocol {
            *self.elder_heard.lock() = Some(Instant::now());
        }
        let news = if is_complete { self.store.versions_known() } else { self.store.news() };
        Ok(Response::new(DescribeResponse { news, ..self.description() }))
    }

    async fn scan(&self, request: Request<ScanRequest>) -> Reply<Responses> {
        let outcome = self.answer(request.into_inner()).await.map_err(to_status)?;
        Ok(Response::new(responses(outcome)))
    }

    async fn scan_slices(&self, requests: Request<Streaming<SliceRequest>>) -> Reply<Responses> {
        self.answer_slices(requests.into_inner()).await.map(Response::new).map_err(to_status)
    }

    async fn statistics(&self, request: Request<StatisticsRequest>) -> Reply<StatisticsResponse> {
        self.summarise(request.into_inner()).await.map(Response::new).map_err(to_status)
    }

    async fn write(&self, request: Request<Streaming<WriteRequest>>) -> Reply<WriteResponse> {
        write::write(self, request.into_inner()).await.map(Response::new).map_err(to_status)
    }

    async fn rewrite(&self, request: Request<RewriteRequest>) -> Reply<RewriteResponse> {
        rewrite::rewrite(self, request.into_inner()).await.map(Response::new).map_err(to_status)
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
    /// Asks nothing of the store, and waits for nothing.
    pub fn description(&self) -> DescribeResponse {
        let mut description = DescribeResponse {
            identity: Some(self.identity.clone()),
            ready: *self.ready.borrow(),
            draining: self.draining.is_cancelled(),
            cut_off: self.store_heard.lock().elapsed() > MAX_STORE_SILENCE,
            store_is_full: self.store.is_full(),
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

    async fn answer(&self, request: ScanRequest) -> Result<Outcome> {
        let deadline = deadline_after(request.timeout_ms)?;
        let mut tables = Vec::new();
        for table in [request.table].into_iter().chain(request.other_tables.into_iter().map(Some)) {
            tables.push(self.table_at(request.identity.clone(), table).await?);
        }
        let (segments, resources) =
            (|table| self.catalog.segments_to_scan(table), self.resources.clone());
        self.read(&tables, deadline, segments, move |tables, segments, job| {
            let memory = &resources.reserve();
            let mut scan = quadrat_proto::decode_scan(&request.scan, |bytes| memory.grow(bytes))?;
            scan.derived
                .iter_mut()
                .for_each(|derived| derived.actorless = request.actorless.clone());
            let shards = Vec::from_iter(
                tables
                    .iter()
                    .zip(segments)
                    .map(|(table, segments)| scan::Shard { schema: &table.schema, segments }),
            );
            let (scan::Shard { schema, segments }, other_tables) = (shards[0], &shards[1..]);
            refusing(
                scan::Request { scan: &scan, schema, segments, other_tables, job, memory }.answer(),
            )
        })
        .await
    }

    async fn answer_slices(&self, mut requests: Streaming<SliceRequest>) -> Result<Responses> {
        let SliceRequest { scan, of_groups, start, end } =
            requests.message().await.map_err(from_status)?.unwrap_or_default();
        let request = scan.ok_or_else(|| invalid!("the first slice must come with its scan"))?;
        let deadline = deadline_after(request.timeout_ms)?;
        let table = self.table_at(request.identity, request.table).await?;
        let call = SlicedCall {
            segments: indexed(&table, deadline, self.catalog.segments_to_scan(&table)).await?,
            table,
            catalog: self.catalog.clone(),
            scan: request.scan,
            of_groups,
            deadline,
            memory: self.resources.reserve(),
            runtime: Handle::current(),
        };
        // The next slice is asked for only once the last has been read, so few ever wait here.
        let ((sender, mut replies), resources) =
            (mpsc::unbounded_channel(), self.resources.clone());
        let work = move |job: &Job| {
            let served = call.serve(job, start..end, requests, |reply| _ = sender.send(Ok(reply)));
            if let Err(cause) = refusing(served)? {
                _ = sender.send(Err(cause));
            }
            Ok(())
        };
        // The job stops when this stream is dropped.
        let running =
            async move { resources.run(deadline, work).await.err().map(|it| Err(to_status(it))) };
        let failure = running.into_stream().filter_map(std::future::ready);
        let replies =
            stream::poll_fn(move |context| replies.poll_recv(context)).flat_map(responses);
        Ok(stream::select(replies, failure).boxed())
    }

    async fn summarise(&self, request: StatisticsRequest) -> Result<StatisticsResponse> {
        let deadline = deadline_after(request.timeout_ms)?;
        let tables = [self.table_at(request.identity, request.table).await?];
        self.read(
            &tables,
            deadline,
            |table| self.catalog.segments(table),
            move |tables, segments, job| {
                statistics::of(&tables[0], request.column as usize, &segments[0], job)
            },
        )
        .await
    }

    /// Runs `work` on the CPU pool, on the segments that `find` gives for each table. It starts again if
    /// another program writes to one of their files, since neither an answer nor an error is then sound.
    async fn read<'t, T: Send + 'static, Found: Future<Output = Result<Vec<Arc<Segment>>>>>(
        &self,
        tables: &'t [Arc<Table>],
        deadline: Instant,
        find: impl Fn(&'t Table) -> Found,
        work: impl FnOnce(&[Arc<Table>], &[Vec<Arc<Segment>>], &Job) -> Result<T>
        + Clone
        + Send
        + 'static,
    ) -> Result<T> {
        for _ in 0..MAX_READS {
            let mut segments = Vec::new();
            for table in tables {
                segments.push(indexed(table, deadline, find(table)).await?);
            }
            let are_sound = || !segments.iter().flatten().any(|segment| segment.is_tampered());
            if are_sound() {
                let (work, tables, all) = (work.clone(), tables.to_vec(), segments.clone());
                let outcome =
                    self.resources.run(deadline, move |job| work(&tables, &all, job)).await;
                if are_sound() {
                    return outcome;
                }
            }
            self.catalog.forget_tampered();
        }
        Err(tampered())
    }

    pub(crate) async fn table_at(
        &self,
        id: Option<Identity>,
        at: Option<TableVersion>,
    ) -> Result<Arc<Table>> {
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

async fn indexed<T>(
    table: &Table,
    deadline: Instant,
    find: impl Future<Output = Result<T>>,
) -> Result<T> {
    let still_indexing = |_| Error::Timeout(format!("it is still indexing `{}`", table.name));
    timeout_at(deadline.into(), find).await.map_err(still_indexing)?
}

/// On the CPU pool, nothing but memory can be exhausted.
fn refusing<T>(outcome: Result<T>) -> Result<Result<T, String>> {
    match outcome {
        Err(Error::Exhausted(cause)) => Ok(Err(cause)),
        other => other.map(Ok),
    }
}

fn responses(outcome: Outcome) -> Responses {
    let respond = |part| Ok(ScanResponse { part: Some(part) });
    match outcome {
        Ok(reply) => stream::iter(reply.into_parts().map(respond)).boxed(),
        Err(cause) => stream::iter([respond(Part::Refusal(cause))]).boxed(),
    }
}

fn deadline_after(timeout_ms: u64) -> Result<Instant> {
    let deadline = Instant::now().checked_add(Duration::from_millis(timeout_ms));
    deadline.ok_or_else(|| invalid!("the timeout is too long"))
}
