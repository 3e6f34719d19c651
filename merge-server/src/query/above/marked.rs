//! A batch with its marks, and expressions over it.

use std::collections::BTreeMap;
use std::sync::Arc;

use quadrat_core::expr::{Data, Expr, Node, State, Vector};
use quadrat_core::result::{Accuracy, Cell, MarkedValues, Marks};
use quadrat_core::scan::KeyOrder;
use quadrat_core::sub_result::SubResult;
use quadrat_core::{DataType, Result};
use quadrat_operators::{Batch, Column, Context, Host, Runs};

use super::Runner;
use crate::query::finish::{BLOCK_ROWS, Inputs, evaluate};

/// `None` if every value is exact.
pub type ColumnMarks = Option<Arc<Marks>>;

#[derive(Clone)]
pub struct MarkedBatch {
    pub batch: Batch,
    pub marks: Vec<ColumnMarks>,
    /// Whether the true answer may have other rows.
    pub is_in_doubt: bool,
}

pub fn marks_of(each: impl IntoIterator<Item = Accuracy>, is_count: bool) -> ColumnMarks {
    let each = Vec::from_iter(each);
    each.iter().any(|mark| *mark != Accuracy::Exact).then(|| Marks { each, is_count }.into())
}

pub fn mark(marks: &ColumnMarks, row: usize) -> Accuracy {
    marks.as_ref().map_or(Accuracy::Exact, |marks| marks.each[row])
}

/// The marks of these rows. A row that is `None` is an exact NULL.
pub fn taken(marks: &ColumnMarks, rows: impl Iterator<Item = Option<usize>>) -> ColumnMarks {
    let marks = marks.as_ref()?;
    marks_of(rows.map(|row| row.map_or(Accuracy::Exact, |row| marks.each[row])), marks.is_count)
}

/// The marks of values that may have come from the wrong rows.
pub fn in_doubt(marks: &ColumnMarks, rows: usize) -> ColumnMarks {
    marks_of((0..rows).map(|row| mark(marks, row).in_doubt()), false)
}

pub fn row_numbers(rows: usize) -> Column {
    let data = Data::Integers((0..rows as i64).collect());
    Vector::new(DataType::Integer, data, vec![State::Valid; rows]).into()
}

/// What a step has made of [`row_numbers`].
pub fn rows_in(numbers: &Vector) -> impl Iterator<Item = Option<usize>> {
    let each = numbers.integers().iter().zip(&numbers.states);
    each.map(|(row, state)| (*state == State::Valid).then_some(*row as usize))
}

impl MarkedBatch {
    pub fn is_inexact(&self, expr: &Expr) -> bool {
        expr.is_marked() || self.has_marks(expr.columns())
    }

    pub fn has_marks(&self, columns: impl IntoIterator<Item = usize>) -> bool {
        columns.into_iter().any(|at| self.marks[at].is_some())
    }

    /// Whether an inexact key had a say in the order of `rows`. It has none where those before it decide.
    pub fn may_be_misordered(
        &self,
        order: &[KeyOrder],
        rows: &[u32],
        context: &Context,
    ) -> Result<bool> {
        let Some(first) = order.iter().position(|it| self.marks[it.key].is_some()) else {
            return Ok(false);
        };
        let columns =
            order[..first].iter().map(|it| self.batch.columns[it.key].take(rows, context));
        let decided =
            Batch { bounds: self.batch.bounds.clone(), columns: columns.collect::<Result<_>>()? };
        Ok(Runs::of(&decided, &Vec::from_iter(0..first), context)?.count() < rows.len())
    }

    /// These rows of its first columns.
    pub fn into_result(self, width: usize, rows: &[u32], context: &Context) -> Result<SubResult> {
        let column = |at: usize| {
            let values = self.batch.values(&self.batch.columns[at], context)?;
            let values = Column::Plain(values).take(rows, context)?;
            let marks = taken(&self.marks[at], rows.iter().map(|row| Some(*row as usize)));
            Ok((self.batch.values(&values, context)?, marks))
        };
        let columns = (0..width).map(column).collect::<Result<_>>()?;
        Ok(SubResult {
            rows: rows.len(),
            columns,
            are_rows_in_doubt: self.is_in_doubt,
            is_order_in_doubt: false,
        })
    }
}

impl Runner<'_> {
    pub fn values(&self, batch: &Batch, at: usize) -> Result<Arc<Vector>> {
        batch.values(&batch.columns[at], self.context)
    }

    /// Comes before the marks of so many columns are made.
    pub fn allow_marks(&self, rows: usize, columns: usize) -> Result<()> {
        self.host.check()?;
        self.host.take_memory(rows * columns * size_of::<Accuracy>())
    }

    pub fn project(&self, rows: &MarkedBatch, exprs: &[Expr]) -> Result<MarkedBatch> {
        let each = exprs.iter().map(|expr| self.evaluate(rows, expr));
        let (columns, marks) = each.collect::<Result<_>>()?;
        let batch = Batch { bounds: rows.batch.bounds.clone(), columns };
        Ok(MarkedBatch { batch, marks, is_in_doubt: rows.is_in_doubt })
    }

    fn evaluate(&self, rows: &MarkedBatch, expr: &Expr) -> Result<(Column, ColumnMarks)> {
        if let Node::Column(at) = expr.node {
            return Ok((rows.batch.columns[at].clone(), rows.marks[at].clone()));
        } else if !rows.is_inexact(expr) {
            return Ok((rows.batch.evaluate(expr, self.context)?, None));
        }
        let read = |at| self.values(&rows.batch, at).and_then(|it| it.check().map(|()| (at, it)));
        let read: Vec<_> = expr.columns().into_iter().map(read).collect::<Result<_>>()?;
        let is_count = |at: &usize| rows.marks[*at].as_ref().is_some_and(|marks| marks.is_count);
        let (mut values, mut marks) = (Vector::from_values(expr.data_type, []), Vec::new());
        for start in (0..rows.batch.rows()).step_by(BLOCK_ROWS) {
            let block = start..rows.batch.rows().min(start + BLOCK_ROWS);
            self.allow_marks(block.len(), 2)?;
            let cells = |(at, values): &(usize, Arc<Vector>)| {
                let mut cells = MarkedValues::with_capacity(block.len());
                for row in block.clone() {
                    cells.push(Cell {
                        value: values.value(row),
                        accuracy: mark(&rows.marks[*at], row),
                    });
                }
                (*at, cells)
            };
            let columns = BTreeMap::from_iter(read.iter().map(cells));
            let inputs =
                Inputs { counts: columns.keys().copied().filter(is_count).collect(), columns };
            let (more, more_marks) = evaluate(expr, &inputs, block.len(), self.zone);
            self.host.take_memory(2 * more.memory_bytes())?;
            values.append(more);
            marks.extend(more_marks);
        }
        Ok((values.into(), marks_of(marks, false)))
    }

    pub fn filter(&self, mut rows: MarkedBatch, conditions: &[Expr]) -> Result<MarkedBatch> {
        // The exact ones first, so that a row which they drop raises no doubt.
        let (inexact, exact): (Vec<_>, Vec<_>) =
            conditions.iter().cloned().partition(|it| rows.is_inexact(it));
        for conditions in [exact, inexact] {
            let truths = self.project(&rows, &conditions)?;
            let tests =
                Vec::from_iter((0..conditions.len()).map(|at| Expr::column(at, DataType::Boolean)));
            rows.is_in_doubt |= self.note_comparing(truths.has_marks(0..tests.len()));
            if let Some(only) = truths.batch.passing(&tests, self.context)? {
                let kept = |marks| taken(marks, only.rows.iter().map(|row| Some(*row as usize)));
                self.allow_marks(only.rows.len(), rows.marks.iter().flatten().count())?;
                (rows.marks, rows.batch) = (
                    rows.marks.iter().map(kept).collect(),
                    rows.batch.select(&only, self.context)?,
                );
            }
        }
        Ok(rows)
    }

    pub fn note_comparing(&self, estimates: bool) -> bool {
        self.compared_estimates.update(|it| it | estimates);
        estimates
    }
}
