use datasketches::hash::value::raw_bytes;
use datasketches::theta::ThetaSketchBuilder;

use crate::{Hashed, SLOTS, shard_of, slots_of};

fn hash_by_datasketches(value: impl std::hash::Hash) -> u64 {
    let mut sketch = ThetaSketchBuilder::default().build().unwrap();
    sketch.update(value);
    sketch.iter().next().unwrap().hash()
}

#[test]
fn fixed_vectors() {
    assert_eq!(Hashed::integer(42).hash, 5_206_189_584_322_944_525);
    assert_eq!(Hashed::bytes(b"abc").hash, 7_326_100_087_833_347_728);
    assert_eq!(Hashed::float(2.5).hash, 2_054_686_958_568_101_029);
    assert_eq!(Hashed::integer(42).code(), 36_992);
}

#[test]
fn text_and_integers_hash_as_in_datasketches() {
    for value in [0, 1, -1, 42, i64::MIN, i64::MAX] {
        assert_eq!(Hashed::integer(value).hash, hash_by_datasketches(value));
    }
    // Every length of tail, and several whole blocks.
    for length in 1..70 {
        let text: String = "añb€c".chars().cycle().take(length).collect();
        let expected = hash_by_datasketches(raw_bytes::from_str(&text));
        assert_eq!(Hashed::bytes(text.as_bytes()).hash, expected, "{text}");
    }
}

#[test]
fn an_integer_has_the_hash_and_the_slot_of_its_bytes() {
    let scattered = (0..10_000_i64).map(|step| step.wrapping_mul(0x5851_f42d_4c95_7f2d));
    for value in scattered.chain(-1000..1000).chain([i64::MIN, i64::MAX]) {
        assert_eq!(Hashed::integer(value), Hashed::bytes(&value.to_le_bytes()), "{value}");
    }
}

#[test]
fn equal_numbers_have_one_hash() {
    assert_eq!(Hashed::float(42.0), Hashed::integer(42));
    assert_eq!(Hashed::float(-0.0), Hashed::integer(0));
    assert_eq!(Hashed::float(i64::MIN as f64), Hashed::integer(i64::MIN));
    for nan in [f64::NAN, -f64::NAN, f64::from_bits(0x7ff0_0000_0000_0001)] {
        assert_eq!(Hashed::float(nan), Hashed::integer(0x7ff8_0000_0000_0000));
    }
}

#[test]
fn a_float_that_is_no_integer_hashes_as_its_bytes() {
    for value in [2_f64.powi(63), 1e300, f64::INFINITY, f64::NEG_INFINITY, 0.25] {
        assert_eq!(Hashed::float(value), Hashed::bytes(&value.to_le_bytes()));
    }
}

#[test]
fn every_slot_has_one_shard() {
    for shards in [1, 2, 3, 7, 16, 1000, SLOTS] {
        let mut next = 0;
        for shard in 0..shards {
            let slots = slots_of(shard, shards);
            assert!(slots.start == next && !slots.is_empty());
            next = slots.end;
            assert!(slots.into_iter().all(|slot| shard_of(slot as u16, shards) == shard));
        }
        assert_eq!(next, SLOTS);
    }
}
