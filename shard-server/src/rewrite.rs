//! A shard's part of a removal or an `alter`: one stored file, written and indexed again.

use std::slice::from_ref;

use quadrat_core::{Error, Result, invalid, same_name};
use quadrat_proto::internal::{RewriteRequest, RewriteResponse};
use quadrat_store::{Alteration, Filtered, Rewrite, Table};

use crate::ShardServer;
use crate::compaction::permit_to_rewrite;

pub(crate) async fn rewrite(
    server: &ShardServer,
    request: RewriteRequest,
) -> Result<RewriteResponse> {
    let ShardServer { store, catalog, identity, resources, .. } = server;
    let table = server.table_at(request.identity, request.table).await?;
    let file = table.files.iter().find(|file| file.name == request.file);
    let file = file.ok_or_else(|| invalid!("`{}` has no such file", table.name))?;
    let garbled = |error: serde_json::Error| Error::Internal(error.to_string());
    let _lease = store.lease(&table);
    let (_permit, memory) = permit_to_rewrite(from_ref(file), resources).await;
    let (scratch, mut after) = (catalog.builder.scratch()?, Table::clone(&table));
    let filtered = match serde_json::from_str(&request.rewrite).map_err(garbled)? {
        Rewrite::Without(filter) => store.filter_file(&table, file, &filter, scratch).await?,
        Rewrite::Altered(alteration) => {
            after.schema = alteration.schema_of(&table)?;
            let is_actor =
                same_name(&table.schema.columns[table.schema.actor].name, alteration.column());
            let asked = alteration.clone();
            let convert = move |values: &_| match &asked {
                Alteration::Retype { column, data_type } => {
                    quadrat_input::retyped(column, values, *data_type, is_actor)
                }
                _ => Ok(Clone::clone(values)),
            };
            let files =
                store.alter_file(&table, file, (&alteration, identity.shards), convert, scratch);
            Filtered { replacement: Some(files.await?), ..Filtered::default() }
        }
    };
    drop(memory);
    if let Some(files) = &filtered.replacement {
        catalog.index_ahead(&after, files).await?;
    }
    Ok(RewriteResponse { filtered: serde_json::to_string(&filtered).map_err(garbled)? })
}
