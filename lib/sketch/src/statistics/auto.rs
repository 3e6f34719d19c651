//! `auto` on one column: the list is exact, and the rest is judged on all the evidence there is.

use foldhash::HashSet;

use super::key::{Kind, after, integer_of};
use super::rest::Rest;
use super::row_sample::RowSample;
use super::summary::Summary;
use super::value_set::ValueSet;

/// For a range of fewer histogram points than this, the row sample beats interpolation.
const NARROW_POINTS: f64 = 4.0;
/// Additive smoothing: the weight of a count that no value in the distinct sample has.
const UNSEEN_VALUES: f64 = 0.25;

/// A histogram of the values' row counts. From 8 rows on, it has four classes for each power of
/// two.
#[derive(Clone, Debug, Default)]
pub(super) struct CountClasses(Vec<CountClass>);

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct CountClass {
    pub values: f64,
    /// Of all of those values.
    pub rows: f64,
}

impl CountClasses {
    pub fn add(&mut self, rows: f64, values: f64) {
        let class = if rows < 8.0 { rows.round() } else { 4.0 * rows.log2() - 4.0 } as usize;
        self.0.resize(self.0.len().max(class + 1), CountClass::default());
        self.0[class].values += values;
        self.0[class].rows += rows * values;
    }

    /// Each class's typical rows, and how many values it has.
    pub fn iter(&self) -> impl Iterator<Item = (f64, f64)> + Clone {
        self.0.iter().filter(|it| it.values > 0.0).map(|it| (it.rows / it.values, it.values))
    }
}

/// What the rest's distinct sample says of the values that aren't listed.
#[derive(Clone, Debug)]
pub(super) struct Unlisted {
    pub sampled_values: u64,
    pub mean_rows: f64,
    pub classes: CountClasses,
    noise: f64,
}

impl Unlisted {
    pub fn of(summary: &Summary, rest: &Rest) -> Self {
        let in_both = (0..summary.list.len()).filter(|at| summary.missed(*at) > 0);
        let hashes = in_both.map(|at| summary.kind.hash(summary.list.keys.get(at)));
        let listed: HashSet<_> = hashes.filter(|hash| *hash < rest.threshold).collect();
        let (mut classes, mut sampled_values, mut sampled_rows) = (CountClasses::default(), 0, 0.0);
        for (_, rows) in rest.hashes.iter().zip(&rest.rows).filter(|it| !listed.contains(it.0)) {
            classes.add(f64::from(*rows), 1.0);
            sampled_values += 1;
            sampled_rows += f64::from(*rows);
        }
        let possible = std::iter::successors(Some(1.0_f64), |rows| Some((rows * 1.2).ceil()));
        for rows in possible.take_while(|rows| *rows <= rest.most_rows as f64) {
            classes.add(rows, UNSEEN_VALUES);
        }
        let mean_rows = f64::max(sampled_rows / sampled_values as f64, 1.0);
        Self { sampled_values, mean_rows, classes, noise: rest.count_min.noise().max(0.25) }
    }

    /// The mean of `measure` over the counts that a value may have in the rest, by Bayes' rule:
    /// `prior` says how usual each count is, and the value's count-min cells how well it fits.
    pub fn expect(
        &self,
        excess: f64,
        most_rows: f64,
        prior: impl Iterator<Item = (f64, f64)> + Clone,
        measure: fn(f64) -> f64,
    ) -> f64 {
        let possible = prior.filter(|(rows, _)| *rows <= most_rows);
        let misfit = |rows: f64| (rows - excess).powi(2) / (2.0 * self.noise);
        // Measured from the best fit, so that the weights can't all round to zero.
        let best = possible.clone().map(|(rows, _)| misfit(rows)).fold(f64::INFINITY, f64::min);
        let (sum, weights) = possible.fold((0.0, 0.0), |(sum, weights), (rows, usual)| {
            let weight = usual * (best - misfit(rows)).exp();
            (sum + weight * measure(rows), weights + weight)
        });
        if weights > 0.0 { sum / weights } else { measure(most_rows) }
    }
}

impl Summary {
    /// The rows whose value is in `set`. `sample` comes with how many rows each of its own
    /// stands for.
    pub fn rows_in(&self, set: &ValueSet, sample: Option<(&RowSample, f64)>) -> f64 {
        let terms = set.terms();
        let listed_below = |edge: Option<&[u8]>| {
            edge.map_or(self.list.total(), |edge| self.list.rows_below(edge)) as f64
        };
        let below = |edge: Option<&[u8]>| listed_below(edge) + self.rest_below(edge);
        let mut rows = terms.rows(|key| self.rows_equal(key), below);

        if let (Some(rest), Some((sample, stride))) = (&self.rest, sample) {
            let narrow_rows = NARROW_POINTS * rest.total() as f64 / rest.histogram.len() as f64;
            let (mut narrow, mut interpolated) = (Vec::new(), 0.0);
            for (start, end) in terms.spans {
                let sketched = self.rest_below(end) - self.rest_below(Some(start));
                if sketched < narrow_rows {
                    narrow.push(ValueSet::span(start.into(), end.map(Vec::from)));
                    interpolated += sketched;
                }
            }
            if !narrow.is_empty() {
                rows += self.blend(&ValueSet::union(narrow), interpolated, sample, stride)
                    - interpolated;
            }
        }
        rows.clamp(0.0, self.rows() as f64)
    }

    /// How many distinct values are in `set`. NULL is not one.
    pub fn values_in(&self, set: &ValueSet) -> f64 {
        let Some((low, high)) = self.ends() else { return 0.0 };
        let unlisted = self.distinct().value.saturating_sub(self.list.len() as u64) as f64;
        let per_row = unlisted / self.rest_below(None).max(1.0);
        let below = |edge: Option<&[u8]>| {
            let listed = edge.map_or(self.list.len(), |edge| self.list.keys.count_below(edge));
            listed as f64 + per_row * self.rest_below(edge)
        };
        let terms = set.terms();
        let values = terms.rows(|key| self.rows_equal(key).min(1.0), below);
        if self.kind != Kind::Integer {
            return values;
        }
        // Where integers are crowded, each has more rows than usual, and so there are fewer.
        let width = |(start, end): &(&[u8], Option<&[u8]>)| {
            let end = end.map_or(high, |end| end.min(high));
            integer_of(end).abs_diff(integer_of((*start).max(low))) as f64 + 1.0
        };
        values.min(terms.points.len() as f64 + terms.spans.iter().map(width).sum::<f64>())
    }

    /// The rows of one value. If it is not listed, this is the geometric mean of its likely counts.
    pub fn rows_equal(&self, key: &[u8]) -> f64 {
        let (least, most) = self.bounds(key);
        let Some((rest, unlisted)) = self.unlisted().filter(|_| least < most) else {
            return least as f64;
        };
        let room = (most - least) as f64;
        // Where integers are crowded, the histogram says how many rows each must have.
        let crowding = self.rest_below(Some(&after(key))) - self.rest_below(Some(key));
        if self.kind == Kind::Integer && crowding > 2.0 * unlisted.mean_rows {
            return least as f64 + crowding.min(room);
        }
        // People ask for values that they have seen, so commoner ones come up more often.
        let prior = unlisted.classes.iter().map(|(rows, values)| (rows, values * rows.sqrt()));
        let excess = rest.count_min.excess(self.kind.hash(key));
        least as f64 + unlisted.expect(excess, room, prior, f64::ln).exp()
    }

    /// The unlisted rows in `set`, from the sample's matches, with the histogram's figure as a
    /// prior.
    fn blend(&self, set: &ValueSet, interpolated: f64, sample: &RowSample, stride: f64) -> f64 {
        let rows = sample.matches(set, 0..sample.len()).into_iter().enumerate();
        let keys = rows.filter(|(_, is_in)| *is_in).filter_map(|(row, _)| sample.get(row));
        let hits = keys.filter(|key| self.list.find(key).is_err()).count() as f64;
        let prior = interpolated.max((hits - hits.sqrt()) * stride).max(hits);
        let worth = if self.kind == Kind::Text { 1.0 } else { 8.0 };
        (hits + worth) * prior / (prior / stride + worth)
    }
}
