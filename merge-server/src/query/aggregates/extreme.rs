//! `MIN` and `MAX`.

use quadrat_core::result::Accuracy;
use quadrat_core::scan::{Aggregate, AggregateKind};
use quadrat_core::{Error, Result, Value, key};

use super::{Definition, Merged, Nature, Reading, Takes};
use crate::query::merge::Partials;

pub static MIN: Definition = Definition {
    name: "min",
    distinct: false,
    takes: Takes::Value,
    nature: Nature::Other,
    result_type: Some,
    plan: |arguments, _| Aggregate {
        kind: AggregateKind::Min(arguments.argument.clone()),
        conditions: arguments.conditions.clone(),
    },
    ceilings: |_| Vec::new(),
    merge,
};

pub static MAX: Definition = Definition {
    name: "max",
    plan: |arguments, _| Aggregate {
        kind: AggregateKind::Max(arguments.argument.clone()),
        conditions: arguments.conditions.clone(),
    },
    ..MIN
};

struct Extremes {
    values: Vec<Value>,
    /// In a population sample: what a value says of the rows that were not read.
    bound: Option<Accuracy>,
}

fn merge(partials: &Partials) -> Result<Box<dyn Merged>> {
    let (argument, wins, bound): (_, fn(&Value, &Value) -> bool, _) = match partials.kind {
        AggregateKind::Min(argument) => (argument, Value::lt, Accuracy::UpperBound),
        AggregateKind::Max(argument) => (argument, Value::gt, Accuracy::LowerBound),
        _ => return Err(Error::Internal("MIN or MAX was planned as another aggregate".into())),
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
    fn read(&self, group: usize) -> Result<Reading> {
        let value = self.values[group].clone();
        let bound = self.bound.map(|bound| if value.is_null() { Accuracy::Unknown } else { bound });
        Ok(Reading::new(value, bound.unwrap_or(Accuracy::Exact)))
    }
}
