//! Binding the aggregates that read their rows in an order. The keys and the value are packed into
//! one argument, so the shards need no state of their own for these.

use quadrat_core::DataType::Text;
use quadrat_core::expr::{Direction, Expr, Function, Node};
use quadrat_core::{Result, Value, invalid};

use super::bind::{Binder, ExprPlace, terms};
use super::operand::{Operand, literal};
use crate::aggregates::Takes;
use crate::parse::{Call, OrderTerm, Syntax};

pub type Order = Vec<(Expr, Direction)>;

impl Binder<'_> {
    /// The ORDER BY between a call's parentheses.
    pub fn order_in(&mut self, call: &Call, is_reversed: bool, place: ExprPlace) -> Result<Order> {
        let key = |term: &OrderTerm| {
            let direction = Direction {
                descending: term.descending != is_reversed,
                nulls_first: term.nulls_first != is_reversed,
            };
            Ok((self.expr(&term.syntax, place)?, direction))
        };
        call.order.iter().map(key).collect()
    }

    /// The argument of an aggregate that picks one row. All such aggregates break ties alike.
    pub fn packed_row(&mut self, value: Expr, order: Order) -> Result<Expr> {
        let ties = self.columns_read();
        self.packed(order, ties, value)
    }

    /// The argument of `string_agg`, and the value that it skips the NULLs of.
    pub fn packed_text(&mut self, call: &Call, place: ExprPlace) -> Result<(Expr, Expr)> {
        let value = self.expr(&call.arguments[0], place)?;
        let text = self.types.cast(Operand::Typed(value.clone()), Text)?;
        let mut order = self.order_in(call, false, place)?;
        let is_the_value = |key: &Expr| {
            *key == value
                || matches!(&text.node, Node::Call(Function::Cast, only) if only[0] == *key)
        };
        if call.distinct && !order.iter().all(|(key, _)| is_the_value(key)) {
            return Err(invalid!("with DISTINCT, string_agg can only be ordered by its own value"));
        }
        // Ties go by the value. A text is packed last anyway, but 9 must come before 10.
        if value != text {
            order.push((value.clone(), Direction::default()));
        }
        order.pop_if(|(key, direction)| *key == text && !direction.descending);
        Ok((self.packed(order, Vec::new(), text)?, value))
    }

    pub fn separator(&mut self, syntax: Option<&Syntax>) -> Result<String> {
        let Some(syntax) = syntax else { return Ok(",".into()) };
        let name = "the separator of string_agg";
        let separator = self.bind(syntax, ExprPlace::of_rows(name))?;
        match literal(&self.types.require(separator, Text, name)?) {
            Some(Value::Text(text)) => Ok(text.clone()),
            // As in PostgreSQL.
            Some(_null) => Ok(String::new()),
            None => Err(invalid!("STRING_AGG takes {}", Takes::ValueAndSeparator.usage())),
        }
    }

    fn packed(&mut self, order: Order, ties: Vec<Expr>, value: Expr) -> Result<Expr> {
        let (keys, order): (Vec<_>, _) = order.into_iter().unzip();
        let parts = [keys, ties, vec![value]].concat();
        self.charge(parts.iter().map(terms).sum())?;
        Ok(Expr::call(Function::Pack { order }, parts, Text))
    }
}

/// Of a packed argument: its value and then its keys, and their directions.
pub fn unpacked(argument: &Expr) -> Option<(Vec<Expr>, Vec<Direction>)> {
    let Node::Call(Function::Pack { order }, parts) = &argument.node else { return None };
    let keys = parts.iter().take(order.len());
    Some((parts.last().into_iter().chain(keys).cloned().collect(), order.clone()))
}
