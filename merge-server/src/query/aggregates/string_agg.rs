//! `string_agg`, from each group's packed values and their rows.

use quadrat_core::expr::last_packed;
use quadrat_core::joining::Joining;
use quadrat_core::{Error, Result, Value};
use quadrat_service::resources::Job;

use super::frequencies::{Reading, ascending};

impl Reading for Joining {
    fn read<K: Ord + Copy>(
        &self,
        entries: &mut [(K, u64)],
        value_of: impl Fn(K) -> Value,
        job: &Job,
    ) -> Result<Value> {
        let runs = ascending(entries, job)?.filter_map(|(key, rows)| match value_of(key) {
            Value::Text(packed) => Some((last_packed(packed.as_bytes())?, rows)),
            _ => None,
        });
        let Some(mut joined) = self.join(runs)? else { return Ok(Value::Null) };
        // The budget is charged for its length.
        joined.shrink_to_fit();
        let malformed = |_| Error::Internal("a shard sent malformed text for string_agg".into());
        String::from_utf8(joined).map(Value::Text).map_err(malformed)
    }
}
