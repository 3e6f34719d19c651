//! Compaction, removal and clean-up, a step at a time.

use std::time::Duration;

use arrow_array::{Float64Array, StringArray};
use futures::TryStreamExt;
use object_store::{ObjectStore, ObjectStoreExt, PutPayload};

use super::files::{integers, read};
use super::*;
use crate::objects::Folder;
use crate::{DataFile, Eagerness, LOAD_TAG_COLUMN, Removal, Removed, Table};

const NOW: Duration = Duration::ZERO;
const HOUR: Duration = Duration::from_secs(3600);

/// False if another commit got in the way.
pub async fn compact(store: &Store, table: &Table, inputs: &[Arc<DataFile>]) -> Result<bool> {
    let outputs = store.merge_files(table, inputs, &std::env::temp_dir()).await?;
    store.commit_merged(table, inputs, &outputs).await
}

pub async fn remove(store: &Store, table: Arc<Table>, removal: Removal) -> Result<Removed> {
    let rewrite = |table: Arc<Table>, file, filter| async move {
        Ok(store.filter_file(&table, &file, &filter, &std::env::temp_dir()).await?.replacement)
    };
    store.remove(table, removal, rewrite).await
}

/// A column's values, ascending.
pub async fn values(store: &Store, table: &Table, column: &str) -> Result<Vec<i64>> {
    let mut all = Vec::new();
    for file in &table.files {
        all.extend(integers(&read(store, "events", file).await?, column).into_iter().flatten());
    }
    all.sort_unstable();
    Ok(all)
}

pub async fn stored_files(objects: &Faulty) -> usize {
    let data = Folder::of("events").unwrap().data();
    objects.memory.list(Some(&data)).try_collect::<Vec<_>>().await.unwrap().len()
}

async fn events(store: &Store) -> Arc<Table> {
    store.table("events").await.unwrap()
}

/// A table of two loads, with the users 0 to 2 and 0 to 1.
async fn two_loads() -> (Arc<Faulty>, Store, Arc<Table>) {
    let objects = Arc::default();
    let store = server(&objects).await;
    load(&store, "a", &users(3)).await.unwrap();
    load(&store, "b", &users(2)).await.unwrap();
    let table = events(&store).await;
    (objects, store, table)
}

async fn deleted(store: &Store, age: Duration) -> u64 {
    store.clean_up("events", age).await.unwrap().files
}

async fn await_lease(store: &Store) {
    loop {
        let leases = store.leases_on("events").await.unwrap();
        if leases.reading.len() + leases.writing.len() > 0 {
            return;
        }
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
}

#[tokio::test]
async fn only_files_of_like_size_and_the_same_slots_are_merged() {
    let store = server(&Arc::default()).await;
    let merged = |eagerness: Eagerness, files: &[(u32, u64)]| -> Vec<Vec<u64>> {
        let file = |&(end, rows): &(u32, u64)| {
            Arc::new(DataFile {
                name: String::new(),
                slots: 0..end,
                rows,
                bytes: rows,
                checksum: String::new(),
                time_range: None,
                columns: Vec::new(),
                loads: Vec::new(),
            })
        };
        let groups = eagerness.groups(&store, &Vec::from_iter(files.iter().map(file)));
        groups.iter().map(|group| group.iter().map(|file| file.rows).collect()).collect()
    };
    let three = Eagerness { min_files: 3, min_rows: 10, max_ratio: 1.0 };
    assert_eq!(merged(three, &[(9, 5), (9, 1000), (9, 8), (9, 4), (7, 5)]), [[4, 5, 8]]);
    assert!(merged(three, &[(9, 5), (9, 5)]).is_empty());
    assert!(merged(three, &[(9, 1), (9, 1), (9, 1)]).is_empty());
    assert_eq!(merged(three, &[(9, 5_000_000), (9, 5_000_000)]), [[5_000_000; 2]]);
    // What one bulk load leaves.
    assert!(merged(Eagerness::ALL, &[(9, 1 << 24), (9, 1 << 24), (9, 7)]).is_empty());
}

#[tokio::test]
async fn merging_keeps_each_rows_values_and_load_across_changes_of_the_columns() {
    let store = server(&Arc::default()).await;
    let (one, two) = (array(Int64Array::from(vec![1])), array(Int64Array::from(vec![2])));
    let first = [("user", one.clone()), ("x", one), ("note", array(Int64Array::new_null(1)))];
    let second = [
        ("NOTE", array(StringArray::from(vec!["é"]))),
        ("x", array(Float64Array::from(vec![2.5]))),
        ("user", two),
    ];
    load(&store, "a", &batch(first)).await.unwrap();
    load(&store, "b", &batch(second)).await.unwrap();
    let before = events(&store).await;
    assert!(compact(&store, &before, &before.files).await.unwrap());

    let after = events(&store).await;
    let [file] = &after.files[..] else { panic!("{after:?}") };
    let merged = &read(&store, "events", file).await.unwrap()[0];
    let tags = ["a", "b"].map(|id| after.loads.get(id).unwrap().tag as i64);
    assert_eq!(&merged["user"], &array(Int64Array::from(vec![1, 2])));
    assert_eq!(&merged["x"], &array(Float64Array::from(vec![1.0, 2.5])));
    assert_eq!(&merged["note"], &array(StringArray::from(vec![None, Some("é")])));
    assert_eq!(&merged[LOAD_TAG_COLUMN], &array(Int64Array::from(tags.to_vec())));
}

#[tokio::test]
async fn a_merge_that_began_before_a_removal_brings_nothing_back() {
    let (objects, store, stale) = two_loads().await;
    remove(&store, stale.clone(), Removal::Actors(vec!["2".into()])).await.unwrap();
    let files = stored_files(&objects).await;
    assert!(!compact(&store, &stale, &stale.files).await.unwrap());
    assert_eq!(values(&store, &*events(&store).await, "user").await.unwrap(), [0, 0, 1, 1]);
    assert_eq!(stored_files(&objects).await, files);
}

#[tokio::test]
async fn a_removal_follows_its_rows_into_merged_files_and_spares_later_loads() {
    let (_, store, began) = two_loads().await;
    load(&store, "c", &users(1)).await.unwrap();
    let later = events(&store).await;
    assert!(compact(&store, &later, &later.files).await.unwrap());
    let removed = remove(&store, began, Removal::Actors(vec!["0".into()])).await.unwrap();
    assert_eq!(removed, Removed { rows: 2, version: 5 });
    assert_eq!(values(&store, &*events(&store).await, "user").await.unwrap(), [0, 1, 1, 2]);
}

#[tokio::test]
async fn a_removed_file_waits_for_its_age_and_for_its_readers() {
    let (objects, store, old) = two_loads().await;
    let lease = store.lease(&old);
    await_lease(&store).await;
    load(&store, "c", &users(1)).await.unwrap();
    let table = events(&store).await;
    compact(&store, &table, &table.files).await.unwrap();

    let early = store.clean_up("events", HOUR).await.unwrap();
    assert_eq!((early.files, early.waiting.len()), (0, 3));
    assert_eq!(deleted(&store, NOW).await, 1, "the reader never had the third");
    store.drop_table("events").await.unwrap();
    assert_eq!(deleted(&store, NOW).await, 1, "nor the merged one");
    assert_eq!(values(&store, &old, "user").await.unwrap(), [0, 0, 1, 1, 2]);

    load(&store, "a", &users(1)).await.unwrap();
    drop(lease);
    while !store.leases_on("events").await.unwrap().reading.is_empty() {
        tokio::task::yield_now().await;
    }
    assert_eq!(deleted(&store, NOW).await, 2);
    assert_eq!((stored_files(&objects).await, rows(&store).await), (1, 1));
    assert_fails!(values(&store, &old, "user").await, Unavailable, "clean-up");
}

#[tokio::test]
async fn a_stray_goes_only_behind_a_fence_which_stops_its_load() {
    let (objects, store, _) = two_loads().await;
    let stalled = draft(&store, "c", &users(1)).await.unwrap();
    assert_eq!(deleted(&store, HOUR).await, 0);
    assert_eq!(events(&store).await.version, 2);
    // The first pass only moves the log on, so that a load which begins now is safe.
    assert_eq!(deleted(&store, NOW).await, 0);
    let fresh = draft(&store, "d", &users(1)).await.unwrap();
    assert_eq!(deleted(&store, NOW).await, 1);
    assert_fails!(store.commit_load(stalled).await, Unavailable, "overtook the load");
    store.commit_load(fresh).await.unwrap();
    assert_eq!((stored_files(&objects).await, rows(&store).await), (3, 6));
}

#[tokio::test]
async fn a_slow_load_keeps_the_fence_behind_it() {
    let (objects, store, _) = two_loads().await;
    let mut slow = store.begin_load("events", None, None).await.unwrap();
    drop(draft(&store, "crashed", &users(1)).await.unwrap());
    load(&store, "c", &users(1)).await.unwrap();
    await_lease(&store).await;
    assert_eq!(deleted(&store, NOW).await, 0);
    add(&store, &mut slow, "slow", &users(4)).await.unwrap();
    assert_eq!(deleted(&store, NOW).await, 0);
    store.commit_load(slow).await.unwrap();
    while deleted(&store, NOW).await == 0 {
        tokio::task::yield_now().await;
    }
    assert_eq!((stored_files(&objects).await, rows(&store).await), (4, 10));
}

#[tokio::test]
async fn clean_up_leaves_foreign_files_and_a_table_whose_log_is_cut_short() {
    let (objects, store, _) = two_loads().await;
    let folder = Folder::of("events").unwrap();
    objects.put(&folder.data_file("notes.parquet"), PutPayload::new()).await.unwrap();
    load(&store, "c", &users(1)).await.unwrap();
    for version in [2, 3] {
        objects.delete(&crate::objects::numbered(folder.log(), version)).await.unwrap();
    }
    let restarted = server(&objects).await;
    for _ in 0..3 {
        assert_eq!(deleted(&restarted, NOW).await, 0);
    }
    assert_eq!((stored_files(&objects).await, events(&restarted).await.version), (4, 1));
}

#[tokio::test]
async fn removed_rows_are_erased_even_beside_a_file_that_is_later_than_the_log() {
    let (objects, store, _) = two_loads().await;
    let later = Folder::of("events").unwrap().data_file(&format!("{:020}-a.parquet", 9));
    objects.put(&later, PutPayload::new()).await.unwrap();
    store.drop_table("events").await.unwrap();
    assert_eq!((deleted(&store, NOW).await, stored_files(&objects).await), (2, 1));
}

#[tokio::test]
async fn an_interrupted_write_is_a_stray() {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::open(folder.path().to_str().unwrap()).await.unwrap();
    load(&store, "a", &users(1)).await.unwrap();
    let interrupted = folder.path().join(format!("tables/events/data/{:020}-a.parquet#1", 0));
    std::fs::write(&interrupted, "PAR1").unwrap();
    assert_eq!(deleted(&store, NOW).await, 1);
    assert!(!interrupted.exists());
    assert_eq!(values(&store, &*events(&store).await, "user").await.unwrap(), [0]);
}

#[tokio::test]
async fn one_server_at_a_time_has_the_claim_on_some_slots() {
    let (objects, store, table) = two_loads().await;
    let other = server(&objects).await;
    let racing = tokio::join!(store.claim(&table, &(0..9)), other.claim(&table, &(0..9)));
    let racing = [racing.0.unwrap(), racing.1.unwrap()];
    assert!(racing.iter().flatten().count() < 2);
    drop(racing);
    let _claim = loop {
        match store.claim(&table, &(0..9)).await.unwrap() {
            Some(claim) => break claim,
            None => tokio::task::yield_now().await,
        }
    };
    assert!(other.claim(&table, &(0..9)).await.unwrap().is_none());
    assert!(other.claim(&table, &(10..19)).await.unwrap().is_some());
}

#[tokio::test]
async fn clean_up_spares_and_reports_the_files_that_a_removal_is_reading() {
    let (_, store, table) = two_loads().await;
    let (store, is_first) = (&store, &std::sync::atomic::AtomicBool::new(true));
    let rewrite = |table: Arc<Table>, file, filter| async move {
        if is_first.swap(false, std::sync::atomic::Ordering::Relaxed) {
            let leased = async {
                while store.leases_on("events").await.unwrap().reading.is_empty() {
                    tokio::time::sleep(Duration::from_millis(50)).await;
                }
            };
            tokio::time::timeout(Duration::from_secs(60), leased).await.expect("no lease");
            assert!(compact(store, &table, &table.files).await.unwrap());
            let cleaned = store.clean_up("events", NOW).await.unwrap();
            assert!(cleaned.files == 0 && cleaned.waiting.len() >= 2);
        }
        Ok(store
            .filter_file(&table, &file, &filter, &std::env::temp_dir())
            .await
            .unwrap()
            .replacement)
    };
    let removed = store.remove(table, Removal::Actors(vec!["1".into()]), rewrite).await.unwrap();
    assert_eq!(removed.rows, 2);
    assert_eq!(values(store, &*events(store).await, "user").await.unwrap(), [0, 0, 2]);
}
