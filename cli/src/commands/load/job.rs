//! The files of one load, set against what the table holds.

use std::collections::HashSet;
use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::sync::Arc;

use indicatif::ProgressBar;
use parking_lot::Mutex;
use quadrat_core::{Column, Error, Message, Result, invalid, same_name, shown};
use quadrat_input::{FileSet, InputFile, Options, digest_of_file, digest_of_files, files_in};
use quadrat_proto::v1;
use quadrat_service::from_status;
use quadrat_service::resources::STACK_BYTES;

use super::options::{ReadOptions, flag};
use crate::client::Connection;
use crate::output::note;

/// How many notes a pipe remembers, so as not to repeat them for each portion.
const MAX_REMEMBERED_NOTES: usize = 1000;

/// The notes that the user has been given.
pub type Told = Arc<Mutex<HashSet<Message>>>;

pub struct Job {
    pub name: String,
    pub table: Option<v1::Table>,
    pub flags: ReadOptions,
    /// The flags, with what the table adds to them.
    pub options: Options,
    pub groups: Vec<FileGroup>,
    /// The load ids that the table has. It must still have them at the commit.
    pub held: HashSet<String>,
    /// The names of the files that repeat an earlier one.
    pub repeats: Vec<String>,
    /// No file was left out, and none is still to come.
    pub is_whole: bool,
    pub progress: ProgressBar,
    pub told: Told,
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
        Self { id: v1::LoadSource { load_id, digest, name }, files }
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
        Ok(Self { repeats, progress, ..Self::new(connection, table, groups, flags).await? })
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
        let request = v1::FindLoadsRequest { table: name.to_owned(), sources };
        let found = match connection {
            Some(to) => to.tables().find_loads(request).await.map_err(from_status)?.into_inner(),
            None => v1::FindLoadsResponse::default(),
        };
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
            held: found.load_ids.into_iter().collect(),
            repeats: Vec::new(),
            progress: ProgressBar::hidden(),
            told: Arc::default(),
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
        // It may be why a column is missing.
        if let Some(warning) = set.warning_on_folders() {
            self.say(format!("warning: {}", warning.spelled(flag)));
        }
        let held = Vec::from_iter(self.table.iter().flat_map(|it| &it.columns).map(|it| &*it.name));
        set.check_columns(&held, self.is_whole)?;
        let mut told = self.told.lock();
        if told.len() > MAX_REMEMBERED_NOTES {
            told.clear();
        }
        for remark in set.notes(&held).iter().filter(|&remark| told.insert(remark.clone())) {
            self.say(format!("note: {}", remark.spelled(flag)));
        }
        Ok(set)
    }

    /// Starts the progress bar on a pass over the files. Returns what advances it.
    pub fn begin(&self, pass: &'static str) -> impl Fn(u64) {
        self.progress.reset();
        self.progress.set_length(self.fresh().flat_map(|it| &it.files).map(|it| it.bytes).sum());
        self.progress.set_message(pass);
        |bytes| self.progress.inc(bytes)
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
    let (mut files, mut repeats, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
    for path in files_in(paths, |remark| say(format!("note: {remark}")))? {
        progress.inc_length(path.metadata().map_or(0, |metadata| metadata.len()));
        let file = InputFile::open(&path, &|bytes| progress.inc(bytes))?;
        if seen.insert(digest_of_file(&file, &options)) {
            files.push(file);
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
