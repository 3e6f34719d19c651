//! Vector instructions, chosen when the program runs.

use std::sync::LazyLock;

use multiversion::multiversion;

/// `QUADRAT_SIMD=off` keeps to the instructions that every CPU of the build's kind has.
static WIDE_VECTORS: LazyLock<bool> =
    LazyLock::new(|| std::env::var_os("QUADRAT_SIMD").is_none_or(|value| value != "off"));

/// Runs a loop with the widest instructions that help, if the CPU has them. Only what is inlined
/// into the loop gets them.
macro_rules! vectorised {
    ($kernel:expr) => {
        $crate::simd::dispatch(
            #[inline(always)]
            || $kernel,
        )
    };
}
pub(crate) use vectorised;

#[inline(always)]
pub fn dispatch<T>(kernel: impl FnOnce() -> T) -> T {
    if *WIDE_VECTORS { widely(kernel) } else { kernel() }
}

#[multiversion(targets("x86_64+avx2+bmi1+bmi2+lzcnt+popcnt"))]
fn widely<T, Kernel: FnOnce() -> T>(kernel: Kernel) -> T {
    kernel()
}

/// The top bit of each byte, the first lowest.
#[inline(always)]
pub fn bits_of(flags: &[u8; 64]) -> u64 {
    let mut bits = 0;
    for (part, flags) in flags.as_chunks().0.iter().enumerate() {
        bits |= u64::from(top_bits(*flags)) << (16 * part);
    }
    bits
}

#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn top_bits(bytes: [u8; 16]) -> u16 {
    // SAFETY: every x86-64 CPU has SSE2. The compiler doesn't find this instruction by itself.
    #[allow(unsafe_code)]
    unsafe {
        std::arch::x86_64::_mm_movemask_epi8(bytemuck::cast(bytes)) as u16
    }
}

#[cfg(not(target_arch = "x86_64"))]
#[inline(always)]
fn top_bits(bytes: [u8; 16]) -> u16 {
    // The multiplication moves the top bits of eight bytes into the top byte.
    let of_eight =
        |word: u64| (word & 0x8080_8080_8080_8080).wrapping_mul(0x0002_0408_1020_4081) >> 56;
    let both = u128::from_le_bytes(bytes);
    (of_eight(both as u64) | of_eight((both >> 64) as u64) << 8) as u16
}

/// For each byte, the places of its bits that are set.
static SET_BITS: [[u8; 8]; 256] = {
    let (mut table, mut byte) = ([[0; 8]; 256], 0);
    while byte < 256 {
        let (mut rest, mut count) = (byte as u8, 0);
        while rest != 0 {
            table[byte][count] = rest.trailing_zeros() as u8;
            (rest, count) = (rest & (rest - 1), count + 1);
        }
        byte += 1;
    }
    table
};

/// How far past its last item [`write_set_bits`] may write.
pub const OVERRUN: usize = 72;

/// Writes `first` plus the place of each bit that is set, and says how many there are.
#[inline(always)]
pub fn write_set_bits(bits: u64, first: u32, out: &mut [u32]) -> usize {
    if bits == 0 {
        return 0;
    }
    let (out, mut count) = (&mut out[..OVERRUN], 0);
    for (part, byte) in (0..).zip(bits.to_le_bytes()) {
        let places = &SET_BITS[usize::from(byte)];
        for (item, place) in out[count..count + 8].iter_mut().zip(places) {
            *item = first + 8 * part + u32::from(*place);
        }
        count += byte.count_ones() as usize;
    }
    count
}
