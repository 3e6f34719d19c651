//! Expiry and clean-up, in the background or on demand, and compaction on demand.
//!
//! Every merge server does all of this. Two that meet only repeat each other's work.

use std::sync::{Arc, Weak};
use std::time::Duration;

use futures::future::join_all;
use quadrat_core::Result;
use quadrat_proto::internal::CompactRequest;
use quadrat_store::{Cleaned, GRACE, Removal, Table};

use super::remove::remove;
use crate::Backend;
use crate::cluster::{ShardSet, Terms};

const MAX_PAUSE: Duration = Duration::from_secs(30);

/// Runs for as long as the backend lives. Files go once they have been unused for `age`.
pub fn start(backend: &Arc<Backend>, age: Duration) {
    let pause = (age / 2).min(MAX_PAUSE);
    // These are two tasks, since expiry may rewrite files for minutes.
    tokio::spawn(repeat(Arc::downgrade(backend), pause, "expire rows", |backend| async move {
        expire(&backend).await
    }));
    tokio::spawn(repeat(Arc::downgrade(backend), pause, "clean up", move |backend| async move {
        backend.statistics.forget_outdated(&backend.store, age).await;
        clean_store(&backend, age, &mut Default::default()).await
    }));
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
pub async fn clean_up(backend: &Backend) -> Result<Cleaned> {
    let expired = expire(backend).await;
    let mut total = Cleaned::default();
    let mut cleaned = clean_store(backend, GRACE, &mut total).await;
    let waited = std::mem::take(&mut total.waiting);
    if !waited.is_empty() {
        tokio::time::sleep(GRACE).await;
        cleaned = cleaned.and(clean_store(backend, GRACE, &mut total).await);
    }
    // Files that a stream has left since the call are not reported.
    total.waiting.retain(|file| waited.contains(file));
    backend.statistics.forget_outdated(&backend.store, Duration::ZERO).await;
    expired.and(cleaned).and(backend.cluster.sweep().await).map(|()| total)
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
async fn expire(backend: &Backend) -> Result<()> {
    let mut outcome = Ok(());
    for name in backend.store.folder_names().await? {
        let expired = match backend.store.latest(&name).await {
            Ok(Some(table)) if table.is_overdue() => {
                remove(backend, table, Removal::Expired).await.map(drop)
            }
            other => other.map(drop),
        };
        outcome = outcome.and(expired.map_err(|error| error.context(format_args!("`{name}`"))));
    }
    outcome
}

async fn clean_store(backend: &Backend, age: Duration, total: &mut Cleaned) -> Result<()> {
    let mut outcome = Ok(());
    for name in backend.store.folder_names().await? {
        match backend.store.clean_up(&name, age).await {
            Ok(cleaned) => {
                total.files += cleaned.files;
                total.bytes += cleaned.bytes;
                total.waiting.extend(cleaned.waiting);
            }
            Err(error) => outcome = outcome.and(Err(error)),
        }
    }
    outcome
}
