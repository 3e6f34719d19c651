//! Finds a value in JSON text, without building the rest.

use std::fmt;

use serde::de::{Deserializer, IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::{Result, invalid, shown};

/// Each step reads the value that the one before it found.
const MAX_STEPS: usize = 32;

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct JsonPath(Vec<JsonStep>);

#[derive(Debug, Serialize, Deserialize)]
pub(super) enum JsonStep {
    Key(String),
    /// From 0, or back from -1.
    Position(i64),
}

impl JsonPath {
    /// Reads a path such as `$.items[0]."unit price"`. Any other text is one key, such as `$os`.
    pub fn new(written: &str) -> Result<Self> {
        let is_path = |rest: &&str| rest.is_empty() || rest.starts_with(['.', '[']);
        let Some(mut rest) = written.strip_prefix('$').filter(is_path) else {
            return Ok(Self(vec![JsonStep::Key(written.into())]));
        };
        let mut steps = Vec::new();
        while !rest.is_empty() {
            let (step, after) = first_step(rest).filter(|_| steps.len() < MAX_STEPS).ok_or_else(|| {
                invalid!(
                    "the JSON path {} is not supported; write up to {MAX_STEPS} keys and positions, as in $.items[0].name",
                    shown(written)
                )
            })?;
            steps.push(step);
            rest = after;
        }
        Ok(Self(steps))
    }

    pub fn steps(&self) -> &[JsonStep] {
        &self.0
    }
}

fn first_step(path: &str) -> Option<(JsonStep, &str)> {
    if let Some(rest) = path.strip_prefix('[') {
        let (position, rest) = rest.split_once(']')?;
        return Some((JsonStep::Position(position.parse().ok()?), rest));
    }
    let rest = path.strip_prefix('.')?;
    let (key, rest) = match rest.strip_prefix('"') {
        Some(quoted) => quoted.split_once('"').filter(|(key, _)| !key.contains('\\'))?,
        None => Some(rest.split_at(rest.find(['.', '[']).unwrap_or(rest.len())))
            .filter(|(key, _)| !key.is_empty() && !key.contains('*'))?,
    };
    Some((JsonStep::Key(key.into()), rest))
}

/// The text of the value at the end of `steps`. Fails unless all of `json` is JSON.
pub(super) fn find<'a>(json: &'a str, steps: &[JsonStep]) -> serde_json::Result<Option<&'a str>> {
    let mut found = json.trim_matches([' ', '\t', '\n', '\r']);
    if steps.is_empty() {
        serde_json::from_str::<IgnoredAny>(found)?;
    }
    for step in steps {
        match member(found, step)? {
            Some(value) => found = value.get(),
            None => return Ok(None),
        }
    }
    Ok(Some(found))
}

fn member<'a>(json: &'a str, step: &JsonStep) -> serde_json::Result<Option<&'a RawValue>> {
    match step {
        JsonStep::Key(key) if json.starts_with('{') => {
            let mut reader = serde_json::Deserializer::from_str(json);
            let value = reader.deserialize_map(LastValueOf(key))?;
            reader.end().map(|()| value)
        }
        JsonStep::Position(position) if json.starts_with('[') => {
            let items: Vec<&RawValue> = serde_json::from_str(json)?;
            let from_start = if *position < 0 { position + items.len() as i64 } else { *position };
            Ok(usize::try_from(from_start).ok().and_then(|it| items.get(it).copied()))
        }
        _ => serde_json::from_str::<IgnoredAny>(json).map(|_| None),
    }
}

/// As in PostgreSQL, the last of a repeated key counts.
struct LastValueOf<'a>(&'a str);

impl<'de> Visitor<'de> for LastValueOf<'_> {
    type Value = Option<&'de RawValue>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> Result<Self::Value, A::Error> {
        /// Is copied only if it has an escape.
        #[derive(Deserialize)]
        struct Key<'a>(#[serde(borrow)] std::borrow::Cow<'a, str>);

        let mut found = None;
        while let Some((Key(key), value)) = object.next_entry()? {
            found = if key == self.0 { Some(value) } else { found };
        }
        Ok(found)
    }
}
