//! Taking rows out. The store decides which files must be rewritten, and commits; the shard that
//! owns a file's first slot rewrites it, so that the new one is indexed before any query needs it.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use parking_lot::Mutex;
use quadrat_core::expr::Vector;
use quadrat_core::time::Interval;
use quadrat_core::{DataType, Error, Result, Value, invalid};
use quadrat_proto::internal::RewriteRequest;
use quadrat_sketch::shard_of;
use quadrat_store::{DataFile, Filter, Filtered, Removal, Removed, Rewrite, Table};

use crate::Backend;
use crate::cluster::{ShardSet, Terms, version_of};

const MAX_ACTORS: usize = 100_000;

pub async fn unload(backend: &Backend, table: &str, load_ids: Vec<String>) -> Result<Removed> {
    if load_ids.is_empty() {
        return Err(invalid!("name at least one load id"));
    }
    remove(backend, backend.store.table(table).await?, Removal::Loads(load_ids)).await
}

/// Also gives those of `actors` that had no row.
pub async fn delete_actors(
    backend: &Backend,
    table: &str,
    mut actors: Vec<String>,
) -> Result<(Removed, Vec<String>)> {
    if !(1..=MAX_ACTORS).contains(&actors.len()) {
        return Err(invalid!("name from 1 to {MAX_ACTORS} actors, not {}", actors.len()));
    }
    let table = backend.store.table(table).await?;
    let (removed, mut seen) =
        remove_noting_actors(backend, table, Removal::Actors(actors.clone())).await?;
    actors.retain(|actor| seen.insert(actor.clone()));
    Ok((removed, actors))
}

/// `after` is an interval, or `never`. Also gives the interval as it was understood.
pub async fn set_expiry(
    backend: &Backend,
    table: &str,
    after: &str,
) -> Result<(Removed, Option<Interval>)> {
    let expiry = (!after.eq_ignore_ascii_case("never")).then(|| after.parse()).transpose()?;
    // Elsewhere `m` is minutes, and nobody who meant months should lose a table to it.
    if after.split(|c: char| !c.is_alphabetic()).any(|unit| unit.eq_ignore_ascii_case("m")) {
        return Err(invalid!("`m` could be minutes or months; write the unit out"));
    }
    let table = backend.store.table(table).await?;
    Ok((remove(backend, table, Removal::SetExpiry(expiry)).await?, expiry))
}

pub async fn remove(backend: &Backend, table: Arc<Table>, removal: Removal) -> Result<Removed> {
    Ok(remove_noting_actors(backend, table, removal).await?.0)
}

/// Also gives the actors that the removal named and found.
async fn remove_noting_actors(
    backend: &Backend,
    table: Arc<Table>,
    removal: Removal,
) -> Result<(Removed, HashSet<String>)> {
    // Values that don't fit the table are the store's to refuse.
    let actors = match &removal {
        Removal::Actors(texts) => table.actors(texts).ok(),
        _ => None,
    };
    let slots = &actors.map(|actors| BTreeSet::from_iter(actors.iter().map(slot_of)));
    let found = &Mutex::new(HashSet::new());
    let filter_file = |table: Arc<Table>, file: Arc<DataFile>, filter: Filter| async move {
        if slots.as_ref().is_some_and(|slots| slots.range(file.slots.clone()).next().is_none()) {
            return Ok(None);
        }
        let filtered = rewrite(backend, &table, &file, Rewrite::Without(filter)).await?;
        found.lock().extend(filtered.actors);
        Ok(filtered.replacement)
    };
    let removed = backend.store.remove(table, removal, filter_file).await?;
    Ok((removed, std::mem::take(&mut *found.lock())))
}

pub async fn rewrite(
    backend: &Backend,
    table: &Table,
    file: &DataFile,
    order: Rewrite,
) -> Result<Filtered> {
    let rewrite = |shard_set| rewrite_on(shard_set, table, file, &order);
    backend.cluster.on_shard_set(Terms::default(), rewrite).await
}

async fn rewrite_on(
    shard_set: ShardSet,
    table: &Table,
    file: &DataFile,
    order: &Rewrite,
) -> Result<Filtered> {
    let garbled = |error: serde_json::Error| Error::Internal(error.to_string());
    let request = RewriteRequest {
        identity: None,
        table: Some(version_of(table)),
        file: file.name.clone(),
        rewrite: serde_json::to_string(order).map_err(garbled)?,
    };
    let owner = shard_of(file.slots.start as u16, shard_set.shards.len() as u32);
    let reply = shard_set.shards[owner as usize].ask(None, |client, identity| {
        let request = RewriteRequest { identity: Some(identity), ..request.clone() };
        // The reply names every load in the file, and a stream's loads have no limit.
        async move { client.max_decoding_message_size(usize::MAX).rewrite(request).await }
    });
    let reply = reply.await?;
    serde_json::from_str(&reply.get_ref().filtered).map_err(garbled)
}

fn slot_of(actor: &Value) -> u32 {
    let data_type = actor.data_type().unwrap_or(DataType::Integer);
    Vector::from_values(data_type, [actor]).hashed(0).slot.into()
}
