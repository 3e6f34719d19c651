//! Where things are in a store, and reading and writing them with errors that name the place.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::TryStreamExt;
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::{GetOptions, ObjectMeta, ObjectStore, ObjectStoreExt, PutMode};
use quadrat_core::{Error, Result, invalid, shown};

use crate::room::Room;
use crate::s3::{self, Credentials};

/// Well inside every file system's limit on a folder's name.
const MAX_TABLE_NAME_BYTES: usize = 128;
const OUTAGE_PAUSE: Duration = Duration::from_secs(1);

pub const READ_PART_BYTES: u64 = 4 << 20;
pub const IDENTITY: &str = "store.json";
pub const TABLES: &str = "tables";

/// The folder of one table name, in every letter case.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Folder(Path);

impl Folder {
    pub fn of(table: &str) -> Result<Self> {
        if table.len() > MAX_TABLE_NAME_BYTES {
            return Err(invalid!(
                "a table's name may have at most {MAX_TABLE_NAME_BYTES} characters"
            ));
        }
        let allowed = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
        if table.is_empty() || table.starts_with('-') || !table.chars().all(allowed) {
            return Err(invalid!(
                "{} can't name a table; use the letters a to z, digits, `_` and, after the \
                 first character, `-`",
                shown(table)
            ));
        }
        Ok(Self(Path::from(TABLES).join(table.to_ascii_lowercase())))
    }

    /// The table's name, in lower case.
    pub fn name(&self) -> &str {
        self.0.filename().unwrap_or_default()
    }

    pub fn floors(&self) -> Path {
        self.0.clone().join("floor")
    }

    pub fn log(&self) -> Path {
        self.0.clone().join("log")
    }

    pub fn checkpoints(&self) -> Path {
        self.0.clone().join("checkpoints")
    }

    pub fn leases(&self) -> Path {
        self.0.clone().join("leases")
    }

    pub fn data(&self) -> Path {
        self.0.clone().join("data")
    }

    pub fn data_file(&self, name: &str) -> Path {
        self.data().join(name)
    }
}

/// A log entry or a checkpoint. The padding makes names sort as their versions do.
pub fn numbered(folder: Path, version: u64) -> Path {
    folder.join(format!("{version:020}.json"))
}

/// The number in such a name.
pub fn version_of(path: &Path) -> Option<u64> {
    path.filename()?.strip_suffix(".json").filter(|digits| digits.len() == 20)?.parse().ok()
}

/// The version at which a data file's writer began, or `None` for a name that no writer gives.
pub fn start_version(file_name: &str) -> Option<u64> {
    let (digits, _) = file_name.split_once('-')?;
    digits.parse().ok().filter(|_| digits.len() == 20)
}

#[derive(Clone)]
pub struct Objects {
    pub inner: Arc<dyn ObjectStore>,
    /// The store as its user named it.
    pub url: Arc<str>,
    /// Whether reading or creating a whole object waits for S3 to come back, however long it takes.
    pub waits_out_outages: bool,
    pub room: Arc<Room>,
}

pub fn is_folder(url: &str) -> bool {
    !url.contains("://")
}

impl Objects {
    /// The objects in a folder, which must exist, or under an `s3://` URL.
    pub fn at(url: &str, credentials: Credentials) -> Result<Self> {
        const WAY_OUT: &str = "give the path of a folder, or `s3://BUCKET/PREFIX`";
        let inner = match url.split_once("://") {
            Some(("s3", location)) => s3::connect(location, credentials)?,
            Some((scheme, _)) => {
                return Err(invalid!(
                    "there are no `{}://` stores; {WAY_OUT}",
                    scheme.escape_debug()
                ));
            }
            None if url.is_empty() => return Err(invalid!("the store's path is empty; {WAY_OUT}")),
            None => {
                let unusable =
                    |error| invalid!("can't use `{url}` as the store: {}", s3::explain(&error));
                Arc::new(LocalFileSystem::new_with_prefix(url).map_err(unusable)?.with_fsync(true))
            }
        };
        let room = Room::of(is_folder(url).then(|| url.into())).into();
        Ok(Self { inner, url: url.into(), waits_out_outages: false, room })
    }

    pub fn place(&self, path: &Path) -> String {
        format!("{}/{path}", self.url.trim_end_matches('/'))
    }

    /// A full disk is [`Error::Exhausted`]; anything else may pass.
    pub fn failed(&self, verb: &str, path: &Path, error: object_store::Error) -> Error {
        let cause = match s3::causes(&error).find_map(|it| it.downcast_ref::<std::io::Error>()) {
            Some(cause) => std::io::Error::new(cause.kind(), cause.to_string()).into(),
            None if s3::is_full(&error) => Error::Exhausted(s3::explain(&error)),
            None => Error::Unavailable(s3::explain(&error)),
        };
        if matches!(cause, Error::Exhausted(_)) {
            self.room.note_refusal();
        }
        cause.context(format_args!("can't {verb} `{}`", self.place(path)))
    }

    fn found<T>(&self, path: &Path, outcome: object_store::Result<T>) -> Result<Option<T>> {
        match outcome {
            Ok(found) => Ok(Some(found)),
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            Err(error) => Err(self.failed("read", path, error)),
        }
    }

    async fn request<T, F: Future<Output = object_store::Result<T>>>(
        &self,
        send: impl Fn() -> F,
    ) -> object_store::Result<T> {
        loop {
            match send().await {
                Err(error) if self.waits_out_outages && s3::is_outage(&error) => {
                    tracing::warn!("waiting for the store `{}`: {}", self.url, s3::explain(&error));
                }
                outcome => return outcome,
            }
            tokio::time::sleep(OUTAGE_PAUSE).await;
        }
    }

    pub async fn read(&self, path: &Path) -> Result<Option<Bytes>> {
        let read = || async { self.inner.get(path).await?.bytes().await };
        self.found(path, self.request(read).await)
    }

    /// The same, for an object that may be too large for one request's time limit.
    pub async fn read_in_parts(&self, path: &Path) -> Result<Option<Vec<u8>>> {
        let Some(size) = self.size(path).await? else { return Ok(None) };
        let mut bytes = Vec::with_capacity(size as usize);
        for start in (0..size).step_by(READ_PART_BYTES as usize) {
            let part = self.inner.get_range(path, start..size.min(start + READ_PART_BYTES)).await;
            let Some(part) = self.found(path, part)? else { return Ok(None) };
            bytes.extend_from_slice(&part);
        }
        Ok(Some(bytes))
    }

    /// The size of the whole object, and some of its bytes.
    pub async fn read_range(&self, path: &Path, range: Range<u64>) -> Result<(u64, Bytes)> {
        let read = async {
            let options = GetOptions::new().with_range(Some(range));
            let found = self.inner.get_opts(path, options).await?;
            Ok((found.meta.size, found.bytes().await?))
        };
        read.await.map_err(|error| self.failed("read", path, error))
    }

    /// The object's size in bytes, if it exists.
    pub async fn size(&self, path: &Path) -> Result<Option<u64>> {
        self.found(path, self.inner.head(path).await.map(|meta| meta.size))
    }

    /// Writes an object unless it exists.
    pub async fn create(&self, path: &Path, bytes: Bytes) -> Result<()> {
        self.put_if_absent(path, bytes).await.map_err(|error| self.failed("write", path, error))
    }

    async fn put_if_absent(&self, path: &Path, bytes: Bytes) -> object_store::Result<()> {
        let put = || self.inner.put_opts(path, bytes.clone().into(), PutMode::Create.into());
        self.request(put).await.map(drop)
    }

    /// Fails unless the store refuses to create this object again. It must exist, with these
    /// bytes, so that a store which does overwrite it changes nothing.
    pub async fn check_conditional_puts(&self, path: &Path, bytes: Bytes) -> Result<()> {
        match self.put_if_absent(path, bytes).await {
            Err(object_store::Error::AlreadyExists { .. }) => Ok(()),
            Err(error) => Err(self.failed("test a conditional put on", path, error)),
            Ok(_) => Err(Error::Conflict(format!(
                "the server of `{}` ignores conditional puts (`If-None-Match: *`), so commits \
                 would overwrite each other; upgrade it, or use one that has them",
                self.url
            ))),
        }
    }

    /// Deletes an object, if it exists.
    pub async fn delete(&self, path: &Path) -> Result<()> {
        match self.inner.delete(path).await {
            Ok(()) | Err(object_store::Error::NotFound { .. }) => Ok(()),
            Err(error) => Err(self.failed("delete", path, error)),
        }
    }

    /// Deletes an object that nothing needs. If that fails, only space is lost.
    pub async fn discard(&self, path: &Path) {
        if let Err(error) = self.delete(path).await {
            tracing::warn!(%error, "an unused file stays in the store");
        }
    }

    pub async fn list(&self, folder: &Path) -> Result<Vec<ObjectMeta>> {
        let listed = self.inner.list(Some(folder)).try_collect().await;
        listed.map_err(|error| self.failed("list", folder, error))
    }

    /// The versions after `after` that `folder` holds, ascending.
    pub async fn versions(&self, folder: Path, after: u64) -> Result<Vec<u64>> {
        let offset = numbered(folder.clone(), after);
        let listing = self.inner.list_with_offset(Some(&folder), &offset);
        let listed = listing.try_collect::<Vec<_>>().await;
        let listed = listed.map_err(|error| self.failed("list", &folder, error))?;
        let version = |path: &Path| {
            let version = version_of(path)?;
            (version > after && *path == numbered(folder.clone(), version)).then_some(version)
        };
        let mut versions: Vec<u64> = listed.iter().filter_map(|o| version(&o.location)).collect();
        versions.sort_unstable();
        Ok(versions)
    }
}

/// Starts work that takes a while, off tokio's threads and off the pool that queries wait for.
pub fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> impl Future<Output = Result<T>> {
    let started = tokio::task::spawn_blocking(work);
    let fault = |error| Error::Internal(format!("a task met a fault: {error}"));
    async move { started.await.map_err(fault)? }
}
