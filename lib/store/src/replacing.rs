//! Swapping a table's files for rewritten ones, in one commit.
//!
//! Loads, compaction and other such work go on while the files are rewritten. So it goes in rounds:
//! each rewrites only the files that are new since the last, until the commit finds none left.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Instant;

use futures::{StreamExt, stream};
use quadrat_core::{Error, Result};

use crate::format::Change;
use crate::lease::MAX_PAUSE;
use crate::objects::start_version;
use crate::table::Snapshot;
use crate::{DataFile, Store, Table};

/// Enough for a second of quick rounds, by when every writer has seen a pause.
const MAX_ROUNDS: usize = 1000;
const CONCURRENT_REWRITES: usize = 4;

/// The files that take a file's place; none if it stays as it is.
pub type Replacement = Option<Vec<DataFile>>;

pub trait Replacing: Send + Sync {
    /// How one file is to be rewritten.
    type Order: Send;
    /// For errors, such as "nothing was removed".
    const UNDONE: &str;
    /// Whether it concerns the files of later loads too. It can then only finish if they pause.
    const PAUSES_LOADS: bool;

    /// Fails if the work no longer makes sense.
    fn check(&self, table: &Table) -> Result<()>;
    fn concerns(&self, table: &Table, file: &DataFile) -> bool;
    /// `None` if the whole file goes.
    fn order(&self, file: &DataFile) -> Option<Self::Order>;
    /// What is committed beside the files.
    fn changes(&self, table: &Table) -> Result<Vec<Change>>;
    /// Whether a file that meets this error may stay as it is.
    fn may_leave(&self, _error: &Error) -> bool {
        false
    }
}

pub struct Replaced {
    pub version: u64,
    pub removed_rows: u64,
    /// Why some files were left as they are.
    pub left: Option<Error>,
}

struct Rounds<'a, W> {
    began: &'a Table,
    work: &'a W,
    /// By the name of the file replaced.
    done: HashMap<String, Replacement>,
    /// True while an entry that lists the new files may be in the log.
    may_be_committed: bool,
}

impl Store {
    pub(crate) async fn replace_files<
        W: Replacing,
        F: Future<Output = Result<Replacement>> + Send,
    >(
        &self,
        table: &Table,
        work: &W,
        rewrite: impl Fn(Arc<Table>, Arc<DataFile>, W::Order) -> F + Sync,
    ) -> Result<Replaced> {
        let _lease = self.lease_for_writing(&table.name, table.version);
        let mut rounds =
            Rounds { began: table, work, done: HashMap::new(), may_be_committed: false };
        let outcome = rounds.run(self, &rewrite).await;
        if !rounds.may_be_committed {
            self.discard(&table.name, rounds.done.values().flatten().flatten()).await;
        }
        outcome
    }
}

impl<W: Replacing> Rounds<'_, W> {
    async fn run<F: Future<Output = Result<Replacement>> + Send>(
        &mut self,
        store: &Store,
        rewrite: &(impl Fn(Arc<Table>, Arc<DataFile>, W::Order) -> F + Sync),
    ) -> Result<Replaced> {
        let name = &self.began.name;
        let (mut failures, mut left, mut pause) = (Vec::new(), None, None);
        for _ in 0..MAX_ROUNDS {
            let (mut removed_rows, mut is_ready) = (0, false);
            let prepare = |snapshot: &Snapshot| {
                self.may_be_committed = false;
                let table = snapshot.table.as_deref().filter(|table| table.uuid == self.began.uuid);
                let table = table.ok_or_else(|| dropped(name))?;
                self.work.check(table)?;
                is_ready = self.pending(table, snapshot.fence).is_empty();
                let changes;
                (changes, removed_rows) =
                    if is_ready { self.changes(table)? } else { (Vec::new(), 0) };
                self.may_be_committed = !changes.is_empty();
                Ok(changes)
            };
            let snapshot = store.log(name)?.commit_at_once(prepare).await?;
            let table = snapshot.table.clone().ok_or_else(|| dropped(name))?;
            store.discard(name, &self.take_outdated(&table, snapshot.fence, is_ready)).await;
            if is_ready {
                return Ok(Replaced { version: snapshot.version, removed_rows, left });
            }

            let pending = self.pending(&table, snapshot.fence);
            // A failure counts only if no other commit or clean-up can explain it.
            let counts = |(file, version, _): &(Arc<DataFile>, u64, Error)| {
                pending.iter().any(|it| it.name == file.name) && snapshot.fence <= *version
            };
            if let Some((.., error)) = failures.drain(..).find(counts) {
                return Err(error.context(W::UNDONE));
            }
            // The rewrites may wait their turn for long, and compaction goes on meanwhile.
            let _reading = store.lease(&table);
            let mut rewrites = Vec::new();
            for file in pending {
                let Some(order) = self.work.order(&file) else {
                    self.done.insert(file.name.clone(), Some(Vec::new()));
                    continue;
                };
                let table = table.clone();
                rewrites.push(async move { (rewrite(table, file.clone(), order).await, file) });
            }
            let rewrites = stream::iter(rewrites).buffer_unordered(CONCURRENT_REWRITES).boxed();
            for (outcome, file) in rewrites.collect::<Vec<_>>().await {
                match outcome {
                    Ok(replacement) => _ = self.done.insert(file.name.clone(), replacement),
                    Err(error) if self.work.may_leave(&error) => {
                        self.done.insert(file.name.clone(), None);
                        left = Some(error);
                    }
                    Err(error) => failures.push((file, table.version, error)),
                }
            }
            // Writers outlast a pause, so one that is over is asked for again.
            pause.take_if(|(_, since): &mut (_, Instant)| since.elapsed() > MAX_PAUSE);
            if W::PAUSES_LOADS && pause.is_none() && store.version(name).await? > table.version {
                pause = Some((store.pause_commits(&table).await?, Instant::now()));
            }
        }
        Err(Error::Unavailable(format!(
            "other commits replaced files of `{name}` first {MAX_ROUNDS} times, so {}; try again",
            W::UNDONE
        )))
    }

    /// The files that it concerns, and that have no replacement which could be committed.
    fn pending(&self, table: &Table, fence: u64) -> Vec<Arc<DataFile>> {
        let is_pending = |file: &&Arc<DataFile>| match self.done.get(&file.name) {
            Some(replacement) => is_fenced(replacement, fence),
            None => self.work.concerns(table, file),
        };
        table.files.iter().filter(is_pending).cloned().collect()
    }

    /// The commit, and how many rows it removes.
    fn changes(&self, table: &Table) -> Result<(Vec<Change>, u64)> {
        let (mut removed, mut added, mut rows) = (Vec::new(), Vec::new(), 0);
        for file in &table.files {
            if let Some(Some(files)) = self.done.get(&file.name) {
                removed.push(file.name.clone());
                added.extend(files.iter().cloned().map(Arc::new));
                rows += file.rows - files.iter().map(|file| file.rows).sum::<u64>();
            }
        }
        let mut changes = Vec::new();
        if !removed.is_empty() {
            let added = table.without_forgotten_tags(added);
            changes.extend([Change::RemoveFiles(removed), Change::AddFiles(added)]);
        }
        changes.extend(self.work.changes(table)?);
        Ok((changes, rows))
    }

    /// Forgets the replacements that can never be committed, and gives their files.
    fn take_outdated(&mut self, table: &Table, fence: u64, is_over: bool) -> Vec<DataFile> {
        let live: HashSet<_> = table.files.iter().map(|file| &file.name).collect();
        let is_outdated = |name: &String, replacement: &mut Replacement| {
            is_over || !live.contains(name) || is_fenced(replacement, fence)
        };
        let files = self.done.extract_if(is_outdated).filter_map(|(_, files)| files).flatten();
        files.filter(|file| !live.contains(&file.name)).collect()
    }
}

fn is_fenced(replacement: &Replacement, fence: u64) -> bool {
    replacement.iter().flatten().any(|file| start_version(&file.name) < Some(fence))
}

fn dropped(name: &str) -> Error {
    Error::NotFound(format!("table `{name}` was dropped meanwhile"))
}
