//! Quadrat has no arrays. But the usual subscripts can be written out without one.

use quadrat_core::{Result, Value, invalid};
use sqlparser::ast::{AccessExpr, Expr, Subscript};

use super::expressions::Lowering;
use super::{Call, Syntax};

impl Lowering {
    pub fn subscript(&mut self, root: &Expr, chain: &[AccessExpr]) -> Result<Syntax> {
        let refusal = || {
            invalid!(
                "this subscript or field access is not supported; there are only text[2:5], \
                 string_split(text, ',')[2] and (array_agg(x ORDER BY y))[1], with constants. \
                 For a later item of array_agg, use row_number()"
            )
        };
        let Some((AccessExpr::Subscript(subscript), dotted)) = chain.split_last() else {
            return Err(refusal());
        };
        let mut subject = self.lower(root)?;
        for part in dotted {
            match (&mut subject, part) {
                (Syntax::Name(parts), AccessExpr::Dot(Expr::Identifier(name))) => {
                    parts.push(name.value.clone())
                }
                _ => return Err(refusal()),
            }
        }
        let mut position = |written: &Expr| match self.lower(written)? {
            Syntax::Literal(Value::Integer(number @ 1..)) => Ok(number as usize),
            _ => Err(refusal()),
        };
        match (subscript, subject) {
            (Subscript::Index { index }, Syntax::Call(call)) => {
                item_of(call, position(index)?).ok_or_else(refusal)
            }
            (Subscript::Slice { lower_bound, upper_bound, stride: None }, text) => {
                let first = lower_bound.as_ref().map_or(Ok(1), &mut position)?;
                let last = upper_bound.as_ref().map(position).transpose()?;
                let numbers =
                    [first].into_iter().chain(last.map(|last| (last + 1).saturating_sub(first)));
                Ok(Syntax::call(
                    "substr",
                    [text].into_iter().chain(numbers.map(Syntax::integer)).collect(),
                ))
            }
            _ => Err(refusal()),
        }
    }
}

fn item_of(call: Call, position: usize) -> Option<Syntax> {
    match (call.name.as_str(), &call.arguments[..]) {
        ("array_agg" | "list", _) if position == 1 => {
            Some(Syntax::Call(Call { name: "first".into(), distinct: false, ..call }))
        }
        (
            name @ ("string_split" | "str_split" | "split" | "string_to_array"),
            [text, separator @ Syntax::Literal(Value::Text(written))],
        ) if !written.is_empty() && call.is_plain() => {
            // PostgreSQL makes no item of an empty text.
            let text = match name {
                "string_to_array" => Syntax::call("nullif", vec![text.clone(), Syntax::text("")]),
                _ => text.clone(),
            };
            Some(Syntax::call("SPLIT", vec![text, separator.clone(), Syntax::integer(position)]))
        }
        _ => None,
    }
}
