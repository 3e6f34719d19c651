//! Binding FROM: tables, subqueries and joins. Also `IN` with a subquery of actors, which is a join.

use std::sync::Arc;

use quadrat_core::DataType::Boolean;
use quadrat_core::expr::{Comparison, Expr, Function, Node};
use quadrat_core::relation::{self, JoinKind, Step};
use quadrat_core::{Error, Result, Value, invalid, same_name};

use super::bind::{Binder, ExprPlace, Surroundings};
use super::lookups::{self, Fetched, RepeatedKey};
use super::measures::is_aggregate;
use super::operand::Operand;
use super::pairing::Pairing;
use super::shape::MAX_FETCHED_ROWS;
use super::source::{Named, Source, Time, Visibility, actor_guards};
use super::{per_actor, with_select};
use crate::parse::{FromItem, Join, Rows, Statement, Syntax, excerpt};

pub fn source_of(statement: &Statement, around: Surroundings) -> Result<Source> {
    let mut source = item(&statement.from, statement, around)?;
    for (position, join) in statement.joins.iter().enumerate() {
        let right = item(&join.item, statement, around)?;
        if let Some(item) = right.names.first().and_then(|named| named.item.as_ref())
            && source.names.iter().any(|named| named.is_of(item))
        {
            return Err(invalid!("FROM names `{}` twice; give each an alias", excerpt(item)));
        }
        let left_item = (position == 0).then_some(&statement.from);
        source = joined((source, left_item), right, join, statement, around)?;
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

fn item(item: &FromItem, statement: &Statement, around: Surroundings) -> Result<Source> {
    let mut source = match &item.rows {
        Rows::Subquery(inner) => subquery(inner, around)?,
        Rows::Results(parts) => around.source_of_results(parts, around.united_columns(parts)?),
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

/// Chooses where a join runs. `left_item` is present if the left side is one item of FROM.
fn joined(
    (left, left_item): (Source, Option<&FromItem>),
    right: Source,
    join: &Join,
    statement: &Statement,
    around: Surroundings,
) -> Result<Source> {
    if left.is_merged && right.is_merged {
        return as_step(left, right, join, statement, around);
    }
    let equals = equal_actors_of(&left, &right, join, statement, around)?;
    if equals.both {
        return as_step(left, right, join, statement, around);
    }
    let rows =
        |side: &Source| if side.is_merged { 0 } else { around.question.facts_of(side.table).rows };
    let is_small = |side: &Source| rows(side) <= MAX_FETCHED_ROWS as u64;
    // Which side is likelier to have one row for each key. If it has not, the other is tried.
    let looks_up_left = match left.is_merged {
        // A result keeps its order and its marks best if the table comes to it.
        true => !is_small(&right) || (right.schema.time.is_some() && has_aggregate(statement)),
        false => is_small(&left) && (!is_small(&right) || (equals.left && !equals.right)),
    };
    let fetched_right = Fetched::of(&join.item, &right, statement);
    let of_left =
        || match left_item.filter(|_| !join.is_left && !right.is_merged && is_small(&left)) {
            Some(item) => {
                let fetched = Fetched::of(item, &left, statement);
                lookups::joined(&right, (&fetched, true), join, statement, around).map(Some)
            }
            None => Ok(None),
        };
    if looks_up_left && let Some(outcome) = of_left()? {
        match outcome {
            Ok(source) => return Ok(source),
            Err(RepeatedKey(error)) if !is_small(&right) => return Err(error),
            Err(_) => {}
        }
    }
    if left.is_merged {
        return as_step(left, fetched_right.source(around), join, statement, around);
    }
    match lookups::joined(&left, (&fetched_right, false), join, statement, around)? {
        Ok(source) => Ok(source),
        Err(RepeatedKey(error)) if looks_up_left || rows(&left) > rows(&right) => Err(error),
        Err(RepeatedKey(error)) => of_left()?.and_then(Result::ok).ok_or(error),
    }
}

fn has_aggregate(statement: &Statement) -> bool {
    let mut found = statement.groups_by_all || !statement.group_by.is_empty();
    statement.visit(&mut |syntax| {
        found |= matches!(syntax, Syntax::Call(call) if is_aggregate(&call.name))
    });
    found
}

/// Which sides' actors a join's condition says are equal to something, and whether to each other.
#[derive(Default)]
struct EqualActors {
    left: bool,
    right: bool,
    both: bool,
}

fn equal_actors_of(
    left: &Source,
    right: &Source,
    join: &Join,
    statement: &Statement,
    around: Surroundings,
) -> Result<EqualActors> {
    if left.is_merged || right.is_merged {
        return Ok(EqualActors::default());
    }
    let (mut both, width) = (left.clone(), left.schema.columns.len());
    both.schema.columns.extend(right.schema.columns.iter().cloned());
    both.names.extend(
        right.names.iter().map(|named| Named { expr: named.expr.shifted(width), ..named.clone() }),
    );
    let Pairing { mut conditions, .. } =
        Pairing::of(both, left.names.len(), join, statement, around)?;
    let actors = [left.schema.actor, width + right.schema.actor];
    let is_equated = |actor: usize| {
        conditions.iter().any(|condition| match &condition.node {
            Node::Call(Function::Compare(Comparison::Equal), sides) => {
                sides.iter().any(|side| side.node == Node::Column(actor))
            }
            _ => false,
        })
    };
    let [of_left, of_right] = actors.map(is_equated);
    // Equal values of two types have different hashes, and so different shards.
    let are_alike = left.actor().data_type == right.actor().data_type;
    let both = are_alike && take_equal_actors(&mut conditions, actors).is_some();
    Ok(EqualActors { left: of_left, right: of_right, both })
}

/// A join of each actor's rows, or of two results.
fn as_step(
    mut left: Source,
    mut right: Source,
    join: &Join,
    statement: &Statement,
    around: Surroundings,
) -> Result<Source> {
    let equal = [left.schema.actor, right.schema.actor];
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
    let shifted = |expr: &Expr| expr.shifted(width);
    left.places.extend(right.places.iter().map(|at| width + at));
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

    let Pairing { mut source, mut conditions, using } =
        Pairing::of(left, first_right, join, statement, around)?;
    let right_actor = width + equal[1];
    if !source.is_merged {
        take_equal_actors(&mut conditions, [equal[0], right_actor])
            .ok_or_else(|| Error::Internal("a join on the actor lost its condition".into()))?;
    }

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
    source.list_first(&using);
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
