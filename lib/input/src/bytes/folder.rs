//! A folder stands for the files in it, at any depth. Its name may hold a column's value.

use std::path::{Component, Path, PathBuf};

use percent_encoding::percent_decode_str;
use quadrat_core::{Result, invalid};
use walkdir::WalkDir;

use super::printable;

const TABLE_LOGS: [&str; 2] = ["_delta_log", ".hoodie"];
const HIVE_NULL: &str = "__HIVE_DEFAULT_PARTITION__";

/// `paths`, with each folder's files in its place, by name. `note` hears what is passed over.
pub fn files_in(paths: &[PathBuf], mut note: impl FnMut(String)) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for path in paths {
        if path.as_os_str() == "-" || !path.is_dir() {
            files.push(path.clone());
        } else {
            let found = walk(path, &mut note).map_err(|error| error.context(printable(path)))?;
            files.extend(found);
        }
    }
    Ok(files)
}

fn walk(folder: &Path, note: &mut impl FnMut(String)) -> Result<Vec<PathBuf>> {
    let whole = folder.canonicalize()?;
    let mut logs = whole.ancestors().flat_map(|above| TABLE_LOGS.map(|log| above.join(log)));
    let (mut files, mut skipped) = (Vec::new(), Vec::new());
    let entries = WalkDir::new(folder).min_depth(1).follow_links(true).sort_by_file_name();
    let entries = entries.into_iter().filter_entry(|entry| {
        // Spark and its kin keep their markers and unfinished files under such names.
        let name = entry.file_name().to_string_lossy();
        let is_hidden = name.starts_with('.') || name.starts_with('_') && !name.contains('=');
        let is_read = !is_hidden && (entry.file_type().is_file() || entry.file_type().is_dir());
        skipped.extend((!is_read).then(|| entry.path().to_owned()));
        is_read
    });
    for entry in entries {
        let entry = entry.map_err(|error| invalid!("can't list it: {error}"))?;
        files.extend(entry.file_type().is_file().then(|| entry.into_path()));
    }
    let log_within = skipped.iter().find(|path| TABLE_LOGS.iter().any(|log| path.ends_with(log)));
    if let Some(log) = log_within.cloned().or_else(|| logs.find(|log| log.is_dir())) {
        return Err(invalid!(
            "{} is the log of a Delta Lake or Hudi table, whose files hold deleted and rewritten \
             rows too; export the table to plain Parquet, or name the files that are current",
            printable(&log)
        ));
    }
    if let [first, others @ ..] = &skipped[..] {
        let more = match others.len() {
            0 => String::new(),
            count => format!(" and {count} more"),
        };
        note(format!(
            "{}{more}: skipped; in a folder, only plain files whose names don't begin with `.` or \
             `_` are read",
            printable(first)
        ));
    }
    if files.is_empty() {
        return Err(invalid!("the folder has no files to load"));
    }
    Ok(files)
}

/// A folder named `key=value`.
#[derive(Clone)]
pub struct Partition {
    /// The folder's name.
    pub name: String,
    pub key: String,
    pub value: Option<String>,
}

/// The partitions that the path of a file names.
pub fn partitions_of(file: &Path) -> Vec<Partition> {
    let mut folders = Vec::new();
    for component in file.parent().into_iter().flat_map(Path::components) {
        match component {
            Component::Normal(name) => folders.push(name),
            Component::ParentDir => _ = folders.pop(),
            _ => {}
        }
    }
    // What doesn't decode stays as it is written.
    let decoded = |text| percent_decode_str(text).decode_utf8().unwrap_or(text.into()).into_owned();
    let partitions = folders.into_iter().filter_map(|name| {
        let name = name.to_str()?;
        let (key, value) = name.split_once('=').filter(|(key, _)| !key.is_empty())?;
        let value = (value != HIVE_NULL).then(|| decoded(value));
        Some(Partition { name: name.to_owned(), key: decoded(key), value })
    });
    partitions.collect()
}
