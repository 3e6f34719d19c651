//! The aggregates. Each file merges the shards' answers for one of them.

mod count;
mod deviations;
mod extreme;
mod frequencies;
mod hashes;
mod mode;
mod partials;
mod percentile;
mod quantile;
mod scaling;
pub mod sets;
mod string_agg;
mod sum;
mod sum_distinct;
mod theta;
mod unique;

use quadrat_core::joining::Joining;
use quadrat_core::percentile::Percentile;
use quadrat_core::result::{Accuracy, Cell};
use quadrat_core::{Result, Value};
use quadrat_sketch::Estimate;
use quadrat_sql::aggregates::AggregateFunction;

pub use frequencies::with_advice;
pub use partials::{PagePartial, Partials, malformed};
pub use unique::unions;

pub fn merge(function: AggregateFunction, partials: &Partials) -> Result<Merged> {
    match function {
        AggregateFunction::Count => count::merge(partials, scaling::Scaling::merge(partials)?),
        AggregateFunction::RowsRead => count::merge(partials, None),
        AggregateFunction::CountDistinct => unique::merge(partials),
        AggregateFunction::Sum => sum::merge(partials, false),
        AggregateFunction::Avg => sum::merge(partials, true),
        AggregateFunction::Min => extreme::merge(partials, Value::lt, Accuracy::UpperBound),
        AggregateFunction::Max => extreme::merge(partials, Value::gt, Accuracy::LowerBound),
        AggregateFunction::First => extreme::first(partials),
        AggregateFunction::Quantile => quantile::merge(partials),
        AggregateFunction::Percentile { is_continuous, descending } => {
            let share = partials.share.unwrap_or_default();
            frequencies::merge(partials, Percentile { share, is_continuous, descending })
        }
        AggregateFunction::Mode { descending } => {
            frequencies::merge(partials, mode::Mode { descending })
        }
        AggregateFunction::Joined { is_distinct } => {
            let separator = partials.separator.unwrap_or_default().into();
            frequencies::merge(partials, Joining { separator, is_distinct })
        }
        AggregateFunction::SumDistinct | AggregateFunction::AvgDistinct => {
            let average = function == AggregateFunction::AvgDistinct;
            frequencies::merge(partials, sum_distinct::SumDistinct { average })
        }
        AggregateFunction::Deviations(formula) => deviations::merge(partials, formula),
        AggregateFunction::ThetaSketch => theta::merge(partials),
    }
}

/// Reads one group's value from an aggregate's state, once all shards are in it.
pub type Merged = Box<dyn Fn(usize) -> Result<MergedValue> + Send>;

/// One group's value of an aggregate.
pub enum MergedValue {
    Cell(Cell),
    /// A count of distinct values, which the rows that hold them may cut down.
    Uniques(Estimate),
    /// The same, among only some of the rows.
    SomeUniques(Estimate),
}

impl MergedValue {
    pub fn new(value: Value, accuracy: Accuracy) -> Self {
        Self::Cell(Cell { value, accuracy })
    }

    pub fn exact(value: Value) -> Self {
        Self::new(value, Accuracy::Exact)
    }
}
