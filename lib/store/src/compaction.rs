//! Which files are worth merging, and the commit that swaps them for what they became.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt};
use quadrat_core::{Error, Result};

use crate::format::Change;
use crate::objects::start_version;
use crate::table::Snapshot;
use crate::writer::{FULL_BYTES, FULL_ROWS, bytes_to_index};
use crate::{DataFile, Store, Table};

/// How far back the commit of a file is looked for.
const RECENT_COMMITS: u64 = 256;

/// How readily files are merged.
#[derive(Clone, Copy)]
pub struct Eagerness {
    /// The fewest files that are merged, unless they would fill half of one.
    pub min_files: usize,
    /// The fewest rows that are worth it.
    pub min_rows: u64,
    /// How many rows the largest may have for each row of the others. This bounds how often a row
    /// is rewritten as its table grows.
    pub max_ratio: f64,
}

impl Eagerness {
    /// Whatever fits in one file.
    pub const ALL: Self = Self { min_files: 2, min_rows: 0, max_ratio: f64::INFINITY };

    /// Groups of files with the same slots, each of which should become one file of `store`.
    pub fn groups<'a>(
        self,
        store: &Store,
        files: impl IntoIterator<Item = &'a Arc<DataFile>>,
    ) -> Vec<Vec<Arc<DataFile>>> {
        let mut by_slots = BTreeMap::<_, Vec<_>>::new();
        for file in files {
            by_slots.entry((file.slots.start, file.slots.end)).or_default().push(file.clone());
        }
        let mut groups = Vec::new();
        let full_rows =
            FULL_ROWS.min((store.max_index_bytes / bytes_to_index(1, size_of::<i64>())) as u64);
        for mut files in by_slots.into_values() {
            files.sort_by_key(|file| file.rows);
            while let Some(count) = self.most_worth_merging(&files, full_rows) {
                groups.push(files.drain(..count).collect());
            }
        }
        groups
    }

    /// How many of the first of `ascending` to merge.
    fn most_worth_merging(self, ascending: &[Arc<DataFile>], full_rows: u64) -> Option<usize> {
        let (mut rows, mut bytes, mut most) = (0, 0, None);
        for (count, file) in (1..).zip(ascending) {
            let is_in_proportion = file.rows as f64 <= self.max_ratio * rows as f64;
            (rows, bytes) = (rows + file.rows, bytes + file.bytes);
            if rows > full_rows || bytes > FULL_BYTES as u64 {
                break;
            }
            let are_enough = count >= self.min_files || (count > 1 && rows >= full_rows / 2);
            if are_enough && rows >= self.min_rows && is_in_proportion {
                most = Some(count);
            }
        }
        most
    }
}

impl Store {
    /// Swaps files of `table` for `outputs`, which hold the same rows. False, with `outputs`
    /// deleted, if another commit has removed an input or fenced them out.
    pub async fn commit_merged(
        &self,
        table: &Table,
        inputs: &[Arc<DataFile>],
        outputs: &[DataFile],
    ) -> Result<bool> {
        if rows_by_tag(inputs.iter().map(|file| &**file)) != rows_by_tag(outputs) {
            self.discard(&table.name, outputs).await;
            return Err(Error::Internal("merged files have other rows than their inputs".into()));
        }
        let names: HashSet<_> = inputs.iter().map(|file| &file.name).collect();
        let prepare = |snapshot: &Snapshot| {
            let Some(now) = &snapshot.table else { return Ok(Vec::new()) };
            let listed = Vec::from_iter(now.files.iter().filter(|file| names.contains(&file.name)));
            if snapshot.fence > table.version || listed.len() != inputs.len() {
                return Ok(Vec::new());
            }
            let mut outputs = outputs.iter().cloned().map(Arc::new).collect();
            // An input's entry changes only when one of its loads is forgotten.
            if !listed.iter().all(|file| inputs.contains(file)) {
                outputs = now.without_forgotten_tags(outputs);
            }
            Ok(vec![
                Change::RemoveFiles(inputs.iter().map(|file| file.name.clone()).collect()),
                Change::AddFiles(outputs),
            ])
        };
        Ok(self.commit_files(&table.name, outputs, prepare).await?.is_new)
    }

    /// The names of the files that a recent commit swapped for this one alone. It holds no rows but
    /// theirs, so if it has as many, it has the same.
    pub async fn replaced_by(&self, table: &Table, file: &DataFile) -> Result<Vec<String>> {
        let since = table.version.saturating_sub(start_version(&file.name).unwrap_or(0));
        let log = self.log(&table.name)?;
        let mut commits = log.back_from(table.version).take(since.min(RECENT_COMMITS) as usize);
        while let Some(commit) = commits.try_next().await? {
            if let [Change::RemoveFiles(names), Change::AddFiles(added)] = &commit.changes[..]
                && matches!(&added[..], [only] if only.name == file.name)
            {
                return Ok(names.clone());
            }
        }
        Ok(Vec::new())
    }
}

/// How many rows each load has in these files.
pub fn rows_by_tag<'a>(files: impl IntoIterator<Item = &'a DataFile>) -> HashMap<u64, u64> {
    let mut rows = HashMap::new();
    for part in files.into_iter().flat_map(|file| &file.loads) {
        *rows.entry(part.tag).or_default() += part.rows;
    }
    rows
}
