//! `COUNT`.

use std::any::Any;
use std::ops::Range;

use quadrat_core::Result;
use quadrat_service::resources::Reservation;

use super::pages::{GroupStates, Partial};
use super::spread::Spread;
use super::tally::Tally;
use super::totals::{Accumulator, Values};
use crate::index::Dictionary;

pub type Count = Tally<u64>;

impl Accumulator for Count {
    fn cover(&mut self, group_count: usize, memory: &Reservation) -> Result<()> {
        Tally::cover(self, group_count, memory)
    }

    fn update(&mut self, groups: &[u32], _: Values) -> Result<()> {
        match self.group_count() {
            1 => self.add(0, groups.len() as u64),
            _ => self.add_each(groups, groups, |_| 1),
        }
        Ok(())
    }

    fn update_by_bytes(&mut self, key: (&[u8], &[u32]), _: Range<usize>, _: Option<&Dictionary>) {
        self.add_by_bytes(key, key.0, |_| 1);
    }

    fn merge(&mut self, other: Box<dyn Any>) {
        Tally::merge(self, &other.downcast::<Self>().expect("workers run the same aggregates"));
    }

    fn spread(&mut self, spread: &mut Spread, memory: &Reservation) -> Result<()> {
        Tally::spread(self, spread, memory)
    }
}

impl GroupStates for Count {
    fn write(&self, group: usize, _: usize, out: &mut Partial) {
        out.counts.push(self.get(group));
    }
}
