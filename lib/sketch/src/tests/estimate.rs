use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::sample_of;
use crate::{Estimate, HASH_END, Sample};

fn sample(size: u64, threshold: u64) -> Sample {
    Sample { size, threshold }
}

#[test]
fn complete_samples_are_exact() {
    let exact = |value| Estimate { value, low: value, high: value, exact: true };
    assert_eq!(Estimate::of_disjoint([], 8), exact(0));
    assert_eq!(Estimate::of_union(sample(20, HASH_END), 8), exact(20));
    assert_eq!(Estimate::of_disjoint([sample(8, HASH_END), sample(3, HASH_END)], 8), exact(11));
}

#[test]
fn rounding_is_right_where_a_float_is_wrong() {
    // 8192 * 2^63 / threshold is 100,000.5 at some point between these two, which are one float.
    let below = ((8192_u128 << 64) / 200_001) as u64;
    assert_eq!(below as f64, (below + 1) as f64);
    assert_eq!(Estimate::of_union(sample(8192, below), 8192).value, 100_001);
    assert_eq!(Estimate::of_union(sample(8192, below + 1), 8192).value, 100_000);
}

#[test]
fn disjoint_samples_are_rounded_once() {
    // Each is 10 / (3/8), or 26.67.
    let thirds = [sample(10, 3 << 60); 3];
    assert_eq!(Estimate::of_disjoint(thirds, 10).value, 80);
}

#[test]
fn a_cut_set_proves_one_value_more_than_the_limit() {
    let nearly_complete = Estimate::of_union(sample(8192, HASH_END - 1), 8192);
    assert_eq!((nearly_complete.value, nearly_complete.low), (8193, 8193));
    assert!(!nearly_complete.exact && nearly_complete.high <= 8194);

    // The floor holds shard by shard: 101 for the first, not 80.
    let shards = [sample(40, HASH_END / 2), sample(75, HASH_END / 4), sample(7, HASH_END)];
    let estimate = Estimate::of_disjoint(shards, 100);
    assert_eq!(estimate.value, 101 + 300 + 7);
    assert!(estimate.low >= 101 + 101 + 7);
}

#[test]
fn variances_add_across_shards() {
    let reach = |shards: usize| {
        let estimate = Estimate::of_disjoint(vec![sample(8192, HASH_END / 100); shards], 8192);
        (estimate.high - estimate.low) as f64 / 2.0
    };
    let normal = 1.96 * (8192.0_f64 * 0.99).sqrt() * 100.0;
    assert!((reach(1) / normal - 1.0).abs() < 0.005);
    assert!((reach(16) / normal - 4.0).abs() < 0.02);
}

#[test]
fn rows_cap_the_estimate_and_its_interval() {
    let estimate = Estimate::of_union(sample(100, HASH_END / 10), 100);
    assert_eq!(estimate.at_most(5000), estimate);
    assert_eq!(estimate.at_most(990), Estimate { value: 990, high: 990, ..estimate });
    assert_eq!(estimate.at_most(200), Estimate { value: 200, low: 200, high: 200, exact: false });
}

#[test]
fn the_interval_holds_the_estimate_for_any_sample() {
    let mut rng = StdRng::seed_from_u64(3);
    for _ in 0..100_000 {
        let limit = rng.random::<u64>() >> rng.random_range(0..64);
        let mut any_sample = || {
            let distance = rng.random::<u64>() >> 1 >> rng.random_range(0..64);
            let threshold = if rng.random() { distance } else { HASH_END - 1 - distance };
            sample(rng.random::<u64>() >> rng.random_range(0..64), threshold)
        };
        let samples = [any_sample(), any_sample()];
        for samples in [&samples[..1], &samples] {
            let Estimate { value, low, high, exact } =
                Estimate::of_disjoint(samples.to_vec(), limit);
            assert!(!exact && limit <= low && low <= value && value <= high, "{samples:?}");
        }
    }
}

#[test]
fn intervals_are_honest_for_small_samples_and_just_past_the_limit() {
    for (limit, values) in [(1, 200), (2, 5), (4, 300), (16, 17), (16, 19), (16, 400), (200, 204)] {
        for halving in [false, true] {
            let covers = |trial: &i64| {
                let first = trial << 32;
                let (hashes, threshold) = sample_of(first..first + values, limit, halving);
                let estimate =
                    Estimate::of_union(sample(hashes.len() as u64, threshold), limit as u64);
                (estimate.low..=estimate.high).contains(&(values as u64))
            };
            let covered = (0..1000).filter(covers).count();
            assert!(
                covered >= 930,
                "{covered} for {values} values, limit {limit}, halving {halving}"
            );
        }
    }
}
