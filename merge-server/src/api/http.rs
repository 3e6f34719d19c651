//! `POST /v1/query`.

use std::fmt::Display;
use std::time::{Duration, Instant};

use axum::Router;
use axum::body::Bytes;
use axum::extract::rejection::{BytesRejection, QueryRejection};
use axum::extract::{DefaultBodyLimit, Query, State};
use axum::http::{StatusCode, Uri};
use axum::response::IntoResponse;
use axum::routing::post;
use quadrat_core::{Result, Value, invalid};
use quadrat_proto::{MAX_QUERY_REQUEST_BYTES, parameters};
use quadrat_service::resources::Reservation;
use quadrat_service::serve::HttpError;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use super::Api;
use super::formats::Format;
use super::render::json;
use crate::query::QueryInput;

/// How long a finished result may wait for the CPU pool to spell it out.
const ENCODING_TIMEOUT: Duration = Duration::from_secs(60);
/// A smaller result is spelled out on the spot, rather than behind other queries' scans.
const MAX_INLINE_ROWS: usize = 1000;
const MAX_INLINE_BYTES: usize = 1 << 20;
/// Objects repeat the columns' names in every row.
const MAX_INLINE_NAME_BYTES: usize = 4096;

pub fn routes() -> Router<Api> {
    let limit = DefaultBodyLimit::max(MAX_QUERY_REQUEST_BYTES);
    Router::new().route("/v1/query", post(run_query).layer(limit))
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
    options: Result<Query<Vec<(String, String)>>, QueryRejection>,
    body: Result<Bytes, BytesRejection>,
) -> Result<impl IntoResponse, HttpError> {
    let Query(options) = options.map_err(|cause| invalid!("can't read the URL: {cause}"))?;
    let format = Format::parse(&options)?;
    let (sql, params) = parse(read_object(body, r#"{"sql": "...", "params": [...]}"#)?)?;
    let (result, memory) = api.answer(&sql, QueryInput::Sql(sql.clone()), params, None).await?;

    let name_bytes: usize = result.columns.iter().map(|column| column.name.len()).sum();
    let rows = result.row_count();
    let is_small = rows <= MAX_INLINE_ROWS
        && name_bytes <= MAX_INLINE_NAME_BYTES
        && result.text_bytes() + size_of::<u32>() * rows * result.columns.len() <= MAX_INLINE_BYTES;
    let spell = move || {
        let (headers, text) = format.spell(result, &memory)?;
        Ok((headers, Bytes::from_owner(Charged { text, _memory: memory })))
    };
    Ok(match is_small {
        true => spell(),
        false => api.backend.resources.run(Instant::now() + ENCODING_TIMEOUT, |_| spell()).await,
    }?)
}

/// A body that counts against the memory budget until it has been sent.
struct Charged {
    text: String,
    _memory: Reservation,
}

impl AsRef<[u8]> for Charged {
    fn as_ref(&self) -> &[u8] {
        self.text.as_bytes()
    }
}

pub(super) fn refuse_options(uri: &Uri) -> Result<()> {
    match uri.query().filter(|options| !options.is_empty()) {
        Some(options) => {
            Err(invalid!("`{}` takes nothing in its URL; remove `?{options}`", uri.path()))
        }
        None => Ok(()),
    }
}

/// Reads a request that is all in its body: a JSON object like `example`.
pub(super) fn read_body<T: DeserializeOwned>(
    uri: &Uri,
    body: Result<Bytes, BytesRejection>,
    example: &str,
) -> Result<T, HttpError> {
    refuse_options(uri)?;
    read_object(body, example)
}

fn read_object<T: DeserializeOwned>(
    body: Result<Bytes, BytesRejection>,
    example: &str,
) -> Result<T, HttpError> {
    let body = body.map_err(unreadable)?;
    let malformed =
        |cause: &dyn Display| invalid!("can't read the body: {cause}; send {example}").into();
    // serde would take an array for the fields in order.
    if !body.trim_ascii_start().starts_with(b"{") {
        return Err(malformed(&"it is not a JSON object"));
    }
    serde_json::from_slice(&body).map_err(|error| malformed(&error))
}

fn parse(QueryBody { sql, params }: QueryBody) -> Result<(String, Vec<Value>)> {
    let params = params.iter().flatten().zip(1..).map(|(raw, n)| {
        json::parameter(raw.get()).map_err(|error| error.context(format!("parameter ${n}")))
    });
    Ok((sql, parameters(params.collect::<Result<_>>()?)?))
}

fn unreadable(rejection: BytesRejection) -> HttpError {
    let error = match rejection.status() {
        StatusCode::PAYLOAD_TOO_LARGE => {
            invalid!("the body is over the limit of {} MiB", MAX_QUERY_REQUEST_BYTES >> 20)
        }
        _ => invalid!("can't read the body: {rejection}"),
    };
    HttpError(rejection.status(), error)
}
