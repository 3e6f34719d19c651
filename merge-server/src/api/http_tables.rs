//! Tables and the cluster's status over HTTP, spelled as the commands print them.

use axum::extract::rejection::PathRejection;
use axum::extract::{Path, State};
use axum::http::Uri;
use axum::routing::get;
use axum::{Json, Router};
use quadrat_core::{Result, invalid};
use quadrat_service::serve::HttpError;

use super::http::refuse_options;
use super::render::json;
use super::{Api, table_views};
use crate::admin;

type JsonReply = Result<Json<serde_json::Value>, HttpError>;

pub fn routes() -> Router<Api> {
    Router::new()
        .route("/v1/tables", get(list))
        .route("/v1/tables/{table}", get(describe))
        .route("/v1/status", get(status))
}

async fn list(State(api): State<Api>, uri: Uri) -> JsonReply {
    refuse_options(&uri)?;
    let tables = admin::list::tables(&api.backend.store).await?;
    Ok(Json(json::tables(&table_views::listing(&tables))))
}

async fn describe(
    State(api): State<Api>,
    uri: Uri,
    table: Result<Path<String>, PathRejection>,
) -> JsonReply {
    refuse_options(&uri)?;
    let Path(table) = table.map_err(|cause| invalid!("can't read the URL: {cause}"))?;
    let table = api.backend.store.table(&table).await?;
    Ok(Json(json::description(&table_views::description(&table))))
}

/// A cluster that isn't ready is an answer, and not an error.
async fn status(State(api): State<Api>, uri: Uri) -> JsonReply {
    refuse_options(&uri)?;
    Ok(Json(json::status(&table_views::status(api.backend.cluster.status().await))))
}
