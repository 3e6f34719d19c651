//! `quantile(x, share)`.

use quadrat_core::result::Accuracy;
use quadrat_core::{Result, Value};
use quadrat_sketch::Quantiles;

use super::{Merged, MergedValue, Partials};

pub fn merge(partials: &Partials) -> Result<Merged> {
    // The sketches go once their quantiles are read, and so have a reservation of their own.
    let memory = partials.memory.sibling();
    let mut sketches = memory.repeat(Quantiles::default(), partials.groups)?;
    partials.each(|part| {
        let mut rest = &part.partial.quantiles[..];
        for (group, length) in part.zip(&part.partial.counts)? {
            let sent = rest.split_off(..*length as usize).and_then(Quantiles::from_bytes);
            let before = sketches[group].memory_bytes();
            sketches[group].merge(&sent.ok_or_else(|| part.malformed())?);
            memory.grow(sketches[group].memory_bytes().saturating_sub(before))?;
        }
        part.expect(rest.is_empty())
    })?;
    // Each group's quantile, and the bounds of its bin.
    let mut quantiles = partials.states(None)?;
    for (quantiles, sketches) in quantiles.chunks_mut(256).zip(sketches.chunks(256)) {
        partials.job.check()?;
        for (quantile, sketch) in quantiles.iter_mut().zip(sketches) {
            *quantile = partials.share.and_then(|share| sketch.quantile(share));
        }
    }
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
