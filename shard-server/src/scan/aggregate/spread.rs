//! Turns what a scan found for pieces of time into its periods, where those overlap.
//!
//! A row is read once, into the group of its piece. Periods that start and end in the same order
//! form a *chain*, and a window slides along each chain at a fixed number of merges a period. So a
//! year of 30-day windows costs about what a year of days does.

use std::ops::Range;

use foldhash::HashMap;
use quadrat_core::key::{KeySet, NO_ID, decode, encode_integer};
use quadrat_core::{DataType, Result};
use quadrat_service::resources::{Job, Reservation};

use crate::scan::blocks::ScanContext;

const LOOKUPS_PER_CHECK: u32 = 1 << 12;
const DENSE_PERIODS: usize = 1 << 18;

/// A period's pieces, and its position in the scan's list.
type Window = (Range<u32>, u32);

pub struct Spread<'a> {
    context: &'a ScanContext<'a>,
    chains: Vec<Vec<Window>>,
    /// By chain and piece: the windows that hold it.
    holders: Vec<Vec<Range<usize>>>,
    /// The keys without their piece.
    others: KeySet,
    /// By the group of a piece: its number in `others`, and the piece.
    places: Vec<(u32, u32)>,
    numbers: Numbers<'a>,
    memory: Reservation,
}

/// Numbers the groups of periods. Each is identified by its key's number in `others` and its
/// period.
struct Numbers<'a> {
    /// By group.
    periods: Vec<(u32, u32)>,
    /// The first `DENSE_PERIODS` of all the pairs are looked up here, and the rest in `sparse`.
    dense: Vec<u32>,
    sparse: HashMap<(u32, u32), u32>,
    period_count: usize,
    lookups: u32,
    job: &'a Job,
    memory: Reservation,
    sparse_memory: Reservation,
}

impl Numbers<'_> {
    #[inline]
    fn find(&self, period: (u32, u32)) -> Option<u32> {
        match self.dense_place(period) {
            Some(place) => self.dense.get(place).copied().filter(|group| *group != NO_ID),
            None => self.sparse.get(&period).copied(),
        }
    }

    /// One actor may be in every window, so this is where time is watched.
    #[inline]
    fn of(&mut self, period: (u32, u32)) -> Result<u32> {
        self.lookups = self.lookups.wrapping_add(1);
        if self.lookups.is_multiple_of(LOOKUPS_PER_CHECK) {
            self.job.check()?;
        }
        match self.find(period) {
            Some(group) => Ok(group),
            None => self.add(period),
        }
    }

    #[cold]
    fn add(&mut self, period: (u32, u32)) -> Result<u32> {
        let group = self.periods.len() as u32;
        self.memory.make_room(&mut self.periods, 1)?;
        self.periods.push(period);
        if let Some(place) = self.dense_place(period) {
            self.memory.lengthen(&mut self.dense, place + 1, NO_ID)?;
            self.dense[place] = group;
        } else {
            if self.sparse.len() == self.sparse.capacity() {
                // Its places take 15 bytes an entry, and it has both sizes while it doubles.
                self.sparse_memory.grow_to(3 * 15 * self.sparse.len())?;
            }
            self.sparse.insert(period, group);
        }
        Ok(group)
    }

    #[inline]
    fn dense_place(&self, (other, period): (u32, u32)) -> Option<usize> {
        Some(other as usize * self.period_count + period as usize).filter(|it| *it < DENSE_PERIODS)
    }
}

impl<'a> Spread<'a> {
    /// `None` if no periods overlap, since the pieces are then the periods.
    pub fn new(context: &'a ScanContext<'a>) -> Result<Option<Self>> {
        let windows = context.pieces.as_ref().and_then(|pieces| pieces.windows.clone());
        let Some(mut windows) = windows else { return Ok(None) };
        windows.sort_by_key(|(pieces, _)| (pieces.start, pieces.end));
        let mut chains: Vec<Vec<Window>> = Vec::new();
        for window in windows {
            let fits = |chain: &&mut Vec<Window>| chain[chain.len() - 1].0.end <= window.0.end;
            match chains.iter_mut().find(fits) {
                Some(chain) => chain.push(window),
                None => chains.push(vec![window]),
            }
        }
        let holders_in = |chain: &Vec<Window>| {
            let holders = |piece: u32| {
                chain.partition_point(|(pieces, _)| pieces.end <= piece)
                    ..chain.partition_point(|(pieces, _)| pieces.start <= piece)
            };
            context.job.check()?;
            Ok((0..context.piece_numbers as u32).map(holders).collect())
        };
        let memory = context.memory.sibling();
        memory.grow(chains.len() * context.piece_numbers * size_of::<Range<usize>>())?;
        let holders = chains.iter().map(holders_in).collect::<Result<_>>()?;
        let (others, places, periods, dense, sparse) = Default::default();
        let numbers = Numbers {
            periods,
            dense,
            sparse,
            period_count: context.scan.periods.as_ref().map_or(0, Vec::len),
            lookups: 0,
            job: context.job,
            memory: memory.sibling(),
            sparse_memory: memory.sibling(),
        };
        Ok(Some(Self { context, chains, holders, others, places, numbers, memory }))
    }

    /// How many groups of periods have a number so far.
    pub fn group_count(&self) -> usize {
        self.numbers.periods.len()
    }

    /// Emits, once each, the groups of periods that hold any of these groups of pieces.
    pub fn holding(&mut self, groups: &mut [u32], mut emit: impl FnMut(u32)) -> Result<()> {
        self.place(groups.iter().copied())?;
        let Self { chains, holders, places, numbers, .. } = self;
        groups.sort_unstable_by_key(|group| places[*group as usize]);
        let places = groups.iter().map(|group| places[*group as usize]);
        each_period(chains, holders, places, |period| numbers.of(period).map(&mut emit))
    }

    /// Whether all the groups of periods that hold these pieces exist and pass `test`. Each piece
    /// comes with a group, of any piece, that has the same keys.
    pub fn all_holding(
        &mut self,
        pieces: &[(u32, u32)],
        test: impl Fn(u32) -> bool,
    ) -> Result<bool> {
        self.place(pieces.iter().map(|(_, alike)| *alike))?;
        let place = |(piece, alike): &(u32, u32)| (self.places[*alike as usize].0, *piece);
        let mut places: Vec<_> = pieces.iter().map(place).collect();
        places.sort_unstable();
        Ok(self.all_pass(&places, test))
    }

    /// The same for one group of a piece.
    pub fn all_holding_group(&mut self, group: u32, test: impl Fn(u32) -> bool) -> Result<bool> {
        self.place([group].into_iter())?;
        Ok(self.all_pass(&[self.places[group as usize]], test))
    }

    fn all_pass(&self, places: &[(u32, u32)], test: impl Fn(u32) -> bool) -> bool {
        let passes =
            |period| self.numbers.find(period).filter(|group| test(*group)).map(drop).ok_or(());
        each_period(&self.chains, &self.holders, places.iter().copied(), passes).is_ok()
    }

    /// Merges the states of some groups of pieces, and emits the result for each group of a period
    /// that holds any of them.
    pub fn some<S: Clone>(
        &mut self,
        states: &mut [(u32, S)],
        merge: impl Fn(&mut S, &S),
        mut emit: impl FnMut(u32, S) -> Result<()>,
    ) -> Result<()> {
        self.place(states.iter().map(|(group, _)| *group))?;
        let Self { chains, places, numbers, .. } = self;
        let place = |state: &(u32, S)| places[state.0 as usize];
        states.sort_unstable_by_key(place);
        for states in states.chunk_by(|left, right| place(left).0 == place(right).0) {
            let other = place(&states[0]).0;
            let mut emit = |period: u32, state: S| emit(numbers.of((other, period))?, state);
            let (piece, state) = (|at: usize| place(&states[at]).1, |at: usize| &states[at].1);
            for chain in &*chains {
                slide(chain, states.len(), piece, state, &merge, &mut emit)?;
            }
        }
        Ok(())
    }

    /// The state of every group of a period, from that of every group of a piece.
    /// `bytes` is what a state holds apart from itself.
    pub fn all<S: Clone + Default>(
        &mut self,
        state_of: impl FnMut(usize) -> S,
        merge: impl Fn(&mut S, &S),
        bytes: impl Fn(&S) -> usize,
        memory: &Reservation,
    ) -> Result<Vec<S>> {
        let (context, passing) = (self.context, memory.sibling());
        passing.grow(context.group_count() * size_of::<(u32, S)>())?;
        let mut states: Vec<_> = (0..).zip((0..context.group_count()).map(state_of)).collect();
        // A sliding window may hold a merge for each of its pieces.
        passing.grow(states.iter().map(|(_, state)| bytes(state)).sum())?;
        let mut merged = Vec::new();
        self.some(&mut states, merge, |group, state| {
            if bytes(&state) > 0 {
                context.job.check()?;
                memory.grow(bytes(&state))?;
            }
            memory.lengthen(&mut merged, group as usize + 1, S::default())?;
            merged[group as usize] = state;
            Ok(())
        })?;
        Ok(merged)
    }

    /// Numbers every group of a period that holds a piece with rows.
    pub fn number_all(&mut self) -> Result<()> {
        self.all(|_| (), |(), ()| {}, |()| 0, &self.memory.sibling()).map(drop)
    }

    /// Appends the key of a group of a period.
    pub fn write_key(&self, group: usize, key: &mut Vec<u8>) {
        let (other, period) = self.numbers.periods[group];
        encode_integer(period.into(), key);
        key.extend_from_slice(self.others.key(other));
    }

    fn place(&mut self, mut groups: impl Iterator<Item = u32>) -> Result<()> {
        let any_new = groups.any(|group| group as usize >= self.places.len());
        if any_new { self.place_new_groups() } else { Ok(()) }
    }

    #[cold]
    fn place_new_groups(&mut self) -> Result<()> {
        let keys = self.context.keys.read();
        let new = self.places.len()..keys.len();
        self.memory.make_room(&mut self.places, new.len())?;
        for group in new {
            let mut key = keys.key(group as u32);
            let piece = decode(DataType::Integer, &mut key)?.as_i64().unwrap_or(0);
            self.memory.make_room_for_keys(&mut self.others, 1, key.len())?;
            self.places.push((self.others.intern(key), piece as u32));
        }
        Ok(())
    }
}

/// Visits, once each, the other keys and periods that hold any of `places`, which ascend.
fn each_period<E>(
    chains: &[Vec<Window>],
    holders: &[Vec<Range<usize>>],
    places: impl Iterator<Item = (u32, u32)> + Clone,
    mut visit: impl FnMut((u32, u32)) -> Result<(), E>,
) -> Result<(), E> {
    chains.iter().zip(holders).try_for_each(|(chain, holders)| {
        let (mut last_other, mut seen) = (0, 0);
        places.clone().try_for_each(|(other, piece)| {
            let windows = &holders[piece as usize];
            let from = if other == last_other { windows.start.max(seen) } else { windows.start };
            (last_other, seen) = (other, windows.end);
            chain[from..windows.end].iter().try_for_each(|(_, period)| visit((other, *period)))
        })
    })
}

/// Emits the merge of the states in each window that has any. The states ascend by piece.
///
/// This is the two-stacks algorithm for sliding windows, since a merge can't be undone. The states
/// before a pivot are kept as the merge of each suffix, and those after it as one merge. The pivot
/// jumps ahead when the window's start passes it.
fn slide<'s, S: Clone + 's>(
    chain: &[Window],
    count: usize,
    piece: impl Fn(usize) -> u32,
    state: impl Fn(usize) -> &'s S,
    merge: &impl Fn(&mut S, &S),
    emit: &mut impl FnMut(u32, S) -> Result<()>,
) -> Result<()> {
    let joined = |first: Option<S>, second: &S| match first {
        Some(mut first) => {
            merge(&mut first, second);
            first
        }
        None => second.clone(),
    };
    let (mut windows, mut front, mut pivot, mut back) = (chain, 0, 0, 0);
    let (mut suffixes, mut tail): (Vec<S>, Option<S>) = (Vec::new(), None);
    while let Some((pieces, period)) = windows.first() {
        front += (front..count).take_while(|at| piece(*at) < pieces.start).count();
        if front == count {
            break;
        } else if piece(front) >= pieces.end {
            windows = &windows[windows.partition_point(|(other, _)| other.end <= piece(front))..];
            continue;
        }
        let end = back + (back..count).take_while(|at| piece(*at) < pieces.end).count();
        if front > pivot {
            suffixes.clear();
            for at in (front..end).rev() {
                suffixes.push(joined(suffixes.last().cloned(), state(at)));
            }
            (pivot, tail) = (end, None);
        } else {
            tail = (back..end).fold(tail, |tail, at| Some(joined(tail, state(at))));
        }
        back = end;
        suffixes.truncate(pivot - front);
        let parts = suffixes.last().into_iter().chain(&tail);
        if let Some(merged) = parts.fold(None, |merged, part| Some(joined(merged, part))) {
            emit(*period, merged)?;
        }
        windows = &windows[1..];
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_window_gets_just_its_own_states_for_any_set_of_pieces() {
        let rolling: Vec<_> = (1..12_u32).map(|end| end.saturating_sub(4)..end).collect();
        let cumulative = (1..12).map(|end| 0..end).collect();
        let with_gaps = vec![1..2, 1..4, 3..4, 7..9, 7..9, 8..11];
        for chain in [rolling, cumulative, with_gaps] {
            let chain: Vec<Window> = chain.into_iter().zip(0..).collect();
            for set in 0..1_u32 << 11 {
                let pieces: Vec<u32> = (0..11).filter(|piece| set >> piece & 1 == 1).collect();
                // In base 10, so that a state that is merged twice shows.
                let states: Vec<u64> = pieces.iter().map(|piece| 10_u64.pow(*piece)).collect();
                let mut found = Vec::new();
                let mut emit = |period, sum| {
                    found.push((period, sum));
                    Ok(())
                };
                let add = |sum: &mut u64, more: &u64| *sum += more;
                slide(&chain, pieces.len(), |at| pieces[at], |at| &states[at], &add, &mut emit)
                    .unwrap();

                let sum = |window: &Range<u32>| {
                    pieces.iter().filter(|p| window.contains(p)).map(|p| 10_u64.pow(*p)).sum()
                };
                let expected = chain.iter().map(|(window, period)| (*period, sum(window)));
                assert_eq!(found, expected.filter(|(_, sum)| *sum > 0).collect::<Vec<_>>());
            }
        }
    }
}
