//! Guesses where each group's sample ends, so that a pass can drop most rows from its start.
//!
//! A *pilot* reads only the smallest hashes, which says about how many values each group has. The
//! guess is checked afterwards: a sample that has filled up below it is the one that any pass gives.

use std::ops::Range;

use quadrat_core::expr::{Expr, Node};
use quadrat_sketch::HASH_END;

use super::samples::Samples;
use crate::scan::blocks::Prepared;

pub const PILOT_HASHES: Range<u64> = 0..HASH_END / 64;
/// It pays with so many rows, and so many values in a dictionary, for each hash that a group keeps.
const MIN_ROWS_PER_HASH: usize = 64;
const MIN_VALUES_PER_HASH: usize = 16;
/// The square root of a count has a standard deviation of a half. This is four and a half of those.
const MARGIN: f64 = 2.25;

pub fn is_worthwhile(segments: &[Prepared], value: &Expr, keep: usize) -> bool {
    let suits = |segment: &&Prepared| {
        // Rows are in the order of the actor's hash, so its samples fill up first anyway.
        let is_actor = value.node == Node::Column(segment.view.context.schema.actor);
        let values = segment.view.dictionary(value).map_or(0, |it| it.hashes.len());
        !is_actor && values >= MIN_VALUES_PER_HASH * keep && !segment.has_sole_group()
    };
    let rows_of = |segment: &Prepared| segment.view.rows;
    let suitable: usize = segments.iter().filter(suits).map(rows_of).sum();
    suitable >= MIN_ROWS_PER_HASH * keep
        && 4 * suitable >= 3 * segments.iter().map(rows_of).sum::<usize>()
}

/// By group, a hash below which its sample is all but sure to fill up, or else [`HASH_END`].
pub fn guesses(pilot: &Samples) -> impl ExactSizeIterator<Item = u64> {
    pilot.groups().map(|(hashes, bound)| {
        if bound < PILOT_HASHES.end {
            return bound + 1;
        }
        let seen = hashes.partition_point(|hash| *hash < PILOT_HASHES.end) as f64;
        let (fewest, wanted) =
            ((seen.sqrt() - MARGIN).max(0.0), (pilot.keep as f64).sqrt() + MARGIN);
        ((PILOT_HASHES.end as f64 * (wanted / fewest).powi(2)) as u64).min(HASH_END)
    })
}
