//! `median`, `percentile_cont` and `percentile_disc`, from each group's values and their rows.

use quadrat_core::percentile::Percentile;
use quadrat_core::{Result, Value};
use quadrat_service::resources::Job;

use super::frequencies::{Reading, rows_of};

impl Reading for Percentile {
    fn read<K: Ord + Copy>(
        &self,
        entries: &mut [(K, u64)],
        value_of: impl Fn(K) -> Value,
        job: &Job,
    ) -> Result<Value> {
        let Some(position) = self.position(rows_of(entries)) else { return Ok(Value::Null) };
        let from = select(entries, position.from, job)?;
        let to = match position.to == position.from {
            true => from,
            false => select(entries, position.to, job)?,
        };
        Ok(self.between(value_of(from), value_of(to), position.fraction))
    }
}

/// The value of the row at `place` in ascending order. Each round keeps half of the entries, so
/// nothing is sorted, and a value that several shards sent needs no merging.
fn select<K: Ord + Copy>(mut entries: &mut [(K, u64)], mut place: u64, job: &Job) -> Result<K> {
    job.check()?;
    loop {
        let half = entries.len() / 2;
        let (below, &mut (value, rows), above) =
            entries.select_nth_unstable_by_key(half, |it| it.0);
        match place.checked_sub(rows_of(below)) {
            None => entries = below,
            Some(past) if past < rows => return Ok(value),
            Some(past) => (entries, place) = (above, past - rows),
        }
    }
}
