//! Lines of text from a stream of bytes, in bounded memory and without a copy for each line.

use std::io::{self, Read};

use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8};
use quadrat_core::{LoadOption, Result, invalid, misread};
use rayon::prelude::*;

/// The longest line of text, and the longest CSV row with its quoted line ends.
pub const MAX_LINE_BYTES: usize = 16 << 20;
/// The decoder drops the first byte-order mark. Files that are joined, or saved twice, have more.
pub const MARK: &str = "\u{feff}";
const READ_BYTES: usize = 128 << 10;
/// What one thread skims at a time.
const PART_BYTES: usize = 256 << 10;
const PARTS_PER_THREAD: usize = 8;
const MAX_PARTS: usize = 128;

/// The offset after each line end, which is LF, CRLF or a lone CR.
#[inline]
pub fn line_ends(text: &[u8]) -> impl Iterator<Item = usize> {
    let is_last = |at: &usize| !text[*at..].starts_with(b"\r\n");
    memchr::memchr2_iter(b'\n', b'\r', text).filter(is_last).map(|at| at + 1)
}

pub fn count_lines(text: &[u8]) -> u64 {
    line_ends(text).count() as u64
}

pub struct Lines<'a> {
    /// How many lines have been handed out or skipped.
    pub number: u64,
    bytes: Box<dyn Read + 'a>,
    decoder: Decoder,
    /// What is decoded but not yet handed out is `text[start..]`.
    text: String,
    start: usize,
    has_ended: bool,
    /// The bytes that follow `text` are not valid in the encoding.
    is_malformed: bool,
}

impl<'a> Lines<'a> {
    /// The decoder drops a byte-order mark, and follows it in place of `encoding`.
    pub fn new(bytes: impl Read + 'a, encoding: &'static Encoding) -> Self {
        let (bytes, decoder, text) = (Box::new(bytes), encoding.new_decoder(), String::new());
        Self { number: 0, bytes, decoder, text, start: 0, has_ended: false, is_malformed: false }
    }

    pub fn of_text(text: &str) -> Self {
        Self { text: text.to_owned(), has_ended: true, ..Self::new(io::empty(), UTF_8) }
    }

    /// The next line's number, from 1, and its text with its ending.
    #[inline]
    pub fn next_line(&mut self) -> Result<Option<(u64, &str)>> {
        let mut searched = 0;
        let length = loop {
            let pending = self.pending();
            match line_ends(&pending[searched..]).next() {
                Some(end) if searched + end < pending.len() => break searched + end,
                // The last byte may be a CR whose LF is still to come.
                _ => searched = pending.len().saturating_sub(1),
            }
            if pending.len() > MAX_LINE_BYTES || !self.read_more()? {
                break self.pending().len();
            }
        };
        if length > MAX_LINE_BYTES {
            let (line, limit_mib) = (self.number + 1, MAX_LINE_BYTES >> 20);
            return Err(invalid!(
                "line {line} is longer than the limit of {limit_mib} MiB; put each row on a line \
                 of its own"
            ));
        }
        Ok((length > 0).then(|| (self.number + 1, self.take(length, 1))))
    }

    /// Cuts the lines ahead into parts, tries `can_skip` on them on every core, and skips to the
    /// first that it refuses. Returns how many lines that is. `can_skip` reads its part to the end.
    pub fn skim(&mut self, can_skip: impl Fn(&mut Lines<'_>) -> bool + Sync) -> Result<u64> {
        let ahead_bytes =
            MAX_PARTS.min(PARTS_PER_THREAD * rayon::current_num_threads()) * PART_BYTES;
        let first = self.number;
        let try_part = |part: &str| {
            let mut lines = Lines::of_text(part);
            can_skip(&mut lines).then_some((part.len(), lines.number))
        };
        loop {
            while self.pending().len() < ahead_bytes && !self.is_malformed && self.read_more()? {}
            let (mut rest, mut parts) = (&self.text[self.start..], Vec::new());
            while rest.len() > PART_BYTES
                && let Some(end) = memchr::memrchr(b'\n', &rest.as_bytes()[..PART_BYTES])
            {
                parts.push(&rest[..=end]);
                rest = &rest[end + 1..];
            }
            let tried: Vec<_> = parts.into_par_iter().map(try_part).collect();
            for (bytes, lines) in tried.iter().map_while(|skipped| *skipped) {
                self.take(bytes, lines);
            }
            if tried.is_empty() || tried.contains(&None) {
                return Ok(self.number - first);
            }
        }
    }

    /// The text that is decoded but not yet taken.
    #[inline]
    pub fn pending(&self) -> &[u8] {
        &self.text.as_bytes()[self.start..]
    }

    /// Hands out `bytes` of the pending text, which hold so many `lines`.
    #[inline]
    pub fn take(&mut self, bytes: usize, lines: u64) -> &str {
        (self.start, self.number) = (self.start + bytes, self.number + lines);
        &self.text[self.start - bytes..self.start]
    }

    /// Decodes one more block into the pending text. Returns false if there is none.
    pub fn read_more(&mut self) -> Result<bool> {
        if self.is_malformed {
            return Err(misread!(
                "line {}: the bytes are not valid {}; name the right encoding, as in {}",
                self.number + count_lines(self.pending()) + 1,
                if self.decoder.encoding() == UTF_8 { "UTF-8" } else { "in this encoding" },
                LoadOption::Encoding.with("windows-1252")
            ));
        } else if self.has_ended {
            return Ok(false);
        }
        let Self { bytes, decoder, text, start, .. } = self;
        let mut block = Vec::with_capacity(READ_BYTES);
        self.has_ended = bytes.take(READ_BYTES as u64).read_to_end(&mut block)? < READ_BYTES;
        text.drain(..std::mem::take(start));
        // With this much room, the decoder stops early only at bytes that are not valid.
        text.reserve(decoder.max_utf8_buffer_length_without_replacement(block.len()).unwrap_or(0));
        let (stop, _) = decoder.decode_to_string_without_replacement(&block, text, self.has_ended);
        self.is_malformed = stop != DecoderResult::InputEmpty;
        Ok(true)
    }
}
