//! A trimmed log: who may still be behind its floor, and what is left to check.

use std::time::Duration;

use object_store::path::Path;
use object_store::{ObjectStoreExt, PutPayload};

use super::*;
use crate::GRACE;
use crate::floor::DELETE_AFTER;
use crate::format::Change;
use crate::objects::{Folder, numbered};
use crate::table::Snapshot;
use crate::verify::verify_objects;

const NOW: Duration = Duration::ZERO;

fn folder() -> Folder {
    Folder::of("events").unwrap()
}

async fn commit_until(store: &Store, version: u64) {
    let log = store.log("events").unwrap();
    while log.commit(|_| Ok(vec![Change::Fence(0)])).await.unwrap().version < version {}
}

/// A table of 3 rows, with checkpoints at 100 and 200.
async fn long_log() -> (Arc<Faulty>, Store) {
    let objects = Arc::default();
    let store = server(&objects).await;
    load(&store, "a", &users(3)).await.unwrap();
    commit_until(&store, 210).await;
    (objects, store)
}

async fn first_entry(store: &Store) -> u64 {
    store.objects.versions(folder().log(), 0).await.unwrap()[0]
}

/// Both passes, without the wait between them.
pub async fn trim(store: &Store) -> Result<()> {
    store.trim("events", NOW).await?;
    if let Some((_, since)) = &mut store.log("events")?.trimming.lock().await.pending {
        *since -= DELETE_AFTER;
    }
    store.trim("events", NOW).await.map(drop)
}

async fn damage_found(store: &Store) -> Vec<String> {
    let verified = verify_objects(store.objects.clone(), &std::env::temp_dir()).await.unwrap();
    verified.damage.into_iter().map(|damage| damage.path).collect()
}

async fn spoil(objects: &Faulty, path: Path) {
    objects.memory.put(&path, PutPayload::from_static(b"{}")).await.unwrap();
}

#[tokio::test]
async fn entries_go_only_once_they_are_old_and_their_floor_has_stood_a_while() {
    let (objects, store) = long_log().await;
    assert!(store.trim("events", Duration::from_secs(3600)).await.unwrap());
    assert_eq!(store.snapshot("events").await.unwrap().floor, 0);
    for _ in 0..2 {
        assert!(!store.trim("events", NOW).await.unwrap());
    }
    assert_eq!(
        (store.snapshot("events").await.unwrap().floor, first_entry(&store).await),
        (100, 1)
    );

    trim(&store).await.unwrap();
    assert_eq!(first_entry(&store).await, 100);
    let fresh = server(&objects).await;
    assert_eq!((rows(&fresh).await, damage_found(&fresh).await), (3, vec![]));
    assert_fails!(fresh.at("events", 50).await, Unavailable, "no longer has that version");
    assert!(!load(&fresh, "a", &users(3)).await.unwrap().is_new);
}

#[tokio::test]
async fn a_damaged_checkpoint_stops_trimming_and_two_lost_ones_are_an_error() {
    let checkpoint = |version| numbered(folder().checkpoints(), version);
    let (objects, store) = long_log().await;
    spoil(&objects, checkpoint(200)).await;
    assert_fails!(trim(&store).await, Damaged, "checkpoints/00000000000000000200");
    assert_eq!(first_entry(&store).await, 1);

    let (objects, store) = long_log().await;
    trim(&store).await.unwrap();
    spoil(&objects, checkpoint(200)).await;
    assert_eq!(rows(&server(&objects).await).await, 3);
    for version in [100, 200] {
        objects.memory.delete(&checkpoint(version)).await.unwrap();
    }
    assert_fails!(server(&objects).await.table("events").await, Damaged, "lacks the checkpoint");
    assert_eq!(damage_found(&store).await, ["tables/events/checkpoints"]);
}

#[tokio::test]
async fn a_backup_needs_no_mark_of_the_floor_and_a_gap_above_it_is_damage() {
    let (objects, store) = long_log().await;
    trim(&store).await.unwrap();
    objects.memory.delete(&numbered(folder().floors(), 100)).await.unwrap();
    assert_eq!((rows(&server(&objects).await).await, damage_found(&store).await), (3, vec![]));
    objects.memory.delete(&numbered(folder().log(), 150)).await.unwrap();
    assert_eq!(damage_found(&store).await, [numbered(folder().log(), 150).to_string()]);
}

#[tokio::test]
async fn neither_a_stalled_writer_nor_a_paused_reader_believes_a_trimmed_version() {
    let objects = Arc::default();
    let [store, writer, early, late] = [(); 4].map(|()| server(&objects));
    let (store, writer, early, late) = tokio::join!(store, writer, early, late);
    load(&store, "a", &users(3)).await.unwrap();
    assert_eq!([rows(&early).await, rows(&late).await], [3, 3]);
    let stalled = draft(&writer, "stalled", &users(7)).await.unwrap();

    // The writer has found version 2 free, and its put is on its way.
    let release = objects.hold_next_put();
    let meanwhile = async {
        objects.put_is_held.notified().await;
        load(&store, "b", &users(2)).await.unwrap();
        commit_until(&store, 210).await;
        // Its server is frozen, so it has no lease.
        store.end_leases(&folder(), |_| true).await.unwrap();
        trim(&store).await.unwrap();
        tokio::time::sleep(GRACE).await;
        assert_eq!(rows(&early).await, 5);
        release.send(()).unwrap();
    };
    let (outcome, ()) = tokio::join!(writer.commit_load(stalled), meanwhile);
    assert_fails!(outcome, Unavailable, "outcome of the commit is unknown");
    assert_eq!(first_entry(&store).await, 2, "the put made a trimmed entry again");
    assert_eq!([rows(&late).await, rows(&writer).await], [5, 5]);
    assert!(load(&writer, "stalled", &users(7)).await.unwrap().is_new);
    assert_eq!((rows(&late).await, damage_found(&store).await), (12, vec![]));
}

#[tokio::test]
async fn a_file_that_was_removed_below_the_floor_is_still_cleaned_up() {
    let objects = Arc::default();
    let store = server(&objects).await;
    load(&store, "a", &users(3)).await.unwrap();
    let remove_all = |now: &Snapshot| {
        let names = now.table.iter().flat_map(|table| &table.files).map(|it| it.name.clone());
        Ok(vec![Change::RemoveFiles(names.collect())])
    };
    store.log("events").unwrap().commit(remove_all).await.unwrap();
    commit_until(&store, 210).await;
    trim(&store).await.unwrap();
    assert_eq!(store.clean_up("events", NOW).await.unwrap().files, 1);
}
