//! The *floor* of a log: the version before which entries may be gone.
//!
//! Commits are create-if-absent, so a deleted entry opens two races. A writer that stalled could
//! create it again, and a reader that paused could take its absence for the end of the log. So the
//! floor is raised in the store some time before anything below it is deleted. A writer looks at it
//! after every put. A reader that has looked lately needn't: nothing new can have gone since.

use std::time::{Duration, Instant, SystemTime};

use quadrat_core::Result;

use crate::GRACE;
use crate::log::Log;

/// How long a look at the floor holds.
const TRUSTED_FOR: Duration = GRACE;
/// How long a floor has been in the store before the entries below it go.
pub const DELETE_AFTER: Duration = GRACE.saturating_mul(2);

#[derive(Default)]
pub struct Floor {
    version: u64,
    /// When the latest look began, by two clocks, since one may stand still while a machine sleeps.
    looked: Option<(Instant, SystemTime)>,
}

impl Log {
    /// As it was last seen.
    pub fn floor(&self) -> u64 {
        self.floor.lock().version
    }

    /// The floors that the store has marks of, ascending.
    pub async fn read_floors(&self) -> Result<Vec<u64>> {
        let began = (Instant::now(), SystemTime::now());
        let marks = self.objects.versions(self.folder.floors(), 0).await?;
        self.raise_known_floor(marks.last().copied().unwrap_or(0));
        self.floor.lock().looked = Some(began);
        Ok(marks)
    }

    /// Runs `read`, and makes sure that the floor is then known well enough to judge its outcome.
    pub(crate) async fn with_floor<T>(&self, read: impl Future<Output = T>) -> Result<T> {
        // Mostly the look goes beside the read, and so adds no round trip.
        let (outcome, looked) = tokio::join!(read, self.look_unless_within(TRUSTED_FOR / 2));
        looked?;
        self.look_unless_within(TRUSTED_FOR).await.map(|()| outcome)
    }

    async fn look_unless_within(&self, span: Duration) -> Result<()> {
        let is_recent = |(steady, wall): (Instant, SystemTime)| {
            steady.elapsed() < span && wall.elapsed().is_ok_and(|elapsed| elapsed < span)
        };
        let looked = self.floor.lock().looked;
        if looked.is_some_and(is_recent) { Ok(()) } else { self.read_floors().await.map(drop) }
    }

    /// Snapshots below the floor are dropped, since they may come from entries that were made again.
    pub(crate) fn raise_known_floor(&self, version: u64) {
        let mut floor = self.floor.lock();
        if version > floor.version {
            floor.version = version;
            drop(floor);
            self.forget_snapshots_below(version);
        }
    }
}
