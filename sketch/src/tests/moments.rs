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
