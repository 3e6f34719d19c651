//! Moves conditions below a step, wherever that changes no answer.

use std::ops::Range;

use quadrat_core::expr::{Comparison, Expr, Function};
use quadrat_core::relation::{Join, JoinKind, Relation, Step, Window, WindowFunction};
use quadrat_core::time::{DATES, DAY_MICROS, TIMESTAMPS, Zone};
use quadrat_core::{DataType, Value};

use super::restated;

pub fn conditions(relation: &mut Relation, zone: &Zone) {
    let Relation { step, conditions, columns } = relation;
    match step {
        Step::Read(_) => {}
        Step::Group(group) => {
            let keys =
                Vec::from_iter(group.keys.iter().map(|key| group.input.columns[*key].clone()));
            conditions.retain(|it| !add(&mut group.input.conditions, it, &keys));
        }
        Step::Window(window) => {
            keep_to_entries(window, conditions, zone);
            let Window { input, partition, .. } = &mut **window;
            let reads_keys = |it: &Expr| it.columns().iter().all(|at| partition.contains(at));
            conditions
                .retain(|it| !(reads_keys(it) && add(&mut input.conditions, it, &input.columns)));
        }
        Step::Join(join) if join.kind == JoinKind::Full => {}
        Step::Join(join) => {
            let mark = Expr::column(join.sides[0].columns.len(), DataType::Boolean);
            if matches!(join.kind, JoinKind::Mark(_)) && conditions.contains(&mark) {
                // Only rows that are in the set are left, so its NULLs don't matter.
                join.kind = JoinKind::Semi;
                conditions.retain(|it| *it != mark);
                let mut known = |at, data_type| match Expr::column(at, data_type) {
                    column if column == mark => Expr::literal(Value::Boolean(true), data_type),
                    column => column,
                };
                conditions
                    .iter_mut()
                    .chain(columns)
                    .for_each(|it| *it = it.with_columns(&mut known));
            }
            into_sides(join, conditions);
        }
    }
}

/// Adds `condition`, which reads `columns`, to the conditions of what gives those. One that could fail
/// stays where it is, behind the conditions that may spare it.
fn add(conditions: &mut Vec<Expr>, condition: &Expr, columns: &[Expr]) -> bool {
    let moved = restated(condition, columns).filter(|it| !it.can_fail());
    moved.map(|it| conditions.extend(it.into_conjuncts())).is_some()
}

fn into_sides(join: &mut Join, conditions: &mut Vec<Expr>) {
    let Join { kind, sides: [left, right], equal, conditions: own } = join;
    let (width, [left_actor, right_actor]) = (left.columns.len(), equal[0]);
    if *kind == JoinKind::Inner {
        // The two kinds of condition mean the same here.
        own.extend(conditions.extract_if(.., |it| !it.can_fail()));
    }
    let to_left = if *kind == JoinKind::Inner { &mut *own } else { conditions };
    to_left.retain(|condition| {
        // A set's facts must be of all its rows.
        if condition.columns() == [left_actor] && !matches!(kind, JoinKind::Mark(_)) {
            let twin =
                condition.with_columns(&mut |_, data_type| Expr::column(right_actor, data_type));
            add(&mut right.conditions, &twin, &right.columns);
        }
        !add(&mut left.conditions, condition, &left.columns)
    });
    own.retain(|condition| {
        let reads_right = condition.columns().first().is_some_and(|first| *first >= width);
        let shifted =
            || condition.with_columns(&mut |at, data_type| Expr::column(at - width, data_type));
        !(reads_right && add(&mut right.conditions, &shifted(), &right.columns))
    });
}

/// An attempt looks only ahead, and only as far as its span. So a window of nothing but funnels needs
/// just the range that is asked of it, and a span more.
fn keep_to_entries(window: &mut Window, conditions: &[Expr], zone: &Zone) {
    let Some(order) = window.order.first() else { return };
    let time = Expr::column(order.key, window.input.columns[order.key].data_type);
    let ranges = conditions.iter().filter_map(|condition| range_of(condition, &time, zone));
    let entries =
        ranges.fold(i64::MIN..i64::MAX, |all, it| all.start.max(it.start)..all.end.min(it.end));
    let mut longest = Some(0);
    for function in &mut window.functions {
        let (WindowFunction::Funnel(_, funnel) | WindowFunction::FunnelTime(_, funnel)) = function
        else {
            longest = None;
            continue;
        };
        funnel.entries =
            funnel.entries.start.max(entries.start)..funnel.entries.end.min(entries.end);
        longest = longest.map(|it| it.max(funnel.span.longest_micros(zone)));
    }
    let Some(longest) = longest else { return };
    let reach = if time.data_type == DataType::Date { longest / DAY_MICROS } else { longest };
    for condition in within(&time, entries.start..entries.end.saturating_add(reach)) {
        add(&mut window.input.conditions, &condition, &window.input.columns);
    }
}

/// At least the times that `condition` lets through, if it gives a range of `time`.
fn range_of(condition: &Expr, time: &Expr, zone: &Zone) -> Option<Range<i64>> {
    let Range { start, end } = condition.range_of(time, zone)?;
    // A clock that goes back across midnight returns to a day that had ended.
    let later = end.saturating_add(DAY_MICROS);
    let may_return = time.data_type == DataType::Timestamp
        && end < i64::MAX
        && condition.comparison()?.0 != time
        && zone.offset_between(end, later).is_none();
    Some(start..if may_return { later } else { end })
}

/// The conditions that keep `time` in a range. An end that no time can pass is left out.
pub fn within(time: &Expr, range: Range<i64>) -> impl Iterator<Item = Expr> {
    let (first, last) = match time.data_type {
        DataType::Date => (i64::from(*DATES.start()), i64::from(*DATES.end())),
        _ => (*TIMESTAMPS.start(), *TIMESTAMPS.end()),
    };
    let ends = [
        (range.start > first).then_some((Comparison::GreaterOrEqual, range.start)),
        (range.end <= last).then_some((Comparison::Less, range.end)),
    ];
    ends.into_iter().flatten().map(|(how, end)| {
        let end = Expr::literal(Value::from_i64(time.data_type, end), time.data_type);
        Expr::call(Function::Compare(how), vec![time.clone(), end], DataType::Boolean)
    })
}
