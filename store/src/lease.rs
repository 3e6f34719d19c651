//! How long-running work tells clean-up, on any server, what it still needs.
//!
//! Clean-up leaves alone whatever happened in the last [`GRACE`], so quick work says nothing.
//! Work that goes on writes an empty file, and renews it until it ends. If its server dies, the
//! lease lapses.

use std::time::Duration;

use futures::TryStreamExt;
use object_store::path::Path;
use object_store::{ObjectMeta, ObjectStoreExt, PutPayload};
use quadrat_core::Result;
use tokio::sync::oneshot;
use uuid::Uuid;

use crate::log::micros_ago;
use crate::objects::{Folder, start_version};
use crate::{Store, Table};

/// By this time after it began, work has ended or has its lease in the store.
pub const GRACE: Duration = Duration::from_secs(5);
const WRITE_AFTER: Duration = Duration::from_secs(1);
const RENEW_EVERY: Duration = Duration::from_secs(5);
const LAPSE_AFTER: Duration = Duration::from_secs(60);

const READING: &str = "reading";
const WRITING: &str = "writing";

/// Ends when it is dropped.
#[must_use]
pub struct Lease {
    _held: Option<oneshot::Sender<()>>,
}

/// The leases on one table name.
#[derive(Default)]
pub(crate) struct Leases {
    /// The versions being read.
    pub reading: Vec<u64>,
    /// The versions at which the writers began.
    pub writing: Vec<u64>,
    pub lapsed: Vec<Path>,
}

impl Store {
    /// Keeps the files of this version of a table, which must have been the latest just now.
    pub fn lease(&self, table: &Table) -> Lease {
        self.take_lease(&table.name, table.version, READING)
    }

    /// Keeps the fence from passing the files that are begun at `version`, and so their commit.
    pub fn lease_for_writing(&self, name: &str, version: u64) -> Lease {
        self.take_lease(name, version, WRITING)
    }

    /// The versions of a table that leases keep.
    pub async fn versions_being_read(&self, name: &str) -> Result<Vec<u64>> {
        Ok(self.leases(&Folder::of(name)?).await?.reading)
    }

    fn take_lease(&self, name: &str, version: u64, kind: &str) -> Lease {
        let Ok(folder) = Folder::of(name) else { return Lease { _held: None } };
        let (held, mut ended) = oneshot::channel();
        let (objects, kind) = (self.objects.clone(), kind.to_owned());
        tokio::spawn(async move {
            if tokio::time::timeout(WRITE_AFTER, &mut ended).await.is_ok() {
                return;
            }
            let name = format!("{version:020}-{}.{kind}", Uuid::new_v4().simple());
            let path = folder.leases().join(name);
            loop {
                if let Err(error) = objects.inner.put(&path, PutPayload::new()).await {
                    tracing::warn!("{}", objects.failed("write", &path, error));
                }
                if tokio::time::timeout(RENEW_EVERY, &mut ended).await.is_ok() {
                    return objects.discard(&path).await;
                }
            }
        });
        Lease { _held: Some(held) }
    }

    pub(crate) async fn leases(&self, folder: &Folder) -> Result<Leases> {
        let (folder, lapsed_before) = (folder.leases(), micros_ago(LAPSE_AFTER));
        let listed = self.objects.inner.list(Some(&folder)).try_collect::<Vec<_>>().await;
        let mut leases = Leases::default();
        for ObjectMeta { location, last_modified, .. } in
            listed.map_err(|error| self.objects.failed("list", &folder, error))?
        {
            let Some(version) = location.filename().and_then(start_version) else { continue };
            match location.extension() {
                _ if last_modified.timestamp_micros() < lapsed_before => {
                    leases.lapsed.push(location);
                }
                Some(READING) => leases.reading.push(version),
                _ => leases.writing.push(version),
            }
        }
        Ok(leases)
    }
}
