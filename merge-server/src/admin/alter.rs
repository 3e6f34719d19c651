//! Renaming a column, dropping it or changing its type: check what that leaves, then have the shards
//! rewrite its files.

use std::sync::Arc;
use std::time::Instant;

use quadrat_core::Result;
use quadrat_store::{Alteration, DataFile, Rewrite, Table};

use super::define::CHECK_TIMEOUT;
use super::remove::rewrite;
use crate::{Backend, query};

/// Gives a version with the change.
pub async fn alter(backend: &Backend, table: &str, alteration: Alteration) -> Result<u64> {
    let table = backend.store.table(table).await?;
    let (checked, schema) = (table.clone(), alteration.schema_of(&table)?);
    let checking = backend.resources.run(Instant::now() + CHECK_TIMEOUT, move |_| {
        let Table { name, schema: before, definitions, .. } = &*checked;
        query::check_definitions(name, (before, definitions), (&schema, definitions)).map_err(
            |error| error.context("that would break a named expression, so undefine it first"),
        )
    });
    checking.await?;
    let alteration = &alteration;
    let alter_file = |table: Arc<Table>, file: Arc<DataFile>| async move {
        Ok(rewrite(backend, &table, &file, Rewrite::Altered(alteration.clone())).await?.replacement)
    };
    backend.store.alter(&table, alteration, alter_file).await
}
