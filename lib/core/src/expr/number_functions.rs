//! The functions of numbers. Outside its domain a function fails its row, as in PostgreSQL.

use super::kernel::{Outcome, Rows};
use super::number::{self, Rounding};
use super::table::Entry;
use super::table::Takes::{Any, Float, Integer, Number};
use super::vector::Data;
use crate::DataType;

const FLOAT: DataType = DataType::Float;

pub(super) const ENTRIES: &[Entry] = &[
    Entry::new(&["abs"], &[Number])
        .manual(&["abs(number)"], "the number without its sign")
        .gives_its_type(|rows| unary(rows, i64::checked_abs, f64::abs))
        .failing(),
    Entry::new(&["sign"], &[Number])
        .manual(&["sign(number)"], "-1, 0 or 1")
        .gives_its_type(|rows| {
            unary(rows, |n| Some(n.signum()), |x| f64::from(i8::from(x > 0.0) - i8::from(x < 0.0)))
        })
        .monotone(),
    Entry::new(&["floor"], &[Number])
        .manual(&["floor(number)"], "the greatest whole number that is not above it")
        .gives_its_type(|rows| unary(rows, Some, f64::floor))
        .keeping_integers()
        .monotone(),
    Entry::new(&["ceil", "ceiling"], &[Number])
        .manual(&["ceil(number)"], "the least whole number that is not below it")
        .gives_its_type(|rows| unary(rows, Some, f64::ceil))
        .keeping_integers()
        .monotone(),
    Entry::new(&["round"], &[Number, Integer])
        .manual(
            &["round(number)", "round(number, places)"],
            "the nearest number with so many decimal places. Halves round away from zero",
        )
        .optional(1)
        .gives_its_type(|rows| rounded(rows, Rounding::Nearest))
        .monotone()
        .failing(),
    Entry::new(&["trunc"], &[Number, Integer])
        .manual(&["trunc(number)", "trunc(number, places)"], "the number without its further digits")
        .optional(1)
        .gives_its_type(|rows| rounded(rows, Rounding::TowardsZero))
        .monotone(),
    Entry::new(&["mod"], &[Any, Any])
        .manual(&["mod(a, b)"], "`a % b`, which has the sign of `a`")
        .means("$1 % $2"),
    Entry::new(&["//"], &[Integer, Integer])
        .manual(&["integer // integer"], "the quotient without its fraction")
        .gives_its_type(quotient)
        .failing(),
    Entry::new(&["//"], &[Float, Float])
        .manual(&["float // float"], "the same as `/`, as in DuckDB")
        .means("$1 / $2"),
    Entry::new(&["sqrt"], &[Float])
        .manual(&["sqrt(number)"], "the square root")
        .gives(FLOAT, |rows| {
            of_float(rows, |x| match x < 0.0 {
                true => Err(format!("`sqrt` takes no negative number, such as {x:?}")),
                false => Ok(Some(x.sqrt())),
            })
        })
        .monotone()
        .failing(),
    Entry::new(&["power", "pow"], &[Float, Float])
        .manual(&["power(a, b)", "a ^ b"], "`a` to the power of `b`, as a float")
        .gives(FLOAT, |rows| of_floats(rows, power))
        .failing(),
    Entry::new(&["exp"], &[Float])
        .manual(&["exp(number)"], "e to that power")
        .gives(FLOAT, |rows| {
            of_float(rows, |x| match x.exp() {
                f64::INFINITY if x.is_finite() => Err(format!("exp({x:?}) overflows a float")),
                result => Ok(Some(result)),
            })
        })
        .monotone()
        .failing(),
    Entry::new(&["ln"], &[Float])
        .manual(&["ln(number)"], "the natural logarithm")
        .gives(FLOAT, |rows| of_float(rows, |x| Ok(Some(above_zero(x)?.ln()))))
        .monotone()
        .failing(),
    Entry::new(&["log10", "log"], &[Float])
        .manual(&["log10(number)"], "the logarithm to base 10")
        .gives(FLOAT, |rows| of_float(rows, |x| Ok(Some(above_zero(x)?.log10()))))
        .monotone()
        .failing(),
    Entry::new(&["log2"], &[Float])
        .manual(&["log2(number)"], "the logarithm to base 2")
        .gives(FLOAT, |rows| of_float(rows, |x| Ok(Some(above_zero(x)?.log2()))))
        .monotone()
        .failing(),
    Entry::new(&["log"], &[Float, Float])
        .manual(&["log(base, number)"], "the logarithm to that base")
        .gives(FLOAT, |rows| of_floats(rows, logarithm))
        .failing(),
    Entry::new(&["pi"], &[]).manual(&["pi()"], "3.141592653589793").means("3.141592653589793::float"),
    Entry::new(&["isnan"], &[Float])
        .manual(&["isnan(number)"], "whether it is NaN")
        .means("$1 = 'NaN'::float"),
    Entry::new(&["width_bucket"], &[Float, Float, Float, Integer])
        .manual(
            &["width_bucket(number, low, high, count)"],
            "which of `count` equal ranges from `low` to `high` it is in, from 1. Before them it is 0, and from `high` on `count + 1`",
        )
        .gives(DataType::Integer, |rows| {
            let [numbers, lows, highs] = [rows.floats(0)?, rows.floats(1)?, rows.floats(2)?];
            let counts = rows.integers(3)?;
            rows.each_integer(|row| width_bucket(numbers[row], lows[row], highs[row], counts[row]))
        })
        .monotone()
        .failing(),
    Entry::new(&["hash_code"], &[Any]).manual(
        &["hash_code(value)"],
        "the top 16 bits of any value's hash, from 0 to 65535. A range of the actor's hash codes reads only its own rows. What it picks is [never sampled](accuracy.md#picking-by-hash-code)",
    ),
];

fn unary(
    rows: &mut Rows,
    integer: impl Fn(i64) -> Option<i64>,
    float: impl Fn(f64) -> f64,
) -> Option<Data> {
    number::unary(rows.arguments.first()?, integer, float, rows.out)
}

fn rounded(rows: &mut Rows, rounding: Rounding) -> Option<Data> {
    let places = rows.integers(1);
    let places = |row: usize| places.map_or(0, |all| all[row]);
    number::round(rows.arguments.first()?, places, rounding, rows.out)
}

fn of_float(rows: &mut Rows, compute: impl Fn(f64) -> Outcome<f64>) -> Option<Data> {
    let all = rows.floats(0)?;
    rows.each_float(|row| compute(all[row]))
}

fn of_floats(rows: &mut Rows, compute: impl Fn(f64, f64) -> Outcome<f64>) -> Option<Data> {
    let (firsts, seconds) = (rows.floats(0)?, rows.floats(1)?);
    rows.each_float(|row| compute(firsts[row], seconds[row]))
}

fn quotient(rows: &mut Rows) -> Option<Data> {
    let (dividends, divisors) = (rows.integers(0)?, rows.integers(1)?);
    rows.each_integer(|row| match (dividends[row], divisors[row]) {
        (a @ i64::MIN, -1) => Err(format!("{a} // -1 overflows a 64-bit integer")),
        (a, b) => Ok(a.checked_div(b)),
    })
}

fn power(base: f64, exponent: f64) -> Outcome<f64> {
    let result = base.powf(exponent);
    let fault = if base == 0.0 && exponent < 0.0 {
        "divides by zero"
    } else if base < 0.0 && exponent.is_finite() && exponent.fract() != 0.0 {
        "is not a real number"
    } else if result.is_infinite() && base.is_finite() && exponent.is_finite() {
        "overflows a float"
    } else {
        return Ok(Some(result));
    };
    Err(format!("power({base:?}, {exponent:?}) {fault}"))
}

fn above_zero(number: f64) -> Result<f64, String> {
    match number <= 0.0 {
        true => Err(format!("{number:?} has no logarithm; it takes a number above zero")),
        false => Ok(number),
    }
}

fn logarithm(base: f64, number: f64) -> Outcome<f64> {
    if base == 1.0 && !number.is_nan() {
        return Err("there is no logarithm to base 1".into());
    }
    let result = above_zero(number)?.log10() / above_zero(base)?.log10();
    // The quotient can fall just short of a whole number, which `floor` would then miss.
    let is_whole = result.is_finite() && base.powf(result.round()) == number;
    Ok(Some(if is_whole { result.round() } else { result }))
}

fn width_bucket(number: f64, low: f64, high: f64, count: i64) -> Outcome<i64> {
    if !(1..i32::MAX.into()).contains(&count) {
        return Err(format!("`width_bucket` takes a count from 1 to 2147483646, not {count}"));
    } else if number.is_nan() || !low.is_finite() || !high.is_finite() || low == high {
        return Err("`width_bucket` takes no NaN, and two ends that are finite and differ".into());
    }
    let [number, low, high] = [number, low, high].map(|it| if low < high { it } else { -it });
    if !(low..high).contains(&number) {
        return Ok(Some(if number < low { 0 } else { count + 1 }));
    }
    // Multiplying first keeps a whole number's place exact, and halving keeps the width finite.
    let place = match (count as f64 * (number - low), high - low) {
        (scaled, width) if scaled.is_finite() && width.is_finite() => scaled / width,
        _ => count as f64 * ((number / 2.0 - low / 2.0) / (high / 2.0 - low / 2.0)),
    };
    Ok(Some((place as i64 + 1).min(count)))
}
