//! Which ids of a stream a table forgets, and what becomes of their rows.

use std::time::Duration;

use quadrat_core::time::DAY_MICROS;

use super::upkeep::{compact, remove, values};
use super::*;
use crate::format::Change;
use crate::log::now_micros;
use crate::{FORGOTTEN_TAG, KeptBatches, Removal, Table, rows_by_tag};

fn last(count: usize) -> KeptBatches {
    KeptBatches { count, age: Duration::ZERO }
}

pub async fn load_batch(store: &Store, id: &str, rows: &RecordBatch) {
    let mut draft = store.begin_load("events", Some("user"), None).await.unwrap();
    let mut load =
        Load { rows: rows.num_rows() as u64, ..Load::new(id.into(), id.into(), String::new()) };
    load.set_batch(true);
    draft.columns.admit(rows).unwrap();
    let mut writer = store.file_writer(draft.new_file(0..1 << 16), rows.schema()).unwrap();
    writer.write(rows, load.tag).await.unwrap();
    draft.files.push(writer.finish().await.unwrap());
    draft.loads.push(load);
    store.commit_load(draft).await.unwrap();
}

fn ids(table: &Table) -> Vec<&str> {
    table.loads.in_order().into_iter().map(|load| &*load.id).collect()
}

#[tokio::test]
async fn forgotten_rows_stay_and_can_be_removed_even_after_a_merge_that_began_before() {
    let store = server(&Arc::default()).await;
    load(&store, "file", &users(1)).await.unwrap();
    for (id, rows) in [("z", 2), ("y", 3), ("x", 4)] {
        load_batch(&store, id, &users(rows)).await;
    }
    let before = store.table("events").await.unwrap();
    store
        .forget_batches("events", KeptBatches { age: Duration::from_secs(60), ..last(1) })
        .await
        .unwrap();
    assert_eq!(store.table("events").await.unwrap(), before);

    store.forget_batches("events", last(1)).await.unwrap();
    let forgotten = store.table("events").await.unwrap();
    assert_eq!((ids(&forgotten), forgotten.rows()), (vec!["file", "x"], 10));
    assert!(compact(&store, &before, &before.files).await.unwrap());
    let merged = store.table("events").await.unwrap();
    let rows = rows_by_tag([&*merged.files[0]]);
    assert_eq!((rows.len(), rows[&FORGOTTEN_TAG]), (3, 5));

    let removed = remove(&store, forgotten, Removal::Actors(vec!["1".into()])).await.unwrap();
    assert_eq!(removed.rows, 3);
    let table = store.table("events").await.unwrap();
    assert_fails!(
        remove(&store, table.clone(), Removal::Loads(vec!["y".into()])).await,
        NotFound,
        "no load `y`"
    );
    remove(&store, table, Removal::Loads(vec!["x".into()])).await.unwrap();
    let table = store.table("events").await.unwrap();
    assert_eq!(values(&store, &table, "user").await.unwrap(), [0, 0, 0, 2]);
}

#[test]
fn a_wrong_clock_makes_no_batch_older_and_keeps_none_for_ever() {
    let now = now_micros();
    let forgotten = |days: &[i64]| {
        let mut table = Table::default();
        for (at, days) in days.iter().enumerate() {
            let mut load = Load::new(at.to_string(), String::new(), String::new());
            load.set_batch(true);
            table.loads.insert(Load { committed_micros: now + days * DAY_MICROS, ..load }.into());
        }
        match &table.forgetting(KeptBatches { count: 1, age: Duration::from_secs(3600) }, now).0[..]
        {
            [Change::ForgetLoads(ids)] => ids.concat(),
            _ => String::new(),
        }
    };
    assert_eq!(forgotten(&[-3, -2, -1]), "01");
    assert_eq!(forgotten(&[-3, 0, -365, 0]), "0");
    assert_eq!(forgotten(&[365, -2, 0, 0]), "01");
}
