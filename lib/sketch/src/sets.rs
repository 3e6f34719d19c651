//! Intersections and differences of samples.
//!
//! Below the lesser of two thresholds, both sets are known in full. So what an operation leaves
//! there is a sample of what it would leave of the whole sets.

use crate::Sample;

/// Which values of two sets to count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SetOperation {
    Both,
    OnlyFirst,
    OnlySecond,
}

impl SetOperation {
    /// Each set is given as its ascending hashes and its threshold.
    pub fn apply(self, first: (&[u64], u64), second: (&[u64], u64)) -> Sample {
        let threshold = first.1.min(second.1);
        let [first, second] = [first.0, second.0]
            .map(|hashes| &hashes[..hashes.partition_point(|&hash| hash < threshold)]);
        let both = count_shared(first, second);
        let size = match self {
            Self::Both => both,
            Self::OnlyFirst => first.len() - both,
            Self::OnlySecond => second.len() - both,
        };
        Sample { size: size as u64, threshold }
    }
}

fn count_shared(first: &[u64], second: &[u64]) -> usize {
    let (mut in_first, mut in_second, mut shared) = (0, 0, 0);
    while let (Some(a), Some(b)) = (first.get(in_first), second.get(in_second)) {
        shared += usize::from(a == b);
        in_first += usize::from(a <= b);
        in_second += usize::from(b <= a);
    }
    shared
}
