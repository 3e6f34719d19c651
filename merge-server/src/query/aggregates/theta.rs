//! `theta_sketch(x)`: a group's sample itself, for Apache DataSketches to go on with.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use quadrat_core::scan::{Aggregate, AggregateKind};
use quadrat_core::{DataType, Result, Value};
use quadrat_sketch::{theta_sketch, union_hashes};

use super::hashes::{ALL_HASHES, Runs, Scratch};
use super::{Arguments, Definition, Merged, Nature, Reading, Takes};
use crate::query::merge::Partials;

pub static THETA_SKETCH: Definition = Definition {
    name: "theta_sketch",
    distinct: false,
    takes: Takes::Value,
    nature: Nature::Sketch,
    // DataSketches hashes other types in its own ways.
    result_type: |argument| {
        matches!(argument, DataType::Text | DataType::Integer).then_some(DataType::Text)
    },
    plan: |Arguments { argument, conditions, .. }, context| Aggregate {
        kind: AggregateKind::UniqueValues(argument.clone(), context.sampling(argument, false)),
        conditions: conditions.clone(),
    },
    ceilings: |_| Vec::new(),
    merge,
};

struct Sketches(Vec<Vec<u8>>);

fn merge(partials: &Partials) -> Result<Box<dyn Merged>> {
    let runs = Runs::of(partials)?;
    let mut scratch = Scratch::new(partials);
    let mut sketches = partials.states(Vec::new())?;
    for (group, sketch) in sketches.iter_mut().enumerate() {
        scratch.read(runs.of_group(group), &ALL_HASHES)?;
        let (hashes, threshold) = scratch.with_samples(union_hashes);
        *sketch = theta_sketch(&hashes, threshold);
        partials.memory.grow(sketch.capacity())?;
    }
    Ok(Box::new(Sketches(sketches)))
}

impl Merged for Sketches {
    fn read(&self, group: usize) -> Result<Reading> {
        Ok(Reading::exact(Value::Text(STANDARD.encode(&self.0[group]))))
    }
}
