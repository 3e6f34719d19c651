//! What only a store in a folder has: permissions, and a lock that shows whether another process
//! has it open.

use std::fs::{DirBuilder, File};
use std::io;
use std::path::{Path, PathBuf};

use crate::objects::{IDENTITY, TABLES};

/// Makes a folder, and those above it, that only this user may enter. One that exists stays as it
/// is, so a folder can still be shared on purpose.
pub fn create_private_folder(path: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)
}

pub struct LocalFolder {
    pub root: PathBuf,
    /// Every process that has the store open shares a lock on its id. `None` on a file system
    /// without locks.
    locked: Option<File>,
}

/// While this lives, no other process has the store open, and any that tries waits.
pub struct SoleUse<'a>(&'a File);

impl LocalFolder {
    /// The rows are all in `tables`, so they are private even in a folder that the user made.
    pub fn create(root: &Path) -> io::Result<()> {
        create_private_folder(&root.join(TABLES))
    }

    /// Waits while another process has the sole use of it.
    pub fn open(root: PathBuf) -> Self {
        let locked = File::open(root.join(IDENTITY)).ok().filter(|id| id.lock_shared().is_ok());
        Self { root, locked }
    }

    /// `None` if another process has it open, or may have.
    pub fn sole_use(&self) -> Option<SoleUse<'_>> {
        // Dropping it shares the lock again, whether or not the attempt succeeds.
        let sole_use = SoleUse(self.locked.as_ref()?);
        (sole_use.0.unlock().is_ok() && sole_use.0.try_lock().is_ok()).then_some(sole_use)
    }
}

impl Drop for SoleUse<'_> {
    fn drop(&mut self) {
        _ = self.0.unlock().and_then(|()| self.0.lock_shared());
    }
}
