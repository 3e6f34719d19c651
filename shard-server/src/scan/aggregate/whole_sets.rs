//! Every distinct value of each group, kept small until a slice of their hashes is asked for.

use std::ops::Range;

use quadrat_core::Result;
use quadrat_service::resources::Reservation;

use super::samples::Samples;
use super::sightings::{Sighting, Sightings};
use super::spread::Spread;
use crate::scan::blocks::ScanContext;

/// Hashes without a dictionary are dealt into so many piles, which then sort in the CPU's cache.
const PILES: u64 = 256;
const FIRST_JOIN_AT: usize = 1 << 10;

pub struct WholeSets<'a> {
    /// The hashes that it covers.
    hashes: Range<u64>,
    runs: Vec<Run<'a>>,
    /// Each has an equal share of the hashes. A worker makes them when it first needs one.
    piles: Vec<Sightings>,
    pile_bits: u32,
    memory: Reservation,
    /// Those of other workers.
    others: Vec<Self>,
}

/// Some of a group's values in one dictionary.
struct Run<'a> {
    group: u32,
    hashes: &'a [u64],
    /// Ascending. `None` for all of them.
    codes: Option<Box<[u32]>>,
    /// How many of `codes` earlier slices have had.
    passed: usize,
}

impl<'a> WholeSets<'a> {
    pub fn new(context: &ScanContext, hashes: Range<u64>) -> Self {
        let pile_bits = (hashes.end - hashes.start).div_ceil(PILES).next_power_of_two().ilog2();
        let (runs, piles, others) = Default::default();
        Self { hashes, runs, piles, pile_bits, memory: context.memory.sibling(), others }
    }

    pub fn add_run(&mut self, group: u32, hashes: &'a [u64], codes: Option<&[u32]>) -> Result<()> {
        self.memory.grow(codes.map_or(0, size_of_val))?;
        self.memory.make_room(&mut self.runs, 1)?;
        self.runs.push(Run { group, hashes, codes: codes.map(Box::from), passed: 0 });
        Ok(())
    }

    /// Passes over a hash that it doesn't cover.
    #[inline]
    pub fn add_hash(&mut self, group: u32, hash: u64) -> Result<()> {
        if !self.hashes.contains(&hash) {
            return Ok(());
        }
        if self.piles.is_empty() {
            self.piles.extend(
                (0..PILES).map(|_| Sightings::new(&self.memory, FIRST_JOIN_AT, |(), ()| ())),
            );
        }
        let pile = &mut self.piles[((hash - self.hashes.start) >> self.pile_bits) as usize];
        pile.with_room(1)?.push(Sighting { hash, group, totals: () });
        Ok(())
    }

    /// Takes in other workers' sets, and gets ready for slices.
    pub fn finish(&mut self, context: &ScanContext, others: Vec<Self>) -> Result<()> {
        self.others = others;
        let piles = self.others.iter_mut().flat_map(|it| &mut it.piles).chain(&mut self.piles);
        context.job.map(piles, Sightings::sort).map(drop)
    }

    pub fn memory_bytes(&self) -> usize {
        let piles = self.piles.iter().map(Sightings::memory_bytes);
        self.memory.bytes() + piles.chain(self.others.iter().map(Self::memory_bytes)).sum::<usize>()
    }

    /// Each group's hashes in `slice`. Slices must ascend.
    pub fn slice(
        &mut self,
        context: &ScanContext,
        slice: &Range<u64>,
        spread: &mut Option<Spread>,
    ) -> Result<Samples> {
        let mut samples = Samples::new(context, None);
        self.copy_to(&mut samples, context, slice)?;
        samples.finish(context, false, spread)
    }

    fn copy_to(
        &mut self,
        samples: &mut Samples,
        context: &ScanContext,
        slice: &Range<u64>,
    ) -> Result<()> {
        let (mut last, mut cutoffs): (&[u64], _) = (&[], 0..0);
        for (number, Run { group, hashes, codes, passed }) in self.runs.iter_mut().enumerate() {
            if number % 64 == 0 {
                context.job.check()?;
            }
            if !std::ptr::eq(last, *hashes) {
                last = hashes;
                let cutoff = |hash: u64| hashes.partition_point(|other| *other < hash);
                cutoffs = cutoff(slice.start)..cutoff(slice.end);
            }
            let Some(codes) = codes else {
                samples.add(*group, hashes[cutoffs.clone()].iter().copied())?;
                continue;
            };
            let mut pass = |cutoff: usize| {
                *passed +=
                    codes[*passed..].iter().take_while(|code| (**code as usize) < cutoff).count();
                *passed
            };
            let wanted = &codes[pass(cutoffs.start)..pass(cutoffs.end)];
            samples.add(*group, wanted.iter().map(|code| hashes[*code as usize]))?;
        }
        for pile in self.piles.iter().map(Sightings::list) {
            let from = |hash: u64| pile.partition_point(|it| it.hash < hash);
            let ends = pile.first().zip(pile.last());
            if ends.is_some_and(|(first, last)| first.hash < slice.end && slice.start <= last.hash)
            {
                context.job.check()?;
                for alike in
                    pile[from(slice.start)..from(slice.end)].chunk_by(|a, b| a.group == b.group)
                {
                    samples.add(alike[0].group, alike.iter().map(|it| it.hash))?;
                }
            }
        }
        self.others.iter_mut().try_for_each(|other| other.copy_to(samples, context, slice))
    }
}
