//! `SUM` and `AVG`, which are two readings of one state.

use quadrat_core::result::Accuracy;
use quadrat_core::scan::AggregateKind;
use quadrat_core::{DataType, Result, Value, invalid};

use super::scaling::{Scaling, in_integers};
use super::{Merged, MergedValue, Partials};

enum SumTotals {
    Integers(Vec<i128>),
    /// Each with whether some shard's sum was already infinite or NaN.
    Floats(Vec<(f64, bool)>),
}

pub fn merge(partials: &Partials, average: bool) -> Result<Merged> {
    let totals = if matches!(partials.kind, AggregateKind::Sum(argument) if argument.data_type == DataType::Integer)
    {
        let mut totals = partials.states(0_i128)?;
        partials.each(|part| {
            for (group, sum) in part.zip(part.partial.integer_sums.as_chunks().0)? {
                totals[group] = totals[group].saturating_add(i128::from_le_bytes(*sum));
            }
            Ok(())
        })?;
        SumTotals::Integers(totals)
    } else {
        let mut totals = partials.states((0.0, false))?;
        partials.each(|part| {
            for (group, sum) in part.zip(&part.partial.float_sums)? {
                totals[group].0 += sum;
                totals[group].1 |= !sum.is_finite();
            }
            Ok(())
        })?;
        SumTotals::Floats(totals)
    };
    let (counts, scaling) = (partials.total_counts()?, Scaling::merge(partials)?);
    Ok(Box::new(move |group| {
        let value = totals.value(group, counts[group], average, scaling.as_ref())?;
        let accuracy = match (&scaling, &value) {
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

impl SumTotals {
    fn value(
        &self,
        group: usize,
        count: u64,
        average: bool,
        by: Option<&Scaling>,
    ) -> Result<Value> {
        let scaling = by.filter(|_| !average);
        let divisor = if average { count as f64 } else { 1.0 };
        Ok(match self {
            _ if count == 0 => Value::Null,
            Self::Integers(totals) if average => Value::Float(totals[group] as f64 / divisor),
            Self::Integers(totals) => {
                let total = scaling.map_or(totals[group], |by| by.integer(totals[group]));
                Value::Integer(total.try_into().map_err(|_| {
                    invalid!("SUM overflows a 64-bit integer; cast its argument to float")
                })?)
            }
            Self::Floats(totals) => {
                let (total, came_infinite) = totals[group];
                let total = scaling.map_or(total, |by| by.float(total));
                if !came_infinite && !total.is_finite() {
                    return Err(invalid!("a sum overflows a float; scale its argument down"));
                }
                Value::Float(total / divisor)
            }
        })
    }
}
