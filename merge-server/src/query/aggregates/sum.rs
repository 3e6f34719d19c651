//! `SUM` and `AVG`, which are two readings of one state.

use quadrat_core::result::Accuracy;
use quadrat_core::scan::AggregateKind;
use quadrat_core::{DataType, Result, Value, invalid};

use super::scaling::{Scaling, in_integers};
use super::{Merged, MergedValue, Partials};

struct Sums {
    counts: Vec<u64>,
    totals: SumTotals,
    average: bool,
    scaling: Option<Scaling>,
}

enum SumTotals {
    Integers(Vec<i128>),
    /// Each with whether some shard's sum was already infinite or NaN.
    Floats(Vec<(f64, bool)>),
}

pub fn merge(partials: &Partials, average: bool) -> Result<Box<dyn Merged>> {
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
    Ok(Box::new(Sums { counts, totals, average, scaling }))
}

impl Sums {
    fn value(&self, group: usize) -> Result<Value> {
        let count = self.counts[group];
        let scaling = self.scaling.as_ref().filter(|_| !self.average);
        let divisor = if self.average { count as f64 } else { 1.0 };
        Ok(match &self.totals {
            _ if count == 0 => Value::Null,
            SumTotals::Integers(totals) if self.average => {
                Value::Float(totals[group] as f64 / divisor)
            }
            SumTotals::Integers(totals) => {
                let total = scaling.map_or(totals[group], |by| by.integer(totals[group]));
                Value::Integer(total.try_into().map_err(|_| {
                    invalid!("SUM overflows a 64-bit integer; cast its argument to float")
                })?)
            }
            SumTotals::Floats(totals) => {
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

impl Merged for Sums {
    fn read(&self, group: usize) -> Result<MergedValue> {
        let value = self.value(group)?;
        let accuracy = match (&self.scaling, &value) {
            (None, _) => Accuracy::Exact,
            (Some(scaling), Value::Float(mean)) if self.average => {
                scaling.around_mean(group, *mean)
            }
            (Some(scaling), Value::Float(total)) => scaling.around_total(group, *total),
            (Some(scaling), Value::Integer(total)) => {
                in_integers(scaling.around_total(group, *total as f64), f64::MIN)
            }
            _ => Accuracy::Unknown,
        };
        Ok(MergedValue::new(value, accuracy))
    }
}
