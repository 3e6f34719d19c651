//! The result's rows before HAVING, ORDER BY and LIMIT, read one column of one block at a time.

use quadrat_core::key::{self, KeySet};
use quadrat_core::result::{Accuracy, Cell, MarkedValues};
use quadrat_core::{DataType, Error, Result, Value};
use quadrat_service::resources::{Job, Reservation};
use quadrat_sketch::Estimate;
use quadrat_sql::aggregates::Nature;
use quadrat_sql::plan::{Coverage, Measure, Plan, Reads};
use quadrat_sql::steps;

use super::BLOCK_ROWS;
use crate::query::aggregates::MergedValue;
use crate::query::merge::{Groups, KEY_OVERHEAD_BYTES};

pub struct MergedRows<'a> {
    pub plan: &'a Plan,
    pub job: &'a Job,
    pub memory: &'a Reservation,
    /// Whether some shards went unread.
    pub is_partial: bool,
    /// Whether their rows could only raise a count.
    counts_are_bounds: bool,
    main: &'a Groups,
    /// The level of the totals, and for each row its row there.
    totals: Option<(Groups, Vec<u32>)>,
}

impl<'a> MergedRows<'a> {
    pub fn new(
        plan: &'a Plan,
        main: &'a Groups,
        totals: Option<Groups>,
        is_partial: bool,
        job: &'a Job,
        memory: &'a Reservation,
    ) -> Result<Self> {
        let counts_are_bounds = is_partial && !steps::needs_every_shard(&plan.main.scan);
        let mut rows =
            Self { plan, job, memory, is_partial, counts_are_bounds, main, totals: None };
        if let Some((totals, planned)) = totals.zip(plan.totals.as_ref()) {
            let matches = rows.matches(&totals, &planned.keys)?;
            rows.totals = Some((totals, matches));
        }
        Ok(rows)
    }

    /// For each row, the row of `totals` that has the same bucket and the same `kept` keys.
    fn matches(&self, totals: &Groups, kept: &[usize]) -> Result<Vec<u32>> {
        let Self { job, memory, .. } = *self;
        memory.grow(size_of::<u32>() * self.count() as usize)?;
        if self.plan.calendar.is_some() {
            // No key is kept then, and the totals have a row for each bucket, in order.
            let bucket = |row| self.main.row_map.split(row).0 as u32;
            return Ok((0..self.count()).map(bucket).collect());
        }
        memory.grow(totals.row_map.count() as usize * (KEY_OVERHEAD_BYTES + 18 * kept.len()))?;
        let mut index = KeySet::default();
        for row in 0..totals.row_map.count() {
            index.intern(totals.row_map.split(row).1);
        }
        let mut bytes = Vec::new();
        let find = |row: u32| {
            if (row as usize).is_multiple_of(BLOCK_ROWS) {
                job.check()?;
            }
            bytes.clear();
            for column in kept {
                key::encode(&self.key(*column, row)?, &mut bytes);
            }
            index.find(&bytes).ok_or_else(|| Error::Internal("a group has no total".into()))
        };
        (0..self.count()).map(find).collect()
    }

    pub fn count(&self) -> u32 {
        self.main.row_map.count()
    }

    pub fn data_type(&self, column: usize) -> DataType {
        let keys = &self.plan.key_types;
        keys.get(column)
            .copied()
            .unwrap_or_else(|| self.plan.measures[column - keys.len()].request.data_type)
    }

    pub fn is_count(&self, column: usize) -> bool {
        let measure = column.checked_sub(self.plan.key_types.len());
        measure.is_some_and(|at| self.plan.measures[at].request.nature() == Nature::Count)
    }

    /// One column: a key, or after the keys a measure.
    pub fn read(&self, column: usize, rows: &[u32]) -> Result<MarkedValues> {
        let mut cells = MarkedValues::with_capacity(rows.len());
        let is_in_doubt = self.plan.doubts.of_columns.contains(&column);
        for row in rows {
            let cell = match column.checked_sub(self.plan.key_types.len()) {
                None => Cell::exact(self.key(column, *row)?),
                Some(measure) => self.measure(&self.plan.measures[measure], *row)?,
            };
            cells.push(if is_in_doubt {
                Cell { accuracy: Accuracy::Unknown, ..cell }
            } else {
                cell
            });
        }
        Ok(cells)
    }

    /// In a listing: how many of the table's rows this one stands for.
    pub fn repeats(&self, row: u32) -> Result<usize> {
        match self.main.states[0].read(row as usize)? {
            MergedValue::Cell(Cell { value: Value::Integer(rows), .. }) => Ok(rows as usize),
            _ => Err(Error::Internal("a listing was planned without its count".into())),
        }
    }

    /// Whether the table starts in the middle of one of the row's earlier periods.
    pub fn is_partly_covered(&self, row: u32) -> bool {
        self.plan.calendar.as_ref().is_some_and(|calendar| {
            let periods = &calendar.buckets[self.main.row_map.split(row).0].periods;
            periods.iter().any(|period| period.coverage == Coverage::Part)
        })
    }

    fn key(&self, column: usize, row: u32) -> Result<Value> {
        let ((bucket, mut bytes), mut position) = (self.main.row_map.split(row), column);
        if let Some(calendar) = &self.plan.calendar {
            match calendar.key {
                Some(key) if key == column => return Ok(calendar.buckets[bucket].key.clone()),
                Some(key) if key < column => position -= 1,
                _ => {}
            }
        }
        let keys = &self.plan.main.scan.keys;
        for before in &keys[..position] {
            key::decode(before.data_type, &mut bytes)?;
        }
        key::decode(keys[position].data_type, &mut bytes)
    }

    #[inline]
    pub fn measure(&self, measure: &Measure, row: u32) -> Result<Cell> {
        let cell = self.measure_of_shards(measure, row)?;
        Ok(if self.is_partial {
            with_shards_missing(cell, measure, self.counts_are_bounds)
        } else {
            cell
        })
    }

    #[inline]
    fn measure_of_shards(&self, measure: &Measure, row: u32) -> Result<Cell> {
        if let Some(calendar) = &self.plan.calendar {
            let periods = &calendar.buckets[self.main.row_map.split(row).0].periods;
            if measure.frames.iter().any(|frame| periods[*frame].coverage == Coverage::Nothing) {
                return Ok(Cell::exact(Value::Null));
            }
        }
        let (level, row) = match &self.totals {
            Some((totals, matches)) if measure.in_totals => (totals, matches[row as usize]),
            _ => (self.main, row),
        };
        let group = level.row_map.group(row, measure.frames[0]);
        let reading = match measure.reads {
            Reads::Nothing => return Ok(Cell::exact(Value::Boolean(true))),
            Reads::Merge(merge) => level.states[merge].read(group)?,
            Reads::Comparison(at) => MergedValue::Uniques(level.comparisons[at][row as usize]),
        };
        let integer = |count: u64| Value::Integer(count as i64);
        Ok(match reading {
            MergedValue::Cell(cell) => cell,
            MergedValue::Uniques(estimate) if estimate.exact => {
                Cell::exact(integer(estimate.value))
            }
            MergedValue::Uniques(estimate) => {
                let Estimate { value, low, high, .. } =
                    self.capped(estimate, measure, level, group)?;
                let accuracy = Accuracy::Estimate { low: low as f64, high: high as f64 };
                Cell { value: integer(value), accuracy }
            }
            MergedValue::SomeUniques(estimate) => {
                let low = self.capped(estimate, measure, level, group)?.low;
                Cell { value: integer(low), accuracy: Accuracy::LowerBound }
            }
        })
    }

    /// There are no more values than rows.
    fn capped(
        &self,
        estimate: Estimate,
        measure: &Measure,
        level: &Groups,
        group: usize,
    ) -> Result<Estimate> {
        let mut estimate = estimate.at_most(self.plan.table_rows);
        for ceiling in &measure.ceilings {
            if let MergedValue::Cell(Cell { value: Value::Integer(rows), accuracy }) =
                level.states[*ceiling].read(group)?
            {
                let capped = estimate.at_most(rows as u64);
                // A count that was itself scaled up proves nothing of how high the truth may be.
                let high = if accuracy == Accuracy::Exact { capped.high } else { estimate.high };
                estimate = Estimate { high, ..capped };
            }
        }
        Ok(estimate)
    }
}

/// More rows can only raise a count. They may move anything else either way, set operations too.
fn with_shards_missing(cell: Cell, measure: &Measure, counts_are_bounds: bool) -> Cell {
    let is_count =
        measure.request.nature() == Nature::Count && cell.value != Value::Null && counts_are_bounds;
    let accuracy = match (&measure.reads, cell.accuracy) {
        (Reads::Nothing, accuracy) => accuracy,
        (Reads::Merge(_), Accuracy::Exact | Accuracy::LowerBound) if is_count => {
            Accuracy::LowerBound
        }
        _ => Accuracy::Unknown,
    };
    Cell { accuracy, ..cell }
}
