//! The first phase of planning: binding a statement's clauses.

use quadrat_core::expr::Expr;
use quadrat_core::{Column, Result};

use super::bind::{Binder, ExprPlace};
use super::grouping::over_groups;
use super::{SELECT, Shape, SortKey, check_depth};
use crate::parse::{Label, Output, Syntax};

/// `conditions` and `keys` read the table's columns. The rest read a row's keys and measures.
pub struct Clauses {
    pub shape: Shape,
    pub conditions: Vec<Expr>,
    pub keys: Vec<Expr>,
    pub having: Option<Expr>,
    pub order: Vec<SortKey>,
    pub offset: usize,
    pub limit: Option<usize>,
    pub columns: Vec<Column>,
    pub outputs: Vec<Expr>,
}

impl Binder<'_> {
    pub fn clauses(&mut self) -> Result<Clauses> {
        let statement = self.statement;
        let outputs = statement.outputs.iter().map(|output| self.expr(&output.syntax, SELECT));
        let mut outputs = outputs.collect::<Result<Vec<_>>>()?;
        let conditions = self.conjuncts(statement.filter.as_ref(), ExprPlace::of_rows("WHERE"))?;
        let having =
            |syntax| self.condition(syntax, ExprPlace::of_groups("HAVING", true), "HAVING");
        let mut having = statement.having.as_ref().map(having).transpose()?;
        let order = self.asked_order()?;
        let (shape, keys) = self.shape(&outputs, &order)?;
        let mut order = self.whole_order(order, &keys);
        let keys = self.without_labels(keys)?;
        let sorted = order.iter().map(|key| &key.expr);
        outputs.iter().chain(&conditions).chain(&having).chain(sorted).try_for_each(check_depth)?;

        let sorted = order.iter_mut().map(|key| &mut key.expr);
        for expr in outputs.iter_mut().chain(&mut having).chain(sorted) {
            *expr = over_groups(expr, &keys, self.schema)?;
        }
        let columns = statement.outputs.iter().zip(&outputs);
        let columns = columns
            .map(|(output, expr)| Column { name: self.name_of(output), data_type: expr.data_type })
            .collect();
        let offset = self.row_count(statement.offset.as_ref(), "OFFSET")?.unwrap_or(0);
        let limit = self.row_count(statement.limit.as_ref(), "LIMIT")?;
        Ok(Clauses { shape, conditions, keys, having, order, offset, limit, columns, outputs })
    }

    fn name_of(&self, Output { syntax, label }: &Output) -> String {
        if let (Label::Text(_), Syntax::Name(parts)) = (label, syntax) {
            let column = self.find_column(parts).map(|at| self.schema.columns[at].name.as_str());
            if let Some(name) = column.or_else(|| self.find_definition(parts)) {
                return name.into();
            }
        }
        let (Label::Alias(name) | Label::Text(name)) = label;
        name.clone()
    }
}
