//! An actor is a name, not a quantity, so its ids are never parsed as floats.
//!
//! A column of ids is integer if each is a whole number in plain digits, and otherwise text. Both
//! hold the [`plain_id`], so an id means the same whatever type its column has.

use quadrat_core::plain_id;

use super::number::{is_digits, plain_integer};
use super::syntax::Flaw;

#[inline]
pub fn integer_id(text: &str) -> Result<i64, Flaw> {
    match plain_id(text) {
        "0" => Ok(0),
        id => plain_integer(id).ok_or_else(|| match has_lost_digits(id) {
            true => Flaw::LostDigits,
            false => Flaw::NotPlain,
        }),
    }
}

/// What databases, R and pandas write for NULL in CSV. Other words, such as `Nat`, may be names.
#[inline]
pub fn is_no_actor(cell: &str) -> bool {
    matches!(cell, "\\N" | "NA" | "NaN" | "NULL" | "null")
}

/// Whether this is a long number as spreadsheets and awk shorten it, such as `1.23457E+15`.
#[inline]
pub fn has_lost_digits(id: &str) -> bool {
    /// No program shortens a number of fewer digits.
    const MIN_EXPONENT: u16 = 6;
    let id = id.strip_prefix('-').unwrap_or(id);
    if !matches!(id.as_bytes(), [b'1'..=b'9', b'.' | b',' | b'e' | b'E', ..]) {
        return false;
    }
    let Some((fraction, exponent)) = id[1..].split_once(['e', 'E']) else { return false };
    // With neither a point nor a plus sign, it is likelier an id in hexadecimal.
    let is_number = fraction.get(1..).map_or(exponent.starts_with('+'), is_digits);
    is_number && exponent.parse::<u16>().is_ok_and(|exponent| exponent >= MIN_EXPONENT)
}
