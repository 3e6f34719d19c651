//! JSON: an object for each row, with nested keys joined by dots.
//!
//! Values are taken as raw text, so that no number is rounded before its column's type is known.
//! An array within a row stays text.

mod items;

use std::borrow::Cow;
use std::fmt;
use std::io::Read;

use quadrat_core::{Error, MAX_COLUMNS, Result, invalid, shown};
use serde::Deserialize;
use serde::de::{self, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use self::items::Items;
use crate::{Cell, Lines, MAX_NESTING, Names, Place, Rows, is_reject_note};

/// How text that is known to be JSON holds its rows.
#[derive(Clone, Copy)]
pub(crate) enum Layout {
    Lines,
    Items,
}

impl Layout {
    /// Goes by whether the first line is one whole object, or too long to tell.
    pub fn of(text: impl Read) -> Result<Self> {
        const SAMPLE_BYTES: u64 = 64 << 10;
        let mut sample = Vec::new();
        text.take(SAMPLE_BYTES).read_to_end(&mut sample)?;
        let start =
            sample.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&sample).trim_ascii_start();
        let line = start.split(|byte| matches!(byte, b'\r' | b'\n')).next().unwrap_or_default();
        let mut values = serde_json::Deserializer::from_slice(line).into_iter::<de::IgnoredAny>();
        Ok(match (line.first(), values.next()) {
            (Some(b'['), _) => Self::Items,
            (Some(b'{'), Some(Ok(_))) if values.next().is_some() => Self::Items,
            (Some(b'{'), Some(Err(cut))) if cut.is_eof() && line.len() < start.len() => Self::Items,
            _ => Self::Lines,
        })
    }

    pub fn read(self, text: Lines<impl Read>, rows: &mut impl Rows) -> Result<()> {
        match self {
            Self::Lines => read(text, rows),
            Self::Items => read_items(text, rows),
        }
    }
}

/// Reads JSON Lines.
pub fn read(mut lines: Lines<impl Read>, rows: &mut impl Rows) -> Result<()> {
    let mut walk = Walk::new(rows);
    while let Some((line, text)) = lines.next_line()? {
        let text = text.trim_ascii();
        if !text.is_empty() && !is_reject_note(text) {
            walk.row(text, Place::Line(line))?;
        }
    }
    Ok(())
}

/// Reads an array of objects, or objects that each take several lines.
pub fn read_items(text: Lines<impl Read>, rows: &mut impl Rows) -> Result<()> {
    let (mut items, mut walk) = (Items::new(text), Walk::new(rows));
    while let Some((place, text)) = items.next_item()? {
        walk.row(text, place)?;
    }
    Ok(())
}

/// Indented JSON without the white space between its tokens. JSON on one line stays as it is, or
/// it would differ from the same value in rows already stored.
fn compact(json: &str) -> Cow<'_, str> {
    if !json.contains('\n') {
        return json.into();
    }
    let (mut in_string, mut is_escaped) = (false, false);
    let is_kept = |&character: &char| {
        in_string ^= character == '"' && !is_escaped;
        is_escaped = in_string && character == '\\' && !is_escaped;
        in_string || !character.is_ascii_whitespace()
    };
    json.chars().filter(is_kept).collect()
}

/// A string that is borrowed unless it has escapes.
#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

struct Walk<'a, R> {
    rows: &'a mut R,
    names: Names,
    /// For each column, the last row that had it.
    last_places: Vec<Option<Place>>,
    /// The column that comes next if this row has its keys in the usual order.
    expected: usize,
    path: String,
    depth: usize,
    place: Place,
    /// The columns went wrong, so no further row can be read.
    is_lost: bool,
    /// Carries our own error past serde, which has a type of its own for them.
    failure: Option<Error>,
}

impl<'a, R: Rows> Walk<'a, R> {
    fn new(rows: &'a mut R) -> Self {
        Self {
            rows,
            names: Names::default(),
            last_places: Vec::new(),
            expected: 0,
            path: String::new(),
            depth: 0,
            place: Place::Line(0),
            is_lost: false,
            failure: None,
        }
    }

    fn row(&mut self, text: &str, place: Place) -> Result<()> {
        (self.place, self.expected, self.depth) = (place, 0, 0);
        self.path.clear();
        let is_line = matches!(place, Place::Line(_));
        let walked = if text.starts_with('{') {
            self.object(text).and_then(|()| self.rows.check_row())
        } else {
            let way_out = match is_line && text.starts_with('[') {
                true => "`jq -c '.[]'` turns an array into such lines",
                false => "mend or remove it",
            };
            let wanted = if is_line { "one JSON object on a line" } else { "a JSON object" };
            Err(invalid!("{place}: {} is not {wanted}; {way_out}", shown(text)))
        };
        match walked {
            Ok(()) => self.rows.end_row(),
            Err(cause) if self.is_lost => Err(cause),
            Err(cause) if is_line => self.rows.bad_row(cause, text),
            Err(cause) => self.rows.bad_row(cause, &text.replace(['\r', '\n'], " ")),
        }
    }

    fn object(&mut self, text: &str) -> Result<()> {
        let mut parser = serde_json::Deserializer::from_str(text);
        let parsed = parser.deserialize_map(&mut *self).and_then(|()| parser.end());
        parsed.map_err(|error| self.failure.take().unwrap_or_else(|| self.malformed(text, &error)))
    }

    fn malformed(&self, text: &str, error: &serde_json::Error) -> Error {
        let message = error.to_string();
        let cause = message.split(" at line ").next().unwrap_or_default();
        let line = text.split('\n').nth(error.line().saturating_sub(1)).unwrap_or_default();
        let rest = line.get(error.column().saturating_sub(1)..).filter(|_| !error.is_eof());
        let near = rest.map(|rest| format!(" at {}", shown(rest))).unwrap_or_default();
        // Python writes these bare by default.
        let way_out = match rest
            .is_some_and(|rest| rest.starts_with("NaN") || rest.starts_with("Infinity"))
        {
            true => "put quotes around NaN and Infinity",
            false => "each row must be one whole object",
        };
        invalid!("{}: invalid JSON{near}: {cause}; {way_out}", self.place)
    }

    fn value(&mut self, raw: &str) -> Result<()> {
        let inner = raw.get(1..raw.len() - 1).unwrap_or_default();
        let (unescaped, array): (Text<'_>, Cow<'_, str>);
        let cell = match raw.as_bytes()[0] {
            b'{' if !inner.trim_ascii().is_empty() => return self.nested(raw),
            b'{' | b'n' => None,
            b'[' => {
                array = compact(raw);
                Some(Cell::String(&array))
            }
            b'"' if !inner.contains('\\') => Some(Cell::String(inner)),
            b'"' => {
                unescaped =
                    serde_json::from_str(raw).map_err(|error| self.malformed(raw, &error))?;
                Some(Cell::String(&unescaped.0))
            }
            _ => Some(Cell::Bare(raw)),
        };
        let column = self.column().map_err(|error| error.context(self.place))?;
        cell.map_or(Ok(()), |cell| self.rows.cell(column, cell, self.place))
    }

    fn nested(&mut self, raw: &str) -> Result<()> {
        if self.depth + 1 == MAX_NESTING {
            return Err(invalid!(
                "{}: {} is nested deeper than the limit of {MAX_NESTING} objects; write it \
                 as a string",
                self.place,
                shown(&self.path)
            ));
        }
        self.path.push('.');
        self.depth += 1;
        self.object(raw)?;
        self.depth -= 1;
        Ok(())
    }

    /// The column of the current key, which a row may have only once.
    fn column(&mut self) -> Result<usize> {
        let known = match self.names.get(self.expected) {
            Some(name) if name == self.path => Some(self.expected),
            _ => self.names.position(&self.path),
        };
        let column = match known {
            Some(column) => column,
            None => {
                let is_full = self.last_places.len() == MAX_COLUMNS;
                let column = self.names.add(&self.path).inspect_err(|_| self.is_lost = is_full)?;
                self.rows.column(&self.path).inspect_err(|_| self.is_lost = true)?;
                self.last_places.push(None);
                column
            }
        };
        if self.last_places[column].replace(self.place) == Some(self.place) {
            return Err(invalid!(
                "column {} has two values in one row (nested keys are joined by dots, and names \
                 match in any letter case); rename one key",
                shown(&self.path)
            ));
        }
        self.expected = column + 1;
        Ok(column)
    }
}

impl<'de, R: Rows> Visitor<'de> for &mut Walk<'_, R> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        let prefix_bytes = self.path.len();
        while let Some((key, value)) = map.next_entry::<Text<'de>, &RawValue>()? {
            self.path.push_str(&key.0);
            if let Err(error) = self.value(value.get()) {
                self.failure = Some(error);
                return Err(de::Error::custom("refused"));
            }
            self.path.truncate(prefix_bytes);
        }
        Ok(())
    }
}
