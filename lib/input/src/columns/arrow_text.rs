//! Any Arrow value as text that tells it from every other: lists and maps as JSON, bytes as hex.

use std::fmt::{Display, Write};

use arrow_array::builder::StringBuilder;
use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{Array, ListLikeArray, StringArray};
use arrow_cast::cast;
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use arrow_schema::{ArrowError, DataType as Arrow, TimeUnit};
use quadrat_core::time::{TIMESTAMPS, format_date};
use quadrat_core::{Error, Result, invalid, shown};
use serde_json::json;
use uuid::Uuid;

use super::names::MAX_NESTING;
use crate::values::moment::DAY_NANOS;
use crate::values::number::is_float_word;

/// The most text that one column of one batch may spell out to. Repeated values are stored once,
/// so a small batch can stand for far more.
const MAX_COLUMN_BYTES: usize = 256 << 20;

/// Appends the text of a row that isn't NULL.
type Printer<'a> = Box<dyn Fn(usize, &mut String) -> Result<(), ArrowError> + 'a>;

pub fn unreadable(name: &str, cause: impl Display) -> Error {
    invalid!("column {} can't be read: {cause}", shown(name))
}

fn too_much_text() -> ArrowError {
    let limit_mib = MAX_COLUMN_BYTES >> 20;
    ArrowError::MemoryError(format!(
        "one batch holds over {limit_mib} MiB of text; write smaller batches"
    ))
}

pub fn texts(name: &str, array: &dyn Array) -> Result<StringArray> {
    spell_out(array).map_err(|error| unreadable(name, error))
}

fn spell_out(array: &dyn Array) -> Result<StringArray, ArrowError> {
    if let Some(views) = array.as_string_view_opt() {
        let bytes = views.lengths().map(|length| length as usize).sum();
        if bytes > MAX_COLUMN_BYTES {
            return Err(too_much_text());
        }
        let mut builder = StringBuilder::with_capacity(views.len(), bytes);
        builder.extend(views);
        return Ok(builder.finish());
    }
    let (write, nulls) = (printer(array, 1)?, array.logical_nulls());
    let (mut builder, mut text) = (StringBuilder::with_capacity(array.len(), 0), String::new());
    for row in 0..array.len() {
        if nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) {
            builder.append_null();
            continue;
        }
        text.clear();
        write(row, &mut text)?;
        if builder.values_slice().len() + text.len() > MAX_COLUMN_BYTES {
            return Err(too_much_text());
        }
        builder.append_value(&text);
    }
    Ok(builder.finish())
}

fn printer(array: &dyn Array, depth: usize) -> Result<Printer<'_>, ArrowError> {
    if depth > MAX_NESTING {
        let cause = format!("it is nested deeper than the limit of {MAX_NESTING}");
        return Err(ArrowError::InvalidArgumentError(cause));
    }
    Ok(match array.data_type() {
        Arrow::Date32 => times(array, DAY_NANOS, None)?,
        Arrow::Date64 => times(array, 1_000_000, None)?,
        Arrow::Timestamp(unit, zone) => {
            times(array, nanos_in(*unit).into(), Some(if zone.is_some() { "Z" } else { "" }))?
        }
        // Sixteen bytes are how Parquet and Arrow store a UUID. Arrow prints other widths in hex.
        Arrow::FixedSizeBinary(16) => Box::new(move |row, text| {
            let uuid = Uuid::from_slice(array.as_fixed_size_binary().value(row));
            write!(text, "{}", uuid.unwrap_or_default()).map_err(unwritten)
        }),
        Arrow::Binary | Arrow::LargeBinary | Arrow::BinaryView => {
            let views = cast(array, &Arrow::BinaryView)?;
            Box::new(move |row, text| write_bytes(views.as_binary_view().value(row), text))
        }
        Arrow::List(_) => list(array.as_list::<i32>(), depth)?,
        Arrow::LargeList(_) => list(array.as_list::<i64>(), depth)?,
        Arrow::FixedSizeList(..) => list(array.as_fixed_size_list(), depth)?,
        Arrow::Map(..) => {
            let (map, offsets) = (array.as_map(), array.as_map().value_offsets());
            items(map.entries(), depth, |row| offsets[row] as usize..offsets[row + 1] as usize)?
        }
        Arrow::Struct(fields) => {
            let columns = array.as_struct().columns().iter();
            let members = columns.map(|column| json_printer(column, depth + 1));
            let members = members.collect::<Result<Vec<_>, _>>()?;
            Box::new(move |row, text| {
                text.push('{');
                for (at, (field, write)) in fields.iter().zip(&members).enumerate() {
                    let (comma, key) = (if at > 0 { "," } else { "" }, json!(field.name()));
                    write!(text, "{comma}{key}:").map_err(unwritten)?;
                    write(row, text)?;
                }
                text.push('}');
                Ok(())
            })
        }
        Arrow::Dictionary(..) if !array.as_any_dictionary().values().is_empty() => {
            let dictionary = array.as_any_dictionary();
            let (keys, write) =
                (dictionary.normalized_keys(), printer(dictionary.values(), depth + 1)?);
            Box::new(move |row, text| write(keys[row], text))
        }
        other @ (Arrow::Union(..) | Arrow::ListView(_) | Arrow::LargeListView(_)) => {
            let cause =
                format!("the type {other} is not supported; write it as a list or a string");
            return Err(ArrowError::InvalidArgumentError(cause));
        }
        _ => {
            const STRICT: FormatOptions<'_> = FormatOptions::new().with_display_error(false);
            let formatter = ArrayFormatter::try_new(array, &STRICT)?;
            Box::new(move |row, text| formatter.value(row).write(text))
        }
    })
}

pub fn nanos_in(unit: TimeUnit) -> i64 {
    match unit {
        TimeUnit::Second => 1_000_000_000,
        TimeUnit::Millisecond => 1_000_000,
        TimeUnit::Microsecond => 1000,
        TimeUnit::Nanosecond => 1,
    }
}

fn unwritten(error: std::fmt::Error) -> ArrowError {
    ArrowError::ExternalError(Box::new(error))
}

/// UTF-8 stays as it is. Other bytes are written as PostgreSQL does, and so is text that could be
/// taken for them.
fn write_bytes(bytes: &[u8], text: &mut String) -> Result<(), ArrowError> {
    match str::from_utf8(bytes) {
        Ok(valid) if !valid.starts_with("\\x") => text.push_str(valid),
        _ => {
            text.push_str("\\x");
            bytes.iter().try_for_each(|byte| write!(text, "{byte:02x}")).map_err(unwritten)?;
        }
    }
    Ok(())
}

/// ISO 8601, or the bare count for a time beyond the calendar. Timestamps have a `suffix`.
fn times(
    array: &dyn Array,
    unit_nanos: i128,
    suffix: Option<&'static str>,
) -> Result<Printer<'static>, ArrowError> {
    let counts = cast(array, &Arrow::Int64)?.as_primitive::<Int64Type>().clone();
    Ok(Box::new(move |row, text| {
        let nanos = i128::from(counts.value(row)) * unit_nanos;
        if !i64::try_from(nanos.div_euclid(1000)).is_ok_and(|micros| TIMESTAMPS.contains(&micros)) {
            return write!(text, "{}", counts.value(row)).map_err(unwritten);
        }
        text.push_str(&format_date(nanos.div_euclid(DAY_NANOS) as i32));
        let since_midnight = jiff::SignedDuration::from_nanos(nanos.rem_euclid(DAY_NANOS) as i64);
        if suffix.is_some() || !since_midnight.is_zero() {
            let clock = jiff::civil::Time::midnight().wrapping_add(since_midnight);
            write!(text, "T{clock}{}", suffix.unwrap_or_default()).map_err(unwritten)?;
        }
        Ok(())
    }))
}

fn list(list: &impl ListLikeArray, depth: usize) -> Result<Printer<'_>, ArrowError> {
    items(list.values(), depth, |row| list.element_range(row))
}

fn items<'a>(
    values: &'a dyn Array,
    depth: usize,
    range: impl Fn(usize) -> std::ops::Range<usize> + 'a,
) -> Result<Printer<'a>, ArrowError> {
    let write = json_printer(values, depth + 1)?;
    Ok(Box::new(move |row, text| {
        text.push('[');
        for (at, item) in range(row).enumerate() {
            if text.len() > MAX_COLUMN_BYTES {
                return Err(too_much_text());
            }
            text.push_str(if at > 0 { "," } else { "" });
            write(item, text)?;
        }
        text.push(']');
        Ok(())
    }))
}

/// Like [`printer`], for a value within JSON: it may be `null`, and text has quotes.
fn json_printer(array: &dyn Array, depth: usize) -> Result<Printer<'_>, ArrowError> {
    let (write, nulls) = (printer(array, depth)?, array.logical_nulls());
    let arrow = array.data_type();
    let is_bare = arrow.is_nested() || arrow.is_numeric() || *arrow == Arrow::Boolean;
    Ok(Box::new(move |row, text| {
        if nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) {
            text.push_str("null");
            return Ok(());
        }
        let start = text.len();
        write(row, text)?;
        if !is_bare || is_float_word(&text[start..]) {
            let string = json!(text.split_off(start));
            write!(text, "{string}").map_err(unwritten)?;
        }
        Ok(())
    }))
}
