//! `SUM(DISTINCT x)` and `AVG(DISTINCT x)`, from each group's values.

use quadrat_core::{Result, Value};
use quadrat_service::resources::Job;

use super::frequencies::{Reading, ascending};
use super::sum::{float_total, integer_total};

pub struct SumDistinct {
    pub average: bool,
}

impl Reading for SumDistinct {
    fn read<K: Ord + Copy>(
        &self,
        entries: &mut [(K, u64)],
        value_of: impl Fn(K) -> Value,
        job: &Job,
    ) -> Result<Value> {
        let (mut integers, mut floats, mut count) = (0_i128, None, 0.0);
        for (key, _) in ascending(entries, job)? {
            count += 1.0;
            match value_of(key) {
                Value::Float(number) => {
                    let (sum, is_odd) = floats.unwrap_or((0.0, false));
                    floats = Some((sum + number, is_odd | !number.is_finite()));
                }
                other => integers += i128::from(other.as_i64().unwrap_or(0)),
            }
        }
        Ok(match floats {
            Some(total) if self.average => Value::Float(float_total(total, None)? / count),
            Some(total) => Value::Float(float_total(total, None)?),
            None if self.average => Value::Float(integers as f64 / count),
            None => Value::Integer(integer_total(integers, None)?),
        })
    }
}
