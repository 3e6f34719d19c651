//! `load --dry-run`: reads every row as a load would, and shows them in place of sending them.

use std::path::PathBuf;

use arrow_array::cast::AsArray;
use arrow_array::types::{Date32Type, Float64Type, Int64Type, TimestampMicrosecondType};
use arrow_array::{Array, RecordBatch};
use quadrat_core::time::{Zone, format_date};
use quadrat_core::{Column, DataType, Error, Result, same_name};
use quadrat_input::read::Rejects;
use quadrat_input::{Options, Types};
use quadrat_proto::v1;
use quadrat_proto::v1::value::Kind;
use serde_json::{Value as Json, json};

use super::{Plan, ReadOptions, columns, flag, note_held, on_own_thread, plan, progress_bar, send};
use crate::client::ClientArgs;
use crate::output::{Format, counted, note, print, print_report, print_result};

const SHOWN_ROWS: usize = 10;

struct Preview {
    types: Types,
    rows: u64,
    /// Each row's values, under its own file's names.
    first_rows: Vec<Vec<(String, v1::Value)>>,
    rejects: Rejects,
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
    let progress = progress_bar();
    let Plan { load, names, held, .. } =
        plan(connection.as_ref(), table, paths, flags, &progress).await?;
    let (options, already_loaded) = (load.settings.options.clone(), load.fresh.is_empty());
    let preview = match already_loaded {
        true => Preview::new(),
        false => on_own_thread(move || Preview::of(&load)).await?,
    };
    progress.finish_and_clear();

    note_held(names, &held);
    if options.actor.is_none() {
        note(format!("note: {}", columns::no_actor(&preview.types)));
    }
    if let Some(cause) = &preview.rejects.first_cause {
        let rows = counted(preview.rejects.rows, "row");
        note(format!("warning: {rows} would be rejected; the first is {cause}"));
    }
    preview.print(client.format, table, &options, already_loaded)
}

impl Preview {
    fn new() -> Self {
        Self {
            types: Types::default(),
            rows: 0,
            first_rows: Vec::new(),
            rejects: Rejects::new(flag),
        }
    }

    fn of(load: &send::Load) -> Result<Self> {
        let (inputs, shared) = load.survey()?;
        load.begin("reading");
        let (mut preview, mut rejects) = (Self::new(), Rejects::new(flag));
        preview.types = shared.clone();
        for input in inputs {
            input.read(&shared, &mut rejects, |batch| {
                preview.add(&batch);
                Ok(())
            })?;
        }
        Ok(Self { rejects, ..preview })
    }

    fn add(&mut self, batch: &RecordBatch) {
        let columns = || batch.schema_ref().fields().iter().zip(batch.columns());
        // A column of Parquet may have its first value only now.
        for (field, array) in columns().filter(|(_, array)| array.null_count() < array.len()) {
            self.types.add(field.name(), DataType::from_arrow(array.data_type()));
        }
        for row in 0..batch.num_rows().min(SHOWN_ROWS - self.first_rows.len()) {
            let values = columns().map(|(field, array)| (field.name().clone(), value(array, row)));
            self.first_rows.push(values.collect());
        }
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
        let lay_out = |row: &Vec<(String, v1::Value)>| {
            let find = |name| row.iter().find(|(own, _)| same_name(own, name));
            let values = self.types.names().map(|name| find(name).map(|(_, it)| it.clone()));
            v1::Row { values: values.map(Option::unwrap_or_default).collect() }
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
                    "rejected": self.rejects.rows,
                    "already_loaded": is_held,
                    "columns": result["columns"],
                    "first_rows": result["rows"],
                });
                print_report(format, &report, &[], &[])
            }
        }
    }
}

fn value(array: &dyn Array, row: usize) -> v1::Value {
    let data_type = DataType::from_arrow(array.data_type()).filter(|_| array.is_valid(row));
    let kind = data_type.map(|data_type| match data_type {
        DataType::Integer => Kind::Integer(array.as_primitive::<Int64Type>().value(row)),
        DataType::Float => Kind::Float(array.as_primitive::<Float64Type>().value(row)),
        DataType::Text => Kind::Text(array.as_string::<i32>().value(row).to_owned()),
        DataType::Boolean => Kind::Boolean(array.as_boolean().value(row)),
        DataType::Date => Kind::Date(format_date(array.as_primitive::<Date32Type>().value(row))),
        DataType::Timestamp => {
            let micros = array.as_primitive::<TimestampMicrosecondType>().value(row);
            Kind::Timestamp(Zone::utc().format(micros))
        }
    });
    v1::Value { kind, accuracy: None }
}
