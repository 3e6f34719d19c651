//! The gRPC `TableService`.

use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, stream};
use quadrat_core::{Result, invalid};
use quadrat_proto::v1::table_service_server::TableService;
use quadrat_proto::v1::*;
use quadrat_service::serve::IngestOnly;
use quadrat_service::to_status;
use quadrat_store::{Alteration, ExportChunk, Redefinition, Removed};
use tonic::{Request, Response, Status, Streaming};

use super::{Api, grpc_load, table_views};
use crate::admin::{alter, define, export, list, remove, upkeep};

/// With the longest ids and names, so many fit a stock client's 4 MiB.
const LOADS_PER_PAGE: usize = 500;
/// So that the reply to the largest delete fits that too.
const MAX_UNMATCHED: usize = 1000;

type Reply<T> = Result<Response<T>, Status>;

#[tonic::async_trait]
impl TableService for Api {
    type ListLoadsStream = BoxStream<'static, Result<ListLoadsResponse, Status>>;
    type ExportTableStream = BoxStream<'static, Result<ExportTableResponse, Status>>;

    async fn load(&self, request: Request<Streaming<LoadRequest>>) -> Reply<LoadResponse> {
        let is_ingest_only = request.extensions().get::<IngestOnly>().is_some();
        reply(grpc_load::load(self, request.into_inner(), is_ingest_only).await)
    }

    async fn find_loads(&self, request: Request<FindLoadsRequest>) -> Reply<FindLoadsResponse> {
        reply(grpc_load::find(&self.backend.store, request.into_inner()).await)
    }

    async fn list_tables(&self, _: Request<ListTablesRequest>) -> Reply<ListTablesResponse> {
        reply(list::tables(&self.backend.store).await.map(table_views::listing))
    }

    async fn describe_table(
        &self,
        request: Request<DescribeTableRequest>,
    ) -> Reply<DescribeTableResponse> {
        let table = self.backend.store.table(&request.get_ref().table).await;
        reply(table.map(|table| table_views::description(&table)))
    }

    async fn define_expression(
        &self,
        request: Request<DefineExpressionRequest>,
    ) -> Reply<DefineExpressionResponse> {
        let DefineExpressionRequest { table, name, expression } = request.into_inner();
        let change = |table| Redefinition::define(table, &name, &expression);
        let defined = define::redefine(&self.backend, &table, change).await;
        reply(defined.map(|(version, replaced)| DefineExpressionResponse { version, replaced }))
    }

    async fn undefine_expression(
        &self,
        request: Request<UndefineExpressionRequest>,
    ) -> Reply<UndefineExpressionResponse> {
        let UndefineExpressionRequest { table, name } = request.into_inner();
        let change = |table| Redefinition::undefine(table, &name);
        let removed = define::redefine(&self.backend, &table, change).await;
        reply(removed.map(|(version, _)| UndefineExpressionResponse { version }))
    }

    async fn alter_table(&self, request: Request<AlterTableRequest>) -> Reply<AlterTableResponse> {
        use alter_table_request::Change;
        let AlterTableRequest { table, column, change } = request.into_inner();
        let alteration = match change {
            Some(Change::Rename(name)) => Some(Alteration::Rename { column, name }),
            Some(Change::Drop(true)) => Some(Alteration::Drop { column }),
            Some(Change::Type(number)) => {
                let data_type = Column { name: String::new(), r#type: number }.data_type();
                data_type.map(|data_type| Alteration::Retype { column, data_type })
            }
            Some(Change::Drop(false)) | None => None,
        };
        let missing = || to_status(invalid!("give a `rename`, a `type`, or `drop` as true"));
        let altered = alter::alter(&self.backend, &table, alteration.ok_or_else(missing)?).await;
        reply(altered.map(|version| AlterTableResponse {
            version,
            erased_within_seconds: self.after_removal(),
        }))
    }

    async fn drop_table(&self, request: Request<DropTableRequest>) -> Reply<DropTableResponse> {
        let dropped = self.backend.store.drop_table(&request.get_ref().table).await;
        reply(dropped.map(|it| DropTableResponse {
            version: it.version + 1,
            rows: it.rows(),
            erased_within_seconds: self.after_removal(),
        }))
    }

    async fn list_loads(&self, request: Request<ListLoadsRequest>) -> Reply<Self::ListLoadsStream> {
        let loads = list::loads(&self.backend.store, &request.get_ref().table).await;
        let loads = stream::iter(loads.map_err(to_status)?).map(table_views::load);
        let pages = loads.chunks(LOADS_PER_PAGE).map(|loads| Ok(ListLoadsResponse { loads }));
        Ok(Response::new(pages.boxed()))
    }

    async fn unload(&self, request: Request<UnloadRequest>) -> Reply<UnloadResponse> {
        let UnloadRequest { table, load_ids } = request.into_inner();
        let removed = remove::unload(&self.backend, &table, load_ids).await;
        reply(removed.map(|Removed { rows, version }| UnloadResponse {
            rows,
            version,
            erased_within_seconds: self.after_removal(),
        }))
    }

    async fn delete_actors(
        &self,
        request: Request<DeleteActorsRequest>,
    ) -> Reply<DeleteActorsResponse> {
        let DeleteActorsRequest { table, actors } = request.into_inner();
        let (Removed { rows, version }, unmatched) =
            remove::delete_actors(&self.backend, &table, actors).await.map_err(to_status)?;
        Ok(Response::new(DeleteActorsResponse {
            rows,
            version,
            erased_within_seconds: self.after_removal(),
            unmatched_count: unmatched.len() as u64,
            unmatched: unmatched.into_iter().take(MAX_UNMATCHED).collect(),
        }))
    }

    async fn set_expiry(&self, request: Request<SetExpiryRequest>) -> Reply<SetExpiryResponse> {
        let SetExpiryRequest { table, after } = request.into_inner();
        let (Removed { rows, version }, expiry) =
            remove::set_expiry(&self.backend, &table, &after).await.map_err(to_status)?;
        let expire_after = expiry.map(|expiry| expiry.to_string()).unwrap_or_default();
        let erased_within_seconds = self.after_removal();
        Ok(Response::new(SetExpiryResponse { rows, version, expire_after, erased_within_seconds }))
    }

    async fn export_table(
        &self,
        request: Request<ExportTableRequest>,
    ) -> Reply<Self::ExportTableStream> {
        let name = &request.get_ref().table;
        let exported = export::export(&self.backend.store, &self.export_permits, name).await;
        let (table, chunks) = exported.map_err(to_status)?;
        let messages = chunks.map_err(to_status).map_ok(|ExportChunk { file, bytes }| {
            ExportTableResponse { file, parquet: bytes, summary: None }
        });
        // An error ends the reply, so the summary follows only a whole export.
        let summary = Some(ExportSummary { rows: table.rows(), version: table.version });
        let last = ExportTableResponse { summary, ..Default::default() };
        Ok(Response::new(messages.chain(stream::iter([Ok(last)])).boxed()))
    }

    async fn compact_table(
        &self,
        request: Request<CompactTableRequest>,
    ) -> Reply<CompactTableResponse> {
        let (files_before, table) =
            upkeep::compact(&self.backend, &request.get_ref().table).await.map_err(to_status)?;
        let files = table.files.len() as u64;
        Ok(Response::new(CompactTableResponse { files_before, files, version: table.version }))
    }

    async fn clean_up(&self, _: Request<CleanUpRequest>) -> Reply<CleanUpResponse> {
        self.monitor.forget_values();
        let (cleaned, holds) = upkeep::clean_up(&self.backend).await.map_err(to_status)?;
        let (files, bytes, waiting_files) =
            (cleaned.files, cleaned.bytes, cleaned.waiting.len() as u64);
        let warnings = holds.into_values().collect();
        Ok(Response::new(CleanUpResponse { files, bytes, waiting_files, warnings }))
    }

    async fn get_status(&self, _: Request<GetStatusRequest>) -> Reply<GetStatusResponse> {
        Ok(Response::new(table_views::status(self.backend.cluster.status().await)))
    }
}

fn reply<T>(outcome: Result<T>) -> Reply<T> {
    outcome.map(Response::new).map_err(to_status)
}
