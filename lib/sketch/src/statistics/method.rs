//! The ways of estimating. Each but `auto` reads only what its name says, however much more the
//! summary knows, so that they can be compared.

use super::count_min::CountMin;
use super::counts::Counts;
use super::histogram::EquiHeight;
use super::summary::Summary;
use super::value_set::ValueSet;

/// How many values are heavy hitters, are most common, or are few enough for exact frequencies.
pub(super) const COMMON_VALUES: usize = 255;
const BUCKETS: usize = 254;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    CmsHistogram,
    CmsUniform,
    CmsHeavyHitters,
    ExactOrHistogram,
    McvHistogram,
    Auto,
}

impl Method {
    pub const ALL: [Self; 6] = [
        Self::CmsHistogram,
        Self::CmsUniform,
        Self::CmsHeavyHitters,
        Self::ExactOrHistogram,
        Self::McvHistogram,
        Self::Auto,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::CmsHistogram => "cms-histogram",
            Self::CmsUniform => "cms-uniform",
            Self::CmsHeavyHitters => "cms-heavy-hitters",
            Self::ExactOrHistogram => "exact-or-histogram",
            Self::McvHistogram => "mcv-histogram",
            Self::Auto => "auto",
        }
    }
}

/// What one method keeps of one column.
pub struct Judge<'a> {
    pub(super) summary: &'a Summary,
    pub(super) method: Method,
    pub(super) count_min: Option<CountMin>,
    /// The values that it has exact counts of.
    pub(super) common: Counts,
    /// Of the other values. Without one, they are taken to be spread evenly.
    histogram: Option<EquiHeight>,
}

impl<'a> Judge<'a> {
    pub fn new(summary: &'a Summary, method: Method) -> Self {
        let is_few = summary.rest.is_none() && summary.list.len() <= COMMON_VALUES;
        let (has_count_min, has_common, has_histogram) = match method {
            Method::CmsHistogram => (true, false, true),
            Method::CmsUniform => (true, false, false),
            Method::CmsHeavyHitters => (true, true, false),
            Method::ExactOrHistogram => (false, is_few, !is_few),
            Method::McvHistogram => (false, true, true),
            Method::Auto => (false, false, false),
        };
        let common = if has_common { summary.commonest(COMMON_VALUES) } else { Vec::new() };
        Self {
            summary,
            method,
            count_min: has_count_min.then(|| summary.count_min()),
            histogram: has_histogram.then(|| EquiHeight::of(summary, BUCKETS, &common)),
            common: common
                .iter()
                .map(|at| (summary.list.keys.get(*at), summary.list.rows(*at)))
                .collect(),
        }
    }

    /// The rows whose value is in `set`. NULLs are the caller's to add.
    pub fn rows(&self, set: &ValueSet) -> f64 {
        if self.method == Method::Auto {
            return self.summary.rows_in(set, None);
        }
        let rows = set.terms().rows(|key| self.equal(key), |edge| self.below(edge));
        rows.min(self.summary.rows() as f64)
    }

    pub fn size_bytes(&self) -> usize {
        match self.method {
            Method::Auto => self.summary.size_bytes(),
            _ => {
                self.count_min.as_ref().map_or(0, |_| CountMin::BYTES)
                    + self.common.size_bytes()
                    + self.histogram.as_ref().map_or(0, EquiHeight::size_bytes)
            }
        }
    }

    /// The rows and the number of the values that it has no exact count of.
    pub(super) fn others(&self) -> (f64, f64) {
        let values = self.summary.distinct().value.saturating_sub(self.common.len() as u64);
        ((self.summary.rows() - self.common.total()) as f64, values as f64)
    }

    fn equal(&self, key: &[u8]) -> f64 {
        if let Some(sketch) = &self.count_min {
            return sketch.estimate(self.summary.kind.hash(key)) as f64;
        }
        match (self.common.rows_of(key), &self.histogram) {
            (Some(rows), _) => rows as f64,
            (None, Some(histogram)) if self.method == Method::ExactOrHistogram => {
                histogram.equal(key)
            }
            (None, _) => {
                let (rows, values) = self.others();
                rows / values.max(1.0)
            }
        }
    }

    fn below(&self, edge: Option<&[u8]>) -> f64 {
        let Some(edge) = edge else { return self.summary.rows() as f64 };
        let others = match (&self.histogram, self.summary.finite_ends().or(self.summary.ends())) {
            (Some(histogram), _) => histogram.below(Some(edge)),
            (None, None) => 0.0,
            (None, Some((low, high))) => {
                let rows = self.summary.rows() - self.common.total();
                rows as f64 * self.summary.kind.share_below(edge, low, high)
            }
        };
        self.common.rows_below(edge) as f64 + others
    }
}
