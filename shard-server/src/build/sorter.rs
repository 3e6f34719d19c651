//! Puts a file's rows in a segment's order: by actor, and then by time.
//!
//! Moving each row straight to its place would miss the CPU's cache every time. So rows are first
//! dealt into *piles* of neighbouring actors, and then moved within their pile, which fits it.

use std::cell::OnceCell;
use std::ops::Range;

use quadrat_sketch::Hashed;

use super::gathered::Words;

const PILE_ROWS: usize = 1 << 15;
const MAX_PILES: usize = 512;

pub struct RowSorter {
    /// By row of the file. The last pile has the rows without an actor.
    piles: Vec<u16>,
    /// Where each pile starts, and then where the last ends.
    starts: Vec<usize>,
    /// By row of the segment: where it is in its pile.
    places: Vec<u32>,
    places_by_row: OnceCell<Vec<u32>>,
    /// The hashes that the rows without an actor are sorted by.
    pub actorless: Vec<u64>,
}

impl RowSorter {
    /// `actors` has each row's code, which is below `null_code` if it has an actor.
    pub fn new(
        actors: impl Iterator<Item = u32> + Clone,
        null_code: u32,
        times: Option<&Words>,
    ) -> Self {
        let rows = actors.clone().count();
        let codes_per_pile =
            null_code.div_ceil(rows.div_ceil(PILE_ROWS).clamp(1, MAX_PILES) as u32);
        let codes_per_pile = codes_per_pile.max(1);
        let last_pile = null_code.div_ceil(codes_per_pile);
        let pile_of = |code: u32| if code < null_code { code / codes_per_pile } else { last_pile };
        let (mut piles, mut starts) = (Vec::with_capacity(rows), vec![0; last_pile as usize + 2]);
        actors.clone().map(pile_of).for_each(|pile| {
            piles.push(pile as u16);
            starts[pile as usize] += 1;
        });
        starts.iter_mut().fold(0, |before, size| before + std::mem::replace(size, before));
        let mut sorter = Self {
            piles,
            starts,
            places: Vec::new(),
            places_by_row: OnceCell::new(),
            actorless: Vec::new(),
        };

        let actors = sorter.dealt(actors);
        let times = times.map(|times| sorter.dealt(times.iter().map(|it| it.unwrap_or(NO_TIME))));
        let time_at = |row: usize| times.as_ref().map_or(NO_TIME, |times| times[row]);
        let mut places = vec![0; rows];
        for pile in 0..last_pile {
            let span = sorter.span_of(pile as usize);
            let codes = pile * codes_per_pile..(pile + 1) * codes_per_pile;
            let time = |place: u32| time_at(span.start + place as usize);
            sort_pile(&actors[span.clone()], codes, time, &mut places[span.clone()]);
        }
        let span = sorter.span_of(last_pile as usize);
        let hash =
            |row| Hashed::integer(Some(time_at(row)).filter(|it| *it != NO_TIME).unwrap_or(0));
        let mut hashed: Vec<_> = span.clone().map(|row| hash(row).hash).zip(0..).collect();
        hashed.sort_unstable();
        places[span].iter_mut().zip(&hashed).for_each(|(place, (_, from))| *place = *from);
        (sorter.places, sorter.actorless) =
            (places, hashed.iter().map(|(hash, _)| *hash).collect());
        sorter
    }

    /// A column of the file, in the segment's order.
    pub fn sorted<T: Copy + Default>(&self, items: impl Iterator<Item = T>) -> Vec<T> {
        let (mut items, mut pile) = (self.dealt(items), Vec::new());
        for span in (0..self.starts.len() - 1).map(|pile| self.span_of(pile)) {
            items[span.clone()].clone_into(&mut pile);
            let each = items[span.clone()].iter_mut().zip(&self.places[span]);
            each.for_each(|(item, place)| *item = pile[*place as usize]);
        }
        items
    }

    /// By row of the file: its row in the segment.
    pub fn places_by_row(&self) -> &[u32] {
        self.places_by_row.get_or_init(|| {
            let mut places = vec![0; self.piles.len()];
            (0..)
                .zip(self.sorted(0..places.len() as u32))
                .for_each(|(place, row)| places[row as usize] = place);
            places
        })
    }

    fn dealt<T: Copy + Default>(&self, items: impl Iterator<Item = T>) -> Vec<T> {
        let (mut dealt, mut next) = (vec![T::default(); self.piles.len()], self.starts.clone());
        items.fold(0, |row, item| {
            let next = &mut next[usize::from(self.piles[row])];
            dealt[*next] = item;
            *next += 1;
            row + 1
        });
        dealt
    }

    fn span_of(&self, pile: usize) -> Range<usize> {
        self.starts[pile]..self.starts[pile + 1]
    }
}

/// It sorts last, and no time is so late.
const NO_TIME: i64 = i64::MAX;

/// Fills `places` by a counting sort of `actors`, and then sorts each actor's rows by `time`. Rows
/// that tie stay in the file's order.
fn sort_pile(actors: &[u32], codes: Range<u32>, time: impl Fn(u32) -> i64, places: &mut [u32]) {
    let mut ends = vec![0_u32; codes.len()];
    actors.iter().for_each(|code| ends[(code - codes.start) as usize] += 1);
    ends.iter_mut().fold(0, |before, size| before + std::mem::replace(size, before));
    for (place, code) in (0..).zip(actors) {
        let end = &mut ends[(code - codes.start) as usize];
        places[*end as usize] = place;
        *end += 1;
    }
    let mut start = 0;
    for end in ends {
        let of_actor = &mut places[std::mem::replace(&mut start, end) as usize..end as usize];
        of_actor.sort_by_key(|place| time(*place));
    }
}

#[cfg(test)]
mod tests {
    use arrow_array::TimestampMicrosecondArray;
    use quadrat_core::DataType;

    use super::*;
    use crate::build::gathered::Gathered;

    #[test]
    fn an_actors_rows_are_in_time_order_with_ties_as_in_the_file_and_null_last() {
        const NULL_CODE: u32 = 999;
        let die = |row: usize, sides: u64| Hashed::integer(row as i64 * sides as i64).hash % sides;
        let rows = 0..3 * PILE_ROWS;
        let actor = |row: usize| die(row, u64::from(NULL_CODE) + 1) as u32;
        let time = |row: usize| Some(die(row, 41) as i64 - 20).filter(|time| *time != 7);
        let mut times = Gathered::new(DataType::Timestamp);
        times.push(&TimestampMicrosecondArray::from_iter(rows.clone().map(time)));
        let Gathered::Words(times) = &times else { panic!("times are words") };

        let mut expected = Vec::from_iter(rows.clone());
        expected.sort_by_key(|row| match actor(*row) {
            NULL_CODE => (NULL_CODE, Hashed::integer(time(*row).unwrap_or(0)).hash as i64),
            code => (code, time(*row).unwrap_or(i64::MAX)),
        });
        let sorter = RowSorter::new(rows.clone().map(actor), NULL_CODE, Some(times));
        assert!(sorter.sorted(rows) == expected);
    }
}
