//! Checking a whole store, which may be in use. Nothing is written to it.
//!
//! Servers read only the end of a log, and a data file only to index it. This reads every entry,
//! every checkpoint and every file that a table lists, and goes on past whatever is damaged.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use object_store::path::Path as Key;
use quadrat_core::{Error, Result};

use crate::format::{Commit, Identity, damaged, unseal};
use crate::log::CONCURRENT_READS;
use crate::objects::{Folder, IDENTITY, Objects, numbered, start_version};
use crate::table::Snapshot;
use crate::{Credentials, DataFile, Store, Table, rows_by_tag};

const CONCURRENT_FILES: usize = 4;
/// How often to turn to the files that replaced those which clean-up deleted meanwhile.
const MAX_ROUNDS: usize = 10;

/// What a check of a store found.
#[derive(Default)]
pub struct Verified {
    /// The tables whose files were checked.
    pub tables: Vec<Arc<Table>>,
    pub damage: Vec<Damage>,
    pub warnings: Vec<String>,
}

pub struct Damage {
    /// The file, from the store's root.
    pub path: String,
    /// It names the file in full.
    pub message: String,
}

/// Checks the store at `url`. An error means that the check couldn't be finished.
pub async fn verify(url: &str, credentials: Credentials, scratch: &Path) -> Result<Verified> {
    verify_objects(Objects::at(url, credentials)?, scratch).await
}

pub(crate) async fn verify_objects(objects: Objects, scratch: &Path) -> Result<Verified> {
    // A damaged id doesn't end the check, and nothing here needs one.
    let store = Store::with_id(objects, "");
    let mut check = Check { store: &store, scratch, found: Verified::default() };
    let mut names = store.folder_names().await?;
    names.sort();
    check.identity(!names.is_empty()).await?;
    for name in &names {
        check.table_name(name).await?;
    }
    for path in store.board_paths().await?.values() {
        check.note(path, store.board_at(path).await)?;
    }
    Ok(check.found)
}

struct Check<'a> {
    store: &'a Store,
    scratch: &'a Path,
    found: Verified,
}

impl Check<'_> {
    /// Notes damage, and passes on any other error. A newer format may be a flipped bit too.
    fn note<T>(&mut self, path: &Key, outcome: Result<T>) -> Result<Option<T>> {
        match outcome {
            Ok(sound) => Ok(Some(sound)),
            Err(Error::Damaged(message) | Error::Conflict(message)) => {
                self.found.damage.push(Damage { path: path.to_string(), message });
                Ok(None)
            }
            Err(other) => Err(other),
        }
    }

    fn note_damaged(&mut self, path: &Key, cause: &str) {
        let message = damaged(&self.store.objects.place(path), cause).to_string();
        self.found.damage.push(Damage { path: path.to_string(), message });
    }

    async fn identity(&mut self, has_tables: bool) -> Result<()> {
        let (objects, path) = (&self.store.objects, Key::from(IDENTITY));
        match objects.read(&path).await? {
            Some(bytes) => {
                _ = self.note(&path, unseal::<Identity>(&bytes, &objects.place(&path)))?
            }
            None if has_tables => self.note_damaged(&path, "it is missing"),
            None => return Err(Error::NotFound(format!("there is no store at `{}`", objects.url))),
        }
        Ok(())
    }

    async fn table_name(&mut self, name: &str) -> Result<()> {
        let folder = Folder::of(name)?;
        // These two are listed before the log, which then accounts for whatever was written meanwhile.
        let files = self.store.objects.list(&folder.data()).await?;
        let mut checkpoints = self.checkpoints(name, &folder).await?;
        // Reading to the end learns the floor, from its marks and from the log.
        let log = self.store.log(name)?;
        if let Err(error @ Error::Unavailable(_)) = log.latest().await {
            return Err(error);
        }
        checkpoints = checkpoints.split_off(&log.floor());
        if checkpoints.is_empty() && log.floor() > 0 {
            // The floor may have passed them just now.
            checkpoints = self.checkpoints(name, &folder).await?.split_off(&log.floor());
            if checkpoints.is_empty() {
                self.note(&folder.checkpoints(), Err::<(), _>(log.no_checkpoint()))?;
            }
        }
        let (last, head) = self.log(name, &folder, checkpoints).await?;
        let start_versions = files.iter().filter_map(|it| start_version(it.location.filename()?));
        let later = start_versions.filter(|version| *version > last).count();
        if later > 0 {
            self.found.warnings.push(format!(
                "{later} of the data files of `{name}` are later than its log, which ends at \
                 version {last}: either this is a copy that was made during loads, or the log has \
                 lost its last entries"
            ));
        }
        match head {
            Some(head) => self.files(name, &folder, head.table).await,
            None => {
                let skipped = format!("the files of `{name}` can't be checked without its log");
                self.found.warnings.push(skipped);
                Ok(())
            }
        }
    }

    /// The sound ones, by version.
    async fn checkpoints(
        &mut self,
        name: &str,
        folder: &Folder,
    ) -> Result<BTreeMap<u64, Snapshot>> {
        let mut sound = BTreeMap::new();
        for version in self.store.objects.versions(folder.checkpoints(), 0).await? {
            let read = self.store.log(name)?.read_checkpoint(version).await;
            let snapshot = self.note(&numbered(folder.checkpoints(), version), read)?;
            sound.extend(snapshot.flatten().map(|snapshot| (version, snapshot)));
        }
        Ok(sound)
    }

    /// Gives the last version, and the snapshot there unless damage hides it.
    async fn log(
        &mut self,
        name: &str,
        folder: &Folder,
        mut checkpoints: BTreeMap<u64, Snapshot>,
    ) -> Result<(u64, Option<Snapshot>)> {
        let (objects, log) = (&self.store.objects, self.store.log(name)?);
        let floor = log.floor();
        // A listing may pass the place of an entry just before it is written, and then meet the next.
        let newest = objects.versions(folder.log(), 0).await?.pop().unwrap_or(0);
        let listed = objects.versions(folder.log(), 0).await?.into_iter();
        let mut versions: BTreeSet<_> = listed.filter(|it| (floor..=newest).contains(it)).collect();
        versions.extend(checkpoints.keys());

        let log = &log;
        let reads = versions
            .into_iter()
            .map(|version| async move { (version, log.read_unless_trimmed(version).await) });
        let mut entries = stream::iter(reads).buffered(CONCURRENT_READS);
        // A trimmed log has no state until its first checkpoint.
        let (mut last, mut state) = (floor.saturating_sub(1), (floor == 0).then(Snapshot::default));
        while let Some((version, entry)) = entries.next().await {
            let Some(entry) = entry.transpose() else {
                (last, state) = (version, None);
                continue;
            };
            if version - 1 > last && version <= log.floor() {
                state = None;
            } else if version - 1 > last {
                let cause = match version - last - 2 {
                    0 => "it is missing".to_owned(),
                    more => format!("it is missing, as are the {more} entries after it"),
                };
                self.note_damaged(&numbered(folder.log(), last + 1), &cause);
                state = None;
            }
            state = self.advance(state, &numbered(folder.log(), version), entry)?;
            match (&state, checkpoints.remove(&version)) {
                (Some(replayed), Some(stored)) if *replayed != stored => {
                    let path = numbered(folder.checkpoints(), version);
                    self.note_damaged(&path, "it disagrees with the log");
                }
                (None, stored) => state = stored,
                _ => {}
            }
            last = version;
        }
        Ok((last, state))
    }

    fn advance(
        &mut self,
        state: Option<Snapshot>,
        path: &Key,
        entry: Result<Commit>,
    ) -> Result<Option<Snapshot>> {
        let Some((commit, mut state)) = self.note(path, entry)?.zip(state) else { return Ok(None) };
        let followed = state.advance(commit).map_err(|problem| self.note_damaged(path, problem));
        Ok(followed.ok().map(|()| state))
    }

    async fn files(&mut self, name: &str, folder: &Folder, head: Option<Arc<Table>>) -> Result<()> {
        let (store, scratch) = (self.store, self.scratch);
        let (mut head, mut checked) = (head, HashSet::new());
        for _ in 0..MAX_ROUNDS {
            let Some(table) = &head else { return Ok(()) };
            let unchecked = table.files.iter().filter(|file| checked.insert(file.name.clone()));
            let checks = unchecked
                .map(|file| async move { (file, read_whole(store, table, file, scratch).await) });
            let outcomes: Vec<_> = stream::iter(checks).buffered(CONCURRENT_FILES).collect().await;
            let mut is_outdated = false;
            for (file, outcome) in outcomes {
                if matches!(outcome, Err(Error::Unavailable(_))) && !store.lists(name, file).await?
                {
                    is_outdated = true;
                } else {
                    self.note(&folder.data_file(&file.name), outcome)?;
                }
            }
            if !is_outdated {
                self.found.tables.push(table.clone());
                return Ok(());
            }
            head = store.latest(name).await?;
        }
        Err(Error::Unavailable(format!(
            "the files of `{name}` are replaced faster than they can be checked; try again, or \
             raise the merge servers' --clean-up-after"
        )))
    }
}

/// Checks a file's size and checksum, decodes every value, and counts each load's rows.
async fn read_whole(
    store: &Store,
    table: &Table,
    file: &Arc<DataFile>,
    scratch: &Path,
) -> Result<()> {
    let mut reader = store.fetch(&table.name, file, scratch).await?.read(&table.schema.columns)?;
    let mut rows = HashMap::new();
    while let Some(batch) = reader.try_next().await? {
        for run in batch.tags.values().chunk_by(i64::eq) {
            *rows.entry(run[0] as u64).or_default() += run.len() as u64;
        }
    }
    if rows != rows_by_tag([&**file]) {
        let place = store.objects.place(&Folder::of(&table.name)?.data_file(&file.name));
        return Err(damaged(&place, "it has the rows of other loads than the log says"));
    }
    Ok(())
}
