//! Batches for one table share their files and their commit.
//!
//! One task for each busy table works in *rounds*: it takes what is waiting, gives each shard one
//! file of it, commits, and answers. Whatever arrives meanwhile waits for the next round, so rounds
//! grow with the load.
//!
//! A batch is refused only for what the table holds, never for what another batch in its round
//! brings: one that doesn't fit beside the others waits for the next round.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use quadrat_core::{Error, Result};
use quadrat_proto::v1::LoadResponse;
use quadrat_store::{DataFile, Draft};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot};
use tokio::time::{Instant, timeout, timeout_at};

use super::batch::Batch;
use super::blocking;
use super::route::{Layout, Router};
use super::writes::Writes;
use crate::Backend;
use crate::cluster::{self, Shard, Terms};

/// How long a round may wait for the writers of the last one to come back.
const MAX_LINGER: Duration = Duration::from_millis(50);
/// How long a table's task outlives its last batch.
const MAX_IDLE: Duration = Duration::from_secs(5);
/// After so many failed commits a batch goes alone, where no other can be the cause.
const SHARED_ATTEMPTS: u32 = 2;
const MAX_ATTEMPTS: u32 = 5;
const ROUTED_AHEAD: usize = 64;

/// By the table's name in lower case. The limit on running loads bounds them.
type Queues = Arc<Mutex<HashMap<String, mpsc::UnboundedSender<Waiting>>>>;

pub struct Sharing {
    backend: Arc<Backend>,
    queues: Queues,
    /// One for each core, so that a burst of batches doesn't crowd out the queries.
    readers: Semaphore,
}

struct Waiting {
    batch: Batch,
    /// Held here too, since a batch stays in memory for a while after its writer gives up.
    running: Arc<OwnedSemaphorePermit>,
    failed_commits: u32,
    /// The error of a commit that may have gone through. A later one would claim that none did.
    in_doubt: Option<Error>,
    reply: oneshot::Sender<Result<LoadResponse>>,
}

impl Waiting {
    fn answer(self, outcome: Result<LoadResponse>) {
        drop(self.running);
        _ = self.reply.send(outcome.map_err(|error| self.in_doubt.unwrap_or(error)));
    }
}

impl Sharing {
    pub fn new(backend: Arc<Backend>) -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Self { backend, queues: Queues::default(), readers: Semaphore::new(cores) }
    }

    /// `None`, with nothing loaded, if the batch proves too large to share.
    pub async fn load(
        &self,
        mut batch: Batch,
        running: Arc<OwnedSemaphorePermit>,
    ) -> Result<Option<LoadResponse>> {
        let draft = begin(&self.backend, &batch).await?;
        if let Some(response) = batch.find_in(&draft)? {
            return Ok(Some(response));
        }
        let columns = draft.columns.clone();
        // Its lease is of no use while the batch waits.
        drop(draft);
        // Reading is most of the work, so it is done here, while earlier rounds run.
        let reader = self.readers.acquire().await;
        let read = move || Ok(batch.read_if_small(columns)?.then_some(batch));
        let Some(batch) = blocking(read).await? else { return Ok(None) };
        drop(reader);

        let (reply, replied) = oneshot::channel();
        self.enqueue(Waiting { batch, running, failed_commits: 0, in_doubt: None, reply });
        let fault = |_| Error::Internal("the load met a fault, and may be committed".into());
        replied.await.map_err(fault)?.map(Some)
    }

    fn enqueue(&self, waiting: Waiting) {
        let name = waiting.batch.table.to_ascii_lowercase();
        let mut queues = self.queues.lock();
        if queues.get(&name).is_none_or(|queue| queue.is_closed()) {
            let (queue, arrivals) = mpsc::unbounded_channel();
            queues.insert(name.clone(), queue);
            tokio::spawn(serve(self.backend.clone(), self.queues.clone(), name.clone(), arrivals));
        }
        _ = queues[&name].send(waiting);
    }
}

async fn serve(
    backend: Arc<Backend>,
    queues: Queues,
    name: String,
    mut arrivals: mpsc::UnboundedReceiver<Waiting>,
) {
    let mut waiting = VecDeque::new();
    let mut writers = 0;
    loop {
        if waiting.is_empty() {
            let Ok(Some(first)) = timeout(MAX_IDLE, arrivals.recv()).await else {
                let mut queues = queues.lock();
                if arrivals.is_empty() {
                    queues.remove(&name);
                    return;
                }
                continue;
            };
            waiting.push_back(first);
            // Otherwise writers split into two crowds that take turns, at twice the files.
            let deadline = Instant::now() + MAX_LINGER;
            while waiting.len() < writers
                && let Ok(Some(next)) = timeout_at(deadline, arrivals.recv()).await
            {
                waiting.push_back(next);
            }
        }
        waiting.extend(std::iter::from_fn(|| arrivals.try_recv().ok()));
        waiting.retain(|waiting| !waiting.reply.is_closed());
        let taken = waiting.len();
        waiting = round(&backend, waiting).await;
        writers = taken + arrivals.len();
    }
}

async fn begin(backend: &Backend, batch: &Batch) -> Result<Draft> {
    backend.store.begin_load(&batch.table, batch.actor.as_deref(), batch.time.as_deref()).await
}

/// Gives back the batches that are still to be answered.
async fn round(backend: &Backend, mut waiting: VecDeque<Waiting>) -> VecDeque<Waiting> {
    let Some(first) = waiting.pop_front() else { return waiting };
    let draft = match begin(backend, &first.batch).await {
        Ok(draft) => draft,
        Err(error) => {
            first.answer(Err(error));
            return waiting;
        }
    };
    waiting.push_front(first);
    let Ok((mut draft, chosen, mut later)) = blocking(|| Ok(choose(draft, waiting))).await else {
        return VecDeque::new();
    };
    if chosen.is_empty() {
        return later;
    }
    if let Err(error) = write(backend, &mut draft, &chosen).await {
        chosen.into_iter().for_each(|waiting| waiting.answer(Err(error.clone())));
        return later;
    }
    let committed = backend.store.commit_load(draft).await;
    for mut waiting in chosen.into_iter().rev() {
        waiting.failed_commits += 1;
        if let Err(error @ Error::Unavailable(_)) = &committed {
            waiting.in_doubt.get_or_insert_with(|| error.clone());
        }
        match &committed {
            Ok(loaded) => {
                let response = waiting.batch.response(loaded.version, loaded.is_new);
                waiting.answer(Ok(response));
            }
            // Another server's commit may have got in the way. The next round finds out of whom.
            Err(Error::Conflict(_) | Error::Invalid(_) | Error::Unavailable(_))
                if waiting.failed_commits < MAX_ATTEMPTS =>
            {
                later.push_front(waiting);
            }
            Err(error) => waiting.answer(Err(error.clone())),
        }
    }
    later
}

/// Enters in the draft the batches that can go together, and gives them and those left for later.
fn choose(
    mut draft: Draft,
    waiting: VecDeque<Waiting>,
) -> (Draft, Vec<Waiting>, VecDeque<Waiting>) {
    let (mut chosen, mut later) = (Vec::<Waiting>::new(), VecDeque::new());
    // The draft of a new table has the first batch's name and keys, which only it may rely on.
    let (is_new_table, mut is_full) = (draft.table.is_none(), false);
    for mut next in waiting {
        let goes_alone = is_new_table || next.failed_commits >= SHARED_ATTEMPTS;
        let is_repeat = draft.loads.iter().any(|load| load.id == next.batch.load.id);
        if is_full || is_repeat || goes_alone && !chosen.is_empty() {
            later.push_back(next);
            continue;
        }
        is_full = goes_alone;
        if let Some(outcome) = next.batch.find_in(&draft).transpose() {
            next.answer(outcome);
            continue;
        }
        match next.batch.fit(&draft.columns) {
            Ok(columns) => {
                draft.columns = columns;
                draft.loads.push(next.batch.load.clone());
                chosen.push(next);
            }
            Err(error) if chosen.is_empty() => next.answer(Err(error)),
            Err(_) => later.push_back(next),
        }
    }
    (draft, chosen, later)
}

/// Has the shards store the batches' rows, and enters their files in the draft.
async fn write(backend: &Backend, draft: &mut Draft, chosen: &[Waiting]) -> Result<()> {
    if draft.loads.iter().all(|load| load.rows == 0) {
        return Ok(());
    }
    draft.columns.schema()?;
    let write = |set: cluster::ShardSet| write_to(backend, set.shards.to_vec(), draft, chosen);
    draft.files = backend.cluster.on_shard_set(Terms::default(), write).await?;
    Ok(())
}

async fn write_to(
    backend: &Backend,
    shards: Vec<Shard>,
    draft: &Draft,
    chosen: &[Waiting],
) -> Result<Vec<DataFile>> {
    let mut writes = Writes::new(shards, draft);
    let (sender, mut routed) = mpsc::channel(ROUTED_AHEAD);
    let mut router = Router {
        columns: draft.columns.clone(),
        layout: Layout::default(),
        shards: writes.shards(),
        load_tag: 0,
        sender,
    };
    let batches = chosen.iter().map(|waiting| (waiting.batch.load.tag, waiting.batch.rows.clone()));
    let batches: Vec<_> = batches.collect();
    let routing = blocking(move || {
        // With every column in the layout from the start, a shard needs only one file.
        for rows in batches.iter().flat_map(|(_, rows)| rows) {
            router.route_typed(&rows.slice(0, 0))?;
        }
        for (tag, rows) in &batches {
            router.load_tag = *tag;
            rows.iter().try_for_each(|rows| router.route_typed(rows))?;
        }
        Ok(())
    });
    while let Some(rows) = routed.recv().await {
        writes.send(rows).await?;
    }
    routing.await?;
    writes.finish(backend.store.unreported(&draft.table_name)?).await
}
