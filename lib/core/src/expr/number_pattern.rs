//! `to_char` of a number, with the common part of PostgreSQL's patterns.

use serde::{Deserialize, Serialize};

use super::kernel::Rows;
use super::scalar::Prepared;
use super::vector::Data;
use crate::{Result, Value, cut_short, invalid};

const MAX_BYTES: usize = 256;

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct NumberPattern {
    /// `FM`, which drops padding and the zeros at the end.
    is_trimmed: bool,
    prefix: String,
    /// Of `9`, `0` and `,`.
    whole: String,
    /// After the point, of `9` and `0`.
    fraction: String,
    suffix: String,
}

impl NumberPattern {
    pub fn parse(written: &str) -> Result<Self> {
        let pattern = written.to_ascii_uppercase().replace('G', ",").replace('D', ".");
        let rest = pattern.trim_start_matches("FM");
        let after_prefix = rest.trim_start_matches(['$', '€', '£']);
        let digits = after_prefix.trim_end_matches(['%', ' ', '€']);
        let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
        let is_digit = |it: char| matches!(it, '9' | '0');
        if written.len() > MAX_BYTES
            || digits.ends_with('.')
            || !whole.split(',').all(|group| !group.is_empty() && group.chars().all(is_digit))
            || !fraction.chars().all(is_digit)
        {
            return Err(invalid!(
                "the pattern `{}` is not supported; for a number, `to_char` takes one such as 'FM$9,990.00' or '990.9%'",
                cut_short(written, 40)
            ));
        }
        Ok(Self {
            is_trimmed: rest.len() < pattern.len(),
            prefix: rest[..rest.len() - after_prefix.len()].into(),
            whole: whole.into(),
            fraction: fraction.into(),
            suffix: after_prefix[digits.len()..].into(),
        })
    }

    /// `number` is in decimal, without an exponent.
    fn write(&self, number: &str, out: &mut String) {
        let (whole, mut fraction) = rounded(number.trim_start_matches('-'), self.fraction.len());
        let is_zero = whole.is_empty() && fraction.bytes().all(|it| it == b'0');
        let places = self.whole.replace(',', "");
        let mut whole = if whole.len() > places.len() {
            fraction = "#".repeat(fraction.len());
            "#".repeat(places.len())
        } else {
            format!("{whole:0>0$}", places.trim_start_matches('9').len())
        };
        if self.is_trimmed {
            let least = self.fraction.trim_end_matches('9').len();
            fraction.truncate(fraction.trim_end_matches('0').len().max(least));
        }
        if whole.is_empty() && fraction.is_empty() {
            whole.push('0');
        }
        let (mut digits, mut backwards) = (whole.chars().rev().peekable(), String::new());
        for place in self.whole.chars().rev() {
            backwards.extend(if place == ',' { digits.peek().map(|_| ',') } else { digits.next() });
        }
        backwards.extend((number.starts_with('-') && !is_zero).then_some('-'));
        let (signed, width) = (String::from_iter(backwards.chars().rev()), self.whole.len() + 1);
        let (width, point) = (
            if self.is_trimmed { 0 } else { width },
            if self.fraction.is_empty() { "" } else { "." },
        );
        out.push_str(&format!("{}{signed:>width$}{point}{fraction}{}", self.prefix, self.suffix));
    }
}

/// The digits before the point, without zeros in front, and so many after it. Halves go up.
fn rounded(number: &str, places: usize) -> (String, String) {
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let mut digits = format!("0{whole}{fraction:0<0$.0$}", places + 1).into_bytes();
    if digits.pop().is_some_and(|next| next >= b'5') {
        let last = digits.iter().rposition(|it| *it != b'9').unwrap_or(0);
        digits[last] += 1;
        digits[last + 1..].fill(b'0');
    }
    let mut whole = String::from_iter(digits.into_iter().map(char::from));
    let fraction = whole.split_off(whole.len() - places);
    (whole.trim_start_matches('0').into(), fraction)
}

pub(super) fn to_char(rows: &mut Rows) -> Option<Data> {
    let Prepared::NumberPattern(pattern) = rows.prepared else { return None };
    let numbers = &rows.arguments[0];
    rows.each_text(|row, text| {
        match numbers.value(row) {
            Value::Integer(number) => pattern.write(&number.to_string(), text),
            Value::Float(number) if number.is_finite() => pattern.write(&number.to_string(), text),
            _ => return Err("`to_char` takes only finite numbers".into()),
        }
        Ok(Some(()))
    })
}
