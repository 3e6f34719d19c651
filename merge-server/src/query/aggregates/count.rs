//! `COUNT(*)` and `COUNT(x)`.

use quadrat_core::{Result, Value};

use super::scaling::{Scaling, in_integers};
use super::{Merged, MergedValue, Partials};

pub fn merge(partials: &Partials, scaling: Option<Scaling>) -> Result<Merged> {
    let counts = partials.total_counts()?;
    Ok(Box::new(move |group| {
        let read = counts[group];
        let Some(scaling) = &scaling else {
            return Ok(MergedValue::exact(Value::Integer(read as i64)));
        };
        let scaled = i64::try_from(scaling.integer(read.into())).unwrap_or(i64::MAX);
        let accuracy = in_integers(scaling.around_total(group, scaled as f64), read as f64);
        Ok(MergedValue::new(Value::Integer(scaled), accuracy))
    }))
}
