//! One load: a start, then each source and its data, then a commit.
//!
//! Rows flow to the shards as they arrive, but belong to no table until the one commit at the
//! end. Giving up at any point before it therefore needs no undoing.

use std::collections::HashMap;
use std::time::Duration;

use bytes::Bytes;
use futures::{Stream, StreamExt};
use quadrat_core::{Error, Result, invalid, ipc, shown};
use quadrat_input::Options;
use quadrat_proto::v1::load_request::Step;
use quadrat_proto::v1::{LoadRequest, LoadResponse, LoadSource};
use quadrat_store::{Draft, Load};
use tokio::sync::mpsc;

use super::blocking;
use super::route::{Layout, Router};
use super::spool::{Encoding, Spool};
use super::writes::Writes;
use crate::Backend;

/// With default load ids, the reply to so many fits a stock client's 4 MiB.
const MAX_SOURCES: usize = 25_000;
const MAX_ID_BYTES: usize = 1024;
const MAX_NAME_BYTES: usize = 4096;
/// How long a client may send nothing.
const MAX_SILENCE: Duration = Duration::from_secs(3600);
/// Routed batches waiting to be sent: enough to keep routing while one is.
const ROUTED_AHEAD: usize = 2;

pub async fn run(
    backend: &Backend,
    reading: Options,
    mut requests: impl Stream<Item = Result<LoadRequest>> + Unpin,
) -> Result<LoadResponse> {
    let Step::Start(start) = next_step(&mut requests).await? else {
        return Err(invalid!("a load must begin with a `start` step"));
    };
    let [actor, time] =
        [&start.actor, &start.time].map(|name| (!name.is_empty()).then_some(&**name));
    let mut draft = backend.store.begin_load(&start.table, actor, time).await?;
    if start.replace {
        if !start.held.is_empty() {
            return Err(invalid!("`replace` removes the `held` inputs too, so send them again"));
        }
        draft.replace_all();
    }
    for source in &start.held {
        check_source(source)?;
        if source.digest.is_empty() {
            return Err(invalid!("a `held` input needs its digest"));
        }
        draft.skip(load_id(source), &source.digest)?;
    }
    let mut loading = Loading {
        backend,
        reading,
        layout: Layout::default(),
        writes: None,
        source: None,
        digests: HashMap::new(),
        response: LoadResponse::default(),
        draft,
    };
    loop {
        match next_step(&mut requests).await? {
            Step::Start(_) => return Err(invalid!("a load has only one `start` step")),
            Step::Source(source) => loading.begin_source(source).await?,
            Step::ArrowIpc(bytes) => loading.add(Encoding::ArrowIpc, bytes).await?,
            Step::JsonLines(bytes) => loading.add(Encoding::JsonLines, bytes).await?,
            Step::Commit(_) => return loading.commit().await,
        }
    }
}

/// A cancelled stream looks like one that ended, so the end of the stream never commits.
async fn next_step(
    requests: &mut (impl Stream<Item = Result<LoadRequest>> + Unpin),
) -> Result<Step> {
    match tokio::time::timeout(MAX_SILENCE, requests.next()).await {
        Ok(Some(request)) => request?.step.ok_or_else(|| {
            invalid!("a step of the load is empty, or of a kind that this release doesn't know")
        }),
        Ok(None) => Err(invalid!("the load ended without a `commit` step, so nothing was loaded")),
        Err(_) => Err(Error::Timeout(format!(
            "the client sent nothing for {} minutes, so nothing was loaded",
            MAX_SILENCE.as_secs() / 60
        ))),
    }
}

pub fn load_id(source: &LoadSource) -> &str {
    if source.load_id.is_empty() { &source.digest } else { &source.load_id }
}

pub fn check_source(source: &LoadSource) -> Result<()> {
    for (what, text, limit) in [
        ("load id", &source.load_id, MAX_ID_BYTES),
        ("digest", &source.digest, MAX_ID_BYTES),
        ("name", &source.name, MAX_NAME_BYTES),
    ] {
        if text.len() > limit {
            let bytes = text.len();
            return Err(invalid!("a source's {what} may have {limit} bytes, and one has {bytes}"));
        }
    }
    Ok(())
}

/// Names the source in an error.
pub fn blame(load: &Load, error: Error) -> Error {
    match &*load.name {
        "" => error,
        name => error.context(name.replace(char::is_control, " ")),
    }
}

struct Loading<'a> {
    backend: &'a Backend,
    reading: Options,
    draft: Draft,
    layout: Layout,
    /// Made with the first data, so that a load with nothing new needs no shard.
    writes: Option<Writes>,
    source: Option<Source>,
    /// Of this load's new sources, by load id.
    digests: HashMap<String, String>,
    response: LoadResponse,
}

/// The source whose data is arriving.
struct Source {
    given: LoadSource,
    /// Known from the start if the client gave a digest, and otherwise at the end.
    is_new: Option<bool>,
    encoding: Option<Encoding>,
    spool: Option<Spool>,
}

impl Loading<'_> {
    async fn begin_source(&mut self, given: LoadSource) -> Result<()> {
        self.end_source().await?;
        check_source(&given)?;
        if self.response.load_ids.len() == MAX_SOURCES {
            return Err(invalid!("a load may have {MAX_SOURCES} sources; split it into several"));
        }
        let is_new = (!given.digest.is_empty()).then(|| self.enlist(&given)).transpose()?;
        self.source = Some(Source { given, is_new, encoding: None, spool: None });
        Ok(())
    }

    async fn add(&mut self, encoding: Encoding, bytes: Bytes) -> Result<()> {
        let Some(source) = &mut self.source else {
            return Err(invalid!("a load's data must follow a `source` step"));
        };
        if *source.encoding.get_or_insert(encoding) != encoding {
            return Err(invalid!(
                "one source mixes Arrow IPC and JSON Lines; send a `source` step between them"
            ));
        }
        match (source.is_new, encoding) {
            (Some(false), _) => {}
            (Some(true), Encoding::ArrowIpc) => {
                self.route(|router| ipc::decode(bytes)?.iter().try_for_each(|b| router.route(b)))
                    .await?;
            }
            _ => {
                let spool = source.spool.take();
                let append = move || {
                    let mut spool = spool.map_or_else(|| Spool::new(encoding), Ok)?;
                    spool.append(&bytes)?;
                    Ok(spool)
                };
                source.spool = Some(blocking(append).await?);
            }
        }
        Ok(())
    }

    async fn end_source(&mut self) -> Result<()> {
        let Some(Source { mut given, is_new, spool, .. }) = self.source.take() else {
            return Ok(());
        };
        let is_new = match is_new {
            Some(is_new) => is_new,
            None => {
                given.digest = spool.as_ref().map_or_else(Spool::empty_digest, Spool::digest);
                self.enlist(&given)?
            }
        };
        let reading = self.reading.clone();
        match spool {
            Some(spool) if is_new => self.route(|router| spool.replay(reading, router)).await,
            _ => Ok(()),
        }
    }

    /// Lists a source in the response and, if it is new, in the draft. Says whether it is.
    fn enlist(&mut self, source: &LoadSource) -> Result<bool> {
        let (id, digest) = (load_id(source).to_owned(), &source.digest);
        let is_held = match self.digests.get(&id) {
            Some(earlier) if earlier != digest => {
                return Err(Error::Conflict(format!(
                    "load id {} is given to two sources with different content; give each its own",
                    shown(&id)
                )));
            }
            Some(_) => true,
            None => self.draft.skip_if_held(&id, digest)?,
        };
        self.response.load_ids.push(id.clone());
        if is_held {
            self.response.skipped_load_ids.push(id);
        } else {
            self.digests.insert(id.clone(), digest.clone());
            self.draft.loads.push(Load::new(id, digest.clone(), source.name.clone()));
        }
        Ok(!is_held)
    }

    /// Sends the shards what `read` gives the router, as rows of the latest new source. `read` runs
    /// on another thread, and waits whenever a shard is behind.
    async fn route(
        &mut self,
        read: impl FnOnce(&mut Router) -> Result<()> + Send + 'static,
    ) -> Result<()> {
        let writes = match &mut self.writes {
            Some(writes) => writes,
            none => none.insert(Writes::new(self.backend.cluster.shards().await?, &self.draft)),
        };
        let no_source = || Error::Internal("rows were routed without a source".into());
        let load = self.draft.loads.last_mut().ok_or_else(no_source)?;
        let (sender, mut routed) = mpsc::channel(ROUTED_AHEAD);
        let mut router = Router {
            columns: self.draft.columns.clone(),
            layout: std::mem::take(&mut self.layout),
            shards: writes.shards(),
            load_tag: load.tag,
            sender,
        };
        let reading = blocking(move || read(&mut router).map(|()| (router.columns, router.layout)));
        while let Some(batch) = routed.recv().await {
            load.rows += batch.rows;
            writes.send(batch).await?;
        }
        (self.draft.columns, self.layout) = reading.await.map_err(|error| blame(load, error))?;
        Ok(())
    }

    async fn commit(mut self) -> Result<LoadResponse> {
        self.end_source().await?;
        let Self { backend, mut draft, writes, mut response, .. } = self;
        if let Some(writes) = writes {
            // The commit would find a missing key column too, but only after the shards' work.
            if draft.loads.iter().any(|load| load.rows > 0) {
                draft.columns.schema()?;
            }
            draft.files = writes.finish(backend.store.unreported(&draft.table_name)?).await?;
        }
        let rows = draft.loads.iter().map(|load| load.rows).sum();
        let loaded = backend.store.commit_load(draft).await?;
        response.version = loaded.version;
        if loaded.is_new {
            response.rows = rows;
        } else {
            response.already_loaded = true;
            response.skipped_load_ids = response.load_ids.clone();
        }
        Ok(response)
    }
}
