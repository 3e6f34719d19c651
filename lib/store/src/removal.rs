//! Taking rows out of a table in one commit: those of some loads, of some actors, or of the past.
//!
//! A removal concerns the loads that the table held when it began. Files are rewritten without its
//! rows, while compaction and other removals may replace those same files. So it goes in rounds:
//! each rewrites only the files that are new since the last, until the commit finds none left.
//! Later loads are spared, which is what lets it finish under a stream.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use futures::{StreamExt, stream};
use quadrat_core::time::Interval;
use quadrat_core::{Error, Result, invalid, shown};

use crate::expiry::cutoff;
use crate::filter::Condition;
use crate::format::Change;
use crate::log::now_micros;
use crate::objects::start_version;
use crate::table::Snapshot;
use crate::{DataFile, Filter, Load, Store, Table};

const MAX_ROUNDS: usize = 100;
const CONCURRENT_REWRITES: usize = 4;

pub enum Removal {
    /// By load id. It frees the ids.
    Loads(Vec<String>),
    Actors(Vec<String>),
    /// Sets how long rows are kept, and removes those that are older. It takes the clock's word.
    SetExpiry(Option<Interval>),
    /// Removes the rows that are older than the table's expiry at this time, which it may record.
    Expired {
        now_micros: i64,
        accepts_time: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Removed {
    pub rows: u64,
    /// A version without them.
    pub version: u64,
}

/// The files that take a file's place; none if it stays as it is.
pub type Replacement = Option<Vec<DataFile>>;

impl Store {
    /// `rewrite` does for one file what [`Self::filter_file`] does, here or on another server.
    pub async fn remove<F: Future<Output = Result<Replacement>> + Send>(
        &self,
        table: Arc<Table>,
        removal: Removal,
        rewrite: impl Fn(Arc<Table>, Arc<DataFile>, Filter) -> F + Sync,
    ) -> Result<Removed> {
        let _lease = self.lease_for_writing(&table.name, table.version);
        let mut work = RunningRemoval::new(table, removal)?;
        let outcome = self.remove_in_rounds(&mut work, &rewrite).await;
        if !work.may_be_committed {
            self.discard(&work.began.name, work.done.values().flatten().flatten()).await;
        }
        outcome
    }

    async fn remove_in_rounds<F: Future<Output = Result<Replacement>> + Send>(
        &self,
        work: &mut RunningRemoval,
        rewrite: &(impl Fn(Arc<Table>, Arc<DataFile>, Filter) -> F + Sync),
    ) -> Result<Removed> {
        let name = work.began.name.clone();
        let mut failures = Vec::new();
        for _ in 0..MAX_ROUNDS {
            let (mut rows, mut is_ready) = (0, false);
            let prepare = |snapshot: &Snapshot| {
                work.may_be_committed = false;
                let table = work.check(snapshot)?;
                is_ready = work.pending(table, snapshot.fence).is_empty();
                let changes;
                (changes, rows) = if is_ready { work.changes(table) } else { (Vec::new(), 0) };
                work.may_be_committed = !changes.is_empty();
                Ok(changes)
            };
            let snapshot = self.log(&name)?.commit(prepare).await?;
            let table = snapshot.table.clone().ok_or_else(|| dropped(&name))?;
            self.discard(&name, &work.take_outdated(&table, snapshot.fence, is_ready)).await;
            if is_ready {
                return Ok(Removed { rows, version: snapshot.version });
            }

            let pending = work.pending(&table, snapshot.fence);
            // A failure counts only if no other commit or clean-up can explain it.
            let counts = |(file, version, _): &(Arc<DataFile>, u64, Error)| {
                pending.iter().any(|it| it.name == file.name) && snapshot.fence <= *version
            };
            if let Some((.., error)) = failures.drain(..).find(counts) {
                return Err(error.context("nothing was removed"));
            }
            // The rewrites may wait their turn for long, and compaction goes on meanwhile.
            let _reading = self.lease(&table);
            let mut rewrites = Vec::new();
            for file in pending {
                let tags = file.loads.iter().map(|part| part.tag);
                let tags: HashSet<_> = tags.filter(|tag| work.tags.contains(tag)).collect();
                if matches!(work.condition, Condition::Always) && tags.len() == file.loads.len() {
                    work.done.insert(file.name.clone(), Some(Vec::new()));
                    continue;
                }
                let (table, condition) = (table.clone(), &work.condition);
                rewrites.push(async move {
                    let filter = Filter { tags, condition: condition.clone() };
                    (rewrite(table, file.clone(), filter).await, file)
                });
            }
            let rewrites = stream::iter(rewrites).buffer_unordered(CONCURRENT_REWRITES).boxed();
            for (outcome, file) in rewrites.collect::<Vec<_>>().await {
                match outcome {
                    Ok(replacement) => _ = work.done.insert(file.name.clone(), replacement),
                    Err(error) => failures.push((file, table.version, error)),
                }
            }
        }
        Err(Error::Unavailable(format!(
            "other commits replaced files of `{name}` first {MAX_ROUNDS} times, so nothing was \
             removed; try again"
        )))
    }
}

struct RunningRemoval {
    began: Arc<Table>,
    removal: Removal,
    /// The loads to be freed.
    loads: Vec<Arc<Load>>,
    /// The loads whose rows may go.
    tags: HashSet<u64>,
    condition: Condition,
    /// The clock is read once, so that the time that was checked is the one that is used.
    now_micros: i64,
    /// By the name of the file replaced.
    done: HashMap<String, Replacement>,
    /// True while an entry that lists the new files may be in the log.
    may_be_committed: bool,
}

impl RunningRemoval {
    fn new(table: Arc<Table>, removal: Removal) -> Result<Self> {
        let mut loads = Vec::new();
        let now = if let Removal::Expired { now_micros, .. } = removal {
            now_micros
        } else {
            now_micros()
        };
        let before = |expiry: Option<Interval>| cutoff(expiry?, now).map(Condition::Before);
        let condition = match &removal {
            Removal::Loads(ids) => {
                let mut seen = HashSet::new();
                for id in ids.iter().filter(|id| seen.insert(*id)) {
                    loads.push(table.loads.get(id).ok_or_else(|| no_load(&table, id))?.clone());
                }
                Some(Condition::Always)
            }
            Removal::Actors(_) if !table.has_values(&table.schema.columns[table.schema.actor]) => {
                None
            }
            Removal::Actors(texts) => {
                table.actors(texts)?;
                Some(Condition::ActorIn(texts.clone()))
            }
            Removal::SetExpiry(expiry) => {
                expiry.map(|expiry| check_expiry(&table, expiry)).transpose()?;
                before(*expiry)
            }
            Removal::Expired { .. } => before(table.expiry_interval()),
        };
        let tags = match &condition {
            None => HashSet::new(),
            Some(Condition::Always) => loads.iter().map(|load| load.tag).collect(),
            Some(_) => table.loads.iter().map(|load| load.tag).collect(),
        };
        let (condition, done) = (condition.unwrap_or(Condition::Always), HashMap::new());
        Ok(Self {
            began: table,
            removal,
            loads,
            tags,
            condition,
            now_micros: now,
            done,
            may_be_committed: false,
        })
    }

    /// The table, if the removal still makes sense.
    fn check<'a>(&self, snapshot: &'a Snapshot) -> Result<&'a Table> {
        let table = snapshot.table.as_deref().filter(|table| table.uuid == self.began.uuid);
        let table = table.ok_or_else(|| dropped(&self.began.name))?;
        if let Some(gone) = self.loads.iter().find(|it| table.loads.get(&it.id) != Some(it)) {
            return Err(no_load(table, &gone.id));
        }
        if matches!(self.removal, Removal::Expired { .. }) && table.expiry != self.began.expiry {
            return Err(Error::Conflict(format!("the expiry of `{}` changed", table.name)));
        }
        Ok(table)
    }

    /// The files that may hold its rows, and have no replacement that could be committed.
    fn pending(&self, table: &Table, fence: u64) -> Vec<Arc<DataFile>> {
        let is_pending = |file: &&Arc<DataFile>| match self.done.get(&file.name) {
            Some(replacement) => is_fenced(replacement, fence),
            None => {
                self.condition.may_hold_in(table, file)
                    && file.loads.iter().any(|part| self.tags.contains(&part.tag))
            }
        };
        table.files.iter().filter(is_pending).cloned().collect()
    }

    /// The commit, and how many rows it removes.
    fn changes(&self, table: &Table) -> (Vec<Change>, u64) {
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
            changes.extend([Change::RemoveFiles(removed), Change::AddFiles(added)]);
        }
        if !self.loads.is_empty() {
            changes.push(Change::FreeLoads(self.loads.iter().map(|it| it.id.clone()).collect()));
        }
        if let Removal::SetExpiry(expiry) = self.removal
            && expiry != table.expiry_interval()
        {
            changes.push(Change::SetExpiry(expiry.map(|expiry| expiry.to_string())));
        }
        if matches!(
            self.removal,
            Removal::SetExpiry(Some(_)) | Removal::Expired { accepts_time: true, .. }
        ) {
            changes.push(Change::AcceptTime { committed_micros: self.now_micros });
        }
        (changes, rows)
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

fn check_expiry(table: &Table, expiry: Interval) -> Result<()> {
    let Interval { months, days, micros } = expiry;
    if months < 0 || days < 0 || micros < 0 || expiry == Interval::default() {
        return Err(invalid!("rows can't expire after {expiry}; give a span above zero"));
    }
    if table.schema.time.is_none() {
        return Err(Error::Conflict(format!(
            "`{}` has no time column, so its rows have no age; load them into a table with --time",
            table.name
        )));
    }
    Ok(())
}

fn no_load(table: &Table, id: &str) -> Error {
    let (id, name) = (shown(id), &table.name);
    Error::NotFound(format!("no load {id} in `{name}`; `quadrat loads {name}` lists them"))
}

fn dropped(name: &str) -> Error {
    Error::NotFound(format!("table `{name}` was dropped meanwhile"))
}
