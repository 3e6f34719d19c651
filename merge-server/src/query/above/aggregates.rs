//! The marks of aggregates of estimates.
//!
//! An aggregate of inexact values runs with three more beside it: over the low ends, over the high
//! ends, and one that finds the worst mark among its rows.

use quadrat_core::expr::{Data, State, Vector};
use quadrat_core::relation::{Reducer, ReducerKind};
use quadrat_core::result::Accuracy;
use quadrat_core::{DataType, Result, Value};
use quadrat_operators::Batch;

use super::Runner;
use super::marked::{ColumnMarks, MarkedBatch, mark, marks_of};

/// How sure one row leaves an aggregate. The worst is the greatest.
const EXACT: i64 = 0;
const BOUNDED: i64 = 1;
const UNKNOWN: i64 = 2;

impl Runner<'_> {
    /// The aggregates that run beside `reducer`, or none if it reads only exact values. What they read is
    /// added to `input`.
    pub fn companions(
        &self,
        reducer: &Reducer,
        rows: &MarkedBatch,
        input: &mut Batch,
    ) -> Result<Vec<Reducer>> {
        let read = Vec::from_iter(reducer.clone().columns_mut().map(|at| *at));
        if !rows.has_marks(read.iter().copied()) {
            return Ok(Vec::new());
        }
        let count = rows.batch.rows();
        self.allow_marks(count, 2)?;
        use ReducerKind::{Avg, Max, Min, Sum};
        let bounded = reducer
            .arguments
            .first()
            .copied()
            .filter(|_| matches!(reducer.kind, Sum | Avg | Min | Max));
        let truths =
            reducer.filter.map(|at| self.values(&rows.batch, at).map(|it| (at, it))).transpose()?;
        let grade = |row: usize| {
            let of_column = |at: &usize| match mark(&rows.marks[*at], row) {
                Accuracy::Exact => EXACT,
                Accuracy::Estimate { .. } if bounded == Some(*at) && reducer.filter != bounded => {
                    BOUNDED
                }
                _ => UNKNOWN,
            };
            match &truths {
                Some((at, truths)) if of_column(at) == EXACT && !truths.is_true(row) => EXACT,
                _ => read.iter().map(of_column).max().unwrap_or(EXACT),
            }
        };
        let mut companion = |values: Vector, kind: ReducerKind, filter| {
            let data_type = values.data_type;
            input.columns.push(values.into());
            Reducer { kind, arguments: vec![input.columns.len() - 1], filter, data_type }
        };
        let grades = Data::Integers((0..count).map(grade).collect());
        let mut companions = vec![companion(
            Vector::new(DataType::Integer, grades, vec![State::Valid; count]),
            Max,
            None,
        )];
        if let Some(at) = bounded {
            let values = self.values(&rows.batch, at)?;
            for side in 0..2 {
                let end = |row: usize| match (mark(&rows.marks[at], row), values.value(row)) {
                    (Accuracy::Estimate { low, high }, _) => [low, high][side],
                    (_, Value::Float(number)) => number,
                    (_, other) => other.as_i64().unwrap_or(0) as f64,
                };
                let data = Data::Floats((0..count).map(end).collect());
                let ends = Vector { data_type: DataType::Float, data, ..Vector::clone(&values) };
                companions.push(companion(ends, reducer.kind.clone(), reducer.filter));
            }
        }
        Ok(companions)
    }

    /// An aggregate's marks, from the columns of `output` that its companions gave.
    pub fn marks_by_companions(
        &self,
        output: &Batch,
        companions: std::ops::Range<usize>,
    ) -> Result<ColumnMarks> {
        let columns: Vec<_> =
            companions.map(|at| self.values(output, at)).collect::<Result<_>>()?;
        let Some((grades, ends)) = columns.split_first() else { return Ok(None) };
        self.allow_marks(output.rows(), 1)?;
        let accuracy = |row: usize| match (
            grades.value(row).as_i64(),
            &Vec::from_iter(ends.iter().map(|it| it.value(row)))[..],
        ) {
            (None | Some(EXACT), _) => Accuracy::Exact,
            (Some(BOUNDED), &[Value::Float(low), Value::Float(high)])
                if (high - low).is_finite() =>
            {
                Accuracy::Estimate { low, high }
            }
            _ => Accuracy::Unknown,
        };
        Ok(marks_of((0..output.rows()).map(accuracy), false))
    }
}
