//! A window across actors can't run on a shard. So its `SELECT` is cut in two: a subquery that gives
//! all that the windows read, and a `SELECT` above that result. So is one with `ROLLUP` or its like,
//! which has such a subquery for each grouping.

use std::sync::Arc;

use quadrat_core::expr::Entry;
use quadrat_core::{Result, Value, invalid, same_name};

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

const GUARDS: [&str; 3] = ["coalesce", "if", "ifnull"];

impl<'a> Binder<'a> {
    /// The statement as two, if it has a window across actors, or groupings.
    pub fn lifted(&self) -> Result<Option<Statement>> {
        let (statement, mut windows, mut across) = (self.statement, Vec::new(), Vec::new());
        statement.visit(&mut |syntax| match syntax {
            Syntax::Call(Call { name, over: Some(over), .. }) if !follows_actor(name) => {
                windows.push((syntax, over))
            }
            _ => {}
        });
        if !statement.groupings.is_empty() {
            if self.settings.fill_gaps {
                return Err(invalid!(
                    "fill_gaps is not supported with ROLLUP, CUBE or GROUPING SETS"
                ));
            }
            across.extend(windows.drain(..).map(|(call, _)| call));
        }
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
        if across.is_empty() && statement.groupings.is_empty() {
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

        // A constant may be a key, which some groupings leave out.
        let is_below =
            |at: usize| !statement.groupings.is_empty() && outputs[at] == statement.outputs[at];
        let output = |(at, it): (usize, &Output)| Output {
            syntax: if is_below(at) { Syntax::Listed(at) } else { lifter.lift(&it.syntax, false) },
            label: Label::Alias(self.name_of(it)),
        };
        let above = statement.outputs.iter().enumerate().map(output).collect();
        let qualify = statement.qualify.as_ref().map(|it| lifter.lift(it, false));
        let mut order_by = Vec::new();
        for term in &statement.order_by {
            let named = match &term.syntax {
                Syntax::Name(parts) if parts.len() == 1 => self.find_output(parts)?,
                _ => None,
            };
            let position = statement.outputs.iter().position(|it| Some(&it.syntax) == named);
            let position = position.map(|at| Syntax::integer(at + 1));
            order_by.push(OrderTerm {
                syntax: position.unwrap_or_else(|| lifter.lift(&term.syntax, false)),
                ..*term
            });
        }
        outputs.extend(lifter.below.drain(outputs.len()..).map(Output::unnamed));
        let mut below =
            Statement { outputs, qualify: None, order_by: Vec::new(), ..statement.clone() };
        let (distinct, limit, offset) =
            (std::mem::take(&mut below.distinct), below.limit.take(), below.offset.take());
        let from = Statement::reading(Rows::Results(groupings_of(below)));
        Ok(Some(Statement { outputs: above, distinct, qualify, order_by, limit, offset, ..from }))
    }
}

fn groupings_of(mut statement: Statement) -> Vec<Arc<Statement>> {
    let groupings = std::mem::take(&mut statement.groupings);
    if groupings.is_empty() {
        return vec![statement.into()];
    }
    // Without any key, it is an aggregate that makes the rows one group.
    statement.outputs.push(Output::unnamed(Syntax::count_of_rows()));
    let grouping = |dropped_keys| Statement { dropped_keys, ..statement.clone() }.into();
    groupings.into_iter().map(grouping).collect()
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

    /// Whether it is a function of each row, all of whose operands the subquery can give.
    fn can_split(&self, syntax: &Syntax) -> bool {
        let statement = self.binder.statement;
        let is_key = |key: &Syntax| {
            self.binder.by_position(key, "GROUP BY").ok().flatten().unwrap_or(key) == syntax
        };
        let is_leaf = |it: &Syntax| match it {
            Syntax::Call(call) => Entry::named(&call.name).next().is_none(),
            other => matches!(other, Syntax::Name(_) | Syntax::Listed(_) | Syntax::InQuery(..)),
        };
        if is_leaf(syntax) || statement.group_by.iter().any(is_key) {
            return false;
        }
        let mut can = true;
        syntax.clone().change_parts(&mut |part| can &= self.can_give(part) || self.can_split(part));
        can
    }

    /// Whether it is sure to be valid as an output of the subquery, and to add no key.
    fn can_give(&self, syntax: &Syntax) -> bool {
        let Statement { group_by, groups_by_all, outputs, .. } = self.binder.statement;
        (group_by.is_empty() && !groups_by_all)
            || matches!(syntax, Syntax::Call(call) if is_aggregate(&call.name))
            || group_by.iter().chain(outputs.iter().map(|it| &it.syntax)).any(|it| it == syntax)
    }

    /// `syntax` over the subquery's columns. If it `is_guarded`, a window's value may spare it, and so
    /// it must not fail in the subquery.
    fn lift(&mut self, syntax: &Syntax, is_guarded: bool) -> Syntax {
        let mut lifted = syntax.clone();
        if self.stays_above(syntax) || (is_guarded && self.can_split(syntax)) {
            let guards = matches!(syntax, Syntax::Case { .. } | Syntax::And(_) | Syntax::Or(_))
                || matches!(syntax, Syntax::Call(it) if GUARDS.contains(&it.name.as_str()));
            let is_window = self.across.contains(&syntax);
            let is_guarded = !is_window && (is_guarded || guards);
            lifted.change_parts(&mut |part| *part = self.lift(part, is_guarded));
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
