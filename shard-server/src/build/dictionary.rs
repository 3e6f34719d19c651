//! Encodes a column as codes into a dictionary that is sorted by hash.

use foldhash::HashMap;
use quadrat_core::key::KeySet;
use quadrat_core::{DataType, Result};
use quadrat_sketch::Hashed;

use super::stored::{StoredColumns, Words, hash_word};
use crate::index::layout::{Encoding, Extent, SegmentWriter};

const NULL_ID: u32 = u32::MAX;

/// Distinct values, by their id: the order in which they were first seen.
enum DistinctValues {
    Words(Vec<i64>),
    Texts(KeySet),
}

pub(super) struct Interned {
    values: DistinctValues,
    /// By code: the value's hash and its id.
    entries: Vec<(u64, u32)>,
    /// By row, in the file's order.
    codes: Vec<u32>,
}

impl Interned {
    pub fn read(file: &StoredColumns, position: usize) -> Result<Self> {
        if file.columns()[position].1 != DataType::Text {
            return Ok(Self::of_words(Words::read(file, position)?));
        }
        let (mut texts, mut ids) = (KeySet::default(), Vec::with_capacity(file.rows()));
        file.for_each_text(position, |text| ids.push(text.map_or(NULL_ID, |t| texts.intern(t))))?;
        let hashes = (0..texts.len() as u32).map(|id| (Hashed::bytes(texts.key(id)).hash, id));
        Ok(Self::new(hashes.collect(), DistinctValues::Texts(texts), ids))
    }

    pub fn of_words(column: Words) -> Self {
        let (mut known, mut words) = (HashMap::default(), Vec::new());
        let mut intern = |word| {
            *known.entry(word).or_insert_with(|| {
                words.push(word);
                words.len() as u32 - 1
            })
        };
        let ids = column.iter().map(|word| word.map_or(NULL_ID, &mut intern)).collect();
        let hashes = words.iter().map(|word| hash_word(*word, column.data_type).hash).zip(0..);
        Self::new(hashes.collect(), DistinctValues::Words(words), ids)
    }

    fn new(mut entries: Vec<(u64, u32)>, values: DistinctValues, mut ids: Vec<u32>) -> Self {
        entries.sort_unstable();
        let mut code_of = vec![0; entries.len()];
        for (code, (_, id)) in (0..).zip(&entries) {
            code_of[*id as usize] = code;
        }
        let null_code = entries.len() as u32;
        for id in &mut ids {
            *id = code_of.get(*id as usize).copied().unwrap_or(null_code);
        }
        Self { values, entries, codes: ids }
    }

    /// The file's rows in the order of their codes, by a counting sort, and how many aren't NULL.
    pub fn rows_by_code(&self) -> (Vec<u32>, usize) {
        let mut next = vec![0u32; self.entries.len() + 1];
        self.codes.iter().for_each(|code| next[*code as usize] += 1);
        next.iter_mut().fold(0, |before, count| before + std::mem::replace(count, before));
        let not_null = next[self.entries.len()] as usize;
        let mut order = vec![0; self.codes.len()];
        for (row, code) in (0..).zip(&self.codes) {
            order[next[*code as usize] as usize] = row;
            next[*code as usize] += 1;
        }
        (order, not_null)
    }

    /// Writes the rows in `order`. `None` if they are all NULL.
    pub fn write(self, order: &[u32], writer: &mut SegmentWriter) -> Result<Option<Encoding>> {
        if self.entries.is_empty() {
            return Ok(None);
        }
        let has_nulls = self.codes.contains(&(self.entries.len() as u32));
        let code_count = self.entries.len() + usize::from(has_nulls);
        let codes = write_codes(self.codes.into_iter(), code_count, order, writer)?;
        let hashes = writer.array(self.entries.iter().map(|(hash, _)| *hash))?;
        let ids = || self.entries.iter().map(|(_, id)| *id);
        let (words, text) = match &self.values {
            DistinctValues::Words(words) => {
                (writer.array(ids().map(|id| words[id as usize]))?, 0..0)
            }
            DistinctValues::Texts(texts) => {
                let ends = ids().scan(0, |end, id| {
                    *end += texts.key(id).len() as i64;
                    Some(*end)
                });
                (writer.array(ends)?, writer.array(ids().flat_map(|id| texts.key(id)).copied())?)
            }
        };
        let collisions = self.entries.windows(2).filter(|pair| pair[0].0 == pair[1].0).count();
        Ok(Some(Encoding::Dictionary { codes, hashes, words, text, has_nulls, collisions }))
    }
}

/// Narrows the codes before it reorders them, so that the random reads cover less memory.
pub(super) fn write_codes(
    codes: impl Iterator<Item = u32>,
    code_count: usize,
    order: &[u32],
    writer: &mut SegmentWriter,
) -> Result<Extent> {
    if code_count <= 1 << 8 {
        write_in_order(&codes.map(|code| code as u8).collect::<Vec<_>>(), order, writer)
    } else if code_count <= 1 << 16 {
        write_in_order(&codes.map(|code| code as u16).collect::<Vec<_>>(), order, writer)
    } else {
        write_in_order(&codes.collect::<Vec<_>>(), order, writer)
    }
}

pub(super) fn write_in_order<T: bytemuck::Pod>(
    items: &[T],
    order: &[u32],
    writer: &mut SegmentWriter,
) -> Result<Extent> {
    Ok(writer.array(order.iter().map(|row| items[*row as usize]))?)
}
