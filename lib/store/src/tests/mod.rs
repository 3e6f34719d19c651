//! What the store's tests share.

mod batches;
mod clocks;
mod commits;
mod definitions;
mod faulty;
mod files;
mod fixture;
mod races;
mod schemas;
mod trimming;
mod upkeep;
mod verify;

use std::sync::Arc;

use arrow_array::{Array, ArrayRef, Int64Array, RecordBatch};
use quadrat_core::Result;

use crate::objects::Objects;
use crate::{Draft, Load, Loaded, Store};
use faulty::Faulty;

impl Store {
    async fn on(inner: Arc<dyn object_store::ObjectStore>, url: &str) -> Result<Self> {
        let objects =
            Objects { inner, url: url.into(), waits_out_outages: false, room: Arc::default() };
        Ok(Self::identified(objects).await?.0)
    }
}

/// A server's view of the shared `objects`.
async fn server(objects: &Arc<Faulty>) -> Store {
    Store::on(objects.clone(), "memory").await.unwrap()
}

fn array(values: impl Array + 'static) -> ArrayRef {
    Arc::new(values)
}

fn batch<const N: usize>(columns: [(&str, ArrayRef); N]) -> RecordBatch {
    RecordBatch::try_from_iter(columns).unwrap()
}

fn users(rows: i64) -> RecordBatch {
    batch([("user", array(Int64Array::from_iter_values(0..rows)))])
}

/// Adds a load of one file to a draft. Its digest is its id.
async fn add(store: &Store, draft: &mut Draft, id: &str, rows: &RecordBatch) -> Result<()> {
    let mut load = Load::new(id.into(), id.into(), format!("{id}.csv"));
    load.rows = rows.num_rows() as u64;
    draft.columns.admit(rows)?;
    if load.rows > 0 {
        let mut writer = store.file_writer(draft.new_file(0..1 << 16), rows.schema())?;
        writer.write(rows, load.tag).await?;
        draft.files.push(writer.finish().await?);
    }
    draft.loads.push(load);
    Ok(())
}

/// A load into `events` that has yet to commit.
async fn draft(store: &Store, id: &str, rows: &RecordBatch) -> Result<Draft> {
    let mut draft = store.begin_load("events", Some("user"), None).await?;
    add(store, &mut draft, id, rows).await?;
    Ok(draft)
}

async fn load(store: &Store, id: &str, rows: &RecordBatch) -> Result<Loaded> {
    store.commit_load(draft(store, id, rows).await?).await
}

async fn rows(store: &Store) -> u64 {
    store.table("events").await.unwrap().rows()
}

/// Asserts an error's kind, and some of its words.
macro_rules! assert_fails {
    ($outcome:expr, $kind:ident, $words:expr) => {
        match $outcome.err() {
            Some(quadrat_core::Error::$kind(message)) => {
                assert!(message.contains($words), "{message}")
            }
            other => panic!("expected {}, got {other:?}", stringify!($kind)),
        }
    };
}
use assert_fails;
