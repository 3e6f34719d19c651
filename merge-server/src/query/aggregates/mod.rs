//! The aggregates. Each file says what one of them asks of the shards, and how their answers merge.

mod count;
mod extreme;
mod sum;
mod unique;

use quadrat_core::expr::Expr;
use quadrat_core::scan::Aggregate;
use quadrat_core::{DataType, Result, Value};
use quadrat_sketch::Estimate;

use super::merge::Partials;
use super::plan::Settings;

pub static AGGREGATES: [&Definition; 6] =
    [&count::COUNT, &unique::COUNT_DISTINCT, &sum::SUM, &sum::AVG, &extreme::MIN, &extreme::MAX];

pub struct Definition {
    /// In lower case.
    pub name: &'static str,
    /// Whether `DISTINCT` comes before the argument.
    pub distinct: bool,
    pub takes_star: bool,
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

#[derive(PartialEq)]
pub struct Arguments {
    pub argument: Expr,
    /// The conjuncts of FILTER.
    pub conditions: Vec<Expr>,
}

/// What an aggregate may know of the query around it.
pub struct Context<'a> {
    /// The position of the actor column.
    pub actor: usize,
    pub settings: &'a Settings,
    /// Whether the query has neither a GROUP BY nor an offset.
    pub is_one_total: bool,
}

/// An aggregate's state for every group, once all shards are in it.
pub trait Merged {
    fn read(&self, group: usize) -> Result<Reading>;
}

pub enum Reading {
    Exact(Value),
    Sampled(Estimate),
}
