//! Gives derived rows the numbers of their groups.
//!
//! An actor's neighbouring rows mostly share a group, so a group is looked up once for each *run* of
//! them. Keys of a few numbers go through a small cache before the table that all workers share.

use std::cell::OnceCell;

use quadrat_core::Result;
use quadrat_core::expr::{Data, State};
use quadrat_core::key::NO_ID;
use quadrat_operators::{Batch, Column, Runs, Selection, pick, range_of_each_row};

use super::Slice;
use crate::scan::blocks::{BLOCK_ROWS, ScanContext, flag};

const CACHE_BITS: u32 = 14;
const MAX_CACHED_KEYS: usize = 8;
/// A key's word for NULL. A batch in which it is some value's too goes around the cache.
const NULL: i64 = i64::MIN;

/// One worker's cache: by slot, a group and a word for each of its keys.
#[derive(Default)]
pub struct Grouper {
    groups: Vec<u32>,
    words: Vec<Vec<i64>>,
}

pub struct Grouped {
    /// Without the rows that are in no period.
    pub batch: Batch,
    pub runs: Runs,
    pub of_runs: Vec<u32>,
    of_rows: OnceCell<Vec<u32>>,
}

impl Grouped {
    pub fn of_rows(&self) -> &[u32] {
        self.of_rows.get_or_init(|| match self.of_runs.len() == self.batch.rows() {
            true => self.of_runs.clone(),
            false => pick(&self.of_runs, &range_of_each_row(&self.runs.bounds)),
        })
    }
}

impl Grouper {
    pub fn group(&mut self, slice: &Slice, context: &ScanContext) -> Result<Grouped> {
        let (mut batch, mut keys) =
            (slice.batch.clone(), Vec::from_iter(0..context.scan.keys.len()));
        let time = context.scan.derived.as_ref().and_then(|derived| derived.time);
        if let Some((pieces, time)) = context.pieces.as_ref().zip(time) {
            let pieces = pieces.of_rows(&*batch.values(&batch.columns[time], slice.context)?);
            let inside =
                Vec::from_iter(pieces.states.iter().map(|state| flag(*state == State::Valid)));
            keys.insert(0, batch.columns.len());
            batch.columns.push(pieces.into());
            if inside.contains(&0) {
                batch = batch.select(&Selection::of_flags(&inside), slice.context)?;
            }
        }
        let runs = Runs::of(&batch, &keys, slice.context)?;
        let columns =
            keys.iter().map(|key| batch.columns[*key].take(runs.first_rows(), slice.context));
        let firsts =
            Batch { columns: columns.collect::<Result<_>>()?, bounds: runs.of_actors.clone() };
        let words = firsts.columns.iter().map(words_of).collect::<Option<Vec<_>>>();
        let of_runs = match words.filter(|_| keys.len() <= MAX_CACHED_KEYS) {
            Some(words) => self.by_cache(&words, &firsts, slice, context)?,
            None => number(&firsts, slice, context)?,
        };
        Ok(Grouped { batch, runs, of_runs, of_rows: OnceCell::new() })
    }

    fn by_cache(
        &mut self,
        words: &[Vec<i64>],
        rows: &Batch,
        slice: &Slice,
        context: &ScanContext,
    ) -> Result<Vec<u32>> {
        if self.groups.is_empty() {
            let slots = if words.is_empty() { 1 } else { 1 << CACHE_BITS };
            self.groups = context.memory.repeat(NO_ID, slots)?;
            self.words =
                words.iter().map(|_| context.memory.repeat(0, slots)).collect::<Result<_>>()?;
        }
        let mut hashes = vec![0_u64; rows.rows()];
        for words in words {
            let mix = |(hash, word): (&mut u64, &i64)| {
                *hash = (hash.rotate_left(26) ^ *word as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15)
            };
            hashes.iter_mut().zip(words).for_each(mix);
        }
        let slots =
            Vec::from_iter(hashes.iter().map(|hash| (hash >> (u64::BITS - CACHE_BITS)) as u32));
        let mut groups = pick(&self.groups, &slots);
        for (words, cached) in words.iter().zip(&self.words) {
            for (group, (word, slot)) in groups.iter_mut().zip(words.iter().zip(&slots)) {
                *group |= u32::from(cached[*slot as usize] == *word).wrapping_sub(1);
            }
        }
        let missed =
            Selection::of_flags(&Vec::from_iter(groups.iter().map(|group| flag(*group == NO_ID))));
        if !missed.rows.is_empty() {
            let found = number(&rows.select(&missed, slice.context)?, slice, context)?;
            for (row, group) in missed.rows.iter().map(|row| *row as usize).zip(found) {
                let slot = slots[row] as usize;
                (groups[row], self.groups[slot]) = (group, group);
                self.words
                    .iter_mut()
                    .zip(words)
                    .for_each(|(cached, words)| cached[slot] = words[row]);
            }
        }
        Ok(groups)
    }
}

/// A number for each row, which is the same only for the same value, in any batch of a scan.
fn words_of(column: &Column) -> Option<Vec<i64>> {
    let values = match column {
        Column::Actor => return None,
        Column::Coded(codes, _) => return Some(codes.to_vec()),
        Column::Plain(values) => values,
    };
    let mut words = match &values.data {
        Data::Integers(all) => all.clone(),
        Data::Floats(all) => all.iter().map(|number| number.to_bits() as i64).collect(),
        Data::Texts(_) => return None,
    };
    if words.contains(&NULL) {
        return None;
    }
    if values.has_nulls() {
        words
            .iter_mut()
            .zip(&values.states)
            .for_each(|(word, state)| *word = if *state == State::Null { NULL } else { *word });
    }
    Some(words)
}

/// The group of each row of `keys`, from the shared table.
fn number(keys: &Batch, slice: &Slice, context: &ScanContext) -> Result<Vec<u32>> {
    let values = keys.columns.iter().map(|column| keys.values(column, slice.context));
    let (values, memory) = (values.collect::<Result<Vec<_>>>()?, context.memory.sibling());
    memory.grow(values.iter().map(|it| 2 * it.memory_bytes()).sum::<usize>() + 12 * keys.rows())?;
    let (mut bytes, mut bounds, mut groups) = (Vec::new(), vec![0], vec![0; keys.rows()]);
    for row in 0..keys.rows() {
        values.iter().for_each(|values| values.encode(row, &mut bytes));
        bounds.push(bytes.len());
    }
    // In blocks, since the table makes room as if every key that it lacks were distinct.
    for (first, groups) in (0..).step_by(BLOCK_ROWS).zip(groups.chunks_mut(BLOCK_ROWS)) {
        context.job.check()?;
        context.number(|row| &bytes[bounds[first + row]..bounds[first + row + 1]], groups)?;
    }
    Ok(groups)
}
