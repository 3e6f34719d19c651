//! Adds something up for each group.

use std::ops::AddAssign;

use quadrat_core::Result;

use super::spread::Spread;

/// Rows in hash order often repeat a group, and each addition would wait for the one before. So
/// while groups are few, neighbouring rows add to different copies of the totals, or *lanes*.
const LANES: usize = 4;
const MAX_LANED_GROUPS: usize = 512;

#[derive(Default)]
pub struct Tally<T> {
    laned: Vec<[T; LANES]>,
    plain: Vec<T>,
}

impl<T: Copy + Default + AddAssign> Tally<T> {
    /// Adds `amount` of each item to the group in the same place.
    #[inline]
    pub fn add_each<I>(
        &mut self,
        groups: &[u32],
        items: &[I],
        group_count: usize,
        amount: impl Fn(&I) -> T,
    ) {
        let mut done = 0;
        if group_count <= MAX_LANED_GROUPS {
            self.laned.resize(group_count.max(self.laned.len()), Default::default());
            let laned = &mut self.laned[..];
            for (groups, items) in
                groups.as_chunks::<LANES>().0.iter().zip(items.as_chunks::<LANES>().0)
            {
                for lane in 0..LANES {
                    laned[groups[lane] as usize][lane] += amount(&items[lane]);
                }
            }
            done = groups.len() - groups.len() % LANES;
        }
        let plain = self.plain_up_to(group_count);
        for (group, item) in groups[done..].iter().zip(&items[done..]) {
            plain[*group as usize] += amount(item);
        }
    }

    pub fn add(&mut self, group: usize, amount: T) {
        self.plain_up_to(group + 1)[group] += amount;
    }

    pub fn get(&self, group: usize) -> T {
        let mut total = self.plain.get(group).copied().unwrap_or_default();
        self.laned.get(group).into_iter().flatten().for_each(|lane| total += *lane);
        total
    }

    pub fn merge(&mut self, other: &Self) {
        other.totals().enumerate().for_each(|(group, total)| self.add(group, total));
    }

    pub fn spread(&mut self, spread: &mut Spread) -> Result<()> {
        let plain = spread.all(|group| self.get(group), |sum, more| *sum += *more, |_| 0)?;
        *self = Self { laned: Vec::new(), plain };
        Ok(())
    }

    /// Each group's total, in order.
    pub fn totals(&self) -> impl Iterator<Item = T> {
        (0..self.plain.len()).map(|group| self.get(group))
    }

    pub fn memory_bytes(&self) -> usize {
        (self.plain.capacity() + LANES * self.laned.capacity()) * size_of::<T>()
    }

    fn plain_up_to(&mut self, group_count: usize) -> &mut [T] {
        self.plain.resize(group_count.max(self.plain.len()), T::default());
        &mut self.plain
    }
}
