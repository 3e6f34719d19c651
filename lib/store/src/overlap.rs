//! Which loads may have the same rows as a file.
//!
//! Only a client has a file's bytes, so it compares them with the loads that are found here. What
//! has been committed since then is checked again, without the bytes, at the commit.

use std::collections::HashSet;

use quadrat_core::{Error, Result, invalid, shown};

use crate::{Load, SourceFile, Table};

/// Of a file's name, and of its folders together.
const MAX_NAME_BYTES: usize = 4096;
const MAX_HASH_BYTES: usize = 256;

impl SourceFile {
    pub fn check(&self) -> Result<()> {
        let name_bytes = self.name.len().max(self.folders.as_ref().map_or(0, String::len));
        let hash_bytes = self.hash.len().max(self.opening.len()).max(self.options.len());
        if name_bytes > MAX_NAME_BYTES || hash_bytes > MAX_HASH_BYTES || self.start > self.end {
            return Err(invalid!(
                "a source's file may have {MAX_NAME_BYTES} bytes in its name or folders and \
                 {MAX_HASH_BYTES} in each hash, and can't start after its end"
            ));
        }
        Ok(())
    }

    /// Without their bytes, files of two lengths are taken for one that has grown if they open
    /// alike and either share a name or go on from the same place.
    fn may_overlap(&self, other: &Self) -> bool {
        if self.folders.is_some() && other.folders.is_some() && self.folders != other.folders {
            return false;
        }
        if self.end == other.end {
            return self.hash == other.hash;
        }
        let is_namesake = self.name == other.name && !self.name.is_empty();
        (is_namesake || self.start > 0 && self.start == other.start)
            && (self.opening.starts_with(&other.opening)
                || other.opening.starts_with(&self.opening))
    }
}

impl Load {
    /// Whether this load is not meant to repeat rows, and may repeat those of `other`.
    pub fn may_repeat(&self, other: &Self) -> bool {
        let overlaps = |file: &SourceFile| other.files.iter().any(|it| file.may_overlap(it));
        self.compared_version.is_some() && other.matters() && self.files.iter().any(overlaps)
    }

    /// A load without rows can't be doubled, but it may still link two parts of a growing file.
    fn matters(&self) -> bool {
        self.rows > 0 || self.files.iter().any(|file| file.start > 0)
    }
}

impl Table {
    /// The loads with a file that may have grown into one with any of these `openings`, each with
    /// only those files. A load that describes no file is found by one of the `digests` instead.
    pub fn similar_loads(&self, openings: &[String], digests: &[String]) -> Result<Vec<Load>> {
        if openings.iter().any(|opening| opening.len() > MAX_HASH_BYTES) {
            return Err(invalid!("an opening may have {MAX_HASH_BYTES} bytes"));
        }
        let mut starts = HashSet::new();
        for opening in openings {
            starts.extend((0..=opening.len()).filter_map(|end| opening.get(..end)));
        }
        let digests = HashSet::<_>::from_iter(digests);
        let similar = self.loads.iter().filter(|load| load.matters()).filter_map(|load| {
            let files = load.files.iter().filter(|file| starts.contains(&*file.opening));
            let files: Vec<_> = files.cloned().collect();
            (!files.is_empty() || load.files.is_empty() && digests.contains(&load.digest))
                .then(|| Load { files, ..Load::clone(load) })
        });
        Ok(similar.collect())
    }

    /// Fails if the table has taken the rows of one of these new loads since its client looked.
    pub fn check_not_overtaken(&self, loads: &[Load]) -> Result<()> {
        let earliest = loads.iter().filter_map(|load| load.compared_version).min();
        if earliest.is_none_or(|earliest| earliest >= self.version) {
            return Ok(());
        }
        for other in self.loads.iter().filter(|other| other.version > earliest) {
            let mut unaware = loads.iter().filter(|load| load.compared_version < other.version);
            if let Some(load) = unaware.find(|load| load.may_repeat(other)) {
                return Err(Error::Conflict(format!(
                    "{}: another load brought rows of this file meanwhile, so nothing was loaded; \
                     load again to add what is new. `quadrat unload {} {}` takes that load back, \
                     and a new --load-id adds the rows a second time",
                    shown(&load.name),
                    self.name,
                    other.id.replace(char::is_control, "?")
                )));
            }
        }
        Ok(())
    }
}
