//! New files from stored ones: several as one, or one without some of its rows.
//!
//! Every row keeps its load's tag. Nothing here commits.

use std::collections::{BTreeSet, HashSet};
use std::future::ready;
use std::path::Path;
use std::sync::Arc;

use arrow_array::BooleanArray;
use arrow_array::cast::AsArray;
use arrow_select::filter::{filter, filter_record_batch};
use futures::TryStreamExt;
use quadrat_core::{Column, Error, Result};
use serde::{Deserialize, Serialize};

use crate::columns::fold;
use crate::filter::RowFilter;
use crate::reader::Tagged;
use crate::writer::Tags;
use crate::{
    Alteration, Condition, DataFile, FileWriter, Filter, NewFile, Replacement, Store, Table,
    Unreported,
};

/// What is to become of one file. It travels between servers, and is never stored.
#[derive(Serialize, Deserialize)]
pub enum Rewrite {
    Without(Filter),
    Altered(Alteration),
}

/// What a rewrite made of one file. It travels between servers, and is never stored.
#[derive(Default, Serialize, Deserialize)]
pub struct Filtered {
    pub replacement: Replacement,
    /// Those of the filter's actors that had rows in it.
    pub actors: Vec<String>,
}

impl Store {
    /// The rows of `inputs`, which have the same slots, in as few files as can hold them.
    pub async fn merge_files(
        &self,
        table: &Table,
        inputs: &[Arc<DataFile>],
        scratch: &Path,
    ) -> Result<Vec<DataFile>> {
        let mut output = RewrittenFiles::new(self, table, inputs);
        let mut inputs = inputs.to_vec();
        // Times compress best in order.
        inputs.sort_by_key(|file| file.time_range.as_ref().map(|times| *times.start()));
        for file in &inputs {
            let mut reader = self.fetch(&table.name, file, scratch).await?.read(&output.columns)?;
            while let Some(batch) = reader.try_next().await? {
                output.write(batch).await?;
            }
        }
        output.finish().await
    }

    /// Writes the rows which `unwanted` leaves of `file`, unless it leaves them all.
    pub async fn filter_file(
        &self,
        table: &Table,
        file: &Arc<DataFile>,
        unwanted: &Filter,
        scratch: &Path,
    ) -> Result<Filtered> {
        let row_filter = RowFilter::new(unwanted, table)?;
        let fetched = self.fetch(&table.name, file, scratch).await?;
        let loses_rows = |keys: Tagged| ready(row_filter.kept(&keys).false_count() > 0);
        if !fetched.read(row_filter.key.as_slice())?.try_any(loses_rows).await? {
            return Ok(Filtered::default());
        }

        let mut output = RewrittenFiles::new(self, table, std::slice::from_ref(file));
        let mut reader = fetched.read(&output.columns)?;
        let mut taken = BTreeSet::new();
        while let Some(batch) = reader.try_next().await? {
            let kept = row_filter.kept(&batch);
            taken.extend(row_filter.actors_taken(&batch.rows, &kept));
            output.write(only(&batch, &kept)?).await?;
        }
        let named =
            if let Condition::ActorIn(texts) = &unwanted.condition { &texts[..] } else { &[] };
        let was_taken = |text: &&String| {
            let values = table.actors(std::slice::from_ref(text));
            values.is_ok_and(|values| values.iter().any(|value| taken.contains(value)))
        };
        let actors = named.iter().filter(was_taken).cloned().collect();
        Ok(Filtered { replacement: Some(output.finish().await?), actors })
    }
}

pub fn only(batch: &Tagged, kept: &BooleanArray) -> Result<Tagged> {
    let rows = filter_record_batch(&batch.rows, kept).map_err(fault)?;
    Ok(Tagged { rows, tags: filter(&batch.tags, kept).map_err(fault)?.as_primitive().clone() })
}

pub fn fault(error: arrow_schema::ArrowError) -> Error {
    Error::Internal(format!("can't rewrite rows: {error}"))
}

/// The table's columns in which some of `files` have values.
pub fn filled_columns(table: &Table, files: &[Arc<DataFile>]) -> Vec<Column> {
    let filled = files.iter().flat_map(|file| &file.columns);
    let filled: HashSet<_> = filled.map(|column| fold(&column.name)).collect();
    table.schema.columns.iter().filter(|it| filled.contains(&fold(&it.name))).cloned().collect()
}

/// The files being written. Dropping it takes them back.
pub struct RewrittenFiles<'a> {
    store: &'a Store,
    pub new_file: NewFile,
    /// Those in which the inputs have values.
    columns: Vec<Column>,
    open: Option<FileWriter>,
    unreported: Unreported,
}

impl<'a> RewrittenFiles<'a> {
    pub fn new(store: &'a Store, table: &Table, inputs: &[Arc<DataFile>]) -> Self {
        let slots = inputs.iter().map(|file| file.slots.clone());
        let slots = slots.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end));
        let (columns, time) = (&table.schema.columns, table.schema.time);
        Self {
            store,
            new_file: NewFile {
                table_name: table.name.clone(),
                table_uuid: table.uuid,
                start_version: table.version,
                slots: slots.unwrap_or_default(),
                time: time.map(|time| columns[time].name.clone()),
            },
            columns: filled_columns(table, inputs),
            open: None,
            unreported: store.unreported(&table.name),
        }
    }

    pub async fn write(&mut self, batch: Tagged) -> Result<()> {
        if batch.tags.is_empty() {
            return Ok(());
        }
        if self.open.as_ref().is_some_and(FileWriter::is_full) {
            self.close().await?;
        }
        let writer = match &mut self.open {
            Some(writer) => writer,
            none => none.insert(FileWriter::new(
                self.store,
                self.new_file.clone(),
                batch.rows.schema_ref(),
                Tags::Many,
            )?),
        };
        writer.write_tagged(batch).await
    }

    async fn close(&mut self) -> Result<()> {
        if let Some(writer) = self.open.take() {
            self.unreported.add(writer.finish().await?);
        }
        Ok(())
    }

    pub async fn finish(mut self) -> Result<Vec<DataFile>> {
        self.close().await?;
        Ok(self.unreported.keep())
    }
}
