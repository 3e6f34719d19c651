//! Binding FROM: tables, subqueries and joins. Also `IN` with a subquery of actors, which is a join.

use std::sync::Arc;

use quadrat_core::DataType::Boolean;
use quadrat_core::expr::Expr;
use quadrat_core::relation::{self, JoinKind, Step};
use quadrat_core::{Result, invalid, same_name};

use super::bind::{Binder, ExprPlace, Surroundings};
use super::joins::joined;
use super::measures::is_aggregate;
use super::operand::Operand;
use super::source::{Named, Source, Visibility};
use super::{per_actor, with_select};
use crate::parse::{FromItem, JoinType, Label, Rows, Statement, Syntax, excerpt};

pub fn source_of(statement: &Statement, around: Surroundings) -> Result<Source> {
    let mut source = item(&statement.from, statement, around)?;
    for (position, join) in statement.joins.iter().enumerate() {
        let right = item(&join.item, statement, around)?;
        if let Some(item) = right.names.first().and_then(|named| named.item.as_ref())
            && source.names.iter().any(|named| named.is_of(item))
        {
            return Err(invalid!("FROM names `{}` twice; give each an alias", excerpt(item)));
        }
        let others_on_left = source.names.len().saturating_sub(join.using.len());
        source = joined((source, &statement.joins[..position]), right, join, statement, around)?;
        if join.kind == JoinType::Swapped {
            // `*` lists the sides as they were written.
            source.names[join.using.len()..].rotate_left(others_on_left);
        }
    }
    Ok(source)
}

/// A subquery's rows, under the names of its outputs.
fn subquery(statement: &Arc<Statement>, around: Surroundings) -> Result<Source> {
    with_select(statement, around, |mut binder| {
        let block = binder.block()?;
        match binder.stays_with_actors(&block) {
            true => per_actor::subquery(binder, block),
            false => Ok(around.source_of_results(std::slice::from_ref(statement), block.columns())),
        }
    })
}

/// If `reader` reads no column of a grouped subquery: one with as many rows, and cheaper measures.
/// Tools wrap a chart in such a query to count its rows.
fn only_counted(inner: &Statement, item: &FromItem, reader: &Statement) -> Option<Statement> {
    let mut reads = !reader.joins.is_empty() || !item.column_aliases.is_empty();
    reader.visit(&mut |it| {
        reads |= matches!(it, Syntax::Name(_) | Syntax::Listed(_) | Syntax::AllColumns(_))
    });
    let may_drop_rows = inner.distinct || inner.having.is_some() || inner.qualify.is_some();
    if reads || may_drop_rows || inner.group_by.is_empty() {
        return None;
    }
    let mut lighter = Statement { order_by: Vec::new(), ..inner.clone() };
    let mut names = Vec::new();
    lighter.visit(&mut |it| {
        if let Syntax::Name(parts) = it {
            names.push(parts.join("."));
        }
    });
    let is_named = |label: &Label| matches!(label, Label::Alias(alias) if names.iter().any(|it| same_name(it, alias)));
    for output in lighter.outputs.iter_mut().filter(|it| !is_named(&it.label)) {
        if matches!(&output.syntax, Syntax::Call(it) if is_aggregate(&it.name) && it.over.is_none())
        {
            output.syntax = Syntax::count_of_rows();
        }
    }
    Some(lighter)
}

fn item(item: &FromItem, statement: &Statement, around: Surroundings) -> Result<Source> {
    let mut source = match &item.rows {
        Rows::Subquery(inner) => {
            let source = subquery(inner, around)?;
            match source.is_merged.then(|| only_counted(inner, item, statement)).flatten() {
                Some(lighter) => around.source_of_results(&[lighter.into()], Vec::new()),
                None => source,
            }
        }
        Rows::Results(parts) => around.source_of_results(parts, around.united_columns(parts)?),
        Rows::Values(rows) => around.source_of_values(rows)?,
        Rows::Series(call) => around.source_of_series(call)?,
        Rows::Table(name) => {
            let (table, facts) = around.question.table(name);
            Source::of_table(table, name, facts.schema)
        }
    };
    if let Some(alias) = &item.alias {
        source.names.iter_mut().for_each(|named| named.item = Some(alias.clone()));
        if !source.is_table {
            source.title = format!("`{}`", excerpt(alias));
        }
    }
    if item.column_aliases.len() > source.names.len() {
        let (title, count) = (&source.title, source.names.len());
        return Err(invalid!(
            "{title} has {count} columns, and FROM gives it more names than that"
        ));
    }
    source
        .names
        .iter_mut()
        .zip(&item.column_aliases)
        .for_each(|(named, alias)| named.name.clone_from(alias));
    if source.is_table && !statement.joins.is_empty() {
        return Ok(Binder::new(statement, source, around).with_definitions_as_columns());
    }
    Ok(source)
}

impl Binder<'_> {
    /// A table's named expressions must be worked out before it is joined. So those that the statement
    /// may use become columns. A measure is no column, and is written out where it stands.
    fn with_definitions_as_columns(mut self) -> Source {
        let mut used = Vec::new();
        self.statement.visit(&mut |syntax| {
            if let Syntax::Name(parts) = syntax {
                used.extend(self.find_definition(parts).filter(|name| !used.contains(name)));
            }
        });
        for at in self.positions_named([], used.clone()) {
            self.source.names[at].is_read = true;
        }
        for name in used {
            if let Ok(expr) =
                self.expand(name, ExprPlace::of_rows("a join")).and_then(Operand::settled)
                && !self.source.names.iter().any(|named| same_name(&named.name, name))
            {
                let (item, named) = (
                    self.source.names[0].item.clone(),
                    Named::new(self.source.names.len(), name.into(), expr),
                );
                self.source.names.push(Named { item, visibility: Visibility::Unlisted, ..named });
            }
        }
        self.source
    }

    pub fn in_subquery(
        &mut self,
        subject: &Syntax,
        statement: &Arc<Statement>,
        place: ExprPlace,
    ) -> Result<Expr> {
        let subject = self.bind(subject, place)?;
        let is_of_actor = !self.source.is_merged
            && matches!(&subject, Operand::Typed(it) if *it == self.source.actor());
        if let Some((_, known)) =
            self.memberships.iter().find(|(other, _)| is_of_actor && other == statement)
        {
            return Ok(known.clone());
        }
        let mut set =
            subquery(statement, Surroundings { outer_names: &self.source.names, ..self.around })?;
        let [Named { expr: member, .. }] = &set.names[..] else {
            return Err(invalid!(
                "the subquery of IN must have one column, not {}",
                set.names.len()
            ));
        };
        let are_actors = is_of_actor && !set.is_merged && *member == set.actor();
        if !are_actors || member.data_type != self.source.actor().data_type {
            return self.in_result(subject, statement, member.data_type);
        }
        let (equal, conditions) =
            ([self.source.schema.actor, set.schema.actor], std::mem::take(&mut set.conditions));
        let sides = [self.source.take_step(Vec::new()), set.take_step(conditions)];
        let kind = JoinKind::Mark(self.around.tally.add_set());
        self.source.step = Step::Join(Box::new(relation::Join {
            kind,
            sides,
            equal: vec![equal],
            conditions: Vec::new(),
        }));
        let name = format!("{} IN (SELECT ...)", self.source.actor_name());
        let column = self.source.add_column(name, Boolean);
        self.memberships.push((statement.clone(), column.clone()));
        Ok(column)
    }
}
