//! Where a join runs: on each actor's rows, as a [lookup](super::lookups), or on the merge server.

use quadrat_core::DataType::Boolean;
use quadrat_core::expr::{Comparison, Expr, Function, Node};
use quadrat_core::relation::{self, JoinKind, Relation, Step};
use quadrat_core::{Error, Result, Value, invalid, same_name};

use super::bind::Surroundings;
use super::lookups::{self, Fetched, RepeatedKey};
use super::measures::is_aggregate;
use super::operand::Operand;
use super::pairing::Pairing;
use super::shape::MAX_FETCHED_ROWS;
use super::source::{Named, Source, Time, Visibility, actor_guards};
use crate::parse::{Join, JoinType, Statement, Syntax};

/// `left` is the statement's FROM with its `earlier` joins.
pub fn joined(
    (left, earlier): (Source, &[Join]),
    right: Source,
    join: &Join,
    statement: &Statement,
    around: Surroundings,
) -> Result<Source> {
    let fetched_right = Fetched::of((&join.item, &[]), &right, statement);
    // After a join, a named expression would shift the positions by which the columns are fetched.
    let can_fetch_left =
        earlier.is_empty() || left.names.iter().all(|it| it.visibility != Visibility::Unlisted);
    let fetched_left = |left: &Source| Fetched::of((&statement.from, earlier), left, statement);
    let on_merge_server = |left: Source, right: Source| {
        let left = match left.is_merged {
            true => left,
            false if can_fetch_left => fetched_left(&left).source(around),
            false => {
                return Err(invalid!(
                    "this join is not supported after one that uses a named expression; put that one in a subquery"
                ));
            }
        };
        let right = if right.is_merged { right } else { fetched_right.source(around) };
        as_step(left, right, join, statement, around)
    };
    if join.only_filters() {
        return lookups::joined(&left, (&fetched_right, false), join, statement, around)?
            .map_err(|it| it.error);
    }
    if (left.is_merged && right.is_merged) || join.kind == JoinType::Full {
        return on_merge_server(left, right);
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
    let may_swap = earlier.is_empty() && !join.is_outer() && !right.is_merged && is_small(&left);
    let of_left = || {
        let swapped =
            || lookups::joined(&right, (&fetched_left(&left), true), join, statement, around);
        may_swap.then(swapped).transpose()
    };
    if looks_up_left && let Some(outcome) = of_left()? {
        match outcome {
            Ok(source) => return Ok(source),
            Err(RepeatedKey { error, .. }) if !is_small(&right) => return Err(error),
            Err(_) => {}
        }
    }
    if left.is_merged {
        return on_merge_server(left, right);
    }
    let repeat = match lookups::joined(&left, (&fetched_right, false), join, statement, around)? {
        Ok(source) => return Ok(source),
        Err(repeat) => repeat,
    };
    if !looks_up_left
        && rows(&left) <= rows(&right)
        && let Some(Ok(source)) = of_left()?
    {
        return Ok(source);
    }
    // Events that meet a list twice are a mistake. A list that meets many rows is not.
    let is_list = match right.is_merged {
        true => left.schema.time.is_none(),
        false => join.is_outer() && rows(&left) < rows(&right),
    };
    match is_small(&left) && (is_list || repeat.is_empty) {
        true => on_merge_server(left, right),
        false => Err(repeat.error),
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
    let ranges = [range_of(&mut left, true), range_of(&mut right, shows_time && !join.is_outer())];
    let mut sides = [&mut left, &mut right].map(|side| {
        let conditions = std::mem::take(&mut side.conditions);
        side.take_step(conditions)
    });
    let is_matched = join.is_outer().then(|| make_optional(&mut right, &mut sides[1]));
    if join.kind == JoinType::Full {
        make_optional(&mut left, &mut sides[0]);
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

    let Pairing { mut source, mut conditions, mut using } =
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
    if join.kind == JoinType::Full {
        using = either_side(&mut source, join, &using, first_right, around)?;
    }
    source.list_first(&using);
    let kind = match join.kind {
        JoinType::Full => JoinKind::Full,
        _ if join.is_outer() => JoinKind::Left,
        _ => JoinKind::Inner,
    };
    source.step =
        Step::Join(Box::new(relation::Join { kind, sides, equal: vec![equal], conditions }));
    Ok(source)
}

/// Where an outer join finds no match, every column of the other side is NULL, even a constant one.
/// Gives a column that is true where there is a match.
fn make_optional(side: &mut Source, relation: &mut Relation) -> Expr {
    for at in 0..side.names.len() {
        let Named { name, expr, .. } = side.names[at].clone();
        if !matches!(expr.node, Node::Column(_)) {
            side.names[at].expr = side.add_column(name, expr.data_type);
            relation.columns.push(expr);
        }
    }
    relation.columns.push(Expr::literal(Value::Boolean(true), Boolean));
    side.add_column("matched".into(), Boolean)
}

/// In a full join, a name of USING stands for whichever side has a value. Gives the new names' positions.
fn either_side(
    source: &mut Source,
    join: &Join,
    using: &[usize],
    first_right: usize,
    around: Surroundings,
) -> Result<Vec<usize>> {
    let (types, mut added) = (around.types(), Vec::new());
    for (name, &ours) in join.using.iter().zip(using) {
        let is_theirs =
            |it: &&Named| it.visibility == Visibility::Shadowed && same_name(&it.name, name);
        let theirs = source.names[first_right..].iter().find(is_theirs);
        let both = [&source.names[ours]]
            .into_iter()
            .chain(theirs)
            .map(|it| Operand::Typed(it.expr.clone()));
        let either = types.like_first(Function::Coalesce, types.unify(both.collect(), "USING")?)?;
        added.push(Named::new(0, source.names[ours].name.clone(), either));
        source.names[ours].visibility = Visibility::Shadowed;
    }
    source.names.extend(added);
    Ok((source.names.len() - using.len()..source.names.len()).collect())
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
