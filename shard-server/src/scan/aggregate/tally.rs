//! Adds something up for each group.

use std::ops::AddAssign;

use quadrat_core::Result;
use quadrat_service::resources::Reservation;

use super::spread::Spread;
use quadrat_simd::vectorised;

/// Rows in hash order often repeat a group, and each addition would wait for the one before. So
/// while groups are few, neighbouring rows add to different copies of the totals, or *lanes*.
const LANES: usize = 8;
const MAX_LANED_GROUPS: usize = 256;

#[derive(Default)]
pub struct Tally<T> {
    laned: Vec<[T; LANES]>,
    plain: Vec<T>,
}

impl<T: Copy + Default + AddAssign> Tally<T> {
    pub fn cover(&mut self, group_count: usize, memory: &Reservation) -> Result<()> {
        if group_count <= MAX_LANED_GROUPS {
            memory.lengthen(&mut self.laned, group_count, Default::default())?;
        }
        memory.lengthen(&mut self.plain, group_count, T::default())
    }

    /// Adds `amount` of each item to the group in the same place.
    #[inline]
    pub fn add_each<I: Copy>(
        &mut self,
        groups: &[u32],
        items: &[I],
        amount: impl Fn(I) -> T + Copy,
    ) {
        let mut done = 0;
        if self.laned.len() == self.plain.len() {
            vectorised!(add_in_lanes(&mut self.laned, groups, items, amount));
            done = groups.len() - groups.len() % LANES;
        }
        for (group, item) in groups[done..].iter().zip(&items[done..]) {
            self.plain[*group as usize] += amount(*item);
        }
    }

    /// The same straight from a column's one-byte codes, whose groups `groups` gives by code. That
    /// takes one loop over the columns, with no list between.
    #[inline]
    pub fn add_by_bytes<I: Copy>(
        &mut self,
        (codes, groups): (&[u8], &[u32]),
        items: &[I],
        amount: impl Fn(I) -> T + Copy,
    ) {
        let mut laned = [[T::default(); LANES]; 1 << u8::BITS];
        vectorised!(add_in_lanes(&mut laned, codes, items, amount));
        for (code, item) in codes.iter().zip(items).skip(codes.len() - codes.len() % LANES) {
            laned[usize::from(*code)][0] += amount(*item);
        }
        for (group, lanes) in groups.iter().zip(&laned) {
            lanes.iter().for_each(|lane| self.plain[*group as usize] += *lane);
        }
    }

    pub fn add(&mut self, group: usize, amount: T) {
        self.plain[group] += amount;
    }

    pub fn group_count(&self) -> usize {
        self.plain.len()
    }

    pub fn get(&self, group: usize) -> T {
        let mut total = self.plain.get(group).copied().unwrap_or_default();
        self.laned.get(group).into_iter().flatten().for_each(|lane| total += *lane);
        total
    }

    pub fn merge(&mut self, other: &Self) {
        other.totals().enumerate().for_each(|(group, total)| self.add(group, total));
    }

    pub fn spread(&mut self, spread: &mut Spread, memory: &Reservation) -> Result<()> {
        let plain =
            spread.all(|group| self.get(group), |sum, more| *sum += *more, |_| 0, memory)?;
        *self = Self { laned: Vec::new(), plain };
        Ok(())
    }

    /// Each group's total, in order.
    pub fn totals(&self) -> impl Iterator<Item = T> {
        (0..self.plain.len()).map(|group| self.get(group))
    }
}

#[inline(always)]
fn add_in_lanes<I: Copy, T: AddAssign>(
    laned: &mut [[T; LANES]],
    groups: &[impl Copy + Into<u32>],
    items: &[I],
    amount: impl Fn(I) -> T,
) {
    for (groups, items) in groups.as_chunks::<LANES>().0.iter().zip(items.as_chunks::<LANES>().0) {
        for lane in 0..LANES {
            laned[groups[lane].into() as usize][lane] += amount(items[lane]);
        }
    }
}
