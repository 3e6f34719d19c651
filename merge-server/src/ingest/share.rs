//! Small loads for one table share their files and their commit.
//!
//! One task for each busy table works in *rounds*: it takes what is waiting, gives each shard one
//! file of it, commits, and answers. Whatever arrives meanwhile waits for the next round, so rounds
//! grow with the traffic.
//!
//! A load is refused only for what the table holds, never for what another load in its round
//! brings: one that doesn't fit beside the others waits for the next round.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use quadrat_core::{Error, Result};
use quadrat_store::{Draft, blocking};
use tokio::sync::{Semaphore, mpsc, oneshot};
use tokio::time::{Instant, timeout, timeout_at};

use super::driver::Driver;
use super::small::SmallLoad;
use super::{LoadPermit, LoadReceipt};
use crate::Backend;

/// How long a round may wait for the writers of the last one to come back.
const MAX_LINGER: Duration = Duration::from_millis(50);
/// How long a table's task outlives its last load.
const MAX_IDLE: Duration = Duration::from_secs(5);
/// After so many failed commits a load goes alone, where no other can be the cause.
const SHARED_ATTEMPTS: u32 = 2;
const MAX_ATTEMPTS: u32 = 5;

/// A queue for each table, by its name in lower case. The limit on running loads bounds them.
type Queues = Arc<Mutex<HashMap<String, mpsc::UnboundedSender<QueuedLoad>>>>;

pub struct Sharing {
    backend: Arc<Backend>,
    queues: Queues,
    /// A permit for each core, so that reading a burst of loads doesn't crowd out the queries.
    readers: Semaphore,
}

pub enum Offered {
    Committed(LoadReceipt),
    /// Its rows proved too large to wait in memory, and nothing was loaded.
    Alone(Box<SmallLoad>),
}

struct QueuedLoad {
    load: Box<SmallLoad>,
    /// Held here too, since a load stays in memory for a while after its writer gives up.
    permit: LoadPermit,
    failed_commits: u32,
    /// The error of a commit that may have gone through. It is reported in place of any later
    /// error, which would say that nothing was loaded.
    in_doubt: Option<Error>,
    reply: oneshot::Sender<Result<LoadReceipt>>,
}

impl QueuedLoad {
    fn answer(self, outcome: Result<LoadReceipt>) {
        drop(self.permit);
        _ = self.reply.send(outcome.map_err(|error| self.in_doubt.unwrap_or(error)));
    }
}

impl Sharing {
    pub fn new(backend: Arc<Backend>) -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Self { backend, queues: Queues::default(), readers: Semaphore::new(cores) }
    }

    pub async fn load(&self, mut load: Box<SmallLoad>, permit: LoadPermit) -> Result<Offered> {
        let Driver { draft, .. } = Driver::begin(&self.backend, &load.settings).await?;
        let (table, columns) = (draft.table.clone(), draft.columns.clone());
        // The draft's lease is of no use while the load waits.
        drop(draft);
        // Reading is most of the work, so it is done here, while earlier rounds run.
        let reader = self.readers.acquire().await;
        let read = move || {
            let receipt = load.find_in(table.as_deref(), &columns)?;
            Ok((receipt.is_none() && load.read_if_small(columns)?, receipt, load))
        };
        let (is_small, receipt, load) = blocking(read).await?;
        drop(reader);
        if let Some(receipt) = receipt {
            return Ok(Offered::Committed(receipt));
        }
        if !is_small {
            return Ok(Offered::Alone(load));
        }
        let (reply, replied) = oneshot::channel();
        self.enqueue(QueuedLoad { load, permit, failed_commits: 0, in_doubt: None, reply });
        let fault = |_| Error::Internal("the load met a fault, and may be committed".into());
        replied.await.map_err(fault)?.map(Offered::Committed)
    }

    fn enqueue(&self, waiting: QueuedLoad) {
        let name = waiting.load.settings.table.to_ascii_lowercase();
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
    mut arrivals: mpsc::UnboundedReceiver<QueuedLoad>,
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
            // Wait for the last round's writers. Otherwise they split into two groups that take
            // turns, and make twice the files.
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

/// Gives back the loads that are still to be answered.
async fn round(backend: &Arc<Backend>, mut waiting: VecDeque<QueuedLoad>) -> VecDeque<QueuedLoad> {
    let Some(first) = waiting.pop_front() else { return waiting };
    let mut driver = match Driver::begin(backend, &first.load.settings).await {
        Ok(driver) => driver,
        Err(error) => {
            first.answer(Err(error));
            return waiting;
        }
    };
    waiting.push_front(first);
    let choosing = blocking(move || Ok((choose(&mut driver.draft, waiting), driver)));
    let Ok(((chosen, mut later), mut driver)) = choosing.await else {
        return VecDeque::new();
    };
    if chosen.is_empty() {
        return later;
    }
    let mut batches = Vec::new();
    for QueuedLoad { load, .. } in &chosen {
        batches.extend(load.rows.iter().map(|rows| (load.source.entry.tag, rows.clone())));
    }
    if let Err(error) = driver.write_all(batches).await {
        chosen.into_iter().for_each(|waiting| waiting.answer(Err(error.clone())));
        return later;
    }
    let committed = driver.commit().await;
    for mut waiting in chosen.into_iter().rev() {
        waiting.failed_commits += 1;
        if let Err(error @ Error::Unavailable(_)) = &committed {
            waiting.in_doubt.get_or_insert_with(|| error.clone());
        }
        match &committed {
            // Only the table knows which rows the other server left out.
            Ok(loaded) if !loaded.is_new && waiting.load.settings.reading.has_rejects => {
                later.push_front(waiting)
            }
            Ok(loaded) => {
                let receipt = waiting.load.receipt(*loaded);
                waiting.answer(Ok(receipt));
            }
            // Another server's commit may clash with one of the loads. The next round finds which.
            Err(
                Error::Conflict(_)
                | Error::Invalid(_)
                | Error::Flawed(..)
                | Error::Denied(_)
                | Error::Unavailable(_),
            ) if waiting.failed_commits < MAX_ATTEMPTS => {
                later.push_front(waiting);
            }
            Err(error) => waiting.answer(Err(error.clone())),
        }
    }
    later
}

/// Enters in the draft the loads that can go together. Gives them, and those left for later.
fn choose(
    draft: &mut Draft,
    waiting: VecDeque<QueuedLoad>,
) -> (Vec<QueuedLoad>, VecDeque<QueuedLoad>) {
    let (mut chosen, mut later) = (Vec::<QueuedLoad>::new(), VecDeque::new());
    // The draft of a new table has the first load's name and keys, so that load goes alone.
    let (is_new_table, mut is_full) = (draft.table.is_none(), false);
    for mut next in waiting {
        let goes_alone = is_new_table || next.failed_commits >= SHARED_ATTEMPTS;
        let entry = &next.load.source.entry;
        let is_repeat =
            draft.loads.iter().any(|load| load.id == entry.id || entry.may_repeat(load));
        // The commit checks all its loads by one rule.
        let is_of_other_token =
            !chosen.is_empty() && draft.columns.is_fixed != next.load.settings.is_ingest_only;
        if is_full || is_repeat || is_of_other_token || goes_alone && !chosen.is_empty() {
            later.push_back(next);
            continue;
        }
        is_full = goes_alone;
        if let Some(outcome) = next.load.find_in(draft.table.as_deref(), &draft.columns).transpose()
        {
            next.answer(outcome);
            continue;
        }
        draft.columns.is_fixed = next.load.settings.is_ingest_only;
        match next.load.fit(&draft.columns) {
            Ok(columns) => {
                draft.columns = columns;
                draft.loads.push(next.load.source.entry.clone());
                chosen.push(next);
            }
            Err(error) if chosen.is_empty() => next.answer(Err(error)),
            Err(_) => later.push_back(next),
        }
    }
    (chosen, later)
}
