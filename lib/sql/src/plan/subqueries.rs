//! Subqueries that run before the `SELECT` that reads them: as its rows, as a value or as a set.
//!
//! Binding doesn't wait for one. It notes what it *needs*, and goes on as if that had no rows. Once
//! the needs are met, the statement is bound again.

use std::sync::Arc;

use quadrat_core::DataType::{Boolean, Integer};
use quadrat_core::expr::{Comparison, Expr, Function, Lookup, Vector};
use quadrat_core::result::{Accuracy, Marks};
use quadrat_core::sub_result::SubResult;
use quadrat_core::{Column, DataType, Result, Schema, Value, invalid};

use super::bind::{Binder, Surroundings};
use super::operand::{Operand, Types, literal, wider};
use super::source::Source;
use super::{position_or_push, with_select};
use crate::parse::{Statement, Syntax};

/// A set of up to so many values is written out, so that a shard may use its row index for it.
const MAX_LISTED_VALUES: usize = 1000;

#[derive(Clone, PartialEq)]
pub struct Subquery {
    pub statement: Arc<Statement>,
    /// Whether it is only searched. It then reads every actor, and its order doesn't matter.
    pub is_searched: bool,
}

/// The rows that a step on the merge server reads: those of each part in turn, cast to `columns`.
#[derive(Clone, Default)]
pub struct Input {
    pub parts: Vec<Subquery>,
    /// In place of parts: the rows of `VALUES` or of a series.
    pub written: Option<SubResult>,
    pub columns: Vec<Column>,
}

impl Input {
    /// After its columns come each row's place, and then one actor for all the rows.
    pub fn schema(&self) -> Schema {
        let hidden = ["place", "all"].map(|name| Column { name: name.into(), data_type: Integer });
        Schema {
            columns: [&self.columns[..], &hidden].concat(),
            actor: self.columns.len() + 1,
            time: None,
        }
    }
}

impl Surroundings<'_> {
    /// What a subquery gave, with `types` for its columns.
    pub fn searched(self, statement: Statement, types: &[DataType]) -> Arc<SubResult> {
        let subquery = Subquery { statement: statement.into(), is_searched: true };
        if let Some((_, result)) = self.question.results.iter().find(|(it, _)| *it == subquery) {
            return result.clone();
        }
        position_or_push(&mut self.tally.needs.borrow_mut(), subquery);
        let empty = |data_type: &DataType| (Vector::from_values(*data_type, []).into(), None);
        SubResult { columns: types.iter().map(empty).collect(), ..SubResult::default() }.into()
    }

    /// The same, where neither the order of its rows matters nor how often each comes.
    pub fn searched_as_set(self, statement: &Statement, types: &[DataType]) -> Arc<SubResult> {
        let mut statement = statement.clone();
        if !statement.is_limited() {
            (statement.distinct, statement.order_by) = (true, Vec::new());
        }
        self.searched(statement, types)
    }

    /// A source on the merge server, which reads the results of `parts`.
    pub fn source_of_results(self, parts: &[Arc<Statement>], columns: Vec<Column>) -> Source {
        let part = |statement: &Arc<Statement>| Subquery {
            statement: statement.clone(),
            is_searched: false,
        };
        self.source_of_input(Input {
            parts: parts.iter().map(part).collect(),
            written: None,
            columns,
        })
    }

    pub fn source_of_input(self, input: Input) -> Source {
        let mut inputs = self.tally.inputs.borrow_mut();
        inputs.push(input);
        Source::of_input(inputs.len() - 1, &inputs[inputs.len() - 1].schema())
    }

    /// The columns of a union. A bare NULL or quoted text takes the type of the other parts.
    pub fn united_columns(self, parts: &[Arc<Statement>]) -> Result<Vec<Column>> {
        let mut all: Option<Vec<(Column, bool)>> = None;
        for part in parts {
            let columns = with_select(part, self, |mut binder| {
                let outputs = binder.statement.outputs.iter();
                let are_typed = outputs
                    .map(|it| !matches!(it.syntax, Syntax::Literal(Value::Null | Value::Text(_))));
                Ok(Vec::from_iter(binder.block()?.columns().into_iter().zip(are_typed)))
            })?;
            let Some(all) = &mut all else {
                all = Some(columns);
                continue;
            };
            if all.len() != columns.len() {
                let (first, other) = (all.len(), columns.len());
                return Err(invalid!(
                    "the SELECTs of a UNION, INTERSECT or EXCEPT have {first} and {other} columns"
                ));
            }
            for ((column, is_typed), (other, _)) in all.iter_mut().zip(columns).filter(|it| it.1.1)
            {
                let (ours, theirs) = (column.data_type, other.data_type);
                column.data_type = if *is_typed { wider(ours, theirs) } else { Some(theirs) }
                    .ok_or_else(|| {
                        invalid!(
                            "UNION mixes {ours} and {theirs} in `{}`; cast one of them",
                            column.name
                        )
                    })?;
                *is_typed = true;
            }
        }
        Ok(all.into_iter().flatten().map(|(column, _)| column).collect())
    }
}

impl Binder<'_> {
    /// Of a subquery in one of this SELECT's expressions.
    pub fn columns_of(&self, statement: &Statement) -> Result<Vec<Column>> {
        let around = Surroundings { outer_names: &self.source.names, ..self.around };
        with_select(statement, around, |mut binder| Ok(binder.block()?.columns()))
    }

    pub fn scalar_subquery(&mut self, statement: &Statement) -> Result<Expr> {
        let columns = self.columns_of(statement)?;
        let [Column { data_type, .. }] = columns[..] else {
            return Err(invalid!(
                "a subquery that stands for a value must have one column, not {}",
                columns.len()
            ));
        };
        // A second row is enough to refuse it.
        let limit = statement.limit.clone().or(Some(Syntax::integer(2)));
        let result = self.around.searched(Statement { limit, ..statement.clone() }, &[data_type]);
        let (values, marks) = &result.columns[0];
        let value = match result.rows {
            0 => Expr::literal(Value::Null, data_type),
            1 => Expr::literal(values.value(0), data_type),
            _ => {
                return Err(invalid!(
                    "a subquery that stands for a value gave more than one row; aggregate it, add LIMIT 1, or use IN"
                ));
            }
        };
        Ok(match marks {
            _ if result.are_rows_in_doubt => unknown(value),
            Some(marks) => marked(value, Expr::literal(Value::Integer(0), Integer), marks.clone()),
            None => value,
        })
    }

    /// `subject IN (SELECT ...)`, where the subquery's one column has the type `theirs`.
    pub fn in_result(
        &self,
        subject: Operand,
        statement: &Statement,
        theirs: DataType,
    ) -> Result<Expr> {
        let types = self.types;
        // For its errors, and for the type that a constant takes.
        let other = Operand::Typed(Expr::column(0, theirs));
        types.compare(Comparison::Equal, subject.clone(), other.clone())?;
        let subject = types.unify(vec![subject, other], "IN")?.remove(0);
        let result = self.around.searched_as_set(statement, &[theirs]);
        let (values, _) = &result.columns[0];
        let cast = types.cast(Operand::Typed(Expr::column(0, theirs)), subject.data_type)?;
        let values = evaluated(&cast, &[values], result.rows, types)?;
        let holds_null = values.has_nulls();
        if holds_null {
            self.around.tally.add_null_set();
        }
        let test = match Lookup::distinct_keys(&[&values], 0..result.rows as u32).0 {
            _ if result.rows == 0 => Expr::literal(Value::Boolean(false), Boolean),
            rows if rows.len() <= MAX_LISTED_VALUES => {
                types.test(Function::In(listed(&values, &rows, holds_null)), vec![subject])?
            }
            rows => {
                let keys = Lookup::of(&[&values], &rows).into();
                let position = types.call(Function::Find(keys), vec![subject.clone()], Integer)?;
                // That is false for a value, or else NULL, exactly where the whole test should be.
                let absent =
                    types.test(Function::In(listed(&values, &[], holds_null)), vec![subject])?;
                types.test(Function::Or, vec![types.is_found(position)?, absent])?
            }
        };
        Ok(as_sure_as(&result, test))
    }
}

impl Types<'_> {
    pub fn is_found(self, position: Expr) -> Result<Expr> {
        self.test(Function::Not, vec![self.test(Function::IsNull, vec![position])?])
    }

    /// Whether `keys` are among some `rows` of `known`, for a condition: it may be NULL in place of false.
    pub fn is_among(
        self,
        position: Expr,
        keys: &[Expr],
        known: &[&Vector],
        rows: &[u32],
    ) -> Result<Expr> {
        match (keys, known) {
            ([key], [values])
                if (1..=MAX_LISTED_VALUES).contains(&rows.len()) && literal(key).is_none() =>
            {
                self.test(Function::In(listed(values, rows, false)), vec![key.clone()])
            }
            _ => self.is_found(position),
        }
    }
}

fn listed(values: &Vector, rows: &[u32], with_null: bool) -> Vec<Value> {
    let values = rows.iter().map(|row| values.value(*row as usize));
    let mut values = Vec::from_iter(values.chain(with_null.then_some(Value::Null)));
    values.sort_unstable();
    values
}

pub fn evaluated(expr: &Expr, columns: &[&Vector], rows: usize, types: Types) -> Result<Vector> {
    let values = quadrat_core::expr::evaluate(expr, &|at| columns[at].clone(), rows, types.zone);
    values.check().map(|()| values)
}

/// `value`, with the mark at `position`. It is never folded, since a constant has no mark.
pub fn marked(value: Expr, position: Expr, marks: Arc<Marks>) -> Expr {
    let data_type = value.data_type;
    Expr::call(Function::Marked(marks), vec![value, position], data_type)
}

/// A test of whether something is in `set`, which is `unknown` unless all of that is exact.
pub fn as_sure_as(set: &SubResult, test: Expr) -> Expr {
    let is_in_doubt = set.are_rows_in_doubt || set.columns.iter().any(|(_, marks)| marks.is_some());
    if is_in_doubt { unknown(test) } else { test }
}

pub fn unknown(value: Expr) -> Expr {
    let marks = Marks { each: vec![Accuracy::Unknown], is_count: false };
    marked(value, Expr::literal(Value::Integer(0), Integer), marks.into())
}
