//! Lines of UTF-8 text from a stream, in bounded memory and without a copy per line.

use std::io::{ErrorKind, Read};

use quadrat_core::{Error, LoadOption, Result, invalid, misread};
use rayon::prelude::*;

use crate::MAX_LINE_BYTES;

const READ_BYTES: usize = 128 << 10;
/// What one thread skims at a time.
const PART_BYTES: usize = 256 << 10;
const PARTS_PER_THREAD: usize = 8;
const MAX_PARTS: usize = 128;

/// A line ends with LF, CRLF or a lone CR.
pub struct Lines<R> {
    source: R,
    buffer: Vec<u8>,
    /// The bytes that are read but not yet handed out are `buffer[start..end]`.
    start: usize,
    end: usize,
    exhausted: bool,
    number: u64,
    first_number: u64,
    transcoded: bool,
}

impl<R: Read> Lines<R> {
    pub fn new(source: R) -> Self {
        let buffer = Vec::new();
        Self {
            source,
            buffer,
            start: 0,
            end: 0,
            exhausted: false,
            number: 0,
            first_number: 1,
            transcoded: false,
        }
    }

    /// For text that a decoder made: it marks the bytes that it couldn't decode with U+FFFD.
    pub fn of_transcoded(source: R) -> Self {
        Self { transcoded: true, ..Self::new(source) }
    }

    /// For text that continues so many earlier lines.
    pub fn numbered_after(self, lines: u64) -> Self {
        Self { number: lines, first_number: lines + 1, ..self }
    }

    /// How many earlier lines the text continues.
    pub fn earlier(&self) -> u64 {
        self.first_number - 1
    }

    /// The next line's number, from 1, and its text with its ending.
    #[inline]
    pub fn next_line(&mut self) -> Result<Option<(u64, &str)>> {
        let length = self.next_length()?;
        if length == 0 {
            return Ok(None);
        }
        self.number += 1;
        let (number, is_first) = (self.number, self.number == self.first_number);
        let text = self.take(length, number)?;
        Ok(Some((number, if is_first { text.trim_start_matches('\u{feff}') } else { text })))
    }

    /// Cuts the lines ahead into parts, tries `can_skip` on them on every core, and skips to the
    /// first that it refuses or doesn't read to its end. Returns how many lines that is.
    pub fn skim(&mut self, can_skip: impl Fn(&mut Lines<&[u8]>) -> bool + Sync) -> Result<u64> {
        let ahead_bytes =
            MAX_PARTS.min(PARTS_PER_THREAD * rayon::current_num_threads()) * PART_BYTES;
        let (first, transcoded) = (self.number, self.transcoded);
        let try_part = |part: &[u8]| {
            // No part begins the text, so none has a byte-order mark.
            let mut lines = Lines { transcoded, first_number: 0, ..Lines::new(part) };
            (can_skip(&mut lines) && lines.exhausted).then_some((part.len(), lines.number))
        };
        loop {
            while self.pending().len() < ahead_bytes && self.read_more()? {}
            let (mut rest, mut parts) = (self.pending(), Vec::new());
            while rest.len() > PART_BYTES
                && let Some(end) = memchr::memrchr(b'\n', &rest[..PART_BYTES])
            {
                parts.push(&rest[..=end]);
                rest = &rest[end + 1..];
            }
            let tried: Vec<_> = parts.into_par_iter().map(try_part).collect();
            for (bytes, lines) in tried.iter().map_while(|skipped| *skipped) {
                (self.start, self.number) = (self.start + bytes, self.number + lines);
            }
            if tried.is_empty() || tried.contains(&None) {
                return Ok(self.number - first);
            }
        }
    }

    /// The bytes that are read but not yet taken.
    pub(crate) fn pending(&self) -> &[u8] {
        &self.buffer[self.start..self.end]
    }

    /// Adds to the pending bytes, unless the text has ended.
    pub(crate) fn read_more(&mut self) -> Result<bool> {
        let before = self.end - self.start;
        while !self.exhausted && self.end - self.start == before {
            self.fill()?;
        }
        Ok(!self.exhausted)
    }

    /// Hands out pending bytes, which are on `line`.
    #[inline]
    pub(crate) fn take(&mut self, length: usize, line: u64) -> Result<&str> {
        let bytes = &self.buffer[self.start..self.start + length];
        self.start += length;
        match str::from_utf8(bytes) {
            Ok(text) if !(self.transcoded && text.contains(char::REPLACEMENT_CHARACTER)) => {
                Ok(text)
            }
            _ => Err(misread!(
                "line {}: the bytes are not valid {}; name the right encoding, as in {}",
                line,
                if self.transcoded { "in this encoding" } else { "UTF-8" },
                LoadOption::Encoding.with("windows-1252")
            )),
        }
    }

    #[inline]
    fn next_length(&mut self) -> Result<usize> {
        let mut searched = 0;
        let length = loop {
            let pending = &self.buffer[self.start..self.end];
            match memchr::memchr2(b'\n', b'\r', &pending[searched..]).map(|at| searched + at) {
                Some(at) => match pending[at..] {
                    [b'\r', b'\n', ..] => break at + 2,
                    // An LF may still follow.
                    [b'\r'] => searched = at,
                    _ => break at + 1,
                },
                None => searched = pending.len(),
            }
            if self.exhausted || pending.len() > MAX_LINE_BYTES {
                break pending.len();
            }
            self.fill()?;
        };
        if length > MAX_LINE_BYTES {
            let (line, limit_mib) = (self.number + 1, MAX_LINE_BYTES >> 20);
            return Err(invalid!(
                "line {line} is longer than the limit of {limit_mib} MiB; put each row on a line \
                 of its own"
            ));
        }
        Ok(length)
    }

    fn fill(&mut self) -> Result<()> {
        if self.start > 0 {
            self.buffer.copy_within(self.start..self.end, 0);
            (self.start, self.end) = (0, self.end - self.start);
        }
        if self.buffer.len() < self.end + READ_BYTES {
            self.buffer.resize(self.end + READ_BYTES, 0);
        }
        match self.source.read(&mut self.buffer[self.end..]) {
            Ok(count) => (self.end, self.exhausted) = (self.end + count, count == 0),
            Err(error) => match error.kind() {
                ErrorKind::Interrupted => {}
                ErrorKind::InvalidData | ErrorKind::InvalidInput | ErrorKind::UnexpectedEof => {
                    return Err(invalid!("the data is damaged or cut short: {error}"));
                }
                _ => return Err(error.downcast::<Error>().unwrap_or_else(Error::from)),
            },
        }
        Ok(())
    }
}
