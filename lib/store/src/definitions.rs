//! Changes to a table's named expressions.
//!
//! The store reads no SQL. Its caller checks the expressions that a change would leave, and the
//! change commits only if the table's columns and expressions are still the ones it was checked on.

use std::collections::BTreeMap;
use std::sync::Arc;

use quadrat_core::{Error, MAX_NAME_BYTES, Result, did_you_mean, invalid, same_name, shown};

use crate::format::Change;
use crate::table::Snapshot;
use crate::{Store, Table};

const MAX_DEFINITIONS: usize = 1000;
const MAX_EXPRESSION_BYTES: usize = 64 << 10;
/// Of all of a table's names and expressions, so that a stock client can read its description.
const MAX_TOTAL_BYTES: usize = 1 << 20;

/// A change that has not committed.
pub struct Redefinition {
    pub table: Arc<Table>,
    /// The named expressions that it leaves.
    pub definitions: BTreeMap<String, String>,
    pub was_defined: bool,
    changes: Vec<Change>,
}

impl Redefinition {
    /// Names an expression, in place of any that has the name already.
    pub fn define(table: Arc<Table>, name: &str, expression: &str) -> Result<Self> {
        if name.is_empty() || name.len() > MAX_NAME_BYTES {
            let bytes = name.len();
            return Err(invalid!("a name must have 1 to {MAX_NAME_BYTES} bytes, not {bytes}"));
        }
        if expression.len() > MAX_EXPRESSION_BYTES {
            return Err(invalid!(
                "the expression is over the limit of {} KiB; name its parts one by one",
                MAX_EXPRESSION_BYTES >> 10
            ));
        }
        if table.schema.position(name).is_some() {
            let (name, table) = (shown(name), &table.name);
            return Err(Error::Conflict(format!(
                "{name} is a column of `{table}`; choose another name"
            )));
        }
        let mut change = Self::without(table, name);
        change.definitions.insert(name.into(), expression.into());
        change.changes.push(Change::Define { name: name.into(), expression: expression.into() });
        if change.definitions == change.table.definitions {
            change.changes.clear();
        }
        let bytes: usize = change.definitions.iter().map(|(a, b)| a.len() + b.len()).sum();
        if change.definitions.len() > MAX_DEFINITIONS || bytes > MAX_TOTAL_BYTES {
            return Err(Error::Conflict(format!(
                "a table may have {MAX_DEFINITIONS} named expressions, of {} MiB in all, and `{}` \
                 has no room for this one; undefine some",
                MAX_TOTAL_BYTES >> 20,
                change.table.name
            )));
        }
        Ok(change)
    }

    pub fn undefine(table: Arc<Table>, name: &str) -> Result<Self> {
        let change = Self::without(table, name);
        if !change.was_defined {
            let hint = did_you_mean(name, change.definitions.keys().map(String::as_str));
            let (name, table) = (shown(name), &change.table.name);
            return Err(Error::NotFound(format!("no named expression {name} in `{table}`{hint}")));
        }
        Ok(change)
    }

    fn without(table: Arc<Table>, name: &str) -> Self {
        let mut definitions = table.definitions.clone();
        let spelled = definitions.keys().find(|held| same_name(held, name)).cloned();
        let was_defined = spelled.as_ref().and_then(|it| definitions.remove(it)).is_some();
        let changes = spelled.into_iter().map(Change::Undefine).collect();
        Self { table, definitions, was_defined, changes }
    }

    fn fits(&self, now: &Table) -> bool {
        let then = &self.table;
        now.uuid == then.uuid && now.schema == then.schema && now.definitions == then.definitions
    }
}

impl Store {
    /// A version with the change. `None` if another commit has made its check worthless, so that
    /// it must be made and checked again.
    pub async fn redefine(&self, change: &Redefinition) -> Result<Option<u64>> {
        let mut fits = false;
        let prepare = |snapshot: &Snapshot| {
            fits = snapshot.table.as_ref().is_some_and(|table| change.fits(table));
            Ok(if fits { change.changes.clone() } else { Vec::new() })
        };
        let version = self.log(&change.table.name)?.commit(prepare).await?.version;
        Ok(fits.then_some(version))
    }
}
