//! Taking rows out of a table in one commit: those of some loads, of some actors, or of the past.
//!
//! A removal concerns the loads that the table held when it began. Later loads are spared, which is
//! what lets it finish under a stream.

use std::collections::HashSet;
use std::sync::Arc;

use quadrat_core::time::Interval;
use quadrat_core::{Error, Result, invalid, shown};

use crate::expiry::cutoff;
use crate::filter::Condition;
use crate::format::Change;
use crate::log::now_micros;
use crate::replacing::{Replaced, Replacing};
use crate::{DataFile, Filter, Load, Replacement, Store, Table};

pub enum Removal {
    /// By load id. It frees the ids.
    Loads(Vec<String>),
    Actors(Vec<String>),
    /// Sets how long rows are kept, and removes those that are older. It takes the clock's word.
    SetExpiry(Option<Interval>),
    /// Removes the rows that are older than the table's expiry at this time, which it may record.
    Expired {
        now_micros: i64,
        accepts_time: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Removed {
    pub rows: u64,
    /// A version without them.
    pub version: u64,
}

impl Store {
    /// `rewrite` does for one file what [`Self::filter_file`] does, here or on another server.
    pub async fn remove<F: Future<Output = Result<Replacement>> + Send>(
        &self,
        table: Arc<Table>,
        removal: Removal,
        rewrite: impl Fn(Arc<Table>, Arc<DataFile>, Filter) -> F + Sync,
    ) -> Result<Removed> {
        let work = RunningRemoval::new(table, removal)?;
        match self.replace_files(&work.began, &work, rewrite).await? {
            Replaced { version, removed_rows: rows, left: None } => Ok(Removed { rows, version }),
            Replaced { removed_rows, left: Some(error), .. } => Err(error.context(format_args!(
                "the expiry is set, and {removed_rows} rows are removed. The rest share files with \
                 newer rows, and go once there is room to rewrite those"
            ))),
        }
    }
}

struct RunningRemoval {
    began: Arc<Table>,
    removal: Removal,
    /// The loads to be freed.
    loads: Vec<Arc<Load>>,
    /// The loads whose rows may go.
    tags: HashSet<u64>,
    condition: Condition,
    /// The clock is read once, so that the time that was checked is the one that is used.
    now_micros: i64,
}

impl RunningRemoval {
    fn new(table: Arc<Table>, removal: Removal) -> Result<Self> {
        let mut loads = Vec::new();
        let now = if let Removal::Expired { now_micros, .. } = removal {
            now_micros
        } else {
            now_micros()
        };
        let before = |expiry: Option<Interval>| cutoff(expiry?, now).map(Condition::Before);
        let condition = match &removal {
            Removal::Loads(ids) => {
                let mut seen = HashSet::new();
                for id in ids.iter().filter(|id| seen.insert(*id)) {
                    loads.push(table.loads.get(id).ok_or_else(|| no_load(&table, id))?.clone());
                }
                Some(Condition::Always)
            }
            Removal::Actors(_) if !table.has_values(&table.schema.columns[table.schema.actor]) => {
                None
            }
            Removal::Actors(texts) => {
                table.actors(texts)?;
                Some(Condition::ActorIn(texts.clone()))
            }
            Removal::SetExpiry(expiry) => {
                expiry.map(|expiry| check_expiry(&table, expiry)).transpose()?;
                before(*expiry)
            }
            Removal::Expired { .. } => before(table.expiry_interval()),
        };
        let tags = match &condition {
            None => HashSet::new(),
            Some(Condition::Always) => loads.iter().map(|load| load.tag).collect(),
            Some(_) => table.tags(),
        };
        let condition = condition.unwrap_or(Condition::Always);
        Ok(Self { began: table, removal, loads, tags, condition, now_micros: now })
    }
}

impl Replacing for RunningRemoval {
    type Order = Filter;
    const UNDONE: &str = "nothing was removed";
    const PAUSES_LOADS: bool = false;

    fn check(&self, table: &Table) -> Result<()> {
        if let Some(gone) = self.loads.iter().find(|it| table.loads.get(&it.id) != Some(it)) {
            return Err(no_load(table, &gone.id));
        }
        if matches!(self.removal, Removal::Expired { .. }) && table.expiry != self.began.expiry {
            return Err(Error::Conflict(format!("the expiry of `{}` changed", table.name)));
        }
        Ok(())
    }

    fn concerns(&self, table: &Table, file: &DataFile) -> bool {
        self.condition.may_hold_in(table, file)
            && file.loads.iter().any(|part| self.tags.contains(&part.tag))
    }

    fn order(&self, file: &DataFile) -> Option<Filter> {
        let tags = file.loads.iter().map(|part| part.tag);
        let tags: HashSet<_> = tags.filter(|tag| self.tags.contains(tag)).collect();
        let goes_whole =
            matches!(self.condition, Condition::Always) && tags.len() == file.loads.len();
        (!goes_whole).then(|| Filter { tags, condition: self.condition.clone() })
    }

    /// Expiry is how a full store is freed, so it takes what it can. It comes back for the rest.
    fn may_leave(&self, error: &Error) -> bool {
        matches!((&self.condition, error), (Condition::Before(_), Error::Exhausted(_)))
    }

    fn changes(&self, table: &Table) -> Result<Vec<Change>> {
        let mut changes = Vec::new();
        if !self.loads.is_empty() {
            changes.push(Change::FreeLoads(self.loads.iter().map(|it| it.id.clone()).collect()));
        }
        if let Removal::SetExpiry(expiry) = self.removal
            && expiry != table.expiry_interval()
        {
            changes.push(Change::SetExpiry(expiry.map(|expiry| expiry.to_string())));
        }
        if matches!(
            self.removal,
            Removal::SetExpiry(Some(_)) | Removal::Expired { accepts_time: true, .. }
        ) {
            changes.push(Change::AcceptTime { committed_micros: self.now_micros });
        }
        Ok(changes)
    }
}

fn check_expiry(table: &Table, expiry: Interval) -> Result<()> {
    let Interval { months, days, micros } = expiry;
    if months < 0 || days < 0 || micros < 0 || expiry == Interval::default() {
        return Err(invalid!("rows can't expire after {expiry}; give a span above zero"));
    }
    if table.schema.time.is_none() {
        return Err(Error::Conflict(format!(
            "`{}` has no time column, so its rows have no age; load them into a table with --time",
            table.name
        )));
    }
    Ok(())
}

fn no_load(table: &Table, id: &str) -> Error {
    let (id, name) = (shown(id), &table.name);
    Error::NotFound(format!("no load {id} in `{name}`; `quadrat loads {name}` lists them"))
}
