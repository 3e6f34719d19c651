//! gzip and zstd, told by their first bytes.

use std::io::{self, BufRead, Read};

use flate2::bufread::MultiGzDecoder;
use quadrat_core::invalid;

/// How many bytes tell the packing.
pub const MARK_BYTES: u64 = 4;

pub enum Packing {
    Gzip,
    Zstd,
}

impl Packing {
    pub fn of(start: &[u8]) -> Option<Self> {
        match start {
            [0x1f, 0x8b, ..] => Some(Self::Gzip),
            // `pzstd` begins with a frame of the kind that readers skip.
            [0x28, 0xb5, 0x2f, 0xfd] | [0x50..=0x5f, 0x2a, 0x4d, 0x18] => Some(Self::Zstd),
            _ => None,
        }
    }
}

/// The bytes, decompressed if they are compressed. A pipe's are passed on as they come.
pub fn unpacked(mut bytes: impl BufRead + 'static) -> io::Result<Box<dyn Read>> {
    let mut start = Vec::new();
    bytes.by_ref().take(MARK_BYTES).read_to_end(&mut start)?;
    let packing = Packing::of(&start);
    let bytes = io::Cursor::new(start).chain(bytes);
    Ok(match packing {
        None => Box::new(bytes),
        Some(Packing::Gzip) => Box::new(Unpacking(MultiGzDecoder::new(bytes))),
        Some(Packing::Zstd) => Box::new(Unpacking(zstd::Decoder::with_buffer(bytes)?)),
    })
}

/// Puts a decompressor's complaints in our words.
struct Unpacking<R>(R);

impl<R: Read> Read for Unpacking<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).map_err(|error| match error.raw_os_error() {
            Some(_) => error,
            None => io::Error::other(invalid!(
                "it can't be decompressed ({error}); if it is damaged or cut short, write it again"
            )),
        })
    }
}
