//! `SUM`, with the count that `AVG` needs. Integers add up in 128 bits, which no table can
//! overflow.

use std::any::Any;
use std::ops::{AddAssign, Range};

use foldhash::HashSet;
use quadrat_core::expr::{Data, Vector};
use quadrat_core::{Result, invalid};
use quadrat_service::resources::{Job, Reservation};

use super::pages::{GroupStates, Partial};
use super::spread::Spread;
use super::tally::Tally;
use super::totals::{Accumulator, Values};
use crate::index::{Codes, Dictionary};

pub trait Addend: Copy + Default + AddAssign + Send + 'static {
    type Value: Copy + Into<Self>;
    /// For a sum of floats the count is a float too, so that one SIMD instruction adds to both.
    type Count: Copy + Default + AddAssign + From<u8> + Send;
    fn values(vector: &Vector) -> &[Self::Value];
    fn of_word(word: i64) -> Self;
    fn is_finite(self) -> bool;
    fn write(self, count: Self::Count, out: &mut Partial);
}

impl Addend for i128 {
    type Value = i64;
    type Count = u64;

    fn values(vector: &Vector) -> &[i64] {
        vector.integers()
    }

    #[inline]
    fn of_word(word: i64) -> Self {
        word.into()
    }

    fn is_finite(self) -> bool {
        true
    }

    fn write(self, count: u64, out: &mut Partial) {
        out.counts.push(count);
        out.integer_sums.extend(self.to_le_bytes());
    }
}

impl Addend for f64 {
    type Value = f64;
    type Count = f64;

    fn values(vector: &Vector) -> &[f64] {
        match &vector.data {
            Data::Floats(all) => all,
            _ => &[],
        }
    }

    #[inline]
    fn of_word(word: i64) -> Self {
        Self::from_bits(word as u64)
    }

    fn is_finite(self) -> bool {
        f64::is_finite(self)
    }

    fn write(self, count: f64, out: &mut Partial) {
        out.counts.push(count as u64);
        out.float_sums.push(self);
    }
}

#[derive(Clone, Copy, Default)]
struct Counted<T: Addend> {
    sum: T,
    count: T::Count,
}

impl<T: Addend> AddAssign for Counted<T> {
    fn add_assign(&mut self, other: Self) {
        self.sum += other.sum;
        self.count += other.count;
    }
}

#[derive(Default)]
pub struct Sum<T: Addend> {
    tally: Tally<Counted<T>>,
    /// The groups that hold an infinity or a NaN, and so may rightly add up to one.
    not_finite: HashSet<u32>,
}

impl<T: Addend> Accumulator for Sum<T> {
    fn cover(&mut self, group_count: usize, memory: &Reservation) -> Result<()> {
        self.tally.cover(group_count, memory)
    }

    fn update(&mut self, groups: &[u32], values: Values) -> Result<()> {
        let one = |sum: T| Counted { sum, count: 1.into() };
        let values = match values {
            Values::Coded(codes, words) => {
                self.tally
                    .add_each(groups, codes, move |code| one(T::of_word(words[code as usize])));
                return Ok(());
            }
            Values::Vector(values) => T::values(values),
            Values::None | Values::Pair(_) => return Ok(()),
        };
        let is_finite = |value: &T::Value| T::is_finite((*value).into());
        if !values.iter().fold(true, |all, value| all & is_finite(value)) {
            let odd = groups.iter().zip(values).filter(|(_, value)| !is_finite(value));
            self.not_finite.extend(odd.map(|(group, _)| group));
        }
        self.tally.add_each(groups, values, |value| one(value.into()));
        Ok(())
    }

    fn update_by_bytes(
        &mut self,
        key: (&[u8], &[u32]),
        span: Range<usize>,
        values: Option<&Dictionary>,
    ) {
        let Some(&Dictionary { codes, words, .. }) = values else { return };
        let one =
            move |code: u32| Counted { sum: T::of_word(words[code as usize]), count: 1.into() };
        match codes {
            Codes::U8(all) => {
                self.tally.add_by_bytes(key, &all[span], move |code| one(code.into()))
            }
            Codes::U16(all) => {
                self.tally.add_by_bytes(key, &all[span], move |code| one(code.into()))
            }
            Codes::U32(all) => self.tally.add_by_bytes(key, &all[span], one),
            Codes::Rising(_) | Codes::Sparse(_) => {
                self.tally.add_by_bytes(key, &codes.to_vec(span.into()), one)
            }
        }
    }

    fn merge(&mut self, other: Box<dyn Any>) {
        let other = other.downcast::<Self>().expect("workers run the same aggregates");
        self.tally.merge(&other.tally);
        self.not_finite.extend(other.not_finite);
    }

    fn spread(&mut self, spread: &mut Spread, memory: &Reservation) -> Result<()> {
        let is_odd = |group: usize| self.not_finite.contains(&(group as u32));
        let odd = spread.all(is_odd, |any, more| *any |= more, |_| 0, memory)?;
        self.not_finite = (0..).zip(odd).filter_map(|(group, odd)| odd.then_some(group)).collect();
        self.tally.spread(spread, memory)
    }

    fn content_bytes(&self) -> usize {
        5 * self.not_finite.capacity()
    }

    fn finish(&mut self, _: &Job, _: &Reservation) -> Result<()> {
        let mut each = (0..).zip(self.tally.totals());
        let sound =
            each.all(|(group, total)| total.sum.is_finite() || self.not_finite.contains(&group));
        if sound { Ok(()) } else { Err(invalid!("a sum overflows a float")) }
    }
}

impl<T: Addend> GroupStates for Sum<T> {
    fn write(&self, group: usize, _: usize, out: &mut Partial) {
        let Counted { sum, count } = self.tally.get(group);
        sum.write(count, out);
    }
}
