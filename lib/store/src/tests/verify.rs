//! What only a long log, or one that was tampered with, shows of `verify`.

use object_store::ObjectStoreExt;
use object_store::path::Path;

use super::*;
use crate::Verified;
use crate::format::{Change, Checkpoint, Commit, seal, unseal};
use crate::verify::verify_objects;

fn numbered(folder: &str, version: u64) -> Path {
    format!("tables/events/{folder}/{version:020}.json").into()
}

async fn with_loads(loads: u64) -> (Arc<Faulty>, Store) {
    let objects = Arc::default();
    let store = server(&objects).await;
    for number in 0..loads {
        load(&store, &number.to_string(), &users(2)).await.unwrap();
    }
    (objects, store)
}

async fn verified(store: &Store) -> Verified {
    verify_objects(store.objects.clone(), &std::env::temp_dir()).await.unwrap()
}

async fn assert_damage(store: &Store, expected: &[(&Path, &str)]) {
    let found = verified(store).await.damage;
    let messages: Vec<_> = found.iter().map(|damage| &damage.message).collect();
    assert_eq!(found.len(), expected.len(), "{messages:?}");
    for (damage, (path, words)) in found.iter().zip(expected) {
        assert!(damage.path == path.as_ref() && damage.message.contains(words), "{messages:?}");
    }
}

/// Changes a record, and gives it the checksum to match.
async fn forge<T: serde::Serialize + serde::de::DeserializeOwned>(
    store: &Store,
    path: &Path,
    change: impl FnOnce(&mut T),
) {
    let mut record = unseal(&store.objects.read(path).await.unwrap().unwrap(), "").unwrap();
    change(&mut record);
    store.objects.inner.put(path, seal(&record, &[]).unwrap().into()).await.unwrap();
}

#[tokio::test]
async fn a_checkpoint_is_checked_against_the_log_and_carries_the_check_past_a_gap() {
    let (objects, store) = with_loads(102).await;
    assert_damage(&store, &[]).await;
    let checkpoint = numbered("checkpoints", 100);
    let sound = store.objects.read(&checkpoint).await.unwrap().unwrap();
    forge(&store, &checkpoint, |it: &mut Checkpoint| it.dropped_version = 1).await;
    assert_damage(&store, &[(&checkpoint, "disagrees")]).await;
    objects.memory.put(&checkpoint, sound.slice(1..).into()).await.unwrap();
    assert_damage(&store, &[(&checkpoint, "damaged")]).await;
    objects.memory.put(&checkpoint, sound.into()).await.unwrap();

    let file = &store.table("events").await.unwrap().files[0];
    let file = Path::from(format!("tables/events/data/{}", file.name));
    for path in (5..=7).map(|version| numbered("log", version)).chain([file.clone()]) {
        objects.memory.delete(&path).await.unwrap();
    }
    let gap = (&numbered("log", 5), "missing, as are the 2 entries after it");
    assert_damage(&store, &[gap, (&file, "missing")]).await;
}

#[tokio::test]
async fn a_log_that_ends_before_its_checkpoint_has_lost_entries() {
    let (objects, store) = with_loads(100).await;
    objects.memory.delete(&numbered("log", 100)).await.unwrap();
    assert_damage(&store, &[(&numbered("log", 100), "missing")]).await;
}

#[tokio::test]
async fn an_entry_of_another_history_is_damage() {
    let (_, store) = with_loads(3).await;
    forge(&store, &numbered("log", 2), |it: &mut Commit| it.parent = None).await;
    assert_damage(&store, &[(&numbered("log", 2), "doesn't follow")]).await;
    assert!(verified(&store).await.warnings.iter().any(|it| it.contains("can't be checked")));
}

#[tokio::test]
async fn a_file_must_have_the_rows_that_the_log_says() {
    for (more_rows, other_tag, words) in [(1, 0, "other rows"), (0, 1, "other loads")] {
        let (_, store) = with_loads(1).await;
        let name = store.table("events").await.unwrap().files[0].name.clone();
        forge(&store, &numbered("log", 1), |commit: &mut Commit| {
            let Some(Change::AddFiles(files)) = commit.changes.last_mut() else { panic!() };
            let file = Arc::make_mut(&mut files[0]);
            file.rows += more_rows;
            file.loads[0].tag ^= other_tag;
        })
        .await;
        assert_damage(&store, &[(&format!("tables/events/data/{name}").into(), words)]).await;
    }
}
