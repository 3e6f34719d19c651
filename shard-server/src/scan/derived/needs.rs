//! Which of a table's rows the steps above it can do without.

use quadrat_core::Schema;
use quadrat_core::expr::Node;
use quadrat_core::relation::{
    Frame, JoinKind, Reducer, ReducerKind, Relation, Step, WindowFunction,
};
use quadrat_core::scan::{AggregateKind, Scan};

/// Which of an actor's rows in a segment can matter. They are in the order of their times.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Needs {
    All,
    First,
    FirstAndLast,
}

/// When an actor was first and last seen takes no other rows.
pub fn needs_of(read: &Relation, whole: &Relation, schema: &Schema) -> Needs {
    let group = whole.all().into_iter().find_map(|relation| match &relation.step {
        Step::Group(group) if std::ptr::eq(&group.input, read) => Some(group),
        _ => None,
    });
    let is = |at: &usize, column: Option<usize>| {
        column.map(Node::Column).as_ref() == Some(&read.columns[*at].node)
    };
    let is_extreme = |it: &Reducer| {
        matches!(it.kind, ReducerKind::Min | ReducerKind::Max)
            && it.filter.is_none()
            && is(&it.arguments[0], schema.time)
    };
    match group.filter(|it| {
        it.keys.iter().all(|key| is(key, Some(schema.actor))) && it.reducers.iter().all(is_extreme)
    }) {
        None => Needs::All,
        Some(group) if group.reducers.iter().all(|it| it.kind == ReducerKind::Min) => Needs::First,
        Some(_) => Needs::FirstAndLast,
    }
}

/// Whether a row that repeats another changes nothing, in a tree that passes every row on.
pub fn ignores_repeats(whole: &Relation, scan: &Scan) -> bool {
    let of_function = |function: &WindowFunction| match function {
        WindowFunction::Reduce(Reducer { kind, .. }, Frame::WHOLE) => {
            matches!(kind, ReducerKind::Min | ReducerKind::Max | ReducerKind::CountDistinct)
        }
        _ => false,
    };
    let of_step = |relation: &&Relation| match &relation.step {
        Step::Read(_) => true,
        Step::Window(window) => window.functions.iter().all(of_function),
        Step::Join(join) => matches!(join.kind, JoinKind::Semi | JoinKind::Mark(_)),
        Step::Group(_) => false,
    };
    let counts_rows = |kind: &AggregateKind| {
        use AggregateKind::{Max, Min, UniqueActors, UniqueValues};
        !matches!(kind, Min(_) | Max(_) | UniqueActors(_) | UniqueValues(..))
    };
    whole.all().iter().all(of_step) && !scan.aggregates.iter().any(|it| counts_rows(&it.kind))
}
