//! `MIN` and `MAX`.

use quadrat_core::result::Accuracy;
use quadrat_core::scan::AggregateKind;
use quadrat_core::{Error, Result, Value, key};

use super::{Merged, MergedValue, Partials};

/// `wins` says whether a value replaces the best so far. In a population sample, `bound` is what
/// the best value says of the rows that were not read.
pub fn merge(
    partials: &Partials,
    wins: fn(&Value, &Value) -> bool,
    bound: Accuracy,
) -> Result<Merged> {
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
    let is_sample = partials.is_sample();
    Ok(Box::new(move |group| {
        let value = extremes[group].clone();
        let bound = if value.is_null() { Accuracy::Unknown } else { bound };
        Ok(MergedValue::new(value, if is_sample { bound } else { Accuracy::Exact }))
    }))
}
