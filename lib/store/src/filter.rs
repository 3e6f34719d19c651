//! Which rows of a file a removal takes.

use std::collections::HashSet;

use arrow_array::cast::AsArray;
use arrow_array::types::{Date32Type, Float64Type, Int64Type, TimestampMicrosecondType};
use arrow_array::{BooleanArray, RecordBatch};
use quadrat_core::time::{DAY_MICROS, Zone, parse_date};
use quadrat_core::{Column, DataType, Result, Value, invalid, plain_id, shown};
use serde::{Deserialize, Serialize};

use crate::reader::Tagged;
use crate::{DataFile, Table};

/// The rows that one of some loads brought, and that meet a condition. It travels between servers,
/// and is never stored.
#[derive(Serialize, Deserialize)]
pub struct Filter {
    pub tags: HashSet<u64>,
    pub condition: Condition,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Condition {
    Always,
    /// As a user wrote them.
    ActorIn(Vec<String>),
    /// The row's time is before this instant; for a date, its whole day in UTC is.
    Before(i64),
}

impl Condition {
    /// False if no row of the file can meet it.
    pub(crate) fn may_hold_in(&self, table: &Table, file: &DataFile) -> bool {
        let Self::Before(instant) = self else { return true };
        file.time_range.as_ref().is_some_and(|times| *times.start() < table.time_of(*instant))
    }
}

/// A filter, ready for batches of a table's rows.
pub struct RowFilter<'a> {
    tags: &'a HashSet<u64>,
    /// The column that it tests.
    pub key: Option<Column>,
    test: Test,
}

enum Test {
    Always,
    /// In order.
    Values(Vec<Value>),
    Below(i64),
}

impl<'a> RowFilter<'a> {
    pub fn new(filter: &'a Filter, table: &Table) -> Result<Self> {
        let schema = &table.schema;
        let (key, test) = match &filter.condition {
            Condition::Always => (None, Test::Always),
            Condition::Before(instant) => (schema.time, Test::Below(table.time_of(*instant))),
            Condition::ActorIn(texts) => (Some(schema.actor), Test::Values(table.actors(texts)?)),
        };
        Ok(Self { tags: &filter.tags, key: key.map(|key| schema.columns[key].clone()), test })
    }

    /// Which rows stay. A NULL meets no condition.
    pub fn kept(&self, Tagged { rows, tags }: &Tagged) -> BooleanArray {
        let value = self.keys(rows);
        let meets = |row: usize| match &self.test {
            Test::Always => true,
            Test::Values(values) => values.binary_search(&value(row)).is_ok(),
            Test::Below(limit) => value(row).as_i64().is_some_and(|time| time < *limit),
        };
        let goes = |(row, tag): (usize, &i64)| meets(row) && self.tags.contains(&(*tag as u64));
        tags.values().iter().enumerate().map(|row| !goes(row)).collect::<Vec<_>>().into()
    }

    /// The actors of the rows that are not `kept`, if it goes by actor.
    pub fn actors_taken(&self, rows: &RecordBatch, kept: &BooleanArray) -> Vec<Value> {
        let Test::Values(_) = self.test else { return Vec::new() };
        (0..kept.len()).filter(|row| !kept.value(*row)).map(self.keys(rows)).collect()
    }

    /// Reads the column that it tests, by row.
    fn keys(&self, rows: &RecordBatch) -> impl Fn(usize) -> Value {
        let key = self
            .key
            .as_ref()
            .and_then(|key| Some((key.data_type, rows.column_by_name(&key.name)?)));
        move |row: usize| match key {
            Some((data_type, array)) if array.is_valid(row) => match data_type {
                DataType::Integer => Value::Integer(array.as_primitive::<Int64Type>().value(row)),
                DataType::Float => Value::Float(array.as_primitive::<Float64Type>().value(row)),
                DataType::Text => Value::Text(array.as_string::<i32>().value(row).into()),
                DataType::Boolean => Value::Boolean(array.as_boolean().value(row)),
                DataType::Date => Value::Date(array.as_primitive::<Date32Type>().value(row)),
                DataType::Timestamp => {
                    Value::Timestamp(array.as_primitive::<TimestampMicrosecondType>().value(row))
                }
                DataType::Interval => Value::Null,
            },
            _ => Value::Null,
        }
    }
}

impl Table {
    /// Reads values of the actor, and puts them in order. Nothing is rounded, since that could name
    /// another actor. The one id that has two spellings is taken in both, since older rows of text
    /// may have either.
    pub fn actors(&self, texts: &[String]) -> Result<Vec<Value>> {
        let Column { name, data_type } = &self.schema.columns[self.schema.actor];
        let read = |text: &String| {
            let is_whole = text.trim_start_matches('-').bytes().all(|byte| byte.is_ascii_digit());
            let value = match data_type {
                DataType::Text => Some(Value::Text(text.clone())),
                DataType::Integer => {
                    let id = plain_id(text);
                    id.parse().ok().filter(|n: &i64| n.to_string() == id).map(Value::Integer)
                }
                DataType::Float => (text.parse().ok())
                    .filter(|x: &f64| !is_whole || format!("{x:.0}") == *text)
                    .map(Value::Float),
                DataType::Boolean => text.parse().ok().map(Value::Boolean),
                DataType::Date => parse_date(text).ok().map(Value::Date),
                DataType::Timestamp => Zone::utc().parse(text).ok().map(Value::Timestamp),
                DataType::Interval => None,
            };
            value.ok_or_else(|| {
                invalid!(
                    "{} is not a value of the actor {}, whose type is {data_type}; write it as a \
                     query shows it in CSV",
                    shown(text),
                    shown(name)
                )
            })
        };
        let mut values = texts.iter().map(read).collect::<Result<Vec<_>>>()?;
        for id in texts.iter().filter(|_| *data_type == DataType::Text).map(|text| plain_id(text)) {
            let as_float = format!("{id}.0");
            if plain_id(&as_float) == id {
                values.extend([Value::Text(id.to_owned()), Value::Text(as_float)]);
            }
        }
        values.sort();
        values.dedup();
        Ok(values)
    }

    /// An instant in the time column's unit: for dates, the day that it is in.
    pub(crate) fn time_of(&self, instant: i64) -> i64 {
        match self.schema.time.map(|time| self.schema.columns[time].data_type) {
            Some(DataType::Date) => instant.div_euclid(DAY_MICROS),
            _ => instant,
        }
    }
}
