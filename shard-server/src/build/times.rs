//! Encodes a column of times as cells and offsets, and lists its rows by time.

use itertools::Itertools;
use quadrat_core::time::{HOUR_MICROS, MINUTE_MICROS, SECOND_MICROS};
use quadrat_core::{DataType, Result};
use quadrat_sketch::Hashed;
use quadrat_sketch::statistics::Summary;

use super::dictionary::{DistinctWords, sorted_by_hash};
use super::gathered::NULL_ID;
use super::row_index;
use crate::index::CHUNK_ROWS;
use crate::index::layout::{CodesLayout, Encoding, SegmentWriter};

/// So that a cell's code, or NULL's, fits two bytes.
pub const MAX_CELLS: usize = u16::MAX as usize;
/// Each divides the usual buckets above it. Today's zones are all whole quarters of an hour. The
/// last is taken however many cells it gives, since a wider one's offsets wouldn't fit four bytes.
const CELL_WIDTHS: [i64; 6] =
    [1, SECOND_MICROS, MINUTE_MICROS, 5 * MINUTE_MICROS, 15 * MINUTE_MICROS, HOUR_MICROS];

/// Writes times that are in the segment's order, and not all NULL. `nulls` is empty, or has a flag
/// for each.
pub fn write(
    data_type: DataType,
    (times, nulls): (&[i64], &[u8]),
    with_index: bool,
    writer: &mut SegmentWriter,
) -> Result<(Encoding, Summary)> {
    let widths = if data_type == DataType::Date { &CELL_WIDTHS[..1] } else { &CELL_WIDTHS };
    let (width, starts, codes) = cells_of(times, nulls, widths);
    let (mut rows, has_nulls) = (vec![0; starts.len() + 1], !nulls.is_empty());
    codes.iter().for_each(|code| rows[*code as usize] += 1);
    rows.truncate(starts.len() + usize::from(has_nulls));

    let (offsets, summary) = if width == 1 {
        (None, summary_of_distinct(data_type, &starts, &rows))
    } else {
        let offset = |(time, code): (&i64, &u32)| {
            starts.get(*code as usize).map_or(0, |start| (time - start) as u32)
        };
        let offsets = write_offsets(times.iter().zip(&codes).map(offset).collect(), writer)?;
        (Some(offsets), Summary::of_rows(data_type.kind(), times, nulls))
    };
    // A scan of one chunk's cells takes no longer than its index would.
    let with_index = with_index && codes.len() > CHUNK_ROWS && rows.len() > 1;
    let index = with_index.then(|| row_index::write(&codes, &rows, writer)).transpose()?;
    let (codes, starts) = (write_narrowly(&codes, writer)?, writer.array(&starts)?);
    Ok((Encoding::Times { codes, starts, width, offsets, has_nulls, index }, summary))
}

/// The narrowest of `widths` that gives few enough cells, where those start, and each row's code.
fn cells_of(times: &[i64], nulls: &[u8], widths: &[i64]) -> (i64, Vec<i64>, Vec<u32>) {
    let (mut width, mut cells, mut codes) = (1, DistinctWords::default(), Vec::new());
    for next in widths {
        (width, cells) = (*next, DistinctWords::default());
        codes.clear();
        codes.reserve_exact(times.len());
        for (row, time) in times.iter().enumerate() {
            let is_null = nulls.get(row) == Some(&1);
            codes.push(if is_null {
                NULL_ID
            } else {
                cells.intern(time.div_euclid(width) * width)
            });
            if cells.words.len() > MAX_CELLS && Some(next) != widths.last() {
                break;
            }
        }
        if cells.words.len() <= MAX_CELLS {
            break;
        }
    }
    let in_order = cells.words.into_iter().zip(0_usize..).sorted_unstable().collect_vec();
    let (mut code_of, null_code) = (vec![0; in_order.len()], in_order.len() as u32);
    (0..).zip(&in_order).for_each(|(code, (_, id))| code_of[*id] = code);
    codes.iter_mut().for_each(|id| *id = code_of.get(*id as usize).copied().unwrap_or(null_code));
    (width, in_order.into_iter().map(|(start, _)| start).collect(), codes)
}

/// Times often come in whole seconds or milliseconds, and their offsets then take fewer bytes.
fn write_offsets(mut offsets: Vec<u32>, writer: &mut SegmentWriter) -> Result<(CodesLayout, i64)> {
    let mut step = 1;
    while step < SECOND_MICROS && offsets.iter().all(|offset| offset % 1000 == 0) {
        offsets.iter_mut().for_each(|offset| *offset /= 1000);
        step *= 1000;
    }
    Ok((write_narrowly(&offsets, writer)?, step))
}

fn write_narrowly(codes: &[u32], writer: &mut SegmentWriter) -> Result<CodesLayout> {
    Ok(match codes.iter().fold(0, |greatest, code| greatest.max(*code)) {
        ..=0xff => CodesLayout::U8(writer.array(&codes.iter().map(|it| *it as u8).collect_vec())?),
        0x100..=0xffff => {
            CodesLayout::U16(writer.array(&codes.iter().map(|it| *it as u16).collect_vec())?)
        }
        _ => CodesLayout::U32(writer.array(codes)?),
    })
}

fn summary_of_distinct(data_type: DataType, times: &[i64], rows: &[u32]) -> Summary {
    let entries = sorted_by_hash(times.iter().map(|time| Hashed::integer(*time).hash).collect());
    let entry = |(hash, code): &(u64, u32)| (times[*code as usize], *hash, rows[*code as usize]);
    let (words, hashes, rows): (Vec<_>, Vec<_>, Vec<_>) = entries.iter().map(entry).collect();
    Summary::of_words(data_type.kind(), &words, &hashes, &rows)
}
