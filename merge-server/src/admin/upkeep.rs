//! Expiry and clean-up, in the background or on demand, and compaction on demand.
//!
//! Every merge server does all of this. Two that meet only repeat each other's work.
//!
//! In the background, a table is tended until nothing is left to do, and again after its next commit.
//! An idle one waits for its turn, so that many tables cost no more requests than one.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures::future::join_all;
use parking_lot::Mutex;
use quadrat_core::Result;
use quadrat_proto::internal::CompactRequest;
use quadrat_store::{Cleaned, Expiry, KeptBatches, Table};

use super::remove::remove;
use crate::Backend;
use crate::cluster::{ShardSet, Terms};

const MAX_PAUSE: Duration = Duration::from_secs(30);
/// A pause, and then the wait for each shard server's next look at its cache.
pub const ERASING_DELAY: Duration = Duration::from_secs(60);

/// How long the store keeps what no answer needs.
#[derive(Clone, Copy)]
pub struct Retention {
    pub unused_files: Duration,
    pub log: Duration,
    pub batches: KeptBatches,
}

/// Runs for as long as the backend lives.
pub fn start(backend: &Arc<Backend>, kept: Retention) {
    let pause = (kept.unused_files / 2).min(MAX_PAUSE);
    let logged = Arc::new(Mutex::new(HashSet::new()));
    // These are two tasks, since expiry may rewrite files for minutes.
    tokio::spawn(repeat(Arc::downgrade(backend), pause, "expire rows", move |backend| {
        let logged = logged.clone();
        async move {
            let (mut holds, mut tables) = (Holds::new(), backend.store.tables_last_seen());
            tables.retain(|table| !matches!(table.expiry_now(), Expiry::Nothing));
            let outcome = expire(
                &backend,
                tables.iter().map(|it| it.name.to_ascii_lowercase()).collect(),
                &mut holds,
            )
            .await;
            log_new(holds, &mut logged.lock());
            outcome
        }
    }));
    let rota = Arc::new(tokio::sync::Mutex::new(Rota::default()));
    tokio::spawn(repeat(Arc::downgrade(backend), pause, "clean up", move |backend| {
        let rota = rota.clone();
        async move { rota.lock().await.tend(&backend, kept).await }
    }));
}

/// Which tables to tend.
#[derive(Default)]
struct Rota {
    /// The version at which each had nothing left to do.
    settled: HashMap<String, u64>,
    turns: usize,
}

impl Rota {
    /// If one table fails, the others are still tended.
    async fn tend(&mut self, backend: &Backend, kept: Retention) -> Result<()> {
        let (mut names, known) =
            (backend.store.folder_names().await?, backend.store.versions_known());
        names.sort();
        self.turns += 1;
        if let Some(in_turn) = self.turns.checked_rem(names.len()) {
            self.settled.remove(&names[in_turn]);
        }
        let mut outcome = Ok(());
        for name in names {
            let version = known.get(&name).copied();
            if self.settled.get(&name).is_some_and(|settled| version <= Some(*settled)) {
                continue;
            }
            self.settled.remove(&name);
            let (version, tended) = tend_table(backend, &name, kept).await;
            if tended == Ok(true) {
                self.settled.insert(name, version);
            }
            outcome = outcome.and(tended.map(drop));
        }
        backend.statistics.forget_outdated(&backend.store, kept.unused_files);
        outcome
    }
}

/// Gives the version that it began at, and whether nothing is left to do. One step that fails holds up
/// no other.
async fn tend_table(backend: &Backend, name: &str, kept: Retention) -> (u64, Result<bool>) {
    let store = &backend.store;
    let version = match store.version(name).await {
        Ok(version) => version,
        Err(error) => return (0, Err(error)),
    };
    let cleaned = store.clean_up(name, kept.unused_files).await;
    let forgotten = store.forget_batches(name, kept.batches).await;
    let trimmed = store.trim(name, kept.log).await;
    (version, forgotten.and(cleaned).and_then(|cleaned| Ok(trimmed? && cleaned.waiting.is_empty())))
}

/// Why expiry is on hold, by table.
pub type Holds = BTreeMap<String, String>;

/// Logs each hold once. `logged` has the tables that were on hold the time before.
fn log_new(holds: Holds, logged: &mut HashSet<String>) {
    for (_, why) in holds.iter().filter(|(table, _)| !logged.contains(*table)) {
        tracing::error!("{why}");
    }
    *logged = holds.into_keys().collect();
}

async fn repeat<F: Future<Output = Result<()>>>(
    backend: Weak<Backend>,
    pause: Duration,
    what: &str,
    work: impl Fn(Arc<Backend>) -> F,
) {
    loop {
        tokio::time::sleep(pause).await;
        let Some(backend) = backend.upgrade() else { return };
        if let Err(error) = work(backend).await {
            tracing::warn!("can't {what}: {error}");
        }
    }
}

/// Erases whatever was removed before the call, unless work in progress still needs it.
pub async fn clean_up(backend: &Backend) -> Result<(Cleaned, Holds)> {
    let mut holds = Holds::new();
    let names = backend.store.folder_names().await?;
    let expired = expire(backend, names.clone(), &mut holds).await;
    let cleaned = backend.store.clean_up_now(&names).await;
    backend.statistics.forget_outdated(&backend.store, Duration::ZERO);
    let swept = backend.cluster.sweep().await;
    let cleaned = expired.and(cleaned)?;
    swept.map(|()| (cleaned, holds))
}

/// Gives how many files the table had before, and the table afterwards.
pub async fn compact(backend: &Backend, name: &str) -> Result<(u64, Arc<Table>)> {
    let files_before = backend.store.table(name).await?.files.len() as u64;
    backend.cluster.on_shard_set(Terms::default(), |shard_set| compact_on(shard_set, name)).await?;
    Ok((files_before, backend.store.table(name).await?))
}

async fn compact_on(shard_set: ShardSet, name: &str) -> Result<()> {
    let calls = shard_set.shards.iter().map(|shard| {
        shard.ask(None, move |mut client, identity| async move {
            client.compact(CompactRequest { identity: Some(identity), table: name.into() }).await
        })
    });
    join_all(calls).await.into_iter().try_for_each(|reply| reply.map(drop))
}

/// If one table fails, the others are still expired.
async fn expire(backend: &Backend, names: Vec<String>, holds: &mut Holds) -> Result<()> {
    let mut outcome = Ok(());
    for name in names {
        let expired = expire_table(backend, &name, holds).await;
        outcome = outcome.and(expired.map_err(|error| error.context(format_args!("`{name}`"))));
    }
    outcome
}

async fn expire_table(backend: &Backend, name: &str, holds: &mut Holds) -> Result<()> {
    let Some(table) = backend.store.latest(name).await? else { return Ok(()) };
    match table.expiry_now() {
        Expiry::Nothing => {}
        Expiry::Due(removal) => _ = remove(backend, table, removal).await?,
        Expiry::OnHold(why) => _ = holds.insert(name.to_owned(), why),
    }
    Ok(())
}
