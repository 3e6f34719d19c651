//! `printf` and `format`, with the common part of C's patterns and of Python's.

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
                    extend("printf", text, &field.show("printf", value)?)?;
                }
            }
            rest = end.as_str();
        }
        extend("printf", text, rest).map(Some)
    })
}

pub(super) fn format(rows: &mut Rows) -> Option<Data> {
    let (patterns, arguments) = (rows.texts(0)?, rows.arguments);
    rows.each_longer_text(|row, text| {
        let mut values = arguments[1..].iter().map(|argument| argument.value(row));
        let mut rest = patterns.str(row);
        while let Some((plain, after)) = rest.find(['{', '}']).map(|at| rest.split_at(at)) {
            extend("format", text, plain)?;
            if after.starts_with("{{") || after.starts_with("}}") {
                extend("format", text, &after[..1])?;
                rest = &after[2..];
                continue;
            }
            let inside;
            (inside, rest) =
                after.strip_prefix('{').and_then(|it| it.split_once('}')).ok_or(UNKNOWN_BRACES)?;
            let value = values.next().ok_or("`format` has more fields than values")?;
            let field = Field::in_braces(inside, &value).ok_or(UNKNOWN_BRACES)?;
            extend("format", text, &field.show("format", value)?)?;
        }
        // PostgreSQL's `format` has fields such as %s, which would otherwise be shown as they are.
        if values.next().is_some() {
            return Err("`format` has more values than {} fields; for %s, use printf".into());
        }
        extend("format", text, rest).map(Some)
    })
}

const UNKNOWN_BRACES: &str = "`format` takes only fields such as {}, {:,}, {:05d} and {:,.2f}";
const UNKNOWN_FIELD: &str =
    "`printf` takes only %s, %d, %f and %%, with a width and places as in %-8s, %05d or %.2f";

fn is_kind(character: char) -> bool {
    !matches!(character, '0'..='9' | '-' | '.' | ',')
}

struct Field {
    kind: char,
    is_left: bool,
    has_zeros: bool,
    has_commas: bool,
    width: usize,
    places: Option<usize>,
}

/// The kind of a float that is shown with as many digits as it has.
const WHOLE_FLOAT: char = 'r';

impl Field {
    fn in_braces(inside: &str, value: &Value) -> Option<Self> {
        let options = if inside.is_empty() { "" } else { inside.strip_prefix(':')? };
        match (options, value) {
            ("", Value::Text(_)) => Self::parse("", Some('s')),
            ("" | ",", Value::Float(_)) => {
                Some(Self { kind: WHOLE_FLOAT, ..Self::parse(options, Some('f'))? })
            }
            ("" | ",", _) => Self::parse(options, Some('d')),
            _ => {
                let others = options.strip_suffix(['d', 'f']).filter(|it| !it.starts_with('-'))?;
                Self::parse(others, options.chars().last())
            }
        }
    }

    fn parse(options: &str, kind: Option<char>) -> Option<Self> {
        let (width, places) = match options.split_once('.') {
            Some((width, places)) => (width, Some(places.parse().ok()?)),
            None => (options, None),
        };
        let (has_commas, width) = width.strip_suffix(',').map_or((false, width), |it| (true, it));
        let (is_left, width) = width.strip_prefix('-').map_or((false, width), |it| (true, it));
        let has_zeros = !is_left && width.starts_with('0');
        let width = if width.is_empty() { 0 } else { width.parse().ok()? };
        match (kind?, places) {
            (kind, _) if has_commas && (has_zeros || kind == 's') => None,
            (kind @ ('s' | 'd'), None) | (kind @ 'f', None | Some(..=MAX_PLACES)) => {
                Some(Self { kind, is_left, has_zeros, has_commas, width, places })
            }
            _ => None,
        }
    }

    fn show(&self, function: &str, value: Value) -> Result<String, String> {
        check_length(function, self.width)?;
        let places = self.places.unwrap_or(6);
        let (mut shown, has_digits) = match (self.kind, value) {
            ('s', Value::Text(text)) => (text, false),
            ('s' | 'd', Value::Integer(number)) => (number.to_string(), true),
            ('f', Value::Integer(number)) => (format!("{:.places$}", number as f64), true),
            ('f', Value::Float(number)) => {
                (format!("{number:.places$}").to_lowercase(), number.is_finite())
            }
            (WHOLE_FLOAT, Value::Float(number)) => {
                let point = if number.fract() == 0.0 { ".0" } else { "" };
                (format!("{number}{point}").to_lowercase(), number.is_finite())
            }
            (kind, _) => {
                let takes = match kind {
                    's' => "text",
                    'd' => "an integer",
                    _ => "a number",
                };
                return Err(format!("this field of `{function}` takes {takes}; cast its value"));
            }
        };
        if self.has_commas && has_digits {
            let (first, end) =
                (usize::from(shown.starts_with('-')), shown.find('.').unwrap_or(shown.len()));
            (first + 1..end).rev().skip(2).step_by(3).for_each(|at| shown.insert(at, ','));
        }
        let (at, filler) = match self.has_zeros && has_digits {
            true => (usize::from(shown.starts_with('-')), "0"),
            false => (if self.is_left { shown.len() } else { 0 }, " "),
        };
        shown.insert_str(at, &filler.repeat(self.width.saturating_sub(shown.chars().count())));
        Ok(shown)
    }
}
