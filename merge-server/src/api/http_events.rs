//! `POST /v1/tables/{table}/events`: a request becomes the steps of a load.

use std::collections::HashSet;

use axum::body::Body;
use axum::extract::rejection::{PathRejection, QueryRejection};
use axum::extract::{Path, Query, State};
use axum::http::HeaderMap;
use axum::routing::post;
use axum::{Json, Router};
use futures::{StreamExt, TryStreamExt, stream};
use quadrat_core::time::Zone;
use quadrat_core::{Column, Error, LoadOption, Result, invalid, shown};
use quadrat_input::Options;
use quadrat_proto::v1::load_request::Step;
use quadrat_proto::v1::{LoadCommit, LoadRequest, LoadSource, LoadStart};
use quadrat_service::serve::HttpError;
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
        let (start, reading) = read_options(&table, options)?;
        let opening = [Step::Start(start), Step::Source(source(&headers)?)];
        upload.check(&headers)?;
        let steps = stream::iter(opening.map(Ok))
            .chain(upload.parts().map_ok(Step::JsonLines))
            .chain(stream::iter([Ok(Step::Commit(LoadCommit {}))]))
            .map_ok(|step| LoadRequest { step: Some(step) });
        let loaded = api.tables.run_load(reading, steps.boxed()).await.map_err(with_ways_out)?;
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

fn read_options(table: &str, options: Vec<(String, String)>) -> Result<(LoadStart, Options)> {
    let mut start = LoadStart { table: table.to_owned(), ..LoadStart::default() };
    let (mut reading, mut seen) = (Options::default(), HashSet::new());
    for (option, value) in options {
        let blame = |error: Error| error.context(format_args!("the URL's `{option}`"));
        match &*option {
            "actor" => start.actor = value,
            "time" => start.time = value,
            "null" => reading.nulls.push(value),
            "type" => reading.types.push(typed_column(&value).map_err(blame)?),
            "time_format" => reading.time_format = Some(value.parse().map_err(blame)?),
            "time_zone" => reading.zone = Some(Zone::named(&value).map_err(blame)?),
            other => {
                return Err(invalid!(
                    "no option {}; there are `actor`, `time`, `type`, `null`, `time_format` and \
                     `time_zone`",
                    shown(other)
                ));
            }
        }
        if !matches!(&*option, "type" | "null") && !seen.insert(option.clone()) {
            return Err(invalid!("the URL gives `{option}` twice; give it once"));
        }
    }
    Ok((start, reading))
}

fn typed_column(text: &str) -> Result<Column> {
    let (name, data_type) = (text.rsplit_once('='))
        .ok_or_else(|| invalid!("write it as COLUMN=TYPE, as in `?type=zip=text`"))?;
    Ok(Column { name: name.trim().to_owned(), data_type: data_type.trim().parse()? })
}

fn with_ways_out(error: Error) -> Error {
    error.spelled(|option, _| match option {
        LoadOption::Type => "`?type=COLUMN=TYPE`".into(),
        LoadOption::Null => "`?null=TEXT`".into(),
        LoadOption::TimeFormat => "`?time_format=`".into(),
        other => format!("`quadrat load --{}`", other.name()),
    })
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
