//! The names in a cache folder, and finding what has outlived its stored file.
//!
//! That includes the folders of other shard counts, which no server may be using: an erased row
//! must not stay there.

use std::collections::HashSet;
use std::fs::{self, DirEntry};
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::Duration;

use quadrat_core::{Error, Result};
use quadrat_store::DataFile;
use uuid::Uuid;
use uuid::fmt::Hyphenated;

const FOLDER_PREFIX: &str = "slots-";
const SEGMENT_SUFFIX: &str = ".segment";
/// A temporary file that nothing has written to for so long was left by a crash.
const ABANDONED_AFTER: Duration = Duration::from_secs(3600);

pub fn folder(cache: &Path, slots: &Range<u32>) -> PathBuf {
    cache.join(format!("{FOLDER_PREFIX}{}-{}", slots.start, slots.end))
}

pub fn segment_name(table: Uuid, file: &DataFile) -> String {
    format!("{table}-{}{SEGMENT_SUFFIX}", file.name)
}

/// The table and the stored file that a segment, or a temporary file of one, is built from.
pub fn origin(cached: &DirEntry) -> Option<(Uuid, String)> {
    let name = cached.file_name().into_string().ok()?;
    let (file, _) = name.get(Hyphenated::LENGTH + 1..)?.split_once(SEGMENT_SUFFIX)?;
    Some((name.get(..Hyphenated::LENGTH)?.parse().unwrap_or_default(), file.to_owned()))
}

/// The files of every range of slots.
pub fn files(cache: &Path) -> Result<Vec<DirEntry>> {
    let list = |folder: &Path| {
        let entries = fs::read_dir(folder).and_then(Iterator::collect::<io::Result<Vec<_>>>);
        unless_gone(entries, "list", folder)
    };
    let mut files = Vec::new();
    for folder in list(cache)? {
        if folder.file_name().to_string_lossy().starts_with(FOLDER_PREFIX) {
            files.extend(list(&folder.path())?);
        }
    }
    Ok(files)
}

pub fn delete_orphans(files: Vec<DirEntry>, stored: &HashSet<String>) -> Result<()> {
    let delete = |file: DirEntry| {
        let name = file.file_name().to_string_lossy().into_owned();
        let age = || file.metadata().ok()?.modified().ok()?.elapsed().ok();
        let remove = |path: &Path| unless_gone(fs::remove_file(path), "delete", path);
        if origin(&file).is_some_and(|(_, origin)| !stored.contains(&origin)) {
            // A build may have just renamed its temporary file to the segment.
            let segment = name.split_inclusive(SEGMENT_SUFFIX).next().unwrap_or(&name);
            remove(&file.path())?;
            remove(&file.path().with_file_name(segment))?;
        } else if !name.ends_with(SEGMENT_SUFFIX) && age() > Some(ABANDONED_AFTER) {
            remove(&file.path())?;
        }
        Ok(())
    };
    // Try them all before reporting the first error.
    Vec::from_iter(files.into_iter().map(delete)).into_iter().collect()
}

fn unless_gone<T: Default>(outcome: io::Result<T>, verb: &str, path: &Path) -> Result<T> {
    outcome.or_else(|error| match error.kind() {
        ErrorKind::NotFound | ErrorKind::NotADirectory => Ok(T::default()),
        _ => Err(Error::from(error).context(format_args!("can't {verb} `{}`", path.display()))),
    })
}
