//! Builds a segment, a column at a time, and picks each column's encoding.

use std::fs::File;
use std::hash::BuildHasher;
use std::iter::repeat_n;
use std::ops::Range;

use foldhash::HashSet;
use foldhash::quality::FixedState;
use quadrat_core::{DataType, Result};
use quadrat_sketch::Hashed;
use quadrat_sketch::statistics::Summary;

use super::dictionary::{Interned, Rows};
use super::gathered::{Gathered, Words};
use super::gathering::Gathering;
use super::sorter::RowSorter;
use super::source::ColumnSource;
use super::{Owner, times};
use crate::index::layout::{ColumnLayout, Encoding, SegmentLayout, SegmentWriter};

/// Below this, a dictionary costs too little to matter.
const MIN_PLAIN_ROWS: usize = 1024;

/// Indexes the rows in `only_slots`, or all of them.
pub fn build(
    mut file: ColumnSource,
    owner: &Owner,
    only_slots: Option<Range<u32>>,
    output: &File,
) -> Result<()> {
    let actor = file.position(&owner.actor);
    let time = owner.time.as_ref().and_then(|name| file.position(name));
    if let Some(ours) = only_slots {
        // A row without an actor is placed by its time, or as 0 without that too.
        let mut slots = vec![Hashed::integer(0).slot; file.rows()];
        for position in time.into_iter().chain(actor) {
            file.take(position)?.into_dense().place(&mut slots);
        }
        file.keep_only(slots.into_iter().map(|slot| ours.contains(&slot.into())).collect());
    }
    let time = time.filter(|time| Some(*time) != actor);
    let mut actors =
        actor.map(|actor| file.take(actor).map(|it| Interned::of(it.into_dense()))).transpose()?;
    let mut times = match time.map(|time| file.take(time)).transpose()?.map(Gathering::into_dense) {
        Some(Gathered::Words(times)) => Some(times),
        // A column without values may have any type.
        _ => None,
    };
    let sorter = match &actors {
        Some(actors) => RowSorter::new(actors.codes.iter(), actors.null_code(), times.as_ref()),
        None => RowSorter::new(repeat_n(0, file.rows()), 0, times.as_ref()),
    };

    let mut writer = SegmentWriter::new(output);
    let (actorless, mut columns) = (writer.array(&sorter.actorless)?, Vec::new());
    // These two first, to free their memory.
    let others =
        (0..file.names().len()).filter(|position| ![actor, time].contains(&Some(*position)));
    for position in actor.into_iter().chain(time).chain(others) {
        let encoded = if let Some(actors) = actors.take() {
            actors.write(Rows::OfActor, &sorter, &mut writer)?
        } else if Some(position) == time {
            let times = times.take().filter(|times| times.iter().any(|time| time.is_some()));
            times.map(|times| write_words(times, true, &sorter, &mut writer)).transpose()?
        } else {
            match file.take(position)?.into_sparse().map_err(|column| column.into_dense()) {
                Ok((values, filled)) => {
                    Interned::of(values).write(Rows::Only(&filled), &sorter, &mut writer)?
                }
                Err(Gathered::Words(words)) if is_nearly_distinct(&words) => {
                    Some(write_words(words, false, &sorter, &mut writer)?)
                }
                Err(other) => Interned::of(other).write(Rows::All, &sorter, &mut writer)?,
            }
        };
        let Some((encoding, summary)) = encoded else { continue };
        let (name, data_type) = file.names()[position].clone();
        let statistics = writer.array(&summary.to_bytes())?;
        columns.push(ColumnLayout { name, data_type, encoding, statistics });
    }
    Ok(writer.finish(&SegmentLayout { rows: file.rows(), actorless, columns })?)
}

/// Writes a column without a dictionary.
fn write_words(
    Words { data_type, words, nulls }: Words,
    is_time_column: bool,
    sorter: &RowSorter,
    writer: &mut SegmentWriter,
) -> Result<(Encoding, Summary)> {
    let sorted = sorter.sorted(words.iter());
    drop(words);
    let nulls = if nulls.is_empty() { nulls } else { sorter.sorted(nulls.into_iter()) };
    if data_type.is_time() {
        return times::write(data_type, (&sorted, &nulls), is_time_column, writer);
    }
    let encoding = Encoding::Plain { words: writer.array(&sorted)?, nulls: writer.array(&nulls)? };
    Ok((encoding, Summary::of_rows(data_type.kind(), &sorted, &nulls)))
}

fn is_nearly_distinct(column: &Words) -> bool {
    let rows = column.rows();
    let most_for_a_dictionary = match column.data_type {
        DataType::Timestamp => (rows / 2).min(times::MAX_CELLS),
        DataType::Integer | DataType::Float | DataType::Interval => rows / 2,
        DataType::Text | DataType::Boolean | DataType::Date => return false,
    };
    rows >= MIN_PLAIN_ROWS && roughly_distinct(column) > most_for_a_dictionary
}

/// Counts the values in one slice of a cheap hash, and scales up.
fn roughly_distinct(column: &Words) -> usize {
    let one_in = (column.rows() >> 16).next_power_of_two();
    let sampled = |word: &i64| FixedState::default().hash_one(word) as usize & (one_in - 1) == 0;
    column.iter().flatten().filter(sampled).collect::<HashSet<_>>().len() * one_in
}
