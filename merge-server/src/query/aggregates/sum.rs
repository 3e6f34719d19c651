//! `SUM` and `AVG`, which are two readings of one state.

use quadrat_core::result::Accuracy;
use quadrat_core::scan::AggregateKind;
use quadrat_core::{DataType, Result, Value, invalid};

use self::SumTotals::{Floats, Integers};
use super::scaling::{Scaling, in_integers};
use super::{Merged, MergedValue, Partials};

enum SumTotals {
    Integers(Vec<i128>),
    /// Each with whether some shard's sum was already infinite or NaN.
    Floats(Vec<(f64, bool)>),
}

pub fn merge(partials: &Partials, average: bool) -> Result<Merged> {
    let totals = match partials.kind {
        AggregateKind::Sum(argument) if argument.data_type == DataType::Integer => {
            let add = |it: &mut i128, sum| *it = it.saturating_add(i128::from_le_bytes(sum));
            Integers(partials.fold(|it| it.integer_sums.as_chunks().0, add)?)
        }
        _ => {
            let add = |it: &mut (f64, bool), sum: f64| *it = (it.0 + sum, it.1 | !sum.is_finite());
            Floats(partials.fold(|it| &it.float_sums, add)?)
        }
    };
    let (counts, scaling) = (partials.total_counts()?, Scaling::merge(partials)?);
    Ok(Box::new(move |group| {
        let (count, scaling) = (counts[group] as f64, scaling.as_ref());
        let value = match &totals {
            _ if count == 0.0 => Value::Null,
            Integers(totals) if average => Value::Float(totals[group] as f64 / count),
            Integers(totals) => Value::Integer(integer_total(totals[group], scaling)?),
            Floats(totals) if average => Value::Float(float_total(totals[group], None)? / count),
            Floats(totals) => Value::Float(float_total(totals[group], scaling)?),
        };
        let accuracy = match (scaling, &value) {
            (None, _) => Accuracy::Exact,
            (Some(scaling), Value::Float(mean)) if average => scaling.around_mean(group, *mean),
            (Some(scaling), Value::Float(total)) => scaling.around_total(group, *total),
            (Some(scaling), Value::Integer(total)) => {
                in_integers(scaling.around_total(group, *total as f64), f64::MIN)
            }
            _ => Accuracy::Unknown,
        };
        Ok(MergedValue::new(value, accuracy))
    }))
}

pub fn integer_total(total: i128, scaling: Option<&Scaling>) -> Result<i64> {
    let overflow = |_| {
        invalid!(
            "SUM overflows a 64-bit integer; cast its argument to float, or take the epoch of an interval"
        )
    };
    scaling.map_or(total, |by| by.integer(total)).try_into().map_err(overflow)
}

pub fn float_total((total, came_infinite): (f64, bool), scaling: Option<&Scaling>) -> Result<f64> {
    match scaling.map_or(total, |by| by.float(total)) {
        total if came_infinite || total.is_finite() => Ok(total),
        _ => Err(invalid!("a sum overflows a float; scale its argument down")),
    }
}
