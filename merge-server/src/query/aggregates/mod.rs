//! The aggregates. Each file says what one of them asks of the shards, and how their answers merge.

mod count;
mod extreme;
mod hashes;
mod quantile;
mod scaling;
pub mod sets;
mod sum;
mod theta;
mod unique;

use quadrat_core::expr::{Expr, Node};
use quadrat_core::result::{Accuracy, Cell};
use quadrat_core::scan::{Aggregate, Sampling};
use quadrat_core::{DataType, Result, Value};
use quadrat_sketch::Estimate;

use super::merge::Partials;
use super::plan::Settings;
pub use count::ROWS_READ;
pub use unique::unions;

pub static AGGREGATES: [&Definition; 8] = [
    &count::COUNT,
    &unique::COUNT_DISTINCT,
    &sum::SUM,
    &sum::AVG,
    &extreme::MIN,
    &extreme::MAX,
    &quantile::QUANTILE,
    &theta::THETA_SKETCH,
];

pub struct Definition {
    /// In lower case.
    pub name: &'static str,
    /// Whether `DISTINCT` comes before the argument.
    pub distinct: bool,
    pub takes: Takes,
    pub nature: Nature,
    /// The type of the result for an argument's, if it takes that type.
    pub result_type: fn(DataType) -> Option<DataType>,
    pub plan: fn(&Arguments, &Context) -> Aggregate,
    /// Counts that an estimate is cut down to, where the query has them anyway.
    pub ceilings: fn(&Arguments) -> Vec<Aggregate>,
    pub merge: fn(&Partials) -> Result<Box<dyn Merged>>,
}

impl PartialEq for Definition {
    fn eq(&self, other: &Self) -> bool {
        (self.name, self.distinct) == (other.name, other.distinct)
    }
}

/// What stands between an aggregate's parentheses.
#[derive(Clone, Copy)]
pub enum Takes {
    Value,
    ValueOrStar,
    ValueOrTuple,
    ValueAndShare,
}

impl Takes {
    pub fn usage(self) -> &'static str {
        match self {
            Self::Value => "one argument",
            Self::ValueOrStar => "one argument, or `*`",
            Self::ValueOrTuple => "one argument; to count several together, write them as (a, b)",
            Self::ValueAndShare => "a number, and a constant share from 0 to 1, such as 0.95",
        }
    }
}

/// What a sample of the actors can say of a measure.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Nature {
    /// It scales, and what the sample holds is certainly there.
    Count,
    /// It scales.
    Sum,
    /// It has an interval, but doesn't scale.
    Mean,
    /// Nothing.
    Sketch,
    /// It has no interval.
    Other,
}

#[derive(PartialEq)]
pub struct Arguments {
    pub argument: Expr,
    /// The conjuncts of FILTER.
    pub conditions: Vec<Expr>,
    /// Which quantile.
    pub share: Option<f64>,
}

/// What an aggregate may know of the query around it.
pub struct Context<'a> {
    /// The position of the actor column.
    pub actor: usize,
    pub settings: &'a Settings,
    /// Whether a count must keep every hash.
    pub exact: bool,
    /// Whether the query has no GROUP BY, no offset and no set operation.
    pub is_one_total: bool,
}

impl Context<'_> {
    pub fn is_actor(&self, expr: &Expr) -> bool {
        expr.node == Node::Column(self.actor)
    }

    /// How many hashes of `argument` a shard keeps.
    fn sampling(&self, argument: &Expr, keeps_all: bool) -> Sampling {
        let Settings { actor_unique_limit, unique_limit, halving, .. } = *self.settings;
        let limit = if self.is_actor(argument) { actor_unique_limit } else { unique_limit };
        Sampling { limit: (!keeps_all).then_some(limit), halving }
    }
}

/// An aggregate's state for every group, once all shards are in it.
pub trait Merged: Send {
    fn read(&self, group: usize) -> Result<Reading>;
}

pub enum Reading {
    Cell(Cell),
    /// A count of distinct values, which the rows that hold them may cut down.
    Uniques(Estimate),
    /// The same, among only some of the rows.
    SomeUniques(Estimate),
}

impl Reading {
    pub fn new(value: Value, accuracy: Accuracy) -> Self {
        Self::Cell(Cell { value, accuracy })
    }

    pub fn exact(value: Value) -> Self {
        Self::new(value, Accuracy::Exact)
    }
}
