//! JSON: an object for each row, with nested keys joined by dots.
//!
//! Values are taken as raw text, so that no number is rounded before its column's type is known.
//! An array within a row stays text.

mod items;
pub mod shape;

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;

use quadrat_core::{Error, MAX_COLUMNS, Result, invalid, shown};
use serde::Deserialize;
use serde::de::{self, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use self::items::Items;
use self::shape::JsonShape;
use crate::bytes::lines::{Lines, MARK};
use crate::columns::names::{MAX_NESTING, Names};
use crate::columns::row_sink::{RawCell, Reject, RowSink, is_reject_note};
use crate::values::syntax::RowPlace;

pub fn read(
    lines: Lines<'_>,
    shape: JsonShape,
    rows: &mut impl RowSink,
    reject: Reject<'_>,
) -> Result<()> {
    read_each(lines, shape, rows, |_, text, flaw| match flaw {
        Some(cause) => reject(cause, &text.replace(['\r', '\n'], " ")),
        None => Ok(()),
    })
}

/// Gives `visit` every row's place and text, and the cause if it is bad.
pub fn read_each(
    mut lines: Lines<'_>,
    shape: JsonShape,
    rows: &mut impl RowSink,
    mut visit: impl FnMut(RowPlace, &str, Option<Error>) -> Result<()>,
) -> Result<()> {
    let mut walk = Walk::default();
    if shape == JsonShape::Items {
        let mut items = Items::new(lines);
        while let Some((place, text)) = items.next_item()? {
            visit(place, text, walk.read_row(text, place, rows)?)?;
        }
        return Ok(());
    }
    while let Some((line, text)) = lines.next_line()? {
        let (place, text) = (RowPlace::Line(line), text.trim_start_matches(MARK).trim_ascii());
        if !text.is_empty() && !is_reject_note(text) {
            visit(place, text, walk.read_row(text, place, rows)?)?;
        }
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

/// Walks the keys of one row after another. Each key is a column.
#[derive(Default)]
struct Walk {
    names: Names,
    /// For each column, the last row that had it.
    last_places: Vec<Option<RowPlace>>,
    place: RowPlace,
    /// The key that is being read, after those of the objects around it.
    path: String,
    depth: usize,
    /// The column that comes next if this row has its keys in the usual order.
    expected: usize,
    /// For each cell of the row: its column, its place in `texts`, and whether it is a string.
    cells: Vec<(usize, Range<usize>, bool)>,
    texts: String,
    /// There was no room for a column, so no further row can be read.
    is_lost: bool,
    /// Carries our own error past serde, which has a type of its own for them.
    failure: Option<Error>,
}

impl Walk {
    /// Returns the cause if the row is bad, but those after it can be read.
    fn read_row(
        &mut self,
        text: &str,
        place: RowPlace,
        rows: &mut impl RowSink,
    ) -> Result<Option<Error>> {
        if !text.starts_with('{') {
            let is_line = matches!(place, RowPlace::Line(_));
            let way_out = match is_line && text.starts_with('[') {
                true => "`jq -c '.[]'` turns an array into such lines",
                false => "mend or remove it",
            };
            let wanted = if is_line { "one JSON object on a line" } else { "a JSON object" };
            return Ok(Some(invalid!("{place}: {} is not {wanted}; {way_out}", shown(text))));
        }
        (self.place, self.depth, self.expected) = (place, 0, 0);
        self.path.clear();
        self.cells.clear();
        self.texts.clear();
        let announced = self.last_places.len();
        let walked = self.object(text);
        for name in (announced..).map_while(|column| self.names.get(column)) {
            rows.column(name).map_err(|error| error.context(place))?;
        }
        if let Err(cause) = walked {
            return if self.is_lost { Err(cause) } else { Ok(Some(cause)) };
        }
        let cells = self.cells.iter().cloned();
        let cell = |(column, at, is_string)| RawCell { column, text: &self.texts[at], is_string };
        rows.row(cells.map(cell), place)
    }

    fn object(&mut self, text: &str) -> Result<()> {
        let mut parser = serde_json::Deserializer::from_str(text);
        let parsed = parser.deserialize_map(&mut *self).and_then(|()| parser.end());
        parsed.map_err(|error| self.failure.take().unwrap_or_else(|| self.malformed(text, &error)))
    }

    fn malformed(&self, text: &str, error: &serde_json::Error) -> Error {
        let message = error.to_string();
        // serde_json counts lines within the row, so its position would mislead.
        let position = format!(" at line {} column {}", error.line(), error.column());
        let cause = message.trim_end_matches(&position);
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
        let text = match raw.as_bytes()[0] {
            b'{' if !inner.trim_ascii().is_empty() => return self.nested(raw),
            b'{' | b'n' => None,
            b'[' => Some(compact(raw)),
            b'"' if !inner.contains('\\') => Some(inner.into()),
            b'"' => Some(serde_json::from_str(raw).map_err(|error| self.malformed(raw, &error))?),
            _ => Some(raw.into()),
        };
        let column = self.column().map_err(|error| error.context(self.place))?;
        if let Some(text) = text {
            let start = self.texts.len();
            self.texts.push_str(&text);
            self.cells.push((column, start..self.texts.len(), raw.starts_with(['"', '['])));
        }
        Ok(())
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
        let Self { names, last_places, path, is_lost, .. } = self;
        let is_expected = names.get(self.expected) == Some(path);
        let column = match is_expected.then_some(self.expected).or_else(|| names.position(path)) {
            Some(column) => column,
            None => {
                *is_lost = last_places.len() == MAX_COLUMNS;
                let column = names.add(path)?;
                last_places.push(None);
                column
            }
        };
        if last_places[column].replace(self.place) == Some(self.place) {
            return Err(invalid!(
                "column {} has two values in one row (nested keys are joined by dots, and names \
                 match in any letter case); rename one key",
                shown(path)
            ));
        }
        self.expected = column + 1;
        Ok(column)
    }
}

impl<'de> Visitor<'de> for &mut Walk {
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
