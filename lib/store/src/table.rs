//! What a log amounts to at one version, and how each change alters that.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::RangeInclusive;
use std::sync::Arc;

use quadrat_core::{Column, DataType, Error, Result, Schema, shown};
use uuid::Uuid;

use crate::HeldLoads;
use crate::columns::fold;
use crate::format::{Change, Checkpoint, Commit, DataFile};

/// A table at one version.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Table {
    /// As its first load spelled it.
    pub name: String,
    /// Tells it from earlier tables of the same name.
    pub uuid: Uuid,
    pub version: u64,
    /// That version's commit, which tells it from the same version in a restored store.
    pub commit: Uuid,
    pub schema: Schema,
    /// In the order in which they were added.
    pub files: Vec<Arc<DataFile>>,
    pub loads: HeldLoads,
    /// Named expressions, as SQL.
    pub definitions: BTreeMap<String, String>,
    /// How long rows are kept, as an interval.
    pub expiry: Option<String>,
    /// The time that expiry last accepted.
    pub(crate) accepted_micros: Option<i64>,
    sums: FileSums,
}

/// Sums over the files, kept as they are added so that no query or commit has to walk them.
#[derive(Clone, Debug, Default, PartialEq)]
struct FileSums {
    rows: u64,
    bytes: u64,
    time_range: Option<RangeInclusive<i64>>,
    /// The folded names of the columns with values, and whether one of those exceeds a float.
    filled: HashMap<String, bool>,
}

impl FileSums {
    fn add(&mut self, file: &DataFile) {
        self.rows += file.rows;
        self.bytes += file.bytes;
        self.time_range = spanning(self.time_range.take(), file.time_range.clone());
        for column in &file.columns {
            *self.filled.entry(fold(&column.name)).or_default() |= column.exceeds_float;
        }
    }
}

/// The least range that holds both.
pub fn spanning(
    left: Option<RangeInclusive<i64>>,
    right: Option<RangeInclusive<i64>>,
) -> Option<RangeInclusive<i64>> {
    let both = left.into_iter().chain(right);
    both.reduce(|a, b| *a.start().min(b.start())..=*a.end().max(b.end()))
}

impl Table {
    pub fn rows(&self) -> u64 {
        self.sums.rows
    }

    pub fn stored_bytes(&self) -> u64 {
        self.sums.bytes
    }

    /// Its first and last time: days for a date column, microseconds for a timestamp.
    pub fn time_range(&self) -> Option<RangeInclusive<i64>> {
        self.sums.time_range.clone()
    }

    /// False while the column holds only NULLs, and so may still take another type.
    pub fn has_values(&self, column: &Column) -> bool {
        self.sums.filled.contains_key(&fold(&column.name))
    }

    pub(crate) fn exceeds_float(&self, column: &Column) -> bool {
        column.data_type == DataType::Integer
            && self.sums.filled.get(&fold(&column.name)) == Some(&true)
    }

    /// Whether the table holds this load. Holding its id for other content is an error.
    pub fn holds(&self, id: &str, digest: &str) -> Result<bool> {
        match self.loads.get(id) {
            Some(held) if held.digest != digest => Err(Error::Conflict(format!(
                "load id {} was already used for other content in `{}`; choose another load id",
                shown(id),
                self.name
            ))),
            held => Ok(held.is_some()),
        }
    }

    fn remove_loads(&mut self, ids: &[String]) -> Result<(), &'static str> {
        ensure(ids.iter().all(|id| self.loads.remove(id)), "it frees an unknown load id")
    }

    fn add_files(&mut self, files: Vec<Arc<DataFile>>) -> Result<(), &'static str> {
        let safe = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.');
        for file in files {
            if !file.name.starts_with(|c: char| c.is_ascii_digit()) || !file.name.chars().all(safe)
            {
                return Err("it adds a file with an impossible name");
            }
            self.sums.add(&file);
            self.files.push(file);
        }
        Ok(())
    }

    fn remove_files(&mut self, names: Vec<String>) -> Result<(), &'static str> {
        let mut names: HashSet<_> = names.into_iter().collect();
        self.files.retain(|file| !names.remove(&file.name));
        self.sums = FileSums::default();
        self.files.iter().for_each(|file| self.sums.add(file));
        ensure(names.is_empty(), "it removes a file that the table lacks")
    }
}

/// A log at one version, at which its table may or may not exist.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Snapshot {
    pub version: u64,
    pub commit: Option<Uuid>,
    /// The latest version that dropped a table of this name, or 0.
    pub dropped_version: u64,
    /// Loads that began at an earlier version may not commit.
    pub fence: u64,
    /// The entries before this version may be gone.
    pub floor: u64,
    pub table: Option<Arc<Table>>,
}

impl Snapshot {
    /// Moves on by one commit, or says why that commit can't follow.
    pub fn advance(&mut self, commit: Commit) -> Result<(), &'static str> {
        let follows = commit.version == self.version + 1 && commit.parent == self.commit;
        ensure(follows, "it doesn't follow the entry before it")?;
        self.version = commit.version;
        self.commit = Some(commit.uuid);
        self.apply_all(commit.changes)
    }

    pub fn from_checkpoint(checkpoint: Checkpoint) -> Result<Self, &'static str> {
        let mut snapshot = Self {
            version: checkpoint.version,
            commit: checkpoint.commit,
            dropped_version: checkpoint.dropped_version,
            ..Self::default()
        };
        snapshot.apply_all(checkpoint.changes)?;
        Ok(snapshot)
    }

    pub fn to_checkpoint(&self) -> Checkpoint {
        let mut changes = vec![Change::Fence(self.fence)];
        changes.extend((self.floor > 0).then_some(Change::Trim(self.floor)));
        if let Some(table) = &self.table {
            changes.extend([
                Change::CreateTable {
                    name: table.name.clone(),
                    uuid: table.uuid,
                    schema: table.schema.clone(),
                },
                Change::AddLoads(table.loads.in_order().into_iter().cloned().collect()),
                Change::AddFiles(table.files.clone()),
                Change::SetExpiry(table.expiry.clone()),
            ]);
            changes.extend(
                table.accepted_micros.map(|at| Change::AcceptTime { committed_micros: at }),
            );
            let definitions = table.definitions.clone().into_iter();
            changes
                .extend(definitions.map(|(name, expression)| Change::Define { name, expression }));
        }
        Checkpoint {
            version: self.version,
            commit: self.commit,
            dropped_version: self.dropped_version,
            changes,
        }
    }

    fn apply_all(&mut self, changes: Vec<Change>) -> Result<(), &'static str> {
        changes.into_iter().try_for_each(|change| self.apply(change))?;
        if let Some(table) = &mut self.table {
            let table = Arc::make_mut(table);
            (table.version, table.commit) = (self.version, self.commit.unwrap_or_default());
        }
        Ok(())
    }

    fn apply(&mut self, change: Change) -> Result<(), &'static str> {
        match change {
            Change::CreateTable { name, uuid, schema } => {
                ensure(self.table.is_none(), "it creates a table that exists")?;
                let schema = checked(schema)?;
                self.table = Some(Arc::new(Table { name, uuid, schema, ..Table::default() }));
            }
            Change::DropTable => {
                self.table.take().ok_or(NO_TABLE)?;
                self.dropped_version = self.version;
            }
            Change::SetSchema(schema) => self.table_mut()?.schema = checked(schema)?,
            Change::AddLoads(loads) => {
                let held = &mut self.table_mut()?.loads;
                for load in loads {
                    ensure(held.insert(load), "it repeats a load id")?;
                }
            }
            Change::FreeLoads(ids) => self.table_mut()?.remove_loads(&ids)?,
            Change::ForgetLoads(ids) => {
                let table = self.table_mut()?;
                table.remove_loads(&ids)?;
                table.files = table.without_forgotten_tags(table.files.clone());
            }
            Change::AddFiles(files) => self.table_mut()?.add_files(files)?,
            Change::RemoveFiles(names) => self.table_mut()?.remove_files(names)?,
            Change::Define { name, expression } => {
                self.table_mut()?.definitions.insert(name, expression);
            }
            Change::Undefine(name) => {
                let removed = self.table_mut()?.definitions.remove(&name);
                removed.ok_or("it removes an unknown named expression")?;
            }
            Change::SetExpiry(expiry) => self.table_mut()?.expiry = expiry,
            Change::AcceptTime { committed_micros } => {
                self.table_mut()?.accepted_micros = Some(committed_micros);
            }
            Change::Fence(version) => self.fence = self.fence.max(version),
            Change::Trim(version) => self.floor = self.floor.max(version),
        }
        Ok(())
    }

    /// Copies the table if an earlier snapshot shares it.
    fn table_mut(&mut self) -> Result<&mut Table, &'static str> {
        self.table.as_mut().map(Arc::make_mut).ok_or(NO_TABLE)
    }
}

const NO_TABLE: &str = "it changes a table that doesn't exist";

fn checked(schema: Schema) -> Result<Schema, &'static str> {
    let last_key = schema.actor.max(schema.time.unwrap_or(0));
    ensure(last_key < schema.columns.len(), "its schema lacks a key column")?;
    Ok(schema)
}

fn ensure(condition: bool, problem: &'static str) -> Result<(), &'static str> {
    condition.then_some(()).ok_or(problem)
}
