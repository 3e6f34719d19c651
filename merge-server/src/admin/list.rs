//! Listing the tables, and a table's loads.

use std::sync::Arc;

use futures::{StreamExt, stream};
use quadrat_core::{Error, Result};
use quadrat_store::{Load, Store, Table, blocking, rows_by_tag};

const CONCURRENT_READS: usize = 16;

/// The tables, in order of name, and a warning for each that is left out since its log is unreadable.
pub async fn tables(store: &Store) -> Result<(Vec<Arc<Table>>, Vec<String>)> {
    let (mut tables, mut warnings, mut names) =
        (Vec::new(), Vec::new(), store.folder_names().await?);
    names.sort();
    let reads = Vec::from_iter(names.iter().map(|name| store.latest(name)));
    let latest: Vec<_> = stream::iter(reads).buffered(CONCURRENT_READS).collect().await;
    for (name, latest) in names.iter().zip(latest) {
        match latest {
            Ok(table) => tables.extend(table),
            Err(error @ (Error::Damaged(_) | Error::Conflict(_))) => {
                warnings.push(format!("`{name}` is not listed: {error}"))
            }
            Err(error) => return Err(error),
        }
    }
    Ok((tables, warnings))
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
