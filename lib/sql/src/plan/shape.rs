//! What a result's rows are, and their order.
//!
//! To the shards they are always groups. `SELECT DISTINCT` groups by its outputs. So does a listing
//! of rows, which then repeats each group as often as it occurs.

use std::cmp::Ordering;

use quadrat_core::expr::{Expr, Node};
use quadrat_core::scan::{KeyOrder, Listing};
use quadrat_core::{DataType, Result, Value, invalid};

use super::bind::{Binder, ExprPlace};
use super::clauses::Block;
use super::per_actor::stray_having;
use super::{SELECT, distinct};
use crate::parse::{OrderTerm, Syntax};
use crate::settings::Reader;

pub const MAX_RESULT_ROWS: usize = 2_000_000;
/// Of a table's own rows, for a join, a union or a window on the merge server.
pub const MAX_FETCHED_ROWS: usize = 5_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Groups,
    /// Groups, without those whose outputs equal an earlier one's.
    DistinctGroups,
    /// Rows of the table.
    Listing,
}

#[derive(Clone, PartialEq)]
pub struct SortKey {
    pub expr: Expr,
    pub descending: bool,
    pub nulls_first: bool,
}

impl SortKey {
    pub fn ascending(expr: Expr) -> Self {
        Self { expr, descending: false, nulls_first: false }
    }

    #[inline]
    pub fn compare(&self, left: &Value, right: &Value) -> Ordering {
        let order = match (left, right) {
            (Value::Integer(left), Value::Integer(right)) => left.cmp(right),
            (Value::Null, _) | (_, Value::Null) => {
                let nulls_last = left.is_null().cmp(&right.is_null());
                return if self.nulls_first { nulls_last.reverse() } else { nulls_last };
            }
            _ => left.cmp(right),
        };
        if self.descending { order.reverse() } else { order }
    }
}

impl Binder<'_> {
    /// The shape and the keys.
    pub fn shape(&self, block: &Block) -> Result<(Shape, Vec<Expr>)> {
        let (statement, Block { outputs, order, having, .. }) = (self.statement, block);
        let keys = block.keys.clone();
        if !keys.is_empty() || !self.requests.is_empty() {
            let may_repeat = statement.distinct && keys.iter().any(|key| !outputs.contains(key));
            return Ok((if may_repeat { Shape::DistinctGroups } else { Shape::Groups }, keys));
        } else if having.is_some() {
            return Err(stray_having());
        }
        let keys = distinct(outputs.iter().chain(order.iter().map(|key| &key.expr)).cloned());
        if statement.distinct {
            Ok((Shape::Groups, keys))
        } else if !self.rankings.is_empty() || self.settings.fill_gaps {
            let taker = if self.settings.fill_gaps { "fill_gaps" } else { "top_values" };
            Err(invalid!("{taker} needs a GROUP BY"))
        } else {
            Ok((Shape::Listing, keys))
        }
    }

    /// The terms of ORDER BY. A bare name there is an output's before it is a column's.
    pub fn asked_order(&mut self) -> Result<Vec<SortKey>> {
        let mut order = Vec::new();
        for &OrderTerm { ref syntax, descending, nulls_first } in &self.statement.order_by {
            let output = match syntax {
                Syntax::Name(parts) if parts.len() == 1 => self.find_output(parts)?,
                other => self.by_position(other, "ORDER BY")?,
            };
            let expr = match output {
                Some(output) => self.expr(output, SELECT)?,
                None => self.expr(syntax, ExprPlace::of_results("ORDER BY"))?,
            };
            order.push(SortKey { expr, descending, nulls_first });
        }
        Ok(order)
    }

    /// The order asked for, and then the keys, so that no two rows tie.
    pub fn whole_order(&self, asked: Vec<SortKey>, keys: &[Expr]) -> Vec<SortKey> {
        let ascending = |expr: &Expr| SortKey::ascending(expr.clone());
        let terms = asked.into_iter().chain(keys.iter().map(ascending));
        let with_others_last = |term: SortKey| {
            let others = self.ranking_of(&term.expr).map(|ranking| ascending(&ranking.keys[0]));
            others.into_iter().chain([term])
        };
        terms.flat_map(with_others_last).collect()
    }

    /// As in PostgreSQL, NULL is the same as leaving the clause out.
    pub fn row_count(
        &mut self,
        syntax: Option<&Syntax>,
        clause: &'static str,
    ) -> Result<Option<usize>> {
        let Some(syntax) = syntax else { return Ok(None) };
        let count = self.bind(syntax, ExprPlace::of_rows(clause))?;
        match self.types.require(count, DataType::Integer, clause)?.node {
            Node::Literal(Value::Null) => Ok(None),
            Node::Literal(Value::Integer(count @ 0..)) => {
                Ok(Some(usize::try_from(count).unwrap_or(usize::MAX)))
            }
            _ => Err(invalid!("{clause} takes a constant integer, 0 or more")),
        }
    }
}

/// Asks each shard for the rows up to the end of the limit, unless that is more than may be fetched anyway.
/// `order` is in terms of the keys.
pub fn listing(
    order: &[SortKey],
    offset: usize,
    limit: usize,
    reader: Reader,
) -> Result<Option<Listing>> {
    let rows = limit.saturating_add(offset);
    if rows > MAX_RESULT_ROWS && reader == Reader::User {
        return Err(invalid!(
            "when listing rows, LIMIT plus OFFSET is at most {MAX_RESULT_ROWS}; to count them, use an \
             aggregate such as COUNT(*)"
        ));
    }
    Ok((rows <= MAX_FETCHED_ROWS).then(|| Listing { order: key_orders(order), rows: rows as u64 }))
}

/// A listing's order, as positions among its keys.
pub fn key_orders(order: &[SortKey]) -> Vec<KeyOrder> {
    let of_key = |&SortKey { ref expr, descending, nulls_first }: &SortKey| match expr.node {
        Node::Column(key) => Some(KeyOrder { key, descending, nulls_first }),
        // A constant orders nothing.
        _ => None,
    };
    order.iter().filter_map(of_key).collect()
}
