//! gzip and zstd, told by their first bytes.

use std::io::{self, BufRead, Read};

use flate2::bufread::MultiGzDecoder;
use quadrat_core::invalid;

use super::head;

/// The bytes, decompressed if they are compressed. A pipe's bytes are passed on as they come.
pub fn decompressed<'a>(mut bytes: impl BufRead + 'a) -> io::Result<Box<dyn Read + 'a>> {
    let start = head(&mut bytes, 4)?;
    let bytes = io::Cursor::new(start.clone()).chain(bytes);
    Ok(match start[..] {
        [0x1f, 0x8b, ..] => Box::new(Decompressor(MultiGzDecoder::new(bytes))),
        // `pzstd` begins with a frame of the kind that readers skip.
        [0x28, 0xb5, 0x2f, 0xfd] | [0x50..=0x5f, 0x2a, 0x4d, 0x18] => {
            Box::new(Decompressor(zstd::Decoder::with_buffer(bytes)?))
        }
        _ => Box::new(bytes),
    })
}

/// Blames the data for every error that is not the operating system's.
struct Decompressor<R>(R);

impl<R: Read> Read for Decompressor<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).map_err(|error| match error.raw_os_error() {
            Some(_) => error,
            None => io::Error::other(invalid!(
                "it can't be decompressed ({error}); if it is damaged or cut short, write it again"
            )),
        })
    }
}
