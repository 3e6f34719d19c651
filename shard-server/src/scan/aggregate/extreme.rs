//! `MIN` and `MAX`.

use std::any::Any;
use std::cmp::Ordering;

use quadrat_core::expr::{Data, Vector};
use quadrat_core::{Result, Value, key};
use quadrat_service::resources::Reservation;

use super::pages::{GroupStates, Partial};
use super::spread::Spread;
use super::totals::{Accumulator, Values};

pub struct Extreme {
    /// How a value compares with the best so far, if it is better.
    better: Ordering,
    best: Vec<Value>,
    text_bytes: usize,
}

impl Extreme {
    pub fn new(better: Ordering) -> Self {
        Self { better, best: Vec::new(), text_bytes: 0 }
    }

    /// `compare` orders the value at a place against the best, or gives `None` if that is NULL.
    fn offer_each(
        &mut self,
        groups: &[u32],
        values: &Vector,
        compare: impl Fn(usize, &Value) -> Option<Ordering>,
    ) {
        for (place, group) in groups.iter().enumerate() {
            if compare(place, &self.best[*group as usize]).is_none_or(|order| order == self.better)
            {
                self.set(*group as usize, values.value(place));
            }
        }
    }

    fn set(&mut self, group: usize, value: Value) {
        self.text_bytes = self.text_bytes + value.text_bytes() - self.best[group].text_bytes();
        self.best[group] = value;
    }
}

impl Accumulator for Extreme {
    fn cover(&mut self, group_count: usize, memory: &Reservation) -> Result<()> {
        memory.lengthen(&mut self.best, group_count, Value::Null)
    }

    fn update(&mut self, groups: &[u32], values: Values) -> Result<()> {
        let Values::Vector(values) = values else { return Ok(()) };
        match &values.data {
            Data::Integers(all) => {
                self.offer_each(groups, values, |place, best| {
                    Some(all[place].cmp(&best.as_i64()?))
                });
            }
            Data::Floats(all) => self.offer_each(groups, values, |place, best| match best {
                Value::Float(best) => Some(Value::compare_floats(all[place], *best)),
                _ => None,
            }),
            Data::Texts(all) => self.offer_each(groups, values, |place, best| match best {
                Value::Text(best) => Some(all.get(place).cmp(best.as_bytes())),
                _ => None,
            }),
        }
        Ok(())
    }

    fn merge(&mut self, other: Box<dyn Any>) {
        let other = other.downcast::<Self>().expect("workers run the same aggregates");
        for (group, value) in other.best.into_iter().enumerate() {
            let best = &self.best[group];
            if !value.is_null() && (best.is_null() || value.cmp(best) == self.better) {
                self.set(group, value);
            }
        }
    }

    fn spread(&mut self, spread: &mut Spread, memory: &Reservation) -> Result<()> {
        let merge = |best: &mut Option<Value>, other: &Option<Value>| {
            if let Some(value) = other
                && best.as_ref().is_none_or(|best| value.cmp(best) == self.better)
            {
                *best = Some(value.clone());
            }
        };
        let of = |group: usize| self.best.get(group).filter(|best| !best.is_null()).cloned();
        let best =
            spread.all(of, merge, |best| best.as_ref().map_or(0, Value::text_bytes), memory)?;
        self.best = best.into_iter().map(|best| best.unwrap_or(Value::Null)).collect();
        self.text_bytes = self.best.iter().map(Value::text_bytes).sum();
        Ok(())
    }

    fn content_bytes(&self) -> usize {
        self.text_bytes
    }
}

impl GroupStates for Extreme {
    fn write(&self, group: usize, _: usize, out: &mut Partial) {
        key::encode(self.best.get(group).unwrap_or(&Value::Null), &mut out.extremes);
    }
}
