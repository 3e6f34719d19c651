//! Rows that are worked out from each actor's own, as a tree of steps.
//!
//! No step mixes actors, so a shard runs the tree on a few of its actors at a time. Outside an
//! expression, a `usize` is a position among the columns of the step's input.

use std::ops::Range;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::DataType;
use crate::deviations::Formula;
use crate::expr::{Direction, Expr};
use crate::joining::Joining;
use crate::percentile::Percentile;
use crate::scan::KeyOrder;
use crate::time::Interval;

/// The planner refuses a deeper tree, so that walking one can't overflow a stack.
pub const MAX_HEIGHT: usize = 128;
pub const MAX_FUNNEL_STEPS: usize = 32;

/// What a scan reads in place of a table's rows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Derived {
    pub relation: Relation,
    /// The column that the scan's periods are of.
    pub time: Option<usize>,
    /// Present if rows of the first table show every group that the scan could have.
    pub origin: Option<Origin>,
    /// One for each [`JoinKind::Mark`].
    pub sets: Vec<SetFacts>,
    /// The relation's rows that have no actor, which the merge server works out: for each, a byte
    /// and then its columns as a key. They travel apart, and only to the first shard.
    #[serde(skip)]
    pub actorless: Bytes,
}

/// A scan of the first table that has at least the groups of a scan of derived rows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Origin {
    pub conditions: Vec<Expr>,
    pub keys: Vec<Expr>,
}

/// What no one shard knows of the subquery of an `IN`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SetFacts {
    pub holds_null: bool,
    /// Only rows without an actor depend on this, so it is found out only if there are some.
    pub is_empty: bool,
}

/// The rows of a step that meet `conditions`, as `columns`. Both read what the step gives.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Relation {
    pub step: Step,
    pub conditions: Vec<Expr>,
    pub columns: Vec<Expr>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Step {
    /// The columns of one of the statement's tables, by its position among those.
    Read(usize),
    Group(Box<Group>),
    Window(Box<Window>),
    Join(Box<Join>),
}

/// Gives the keys, of which one is the actor, and then the reducers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Group {
    pub input: Relation,
    pub keys: Vec<usize>,
    pub reducers: Vec<Reducer>,
}

/// Gives the input's columns, and then the functions. The actor is among the keys of `partition`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Window {
    pub input: Relation,
    pub partition: Vec<usize>,
    pub order: Vec<KeyOrder>,
    /// What breaks the ties of `order`, for the functions that depend on that: ascending, NULL last.
    pub ties: Vec<usize>,
    pub functions: Vec<WindowFunction>,
}

/// Gives the left side's columns, and then what `kind` says.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Join {
    pub kind: JoinKind,
    pub sides: [Relation; 2],
    /// A column of each side, of one type. The first pair are the actors.
    pub equal: Vec<[usize; 2]>,
    /// What else a pair of rows must meet. These read the left side's columns, and then the right's.
    pub conditions: Vec<Expr>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum JoinKind {
    /// The right side's columns.
    Inner,
    /// The same, or NULLs for a row that has no match.
    Left,
    /// The same, and then the right side's rows that have no match. Only for the rows of one actor.
    Full,
    /// Nothing more. It keeps the rows whose actor is on the right.
    Semi,
    /// The value of `IN`, given the facts at this position of [`Derived::sets`].
    Mark(usize),
}

/// An exact aggregate. It skips the rows in which `filter` is not true, and unless it has an order,
/// those in which an argument is NULL.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Reducer {
    pub kind: ReducerKind,
    pub arguments: Vec<usize>,
    pub filter: Option<usize>,
    pub data_type: DataType,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum ReducerKind {
    /// Of one argument, or of none.
    Count,
    CountDistinct,
    Sum,
    Avg,
    SumDistinct,
    AvgDistinct,
    Min,
    Max,
    Percentile(Percentile),
    /// The commonest value. Of several it is the least, or if `descending` the greatest.
    Mode {
        descending: bool,
    },
    /// The texts of the first argument, in the order of the others and then in their own.
    Joined {
        joining: Joining,
        order: Vec<Direction>,
    },
    /// Of one float, or of two.
    Deviations(Formula),
    /// The first argument, in the row that comes first by the others and then by `ties`.
    First {
        order: Vec<Direction>,
        ties: Vec<usize>,
    },
    /// The most steps that any attempt reaches. It takes the time, and a flag for each step.
    Funnel(Funnel),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Funnel {
    pub steps: usize,
    pub span: Interval,
    /// An unfinished attempt is *open* if it starts in `entries`, and may go on after `data_end`.
    /// Both are in the time's own unit.
    pub entries: Range<i64>,
    pub data_end: i64,
}

/// The funnel and session functions take the time from the window's order.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum WindowFunction {
    RowNumber,
    Rank,
    DenseRank,
    PercentRank,
    CumeDist,
    Ntile(u64),
    /// The value so many rows later, or else `default`.
    Shift {
        value: usize,
        by: i64,
        default: Option<usize>,
        /// Only the rows in which this is true are counted.
        among: Option<usize>,
    },
    /// The value in one row of the frame.
    Pick {
        value: usize,
        /// How many rows come before that one. `None` is the last.
        place: Option<u64>,
        frame: Frame,
        /// Only the rows in which this is true are counted.
        among: Option<usize>,
    },
    Reduce(Reducer, Frame),
    /// Of a column with a flag for each step.
    Funnel(usize, Funnel),
    FunnelTime(usize, Funnel),
    SessionStart(Interval),
}

/// The rows from one bound through another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Frame(pub Bound, pub Bound);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Bound {
    /// That end of the partition.
    Unbounded,
    /// So many rows later.
    Rows(i64),
    /// That end of the row's peers.
    Peers,
    /// Where the row's value of this column falls in the window's order, which has one key.
    Value(usize),
}

impl Window {
    /// The order that it puts the rows in.
    pub fn whole_order(&self) -> Vec<KeyOrder> {
        let ascending = |key: &usize| KeyOrder { key: *key, descending: false, nulls_first: false };
        let keys = self.partition.iter().map(ascending).chain(self.order.iter().copied());
        keys.chain(self.ties.iter().map(ascending)).collect()
    }
}

impl Frame {
    pub const WHOLE: Self = Self(Bound::Unbounded, Bound::Unbounded);

    fn columns_mut(&mut self) -> impl Iterator<Item = &mut usize> {
        [&mut self.0, &mut self.1].into_iter().filter_map(|bound| match bound {
            Bound::Value(column) => Some(column),
            _ => None,
        })
    }
}

impl Reducer {
    /// Each place at which it names a column.
    pub fn columns_mut(&mut self) -> impl Iterator<Item = &mut usize> {
        let ties = match &mut self.kind {
            ReducerKind::First { ties, .. } => &mut ties[..],
            _ => &mut [],
        };
        self.arguments.iter_mut().chain(&mut self.filter).chain(ties)
    }
}

impl WindowFunction {
    /// Each place at which it names a column.
    pub fn columns_mut(&mut self) -> Vec<&mut usize> {
        match self {
            Self::RowNumber
            | Self::Rank
            | Self::DenseRank
            | Self::PercentRank
            | Self::CumeDist
            | Self::Ntile(_)
            | Self::SessionStart(_) => Vec::new(),
            Self::Shift { value, default, among, .. } => {
                [value].into_iter().chain(default).chain(among).collect()
            }
            Self::Pick { value, frame, among, .. } => {
                [value].into_iter().chain(among).chain(frame.columns_mut()).collect()
            }
            Self::Reduce(reducer, frame) => {
                reducer.columns_mut().chain(frame.columns_mut()).collect()
            }
            Self::Funnel(flags, _) | Self::FunnelTime(flags, _) => vec![flags],
        }
    }

    /// Whether the order of peers can change it.
    pub fn depends_on_ties(&self) -> bool {
        match self {
            Self::RowNumber | Self::Ntile(_) | Self::Shift { .. } | Self::Pick { .. } => true,
            Self::Reduce(_, Frame(start, end)) => {
                [start, end].iter().any(|it| matches!(it, Bound::Rows(_)))
            }
            Self::Rank
            | Self::DenseRank
            | Self::PercentRank
            | Self::CumeDist
            | Self::Funnel(..)
            | Self::FunnelTime(..)
            | Self::SessionStart(_) => false,
        }
    }
}

impl Relation {
    pub fn inputs(&self) -> &[Self] {
        match &self.step {
            Step::Read(_) => &[],
            Step::Group(group) => std::slice::from_ref(&group.input),
            Step::Window(window) => std::slice::from_ref(&window.input),
            Step::Join(join) => &join.sides,
        }
    }

    /// Every relation of the tree, each after its inputs, and left before right.
    pub fn all(&self) -> Vec<&Self> {
        self.inputs().iter().flat_map(Self::all).chain([self]).collect()
    }

    /// Those that read a table, each with that table's position, in the same order.
    pub fn reads(&self) -> impl Iterator<Item = (usize, &Self)> {
        self.all().into_iter().filter_map(|relation| match relation.step {
            Step::Read(table) => Some((table, relation)),
            _ => None,
        })
    }

    /// The subquery of each `IN` that needs [`SetFacts`], inner ones first, with their position.
    pub fn sets(&self) -> impl Iterator<Item = (usize, &Join)> {
        self.all().into_iter().filter_map(|relation| match &relation.step {
            Step::Join(join) => match join.kind {
                JoinKind::Mark(set) => Some((set, &**join)),
                _ => None,
            },
            _ => None,
        })
    }

    /// Every expression in the tree.
    pub fn exprs(&self) -> impl Iterator<Item = &Expr> {
        self.all().into_iter().flat_map(|relation| {
            let of_join = match &relation.step {
                Step::Join(join) => &join.conditions[..],
                _ => &[],
            };
            relation.conditions.iter().chain(&relation.columns).chain(of_join)
        })
    }

    pub fn height(&self) -> usize {
        1 + self.inputs().iter().map(Self::height).max().unwrap_or(0)
    }
}
