//! `COUNT(*)` and `COUNT(x)`.

use quadrat_core::{Result, Value};

use super::scaling::{Scaling, in_integers};
use super::{Merged, MergedValue, Partials};

pub fn merge(partials: &Partials, scaling: Option<Scaling>) -> Result<Box<dyn Merged>> {
    Ok(Box::new(GroupCounts { read: partials.total_counts()?, scaling }))
}

struct GroupCounts {
    read: Vec<u64>,
    scaling: Option<Scaling>,
}

impl Merged for GroupCounts {
    fn read(&self, group: usize) -> Result<MergedValue> {
        let read = self.read[group];
        let Some(scaling) = &self.scaling else {
            return Ok(MergedValue::exact(Value::Integer(read as i64)));
        };
        let scaled = i64::try_from(scaling.integer(read.into())).unwrap_or(i64::MAX);
        let accuracy = in_integers(scaling.around_total(group, scaled as f64), read as f64);
        Ok(MergedValue::new(Value::Integer(scaled), accuracy))
    }
}
