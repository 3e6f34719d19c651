//! `POST /v1/tables/{table}/events`: a request becomes the steps of a load.

use axum::body::Body;
use axum::extract::rejection::{PathRejection, QueryRejection};
use axum::extract::{Path, Query, State};
use axum::http::HeaderMap;
use axum::routing::post;
use axum::{Json, Router};
use futures::{StreamExt, TryStreamExt, stream};
use quadrat_core::input::shown;
use quadrat_core::{Result, invalid};
use quadrat_proto::serve::HttpError;
use quadrat_proto::v1::load_request::Step;
use quadrat_proto::v1::{LoadCommit, LoadRequest, LoadSource, LoadStart};
use serde_json::json;
use uuid::Uuid;

use super::Api;
use super::upload::Upload;

pub fn routes() -> Router<Api> {
    Router::new().route("/v1/tables/{table}/events", post(take_events))
}

async fn take_events(
    State(api): State<Api>,
    table: Result<Path<String>, PathRejection>,
    options: Result<Query<Vec<(String, String)>>, QueryRejection>,
    headers: HeaderMap,
    body: Body,
) -> Result<Json<serde_json::Value>, HttpError> {
    let mut upload = Upload::new(body);
    let load = async {
        let Path(table) = table.map_err(|cause| invalid!("can't read the URL: {cause}"))?;
        let Query(options) = options.map_err(|cause| invalid!("can't read the URL: {cause}"))?;
        let opening = [Step::Start(start(&table, options)?), Step::Source(source(&headers)?)];
        upload.check(&headers)?;
        let steps = stream::iter(opening.map(Ok))
            .chain(upload.parts().map_ok(Step::JsonLines))
            .chain(stream::iter([Ok(Step::Commit(LoadCommit {}))]))
            .map_ok(|step| LoadRequest { step: Some(step) });
        let loaded = api.tables.run_load(steps.boxed()).await?;
        Ok(Json(json!({
            "table": table,
            "rows": loaded.rows,
            "already_loaded": loaded.already_loaded,
            "version": loaded.version,
            "load_ids": loaded.load_ids,
        })))
    };
    load.await.map_err(|error| upload.refuse(error))
}

fn start(table: &str, options: Vec<(String, String)>) -> Result<LoadStart> {
    let mut start = LoadStart { table: table.to_owned(), ..LoadStart::default() };
    for (option, value) in options {
        let field = match &*option {
            "actor" => &mut start.actor,
            "time" => &mut start.time,
            other => {
                return Err(invalid!("no option {}; there are `actor` and `time`", shown(other)));
            }
        };
        if !std::mem::replace(field, value).is_empty() {
            return Err(invalid!("the URL gives `{option}` twice; give it once"));
        }
    }
    Ok(start)
}

fn source(headers: &HeaderMap) -> Result<LoadSource> {
    let keys = headers.get_all("idempotency-key").iter();
    let load_id = match Vec::from_iter(keys.map(|key| str::from_utf8(key.as_bytes())))[..] {
        // Not the digest: two requests may well report the same events happening twice.
        [] => Uuid::new_v4().to_string(),
        [Ok(key)] if !key.is_empty() => key.to_owned(),
        _ => return Err(invalid!("give at most one `Idempotency-Key`, in UTF-8 and not empty")),
    };
    Ok(LoadSource { load_id, name: "HTTP body".into(), ..LoadSource::default() })
}
