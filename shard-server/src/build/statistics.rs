//! A segment's statistics: a summary of each column, made from the arrays just written.
//!
//! A dictionary's summary needs only the rows of each code, so nothing is hashed or read from
//! Parquet a second time.

use std::fs::File;
use std::io;
use std::time::Instant;

use quadrat_core::DataType;
use quadrat_sketch::statistics::Summary;

use crate::index::layout::{SegmentLayout, SegmentWriter};
use crate::index::{Column, Dictionary, Segment, with_codes};

/// With up to this many codes, each has several counters, or *lanes*.
const FEW_CODES: usize = 1 << 10;
const LANES: usize = 4;

/// Adds each column's summary to `file`, which `writer` is writing.
pub(super) fn append(
    layout: &mut SegmentLayout,
    writer: &mut SegmentWriter,
    file: &File,
) -> io::Result<()> {
    let started = Instant::now();
    writer.flush()?;
    for column in &mut layout.columns {
        // Mapped afresh, so that memory still holds one column at a time.
        let alone =
            SegmentLayout { rows: layout.rows, actorless: 0..0, columns: vec![column.clone()] };
        let summary = Segment::unfinished(file, alone)?.column(&column.name).map(summarise);
        let bytes = summary.as_ref().map(Summary::to_bytes).unwrap_or_default();
        column.statistics = writer.array(bytes.into_iter())?;
    }
    tracing::debug!("statistics of {} rows took {} ms", layout.rows, started.elapsed().as_millis());
    Ok(())
}

fn summarise(column: Column) -> Summary {
    match column {
        Column::Plain(plain) => Summary::of_rows(plain.data_type.kind(), plain.words, plain.nulls),
        Column::Dictionary(dictionary @ Dictionary { data_type, hashes, words, text, .. }) => {
            let rows = rows_of_values(&dictionary);
            match data_type {
                DataType::Text => Summary::of_texts(text, words, hashes, &rows),
                other => Summary::of_words(other.kind(), words, hashes, &rows),
            }
        }
    }
}

fn rows_of_values(dictionary: &Dictionary) -> Vec<u32> {
    let code_count = dictionary.code_count() as usize;
    let mut rows = with_codes!(dictionary.codes, |codes| match code_count <= FEW_CODES {
        true => count::<_, LANES>(codes, code_count),
        false => count::<_, 1>(codes, code_count),
    });
    rows.truncate(dictionary.hashes.len());
    rows
}

/// Neighbouring rows count in different lanes, so that repeats of a code don't stall the CPU.
fn count<T: Copy + Into<u32>, const N: usize>(codes: &[T], code_count: usize) -> Vec<u32> {
    let mut lanes = vec![[0_u32; N]; code_count];
    let (whole, rest) = codes.as_chunks::<N>();
    let mut add = |codes: &[T]| {
        codes.iter().enumerate().for_each(|(lane, code)| lanes[(*code).into() as usize][lane] += 1);
    };
    whole.iter().for_each(|codes| add(codes));
    add(rest);
    lanes.into_iter().map(|lanes| lanes.iter().sum()).collect()
}
