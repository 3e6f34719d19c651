//! Binding FROM: tables, subqueries and joins on the actor. Also `IN` with a subquery, which is a join.

use std::sync::Arc;

use quadrat_core::DataType::Boolean;
use quadrat_core::expr::{Comparison, Expr, Function, Node};
use quadrat_core::relation::{self, JoinKind, Step};
use quadrat_core::{Result, Value, invalid, same_name};

use super::bind::{Binder, ExprPlace, Surroundings};
use super::operand::Operand;
use super::shape::with_all_columns;
use super::source::{Named, Source, Time, Visibility, actor_guards, find_name};
use super::{check_depth, per_actor};
use crate::parse::{FromItem, Join, Rows, Statement, Syntax, excerpt};

pub fn source_of(statement: &Statement, around: Surroundings) -> Result<Source> {
    let mut source = item(&statement.from, statement, around)?;
    for join in &statement.joins {
        source = joined(source, join, statement, around)?;
    }
    Ok(source)
}

/// A subquery's rows, under the names of its outputs.
fn subquery(statement: &Statement, around: Surroundings) -> Result<Source> {
    let source = source_of(statement, around)?;
    let statement = with_all_columns(statement, &source)?;
    per_actor::subquery(Binder::new(&statement, source, around))
}

fn item(item: &FromItem, statement: &Statement, around: Surroundings) -> Result<Source> {
    let mut source = match &item.rows {
        Rows::Subquery(inner) => subquery(inner, around)?,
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

fn joined(
    mut left: Source,
    join: &Join,
    statement: &Statement,
    around: Surroundings,
) -> Result<Source> {
    let mut right = item(&join.item, statement, around)?;
    if let Some(item) = right.names.first().and_then(|named| named.item.as_ref())
        && left.names.iter().any(|named| named.is_of(item))
    {
        return Err(invalid!("FROM names `{}` twice; give each an alias", excerpt(item)));
    }
    let actors = [&left, &right].map(|side| side.actor_name().to_owned());
    let equal = equal_actors(&left, &right)?;
    // A plain subquery's range stays that of the whole SELECT, unless it only picks the right side's actors.
    let shows_time = right
        .times
        .iter()
        .any(|time| right.names.iter().any(|it| it.expr.columns().contains(&time.column)));
    let ranges = [range_of(&mut left, true), range_of(&mut right, shows_time && !join.is_left)];
    let mut sides = [&mut left, &mut right].map(|side| {
        let conditions = std::mem::take(&mut side.conditions);
        side.take_step(conditions)
    });
    // Where a left join finds no match, every column of the right side is NULL, even a constant one.
    let mut is_matched = None;
    if join.is_left {
        let computed = right
            .names
            .iter()
            .enumerate()
            .filter(|(_, it)| !matches!(it.expr.node, Node::Column(_)));
        for at in Vec::from_iter(computed.map(|(at, _)| at)) {
            let column =
                right.add_column(right.names[at].name.clone(), right.names[at].expr.data_type);
            sides[1].columns.push(std::mem::replace(&mut right.names[at].expr, column));
        }
        sides[1].columns.push(Expr::literal(Value::Boolean(true), Boolean));
        is_matched = Some(right.add_column("matched".into(), Boolean));
    }
    let (width, first_right) = (left.schema.columns.len(), left.names.len());
    let shifted =
        |expr: &Expr| expr.with_columns(&mut |at, data_type| Expr::column(width + at, data_type));
    left.schema.columns.append(&mut right.schema.columns);
    left.conditions = ranges[0].iter().cloned().chain(ranges[1].iter().map(shifted)).collect();
    left.times.iter_mut().for_each(|time| _ = time.side.get_or_insert(0..width));
    left.times.extend(right.times.into_iter().map(|Time { column, table, side }| {
        let side =
            side.map_or(width..left.schema.columns.len(), |it| width + it.start..width + it.end);
        Time { column: width + column, table, side: Some(side) }
    }));
    left.schema.time = left.times.first().map(|time| time.column);
    left.mixes_tables |= right.mixes_tables || left.table != right.table;
    if !left.names_table {
        left.definitions = right.definitions.filter(|_| right.names_table || !left.mixes_tables);
        left.names_table = right.names_table;
    }
    left.names
        .extend(right.names.into_iter().map(|named| Named { expr: shifted(&named.expr), ..named }));
    (left.is_table, left.title) = (false, "FROM".into());

    let mut binder = Binder::new(statement, left, around);
    let mut conditions = binder.conjuncts(join.on.as_ref(), ExprPlace::of_rows("ON"))?;
    let merged = binder.using(&join.using, first_right, &mut conditions)?;
    let mut source = binder.source;
    if source.is_derived() {
        return Err(invalid!(
            "IN with a subquery is not supported in ON; put it in WHERE, or in one side"
        ));
    }
    let right_actor = width + equal[1];
    take_equal_actors(&mut conditions, [equal[0], right_actor]).ok_or_else(|| {
        let [left, right] = &actors;
        invalid!("a JOIN that pairs rows of different actors is not supported; its condition must include a.{left} = b.{right}")
    })?;
    conditions.iter().try_for_each(check_depth)?;

    let replaced = |expr: &Expr, actor: &Expr| {
        expr.with_columns(&mut |at, data_type| {
            if at == right_actor { actor.clone() } else { Expr::column(at, data_type) }
        })
    };
    let conditions = conditions.iter().map(|it| replaced(it, &source.actor())).collect();
    let actor = is_matched.map_or(source.actor(), |it| source.actor_if(shifted(&it)));
    source.names[first_right..]
        .iter_mut()
        .for_each(|named| named.expr = replaced(&named.expr, &actor));
    // `*` lists the columns of USING first.
    let firsts = Vec::from_iter(merged.iter().map(|at| source.names[*at].clone()));
    let others = source.names.drain(..).enumerate().filter(|(at, _)| !merged.contains(at));
    source.names = firsts.into_iter().chain(others.map(|(_, named)| named)).collect();
    let kind = if join.is_left { JoinKind::Left } else { JoinKind::Inner };
    source.step =
        Step::Join(Box::new(relation::Join { kind, sides, equal: vec![equal], conditions }));
    Ok(source)
}

/// Takes out a side's conditions on its times, if they are `wanted` above the join.
fn range_of(side: &mut Source, wanted: bool) -> Vec<Expr> {
    let is_time = |column: &usize| side.times.iter().any(|time| time.column == *column);
    let is_range = |it: &mut Expr| {
        wanted && !it.can_fail() && matches!(&it.columns()[..], [only] if is_time(only))
    };
    side.conditions.extract_if(.., is_range).collect()
}

/// The actors' positions. Equal values of two types have different hashes, and so different shards.
fn equal_actors(left: &Source, right: &Source) -> Result<[usize; 2]> {
    let [ours, theirs] = [left, right].map(|side| side.actor().data_type);
    if ours != theirs {
        let [left, right] = [left, right].map(Source::actor_name);
        return Err(invalid!(
            "the actor `{left}` is {ours} and the actor `{right}` is {theirs}, so they can't be matched; \
             load both tables with one type for it"
        ));
    }
    Ok([left.schema.actor, right.schema.actor])
}

/// Swaps the condition that two actors are equal for the conditions under which neither is NULL.
fn take_equal_actors(conditions: &mut Vec<Expr>, actors: [usize; 2]) -> Option<()> {
    let guards = |condition: &Expr| {
        let Node::Call(Function::Compare(Comparison::Equal), sides) = &condition.node else {
            return None;
        };
        let as_sides = |left: usize| {
            Some(
                [
                    actor_guards(&sides[left], actors[0])?,
                    actor_guards(&sides[1 - left], actors[1])?,
                ]
                .concat(),
            )
        };
        as_sides(0).or_else(|| as_sides(1))
    };
    let (at, guards) =
        conditions.iter().enumerate().find_map(|(at, it)| Some((at, guards(it)?)))?;
    conditions.splice(at..=at, guards);
    Some(())
}

impl Binder<'_> {
    /// Adds the conditions of USING, and gives the positions of its names on the left side.
    fn using(
        &mut self,
        using: &[String],
        first_right: usize,
        conditions: &mut Vec<Expr>,
    ) -> Result<Vec<usize>> {
        let mut merged = Vec::new();
        for name in using {
            let (left, right) = self.source.names.split_at(first_right);
            let find = |names: &[Named], side: &str| {
                find_name(names, std::slice::from_ref(name), false)?.ok_or_else(|| {
                    invalid!("USING names `{}`, which the {side} side lacks", excerpt(name))
                })
            };
            let (ours, theirs) = (find(left, "left")?, first_right + find(right, "right")?);
            let [left, right] =
                [ours, theirs].map(|at| Operand::Typed(self.source.names[at].expr.clone()));
            conditions.push(self.types.compare(
                Comparison::Equal,
                self.copy(&left)?,
                self.copy(&right)?,
            )?);
            self.source.names[theirs].visibility = Visibility::Shadowed;
            [ours, theirs].into_iter().for_each(|at| self.source.names[at].is_read = true);
            merged.push(ours);
        }
        Ok(merged)
    }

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
        let refusal = |source: &Source| {
            let actor = source.actor_name();
            invalid!(
                "IN with a subquery of anything but the actor is not supported; write {actor} IN (SELECT {actor} FROM ...)"
            )
        };
        if self.expr(subject, place)? != self.source.actor() {
            return Err(refusal(&self.source));
        } else if let Some((_, known)) =
            self.memberships.iter().find(|(other, _)| other == statement)
        {
            return Ok(known.clone());
        }
        let mut set =
            subquery(statement, Surroundings { outer_names: &self.source.names, ..self.around })?;
        if !matches!(&set.names[..], [only] if only.expr == set.actor()) {
            return Err(refusal(&self.source));
        }
        let (equal, conditions) =
            (equal_actors(&self.source, &set)?, std::mem::take(&mut set.conditions));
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
