//! `TableService`: loading, listing, describing and dropping tables, and naming expressions.
//!
//! A load reads top to bottom as [`load`] (the client's steps), [`spool`] (input that must be seen
//! whole first), [`route`] (rows to shards) and [`writes`] (the calls to the shards). A small
//! one is a [`batch`], and goes through [`share`] in place of the first two.

mod batch;
mod load;
mod replay;
mod route;
mod share;
mod spool;
mod writes;

use std::sync::Arc;

use futures::{Stream, StreamExt, stream};
use quadrat_core::time::{Zone, format_date};
use quadrat_core::{Column, DataType, Error, Result, invalid};
use quadrat_input::Options;
use quadrat_proto::v1;
use quadrat_proto::v1::table_service_server::TableService;
use quadrat_service::{from_status, to_status};
use quadrat_store::{Redefinition, Table};
use tokio::sync::Semaphore;
use tonic::{Request, Response, Status, Streaming};

use self::batch::Batch;
use self::share::Sharing;
use crate::Backend;
use crate::admin::export::{MAX_EXPORTS, Pages};
use crate::admin::{define, export, remove, upkeep};

/// Each load may hold one of tokio's 512 blocking threads while it waits for a shard, and shards
/// in the same process need the rest.
pub const MAX_LOADS: u32 = 256;

type Reply<T> = Result<Response<T>, Status>;

pub struct Tables {
    backend: Arc<Backend>,
    max_loads: u32,
    running_loads: Arc<Semaphore>,
    running_exports: Arc<Semaphore>,
    sharing: Sharing,
}

impl Tables {
    pub fn new(backend: Arc<Backend>, max_loads: u32) -> Self {
        let running_loads = Arc::new(Semaphore::new(max_loads as usize));
        let running_exports = Arc::new(Semaphore::new(MAX_EXPORTS));
        Self {
            running_exports,
            sharing: Sharing::new(backend.clone()),
            backend,
            max_loads,
            running_loads,
        }
    }

    /// `reading` says how to read JSON, beside what the table says.
    pub async fn run_load(
        &self,
        reading: Options,
        requests: impl Stream<Item = Result<v1::LoadRequest>> + Unpin,
    ) -> Result<v1::LoadResponse> {
        let running =
            self.running_loads.clone().try_acquire_owned().map(Arc::new).map_err(|_| {
                Error::Exhausted(format!(
                    "the server is busy, with {} loads running (--max-loads); try again shortly",
                    self.max_loads
                ))
            })?;
        let mut requests = requests.fuse();
        let gathered = batch::gather(&mut requests).await?;
        if let Some(batch) = Batch::of(&gathered, &reading)
            && let Some(response) = self.sharing.load(batch, running.clone()).await?
        {
            return Ok(response);
        }
        load::run(&self.backend, reading, stream::iter(gathered).map(Ok).chain(requests)).await
    }

    async fn find(&self, request: v1::FindLoadsRequest) -> Result<v1::FindLoadsResponse> {
        let table = self.backend.store.latest(&request.table).await?;
        let mut load_ids = Vec::new();
        for source in &request.sources {
            load::check_source(source)?;
            if source.digest.is_empty() {
                return Err(invalid!("FindLoads needs the digest of every source"));
            }
            let id = load::load_id(source);
            if let Some(table) = &table
                && table.holds(id, &source.digest)?
            {
                load_ids.push(id.to_owned());
            }
        }
        Ok(v1::FindLoadsResponse { load_ids, table: table.as_deref().map(describe) })
    }

    async fn list(&self) -> Result<v1::ListTablesResponse> {
        let store = &self.backend.store;
        let mut tables = Vec::new();
        for name in store.table_names().await? {
            tables.extend(store.latest(&name).await?.as_deref().map(describe));
        }
        Ok(v1::ListTablesResponse { tables })
    }
}

#[tonic::async_trait]
impl TableService for Tables {
    type ListLoadsStream = Pages<v1::ListLoadsResponse>;
    type ExportTableStream = Pages<v1::ExportTableResponse>;

    async fn load(&self, request: Request<Streaming<v1::LoadRequest>>) -> Reply<v1::LoadResponse> {
        let requests = request.into_inner().map(|request| request.map_err(from_status));
        reply(self.run_load(Options::default(), requests).await)
    }

    async fn find_loads(
        &self,
        request: Request<v1::FindLoadsRequest>,
    ) -> Reply<v1::FindLoadsResponse> {
        reply(self.find(request.into_inner()).await)
    }

    async fn list_tables(
        &self,
        _: Request<v1::ListTablesRequest>,
    ) -> Reply<v1::ListTablesResponse> {
        reply(self.list().await)
    }

    async fn describe_table(
        &self,
        request: Request<v1::DescribeTableRequest>,
    ) -> Reply<v1::DescribeTableResponse> {
        let table = self.backend.store.table(&request.get_ref().table).await;
        reply(table.map(|table| {
            let definitions = table.definitions.clone().into_iter();
            let definitions =
                definitions.map(|(name, expression)| v1::Definition { name, expression });
            v1::DescribeTableResponse {
                table: Some(describe(&table)),
                definitions: definitions.collect(),
            }
        }))
    }

    async fn define_expression(
        &self,
        request: Request<v1::DefineExpressionRequest>,
    ) -> Reply<v1::DefineExpressionResponse> {
        let v1::DefineExpressionRequest { table, name, expression } = request.into_inner();
        let change = |table| Redefinition::define(table, &name, &expression);
        let defined = define::redefine(&self.backend, &table, change).await;
        reply(defined.map(|(version, earlier)| v1::DefineExpressionResponse {
            version,
            replaced: earlier.is_some(),
        }))
    }

    async fn undefine_expression(
        &self,
        request: Request<v1::UndefineExpressionRequest>,
    ) -> Reply<v1::UndefineExpressionResponse> {
        let v1::UndefineExpressionRequest { table, name } = request.into_inner();
        let change = |table| Redefinition::undefine(table, &name);
        let removed = define::redefine(&self.backend, &table, change).await;
        reply(removed.map(|(version, _)| v1::UndefineExpressionResponse { version }))
    }

    async fn drop_table(
        &self,
        request: Request<v1::DropTableRequest>,
    ) -> Reply<v1::DropTableResponse> {
        let dropped = self.backend.store.drop_table(&request.get_ref().table).await;
        reply(
            dropped.map(|table| v1::DropTableResponse {
                version: table.version + 1,
                rows: table.rows(),
            }),
        )
    }

    async fn list_loads(
        &self,
        request: Request<v1::ListLoadsRequest>,
    ) -> Reply<Self::ListLoadsStream> {
        let listed = async {
            let table = self.backend.store.table(&request.get_ref().table).await?;
            blocking(move || Ok(export::loads(&table))).await
        };
        reply(listed.await)
    }

    async fn unload(&self, request: Request<v1::UnloadRequest>) -> Reply<v1::UnloadResponse> {
        reply(remove::unload(&self.backend, request.into_inner()).await)
    }

    async fn delete_actors(
        &self,
        request: Request<v1::DeleteActorsRequest>,
    ) -> Reply<v1::DeleteActorsResponse> {
        reply(remove::delete_actors(&self.backend, request.into_inner()).await)
    }

    async fn set_expiry(
        &self,
        request: Request<v1::SetExpiryRequest>,
    ) -> Reply<v1::SetExpiryResponse> {
        reply(remove::set_expiry(&self.backend, request.into_inner()).await)
    }

    async fn export_table(
        &self,
        request: Request<v1::ExportTableRequest>,
    ) -> Reply<Self::ExportTableStream> {
        let name = &request.get_ref().table;
        reply(export::export(&self.backend.store, &self.running_exports, name).await)
    }

    async fn compact_table(
        &self,
        request: Request<v1::CompactTableRequest>,
    ) -> Reply<v1::CompactTableResponse> {
        reply(upkeep::compact(&self.backend, &request.get_ref().table).await)
    }

    async fn clean_up(&self, _: Request<v1::CleanUpRequest>) -> Reply<v1::CleanUpResponse> {
        reply(upkeep::clean_up(&self.backend).await)
    }

    async fn get_status(&self, _: Request<v1::GetStatusRequest>) -> Reply<v1::GetStatusResponse> {
        reply(Ok(self.backend.cluster.status().await))
    }
}

fn reply<T>(outcome: Result<T>) -> Reply<T> {
    outcome.map(Response::new).map_err(to_status)
}

fn describe(table: &Table) -> v1::Table {
    let columns = &table.schema.columns;
    let time = table.schema.time.map(|position| &columns[position]);
    let format = |moment: i64| match time {
        Some(Column { data_type: DataType::Date, .. }) => format_date(moment as i32),
        _ => Zone::utc().format(moment),
    };
    let times = table.time_range().map(|range| (format(*range.start()), format(*range.end())));
    let (first_time, last_time) = times.unwrap_or_default();
    let empty = columns.iter().filter(|column| !table.has_values(column));
    v1::Table {
        name: table.name.clone(),
        columns: columns.iter().map(Into::into).collect(),
        actor: columns[table.schema.actor].name.clone(),
        time: time.map(|column| column.name.clone()).unwrap_or_default(),
        rows: table.rows(),
        version: table.version,
        stored_bytes: table.stored_bytes(),
        first_time,
        last_time,
        empty_columns: empty.map(|column| column.name.clone()).collect(),
        expire_after: table.expiry.clone().unwrap_or_default(),
    }
}

/// Runs work that takes a while off tokio's threads, and off the pool that queries wait for.
fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> impl Future<Output = Result<T>> {
    let started = tokio::task::spawn_blocking(work);
    let fault = |error| Error::Internal(format!("the load met a fault: {error}"));
    async move { started.await.map_err(fault)? }
}
