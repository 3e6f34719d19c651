//! The casts that do more than change a type.

use super::cast;
use super::kernel::Rows;
use super::number::{Rounding, round_float};
use super::table::Entry;
use super::table::Takes::{Any, Float, Integer};
use super::vector::Data;
use crate::DataType;

pub(super) const ENTRIES: &[Entry] = &[
    Entry::new(&["CAST"], &[Any])
        .manual(
            &["try_cast(value AS type)"],
            "the value as that type, or NULL where `CAST` would fail. Text such as `'1.5'` is rounded to an integer",
        )
        // The planner gives the call its type, and has it forgive.
        .gives_its_type(try_cast)
        .failing(),
    Entry::new(&["NUMERIC"], &[Float, Integer, Integer])
        .manual(
            &["value::numeric(digits, places)"],
            "a float, rounded to those places. It fails if that has more digits in all",
        )
        .gives(DataType::Float, numeric)
        .monotone()
        .failing(),
    Entry::new(&["REAL"], &[Float])
        .manual(&["value::real"], "the nearest 32-bit float, as a float")
        .gives(DataType::Float, real)
        .monotone()
        .failing(),
];

fn try_cast(rows: &mut Rows) -> Option<Data> {
    let (Some(texts), DataType::Integer) = (rows.texts(0), rows.data_type) else {
        return cast::cast(rows.arguments.first()?, rows.data_type, rows.zone, rows.out);
    };
    rows.each_integer(|row| {
        let text = texts.str(row).trim();
        // Past this, a float has lost some of the digits.
        let is_exact = |number: &f64| number.abs() < (1u64 << f64::MANTISSA_DIGITS) as f64;
        let rounded = || text.parse().ok().filter(is_exact).map(|it: f64| it.round() as i64);
        Ok(text.parse().ok().or_else(rounded))
    })
}

fn numeric(rows: &mut Rows) -> Option<Data> {
    let (numbers, digits, places) = (rows.floats(0)?, rows.integers(1)?, rows.integers(2)?);
    rows.each_float(|row| {
        let (number, digits, places) = (numbers[row], digits[row], places[row]);
        let rounded = round_float(number, places, Rounding::Nearest);
        match rounded.abs() >= 10f64.powf(digits as f64 - places as f64) {
            true => Err(format!("{number:?} doesn't fit numeric({digits}, {places})")),
            false => Ok(Some(rounded)),
        }
    })
}

fn real(rows: &mut Rows) -> Option<Data> {
    let numbers = rows.floats(0)?;
    rows.each_float(|row| match (numbers[row], numbers[row] as f32) {
        (wide, narrow) if narrow.is_finite() == wide.is_finite() => Ok(Some(narrow.into())),
        (wide, _) => Err(format!("{wide:e} overflows a real")),
    })
}
