//! Cuts JSON that isn't one object to a line into its rows: the items of an array, or objects that
//! are spread over lines. Memory holds one item, however long the array.

use std::io::Read;

use quadrat_core::{Result, invalid, shown};

use crate::{Lines, MAX_LINE_BYTES, Place};

pub(crate) struct Items<R> {
    text: Lines<R>,
    line: u64,
    after_cr: bool,
    item: u64,
    in_array: bool,
}

impl<R: Read> Items<R> {
    pub fn new(text: Lines<R>) -> Self {
        Self { text, line: 1, after_cr: false, item: 0, in_array: false }
    }

    pub fn next_item(&mut self) -> Result<Option<(Place, &str)>> {
        const MARK: &[u8] = "\u{feff}".as_bytes();
        loop {
            while self.text.pending().len() < MARK.len() && self.text.read_more()? {}
            let length = match *self.text.pending() {
                [] if self.in_array => {
                    let line = self.line;
                    return Err(invalid!(
                        "line {line}: the array is not closed, so the file is cut short or a \
                         bracket is missing"
                    ));
                }
                [] => return Ok(None),
                [bracket @ (b'[' | b']'), ..] if self.in_array == (bracket == b']') => {
                    self.in_array = !self.in_array;
                    1
                }
                [byte @ (b' ' | b'\t' | b'\r' | b'\n' | b','), ..] => {
                    self.count_line(byte);
                    1
                }
                ref rest if rest.starts_with(MARK) => MARK.len(),
                _ => break,
            };
            self.text.take(length, self.line)?;
        }
        self.item += 1;
        let (line, item) = (self.line, self.item);
        let place = Place::Item { line, item };
        let length = self.item_length(place)?;
        Ok(Some((place, self.text.take(length, line)?)))
    }

    /// Follows only brackets and strings. The item's parser checks the rest.
    fn item_length(&mut self, place: Place) -> Result<usize> {
        let (mut at, mut depth, mut in_string, mut is_escaped) = (0, 0_usize, false, false);
        loop {
            if at > MAX_LINE_BYTES {
                return Err(invalid!(
                    "{place} is longer than the limit of {} MiB; give an array with an object for \
                     each row, or JSON Lines",
                    MAX_LINE_BYTES >> 20
                ));
            }
            if at == self.text.pending().len() && !self.text.read_more()? {
                if depth == 0 && !in_string {
                    return Ok(at);
                }
                let start = shown(&String::from_utf8_lossy(self.text.pending()));
                return Err(invalid!(
                    "{place}: {start} is not closed, so the file is cut short or a bracket is \
                     missing"
                ));
            }
            let byte = self.text.pending()[at];
            match byte {
                b'\r' | b'\n' if in_string => {
                    return Err(invalid!(
                        "line {}: a string is not closed on its line; close it, and write a line \
                         break within it as \\n",
                        self.line
                    ));
                }
                _ if is_escaped => is_escaped = false,
                b'\\' if in_string => is_escaped = true,
                b'"' => in_string = !in_string,
                _ if in_string => {}
                b',' | b']' | b'\r' | b'\n' if depth == 0 && at > 0 => return Ok(at),
                b'{' | b'[' => depth += 1,
                b'}' | b']' if depth <= 1 => return Ok(at + 1),
                b'}' | b']' => depth -= 1,
                _ => {}
            }
            self.count_line(byte);
            at += 1;
        }
    }

    #[inline]
    fn count_line(&mut self, byte: u8) {
        self.line += u64::from(byte == b'\r' || byte == b'\n' && !self.after_cr);
        self.after_cr = byte == b'\r';
    }
}
