//! Statistics and estimates over HTTP.

use axum::body::Bytes;
use axum::extract::rejection::{BytesRejection, PathRejection, QueryRejection};
use axum::extract::{DefaultBodyLimit, Path, Query, State};
use axum::http::Uri;
use axum::routing::{get, post};
use axum::{Json, Router};
use quadrat_core::{Result, invalid, shown};
use quadrat_proto::{MAX_QUERY_REQUEST_BYTES, v1};
use quadrat_service::serve::HttpError;
use serde::Deserialize;

use super::http::read_body;
use super::render::json;
use super::{Api, statistics};

type Reply = Result<Json<serde_json::Value>, HttpError>;

pub fn routes() -> Router<Api> {
    Router::new()
        .route("/v1/tables/{table}/stats", get(report))
        .route("/v1/estimate", post(estimate_predicate))
        .route("/v1/estimate-join", post(estimate_join))
        .layer(DefaultBodyLimit::max(MAX_QUERY_REQUEST_BYTES))
}

async fn report(
    State(api): State<Api>,
    table: Result<Path<String>, PathRejection>,
    options: Result<Query<Vec<(String, String)>>, QueryRejection>,
) -> Reply {
    let Path(table) = table.map_err(|cause| invalid!("can't read the URL: {cause}"))?;
    let Query(options) = options.map_err(|cause| invalid!("can't read the URL: {cause}"))?;
    let column = |(option, value): (String, String)| match &*option {
        "column" => Ok(value),
        other => Err(invalid!("no option {}; name each column as `column=NAME`", shown(other))),
    };
    let columns = options.into_iter().map(column).collect::<Result<_>>()?;
    let work = statistics::report(&api.backend, v1::GetStatisticsRequest { table, columns }, None);
    Ok(Json(json::statistics(&api.statistics_in_turn(None, work).await?)))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct PredicateBody {
    table: String,
    predicate: String,
    method: Option<String>,
}

async fn estimate_predicate(
    State(api): State<Api>,
    uri: Uri,
    body: Result<Bytes, BytesRejection>,
) -> Reply {
    let PredicateBody { table, predicate, method } =
        read_body(&uri, body, r#"{"table": "...", "predicate": "..."}"#)?;
    let request =
        v1::EstimatePredicateRequest { table, predicate, method: method.unwrap_or_default() };
    let work = statistics::estimate_predicate(&api.backend, request, None);
    Ok(Json(json::predicate_estimate(&api.statistics_in_turn(None, work).await?)))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct JoinBody {
    left: String,
    right: String,
    method: Option<String>,
}

async fn estimate_join(
    State(api): State<Api>,
    uri: Uri,
    body: Result<Bytes, BytesRejection>,
) -> Reply {
    let JoinBody { left, right, method } =
        read_body(&uri, body, r#"{"left": "TABLE.COLUMN", "right": "TABLE.COLUMN"}"#)?;
    let request = v1::EstimateJoinRequest { left, right, method: method.unwrap_or_default() };
    let work = statistics::estimate_join(&api.backend, request, None);
    Ok(Json(json::join_estimate(&api.statistics_in_turn(None, work).await?)))
}
