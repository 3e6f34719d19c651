//! Vector instructions, chosen when the program runs.
//!
//! Internal to Quadrat: not published, and its API may change in any release.

mod set_bits;

use std::sync::LazyLock;

pub use self::set_bits::{OVERRUN, write_set_bits};

/// `QUADRAT_SIMD=off` keeps to the instructions that every CPU of the build's kind has.
static WIDE_VECTORS: LazyLock<bool> =
    LazyLock::new(|| std::env::var_os("QUADRAT_SIMD").is_none_or(|value| value != "off"));

#[inline]
fn has_wide_vectors() -> bool {
    *WIDE_VECTORS
}

/// Runs a loop with the widest instructions that help, if the CPU has them. Only what is inlined
/// into the loop gets them. The crate that uses this must depend on `multiversion`.
#[macro_export]
macro_rules! vectorised {
    ($kernel:expr) => {{
        // It is declared here so that a profile names it after its caller.
        #[multiversion::multiversion(targets("x86_64+avx2+bmi1+bmi2+lzcnt+popcnt"))]
        fn widely<Output, Kernel: FnOnce() -> Output>(kernel: Kernel) -> Output {
            kernel()
        }
        $crate::dispatch(
            widely,
            #[inline(always)]
            || $kernel,
        )
    }};
}

#[inline(always)]
pub fn dispatch<T, Kernel: FnOnce() -> T>(widely: impl FnOnce(Kernel) -> T, kernel: Kernel) -> T {
    if has_wide_vectors() { widely(kernel) } else { kernel() }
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

/// Calls `visit` with each pair of items in the same place. The compiler unrolls no loop that checks
/// bounds, as one that looks something up does, so this goes eight at a time.
#[inline(always)]
pub fn zip_unrolled<I: Copy, O>(inputs: &[I], outputs: &mut [O], visit: impl Fn(I, &mut O)) {
    let length = inputs.len().min(outputs.len());
    let (inputs, outputs) =
        (inputs[..length].as_chunks::<8>(), outputs[..length].as_chunks_mut::<8>());
    for (inputs, outputs) in inputs.0.iter().zip(outputs.0) {
        for place in 0..8 {
            visit(inputs[place], &mut outputs[place]);
        }
    }
    inputs.1.iter().zip(outputs.1).for_each(|(input, output)| visit(*input, output));
}
