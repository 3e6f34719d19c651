//! `COUNT(*)` and `COUNT(x)`.

use quadrat_core::{Result, Value};

use super::scaling::{Scaling, in_integers};
use super::{Merged, Partials, Reading};

pub fn merge(partials: &Partials, scaling: Option<Scaling>) -> Result<Box<dyn Merged>> {
    Ok(Box::new(Counts { read: partials.total_counts()?, scaling }))
}

struct Counts {
    read: Vec<u64>,
    scaling: Option<Scaling>,
}

impl Merged for Counts {
    fn read(&self, group: usize) -> Result<Reading> {
        let read = self.read[group];
        let Some(scaling) = &self.scaling else {
            return Ok(Reading::exact(Value::Integer(read as i64)));
        };
        let scaled = i64::try_from(scaling.integer(read.into())).unwrap_or(i64::MAX);
        let accuracy = in_integers(scaling.around_total(group, scaled as f64), read as f64);
        Ok(Reading::new(Value::Integer(scaled), accuracy))
    }
}
