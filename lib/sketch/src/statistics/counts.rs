//! Ascending keys, each with a number of rows.

use super::key::{Keys, Kind, float_key, integer_of};

/// Towards either end, a thinned point stands for about `TAIL_DETAIL / points` of the rows beyond
/// it, so that a range of outliers is judged as closely, for its size, as any other.
const TAIL_DETAIL: u128 = 128;

#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub(super) struct Counts {
    pub keys: Keys,
    /// The rows of each key and of all before it.
    pub through: Vec<u64>,
}

impl Counts {
    pub fn len(&self) -> usize {
        self.through.len()
    }

    pub fn push(&mut self, key: &[u8], rows: u64) {
        self.keys.push(key);
        self.through.push(self.total() + rows);
    }

    pub fn total(&self) -> u64 {
        self.before(self.len())
    }

    pub fn before(&self, at: usize) -> u64 {
        at.checked_sub(1).map_or(0, |before| self.through[before])
    }

    pub fn rows(&self, at: usize) -> u64 {
        self.through[at] - self.before(at)
    }

    pub fn iter(
        &self,
    ) -> impl DoubleEndedIterator<Item = (&[u8], u64)> + ExactSizeIterator + Clone {
        (0..self.len()).map(|at| (self.keys.get(at), self.rows(at)))
    }

    /// Where `key` is, or else where it would go.
    pub fn find(&self, key: &[u8]) -> Result<usize, usize> {
        let at = self.keys.count_below(key);
        if at < self.len() && self.keys.get(at) == key { Ok(at) } else { Err(at) }
    }

    pub fn rows_of(&self, key: &[u8]) -> Option<u64> {
        self.find(key).ok().map(|at| self.rows(at))
    }

    pub fn rows_below(&self, edge: &[u8]) -> u64 {
        self.before(self.keys.count_below(edge))
    }

    pub fn size_bytes(&self) -> usize {
        self.keys.size_bytes() + size_of_val(&*self.through)
    }

    /// The same integers, as floats.
    pub fn widened(&self) -> Self {
        self.iter().map(|(key, rows)| (float_key(integer_of(key) as f64), rows)).collect()
    }

    /// An equi-height histogram of at most `bytes`: each of its points is the median of the rows
    /// that it stands for.
    pub fn thinned(self, bytes: usize) -> Self {
        if self.size_bytes() <= bytes {
            return self;
        }
        let mut points = bytes * self.len() / self.size_bytes();
        loop {
            points = points * 7 / 8;
            let thinned = self.thinned_to(points.max(1) as u128);
            if thinned.size_bytes() <= bytes || points <= 1 {
                return thinned;
            }
        }
    }

    fn thinned_to(&self, points: u128) -> Self {
        let (mut thinned, total) = (Self::default(), self.total());
        let holding = |rank: u64| self.through.partition_point(|through| *through <= rank);
        while thinned.total() < total {
            let start = thinned.total();
            let from_end = u128::from(start.min((total - start) / 2));
            let height = (from_end * TAIL_DETAIL).min(total.into()) / points;
            let end = self.through[holding((start + height as u64).min(total - 1))];
            thinned.push(self.keys.get(holding(start.midpoint(end))), end - start);
        }
        thinned
    }

    /// The rows below `edge`, where keys are the points of a histogram between `low` and `high`.
    pub fn rank(&self, kind: Kind, edge: &[u8], (low, high): (&[u8], &[u8])) -> f64 {
        let middle =
            |at: usize| (self.keys.get(at), self.before(at) as f64 + self.rows(at) as f64 / 2.0);
        let at = self.keys.count_below(edge);
        let (from, from_rank) = at.checked_sub(1).map_or((low, 0.0), middle);
        let (to, to_rank) = if at < self.len() { middle(at) } else { (high, self.total() as f64) };
        from_rank + (to_rank - from_rank) * kind.share_below(edge, from, to)
    }
}

impl<K: AsRef<[u8]>> FromIterator<(K, u64)> for Counts {
    fn from_iter<I: IntoIterator<Item = (K, u64)>>(entries: I) -> Self {
        let mut counts = Self::default();
        entries.into_iter().for_each(|(key, rows)| counts.push(key.as_ref(), rows));
        counts.keys.bytes.shrink_to_fit();
        counts.keys.ends.shrink_to_fit();
        counts.through.shrink_to_fit();
        counts
    }
}
