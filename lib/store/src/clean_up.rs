//! Deleting the data files that no table needs.
//!
//! A file that a commit removed waits for those who may still read it. A *stray*, which no commit
//! has listed, may belong to a load in progress. So a fence is committed first: from then on no
//! commit can list it. Leases keep the fence behind every writer that is alive, and one that
//! stalls past its lease fails instead of losing rows.
//!
//! A clock may jump either way, so a commit's date alone never says that it is old. What this
//! process has seen, by a clock that can't jump, bounds its age from below.

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;
use std::time::{Duration, Instant, UNIX_EPOCH};

use futures::{StreamExt, TryStreamExt, stream};
use quadrat_core::{Error, Result};

use crate::format::Change;
use crate::log::{Log, micros_ago};
use crate::objects::{Folder, blocking, start_version};
use crate::table::Snapshot;
use crate::{GRACE, Store};

const CONCURRENT_DELETES: usize = 16;

#[derive(Default)]
pub struct Cleaned {
    pub files: u64,
    pub bytes: u64,
    /// Files that the table doesn't list, but that are too recent or still in use.
    pub waiting: HashSet<WaitingFile>,
}

impl Cleaned {
    fn add(&mut self, more: Self) {
        self.files += more.files;
        self.bytes += more.bytes;
        self.waiting.extend(more.waiting);
    }
}

/// A file that clean-up has yet to delete, by name.
#[derive(PartialEq, Eq, Hash)]
pub enum WaitingFile {
    Removed(String),
    Stray(String),
}

struct StoredFile {
    name: String,
    start_version: u64,
    bytes: u64,
    modified_micros: i64,
    /// Where it is, if it is an interrupted write: the object store hides those.
    interrupted: Option<PathBuf>,
}

/// The files that a table doesn't list.
#[derive(Default)]
struct Unlisted {
    due: Vec<StoredFile>,
    waiting: HashSet<WaitingFile>,
    /// The commit that would make more of them due, now or later.
    step: Option<FenceStep>,
}

#[derive(Clone, Copy)]
enum FenceStep {
    Fence(u64),
    /// Moves the log past this version. Until then, a new load would begin at a stray's version,
    /// and no fence could tell them apart.
    Pass(u64),
}

impl FenceStep {
    fn changes(self, now: &Snapshot) -> Vec<Change> {
        match self {
            Self::Fence(fence) if now.fence < fence => vec![Change::Fence(fence)],
            Self::Pass(version) if now.version == version => vec![Change::Fence(now.fence)],
            _ => Vec::new(),
        }
    }
}

/// The latest versions that this process has known of for so long.
struct SeenVersions {
    seen_for_age: u64,
    seen_for_grace: u64,
}

impl Log {
    /// Notes that the log has reached `version`.
    fn sight(&self, version: u64, age: Duration) -> SeenVersions {
        let mut sightings = self.sightings.lock();
        sightings.entry(version).or_insert_with(Instant::now);
        let seen_for = |span| {
            sightings
                .iter()
                .rfind(|(_, at)| at.elapsed() >= span)
                .map_or(0, |(version, _)| *version)
        };
        let seen = SeenVersions { seen_for_age: seen_for(age), seen_for_grace: seen_for(GRACE) };
        sightings.retain(|version, _| *version >= seen.seen_for_age);
        seen
    }
}

impl Store {
    /// Deletes the files, of a table or of a dropped one, that have been unused for `age`. Less
    /// than [`GRACE`] loses no row, but may fail work in progress.
    pub async fn clean_up(&self, name: &str, age: Duration) -> Result<Cleaned> {
        let folder = Folder::of(name)?;
        self.end_lapsed_leases(&folder).await?;
        let mut survey = self.survey(name, age).await?;
        if let Some(step) = survey.step {
            self.log(name)?.commit(|now| Ok(step.changes(now))).await?;
            // A stray may have been committed just before the fence.
            survey = self.survey(name, age).await?;
        }
        let cleaned = Cleaned {
            files: survey.due.len() as u64,
            bytes: survey.due.iter().map(|file| file.bytes).sum(),
            waiting: survey.waiting,
        };
        let deletes = stream::iter(survey.due).map(|file| self.delete(&folder, file));
        deletes.buffer_unordered(CONCURRENT_DELETES).boxed().try_collect::<()>().await?;
        Ok(cleaned)
    }

    /// Cleans up after each of `names`, and adds to `total`. If one fails, the others go on.
    async fn clean_up_each(
        &self,
        names: &[String],
        age: Duration,
        total: &mut Cleaned,
    ) -> Result<()> {
        let mut outcome = Ok(());
        for name in names {
            outcome = outcome.and(self.clean_up(name, age).await.map(|cleaned| total.add(cleaned)));
        }
        outcome
    }

    /// Deletes whatever was removed before the call, unless work in progress still needs it.
    pub async fn clean_up_now(&self, names: &[String]) -> Result<Cleaned> {
        let mut total = Cleaned::default();
        let mut outcome = self.clean_up_each(names, GRACE, &mut total).await;
        let waited = std::mem::take(&mut total.waiting);
        if !waited.is_empty() {
            tokio::time::sleep(GRACE).await;
            outcome = outcome.and(self.clean_up_each(names, GRACE, &mut total).await);
        }
        // Files that a stream has left since the call are not reported.
        total.waiting.retain(|file| waited.contains(file));
        outcome.map(|()| total)
    }

    /// The same for one table, in a process that has no work in progress. If no other process has
    /// the store open, there is nobody to wait for. Gives how many files must stay.
    pub async fn erase(&self, name: &str) -> Result<usize> {
        if let Some(_sole_use) = self.local_folder.as_ref().and_then(|folder| folder.sole_use()) {
            self.end_leases(&Folder::of(name)?, |_| true).await?;
            // A stray at the latest version takes two steps: one to pass it, and one to fence it.
            for _ in 0..2 {
                self.clean_up(name, Duration::ZERO).await?;
            }
        }
        Ok(self.clean_up_now(&[name.to_owned()]).await?.waiting.len())
    }

    /// The name of every data file that the store has of these tables, or that they list.
    pub async fn file_names(&self, tables: &[String]) -> Result<HashSet<String>> {
        let mut names = HashSet::new();
        for name in tables {
            let stored = self.stored_files(&Folder::of(name)?).await?;
            names.extend(stored.into_iter().map(|file| file.name));
            if let Ok(Some(table)) = self.latest(name).await {
                names.extend(table.files.iter().map(|file| file.name.clone()));
            }
        }
        Ok(names)
    }

    async fn survey(&self, name: &str, age: Duration) -> Result<Unlisted> {
        let folder = Folder::of(name)?;
        let leases = self.leases_on(name).await?;
        // Listed before the log is read, so that the log accounts for whatever was committed.
        let stored = self.stored_files(&folder).await?;
        let head = self.snapshot(name).await?;
        let live = head.table.iter().flat_map(|table| &table.files);
        let live: HashSet<_> = live.map(|file| &file.name).collect();
        // Their names sort by starting version.
        let mut unlisted: BTreeMap<_, _> = (stored.into_iter())
            .filter(|file| !live.contains(&file.name))
            .map(|file| (file.name.clone(), file))
            .collect();
        let Some(latest) = unlisted.values().next_back() else { return Ok(Unlisted::default()) };
        let is_log_short = latest.start_version > head.version;

        // Whoever began before this version has ended, or has a lease.
        let mut settled_version = 0;
        let (mut due, mut waiting) = (Vec::new(), HashSet::new());
        let log = self.log(name)?;
        let (cutoff, seen) = (micros_ago(age), log.sight(head.version, age));
        let mut commits = log.back_from(head.version);
        let mut version = head.version;
        while unlisted.values().next().is_some_and(|oldest| oldest.start_version < version)
            && let Some(commit) = commits.try_next().await?
        {
            let is_old = version <= seen.seen_for_age
                || (version <= seen.seen_for_grace && commit.committed_micros <= cutoff);
            if is_old {
                settled_version = settled_version.max(version);
            }
            let mut note_removed = |file: StoredFile| {
                let listed_within = file.start_version + 1..version;
                let is_read = leases.reading.iter().any(|read| listed_within.contains(read));
                if is_old && !is_read {
                    due.push(file);
                } else {
                    waiting.insert(WaitingFile::Removed(file.name));
                }
            };
            for change in &commit.changes {
                match change {
                    Change::RemoveFiles(names) => {
                        let removed = names.iter().filter_map(|name| unlisted.remove(name));
                        removed.for_each(&mut note_removed);
                    }
                    // Nothing that was begun before a drop can commit after it.
                    Change::DropTable => {
                        let later = unlisted.split_off(&format!("{version:020}"));
                        let earlier = std::mem::replace(&mut unlisted, later);
                        earlier.into_values().for_each(&mut note_removed);
                    }
                    _ => {}
                }
            }
            version -= 1;
        }

        if is_log_short {
            tracing::warn!("`{name}` has files that are later than its log, so its strays stay");
            waiting.extend(unlisted.into_keys().map(WaitingFile::Stray));
            return Ok(Unlisted { waiting, due, step: None });
        }
        // Files that were removed below the floor count as strays too.
        let (fenced, mut strays): (Vec<_>, _) =
            unlisted.into_values().partition(|stray| stray.start_version < head.fence);
        due.extend(fenced);
        // A write keeps its name when it ends, but for the number.
        let name_of = |stray: &StoredFile| stray.name.split('#').take(1).collect();
        waiting.extend(strays.iter().map(name_of).map(WaitingFile::Stray));
        strays.retain(|stray| leases.writing.iter().all(|began| stray.start_version < *began));
        let is_stuck =
            |it: &&StoredFile| it.start_version == head.version && it.modified_micros <= cutoff;
        let step = match strays.iter().rfind(|stray| stray.start_version < settled_version) {
            Some(stray) => Some(FenceStep::Fence(stray.start_version + 1)),
            None => strays.iter().find(is_stuck).map(|_| FenceStep::Pass(head.version)),
        };
        Ok(Unlisted { waiting, due, step })
    }

    /// Leaves out whatever no writer could have named.
    async fn stored_files(&self, folder: &Folder) -> Result<Vec<StoredFile>> {
        let data = folder.data();
        let mut files = match self.local_folder.clone() {
            Some(folder) => {
                let data = folder.root.join(data.as_ref());
                blocking(move || Ok(interrupted_writes(data))).await?
            }
            None => Vec::new(),
        };
        files.extend(self.objects.list(&data).await?.into_iter().filter_map(|object| {
            let name = object.location.filename().filter(|name| name.ends_with(".parquet"))?;
            (object.location == folder.data_file(name)).then_some(StoredFile {
                name: name.to_owned(),
                start_version: start_version(name)?,
                bytes: object.size,
                modified_micros: object.last_modified.timestamp_micros(),
                interrupted: None,
            })
        }));
        Ok(files)
    }

    async fn delete(&self, folder: &Folder, file: StoredFile) -> Result<()> {
        let Some(path) = file.interrupted else {
            return self.objects.delete(&folder.data_file(&file.name)).await;
        };
        match tokio::fs::remove_file(&path).await {
            Err(error) if error.kind() != std::io::ErrorKind::NotFound => {
                Err(Error::from(error).context(format_args!("can't delete `{}`", path.display())))
            }
            _ => Ok(()),
        }
    }
}

/// A file being written in a local store has `#` and a number after its name.
fn interrupted_writes(folder: PathBuf) -> Vec<StoredFile> {
    let stored = |entry: std::fs::DirEntry| {
        let name = entry.file_name().into_string().ok().filter(|it| it.contains(".parquet#"))?;
        let metadata = entry.metadata().ok()?;
        let modified = metadata.modified().ok()?;
        Some(StoredFile {
            start_version: start_version(&name)?,
            name,
            bytes: metadata.len(),
            modified_micros: modified.duration_since(UNIX_EPOCH).ok()?.as_micros() as i64,
            interrupted: Some(entry.path()),
        })
    };
    std::fs::read_dir(folder).into_iter().flatten().flatten().filter_map(stored).collect()
}
