//! A load, from the version at which it begins to its one commit.
//!
//! Much can happen in between, so the commit checks again all that the load relied on: the table
//! is the same one, its load ids are still free, those that it skipped are still held, no other
//! load has brought the same rows, and its columns still fit.

use std::ops::Range;
use std::sync::Arc;

use quadrat_core::{DataType, Error, Result, invalid, shown};
use uuid::Uuid;
use xxhash_rust::xxh3::xxh3_128;

use crate::format::Change;
use crate::log::now_micros;
use crate::table::Snapshot;
use crate::{Columns, DataFile, Lease, Load, NewFile, Store, Table, rows_by_tag};

const MAX_ID_BYTES: usize = 1024;
const MAX_SOURCE_NAME_BYTES: usize = 4096;

/// A load that has not committed. Its maker fills in `loads` and `files`.
pub struct Draft {
    pub table_name: String,
    pub table_uuid: Uuid,
    pub start_version: u64,
    /// The table when the load began, if it existed.
    pub table: Option<Arc<Table>>,
    pub columns: Columns,
    replaces: bool,
    /// The id and digest of each input that is left out, since the table held it.
    skipped: Vec<(String, String)>,
    _lease: Lease,
    pub loads: Vec<Load>,
    pub files: Vec<DataFile>,
}

/// The outcome of a commit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Loaded {
    /// A version at which the table holds all that was to be committed.
    pub version: u64,
    /// False if there was nothing to change.
    pub is_new: bool,
}

impl Load {
    /// A load with a fresh tag and, so far, no rows.
    pub fn new(id: String, digest: String, name: String) -> Self {
        // Each half of a UUID has a few fixed bits, but not the same ones.
        let (high, low) = Uuid::new_v4().as_u64_pair();
        Self { id, digest, name, tag: (high ^ low) >> 1, ..Self::default() }
    }

    /// As [`Self::new`], from a client's words. An empty id stands for the digest.
    pub fn checked(id: String, digest: String, name: String) -> Result<Self> {
        for (what, bytes, limit) in [
            ("load id", id.len(), MAX_ID_BYTES),
            ("digest", digest.len(), MAX_ID_BYTES),
            ("name", name.len(), MAX_SOURCE_NAME_BYTES),
        ] {
            if bytes > limit {
                return Err(invalid!(
                    "a source's {what} may have {limit} bytes, and one has {bytes}"
                ));
            }
        }
        Ok(Self::new(if id.is_empty() { digest.clone() } else { id }, digest, name))
    }
}

impl Store {
    /// Begins a load. A new table needs `actor`; an existing one must agree with what is given.
    pub async fn begin_load(
        &self,
        name: &str,
        actor: Option<&str>,
        time: Option<&str>,
    ) -> Result<Draft> {
        let snapshot = self.snapshot(name).await?;
        self.keep_reserve().await?;
        let columns = match (&snapshot.table, actor) {
            (Some(table), _) => Columns::of(table),
            (None, Some(actor)) => Columns::new(actor, time),
            (None, None) => {
                return Err(invalid!(
                    "there is no table `{name}` yet, and its first load must name its actor: the \
                     column that says who did each event (--actor, or `?actor=` over HTTP)"
                ));
            }
        };
        columns.check_keys(actor, time)?;
        let existing = snapshot.table.as_ref().map(|table| table.uuid);
        Ok(Draft {
            table_name: name.to_owned(),
            table_uuid: existing.unwrap_or_else(|| self.next_uuid(name, &snapshot)),
            start_version: snapshot.version,
            table: snapshot.table.clone(),
            columns,
            replaces: false,
            skipped: Vec::new(),
            _lease: self.lease_for_writing(name, snapshot.version),
            loads: Vec::new(),
            files: Vec::new(),
        })
    }

    /// Commits a draft, unless the table has come to hold its loads.
    pub async fn commit_load(&self, draft: Draft) -> Result<Loaded> {
        draft.check_rows()?;
        self.commit_files(&draft.table_name, &draft.files, |snapshot| draft.changes(snapshot)).await
    }

    /// The UUID of the next table of this name. Loads that race to create it arrive at the same
    /// one, so the losers' files, and the indexes of them, serve the winner's table.
    fn next_uuid(&self, name: &str, snapshot: &Snapshot) -> Uuid {
        let name = name.to_ascii_lowercase();
        let origin = format!("{}/{name}/{}", self.id(), snapshot.dropped_version);
        uuid::Builder::from_custom_bytes(xxh3_128(origin.as_bytes()).to_be_bytes()).into_uuid()
    }
}

impl Draft {
    /// Makes the commit remove every row and load that the table has by then. So no load id is
    /// taken, and any column may take another type.
    pub fn replace_all(&mut self) {
        self.replaces = true;
        self.columns.forget_values();
    }

    /// Skips an input if the table held it when the draft began, and says whether it did.
    pub fn skip_if_held(&mut self, id: &str, digest: &str) -> Result<bool> {
        let is_held = match &self.table {
            Some(table) if !self.replaces => table.holds(id, digest)?,
            _ => false,
        };
        self.skipped.extend(is_held.then(|| (id.to_owned(), digest.to_owned())));
        Ok(is_held)
    }

    /// Skips an input that the table was found to hold before the draft began.
    pub fn skip(&mut self, id: &str, digest: &str) -> Result<()> {
        if self.skip_if_held(id, digest)? { Ok(()) } else { Err(taken_back(id)) }
    }

    /// A file of this load, as a shard would describe it.
    pub fn new_file(&self, slots: Range<u32>) -> NewFile {
        NewFile {
            table_name: self.table_name.clone(),
            table_uuid: self.table_uuid,
            start_version: self.start_version,
            slots,
            time: self.columns.time().map(str::to_owned),
        }
    }

    pub fn rows(&self) -> u64 {
        self.loads.iter().map(|load| load.rows).sum()
    }

    /// The files must hold each load's rows, no more and no fewer.
    fn check_rows(&self) -> Result<()> {
        let stored = rows_by_tag(&self.files);
        let sent_rows = self.rows();
        let stored_rows: u64 = self.files.iter().map(|file| file.rows).sum();
        let is_whole = |load: &Load| stored.get(&load.tag).copied().unwrap_or(0) == load.rows;
        if sent_rows == stored_rows && self.loads.iter().all(is_whole) {
            return Ok(());
        }
        Err(Error::Internal(format!(
            "the {stored_rows} rows stored are not the {sent_rows} rows sent, so nothing was loaded"
        )))
    }

    /// What committing on top of `snapshot` would change.
    fn changes(&self, snapshot: &Snapshot) -> Result<Vec<Change>> {
        let name = &self.table_name;
        if snapshot.dropped_version > self.start_version {
            return Err(Error::Conflict(format!(
                "table `{name}` was dropped during the load, so nothing was loaded; load again to \
                 make a new table"
            )));
        }
        for (id, digest) in &self.skipped {
            if !snapshot.table.as_ref().map_or(Ok(false), |table| table.holds(id, digest))? {
                return Err(taken_back(id));
            }
        }
        if let Some(table) = &snapshot.table
            && !self.replaces
            && self.is_held_by(table)?
        {
            return Ok(Vec::new());
        }
        if let Some(table) = snapshot.table.as_ref().filter(|_| !self.replaces) {
            table.check_not_overtaken(&self.loads)?;
        }
        if snapshot.fence > self.start_version {
            return Err(Error::Unavailable(format!(
                "a clean-up of `{name}` overtook the load, so nothing was loaded; load again"
            )));
        }

        let (actor, time) = (self.columns.actor(), self.columns.time());
        let mut columns = match &snapshot.table {
            Some(table) => Columns::of(table),
            None => Columns::new(actor, time),
        };
        self.check_not_altered(snapshot.table.as_deref())?;
        columns.check_keys(Some(actor), time)?;
        columns.is_fixed = self.columns.is_fixed;
        let mut changes = Vec::new();
        if let Some(table) = snapshot.table.as_ref().filter(|_| self.replaces) {
            columns.forget_values();
            changes.extend([
                Change::RemoveFiles(table.files.iter().map(|file| file.name.clone()).collect()),
                Change::FreeLoads(table.loads.iter().map(|load| load.id.clone()).collect()),
            ]);
        }
        if time.is_none() && columns.time().is_some() {
            // The files have no time ranges, and their rows without an actor are misplaced.
            return Err(Error::Unavailable(format!(
                "another load made `{name}` with a time column meanwhile, so nothing was loaded; \
                 load again"
            )));
        }
        // The columns that it began with may have been dropped since.
        columns
            .extend(&self.columns, self.table.as_ref().map_or(0, |it| it.schema.columns.len()))?;
        for values in self.files.iter().flat_map(|file| &file.columns) {
            columns.fill(values)?;
        }
        if self.files.is_empty() {
            columns.declare_keys_if_empty()?;
        }
        let schema = columns.schema()?;

        match &snapshot.table {
            None => changes.push(Change::CreateTable {
                name: name.clone(),
                uuid: self.table_uuid,
                schema,
            }),
            Some(table) if table.schema != schema => changes.push(Change::SetSchema(schema)),
            Some(_) => {}
        }
        let committed_micros = now_micros();
        let stamped = |load: &Load| {
            let version = (!load.files.is_empty()).then_some(snapshot.version + 1);
            Arc::new(Load { committed_micros, version, compared_version: None, ..load.clone() })
        };
        changes.push(Change::AddLoads(self.loads.iter().map(stamped).collect()));
        changes.push(Change::AddFiles(self.files.iter().cloned().map(Arc::new).collect()));
        Ok(changes)
    }

    /// Fails if a column that the rows were read or placed by has been altered since.
    fn check_not_altered(&self, now: Option<&Table>) -> Result<()> {
        let Some((then, now)) = self.table.as_ref().zip(now).filter(|(a, b)| a.schema != b.schema)
        else {
            return Ok(());
        };
        let filled = self.files.iter().flat_map(|file| &file.columns).map(|column| &*column.name);
        let is_altered = |name: &str| {
            let [old, new] =
                [&**then, now].map(|it| Some(&it.schema.columns[it.schema.position(name)?]));
            let Some((old, new)) = old.zip(new) else { return old.is_some() };
            let is_widened = (old.data_type, new.data_type) == (DataType::Integer, DataType::Float);
            old.data_type != new.data_type && then.has_values(old) && !is_widened
        };
        match filled
            .chain([self.columns.actor()])
            .chain(self.columns.time())
            .find(|it| is_altered(it))
        {
            None => Ok(()),
            Some(column) => Err(Error::Unavailable(format!(
                "column {} was altered during the load, so nothing was loaded; load again",
                shown(column)
            ))),
        }
    }

    /// Whether the table holds all the loads, rather than none. A file may mix loads, so it can't
    /// be committed for only some.
    fn is_held_by(&self, table: &Table) -> Result<bool> {
        let mut held = Vec::new();
        for load in &self.loads {
            if table.holds(&load.id, &load.digest)? {
                held.push(&load.id);
            }
        }
        match held.first() {
            Some(id) if held.len() < self.loads.len() => Err(Error::Unavailable(format!(
                "another load committed load id {} meanwhile, so nothing was loaded; load again, \
                 and what is already there will be skipped",
                shown(id)
            ))),
            _ => Ok(held.len() == self.loads.len()),
        }
    }
}

fn taken_back(id: &str) -> Error {
    Error::Unavailable(format!(
        "load id {} was skipped as already loaded, but has since been unloaded or replaced, so \
         nothing was loaded; load again",
        shown(id)
    ))
}
