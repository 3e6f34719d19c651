//! `COUNT`.

use std::any::Any;

use quadrat_core::Result;
use quadrat_core::expr::Vector;

use super::pages::{GroupStates, Partial};
use super::spread::Spread;
use super::tally::Tally;
use super::totals::Accumulator;

pub type Count = Tally<u64>;

impl Accumulator for Count {
    fn update(&mut self, groups: &[u32], _: Option<&Vector>, group_count: usize) {
        match group_count {
            1 => self.add(0, groups.len() as u64),
            _ => self.add_each(groups, groups, group_count, |_| 1),
        }
    }

    fn merge(&mut self, other: Box<dyn Any>) {
        Tally::merge(self, &other.downcast::<Self>().expect("workers run the same aggregates"));
    }

    fn spread(&mut self, spread: &mut Spread) -> Result<()> {
        Tally::spread(self, spread)
    }

    fn memory_bytes(&self) -> usize {
        Tally::memory_bytes(self)
    }
}

impl GroupStates for Count {
    fn write(&self, group: usize, _: usize, out: &mut Partial) {
        out.counts.push(self.get(group));
    }
}
