//! What is known of one column's values. NULL is no value here.

use std::cmp::Reverse;
use std::sync::OnceLock;

use itertools::Itertools;

use super::auto::Unlisted;
use super::count_min::CountMin;
use super::counts::Counts;
use super::key::{Key, Kind, WHOLE_TEXT_BYTES, float_of};
use super::rest::Rest;
use crate::{Estimate, HASH_END, Sample};

/// How many of the least values are always listed, and how many of the greatest.
pub(super) const EXTREMES: usize = 128;

#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Summary {
    pub(super) kind: Kind,
    pub(super) lengths: Lengths,
    pub(super) list: Counts,
    /// For each listed value, the most rows that the rest may hold too, from parts that didn't
    /// list it. Empty without a rest.
    pub(super) missed: Vec<u32>,
    pub(super) rest: Option<Rest>,
    #[serde(skip)]
    pub(super) unlisted: OnceLock<Unlisted>,
}

/// Of text, in bytes.
#[derive(Clone, Copy, Debug, Default, serde::Serialize, serde::Deserialize)]
pub(super) struct Lengths {
    pub total: u64,
    pub longest: u64,
}

/// A common value, and certain bounds on its count.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HeavyHitter {
    pub key: Key,
    pub hash: u64,
    pub rows: u64,
    pub most_rows: u64,
}

impl Summary {
    pub fn empty(kind: Kind) -> Self {
        let (lengths, list, unlisted) = Default::default();
        Self { kind, lengths, list, missed: Vec::new(), rest: None, unlisted }
    }

    pub fn rows(&self) -> u64 {
        self.list.total() + self.rest.as_ref().map_or(0, Rest::total)
    }

    /// The bytes of all the text, and of the longest.
    pub fn text_bytes(&self) -> (u64, u64) {
        (self.lengths.total, self.lengths.longest)
    }

    /// Whether some key is only the start of its text.
    pub fn has_cut_text(&self) -> bool {
        self.lengths.longest > WHOLE_TEXT_BYTES as u64
    }

    /// The least and the greatest value.
    pub fn ends(&self) -> Option<(&[u8], &[u8])> {
        let last = self.list.len().checked_sub(1)?;
        Some((self.list.keys.get(0), self.list.keys.get(last)))
    }

    /// Every value with its rows, ascending, if they are all listed.
    pub fn frequencies(&self) -> Option<impl ExactSizeIterator<Item = (&[u8], u64)>> {
        self.rest.is_none().then(|| self.list.iter())
    }

    pub fn distinct(&self) -> Estimate {
        let listed = Sample { size: self.list.len() as u64, threshold: HASH_END };
        let unlisted = self.unlisted().map(|(rest, unlisted)| Sample {
            size: unlisted.sampled_values,
            threshold: rest.threshold,
        });
        Estimate::of_parts(unlisted.into_iter().chain([listed])).at_most(self.rows())
    }

    /// The `most` listed values with the most rows, those first.
    pub fn heavy_hitters(&self, most: usize) -> Vec<HeavyHitter> {
        let hitter = |at: usize| {
            let key = self.list.keys.get(at);
            let (rows, most_rows) = self.bounds(key);
            HeavyHitter { key: key.into(), hash: self.kind.hash(key), rows, most_rows }
        };
        let mut hitters: Vec<_> = self.commonest(most).into_iter().map(hitter).collect();
        hitters.sort_by_key(|hitter| Reverse(hitter.rows));
        hitters
    }

    /// Up to `most` heavy hitters, and the most rows that any other value can have. One with under
    /// half the rows that an unlisted value may have is left out: it may be among the rarest.
    pub fn top_values(&self, most: usize) -> (Vec<HeavyHitter>, u64) {
        let (mut top, unlisted) = (self.heavy_hitters(self.list.len()), self.most_unlisted_rows());
        let count = top.partition_point(|hitter| 2 * hitter.rows >= unlisted).min(most);
        let others = top.drain(count..).map(|hitter| hitter.most_rows).fold(unlisted, u64::max);
        (top, others)
    }

    /// No value that isn't listed has more rows than this.
    pub fn most_unlisted_rows(&self) -> u64 {
        self.rest.as_ref().map_or(0, |rest| rest.most_rows)
    }

    /// A count-min sketch of every row.
    pub fn count_min(&self) -> CountMin {
        let mut sketch = self.rest.as_ref().map(|rest| rest.count_min.clone()).unwrap_or_default();
        self.list.iter().for_each(|(key, rows)| sketch.add(self.kind.hash(key), rows));
        sketch
    }

    pub fn size_bytes(&self) -> usize {
        let rest = self.rest.as_ref().map_or(0, Rest::size_bytes);
        size_of::<Self>() + self.list.size_bytes() + size_of_val(&*self.missed) + rest
    }

    /// The fewest and the most rows that a value can have.
    pub(super) fn bounds(&self, key: &[u8]) -> (u64, u64) {
        let found = self.list.find(key);
        let listed = found.map_or(0, |at| self.list.rows(at));
        let Some(rest) = &self.rest else { return (listed, listed) };
        let missed = match found {
            Ok(at) => self.missed(at),
            Err(at) if at < EXTREMES || at + EXTREMES > self.list.len() => 0,
            Err(_) => rest.most_rows,
        };
        if missed == 0 {
            return (listed, listed);
        }
        let hash = self.kind.hash(key);
        match rest.sampled(hash) {
            Some(rows) => (listed + rows, listed + rows),
            None if !rest.bloom.may_hold(hash) => (listed, listed),
            None => (listed, listed + missed.min(rest.count_min.estimate(hash))),
        }
    }

    pub(super) fn missed(&self, at: usize) -> u64 {
        match self.missed.get(at) {
            Some(&u32::MAX) => self.rest.as_ref().map_or(0, Rest::total),
            missed => missed.map_or(0, |rows| (*rows).into()),
        }
    }

    /// The places in the list of its `most` commonest values, ascending.
    pub(super) fn commonest(&self, most: usize) -> Vec<usize> {
        let rank = |at: &usize| (Reverse(self.list.rows(*at)), *at);
        (0..self.list.len()).k_smallest_by_key(most, rank).sorted_unstable().collect()
    }

    /// The least and the greatest finite value, since nothing can be interpolated to an infinity.
    pub(super) fn finite_ends(&self) -> Option<(&[u8], &[u8])> {
        let keys = self.list.iter().map(|(key, _)| key);
        let mut finite = keys.filter(|key| self.kind != Kind::Float || float_of(key).is_finite());
        Some((finite.clone().next()?, finite.next_back()?))
    }

    /// The innermost of the extremes on each side. The rest lies between them.
    pub(super) fn rest_ends(&self) -> (&[u8], &[u8]) {
        (self.list.keys.get(EXTREMES - 1), self.list.keys.get(self.list.len() - EXTREMES))
    }

    /// The rest's rows below `edge`, or all of them.
    pub(super) fn rest_below(&self, edge: Option<&[u8]>) -> f64 {
        match (&self.rest, edge) {
            (None, _) => 0.0,
            (Some(rest), None) => rest.total() as f64,
            (Some(rest), Some(edge)) => rest.histogram.rank(self.kind, edge, self.rest_ends()),
        }
    }

    pub(super) fn unlisted(&self) -> Option<(&Rest, &Unlisted)> {
        let rest = self.rest.as_ref()?;
        Some((rest, self.unlisted.get_or_init(|| Unlisted::of(self, rest))))
    }
}
