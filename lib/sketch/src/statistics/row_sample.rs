//! One column of a sample of a table's rows. Columns sample the same rows, so together they show
//! which conditions are correlated.

use super::key::{Keys, compare};
use super::value_set::ValueSet;
use crate::Hashed;

/// The most rows that a table's sample has.
pub const SAMPLE_ROWS: usize = 30_000;
/// Fewer repeats of one column's values say nothing of how another column follows them.
const FEWEST_REPEATS: u32 = 20;

/// `count` of `rows` rows, ascending: one from each equal stretch, at a place that follows no
/// pattern in the data.
pub fn scattered(rows: usize, count: usize) -> impl Iterator<Item = usize> {
    let count = count.min(rows);
    let start = move |stretch: usize| (stretch as u128 * rows as u128 / count as u128) as usize;
    (0..count).map(move |stretch| {
        let (start, end) = (start(stretch), start(stretch + 1));
        start + (Hashed::integer(start as i64).hash % (end - start) as u64) as usize
    })
}

#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct RowSample {
    /// Ascending and distinct.
    pub(super) values: Keys,
    /// Each row's place in `values`. NULL's follows the last.
    pub(super) codes: Vec<u16>,
}

impl RowSample {
    /// Of the first [`SAMPLE_ROWS`] of `rows`, in which `None` is NULL.
    pub fn of<'a>(rows: impl IntoIterator<Item = Option<&'a [u8]>>) -> Self {
        let mut rows: Vec<_> = rows.into_iter().take(SAMPLE_ROWS).zip(0..).collect();
        rows.sort_unstable_by(|(a, _), (b, _)| match a.zip(*b) {
            Some((a, b)) => compare(a, b),
            None => a.is_none().cmp(&b.is_none()),
        });
        let (mut values, mut codes) = (Keys::default(), vec![0; rows.len()]);
        for (code, same) in (0..).zip(rows.chunk_by(|a, b| a.0 == b.0)) {
            same[0].0.inspect(|key| values.push(key));
            same.iter().for_each(|(_, row): &(_, usize)| codes[*row] = code);
        }
        Self { values, codes }
    }

    pub fn len(&self) -> usize {
        self.codes.len()
    }

    pub fn is_empty(&self) -> bool {
        self.codes.is_empty()
    }

    #[inline]
    pub fn get(&self, row: usize) -> Option<&[u8]> {
        let code = usize::from(self.codes[row]);
        (code < self.values.len()).then(|| self.values.get(code))
    }

    pub fn iter(&self) -> impl Iterator<Item = Option<&[u8]>> {
        (0..self.len()).map(|row| self.get(row))
    }

    /// Whether each of `rows` is in `set`.
    pub fn matches(&self, set: &ValueSet, rows: impl Iterator<Item = usize>) -> Vec<bool> {
        let edges: Vec<_> = set.edges.iter().map(|edge| self.values.count_below(edge)).collect();
        let null = self.values.len();
        let is_in = |code: usize| match code == null {
            true => set.has_null,
            false => edges.partition_point(|edge| *edge <= code) % 2 == 1,
        };
        rows.map(|row| is_in(self.codes[row].into())).collect()
    }

    /// The strength of the functional dependency of `other` on this column: 0 if rows that agree
    /// here agree there only by chance, and 1 if they always do.
    pub fn determines(&self, other: &Self) -> f64 {
        let mut last_beside = vec![None; self.values.len()];
        let mut others = vec![0_u32; other.values.len() + 1];
        let (mut repeats, mut agreements) = (0, 0);
        for (ours, theirs) in self.codes.iter().zip(&other.codes) {
            others[usize::from(*theirs)] += 1;
            let last = last_beside.get_mut(usize::from(*ours)).and_then(|it| it.replace(theirs));
            repeats += u32::from(last.is_some());
            agreements += u32::from(last == Some(theirs));
        }
        let share = |rows: &u32| f64::from(*rows) / other.len() as f64;
        let chance: f64 = others.iter().map(|rows| share(rows).powi(2)).sum();
        if repeats < FEWEST_REPEATS || chance >= 1.0 {
            return 0.0;
        }
        ((f64::from(agreements) / f64::from(repeats) - chance) / (1.0 - chance)).max(0.0)
    }

    pub fn size_bytes(&self) -> usize {
        self.values.size_bytes() + size_of_val(&*self.codes)
    }
}
