//! One grouping of a `ROLLUP`, a `CUBE` or `GROUPING SETS`. The keys that it leaves out are NULL.
//!
//! A key is recognised as it is written. Once bound, two columns of a subquery may look the same, and a
//! constant may have been folded away.

use quadrat_core::DataType::Integer;
use quadrat_core::expr::Expr;
use quadrat_core::{DataType, Result, Value, invalid};

use super::bind::{Binder, ExprPlace};
use crate::parse::{Call, Syntax};

pub struct SubtotalKey<'a> {
    written: &'a Syntax,
    /// The same with positions for its columns' names, unless it is a constant.
    resolved: Option<Syntax>,
    data_type: DataType,
    is_dropped: bool,
}

impl<'a> Binder<'a> {
    pub fn note_subtotal_keys(&mut self) -> Result<()> {
        let statement = self.statement;
        let mut asks = !statement.dropped_keys.is_empty();
        statement
            .visit(&mut |it| asks |= matches!(it, Syntax::Call(call) if call.name == "grouping"));
        if !asks {
            return Ok(());
        }
        // A key that is left out must add no ranking and no step.
        let keys = Binder::new(statement, self.source.clone(), self.around).written_keys(&[])?;
        for (at, (written, key)) in keys.into_iter().enumerate() {
            let is_constant =
                key.columns().is_empty() && !matches!(written, Syntax::Name(_) | Syntax::Listed(_));
            self.subtotal_keys.push(SubtotalKey {
                written,
                resolved: (!is_constant).then(|| self.resolved(written)),
                data_type: key.data_type,
                is_dropped: statement.dropped_keys.contains(&at),
            });
        }
        self.subtotal_keys.sort_by_key(|key| key.is_dropped);
        Ok(())
    }

    fn resolved(&self, syntax: &Syntax) -> Syntax {
        fn resolve(binder: &Binder, syntax: &mut Syntax) {
            if let Syntax::Name(parts) = syntax
                && let Ok(Some(position)) = binder.find_column(parts)
            {
                *syntax = Syntax::Listed(position);
            }
            syntax.change_parts(&mut |part| resolve(binder, part));
        }
        let mut resolved = syntax.clone();
        resolve(self, &mut resolved);
        resolved
    }

    fn subtotal_key(&self, syntax: &Syntax) -> Option<&SubtotalKey<'a>> {
        self.subtotal_keys.first()?;
        let resolved = Some(self.resolved(syntax));
        self.subtotal_keys
            .iter()
            .find(|key| std::ptr::eq(key.written, syntax) || key.resolved == resolved)
    }

    /// The value of `syntax` in a group, if it is one of the keys.
    pub fn as_subtotal_key(&mut self, syntax: &Syntax, place: ExprPlace) -> Result<Option<Expr>> {
        match Some(syntax).filter(|_| place.measures).and_then(|it| self.subtotal_key(it)) {
            None => Ok(None),
            Some(key) if key.is_dropped => Ok(Some(Expr::literal(Value::Null, key.data_type))),
            Some(_) => self.expr(syntax, ExprPlace { measures: false, ..place }).map(Some),
        }
    }

    /// `GROUPING(a, b)` has a bit for each key, which is set if this grouping leaves it out.
    pub fn grouping(&self, call: &Call, place: ExprPlace) -> Result<Expr> {
        let refusal = || {
            invalid!("GROUPING takes 1 to 63 keys of GROUP BY, and stands where an aggregate can")
        };
        if !place.measures || !call.is_plain() || !(1..64).contains(&call.arguments.len()) {
            return Err(refusal());
        }
        let mut bits = 0;
        for argument in &call.arguments {
            let aliased = match argument {
                Syntax::Name(parts) => self.find_alias(&parts.join("."))?,
                _ => None,
            };
            let key = [argument].into_iter().chain(aliased).find_map(|it| self.subtotal_key(it));
            bits = 2 * bits + i64::from(key.ok_or_else(refusal)?.is_dropped);
        }
        Ok(Expr::literal(Value::Integer(bits), Integer))
    }
}
