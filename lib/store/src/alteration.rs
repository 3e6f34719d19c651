//! Renaming a column, dropping it, or changing its type.
//!
//! Every file with values in the column is rewritten, and the commit swaps them all. So a file always
//! has the table's names and types, and a dropped column's values are really erased.

use std::path::Path;
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, RecordBatchOptions};
use futures::TryStreamExt;
use quadrat_core::placement::slots;
use quadrat_core::{
    Column, DataType, Error, Result, Schema, did_you_mean, invalid, same_name, shown,
};
use quadrat_sketch::slots_of;
use serde::{Deserialize, Serialize};

use crate::format::Change;
use crate::reader::{Tagged, arrow_schema};
use crate::replacing::Replacing;
use crate::rewrite::{RewrittenFiles, fault, filled_columns, only};
use crate::{Columns, DataFile, Replacement, Store, Table, blocking};

/// Each takes memory, so a file whose rows go to more shards is read again for the next.
const MAX_OPEN_FILES: usize = 4;

/// It travels between servers, and is never stored.
#[derive(Clone, Serialize, Deserialize)]
pub enum Alteration {
    Rename { column: String, name: String },
    Drop { column: String },
    Retype { column: String, data_type: DataType },
}

impl Alteration {
    pub fn column(&self) -> &str {
        let (Self::Rename { column, .. } | Self::Drop { column } | Self::Retype { column, .. }) =
            self;
        column
    }

    /// The schema that it leaves, or why it can't be made.
    pub fn schema_of(&self, table: &Table) -> Result<Schema> {
        let (at, mut schema) = (self.position_in(table)?, table.schema.clone());
        let (is_actor, is_time) = (at == schema.actor, Some(at) == schema.time);
        let role = if is_time { "the time column" } else { "the actor" };
        let column = shown(&schema.columns[at].name);
        match self {
            Self::Rename { name, .. } => {
                if schema.position(name).is_some_and(|other| other != at) {
                    let (table, name) = (&table.name, shown(name));
                    return Err(Error::Conflict(format!("`{table}` has a column {name} already")));
                }
                Columns::of(table).check_name(name)?;
                schema.columns[at].name.clone_from(name);
            }
            Self::Drop { .. } if is_actor || is_time => {
                return Err(invalid!("{column} is {role}, so it can't be dropped"));
            }
            Self::Drop { .. } => {
                schema.columns.remove(at);
                for key in [&mut schema.actor].into_iter().chain(&mut schema.time) {
                    *key -= usize::from(*key > at);
                }
            }
            Self::Retype { data_type, .. } => {
                let allowed: &[_] = match (is_time, is_actor) {
                    (true, _) => &[DataType::Date, DataType::Timestamp],
                    (_, true) => &[DataType::Integer, DataType::Text],
                    _ => &[],
                };
                if let [first, second] = allowed
                    && !allowed.contains(data_type)
                {
                    return Err(invalid!(
                        "{column} is {role}, so its type must be {first} or {second}"
                    ));
                } else if *data_type == DataType::Interval {
                    return Err(invalid!("no column of a table has the type {data_type}"));
                }
                schema.columns[at].data_type = *data_type;
            }
        }
        Ok(schema)
    }

    fn position_in(&self, table: &Table) -> Result<usize> {
        table.schema.position(self.column()).ok_or_else(|| {
            let hint = did_you_mean(self.column(), table.schema.columns.iter().map(|it| &*it.name));
            Error::NotFound(format!("no column {} in `{}`{hint}", shown(self.column()), table.name))
        })
    }

    /// Whether rows get other slots: those go by the actor's value, or else by the time's.
    fn moves_rows(&self, table: &Table) -> bool {
        let at = table.schema.position(self.column());
        matches!(self, Self::Retype { .. })
            && (at == Some(table.schema.actor) || at == table.schema.time)
    }
}

struct RunningAlteration<'a> {
    began: &'a Table,
    alteration: &'a Alteration,
    column: &'a Column,
}

impl Store {
    /// Gives a version with the change. `rewrite` does for one file what [`Self::alter_file`] does.
    /// The caller has checked the table's named expressions against the new schema.
    pub async fn alter<F: Future<Output = Result<Replacement>> + Send>(
        &self,
        table: &Table,
        alteration: &Alteration,
        rewrite: impl Fn(Arc<Table>, Arc<DataFile>) -> F + Sync,
    ) -> Result<u64> {
        if alteration.schema_of(table)? == table.schema {
            return Ok(table.version);
        }
        let column = &table.schema.columns[alteration.position_in(table)?];
        let work = RunningAlteration { began: table, alteration, column };
        Ok(self.replace_files(table, &work, |table, file, ()| rewrite(table, file)).await?.version)
    }

    /// Writes `file` with a column altered. `convert` gives the column's values in their new type.
    /// Rows that get other slots are split among `shards`.
    pub async fn alter_file(
        &self,
        table: &Table,
        file: &Arc<DataFile>,
        (alteration, shards): (&Alteration, u32),
        convert: impl Fn(&ArrayRef) -> Result<ArrayRef> + Clone + Send + 'static,
        scratch: &Path,
    ) -> Result<Vec<DataFile>> {
        let schema = alteration.schema_of(table)?;
        let position =
            |all: &[Column], name: &str| all.iter().position(|it| same_name(&it.name, name));
        let mut old = filled_columns(table, std::slice::from_ref(file));
        if let Alteration::Drop { column } = alteration {
            old.retain(|other| !same_name(&other.name, column));
        }
        let (mut new, altered) = (old.clone(), position(&old, alteration.column()));
        if let Some(at) = altered {
            new[at] = schema.columns[alteration.position_in(table)?].clone();
        }
        let [actor, time] =
            [Some(schema.actor), schema.time].map(|at| Some(schema.columns[at?].name.clone()));
        let keys = [&actor, &time].map(|name| position(&new, name.as_ref()?));
        let moves_rows = alteration.moves_rows(table);
        let targets = match moves_rows {
            true => (0..shards).map(|shard| slots_of(shard, shards)).collect(),
            false => vec![file.slots.clone()],
        };
        let batch_schema = arrow_schema(&new);
        let alter = move |Tagged { rows, tags }| {
            let mut arrays = rows.columns().to_vec();
            if let Some(at) = altered {
                arrays[at] = convert(&arrays[at])?;
            }
            let [actor, time] = keys.map(|at| Some(&*arrays[at?]));
            let slots = moves_rows.then(|| slots(actor, time, tags.len()));
            let options = RecordBatchOptions::new().with_row_count(Some(tags.len()));
            let rows = RecordBatch::try_new_with_options(batch_schema, arrays, &options);
            Ok((Tagged { rows: rows.map_err(fault)?, tags }, slots))
        };

        let fetched = self.fetch(&table.name, file, scratch).await?;
        let mut all = self.unreported(&table.name);
        for targets in targets.chunks(MAX_OPEN_FILES) {
            let mut outputs = Vec::new();
            for slots in targets {
                let mut output = RewrittenFiles::new(self, table, &[]);
                (output.new_file.slots, output.new_file.time) = (slots.clone(), time.clone());
                outputs.push(output);
            }
            let mut reader = fetched.read(&old)?;
            while let Some(batch) = reader.try_next().await? {
                let alter = alter.clone();
                let (batch, slots) = blocking(move || alter(batch)).await?;
                for (output, ours) in outputs.iter_mut().zip(targets) {
                    let is_ours = |row: usize| {
                        slots.as_ref().is_none_or(|all| ours.contains(&all[row].into()))
                    };
                    let kept = Vec::from_iter((0..batch.tags.len()).map(is_ours));
                    output.write(only(&batch, &kept.into())?).await?;
                }
            }
            for output in outputs {
                output.finish().await?.into_iter().for_each(|file| all.add(file));
            }
        }
        Ok(all.keep())
    }
}

impl Replacing for RunningAlteration<'_> {
    type Order = ();
    const UNDONE: &'static str = "nothing was changed";
    const PAUSES_LOADS: bool = true;

    fn check(&self, table: &Table) -> Result<()> {
        let at = self.alteration.position_in(table)?;
        if table.schema.columns[at] != *self.column || table.definitions != self.began.definitions {
            return Err(Error::Unavailable(format!(
                "another commit changed that column or the named expressions of `{}`, so {}; try again",
                table.name,
                Self::UNDONE
            )));
        }
        self.alteration.schema_of(table).map(drop)
    }

    fn concerns(&self, _: &Table, file: &DataFile) -> bool {
        file.columns.iter().any(|held| same_name(&held.name, &self.column.name))
    }

    fn order(&self, _: &DataFile) -> Option<()> {
        Some(())
    }

    fn changes(&self, table: &Table) -> Result<Vec<Change>> {
        Ok(vec![Change::SetSchema(self.alteration.schema_of(table)?)])
    }
}
