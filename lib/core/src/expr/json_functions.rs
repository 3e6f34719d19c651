//! The functions that read JSON. It has no type of its own, and is text.

use super::json_path::{JsonPath, JsonStep, find};
use super::kernel::{Rows, place_of};
use super::scalar::Prepared;
use super::table::Entry;
use super::table::Takes::{Constant, Integer, Text};
use super::vector::Data;
use crate::{DataType, Result, invalid, shown};

const TEXT: DataType = DataType::Text;

pub(super) const ENTRIES: &[Entry] = &[
    Entry::new(&["->"], &[Text, Constant])
        .manual(&["json -> 'key'"], "the value of that key or path, as JSON")
        .prepared_by(path)
        .gives(TEXT, as_json)
        .failing(),
    Entry::new(&["->"], &[Text, Integer])
        .manual(&["json -> n"], "item `n` of an array, as JSON. The first is 0 and the last is -1")
        .gives(TEXT, as_json)
        .failing(),
    Entry::new(&["->>"], &[Text, Constant])
        .manual(
            &["json ->> 'key'"],
            "the value of that key or path, as text: a string loses its quotes, and `null` is NULL",
        )
        .prepared_by(path)
        .gives(TEXT, as_text)
        .failing(),
    Entry::new(&["->>"], &[Text, Integer])
        .manual(&["json ->> n"], "item `n` of an array, as text")
        .gives(TEXT, as_text)
        .failing(),
    Entry::new(&["json_extract"], &[Text, Constant])
        .manual(&["json_extract(json, '$.path')"], "the same as `->`")
        .prepared_by(path_but_no_pointer)
        .gives(TEXT, as_json)
        .failing(),
    Entry::new(&["json_extract_string"], &[Text, Constant])
        .manual(&["json_extract_string(json, '$.path')"], "the same as `->>`")
        .prepared_by(path_but_no_pointer)
        .gives(TEXT, as_text)
        .failing(),
    Entry::new(&["json_valid"], &[Text])
        .manual(&["json_valid(text)"], "whether the text is JSON")
        .gives(DataType::Boolean, |rows| {
            let texts = rows.texts(0)?;
            rows.each_integer(|row| Ok(Some(find(texts.str(row), &[]).is_ok().into())))
        }),
    Entry::new(&["JSON"], &[Text])
        .manual(&["text::json", "text::jsonb"], "the same text. It fails unless that is JSON")
        .gives(TEXT, |rows| rows.each_part(|_, text| found(text, &[]).map(|_| Some(0..text.len()))))
        .failing(),
];

fn path(constants: &[&str]) -> Result<Prepared> {
    JsonPath::new(constants[0]).map(Prepared::JsonPath)
}

/// DuckDB reads `/a/b` as two steps.
fn path_but_no_pointer(constants: &[&str]) -> Result<Prepared> {
    if constants[0].starts_with('/') {
        return Err(invalid!("a JSON pointer is not supported; write a path, such as $.items[0]"));
    }
    path(constants)
}

fn found<'a>(json: &'a str, steps: &[JsonStep]) -> Result<Option<&'a str>, String> {
    find(json, steps).map_err(|error| not_json(json, &error))
}

fn not_json(text: &str, error: &serde_json::Error) -> String {
    format!("{} is not JSON ({error}); try_cast(x AS json) gives NULL for such text", shown(text))
}

/// A row's value, by the call's path or else by its position.
fn value_at<'a>(
    json: &'a str,
    prepared: &Prepared,
    position: Option<i64>,
) -> Result<Option<&'a str>, String> {
    match prepared {
        Prepared::JsonPath(path) => found(json, path.steps()),
        _ => found(json, position.map(JsonStep::Position).as_slice()),
    }
}

fn as_json(rows: &mut Rows) -> Option<Data> {
    let (prepared, positions) = (rows.prepared, rows.integers(1));
    rows.each_part(|row, json| {
        let value = value_at(json, prepared, positions.map(|all| all[row]))?;
        Ok(value.map(|value| place_of(value, json)))
    })
}

fn as_text(rows: &mut Rows) -> Option<Data> {
    let (texts, prepared, positions) = (rows.texts(0)?, rows.prepared, rows.integers(1));
    rows.each_longer_text(|row, text| {
        match value_at(texts.str(row), prepared, positions.map(|all| all[row]))? {
            None | Some("null") => return Ok(None),
            Some(quoted) if quoted.starts_with('"') => {
                *text = serde_json::from_str(quoted).map_err(|error| not_json(quoted, &error))?;
            }
            Some(other) => text.push_str(other),
        }
        Ok(Some(()))
    })
}
