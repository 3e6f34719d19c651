//! The rows of an equi-join: the sum, over values, of one column's rows times the other's.

use super::auto::CountClasses;
use super::counts::Counts;
use super::key::Kind;
use super::method::{Judge, Method};
use super::summary::Summary;

impl Summary {
    /// Both are to be of one kind, or integers and floats.
    pub fn join_rows(&self, other: &Self, method: Method) -> f64 {
        let kind = if other.kind == Kind::Float { Kind::Float } else { self.kind };
        let (left, right) = (self.as_kind(kind), other.as_kind(kind));
        if method == Method::Auto {
            return matched(&left.list, &right.list).map(|(a, b)| a * b).sum::<f64>()
                + list_with_rest(&left, &right)
                + list_with_rest(&right, &left)
                + rest_with_rest(&left, &right);
        }
        let (left, right) = (Judge::new(&left, method), Judge::new(&right, method));
        match (&left.count_min, &right.count_min) {
            (Some(left), Some(right)) => left.inner_product(right),
            _ => by_common_values(&left, &right),
        }
    }
}

/// The rows on each side of every key that both have.
fn matched(left: &Counts, right: &Counts) -> impl Iterator<Item = (f64, f64)> {
    left.iter().filter_map(|(key, rows)| Some((rows as f64, right.rows_of(key)? as f64)))
}

/// Matches the values that have exact counts. For the others it assumes containment (the side with
/// fewer values has none of its own) and uniformity (all are equally common).
fn by_common_values(left: &Judge, right: &Judge) -> f64 {
    let pairs: Vec<_> = matched(&left.common, &right.common).collect();
    let unmatched = |side: &Judge, matched_rows: f64| {
        let values = side.summary.distinct().value as f64 - pairs.len() as f64;
        (side.summary.rows() as f64 - matched_rows, values.max(1.0))
    };
    let (left_rows, left_values) = unmatched(left, pairs.iter().map(|pair| pair.0).sum());
    let (right_rows, right_values) = unmatched(right, pairs.iter().map(|pair| pair.1).sum());
    // Two values that are both counted exactly, and didn't match, never will.
    let known = (left_rows - left.others().0) * (right_rows - right.others().0);
    let exact: f64 = pairs.iter().map(|(a, b)| a * b).sum();
    exact + (left_rows * right_rows - known) / left_values.max(right_values)
}

/// One side's listed rows against the other's rest. The listed values that the rest's distinct
/// sample reaches are counted, and show what to expect of those that it doesn't.
fn list_with_rest(listed: &Summary, other: &Summary) -> f64 {
    let Some((rest, unlisted)) = other.unlisted() else { return 0.0 };
    let (mut sum, mut prior, mut open) = (0.0, CountClasses::default(), Vec::new());
    let (low, high) = other.rest_ends();
    for (key, rows) in listed.list.iter().filter(|(key, _)| low < *key && *key < high) {
        if other.list.find(key).is_ok_and(|at| other.missed(at) == 0) {
            continue;
        }
        let hash = other.kind.hash(key);
        if let Some(theirs) = rest.sampled(hash) {
            sum += rows as f64 * theirs as f64;
            prior.add(theirs as f64, 1.0);
        } else {
            let (least, most) = other.bounds(key);
            open.push((rows as f64, rest.count_min.excess(hash), (most - least) as f64));
        }
    }
    // With nothing to go on, a value is most likely there, and like any other.
    let values: f64 = unlisted.classes.iter().map(|(_, values)| values).sum();
    unlisted.classes.iter().for_each(|(rows, alike)| prior.add(rows, alike / values));
    prior.add(0.0, 0.1);
    let expected = |(rows, excess, most): (f64, f64, f64)| {
        rows * unlisted.expect(excess, most, prior.iter(), |rows| rows)
    };
    sum + open.into_iter().map(expected).sum::<f64>()
}

/// Both distinct samples hold the same range of hashes, so a value is in both or in neither.
fn rest_with_rest(left: &Summary, right: &Summary) -> f64 {
    let (Some((few, few_values)), Some((many, many_values))) = (left.unlisted(), right.unlisted())
    else {
        return 0.0;
    };
    if few.threshold < many.threshold {
        return rest_with_rest(right, left);
    }
    let (mut rows, mut joined) = (0.0, 0.0);
    for (hash, ours) in few.hashes.iter().zip(&few.rows) {
        let Some(theirs) = many.sampled(*hash) else { break };
        rows += f64::from(*ours);
        joined += f64::from(*ours) * theirs as f64;
    }
    // The samples may share no value at all, so a prior adds one, if the ranges overlap.
    let (low, high) = right.rest_ends();
    let overlap = (left.rest_below(Some(high)) - left.rest_below(Some(low))) / few.total() as f64;
    let imagined = few_values.mean_rows * (1.0 - many.sampled_share());
    few.total() as f64 * (joined + imagined * overlap * many_values.mean_rows) / (rows + imagined)
}
