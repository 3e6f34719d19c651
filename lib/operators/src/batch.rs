//! The rows of some whole actors, and expressions over them.

use std::cell::RefCell;
use std::sync::Arc;

use quadrat_core::expr::{Comparison, Data, Expr, Function, Node, State, Vector, evaluate};
use quadrat_core::{DataType, Result, Value};
use quadrat_simd::vectorised;

use crate::column::{VALUE_BYTES, take};
use crate::selection::{SET, flag};
use crate::{Column, Context, Selection, range_of_each_row};

/// All the batches of one run have the same actors, in the same order. An actor may have no rows.
#[derive(Clone)]
pub struct Batch {
    /// Where each actor's rows start, and then where the last one's end.
    pub bounds: Vec<u32>,
    pub columns: Vec<Column>,
}

impl Batch {
    pub fn rows(&self) -> usize {
        self.bounds.last().map_or(0, |end| *end as usize)
    }

    /// Only these rows.
    pub fn select(&self, only: &Selection, context: &Context) -> Result<Self> {
        let columns = self.columns.iter().map(|column| column.take(&only.rows, context));
        Ok(Self {
            columns: columns.collect::<Result<_>>()?,
            bounds: only.bounds_among(&self.bounds),
        })
    }

    /// `exprs` for some of the rows, or for all.
    pub fn project(
        &self,
        only: Option<&Selection>,
        exprs: &[Expr],
        context: &Context,
    ) -> Result<Self> {
        let Some(only) = only else {
            let columns = exprs.iter().map(|expr| self.evaluate(expr, context));
            return Ok(Self {
                bounds: self.bounds.clone(),
                columns: columns.collect::<Result<_>>()?,
            });
        };
        let mut read = Vec::from_iter(exprs.iter().flat_map(Expr::columns));
        read.sort_unstable();
        read.dedup();
        let columns = read.iter().map(|at| self.columns[*at].take(&only.rows, context));
        let columns = columns.collect::<Result<_>>()?;
        let exprs = Vec::from_iter(exprs.iter().map(|expr| renumbered(expr, &read)));
        Self { bounds: only.bounds_among(&self.bounds), columns }.project(None, &exprs, context)
    }

    /// The rows that meet every condition, unless all do. A row that one condition rejects can't fail
    /// another.
    pub fn passing(&self, conditions: &[Expr], context: &Context) -> Result<Option<Selection>> {
        if conditions.is_empty() {
            return Ok(None);
        }
        context.allow(self.rows(), 5)?;
        let (mut flags, mut failing) = (vec![SET; self.rows()], Vec::new());
        for condition in conditions {
            if self.keep_by_comparing(condition, &mut flags) {
                continue;
            }
            let truths = self.vector(condition, context)?;
            let each = flags.iter_mut().zip(truths.integers().iter().zip(&truths.states));
            vectorised!(each.for_each(|(out, (truth, state))| {
                *out &= flag((*state == State::Valid) & (*truth != 0) | (*state == State::Failed));
            }));
            failing.extend(truths.first_failed().map(|_| truths));
        }
        let passing = Selection::of_flags(&flags);
        failing.iter().try_for_each(|truths| truths.take(&passing.rows).check())?;
        Ok(Some(passing).filter(|it| it.rows.len() < self.rows()))
    }

    /// Takes the commonest condition without a vector between: a column against a constant.
    fn keep_by_comparing(&self, condition: &Expr, flags: &mut [u8]) -> bool {
        let Node::Call(Function::Compare(how), operands) = &condition.node else { return false };
        let (Node::Column(at), Node::Literal(value)) = (&operands[0].node, &operands[1].node)
        else {
            return false;
        };
        let (numbers, states, at, after) = match (&self.columns[*at], value, value.as_i64()) {
            (Column::Plain(vector), _, Some(number))
                if number < i64::MAX
                    && vector.failure.is_none()
                    && vector.data_type != DataType::Float =>
            {
                (vector.integers(), Ok(&vector.states), number, number + 1)
            }
            (Column::Coded(codes, texts), Value::Text(text), _) => {
                let Data::Texts(all) = &texts.data else { return false };
                let null = texts.len() - 1;
                let count = |is_before: fn(std::cmp::Ordering) -> bool| {
                    crate::sort::partition_point(0..null, |at| {
                        is_before(all.get(at).cmp(text.as_bytes()))
                    }) as i64
                };
                (&codes[..], Err(null as i64), count(|it| it.is_lt()), count(|it| it.is_le()))
            }
            _ => return false,
        };
        let (from, until, flip) = match how {
            Comparison::Equal => (at, after, 0),
            Comparison::NotEqual => (at, after, SET),
            Comparison::Less => (i64::MIN, at, 0),
            Comparison::LessOrEqual => (i64::MIN, after, 0),
            Comparison::Greater => (i64::MIN, after, SET),
            Comparison::GreaterOrEqual => (i64::MIN, at, SET),
        };
        let null = states.err().unwrap_or(0);
        let (has_null_code, each) = (states.is_err(), flags.iter_mut().zip(numbers));
        vectorised!(each.for_each(move |(out, number)| {
            let is_null = has_null_code & (*number == null);
            *out &= (flag((from <= *number) & (*number < until)) ^ flip) & flag(!is_null);
        }));
        if let Ok(states) = states {
            flags
                .iter_mut()
                .zip(states)
                .for_each(|(out, state)| *out &= flag(*state == State::Valid));
        }
        true
    }

    /// A row that fails is only marked, since it may yet be left out.
    pub fn evaluate(&self, expr: &Expr, context: &Context) -> Result<Column> {
        match expr.node {
            Node::Column(at) => Ok(self.columns[at].clone()),
            _ => self.vector(expr, context).map(Column::Plain),
        }
    }

    /// A column's own values.
    pub fn values(&self, column: &Column, context: &Context) -> Result<Arc<Vector>> {
        Ok(match column {
            Column::Plain(vector) => vector.clone(),
            Column::Actor => {
                take(context.actors(), &range_of_each_row(&self.bounds), context)?.into()
            }
            Column::Coded(codes, texts) => take(texts, &narrow(codes), context)?.into(),
        })
    }

    fn vector(&self, expr: &Expr, context: &Context) -> Result<Arc<Vector>> {
        let (rows, zone) = (self.rows(), context.zone);
        context.allow(rows, VALUE_BYTES)?;
        let (function, arguments) = match &expr.node {
            Node::Column(at) => return self.values(&self.columns[*at], context),
            Node::Literal(value) => return Ok(Vector::repeat(expr.data_type, value, rows).into()),
            Node::Call(function, arguments) => (function, arguments),
        };
        if let [only] = expr.columns()[..]
            && let Column::Coded(codes, texts) = &self.columns[only]
            && texts.len() <= rows
        {
            let by_code = evaluate(expr, &|_| Vector::clone(texts), texts.len(), zone);
            return take(&by_code, &narrow(codes), context).map(Arc::new);
        }
        // One call at a time, so that each argument may go by a dictionary.
        let refusal = RefCell::new(Ok(()));
        let argument = |at: usize| match self.vector(&arguments[at], context) {
            Ok(vector) => Arc::unwrap_or_clone(vector),
            Err(error) => {
                *refusal.borrow_mut() = Err(error);
                Vector::repeat(arguments[at].data_type, &Value::Null, rows)
            }
        };
        let columns = arguments.iter().enumerate().map(|(at, it)| Expr::column(at, it.data_type));
        let call = Expr::call(function.clone(), columns.collect(), expr.data_type);
        let values = evaluate(&call, &argument, rows, zone);
        if let Data::Texts(all) = &values.data {
            context.host.take_memory(all.total_bytes())?;
        }
        refusal.into_inner().map(|()| values.into())
    }
}

/// `expr` over only the columns `read`, which ascend.
pub(crate) fn renumbered(expr: &Expr, read: &[usize]) -> Expr {
    expr.with_columns(&mut |at, data_type| {
        Expr::column(read.partition_point(|it| *it < at), data_type)
    })
}

fn narrow(codes: &[i64]) -> Vec<u32> {
    codes.iter().map(|code| *code as u32).collect()
}
