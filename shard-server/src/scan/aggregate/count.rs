//! `COUNT`.

use std::any::Any;

use quadrat_core::Result;
use quadrat_core::expr::Vector;

use super::pages::{GroupStates, Lists};
use super::spread::Spread;
use super::tally::Tally;
use super::totals::Accumulator;

#[derive(Default)]
pub struct Count(Tally<u64>);

impl Count {
    pub fn add(&mut self, group: u32, rows: u64) {
        self.0.add(group as usize, rows);
    }
}

impl Accumulator for Count {
    fn update(&mut self, groups: &[u32], _: Option<&Vector>, group_count: usize) {
        match group_count {
            1 => self.add(0, groups.len() as u64),
            _ => self.0.add_each(groups, groups, group_count, |_| 1),
        }
    }

    fn merge(&mut self, other: Box<dyn Any>) {
        self.0.merge(&other.downcast::<Self>().expect("workers run the same aggregates").0);
    }

    fn spread(&mut self, spread: &mut Spread) -> Result<()> {
        self.0.spread(spread)
    }

    fn scales(&self) -> bool {
        true
    }

    fn memory_bytes(&self) -> usize {
        self.0.memory_bytes()
    }
}

impl GroupStates for Count {
    fn write(&self, group: usize, _: usize, out: &mut Lists) {
        out.counts.push(self.0.get(group));
    }
}
