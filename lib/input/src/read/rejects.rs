//! Keeps bad rows as they were written, each below a line that gives its cause.
//!
//! They wait in temporary files until all input is read, so that a load that fails leaves none.

use std::collections::hash_map::{Entry, HashMap};
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufWriter, Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::IndexMap;
use parking_lot::Mutex;
use quadrat_core::{Error, LoadOption, Result, misread};

use crate::bytes::printable;
use crate::columns::row_sink::REJECT_MARK;

/// Each header has a file of its own, which stays open.
const MAX_HEADERS: usize = 100;

/// Where bad rows go. Loads that share one, or a clone, add to the same files.
#[derive(Clone, Debug)]
pub struct RejectFiles {
    path: PathBuf,
    by_header: Arc<Mutex<HashMap<String, (PathBuf, File)>>>,
    /// The load that this clone serves, if it may be tried again, and the last whose rows were saved.
    load_id: Option<String>,
    saved_for: Arc<Mutex<Option<String>>>,
}

/// The bad rows of one load.
pub struct Rejects {
    /// Spells the options that a cause names.
    spell: fn(LoadOption, Option<&str>) -> String,
    /// A bad row fails the load, unless an earlier load of a growing file has dealt with it.
    pub are_fatal: bool,
    pub rows: u64,
    pub first_cause: Option<String>,
    /// By CSV header; JSON has an empty one.
    waiting: IndexMap<String, BufWriter<File>>,
}

impl Rejects {
    pub fn new(spell: fn(LoadOption, Option<&str>) -> String) -> Self {
        Self { spell, are_fatal: false, rows: 0, first_cause: None, waiting: IndexMap::new() }
    }

    pub(super) fn add(&mut self, header: &str, cause: Error, row: &str) -> Result<()> {
        if !self.waiting.contains_key(header) {
            if self.waiting.len() == MAX_HEADERS {
                return Err(misread!(
                    "its bad rows pass the limit of {} different headers for {}; load fewer files \
                     at once",
                    MAX_HEADERS,
                    LoadOption::Rejects
                ));
            }
            let file = tempfile::tempfile().map_err(unkept)?;
            self.waiting.insert(header.to_owned(), BufWriter::new(file));
        }
        let cause = cause.spelled(self.spell).to_string().replace(char::is_control, "?");
        let note = match header {
            "" => format!("{REJECT_MARK}{cause}"),
            // One cell, so that a spreadsheet runs no part of it.
            _ => format!("\"{REJECT_MARK}{}\"", cause.replace('"', "\"\"")),
        };
        let row = row.trim_end_matches(['\r', '\n']);
        writeln!(self.waiting[header], "{note}\n{row}").map_err(unkept)?;
        self.rows += 1;
        self.first_cause.get_or_insert(cause);
        Ok(())
    }
}

fn unkept(error: io::Error) -> Error {
    Error::from(error).context("can't keep the rejected rows in a temporary file (see TMPDIR)")
}

impl RejectFiles {
    pub fn at(path: PathBuf) -> Self {
        Self { path, by_header: Arc::default(), load_id: None, saved_for: Arc::default() }
    }

    /// For attempts at one load, of which only the first adds its rows.
    pub fn once_for(&self, load_id: String) -> Self {
        Self { load_id: Some(load_id), ..self.clone() }
    }

    /// Fails now, rather than after all the reading, if the file can't be written.
    pub fn check(&self) -> Result<()> {
        open(&self.path).map(drop).map_err(|error| self.unwritten(&error))
    }

    /// Returns the names of the files that got rows. They are UTF-8, and `is_marked` as such if
    /// the options of the load would have them read otherwise.
    pub fn save(&self, rejects: &mut Rejects, is_marked: bool) -> Result<Vec<String>> {
        let (mut files, mut saved_for) = (self.by_header.lock(), self.saved_for.lock());
        let is_repeat = self.load_id.is_some() && *saved_for == self.load_id;
        saved_for.clone_from(&self.load_id);
        let save = |(header, rows): (String, BufWriter<File>)| {
            let (path, file) = match files.entry(header) {
                Entry::Occupied(held) => held.into_mut(),
                Entry::Vacant(free) => {
                    let (path, mut file) = self.first_empty()?;
                    let mark = if is_marked { "\u{feff}" } else { "" };
                    let end = if free.key().is_empty() { "" } else { "\n" };
                    write!(file, "{mark}{}{end}", free.key())?;
                    free.insert((path, file))
                }
            };
            if is_repeat {
                return Ok(printable(path));
            }
            let mut rows = rows.into_inner()?;
            rows.rewind()?;
            io::copy(&mut rows, file)?;
            // After the commit, these rows may exist nowhere else.
            if file.metadata()?.is_file() {
                file.sync_data()?;
            }
            Ok(printable(path))
        };
        let saved = rejects.waiting.drain(..).map(save).collect::<io::Result<_>>();
        saved.map_err(|error| self.unwritten(&error))
    }

    /// `bad.csv`, or else `bad.2.csv`, and so on: nothing is overwritten.
    fn first_empty(&self) -> io::Result<(PathBuf, File)> {
        let (mut path, mut number) = (self.path.clone(), 1);
        loop {
            let file = open(&path)?;
            if file.metadata()?.len() == 0 {
                return Ok((path, file));
            }
            number += 1;
            let mut extension = OsString::from(number.to_string());
            extension.extend(self.path.extension().into_iter().flat_map(|it| [".".as_ref(), it]));
            path = self.path.with_extension(extension);
        }
    }

    fn unwritten(&self, error: &io::Error) -> Error {
        misread!("can't write to {}, for {}: {}", printable(&self.path), LoadOption::Rejects, error)
    }
}

/// A new file is for this user alone, as the table's rows are.
fn open(path: &Path) -> io::Result<File> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.append(true).create(true).open(path)
}
