use crate::{FEWEST_ACTORS, HASH_CODES, HASH_END, HeavyActors, Moments, Population};

fn of(actors: impl IntoIterator<Item = (f64, f64)>) -> Moments {
    let mut moments = Moments::default();
    actors.into_iter().for_each(|(count, sum)| moments.add(count, sum));
    moments
}

fn a_sixteenth() -> Population {
    Population::new(HASH_CODES / 16)
}

#[test]
fn merging_equals_adding_and_words_lose_nothing() {
    let actor = |n: i32| (f64::from(n % 17), f64::from(n * n % 101 - 40));
    let mut merged = of((0..30).map(actor));
    merged += Moments::from_words(of((30..90).map(actor)).to_words());
    assert_eq!(merged, of((0..90).map(actor)));
    // Six of them have no values.
    assert_eq!(merged.actors(), 84);
}

#[test]
fn many_equal_totals_give_the_binomial_interval() {
    let (below, above) = of(vec![(1.0, 7.0); 1_000_000]).total_interval(&a_sixteenth()).unwrap();
    let binomial = 7.0 * 1.96 * (1e6_f64 * 15.0 / 16.0).sqrt() * 16.0;
    assert!((below / binomial - 1.0).abs() < 0.005 && (above / binomial - 1.0).abs() < 0.005);
    assert!(below < above);
}

#[test]
fn few_actors_and_totals_that_are_not_finite_give_no_interval() {
    let enough = vec![(1.0, 1.0); FEWEST_ACTORS as usize];
    assert!(of(enough.clone()).total_interval(&a_sixteenth()).is_some());
    let with = |sum| [&enough[..], &[(1.0, sum)]].concat();
    for actors in [enough[1..].to_vec(), with(f64::NAN), with(f64::INFINITY), with(1e200)] {
        assert_eq!(of(actors.clone()).total_interval(&a_sixteenth()), None);
        assert_eq!(of(actors).mean_interval(&a_sixteenth()), None);
    }
}

#[test]
fn a_mean_of_large_and_alike_values_keeps_its_interval() {
    let reach = |base: f64| {
        let actors = (0..400).map(|n| (1.0, base + f64::from(n % 2) * 2.0));
        of(actors).mean_interval(&a_sixteenth()).unwrap().1
    };
    let standard = 1.96 * (15.0_f64 / 16.0 / 400.0).sqrt();
    assert!((reach(0.0) / standard - 1.0).abs() < 0.001);
    for base in [1e5, 1e9, 1.7e15] {
        assert!((0.99 * standard..standard * 2.0 + base * 1e-7).contains(&reach(base)), "{base}");
    }
}

#[test]
fn an_unread_actor_with_half_the_rows_stretches_the_interval_over_them() {
    // 32,000 actors of one row, a sixteenth of them read, and one of 32,000 rows.
    let population =
        |hash| a_sixteenth().knowing(&HeavyActors::new(64_000, &[(hash, 32_000)], 32e3 * 32_001.0));
    for value in [1.0, 7.0, -7.0] {
        let moments = of(vec![(1.0, value); 2000]);
        let toward_the_truth = |population: &Population| {
            let (below, above) = moments.total_interval(population).unwrap();
            (if value < 0.0 { below } else { above }) / value.abs()
        };
        assert!(toward_the_truth(&a_sixteenth()) < 2000.0);
        assert!((32_000.0..34_000.0).contains(&toward_the_truth(&population(HASH_END - 1))));
    }
    // Once it is read, it is the estimate of 544,000 that is far too high.
    let read = of(vec![(1.0, 1.0); 2000].into_iter().chain([(32e3, 32e3)]));
    assert!(read.total_interval(&population(0)).unwrap().0 >= 480_000.0);
}

#[test]
fn only_actors_that_move_the_result_count_toward_an_interval() {
    let with = |common: f64, others: u64| {
        let alike = (1..2000).map(|n| f64::from(n % 7 + 1));
        let alike = alike.map(|rows| (rows, (0..rows as u32).map(|_| common).sum()));
        of(alike.chain((0..others).map(|n| (1.0, 50.0 + n as f64))))
    };
    for others in [0, 1, FEWEST_ACTORS - 1, FEWEST_ACTORS] {
        let is_enough = others == FEWEST_ACTORS;
        assert_eq!(with(0.0, others).total_interval(&a_sixteenth()).is_some(), is_enough);
        for common in [0.0, 7.0, 0.1, -0.3, 1000.0] {
            let reach = with(common, others).mean_interval(&a_sixteenth());
            assert_eq!(reach.is_some(), is_enough, "{others} off {common}");
        }
    }
}

#[test]
fn a_mean_has_no_interval_while_a_robot_is_unread() {
    let moments = of((0..2000).map(|n| (1.0, f64::from(100 + n % 10))));
    for (robot, has_interval) in [(8000, false), (400, false), (100, true)] {
        let squares = 32e3 + (robot * robot) as f64;
        let heavy = HeavyActors::new(32_000 + robot, &[(HASH_END - 1, robot)], squares);
        assert_eq!(moments.mean_interval(&a_sixteenth().knowing(&heavy)).is_some(), has_interval);
    }
}

#[test]
fn a_mean_that_a_robot_was_read_into_reaches_back_to_the_truth() {
    for robot in [1000.0, 8000.0, 32_000.0] {
        let read = of((0..2000).map(|n| (1.0, f64::from(n % 11))).chain([(robot, 100.0 * robot)]));
        let mean = |people: f64| (5.0 * people + 100.0 * robot) / (people + robot);
        let below = read.mean_interval(&a_sixteenth()).unwrap().0;
        assert!(mean(2000.0) - below <= mean(32_000.0), "{robot}: {below}");
    }
}
