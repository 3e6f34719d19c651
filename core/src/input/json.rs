//! JSON Lines: one object a line, with nested keys joined by dots.
//!
//! Values are taken as raw text, so that no number is rounded before its column's type is known.
//! An array stays the text that it was written as.

use std::borrow::Cow;
use std::fmt;
use std::io::Read;

use serde::Deserialize;
use serde::de::{self, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::{Cell, Lines, MAX_NESTING, Names, Rows, shown};
use crate::{Error, Result, invalid};

pub fn read(mut lines: Lines<impl Read>, rows: &mut impl Rows) -> Result<()> {
    let mut walk = Walk {
        rows,
        names: Names::default(),
        last_lines: Vec::new(),
        expected: 0,
        path: String::new(),
        depth: 0,
        line: 0,
        failure: None,
    };
    while let Some((line, text)) = lines.next_line()? {
        let text = text.trim_ascii();
        if text.is_empty() {
            continue;
        }
        if !text.starts_with('{') {
            let way_out = match text.starts_with('[') {
                true => "`jq -c '.[]'` turns an array into such lines",
                false => "mend or remove it",
            };
            let text = shown(text);
            return Err(invalid!(
                "line {line}: {text} is not one JSON object on a line; {way_out}"
            ));
        }
        (walk.line, walk.expected) = (line, 0);
        walk.object(text)?;
        walk.rows.end_row()?;
    }
    Ok(())
}

/// A string that is borrowed unless it has escapes.
#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

struct Walk<'a, R> {
    rows: &'a mut R,
    names: Names,
    /// For each column, the last line that had it.
    last_lines: Vec<u64>,
    /// The column that comes next if this row has its keys in the usual order.
    expected: usize,
    path: String,
    depth: usize,
    line: u64,
    /// Carries our own error past serde, which has a type of its own for them.
    failure: Option<Error>,
}

impl<R: Rows> Walk<'_, R> {
    fn object(&mut self, text: &str) -> Result<()> {
        let mut parser = serde_json::Deserializer::from_str(text);
        let parsed = parser.deserialize_map(&mut *self).and_then(|()| parser.end());
        parsed.map_err(|error| self.failure.take().unwrap_or_else(|| self.malformed(text, &error)))
    }

    fn malformed(&self, text: &str, error: &serde_json::Error) -> Error {
        let message = error.to_string();
        let cause = message.split(" at line ").next().unwrap_or_default();
        let rest = text.get(error.column().saturating_sub(1)..).filter(|_| !error.is_eof());
        let near = rest.map(|rest| format!(" at {}", shown(rest))).unwrap_or_default();
        // Python writes these bare by default.
        let way_out = match rest
            .is_some_and(|rest| rest.starts_with("NaN") || rest.starts_with("Infinity"))
        {
            true => "put quotes around NaN and Infinity",
            false => "each line must be one whole object",
        };
        invalid!("line {}: invalid JSON{near}: {cause}; {way_out}", self.line)
    }

    fn value(&mut self, raw: &str) -> Result<()> {
        let inner = raw.get(1..raw.len() - 1).unwrap_or_default();
        let unescaped: Text<'_>;
        let cell = match raw.as_bytes()[0] {
            b'{' if !inner.trim_ascii().is_empty() => return self.nested(raw),
            b'{' | b'n' => None,
            b'[' => Some(Cell::String(raw)),
            b'"' if !inner.contains('\\') => Some(Cell::String(inner)),
            b'"' => {
                unescaped =
                    serde_json::from_str(raw).map_err(|error| self.malformed(raw, &error))?;
                Some(Cell::String(&unescaped.0))
            }
            _ => Some(Cell::Bare(raw)),
        };
        let line = self.line;
        let column = self.column().map_err(|error| error.context(format_args!("line {line}")))?;
        cell.map_or(Ok(()), |cell| self.rows.cell(column, cell, line))
    }

    fn nested(&mut self, raw: &str) -> Result<()> {
        if self.depth + 1 == MAX_NESTING {
            return Err(invalid!(
                "line {}: {} is nested deeper than the limit of {MAX_NESTING} objects; write it \
                 as a string",
                self.line,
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
                let column = self.names.add(&self.path)?;
                self.rows.column(&self.path)?;
                self.last_lines.push(0);
                column
            }
        };
        if std::mem::replace(&mut self.last_lines[column], self.line) == self.line {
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
