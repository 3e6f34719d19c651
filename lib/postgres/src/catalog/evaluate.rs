//! The value of an expression for one tuple.

use quadrat_core::Value;
use quadrat_core::expr::Comparison;
use quadrat_sql::plan::constant_value;

use super::plan::{Aggregate, Expr, Node, Query, Wanted};
use super::run::{Frame, Run, bytes_of, drop_repeats, items_of};
use crate::{Base, Datum, Result, refusal};

/// Of one text or array.
const MAX_DATUM_BYTES: usize = 8 << 20;

impl Run<'_> {
    /// The values, which count as held from now on.
    pub fn row<'e>(
        &self,
        exprs: impl IntoIterator<Item = &'e Expr>,
        frame: Option<&Frame>,
    ) -> Result<Vec<Datum>> {
        self.hold(size_of::<Vec<Datum>>())?;
        let held =
            |expr| self.value(expr, frame).and_then(|it| self.hold(it.memory_bytes()).map(|()| it));
        exprs.into_iter().map(held).collect()
    }

    pub fn all_hold<'e>(
        &self,
        conditions: impl IntoIterator<Item = &'e Expr>,
        frame: &Frame,
    ) -> Result<bool> {
        for condition in conditions {
            if self.value(condition, Some(frame))?.truth() != Some(true) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    pub fn value(&self, expr: &Expr, frame: Option<&Frame>) -> Result<Datum> {
        let held = self.held_bytes.get();
        let datum = self.nested(|| self.node(expr, frame))?;
        self.held_bytes.set(held);
        match datum.memory_bytes() {
            ..=MAX_DATUM_BYTES => Ok(datum),
            _ => Err(refusal!(OVER_LIMIT, "a value takes more than {MAX_DATUM_BYTES} bytes")),
        }
    }

    fn node(&self, expr: &Expr, frame: Option<&Frame>) -> Result<Datum> {
        let value = |expr| self.value(expr, frame);
        Ok(match &expr.node {
            Node::Constant(constant) => constant.clone().into(),
            Node::Parameter(number) => {
                let given = self.parameters.get(*number).cloned().unwrap_or(Datum::NULL);
                // A decimal or a span comes as whichever value suits a query of events.
                self.catalog.cast(given, Base::Unknown.one(), expr.of)?
            }
            Node::Column { up, slot, column } => {
                let frame = std::iter::successors(frame, |it| it.outer).nth(*up);
                frame.and_then(|it| it.tuple.get(*slot)?.get(*column)).cloned().into()
            }
            Node::Cast(operand) => self.catalog.cast(value(operand)?, operand.of, expr.of)?,
            Node::Logic { decider, operands } => {
                decide(*decider, operands.iter().map(|it| Ok(value(it)?.truth())))?
            }
            Node::Not(operand) => value(operand)?.truth().map(|truth| !truth).into(),
            Node::Compare(how, pair) => compare(*how, &value(&pair[0])?, &value(&pair[1])?).into(),
            Node::IsSame(pair) => (value(&pair[0])? == value(&pair[1])?).into(),
            Node::Any(how, pair) => match (value(&pair[0])?, value(&pair[1])?) {
                (_, array) if array.is_null() => Datum::NULL,
                (subject, array) => decide(
                    true,
                    items_of(array).into_iter().map(|it| Ok(compare(*how, &subject, &it.into()))),
                )?,
            },
            Node::Case(branches, otherwise) => {
                for [test, result] in branches {
                    if value(test)?.truth() == Some(true) {
                        return value(result);
                    }
                }
                value(otherwise)?
            }
            Node::Array(items) => Datum::Array(values(self.row(items, frame)?)?),
            Node::Subquery { query, wanted, number: None } => {
                self.subquery(query, *wanted, frame)?
            }
            Node::Subquery { query, wanted, number: Some(number) } => {
                self.remembered(*number, Vec::new(), |_| self.subquery(query, *wanted, frame))?
            }
            Node::Call(function, arguments) => {
                function.call(&self.row(arguments, frame)?, self.catalog)?
            }
            Node::Borrowed(number, syntax, arguments) => {
                self.remembered(*number, self.row(arguments, frame)?, |given| {
                    let value =
                        constant_value(syntax, &values(given.to_vec())?, &self.catalog.zone())?;
                    Ok(crate::cast(value, expr.of.base.holds(), &self.catalog.zone())?.into())
                })?
            }
            Node::Aggregate(aggregate) => self.aggregate(aggregate, frame)?,
            Node::RowNumber(window) => {
                frame.and_then(|it| it.row_numbers.get(*window)).copied().into()
            }
            Node::Refused(error) => return Err(error.clone()),
        })
    }

    fn remembered(
        &self,
        number: usize,
        arguments: Vec<Datum>,
        compute: impl FnOnce(&[Datum]) -> Result<Datum>,
    ) -> Result<Datum> {
        let key = (number, arguments);
        if let Some(known) = self.values.borrow().get(&key) {
            return Ok(known.clone());
        }
        let datum = compute(&key.1)?;
        self.keep(2 * bytes_of(&key.1) + datum.memory_bytes())?;
        self.values.borrow_mut().insert(key, datum.clone());
        Ok(datum)
    }

    fn subquery(&self, query: &Query, wanted: Wanted, frame: Option<&Frame>) -> Result<Datum> {
        let rows = self.query(query, frame)?;
        Ok(match wanted {
            Wanted::Exists => (!rows.is_empty()).into(),
            Wanted::Array => Datum::Array(values(rows.concat())?),
            Wanted::Value if rows.len() > 1 => {
                return Err(refusal!(
                    MANY_ROWS,
                    "a subquery that stands for a value gives more than one row"
                ));
            }
            Wanted::Value => rows.concat().pop().into(),
        })
    }

    fn aggregate(&self, aggregate: &Aggregate, frame: Option<&Frame>) -> Result<Datum> {
        let (mut frames, outer) = (Vec::new(), frame.and_then(|it| it.outer));
        for member in frame.iter().flat_map(|it| it.group).map(|tuple| Frame::of(tuple, outer)) {
            frames.extend(self.all_hold(&aggregate.filter, &member)?.then_some(member));
        }
        let positions = self.sorted(&frames, &aggregate.order)?;
        let rows =
            positions.into_iter().map(|at| self.row(&aggregate.arguments, Some(&frames[at])));
        let mut rows = rows.collect::<Result<_>>()?;
        if aggregate.is_distinct {
            drop_repeats(&mut rows);
        }
        aggregate.reducer.reduce(rows)
    }
}

fn values(data: Vec<Datum>) -> Result<Vec<Value>> {
    data.into_iter().map(Datum::into_value).collect()
}

fn compare(how: Comparison, left: &Datum, right: &Datum) -> Option<bool> {
    (!left.is_null() && !right.is_null()).then(|| how.holds(left.cmp(right)))
}

/// `decider` if any is that; or else NULL if any is NULL; or else its opposite.
fn decide(decider: bool, truths: impl Iterator<Item = Result<Option<bool>>>) -> Result<Datum> {
    let mut outcome = Some(!decider);
    for truth in truths {
        match truth? {
            Some(truth) if truth == decider => return Ok(decider.into()),
            Some(_) => {}
            None => outcome = None,
        }
    }
    Ok(outcome.into())
}
