//! Merging summaries, and cutting one to size.

use std::borrow::Cow;
use std::cmp::Reverse;

use super::count_min::saturated;
use super::key::{Kind, compare};
use super::rest::RestBuilder;
use super::summary::{EXTREMES, Lengths, Summary};

/// How many summaries are merged at once. It bounds the memory that merging takes.
const WAYS: usize = 32;

/// How many bytes the parts of a summary may take.
#[derive(Clone, Copy)]
pub struct Size {
    /// For a list of every value, which needs no rest.
    complete_bytes: usize,
    list_bytes: usize,
    histogram_bytes: usize,
}

impl Size {
    /// For a segment or a shard. It is roomy, so that little is lost before the last merge.
    pub const PART: Self =
        Self { complete_bytes: 1 << 20, list_bytes: 1 << 19, histogram_bytes: 1 << 17 };
    /// For a table: with the rest's sketches, which have fixed sizes, under 256,000 bytes.
    pub const WHOLE: Self =
        Self { complete_bytes: 255_000, list_bytes: 80_000, histogram_bytes: 28_000 };
}

/// Whether a value may be in more than one of the summaries that are merged.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Overlap {
    Possible,
    None,
}

impl Overlap {
    /// A bound for two parts together, from one for each.
    fn combine(self, left: u64, right: u64) -> u64 {
        match self {
            Self::Possible => left + right,
            Self::None => left.max(right),
        }
    }
}

/// Of values with equal rows, those of least rank are listed, so that all parts list the same ones.
/// It isn't the hash itself, or the list would take the values that the distinct sample needs.
pub(super) fn tie_rank(hash: u64) -> u64 {
    hash.wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

/// Which values are listed: all with more than `rows` rows, and some with exactly that many.
#[derive(Default)]
struct Cutoff {
    rows: u64,
    /// A value with exactly `rows` rows is listed if its [`tie_rank`] is below this.
    bar: u64,
    room_bytes: usize,
}

impl Cutoff {
    /// From the rows and the bytes of each value.
    fn of(mut claims: Vec<(Reverse<u64>, usize)>, size: Size) -> Self {
        claims.sort_unstable();
        let mut room_bytes = size.list_bytes;
        for tied in claims.chunk_by(|a, b| a.0 == b.0) {
            let (Reverse(rows), bytes) = (tied[0].0, tied.iter().map(|it| it.1).sum::<usize>());
            if bytes > room_bytes {
                // Values of one row are no commoner than the extremes, so none is worth the room.
                let bar = if rows > 1 { u64::MAX / bytes as u64 * room_bytes as u64 } else { 0 };
                return Self { rows, bar, room_bytes };
            }
            room_bytes -= bytes;
        }
        Self::default()
    }

    /// Gives room to a value that ties, if it is one of those that get any.
    fn admits(&mut self, hash: u64, bytes: usize) -> bool {
        let admits = tie_rank(hash) < self.bar && bytes <= self.room_bytes;
        self.room_bytes -= if admits { bytes } else { 0 };
        admits
    }
}

pub(super) struct ListEntry<'a> {
    pub key: &'a [u8],
    pub rows: u64,
    pub missed: u64,
}

impl Summary {
    /// The summary of all the parts' rows. Parts of integers may be merged as floats.
    pub fn merge(kind: Kind, parts: &[&Self], overlap: Overlap, size: Size) -> Self {
        if parts.len() > WAYS {
            let merge = |parts| Self::merge(kind, parts, overlap, Size::PART);
            let fewer: Vec<_> =
                parts.chunks(parts.len().div_ceil(WAYS).max(WAYS)).map(merge).collect();
            return Self::merge(kind, &Vec::from_iter(&fewer), overlap, size);
        }
        let parts: Vec<_> = parts.iter().map(|part| part.as_kind(kind)).collect();
        let (mut lengths, mut rest) = (Lengths::default(), RestBuilder::new());
        // Each listed value, with the most rows that an unlisted value can have in the same part.
        let mut listed = Vec::new();
        for part in &parts {
            lengths.total += part.lengths.total;
            lengths.longest = lengths.longest.max(part.lengths.longest);
            part.rest.iter().for_each(|theirs| rest.add(theirs));
            let most_rows = part.most_unlisted_rows();
            rest.most_rows = overlap.combine(rest.most_rows, most_rows);
            let rows_per_draw = part.rest.as_ref().map_or(0, |theirs| theirs.rows_per_draw);
            rest.rows_per_draw = overlap.combine(rest.rows_per_draw, rows_per_draw);
            let entry =
                |(at, (key, rows))| (ListEntry { key, rows, missed: part.missed(at) }, most_rows);
            listed.extend(part.list.iter().enumerate().map(entry));
        }
        listed.sort_by(|a, b| compare(a.0.key, b.0.key));
        let entries = listed.chunk_by(|a, b| compare(a.0.key, b.0.key).is_eq()).map(|same| {
            let sum = |of: fn(&(ListEntry, u64)) -> u64| same.iter().map(of).sum::<u64>();
            let elsewhere = match overlap {
                Overlap::Possible => rest.most_rows.saturating_sub(sum(|it| it.1)),
                Overlap::None => 0,
            };
            let (rows, missed) = (sum(|it| it.0.rows), sum(|it| it.0.missed) + elsewhere);
            ListEntry { key: same[0].0.key, rows, missed }
        });
        Self::assemble(kind, lengths, entries.collect(), rest, size)
    }

    /// Lists as many of the ascending `entries` as fit, and moves the others to the rest. The
    /// entries must include the extremes of all the rows.
    pub(super) fn assemble(
        kind: Kind,
        lengths: Lengths,
        mut entries: Vec<ListEntry>,
        mut rest: RestBuilder,
        size: Size,
    ) -> Self {
        let inner = EXTREMES..entries.len().saturating_sub(EXTREMES).max(EXTREMES);
        let bytes = |entry: &ListEntry| entry.key.len() + if kind == Kind::Text { 12 } else { 8 };
        if rest.total() > 0 || entries.iter().map(bytes).sum::<usize>() > size.complete_bytes {
            let claim_bytes = |entry: &ListEntry| bytes(entry) + size_of::<u32>();
            let priority =
                |at, entry: &ListEntry| if inner.contains(&at) { entry.rows } else { u64::MAX };
            let claim = |(at, entry)| (Reverse(priority(at, entry)), claim_bytes(entry));
            let mut cutoff = Cutoff::of(entries.iter().enumerate().map(claim).collect(), size);
            let mut places = 0..;
            entries.retain_mut(|entry| {
                if !places.next().is_some_and(|at| inner.contains(&at)) {
                    // Every part that has one of the extremes lists it.
                    entry.missed = 0;
                } else if entry.rows <= cutoff.rows {
                    let hash = kind.hash(entry.key);
                    if entry.rows == cutoff.rows && cutoff.admits(hash, claim_bytes(entry)) {
                        return true;
                    }
                    rest.count(hash, entry.rows);
                    rest.place(entry.key, entry.rows);
                    rest.most_rows = rest.most_rows.max(entry.rows + entry.missed);
                    return false;
                }
                true
            });
        }
        let rest = rest.finish(size.histogram_bytes);
        let missed = match rest {
            Some(_) => entries.iter().map(|entry| saturated(entry.missed)).collect(),
            None => Vec::new(),
        };
        let list = entries.iter().map(|entry| (entry.key, entry.rows)).collect();
        Self { lengths, list, missed, rest, ..Self::empty(kind) }
    }

    /// Widening changes no hash, so it changes only the keys.
    pub(super) fn as_kind(&self, kind: Kind) -> Cow<'_, Self> {
        if (self.kind, kind) != (Kind::Integer, Kind::Float) {
            return Cow::Borrowed(self);
        }
        let mut widened = Self { kind, list: self.list.widened(), ..self.clone() };
        if let Some(rest) = &mut widened.rest {
            rest.histogram = rest.histogram.widened();
        }
        Cow::Owned(widened)
    }
}
