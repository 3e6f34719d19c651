use std::collections::BTreeSet;

use datasketches::common::NumStdDev;
use datasketches::theta::{ThetaSketch, ThetaSketchBuilder, ThetaUnionBuilder};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::sample_of;
use crate::{Estimate, HASH_END, Hashed, Sample, union};

fn union_of(samples: &[(Vec<u64>, u64)]) -> Sample {
    let borrowed: Vec<_> =
        samples.iter().map(|(hashes, threshold)| (&hashes[..], *threshold)).collect();
    union(&borrowed)
}

fn theta_sketch(values: impl IntoIterator<Item = i64>) -> ThetaSketch {
    let mut sketch = ThetaSketchBuilder::default().lg_k(10).build().unwrap();
    values.into_iter().for_each(|value| sketch.update(value));
    sketch.trim();
    sketch
}

#[test]
fn the_smallest_hashes_are_a_trimmed_theta_sketch() {
    for values in [1, 1023, 1024, 1025, 5000, 100_000] {
        let sketch = theta_sketch(0..values);
        let mut expected: Vec<u64> = sketch.iter().map(|entry| entry.hash()).collect();
        expected.sort_unstable();
        let (hashes, threshold) = sample_of(0..values, 1024, false);
        assert_eq!(hashes, expected);
        assert_eq!(threshold != HASH_END, sketch.is_estimation_mode());
        // DataSketches writes the threshold of a complete set as 2^63 - 1.
        assert_eq!(threshold.min(HASH_END - 1), sketch.theta64());
    }
}

#[test]
fn a_union_and_its_bounds_agree_with_datasketches() {
    let sets = [0..40_000, 30_000..90_000, 85_000..85_500, 200_000..250_000];
    let mut theirs = ThetaUnionBuilder::default().lg_k(16).build().unwrap();
    for set in sets.clone() {
        theirs.update(&theta_sketch(set)).unwrap();
    }
    let theirs = theirs.to_sketch(true);
    let ours = union_of(&sets.map(|set| sample_of(set, 1024, false)));
    assert_eq!(ours, Sample { size: theirs.num_retained() as u64, threshold: theirs.theta64() });

    let ours = Estimate::of_union(ours, 1024);
    assert_eq!(ours.value as f64, theirs.estimate().round());
    // Their bounds are at 2 standard deviations, and ours at 1.96.
    for (bound, their_bound) in [
        (ours.low, theirs.lower_bound(NumStdDev::Two)),
        (ours.high, theirs.upper_bound(NumStdDev::Two)),
    ] {
        let ratio = (bound as f64 - theirs.estimate()) / (their_bound - theirs.estimate());
        assert!((0.97..0.99).contains(&ratio), "{bound} against {their_bound}");
    }
}

/// Adaptive sampling as Flajolet gives it: keep the hashes that start with `depth` zeros, and go
/// one deeper whenever the list overflows.
fn adaptive_sampling(values: &[i64], capacity: usize) -> (BTreeSet<u64>, u32) {
    let starts_with_zeros = |hash: u64, depth: u32| (hash << 1).leading_zeros() >= depth;
    let (mut list, mut depth) = (BTreeSet::new(), 0);
    for &value in values {
        let hash = Hashed::integer(value).hash;
        if starts_with_zeros(hash, depth) {
            list.insert(hash);
        }
        while list.len() > capacity {
            depth += 1;
            list.retain(|&hash| starts_with_zeros(hash, depth));
        }
    }
    (list, depth)
}

#[test]
fn halving_is_flajolets_adaptive_sampling() {
    let mut rng = StdRng::seed_from_u64(1);
    for _ in 0..400 {
        let limit = rng.random_range(1..100);
        let (first, length) = (rng.random::<i32>(), rng.random_range(0..30 * limit));
        let values: Vec<i64> =
            (0..length).map(|_| i64::from(first) + rng.random_range(0..2000)).collect();
        let (list, depth) = adaptive_sampling(&values, limit);
        let (hashes, threshold) = sample_of(values, limit, true);
        assert_eq!(threshold, HASH_END >> depth);
        assert!(hashes.iter().eq(&list));

        let floor = if depth == 0 { 0 } else { limit as u64 + 1 };
        let estimate = Estimate::of_union(union(&[(&hashes, threshold)]), limit as u64);
        assert_eq!(estimate.value, ((list.len() as u64) << depth).max(floor));
    }
}

#[test]
fn a_union_is_the_set_of_hashes_below_the_least_threshold() {
    let mut rng = StdRng::seed_from_u64(2);
    for shards in (0..70).chain(0..70) {
        let (limit, halving) = (rng.random_range(1..200), rng.random());
        let mut random_sample = || {
            let length = rng.random_range(0..150);
            sample_of((0..length).map(|_| rng.random_range(0..1000)), limit, halving)
        };
        let samples: Vec<_> = (0..shards).map(|_| random_sample()).collect();
        let threshold = samples.iter().map(|sample| sample.1).min().unwrap_or(HASH_END);
        let all: BTreeSet<u64> = samples.iter().flat_map(|sample| sample.0.clone()).collect();
        let size = all.range(..threshold).count() as u64;
        assert_eq!(union_of(&samples), Sample { size, threshold });
    }
}

#[test]
fn merge_order_and_empty_shards_change_nothing() {
    for halving in [false, true] {
        let shards = [500, 12_000, 150_000, 0].map(|last| sample_of(1..=last, 8192, halving));
        let sizes = |order: &[usize]| {
            let sample = |&shard: &usize| union_of(&shards[shard..=shard]);
            Estimate::of_disjoint(order.iter().map(sample), 8192)
        };
        for order in [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]] {
            for empty_at in [None, Some(0), Some(1), Some(2), Some(3)] {
                let mut order = order.to_vec();
                if let Some(position) = empty_at {
                    order.insert(position, 3);
                }
                let ordered: Vec<_> = order.iter().map(|&shard| shards[shard].clone()).collect();
                // The largest set holds the others.
                assert_eq!(union_of(&ordered), union_of(&shards[2..3]));
                assert_eq!(sizes(&order), sizes(&[0, 1, 2]));
            }
        }
    }
}
