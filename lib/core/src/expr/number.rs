//! Arithmetic. A result that doesn't fit fails its row; it never wraps.

use super::evaluate::RowStates;
use super::vector::{Data, Vector};
use super::{Function, Operator};
use crate::DataType;
use crate::time::DATES;

pub(super) fn arithmetic(
    operator: Operator,
    left: &Vector,
    right: &Vector,
    data_type: DataType,
    out: &mut RowStates,
) -> Option<Data> {
    let divides = matches!(operator, Operator::Divide | Operator::Remainder);
    let sign = || Function::Arithmetic(operator).symbol();
    match (&left.data, &right.data) {
        (Data::Integers(l), Data::Integers(r)) => {
            if divides {
                (0..r.len()).filter(|row| r[*row] == 0).for_each(|row| out.set_null(row));
            }
            let fits = |result: &i64| {
                data_type != DataType::Date
                    || i32::try_from(*result).is_ok_and(|days| DATES.contains(&days))
            };
            let compute = |row: usize| match operator {
                Operator::Add => l[row].checked_add(r[row]).filter(fits),
                Operator::Subtract => l[row].checked_sub(r[row]).filter(fits),
                Operator::Multiply => l[row].checked_mul(r[row]),
                Operator::Remainder => Some(l[row].checked_rem(r[row]).unwrap_or(0)),
                Operator::Divide => None,
            };
            let cause = |row: usize| match data_type {
                DataType::Date => "adding days moves a date outside the years 1 to 9999".into(),
                DataType::Interval => "an interval is longer than 292,000 years".into(),
                _ => format!(
                    "{} {} {} overflows a 64-bit integer; cast one side to float",
                    l[row],
                    sign(),
                    r[row]
                ),
            };
            Some(Data::Integers(out.try_each(compute, cause)))
        }
        (Data::Floats(l), Data::Floats(r)) => {
            if divides {
                (0..r.len()).filter(|row| r[*row] == 0.0).for_each(|row| out.set_null(row));
            }
            let compute = |row: usize| {
                let (l, r) = (l[row], r[row]);
                let result = match operator {
                    Operator::Add => l + r,
                    Operator::Subtract => l - r,
                    Operator::Multiply => l * r,
                    Operator::Divide => l / r,
                    Operator::Remainder => l % r,
                };
                (!result.is_infinite() || l.is_infinite() || r.is_infinite()).then_some(result)
            };
            let cause =
                |row: usize| format!("{:e} {} {:e} overflows a float", l[row], sign(), r[row]);
            Some(Data::Floats(out.try_each(compute, cause)))
        }
        _ => None,
    }
}

pub(super) fn unary(
    value: &Vector,
    integer: impl Fn(i64) -> Option<i64>,
    float: impl Fn(f64) -> f64,
    out: &mut RowStates,
) -> Option<Data> {
    match &value.data {
        Data::Integers(all) => Some(Data::Integers(out.try_each(
            |row| integer(all[row]),
            |row| format!("changing the sign of {} overflows a 64-bit integer", all[row]),
        ))),
        Data::Floats(all) => Some(Data::Floats(all.iter().map(|number| float(*number)).collect())),
        Data::Texts(_) => None,
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Rounding {
    /// Halves go away from zero.
    Nearest,
    TowardsZero,
}

pub(super) fn round(
    value: &Vector,
    places: impl Fn(usize) -> i64,
    rounding: Rounding,
    out: &mut RowStates,
) -> Option<Data> {
    match &value.data {
        Data::Integers(all) => Some(Data::Integers(out.try_each(
            |row| round_integer(all[row], places(row), rounding),
            |row| format!("rounding {} overflows a 64-bit integer", all[row]),
        ))),
        Data::Floats(all) => Some(Data::Floats(out.try_each(
            |row| {
                Some(round_float(all[row], places(row), rounding))
                    .filter(|it| it.is_finite() == all[row].is_finite())
            },
            |row| format!("rounding {:e} overflows a float", all[row]),
        ))),
        Data::Texts(_) => None,
    }
}

fn round_integer(number: i64, places: i64, rounding: Rounding) -> Option<i64> {
    let step = 10i128.pow(places.clamp(-20, 0).unsigned_abs() as u32);
    let half = if rounding == Rounding::Nearest { step / 2 } else { 0 };
    let away = i128::from(number) + i128::from(number.signum()) * half;
    (away / step * step).try_into().ok()
}

/// Rounds the digits that a float is shown with. So 1.005 rounds up, although the nearest float is
/// a little less.
pub(super) fn round_float(number: f64, places: i64, rounding: Rounding) -> f64 {
    /// The greatest power of ten that a float holds exactly.
    const EXACT_POWER: u64 = 22;
    let whole = |it: f64| if rounding == Rounding::Nearest { it.round() } else { it.trunc() };
    if places == 0 || !number.is_finite() {
        return whole(number);
    } else if places.unsigned_abs() <= EXACT_POWER {
        let step = 10u128.pow(places.unsigned_abs() as u32) as f64;
        let scaled = if places < 0 { number / step } else { number * step };
        // Only near a half, or a whole number, can the error of scaling change the answer.
        let from_half = (scaled.abs().fract() - 0.5).abs();
        let margin = if rounding == Rounding::Nearest { from_half } else { 0.5 - from_half };
        if margin > 4.0 * f64::EPSILON * scaled.abs() {
            return if places < 0 { whole(scaled) * step } else { whole(scaled) / step };
        }
    }
    round_digits(number, places, rounding).unwrap_or(number)
}

fn round_digits(number: f64, places: i64, rounding: Rounding) -> Option<f64> {
    let shown = format!("{number:e}");
    let (digits, exponent) = shown.split_once('e')?;
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let exponent = exponent.parse::<i64>().ok()? - fraction.len() as i64;
    let digits = format!("{whole}{fraction}").parse().ok()?;
    let rounded = round_integer(digits, places.saturating_add(exponent), rounding)?;
    format!("{rounded}e{exponent}").parse().ok()
}
