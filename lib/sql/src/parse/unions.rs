//! The body of a query: one `SELECT`, or a `UNION` of several.

use std::sync::Arc;

use quadrat_core::Result;
use sqlparser::ast::{SetExpr, SetOperator, SetQuantifier};

use super::expressions::Lowering;
use super::{Rows, Statement, clauses, unsupported};

impl Lowering {
    pub fn body(&mut self, body: &SetExpr) -> Result<Statement> {
        match body {
            SetExpr::Select(select) => clauses::select(select, self),
            SetExpr::Query(query) => self.subquery(query).map(Arc::unwrap_or_clone),
            SetExpr::SetOperation { op: SetOperator::Union, set_quantifier, left, right } => {
                // Before it recurses, so that this bounds the depth.
                self.count_selects(1)?;
                let distinct = match set_quantifier {
                    SetQuantifier::None | SetQuantifier::Distinct => true,
                    SetQuantifier::All => false,
                    _ => return Err(unsupported("UNION BY NAME")),
                };
                let parts = [self.parts(left, distinct)?, self.parts(right, distinct)?].concat();
                self.named_windows.clear();
                Ok(Statement { distinct, ..Statement::all_of(Rows::Results(parts)) })
            }
            SetExpr::SetOperation { op, .. } => Err(unsupported(op)),
            SetExpr::Values(_) => Err(unsupported("VALUES")),
            _ => Err(unsupported("a statement other than SELECT")),
        }
    }

    /// One side of a union, as the statements whose rows it has.
    fn parts(&mut self, side: &SetExpr, is_distinct: bool) -> Result<Vec<Arc<Statement>>> {
        if let SetExpr::Select(select) = side
            && matches!(select.distinct, Some(sqlparser::ast::Distinct::On(_)))
        {
            return Err(unsupported("DISTINCT ON in a UNION, without parentheses,"));
        }
        self.named_windows.clear();
        let mut statement = self.body(side)?;
        if let Rows::Results(parts) = &mut statement.from.rows
            && matches!(side, SetExpr::SetOperation { .. })
            && (is_distinct || !statement.distinct)
        {
            return Ok(std::mem::take(parts));
        }
        // The shards then send each row once, however many a table has.
        let is_plain = statement.group_by.is_empty() && statement.order_by.is_empty();
        statement.distinct |= is_distinct && is_plain && !statement.is_limited();
        Ok(vec![statement.into()])
    }
}
