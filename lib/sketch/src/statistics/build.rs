//! Summarises a segment's column. A large column is never sorted: only the values that may be
//! listed are, and a sample of the others.

use foldhash::HashMap;
use itertools::Itertools;

use super::counts::Counts;
use super::key::{Key, Kind, WHOLE_TEXT_BYTES, compare, text_key};
use super::merge::{ListEntry, Size, tie_rank};
use super::rest::RestBuilder;
use super::row_sample::scattered;
use super::summary::{EXTREMES, Lengths, Summary};

/// How many of a dictionary's commonest values are counted exactly, or *named*.
const NAMED_VALUES: usize = 1 << 14;
/// About this many are named even if their counts all tie, so that there are top values to report.
const FEWEST_NAMED_VALUES: usize = 512;
/// The least and greatest values are named too, since a sample would blur the histogram's tails.
const TAIL_VALUES: usize = 1024;
/// Up to so many rows without a dictionary are simply sorted and counted. The index keeps more
/// that way only if they have too many values for a table's list.
const SORTED_ROWS: usize = 1 << 15;

/// How many of its rows a segment's histogram is drawn from. Fewer would cost accuracy, and more
/// would show in the time of a load.
fn draws_from(rows: u64) -> u64 {
    (rows / 16).clamp(1 << 12, 1 << 14)
}

impl Summary {
    /// From a dictionary of integers, or of the bits of canonical floats. Its values come in the
    /// order of their hashes, with the rows of each.
    pub fn of_words(kind: Kind, words: &[i64], hashes: &[u64], rows: &[u32]) -> Self {
        let ordinal = |at: usize| kind.ordinal(words[at]);
        let key = |at| ordinal(at).to_be_bytes().into();
        let (named, rest) = split_dictionary(hashes, rows, ordinal, key);
        Self::of_named(kind, Lengths::default(), &named, rest)
    }

    /// The same from a dictionary of texts, given end to end, with the offset at which each ends.
    pub fn of_texts(bytes: &[u8], ends: &[i64], hashes: &[u64], rows: &[u32]) -> Self {
        let text = |at: usize| {
            let start = at.checked_sub(1).map_or(0, |before| ends[before]);
            &bytes[start as usize..ends[at] as usize]
        };
        let mut lengths = Lengths::default();
        for (at, rows) in rows.iter().enumerate() {
            lengths.total += text(at).len() as u64 * u64::from(*rows);
            lengths.longest = lengths.longest.max(text(at).len() as u64);
        }
        // The order of the keys, without making them.
        let order = |at: usize| match text(at) {
            long if long.len() > WHOLE_TEXT_BYTES => (&long[..WHOLE_TEXT_BYTES], Some(hashes[at])),
            whole => (whole, None),
        };
        let (named, rest) = split_dictionary(hashes, rows, order, |at| text_key(text(at)));
        Self::of_named(Kind::Text, lengths, &named, rest)
    }

    /// From a word for each row, as in [`Self::of_words`]. `nulls` is empty, or a flag for each row.
    pub fn of_rows(kind: Kind, words: &[i64], nulls: &[u8]) -> Self {
        let ordinal = |row: usize| match nulls.get(row) {
            None | Some(0) => Some(kind.ordinal(words[row])),
            Some(_) => None,
        };
        let all = (0..words.len()).filter_map(ordinal);
        let present = words.len() - nulls.iter().filter(|null| **null != 0).count();
        let (mut named, mut rest) = (Counts::default(), RestBuilder::new());
        let mut outer: Vec<_> = if present <= SORTED_ROWS {
            all.collect()
        } else {
            let draws = draws_from(present as u64) as usize;
            rest.rows_per_draw = present.div_ceil(draws) as u64;
            let drawn = scattered(words.len(), words.len() * draws / present).filter_map(ordinal);
            split_rows(kind, all, drawn.collect(), &mut named, &mut rest)
        };
        outer.sort_unstable();
        for run in outer.chunk_by(u64::eq) {
            named.push(&run[0].to_be_bytes(), run.len() as u64);
        }
        Self::of_named(kind, Lengths::default(), &named, rest)
    }

    fn of_named(kind: Kind, lengths: Lengths, named: &Counts, rest: RestBuilder) -> Self {
        let mut entries: Vec<_> =
            named.iter().map(|(key, rows)| ListEntry { key, rows, missed: 0 }).collect();
        entries.sort_unstable_by(|a, b| compare(a.key, b.key));
        Self::assemble(kind, lengths, entries, rest, Size::PART)
    }
}

/// Exact counts of the common and the extreme values, in no order, and sketches of the others.
fn split_dictionary<T: Ord>(
    hashes: &[u64],
    rows: &[u32],
    order: impl Fn(usize) -> T,
    key: impl Fn(usize) -> Key,
) -> (Counts, RestBuilder) {
    let mut is_named = vec![true; rows.len()];
    let mut rest = RestBuilder::new();
    if rows.len() > 2 * NAMED_VALUES {
        let cutoff = *rows.to_vec().select_nth_unstable(rows.len() - NAMED_VALUES).1;
        is_named.iter_mut().zip(rows).for_each(|(named, rows)| *named = *rows > cutoff);
        if cutoff > 1 {
            name_some_tied(&mut is_named, hashes, rows, cutoff);
        }
        let all = || (0..rows.len()).map(|at| (order(at), at));
        let tails = all().k_smallest(TAIL_VALUES).chain(all().k_largest(TAIL_VALUES));
        tails.for_each(|(_, at)| is_named[at] = true);
        rest.most_rows = cutoff.into();

        let others = || (0..rows.len()).filter(|at| !is_named[*at]);
        others().for_each(|at| rest.count(hashes[at], rows[at].into()));
        // Hash order is a random order, so taking every nth row's value is a fair sample.
        rest.rows_per_draw = rest.total() / draws_from(rest.total());
        let (mut left, mut passed) = (rest.total(), 0);
        for at in others() {
            passed += u64::from(rows[at]);
            if passed >= rest.rows_per_draw.min(left) {
                rest.place(&key(at), passed);
                (left, passed) = (left - passed, 0);
            }
        }
    }
    let named = (0..rows.len()).filter(|at| is_named[*at] && rows[*at] > 0);
    (named.map(|at| (key(at), rows[at].into())).collect(), rest)
}

/// Makes up [`FEWEST_NAMED_VALUES`] from the values that have just `cutoff` rows.
fn name_some_tied(is_named: &mut [bool], hashes: &[u64], rows: &[u32], cutoff: u32) {
    let named = is_named.iter().filter(|named| **named).count();
    if named < FEWEST_NAMED_VALUES {
        let tied = || (0..rows.len()).filter(|at| rows[*at] == cutoff);
        let bar = u64::MAX / tied().count() as u64 * (FEWEST_NAMED_VALUES - named) as u64;
        tied().for_each(|at| is_named[at] = tie_rank(hashes[at]) < bar);
    }
}

/// Counts the values that were drawn twice into `named`, gives back the rows at either end, and
/// sketches the others.
fn split_rows(
    kind: Kind,
    ordinals: impl Iterator<Item = u64>,
    mut drawn: Vec<u64>,
    named: &mut Counts,
    rest: &mut RestBuilder,
) -> Vec<u64> {
    drawn.sort_unstable();
    let runs: Vec<_> = drawn.chunk_by(u64::eq).collect();
    if runs.len() <= 2 * EXTREMES {
        return ordinals.collect();
    }
    let inner = runs[EXTREMES][0]..=runs[runs.len() - 1 - EXTREMES][0];
    let mut common: HashMap<_, _> = runs.iter().filter_map(|run| Some((*run.get(1)?, 0))).collect();
    let mut outer = Vec::new();
    for ordinal in ordinals {
        if let Some(rows) = common.get_mut(&ordinal) {
            *rows += 1;
        } else if inner.contains(&ordinal) {
            rest.count(kind.hash(&ordinal.to_be_bytes()), 1);
        } else {
            outer.push(ordinal);
        }
    }
    common.iter().for_each(|(ordinal, rows)| named.push(&ordinal.to_be_bytes(), *rows));
    rest.most_rows = rest.count_min.most_rows();

    drawn.retain(|ordinal| inner.contains(ordinal) && !common.contains_key(ordinal));
    if drawn.is_empty() {
        drawn.push(*inner.start());
    }
    let (total, points) = (rest.total(), drawn.len() as u64);
    for (at, ordinal) in (0..).zip(&drawn) {
        rest.place(&ordinal.to_be_bytes(), total * (at + 1) / points - total * at / points);
    }
    outer
}
