//! Leaves a step with what is read of it, and its inputs with what it needs.

use std::mem::take;

use quadrat_core::DataType;
use quadrat_core::expr::{Comparison, Expr, Function, Node};
use quadrat_core::relation::{Group, Join, JoinKind, Relation, Step, Window, WindowFunction};

use super::{replace_step, restated};
use crate::lists::position_or_push;

/// Until it is known how many columns an input gives, those that follow them are numbered from here.
const LATER: usize = 1 << 24;

/// Drops the reducers and functions that nothing reads. True if the whole step went with them.
pub fn drop_unread(relation: &mut Relation) -> bool {
    let Relation { step, conditions, columns } = relation;
    let mut exprs = Vec::from_iter(conditions.iter_mut().chain(columns));
    let input = match step {
        Step::Group(group) => {
            keep_read(&mut group.reducers, group.keys.len(), &mut exprs);
            None
        }
        Step::Window(window) => {
            keep_read(&mut window.functions, window.input.columns.len(), &mut exprs);
            if !window.functions.iter().any(WindowFunction::depends_on_ties) {
                window.ties.clear();
            }
            window.functions.is_empty().then_some(&window.input)
        }
        Step::Join(join) if matches!(join.kind, JoinKind::Mark(_)) => {
            let mark = join.sides[0].columns.len();
            exprs.iter().all(|it| !it.columns().contains(&mark)).then_some(&join.sides[0])
        }
        Step::Read(_) | Step::Join(_) => None,
    };
    let Some(mut input) = input.cloned() else { return false };
    let columns = take(&mut input.columns);
    replace_step(relation, input, &columns);
    true
}

/// `items` give the columns from `first` on.
fn keep_read<T>(items: &mut Vec<T>, first: usize, exprs: &mut [&mut Expr]) {
    let mut read =
        Vec::from_iter(exprs.iter().flat_map(|it| it.columns()).filter(|at| *at >= first));
    read.sort_unstable();
    read.dedup();
    *items = (first..)
        .zip(take(items))
        .filter(|(at, _)| read.contains(at))
        .map(|(_, item)| item)
        .collect();
    let mut renumber = |at: usize, data_type| {
        Expr::column(read.binary_search(&at).map_or(at, |it| first + it), data_type)
    };
    exprs.iter_mut().for_each(|expr| **expr = expr.with_columns(&mut renumber));
}

pub fn inputs(relation: &mut Relation) {
    let Relation { step, conditions, columns } = relation;
    let exprs = conditions.iter_mut().chain(columns);
    match step {
        Step::Read(_) => {}
        Step::Group(group) => {
            let Group { input, keys, reducers } = &mut **group;
            let mut needs = Needs::of(input);
            keys.iter_mut()
                .chain(reducers.iter_mut().flat_map(|it| it.columns_mut()))
                .for_each(|at| needs.column(at));
            input.columns = needs.kept;
        }
        Step::Window(window) => of_window(window, exprs.collect()),
        Step::Join(join) => of_join(join, exprs.collect()),
    }
}

fn of_window(window: &mut Window, mut exprs: Vec<&mut Expr>) {
    let Window { input, partition, order, ties, functions } = window;
    let sorted_by = Vec::from_iter(partition.iter().copied().chain(order.iter().map(|it| it.key)));
    // What is computed from the keys alone breaks no tie.
    let is_settled = |tie: &Expr| {
        tie.columns()
            .iter()
            .all(|at| sorted_by.iter().any(|key| input.columns[*key].node == Node::Column(*at)))
    };
    ties.retain(|tie| !sorted_by.contains(tie) && !is_settled(&input.columns[*tie]));
    let mut needs = Needs::of(input);
    let keys = partition.iter_mut().chain(order.iter_mut().map(|it| &mut it.key)).chain(ties);
    keys.chain(functions.iter_mut().flat_map(WindowFunction::columns_mut))
        .for_each(|at| needs.column(at));
    exprs.iter_mut().for_each(|expr| **expr = needs.expr(expr));
    exprs.iter_mut().for_each(|expr| **expr = needs.settled(expr));
    input.columns = needs.kept;
}

fn of_join<'a>(join: &'a mut Join, mut exprs: Vec<&'a mut Expr>) {
    let Join { kind, sides, equal, conditions } = join;
    let [mut left, mut right] = sides.each_mut().map(Needs::of);
    left.gains_nulls = *kind == JoinKind::Full;
    for [ours, theirs] in equal.iter_mut() {
        left.column(ours);
        right.column(theirs);
    }
    conditions.retain(|condition| {
        let Some([ours, theirs]) = equal_sides(condition, &left.given, &right.given) else {
            return true;
        };
        equal.push([
            position_or_push(&mut left.kept, ours),
            position_or_push(&mut right.kept, theirs),
        ]);
        false
    });
    exprs.extend(conditions);
    for expr in &mut exprs {
        **expr = left.expr(expr);
        if matches!(kind, JoinKind::Inner | JoinKind::Left | JoinKind::Full) {
            **expr = expr.with_columns(&mut |at, data_type| match at.checked_sub(LATER) {
                None => Expr::column(at, data_type),
                Some(mut at) => {
                    right.column(&mut at);
                    Expr::column(LATER + at, data_type)
                }
            });
        }
    }
    exprs.iter_mut().for_each(|expr| **expr = left.settled(expr));
    (sides[0].columns, sides[1].columns) = (left.kept, right.kept);
}

/// What a condition says is equal, if that is something of each side, and of one type.
fn equal_sides(condition: &Expr, left: &[Expr], right: &[Expr]) -> Option<[Expr; 2]> {
    let Node::Call(Function::Compare(Comparison::Equal), sides) = &condition.node else {
        return None;
    };
    let as_sides = |ours: &Expr, theirs: &Expr| {
        theirs
            .columns()
            .first()
            .filter(|first| **first >= left.len() && ours.data_type == theirs.data_type)?;
        let theirs =
            theirs.with_columns(&mut |at, data_type| Expr::column(at - left.len(), data_type));
        Some([restated(ours, left)?, restated(&theirs, right)?])
    };
    as_sides(&sides[0], &sides[1]).or_else(|| as_sides(&sides[1], &sides[0]))
}

/// The columns that are needed of an input.
struct Needs {
    given: Vec<Expr>,
    kept: Vec<Expr>,
    /// Whether the step adds rows in which all of them are NULL, which no expression below it would see.
    gains_nulls: bool,
}

impl Needs {
    fn of(input: &mut Relation) -> Self {
        Self { given: take(&mut input.columns), kept: Vec::new(), gains_nulls: false }
    }

    /// Keeps a column, and renumbers it.
    fn column(&mut self, at: &mut usize) {
        *at = position_or_push(&mut self.kept, self.given[*at].clone());
    }

    /// Keeps what `expr` reads. A part that reads one column is left to the input, since a table works
    /// that out once for each distinct value.
    fn expr(&mut self, expr: &Expr) -> Expr {
        let data_type = expr.data_type;
        let (function, arguments) = match &expr.node {
            Node::Literal(_) => return expr.clone(),
            Node::Column(at) if *at >= self.given.len() => {
                return Expr::column(LATER + at - self.given.len(), data_type);
            }
            Node::Column(at) => {
                return Expr::column(
                    position_or_push(&mut self.kept, self.given[*at].clone()),
                    data_type,
                );
            }
            Node::Call(function, arguments) => (function, arguments),
        };
        if let [only] = expr.columns()[..]
            && !self.gains_nulls
            && let Some(moved) = restated(expr, &self.given)
        {
            // These are as cheap above the step, and there they need no column of their own.
            let column = &self.given[only];
            let is_cheap = column.data_type == DataType::Text
                || expr.comparison().is_some_and(|(it, ..)| it.node == Node::Column(only));
            if !(is_cheap && self.kept.contains(column)) {
                return Expr::column(position_or_push(&mut self.kept, moved), data_type);
            }
        }
        Expr::call(function.clone(), arguments.iter().map(|it| self.expr(it)).collect(), data_type)
    }

    /// Gives the columns after the input's their numbers, once all the input's are known.
    fn settled(&self, expr: &Expr) -> Expr {
        expr.with_columns(&mut |at, data_type| {
            Expr::column(at.checked_sub(LATER).map_or(at, |it| self.kept.len() + it), data_type)
        })
    }
}
