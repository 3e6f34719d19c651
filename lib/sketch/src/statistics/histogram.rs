//! An equi-height histogram of a whole column, or of all but its commonest values.

use super::key::{Key, Keys, Kind, after};
use super::summary::Summary;
use crate::estimate::Z;

pub(super) struct EquiHeight {
    kind: Kind,
    /// One more than there are buckets. A value that fills a bucket is both of its bounds.
    bounds: Keys,
    /// How many values each bucket has.
    values: Vec<f64>,
    /// How many rows each has.
    height: f64,
}

impl EquiHeight {
    /// Leaves out the listed values at the ascending places `without`.
    pub fn of(summary: &Summary, buckets: usize, without: &[usize]) -> Self {
        let listed =
            summary.list.iter().enumerate().filter(|(at, _)| without.binary_search(at).is_err());
        let mut points: Vec<_> = listed.map(|(_, (key, rows))| (key, rows, 1.0)).collect();
        if let Some((rest, unlisted)) = summary.unlisted() {
            let point = |(key, rows)| (key, rows, rows as f64 / unlisted.mean_rows);
            points.extend(rest.histogram.iter().map(point));
            points.sort_by_key(|point| point.0);
        }
        let total: u64 = points.iter().map(|point| point.1).sum();
        let buckets = (buckets as u64).min(total);
        let (mut bounds, mut values) = (Keys::default(), Vec::new());
        points.first().inspect(|first| bounds.push(first.0));
        let (mut passed, mut open_values) = (0, 0.0);
        for (key, rows, distinct) in points {
            passed += u128::from(rows) * u128::from(buckets);
            open_values += distinct;
            while passed >= u128::from(total) {
                passed -= u128::from(total);
                bounds.push(key);
                values.push(f64::max(open_values, 1.0));
                open_values = if passed > 0 { distinct.min(1.0) } else { 0.0 };
            }
        }
        Self { kind: summary.kind, bounds, values, height: total as f64 / buckets.max(1) as f64 }
    }

    /// The rows below `edge`, or all of them.
    pub fn below(&self, edge: Option<&[u8]>) -> f64 {
        let buckets = match edge.map(|edge| (edge, self.bounds.count_below(edge))) {
            Some((_, 0)) => 0.0,
            Some((edge, at)) if at < self.bounds.len() => {
                let (low, high) = (self.bounds.get(at - 1), self.bounds.get(at));
                (at - 1) as f64 + self.kind.share_below(edge, low, high)
            }
            _ => self.values.len() as f64,
        };
        buckets * self.height
    }

    /// An even share of each bucket that may hold the value.
    pub fn equal(&self, key: &[u8]) -> f64 {
        let first = self.bounds.count_below(key).saturating_sub(1);
        let end = self.bounds.count_below(&after(key)).min(self.values.len());
        (first..end).map(|bucket| self.height / self.values[bucket]).sum()
    }

    pub fn size_bytes(&self) -> usize {
        self.bounds.size_bytes() + size_of_val(&*self.values)
    }
}

/// The values above those of the bucket before, up to and including `last`.
#[derive(Clone, Debug)]
pub struct Bucket {
    pub last: Key,
    pub rows: f64,
    /// How far `rows` may be off, 95 times in 100. `None` if it is exact.
    pub margin: Option<f64>,
    /// Its rows for its width, where the densest bucket has 1. Text has no width.
    pub density: f64,
}

impl Summary {
    /// At most `most` buckets, as near to one height as common values allow.
    pub fn histogram(&self, most: usize) -> Vec<Bucket> {
        let bounds = EquiHeight::of(self, most, &[]).bounds;
        let mut lasts: Vec<_> = (1..bounds.len()).map(|at| bounds.get(at)).collect();
        lasts.dedup();
        let (mut buckets, mut before) = (Vec::new(), [0.0; 3]);
        for last in lasts {
            let edge = after(last);
            let place = match self.finite_ends() {
                Some((low, high)) if self.kind != Kind::Text => {
                    self.kind.share_below(&edge, low, high)
                }
                _ => before[2] + 1.0,
            };
            let through = [self.list.rows_below(&edge) as f64, self.rest_below(Some(&edge)), place];
            let [listed, sketched, width] = std::array::from_fn(|at| through[at] - before[at]);
            let margin = self.rest.as_ref().map(|rest| {
                let total = rest.total() as f64;
                let variance = sketched * (1.0 - sketched / total) * rest.rows_per_draw as f64;
                Z * variance.max(0.0).sqrt() + 2.0 * total / rest.histogram.len() as f64
            });
            let rows = listed + sketched;
            buckets.push(Bucket { last: last.into(), rows, margin, density: rows / width });
            before = through;
        }
        // A bucket of one float has no width.
        let densities = buckets.iter().map(|bucket| bucket.density).filter(|it| it.is_finite());
        let densest = densities.fold(f64::MIN_POSITIVE, f64::max);
        buckets.iter_mut().for_each(|bucket| bucket.density = (bucket.density / densest).min(1.0));
        buckets
    }
}
