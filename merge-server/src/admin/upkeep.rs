//! Expiry and clean-up, in the background or on demand, and compaction on demand.
//!
//! Every merge server does all of this. Two that meet only repeat each other's work.

use std::collections::{BTreeMap, HashSet};
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures::future::join_all;
use parking_lot::Mutex;
use quadrat_core::Result;
use quadrat_proto::internal::CompactRequest;
use quadrat_store::{Cleaned, Expiry, Table};

use super::remove::remove;
use crate::Backend;
use crate::cluster::{ShardSet, Terms};

const MAX_PAUSE: Duration = Duration::from_secs(30);
/// A pause, and then the wait for each shard server's next look at its cache.
pub const ERASING_DELAY: Duration = Duration::from_secs(60);

/// Runs for as long as the backend lives. Files go once they have been unused for `age`.
pub fn start(backend: &Arc<Backend>, age: Duration) {
    let pause = (age / 2).min(MAX_PAUSE);
    let logged = Arc::new(Mutex::new(HashSet::new()));
    // These are two tasks, since expiry may rewrite files for minutes.
    tokio::spawn(repeat(Arc::downgrade(backend), pause, "expire rows", move |backend| {
        let logged = logged.clone();
        async move {
            let mut holds = Holds::new();
            let outcome = expire(&backend, &mut holds).await;
            log_new(holds, &mut logged.lock());
            outcome
        }
    }));
    tokio::spawn(repeat(Arc::downgrade(backend), pause, "clean up", move |backend| async move {
        backend.statistics.forget_outdated(&backend.store, age).await;
        let names = backend.store.folder_names().await?;
        backend.store.clean_up_each(&names, age, &mut Cleaned::default()).await
    }));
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
    let expired = expire(backend, &mut holds).await;
    let cleaned = backend.store.clean_up_now(&backend.store.folder_names().await?).await;
    backend.statistics.forget_outdated(&backend.store, Duration::ZERO).await;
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
async fn expire(backend: &Backend, holds: &mut Holds) -> Result<()> {
    let mut outcome = Ok(());
    for name in backend.store.folder_names().await? {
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
