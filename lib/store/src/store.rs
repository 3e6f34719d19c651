//! Opening a store, and reading its tables and files.

use std::sync::Arc;

use bytes::Bytes;
use dashmap::DashMap;
use futures::{StreamExt, TryStreamExt, stream};
use object_store::path::Path;
use quadrat_core::{Error, Result, did_you_mean};
use tokio::io::{AsyncWrite, AsyncWriteExt};
use uuid::Uuid;
use xxhash_rust::xxh3::Xxh3Default;

use crate::folder::LocalFolder;
use crate::format::{Change, Identity, damaged, hex, seal, unseal};
use crate::log::Log;
use crate::news::News;
use crate::objects::{Folder, IDENTITY, Objects, READ_PART_BYTES, TABLES, blocking, is_folder};
use crate::table::Snapshot;
use crate::writer::Tags;
use crate::{Credentials, DataFile, FileWriter, NewFile, Table};

/// One connection to S3 is slower than a disk.
const CONCURRENT_PARTS: usize = 4;

/// A store. Clones share one cache of its logs.
#[derive(Clone)]
pub struct Store {
    pub(crate) objects: Objects,
    /// Where it is, if it is a folder.
    pub(crate) local_folder: Option<Arc<LocalFolder>>,
    id: Arc<str>,
    pub(crate) logs: Arc<DashMap<Folder, Arc<Log>>>,
    pub(crate) news: Arc<News>,
    /// A file ends before it would take more memory than this to index.
    pub(crate) max_index_bytes: usize,
}

impl Store {
    /// As [`Self::open_with`], where only the keys in the environment may reach S3.
    pub async fn open(url: &str) -> Result<Self> {
        Self::open_with(url, Credentials::Keys).await
    }

    /// Opens the store in a folder or under an `s3://` URL, and makes it if need be.
    pub async fn open_with(url: &str, credentials: Credentials) -> Result<Self> {
        if !is_folder(url) {
            // Servers and their store may start in any order.
            let objects = Objects::at(url, credentials)?;
            let waiting = Objects { waits_out_outages: true, ..objects.clone() };
            let (store, identity) = Self::identified(waiting.clone()).await?;
            waiting.check_conditional_puts(&IDENTITY.into(), identity).await?;
            return Ok(Self { objects, ..store });
        }
        LocalFolder::create(url.as_ref()).map_err(|error| {
            Error::from(error).context(format_args!("can't use `{url}` as the store"))
        })?;
        let (store, _) = Self::identified(Objects::at(url, credentials)?).await?;
        let root = url.into();
        let folder = blocking(move || Ok(LocalFolder::open(root))).await?;
        Ok(Self { local_folder: Some(folder.into()), ..store })
    }

    /// Also gives the record that holds the id.
    pub(crate) async fn identified(objects: Objects) -> Result<(Self, Bytes)> {
        let path = Path::from(IDENTITY);
        let bytes = match objects.read(&path).await? {
            Some(bytes) => bytes,
            None => {
                let minted = Bytes::from(seal(&Identity { id: Uuid::new_v4() }, &[])?);
                match objects.create(&path, minted.clone()).await {
                    Ok(()) => minted,
                    // Servers that start together all take the winner's id.
                    Err(error) => objects.read(&path).await?.ok_or(error)?,
                }
            }
        };
        let Identity { id } = unseal(&bytes, &objects.place(&path))?;
        Ok((Self::with_id(objects, &id.to_string()), bytes))
    }

    pub(crate) fn with_id(objects: Objects, id: &str) -> Self {
        let (logs, news, max_index_bytes) = (Arc::default(), Arc::default(), usize::MAX);
        Self { objects, local_folder: None, id: id.into(), logs, news, max_index_bytes }
    }

    /// The same store, which writes no file that takes more than `bytes` of memory to index.
    pub fn for_indexing_within(self, bytes: usize) -> Self {
        Self { max_index_bytes: bytes, ..self }
    }

    /// Fails if the store can't be reached. It is the cheapest request there is.
    pub async fn ping(&self) -> Result<()> {
        self.objects.size(&IDENTITY.into()).await.map(drop)
    }

    /// Tells this store from any other.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The tables, in order of name. One whose log is unreadable is among them: opening it gives
    /// the error, and the others stay usable.
    pub async fn table_names(&self) -> Result<Vec<String>> {
        let mut names = Vec::new();
        for name in self.folder_names().await? {
            match self.latest(&name).await {
                Ok(table) => names.extend(table.map(|table| table.name.clone())),
                Err(_) => names.push(name),
            }
        }
        names.sort_by_cached_key(|name| name.to_ascii_lowercase());
        Ok(names)
    }

    /// Every name that has had a table or a load, dropped or not.
    pub async fn folder_names(&self) -> Result<Vec<String>> {
        let root = Path::from(TABLES);
        let listed = self.objects.inner.list_with_delimiter(Some(&root)).await;
        let listed = listed.map_err(|error| self.objects.failed("list", &root, error))?;
        let names = listed.common_prefixes.iter().filter_map(|folder| folder.filename());
        Ok(names.filter(|name| Folder::of(name).is_ok()).map(str::to_owned).collect())
    }

    /// The table with every commit acknowledged so far, by any server, if it exists.
    pub async fn latest(&self, name: &str) -> Result<Option<Arc<Table>>> {
        Ok(self.snapshot(name).await?.table.clone())
    }

    /// The latest version of this name's log, whether or not it has a table.
    pub async fn version(&self, name: &str) -> Result<u64> {
        Ok(self.snapshot(name).await?.version)
    }

    /// Each table as it was last read, without a look at the store.
    pub fn tables_last_seen(&self) -> Vec<Arc<Table>> {
        self.logs.iter().filter_map(|log| log.cached(u64::MAX)?.table.clone()).collect()
    }

    /// The same, for one table.
    pub fn last_seen(&self, name: &str) -> Option<Arc<Table>> {
        self.logs.get(&Folder::of(name).ok()?)?.cached(u64::MAX)?.table.clone()
    }

    /// As [`Self::latest`], but a missing table is an error.
    pub async fn table(&self, name: &str) -> Result<Arc<Table>> {
        if let Some(table) = self.latest(name).await? {
            return Ok(table);
        }
        let names = self.table_names().await?;
        let hint = did_you_mean(name, names.iter().map(String::as_str));
        Err(Error::NotFound(format!("no table `{name}`{hint}")))
    }

    /// The table as it was at `version`.
    pub async fn at(&self, name: &str, version: u64) -> Result<Arc<Table>> {
        let snapshot = self.log(name)?.at(version).await?;
        snapshot.and_then(|found| found.table.clone()).ok_or_else(|| {
            let url = &self.objects.url;
            Error::NotFound(format!("the store `{url}` has no table `{name}` at version {version}"))
        })
    }

    /// Drops a table, and gives it as it last was: the next version dropped it. Its files wait
    /// for a clean-up, since queries may be reading them.
    pub async fn drop_table(&self, name: &str) -> Result<Arc<Table>> {
        let mut dropped = self.table(name).await?;
        let prepare = |snapshot: &Snapshot| {
            let gone = || Error::NotFound(format!("no table `{name}`"));
            dropped = snapshot.table.clone().ok_or_else(gone)?;
            Ok(vec![Change::DropTable])
        };
        self.log(name)?.commit(prepare).await?;
        Ok(dropped)
    }

    /// Begins a Parquet file for batches of `schema`, in Quadrat's types.
    pub fn file_writer(
        &self,
        file: NewFile,
        schema: arrow_schema::SchemaRef,
    ) -> Result<FileWriter> {
        FileWriter::new(self, file, &schema, Tags::Few)
    }

    /// Copies a table's file to `to`, checking its size and checksum.
    pub async fn download(
        &self,
        table_name: &str,
        file: &DataFile,
        to: &std::path::Path,
    ) -> Result<()> {
        let mut copy = tokio::fs::File::create(to).await.map_err(|error| unwritable(to, error))?;
        self.copy(table_name, file, &mut copy, to).await
    }

    /// `place` names `to` in errors.
    pub(crate) async fn copy(
        &self,
        table_name: &str,
        file: &DataFile,
        to: &mut (impl AsyncWrite + Unpin),
        place: &std::path::Path,
    ) -> Result<()> {
        let path = Folder::of(table_name)?.data_file(&file.name);
        let damaged = |cause: &str| damaged(&self.objects.place(&path), cause);
        let resized = |size| damaged(&format!("it has {size} bytes, not {}", file.bytes));
        let starts = (0..file.bytes).step_by(READ_PART_BYTES as usize);
        let reads: Vec<_> = starts
            .map(|start| {
                self.objects.read_range(&path, start..file.bytes.min(start + READ_PART_BYTES))
            })
            .collect();
        let mut parts = stream::iter(reads).buffered(CONCURRENT_PARTS);
        let mut checksum = Box::new(Xxh3Default::new());
        let error = loop {
            match parts.try_next().await {
                Ok(Some((size, _))) if size != file.bytes => return Err(resized(size)),
                Ok(Some((_, part))) => {
                    checksum.update(&part);
                    to.write_all(&part).await.map_err(|error| unwritable(place, error))?;
                }
                Ok(None) if hex(checksum.digest()) != file.checksum => {
                    return Err(damaged("it fails its checksum"));
                }
                Ok(None) => return to.flush().await.map_err(|error| unwritable(place, error)),
                Err(error) => break error,
            }
        };
        Err(match self.objects.size(&path).await? {
            Some(size) if size != file.bytes => resized(size),
            Some(_) => error,
            None if self.lists(table_name, file).await? => damaged("it is missing"),
            None => Error::Unavailable(format!(
                "a clean-up of `{table_name}` deleted a file that it no longer has; try again"
            )),
        })
    }

    /// Whether the table has this file now. A damaged log is taken to.
    pub(crate) async fn lists(&self, table_name: &str, file: &DataFile) -> Result<bool> {
        match self.latest(table_name).await {
            Ok(table) => Ok(table.is_some_and(|it| it.files.iter().any(|it| it.name == file.name))),
            Err(Error::Damaged(_)) => Ok(true),
            Err(error) => Err(error),
        }
    }

    pub(crate) async fn snapshot(&self, name: &str) -> Result<Arc<Snapshot>> {
        let folder = Folder::of(name)?;
        // Names that were only ever asked about must not fill the cache.
        if !self.logs.contains_key(&folder)
            && self.objects.versions(folder.checkpoints(), 0).await?.is_empty()
            && self.objects.versions(folder.log(), 0).await?.is_empty()
        {
            return Ok(Arc::default());
        }
        self.log(name)?.latest().await
    }

    pub(crate) fn log(&self, name: &str) -> Result<Arc<Log>> {
        let folder = Folder::of(name)?;
        let new = || Arc::new(Log::new(self.objects.clone(), folder.clone(), self.news.clone()));
        Ok(self.logs.entry(folder.clone()).or_insert_with(new).clone())
    }
}

fn unwritable(place: &std::path::Path, error: std::io::Error) -> Error {
    Error::from(error).context(format_args!("can't write `{}`", place.display()))
}
