//! The body of a query: one `SELECT`, `VALUES`, or a `UNION`, `INTERSECT` or `EXCEPT` of several.

use std::sync::Arc;

use quadrat_core::Result;
use quadrat_core::expr::Comparison;
use sqlparser::ast::{SetExpr, SetOperator, SetQuantifier};

use super::expressions::Lowering;
use super::{Label, Output, Rows, Star, Statement, Syntax, clauses, unsupported};

/// The column that tells the sides of `INTERSECT` or `EXCEPT` apart.
const SIDE: &str = "(side of the set)";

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
            SetExpr::SetOperation { op, set_quantifier, left, right } => {
                if !matches!(set_quantifier, SetQuantifier::None | SetQuantifier::Distinct) {
                    return Err(unsupported(format!("{op} {set_quantifier}")));
                }
                self.count_selects(1)?;
                let sides = [self.side(left)?, self.side(right)?];
                self.named_windows.clear();
                Ok(compared(sides, *op == SetOperator::Intersect))
            }
            SetExpr::Values(values) => self.values(values).map(Statement::all_of),
            _ => Err(unsupported("a statement other than SELECT")),
        }
    }

    fn side(&mut self, side: &SetExpr) -> Result<Statement> {
        if let SetExpr::Select(select) = side
            && matches!(select.distinct, Some(sqlparser::ast::Distinct::On(_)))
        {
            return Err(unsupported("DISTINCT ON in a UNION, without parentheses,"));
        }
        self.named_windows.clear();
        self.body(side)
    }

    /// One side of a union, as the statements whose rows it has.
    fn parts(&mut self, side: &SetExpr, is_distinct: bool) -> Result<Vec<Arc<Statement>>> {
        let mut statement = self.side(side)?;
        if let Rows::Results(parts) = &mut statement.from.rows
            && matches!(side, SetExpr::SetOperation { op: SetOperator::Union, .. })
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

/// `INTERSECT`, or else `EXCEPT`: the groups of both sides' rows, by which sides they are on.
fn compared(sides: [Statement; 2], is_intersection: bool) -> Statement {
    let numbered = |(number, side): (usize, Statement)| {
        let mut part =
            Statement { distinct: true, ..Statement::all_of(Rows::Subquery(side.into())) };
        part.outputs
            .push(Output { syntax: Syntax::integer(number), label: Label::Alias(SIDE.into()) });
        Arc::new(part)
    };
    let end = |name| Syntax::call(name, vec![Syntax::Name(vec![SIDE.into()])]);
    let having = match is_intersection {
        true => Syntax::Compare(Comparison::Less, Box::new([end("min"), end("max")])),
        false => Syntax::Compare(Comparison::Equal, Box::new([end("max"), Syntax::integer(0)])),
    };
    let others = Star { item: None, changes: vec![(vec![SIDE.into()], None)] };
    Statement {
        outputs: vec![Output::unnamed(Syntax::AllColumns(others))],
        groups_by_all: true,
        having: Some(having),
        ..Statement::reading(Rows::Results(sides.into_iter().enumerate().map(numbered).collect()))
    }
}

/// A union's `ORDER BY` may repeat an expression that its first `SELECT` lists.
pub fn order_by_position(statement: &mut Statement) {
    let Rows::Results(parts) = &statement.from.rows else { return };
    let outputs = parts.iter().take(1).flat_map(|first| &first.outputs);
    let listed = outputs.take_while(|it| !matches!(it.syntax, Syntax::AllColumns(_)));
    for term in &mut statement.order_by {
        let is_computed = !matches!(&term.syntax, Syntax::Literal(_))
            && !matches!(&term.syntax, Syntax::Name(parts) if parts.len() == 1);
        if is_computed && let Some(at) = listed.clone().position(|it| it.syntax == term.syntax) {
            term.syntax = Syntax::integer(at + 1);
        }
    }
}
