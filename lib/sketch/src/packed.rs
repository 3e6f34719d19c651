//! Ascending hashes in fewer bytes: the first whole, and the rest as the gaps between them.
//!
//! Gaps come in blocks. A block is a byte that says how many bits each of its gaps takes, and then
//! those bits, lowest first. The more hashes a set has, the smaller its gaps: a million take 45 bits
//! each. The count is not part of the bytes.

const BLOCK_GAPS: usize = 128;
/// A gap is read as one word from the byte in which it starts, so a wider one takes the whole word.
const MAX_PACKED_BITS: u32 = 56;

/// Appends ascending `hashes` to `bytes`.
pub fn pack(hashes: &[u64], bytes: &mut Vec<u8>) {
    let Some((first, rest)) = hashes.split_first() else { return };
    bytes.extend_from_slice(&first.to_le_bytes());
    for (block, before) in rest.chunks(BLOCK_GAPS).zip(hashes.chunks(BLOCK_GAPS)) {
        let gaps = || block.iter().zip(before).map(|(hash, before)| hash.wrapping_sub(*before));
        let width = u64::BITS - gaps().fold(0, |all, gap| all | gap).leading_zeros();
        if width > MAX_PACKED_BITS {
            bytes.push(u64::BITS as u8);
            gaps().for_each(|gap| bytes.extend_from_slice(&gap.to_le_bytes()));
            continue;
        }
        bytes.push(width as u8);
        let (start, length) = (bytes.len(), (block.len() * width as usize).div_ceil(8));
        bytes.resize(start + length + size_of::<u64>(), 0);
        let (out, mut at, mut word, mut bits) = (&mut bytes[start..], 0, 0, 0);
        for gap in gaps() {
            word |= gap << bits;
            bits += width;
            out[at..at + 8].copy_from_slice(&word.to_le_bytes());
            at += bits as usize / 8;
            (word, bits) = (word >> (bits & !7), bits & 7);
        }
        bytes.truncate(start + length);
    }
}

/// What follows `count` packed hashes, unless `bytes` has fewer.
pub fn skip_packed(mut bytes: &[u8], count: usize) -> Option<&[u8]> {
    let Some(mut gaps) = count.checked_sub(1) else { return Some(bytes) };
    bytes.split_off(..size_of::<u64>())?;
    while gaps > 0 {
        next_block(&mut bytes, gaps.min(BLOCK_GAPS))?;
        gaps = gaps.saturating_sub(BLOCK_GAPS);
    }
    Some(bytes)
}

/// Fills `hashes` from the start of `bytes`. `None` if it has too few, or they don't ascend.
pub fn unpack(bytes: &[u8], hashes: &mut [u64]) -> Option<()> {
    let Some((first, rest)) = hashes.split_first_mut() else { return Some(()) };
    let (word, mut bytes) = bytes.split_first_chunk()?;
    let (mut last, mut ascends) = (u64::from_le_bytes(*word), true);
    *first = last;
    for block in rest.chunks_mut(BLOCK_GAPS) {
        let (width, bits) = next_block(&mut bytes, block.len())?;
        let mask = u64::MAX >> (64 - width);
        for (place, hash) in block.iter_mut().enumerate() {
            let bit = place * width;
            *hash = last.wrapping_add(word_at(bits, bit / 8) >> (bit % 8) & mask);
            ascends &= last < *hash;
            last = *hash;
        }
    }
    ascends.then_some(())
}

/// Takes a block of `gaps` off `bytes`. Gives their width, and the bytes from their start on.
#[inline]
fn next_block<'a>(bytes: &mut &'a [u8], gaps: usize) -> Option<(usize, &'a [u8])> {
    let width = u32::from(*bytes.split_off_first()?);
    let bits = *bytes;
    bytes.split_off(..(gaps * width as usize).div_ceil(8))?;
    matches!(width, 1..=MAX_PACKED_BITS | u64::BITS).then_some((width as usize, bits))
}

#[inline]
fn word_at(bytes: &[u8], at: usize) -> u64 {
    match bytes.get(at..at + 8).and_then(<[u8]>::first_chunk) {
        Some(word) => u64::from_le_bytes(*word),
        None => bytes[at..].iter().rev().fold(0, |word, byte| word << 8 | u64::from(*byte)),
    }
}
