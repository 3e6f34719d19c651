//! Variances, standard deviations and `corr`.

use std::any::Any;

use quadrat_core::Result;
use quadrat_core::deviations::Deviations;
use quadrat_service::resources::Reservation;

use super::pages::{GroupStates, Partial};
use super::spread::Spread;
use super::sum::Addend;
use super::totals::{Accumulator, Values};

#[derive(Default)]
pub struct GroupDeviations(Vec<Deviations>);

impl Accumulator for GroupDeviations {
    fn cover(&mut self, group_count: usize, memory: &Reservation) -> Result<()> {
        memory.lengthen(&mut self.0, group_count, Deviations::default())
    }

    fn update(&mut self, groups: &[u32], values: Values) -> Result<()> {
        let [firsts, seconds] = match values {
            Values::Vector(only) => [only; 2].map(f64::values),
            Values::Pair(both) => both.map(f64::values),
            Values::None | Values::Coded(..) => return Ok(()),
        };
        for ((group, first), second) in groups.iter().zip(firsts).zip(seconds) {
            let state = &mut self.0[*group as usize];
            *state = state.plus(Deviations::of(*first, *second));
        }
        Ok(())
    }

    fn merge(&mut self, other: Box<dyn Any>) {
        let other = other.downcast::<Self>().expect("workers run the same aggregates");
        self.0.iter_mut().zip(other.0).for_each(|(ours, theirs)| *ours = ours.plus(theirs));
    }

    fn spread(&mut self, spread: &mut Spread, memory: &Reservation) -> Result<()> {
        let of = |group| self.0.get(group).copied().unwrap_or_default();
        self.0 =
            spread.all(of, |all: &mut Deviations, more| *all = all.plus(*more), |_| 0, memory)?;
        Ok(())
    }
}

impl GroupStates for GroupDeviations {
    fn write(&self, group: usize, _: usize, out: &mut Partial) {
        out.deviations.extend(self.0.get(group).copied().unwrap_or_default().to_words());
    }
}
