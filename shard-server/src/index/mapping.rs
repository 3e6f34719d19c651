//! A file in memory, whose loss is an error and not the end of the process.
//!
//! Reading a mapped page raises SIGBUS if the file has been truncated, or the disk can't read it. The
//! handler puts zeros in the file's place, and the reader learns afterwards that its work was void.

#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::ops::Deref;

use memmap2::Mmap;
use parking_lot::RwLock;

/// By where each mapping starts: where it ends, and whether it has holes. The handler may lock this,
/// since it runs on the thread that read the page, and no thread reads one while it has the lock.
static MAPPINGS: RwLock<BTreeMap<usize, (usize, bool)>> = RwLock::new(BTreeMap::new());

pub struct Mapping(Mmap);

impl Mapping {
    pub fn of(file: &File) -> io::Result<Self> {
        #[cfg(unix)]
        bus_errors::handle();
        // SAFETY: segments appear by rename and go by unlink. If another program changes one, only
        // plain numbers change, every use of them is bounds-checked, and the outcome is discarded.
        let bytes = unsafe { Mmap::map(file)? };
        let span = bytes.as_ptr_range();
        MAPPINGS.write().insert(span.start.addr(), (span.end.addr(), false));
        Ok(Self(bytes))
    }

    /// Whether some page could not be read, and was read as zeros.
    pub fn has_holes(&self) -> bool {
        MAPPINGS.read().get(&self.as_ptr().addr()).is_some_and(|(_, has_holes)| *has_holes)
    }
}

impl Deref for Mapping {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        MAPPINGS.write().remove(&self.as_ptr().addr());
    }
}

#[cfg(unix)]
mod bus_errors {
    use std::ffi::{c_int, c_void};
    use std::ptr::{null_mut, without_provenance_mut};
    use std::sync::Once;

    use super::MAPPINGS;

    pub fn handle() {
        static INSTALLED: Once = Once::new();
        // SAFETY: an all-zero `sigaction` is valid, and the handler has the type that SA_SIGINFO says.
        INSTALLED.call_once(|| unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            action.sa_sigaction = fill_hole as *const () as usize;
            action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
            libc::sigaction(libc::SIGBUS, &action, null_mut());
        });
    }

    extern "C" fn fill_hole(_: c_int, info: *mut libc::siginfo_t, _: *mut c_void) {
        // SAFETY: the system passes a valid `siginfo_t`, which for this signal has an address.
        let address = unsafe { (*info).si_addr() }.addr();
        let mut mappings = MAPPINGS.write();
        let found = mappings.range_mut(..=address).next_back();
        if let Some((start, (end, has_holes))) = found.filter(|(_, (end, _))| address < *end) {
            *has_holes = true;
            let (place, flags) = (
                without_provenance_mut(*start),
                libc::MAP_PRIVATE | libc::MAP_ANON | libc::MAP_FIXED,
            );
            // SAFETY: this replaces a mapping of ours, which can't be dropped while the lock is held.
            if unsafe { libc::mmap(place, *end - *start, libc::PROT_READ, flags, -1, 0) }
                != libc::MAP_FAILED
            {
                return;
            }
        }
        // SAFETY: it only restores the default, so that the read is tried again and ends the process.
        unsafe { libc::signal(libc::SIGBUS, libc::SIG_DFL) };
    }
}

#[cfg(all(test, unix))]
#[test]
fn a_truncated_file_reads_as_zeros_and_says_so() {
    use std::io::Write;
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(&[7; 1 << 20]).unwrap();
    let mapping = Mapping::of(&file).unwrap();
    assert_eq!((mapping[1 << 19], mapping.has_holes()), (7, false));
    file.set_len(0).unwrap();
    assert_eq!(std::hint::black_box(&mapping)[1 << 19], 0);
    assert!(mapping.has_holes());
}
