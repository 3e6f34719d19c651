//! Rewrites the steps of derived rows, so that the shards read and compute no more than they must.
//!
//! A plan's steps pass every column on, and test each condition where it was written. Here conditions
//! move down towards the table, and each step is left with the columns that those above it read.

mod actorless;
mod describe;
mod narrow;
mod origin;
mod push;

use quadrat_core::expr::{Expr, Node};
use quadrat_core::relation::{ReducerKind, Relation, Step, WindowFunction};
use quadrat_core::scan::Scan;
use quadrat_core::time::Zone;

pub use actorless::without_actor;
pub use describe::describe;

use crate::lists::position_or_push;

/// A plan's scan as the shards run it. A scan of derived rows is left with no conditions, and its keys
/// are their first columns.
pub fn for_shards(mut scan: Scan) -> Scan {
    let Some(mut derived) = scan.derived.take() else { return scan };
    let relation = &mut derived.relation;
    relation.conditions.append(&mut scan.conditions);
    derived.origin = origin::of(relation, &scan, derived.time);
    let mut columns = scan.keys.clone();
    if let Some((periods, time)) = scan.periods.as_ref().zip(derived.time) {
        let time = relation.columns[time].clone();
        let start = periods.iter().map(|period| period.start).min().unwrap_or(0);
        let end = periods.iter().map(|period| period.end).max().unwrap_or(0);
        relation.conditions.extend(push::within(&time, start..end));
        derived.time = Some(position_or_push(&mut columns, time));
    }
    (0..).zip(&mut scan.keys).for_each(|(at, key)| *key = Expr::column(at, key.data_type));
    for expr in scan.aggregates.iter_mut().flat_map(|aggregate| aggregate.exprs_mut()) {
        // Several comparisons of one column share it.
        let is_comparison =
            expr.comparison().is_some_and(|(it, ..)| matches!(it.node, Node::Column(_)));
        let mut column = |expr: Expr| {
            let data_type = expr.data_type;
            Expr::column(position_or_push(&mut columns, expr), data_type)
        };
        *expr = match is_comparison {
            true => expr.with_columns(&mut |at, data_type| column(Expr::column(at, data_type))),
            false => column(expr.clone()),
        };
    }
    relation.columns = columns;
    improve(relation, &scan.zone);
    Scan { derived: Some(derived), ..scan }
}

/// The same for steps above a result. There a group without keys has a row even if its input has none,
/// so no condition moves below a group.
pub fn for_merge_server(relation: &mut Relation, zone: &Zone) {
    improve_with(relation, &|it| {
        if !matches!(it.step, Step::Group(_)) {
            push::conditions(it, zone);
        }
    });
}

fn improve(relation: &mut Relation, zone: &Zone) {
    improve_with(relation, &|it| push::conditions(it, zone));
}

fn improve_with(relation: &mut Relation, push: &dyn Fn(&mut Relation)) {
    while narrow::drop_unread(relation) {}
    push(relation);
    narrow::inputs(relation);
    match &mut relation.step {
        Step::Read(_) => {}
        Step::Group(group) => improve_with(&mut group.input, push),
        Step::Window(window) => improve_with(&mut window.input, push),
        Step::Join(join) => join.sides.iter_mut().for_each(|side| improve_with(side, push)),
    }
}

/// Whether a NULL on one shard can take rows from the others, so that no partial count is a bound.
pub fn needs_every_shard(scan: &Scan) -> bool {
    let has_sets = |scan: &Scan| scan.derived.iter().any(|it| it.relation.sets().next().is_some());
    has_sets(scan) && has_sets(&for_shards(scan.clone()))
}

pub fn has_funnel(relation: &Relation) -> bool {
    relation.all().iter().any(|relation| match &relation.step {
        Step::Group(group) => {
            group.reducers.iter().any(|it| matches!(it.kind, ReducerKind::Funnel(_)))
        }
        Step::Window(window) => window
            .functions
            .iter()
            .any(|it| matches!(it, WindowFunction::Funnel(..) | WindowFunction::FunnelTime(..))),
        Step::Read(_) | Step::Join(_) => false,
    })
}

/// Puts `input` in the place of the relation's step, which gave `columns`: expressions over the
/// input's own step.
fn replace_step(relation: &mut Relation, input: Relation, columns: &[Expr]) {
    let Relation { step, mut conditions, .. } = input;
    conditions.extend(relation.conditions.iter().map(|it| it.over(columns)));
    let columns = relation.columns.iter().map(|it| it.over(columns)).collect();
    *relation = Relation { step, conditions, columns };
}

/// `expr` in terms of what `columns` are computed from, unless it reads others or would grow large.
/// Each step could otherwise multiply its size.
fn restated(expr: &Expr, columns: &[Expr]) -> Option<Expr> {
    const MAX_ADDED_TERMS: usize = 16;
    let (mut added, mut is_covered) = (0, true);
    expr.with_columns(&mut |at, data_type| {
        is_covered &= at < columns.len();
        added += columns.get(at).map_or(0, |column| crate::plan::terms(column) - 1);
        Expr::column(at, data_type)
    });
    (is_covered && added <= MAX_ADDED_TERMS)
        .then(|| expr.over(columns))
        .filter(|it| crate::plan::check_depth(it).is_ok())
}
