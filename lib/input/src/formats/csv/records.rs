//! Splits delimited text into records, as RFC 4180 does, and drops the padding around fields.
//!
//! The `csv` crate can't serve here: it takes an unclosed quote for one long field, has no limit
//! on a record's size, and doesn't say which fields were quoted and so keep their spaces.

use std::ops::Range;

use quadrat_core::{Error, MAX_COLUMNS, MAX_VALUE_BYTES, Result, invalid};

use crate::bytes::lines::{Lines, MARK, MAX_LINE_BYTES};
use crate::columns::row_sink::is_reject_note;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Separator {
    Byte(u8),
    /// Any run of spaces and tabs, as between aligned columns.
    Spaces,
    /// The same, but for a single space, which is part of a value.
    Gaps,
}

impl Separator {
    /// Where the unquoted field that is at `from` ends.
    #[inline]
    fn field_end(self, bytes: &[u8], from: usize) -> usize {
        let is_blank = |byte: u8| matches!(byte, b' ' | b'\t') || is_line_end(byte);
        match self {
            Self::Byte(separator) => skip(bytes, from, |b| b != separator && !is_line_end(b)),
            Self::Spaces => skip(bytes, from, |byte| !is_blank(byte)),
            Self::Gaps => {
                let mut end = Self::Spaces.field_end(bytes, from);
                while matches!(bytes[end..], [b' ', next, ..] if !is_blank(next)) {
                    end = Self::Spaces.field_end(bytes, end + 1);
                }
                end
            }
        }
    }

    pub fn written(self) -> String {
        match self {
            Self::Byte(byte) => char::from(byte).into(),
            Self::Spaces | Self::Gaps => "  ".to_owned(),
        }
    }

    pub fn described(self) -> String {
        match self {
            Self::Byte(b'\t') => "tabs".to_owned(),
            Self::Byte(_) => format!("`{}`", self.written()),
            Self::Spaces => "spaces".to_owned(),
            Self::Gaps => "two or more spaces".to_owned(),
        }
    }
}

pub struct Records<'a, 'b> {
    pub lines: &'a mut Lines<'b>,
    /// The text ended within a quoted field. In a pipe, the rest may still come.
    pub ends_in_quotes: bool,
    separator: Separator,
    /// The record as written, then those of its fields that had to be rewritten.
    text: String,
    fields: Vec<Range<usize>>,
    /// The fields that have doubled quotes.
    escaped: Vec<usize>,
}

pub struct CsvRecord<'a> {
    /// Where it starts.
    pub line: u64,
    /// With its line end.
    pub written: &'a str,
    /// Why the line can't be split, where that does no harm to the lines after it.
    pub flaw: Option<Error>,
    text: &'a str,
    fields: &'a [Range<usize>],
}

impl<'a> CsvRecord<'a> {
    #[inline]
    pub fn fields(&self) -> impl ExactSizeIterator<Item = &'a str> + Clone + use<'a> {
        let text = self.text;
        self.fields.iter().map(move |field| &text[field.clone()])
    }

    pub fn width(&self) -> usize {
        self.fields.len()
    }
}

impl<'a, 'b> Records<'a, 'b> {
    pub fn new(lines: &'a mut Lines<'b>, separator: Separator) -> Self {
        let (text, fields, escaped) = Default::default();
        Self { lines, ends_in_quotes: false, separator, text, fields, escaped }
    }

    /// The next record that has anything in it.
    #[inline]
    pub fn next_record(&mut self) -> Result<Option<CsvRecord<'_>>> {
        loop {
            let Some((line, text)) = self.lines.next_line()? else { return Ok(None) };
            let text = text.trim_start_matches(MARK);
            if is_reject_note(text) {
                continue;
            }
            let line_bytes = text.len();
            self.text.clear();
            self.text.push_str(text);
            self.fields.clear();
            let flaw = if self.split_unquoted() { None } else { self.split(line)? };
            let written_bytes = self.text.len();
            match flaw {
                // There is no telling which of the lines were meant to be within quotes.
                Some(flaw) if written_bytes > line_bytes => return Err(flaw),
                None if self.fields.iter().all(Range::is_empty) => continue,
                _ => {}
            }
            while let Some(field) = self.escaped.pop() {
                let unescaped = self.text[self.fields[field].clone()].replace("\"\"", "\"");
                self.fields[field] = self.text.len()..self.text.len() + unescaped.len();
                self.text.push_str(&unescaped);
            }
            let (written, text, fields) = (&self.text[..written_bytes], &self.text, &self.fields);
            return Ok(Some(CsvRecord { line, written, flaw, text, fields }));
        }
    }

    /// Splits the usual line eight bytes at a time. Returns false for one that needs [`Self::split`].
    #[inline]
    fn split_unquoted(&mut self) -> bool {
        const LOW_BITS: u64 = u64::from_ne_bytes([0x7f; 8]);
        let Separator::Byte(separator) = self.separator else { return false };
        let bytes = self.text.as_bytes();
        if memchr::memchr(b'"', bytes).is_some() {
            return false;
        }
        let mut start = 0;
        let mut end_field = |fields: &mut Vec<_>, end: usize| {
            fields.push(unpadded(bytes, start..end));
            start = end + 1;
        };
        let (words, rest) = bytes.as_chunks();
        let mut last = [0; 8];
        last.iter_mut().zip(rest).for_each(|(to, from)| *to = *from);
        for (index, word) in words.iter().chain([&last]).enumerate() {
            let differences = u64::from_le_bytes(*word) ^ u64::from_ne_bytes([separator; 8]);
            // The high bit of each byte that is the separator.
            let mut found = !(((differences & LOW_BITS) + LOW_BITS) | differences | LOW_BITS);
            while found != 0 {
                end_field(&mut self.fields, index * 8 + found.trailing_zeros() as usize / 8);
                found &= found - 1;
            }
            if self.fields.len() > MAX_COLUMNS {
                self.fields.clear();
                return false;
            }
        }
        let ending = bytes.iter().rev().take_while(|byte| is_line_end(**byte)).count();
        end_field(&mut self.fields, bytes.len() - ending);
        true
    }

    /// Returns the record's flaw, if it has one.
    fn split(&mut self, line: u64) -> Result<Option<Error>> {
        let separator = self.separator;
        let is_aligned = !matches!(separator, Separator::Byte(_));
        let is_padding =
            |byte: u8| matches!(byte, b' ' | b'\t') && separator != Separator::Byte(byte);
        let mut at = 0;
        loop {
            let bytes = self.text.as_bytes();
            at = skip(bytes, at, is_padding);
            if is_aligned && bytes.get(at).copied().is_none_or(is_line_end) {
                return Ok(None);
            }
            if self.fields.len() > MAX_COLUMNS {
                return Ok(Some(invalid!(
                    "line {line} has more than the limit of {MAX_COLUMNS} columns"
                )));
            }
            let start = at;
            if bytes.get(at) == Some(&b'"') {
                let end = self.closing_quote(start + 1, line)?;
                self.fields.push(start + 1..end);
                let bytes = self.text.as_bytes();
                at = skip(bytes, end + 1, |byte| !is_aligned && is_padding(byte));
                if separator.field_end(bytes, at) > at {
                    let stray = "text follows the closing quote, so a quote is missing or stray;";
                    return Ok(Some(misquoted(line, self.fields.len(), stray)));
                }
            } else {
                at = separator.field_end(bytes, at);
                self.fields.push(unpadded(bytes, start..at));
            }
            if self.text.as_bytes().get(at).copied().is_none_or(is_line_end) {
                return Ok(None);
            }
            at += 1;
        }
    }

    /// Finds the end of the quoted field whose text is from `start`, over as many lines as it has.
    fn closing_quote(&mut self, start: usize, line: u64) -> Result<usize> {
        let (field, mut at) = (self.fields.len(), start);
        let unclosed = |when| {
            misquoted(line, field + 1, &format!("the quote is not closed {when}; close it, and"))
        };
        loop {
            let bytes = self.text.as_bytes();
            at = skip(bytes, at, |byte| byte != b'"');
            match bytes[at..] {
                [b'"', b'"', ..] => {
                    if self.escaped.last() != Some(&field) {
                        self.escaped.push(field);
                    }
                    at += 2;
                }
                [b'"', ..] => return Ok(at),
                // Every byte of a value may be a doubled quote.
                _ if at - start > 2 * MAX_VALUE_BYTES || at > MAX_LINE_BYTES => {
                    return Err(unclosed("within the limits on a value and a row"));
                }
                _ => match self.lines.next_line()? {
                    Some((_, more)) => self.text.push_str(more),
                    None => {
                        self.ends_in_quotes = true;
                        return Err(unclosed("before the file ends"));
                    }
                },
            }
        }
    }
}

#[inline]
fn is_line_end(byte: u8) -> bool {
    matches!(byte, b'\n' | b'\r')
}

#[inline]
fn unpadded(bytes: &[u8], mut field: Range<usize>) -> Range<usize> {
    let is_padding = |at: usize| matches!(bytes[at], b' ' | b'\t');
    while !field.is_empty() && is_padding(field.start) {
        field.start += 1;
    }
    while !field.is_empty() && is_padding(field.end - 1) {
        field.end -= 1;
    }
    field
}

#[inline]
fn skip(bytes: &[u8], from: usize, is_skipped: impl Fn(u8) -> bool) -> usize {
    let rest = &bytes[from..];
    from + rest.iter().position(|&byte| !is_skipped(byte)).unwrap_or(rest.len())
}

fn misquoted(line: u64, field: usize, fault: &str) -> Error {
    invalid!("line {line}, field {field}: {fault} write a quote within quotes as \"\"")
}
