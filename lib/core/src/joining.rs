//! The text that `string_agg` makes of values that are already in order.

use serde::{Deserialize, Serialize};

use crate::{MAX_VALUE_BYTES, Result, invalid};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Joining {
    pub separator: String,
    pub is_distinct: bool,
}

impl Joining {
    /// Takes each run of equal values, with its number of rows. `None` if there are none.
    pub fn join<T: AsRef<[u8]>>(
        &self,
        runs: impl Iterator<Item = (T, u64)>,
    ) -> Result<Option<Vec<u8>>> {
        let (mut joined, separator) = (None::<Vec<u8>>, self.separator.as_bytes());
        for (value, rows) in runs {
            let value = value.as_ref();
            // Empty text never reaches the limit, which is all that bounds this loop.
            let is_once = self.is_distinct || (value.is_empty() && separator.is_empty());
            for _ in 0..if is_once { 1 } else { rows } {
                let before = if joined.is_some() { separator } else { &[] };
                let text = joined.get_or_insert_default();
                if text.len() + before.len() + value.len() > MAX_VALUE_BYTES {
                    return Err(invalid!(
                        "`string_agg` would make a text of more than 1 MiB; \
                         give it fewer rows, or write string_agg(DISTINCT ...)"
                    ));
                }
                text.extend_from_slice(before);
                text.extend_from_slice(value);
            }
        }
        Ok(joined)
    }
}
