//! A value and the number of rows that hold it, as `Partial.frequencies` lists them.

use prost::{decode_length_delimiter, encode_length_delimiter, length_delimiter_len};

/// What [`write`] appends.
pub fn written_bytes(value: &[u8], rows: usize) -> usize {
    length_delimiter_len(rows) + length_delimiter_len(value.len()) + value.len()
}

#[inline]
pub fn write(value: &[u8], rows: usize, out: &mut Vec<u8>) {
    for number in [rows, value.len()] {
        encode_length_delimiter(number, out).expect("a vector has room");
    }
    out.extend_from_slice(value);
}

/// Takes one value and its rows off the front of `bytes`.
#[inline]
pub fn read<'a>(bytes: &mut &'a [u8]) -> Option<(&'a [u8], usize)> {
    let rows = decode_length_delimiter(&mut *bytes).ok()?;
    let length = decode_length_delimiter(&mut *bytes).ok()?;
    Some((bytes.split_off(..length)?, rows))
}
