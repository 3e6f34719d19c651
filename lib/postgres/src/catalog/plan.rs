//! A query of the catalog, with its names and types resolved.
//!
//! Each item of a `FROM` has a *slot*. A *tuple* has a row in each slot, so a join copies no cells.

use std::ops::Range;
use std::sync::Arc;

use quadrat_core::Value;
use quadrat_core::expr::Comparison;
use quadrat_sql::parse::Syntax;

use super::aggregates::Reducer;
use super::functions::Function;
use super::schema::Relation;
use crate::{Base, Datum, Field, SqlError, Type};

/// A set of slots, with a bit for each.
pub type Slots = u64;

pub fn slots_in(range: &Range<usize>) -> Slots {
    range.clone().map(|slot| 1 << slot).sum()
}

pub struct Query {
    /// Its rows may go on past `fields`, with what they are ordered by.
    pub body: Body,
    pub fields: Vec<Field>,
    pub order: Vec<(usize, Direction)>,
    pub offset: Option<Expr>,
    pub limit: Option<Expr>,
}

#[derive(Clone, Copy)]
pub struct Direction {
    pub descending: bool,
    pub nulls_first: bool,
}

pub enum Body {
    Select(Box<Select>),
    Values(Vec<Vec<Expr>>),
    /// From left to right. The first is a `UNION ALL` with nothing.
    Combined(Vec<(Combination, Query)>),
    /// `step` runs until it adds nothing. It reads what was last added as [`Rows::Working`].
    Recursive {
        number: usize,
        first: Box<Query>,
        step: Box<Query>,
        is_distinct: bool,
    },
}

#[derive(Clone, Copy, PartialEq)]
pub enum Combination {
    UnionAll,
    Union,
    Except,
    Intersect,
}

pub struct Select {
    pub from: Source,
    /// The keys, if it has groups.
    pub groups: Option<Vec<Expr>>,
    pub having: Option<Expr>,
    /// One for each `row_number()`.
    pub windows: Vec<Window>,
    pub outputs: Vec<Expr>,
    pub is_distinct: bool,
}

pub struct Window {
    pub partition: Vec<Expr>,
    pub order: Vec<(Expr, Direction)>,
}

pub struct Source {
    pub rows: Rows,
    pub slots: Range<usize>,
    /// The earlier slots that it reads, as `LATERAL` does.
    pub needs: Slots,
    pub filters: Vec<Expr>,
}

pub enum Rows {
    /// One row with no columns.
    Unit,
    Table(&'static Relation),
    /// It was written `up` selects out from here.
    Query {
        query: Arc<Query>,
        up: usize,
    },
    Working(usize),
    /// A row for each value that the call gives, with its position from 1.
    Call(Expr),
    Join(Box<Join>),
}

pub struct Join {
    pub sides: [Source; 2],
    /// For each side, whether its rows without a match are kept.
    pub keeps: [bool; 2],
    /// The two sides of each equality.
    pub keys: [Vec<Expr>; 2],
    pub conditions: Vec<Expr>,
}

pub struct Expr {
    pub node: Node,
    pub of: Type,
}

pub enum Node {
    Constant(Value),
    Parameter(usize),
    /// Of the select that is `up` out from here.
    Column {
        up: usize,
        slot: usize,
        column: usize,
    },
    Cast(Box<Expr>),
    /// `AND` if it is false that decides, and `OR` if it is true.
    Logic {
        decider: bool,
        operands: Vec<Expr>,
    },
    Not(Box<Expr>),
    Compare(Comparison, Box<[Expr; 2]>),
    IsSame(Box<[Expr; 2]>),
    /// Whether it holds with any item of the array on the right.
    Any(Comparison, Box<[Expr; 2]>),
    Case(Vec<[Expr; 2]>, Box<Expr>),
    Array(Vec<Expr>),
    /// One that reads nothing around it has a number, under which its value is kept.
    Subquery {
        query: Box<Query>,
        wanted: Wanted,
        number: Option<usize>,
    },
    Call(&'static Function, Vec<Expr>),
    /// An expression of Quadrat's own SQL, and its parameters. The number tells it from others.
    Borrowed(usize, Box<Syntax>, Vec<Expr>),
    Aggregate(Box<Aggregate>),
    RowNumber(usize),
    /// What is not supported. It fails if it is evaluated.
    Refused(SqlError),
}

#[derive(Clone, Copy)]
pub enum Wanted {
    Value,
    Array,
    Exists,
}

pub struct Aggregate {
    pub reducer: Reducer,
    pub arguments: Vec<Expr>,
    pub is_distinct: bool,
    pub order: Vec<(Expr, Direction)>,
    pub filter: Option<Expr>,
}

impl Node {
    pub fn of(self, of: Type) -> Expr {
        Expr { node: self, of }
    }

    pub fn test(self) -> Expr {
        self.of(Base::Bool.one())
    }
}

impl Expr {
    pub fn constant(value: Value, base: Base) -> Self {
        Node::Constant(value).of(base.one())
    }

    pub fn null() -> Self {
        Self::constant(Value::Null, Base::Unknown)
    }

    pub fn negated_if(self, negated: bool) -> Self {
        if negated { Node::Not(self.into()).test() } else { self }
    }

    /// Whether its value is an array whose items are each a row.
    pub fn is_set(&self) -> bool {
        matches!(self.node, Node::Call(function, _) if function.is_set)
    }
}

impl Direction {
    pub fn order(self, left: &Datum, right: &Datum) -> std::cmp::Ordering {
        let has_null = left.is_null() || right.is_null();
        let is_reversed = if has_null { self.nulls_first } else { self.descending };
        if is_reversed { right.cmp(left) } else { left.cmp(right) }
    }
}
