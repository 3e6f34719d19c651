//! Encodes a column as codes into a dictionary that is sorted by hash.

use std::cmp::Reverse;
use std::hash::BuildHasher;

use bytemuck::Pod;
use foldhash::quality::RandomState;
use itertools::Itertools;
use quadrat_core::key::{IdTable, KeySet, NO_ID};
use quadrat_core::{DataType, Result};
use quadrat_sketch::statistics::Summary;
use quadrat_sketch::{Hashed, sort_by_hash};

use super::gathered::{Chunks, Gathered, NULL_ID, Words, hash_word};
use super::row_index;
use super::sorter::RowSorter;
use crate::index::layout::{CodesLayout, Encoding, SegmentWriter};
use crate::index::{SparseCodes, steps_of};

/// A larger dictionary lists this many of its commonest codes.
const COMMON_CODES: usize = 1 << 12;
/// With up to this many codes, each has several counters, or *lanes*.
const FEW_CODES: usize = 1 << 10;
const LANES: usize = 4;

/// Distinct values, by their id: the order in which they were first seen.
enum DistinctValues {
    Words(DataType, Vec<i64>),
    Texts(KeySet),
}

/// Which rows some codes are of.
#[derive(Clone, Copy)]
pub enum Rows<'a> {
    All,
    /// All, in the column that the segment is sorted by.
    OfActor,
    /// These of the file's. The others are NULL.
    Only(&'a [u32]),
}

pub struct Interned {
    values: DistinctValues,
    /// By code: the value's hash and its id.
    entries: Vec<(u64, u32)>,
    /// By row, in the file's order.
    pub codes: Chunks<u32>,
}

impl Interned {
    pub fn of(column: Gathered) -> Self {
        let (values, hashes, mut codes): (_, Vec<_>, _) = match column {
            Gathered::Texts(texts, ids) => {
                let hashes = (0..texts.len() as u32).map(|id| Hashed::bytes(texts.key(id)).hash);
                let hashes = hashes.collect();
                (DistinctValues::Texts(texts), hashes, ids)
            }
            Gathered::Words(column) => {
                let mut distinct = DistinctWords::default();
                let (chunks, words) = (distinct.intern_all(&column), distinct.words);
                let hashes =
                    words.iter().map(|word| hash_word(*word, column.data_type).hash).collect();
                (DistinctValues::Words(column.data_type, words), hashes, chunks)
            }
        };
        let entries = sorted_by_hash(hashes);
        let mut code_of = vec![0; entries.len()];
        (0..).zip(&entries).for_each(|(code, (_, id))| code_of[*id as usize] = code);
        let null_code = entries.len() as u32;
        codes.for_each_mut(|id| *id = code_of.get(*id as usize).copied().unwrap_or(null_code));
        Self { values, entries, codes }
    }

    pub fn null_code(&self) -> u32 {
        self.entries.len() as u32
    }

    /// `None` if the rows are all NULL.
    pub fn write(
        self,
        which: Rows,
        sorter: &RowSorter,
        writer: &mut SegmentWriter,
    ) -> Result<Option<(Encoding, Summary)>> {
        if self.entries.is_empty() {
            return Ok(None);
        }
        let Self { values, entries, codes } = self;
        // NULL may have a code too.
        let mut rows = vec![0; entries.len() + 1];
        let has_nulls = matches!(which, Rows::Only(_))
            || codes.iter().any(|code| code as usize == entries.len());
        let mut index = None;
        let codes = match (which, entries.len() + usize::from(has_nulls)) {
            (Rows::Only(filled), _) => {
                codes.iter().for_each(|code| rows[code as usize] += 1);
                let places = sorter.places_by_row();
                rows[entries.len()] = (places.len() - filled.len()) as u32;
                let placed = filled
                    .iter()
                    .zip(codes.iter())
                    .map(|(row, code)| [places[*row as usize], code]);
                let placed = placed.sorted_unstable().collect_vec();
                let starts = writer.array(&SparseCodes::starts_of(&placed, places.len()))?;
                CodesLayout::Sparse {
                    entries: writer.array(&placed)?,
                    starts,
                    null_code: entries.len() as u32,
                }
            }
            (Rows::OfActor, _) => {
                let sorted = sort_and_count(&codes, |code| code, sorter, &mut rows);
                CodesLayout::Rising(writer.array(&steps_of(&sorted).collect_vec())?)
            }
            (_, ..=0x100) => CodesLayout::U8(writer.array(&sort_and_count(
                &codes,
                |it| it as u8,
                sorter,
                &mut rows,
            ))?),
            (_, 0x101..=0x1_0000) => CodesLayout::U16(writer.array(&sort_and_count(
                &codes,
                |it| it as u16,
                sorter,
                &mut rows,
            ))?),
            // These codes take the longest to scan, and each is in few rows.
            (_, code_count) => {
                let sorted = sort_and_count(&codes, |code| code, sorter, &mut rows);
                index = Some(row_index::write(&sorted, &rows[..code_count], writer)?);
                CodesLayout::U32(writer.array(&sorted)?)
            }
        };
        let common = writer.array(&commonest(&rows))?;
        rows.pop();

        let (hashes, ids): (Vec<u64>, Vec<u32>) = entries.into_iter().unzip();
        let (words, text, summary) = match values {
            DistinctValues::Words(data_type, by_id) => {
                let words = ids.iter().map(|id| by_id[*id as usize]).collect_vec();
                let summary = Summary::of_words(data_type.kind(), &words, &hashes, &rows);
                (words, Vec::new(), summary)
            }
            DistinctValues::Texts(by_id) => {
                let texts = ids.iter().map(|id| by_id.key(*id)).collect_vec();
                let ends = texts.iter().scan(0, |end, text| {
                    *end += text.len() as i64;
                    Some(*end)
                });
                let (ends, text) = (ends.collect_vec(), texts.concat());
                let summary = Summary::of_texts(&text, &ends, &hashes, &rows);
                (ends, text, summary)
            }
        };
        let collisions = hashes.windows(2).filter(|pair| pair[0] == pair[1]).count();
        let (hashes, words, text) =
            (writer.array(&hashes)?, writer.array(&words)?, writer.array(&text)?);
        let encoding = Encoding::Dictionary {
            codes,
            hashes,
            words,
            text,
            has_nulls,
            collisions,
            common,
            index,
        };
        Ok(Some((encoding, summary)))
    }
}

/// Numbers words in the order in which they are first seen.
#[derive(Default)]
pub struct DistinctWords {
    table: IdTable,
    hasher: RandomState,
    pub words: Vec<i64>,
}

impl DistinctWords {
    #[inline]
    pub fn intern(&mut self, word: i64) -> u32 {
        let id = self
            .table
            .intern(self.hasher.hash_one(word) as u32, |id| self.words[id as usize] == word);
        self.words.extend((id as usize == self.words.len()).then_some(word));
        id
    }

    /// Each row's id. It goes a step at a time through many rows, so that cache misses overlap.
    fn intern_all(&mut self, column: &Words) -> Chunks<u32> {
        const BATCH: usize = 256;
        let (mut all, mut nulls) = (Chunks::default(), column.nulls.iter());
        for words in column.words.chunks() {
            let mut ids = words.iter().map(|word| self.hasher.hash_one(word) as u32).collect_vec();
            for (words, ids) in words.chunks(BATCH).zip(ids.chunks_mut(BATCH)) {
                self.table.guess_ids(ids);
                for (word, id) in words.iter().zip(&mut *ids) {
                    *id |= u32::from(self.words.get(*id as usize) != Some(word)) * NO_ID;
                }
                for (word, id) in words.iter().zip(ids) {
                    if nulls.next() == Some(&1) {
                        *id = NULL_ID;
                    } else if *id == NO_ID {
                        *id = self.intern(*word);
                    }
                }
            }
            all.push(ids);
        }
        all
    }
}

/// Each hash with its position, in the order of the hashes.
pub fn sorted_by_hash(hashes: Vec<u64>) -> Vec<(u64, u32)> {
    let mut entries = hashes.into_iter().zip(0..).collect_vec();
    let mut spare = vec![(0, 0); entries.len()];
    sort_by_hash(&mut entries, &mut spare, |(hash, _)| *hash);
    entries
}

/// Narrows the codes before it sorts them, so that fewer bytes move. Adds each one's rows to `rows`.
fn sort_and_count<T: Pod + Default + Into<u32>>(
    codes: &Chunks<u32>,
    narrow: impl Fn(u32) -> T,
    sorter: &RowSorter,
    rows: &mut [u32],
) -> Vec<T> {
    let sorted = sorter.sorted(codes.iter().map(narrow));
    let mut rest = &sorted[..];
    if rows.len() <= FEW_CODES {
        // Neighbouring rows count in different lanes, so that repeats of a code don't stall the CPU.
        let (mut lanes, whole) = (vec![[0; LANES]; rows.len()], sorted.as_chunks::<LANES>());
        for codes in whole.0 {
            (0..LANES).for_each(|lane| lanes[codes[lane].into() as usize][lane] += 1);
        }
        rows.iter_mut().zip(lanes).for_each(|(rows, lanes)| *rows += lanes.iter().sum::<u32>());
        rest = whole.1;
    }
    rest.iter().for_each(|code| rows[(*code).into() as usize] += 1);
    sorted
}

fn commonest(rows: &[u32]) -> Vec<[u32; 2]> {
    if rows.len() <= COMMON_CODES + 1 {
        return Vec::new();
    }
    let each = (0..).zip(rows).map(|(code, rows)| [code, *rows]);
    each.k_smallest_relaxed_by_key(COMMON_CODES, |[_, rows]| Reverse(*rows)).collect()
}
