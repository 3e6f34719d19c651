//! A vector as bytes. The first says how wide each value is.
//!
//! Integers in a narrow range are each their distance from a base, where 0 is NULL. Anything else is
//! written as the values of a [key](crate::key) are.

use super::vector::{Data, State, Vector};
use crate::{DataType, Error, Result};

const AS_KEYS: u8 = 0;

pub(super) fn write(vector: &Vector, out: &mut Vec<u8>) {
    let each = || vector.integers().iter().zip(&vector.states);
    let valid = each().filter(|(_, state)| **state == State::Valid);
    let (least, greatest) =
        valid.fold((i64::MAX, i64::MIN), |(low, high), (it, _)| (low.min(*it), high.max(*it)));
    let fits =
        |width: &usize| least <= greatest && greatest.abs_diff(least) < (1 << (8 * width)) - 1;
    let Some(width) = [1, 2, 4].into_iter().find(fits) else {
        out.push(AS_KEYS);
        return (0..vector.len()).for_each(|row| vector.encode(row, out));
    };
    out.push(width as u8);
    out.extend(least.to_le_bytes());
    for (number, state) in each() {
        let distance = if *state == State::Valid { number.abs_diff(least) as u32 + 1 } else { 0 };
        out.extend(distance.to_le_bytes());
        out.truncate(out.len() - (4 - width));
    }
}

/// Takes a vector of so many rows off the front of `bytes`.
pub(super) fn read(data_type: DataType, rows: usize, bytes: &mut &[u8]) -> Result<Vector> {
    let cut_short = || Error::Internal("a lookup is cut short".into());
    let width = match *bytes.split_off_first().ok_or_else(cut_short)? {
        AS_KEYS => {
            let mut vector = Vector::from_values(data_type, []);
            return (0..rows).try_for_each(|_| vector.push_encoded(bytes)).map(|()| vector);
        }
        width => usize::from(width),
    };
    let (base_bytes, rest) = bytes.split_first_chunk().ok_or_else(cut_short)?;
    let (base, all);
    (base, (all, *bytes)) = (
        i64::from_le_bytes(*base_bytes),
        rest.split_at_checked(rows.saturating_mul(width)).ok_or_else(cut_short)?,
    );
    let distances: Vec<i64> = match width {
        1 => all.iter().map(|it| i64::from(*it)).collect(),
        2 => all.as_chunks().0.iter().map(|it| u16::from_le_bytes(*it).into()).collect(),
        4 => all.as_chunks().0.iter().map(|it| u32::from_le_bytes(*it).into()).collect(),
        _ => return Err(cut_short()),
    };
    let states =
        distances.iter().map(|it| if *it == 0 { State::Null } else { State::Valid }).collect();
    let numbers = distances.into_iter().map(|distance| base.wrapping_add(distance.max(1) - 1));
    Ok(Vector::new(data_type, Data::Integers(numbers.collect()), states))
}

#[cfg(test)]
#[test]
fn values_come_back_at_every_width() {
    use crate::Value::{Integer, Null};
    for least in [i64::MIN, -7, i64::MAX - (1 << 33)] {
        for span in [0, 253, 254, 255, 65_534, 65_535, (1 << 32) - 2, (1 << 32) - 1, 1 << 33] {
            let (values, mut bytes) = ([Integer(least + span), Null, Integer(least)], Vec::new());
            write(&Vector::from_values(DataType::Integer, &values), &mut bytes);
            let back = read(DataType::Integer, 3, &mut &bytes[..]).unwrap();
            assert_eq!([0, 1, 2].map(|row| back.value(row)), values);
            assert!(read(DataType::Integer, 4, &mut &bytes[..]).is_err());
        }
    }
}
