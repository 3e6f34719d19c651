//! Measures the intervals of population samples. Each trial gives the actors fresh ids.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::trials::{TRIALS, Trials, fresh_ids};
use crate::{Estimate, HASH_CODES, Hashed, HeavyActors, Moments, Population, Sample, shard_of};

const ACTORS: usize = 200_000;
const SHARDS: usize = 4;
/// The rest of the trials reuse a table's totals.
const TABLES: u64 = 10;

/// All rows; a fifth of each actor's; all those of one actor in eight; those of mostly busy actors.
const GROUPS: [&str; 4] = ["all", "day", "country", "busy"];

/// An actor's count and sum in each group.
type Actor = [(f64, f64); GROUPS.len()];

/// As in the benchmark: ten rows an actor, each drawn by the square of a uniform number.
fn skewed_rows(rng: &mut StdRng) -> Vec<u64> {
    let mut rows = vec![0; ACTORS];
    for _ in 0..10 * ACTORS {
        rows[(ACTORS as f64 * rng.random::<f64>().powi(2)) as usize] += 1;
    }
    rows
}

fn pareto(rng: &mut StdRng, shape: f64) -> f64 {
    (1.0 - rng.random::<f64>()).powf(-1.0 / shape)
}

fn pareto_rows(shape: f64) -> impl Fn(&mut StdRng) -> Vec<u64> {
    move |rng| (0..ACTORS).map(|_| pareto(rng, shape) as u64).collect()
}

/// Busiest first.
fn actors(rng: &mut StdRng, mut rows: Vec<u64>) -> Vec<Actor> {
    rows.retain(|&rows| rows > 0);
    rows.sort_unstable_by_key(|&rows| Reverse(rows));
    let mean = rows.iter().sum::<u64>() as f64 / rows.len() as f64;
    let actor = |rows: u64| {
        let in_country = rng.random_ratio(1, 8);
        let is_busy = rng.random::<f64>() < rows as f64 / (10.0 * mean);
        let mut actor = Actor::default();
        for _ in 0..rows {
            let amount = rng.random_range(0.0..100.0);
            let groups = [true, rng.random_ratio(1, 5), in_country, is_busy];
            for (totals, _) in actor.iter_mut().zip(groups).filter(|(_, holds)| *holds) {
                *totals = (totals.0 + 1.0, totals.1 + amount);
            }
        }
        actor
    };
    rows.into_iter().map(actor).collect()
}

fn hash_codes(sample: f64) -> u32 {
    (sample * f64::from(HASH_CODES)).round() as u32
}

/// The trials of every question, by its name.
fn measure(rows: impl Fn(&mut StdRng) -> Vec<u64>, samples: &[f64]) -> BTreeMap<String, Trials> {
    let mut all = BTreeMap::<String, Trials>::new();
    for table in 0..TABLES {
        let mut rng = StdRng::seed_from_u64(table);
        let rows = rows(&mut rng);
        let (table_rows, squares) = (rows.iter().sum(), rows.iter().map(|n| (n * n) as f64).sum());
        let actors = actors(&mut rng, rows);
        let add = |sum: (f64, f64), more: (f64, f64)| (sum.0 + more.0, sum.1 + more.1);
        let truths: Actor = std::array::from_fn(|group| {
            actors.iter().map(|actor| actor[group]).fold((0.0, 0.0), add)
        });

        for trial in (table..TRIALS).step_by(TABLES as usize) {
            let ids: Vec<Hashed> =
                (fresh_ids(trial)..).take(actors.len()).map(Hashed::integer).collect();
            let heaviest = ids.iter().zip(&actors).take(HeavyActors::LISTED);
            let heaviest: Vec<_> =
                heaviest.map(|(id, actor)| (id.hash, actor[0].0 as u64)).collect();
            for &sample in samples {
                let codes = hash_codes(sample);
                let read = ids.iter().zip(&actors).filter(|(id, _)| u32::from(id.code()) < codes);
                let read: Vec<_> = read.collect();
                let blind = Population::new(codes);
                let informed =
                    blind.clone().knowing(&HeavyActors::new(table_rows, &heaviest, squares));
                let mut record = |name: String, truth, estimate, reach: Option<_>| {
                    let trials = all.entry(format!("{sample} | {name}")).or_default();
                    match reach {
                        None if name.starts_with("mean") => trials.unknown += 1,
                        _ => trials.add(truth, estimate, reach.unwrap()),
                    }
                };
                for (group, name) in GROUPS.into_iter().enumerate() {
                    let (mut counts, mut sums, mut seen) =
                        (Moments::default(), Moments::default(), (0.0, 0.0));
                    for (count, sum) in read.iter().map(|(_, actor)| actor[group]) {
                        counts.add(count, count);
                        sums.add(count, sum);
                        seen = add(seen, (count, sum));
                    }
                    let (truth, share) = (truths[group], blind.share());
                    for (population, mark) in [(&informed, ""), (&blind, ", no statistics")] {
                        record(
                            format!("count, {name}{mark}"),
                            truth.0,
                            seen.0 / share,
                            counts.total_interval(population),
                        );
                        record(
                            format!("sum, {name}{mark}"),
                            truth.1,
                            seen.1 / share,
                            sums.total_interval(population),
                        );
                    }
                    record(
                        format!("mean, {name}"),
                        truth.1 / truth.0,
                        seen.1 / seen.0,
                        sums.mean_interval(&informed),
                    );
                }
                let mut shards = [Sample { size: 0, threshold: u64::from(codes) << 47 }; SHARDS];
                read.iter().for_each(|(id, _)| {
                    shards[shard_of(id.slot, SHARDS as u32) as usize].size += 1
                });
                let uniques = all.entry(format!("{sample} | unique actors")).or_default();
                uniques.add_count(actors.len() as u64, Estimate::of_parts(shards));
            }
        }
    }
    all
}

fn check(all: &BTreeMap<String, Trials>, least: impl Fn(&str) -> f64) {
    let failures = all.iter().filter(|(name, trials)| !trials.report(name, least(name)));
    assert_eq!(failures.count(), 0);
}

#[test]
fn intervals_hold_on_totals_skewed_like_the_benchmarks() {
    let all = measure(skewed_rows, &[0.01, 0.1]);
    check(&all, |_| 0.92);
    assert!(all.values().all(|trials| trials.unknown == 0));
}

#[test]
fn a_count_scaled_from_a_thousandth_of_the_codes_is_unbiased() {
    let rows = skewed_rows(&mut StdRng::seed_from_u64(0));
    let (population, mut trials) = (Population::new(hash_codes(0.001)), Trials::default());
    for trial in 0..TRIALS {
        let is_read = |id: i64| u32::from(Hashed::integer(id).code()) < population.hash_codes();
        let read: u64 =
            (fresh_ids(trial)..).zip(&rows).filter(|(id, _)| is_read(*id)).map(|it| it.1).sum();
        trials.add(10.0 * ACTORS as f64, read as f64 / population.share(), (0.0, 0.0));
    }
    let (bias, standard_error) = trials.bias();
    println!("bias {:+.2}%, standard error {:.2}%", 100.0 * bias, 100.0 * standard_error);
    assert!(bias.abs() < 3.0 * standard_error);
}

#[test]
fn intervals_hold_on_pareto_totals() {
    check(&measure(pareto_rows(1.5), &[0.01]), |_| 0.90);
}

/// Statistics don't say which group a heavy actor is in, so they can't save every interval.
#[test]
fn statistics_save_the_intervals_of_whole_tables_and_days_on_a_heavier_tail() {
    let is_saved = |name: &str| name.ends_with(", all") || name.ends_with(", day");
    check(&measure(pareto_rows(1.2), &[0.01]), |name| if is_saved(name) { 0.92 } else { 0.80 });
}

/// One row an actor, so the statistics of rows show nothing.
#[test]
fn intervals_of_sums_hold_on_pareto_amounts() {
    let (mut rng, mut trials) = (StdRng::seed_from_u64(0), [Trials::default(), Trials::default()]);
    let amounts: Vec<f64> = (0..ACTORS).map(|_| pareto(&mut rng, 1.5)).collect();
    let (truth, codes) = (amounts.iter().sum::<f64>(), hash_codes(0.01));
    for trial in 0..TRIALS {
        let id = |actor: usize| Hashed::integer(fresh_ids(trial) + actor as i64);
        let listed: Vec<_> = (0..HeavyActors::LISTED).map(|actor| (id(actor).hash, 1)).collect();
        let population = Population::new(codes).knowing(&HeavyActors::new(
            ACTORS as u64,
            &listed,
            ACTORS as f64,
        ));
        let read = (0..ACTORS).filter(|&actor| u32::from(id(actor).code()) < codes);
        let read: Vec<f64> = read.map(|actor| amounts[actor]).collect();
        for (sign, trials) in [1.0, -1.0].into_iter().zip(&mut trials) {
            let mut moments = Moments::default();
            read.iter().for_each(|amount| moments.add(1.0, sign * amount));
            let estimate = sign * read.iter().sum::<f64>() / population.share();
            trials.add(sign * truth, estimate, moments.total_interval(&population).unwrap());
        }
    }
    assert!(trials[0].report("0.01 | Pareto amounts", 0.90));
    assert!(trials[1].report("0.01 | negative Pareto amounts", 0.90));
}

/// Half the rows have no actor, and each date has its own amount for them.
#[test]
fn intervals_hold_for_days_and_months_whose_rows_without_an_actor_come_in_lumps() {
    const DAILY: u64 = 500;
    const DAYS: i64 = 360;
    for (days_in_group, sample) in [(1, 0.1), (1, 0.5), (1, 0.9), (30, 0.01), (30, 0.1), (30, 0.5)]
    {
        let (codes, mut held) = (hash_codes(sample), [0, 0]);
        for trial in 0..TRIALS {
            let id = |number: i64| Hashed::integer(fresh_ids(trial) + number);
            let is_read = |number: &i64| u32::from(id(*number).code()) < codes;
            let lumps: Vec<_> = (0..DAYS).map(|day| (id(day).hash, DAILY)).collect();
            let (rows, daily) = (DAYS as u64 * DAILY, DAILY as f64);
            let squares = rows as f64 * daily;
            let heavy = HeavyActors::new(2 * rows, &lumps, squares + rows as f64);
            let population =
                Population::new(codes).knowing(&heavy.with_lumps(rows, &lumps, squares));

            let actors = (DAYS..).take(days_in_group * DAILY as usize).filter(is_read);
            let actors = actors.map(|actor| (1.0, (actor % 10) as f64));
            let lumps = (0..days_in_group as i64).filter(is_read).map(|_| (daily, 100.0 * daily));
            let (mut counts, mut sums, mut seen) =
                (Moments::default(), Moments::default(), (0.0, 0.0));
            for (count, sum) in actors.chain(lumps) {
                counts.add(count, count);
                sums.add(count, sum);
                seen = (seen.0 + count, seen.1 + sum);
            }
            let holds = |truth: f64, estimate: f64, (below, above): (f64, f64)| {
                (estimate - below..=estimate + above).contains(&truth)
            };
            let (truth, estimate) =
                (2.0 * daily * days_in_group as f64, seen.0 / population.share());
            let count = counts.total_interval(&population);
            held[0] += u64::from(count.is_some_and(|reach| holds(truth, estimate, reach)));
            let mean = sums.mean_interval(&population);
            held[1] += u64::from(mean.is_none_or(|reach| holds(52.25, seen.1 / seen.0, reach)));
        }
        println!("| lumps | {days_in_group} days at {sample} | count and mean held in {held:?} |");
        assert!(held.iter().all(|held| 100 * held >= 92 * TRIALS));
    }
}

#[test]
fn intervals_of_rare_events_hold_or_are_not_given() {
    let population = Population::new(hash_codes(0.01));
    for events in [100, 1000, 4000, 10_000] {
        let (mut given, mut held) = (0, 0);
        for trial in 0..TRIALS {
            let is_read =
                |id: &i64| u32::from(Hashed::integer(*id).code()) < population.hash_codes();
            let read = (fresh_ids(trial)..).take(events).filter(is_read).count();
            let mut moments = Moments::default();
            (0..2000).for_each(|actor| moments.add(1.0, f64::from(actor < read)));
            if let Some((below, above)) = moments.total_interval(&population) {
                let error = events as f64 - read as f64 / population.share();
                (given, held) = (given + 1, held + u64::from((-below..=above).contains(&error)));
            }
        }
        println!("| {events} rare events | {given} intervals | {held} held |");
        assert!(100 * held >= 92 * given && (events < 4000 || given > 900));
    }
}
