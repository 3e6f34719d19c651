//! The gRPC calls `Load` and `FindLoads`. A load's steps are a start, then each source and its
//! data, then a commit.

use std::time::Duration;

use bytes::Bytes;
use futures::{StreamExt, stream};
use quadrat_core::{Error, Message, Result, invalid};
use quadrat_proto::v1;
use quadrat_proto::v1::load_request::Step;
use quadrat_service::from_status;
use quadrat_store::{Load, SourceFile, Store, blocking};
use tokio::sync::Mutex;
use tokio::time::timeout;
use tonic::Streaming;

use super::{Api, table_views};
use crate::ingest::{IncomingSource, LoadSettings, SourceFormat};

/// How long a client may send nothing.
const MAX_SILENCE: Duration = Duration::from_secs(3600);

pub async fn load(
    api: &Api,
    requests: Streaming<v1::LoadRequest>,
    is_ingest_only: bool,
) -> Result<v1::LoadResponse> {
    let loader = &api.loader;
    let permit = loader.admit()?;
    let mut steps = LoadSteps { requests, put_back: None };
    let Step::Start(start) = steps.next().await? else {
        return Err(invalid!("a load must begin with a `start` step"));
    };
    let settings = LoadSettings {
        table: start.table,
        actor: Some(start.actor).filter(|name| !name.is_empty()),
        time: Some(start.time).filter(|name| !name.is_empty()),
        replace: start.replace,
        held: start.held.into_iter().map(log_entry).collect::<Result<_>>()?,
        is_batch: start.batch || is_ingest_only,
        is_ingest_only,
        ..LoadSettings::default()
    };
    // The stream of sources and each source's stream of data take turns to read the steps.
    let steps = Mutex::new(steps);
    let sources = stream::try_unfold((), |()| next_source(&steps));
    let receipt = loader.load(permit, settings, sources.boxed()).await?;
    Ok(v1::LoadResponse {
        warnings: receipt.warnings(Message::without_options),
        rows: receipt.rows,
        already_loaded: receipt.already_loaded,
        version: receipt.version,
        load_ids: receipt.load_ids,
        skipped_load_ids: receipt.skipped_load_ids,
        erased_within_seconds: if start.replace { api.after_removal() } else { 0 },
    })
}

pub async fn find(store: &Store, request: v1::FindLoadsRequest) -> Result<v1::FindLoadsResponse> {
    let v1::FindLoadsRequest { table, sources, openings, digests } = request;
    let sources = sources.into_iter().map(log_entry).collect::<Result<Vec<_>>>()?;
    if sources.iter().any(|source| source.digest.is_empty()) {
        return Err(invalid!("FindLoads needs the digest of every source"));
    }
    let mut found = v1::FindLoadsResponse::default();
    let Some(table) = store.latest(&table).await? else { return Ok(found) };
    found.table = Some(table_views::table(&table));
    for Load { id, digest, .. } in sources {
        if table.holds(&id, &digest)? {
            let mut files = table.loads.get(&id).into_iter().flat_map(|held| &held.files);
            found.partial_load_ids.extend(files.any(|file| file.start > 0).then(|| id.clone()));
            found.load_ids.push(id);
        }
    }
    if !openings.is_empty() || !digests.is_empty() {
        let similar = blocking(move || table.similar_loads(&openings, &digests)).await?;
        found.similar_loads = similar.into_iter().map(source_of).collect();
    }
    Ok(found)
}

fn log_entry(source: v1::LoadSource) -> Result<Load> {
    let v1::LoadSource { load_id, digest, name, files, compared_version } = source;
    let checked = |v1::SourceFile { name, start, end, hash, opening, options, folders }| {
        let file = SourceFile { name, start, end, hash, opening, options, folders };
        file.check().map(|()| file)
    };
    let files = files.into_iter().map(checked).collect::<Result<_>>()?;
    Ok(Load { files, compared_version, ..Load::checked(load_id, digest, name)? })
}

fn source_of(Load { id: load_id, digest, name, files, .. }: Load) -> v1::LoadSource {
    let message = |SourceFile { name, start, end, hash, opening, options, folders }| {
        v1::SourceFile { name, start, end, hash, opening, options, folders }
    };
    let files = files.into_iter().map(message).collect();
    v1::LoadSource { load_id, digest, name, files, compared_version: None }
}

async fn next_source(shared: &Mutex<LoadSteps>) -> Result<Option<(IncomingSource<'_>, ())>> {
    let mut steps = shared.lock().await;
    let log_entry = match steps.next().await? {
        Step::Source(source) => log_entry(source)?,
        Step::Commit(_) => return Ok(None),
        Step::Start(_) => return Err(invalid!("a load has only one `start` step")),
        _ => return Err(invalid!("a load's data must follow a `source` step")),
    };
    let first = steps.next().await?;
    let format = match steps.put_back.insert(first) {
        Step::ArrowIpc(_) => SourceFormat::ArrowIpc,
        _ => SourceFormat::JsonLines,
    };
    let data = stream::try_unfold(format, move |format| next_data(shared, format));
    Ok(Some((IncomingSource::new(log_entry, format, data.boxed()), ())))
}

async fn next_data(
    shared: &Mutex<LoadSteps>,
    format: SourceFormat,
) -> Result<Option<(Bytes, SourceFormat)>> {
    let mut steps = shared.lock().await;
    match (steps.next().await?, format) {
        (Step::ArrowIpc(data), SourceFormat::ArrowIpc)
        | (Step::JsonLines(data), SourceFormat::JsonLines) => Ok(Some((data, format))),
        (Step::ArrowIpc(_) | Step::JsonLines(_), _) => Err(invalid!(
            "one source mixes Arrow IPC and JSON Lines; send a `source` step between them"
        )),
        (other, _) => {
            steps.put_back = Some(other);
            Ok(None)
        }
    }
}

struct LoadSteps {
    requests: Streaming<v1::LoadRequest>,
    put_back: Option<Step>,
}

impl LoadSteps {
    /// A cancelled stream looks like one that ended, so the end of the stream never commits.
    async fn next(&mut self) -> Result<Step> {
        if let Some(step) = self.put_back.take() {
            return Ok(step);
        }
        match timeout(MAX_SILENCE, self.requests.next()).await {
            Ok(Some(request)) => request.map_err(from_status)?.step.ok_or_else(|| {
                invalid!("a step of the load is empty, or of a kind that this release doesn't know")
            }),
            Ok(None) => {
                Err(invalid!("the load ended without a `commit` step, so nothing was loaded"))
            }
            Err(_) => Err(Error::Timeout(format!(
                "the client sent nothing for {} minutes, so nothing was loaded",
                MAX_SILENCE.as_secs() / 60
            ))),
        }
    }
}
