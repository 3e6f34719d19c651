//! The casts of Arrow columns that provably change no value.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{
    Date32Type, Decimal128Type, Float64Type, Int64Type, TimestampMicrosecondType,
};
use arrow_array::{Array, ArrayRef, ArrowPrimitiveType, BooleanArray};
use arrow_cast::{CastOptions, cast, cast_with_options};
use arrow_schema::{ArrowError, DataType as Arrow, TimeUnit};
use quadrat_core::time::{DATES, DAY_MICROS, TIMESTAMPS};
use quadrat_core::{DataType, plain_id};

use super::arrow_text::{nanos_in, texts};
use crate::values::moment::Spelling;
use crate::values::number::{Notation, POWERS_OF_TEN, SAFE_DIGITS, exact_float, exact_integer};
use crate::values::options::{Basis, Options};
use crate::values::syntax::Syntax;

/// The type that an Arrow type stands for.
pub fn natural_type(arrow: &Arrow) -> DataType {
    match arrow {
        Arrow::Boolean => DataType::Boolean,
        Arrow::Date32 | Arrow::Date64 => DataType::Date,
        Arrow::Timestamp(..) => DataType::Timestamp,
        _ if arrow.is_integer() || decimal_scale(arrow).is_some_and(|scale| scale <= 0) => {
            DataType::Integer
        }
        Arrow::Duration(_) => DataType::Float,
        _ if arrow.is_numeric() => DataType::Float,
        _ => DataType::Text,
    }
}

pub fn is_string(arrow: &Arrow) -> bool {
    matches!(arrow, Arrow::Utf8 | Arrow::LargeUtf8 | Arrow::Utf8View)
}

/// Durations as a decimal number of seconds.
pub fn seconds(durations: &ArrayRef, unit: TimeUnit) -> Result<ArrayRef, ArrowError> {
    let counts = cast(durations, &Arrow::Int64)?;
    let digits = counts.as_primitive::<Int64Type>().unary::<_, Decimal128Type>(i128::from);
    let scale = 9 - nanos_in(unit).ilog10() as i8;
    Ok(Arc::new(digits.with_precision_and_scale(38, scale)?))
}

/// Whether each id is stored as it is written. An integer always is.
pub fn are_plain_ids(ids: &ArrayRef) -> bool {
    let is_plain = |id: &str| plain_id(id).len() == id.len();
    ids.as_string_opt::<i32>().is_none_or(|ids| ids.iter().flatten().all(is_plain))
}

/// Whether no other id would have become this float, whose type is `arrow`.
pub fn is_sure_id(id: f64, arrow: &Arrow) -> bool {
    let (bits, digits) = match arrow {
        Arrow::Float64 => (f64::MANTISSA_DIGITS, f64::DIGITS),
        Arrow::Float32 => (f32::MANTISSA_DIGITS, f32::DIGITS),
        _ => (11, 3),
    };
    if id.fract() == 0.0 {
        return id.abs() < (1_u64 << bits) as f64;
    }
    let short = format!("{id:.*e}", digits as usize - 1).parse::<f64>().unwrap_or_default();
    id.is_finite() && (short == id || *arrow == Arrow::Float32 && short as f32 == id as f32)
}

fn decimal_scale(arrow: &Arrow) -> Option<i8> {
    match *arrow {
        Arrow::Decimal32(_, scale)
        | Arrow::Decimal64(_, scale)
        | Arrow::Decimal128(_, scale)
        | Arrow::Decimal256(_, scale) => Some(scale),
        _ => None,
    }
}

/// The array as `wanted`, if a plain cast keeps every value.
pub fn exactly(array: &ArrayRef, wanted: DataType, options: &Options) -> Option<ArrayRef> {
    let arrow = array.data_type();
    let strictly = |to: &Arrow| {
        cast_with_options(array, to, &CastOptions { safe: false, ..CastOptions::default() }).ok()
    };
    match (arrow, wanted) {
        (Arrow::Boolean, DataType::Boolean) => Some(array.clone()),
        (Arrow::Utf8, DataType::Text) if options.nulls.is_empty() => Some(array.clone()),
        (_, DataType::Text) if is_string(arrow) && options.nulls.is_empty() => {
            Some(Arc::new(texts("", array).ok()?))
        }
        (_, DataType::Integer) if arrow.is_integer() => strictly(&Arrow::Int64),
        (_, DataType::Float) if arrow.is_integer() => {
            each::<Int64Type, Float64Type>(&strictly(&Arrow::Int64)?, wanted, exact_float)
        }
        (_, DataType::Float) if arrow.is_floating() => strictly(&Arrow::Float64),
        (_, DataType::Integer) if arrow.is_floating() => {
            each::<Float64Type, Int64Type>(&strictly(&Arrow::Float64)?, wanted, exact_integer)
        }
        (_, DataType::Integer | DataType::Float) => {
            let scale = decimal_scale(arrow)?;
            let unscaled = strictly(&Arrow::Decimal128(38, scale))?;
            let divisor = *POWERS_OF_TEN.get(usize::try_from(scale).ok()?)?;
            if wanted == DataType::Integer {
                let whole = |digits: i128| digits.try_into().ok().filter(|_| scale == 0);
                return each::<Decimal128Type, Int64Type>(&unscaled, wanted, whole);
            }
            each::<Decimal128Type, Float64Type>(&unscaled, wanted, |digits| {
                let is_short = digits.unsigned_abs() < 10_u128.pow(SAFE_DIGITS as u32);
                is_short.then(|| digits as i64 as f64 / divisor)
            })
        }
        (Arrow::Date32 | Arrow::Date64, DataType::Date) => {
            let per_day = if *arrow == Arrow::Date32 { 1 } else { DAY_MICROS / 1000 };
            each::<Int64Type, Date32Type>(&strictly(&Arrow::Int64)?, wanted, |count| {
                let days = i32::try_from(count / per_day).ok()?;
                (count % per_day == 0 && DATES.contains(&days)).then_some(days)
            })
        }
        (Arrow::Timestamp(unit, zone), DataType::Timestamp) => {
            let local_zone = options.zone.as_ref().filter(|_| zone.is_none());
            let in_range = |micros: &i64| TIMESTAMPS.contains(micros);
            let instant = |count: i64| {
                let micros = match nanos_in(*unit) {
                    1 => (count % 1000 == 0).then_some(count / 1000),
                    nanos => count.checked_mul(nanos / 1000),
                };
                let micros = micros.filter(in_range)?;
                Some(local_zone.map_or(micros, |zone| zone.instant(micros))).filter(in_range)
            };
            each::<Int64Type, TimestampMicrosecondType>(&strictly(&Arrow::Int64)?, wanted, instant)
        }
        _ => None,
    }
}

/// Applies [`Options::nulls`] to numbers and times that were never text, by their value.
pub fn without_nulls(
    array: ArrayRef,
    stored_as: &Arrow,
    options: &Options,
) -> Result<ArrayRef, ArrowError> {
    let syntax = match DataType::from_arrow(array.data_type()) {
        Some(DataType::Integer) => Syntax::Integer(Notation::Plain),
        Some(DataType::Float) => Syntax::Float(Notation::Plain),
        Some(DataType::Date) => Syntax::Date(Spelling::Unmistakable),
        Some(DataType::Timestamp) => Syntax::Timestamp(Spelling::Unmistakable),
        _ => return Ok(array),
    };
    let parse = |text: &String| syntax.parse(text, Basis::Existing, options, &mut String::new());
    let words = Vec::from_iter(options.nulls.iter().flat_map(parse));
    if words.is_empty() {
        return Ok(array);
    }
    let is_null = match array.as_primitive_opt::<Float64Type>() {
        Some(floats) => BooleanArray::from_unary(floats, |float| {
            let stored = |null: f64| {
                if *stored_as == Arrow::Float32 { f64::from(null as f32) } else { null }
            };
            let mut nulls = words.iter().map(|word| stored(f64::from_bits(word.cast_unsigned())));
            nulls.any(|null| null == float || null.is_nan() && float.is_nan())
        }),
        None => {
            let counts = cast(&array, &Arrow::Int64)?;
            BooleanArray::from_unary(counts.as_primitive::<Int64Type>(), |n| words.contains(&n))
        }
    };
    arrow_select::nullif::nullif(&array, &is_null)
}

/// Maps every value that isn't NULL, unless `map` refuses one.
fn each<From: ArrowPrimitiveType, To: ArrowPrimitiveType>(
    array: &ArrayRef,
    wanted: DataType,
    map: impl Fn(From::Native) -> Option<To::Native>,
) -> Option<ArrayRef> {
    let mapped = array.as_primitive::<From>().try_unary::<_, To, ()>(|value| map(value).ok_or(()));
    Some(Arc::new(mapped.ok()?.with_data_type(wanted.to_arrow())))
}
