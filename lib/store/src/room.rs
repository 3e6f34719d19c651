//! Whether the store has room, and how a full one can still be freed.
//!
//! Removing rows takes a commit, and a commit takes room. So a folder keeps a *reserve*: a file that
//! such a commit may delete. No load begins until the reserve is back.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use quadrat_core::{Error, Result};
use xxhash_rust::xxh3::xxh3_64;

use crate::{Store, blocking};

const RESERVE: &str = "reserve";
const RESERVE_BYTES: u64 = 1 << 20;
/// S3 says that it is full only by refusing a write.
const REFUSAL_COUNTS_FOR: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct Room {
    folder: Option<PathBuf>,
    last_refusal: Mutex<Option<Instant>>,
}

impl Room {
    pub fn of(folder: Option<PathBuf>) -> Self {
        Self { folder, ..Self::default() }
    }

    pub fn note_refusal(&self) {
        *self.last_refusal.lock() = Some(Instant::now());
    }

    /// Whether there was one to spend.
    pub fn spend_reserve(&self) -> bool {
        self.folder.as_ref().is_some_and(|folder| fs::remove_file(folder.join(RESERVE)).is_ok())
    }
}

impl Store {
    /// Whether a load would be refused for lack of room. It asks nothing of S3.
    pub fn is_full(&self) -> bool {
        let Room { folder, last_refusal } = &*self.objects.room;
        match folder {
            Some(folder) => {
                let lacking = if folder.join(RESERVE).exists() { 0 } else { RESERVE_BYTES };
                free_bytes(folder).is_some_and(|free| free < RESERVE_BYTES + lacking)
            }
            None => last_refusal.lock().is_some_and(|at| at.elapsed() < REFUSAL_COUNTS_FOR),
        }
    }

    pub fn no_room(&self) -> Error {
        Error::Exhausted(format!(
            "the store `{}` is full; free space with `quadrat drop` or `quadrat expire`, or give it more",
            self.objects.url
        ))
    }

    /// Fails unless a folder has its reserve, and room beside it.
    pub(crate) async fn keep_reserve(&self) -> Result<()> {
        let Some(folder) = &self.objects.room.folder else { return Ok(()) };
        let path = folder.join(RESERVE);
        if self.is_full() {
            return Err(self.no_room());
        } else if path.exists() {
            return Ok(());
        }
        blocking(move || {
            // Zeros would take no room on a file system that compresses.
            let mut noise = Vec::with_capacity(RESERVE_BYTES as usize);
            for at in 0..RESERVE_BYTES / 8 {
                noise.extend_from_slice(&xxh3_64(&at.to_le_bytes()).to_le_bytes());
            }
            if fs::write(&path, noise).is_err() {
                // Whatever is wrong, the load will meet it too, and name it.
                _ = fs::remove_file(&path);
            }
            Ok(())
        })
        .await
    }
}

#[cfg(unix)]
fn free_bytes(folder: &Path) -> Option<u64> {
    let disk = rustix::fs::statvfs(folder).ok().filter(|disk| disk.f_blocks > 0)?;
    Some(disk.f_bavail.saturating_mul(disk.f_frsize))
}

#[cfg(not(unix))]
fn free_bytes(_: &Path) -> Option<u64> {
    None
}
