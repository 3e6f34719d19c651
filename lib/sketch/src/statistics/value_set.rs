//! The values of one column for which a condition is true.

use super::key::{Key, WHOLE_TEXT_BYTES, after};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ValueSet {
    /// Ascending. The set starts at the first, stops just before the second, and so on.
    pub(super) edges: Vec<Key>,
    pub has_null: bool,
}

/// From a key to just before another, or to the end.
pub(super) type Span<'a> = (&'a [u8], Option<&'a [u8]>);

/// A set as equalities and ranges: it is the points, and the spans without their holes.
#[derive(Default)]
pub(super) struct Terms<'a> {
    pub points: Vec<&'a [u8]>,
    pub spans: Vec<Span<'a>>,
    pub holes: Vec<&'a [u8]>,
}

impl ValueSet {
    pub fn null() -> Self {
        Self { edges: Vec::new(), has_null: true }
    }

    /// The keys from `start` to just before `end`. No key is below the empty one.
    pub fn span(start: Key, end: Option<Key>) -> Self {
        match end {
            Some(end) if end <= start => Self::default(),
            end => Self { edges: [start].into_iter().chain(end).collect(), has_null: false },
        }
    }

    pub fn point(key: Key) -> Self {
        let end = after(&key);
        Self::span(key, Some(end))
    }

    /// The texts that start with `prefix`. `None` if keys are too short to tell.
    pub fn starting_with(prefix: &str) -> Option<Self> {
        let prefix = prefix.as_bytes();
        (prefix.len() <= WHOLE_TEXT_BYTES).then(|| Self::span(prefix.into(), past(prefix)))
    }

    /// The texts that are cut to the same bytes as `text`, whose keys don't say whether they sort
    /// before it or start with it. `None` if `text` isn't cut.
    pub fn cut_like(text: &str) -> Option<Self> {
        let start =
            (text.len() > WHOLE_TEXT_BYTES).then(|| &text.as_bytes()[..WHOLE_TEXT_BYTES])?;
        Some(Self::span(after(start), past(start)))
    }

    /// Every other value, but not NULL.
    #[must_use]
    pub fn others(mut self) -> Self {
        match self.edges.first() {
            Some(first) if first.is_empty() => _ = self.edges.remove(0),
            _ => self.edges.insert(0, Key::new()),
        }
        Self { has_null: false, ..self }
    }

    pub fn union(sets: Vec<Self>) -> Self {
        Self::in_at_least(1, sets)
    }

    pub fn intersection(sets: Vec<Self>) -> Self {
        Self::in_at_least(sets.len(), sets)
    }

    fn in_at_least(needed: usize, sets: Vec<Self>) -> Self {
        let has_null = sets.iter().filter(|set| set.has_null).count() >= needed;
        let steps =
            sets.into_iter().flat_map(|set| set.edges.into_iter().zip([1, -1].into_iter().cycle()));
        let mut steps: Vec<(Key, isize)> = steps.collect();
        steps.sort();
        let (mut edges, mut depth) = (Vec::new(), 0);
        for same in steps.chunk_by(|a, b| a.0 == b.0) {
            depth += same.iter().map(|(_, step)| step).sum::<isize>();
            if (depth >= needed as isize) != (edges.len() % 2 == 1) {
                edges.push(same[0].0.clone());
            }
        }
        Self { edges, has_null }
    }

    /// Whether it is one value and no more.
    pub fn is_point(&self) -> bool {
        !self.has_null && matches!(&*self.edges, [key, next] if is_next(key, next))
    }

    pub(super) fn terms(&self) -> Terms<'_> {
        let mut terms = Terms::default();
        for pair in self.edges.chunks(2) {
            let (start, end) = (&*pair[0], pair.get(1).map(Vec::as_slice));
            match terms.spans.last_mut() {
                _ if end.is_some_and(|end| is_next(start, end)) => terms.points.push(start),
                Some((_, stop)) if stop.is_some_and(|stop| is_next(stop, start)) => {
                    terms.holes.extend(std::mem::replace(stop, end));
                }
                _ => terms.spans.push((start, end)),
            }
        }
        terms
    }
}

/// The least key after all that start with `prefix`. No byte of UTF-8 is 255.
fn past(prefix: &[u8]) -> Option<Key> {
    prefix.split_last().map(|(last, before)| [before, &[last + 1]].concat())
}

fn is_next(key: &[u8], next: &[u8]) -> bool {
    next.strip_suffix(&[0]) == Some(key)
}

impl Terms<'_> {
    /// Adds up the rows of the terms. `below(None)` is the count of all rows.
    pub fn rows(&self, equal: impl Fn(&[u8]) -> f64, below: impl Fn(Option<&[u8]>) -> f64) -> f64 {
        let sum = |keys: &[&[u8]]| keys.iter().map(|key| equal(key)).sum::<f64>();
        let spans = self.spans.iter().map(|(start, end)| below(*end) - below(Some(start)));
        sum(&self.points) + (spans.sum::<f64>() - sum(&self.holes)).max(0.0)
    }
}
