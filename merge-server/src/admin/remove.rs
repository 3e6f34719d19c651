//! Taking rows out. The store decides which files must be rewritten, and commits; the shard that
//! owns a file's first slot rewrites it, so that the new one is indexed before any query needs it.

use std::collections::BTreeSet;
use std::sync::Arc;

use quadrat_core::expr::Vector;
use quadrat_core::time::Interval;
use quadrat_core::{DataType, Error, Result, Value, invalid};
use quadrat_proto::internal::RewriteRequest;
use quadrat_proto::v1;
use quadrat_sketch::shard_of;
use quadrat_store::{DataFile, Filter, Removal, Removed, Replacement, Table};

use crate::Backend;
use crate::cluster::{ShardSet, Terms, version_of};

const MAX_ACTORS: usize = 100_000;

pub async fn unload(backend: &Backend, request: v1::UnloadRequest) -> Result<v1::UnloadResponse> {
    if request.load_ids.is_empty() {
        return Err(invalid!("name at least one load id"));
    }
    let table = backend.store.table(&request.table).await?;
    let Removed { rows, version } =
        remove(backend, table, Removal::Loads(request.load_ids)).await?;
    Ok(v1::UnloadResponse { rows, version })
}

pub async fn delete_actors(
    backend: &Backend,
    request: v1::DeleteActorsRequest,
) -> Result<v1::DeleteActorsResponse> {
    if !(1..=MAX_ACTORS).contains(&request.actors.len()) {
        return Err(invalid!("name from 1 to {MAX_ACTORS} actors, not {}", request.actors.len()));
    }
    let table = backend.store.table(&request.table).await?;
    let Removed { rows, version } = remove(backend, table, Removal::Actors(request.actors)).await?;
    Ok(v1::DeleteActorsResponse { rows, version })
}

pub async fn set_expiry(
    backend: &Backend,
    request: v1::SetExpiryRequest,
) -> Result<v1::SetExpiryResponse> {
    let is_never = request.after.eq_ignore_ascii_case("never");
    let expiry: Option<Interval> = (!is_never).then(|| request.after.parse()).transpose()?;
    // Elsewhere `m` is minutes, and nobody who meant months should lose a table to it.
    if request.after.split(|c: char| !c.is_alphabetic()).any(|unit| unit.eq_ignore_ascii_case("m"))
    {
        return Err(invalid!("`m` could be minutes or months; write the unit out"));
    }
    let table = backend.store.table(&request.table).await?;
    let Removed { rows, version } = remove(backend, table, Removal::SetExpiry(expiry)).await?;
    let expire_after = expiry.map(|expiry| expiry.to_string()).unwrap_or_default();
    Ok(v1::SetExpiryResponse { rows, version, expire_after })
}

pub async fn remove(backend: &Backend, table: Arc<Table>, removal: Removal) -> Result<Removed> {
    // Values that don't fit the table are the store's to refuse.
    let actors = match &removal {
        Removal::Actors(texts) => table.actors(texts).ok(),
        _ => None,
    };
    let slots = &actors.map(|actors| BTreeSet::from_iter(actors.iter().map(slot_of)));
    let rewrite = |table: Arc<Table>, file: Arc<DataFile>, filter: Filter| async move {
        if slots.as_ref().is_some_and(|slots| slots.range(file.slots.clone()).next().is_none()) {
            return Ok(None);
        }
        let rewrite = |shard_set| rewrite_on(shard_set, &table, &file, &filter);
        backend.cluster.on_shard_set(Terms::default(), rewrite).await
    };
    backend.store.remove(table, removal, rewrite).await
}

async fn rewrite_on(
    shard_set: ShardSet,
    table: &Table,
    file: &DataFile,
    filter: &Filter,
) -> Result<Replacement> {
    let garbled = |error: serde_json::Error| Error::Internal(error.to_string());
    let request = RewriteRequest {
        identity: None,
        table: Some(version_of(table)),
        file: file.name.clone(),
        filter: serde_json::to_string(filter).map_err(garbled)?,
    };
    let owner = shard_of(file.slots.start as u16, shard_set.shards.len() as u32);
    let reply = shard_set.shards[owner as usize].ask(None, |client, identity| {
        let request = RewriteRequest { identity: Some(identity), ..request.clone() };
        // The reply names every load in the file, and a stream's loads have no limit.
        async move { client.max_decoding_message_size(usize::MAX).rewrite(request).await }
    });
    let reply = reply.await?;
    serde_json::from_str(&reply.get_ref().replacement).map_err(garbled)
}

fn slot_of(actor: &Value) -> u32 {
    let data_type = actor.data_type().unwrap_or(DataType::Integer);
    Vector::from_values(data_type, [actor]).hashed(0).slot.into()
}
