//! Numbers groups without keys or a lock, where the key is a bare column and every row passes.
//!
//! Each of the dictionary's codes is then a group. Several segments' dictionaries are merged in the
//! order of their hashes.

use std::ops::Range;

use itertools::Itertools;
use quadrat_core::{DataType, Result};
use quadrat_sketch::{HASH_END, sort_by_hash};

use super::ScanContext;
use crate::index::Dictionary;

/// About so many entries are merged at a time.
const MERGED_ENTRIES: usize = 1 << 14;

/// An entry's hash, its dictionary and its code.
type Entry = (u64, u32, u32);

/// Sets the context's groups, and gives each dictionary's group by code: `None` if it is the code.
pub fn number(
    context: &ScanContext,
    dictionaries: &[Dictionary],
    data_type: DataType,
) -> Result<Vec<Option<Vec<u32>>>> {
    let largest = dictionaries.iter().map(Dictionary::code_count).max().unwrap_or(0);
    context.set_group_count(largest as usize)?;
    if dictionaries.len() == 1 {
        _ = context.origins.set(Vec::new());
        return Ok(vec![None]);
    }
    let memory = &context.memory;
    let lists = dictionaries.iter().map(|it| memory.repeat(0, it.code_count() as usize));
    let (mut groups, mut origins) = (lists.collect::<Result<Vec<_>>>()?, Vec::new());
    let count = groups.iter().map(Vec::len).sum::<usize>().div_ceil(MERGED_ENTRIES) as u64;
    let (width, mut keys) = (HASH_END / count + 1, [Vec::new(), Vec::new()]);
    let mut is_same = |entries: [(u32, u32); 2]| {
        for (key, (dictionary, code)) in keys.iter_mut().zip(entries) {
            key.clear();
            dictionaries[dictionary as usize].encode(code, data_type, key);
        }
        keys[0] == keys[1]
    };
    for hashes in (0..count).map(|part| part * width..(part + 1) * width) {
        context.job.check()?;
        let entries = entries_in(dictionaries, hashes);
        memory.make_room(&mut origins, entries.len())?;
        for alike in entries.chunk_by(|left, right| left.0 == right.0) {
            // Two values seldom share a hash, but they can.
            let first = origins.len();
            for &(_, dictionary, code) in alike {
                let known =
                    (first..origins.len()).find(|at| is_same([origins[*at], (dictionary, code)]));
                groups[dictionary as usize][code as usize] = known.unwrap_or(origins.len()) as u32;
                origins.extend(known.is_none().then_some((dictionary, code)));
            }
        }
    }
    context.set_group_count(origins.len())?;
    _ = context.origins.set(origins);
    Ok(groups.into_iter().map(Some).collect())
}

/// In order. NULL is given [`HASH_END`], which no value has.
fn entries_in(dictionaries: &[Dictionary], hashes: Range<u64>) -> Vec<Entry> {
    let of_one = |(number, dictionary): (u32, &Dictionary)| {
        let null = (dictionary.has_nulls && hashes.contains(&HASH_END))
            .then(|| (HASH_END, number, dictionary.null_code()));
        let codes = dictionary.cutoffs(&hashes);
        codes.map(|code| (dictionary.hashes[code as usize], number, code)).chain(null).collect_vec()
    };
    let mut entries = (0..).zip(dictionaries).flat_map(of_one).collect_vec();
    let mut spare = entries.clone();
    sort_by_hash(&mut entries, &mut spare, |entry| entry.0);
    entries
}
