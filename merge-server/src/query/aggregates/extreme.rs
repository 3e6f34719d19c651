//! `MIN` and `MAX`.

use quadrat_core::scan::{Aggregate, AggregateKind};
use quadrat_core::{Error, Result, Value, key};

use super::{Definition, Merged, Reading};
use crate::query::merge::Partials;

pub static MIN: Definition = Definition {
    name: "min",
    distinct: false,
    takes_star: false,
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

struct Extremes(Vec<Value>);

fn merge(partials: &Partials) -> Result<Box<dyn Merged>> {
    let (argument, wins): (_, fn(&Value, &Value) -> bool) = match partials.kind {
        AggregateKind::Min(argument) => (argument, Value::lt),
        AggregateKind::Max(argument) => (argument, Value::gt),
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
    Ok(Box::new(Extremes(extremes)))
}

impl Merged for Extremes {
    fn read(&self, group: usize) -> Result<Reading> {
        Ok(Reading::Exact(self.0[group].clone()))
    }
}
