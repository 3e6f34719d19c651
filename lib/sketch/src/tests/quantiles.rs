use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::Quantiles;

fn of(values: &[f64]) -> Quantiles {
    let mut sketch = Quantiles::default();
    values.iter().for_each(|&value| sketch.add(value));
    sketch
}

/// Of any sign and size, subnormal ones included; or crowded into a few bins.
fn values(rng: &mut StdRng) -> Vec<f64> {
    let (kind, count) = (rng.random_range(0..4), rng.random_range(1..400));
    let value = |_| match kind {
        0 => f64::from_bits(rng.random()),
        1 => f64::from_bits(rng.random::<u64>() >> rng.random_range(10..64)),
        2 => f64::from(rng.random_range(-300..300)),
        _ => rng.random_range(0.9..1.1),
    };
    (0..count).map(value).filter(|value| !value.is_nan()).chain([1.0]).collect()
}

#[test]
fn a_quantile_is_within_a_hundredth_of_percentile_disc_and_between_its_bounds() {
    let mut rng = StdRng::seed_from_u64(0);
    for _ in 0..2000 {
        let mut values = values(&mut rng);
        let sketch = of(&values);
        values.sort_by(f64::total_cmp);
        for percent in [0, 1, 7, 25, 28, 50, 55, 95, 99, 100] {
            // PostgreSQL rounds this product up too, although 0.07 * 100 is a hair over 7.
            let share = f64::from(percent) / 100.0;
            let reached = |rank: &usize| *rank as f64 >= share * values.len() as f64;
            let truth = values[(1..).find(reached).unwrap() - 1];
            let (value, low, high) = sketch.quantile(share).unwrap();
            assert!(low <= truth && truth <= high && low <= value && value <= high);
            assert!(
                (value - truth).abs() / truth.abs() <= 0.01 || value == truth,
                "{value} for {truth}"
            );
        }
    }
}

#[test]
fn merging_in_any_order_equals_sketching_the_whole() {
    let mut rng = StdRng::seed_from_u64(1);
    for _ in 0..200 {
        let parts = [values(&mut rng), values(&mut rng), values(&mut rng)];
        let mut merged = Quantiles::default();
        for part in parts.iter().rev() {
            merged.merge(&Quantiles::from_bytes(&of(part).to_bytes()).unwrap());
        }
        assert_eq!(merged.to_bytes(), of(&parts.concat()).to_bytes());
    }
}

#[test]
fn infinities_zeros_and_nan_keep_their_places() {
    let sketch = of(&[-f64::NAN, f64::INFINITY, -0.0, f64::MAX, f64::NEG_INFINITY]);
    let at = |share| sketch.quantile(share).unwrap().0;
    assert_eq!([0.2, 0.4, 0.5, 0.8].map(at), [f64::NEG_INFINITY, 0.0, f64::MAX, f64::INFINITY]);
    assert!(at(0.4).is_sign_positive() && at(1.0).is_nan());
    assert_eq!(Quantiles::from_bytes(&sketch.to_bytes()).unwrap().count(), 5);
    assert_eq!(Quantiles::default().quantile(0.5), None);
}

#[test]
fn bytes_that_are_no_sketch_are_refused() {
    let bin = |count: u64, least: f64, greatest: f64| {
        [count.to_le_bytes(), least.to_le_bytes(), greatest.to_le_bytes()].concat()
    };
    assert!(Quantiles::from_bytes(&bin(2, 1.0, 1.001)).is_some());
    for bytes in [bin(0, 1.0, 1.0), bin(2, 1.001, 1.0), bin(2, 1.0, 2.0), vec![0; 23]] {
        assert!(Quantiles::from_bytes(&bytes).is_none());
    }
}
