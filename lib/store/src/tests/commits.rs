//! The log, under faults, races and damage.

use std::sync::atomic::Ordering::SeqCst;

use futures::StreamExt;
use futures::future::join_all;
use object_store::path::Path;
use object_store::{ObjectStore, ObjectStoreExt};

use super::faulty::{Answer, Fault};
use super::*;
use crate::checkpoints::CHECKPOINT_EVERY;
use crate::format::Change;

fn entry(version: u64) -> Path {
    format!("tables/events/log/{version:020}.json").into()
}

async fn count(objects: &Faulty, folder: &str) -> usize {
    let folder = Path::from(format!("tables/events/{folder}"));
    objects.memory.list(Some(&folder)).count().await
}

async fn rewrite(objects: &Faulty, path: &Path, from: &str, to: &str) {
    let bytes = objects.memory.get(path).await.unwrap().bytes().await.unwrap();
    let text = std::str::from_utf8(&bytes).unwrap();
    assert!(text.contains(from), "{text}");
    objects.memory.put(path, text.replacen(from, to, 1).into()).await.unwrap();
}

/// A store whose table has had `loads` loads of one row.
async fn with_loads(loads: u64) -> (Arc<Faulty>, Store) {
    let objects = Arc::default();
    let store = server(&objects).await;
    for number in 0..loads {
        load(&store, &number.to_string(), &users(1)).await.unwrap();
    }
    (objects, store)
}

#[tokio::test]
async fn servers_that_start_together_agree_on_the_id() {
    let objects = Arc::default();
    let (one, other) = tokio::join!(server(&objects), server(&objects));
    assert_eq!(objects.refused_puts.load(SeqCst), 1);
    assert_eq!(one.id(), other.id());
    assert_ne!(one.id(), server(&Arc::default()).await.id());
}

#[tokio::test]
async fn only_a_folder_or_s3_can_be_a_store() {
    assert_fails!(Store::open("gs://bucket/events").await, Invalid, "`gs://`");
    assert_fails!(Store::open("").await, Invalid, "empty");
    let file = tempfile::NamedTempFile::new().unwrap();
    let path = file.path().to_str().unwrap();
    assert_fails!(Store::open(path).await, Unavailable, path);
}

#[tokio::test]
async fn table_names_are_checked_and_match_in_any_case() {
    let (_, store) = with_loads(0).await;
    for name in ["", "..", "a/b", "a\\b", "a b", "-x", "é", "a\0", "a#1"] {
        assert_fails!(store.latest(name).await, Invalid, "can't name a table");
    }
    assert_fails!(store.latest(&"x".repeat(129)).await, Invalid, "at most 128");
    let draft = store.begin_load("Page-Views_2", Some("user"), None).await;
    store.commit_load(draft.unwrap()).await.unwrap();
    assert_eq!(store.table("PAGE-views_2").await.unwrap().name, "Page-Views_2");
    assert_eq!(store.table_names().await.unwrap(), ["Page-Views_2"]);
    assert_fails!(store.table("page_views_2").await, NotFound, "did you mean `Page-Views_2`?");
}

#[tokio::test]
async fn a_put_that_fails_is_settled_by_reading_it_back() {
    for is_stored in [true, false] {
        for answer in [Answer::TimedOut, Answer::Exists] {
            let (objects, store) = with_loads(1).await;
            objects.faults.lock().push_back(Fault { is_stored, answer, fails_next_read: false });
            let loaded = load(&store, "a", &users(3)).await.unwrap();
            assert_eq!(loaded, Loaded { version: 2, is_new: true });
            assert_eq!(rows(&server(&objects).await).await, 4);
        }
    }
}

#[tokio::test]
async fn a_failed_read_back_is_an_unknown_outcome_and_a_retry_is_safe() {
    for is_stored in [true, false] {
        let (objects, store) = with_loads(1).await;
        let fault = Fault { is_stored, answer: Answer::TimedOut, fails_next_read: true };
        objects.faults.lock().push_back(fault);
        assert_fails!(load(&store, "a", &users(3)).await, Unavailable, "unknown");
        let retried = load(&store, "a", &users(3)).await.unwrap();
        assert_eq!(retried, Loaded { version: 2, is_new: !is_stored });

        let table = server(&objects).await.table("events").await.unwrap();
        assert_eq!(table.rows(), 4);
        let copy = tempfile::NamedTempFile::new().unwrap();
        store.download("events", &table.files[1], copy.path()).await.unwrap();
    }
}

#[tokio::test]
async fn a_store_that_takes_no_puts_fails_the_commit() {
    let (objects, store) = with_loads(1).await;
    let fault = |answer| Fault { is_stored: false, answer, fails_next_read: false };
    objects.faults.lock().push_back(fault(Answer::DiskFull));
    assert_fails!(
        load(&store, "a", &users(3)).await,
        Exhausted,
        "can't write `memory/tables/events/log"
    );
    objects.faults.lock().extend([fault(Answer::Exists); crate::log::MAX_PUTS as usize]);
    assert_fails!(load(&store, "a", &users(3)).await, Unavailable, "retry");
    assert_eq!(rows(&store).await, 1);
    assert!(load(&store, "a", &users(3)).await.unwrap().is_new);
}

#[tokio::test]
async fn racing_servers_commit_each_load_once() {
    let objects = Arc::default();
    let mut drafts = Vec::new();
    for _ in 0..4 {
        let store = server(&objects).await;
        for id in 1..=10 {
            let draft = draft(&store, &id.to_string(), &users(id)).await.unwrap();
            drafts.push((store.clone(), draft));
        }
    }
    let commits = drafts.into_iter().map(async |(store, draft)| store.commit_load(draft).await);
    let outcomes = join_all(commits).await;
    assert!(objects.refused_puts.load(SeqCst) > 0, "nobody lost a race");
    assert_eq!(outcomes.into_iter().filter(|o| o.as_ref().unwrap().is_new).count(), 10);
    let table = server(&objects).await.table("events").await.unwrap();
    assert_eq!((table.version, table.rows(), table.loads.count()), (10, 55, 10));
    assert_eq!(count(&objects, "data").await, 10);
}

#[tokio::test]
async fn a_server_never_races_itself() {
    let (objects, store) = with_loads(0).await;
    let (one_row, ids) = (users(1), (0..20).map(|id| id.to_string()).collect::<Vec<_>>());
    join_all(ids.iter().map(|id| load(&store, id, &one_row))).await;
    assert_eq!((rows(&store).await, objects.refused_puts.load(SeqCst)), (20, 0));
}

#[tokio::test]
async fn a_commit_checks_again_what_its_load_relied_on() {
    let (_, store) = with_loads(0).await;
    let mut other_digest = draft(&store, "a", &users(2)).await.unwrap();
    other_digest.loads[0].digest = "other".into();
    let mut overlapping = draft(&store, "a", &users(1)).await.unwrap();
    add(&store, &mut overlapping, "b", &users(1)).await.unwrap();
    let mut other_actor = store.begin_load("events", Some("device"), None).await.unwrap();
    add(&store, &mut other_actor, "c", &users(1)).await.unwrap();
    let mut short = draft(&store, "d", &users(2)).await.unwrap();
    short.loads[0].rows = 3;

    load(&store, "a", &users(1)).await.unwrap();
    assert_fails!(store.commit_load(other_digest).await, Conflict, "`a` was already used");
    assert_fails!(store.commit_load(overlapping).await, Unavailable, "committed load id `a`");
    assert_fails!(store.commit_load(other_actor).await, Conflict, "actor is `user`, not `device`");
    assert_fails!(store.commit_load(short).await, Internal, "2 rows stored are not the 3");
    assert_eq!(rows(&store).await, 1);
}

#[tokio::test]
async fn a_drop_frees_the_name_and_fails_the_loads_under_way() {
    let (_, store) = with_loads(1).await;
    let before_drop = draft(&store, "a", &users(5)).await.unwrap();
    let before_remake = draft(&store, "a", &users(5)).await.unwrap();
    let dropped = store.drop_table("events").await.unwrap();
    assert_eq!(store.table_names().await.unwrap(), [""; 0]);
    assert_fails!(store.drop_table("events").await, NotFound, "no table `events`");
    assert_fails!(store.commit_load(before_drop).await, Conflict, "dropped during the load");

    assert!(load(&store, "0", &users(2)).await.unwrap().is_new);
    assert_fails!(store.commit_load(before_remake).await, Conflict, "dropped during the load");
    let remade = store.table("events").await.unwrap();
    assert_eq!((remade.version, remade.rows()), (3, 2));
    assert_ne!(remade.uuid, dropped.uuid);
    assert_eq!(store.at("events", 1).await.unwrap(), dropped);
    assert_fails!(store.at("events", 2).await, NotFound, "at version 2");
    assert_fails!(store.at("events", 4).await, NotFound, "at version 4");
}

#[tokio::test]
async fn a_fence_stops_the_loads_begun_before_it() {
    let (_, store) = with_loads(1).await;
    let early = draft(&store, "a", &users(1)).await.unwrap();
    let log = store.log("events").unwrap();
    log.commit(|_| Ok(vec![Change::Fence(2)])).await.unwrap();
    assert_fails!(store.commit_load(early).await, Unavailable, "clean-up");
    assert!(load(&store, "a", &users(1)).await.unwrap().is_new);
}

#[tokio::test]
async fn a_damaged_entry_is_named() {
    for (from, to) in [("\"rows\":1", "\"rows\":7"), ("}\n", ""), ("\"format\":1", "\"format\":0")]
    {
        let (objects, _) = with_loads(3).await;
        rewrite(&objects, &entry(2), from, to).await;
        let store = server(&objects).await;
        assert_fails!(store.latest("events").await, Damaged, entry(2).as_ref());
        assert_eq!(store.table_names().await.unwrap(), ["events"]);
    }
}

#[tokio::test]
async fn a_newer_format_is_refused_by_name() {
    let (objects, _) = with_loads(2).await;
    objects.memory.put(&entry(3), r#"{"format":3,"new":[]}"#.into()).await.unwrap();
    assert_fails!(server(&objects).await.latest("events").await, Conflict, "store format 3");
    rewrite(&objects, &"store.json".into(), "\"format\":1", "\"format\":9").await;
    assert_fails!(Store::on(objects, "memory").await, Conflict, "store format 9");
}

#[tokio::test]
async fn a_gap_is_never_an_older_table() {
    for lost in [&[1][..], &[2], &[2, 3, 4]] {
        let (objects, _) = with_loads(5).await;
        for version in lost {
            objects.memory.delete(&entry(*version)).await.unwrap();
        }
        let store = server(&objects).await;
        assert_fails!(store.latest("events").await, Damaged, entry(lost[0]).as_ref());
        assert_fails!(load(&store, "a", &users(1)).await, Damaged, "missing");
    }

    let (objects, running) = with_loads(1).await;
    let other = server(&objects).await;
    for id in ["a", "b"] {
        load(&other, id, &users(1)).await.unwrap();
    }
    objects.memory.delete(&entry(2)).await.unwrap();
    assert_fails!(running.latest("events").await, Damaged, entry(2).as_ref());
    objects.memory.delete(&entry(3)).await.unwrap();
    assert_fails!(load(&other, "c", &users(1)).await, Damaged, entry(3).as_ref());
}

#[tokio::test]
async fn an_entry_of_another_history_is_refused() {
    let ((objects, _), (others, _)) = (with_loads(1).await, with_loads(2).await);
    let foreign = others.memory.get(&entry(2)).await.unwrap().bytes().await.unwrap();
    objects.memory.put(&entry(2), foreign.into()).await.unwrap();
    assert_fails!(server(&objects).await.latest("events").await, Damaged, "doesn't follow");
}

#[tokio::test]
async fn checkpoints_save_reads_and_change_nothing() {
    let last = 3 * CHECKPOINT_EVERY + 5;
    let (objects, writer) = with_loads(last).await;
    let expected = writer.table("events").await.unwrap();
    // The first was replaced so lately that a query may still need it.
    assert_eq!(count(&objects, "checkpoints").await, 3);
    tokio::time::sleep(crate::GRACE).await;
    writer.trim("events", std::time::Duration::MAX).await.unwrap();
    assert_eq!(count(&objects, "checkpoints").await, 2);

    let store = server(&objects).await;
    let requests = || (objects.reads.swap(0, SeqCst), objects.listings.swap(0, SeqCst));
    requests();
    assert_eq!(store.table("events").await.unwrap(), expected);
    assert_eq!(requests().0, 2 + 5, "the checkpoint's size and bytes, and the entries");
    store.table("events").await.unwrap();
    assert_eq!(requests(), (2, 0));
    store.at("events", last).await.unwrap();
    writer.at("events", last - 3).await.unwrap();
    assert_eq!(requests(), (0, 0));
    for version in [1, 99, 100, 250, 299, 300, last - 1] {
        assert_eq!(store.at("events", version).await.unwrap().rows(), version);
    }

    let checkpoint = format!("tables/events/checkpoints/{:020}.json", 3 * CHECKPOINT_EVERY);
    rewrite(&objects, &checkpoint.into(), "\"rows\":1", "\"rows\":7").await;
    assert_eq!(server(&objects).await.table("events").await.unwrap(), expected);
}
