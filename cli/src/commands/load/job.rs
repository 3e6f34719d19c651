//! The files of one load, set against what the table holds.

use std::collections::{HashMap, HashSet};
use std::io::{self, IsTerminal};
use std::path::PathBuf;

use indicatif::ProgressBar;
use quadrat_core::{Column, Error, Result, invalid, same_name, shown};
use quadrat_input::{
    FileSet, InputFile, KeyTally, Options, Rejects, digest_of_file, digest_of_files, files_in,
};
use quadrat_proto::v1;
use quadrat_service::resources::STACK_BYTES;

use super::earlier::{Comparison, EarlierLoads, describe, digests_with_fewer_options};
use super::notes::Notes;
use super::options::{ReadOptions, flag};
use crate::client::{Connection, reply_on_any_connection};
use crate::output::note;

pub struct Job {
    pub name: String,
    pub table: Option<v1::Table>,
    pub flags: ReadOptions,
    /// The flags, with what the table adds to them.
    pub options: Options,
    pub groups: Vec<FileGroup>,
    /// The load ids that the table has. It must still have them at the commit.
    pub held: HashSet<String>,
    /// The loads that have the other rows of files that have grown. The same goes for them.
    pub continued: Vec<v1::LoadSource>,
    /// The names of the files that repeat an earlier one.
    pub repeats: Vec<String>,
    /// No file was left out, and none is still to come.
    pub is_whole: bool,
    pub progress: ProgressBar,
    pub notes: Notes,
    /// For a pipe, once it has had events: the count over its portions so far.
    pub earlier_keys: Option<KeyTally>,
}

/// Files that share a load id, and so are loaded or skipped together.
pub struct FileGroup {
    pub id: v1::LoadSource,
    pub files: Vec<InputFile>,
}

impl FileGroup {
    /// Without a `load_id`, the digest is the id.
    pub fn new(files: Vec<InputFile>, load_id: Option<String>, options: &Options) -> Self {
        let digests = files.iter().map(|file| digest_of_file(file, options));
        let digest = digest_of_files(digests).to_string();
        let name = match &files[..] {
            [first, _, ..] => format!("{} and {} more", first.name, files.len() - 1),
            _ => files.iter().map(|file| &*file.name).collect(),
        };
        let load_id = load_id.unwrap_or_else(|| digest.clone());
        Self { id: v1::LoadSource { load_id, digest, name, ..Default::default() }, files }
    }
}

impl Job {
    pub async fn of_files(
        connection: Option<&Connection>,
        table: &str,
        paths: &[PathBuf],
        flags: &ReadOptions,
        progress: ProgressBar,
    ) -> Result<Self> {
        flags.for_reading().check()?;
        let given = (paths.to_vec(), flags.clone(), progress.clone());
        let (groups, repeats) = on_own_thread(move || digest(&given.0, &given.1, &given.2)).await?;
        let job = Self { repeats, progress, ..Self::new(connection, table, groups, flags).await? };
        if flags.load_id.is_none() && !job.options.reads_folders {
            job.check_folders_of_held(connection).await?;
        }
        let job = on_own_thread(move || job.with_files_described()).await?;
        // An id of the user's own says that these rows are meant to be loaded.
        if flags.load_id.is_some() || job.fresh().next().is_none() {
            return Ok(job);
        }
        let mut request = v1::FindLoadsRequest { table: table.to_owned(), ..Default::default() };
        for FileGroup { id, files } in job.fresh().filter(|_| !flags.replace) {
            request.openings.push(id.files[0].opening.clone());
            request.digests.push(id.digest.clone());
            request.digests.extend(digests_with_fewer_options(&files[0], &job.options));
        }
        let found = find_loads(connection, request).await?;
        on_own_thread(move || job.without_earlier_rows(found)).await
    }

    /// Folders give a file columns, but are part of its load id only on request. So a file whose id
    /// is held may still have new rows, and must not be skipped.
    async fn check_folders_of_held(&self, connection: Option<&Connection>) -> Result<()> {
        let held = self.groups.iter().filter(|group| self.held.contains(&group.id.load_id));
        let held = Vec::from_iter(held.filter(|group| !group.files[0].folder_names().is_empty()));
        if held.is_empty() {
            return Ok(());
        }
        let openings = held.iter().map(|group| group.files[0].opening()).collect::<Result<_>>()?;
        let request =
            v1::FindLoadsRequest { table: self.name.clone(), openings, ..Default::default() };
        let similar = find_loads(connection, request).await?.similar_loads;
        let (mut hash_of_load, mut loaded) = (HashMap::new(), HashSet::new());
        for load in &similar {
            for file in &load.files {
                if let Some(folders) = &file.folders {
                    hash_of_load.insert(&load.load_id, &file.hash);
                    loaded.insert((&file.hash, folders));
                }
            }
        }
        for FileGroup { id, files } in held {
            if let Some(hash) = hash_of_load.get(&id.load_id)
                && !loaded.contains(&(*hash, &files[0].folder_names()))
            {
                return Err(Error::Conflict(format!(
                    "{} has the bytes of a file that is loaded, and its folders give it other \
                     values; load it with --folder-columns to have both",
                    id.name
                )));
            }
        }
        Ok(())
    }

    fn with_files_described(mut self) -> Result<Self> {
        let described = |group: &FileGroup, on_read: &dyn Fn(u64)| {
            let describe =
                |it| describe(it, &self.options, on_read).map_err(|error| it.blame(error));
            group.files.iter().map(describe).collect::<Result<Vec<_>>>()
        };
        let on_read = self.begin("comparing");
        let all =
            self.fresh().map(|group| described(group, &on_read)).collect::<Result<Vec<_>>>()?;
        drop(on_read);
        let fresh = self.groups.iter_mut().filter(|group| !self.held.contains(&group.id.load_id));
        fresh.zip(all).for_each(|(group, files)| group.id.files = files);
        Ok(self)
    }

    /// Leaves out the rows that the table has from other loads, and refuses those that it has in
    /// another form. Each group is one file.
    fn without_earlier_rows(mut self, found: v1::FindLoadsResponse) -> Result<Self> {
        let version = found.table.map_or(0, |table| table.version);
        let mut earlier = EarlierLoads::new(&self.name, &self.options, found.similar_loads);
        let mut order = Vec::from_iter(self.fresh());
        order.sort_by_key(|group| group.id.files[0].end);
        let mut comparisons = HashMap::new();
        for FileGroup { id, files } in order {
            let source = v1::LoadSource { compared_version: Some(version), ..id.clone() };
            let compared = earlier.compare(&source, &files[0]).map_err(|it| files[0].blame(it))?;
            comparisons.insert(source.load_id, compared);
        }
        for group in std::mem::take(&mut self.groups) {
            match comparisons.remove(&group.id.load_id) {
                Some(compared) => self.take_in(group, compared),
                None => self.groups.push(group),
            }
        }
        // The earlier rows of a growing file are surveyed again, and some may have been rejected.
        let has_grown = self.groups.iter().any(|group| group.files[0].part.start > 0);
        self.options.has_rejects |= has_grown;
        Ok(self)
    }

    fn take_in(&mut self, group: FileGroup, Comparison { new_parts, held, lookalike }: Comparison) {
        let name = group.id.name;
        if let Some(load_id) = lookalike {
            self.tell("warning", format!(
                "{name}: it begins as an earlier load's file did, but is not known to be that file \
                 with lines added, so rows that the two share are loaded again; if it replaces \
                 that load, run `quadrat unload {} {load_id}`",
                self.name
            ));
        }
        match (&new_parts[..], held.last()) {
            ([], Some(last)) => {
                self.held.insert(last.load_id.clone());
                self.groups.push(FileGroup { id: last.clone(), files: group.files });
            }
            ([], None) => {
                self.say(format!("{name}: has the bytes of an earlier file; skipped"));
                self.repeats.push(name);
            }
            ([(_, only)], _) if only.part == group.files[0].part => {}
            _ => self.tell(
                "note",
                format!("{name}: some of its rows are already loaded, and are skipped"),
            ),
        }
        self.is_whole &= held.is_empty();
        self.continued.extend(held);
        self.groups
            .extend(new_parts.into_iter().map(|(id, part)| FileGroup { id, files: vec![part] }));
    }

    /// Looks up the table and the load ids. Without a connection, the table counts as new.
    pub async fn new(
        connection: Option<&Connection>,
        name: &str,
        groups: Vec<FileGroup>,
        flags: &ReadOptions,
    ) -> Result<Self> {
        // Rows that are to be replaced neither hold a load id nor fix a type.
        let sources = groups.iter().filter(|_| !flags.replace).map(|it| it.id.clone()).collect();
        let request =
            v1::FindLoadsRequest { table: name.to_owned(), sources, ..Default::default() };
        let found = find_loads(connection, request).await?;
        // The other parts of such a file may have been unloaded.
        let partial = HashSet::from_iter(found.partial_load_ids);
        let mut options = flags.for_reading();
        found.table.iter().try_for_each(|table| adopt(&mut options, table))?;
        options.existing.retain(|_| !flags.replace);
        options.check()?;
        Ok(Self {
            name: name.to_owned(),
            table: found.table,
            flags: flags.clone(),
            options,
            groups,
            is_whole: found.load_ids.is_empty(),
            held: &HashSet::from_iter(found.load_ids) - &partial,
            continued: Vec::new(),
            repeats: Vec::new(),
            progress: ProgressBar::hidden(),
            notes: Notes::default(),
            earlier_keys: None,
        })
    }

    /// The groups that the table doesn't hold yet.
    pub fn fresh(&self) -> impl Iterator<Item = &FileGroup> {
        self.groups.iter().filter(|group| !self.held.contains(&group.id.load_id))
    }

    /// Finds the files' types, and says what the user may not expect of them.
    pub fn survey(&self) -> Result<FileSet<'_>> {
        let files = self.fresh().flat_map(|group| &group.files);
        let set = FileSet::survey(files, &self.options, &self.begin("finding types"))?;
        // A pipe whose writer failed looks like this.
        if self.flags.replace && set.files.iter().all(|file| file.is_empty) {
            return Err(invalid!("the input is empty, so nothing was replaced"));
        }
        let held = Vec::from_iter(self.table.iter().flat_map(|it| &it.columns).map(|it| &*it.name));
        set.check_columns(&held, self.is_whole)?;
        set.notes(&held).iter().for_each(|note| self.tell("note", note.spelled(flag)));
        Ok(set)
    }

    /// Starts the progress bar on a pass over the files. Returns what advances it.
    pub fn begin(&self, pass: &'static str) -> impl Fn(u64) {
        self.progress.reset();
        self.progress.set_length(self.fresh().flat_map(|it| &it.files).map(|it| it.bytes).sum());
        self.progress.set_message(pass);
        |bytes| self.progress.inc(bytes)
    }

    /// Where the bad rows of a pass go.
    pub fn rejects(&self) -> Rejects {
        let mut rejects = Rejects::new(flag);
        rejects.are_fatal = self.flags.rejects.is_none();
        rejects
    }

    /// Counts the rows of a pass that lack the actor or the time.
    pub fn keys(&self) -> KeyTally {
        let Options { actor, time, .. } = &self.options;
        let new = || actor.as_ref().map(|actor| KeyTally::new(actor, time.as_deref()));
        self.earlier_keys.clone().or_else(new).unwrap_or_default()
    }

    /// Gives a note or a warning about the rows, unless it has been given.
    pub fn tell(&self, kind: &str, text: String) {
        if self.notes.add(&text) {
            self.say(format!("{kind}: {text}"));
        }
    }

    pub fn say(&self, remark: String) {
        self.progress.suspend(|| note(remark));
    }

    /// Ends the progress bar, tells of the files that were already loaded, and returns their names.
    /// Another client may have loaded some of them `meanwhile`.
    pub fn finish(&self, meanwhile: &[String]) -> Vec<String> {
        self.progress.finish_and_clear();
        let mut names = Vec::new();
        for FileGroup { id: v1::LoadSource { load_id, .. }, files } in &self.groups {
            if self.held.contains(load_id) || meanwhile.contains(load_id) {
                for InputFile { name, .. } in files {
                    note(format!("{name}: already loaded, as {}; skipped", shown(load_id)));
                    names.push(name.clone());
                }
            }
        }
        names
    }
}

async fn find_loads(
    connection: Option<&Connection>,
    request: v1::FindLoadsRequest,
) -> Result<v1::FindLoadsResponse> {
    let Some(connection) = connection else { return Ok(v1::FindLoadsResponse::default()) };
    reply_on_any_connection(|| async { connection.tables().find_loads(request.clone()).await })
        .await
}

/// Gives the files their load ids. Also returns the names of those that repeat an earlier one.
fn digest(
    paths: &[PathBuf],
    flags: &ReadOptions,
    progress: &ProgressBar,
) -> Result<(Vec<FileGroup>, Vec<String>)> {
    match paths.iter().filter(|path| path.as_os_str() == "-").count() {
        2.. => return Err(invalid!("standard input can be read only once; give `-` once")),
        1 if io::stdin().is_terminal() => {
            return Err(invalid!("standard input: it is a terminal; pipe rows in, or name a file"));
        }
        _ => {}
    }
    let (options, say) = (flags.for_reading(), |remark| progress.suspend(|| note(remark)));
    let (mut files, mut repeats, mut seen) = (Vec::new(), Vec::new(), HashMap::new());
    for path in files_in(paths, |remark| say(format!("note: {remark}")))? {
        progress.inc_length(path.metadata().map_or(0, |metadata| metadata.len()));
        let file = InputFile::open(&path, &|bytes| progress.inc(bytes))?;
        let first = *seen.entry(digest_of_file(&file, &options)).or_insert(files.len());
        if first == files.len() {
            files.push(file);
        } else if !file.has_folders_of(&files[first]) {
            return Err(invalid!(
                "{} has the bytes of {}, and its folders give it other values; give \
                 --folder-columns to load both",
                file.name,
                files[first].name
            ));
        } else {
            say(format!("{}: has the bytes of an earlier file; skipped", file.name));
            repeats.push(file.name);
        }
    }
    let group = |files| FileGroup::new(files, flags.load_id.clone(), &options);
    Ok(match flags.load_id {
        Some(_) => (vec![group(files)], repeats),
        None => (files.into_iter().map(|file| group(vec![file])).collect(), repeats),
    })
}

/// Lets the table guide the reading.
fn adopt(options: &mut Options, table: &v1::Table) -> Result<()> {
    for (name, given, held) in
        [("--actor", &mut options.actor, &table.actor), ("--time", &mut options.time, &table.time)]
    {
        if let Some(given) = given.as_deref().filter(|given| !same_name(given, held)) {
            let held = if held.is_empty() { "none".to_owned() } else { shown(held) };
            return Err(Error::Conflict(format!(
                "{name} is {}, but the first load into {} fixed it as {held}; leave the flag out, \
                 or load into a new table",
                shown(given),
                shown(&table.name),
            )));
        }
        *given = Some(held.clone()).filter(|held| !held.is_empty());
    }
    for column in table.columns.iter().filter(|column| !table.empty_columns.contains(&column.name))
    {
        let data_type = column.data_type().ok_or_else(|| {
            invalid!("column {} has a type that needs a newer quadrat", shown(&column.name))
        })?;
        options.existing.push(Column { name: column.name.clone(), data_type });
    }
    Ok(())
}

/// Not on tokio's blocking pool, which would keep an interrupted process alive until `work` ends.
pub async fn on_own_thread<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let (done, outcome) = tokio::sync::oneshot::channel();
    std::thread::Builder::new().stack_size(STACK_BYTES).spawn(move || done.send(work()).is_ok())?;
    outcome
        .await
        .map_err(|_| Error::Internal("the reader stopped; nothing is loaded".to_owned()))?
}
