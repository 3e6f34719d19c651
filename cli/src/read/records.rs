//! Splits delimited text into records, as RFC 4180 does, and drops the padding around fields.
//!
//! The `csv` crate can't serve here: it takes an unclosed quote for one long field, has no limit
//! on a record's size, and doesn't say which fields were quoted and so keep their spaces.

use std::io::Read;
use std::ops::Range;

use quadrat_core::input::{Lines, MAX_COLUMNS, MAX_LINE_BYTES, MAX_VALUE_BYTES};
use quadrat_core::{Error, Result, invalid};

/// A space stands for any run of spaces and tabs, as in aligned columns.
pub const ALIGNED: u8 = b' ';

pub struct Records<R> {
    lines: Lines<R>,
    separator: u8,
    text: String,
    fields: Vec<Range<usize>>,
}

pub struct Record<'a> {
    /// Where it starts.
    pub line: u64,
    text: &'a str,
    fields: &'a [Range<usize>],
}

impl<'a> Record<'a> {
    #[inline]
    pub fn fields(&self) -> impl ExactSizeIterator<Item = &'a str> + Clone + use<'a> {
        let text = self.text;
        self.fields.iter().map(move |field| &text[field.clone()])
    }

    pub fn width(&self) -> usize {
        self.fields.len()
    }
}

impl<R: Read> Records<R> {
    pub fn new(lines: Lines<R>, separator: u8) -> Self {
        Self { lines, separator, text: String::new(), fields: Vec::new() }
    }

    /// The next record that has anything in it.
    #[inline]
    pub fn next_record(&mut self) -> Result<Option<Record<'_>>> {
        loop {
            let Some((line, text)) = self.lines.next_line()? else { return Ok(None) };
            self.text.clear();
            self.text.push_str(text);
            self.fields.clear();
            self.split(line)?;
            if self.fields.iter().any(|field| !field.is_empty()) {
                return Ok(Some(Record { line, text: &self.text, fields: &self.fields }));
            }
        }
    }

    #[inline]
    fn split(&mut self, line: u64) -> Result<()> {
        let separator = self.separator;
        let also_separator = if separator == ALIGNED { b'\t' } else { separator };
        let is_padding = |byte: u8| byte == b' ' || byte == b'\t' && separator != b'\t';
        let is_end = |byte: u8| matches!(byte, b'\n' | b'\r');
        let mut at = 0;
        loop {
            let bytes = self.text.as_bytes();
            at = skip(bytes, at, is_padding);
            let field = match bytes.get(at) {
                Some(b'"') => {
                    let (field, after) = self.quoted(at + 1, line)?;
                    let bytes = self.text.as_bytes();
                    at = skip(bytes, after, |byte| separator != ALIGNED && is_padding(byte));
                    let ends_field =
                        |&byte: &u8| byte == separator || byte == also_separator || is_end(byte);
                    if !bytes.get(at).is_none_or(ends_field) {
                        return Err(stray_quote(line, self.fields.len() + 1));
                    }
                    field
                }
                next if separator == ALIGNED && next.is_none_or(|&byte| is_end(byte)) => {
                    return Ok(());
                }
                _ => {
                    let start = at;
                    at = skip(bytes, at, |byte| {
                        byte != separator && byte != also_separator && !is_end(byte)
                    });
                    let mut end = at;
                    while end > start && is_padding(bytes[end - 1]) {
                        end -= 1;
                    }
                    start..end
                }
            };
            if self.fields.len() > MAX_COLUMNS {
                return Err(invalid!(
                    "line {line} has more than the limit of {MAX_COLUMNS} columns"
                ));
            }
            self.fields.push(field);
            if self.text.as_bytes().get(at).is_none_or(|&byte| is_end(byte)) {
                return Ok(());
            }
            at += 1;
        }
    }

    /// Reads a quoted field from `start`, over as many lines as it has. Returns where its text now
    /// is, with doubled quotes made single, and the position after its closing quote.
    fn quoted(&mut self, start: usize, line: u64) -> Result<(Range<usize>, usize)> {
        let column = self.fields.len() + 1;
        let (mut at, mut has_doubled) = (start, false);
        loop {
            let bytes = self.text.as_bytes();
            at = skip(bytes, at, |byte| byte != b'"');
            match bytes[at..] {
                [b'"', b'"', ..] => (at, has_doubled) = (at + 2, true),
                [b'"', ..] => break,
                // Every byte of a value may be a doubled quote.
                _ if at - start > 2 * MAX_VALUE_BYTES || at > MAX_LINE_BYTES => {
                    return Err(unclosed(line, column, "within the limits on a value and a row"));
                }
                _ => match self.lines.next_line()? {
                    Some((_, more)) => self.text.push_str(more),
                    None => return Err(unclosed(line, column, "before the file ends")),
                },
            }
        }
        if !has_doubled {
            return Ok((start..at, at + 1));
        }
        // Padded to its old length, so that the rest of the line needn't move.
        let mut unquoted = self.text[start..at].replace("\"\"", "\"");
        let end = start + unquoted.len();
        unquoted.extend(std::iter::repeat_n(' ', at - end));
        self.text.replace_range(start..at, &unquoted);
        Ok((start..end, at + 1))
    }
}

#[inline]
fn skip(bytes: &[u8], from: usize, is_skipped: impl Fn(u8) -> bool) -> usize {
    let rest = &bytes[from..];
    from + rest.iter().position(|&byte| !is_skipped(byte)).unwrap_or(rest.len())
}

fn unclosed(line: u64, column: usize, when: &str) -> Error {
    invalid!(
        "line {line}, field {column}: the quote is not closed {when}; close it, and write a quote \
         within quotes as \"\""
    )
}

fn stray_quote(line: u64, column: usize) -> Error {
    invalid!(
        "line {line}, field {column}: text follows the closing quote, so a quote is missing or \
         stray; write a quote within quotes as \"\""
    )
}
