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
    /// Added up afresh now and then, since that reads every group.
    bytes: usize,
    values_since: usize,
}

impl Distributions {
    fn measure(&mut self) {
        self.bytes = self.by_group.iter().map(Quantiles::memory_bytes).sum();
        self.values_since = 0;
    }
}

impl Accumulator for Distributions {
    fn cover(&mut self, group_count: usize, memory: &Reservation) -> Result<()> {
        memory.lengthen(&mut self.by_group, group_count, Quantiles::default())
    }

    fn update(&mut self, groups: &[u32], values: Values) {
        let Values::Vector(values) = values else { return };
        let mut add = |group: &u32, value: f64| self.by_group[*group as usize].add(value);
        match &values.data {
            Data::Integers(all) => groups.iter().zip(all).for_each(|(g, x)| add(g, *x as f64)),
            Data::Floats(all) => groups.iter().zip(all).for_each(|(g, x)| add(g, *x)),
            Data::Texts(_) => {}
        }
        self.values_since += groups.len();
        if 8 * self.values_since >= self.by_group.len() {
            self.measure();
        }
    }

    fn merge(&mut self, other: Box<dyn Any>) {
        let other = other.downcast::<Self>().expect("workers run the same aggregates");
        self.by_group.iter_mut().zip(&other.by_group).for_each(|(ours, other)| ours.merge(other));
        self.measure();
    }

    fn spread(&mut self, spread: &mut Spread, memory: &Reservation) -> Result<()> {
        let take = |group| self.by_group.get_mut(group).map(std::mem::take).unwrap_or_default();
        self.by_group = spread.all(take, Quantiles::merge, Quantiles::memory_bytes, memory)?;
        self.measure();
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
