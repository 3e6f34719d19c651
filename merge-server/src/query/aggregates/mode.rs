//! `mode`, from each group's values and their rows.

use std::cmp::Reverse;

use quadrat_core::{Result, Value};
use quadrat_service::resources::Job;

use super::frequencies::{Reading, ascending};

pub struct Mode {
    /// Whether a tie goes to the greatest value.
    pub descending: bool,
}

impl Reading for Mode {
    fn read<K: Ord + Copy>(
        &self,
        entries: &mut [(K, u64)],
        value_of: impl Fn(K) -> Value,
        job: &Job,
    ) -> Result<Value> {
        let all = ascending(entries, job)?;
        let commonest = match self.descending {
            true => all.max_by_key(|(key, rows)| (*rows, *key)),
            false => all.max_by_key(|(key, rows)| (*rows, Reverse(*key))),
        };
        Ok(commonest.map_or(Value::Null, |(key, _)| value_of(key)))
    }
}
