//! Listing the tables, and a table's loads.

use std::sync::Arc;

use quadrat_core::Result;
use quadrat_store::{Load, Store, Table, blocking, rows_by_tag};

/// The tables, in order of name.
pub async fn tables(store: &Store) -> Result<Vec<Arc<Table>>> {
    let mut tables = Vec::new();
    for name in store.table_names().await? {
        tables.extend(store.latest(&name).await?);
    }
    Ok(tables)
}

/// A table's loads, oldest first, each with how many of its rows remain.
pub async fn loads(store: &Store, name: &str) -> Result<Vec<(Arc<Load>, u64)>> {
    let table = store.table(name).await?;
    blocking(move || {
        let rows = rows_by_tag(table.files.iter().map(|file| &**file));
        let with_rows = |load: &Arc<Load>| (load.clone(), *rows.get(&load.tag).unwrap_or(&0));
        let mut loads: Vec<_> = table.loads.iter().map(with_rows).collect();
        loads.sort_by_cached_key(|(it, _)| (it.committed_micros, it.name.clone(), it.id.clone()));
        Ok(loads)
    })
    .await
}
