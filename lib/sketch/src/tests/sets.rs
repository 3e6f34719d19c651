use std::collections::BTreeSet;
use std::ops::Range;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::sample_of;
use super::trials::{TRIALS, Trials, fresh_ids};
use crate::SetOperation::{Both, OnlyFirst, OnlySecond};
use crate::{Estimate, HASH_END, Hashed, Sample, cut, halving_limit_for, limit_for, shard_of};

#[test]
fn an_operation_leaves_what_it_would_leave_of_the_whole_sets_below_the_threshold() {
    let mut rng = StdRng::seed_from_u64(0);
    for _ in 0..2000 {
        let mut set = || -> BTreeSet<i64> {
            (0..rng.random_range(0..80)).map(|_| rng.random_range(0..100)).collect()
        };
        let (first, second) = (set(), set());
        let (limit, halving) = (rng.random_range(1..70), rng.random());
        let [a, b] = [&first, &second].map(|set| sample_of(set.iter().copied(), limit, halving));
        let threshold = a.1.min(b.1);
        for (operation, left) in [
            (Both, &first & &second),
            (OnlyFirst, &first - &second),
            (OnlySecond, &second - &first),
        ] {
            let size =
                left.iter().filter(|&&id| Hashed::integer(id).hash < threshold).count() as u64;
            assert_eq!(operation.apply((&a.0, a.1), (&b.0, b.1)), Sample { size, threshold });
        }
    }
}

#[test]
fn a_sampled_zero_is_an_estimate() {
    let Estimate { value, low, high, exact } =
        Estimate::of_parts([Sample { size: 0, threshold: HASH_END / 100 }]);
    assert_eq!((value, low, exact), (0, 0, false));
    // 368 values are all missed once in 40 times.
    assert!((368..500).contains(&high));
}

/// What each shard keeps of `ids`. Hashes of `bound` and above are dropped early, to save time.
fn samples(ids: &[Hashed], shards: usize, limit: usize, halving: bool) -> Vec<(Vec<u64>, u64)> {
    let needed = 1.5 * ((limit + 50) * shards) as f64 / ids.len() as f64;
    let bound = (needed * HASH_END as f64) as u64;
    let mut kept = vec![Vec::new(); shards];
    for id in ids.iter().filter(|id| id.hash < bound) {
        kept[shard_of(id.slot, shards as u32) as usize].push(id.hash);
    }
    let sample = |mut hashes: Vec<u64>| {
        hashes.sort_unstable();
        let threshold = cut(&mut hashes, limit, halving);
        assert!(threshold < HASH_END);
        (hashes, threshold)
    };
    kept.into_iter().map(sample).collect()
}

fn hashed(trial: u64, ids: Range<usize>) -> Vec<Hashed> {
    ids.map(|id| Hashed::integer(fresh_ids(trial) + id as i64)).collect()
}

#[test]
fn intervals_of_set_operations_hold_down_to_an_overlap_of_a_hundredth() {
    const SIZE: usize = 100_000;
    const OVERLAPS: [usize; 3] = [50_000, 10_000, 1000];
    let mut passes = true;
    for (shards, limit) in [(1, 8192), (4, 1024)] {
        let mut all: [[Trials; 2]; OVERLAPS.len()] = Default::default();
        for trial in 0..TRIALS {
            let ids = hashed(trial, 0..2 * SIZE);
            let first = samples(&ids[..SIZE], shards, limit, false);
            for (shared, [both, only_first]) in OVERLAPS.into_iter().zip(&mut all) {
                let second = samples(&ids[SIZE - shared..][..SIZE], shards, limit, false);
                let count = |operation: crate::SetOperation| {
                    let pairs = first.iter().zip(&second);
                    Estimate::of_parts(
                        pairs.map(|(a, b)| operation.apply((&a.0, a.1), (&b.0, b.1))),
                    )
                };
                both.add_count(shared as u64, count(Both));
                only_first.add_count((SIZE - shared) as u64, count(OnlyFirst));
            }
        }
        for (shared, [both, only_first]) in OVERLAPS.into_iter().zip(all) {
            let name = format!("{shards} shards, limit {limit}, {}% overlap", 100 * shared / SIZE);
            passes &= both.report(&format!("{name}, both"), 0.92);
            passes &= only_first.report(&format!("{name}, only the first"), 0.92);
        }
    }
    assert!(passes);
}

#[test]
fn the_limit_for_an_error_is_about_the_least_that_keeps_the_interval_within_it() {
    for max_error in [0.5, 0.2, 0.05, 0.02, 0.005, 0.002] {
        let reach = |limit: u64| {
            let sample = Sample { size: limit, threshold: HASH_END >> 30 };
            let Estimate { value, low, high, .. } = Estimate::of_union(sample, limit);
            (high - value).max(value - low) as f64 / value as f64
        };
        let limit = limit_for(max_error);
        assert!(reach(limit) <= max_error && reach(limit * 9 / 10) > max_error, "{max_error}");
    }
}

#[test]
fn intervals_hold_and_stay_within_max_error() {
    const SIZE: usize = 200_000;
    let cases = [(0.05, 1, false), (0.05, 4, false), (0.05, 1, true), (0.02, 1, false)];
    let mut all = cases.map(|_| Trials::default());
    for trial in 0..TRIALS {
        let ids = hashed(trial, 0..SIZE);
        for ((max_error, shards, halving), trials) in cases.into_iter().zip(&mut all) {
            let limit = if halving { halving_limit_for(max_error) } else { limit_for(max_error) };
            let kept = samples(&ids, shards, limit as usize, halving).into_iter();
            let kept =
                kept.map(|(hashes, threshold)| Sample { size: hashes.len() as u64, threshold });
            let estimate = Estimate::of_disjoint(kept, limit);
            assert!(estimate.high as f64 <= (estimate.value as f64 * (1.0 + max_error)).ceil());
            trials.add_count(SIZE as u64, estimate);
        }
    }
    let report = |((max_error, shards, halving), trials): (_, Trials)| {
        trials.report(&format!("max_error {max_error}, {shards} shards, halving {halving}"), 0.92)
    };
    let passes: Vec<bool> = cases.into_iter().zip(all).map(report).collect();
    assert!(!passes.contains(&false));
}
