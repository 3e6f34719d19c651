//! `quantile`.

use std::any::Any;

use quadrat_core::Result;
use quadrat_core::expr::Data;
use quadrat_service::resources::Reservation;
use quadrat_sketch::Quantiles;

use super::pages::{GroupStates, Partial};
use super::spread::Spread;
use super::totals::{Accumulator, Values};

#[derive(Default)]
pub struct Distributions {
    by_group: Vec<Quantiles>,
    /// What the sketches hold.
    bytes: usize,
}

impl Distributions {
    #[inline]
    fn change(&mut self, group: usize, change: impl FnOnce(&mut Quantiles)) {
        let sketch = &mut self.by_group[group];
        let before = sketch.memory_bytes();
        change(sketch);
        self.bytes += sketch.memory_bytes() - before;
    }
}

impl Accumulator for Distributions {
    fn cover(&mut self, group_count: usize, memory: &Reservation) -> Result<()> {
        memory.lengthen(&mut self.by_group, group_count, Quantiles::default())
    }

    fn update(&mut self, groups: &[u32], values: Values) -> Result<()> {
        let Values::Vector(values) = values else { return Ok(()) };
        let mut add = |group: &u32, value: f64| self.change(*group as usize, |it| it.add(value));
        match &values.data {
            Data::Integers(all) => groups.iter().zip(all).for_each(|(g, x)| add(g, *x as f64)),
            Data::Floats(all) => groups.iter().zip(all).for_each(|(g, x)| add(g, *x)),
            Data::Texts(_) => {}
        }
        Ok(())
    }

    fn merge(&mut self, other: Box<dyn Any>) {
        let other = other.downcast::<Self>().expect("workers run the same aggregates");
        for (group, other) in other.by_group.iter().enumerate() {
            self.change(group, |ours| ours.merge(other));
        }
    }

    fn spread(&mut self, spread: &mut Spread, memory: &Reservation) -> Result<()> {
        let take = |group| self.by_group.get_mut(group).map(std::mem::take).unwrap_or_default();
        self.by_group = spread.all(take, Quantiles::merge, Quantiles::memory_bytes, memory)?;
        Ok(())
    }

    fn content_bytes(&self) -> usize {
        self.bytes
    }
}

impl GroupStates for Distributions {
    fn write(&self, group: usize, _: usize, out: &mut Partial) {
        let bytes = self.by_group.get(group).map(Quantiles::to_bytes).unwrap_or_default();
        out.counts.push(bytes.len() as u64);
        out.quantiles.extend(bytes);
    }
}
