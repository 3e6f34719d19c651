//! A result as an Arrow IPC stream, for data frames.
//!
//! A frame has no place for a cell's accuracy, so a column that holds an inexact value is followed
//! by three that say how inexact. What holds for the whole result goes in the schema's metadata.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use arrow_array::builder::StringBuilder;
use arrow_array::{
    ArrayRef, BooleanArray, Date32Array, DurationMicrosecondArray, Float64Array, Int64Array,
    RecordBatch, StringArray, TimestampMicrosecondArray,
};
use arrow_ipc::writer::StreamWriter;
use arrow_schema::{ArrowError, DataType as ArrowType, Field, Schema, TimeUnit};
use quadrat_core::result::{Accuracy, Cell, MarkedValues, QueryResult};
use quadrat_core::time::Zone;
use quadrat_core::{DataType, Error, Result, Value};
use quadrat_service::resources::Reservation;
use serde_json::json;

use super::json::kind_name;

pub const MEDIA_TYPE: &str = "application/vnd.apache.arrow.stream";

/// `memory` already holds the result. That leaves room for all but the bounds of text.
pub fn result(result: QueryResult, memory: &Reservation) -> Result<Vec<u8>> {
    let is_inexact = |at: usize| result.batches.iter().any(|batch| !batch.columns[at].is_exact());
    let inexact = Vec::from_iter((0..result.columns.len()).map(is_inexact));
    let schema = Arc::new(Schema::new_with_metadata(fields(&result, &inexact), metadata(&result)));
    let mut writer = StreamWriter::try_new(Vec::new(), &schema).map_err(unwritable)?;
    for batch in result.batches {
        let mut arrays = Vec::with_capacity(schema.fields().len());
        for ((cells, column), is_inexact) in batch.columns.iter().zip(&result.columns).zip(&inexact)
        {
            arrays.push(array(&cells.values, column.data_type, &result.zone)?);
            if *is_inexact {
                memory.grow(2 * cells.text_bytes())?;
                let kinds = (0..batch.rows).map(|row| kind_name(cells.accuracy(row)));
                arrays.push(Arc::new(StringArray::from_iter_values(kinds)));
                for end in ends(cells, column.data_type) {
                    arrays.push(array(&end, column.data_type, &result.zone)?);
                }
            }
        }
        let batch = RecordBatch::try_new(schema.clone(), arrays).map_err(unwritable)?;
        writer.write(&batch).map_err(unwritable)?;
    }
    writer.into_inner().map_err(unwritable)
}

fn unwritable(error: ArrowError) -> Error {
    Error::Internal(format!("can't write the result as Arrow: {error}"))
}

fn metadata(result: &QueryResult) -> HashMap<String, String> {
    let facts = [
        ("quadrat.exact", json!(result.is_exact() && result.complete)),
        ("quadrat.complete", json!(result.complete)),
        ("quadrat.warnings", json!(result.warnings)),
    ];
    facts.map(|(key, fact)| (key.to_owned(), fact.to_string())).into()
}

fn fields(result: &QueryResult, inexact: &[bool]) -> Vec<Field> {
    let own = result.columns.iter().map(|column| column.name.as_str()).collect();
    let mut names = Names { own, given: HashSet::new() };
    let mut fields = Vec::new();
    for (column, is_inexact) in result.columns.iter().zip(inexact) {
        let data_type = match column.data_type {
            DataType::Timestamp => {
                ArrowType::Timestamp(TimeUnit::Microsecond, Some(result.zone.name().into()))
            }
            other => other.to_arrow(),
        };
        let name = names.of_column(&column.name);
        fields.push(Field::new(&name, data_type.clone(), true));
        if *is_inexact {
            for (suffix, data_type) in
                [("accuracy", ArrowType::Utf8), ("low", data_type.clone()), ("high", data_type)]
            {
                fields.push(Field::new(names.unused(format!("{name} {suffix}")), data_type, true));
            }
        }
    }
    fields
}

/// Gives each field a name of its own, since pandas and Parquet can't tell twins apart.
struct Names<'a> {
    /// The query's names. No name that is made up here may take one of them.
    own: HashSet<&'a str>,
    given: HashSet<String>,
}

impl Names<'_> {
    fn of_column(&mut self, name: &str) -> String {
        if self.given.insert(name.into()) { name.into() } else { self.unused(name.into()) }
    }

    fn unused(&mut self, wanted: String) -> String {
        let (mut name, mut number) = (wanted.clone(), 0);
        while self.own.contains(&*name) || !self.given.insert(name.clone()) {
            number += 1;
            name = format!("{wanted}_{number}");
        }
        name
    }
}

/// The low and the high end for each value, in the column's own type.
fn ends(cells: &MarkedValues, data_type: DataType) -> [Vec<Value>; 2] {
    let of_row = |(row, value): (usize, &Value)| {
        let accuracy = cells.accuracy(row);
        match (accuracy, data_type) {
            (Accuracy::Estimate { low, high }, DataType::Integer | DataType::Interval) => {
                [low.floor(), high.ceil()].map(|end| Value::from_i64(data_type, end as i64))
            }
            _ => Cell { value: value.clone(), accuracy }.ends(),
        }
    };
    let (lows, highs) = cells.values.iter().enumerate().map(of_row).map(Into::into).unzip();
    [lows, highs]
}

fn array(values: &[Value], data_type: DataType, zone: &Zone) -> Result<ArrayRef> {
    let integers = values.iter().map(Value::as_i64);
    Ok(match data_type {
        DataType::Integer => Arc::new(Int64Array::from_iter(integers)),
        DataType::Interval => Arc::new(DurationMicrosecondArray::from_iter(integers)),
        DataType::Timestamp => {
            Arc::new(TimestampMicrosecondArray::from_iter(integers).with_timezone(zone.name()))
        }
        DataType::Date => {
            Arc::new(Date32Array::from_iter(integers.map(|days| days.map(|days| days as i32))))
        }
        DataType::Boolean => {
            Arc::new(BooleanArray::from_iter(integers.map(|truth| truth.map(|truth| truth != 0))))
        }
        DataType::Float => Arc::new(Float64Array::from_iter(values.iter().map(|it| match it {
            Value::Float(number) => Some(*number),
            _ => None,
        }))),
        DataType::Text => Arc::new(texts(values)?),
    })
}

fn texts(values: &[Value]) -> Result<StringArray> {
    let bytes = values.iter().map(Value::text_bytes).sum();
    if bytes > i32::MAX as usize {
        return Err(Error::Exhausted(format!(
            "{} rows of one column hold over 2 GiB of text, which is too much for Arrow; ask for CSV",
            values.len()
        )));
    }
    let mut builder = StringBuilder::with_capacity(values.len(), bytes);
    for value in values {
        match value {
            Value::Text(text) => builder.append_value(text),
            _ => builder.append_null(),
        }
    }
    Ok(builder.finish())
}
