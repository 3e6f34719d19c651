//! The HTTP routes that take and give small JSON: queries, tables, statistics, boards and status.

use std::fmt::Display;

use axum::body::Bytes;
use axum::extract::rejection::{BytesRejection, PathRejection, QueryRejection};
use axum::extract::{DefaultBodyLimit, Path, Query, Request, State};
use axum::http::{StatusCode, Uri, header};
use axum::middleware::map_request;
use axum::response::IntoResponse;
use axum::routing::{get, post};
use axum::{Json, Router};
use futures::StreamExt;
use quadrat_core::{Error, Result, invalid, shown};
use quadrat_proto::{MAX_QUERY_REQUEST_BYTES, parameters, v1};
use quadrat_service::serve::{HttpError, MAX_SILENCE};
use quadrat_sql::plan::EventRun;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;
use serde_json::value::RawValue;

use super::formats::Format;
use super::render::json;
use super::{Api, statistics, table_views};
use crate::admin;
use crate::query::{self, QueryInput};

/// It is written by hand, and `tests/api/openapi.rs` holds it to the routes and their replies.
const OPENAPI: &str = include_str!("openapi.json");

// A handler takes axum's refusals too, so that it can word them as our errors.
type PathName = Result<Path<String>, PathRejection>;
type UrlOptions = Result<Query<Vec<(String, String)>>, QueryRejection>;
type Body = Result<Bytes, BytesRejection>;
type Reply = Result<Json<serde_json::Value>, HttpError>;

pub fn routes() -> Router<Api> {
    let openapi = async || ([(header::CONTENT_TYPE, "application/json")], OPENAPI);
    Router::new()
        .route("/v1/query", post(run_query))
        .route("/v1/tables", get(list_tables))
        .route("/v1/tables/{table}", get(describe_table))
        .route("/v1/tables/{table}/range", get(time_range))
        .route("/v1/tables/{table}/stats", get(report_statistics))
        .route("/v1/estimate", post(estimate_predicate))
        .route("/v1/estimate-join", post(estimate_join))
        .route("/v1/boards", get(list_boards))
        .route("/v1/boards/{board}", get(read_board).post(save_board))
        .route("/v1/status", get(status))
        .route("/openapi.json", get(openapi))
        .layer(DefaultBodyLimit::max(MAX_QUERY_REQUEST_BYTES))
        .layer(map_request(without_long_silences))
}

/// A body that never ends would keep its connection for ever.
async fn without_long_silences(request: Request) -> Request {
    request.map(|body| {
        let chunks = tokio_stream::StreamExt::timeout(body.into_data_stream(), MAX_SILENCE);
        let silent =
            |_| Err(axum::Error::new(format!("it stopped coming for {} s", MAX_SILENCE.as_secs())));
        axum::body::Body::from_stream(chunks.map(move |chunk| chunk.unwrap_or_else(silent)))
    })
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct QueryBody {
    sql: String,
    /// Raw, so that an integer too large for 64 bits is seen before it is rounded.
    params: Option<Vec<Box<RawValue>>>,
}

async fn run_query(
    State(api): State<Api>,
    options: UrlOptions,
    body: Body,
) -> Result<impl IntoResponse, HttpError> {
    let format = Format::parse(&options.map_err(unreadable_url)?)?;
    let QueryBody { sql, params } = read_object(body, r#"{"sql": "...", "params": [...]}"#)?;
    let params = params.iter().flatten().zip(1..).map(|(raw, n)| {
        json::parameter(raw.get()).map_err(|error| error.context(format!("parameter ${n}")))
    });
    let params = parameters(params.collect::<Result<_>>()?)?;
    let answer = api.answer(&sql, QueryInput::Sql(sql.clone()), params, None).await?;
    Ok(api.encode(answer, move |result, memory| format.spell(result, memory)).await?)
}

async fn list_tables(State(api): State<Api>, uri: Uri) -> Reply {
    refuse_options(&uri)?;
    Ok(Json(json!(table_views::listing(admin::list::tables(&api.backend.store).await?))))
}

async fn describe_table(State(api): State<Api>, uri: Uri, table: PathName) -> Reply {
    refuse_options(&uri)?;
    let table = api.backend.store.table(&table.map_err(unreadable_url)?).await?;
    Ok(Json(json!(table_views::description(&table))))
}

async fn time_range(State(api): State<Api>, uri: Uri, table: PathName) -> Reply {
    refuse_options(&uri)?;
    let Path(name) = table.map_err(unreadable_url)?;
    let (table, times) =
        api.statistics_in_turn(None, query::event_times(&api.backend, &name)).await?;
    let times = times.as_ref();
    Ok(Json(json!({
        "first_time": times.map(|it| table_views::time(&table, *it.usual.start())),
        "last_time": times.map(|it| table_views::time(&table, *it.usual.end())),
        "rows_before": times.map_or(0, |it| EventRun::rows_of(&it.early)),
        "rows_after": times.map_or(0, |it| EventRun::rows_of(&it.late)),
        "version": table.version,
    })))
}

async fn report_statistics(State(api): State<Api>, table: PathName, options: UrlOptions) -> Reply {
    let (Path(table), Query(options)) =
        (table.map_err(unreadable_url)?, options.map_err(unreadable_url)?);
    let column = |(option, value): (String, String)| match &*option {
        "column" => Ok(value),
        other => Err(invalid!("no option {}; name each column as `column=NAME`", shown(other))),
    };
    let columns = options.into_iter().map(column).collect::<Result<_>>()?;
    let work = statistics::report(&api.backend, v1::GetStatisticsRequest { table, columns }, None);
    Ok(Json(json::statistics(&api.statistics_in_turn(None, work).await?)))
}

async fn estimate_predicate(State(api): State<Api>, uri: Uri, body: Body) -> Reply {
    refuse_options(&uri)?;
    let request = read_object(body, r#"{"table": "...", "predicate": "..."}"#)?;
    let work = statistics::estimate_predicate(&api.backend, request, None);
    Ok(Json(json!(api.statistics_in_turn(None, work).await?)))
}

async fn estimate_join(State(api): State<Api>, uri: Uri, body: Body) -> Reply {
    refuse_options(&uri)?;
    let request = read_object(body, r#"{"left": "TABLE.COLUMN", "right": "TABLE.COLUMN"}"#)?;
    let work = statistics::estimate_join(&api.backend, request, None);
    Ok(Json(json::join_estimate(&api.statistics_in_turn(None, work).await?)))
}

async fn list_boards(State(api): State<Api>, uri: Uri) -> Reply {
    refuse_options(&uri)?;
    let (boards, warnings) = api.backend.store.boards().await?;
    let boards = Vec::from_iter(boards.iter().map(|(id, name)| json!({"id": id, "name": name})));
    Ok(Json(json!({"boards": boards, "warnings": warnings})))
}

async fn read_board(State(api): State<Api>, uri: Uri, id: PathName) -> Reply {
    refuse_options(&uri)?;
    let board = api.backend.store.board(&id.map_err(unreadable_url)?).await?;
    Ok(Json(json!({"version": board.version, "name": board.name, "contents": board.contents})))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct BoardBody {
    version: u64,
    name: String,
    /// It must be given, since null deletes the board.
    #[serde(deserialize_with = "Option::deserialize")]
    contents: Option<String>,
}

async fn save_board(State(api): State<Api>, uri: Uri, id: PathName, body: Body) -> Reply {
    refuse_options(&uri)?;
    let Path(id) = id.map_err(unreadable_url)?;
    let BoardBody { version, name, contents } =
        read_object(body, r#"{"version": 0, "name": "...", "contents": "..."}"#)?;
    Ok(Json(json!({"version": api.backend.store.save_board(&id, version, name, contents).await?})))
}

/// A cluster that isn't ready is an answer, and not an error.
async fn status(State(api): State<Api>, uri: Uri) -> Reply {
    refuse_options(&uri)?;
    Ok(Json(json!(table_views::status(api.backend.cluster.status().await))))
}

fn unreadable_url(cause: impl Display) -> Error {
    invalid!("can't read the URL: {cause}")
}

fn refuse_options(uri: &Uri) -> Result<()> {
    match uri.query().filter(|options| !options.is_empty()) {
        Some(options) => {
            Err(invalid!("`{}` takes nothing in its URL; remove `?{options}`", uri.path()))
        }
        None => Ok(()),
    }
}

/// Reads a JSON object like `example`.
fn read_object<T: DeserializeOwned>(body: Body, example: &str) -> Result<T, HttpError> {
    let body = body.map_err(unreadable_body)?;
    let malformed =
        |cause: &dyn Display| invalid!("can't read the body: {cause}; send {example}").into();
    // serde would take an array for the fields in order.
    if !body.trim_ascii_start().starts_with(b"{") {
        return Err(malformed(&"it is not a JSON object"));
    }
    serde_json::from_slice(&body).map_err(|error| malformed(&error))
}

fn unreadable_body(rejection: BytesRejection) -> HttpError {
    let error = match rejection.status() {
        StatusCode::PAYLOAD_TOO_LARGE => {
            invalid!("the body is over the limit of {} MiB", MAX_QUERY_REQUEST_BYTES >> 20)
        }
        _ => invalid!("can't read the body: {rejection}"),
    };
    HttpError(rejection.status(), error)
}
