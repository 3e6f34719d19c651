//! Loads the reference's rows, as Parquet: it holds empty text, NaN and -0.0 beyond doubt.

use std::sync::Arc;

use arrow_array::{
    ArrayRef, BooleanArray, Date32Array, Float64Array, Int64Array, RecordBatch, StringArray,
    TimestampMicrosecondArray,
};
use parquet::arrow::ArrowWriter;

use crate::harness::Cluster;
use crate::reference::{Row, Table, Type, Value};

/// Loads `rows` in as many commits as `loads`.
pub fn load(cluster: &Cluster, name: &str, table: &Table, rows: &[&Row], loads: usize) {
    let mut flags = vec!["--actor", table.columns[table.actor].0];
    if let Some(time) = table.time {
        flags.extend(["--time", table.columns[time].0]);
    }
    for rows in rows.chunks(rows.len().div_ceil(loads)) {
        let columns =
            table.columns.iter().enumerate().filter_map(|(position, &(name, column_type))| {
                let values: Vec<&Value> = rows.iter().map(|row| &row[position]).collect();
                values
                    .iter()
                    .any(|value| !value.is_null())
                    .then(|| (name, array(column_type, &values)))
            });
        let batch = RecordBatch::try_from_iter(columns).unwrap();
        let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), None).unwrap();
        writer.write(&batch).unwrap();
        let outcome = cluster.load(name, "rows.parquet", writer.into_inner().unwrap(), &flags);
        assert_eq!(outcome["rows"], rows.len());
    }
}

/// Floats that are all whole go as integers, so that a later load must widen their column.
fn array(column_type: Type, values: &[&Value]) -> ArrayRef {
    let wholes = || values.iter().map(|value| value.whole());
    let floats = || values.iter().map(|value| (!value.is_null()).then(|| value.number()));
    match column_type {
        Type::Integer => Arc::new(Int64Array::from_iter(wholes())),
        Type::Float if floats().flatten().all(|float| float.fract() == 0.0) => {
            Arc::new(Int64Array::from_iter(floats().map(|float| Some(float? as i64))))
        }
        Type::Float => Arc::new(Float64Array::from_iter(floats())),
        Type::Text => Arc::new(StringArray::from_iter(values.iter().map(|value| match value {
            Value::Text(text) => Some(text),
            _ => None,
        }))),
        Type::Boolean => Arc::new(BooleanArray::from_iter(wholes().map(|whole| Some(whole? == 1)))),
        Type::Date => Arc::new(Date32Array::from_iter(wholes().map(|days| Some(days? as i32)))),
        Type::Timestamp => {
            Arc::new(TimestampMicrosecondArray::from_iter(wholes()).with_timezone_utc())
        }
    }
}
