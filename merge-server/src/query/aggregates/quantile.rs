//! `quantile(x, share)`.

use quadrat_core::result::Accuracy;
use quadrat_core::{Result, Value};
use quadrat_sketch::Quantiles;

use super::{Merged, MergedValue, Partials};

pub fn merge(partials: &Partials) -> Result<Merged> {
    let mut sketches = partials.states(Quantiles::default())?;
    let mut charged = 0;
    partials.each(|part| {
        for (group, bytes) in part.zip(&part.partial.quantiles)? {
            let before = sketches[group].memory_bytes();
            sketches[group].merge(&Quantiles::from_bytes(bytes).ok_or_else(|| part.malformed())?);
            let grown = sketches[group].memory_bytes().saturating_sub(before);
            partials.memory.grow(grown)?;
            charged += grown;
        }
        Ok(())
    })?;
    // Each group's quantile, and the bounds of its bin.
    let mut quantiles = partials.states(None)?;
    for (quantiles, sketches) in quantiles.chunks_mut(256).zip(sketches.chunks(256)) {
        partials.job.check()?;
        for (quantile, sketch) in quantiles.iter_mut().zip(sketches) {
            *quantile = partials.share.and_then(|share| sketch.quantile(share));
        }
    }
    partials.memory.shrink(charged + size_of_val(&sketches[..]));
    let is_sample = partials.is_sample();
    Ok(Box::new(move |group| {
        let quantile = quantiles[group];
        let accuracy = match quantile {
            _ if is_sample => Accuracy::Unknown,
            Some((value, low, high)) if value.is_finite() => Accuracy::Estimate { low, high },
            // NaN and each infinity have a bin to themselves.
            _ => Accuracy::Exact,
        };
        let value = quantile.map_or(Value::Null, |(value, ..)| Value::Float(value));
        Ok(MergedValue::new(value, accuracy))
    }))
}
