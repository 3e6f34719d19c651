//! The `datasketches` crate is the judge of the format.

use std::ops::Range;

use datasketches::theta::{
    CompactThetaSketch, ThetaIntersection, ThetaSketchBuilder, ThetaUnionBuilder,
};

use super::sample_of;
use crate::{HASH_END, Hashed, theta_sketch};

fn ours(values: Range<i64>, limit: usize) -> CompactThetaSketch {
    let (hashes, threshold) = sample_of(values, limit, false);
    CompactThetaSketch::deserialize(&theta_sketch(&hashes, threshold)).unwrap()
}

fn theirs(values: Range<i64>) -> CompactThetaSketch {
    let mut sketch = ThetaSketchBuilder::default().lg_k(10).build().unwrap();
    values.for_each(|value| sketch.update(value));
    sketch.trim();
    sketch.compact(true)
}

fn hashes(sketch: &CompactThetaSketch) -> Vec<u64> {
    sketch.iter().map(|entry| entry.hash()).collect()
}

#[test]
fn a_sample_has_the_bytes_of_their_sketch_of_that_size() {
    for size in [0, 1, 2, 1024, 1025, 50_000] {
        let (hashes, threshold) = sample_of(0..size, 1024, false);
        let (mut ours, mut theirs) =
            (theta_sketch(&hashes, threshold), theirs(0..size).serialize());
        // Readers ignore the flag that marks a single hash, the seed of an empty sketch, and the
        // word after the count.
        for bytes in [&mut ours, &mut theirs] {
            bytes[5] &= 0b1_1111;
            if size == 0 {
                bytes[6..].fill(0);
            }
            if bytes[0] > 1 {
                bytes[12..16].fill(0);
            }
        }
        assert_eq!(ours, theirs, "{size}");
    }
}

#[test]
fn they_unite_and_intersect_ours_with_their_own() {
    for (size, limit) in [(300, 1024), (30_000, 200), (30_000, 8192)] {
        let (ours, theirs) = (ours(0..size, limit), theirs(size / 3..size * 2));
        let expected = |values: Range<i64>, threshold: u64| {
            let all = values.map(|value| Hashed::integer(value).hash);
            let mut below: Vec<u64> = all.filter(|&hash| hash < threshold).collect();
            below.sort_unstable();
            below
        };
        let threshold = ours.theta64().min(theirs.theta64());
        let mut union = ThetaUnionBuilder::default().lg_k(16).build().unwrap();
        let mut intersection = ThetaIntersection::default();
        for sketch in [&ours, &theirs] {
            union.update(sketch).unwrap();
            intersection.update(sketch).unwrap();
        }
        assert_eq!(hashes(&union.to_sketch(true)), expected(0..size * 2, threshold));
        assert_eq!(
            hashes(&intersection.to_sketch(true).unwrap()),
            expected(size / 3..size, threshold)
        );
    }
}

#[test]
fn a_sample_without_hashes_is_not_an_empty_set_and_unfit_hashes_are_left_out() {
    let read = |hashes: &[u64], threshold| {
        CompactThetaSketch::deserialize(&theta_sketch(hashes, threshold)).unwrap()
    };
    let unlucky = read(&[500], 100);
    assert!(!unlucky.is_empty() && unlucky.num_retained() == 0 && unlucky.theta64() == 100);
    assert_eq!(hashes(&read(&[0, 5, 9, HASH_END - 1], HASH_END)), [5, 9]);
}
