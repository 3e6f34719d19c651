//! Builds a segment from a Parquet file, a column at a time, so that memory holds one column.

use std::fs::File;
use std::ops::Range;

use quadrat_core::{DataType, Result};
use quadrat_sketch::Hashed;

use super::dictionary::Interned;
use super::stored::{StoredColumns, Words};
use super::{Owner, plain, statistics};
use crate::index::layout::{ColumnLayout, Encoding, SegmentLayout, SegmentWriter};

/// Indexes the rows in `only_slots`, or all of them.
pub fn build(
    mut file: StoredColumns,
    owner: &Owner,
    only_slots: Option<Range<u32>>,
    output: &File,
) -> Result<()> {
    if let Some(slots) = only_slots {
        let ours = slots_of_rows(&file, owner)?.into_iter().map(|s| slots.contains(&s.into()));
        file.keep_only(ours.collect());
    }
    let actor = file.position(&owner.actor);
    let mut actors = actor.map(|actor| Interned::read(&file, actor)).transpose()?;
    let (mut order, with_actor) = match &actors {
        Some(actors) => actors.rows_by_code(),
        None => ((0..file.rows() as u32).collect(), 0),
    };

    let mut writer = SegmentWriter::new(output);
    let actorless = sort_by_time_hash(&mut order[with_actor..], &file, owner)?;
    let actorless = writer.array(actorless.into_iter())?;
    let mut columns = Vec::new();
    // The actors first, to free their memory.
    let others = (0..file.columns().len()).filter(|position| Some(*position) != actor);
    for position in actor.into_iter().chain(others) {
        let (name, data_type) = file.columns()[position].clone();
        let encoding = match actors.take() {
            Some(actors) => actors.write(&order, &mut writer)?,
            None => encode(&file, position, &order, &mut writer)?,
        };
        let Some(encoding) = encoding else { continue };
        columns.push(ColumnLayout { name, data_type, encoding, statistics: 0..0 });
    }
    let mut layout = SegmentLayout { rows: order.len(), actorless, columns };
    statistics::append(&mut layout, &mut writer, output)?;
    Ok(writer.finish(&layout)?)
}

/// Writes a column's rows in `order`. `None` if they are all NULL.
fn encode(
    file: &StoredColumns,
    position: usize,
    order: &[u32],
    writer: &mut SegmentWriter,
) -> Result<Option<Encoding>> {
    if file.columns()[position].1 == DataType::Text {
        return Interned::read(file, position)?.write(order, writer);
    }
    let words = Words::read(file, position)?;
    if plain::suits(&words) {
        plain::write(words, order, writer).map(Some)
    } else {
        Interned::of_words(words).write(order, writer)
    }
}

/// Sorts the rows without an actor, which come ascending, and gives their hashes.
fn sort_by_time_hash(rows: &mut [u32], file: &StoredColumns, owner: &Owner) -> Result<Vec<u64>> {
    let mut hashed: Vec<_> = rows.iter().map(|row| (Hashed::integer(0).hash, *row)).collect();
    let time = owner.time.as_ref().and_then(|name| file.position(name));
    if let Some(position) = time.filter(|_| !rows.is_empty()) {
        let (mut rest, mut row) = (hashed.iter_mut().peekable(), 0);
        file.for_each_hash(position, |time| {
            if let (Some((hash, _)), Some(time)) = (rest.next_if(|next| next.1 == row), time) {
                *hash = time.hash;
            }
            row += 1;
        })?;
    }
    hashed.sort_unstable();
    rows.iter_mut().zip(&hashed).for_each(|(row, (_, sorted))| *row = *sorted);
    Ok(hashed.into_iter().map(|(hash, _)| hash).collect())
}

/// A row without an actor is placed by its time, or as 0 without that too.
fn slots_of_rows(file: &StoredColumns, owner: &Owner) -> Result<Vec<u16>> {
    let mut slots = vec![Hashed::integer(0).slot; file.rows()];
    for name in owner.time.iter().chain([&owner.actor]) {
        let Some(position) = file.position(name) else { continue };
        let mut rest = slots.iter_mut();
        file.for_each_hash(position, |hashed| {
            if let (Some(slot), Some(hashed)) = (rest.next(), hashed) {
                *slot = hashed.slot;
            }
        })?;
    }
    Ok(slots)
}
