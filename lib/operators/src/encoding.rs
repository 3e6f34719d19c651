//! A batch as bytes, for the few rows that travel between servers.
//!
//! Each column is why its rows failed, if any did, and then each row's state and value, as in a key.

use quadrat_core::expr::{State, Vector};
use quadrat_core::{DataType, Error, Result, Value, key};

use crate::{Batch, Context};

impl Batch {
    /// Empty if it has no rows.
    pub fn encode(&self, context: &Context) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        if self.rows() == 0 {
            return Ok(bytes);
        }
        key::encode_integer(self.rows() as i64, &mut bytes);
        for column in &self.columns {
            let values = self.values(column, context)?;
            context.host.take_memory(2 * values.memory_bytes())?;
            key::encode(&values.failure.clone().map_or(Value::Null, Value::Text), &mut bytes);
            for row in 0..values.len() {
                bytes.push(u8::from(values.states[row] == State::Failed));
                values.encode(row, &mut bytes);
            }
        }
        Ok(bytes)
    }

    /// Each row becomes an actor of its own.
    pub fn decode(mut bytes: &[u8], types: impl Iterator<Item = DataType>) -> Result<Self> {
        let rows = key::decode(DataType::Integer, &mut bytes)?.as_i64().unwrap_or(0) as u32;
        let column = |data_type| {
            let (failure, mut values, mut failed) =
                (key::decode(DataType::Text, &mut bytes)?, Vec::new(), Vec::new());
            for row in 0..rows as usize {
                let cut_short =
                    || Error::Internal("the rows without an actor are cut short".into());
                failed
                    .extend((*bytes.split_off_first().ok_or_else(cut_short)? == 1).then_some(row));
                values.push(key::decode(data_type, &mut bytes)?);
            }
            let mut vector = Vector::from_values(data_type, &values);
            failed.into_iter().for_each(|row| vector.states[row] = State::Failed);
            if let Value::Text(cause) = failure {
                vector.failure = Some(cause);
            }
            Ok(vector.into())
        };
        Ok(Self {
            columns: types.map(column).collect::<Result<_>>()?,
            bounds: (0..=rows).collect(),
        })
    }
}
