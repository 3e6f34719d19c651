//! Deleting new files that no commit will list, so that a load which fills the disk frees it again.

use object_store::path::Path;
use quadrat_core::Result;

use crate::format::Change;
use crate::objects::{Folder, Objects};
use crate::table::Snapshot;
use crate::{DataFile, Loaded, Store};

/// Stored files that no commit can list yet. Dropping it deletes them, in the background.
pub struct Unreported {
    objects: Objects,
    folder: Folder,
    paths: Vec<Path>,
}

impl Store {
    pub fn unreported(&self, table_name: &str) -> Result<Unreported> {
        let folder = Folder::of(table_name)?;
        Ok(Unreported { objects: self.objects.clone(), folder, paths: Vec::new() })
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
    pub fn add(&mut self, file: &DataFile) {
        self.paths.push(self.folder.data_file(&file.name));
    }

    /// Leaves the files in place. It must come before anything that could commit learns of them.
    pub fn keep(mut self) {
        self.paths.clear();
    }
}

impl Drop for Unreported {
    fn drop(&mut self) {
        if !self.paths.is_empty()
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            let (objects, paths) = (self.objects.clone(), std::mem::take(&mut self.paths));
            runtime.spawn(async move {
                for path in &paths {
                    objects.discard(path).await;
                }
            });
        }
    }
}
