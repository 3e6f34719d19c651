//! A window across actors can't run on a shard. So its `SELECT` is cut in two: a subquery that gives
//! all that the windows read, and a `SELECT` above that result.

use quadrat_core::{Result, Value, same_name};

use super::bind::{Binder, ExprPlace};
use super::measures::is_aggregate;
use super::position_or_push;
use super::windows::follows_actor;
use crate::parse::{Call, Label, OrderTerm, Output, Rows, Statement, Syntax};

struct Lifter<'b, 'a> {
    binder: &'b Binder<'a>,
    /// The calls of the windows across actors.
    across: Vec<&'a Syntax>,
    /// The aliases of the outputs that use one.
    aliases: Vec<&'a str>,
    /// The subquery's outputs. It keeps the statement's own in their places, for GROUP BY to name.
    below: Vec<Syntax>,
}

impl<'a> Binder<'a> {
    /// The statement as two, if it has a window across actors.
    pub fn lifted(&self) -> Result<Option<Statement>> {
        let (statement, mut windows, mut across) = (self.statement, Vec::new(), Vec::new());
        statement.visit(&mut |syntax| match syntax {
            Syntax::Call(Call { name, over: Some(over), .. }) if !follows_actor(name) => {
                windows.push((syntax, over))
            }
            _ => {}
        });
        for (call, over) in windows.into_iter().filter(|_| !self.source.is_merged) {
            let (actor, mut keys) = (self.source.actor(), over.partition.iter());
            // Whatever doesn't bind is refused later, in its place.
            let mut trial = Binder::new(statement, self.source.clone(), self.around);
            if !keys.any(|key| {
                trial.expr(key, ExprPlace::of_rows("a window")).is_ok_and(|it| it == actor)
            }) {
                across.push(call);
            }
        }
        if across.is_empty() {
            return Ok(None);
        }
        let mut lifter = Lifter { binder: self, across, aliases: Vec::new(), below: Vec::new() };
        // One alias may use another, in any order.
        let mut others = Vec::from_iter(&statement.outputs);
        while let found @ [_, ..] =
            &Vec::from_iter(others.extract_if(.., |it| lifter.stays_above(&it.syntax)))[..]
        {
            lifter.aliases.extend(found.iter().filter_map(|it| match &it.label {
                Label::Alias(alias) => Some(alias.as_str()),
                Label::Text(_) => None,
            }));
        }
        let mut outputs = statement.outputs.clone();
        for output in outputs.iter_mut().filter(|it| lifter.stays_above(&it.syntax)) {
            *output = Output::unnamed(Syntax::Literal(Value::Null));
        }
        lifter.below = outputs.iter().map(|output| output.syntax.clone()).collect();

        let output = |it: &Output| Output {
            syntax: lifter.lift(&it.syntax),
            label: Label::Alias(self.name_of(it)),
        };
        let above = statement.outputs.iter().map(output).collect();
        let qualify = statement.qualify.as_ref().map(|it| lifter.lift(it));
        let mut order_by = Vec::new();
        for term in &statement.order_by {
            let named = match &term.syntax {
                Syntax::Name(parts) if parts.len() == 1 => self.find_output(parts)?,
                _ => None,
            };
            let position = statement.outputs.iter().position(|it| Some(&it.syntax) == named);
            let position = position.map(|at| Syntax::Literal(Value::Integer(at as i64 + 1)));
            order_by.push(OrderTerm {
                syntax: position.unwrap_or_else(|| lifter.lift(&term.syntax)),
                ..*term
            });
        }
        outputs.extend(lifter.below.drain(outputs.len()..).map(Output::unnamed));
        let Statement { distinct, limit, offset, .. } = statement.clone();
        let (no_order, below) = (Vec::new(), statement.clone());
        let below = Statement {
            outputs,
            distinct: false,
            qualify: None,
            order_by: no_order,
            limit: None,
            offset: None,
            ..below
        };
        let from = Statement::reading(Rows::Results(vec![below.into()]));
        Ok(Some(Statement { outputs: above, distinct, qualify, order_by, limit, offset, ..from }))
    }
}

impl Lifter<'_, '_> {
    fn stays_above(&self, syntax: &Syntax) -> bool {
        let is_alias = |parts: &[String]| {
            let name = parts.join(".");
            self.aliases.iter().any(|alias| same_name(alias, &name))
                && matches!(self.binder.find_column(parts), Ok(None))
                && self.binder.find_definition(parts).is_none()
        };
        let mut found = matches!(syntax, Syntax::Tuple(_));
        syntax.visit(&mut |part| {
            found |= self.across.contains(&part)
                || matches!(part, Syntax::Name(parts) if is_alias(parts));
        });
        found
    }

    /// `syntax` over the subquery's columns.
    fn lift(&mut self, syntax: &Syntax) -> Syntax {
        let mut lifted = syntax.clone();
        if self.stays_above(syntax) {
            lifted.change_parts(&mut |part| *part = self.lift(part));
            return lifted;
        }
        // A constant stays one, since its place may ask for that.
        let mut reads_rows = false;
        syntax.visit(&mut |part| {
            reads_rows |= match part {
                Syntax::Call(call) => call.over.is_some() || is_aggregate(&call.name),
                other => matches!(other, Syntax::Name(_) | Syntax::Listed(_)),
            }
        });
        if reads_rows { Syntax::Listed(position_or_push(&mut self.below, lifted)) } else { lifted }
    }
}
