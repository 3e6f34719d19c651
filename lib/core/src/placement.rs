//! Which slot a row belongs in.

use arrow_array::Array;
use arrow_array::cast::AsArray;
use arrow_array::types::{Date32Type, Float64Type, Int64Type, TimestampMicrosecondType};
use quadrat_sketch::Hashed;

use crate::DataType;

/// Each row's slot: its actor's, or else its time's, or else that of 0.
pub fn slots(actor: Option<&dyn Array>, time: Option<&dyn Array>, rows: usize) -> Vec<u16> {
    let mut slots = vec![Hashed::integer(0).slot; rows];
    if let Some(time) = time
        && actor.is_none_or(|actor| actor.null_count() > 0)
    {
        place(time, &mut slots);
    }
    if let Some(actor) = actor {
        place(actor, &mut slots);
    }
    slots
}

/// Sets the slot of each row that has a value in `key`.
fn place(key: &dyn Array, slots: &mut [u16]) {
    fn each<T>(
        values: impl IntoIterator<Item = Option<T>>,
        slots: &mut [u16],
        hash: impl Fn(T) -> Hashed,
    ) {
        for (value, slot) in values.into_iter().zip(slots) {
            if let Some(value) = value {
                *slot = hash(value).slot;
            }
        }
    }
    match DataType::from_arrow(key.data_type()) {
        Some(DataType::Integer) => each(key.as_primitive::<Int64Type>(), slots, Hashed::integer),
        Some(DataType::Float) => each(key.as_primitive::<Float64Type>(), slots, Hashed::float),
        Some(DataType::Text) => {
            each(key.as_string::<i32>(), slots, |text| Hashed::bytes(text.as_bytes()))
        }
        Some(DataType::Boolean) => {
            each(key.as_boolean(), slots, |truth| Hashed::integer(truth.into()))
        }
        Some(DataType::Date) => {
            each(key.as_primitive::<Date32Type>(), slots, |days| Hashed::integer(days.into()))
        }
        Some(DataType::Timestamp) => {
            each(key.as_primitive::<TimestampMicrosecondType>(), slots, Hashed::integer)
        }
        Some(DataType::Interval) | None => unreachable!("no table has a column of another type"),
    }
}

#[cfg(test)]
mod tests {
    use arrow_array::{BooleanArray, Date32Array, Float64Array, Int64Array, StringArray};

    use super::*;

    fn slot(number: i64) -> u16 {
        Hashed::integer(number).slot
    }

    #[test]
    fn a_row_is_placed_by_its_actor_or_else_its_time() {
        let actors = StringArray::from(vec![Some("abc"), None, None]);
        let days = Date32Array::from(vec![Some(5), Some(-7), None]);
        let abc = Hashed::bytes(b"abc").slot;
        assert_eq!(slots(Some(&actors), Some(&days), 3), [abc, slot(-7), slot(0)]);
        assert_eq!(slots(Some(&actors), None, 3), [abc, slot(0), slot(0)]);
        assert_eq!(slots(None, Some(&days), 3), [slot(5), slot(-7), slot(0)]);
    }

    #[test]
    fn equal_values_share_a_slot_whatever_their_type() {
        let integers = Int64Array::from(vec![1, 0]);
        let floats = Float64Array::from(vec![1.0, -0.0]);
        let booleans = BooleanArray::from(vec![true, false]);
        for actors in [&integers as &dyn Array, &floats, &booleans] {
            assert_eq!(slots(Some(actors), None, 2), [slot(1), slot(0)]);
        }
    }
}
