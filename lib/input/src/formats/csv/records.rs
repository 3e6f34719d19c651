//! Splits delimited text into records, as RFC 4180 does, and drops the padding around fields.
//!
//! The `csv` crate can't serve here: it takes an unclosed quote for one long field, has no limit
//! on a record's size, and doesn't say which fields were quoted and so keep their spaces.

use std::ops::Range;

use quadrat_core::{Error, LoadOption, MAX_COLUMNS, MAX_VALUE_BYTES, Result, invalid, misread};

use crate::bytes::lines::{Lines, MARK, MAX_LINE_BYTES};
use crate::columns::row_sink::is_reject_note;
use crate::values::options::{Options, Quotes, Separator};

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
    quotes: Quotes,
    /// The record as written, then those of its fields that had to be rewritten.
    text: String,
    fields: Vec<Range<usize>>,
    /// The fields that have doubled quotes or other escapes.
    escaped: Vec<usize>,
}

pub struct CsvRecord<'a> {
    /// Where it starts.
    pub line: u64,
    /// With its line end.
    pub written: &'a str,
    /// Why the line can't be split, where that does no harm to the lines after it.
    pub flaw: Option<Error>,
    pub spans_lines: bool,
    text: &'a str,
    fields: &'a [Range<usize>],
}

impl<'a> CsvRecord<'a> {
    #[inline]
    pub fn fields(&self) -> impl ExactSizeIterator<Item = &'a str> + Clone + use<'a> {
        let text = self.text;
        self.fields.iter().map(move |field| &text[field.clone()])
    }

    #[inline]
    pub fn field(&self, field: usize) -> &'a str {
        &self.text[self.fields[field].clone()]
    }

    /// Whether the field with this number is within quotes.
    pub fn is_quoted(&self, field: usize) -> bool {
        let start = self.fields[field].start;
        start >= self.written.len() || self.text[..start].ends_with('"')
    }

    pub fn width(&self) -> usize {
        self.fields.len()
    }
}

impl<'a, 'b> Records<'a, 'b> {
    pub fn new(lines: &'a mut Lines<'b>, separator: Separator, options: &Options) -> Self {
        let (quotes, (text, fields, escaped)) =
            (options.quotes.unwrap_or_default(), Default::default());
        Self { lines, ends_in_quotes: false, separator, quotes, text, fields, escaped }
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
            let spans_lines = written_bytes > line_bytes;
            match flaw {
                // There is no telling which of the lines were meant to be within quotes.
                Some(flaw) if spans_lines => return Err(flaw),
                None if self.fields.iter().all(Range::is_empty) => continue,
                _ => {}
            }
            while let Some(field) = self.escaped.pop() {
                let unescaped = self.unescaped(self.fields[field].clone());
                self.fields[field] = self.text.len()..self.text.len() + unescaped.len();
                self.text.push_str(&unescaped);
            }
            let (written, text, fields) = (&self.text[..written_bytes], &self.text, &self.fields);
            return Ok(Some(CsvRecord { line, written, flaw, spans_lines, text, fields }));
        }
    }

    /// Splits the usual line eight bytes at a time. Returns false for one that needs [`Self::split`].
    #[inline]
    fn split_unquoted(&mut self) -> bool {
        const LOW_BITS: u64 = u64::from_ne_bytes([0x7f; 8]);
        let Separator::Byte(separator) = self.separator else { return false };
        let bytes = self.text.as_bytes();
        let is_special = match self.quotes {
            Quotes::Doubled => memchr::memchr(b'"', bytes).is_some(),
            Quotes::Backslash => memchr::memchr2(b'"', b'\\', bytes).is_some(),
            Quotes::None => false,
        };
        if is_special {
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
            if bytes.get(at) == Some(&b'"') && self.quotes != Quotes::None {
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
                if self.quotes == Quotes::Backslash && bytes[start..at].contains(&b'\\') {
                    let ends_in_escape = |end: usize| {
                        bytes[start..end].iter().rev().take_while(|byte| **byte == b'\\').count()
                            % 2
                            == 1
                    };
                    while ends_in_escape(at)
                        && bytes.get(at).is_some_and(|next| !is_line_end(*next))
                    {
                        at = separator.field_end(bytes, at + 1);
                    }
                    // `\N` stays as it is, and counts as unquoted.
                    if self.unescaped(start..at).len() < at - start {
                        self.escaped.push(self.fields.len());
                    }
                }
                self.fields.push(unpadded(bytes, start..at));
            }
            if self.text.as_bytes().get(at).copied().is_none_or(is_line_end) {
                return Ok(None);
            }
            at += 1;
        }
    }

    /// The field without its escapes. A backslash before any other character is no escape.
    fn unescaped(&self, field: Range<usize>) -> String {
        let is_protected = |next: char| {
            matches!(next, '"' | '\\' | '\r' | '\n') || self.separator.written().starts_with(next)
        };
        let (mut characters, mut plain) = (self.text[field].chars().peekable(), String::new());
        while let Some(character) = characters.next() {
            let escaped = characters.next_if(|&next| match character {
                '"' => next == '"',
                '\\' => self.quotes == Quotes::Backslash && is_protected(next),
                _ => false,
            });
            plain.push(escaped.unwrap_or(character));
        }
        plain
    }

    /// Finds the end of the quoted field whose text is from `start`, over as many lines as it has.
    fn closing_quote(&mut self, start: usize, line: u64) -> Result<usize> {
        let (field, mut at) = (self.fields.len(), start);
        let unclosed = |when| {
            misquoted(line, field + 1, &format!("the quote is not closed {when}; close it, and"))
        };
        loop {
            let bytes = self.text.as_bytes();
            let escape = if self.quotes == Quotes::Backslash { b'\\' } else { b'"' };
            at = skip(bytes, at, |byte| byte != b'"' && byte != escape);
            match bytes[at..] {
                [b'\\'] => at += 1,
                [b'"', b'"', ..] | [b'\\', _, ..] => {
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
    misread!(
        "line {}, field {}: {} write a quote within quotes as \"\"; if the file writes it as \\\", \
         give {}, and if quotes enclose nothing in it, {}",
        line,
        field,
        fault,
        LoadOption::Quotes.with("backslash"),
        LoadOption::Quotes.with("none")
    )
}
