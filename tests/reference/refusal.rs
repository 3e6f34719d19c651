//! What a sample can't answer: where `hash_code` may pick by its hashes, or a group is one actor.

use super::measure::Scope;
use super::{Aggregate, Expr, Function, Kind, Measure, Query, Table, Type, Value};

/// Whether `hash_code` may pick the values that `leaf` counts or sketches.
pub fn picks_values(table: &Table, query: &Query, leaf: &Measure) -> bool {
    match distinct_values(leaf) {
        None | Some(Expr::Call(Function::Tuple, _)) => false,
        Some(of) => hashed(query, leaf).iter().any(|it| is_text(table, it) == is_text(table, of)),
    }
}

/// Words of the error that `leaf` is refused with, if it is.
pub fn refusal(
    table: &Table,
    query: &Query,
    leaf: &Measure,
    scope: &Scope,
) -> Option<&'static str> {
    let kind = if let Measure::Aggregate(it) = leaf { it.kind } else { Kind::CountUnique };
    if kind == Kind::ThetaSketch {
        return picks_values(table, query, leaf)
            .then_some("theta_sketch can't go with this hash_code");
    }
    if !query.is_sampled()
        || !matches!(kind, Kind::Count | Kind::CountUnique | Kind::Sum | Kind::Avg)
    {
        return None;
    }
    let is_at =
        |expr: &Expr, at| matches!(expr, Expr::Column(position, _) if Some(*position) == at);
    let picks_actors = hashed(query, leaf).into_iter().any(|it| {
        is_text(table, it) == (table.columns[table.actor].1 == Type::Text)
            || parts(it).into_iter().any(|part| is_at(part, table.time))
    });
    if picks_actors || picks_values(table, query, leaf) {
        return Some("`sample` can't go with this hash_code");
    }
    let is_actor = |expr: &Expr| is_at(expr, Some(table.actor));
    let is_scaled = kind != Kind::Avg && distinct_values(leaf).is_none_or(is_actor);
    (is_scaled && !scope.drops_keys && query.keys.iter().any(is_actor)).then_some("by the actor")
}

fn distinct_values(leaf: &Measure) -> Option<&Expr> {
    match leaf {
        Measure::Aggregate(Aggregate {
            kind: Kind::CountUnique | Kind::ThetaSketch,
            argument,
            ..
        }) => argument.as_ref(),
        Measure::Change(_, of, _) | Measure::Overlap(of, _) => Some(of),
        _ => None,
    }
}

/// The arguments of `hash_code` in the filter, the keys and `leaf`.
fn hashed<'a>(query: &'a Query, leaf: &'a Measure) -> Vec<&'a Expr> {
    let own: Vec<_> = match leaf {
        Measure::Aggregate(it) => it.argument.iter().chain(&it.filter).collect(),
        Measure::Change(_, of, _) => vec![of],
        Measure::Overlap(of, [first, second]) => vec![of, first, second],
        _ => Vec::new(),
    };
    let all = query.filter.iter().chain(&query.keys).chain(own).flat_map(parts);
    all.filter_map(|part| match part {
        Expr::Call(Function::HashCode, of) => of.first(),
        _ => None,
    })
    .collect()
}

/// `expr`, and everything in it.
fn parts(expr: &Expr) -> Vec<&Expr> {
    match expr {
        Expr::Call(_, arguments) => arguments.iter().flat_map(parts).chain([expr]).collect(),
        _ => vec![expr],
    }
}

fn is_text(table: &Table, expr: &Expr) -> bool {
    use Function::{Case, Cast, Coalesce, Concatenate, Lower, NullIf, Upper};
    match expr {
        Expr::Column(position, _) => table.columns[*position].1 == Type::Text,
        Expr::Literal(value) => matches!(value, Value::Text(_)),
        Expr::Call(Cast(Type::Text) | Concatenate | Lower | Upper, _) => true,
        Expr::Call(Case | Coalesce | NullIf, all) => all.iter().any(|it| is_text(table, it)),
        _ => false,
    }
}
