//! Finds rows by the hash that they are sorted by.
//!
//! Rows with an actor come first, by its hash and then by their time, with NULL last. The rest
//! follow, by the hash of their time.

use std::ops::Range;

use quadrat_simd::{OVERRUN, write_set_bits};

use super::codes::{Codes, RowIds, first_row_of};
use super::column::Dictionary;

#[derive(Clone, Copy)]
pub struct RowOrder<'a> {
    /// `None` if no row has an actor.
    pub actors: Option<Dictionary<'a>>,
    /// The hash of each row without an actor.
    pub(super) actorless: &'a [u64],
    pub(super) rows: usize,
}

impl RowOrder<'_> {
    /// The rows with these hashes: those with an actor, and those without.
    pub fn spans(&self, hashes: &Range<u64>) -> [Range<usize>; 2] {
        let first = self.first_actorless();
        let row_from = |hash: u64| first + self.actorless.partition_point(|other| *other < hash);
        let codes = self.actors.map_or(0..0, |actors| actors.cutoffs(hashes));
        [self.span_of_codes(&codes), row_from(hashes.start)..row_from(hashes.end)]
    }

    /// The rows with these codes of the actor.
    pub fn span_of_codes(&self, codes: &Range<u32>) -> Range<usize> {
        let row_from = |code: u32| match self.actors {
            Some(actors) if code == actors.null_code() => self.first_actorless(),
            Some(actors) if code > actors.null_code() => self.rows,
            Some(Dictionary { codes: Codes::Rising(steps), .. }) => first_row_of(steps, code),
            _ => 0,
        };
        row_from(codes.start)..row_from(codes.end)
    }

    /// The hash of each of `rows`, which all have an actor or all lack one.
    pub fn hashes(&self, rows: RowIds) -> Vec<u64> {
        let (first, mut hashes) = (self.first_actorless(), vec![0; rows.len()]);
        match self.actors.filter(|_| rows.is_empty() || (rows.get(0) as usize) < first) {
            Some(actors) => {
                actors
                    .codes
                    .zip(rows, &mut hashes, |code, hash| *hash = actors.hashes[code as usize]);
            }
            None => (0..).zip(&mut hashes).for_each(|(place, hash)| {
                *hash = self.actorless[rows.get(place) as usize - first];
            }),
        }
        hashes
    }

    /// The codes of the actors that some ascending `rows` have, and where each one's start among those.
    pub fn runs(&self, rows: RowIds) -> (Vec<u32>, Vec<u32>) {
        let Some(actors) = self.actors.filter(|_| !rows.is_empty()) else {
            return Default::default();
        };
        if let (Codes::Rising(steps), RowIds::Span { start, end }) = (actors.codes, rows) {
            let codes = Vec::from_iter(actors.codes.at(start)..=actors.codes.at(end - 1));
            let mut rises =
                Vec::from_iter(steps[start / 64..end.div_ceil(64)].iter().map(|it| it[0]));
            rises[0] = (rises[0] | 1 << (start % 64)) & u64::MAX << (start % 64);
            let mut starts = vec![0; codes.len() + OVERRUN];
            write_set_bits(&rises, 0, &mut starts, codes.len());
            starts.truncate(codes.len());
            starts.iter_mut().for_each(|place| *place -= start as u32 % 64);
            return (codes, starts);
        }
        let (mut codes, mut starts, mut count) =
            (actors.codes.to_vec(rows), vec![0; rows.len() + 1], 1);
        for place in 1..codes.len() {
            starts[count] = place as u32;
            count += usize::from(codes[place] != codes[place - 1]);
        }
        starts.truncate(count);
        (0..count).for_each(|run| codes[run] = codes[starts[run] as usize]);
        codes.truncate(count);
        (codes, starts)
    }

    fn first_actorless(&self) -> usize {
        self.rows - self.actorless.len()
    }
}
