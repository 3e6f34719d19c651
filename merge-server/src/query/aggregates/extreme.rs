//! `MIN` and `MAX`.

use quadrat_core::result::Accuracy;
use quadrat_core::scan::AggregateKind;
use quadrat_core::{Error, Result, Value, key};

use super::{Merged, MergedValue, Partials};

struct Extremes {
    values: Vec<Value>,
    /// In a population sample: what a value says of the rows that were not read.
    bound: Option<Accuracy>,
}

/// `wins` says whether a value replaces the best so far.
pub fn merge(
    partials: &Partials,
    wins: fn(&Value, &Value) -> bool,
    bound: Accuracy,
) -> Result<Box<dyn Merged>> {
    let (AggregateKind::Min(argument) | AggregateKind::Max(argument)) = partials.kind else {
        return Err(Error::Internal("MIN or MAX was planned as another aggregate".into()));
    };
    let mut extremes = partials.states(Value::Null)?;
    partials.each(|part| {
        let mut bytes = &part.partial.extremes[..];
        partials.memory.grow(bytes.len())?;
        for group in part.groups {
            let value =
                key::decode(argument.data_type, &mut bytes).map_err(|_| part.malformed())?;
            let best = &mut extremes[*group as usize];
            if !value.is_null() && (best.is_null() || wins(&value, best)) {
                *best = value;
            }
        }
        part.expect(bytes.is_empty())
    })?;
    Ok(Box::new(Extremes { values: extremes, bound: partials.is_sample().then_some(bound) }))
}

impl Merged for Extremes {
    fn read(&self, group: usize) -> Result<MergedValue> {
        let value = self.values[group].clone();
        let bound = self.bound.map(|bound| if value.is_null() { Accuracy::Unknown } else { bound });
        Ok(MergedValue::new(value, bound.unwrap_or(Accuracy::Exact)))
    }
}
