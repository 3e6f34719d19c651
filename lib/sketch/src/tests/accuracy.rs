//! Measures the error of a count of actors, through the real hash, placement and samplers.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::{Estimate, HASH_END, Hashed, Sample, cut, shard_of};

const DEFAULT_LIMIT: usize = 8192;
const MOST_SHARDS: usize = 16;

/// Shards, halving, and the standard error that the design expects at the default limit.
const EXPECTED: [(usize, bool, f64); 6] = [
    (1, false, 0.0110),
    (4, false, 0.0056),
    (16, false, 0.0026),
    (1, true, 0.0134),
    (4, true, 0.0067),
    (16, true, 0.0033),
];

/// At least the `limit + 1` smallest hashes of each of 16 shards, in no order.
fn smallest_hashes(values: std::ops::Range<i64>, limit: usize) -> Vec<Vec<u64>> {
    let mut shards = vec![Vec::new(); MOST_SHARDS];
    let mut bounds = [HASH_END; MOST_SHARDS];
    for value in values {
        let Hashed { hash, slot } = Hashed::integer(value);
        let shard = shard_of(slot, MOST_SHARDS as u32) as usize;
        if hash < bounds[shard] {
            shards[shard].push(hash);
            if shards[shard].len() > 2 * limit {
                bounds[shard] = *shards[shard].select_nth_unstable(limit).1;
                shards[shard].truncate(limit + 1);
            }
        }
    }
    shards
}

/// The sample of a shard that holds the slots of all of `parts`.
fn sample_of(parts: &[Vec<u64>], limit: usize, halving: bool) -> Sample {
    let mut hashes = parts.concat();
    hashes.select_nth_unstable(limit);
    hashes.truncate(limit + 1);
    hashes.sort_unstable();
    let threshold = cut(&mut hashes, limit, halving);
    Sample { size: hashes.len() as u64, threshold }
}

/// Each trial counts its own run of integers: 1 to 10 million at the default limit, and in
/// proportion at another.
fn measure(limit: usize, trials: usize) {
    let shrink = (DEFAULT_LIMIT / limit) as f64;
    let mut rng = StdRng::seed_from_u64(0);
    let mut outcomes = EXPECTED.map(|_| Vec::new());
    for _ in 0..trials {
        let truth = (10_f64.powf(rng.random_range(6.0..7.0)) / shrink) as u64;
        let first = rng.random::<i64>() / 2;
        let parts = smallest_hashes(first..first + truth as i64, limit);
        for ((shards, halving, _), outcomes) in EXPECTED.into_iter().zip(&mut outcomes) {
            let samples =
                parts.chunks(MOST_SHARDS / shards).map(|parts| sample_of(parts, limit, halving));
            let Estimate { value, low, high, .. } = Estimate::of_disjoint(samples, limit as u64);
            outcomes.push((value as f64 / truth as f64 - 1.0, (low..=high).contains(&truth)));
        }
    }

    println!(
        "| Sampler | Shards | Standard error | Bias | Off by over 2% | Interval held the truth |"
    );
    println!("|---|---|---|---|---|---|");
    for ((shards, halving, expected), outcomes) in EXPECTED.into_iter().zip(outcomes) {
        let mean =
            |of: fn(&(f64, bool)) -> f64| outcomes.iter().map(of).sum::<f64>() / trials as f64;
        let standard_error = mean(|(error, _)| error * error).sqrt();
        let coverage = mean(|(_, covered)| f64::from(*covered));
        println!(
            "| `{}` | {shards} | {:.2}% | {:+.2}% | {:.1}% | {:.1}% |",
            if halving { "halving" } else { "smallest" },
            100.0 * standard_error,
            100.0 * mean(|(error, _)| *error),
            100.0 * mean(|(error, _)| f64::from(error.abs() > 0.02)),
            100.0 * coverage,
        );
        assert!((standard_error / (expected * shrink.sqrt()) - 1.0).abs() < 0.15);
        assert!((0.93..=0.97).contains(&coverage));
    }
}

#[test]
fn errors_and_coverage_at_a_small_limit() {
    measure(DEFAULT_LIMIT / 32, 1000);
}

#[test]
#[ignore = "takes minutes: it hashes 12 billion values"]
fn errors_and_coverage_at_the_default_limit() {
    measure(DEFAULT_LIMIT, 3000);
}
