//! Lists of hashes: sorting and packing.

use crate::{Hashed, pack, skip_packed, sort_by_hash, unpack};

/// So many hashes of so many distinct values, below `1 << bits`.
fn hashes(count: i64, distinct: i64, bits: u32) -> Vec<u64> {
    (0..count).map(|number| Hashed::integer(number % distinct).hash >> (63 - bits)).collect()
}

#[test]
fn sorting_by_hash_equals_a_stable_sort_however_the_hashes_are_spread() {
    for count in [0, 1, 48, 49, 1000, 40_000, 300_000] {
        for (distinct, bits) in [(i64::MAX, 63), (i64::MAX, 9), (1, 63), (3, 63), (5000, 63)] {
            let mut items: Vec<_> = hashes(count, distinct, bits).into_iter().zip(0..).collect();
            // One far from the rest puts them all in one pile.
            items.extend((bits < 63).then_some((u64::MAX, -1)));
            let (mut expected, mut spare) = (items.clone(), items.clone());
            expected.sort_by_key(|(hash, _)| *hash);
            sort_by_hash(&mut items, &mut spare, |(hash, _)| *hash);
            assert!(items == expected, "{count} of {distinct} in {bits} bits");
        }
    }
}

#[test]
fn packed_hashes_come_back_at_every_width_and_cut_ones_are_refused() {
    for (count, bits) in
        [0, 1, 2, 129, 130, 700].into_iter().flat_map(|n| (1..64).map(move |b| (n, b)))
    {
        let mut all = hashes(count, i64::MAX, bits);
        all.sort_unstable();
        all.dedup();
        let (mut bytes, mut read) = (Vec::new(), vec![0; all.len()]);
        pack(&all, &mut bytes);
        assert_eq!((unpack(&bytes, &mut read), &read), (Some(()), &all));
        if let Some((_, cut)) = bytes.split_last() {
            assert_eq!((skip_packed(cut, all.len()), unpack(cut, &mut read)), (None, None));
        }
        bytes.extend([0xff; 9]);
        assert_eq!((unpack(&bytes, &mut read), &read), (Some(()), &all));
        assert_eq!(skip_packed(&bytes, all.len()), Some(&[0xff; 9][..]));
    }
}

#[test]
fn a_million_hashes_take_under_six_bytes_each_and_repeats_are_refused() {
    let (mut all, mut bytes) = (hashes(1_000_000, i64::MAX, 63), Vec::new());
    all.sort_unstable();
    pack(&all, &mut bytes);
    assert!(bytes.len() < 6 * all.len());
    for wrong in [[1, 5, 5], [1, 5, 4]] {
        bytes.clear();
        pack(&wrong, &mut bytes);
        assert_eq!(unpack(&bytes, &mut [0; 3]), None);
    }
}
