//! `median`, `percentile_cont` and `percentile_disc`, from each group's values and their rows.

use quadrat_core::percentile::Percentile;
use quadrat_core::scan::AggregateKind;
use quadrat_core::{DataType, Error, Result, Value};
use quadrat_proto::frequencies;
use quadrat_service::resources::Job;
use quadrat_sql::plan::Plan;

use super::{Merged, MergedValue, Partials};

pub fn merge(partials: &Partials, percentile: Percentile) -> Result<Merged> {
    let AggregateKind::Frequencies(argument) = partials.kind else {
        return Err(Error::Internal("a percentile was planned as another aggregate".into()));
    };
    let number = |bytes: &[u8]| bytes.try_into().ok().map(i64::from_le_bytes);
    let values = match argument.data_type {
        DataType::Text => {
            let text = |bytes| str::from_utf8(bytes).ok();
            of_each_group(partials, percentile, text, |text| Value::Text(text.into()))
        }
        DataType::Float => {
            let float = |rank| Value::Float(Value::float_of_rank(rank));
            of_each_group(partials, percentile, number, float)
        }
        other => of_each_group(partials, percentile, number, |it| Value::from_i64(other, it)),
    }?;
    let accuracy = partials.exact_unless_sampled();
    Ok(Box::new(move |group| Ok(MergedValue::new(values[group].clone(), accuracy))))
}

/// Any list may be the one that no longer fits, so the advice is added to the plan's failure.
pub fn with_advice(error: Error, plan: &Plan) -> Error {
    let mut aggregates = plan.levels().flat_map(|level| &level.scan.aggregates);
    match error {
        Error::Exhausted(cause)
            if aggregates.any(|it| matches!(it.kind, AggregateKind::Frequencies(_))) =>
        {
            Error::Exhausted(format!(
                "{cause}. An exact median or percentile holds every distinct value; \
                 quantile(x, 0.5) holds few, and is within 1%"
            ))
        }
        other => other,
    }
}

/// `read` gives a key that sorts as the value does.
fn of_each_group<'a, K: Ord + Copy + Default>(
    partials: &Partials<'a>,
    percentile: Percentile,
    read: impl Fn(&'a [u8]) -> Option<K>,
    value_of: impl Fn(K) -> Value,
) -> Result<Vec<Value>> {
    // The entries go once the percentiles are read, and so have a reservation of their own.
    let memory = partials.memory.sibling();
    // Each group's entries lie together. This is where its next one goes, and so at last its end.
    let (mut ends, mut total) = (partials.total_counts()?, 0_u64);
    for end in &mut ends {
        (*end, total) = (total, total.saturating_add(*end));
    }
    let mut entries = memory.repeat((K::default(), 0), total as usize)?;
    partials.each(|part| {
        let mut rest = &part.partial.frequencies[..];
        for (group, count) in part.zip(&part.partial.counts)? {
            for entry in &mut entries[ends[group] as usize..][..*count as usize] {
                let sent = frequencies::read(&mut rest);
                let sent = sent.and_then(|(value, rows)| Some((read(value)?, rows as u64)));
                *entry = sent.ok_or_else(|| part.malformed())?;
            }
            ends[group] += count;
        }
        part.expect(rest.is_empty())
    })?;

    let (mut values, mut start) = (partials.states(Value::Null)?, 0);
    for (value, end) in values.iter_mut().zip(ends) {
        let entries = &mut entries[std::mem::replace(&mut start, end as usize)..end as usize];
        let Some(position) = percentile.position(rows_of(entries)) else { continue };
        let from = select(entries, position.from, partials.job)?;
        let to = match position.to == position.from {
            true => from,
            false => select(entries, position.to, partials.job)?,
        };
        *value = percentile.between(value_of(from), value_of(to), position.fraction);
        partials.memory.grow(value.text_bytes())?;
    }
    Ok(values)
}

fn rows_of<K>(entries: &[(K, u64)]) -> u64 {
    entries.iter().map(|(_, rows)| rows).sum()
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
