//! GROUP BY: which expressions are the keys, and restating the others in terms of them.

use quadrat_core::expr::{Expr, Function, Node};
use quadrat_core::{DataType, Result, Schema, Value, invalid};

use super::bind::{Binder, ExprPlace};
use super::distinct;
use super::measures::FIRST_MEASURE;
use super::windows::FIRST_WINDOW;
use crate::parse::Syntax;

const GROUP_BY: ExprPlace = ExprPlace { keys: true, ..ExprPlace::of_rows("GROUP BY") };

impl<'a> Binder<'a> {
    /// The distinct keys, in the order written.
    pub fn keys(&mut self, outputs: &[Expr]) -> Result<Vec<Expr>> {
        if self.statement.groups_by_all {
            let is_key = |it: &&Expr| it.columns().last().is_some_and(|last| *last < FIRST_MEASURE);
            return Ok(distinct(outputs.iter().filter(is_key).cloned()));
        }
        let keys = self.written_keys(&self.statement.dropped_keys)?;
        Ok(distinct(keys.into_iter().map(|(_, key)| key)))
    }

    /// For each term of GROUP BY that is not `dropped`: what it stands for, as written and bound.
    pub fn written_keys(&mut self, dropped: &[usize]) -> Result<Vec<(&'a Syntax, Expr)>> {
        let (mut all, mut keys) = (Vec::new(), Vec::new());
        // The keys that name both a column and an alias, with what the alias stands for.
        let mut rivals = Vec::new();
        let terms =
            self.statement.group_by.iter().enumerate().filter(|(at, _)| !dropped.contains(at));
        for (_, written) in terms {
            let mut syntax = self.by_position(written, "GROUP BY")?.unwrap_or(written);
            if let Syntax::Name(parts) = written
                && let [name] = &parts[..]
                && let Ok(Some(aliased)) = self.find_alias(name)
            {
                if matches!(self.find_column(parts), Ok(None))
                    && self.find_definition(parts).is_none()
                {
                    // Here an alias comes before a name of the SELECT around it.
                    syntax = aliased;
                } else if let Ok(bound) = self.expr(aliased, GROUP_BY) {
                    rivals.push((keys.len(), aliased, bound));
                }
            }
            all.push(syntax);
            keys.push(self.expr(syntax, GROUP_BY)?);
        }
        // The column wins, unless that leaves the alias ungrouped, or periods without a bucket.
        let raw_time = self.source.schema.time.map(|time| Expr::column(time, DataType::Timestamp));
        let raw_time = raw_time.filter(|_| self.has_periods());
        loop {
            let undecided = rivals.len();
            rivals.retain(|(key, aliased, bound)| {
                let column_wins = raw_time.as_ref() != Some(&keys[*key])
                    && over_groups(bound, &keys, &self.source.schema).is_ok();
                if !column_wins {
                    (all[*key], keys[*key]) = (aliased, bound.clone());
                }
                column_wins
            });
            if rivals.len() == undecided {
                break;
            }
        }
        Ok(all.into_iter().zip(keys).collect())
    }

    /// The output that a bare number stands for in GROUP BY or ORDER BY.
    pub fn by_position(&self, syntax: &Syntax, clause: &str) -> Result<Option<&'a Syntax>> {
        let outputs = &self.statement.outputs;
        match syntax {
            Syntax::Literal(Value::Integer(number))
                if (1..=outputs.len() as i64).contains(number) =>
            {
                Ok(Some(&outputs[*number as usize - 1].syntax))
            }
            Syntax::Literal(Value::Integer(number)) => Err(invalid!(
                "{clause} {number} is not a position in the SELECT list, which has {}",
                outputs.len()
            )),
            Syntax::Literal(_) | Syntax::Parameter(_) => Err(invalid!(
                "{clause} a constant does nothing; write a name without single quotes, or a position"
            )),
            _ => Ok(None),
        }
    }
}

/// Restates a bound expression so that its columns are the keys and then the measures.
/// Window functions keep their numbers.
pub fn over_groups(expr: &Expr, keys: &[Expr], schema: &Schema) -> Result<Expr> {
    let data_type = expr.data_type;
    let (function, arguments) = match (&expr.node, keys.iter().position(|key| key == expr)) {
        (Node::Literal(_), _) => return Ok(expr.clone()),
        (_, Some(key)) => return Ok(Expr::column(key, data_type)),
        (Node::Column(position), None) => {
            return match *position {
                FIRST_WINDOW.. => Ok(expr.clone()),
                FIRST_MEASURE.. => {
                    Ok(Expr::column(keys.len() + position - FIRST_MEASURE, data_type))
                }
                _ => Err(invalid!(
                    "`{}` must be in GROUP BY, or inside an aggregate",
                    schema.columns[*position].name
                )),
            };
        }
        (Node::Call(function, arguments), None) => (function, arguments),
    };
    // Chains are flat, so the key `a || b` is not a subtree of `a || b || c` but its start.
    let is_chain = matches!(function, Function::And | Function::Or | Function::Concat);
    let starts = keys.iter().enumerate().filter_map(|(key, expr)| match &expr.node {
        Node::Call(same, start) if is_chain && same == function && arguments.starts_with(start) => {
            Some((start.len(), key))
        }
        _ => None,
    });
    let start = starts.max();
    let first = start.map(|(_, key)| Ok(Expr::column(key, data_type)));
    let rest = &arguments[start.map_or(0, |(length, _)| length)..];
    let arguments =
        first.into_iter().chain(rest.iter().map(|argument| over_groups(argument, keys, schema)));
    Ok(Expr::call(function.clone(), arguments.collect::<Result<_>>()?, data_type))
}
