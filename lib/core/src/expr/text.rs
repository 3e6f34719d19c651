//! `||` and `LIKE`.

use super::evaluate::RowStates;
use super::like::Pattern;
use super::text_meter::has_room_for;
use super::vector::{Data, Texts, Vector};
use crate::DataType;

/// The most text that `||` or a function may make for one block of rows.
const MAX_BLOCK_BYTES: usize = 256 << 20;

/// Whether so much passes that limit, or finds no room in memory.
#[inline]
pub(super) fn is_too_much(bytes: usize) -> bool {
    bytes > MAX_BLOCK_BYTES || !has_room_for(bytes)
}

/// Fails every row, for passing that limit.
pub(super) fn too_long(maker: &str, out: &mut RowStates) -> Data {
    let cause = || format!("{maker} makes more than 256 MiB of text from one block of rows");
    (0..out.states.len()).for_each(|row| out.fail(row, cause));
    Vector::repeat(DataType::Text, &crate::Value::Null, out.states.len()).data
}

pub(super) fn concat(arguments: impl Iterator<Item = Vector>, rows: usize) -> Vector {
    let mut out = RowStates::valid(rows);
    let mut parts = Vec::new();
    let mut total_bytes = 0;
    for argument in arguments {
        out.inherit(&argument);
        if let Data::Texts(part) = argument.data {
            total_bytes += part.iter().map(<[u8]>::len).sum::<usize>();
            parts.push(part);
        }
        if is_too_much(total_bytes) {
            let data = too_long("`||`", &mut out);
            return out.finish(DataType::Text, data);
        }
    }
    let (mut joined, mut text) = (Texts::default(), Vec::new());
    for row in 0..rows {
        text.clear();
        parts.iter().for_each(|part| text.extend_from_slice(part.get(row)));
        joined.push(&text);
    }
    out.finish(DataType::Text, Data::Texts(joined))
}

pub(super) fn like(
    text: &Vector,
    pattern: &Vector,
    ignore_case: bool,
    escape: Option<char>,
    out: &mut RowStates,
) -> Option<Data> {
    let (Data::Texts(texts), Data::Texts(patterns)) = (&text.data, &pattern.data) else {
        return None;
    };
    let mut compiled = (&b""[..], Pattern::new("", ignore_case, escape));
    let matches = |row| {
        if compiled.0 != patterns.get(row) {
            compiled = (patterns.get(row), Pattern::new(patterns.str(row), ignore_case, escape));
        }
        Some(compiled.1.as_ref()?.matches(texts.str(row)).into())
    };
    let cause =
        |row| format!("the LIKE pattern `{}` ends with its escape character", patterns.str(row));
    Some(Data::Integers(out.try_each(matches, cause)))
}
