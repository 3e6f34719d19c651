//! `quantile(x, share)`.

use quadrat_core::result::Accuracy;
use quadrat_core::{Result, Value};
use quadrat_sketch::Quantiles;

use super::{Merged, MergedValue, Partials};

struct Found {
    /// Each group's quantile, and the bounds of its bin.
    quantiles: Vec<Option<(f64, f64, f64)>>,
    is_sample: bool,
}

pub fn merge(partials: &Partials) -> Result<Box<dyn Merged>> {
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
    let mut quantiles = partials.states(None)?;
    for (quantiles, sketches) in quantiles.chunks_mut(256).zip(sketches.chunks(256)) {
        partials.job.check()?;
        for (quantile, sketch) in quantiles.iter_mut().zip(sketches) {
            *quantile = partials.share.and_then(|share| sketch.quantile(share));
        }
    }
    partials.memory.shrink(charged + size_of_val(&sketches[..]));
    Ok(Box::new(Found { quantiles, is_sample: partials.is_sample() }))
}

impl Merged for Found {
    fn read(&self, group: usize) -> Result<MergedValue> {
        let quantile = self.quantiles[group];
        let accuracy = match quantile {
            _ if self.is_sample => Accuracy::Unknown,
            Some((value, low, high)) if value.is_finite() => Accuracy::Estimate { low, high },
            // NaN and each infinity have a bin to themselves.
            _ => Accuracy::Exact,
        };
        Ok(MergedValue::new(
            quantile.map_or(Value::Null, |(value, ..)| Value::Float(value)),
            accuracy,
        ))
    }
}
