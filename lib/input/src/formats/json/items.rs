//! Cuts JSON that isn't one object to a line into its rows: the items of an array, or objects that
//! are spread over lines. Memory holds one item, however long the array.

use quadrat_core::{Result, invalid, shown};

use crate::bytes::lines::{Lines, MARK, MAX_LINE_BYTES, count_lines};
use crate::values::syntax::RowPlace;

pub struct Items<'a> {
    text: Lines<'a>,
    item: u64,
    in_array: bool,
}

impl<'a> Items<'a> {
    pub fn new(text: Lines<'a>) -> Self {
        Self { text, item: 0, in_array: false }
    }

    pub fn next_item(&mut self) -> Result<Option<(RowPlace, &str)>> {
        loop {
            while self.text.pending().len() < 2 && self.text.read_more()? {}
            match *self.text.pending() {
                [] if self.in_array => {
                    return Err(invalid!(
                        "line {}: the array is not closed, so the file is cut short or a bracket \
                         is missing",
                        self.text.number + 1
                    ));
                }
                [] => return Ok(None),
                [bracket @ (b'[' | b']'), ..] if self.in_array == (bracket == b']') => {
                    self.in_array = !self.in_array;
                    self.text.take(1, 0)
                }
                [b' ' | b'\t' | b',', ..] | [b'\r', b'\n', ..] => self.text.take(1, 0),
                [b'\r' | b'\n', ..] => self.text.take(1, 1),
                ref rest if rest.starts_with(MARK.as_bytes()) => self.text.take(MARK.len(), 0),
                _ => break,
            };
        }
        self.item += 1;
        let place = RowPlace::Item { line: self.text.number + 1, item: self.item };
        let length = self.item_length(place)?;
        Ok(Some((place, self.text.take(length, count_lines(&self.text.pending()[..length])))))
    }

    /// Follows only brackets and strings. A parser could not find the end of a malformed item, and
    /// such an item may be set aside.
    fn item_length(&mut self, place: RowPlace) -> Result<usize> {
        let (mut at, mut depth, mut in_string, mut is_escaped) = (0, 0_usize, false, false);
        loop {
            if at > MAX_LINE_BYTES {
                return Err(invalid!(
                    "{place} is longer than the limit of {} MiB; give an array with an object for \
                     each row, or JSON Lines",
                    MAX_LINE_BYTES >> 20
                ));
            }
            while at == self.text.pending().len() && self.text.read_more()? {}
            if at == self.text.pending().len() {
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
                        self.text.number + count_lines(&self.text.pending()[..at]) + 1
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
            at += 1;
        }
    }
}
