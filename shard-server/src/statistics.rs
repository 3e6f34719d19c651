//! A shard's statistics of one column: its segments' summaries merged, and its share of the
//! table's sample of rows.

use std::sync::Arc;

use quadrat_core::expr::{Data, State, Vector};
use quadrat_core::{Column, Result, invalid};
use quadrat_proto::internal::StatisticsResponse;
use quadrat_service::resources::Job;
use quadrat_sketch::statistics::{
    Key, Overlap, RowSample, SAMPLE_ROWS, Size, Summary, float_key, integer_key, scattered,
    text_key,
};
use quadrat_store::Table;

use crate::index::{RowIds, Segment};

/// How many segments' summaries are in memory at once.
const SEGMENTS_AT_ONCE: usize = 32;
/// How many sampled values are, at their full length.
const ROWS_AT_ONCE: usize = 64;

pub(crate) fn of(
    table: &Table,
    position: usize,
    segments: &[Arc<Segment>],
    job: &Job,
) -> Result<StatisticsResponse> {
    let column = table.schema.columns.get(position);
    let column = column.ok_or_else(|| invalid!("`{}` has no column {position}", table.name))?;
    let summary = merged(column, segments, job)?.to_bytes();
    Ok(StatisticsResponse { summary, sample: sample(column, segments, table.rows()).to_bytes() })
}

fn merged(column: &Column, segments: &[Arc<Segment>], job: &Job) -> Result<Summary> {
    job.check()?;
    let parts: Result<Vec<_>> = if segments.len() > SEGMENTS_AT_ONCE {
        let each = segments.len().div_ceil(SEGMENTS_AT_ONCE).max(SEGMENTS_AT_ONCE);
        segments.chunks(each).map(|some| merged(column, some, job)).collect()
    } else {
        segments.iter().filter_map(|it| it.summary(&column.name).transpose()).collect()
    };
    let kind = column.data_type.kind();
    Ok(Summary::merge(kind, &Vec::from_iter(&parts?), Overlap::Possible, Size::PART))
}

/// Which rows are read depends on the segments alone, so it is the same for every column.
fn sample(column: &Column, segments: &[Arc<Segment>], table_rows: u64) -> RowSample {
    let rows: usize = segments.iter().map(|segment| segment.rows()).sum();
    let share = rows as u128 * SAMPLE_ROWS as u128 / u128::from(table_rows.max(1));
    let mut picks = scattered(rows, share as usize).peekable();
    let (mut keys, mut start) = (Vec::new(), 0);
    for segment in segments {
        let end = start + segment.rows();
        let ours = std::iter::from_fn(|| picks.next_if(|row| *row < end));
        let ours: Vec<_> = ours.map(|row| (row - start) as u32).collect();
        match segment.column(&column.name) {
            None => keys.resize(keys.len() + ours.len(), None),
            Some(stored) => ours.chunks(ROWS_AT_ONCE).for_each(|rows| {
                keys.extend(keys_of(&stored.read(RowIds::Picked(rows), column.data_type)));
            }),
        }
        start = end;
    }
    RowSample::of(keys.iter().map(Option::as_deref))
}

fn keys_of(values: &Vector) -> impl Iterator<Item = Option<Key>> {
    (0..values.len()).map(|row| {
        (values.states[row] == State::Valid).then(|| match &values.data {
            Data::Integers(all) => integer_key(all[row]),
            Data::Floats(all) => float_key(all[row]),
            Data::Texts(all) => text_key(all.get(row)),
        })
    })
}
