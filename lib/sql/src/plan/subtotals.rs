//! One grouping of a `ROLLUP`, a `CUBE` or `GROUPING SETS`. The keys that it leaves out are NULL.

use quadrat_core::DataType::Integer;
use quadrat_core::expr::{Expr, Node};
use quadrat_core::{Result, Value, invalid};

use super::bind::{Binder, ExprPlace};
use super::clauses::Block;
use super::distinct;
use crate::parse::Call;

impl Binder<'_> {
    /// The keys that this grouping has, and those that it leaves out.
    fn kept_and_dropped(&mut self) -> Result<[Vec<Expr>; 2]> {
        let (mut kept, mut dropped) = (Vec::new(), Vec::new());
        for (at, key) in self.written_keys()?.into_iter().enumerate() {
            if self.statement.dropped_keys.contains(&at) { &mut dropped } else { &mut kept }
                .push(key);
        }
        if dropped.iter().any(|key| kept.contains(key)) {
            return Err(invalid!(
                "two keys of ROLLUP, CUBE or GROUPING SETS stand for the same value; write it the same way each time"
            ));
        }
        Ok([distinct(kept), dropped])
    }

    pub fn drop_keys(&mut self, block: &mut Block) -> Result<()> {
        if self.statement.dropped_keys.is_empty() {
            return Ok(());
        }
        let [kept, dropped] = self.kept_and_dropped()?;
        block.results_mut().for_each(|expr| make_null(expr, &kept, &dropped));
        block.keys = kept;
        Ok(())
    }

    /// `GROUPING(a, b)` has a bit for each key, which is set if this grouping leaves it out.
    pub fn grouping(&mut self, call: &Call, place: ExprPlace) -> Result<Expr> {
        let plain =
            Call { name: call.name.clone(), arguments: call.arguments.clone(), ..Call::default() };
        let refusal = || {
            invalid!("GROUPING takes 1 to 63 keys of GROUP BY, and stands where an aggregate can")
        };
        if !place.measures || *call != plain || !(1..64).contains(&call.arguments.len()) {
            return Err(refusal());
        }
        let ([kept, dropped], mut bits) = (self.kept_and_dropped()?, 0);
        for argument in &call.arguments {
            let key = self.expr(argument, ExprPlace { measures: false, ..place })?;
            if !kept.contains(&key) && !dropped.contains(&key) {
                return Err(refusal());
            }
            bits = 2 * bits + i64::from(dropped.contains(&key));
        }
        Ok(Expr::literal(Value::Integer(bits), Integer))
    }
}

fn make_null(expr: &mut Expr, kept: &[Expr], dropped: &[Expr]) {
    if dropped.contains(expr) {
        *expr = Expr::literal(Value::Null, expr.data_type);
    } else if !kept.contains(expr)
        && let Node::Call(_, arguments) = &mut expr.node
    {
        // A constant inside an expression is not the key, even if it equals it.
        let computed = arguments.iter_mut().filter(|it| !matches!(it.node, Node::Literal(_)));
        computed.for_each(|argument| make_null(argument, kept, dropped));
    }
}
