//! A distinct sample is every hash of a set that lies below a threshold.
//!
//! Hashes are uniform, so the sample holds the share `threshold / 2^63` of the set. It depends on
//! the set alone, not on the order in which values came, and so samples can be merged.

use crate::HASH_END;

/// How many distinct hashes of a set lie below a threshold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sample {
    pub size: u64,
    /// [`HASH_END`] when the sample is the whole set.
    pub threshold: u64,
}

impl Sample {
    pub fn is_complete(self) -> bool {
        self.threshold == HASH_END
    }
}

/// Cuts ascending, distinct `hashes` to a sample of at most `limit`, and gives its threshold.
///
/// Only the `limit + 1` smallest hashes of the set need be there. The threshold is the smallest
/// hash dropped; `halving` rounds it down to a power of two, as Flajolet's adaptive sampling does.
pub fn cut(hashes: &mut Vec<u64>, limit: usize, halving: bool) -> u64 {
    let Some(&dropped) = hashes.get(limit) else {
        return HASH_END;
    };
    let threshold = match dropped.checked_ilog2() {
        Some(exponent) if halving => 1 << exponent,
        _ => dropped,
    };
    hashes.truncate(hashes.partition_point(|&hash| hash < threshold));
    threshold
}

/// The sample of a union of sets, each given as its ascending hashes and its threshold.
///
/// It takes the least threshold, and may be larger than any limit.
pub fn union(samples: &[(&[u64], u64)]) -> Sample {
    let threshold = samples.iter().map(|sample| sample.1).fold(HASH_END, u64::min);
    let size = count_below(samples, |sample| sample.0, threshold);
    Sample { size, threshold }
}

/// The hashes that [`union`] counts, ascending, and their threshold.
pub fn union_hashes(samples: &[(&[u64], u64)]) -> (Vec<u64>, u64) {
    let threshold = samples.iter().map(|sample| sample.1).fold(HASH_END, u64::min);
    let mut lists = merge_once(samples, |sample| sample.0, threshold);
    while lists.len() > 1 {
        lists = merge_once(&lists, Vec::as_slice, threshold);
    }
    (lists.pop().unwrap_or_default(), threshold)
}

/// How many lists one pass merges. Their heads stay in registers.
const WAYS: usize = 4;

fn count_below<T>(lists: &[T], hashes: fn(&T) -> &[u64], threshold: u64) -> u64 {
    if lists.len() <= WAYS {
        let mut count = 0;
        merge(lists, hashes, threshold, |_| count += 1);
        return count;
    }
    count_below(&merge_once(lists, hashes, threshold), Vec::as_slice, threshold)
}

/// Merges every [`WAYS`] lists into one.
fn merge_once<T>(lists: &[T], hashes: fn(&T) -> &[u64], threshold: u64) -> Vec<Vec<u64>> {
    let merge_into_one = |lists: &[T]| {
        let mut merged = Vec::with_capacity(lists.iter().map(|list| hashes(list).len()).sum());
        merge(lists, hashes, threshold, |hash| merged.push(hash));
        merged
    };
    lists.chunks(WAYS).map(merge_into_one).collect()
}

/// Emits each hash below `threshold` once, ascending. No branch depends on which list is next,
/// since for random hashes it could not be predicted.
#[inline]
fn merge<T>(lists: &[T], hashes: fn(&T) -> &[u64], threshold: u64, mut emit: impl FnMut(u64)) {
    let lists: [&[u64]; WAYS] = std::array::from_fn(|way| lists.get(way).map_or(&[][..], hashes));
    let mut positions = [0; WAYS];
    loop {
        let head = |way: usize| lists[way].get(positions[way]).copied().unwrap_or(HASH_END);
        let heads = [head(0), head(1), head(2), head(3)];
        let least = heads[0].min(heads[1]).min(heads[2].min(heads[3]));
        if least >= threshold {
            return;
        }
        emit(least);
        for (position, head) in positions.iter_mut().zip(heads) {
            *position += usize::from(head == least);
        }
    }
}
