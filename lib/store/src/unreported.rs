//! Deleting new files that no commit will list, so that a load which fills the disk frees it again.

use std::mem::take;

use quadrat_core::Result;

use crate::format::Change;
use crate::objects::Folder;
use crate::table::Snapshot;
use crate::{DataFile, Loaded, Store};

/// Stored files that no commit can list yet. Dropping it deletes them, in the background.
pub struct Unreported {
    store: Store,
    table_name: String,
    files: Vec<DataFile>,
}

impl Store {
    pub fn unreported(&self, table_name: &str) -> Unreported {
        Unreported { store: self.clone(), table_name: table_name.to_owned(), files: Vec::new() }
    }

    /// Commits the changes that list `files`, or deletes the files if `prepare` gives none or fails.
    pub(crate) async fn commit_files(
        &self,
        table_name: &str,
        files: &[DataFile],
        prepare: impl Fn(&Snapshot) -> Result<Vec<Change>>,
    ) -> Result<Loaded> {
        // An entry that lists the files may be in the log even if the commit then fails.
        let mut may_be_listed = false;
        let prepare = |snapshot: &Snapshot| {
            let changes = prepare(snapshot);
            may_be_listed = changes.as_ref().is_ok_and(|changes| !changes.is_empty());
            changes
        };
        let committed = self.log(table_name)?.commit(prepare).await;
        if !may_be_listed {
            self.discard(table_name, files).await;
        }
        Ok(Loaded { version: committed?.version, is_new: may_be_listed })
    }

    /// Deletes files that no commit lists, or ever will.
    pub async fn discard<'a>(
        &self,
        table_name: &str,
        files: impl IntoIterator<Item = &'a DataFile>,
    ) {
        let Ok(folder) = Folder::of(table_name) else { return };
        let paths: Vec<_> = files.into_iter().map(|file| folder.data_file(&file.name)).collect();
        for path in &paths {
            self.objects.discard(path).await;
        }
    }
}

impl Unreported {
    pub fn add(&mut self, file: DataFile) {
        self.files.push(file);
    }

    /// Leaves the files in place. It must come before anything that could commit learns of them.
    pub fn keep(mut self) -> Vec<DataFile> {
        take(&mut self.files)
    }
}

impl Drop for Unreported {
    fn drop(&mut self) {
        if !self.files.is_empty()
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            let (store, name) = (self.store.clone(), take(&mut self.table_name));
            let files = take(&mut self.files);
            runtime.spawn(async move { store.discard(&name, &files).await });
        }
    }
}
