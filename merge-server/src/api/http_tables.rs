//! Tables and the cluster's status over HTTP: the gRPC calls, spelled as the commands print them.

use axum::extract::rejection::PathRejection;
use axum::extract::{Path, State};
use axum::http::Uri;
use axum::routing::get;
use axum::{Json, Router};
use quadrat_core::{Result, invalid};
use quadrat_proto::v1;
use quadrat_proto::v1::table_service_server::TableService;
use quadrat_service::from_status;
use quadrat_service::serve::HttpError;
use tonic::Request;

use super::Api;
use super::http::refuse_options;
use super::render::json;

type Reply = Result<Json<serde_json::Value>, HttpError>;

pub fn routes() -> Router<Api> {
    Router::new()
        .route("/v1/tables", get(list))
        .route("/v1/tables/{table}", get(describe))
        .route("/v1/status", get(status))
}

async fn list(State(api): State<Api>, uri: Uri) -> Reply {
    refuse_options(&uri)?;
    let reply = api.tables.list_tables(Request::new(v1::ListTablesRequest {})).await;
    Ok(Json(json::tables(reply.map_err(from_status)?.get_ref())))
}

async fn describe(
    State(api): State<Api>,
    uri: Uri,
    table: Result<Path<String>, PathRejection>,
) -> Reply {
    refuse_options(&uri)?;
    let Path(table) = table.map_err(|cause| invalid!("can't read the URL: {cause}"))?;
    let reply = api.tables.describe_table(Request::new(v1::DescribeTableRequest { table })).await;
    Ok(Json(json::description(reply.map_err(from_status)?.get_ref())))
}

/// A cluster that isn't ready is an answer, and not an error.
async fn status(State(api): State<Api>, uri: Uri) -> Reply {
    refuse_options(&uri)?;
    let reply = api.tables.get_status(Request::new(v1::GetStatusRequest {})).await;
    Ok(Json(json::status(reply.map_err(from_status)?.get_ref())))
}
