//! `load --dry-run`: reads every row as a load would, and shows them in place of sending them.

use std::path::PathBuf;

use arrow_array::cast::AsArray;
use arrow_array::types::{Date32Type, Float64Type, Int64Type, TimestampMicrosecondType};
use arrow_array::{Array, RecordBatch};
use quadrat_core::time::{Zone, format_date};
use quadrat_core::{Column, DataType, Error, Result, same_name};
use quadrat_input::{ColumnTypes, Options};
use quadrat_proto::v1;
use quadrat_proto::v1::value::Kind;
use serde_json::{Value as Json, json};

use super::job::{Job, on_own_thread};
use super::{ReadOptions, flag, progress_bar};
use crate::client::ClientArgs;
use crate::output::{Format, counted, note, print, print_report, print_result};

const SHOWN_ROWS: usize = 10;

#[derive(Default)]
struct Preview {
    types: ColumnTypes,
    rows: u64,
    rejected_rows: u64,
    warnings: Vec<String>,
    /// One row in each, with its own file's columns.
    first_rows: Vec<RecordBatch>,
}

pub async fn run(
    client: &ClientArgs,
    table: &str,
    paths: &[PathBuf],
    flags: &ReadOptions,
) -> Result<()> {
    let connection = match client.connect_existing().await {
        Ok(connection) => Some(connection),
        Err(Error::NotFound(_)) => None,
        Err(Error::Unavailable(cause)) => {
            note(format!("note: reading as for a new table: {cause}"));
            None
        }
        Err(other) => return Err(other),
    };
    let job = Job::of_files(connection.as_ref(), table, paths, flags, progress_bar()).await?;
    let (options, already_loaded) = (job.options.clone(), job.fresh().next().is_none());
    let preview = on_own_thread(move || Preview::of(&job)).await?;
    preview.print(client.format, table, &options, already_loaded)
}

impl Preview {
    fn of(job: &Job) -> Result<Self> {
        let (set, on_read) = (job.survey()?, job.begin("reading"));
        let mut preview = Self { types: set.types.clone(), ..Self::default() };
        let (mut rejects, mut keys) = (job.rejects(), job.keys());
        for file in &set.files {
            file.read(&set.types, &mut rejects, &on_read, |batch| {
                preview.add(&batch);
                keys.add(&batch);
                Ok(())
            })?;
            keys.end_input().map_err(|error| file.file.blame(error))?;
        }
        keys.notes().iter().for_each(|note| job.tell("warning", note.spelled(flag)));
        job.finish(&[]);
        if job.options.actor.is_none() {
            note(format!("note: {}", set.ask_for_actor().spelled(flag)));
        }
        if let Some(cause) = &rejects.first_cause {
            let rows = counted(rejects.rows, "row");
            note(format!("warning: {rows} would be rejected; the first is {cause}"));
        }
        Ok(Self { rejected_rows: rejects.rows, warnings: job.notes.texts(), ..preview })
    }

    fn add(&mut self, batch: &RecordBatch) {
        let columns = batch.schema_ref().fields().iter().zip(batch.columns());
        // A column of Parquet may have its first value only now.
        for (field, array) in columns.filter(|(_, array)| array.null_count() < array.len()) {
            self.types.add(field.name(), DataType::from_arrow(array.data_type()));
        }
        let wanted = batch.num_rows().min(SHOWN_ROWS - self.first_rows.len());
        self.first_rows.extend((0..wanted).map(|row| batch.slice(row, 1)));
        self.rows += batch.num_rows() as u64;
    }

    fn print(&self, format: Format, table: &str, options: &Options, is_held: bool) -> Result<()> {
        let (mut columns, mut described) = (Vec::new(), Vec::new());
        for name in self.types.names() {
            let is = |role: &Option<String>| role.as_deref().is_some_and(|it| same_name(it, name));
            let (data_type, role) = match self.types.of(name) {
                found if is(&options.actor) => (found, "actor"),
                found if is(&options.time) => (found.or(Some(DataType::Timestamp)), "time"),
                None => (None, "all NULL"),
                found => (found, ""),
            };
            let data_type = data_type.unwrap_or(DataType::Text);
            columns.push(v1::Column::from(&Column { name: name.to_owned(), data_type }));
            described.push(json!({"column": name, "type": data_type.name(), "note": role}));
        }
        let lay_out = |row: &RecordBatch| v1::Row {
            values: self.types.names().map(|name| value(row, name)).collect(),
        };
        let rows = self.first_rows.iter().map(lay_out).collect();
        let first_rows = v1::QueryResponse { columns, rows, summary: None };
        match format {
            Format::Csv => print_result(first_rows, format, false),
            Format::Table => {
                print(&format!("would load {} into `{table}`\n", counted(self.rows, "row")))?;
                if is_held {
                    return Ok(());
                }
                print_report(format, &Json::Null, &["column", "type", "note"], &described)?;
                print_result(first_rows, format, false)
            }
            Format::Json => {
                let result: Json =
                    serde_json::from_str(&quadrat_merge_server::api::render::json::result(
                        quadrat_proto::from_page(first_rows),
                    ))
                    .map_err(|error| Error::Internal(format!("can't show the rows: {error}")))?;
                let report = json!({
                    "table": table,
                    "dry_run": true,
                    "rows": self.rows,
                    "rejected": self.rejected_rows,
                    "already_loaded": is_held,
                    "columns": result["columns"],
                    "first_rows": result["rows"],
                    "warnings": self.warnings,
                });
                print_report(format, &report, &[], &[])
            }
        }
    }
}

/// The value of the column `name` in a batch of one row. It is NULL if there is no such column.
fn value(row: &RecordBatch, name: &str) -> v1::Value {
    let column = row.schema_ref().fields().iter().position(|field| same_name(field.name(), name));
    let Some(array) = column.map(|column| row.column(column)) else { return v1::Value::default() };
    let data_type = DataType::from_arrow(array.data_type()).filter(|_| array.is_valid(0));
    let kind = data_type.map(|data_type| match data_type {
        DataType::Integer | DataType::Interval => {
            Kind::Integer(array.as_primitive::<Int64Type>().value(0))
        }
        DataType::Float => Kind::Float(array.as_primitive::<Float64Type>().value(0)),
        DataType::Text => Kind::Text(array.as_string::<i32>().value(0).to_owned()),
        DataType::Boolean => Kind::Boolean(array.as_boolean().value(0)),
        DataType::Date => Kind::Date(format_date(array.as_primitive::<Date32Type>().value(0))),
        DataType::Timestamp => {
            let micros = array.as_primitive::<TimestampMicrosecondType>().value(0);
            Kind::Timestamp(Zone::utc().format(micros))
        }
    });
    v1::Value { kind, accuracy: None }
}
