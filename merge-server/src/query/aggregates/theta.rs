//! `theta_sketch(x)`: a group's sample itself, for Apache DataSketches to go on with.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use quadrat_core::{Result, Value};
use quadrat_sketch::{theta_sketch, union_hashes};

use super::hashes::{HashRuns, Scratch};
use super::{Merged, MergedValue, Partials};

pub fn merge(partials: &Partials) -> Result<Merged> {
    let runs = HashRuns::of(partials)?;
    let mut scratch = Scratch::new(partials);
    let mut sketches = partials.states(Vec::new())?;
    for (group, sketch) in sketches.iter_mut().enumerate() {
        scratch.read(runs.of_group(group))?;
        let (hashes, threshold) = scratch.with_samples(union_hashes);
        *sketch = theta_sketch(&hashes, threshold);
        partials.memory.grow(sketch.capacity())?;
    }
    Ok(Box::new(move |group| {
        Ok(MergedValue::exact(Value::Text(STANDARD.encode(&sketches[group]))))
    }))
}
