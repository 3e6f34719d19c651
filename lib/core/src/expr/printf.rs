//! `printf`, with the common part of C's patterns.

use super::kernel::{Rows, check_length, extend};
use super::vector::Data;
use crate::Value;

/// A float has no digits but zeros past this many places.
const MAX_PLACES: usize = 1074;

pub(super) fn printf(rows: &mut Rows) -> Option<Data> {
    let (patterns, arguments) = (rows.texts(0)?, rows.arguments);
    rows.each_longer_text(|row, text| {
        let mut values = arguments[1..].iter().map(|argument| argument.value(row));
        let mut rest = patterns.str(row);
        while let Some((plain, after)) = rest.split_once('%') {
            extend("printf", text, plain)?;
            let (options, end) = after.split_at(after.find(is_kind).unwrap_or(after.len()));
            let mut end = end.chars();
            match (options, end.next()) {
                ("", Some('%')) => extend("printf", text, "%")?,
                (_, kind) => {
                    let field = Field::parse(options, kind).ok_or(UNKNOWN_FIELD)?;
                    let value = values.next().ok_or("`printf` has more fields than values")?;
                    extend("printf", text, &field.show(value)?)?;
                }
            }
            rest = end.as_str();
        }
        extend("printf", text, rest).map(Some)
    })
}

const UNKNOWN_FIELD: &str =
    "`printf` takes only %s, %d, %f and %%, with a width and places as in %-8s, %05d or %.2f";

fn is_kind(character: char) -> bool {
    !matches!(character, '0'..='9' | '-' | '.')
}

struct Field {
    kind: char,
    is_left: bool,
    has_zeros: bool,
    width: usize,
    places: Option<usize>,
}

impl Field {
    fn parse(options: &str, kind: Option<char>) -> Option<Self> {
        let (width, places) = match options.split_once('.') {
            Some((width, places)) => (width, Some(places.parse().ok()?)),
            None => (options, None),
        };
        let (is_left, width) = width.strip_prefix('-').map_or((false, width), |it| (true, it));
        let has_zeros = !is_left && width.starts_with('0');
        let width = if width.is_empty() { 0 } else { width.parse().ok()? };
        match (kind?, places) {
            (kind @ ('s' | 'd'), None) | (kind @ 'f', None | Some(..=MAX_PLACES)) => {
                Some(Self { kind, is_left, has_zeros, width, places })
            }
            _ => None,
        }
    }

    fn show(&self, value: Value) -> Result<String, String> {
        check_length("printf", self.width)?;
        let places = self.places.unwrap_or(6);
        let (mut shown, has_digits) = match (self.kind, value) {
            ('s', Value::Text(text)) => (text, false),
            ('s' | 'd', Value::Integer(number)) => (number.to_string(), true),
            ('f', Value::Integer(number)) => (format!("{:.places$}", number as f64), true),
            ('f', Value::Float(number)) => {
                (format!("{number:.places$}").to_lowercase(), number.is_finite())
            }
            (kind, _) => {
                let takes = match kind {
                    's' => "text",
                    'd' => "an integer",
                    _ => "a number",
                };
                return Err(format!("%{kind} in `printf` takes {takes}; cast its value"));
            }
        };
        let (at, filler) = match self.has_zeros && has_digits {
            true => (usize::from(shown.starts_with('-')), "0"),
            false => (if self.is_left { shown.len() } else { 0 }, " "),
        };
        shown.insert_str(at, &filler.repeat(self.width.saturating_sub(shown.chars().count())));
        Ok(shown)
    }
}
