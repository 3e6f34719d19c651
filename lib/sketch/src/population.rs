//! A sample of a table's actors, and what the table's statistics know of those that it lacks.
//!
//! A sample can't tell what it missed, but the statistics list the actors with the most rows, and
//! a hash says whether each was read. They don't say which groups those rows fall in, so a group is
//! taken to have its part of them. Reading those actors would settle that, but on a heavy tail they
//! hold ten times the rows of a 1% sample.
//!
//! Rows without an actor are sampled by their time, so all those with one time form a cluster, here
//! called a *lump*. It is like an actor, except that a key such as the date puts all of it in one
//! group. That group then has the whole lump or none of it.

use std::cmp::Reverse;
use std::sync::Arc;

use crate::FEWEST_ACTORS;
use crate::estimate::Z;
use crate::hash::{HASH_CODES, first_hash_of, hash_code_of};

/// An actor with this many times the rows of those in a sample, such as a robot, is not like them.
const UNLIKE: f64 = 10.0;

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
    lumps: Lumps,
}

/// The rows without an actor.
#[derive(Clone, Debug, Default)]
struct Lumps {
    rows: f64,
    /// The rows of the lump that such a row is in, on average.
    size: f64,
    listed: Vec<(u32, f64)>,
}

/// The hash code and the rows of each, heaviest first.
fn by_weight(all: &[(u64, u64)]) -> Vec<(u32, f64)> {
    let mut all = all.to_vec();
    all.sort_unstable_by_key(|&(_, rows)| Reverse(rows));
    all.into_iter().map(|(hash, rows)| (hash_code_of(hash), rows as f64)).collect()
}

/// The first number, the first two added up, and so on.
fn running(all: impl Iterator<Item = f64>) -> impl Iterator<Item = f64> {
    all.scan(0.0, |sum, more| {
        *sum += more;
        Some(*sum)
    })
}

impl HeavyActors {
    /// How many are worth listing.
    pub const LISTED: usize = 2048;

    /// From the hash and the rows of the `heaviest`, and the sum of the `squares` of every actor's
    /// rows.
    pub fn new(table_rows: u64, heaviest: &[(u64, u64)], squares: f64) -> Self {
        let listed = by_weight(heaviest);
        let running_rows = running(listed.iter().map(|&(_, rows)| rows)).collect();
        Self {
            table_rows: table_rows as f64,
            squares,
            running_rows,
            listed,
            lumps: Lumps::default(),
        }
    }

    /// Says that `rows` rows have no actor, which of the heaviest are their `lumps`, and the sum of
    /// the `squares` of every lump's rows.
    #[must_use]
    pub fn with_lumps(self, rows: u64, lumps: &[(u64, u64)], squares: f64) -> Self {
        let size = squares / rows.max(1) as f64;
        Self { lumps: Lumps { rows: rows as f64, size, listed: by_weight(lumps) }, ..self }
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
    /// The heavy actors' true rows, less the rows that the scaled sample credits them with.
    shortfall: f64,
    /// The sum of squared rows, over the actors that are common enough for a sample to stand for.
    usual_squares: f64,
    /// The rows of the heaviest actors that the sample both holds and was likely to hold.
    usual_rows: f64,
    /// For each that was not read, heaviest first: its rows, and the rows of all up to it.
    unread: Arc<[(f64, f64)]>,
    lumps: UnreadLumps,
}

#[derive(Clone, Copy, Debug)]
struct UnreadLumps {
    rows: f64,
    heaviest: f64,
    /// Of all lumps, read or not: their size, and their rows for each row that has an actor.
    size: f64,
    ratio: f64,
}

/// The rows that a group's scaled count may lack, because heavy actors were not read.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Unread {
    /// Its part of what this very sample is known to lack, or else the lumps that it may lack.
    /// Negative if it has too much.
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
        let is_read = |(code, _): &&(u32, f64)| *code < self.hash_codes;
        let rows_of = |&(_, rows): &(u32, f64)| rows;
        let likely = heavy.listed.get(((1.0 / share) as usize).max(FEWEST_ACTORS as usize));
        let [likely, held] =
            [likely, heavy.listed.iter().find(is_read)].map(|it| it.map_or(0.0, rows_of));
        let unread = heavy.listed.iter().filter(|it| !is_read(it)).map(rows_of);
        let Lumps { rows, size, ref listed } = heavy.lumps;
        let lumps = UnreadLumps {
            rows: (rows - listed.iter().filter(is_read).map(rows_of).sum::<f64>()).max(0.0),
            heaviest: listed.iter().find(|it| !is_read(it)).map_or(0.0, rows_of),
            size,
            ratio: rows / (heavy.table_rows - rows).max(1.0),
        };
        let known = heavy.listed.last().map(|&(_, lightest_rows)| Known {
            table_rows: heavy.table_rows,
            running_rows: heavy.running_rows.clone(),
            lightest_rows,
            shortfall: heavy.listed.iter().map(lacks).sum(),
            usual_squares: heavy.squares - rare.map(|(_, rows)| rows * rows).sum::<f64>(),
            usual_rows: likely.min(held),
            unread: unread.clone().zip(running(unread)).collect(),
            lumps,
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
        let (shortfall, in_lumps) =
            (part * known.shortfall, known.lumps.lacking(rows, squares, share));
        let shortfall = if in_lumps > 0.0 { shortfall.max(in_lumps) } else { shortfall };
        Some(Unread { shortfall, too_rare })
    }

    /// The share of its rows that such a group may lack, of actors unlike its own. `busiest` is the
    /// most rows that one of those has.
    pub(crate) fn unlike_share(&self, rows: f64, squares: f64, busiest: f64) -> f64 {
        let (Some(known), share) = (&self.known, self.share()) else { return 0.0 };
        let usual = known.usual_rows.max(busiest);
        let unlike = &known.unread[..known.unread.partition_point(|it| it.0 > UNLIKE * usual)];
        let of_actors = unlike.last().map_or(0.0, |&(_, running)| running) / known.table_rows;
        // With the spread of enough lumps, the group has read its own or is too large to mind them.
        if squares >= FEWEST_ACTORS as f64 * known.lumps.size.powi(2) {
            return of_actors;
        }
        of_actors.max(known.lumps.lacking(rows, squares, share) * share / rows)
    }
}

impl UnreadLumps {
    /// The rows that a group may lack if its rows without an actor come as whole lumps: all that
    /// it is likely to have, unless they are so many lumps that some would have been read.
    fn lacking(&self, rows: f64, squares: f64, share: f64) -> f64 {
        let own = (self.ratio * (rows + Z * squares.sqrt()) / share).max(self.heaviest);
        // The group's own spread already allows for lumps as large as its actors.
        let excess = (self.size - squares / rows.max(1.0)).max(0.0);
        let bad_luck = Z * (own * excess * (1.0 - share) / share).sqrt() + self.heaviest;
        own.min(bad_luck).min(self.rows)
    }
}
