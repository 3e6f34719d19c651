//! A subquery's result: from a scan's batches, into a step, and back to batches for the answer.

use std::sync::Arc;

use quadrat_core::expr::{Expr, Function, Vector, evaluate};
use quadrat_core::result::{Accuracy, Cell, MarkedValues, ResultBatch, budget_bytes};
use quadrat_core::sub_result::SubResult;
use quadrat_core::{Column, DataType, Error, Result};
use quadrat_operators::{self as operators, Batch, Host};
use quadrat_service::resources::{Job, Reservation};
use quadrat_sql::plan::{Input, Subquery};

use super::Runner;
use super::marked::{ColumnMarks, MarkedBatch, in_doubt, mark, marks_of, row_numbers};
use crate::query::finish::{BLOCK_ROWS, Finished, check_result_rows};

pub fn bytes_of(result: &SubResult) -> usize {
    let marks_bytes = result.rows * size_of::<Accuracy>();
    result
        .columns
        .iter()
        .map(|(values, marks)| values.memory_bytes() + marks.as_ref().map_or(0, |_| marks_bytes))
        .sum()
}

pub fn from_batches(
    finished: Finished,
    columns: &[Column],
    job: &Job,
    memory: &Reservation,
) -> Result<SubResult> {
    if let Some(result) = finished.vectors {
        return memory.grow(bytes_of(&result)).map(|()| result);
    }
    let Finished { batches, counts, are_rows_in_doubt, is_order_in_doubt, .. } = finished;
    let rows = batches.iter().map(|batch| batch.rows).sum();
    // The batches stay until all the columns are made.
    let held = memory.sibling();
    held.grow(budget_bytes(rows, columns.len()))?;
    let column = |(at, column): (usize, &Column)| {
        job.check()?;
        let parts = || batches.iter().map(move |batch| &batch.columns[at]);
        held.grow(parts().map(MarkedValues::text_bytes).sum())?;
        let values = Vector::from_values(column.data_type, parts().flat_map(|part| &part.values));
        let each = parts().flat_map(|part| (0..part.values.len()).map(|row| part.accuracy(row)));
        let is_exact = parts().all(MarkedValues::is_exact);
        Ok((values.into(), if is_exact { None } else { marks_of(each, counts.contains(&at)) }))
    };
    let columns = columns.iter().enumerate().map(column).collect::<Result<_>>()?;
    let result = SubResult { rows, columns, are_rows_in_doubt, is_order_in_doubt };
    memory.grow(bytes_of(&result)).map(|()| result)
}

pub fn to_batches(result: &SubResult, job: &Job, memory: &Reservation) -> Result<Finished> {
    check_result_rows(result.rows)?;
    memory.grow(budget_bytes(result.rows, result.columns.len()) + bytes_of(result))?;
    let batch = |start: usize| {
        let rows = start..result.rows.min(start + BLOCK_ROWS);
        let column = |(values, marks): &(Arc<Vector>, ColumnMarks)| {
            let mut cells = MarkedValues::with_capacity(rows.len());
            rows.clone().for_each(|row| {
                cells.push(Cell { value: values.value(row), accuracy: mark(marks, row) })
            });
            cells
        };
        job.check().map(|()| ResultBatch {
            rows: rows.len(),
            columns: result.columns.iter().map(column).collect(),
        })
    };
    let batches = (0..result.rows).step_by(BLOCK_ROWS).map(batch).collect::<Result<_>>()?;
    Ok(Finished { batches, ..Finished::default() })
}

impl Runner<'_> {
    /// The columns of [`Input::schema`].
    pub fn read(&self, input: &Input) -> Result<MarkedBatch> {
        let result_of = |part: &Subquery| {
            let found = self.results.iter().find(|(done, _)| done == part);
            found
                .map(|(_, result)| &**result)
                .ok_or_else(|| Error::Internal("a subquery has not run".into()))
        };
        let written = input.written.iter().map(Ok);
        let parts: Vec<_> =
            input.parts.iter().map(result_of).chain(written).collect::<Result<_>>()?;
        let rows = if parts.is_empty() { 1 } else { parts.iter().map(|part| part.rows).sum() };
        let bounds = vec![
            0,
            u32::try_from(rows)
                .map_err(|_| Error::Exhausted("a union has over 4 billion rows".into()))?,
        ];
        let united = |(at, column): (usize, &Column)| self.united(&parts, at, column.data_type);
        let (mut columns, mut marks): (Vec<_>, Vec<_>) =
            input.columns.iter().enumerate().map(united).collect::<Result<_>>()?;
        self.allow_marks(rows, 2)?;
        columns.extend([row_numbers(rows), operators::Column::Actor]);
        marks.extend([
            parts.iter().any(|it| it.is_order_in_doubt).then(|| in_doubt(&None, rows)).flatten(),
            None,
        ]);
        Ok(MarkedBatch {
            batch: Batch { bounds, columns },
            marks,
            is_in_doubt: parts.iter().any(|it| it.are_rows_in_doubt),
        })
    }

    fn united(
        &self,
        parts: &[&SubResult],
        at: usize,
        data_type: DataType,
    ) -> Result<(operators::Column, ColumnMarks)> {
        let own = || parts.iter().map(|part| &part.columns[at]);
        if let [SubResult { columns, .. }] = parts
            && columns[at].0.data_type == data_type
        {
            return Ok((operators::Column::Plain(columns[at].0.clone()), columns[at].1.clone()));
        }
        let mut all = Vector::from_values(data_type, []);
        for (values, _) in own() {
            self.host.take_memory(2 * values.memory_bytes())?;
            let column = Expr::column(0, values.data_type);
            let cast = if values.data_type == data_type {
                column
            } else {
                Expr::call(Function::Cast, vec![column], data_type)
            };
            all.append(evaluate(&cast, &|_| Vector::clone(values), values.len(), self.zone));
        }
        all.check()?;
        if own().all(|(_, marks)| marks.is_none()) {
            return Ok((all.into(), None));
        }
        self.allow_marks(all.len(), 1)?;
        let each = own().flat_map(|(values, marks)| (0..values.len()).map(|row| mark(marks, row)));
        Ok((
            all.into(),
            marks_of(each, own().flat_map(|(_, marks)| marks).all(|marks| marks.is_count)),
        ))
    }
}
