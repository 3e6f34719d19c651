//! The result's rows before HAVING, ORDER BY and LIMIT, read one column of one block at a time.
//!
//! Without offsets, a row is a group. With them, a group is (period, keys) and a row is (bucket,
//! keys), which reads one group for each offset.

use quadrat_core::key::{self, KeySet};
use quadrat_core::resources::{Job, Reservation};
use quadrat_core::result::{Accuracy, Cell};
use quadrat_core::{DataType, Error, Result, Value};

use super::BLOCK_ROWS;
use crate::query::aggregates::{Merged, Reading};
use crate::query::merge::{Groups, KEY_OVERHEAD_BYTES, Keys};
use crate::query::plan::{Calendar, Coverage, Plan};

pub struct Rows<'a> {
    pub plan: &'a Plan,
    states: Vec<Box<dyn Merged>>,
    /// By row. With a calendar, each key starts with the position of its bucket.
    keys: Keys,
    /// With a calendar: for each row, its group at each offset.
    groups: Vec<u32>,
}

impl<'a> Rows<'a> {
    pub fn new(plan: &'a Plan, merged: Groups, job: &Job, memory: &Reservation) -> Result<Self> {
        let (keys, groups) = match &plan.calendar {
            Some(calendar) => assemble(plan, calendar, &merged.keys, job, memory)?,
            None => (merged.keys, Vec::new()),
        };
        Ok(Self { plan, states: merged.states, keys, groups })
    }

    pub fn count(&self) -> u32 {
        self.keys.count() as u32
    }

    pub fn data_type(&self, column: usize) -> DataType {
        let keys = &self.plan.key_types;
        keys.get(column)
            .copied()
            .unwrap_or_else(|| self.plan.measures.list[column - keys.len()].data_type)
    }

    /// One column: a key, or after the keys a measure.
    pub fn read(&self, column: usize, rows: &[u32]) -> Result<Vec<Cell>> {
        let mut cells = Vec::with_capacity(rows.len());
        for row in rows {
            cells.push(match column.checked_sub(self.plan.key_types.len()) {
                None => exact(self.key(column, *row)?),
                Some(measure) => self.measure(measure, *row)?,
            });
        }
        Ok(cells)
    }

    /// Whether the table starts in the middle of one of the row's earlier periods.
    pub fn is_partly_covered(&self, row: u32) -> bool {
        self.plan.calendar.as_ref().is_some_and(|calendar| {
            let periods = &calendar.buckets[self.bucket(row).0].periods;
            periods.iter().any(|period| period.coverage == Coverage::Part)
        })
    }

    /// The position of a row's bucket, and its other keys.
    fn bucket(&self, row: u32) -> (usize, &[u8]) {
        let split = self.keys.key(row).split_first_chunk();
        split.map_or((0, &[]), |(bucket, rest)| (usize::from_ne_bytes(*bucket), rest))
    }

    fn key(&self, column: usize, row: u32) -> Result<Value> {
        let (mut bytes, mut position) = (self.keys.key(row), column);
        if let Some(calendar) = &self.plan.calendar {
            let bucket;
            (bucket, bytes) = self.bucket(row);
            match calendar.key {
                Some(key) if key == column => return Ok(calendar.buckets[bucket].key.clone()),
                Some(key) if key < column => position -= 1,
                _ => {}
            }
        }
        let keys = &self.plan.scan.keys;
        for before in &keys[..position] {
            key::decode(before.data_type, &mut bytes)?;
        }
        key::decode(keys[position].data_type, &mut bytes)
    }

    #[inline]
    fn measure(&self, measure: usize, row: u32) -> Result<Cell> {
        let measures = &self.plan.measures;
        let measure = &measures.list[measure];
        let mut group = row as usize;
        if let Some(calendar) = &self.plan.calendar {
            if calendar.buckets[self.bucket(row).0].periods[measure.offset].coverage
                == Coverage::Nothing
            {
                return Ok(exact(Value::Null));
            }
            group = self.groups[group * measures.offsets.len() + measure.offset] as usize;
        }
        let Some(merge) = measure.merge else { return Ok(exact(Value::Boolean(true))) };
        let mut estimate = match self.states[merge].read(group)? {
            Reading::Exact(value) => return Ok(exact(value)),
            Reading::Sampled(estimate) => estimate.at_most(self.plan.table_rows),
        };
        for ceiling in &measure.ceilings {
            if let Reading::Exact(Value::Integer(rows)) = self.states[*ceiling].read(group)? {
                estimate = estimate.at_most(rows as u64);
            }
        }
        let accuracy = Accuracy::Estimate { low: estimate.low as f64, high: estimate.high as f64 };
        Ok(Cell { value: Value::Integer(estimate.value as i64), accuracy })
    }
}

pub fn exact(value: Value) -> Cell {
    Cell { value, accuracy: Accuracy::Exact }
}

/// Gives each group to every row that reads its period. Returns the rows and their groups.
fn assemble(
    plan: &Plan,
    calendar: &Calendar,
    groups: &Keys,
    job: &Job,
    memory: &Reservation,
) -> Result<(Keys, Vec<u32>)> {
    let mut readers = vec![Vec::new(); plan.scan.periods.as_ref().map_or(0, Vec::len)];
    for (bucket, entry) in calendar.buckets.iter().enumerate() {
        for (offset, period) in entry.periods.iter().enumerate() {
            if let Some(scanned) = period.scanned {
                readers[scanned].push((bucket, offset));
            }
        }
    }
    let (offsets, empty_group) = (plan.measures.offsets.len(), groups.count() as u32);
    let (mut rows, mut groups_of_rows) = (KeySet::default(), Vec::new());
    if plan.key_types.is_empty() {
        rows.intern(&0_usize.to_ne_bytes());
        groups_of_rows.resize(offsets, empty_group);
    }
    let mut row_key = Vec::new();
    for group in 0..empty_group {
        if (group as usize).is_multiple_of(BLOCK_ROWS) {
            job.check()?;
        }
        let mut rest = groups.key(group);
        let period = key::decode(DataType::Integer, &mut rest)?.as_i64();
        let readers = period.and_then(|period| readers.get(period as usize));
        let readers = readers.ok_or_else(|| {
            Error::Internal("a shard sent a period that it wasn't asked for".into())
        })?;
        for (bucket, offset) in readers {
            row_key.clear();
            row_key.extend_from_slice(&bucket.to_ne_bytes());
            row_key.extend_from_slice(rest);
            let first = rows.intern(&row_key) as usize * offsets;
            if first == groups_of_rows.len() {
                memory.grow(KEY_OVERHEAD_BYTES + 4 * row_key.len() + 8 * (offsets + 2))?;
                groups_of_rows.resize(first + offsets, empty_group);
            }
            groups_of_rows[first + offset] = group;
        }
    }
    let mut keys = Keys::default();
    (0..rows.len() as u32).for_each(|row| keys.push(rows.key(row)));
    Ok((keys, groups_of_rows))
}
