//! A sample in the form that Apache DataSketches reads: a compact theta sketch, serial version 3.

use crate::HASH_END;

const SERIAL_VERSION: u8 = 3;
const COMPACT_FAMILY: u8 = 3;
/// Read-only, compact and ordered.
const FLAGS: u8 = 0b1_1010;
const EMPTY_FLAG: u8 = 0b100;
/// DataSketches' fingerprint of the seed 9001. It refuses to mix sketches of different seeds.
const SEED_HASH: u16 = 0x93cc;

/// The sketch of those of the ascending `hashes` that are below `threshold`.
pub fn theta_sketch(hashes: &[u64], threshold: u64) -> Vec<u8> {
    // DataSketches keeps neither the hash 0 nor the greatest, which is its theta for "complete".
    let theta = threshold.min(HASH_END - 1);
    let hashes = &hashes[..hashes.partition_point(|&hash| hash < theta)];
    let hashes = hashes.strip_prefix(&[0]).unwrap_or(hashes);

    let (preamble_words, flags) = match hashes.len() {
        _ if threshold < HASH_END => (3, FLAGS),
        0 => (1, FLAGS | EMPTY_FLAG),
        1 => (1, FLAGS),
        _ => (2, FLAGS),
    };
    let mut bytes = Vec::with_capacity(8 * (3 + hashes.len()));
    bytes.extend([preamble_words, SERIAL_VERSION, COMPACT_FAMILY, 0, 0, flags]);
    bytes.extend(SEED_HASH.to_le_bytes());
    // The count has 32 bits, and the 32 after it are unused.
    let rest_of_preamble = [hashes.len() as u64, theta];
    let words = rest_of_preamble[..usize::from(preamble_words) - 1].iter().chain(hashes);
    bytes.extend(words.flat_map(|word| word.to_le_bytes()));
    bytes
}
