//! Groups, windows and joins, with their marks. A column of row numbers goes through each step, to show
//! which row a value came from.

use quadrat_core::expr::{Expr, Function, Vector};
use quadrat_core::relation::{
    Group, Join, JoinKind, Reducer, ReducerKind, Step, Window, WindowFunction,
};
use quadrat_core::result::Accuracy;
use quadrat_core::{DataType, Result, Value, invalid};
use quadrat_operators::{Batch, Column};

use super::Runner;
use super::marked::{
    ColumnMarks, MarkedBatch, in_doubt, mark, marks_of, row_numbers, rows_in, taken,
};

fn unknown(rows: usize) -> ColumnMarks {
    in_doubt(&None, rows)
}

impl Runner<'_> {
    /// The batch with its row numbers, and their position.
    fn numbered(&self, rows: &MarkedBatch) -> Result<(Batch, usize)> {
        self.allow_marks(rows.batch.rows(), 1)?;
        let mut batch = rows.batch.clone();
        batch.columns.push(row_numbers(batch.rows()));
        Ok((batch, rows.marks.len()))
    }

    fn step<const N: usize>(&self, step: Step, inputs: [Batch; N]) -> Result<Batch> {
        quadrat_operators::run_step(&step, inputs.into(), self.context)
    }

    /// `marks` in the order of the row numbers at `numbers`.
    fn moved(
        &self,
        marks: &[ColumnMarks],
        output: &Batch,
        numbers: usize,
    ) -> Result<Vec<ColumnMarks>> {
        self.allow_marks(output.rows(), marks.iter().flatten().count())?;
        let numbers = self.values(output, numbers)?;
        Ok(marks.iter().map(|marks| taken(marks, rows_in(&numbers))).collect())
    }

    pub fn group(&self, group: &Group, rows: MarkedBatch) -> Result<MarkedBatch> {
        let is_in_doubt =
            rows.is_in_doubt | self.note_comparing(rows.has_marks(group.keys.iter().copied()));
        let is_one_group =
            group.keys.iter().all(|key| matches!(rows.batch.columns[*key], Column::Actor));
        let ((mut input, numbers), mut step) = (self.numbered(&rows)?, group.clone());
        let width = group.keys.len() + group.reducers.len();
        let first_row = Reducer {
            kind: ReducerKind::Min,
            arguments: vec![numbers],
            filter: None,
            data_type: DataType::Integer,
        };
        step.reducers.push(first_row);
        let mut companions = Vec::new();
        for reducer in &group.reducers {
            let first = step.keys.len() + step.reducers.len();
            step.reducers.extend(self.companions(reducer, &rows, &mut input)?);
            companions.push(first..step.keys.len() + step.reducers.len());
        }
        let mut batch = match is_one_group && input.rows() == 0 {
            true => of_no_rows(&step),
            false => self.step(Step::Group(step.into()), [input])?,
        };
        let of_keys = Vec::from_iter(group.keys.iter().map(|key| rows.marks[*key].clone()));
        let mut marks = self.moved(&of_keys, &batch, width)?;
        for companions in companions {
            marks.push(if is_in_doubt {
                unknown(batch.rows())
            } else {
                self.marks_by_companions(&batch, companions)?
            });
        }
        batch.columns.truncate(width);
        Ok(MarkedBatch { batch, marks, is_in_doubt: is_in_doubt && !is_one_group })
    }

    pub fn window(&self, window: &Window, rows: MarkedBatch) -> Result<MarkedBatch> {
        let ((mut input, numbers), mut step) = (self.numbered(&rows)?, window.clone());
        let mut companions = Vec::new();
        for function in &window.functions {
            let first = step.functions.len();
            step.functions.extend(match *function {
                WindowFunction::Shift { by, among, .. } => {
                    vec![WindowFunction::Shift { value: numbers, by, default: None, among }]
                }
                WindowFunction::Pick { place, frame, among, .. } => {
                    vec![WindowFunction::Pick { value: numbers, place, frame, among }]
                }
                WindowFunction::Reduce(ref reducer, frame) => {
                    let reducers = self.companions(reducer, &rows, &mut input)?;
                    reducers.into_iter().map(|it| WindowFunction::Reduce(it, frame)).collect()
                }
                _ => Vec::new(),
            });
            companions.push(first..step.functions.len());
        }
        let first = input.columns.len();
        let mut batch = self.step(Step::Window(step.into()), [input])?;
        let mut marks = self.moved(&rows.marks, &batch, numbers)?;
        let sorted = MarkedBatch { batch: batch.clone(), marks: marks.clone(), is_in_doubt: false };
        let has_inexact_keys = rows.has_marks(
            window.partition.iter().copied().chain(window.order.iter().map(|it| it.key)),
        );
        let in_place = Vec::from_iter(0..batch.rows() as u32);
        let has_inexact_ties =
            sorted.may_be_misordered(&window.whole_order(), &in_place, self.context)?;

        for (function, companions) in window.functions.iter().zip(companions) {
            let skips_by_estimates = matches!(
                *function,
                WindowFunction::Shift { among, .. } | WindowFunction::Pick { among, .. }
                    if rows.has_marks(among.into_iter())
            );
            let is_misplaced = has_inexact_keys
                || skips_by_estimates
                || (has_inexact_ties && function.depends_on_ties());
            let is_in_doubt = rows.is_in_doubt | self.note_comparing(is_misplaced);
            let (companions, count) =
                (first + companions.start..first + companions.end, batch.rows());
            self.allow_marks(count, 2)?;
            let carried = |value: usize, default: Option<usize>| {
                let sources = self.values(&batch, companions.start)?;
                let of_default = |row| default.map_or(Accuracy::Exact, |at| mark(&marks[at], row));
                let each = rows_in(&sources).enumerate().map(|(row, from)| {
                    from.map_or_else(|| of_default(row), |from| mark(&rows.marks[value], from))
                });
                let is_count = [value]
                    .iter()
                    .chain(&default)
                    .flat_map(|at| &rows.marks[*at])
                    .all(|it| it.is_count);
                let carried = marks_of(each, is_count);
                Result::<_>::Ok(if is_in_doubt { in_doubt(&carried, count) } else { carried })
            };
            let own = match *function {
                WindowFunction::Shift { value, default, .. } => carried(value, default)?,
                WindowFunction::Pick { value, .. } => carried(value, None)?,
                _ if is_in_doubt => unknown(count),
                WindowFunction::Reduce(..) => {
                    self.marks_by_companions(&batch, companions.clone())?
                }
                _ if rows.has_marks(function.clone().columns_mut().into_iter().map(|at| *at)) => {
                    unknown(count)
                }
                _ => None,
            };
            marks.push(own);
        }
        batch.columns.truncate(first + window.functions.len());
        batch.columns.drain(numbers..first);
        Ok(MarkedBatch { batch, marks, is_in_doubt: rows.is_in_doubt })
    }

    /// The conditions that need their marks are not tested here, but added to `later`.
    pub fn join(
        &self,
        join: &Join,
        [left, right]: [MarkedBatch; 2],
        later: &mut Vec<Expr>,
    ) -> Result<MarkedBatch> {
        let ((left_batch, left_width), (right_batch, right_width)) =
            (self.numbered(&left)?, self.numbered(&right)?);
        let both = MarkedBatch { marks: [&left.marks[..], &right.marks].concat(), ..left.clone() };
        let mut step = join.clone();
        if join.kind == JoinKind::Inner {
            later.extend(step.conditions.extract_if(.., |it| both.is_inexact(it)));
        }
        let mut takes_end = false;
        for condition in step.conditions.iter().filter(|it| both.is_inexact(it)) {
            condition.visit_calls(&mut |function, _| {
                takes_end |= matches!(function, Function::End { .. })
            });
        }
        if takes_end {
            return Err(invalid!(
                "low or high of an estimate is not supported in the ON of an outer join; take it in that side"
            ));
        }
        let keys = join.equal.iter().flat_map(|[ours, theirs]| [*ours, left_width + theirs]);
        let compares = self.note_comparing(
            both.has_marks(keys) || step.conditions.iter().any(|it| both.is_inexact(it)),
        );
        let mut past_numbers =
            |at: usize, data_type| Expr::column(at + usize::from(at >= left_width), data_type);
        step.conditions.iter_mut().for_each(|it| *it = it.with_columns(&mut past_numbers));

        let mut batch = self.step(Step::Join(step.into()), [left_batch, right_batch])?;
        let mut of_left = self.moved(&left.marks, &batch, left_width)?;
        let mut of_right = self.moved(&right.marks, &batch, left_width + 1 + right_width)?;
        // A side that may be wrongly matched may also be wrongly NULL.
        for (marks, first, is_optional, is_in_doubt) in [
            (&mut of_left, 0, join.kind == JoinKind::Full, left.is_in_doubt),
            (&mut of_right, left_width + 1, join.kind != JoinKind::Inner, right.is_in_doubt),
        ] {
            if is_optional && (compares || is_in_doubt) {
                self.allow_marks(batch.rows(), marks.len())?;
                let own = batch.columns[first..].iter().zip(marks);
                own.filter(|(it, _)| !matches!(it, Column::Actor))
                    .for_each(|(_, it)| *it = in_doubt(it, batch.rows()));
            }
        }
        let marks = [of_left, of_right].concat();
        batch.columns.pop();
        batch.columns.remove(left_width);
        Ok(MarkedBatch {
            batch,
            marks,
            is_in_doubt: compares || left.is_in_doubt || right.is_in_doubt,
        })
    }
}

/// The one row that aggregates without GROUP BY give of no rows.
fn of_no_rows(group: &Group) -> Batch {
    let of_reducer = |reducer: &Reducer| {
        let is_count = matches!(reducer.kind, ReducerKind::Count | ReducerKind::CountDistinct);
        Vector::repeat(
            reducer.data_type,
            &if is_count { Value::Integer(0) } else { Value::Null },
            1,
        )
        .into()
    };
    let columns =
        group.keys.iter().map(|_| Column::Actor).chain(group.reducers.iter().map(of_reducer));
    Batch { bounds: vec![0, 1], columns: columns.collect() }
}
