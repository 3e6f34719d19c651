//! Each group's values and their rows, which several aggregates are readings of.

use quadrat_core::scan::AggregateKind;
use quadrat_core::{DataType, Error, Result, Value};
use quadrat_proto::frequencies;
use quadrat_service::resources::Job;
use quadrat_sql::aggregates::AggregateFunction;
use quadrat_sql::plan::Plan;

use super::{Merged, MergedValue, Partials};

pub trait Reading {
    /// One group's value. A key sorts as its value does. The entries are in no order, and a value has
    /// one for each shard that sent it.
    fn read<K: Ord + Copy>(
        &self,
        entries: &mut [(K, u64)],
        value_of: impl Fn(K) -> Value,
        job: &Job,
    ) -> Result<Value>;
}

pub fn merge(partials: &Partials, reading: impl Reading) -> Result<Merged> {
    let AggregateKind::Frequencies(argument) = partials.kind else {
        return Err(Error::Internal("frequencies were planned as another aggregate".into()));
    };
    let number = |bytes: &[u8]| bytes.try_into().ok().map(i64::from_le_bytes);
    let values = match argument.data_type {
        DataType::Text => {
            let text = |bytes| str::from_utf8(bytes).ok();
            of_each_group(partials, reading, text, |text| Value::Text(text.into()))
        }
        DataType::Float => {
            let float = |rank| Value::Float(Value::float_of_rank(rank));
            of_each_group(partials, reading, number, float)
        }
        other => of_each_group(partials, reading, number, |it| Value::from_i64(other, it)),
    }?;
    let accuracy = partials.exact_unless_sampled();
    Ok(Box::new(move |group| Ok(MergedValue::new(values[group].clone(), accuracy))))
}

/// Any list may be the one that no longer fits, so the advice is added to the plan's failure.
pub fn with_advice(error: Error, plan: &Plan) -> Error {
    use AggregateFunction::{AvgDistinct, Joined, Mode, Percentile, SumDistinct};
    let mut merges = plan.levels().flat_map(|level| &level.merges);
    let advice = merges.find_map(|merge| match merge.function {
        Percentile { .. } => Some(
            "An exact median or percentile holds every distinct value; \
             quantile(x, 0.5) holds few, and is within 1%",
        ),
        Joined { .. } => Some("string_agg holds every distinct value with its keys; give it fewer rows"),
        Mode { .. } | SumDistinct | AvgDistinct => {
            Some("mode, SUM(DISTINCT x) and AVG(DISTINCT x) hold every distinct value; round the values first")
        }
        _ => None,
    });
    match (error, advice) {
        (Error::Exhausted(cause), Some(advice)) => Error::Exhausted(format!("{cause}. {advice}")),
        (other, _) => other,
    }
}

/// `read` gives a key that sorts as the value does.
fn of_each_group<'a, K: Ord + Copy + Default>(
    partials: &Partials<'a>,
    reading: impl Reading,
    read: impl Fn(&'a [u8]) -> Option<K>,
    value_of: impl Fn(K) -> Value,
) -> Result<Vec<Value>> {
    // The entries go once the values are read, and so have a reservation of their own.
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
        if !entries.is_empty() {
            *value = reading.read(entries, &value_of, partials.job)?;
            partials.memory.grow(value.text_bytes())?;
        }
    }
    Ok(values)
}

pub fn rows_of<K>(entries: &[(K, u64)]) -> u64 {
    entries.iter().map(|(_, rows)| rows).sum()
}

/// Each value once, with all its rows, in ascending order.
pub fn ascending<'e, K: Ord + Copy>(
    entries: &'e mut [(K, u64)],
    job: &Job,
) -> Result<impl Iterator<Item = (K, u64)> + use<'e, K>> {
    sort(entries, job)?;
    Ok(entries.chunk_by(|left, right| left.0 == right.0).map(|run| (run[0].0, rows_of(run))))
}

/// A long list is halved first, so that the time is checked between its parts.
fn sort<K: Ord + Copy>(entries: &mut [(K, u64)], job: &Job) -> Result<()> {
    const ENTRIES_PER_CHECK: usize = 1 << 17;
    job.check()?;
    if entries.len() <= ENTRIES_PER_CHECK {
        entries.sort_unstable_by_key(|it| it.0);
        return Ok(());
    }
    let (below, _, above) = entries.select_nth_unstable_by_key(entries.len() / 2, |it| it.0);
    sort(below, job).and_then(|()| sort(above, job))
}
