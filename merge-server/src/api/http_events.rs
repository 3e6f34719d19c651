//! `POST /v1/tables/{table}/events`: a load whose one source is the body.

use std::collections::HashSet;

use axum::body::Body;
use axum::extract::rejection::{PathRejection, QueryRejection};
use axum::extract::{Path, Query, State};
use axum::http::HeaderMap;
use axum::routing::post;
use axum::{Extension, Json, Router};
use futures::{StreamExt, stream};
use quadrat_core::time::Zone;
use quadrat_core::{Column, Error, LoadOption, Result, invalid, shown};
use quadrat_input::RejectedRow;
use quadrat_service::serve::{HttpError, IngestOnly};
use quadrat_store::Load;
use serde_json::json;
use uuid::Uuid;

use super::Api;
use super::upload::Upload;
use crate::ingest::{IncomingSource, LoadSettings, SourceFormat};

pub fn routes() -> Router<Api> {
    Router::new().route("/v1/tables/{table}/events", post(take_events))
}

async fn take_events(
    State(api): State<Api>,
    table: Result<Path<String>, PathRejection>,
    options: Result<Query<Vec<(String, String)>>, QueryRejection>,
    ingest_only: Option<Extension<IngestOnly>>,
    headers: HeaderMap,
    body: Body,
) -> Result<Json<serde_json::Value>, HttpError> {
    let mut upload = Upload::new(body);
    let load = async {
        let Path(table) = table.map_err(|cause| invalid!("can't read the URL: {cause}"))?;
        let Query(options) = options.map_err(|cause| invalid!("can't read the URL: {cause}"))?;
        let (settings, entry) = (read_options(&table, options)?, log_entry(&headers)?);
        let settings =
            LoadSettings { is_batch: true, is_ingest_only: ingest_only.is_some(), ..settings };
        let returns_rejects = settings.reading.has_rejects;
        upload.read_headers(&headers)?;
        let source = IncomingSource::new(entry, SourceFormat::JsonLines, upload.chunks().boxed());
        let loading =
            api.loader.load(api.loader.admit()?, settings, stream::iter([Ok(source)]).boxed());
        let loaded = loading.await.map_err(|error| error.spelled(url_option))?;
        let mut reply = json!({
            "table": table,
            "rows": loaded.rows,
            "already_loaded": loaded.already_loaded,
            "version": loaded.version,
            "load_ids": loaded.load_ids,
            "warnings": loaded.warnings(|note| note.spelled(url_option)),
        });
        if returns_rejects {
            reply["rejected"] = loaded.rejected.into_iter().map(rejected_row).collect();
        }
        Ok(Json(reply))
    };
    load.await.map_err(|error| upload.refuse(error))
}

fn rejected_row(RejectedRow { line, item, cause, .. }: RejectedRow) -> serde_json::Value {
    let mut row = json!({"line": line, "cause": cause.spelled(url_option).to_string()});
    item.into_iter().for_each(|item| row["item"] = item.into());
    row
}

fn read_options(table: &str, options: Vec<(String, String)>) -> Result<LoadSettings> {
    let mut settings = LoadSettings { table: table.to_owned(), ..LoadSettings::default() };
    let (reading, mut seen) = (&mut settings.reading, HashSet::new());
    for (option, value) in options {
        let blame = |error: Error| error.context(format_args!("the URL's `{option}`"));
        match &*option {
            "actor" => settings.actor = Some(value).filter(|name| !name.is_empty()),
            "time" => settings.time = Some(value).filter(|name| !name.is_empty()),
            "null" => reading.nulls.push(value),
            "type" => reading.types.push(typed_column(&value).map_err(blame)?),
            "time_format" => reading.time_format = Some(value.parse().map_err(blame)?),
            "time_zone" => reading.zone = Some(Zone::named(&value).map_err(blame)?),
            "rejects" if value == "return" => reading.has_rejects = true,
            "rejects" => {
                return Err(blame(invalid!("it can only be `return`, not {}", shown(&value))));
            }
            other => {
                return Err(invalid!(
                    "no option {}; there are `actor`, `time`, `type`, `null`, `time_format`, \
                     `time_zone` and `rejects`",
                    shown(other)
                ));
            }
        }
        if !matches!(&*option, "type" | "null") && !seen.insert(option.clone()) {
            return Err(invalid!("the URL gives `{option}` twice; give it once"));
        }
    }
    Ok(settings)
}

fn typed_column(text: &str) -> Result<Column> {
    let (name, data_type) = (text.rsplit_once('='))
        .ok_or_else(|| invalid!("write it as COLUMN=TYPE, as in `?type=zip=text`"))?;
    Ok(Column { name: name.trim().to_owned(), data_type: data_type.trim().parse()? })
}

/// Spells an option that an error or a note names as the URL takes it.
fn url_option(option: LoadOption, value: Option<&str>) -> String {
    let form = match option {
        LoadOption::Type => "`?type=COLUMN=TYPE`".into(),
        LoadOption::Null => "`?null=TEXT`".into(),
        LoadOption::TimeFormat => "`?time_format=` (with `%25` for each `%`)".into(),
        LoadOption::Rejects => "`?rejects=return`".into(),
        other => format!("`quadrat load --{}`", other.name()),
    };
    match value {
        Some(value) => format!("{form} set to {}", shown(value)),
        None => form,
    }
}

fn log_entry(headers: &HeaderMap) -> Result<Load> {
    let keys = headers.get_all("idempotency-key").iter();
    let load_id = match Vec::from_iter(keys.map(|key| str::from_utf8(key.as_bytes())))[..] {
        // Not the digest: two requests may well report the same events happening twice.
        [] => Uuid::new_v4().to_string(),
        [Ok(key)] if !key.is_empty() => key.to_owned(),
        _ => return Err(invalid!("give at most one `Idempotency-Key`, in UTF-8 and not empty")),
    };
    Load::checked(load_id, String::new(), "HTTP body".into())
}
