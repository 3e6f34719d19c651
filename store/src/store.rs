//! Opening a store, and reading its tables and files.

use std::sync::Arc;

use dashmap::DashMap;
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::{ObjectStore, ObjectStoreExt};
use quadrat_core::{Error, Result, did_you_mean, invalid};
use tokio::io::{AsyncWrite, AsyncWriteExt};
use uuid::Uuid;
use xxhash_rust::xxh3::Xxh3Default;

use crate::format::{Change, Identity, damaged, hex, seal, unseal};
use crate::log::Log;
use crate::objects::{Folder, IDENTITY, Objects, TABLES};
use crate::table::Snapshot;
use crate::writer::Tags;
use crate::{DataFile, FileWriter, NewFile, Table};

const DOWNLOAD_PART_BYTES: u64 = 4 << 20;

/// A store. Clones share one cache of its logs.
#[derive(Clone)]
pub struct Store {
    pub(crate) objects: Objects,
    /// Where it is, if it is a folder.
    pub(crate) local_folder: Option<Arc<std::path::Path>>,
    id: Arc<str>,
    logs: Arc<DashMap<Folder, Arc<Log>>>,
}

impl Store {
    /// Opens the store in a folder, and makes both if need be.
    pub async fn open(url: &str) -> Result<Self> {
        if let Some((scheme, _)) = url.split_once("://") {
            return Err(invalid!(
                "this release has no `{}://` stores; give the path of a folder",
                scheme.escape_debug()
            ));
        }
        if url.is_empty() {
            return Err(invalid!("the store's path is empty; give the path of a folder"));
        }
        let unusable = |error: Error| error.context(format_args!("can't use `{url}` as the store"));
        let made = tokio::fs::create_dir_all(url).await;
        made.map_err(|error| unusable(error.into()))?;
        let folder = LocalFileSystem::new_with_prefix(url)
            .map_err(|error| unusable(Error::Unavailable(error.to_string())))?;
        let store = Self::on(Arc::new(folder.with_fsync(true)), url).await?;
        Ok(Self { local_folder: Some(std::path::Path::new(url).into()), ..store })
    }

    pub(crate) async fn on(inner: Arc<dyn ObjectStore>, url: &str) -> Result<Self> {
        let objects = Objects { inner, url: url.into() };
        let path = Path::from(IDENTITY);
        let bytes = match objects.read(&path).await? {
            Some(bytes) => bytes,
            None => {
                let minted = bytes::Bytes::from(seal(&Identity { id: Uuid::new_v4() })?);
                match objects.create(&path, minted.clone()).await {
                    Ok(()) => minted,
                    // Servers that start together all take the winner's id.
                    Err(error) => objects.read(&path).await?.ok_or(error)?,
                }
            }
        };
        let Identity { id } = unseal(&bytes, &objects.place(&path))?;
        Ok(Self { objects, local_folder: None, id: id.to_string().into(), logs: Arc::default() })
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

    /// Each table as it was last read, without a look at the store.
    pub fn tables_last_seen(&self) -> Vec<Arc<Table>> {
        self.logs.iter().filter_map(|log| log.cached(u64::MAX)?.table.clone()).collect()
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
        FileWriter::new(self.objects.clone(), file, &schema, Tags::Few)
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
        let copied = async {
            let size = self.objects.size(&path).await?.ok_or_else(|| damaged("it is missing"))?;
            if size != file.bytes {
                return Err(damaged(&format!("it has {size} bytes, not {}", file.bytes)));
            }
            let mut checksum = Box::new(Xxh3Default::new());
            for start in (0..size).step_by(DOWNLOAD_PART_BYTES as usize) {
                let range = start..size.min(start + DOWNLOAD_PART_BYTES);
                let part = self.objects.inner.get_range(&path, range).await;
                let part = part.map_err(|error| self.objects.failed("read", &path, error))?;
                checksum.update(&part);
                to.write_all(&part).await.map_err(|error| unwritable(place, error))?;
            }
            to.flush().await.map_err(|error| unwritable(place, error))?;
            if hex(checksum.digest()) != file.checksum {
                return Err(damaged("it fails its checksum"));
            }
            Ok(())
        };
        let Err(error) = copied.await else { return Ok(()) };
        let lists_it = |table: Arc<Table>| table.files.iter().any(|it| it.name == file.name);
        if self.objects.size(&path).await?.is_none()
            && !self.latest(table_name).await?.is_some_and(lists_it)
        {
            return Err(Error::Unavailable(format!(
                "a clean-up of `{table_name}` deleted a file that it no longer has; try again"
            )));
        }
        Err(error)
    }

    pub(crate) async fn snapshot(&self, name: &str) -> Result<Arc<Snapshot>> {
        let folder = Folder::of(name)?;
        // Names that were only ever asked about must not fill the cache.
        if !self.logs.contains_key(&folder)
            && self.objects.versions(folder.log(), 0).await?.is_empty()
            && self.objects.versions(folder.checkpoints(), 0).await?.is_empty()
        {
            return Ok(Arc::default());
        }
        self.log(name)?.latest().await
    }

    pub(crate) fn log(&self, name: &str) -> Result<Arc<Log>> {
        let folder = Folder::of(name)?;
        let new = || Arc::new(Log::new(self.objects.clone(), folder.clone()));
        Ok(self.logs.entry(folder.clone()).or_insert_with(new).clone())
    }
}

fn unwritable(place: &std::path::Path, error: std::io::Error) -> Error {
    Error::from(error).context(format_args!("can't write `{}`", place.display()))
}
