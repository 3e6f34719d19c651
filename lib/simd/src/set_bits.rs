//! Turns a bitmap into the places of its bits that are set. Every filter ends in this.

/// How far past `enough` items [`write_set_bits`] may write.
pub const OVERRUN: usize = 80;
/// Words are looked at in groups, so that empty stretches pass quickly.
const GROUP_WORDS: usize = 8;
/// A group with at most so many bits set has them taken one at a time.
const SPARSE_GROUP_BITS: u32 = 48;

/// Writes `first` plus the place of each bit that is set, a whole word at a time, until there are
/// `enough`. Says how many words it took, and how many places it wrote.
pub fn write_set_bits(words: &[u64], first: u32, out: &mut [u32], enough: usize) -> (usize, usize) {
    #[cfg(target_arch = "x86_64")]
    if super::has_wide_vectors()
        && is_x86_feature_detected!("avx512vbmi2")
        && is_x86_feature_detected!("avx512bw")
    {
        // SAFETY: the CPU has these instructions.
        #[allow(unsafe_code)]
        return unsafe { by_compressing(words, first, out, enough) };
    }
    crate::vectorised!(portably(words, first, out, enough))
}

#[inline(always)]
fn portably(words: &[u64], first: u32, out: &mut [u32], enough: usize) -> (usize, usize) {
    each_word(
        words,
        first,
        out,
        enough,
        #[inline(always)]
        |bits, first, out, group_bits| {
            if group_bits <= SPARSE_GROUP_BITS {
                by_fours(bits, first, out)
            } else {
                by_bytes(bits, first, out)
            }
        },
    )
}

/// `write` gets a word, the place of its first bit, where to write, and how many bits its group has.
#[inline(always)]
fn each_word(
    words: &[u64],
    first: u32,
    out: &mut [u32],
    enough: usize,
    write: impl Fn(u64, u32, &mut [u32; OVERRUN], u32),
) -> (usize, usize) {
    let (mut taken, mut count) = (0, 0);
    for group in words.chunks(GROUP_WORDS) {
        if group.iter().fold(0, |any, word| any | word) == 0 {
            taken += group.len();
            continue;
        }
        let group_bits = group.iter().map(|word| word.count_ones()).sum();
        for bits in group {
            let Some(room) = out[count..].first_chunk_mut().filter(|_| count < enough) else {
                return (taken, count);
            };
            write(*bits, first + 64 * taken as u32, room, group_bits);
            (taken, count) = (taken + 1, count + bits.count_ones() as usize);
        }
    }
    (taken, count)
}

/// Four are written whether they are there or not, which spares branches.
#[inline(always)]
fn by_fours(mut bits: u64, first: u32, out: &mut [u32; OVERRUN]) {
    for four in out.as_chunks_mut::<4>().0 {
        for place in four {
            *place = first + bits.trailing_zeros();
            bits &= bits.wrapping_sub(1);
        }
        if bits == 0 {
            break;
        }
    }
}

/// For each byte, the places of its bits that are set.
static SET_BITS: [[u32; 8]; 256] = {
    let (mut table, mut byte) = ([[0; 8]; 256], 0);
    while byte < 256 {
        let (mut rest, mut count) = (byte as u8, 0);
        while rest != 0 {
            table[byte][count] = rest.trailing_zeros();
            (rest, count) = (rest & (rest - 1), count + 1);
        }
        byte += 1;
    }
    table
};

#[inline(always)]
fn by_bytes(bits: u64, first: u32, out: &mut [u32; OVERRUN]) {
    let mut count = 0;
    for (part, byte) in (0..).zip(bits.to_le_bytes()) {
        let places = SET_BITS[usize::from(byte)].map(|place| first + 8 * part + place);
        out[count..count + 8].copy_from_slice(&places);
        count += byte.count_ones() as usize;
    }
}

/// One instruction gathers a word's places as bytes, which are then widened 16 at a time.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx512bw,avx512vbmi2,popcnt")]
#[allow(unsafe_code)]
fn by_compressing(words: &[u64], first: u32, out: &mut [u32], enough: usize) -> (usize, usize) {
    use std::arch::x86_64::*;
    let every_place: [u8; 64] = std::array::from_fn(|place| place as u8);
    // SAFETY: it reads the 64 bytes of the array.
    let every_place = unsafe { _mm512_loadu_si512(every_place.as_ptr().cast()) };
    each_word(words, first, out, enough, |bits, first, out, _| {
        let (mut places, first) =
            (_mm512_maskz_compress_epi8(bits, every_place), _mm512_set1_epi32(first as i32));
        for (part, sixteen) in (1..=4).zip(out.as_chunks_mut::<16>().0) {
            let wide =
                _mm512_add_epi32(_mm512_cvtepu8_epi32(_mm512_castsi512_si128(places)), first);
            // SAFETY: it writes the 64 bytes of the array.
            unsafe { _mm512_storeu_si512(sixteen.as_mut_ptr().cast(), wide) };
            if bits.count_ones() <= 16 * part {
                break;
            }
            places = _mm512_alignr_epi32::<4>(places, places);
        }
    })
}

#[cfg(test)]
mod tests {
    use quadrat_sketch::Hashed;

    use super::*;

    #[test]
    fn every_kernel_gives_the_set_bits_at_any_density_and_stops_with_enough() {
        for per_thousand in [0, 1, 20, 90, 300, 700, 1000] {
            let is_set = |bit: &u32| Hashed::integer((*bit).into()).hash % 1000 < per_thousand;
            let word = |at: u32| {
                (0..64).fold(0, |word, bit| word | u64::from(is_set(&(64 * at + bit))) << bit)
            };
            let words = Vec::from_iter((0..99).map(word));
            for (kernel, enough) in
                [write_set_bits, portably].into_iter().flat_map(|it| [(it, 100), (it, 9999)])
            {
                let mut out = vec![0; enough + OVERRUN];
                let (taken, count) = kernel(&words, 5, &mut out, enough);
                let expected = (0..64 * taken as u32).filter(is_set).map(|bit| 5 + bit);
                assert_eq!(out[..count], Vec::from_iter(expected));
                assert!(count < enough + 64 && (taken == words.len() || count >= enough));
            }
        }
    }
}
