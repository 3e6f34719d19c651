//! Encodes a column of nearly distinct numbers or times as it is.

use std::hash::BuildHasher;

use foldhash::HashSet;
use foldhash::quality::FixedState;
use quadrat_core::time::{DAY_MICROS, HOUR_MICROS, MINUTE_MICROS, SECOND_MICROS};
use quadrat_core::{DataType, Result};

use super::dictionary::{write_codes, write_in_order};
use super::stored::Words;
use crate::index::layout::{CellsLayout, Encoding, SegmentWriter};

/// Below this, a dictionary costs too little to matter.
const MIN_ROWS: usize = 1024;
/// So that a cell's code, or NULL's, fits two bytes.
const MAX_CELLS: i64 = u16::MAX as i64;
/// Each divides the usual buckets above it. Today's zones are all whole quarters of an hour.
const CELL_WIDTHS: [i64; 6] =
    [SECOND_MICROS, MINUTE_MICROS, 5 * MINUTE_MICROS, 15 * MINUTE_MICROS, HOUR_MICROS, DAY_MICROS];

pub(super) fn suits(column: &Words) -> bool {
    let rows = column.words.len();
    let most_for_a_dictionary = match column.data_type {
        DataType::Timestamp => (rows / 2).min(MAX_CELLS as usize),
        DataType::Integer | DataType::Float => rows / 2,
        DataType::Text | DataType::Boolean | DataType::Date => return false,
    };
    rows >= MIN_ROWS && roughly_distinct(column) > most_for_a_dictionary
}

/// Counts the values in one slice of a cheap hash, and scales up.
fn roughly_distinct(column: &Words) -> usize {
    let one_in = (column.words.len() >> 16).next_power_of_two();
    let sampled = |word: &i64| FixedState::default().hash_one(word) as usize & (one_in - 1) == 0;
    column.iter().flatten().filter(sampled).collect::<HashSet<_>>().len() * one_in
}

pub(super) fn write(column: Words, order: &[u32], writer: &mut SegmentWriter) -> Result<Encoding> {
    let words = write_in_order(&column.words, order, writer)?;
    let nulls = match column.nulls.contains(&true) {
        true => write_in_order::<u8>(bytemuck::cast_slice(&column.nulls), order, writer)?,
        false => 0..0,
    };
    let cells = match column.data_type {
        DataType::Timestamp => Some(write_cells(&column, order, writer)?),
        _ => None,
    };
    Ok(Encoding::Plain { words, nulls, cells })
}

fn write_cells(column: &Words, order: &[u32], writer: &mut SegmentWriter) -> Result<CellsLayout> {
    let times = column.iter().flatten();
    let (first, last) = (times.clone().min().unwrap_or(0), times.max().unwrap_or(0));
    let count = |width: i64| last.div_euclid(width) - first.div_euclid(width) + 1;
    let many_days = (last - first) / DAY_MICROS / (MAX_CELLS - 2) * DAY_MICROS + DAY_MICROS;
    let width =
        CELL_WIDTHS.into_iter().find(|width| count(*width) <= MAX_CELLS).unwrap_or(many_days);
    let start = first.div_euclid(width) * width;
    let mut occupied = vec![0u8; count(width) as usize + 1];
    let code_count = occupied.len();
    let codes = column.iter().map(|time| {
        let code = time.map_or(code_count - 1, |time| ((time - start) / width) as usize);
        occupied[code] = 1;
        code as u32
    });
    let codes = write_codes(codes, code_count, order, writer)?;
    Ok(CellsLayout { codes, occupied: writer.array(occupied.into_iter())?, start, width })
}
