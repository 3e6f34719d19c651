//! `quantile`.

use std::any::Any;

use quadrat_core::Result;
use quadrat_core::expr::{Data, Vector};
use quadrat_sketch::Quantiles;

use super::pages::{GroupStates, Partial};
use super::spread::Spread;
use super::totals::Accumulator;

#[derive(Default)]
pub struct Distributions {
    by_group: Vec<Quantiles>,
    /// Added up afresh now and then, since that reads every group.
    bytes: usize,
    values_since: usize,
}

impl Distributions {
    fn cover(&mut self, group_count: usize) {
        self.by_group.resize(group_count.max(self.by_group.len()), Quantiles::default());
    }

    fn measure(&mut self) {
        self.bytes = self.by_group.iter().map(Quantiles::memory_bytes).sum();
        self.values_since = 0;
    }
}

impl Accumulator for Distributions {
    fn update(&mut self, groups: &[u32], values: Option<&Vector>, group_count: usize) {
        self.cover(group_count);
        let mut add = |group: &u32, value: f64| self.by_group[*group as usize].add(value);
        match values.map(|values| &values.data) {
            Some(Data::Integers(all)) => {
                groups.iter().zip(all).for_each(|(g, x)| add(g, *x as f64))
            }
            Some(Data::Floats(all)) => groups.iter().zip(all).for_each(|(g, x)| add(g, *x)),
            _ => {}
        }
        self.values_since += groups.len();
        if 8 * self.values_since >= self.by_group.len() {
            self.measure();
        }
    }

    fn merge(&mut self, other: Box<dyn Any>) {
        let other = other.downcast::<Self>().expect("workers run the same aggregates");
        self.cover(other.by_group.len());
        self.by_group.iter_mut().zip(&other.by_group).for_each(|(ours, other)| ours.merge(other));
        self.measure();
    }

    fn spread(&mut self, spread: &mut Spread) -> Result<()> {
        let take = |group| self.by_group.get_mut(group).map(std::mem::take).unwrap_or_default();
        self.by_group = spread.all(take, Quantiles::merge, Quantiles::memory_bytes)?;
        self.measure();
        Ok(())
    }

    fn memory_bytes(&self) -> usize {
        self.bytes + self.by_group.capacity() * size_of::<Quantiles>()
    }
}

impl GroupStates for Distributions {
    fn write(&self, group: usize, _: usize, out: &mut Partial) {
        let bytes = self.by_group.get(group).map(Quantiles::to_bytes).unwrap_or_default();
        out.counts.push(bytes.len() as u64);
        out.quantiles.extend(bytes);
    }
}
