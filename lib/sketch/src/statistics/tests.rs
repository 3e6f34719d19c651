//! Seeded columns, summarised in parts and merged, against counts kept in a map.

use std::collections::BTreeMap;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::*;
use crate::Hashed;

fn counted<T: Ord + Clone>(rows: &[T]) -> BTreeMap<T, u64> {
    let mut counts = BTreeMap::new();
    rows.iter().for_each(|row| *counts.entry(row.clone()).or_default() += 1);
    counts
}

/// Values below `values`, the low ones commoner by `skew`, and spread over the integers.
fn column(random: &mut StdRng, rows: usize, values: f64, skew: f64) -> Vec<i64> {
    let rank = |_| (values * random.random::<f64>().powf(skew)) as i64;
    (0..rows).map(rank).map(|rank| rank * 7919 % 10_000_019 - 5_000_000).collect()
}

/// Values in the order of their hashes, the hashes, and the rows.
fn dictionary<T: Ord + Clone>(rows: &[T], hash: fn(&T) -> u64) -> (Vec<T>, Vec<u64>, Vec<u32>) {
    let mut entries: Vec<_> =
        counted(rows).into_iter().map(|(v, n)| (hash(&v), v, n as u32)).collect();
    entries.sort();
    entries.into_iter().map(|(hash, value, rows)| (value, hash, rows)).collect()
}

fn of_integers(rows: &[i64]) -> Summary {
    let (words, hashes, rows) = dictionary(rows, |value| Hashed::integer(*value).hash);
    Summary::of_words(Kind::Integer, &words, &hashes, &rows)
}

fn of_texts(rows: &[String]) -> Summary {
    let (texts, hashes, rows) = dictionary(rows, |text| Hashed::bytes(text.as_bytes()).hash);
    let ends = texts.iter().scan(0, |end, text| {
        *end += text.len() as i64;
        Some(*end)
    });
    Summary::of_texts(texts.concat().as_bytes(), &Vec::from_iter(ends), &hashes, &rows)
}

fn merged(kind: Kind, parts: impl Iterator<Item = Summary>) -> Summary {
    let parts: Vec<_> = parts.map(|part| Summary::from_bytes(&part.to_bytes()).unwrap()).collect();
    Summary::merge(kind, &Vec::from_iter(&parts), Overlap::Possible, Size::WHOLE)
}

/// In `parts` segments, of which every other one has no dictionary.
fn summarised(rows: &[i64], parts: usize) -> Summary {
    let each = rows.chunks(rows.len().div_ceil(parts)).enumerate().map(|(at, rows)| match at % 2 {
        0 => of_integers(rows),
        _ => Summary::of_rows(Kind::Integer, rows, &[]),
    });
    merged(Kind::Integer, each)
}

/// Columns from one value to nearly all distinct, in one part to a hundred.
fn cases() -> impl Iterator<Item = (BTreeMap<i64, u64>, Summary, usize)> {
    let shapes =
        [(1.0, 1.0), (200.0, 2.0), (14e3, 1.0), (3e4, 1.0), (2e5, 8.0), (9e6, 1.0), (9e6, 12.0)];
    let each = shapes.into_iter().flat_map(|shape| [1, 4, 100].map(|parts| (shape, parts)));
    each.zip(0..).map(|(((values, skew), parts), seed)| {
        let rows = column(&mut StdRng::seed_from_u64(seed), 400_000, values, skew);
        (counted(&rows), summarised(&rows, parts), parts)
    })
}

fn between(low: i64, end: i64) -> ValueSet {
    ValueSet::span(integer_key(low), Some(integer_key(end)))
}

#[test]
fn count_min_never_underestimates_and_merges_to_the_sketch_of_the_whole() {
    for seed in 0..100 {
        let mut random = StdRng::seed_from_u64(seed);
        // Some counts overflow a cell.
        let most_rows = 1 << random.random_range(1..36);
        let (mut whole, mut truth) = (CountMin::default(), BTreeMap::<_, u64>::new());
        let mut parts = vec![CountMin::default(); random.random_range(1..6)];
        for _ in 0..random.random_range(0..20_000) {
            let hash = Hashed::integer(random.random_range(0..10_000)).hash;
            let (rows, part) =
                (random.random_range(1..most_rows), random.random_range(0..parts.len()));
            whole.add(hash, rows);
            parts[part].add(hash, rows);
            *truth.entry(hash).or_default() += rows;
        }
        assert!(truth.iter().all(|(hash, rows)| whole.estimate(*hash) >= *rows), "seed {seed}");
        let mut sum = CountMin::default();
        parts.iter().for_each(|part| sum.merge(part));
        assert!(sum == whole, "seed {seed}");
    }
}

#[test]
fn merged_summaries_keep_their_promises() {
    let mut random = StdRng::seed_from_u64(1);
    let (mut intervals, mut missed_intervals, mut buckets, mut missed_buckets) = (0, 0, 0, 0);
    for (case, (truth, summary, parts)) in cases().enumerate() {
        let rows: u64 = truth.values().sum();
        assert_eq!(summary.rows(), rows);
        assert!(summary.size_bytes() <= 256_000, "case {case}: {}", summary.size_bytes());
        let (low, high) = summary.ends().unwrap();
        assert_eq!(
            truth.keys().min().zip(truth.keys().max()),
            Some((&integer_of(low), &integer_of(high)))
        );

        let mut whole = CountMin::default();
        for (value, count) in &truth {
            whole.add(Hashed::integer(*value).hash, *count);
            let key = integer_key(*value);
            let (least, most) = summary.bounds(&key);
            assert!((least..=most).contains(count), "case {case}: {value} has {count}");
            assert!(summary.list.find(&key).is_ok() || *count <= summary.most_unlisted_rows());
        }
        assert!(summary.count_min() == whole, "case {case}");
        assert!(summary.most_unlisted_rows() <= rows / 1000, "case {case}");

        let distinct = summary.distinct();
        // A large part without a dictionary is never listed whole.
        assert!(distinct.exact || truth.len() > 15_000 || parts == 4, "case {case}");
        assert!(!distinct.exact || distinct.value == truth.len() as u64, "case {case}");
        intervals += u32::from(!distinct.exact);
        missed_intervals +=
            u32::from(!(distinct.low..=distinct.high).contains(&(truth.len() as u64)));

        let mut start = i64::MIN;
        for bucket in summary.histogram(16) {
            let end = integer_of(&bucket.last) + 1;
            let expected: u64 = truth.range(start..end).map(|(_, rows)| rows).sum();
            let error = (bucket.rows - expected as f64).abs();
            assert!(bucket.margin.is_some() || error == 0.0, "case {case}");
            buckets += u32::from(bucket.margin.is_some());
            missed_buckets += u32::from(bucket.margin.is_some_and(|margin| error > margin));
            start = end;
        }

        for _ in 0..50 {
            let low = random.random_range(-5_000_000..5_000_000);
            let end = random.random_range(low..5_000_001);
            let expected: u64 = truth.range(low..end).map(|(_, rows)| rows).sum();
            let error = (summary.rows_in(&between(low, end), None) - expected as f64).abs();
            assert!(error <= 0.02 * summary.rest_below(None), "case {case}: off by {error}");
        }
    }
    assert!(intervals >= 10 && missed_intervals <= 3, "{missed_intervals} of {intervals}");
    assert!(buckets >= 100 && missed_buckets <= buckets / 20, "{missed_buckets} of {buckets}");
}

#[test]
fn buckets_hold_their_rows_when_every_part_has_the_same_values() {
    const PARTS: usize = 25;
    let (mut buckets, mut missed) = (0, 0);
    for seed in 0..12 {
        let rows = column(&mut StdRng::seed_from_u64(seed), 40_000, 9e6, 1.0);
        let part = match seed % 2 {
            0 => of_integers(&rows),
            _ => Summary::of_rows(Kind::Integer, &rows, &[]),
        };
        let summary =
            Summary::merge(Kind::Integer, &[&part; PARTS], Overlap::Possible, Size::WHOLE);
        let mut start = i64::MIN;
        for bucket in summary.histogram(16) {
            let end = integer_of(&bucket.last) + 1;
            let truth = PARTS * rows.iter().filter(|row| (start..end).contains(row)).count();
            let margin = bucket.margin.unwrap();
            assert!(margin < 0.2 * bucket.rows, "seed {seed}: {bucket:?}");
            missed += u32::from((bucket.rows - truth as f64).abs() > margin);
            (buckets, start) = (buckets + 1, end);
        }
    }
    assert!(missed <= buckets / 20, "{missed} of {buckets}");
}

#[test]
fn top_values_are_common_ones_even_when_those_all_tie() {
    // The first tie is too large for a table's list, and the second for a segment's.
    for (tied, parts) in [(20_000, 1), (40_000, 1), (40_000, 2)] {
        let common = (0..6 * tied).map(|row| row % tied);
        let rows = Vec::from_iter((-2000..0).chain(common).chain(tied..tied + 2000));
        let summary = merged(Kind::Integer, rows.chunks(rows.len() / parts).map(of_integers));
        let (truth, (top, others)) = (counted(&rows), summary.top_values(255));
        assert_eq!((top.len(), others), (255, 6), "{tied} in {parts}");
        assert!(top.iter().all(|it| truth[&integer_of(&it.key)] == 6), "{tied} in {parts}");
        let distinct = summary.distinct().value as f64 / truth.len() as f64;
        assert!((0.95..1.05).contains(&distinct), "{tied} in {parts}: {distinct}");
    }
}

#[test]
fn a_value_that_unlisted_ones_may_far_outnumber_is_no_top_value() {
    // A draw from these rows meets few of the values of ten rows twice.
    let tens = (0..200).map(|row| 50_000 + row % 20);
    let rows = Vec::from_iter((0..100_000).chain(tens).chain([7; 500]));
    let summary = merged(Kind::Integer, [Summary::of_rows(Kind::Integer, &rows, &[])].into_iter());
    let (top, others) = summary.top_values(255);
    assert_eq!(Vec::from_iter(top.iter().map(|it| (integer_of(&it.key), it.rows))), [(7, 501)]);
    assert!((11..100).contains(&others), "{others}");
}

#[test]
fn long_text_is_told_apart_and_stays_in_the_budget() {
    let text = |n: i64| format!("{}{n}", "é".repeat(200));
    let rows: Vec<_> =
        column(&mut StdRng::seed_from_u64(2), 120_000, 1e5, 3.0).into_iter().map(text).collect();
    let summary = merged(Kind::Text, rows.chunks(90_000).map(of_texts));
    assert!(summary.size_bytes() <= 256_000, "{}", summary.size_bytes());
    assert_eq!(summary.text_bytes(), (rows.concat().len() as u64, 408));
    assert_eq!(text_of(summary.ends().unwrap().0), (&*"é".repeat(60), false));
    for (text, count) in counted(&rows) {
        let (least, most) = summary.bounds(&text_key(text.as_bytes()));
        assert!((least..=most).contains(&count), "{text}");
    }
}

#[test]
fn integers_merge_with_the_floats_that_their_column_became() {
    let floats = [-0.5, 2.0, f64::NAN, f64::NEG_INFINITY, 0.0].map(|x: f64| x.to_bits() as i64);
    let parts =
        [of_integers(&[2, 2, -3]), Summary::of_rows(Kind::Float, &floats, &[0, 0, 0, 0, 1])];
    let summary = merged(Kind::Float, parts.into_iter());
    let listed =
        summary.frequencies().unwrap().map(|(key, rows)| format!("{} {rows}", float_of(key)));
    assert_eq!(Vec::from_iter(listed), ["-inf 1", "-3 1", "-0.5 1", "2 3", "NaN 1"]);
}

#[test]
fn each_method_reads_only_what_it_names() {
    // 0 has 5,000 rows, and each of 1 to 1,000 has five; a million is an outlier.
    let rows: Vec<_> = (0..10_000).map(|n| (n / 5 - 999).max(0)).chain([1_000_000]).collect();
    let summary = summarised(&rows, 3);
    let estimate = |method, set: &ValueSet| Judge::new(&summary, method).rows(set);
    let near = |method, set: &ValueSet, expected: f64, margin: f64| {
        let estimate = estimate(method, set);
        assert!((estimate - expected).abs() <= margin, "{method:?}: {estimate}, not {expected}");
    };
    let (heavy, absent) = (ValueSet::point(integer_key(0)), ValueSet::point(integer_key(5000)));
    let lower = between(0, 501);
    for method in Method::ALL {
        near(method, &heavy, 5000.0, 40.0);
        near(method, &heavy.clone().others(), 5001.0, 40.0);
    }
    near(Method::CmsHistogram, &lower, 7500.0, 40.0);
    near(Method::CmsUniform, &lower, 10_001.0 * 501.0 / 1_000_001.0, 1e-6);
    near(Method::CmsHeavyHitters, &lower, 6270.0 + 3731.0 * 501.0 / 1_000_001.0, 1e-6);
    near(Method::ExactOrHistogram, &lower, 7500.0, 40.0);
    near(Method::McvHistogram, &lower, 7500.0, 15.0);
    near(Method::McvHistogram, &absent, 3731.0 / 747.0, 1e-6);
    near(Method::Auto, &lower, 7500.0, 0.0);
    near(Method::Auto, &absent, 0.0, 0.0);

    for (values, is_exact) in [(255, true), (256, false)] {
        let summary = of_integers(&Vec::from_iter((0..values).map(|n| 2 * n)));
        let odd =
            Judge::new(&summary, Method::ExactOrHistogram).rows(&ValueSet::point(integer_key(7)));
        assert_eq!(odd == 0.0, is_exact);
    }
}

#[test]
fn joins_are_close_and_the_inner_product_has_no_bias() {
    let mut ratios = Vec::new();
    for seed in 0..24 {
        let mut random = StdRng::seed_from_u64(seed);
        let values = [3e3, 5e4, 2e5][seed as usize % 3];
        let skews = [(1.0, 1.0), (1.0, 4.0), (4.0, 4.0), (2.0, 1.0)][seed as usize % 4];
        let left = column(&mut random, 100_000, values, skews.0);
        let right = column(&mut random, 150_000, 2.0 * values, skews.1);
        let counts = counted(&right);
        let truth = left.iter().filter_map(|value| counts.get(value)).sum::<u64>() as f64;
        let (left, right) = (summarised(&left, 2), summarised(&right, 2));
        let auto = left.join_rows(&right, Method::Auto) / truth;
        assert!((0.8..1.25).contains(&auto), "seed {seed}: {auto}");
        ratios.push(left.join_rows(&right, Method::CmsUniform) / truth);
    }
    // With its bias, the product would be up to 100 times the truth.
    let mean = ratios.iter().sum::<f64>() / ratios.len() as f64;
    assert!((0.85..1.15).contains(&mean), "{ratios:?}");
}

#[test]
fn sets_combine_as_their_members_do() {
    let mut random = StdRng::seed_from_u64(3);
    let summary = of_integers(&Vec::from_iter(0..12));
    let keys = Vec::from_iter((0..12).map(integer_key));
    let sample = RowSample::of(keys.iter().map(|key| Some(&**key)));
    for _ in 0..2000 {
        let mut draw = || {
            let (low, end) = (random.random_range(0..12), random.random_range(0..13));
            let (set, members) = match random.random() {
                true => (ValueSet::point(integer_key(low)), 1_u16 << low),
                false => (between(low, end), (low..end).map(|n| 1 << n).sum()),
            };
            if random.random() { (set.others(), !members & 0xfff) } else { (set, members) }
        };
        let [a, b, c] = [draw(), draw(), draw()];
        let set = ValueSet::intersection(vec![ValueSet::union(vec![a.0, b.0]), c.0]);
        let members = (a.1 | b.1) & c.1;
        assert_eq!(
            sample.matches(&set, 0..12),
            Vec::from_iter((0..12).map(|n| members >> n & 1 == 1))
        );
        assert_eq!(summary.values_in(&set), f64::from(members.count_ones()));
        assert_eq!(summary.rows_in(&set, None), f64::from(members.count_ones()));
    }
}

#[test]
fn cut_bytes_are_refused() {
    let bytes = summarised(&Vec::from_iter(0..50_000), 1).to_bytes();
    assert!(
        (0..bytes.len()).step_by(997).all(|length| Summary::from_bytes(&bytes[..length]).is_none())
    );
}

#[test]
fn most_absent_values_are_known_to_be_absent() {
    let rows: Vec<_> = (0..300_000).map(|row| row % 30_000 * 2).collect();
    let summary = merged(Kind::Integer, rows.chunks(100_000).map(of_integers));
    let rows_of = |value| summary.rows_equal(&integer_key(value));
    assert!((0..30_000).all(|n| (rows_of(2 * n) - 10.0).abs() < 2.0));
    // Two bits each for 30,000 values fill a fifth of the filter, which so passes 4.2%.
    let passed = (0..30_000).filter(|n| rows_of(2 * n + 1) > 0.0).count();
    assert!(passed < 1500, "{passed}");
}
