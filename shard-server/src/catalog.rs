//! The open segments: one for each stored file that overlaps this server's slots.
//!
//! A segment stays for as long as it is *wanted*: by the latest version, by a query of an earlier
//! one, or by a load or rewrite that may yet commit it.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use dashmap::DashMap;
use futures::{StreamExt, TryStreamExt};
use parking_lot::Mutex;
use quadrat_core::{Error, Result};
use quadrat_store::{DataFile, GRACE, Store, Table};
use tokio::sync::OnceCell;

use crate::build::{Builder, InHand, MAX_BUILDS, Owner, Queue, crashed, is_small};
use crate::cache;
use crate::index::Segment;

pub(crate) struct Catalog {
    store: Store,
    pub builder: Builder,
    /// By the stored file's name.
    entries: DashMap<String, Arc<FileState>>,
}

struct FileState {
    owner: Owner,
    file: Arc<DataFile>,
    segment: OnceCell<Arc<Segment>>,
    /// While a merged file is not yet indexed, scans read the segments of the files that it was
    /// merged from. This is empty if those are gone, and `None` until someone has looked.
    stand_ins: Mutex<Option<Vec<Arc<Segment>>>>,
    committed: AtomicBool,
    wanted: Mutex<Instant>,
}

impl FileState {
    fn new(owner: &Owner, file: &Arc<DataFile>) -> Arc<Self> {
        Arc::new(Self {
            owner: owner.clone(),
            file: file.clone(),
            segment: OnceCell::new(),
            stand_ins: Mutex::default(),
            committed: AtomicBool::new(false),
            wanted: Mutex::new(Instant::now()),
        })
    }

    fn want(&self) {
        *self.wanted.lock() = Instant::now();
        self.committed.store(true, Relaxed);
    }

    /// Open segments that hold exactly this file's rows: its own, or its stand-ins.
    fn open_segments(&self) -> Option<Vec<Arc<Segment>>> {
        let own = self.segment.get().map(|segment| vec![segment.clone()]);
        own.or_else(|| self.stand_ins.lock().clone().filter(|others| !others.is_empty()))
    }
}

impl Catalog {
    pub fn new(store: Store, builder: Builder) -> Arc<Self> {
        Arc::new(Self { store, builder, entries: DashMap::new() })
    }

    pub fn files_of<'a>(&self, table: &'a Table) -> impl Iterator<Item = &'a Arc<DataFile>> {
        let slots = self.builder.slots.clone();
        table.files.iter().filter(move |file| overlap(&file.slots, &slots))
    }

    /// A file's segment, if it is open.
    pub fn indexed(&self, file: &DataFile) -> Option<Arc<Segment>> {
        self.entries.get(&file.name)?.segment.get().cloned()
    }

    /// This server's share of a table, in the same segments as its replicas have.
    pub async fn segments(self: &Arc<Self>, table: &Table) -> Result<Vec<Arc<Segment>>> {
        let each = self.wanted_entries(table).into_iter().map(|it| self.fill(it, Queue::Join));
        futures::stream::iter(Vec::from_iter(each)).buffered(MAX_BUILDS).try_collect().await
    }

    /// The same rows, without waiting to index a large file that another server has merged.
    pub async fn segments_to_scan(self: &Arc<Self>, table: &Table) -> Result<Vec<Arc<Segment>>> {
        let each = self.wanted_entries(table).into_iter().map(|entry| async move {
            self.look_for_stand_ins(table, &entry).await;
            match entry.open_segments() {
                Some(segments) => Ok(segments),
                None => self.fill(entry, Queue::Join).await.map(|segment| vec![segment]),
            }
        });
        futures::stream::iter(Vec::from_iter(each)).buffered(MAX_BUILDS).try_concat().await
    }

    /// Keeps the segments that can stand in for this version's, before they are freed.
    pub async fn keep_stand_ins(&self, table: &Table) {
        for entry in self.wanted_entries(table) {
            self.look_for_stand_ins(table, &entry).await;
        }
    }

    /// Indexes a file of a load.
    pub async fn index_new(
        self: &Arc<Self>,
        owner: &Owner,
        file: &Arc<DataFile>,
        in_hand: Option<InHand>,
    ) -> Result<()> {
        self.fill_from(in_hand, self.entry(owner, file), Queue::Join).await.map(drop)
    }

    /// Indexes a file that a table lists, unless its segment is in the cache folder. If that was
    /// deleted, scans go on with its mapping meanwhile.
    pub async fn index(self: &Arc<Self>, table: &Table, file: &Arc<DataFile>) -> Result<()> {
        let owner = Owner::of(table);
        let entry = self.entry(&owner, file);
        entry.want();
        if !entry.segment.initialized() {
            return self.fill(entry, Queue::Join).await.map(drop);
        }
        let fresh = FileState::new(&owner, file);
        self.fill(fresh.clone(), Queue::Join).await?;
        fresh.want();
        self.entries.insert(file.name.clone(), fresh);
        Ok(())
    }

    /// Indexes files that are to replace others, so that no query waits once they have. They are
    /// deleted from the store if that fails. The caller bounds how many run, since a load must not
    /// queue behind them.
    pub async fn index_ahead(self: &Arc<Self>, table: &Table, files: &[DataFile]) -> Result<()> {
        let owner = Owner::of(table);
        let ours = files.iter().filter(|file| overlap(&file.slots, &self.builder.slots));
        for file in ours.cloned().map(Arc::new) {
            if let Err(error) = self.fill(self.entry(&owner, &file), Queue::Skip).await {
                self.store.discard(&table.name, files).await;
                return Err(error);
            }
        }
        Ok(())
    }

    /// Notes that these files have had their commit, so their segments stay only while wanted.
    pub fn want<'a>(&self, files: impl IntoIterator<Item = &'a DataFile>) {
        for entry in files.into_iter().filter_map(|file| self.entries.get(&file.name)) {
            entry.want();
        }
    }

    fn wanted_entries(&self, table: &Table) -> Vec<Arc<FileState>> {
        let owner = Owner::of(table);
        let entries = self.files_of(table).map(|file| self.entry(&owner, file));
        entries.inspect(|entry| entry.want()).collect()
    }

    fn entry(&self, owner: &Owner, file: &Arc<DataFile>) -> Arc<FileState> {
        if let Some(entry) = self.entries.get(&file.name) {
            return entry.clone();
        }
        self.entries.entry(file.name.clone()).or_insert_with(|| FileState::new(owner, file)).clone()
    }

    async fn fill(self: &Arc<Self>, entry: Arc<FileState>, queue: Queue) -> Result<Arc<Segment>> {
        self.fill_from(None, entry, queue).await
    }

    async fn fill_from(
        self: &Arc<Self>,
        in_hand: Option<InHand>,
        entry: Arc<FileState>,
        queue: Queue,
    ) -> Result<Arc<Segment>> {
        if let Some(segment) = entry.segment.get() {
            return Ok(segment.clone());
        }
        // In a task of its own, so that a query that gives up doesn't waste the build.
        let catalog = self.clone();
        let build = async move {
            let open = || catalog.builder.open_or_build(&entry.owner, &entry.file, queue, in_hand);
            let segment = entry.segment.get_or_try_init(open).await?.clone();
            *entry.stand_ins.lock() = Some(Vec::new());
            Ok(segment)
        };
        tokio::spawn(build).await.map_err(crashed)?
    }

    async fn look_for_stand_ins(&self, table: &Table, entry: &FileState) {
        if entry.segment.initialized() || is_small(&entry.file) || entry.stand_ins.lock().is_some()
        {
            return;
        }
        // Without the log, the file is simply indexed.
        let Ok(names) = self.store.replaced_by(table, &entry.file).await else { return };
        let inputs = names.iter().map(|name| Some(self.entries.get(name)?.clone()));
        let found = inputs.collect::<Option<Vec<_>>>().and_then(|inputs| {
            // If rows were removed, the old segments hold too many to stand in.
            let rows: u64 = inputs.iter().map(|input| input.file.rows).sum();
            let segments: Option<Vec<_>> =
                inputs.iter().map(|input| input.open_segments()).collect();
            segments.filter(|_| rows == entry.file.rows)
        });
        entry.stand_ins.lock().get_or_insert(found.unwrap_or_default().concat());
    }

    /// Forgets the segments that were written to, so that they are checked and rebuilt when wanted.
    pub fn forget_tampered(&self) {
        let is_tampered =
            |entry: &FileState| entry.open_segments().iter().flatten().any(|it| it.is_tampered());
        for entry in self.entries_where(|_| true).into_iter().filter(|it| is_tampered(it)) {
            self.entries.remove_if(&entry.file.name, |_, current| Arc::ptr_eq(current, &entry));
        }
    }

    /// The names of the files whose segments have been deleted from the cache folder.
    pub async fn wiped(self: &Arc<Self>) -> Result<HashSet<String>> {
        let catalog = self.clone();
        let look = move || {
            catalog.forget_tampered();
            let mut entries = catalog.entries_where(|entry| entry.segment.initialized());
            entries.retain(|entry| !catalog.builder.path(&entry.owner, &entry.file).exists());
            entries.iter().map(|entry| entry.file.name.clone()).collect()
        };
        tokio::task::spawn_blocking(look).await.map_err(crashed)
    }

    /// The tables, in lower case, that may have segments to free. It asks nothing of the store.
    pub fn names_with_unwanted(&self) -> HashSet<String> {
        for table in self.store.tables_last_seen() {
            self.want(self.files_of(&table).map(|file| &**file));
        }
        let idle = self.entries_where(|entry| entry.wanted.lock().elapsed() > GRACE);
        idle.iter().map(|entry| entry.owner.name.to_ascii_lowercase()).collect()
    }

    /// Frees the segments of this table name that nothing has wanted lately, given its `latest`
    /// version. A running scan keeps its segments mapped, so none is pulled from under it.
    pub async fn free_unwanted(self: &Arc<Self>, name: &str, latest: Option<&Table>) -> Result<()> {
        let began = Instant::now();
        let want_all = |table: &Table| self.want(self.files_of(table).map(|file| &**file));
        latest.into_iter().for_each(want_all);
        let is_idle = move |entry: &FileState| *entry.wanted.lock() + GRACE < began;
        let idle = self.entries_where(|it| it.owner.name.eq_ignore_ascii_case(name) && is_idle(it));
        if idle.is_empty() {
            return Ok(());
        }
        let leases = self.store.leases_on(name).await?;
        for version in &leases.reading {
            want_all(&*self.store.at(name, *version).await?);
        }
        for entry in idle.iter().filter(|entry| !entry.committed.load(Relaxed)) {
            if leases.may_commit(&entry.file) {
                *entry.wanted.lock() = began;
            }
        }
        let names = Vec::from_iter(idle.into_iter().map(|entry| entry.file.name.clone()));
        let catalog = self.clone();
        let free = move || {
            // Whoever else holds an entry is building its segment.
            let goes = |_: &String, it: &Arc<FileState>| is_idle(it) && Arc::strong_count(it) == 1;
            for (_, entry) in names.iter().filter_map(|it| catalog.entries.remove_if(it, goes)) {
                _ = std::fs::remove_file(catalog.builder.path(&entry.owner, &entry.file));
            }
        };
        tokio::task::spawn_blocking(free).await.map_err(crashed)
    }

    /// Frees whatever was built from files that the store no longer has. If it `trusts_last_seen`, it
    /// asks the store only about files that no table was last seen to list.
    pub async fn sweep(self: &Arc<Self>, trusts_last_seen: bool) -> Result<()> {
        // Noted before the store is listed: a file is there before anything is built from it.
        let entries = self.entries_where(|_| true);
        let cache = self.builder.cache.clone();
        let cached = tokio::task::spawn_blocking(move || cache::files(&cache));
        let cached = cached.await.map_err(crashed)??;
        let known = if trusts_last_seen { self.store.tables_last_seen() } else { Vec::new() };
        let listed = known.iter().flat_map(|table| &table.files);
        let mut stored: HashSet<_> = listed.map(|file| file.name.clone()).collect();
        let origins = entries.iter().map(|entry| (entry.owner.uuid, entry.file.name.clone()));
        let unlisted = origins
            .chain(cached.iter().filter_map(cache::origin))
            .filter(|(_, file)| !stored.contains(file));
        let name_of = |uuid| Some(known.iter().find(|table| table.uuid == uuid)?.name.clone());
        let uuids: HashSet<_> = unlisted.map(|(uuid, _)| uuid).collect();
        let tables = match uuids.into_iter().map(name_of).collect() {
            Some(tables) => tables,
            None => self.store.folder_names().await?,
        };
        stored.extend(self.store.file_names(&tables).await?);
        let names = Vec::from_iter(entries.into_iter().map(|entry| entry.file.name.clone()));
        let catalog = self.clone();
        let free = move || {
            for name in names.iter().filter(|name| !stored.contains(*name)) {
                catalog.entries.remove(name);
            }
            cache::delete_orphans(cached, &stored)
        };
        tokio::task::spawn_blocking(free).await.map_err(crashed)?
    }

    fn entries_where(&self, holds: impl Fn(&FileState) -> bool) -> Vec<Arc<FileState>> {
        self.entries.iter().filter(|entry| holds(entry)).map(|entry| entry.clone()).collect()
    }
}

fn overlap(left: &Range<u32>, right: &Range<u32>) -> bool {
    left.start < right.end && right.start < left.end
}

pub(crate) fn tampered() -> Error {
    Error::Unavailable("something else keeps writing to its cache".into())
}
