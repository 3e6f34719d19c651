//! Comparisons and `IN`.

use std::cmp::Ordering;
use std::hash::Hash;

use foldhash::HashSet;

use super::Comparison;
use super::evaluate::RowStates;
use super::vector::{Data, Vector};
use crate::Value;
use crate::key::canonical;

pub(super) fn compare(how: Comparison, left: &Vector, right: &Vector) -> Option<Data> {
    fn each<L, R>(
        how: Comparison,
        left: impl IntoIterator<Item = L>,
        right: impl IntoIterator<Item = R>,
        order: impl Fn(L, R) -> Ordering,
    ) -> Option<Data> {
        // A lookup in place of a match keeps the loop free of branches.
        let truths = [Ordering::Less, Ordering::Equal, Ordering::Greater].map(|o| how.holds(o));
        let truth = |(l, r)| i64::from(truths[(order(l, r) as i8 + 1) as usize]);
        Some(Data::Integers(left.into_iter().zip(right).map(truth).collect()))
    }
    match (&left.data, &right.data) {
        (Data::Integers(l), Data::Integers(r)) => each(how, l, r, i64::cmp),
        (Data::Floats(l), Data::Floats(r)) => each(how, l, r, |l, r| Value::compare_floats(*l, *r)),
        (Data::Integers(l), Data::Floats(r)) => each(how, l, r, |l, r| mixed(*l, *r)),
        (Data::Floats(l), Data::Integers(r)) => each(how, l, r, |l, r| mixed(*r, *l).reverse()),
        (Data::Texts(l), Data::Texts(r)) => each(how, l.iter(), r.iter(), <[u8]>::cmp),
        _ => None,
    }
}

/// Rounding the integer can only turn a difference into a tie, and a tie is then settled exactly.
fn mixed(integer: i64, float: f64) -> Ordering {
    Value::compare_floats(integer as f64, float)
        .then_with(|| i128::from(integer).cmp(&(float as i128)))
}

pub(super) fn is_in(value: &Vector, list: &[Value], out: &mut RowStates) -> Data {
    fn each<T: Eq + Hash>(
        values: impl Iterator<Item = T>,
        list: impl Iterator<Item = T>,
    ) -> Vec<i64> {
        let set: HashSet<T> = list.collect();
        values.map(|value| set.contains(&value).into()).collect()
    }
    let listed = Vector::from_values(value.data_type, list.iter().filter(|item| !item.is_null()));
    let bits = |number: &f64| canonical(*number).to_bits();
    let found = match (&value.data, &listed.data) {
        (Data::Floats(all), Data::Floats(list)) => {
            each(all.iter().map(bits), list.iter().map(bits))
        }
        (Data::Texts(all), Data::Texts(list)) => each(all.iter(), list.iter()),
        _ => each(value.integers().iter(), listed.integers().iter()),
    };
    if listed.len() < list.len() {
        (0..found.len()).filter(|row| found[*row] == 0).for_each(|row| out.set_null(row));
    }
    Data::Integers(found)
}
