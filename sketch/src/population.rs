//! A sample of a table's actors, and what the table's statistics know of those that it lacks.
//!
//! A sample can't tell what it missed, but the statistics list the actors with the most rows, and
//! a hash says whether each was read. They don't say which groups those rows fall in, so a group is
//! taken to have its part of them. Reading those actors would settle that, but on a heavy tail they
//! hold ten times the rows of a 1% sample.

use std::cmp::Reverse;
use std::sync::Arc;

use crate::hash::{HASH_CODES, first_hash_of, hash_code_of};

/// The actors with the most rows in a table.
#[derive(Clone, Debug)]
pub struct HeavyActors {
    table_rows: f64,
    /// The sum of the squares of every actor's rows, listed or not.
    squares: f64,
    /// The hash code and the rows of each, heaviest first.
    listed: Vec<(u32, f64)>,
    /// The rows of the heaviest one, of the heaviest two, and so on.
    running_rows: Arc<[f64]>,
}

impl HeavyActors {
    /// How many are worth listing.
    pub const LISTED: usize = 2048;

    /// From the hash and the rows of the `heaviest`, and the sum of the `squares` of every actor's rows.
    pub fn new(table_rows: u64, heaviest: &[(u64, u64)], squares: f64) -> Self {
        let mut heaviest = heaviest.to_vec();
        heaviest.sort_unstable_by_key(|&(_, rows)| Reverse(rows));
        let listed: Vec<_> =
            heaviest.iter().map(|&(hash, rows)| (hash_code_of(hash), rows as f64)).collect();
        let running_rows = listed.iter().scan(0.0, |sum, (_, rows)| {
            *sum += rows;
            Some(*sum)
        });
        Self {
            table_rows: table_rows as f64,
            squares,
            running_rows: running_rows.collect(),
            listed,
        }
    }
}

/// The actors with a hash code below some number.
#[derive(Clone, Debug)]
pub struct Population {
    hash_codes: u32,
    known: Option<Known>,
}

/// What the heavy actors mean for one sample, in rows.
#[derive(Clone, Debug)]
struct Known {
    table_rows: f64,
    running_rows: Arc<[f64]>,
    lightest_rows: f64,
    /// Their rows, less the rows that scaling the sample gives them.
    shortfall: f64,
    /// The sum of squared rows, over the actors that are common enough for a sample to stand for.
    usual_squares: f64,
}

/// The rows that a group's scaled count may lack, because heavy actors were not read.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Unread {
    /// Its part of what this very sample is known to lack. Negative if it has too much.
    pub shortfall: f64,
    /// The rows of its actors that are so heavy that a sample is expected to hold only one.
    pub too_rare: f64,
}

impl Population {
    pub fn new(hash_codes: u32) -> Self {
        Self { hash_codes: hash_codes.clamp(1, HASH_CODES), known: None }
    }

    #[must_use]
    pub fn knowing(self, heavy: &HeavyActors) -> Self {
        let share = self.share();
        let lacks = |&(code, rows): &(u32, f64)| {
            if code < self.hash_codes { rows - rows / share } else { rows }
        };
        let rare = heavy.listed.iter().take((1.0 / share) as usize);
        let known = heavy.listed.last().map(|&(_, lightest_rows)| Known {
            table_rows: heavy.table_rows,
            running_rows: heavy.running_rows.clone(),
            lightest_rows,
            shortfall: heavy.listed.iter().map(lacks).sum(),
            usual_squares: heavy.squares - rare.map(|(_, rows)| rows * rows).sum::<f64>(),
        });
        Self { known, ..self }
    }

    pub fn hash_codes(&self) -> u32 {
        self.hash_codes
    }

    /// No actor with a hash from here on is read.
    pub fn threshold(&self) -> u64 {
        first_hash_of(self.hash_codes)
    }

    /// The chance that an actor is read.
    pub fn share(&self) -> f64 {
        f64::from(self.hash_codes) / f64::from(HASH_CODES)
    }

    /// For a group of which the sample has `rows` rows, with `squares` as the sum of its usual
    /// actors' squared rows. `None` without statistics.
    pub(crate) fn unread(&self, rows: f64, squares: f64) -> Option<Unread> {
        let (known, share) = (self.known.as_ref()?, self.share());
        // A group that draws busy actors has more of the squares than of the rows.
        let of_rows = rows / share / (known.table_rows - known.shortfall).max(1.0);
        let of_squares = squares / share / known.usual_squares.max(1.0);
        let part = of_rows.max(of_squares).min(1.0);

        let rare_actors = (1.0 / (share * part)).ceil();
        let listed = known.running_rows.len().min(rare_actors as usize);
        let unlisted_rows = (rare_actors - listed as f64) * known.lightest_rows;
        let too_rare = part * (known.running_rows[listed - 1] + unlisted_rows);
        Some(Unread { shortfall: part * known.shortfall, too_rare })
    }
}
