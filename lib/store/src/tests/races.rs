//! Servers load, replace, unload, delete, compact, clean up and crash, all at once. Every version
//! that is read meanwhile must have just the rows that the acknowledged changes add up to.
//!
//! Clean-up waits for nothing here, so only the fence and the commits' checks protect the rows.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::time::Duration;

use futures::future::{join_all, poll_immediate};
use quadrat_core::Error;
use rand::rngs::StdRng;
use rand::seq::IteratorRandom;
use rand::{RngExt, SeedableRng};

use super::upkeep::{compact, remove, stored_files, values};
use super::*;
use crate::Removal;

const SEEDS: u64 = 12;
const SERVERS: u64 = 4;
const STEPS: i64 = 60;
/// A load has a row for each. A row's id is its load's number times this, plus its user.
const USERS: i64 = 8;

enum Change {
    Load { number: i64, replaces: bool },
    Unload { number: i64 },
    Delete { user: i64, loads: Vec<i64> },
}

#[derive(Default)]
struct History {
    /// By version. A change that removed no row has none of its own.
    changes: BTreeMap<u64, Vec<Change>>,
    reads: Vec<(u64, Vec<i64>)>,
    merges: usize,
}

impl History {
    fn ids_at(&self, version: u64) -> Vec<i64> {
        let mut ids = Vec::new();
        // A delete that made no commit follows the change whose version it shares.
        let is_delete = |change: &&Change| matches!(change, Change::Delete { .. });
        for (_, changes) in self.changes.range(..=version) {
            let (deletes, others): (Vec<_>, Vec<_>) = changes.iter().partition(is_delete);
            for change in others.into_iter().chain(deletes) {
                match change {
                    Change::Load { number, replaces } => {
                        ids.retain(|_| !replaces);
                        ids.extend(number * USERS..(number + 1) * USERS);
                    }
                    Change::Unload { number } => ids.retain(|id| id / USERS != *number),
                    Change::Delete { user, loads } => {
                        ids.retain(|id| id % USERS != *user || !loads.contains(&(id / USERS)));
                    }
                }
            }
        }
        ids.sort_unstable();
        ids
    }
}

async fn dawdle(random: &mut StdRng) {
    for _ in 0..random.random_range(0..30) {
        tokio::task::yield_now().await;
    }
}

/// One time in four, the work is dropped wherever it has got to.
async fn may_crash<T>(random: &mut StdRng, work: impl Future<Output = T>) -> Option<T> {
    if random.random_ratio(3, 4) {
        return Some(work.await);
    }
    let mut work = std::pin::pin!(work);
    for _ in 0..random.random_range(0..200) {
        if let Some(outcome) = poll_immediate(&mut work).await {
            return Some(outcome);
        }
        tokio::task::yield_now().await;
    }
    None
}

async fn step(
    store: &Store,
    random: &mut StdRng,
    number: i64,
    history: &RefCell<History>,
) -> Result<()> {
    let note =
        |version, change| history.borrow_mut().changes.entry(version).or_default().push(change);
    let table = store.table("events").await?;
    let mut loads: Vec<i64> = table.loads.iter().filter_map(|it| it.id.parse().ok()).collect();
    loads.sort_unstable();
    dawdle(random).await;
    match random.random_range(0..100) {
        kind @ 0..40 => {
            let ids = Int64Array::from_iter_values(number * USERS..(number + 1) * USERS);
            let rows = batch([("user", users(USERS)["user"].clone()), ("id", array(ids))]);
            let (replaces, is_abandoned) = (kind == 0, kind > 36);
            let mut draft = store.begin_load("events", None, None).await?;
            if replaces {
                draft.replace_all();
            }
            add(store, &mut draft, &number.to_string(), &rows).await?;
            dawdle(random).await;
            if !is_abandoned {
                note(store.commit_load(draft).await?.version, Change::Load { number, replaces });
            }
        }
        40..48 => {
            let Some(number) = loads.into_iter().choose(random) else { return Ok(()) };
            let removed = remove(store, table, Removal::Loads(vec![number.to_string()])).await?;
            note(removed.version, Change::Unload { number });
        }
        48..58 => {
            let user = random.random_range(0..USERS);
            let removed = remove(store, table, Removal::Actors(vec![user.to_string()])).await?;
            note(removed.version, Change::Delete { user, loads });
        }
        58..78 => {
            let mut inputs = table.files.clone();
            inputs.retain(|_| random.random_ratio(2, 3));
            if inputs.len() > 1 {
                let merged =
                    may_crash(random, compact(store, &table, &inputs)).await.transpose()?;
                history.borrow_mut().merges += usize::from(merged == Some(true));
            }
        }
        78..88 => {
            _ = may_crash(random, store.clean_up("events", Duration::ZERO)).await.transpose()?
        }
        _ => {
            let ids = values(store, &table, "id").await?;
            history.borrow_mut().reads.push((table.version, ids));
        }
    }
    Ok(())
}

#[tokio::test]
async fn no_row_is_lost_doubled_or_brought_back() {
    let (mut merges, mut reads) = (0, 0);
    for seed in 0..SEEDS {
        let (objects, history) = (Arc::default(), RefCell::default());
        load(&server(&objects).await, "none", &users(0)).await.unwrap();
        let run = async |at: u64| {
            let (store, mut random) =
                (server(&objects).await, StdRng::seed_from_u64(seed * SERVERS + at));
            for number in at as i64 * STEPS..(at as i64 + 1) * STEPS {
                match step(&store, &mut random, number, &history).await {
                    Ok(()) => {}
                    Err(Error::Unavailable(why)) if why.contains("clean-up") => {}
                    Err(Error::NotFound(why)) if why.contains("no load") => {}
                    Err(error) => panic!("seed {seed}: {error}"),
                }
            }
        };
        join_all((0..SERVERS).map(run)).await;

        let (store, mut history) = (server(&objects).await, history.into_inner());
        for _ in 0..3 {
            store.clean_up("events", Duration::ZERO).await.unwrap();
        }
        let table = store.table("events").await.unwrap();
        assert_eq!(stored_files(&objects).await, table.files.len(), "seed {seed}");
        history.reads.push((table.version, values(&store, &table, "id").await.unwrap()));
        for (version, ids) in &history.reads {
            assert_eq!(*ids, history.ids_at(*version), "seed {seed}, version {version}");
        }
        (merges, reads) = (merges + history.merges, reads + history.reads.len());
    }
    assert!(merges > 50 && reads > 50, "only {merges} merges and {reads} reads succeeded");
}
