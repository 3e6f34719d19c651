//! Tells from the start of a text whether it is JSON, and how it holds its rows.

use serde::de::IgnoredAny;
use serde_json::Deserializer;

use crate::bytes::lines::MARK;
use crate::columns::row_sink::is_reject_note;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JsonShape {
    /// Each line is one object.
    Lines,
    /// An array of objects, or objects that share a line or span several.
    Items,
    /// The text ends too soon to tell. If no more follows, it is read as lines.
    Unknown,
}

impl JsonShape {
    /// Gives none for text that is not JSON.
    pub fn of(text: &str) -> Option<Self> {
        let mut rest = text.trim_start_matches(MARK).trim_ascii_start();
        // An empty file is valid JSON Lines, whereas CSV needs a header.
        if rest.is_empty() {
            return Some(Self::Unknown);
        } else if is_reject_note(rest) {
            // Rejected CSV would start with its header.
            return Some(Self::Lines);
        }
        // A comment says nothing about the format below it.
        while rest.starts_with(['#', '/', '`']) {
            rest = first_line(rest).1;
        }
        let (line, below) = first_line(rest);
        if let Some(inner) = line.strip_prefix('[').map(str::trim_ascii) {
            // A CSV header may begin with a name in brackets.
            return (inner.is_empty() || inner.starts_with(['{', ']'])).then_some(Self::Items);
        } else if !line.starts_with('{') {
            return None;
        }
        // An object that its line leaves open goes on below, unless the next row begins there.
        let is_cut_row = || below.starts_with('{') && after_value(rest).is_err_and(|e| !e.is_eof());
        Some(match after_value(line) {
            _ if line == "{" => Self::Items,
            Ok(after) if after.starts_with(['{', '[', ',']) => Self::Items,
            Err(open) if open.is_eof() && below.is_empty() => Self::Unknown,
            Err(open) if open.is_eof() && !is_cut_row() => Self::Items,
            _ => Self::Lines,
        })
    }
}

/// The first line, and the text from the next line that is not blank.
fn first_line(text: &str) -> (&str, &str) {
    let (line, below) = text.split_once(['\r', '\n']).unwrap_or((text, ""));
    (line.trim_ascii_end(), below.trim_ascii_start())
}

/// What follows the first JSON value.
fn after_value(text: &str) -> serde_json::Result<&str> {
    let mut values = Deserializer::from_str(text).into_iter::<IgnoredAny>();
    values.next().transpose()?;
    Ok(text[values.byte_offset()..].trim_ascii_start())
}
