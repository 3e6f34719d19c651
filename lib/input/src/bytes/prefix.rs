//! Hashes of a file's first bytes, once decompressed, which tell that it has grown from another.
//! They are part of the store's format.

use std::io::Read;

use blake3::{Hash, Hasher};
use quadrat_core::Result;

use super::file::{InputFile, OnRead};
use super::head;

/// An opening hashes the first 2^6 bytes, the first 2^7, and so on. A hash of fewer would let
/// them be guessed, long after their rows were deleted.
const OPENING_POWERS: std::ops::RangeInclusive<u32> = 6..=16;
/// How many characters of an opening each of those hashes takes.
pub const OPENING_STEP: usize = 8;
/// A character of UTF-16 has two bytes.
const CHARACTER_BYTES: u64 = 2;

/// A file's first bytes.
#[derive(Clone, Copy)]
pub struct Prefix {
    pub bytes: u64,
    pub hash: Hash,
    /// Its last line is whole: a line end closes it or follows it, or the file ends there.
    pub ends_line: bool,
}

impl InputFile {
    /// All of its bytes. Only a compressed file is read again for that.
    pub fn whole(&self, on_read: OnRead) -> Result<Prefix> {
        if self.is_plain()? {
            on_read(self.bytes);
            return Ok(Prefix { bytes: self.bytes, hash: self.content, ends_line: true });
        }
        let mut hasher = Hasher::new();
        hasher.update_reader(self.reader(on_read)?)?;
        Ok(Prefix { bytes: hasher.count(), hash: hasher.finalize(), ends_line: true })
    }

    /// Text that only gets longer as the file grows. So files whose openings differ otherwise need
    /// no closer look.
    pub fn opening(&self) -> Result<String> {
        let start = head(self.reader(&|_| {})?, 1 << OPENING_POWERS.end())?;
        let prefixes = OPENING_POWERS.map_while(|power| start.get(..1 << power));
        Ok(prefixes.map(|bytes| blake3::hash(bytes).to_hex()[..OPENING_STEP].to_owned()).collect())
    }

    /// Its prefixes of these lengths, which ascend, in one pass that stops at the last.
    pub fn prefixes(&self, lengths: impl IntoIterator<Item = u64>) -> Result<Vec<Prefix>> {
        let (mut reader, mut hasher) = (self.reader(&|_| {})?, Hasher::new());
        // `before` and `ahead` are the last bytes before the latest cut, and the first after it.
        let (mut before, mut ahead, mut prefixes) = (Vec::new(), Vec::new(), Vec::new());
        for bytes in lengths {
            let mut rest = ahead.as_slice().chain(&mut reader);
            let far = (bytes - hasher.count()).saturating_sub(CHARACTER_BYTES);
            hasher.update_reader(rest.by_ref().take(far))?;
            let near = head(&mut rest, bytes - hasher.count())?;
            hasher.update(&near);
            before = [&before[before.len().saturating_sub(1)..], &near].concat();
            ahead = head(rest, CHARACTER_BYTES)?;
            // In UTF-16, a NUL stands beside each line end.
            let is_text = |byte: &&u8| **byte != 0;
            let sides = [before.iter().rfind(is_text), ahead.iter().find(is_text)];
            let ends_line =
                ahead.is_empty() || sides.iter().flatten().any(|it| b"\r\n".contains(it));
            prefixes.push(Prefix { bytes, hash: hasher.finalize(), ends_line });
        }
        Ok(prefixes)
    }
}
