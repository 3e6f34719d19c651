//! A query's answer, and how sure each of its numbers is.

use serde::Serialize;

use crate::time::Zone;
use crate::{Column, Value};

/// What is known of the true value behind one cell.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Accuracy {
    Exact,
    /// The truth is in `low..=high` 95 times in 100.
    Estimate {
        low: f64,
        high: f64,
    },
    /// The truth is at least the cell's value.
    LowerBound,
    /// The truth is at most the cell's value.
    UpperBound,
    /// Inexact, with no honest bound.
    Unknown,
}

impl Accuracy {
    /// That of a value which may have come from the wrong row. It is never exact.
    pub fn in_doubt(self) -> Self {
        if self == Self::Exact { Self::Unknown } else { self }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Cell {
    pub value: Value,
    pub accuracy: Accuracy,
}

impl Cell {
    pub fn exact(value: Value) -> Self {
        Self { value, accuracy: Accuracy::Exact }
    }

    /// The least and the most that the truth may be. An end that isn't known is NULL.
    pub fn ends(&self) -> [Value; 2] {
        let itself = || self.value.clone();
        match self.accuracy {
            Accuracy::Exact => [itself(), itself()],
            Accuracy::Estimate { low, high } => [low, high].map(|end| match self.value {
                Value::Integer(_) if end == (end as i64) as f64 => Value::Integer(end as i64),
                Value::Interval(_) => Value::Interval(end.round() as i64),
                _ => Value::Float(end),
            }),
            Accuracy::LowerBound => [itself(), Value::Null],
            Accuracy::UpperBound => [Value::Null, itself()],
            Accuracy::Unknown => [Value::Null, Value::Null],
        }
    }
}

/// One column of a batch: its values, and how sure each is.
#[derive(Clone, Debug, Default)]
pub struct MarkedValues {
    pub values: Vec<Value>,
    /// One for each value up to the last inexact one, so an exact column has none.
    marks: Vec<Accuracy>,
}

impl MarkedValues {
    pub fn with_capacity(rows: usize) -> Self {
        Self { values: Vec::with_capacity(rows), marks: Vec::new() }
    }

    #[inline]
    pub fn push(&mut self, Cell { value, accuracy }: Cell) {
        if accuracy != Accuracy::Exact {
            self.marks.resize(self.values.len(), Accuracy::Exact);
            self.marks.push(accuracy);
        }
        self.values.push(value);
    }

    pub fn accuracy(&self, row: usize) -> Accuracy {
        self.marks.get(row).copied().unwrap_or(Accuracy::Exact)
    }

    pub fn is_exact(&self) -> bool {
        self.marks.is_empty()
    }

    pub fn text_bytes(&self) -> usize {
        self.values.iter().map(Value::text_bytes).sum()
    }
}

/// Some consecutive rows of a result, a column at a time.
#[derive(Clone, Debug)]
pub struct ResultBatch {
    pub rows: usize,
    pub columns: Vec<MarkedValues>,
}

impl ResultBatch {
    pub fn from_rows(width: usize, rows: Vec<impl IntoIterator<Item = Cell>>) -> Self {
        let mut batch = Self { rows: rows.len(), columns: vec![MarkedValues::default(); width] };
        for row in rows {
            batch.columns.iter_mut().zip(row).for_each(|(column, cell)| column.push(cell));
        }
        batch
    }

    /// For formats that go row by row. It moves the values, so no text is copied.
    pub fn into_rows(mut self) -> impl Iterator<Item = Vec<Cell>> {
        (0..self.rows).map(move |row| {
            let take = |column: &mut MarkedValues| Cell {
                value: std::mem::replace(&mut column.values[row], Value::Null),
                accuracy: column.accuracy(row),
            };
            self.columns.iter_mut().map(take).collect()
        })
    }
}

/// The marks of a column that has an inexact value.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Marks {
    pub each: Vec<Accuracy>,
    /// An estimate of a count is certainly above zero.
    pub is_count: bool,
}

/// What a result counts for in the memory budget, apart from its text. There is room for a mark on
/// every value, and for each row's framing in a reply.
pub fn budget_bytes(rows: usize, columns: usize) -> usize {
    rows * (size_of::<Vec<Cell>>() + columns * size_of::<Cell>())
}

/// The names and the order of the fields are those of the JSON reply.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Stats {
    /// The commit of the table that every shard answered at.
    pub version: u64,
    pub elapsed_ms: f64,
    pub rows_scanned: u64,
    pub shards: u32,
    pub hashes_received: u64,
    /// The share of the actors that was read.
    pub sample: f64,
}

#[derive(Clone, Debug)]
pub struct QueryResult {
    pub columns: Vec<Column>,
    pub batches: Vec<ResultBatch>,
    /// The zone that timestamps are shown in.
    pub zone: Zone,
    pub complete: bool,
    pub warnings: Vec<String>,
    pub stats: Stats,
}

impl QueryResult {
    pub fn row_count(&self) -> usize {
        self.batches.iter().map(|batch| batch.rows).sum()
    }

    pub fn is_exact(&self) -> bool {
        self.batches.iter().flat_map(|batch| &batch.columns).all(MarkedValues::is_exact)
    }

    pub fn text_bytes(&self) -> usize {
        self.batches.iter().flat_map(|batch| &batch.columns).map(MarkedValues::text_bytes).sum()
    }

    /// Takes the rows out. Each batch is freed once it has been read.
    pub fn take_rows(&mut self) -> impl Iterator<Item = Vec<Cell>> + use<> {
        std::mem::take(&mut self.batches).into_iter().flat_map(ResultBatch::into_rows)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bound_is_given_only_where_it_is_known() {
        let five = || Value::Integer(5);
        let ends_of = |accuracy| Cell { value: five(), accuracy }.ends();
        let interval = [Value::Integer(4), Value::Float(6.5)];
        assert_eq!(ends_of(Accuracy::Estimate { low: 4.0, high: 6.5 }), interval);
        assert_eq!(ends_of(Accuracy::LowerBound), [five(), Value::Null]);
        assert_eq!(ends_of(Accuracy::UpperBound), [Value::Null, five()]);
        assert_eq!(ends_of(Accuracy::Unknown), [Value::Null, Value::Null]);
    }

    #[test]
    fn each_mark_stays_with_its_value() {
        use Accuracy::{Exact, LowerBound, Unknown};
        let row = |(number, accuracy)| {
            vec![Cell::exact(Value::Null), Cell { value: Value::Integer(number), accuracy }]
        };
        let rows = Vec::from_iter((0..).zip([Exact, Unknown, Exact, LowerBound, Exact]).map(row));
        let batch = ResultBatch::from_rows(2, rows.clone());
        assert!(batch.columns[0].is_exact() && !batch.columns[1].is_exact());
        assert_eq!(Vec::from_iter(batch.into_rows()), rows);
    }
}
