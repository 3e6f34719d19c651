//! Numbering groups by their keys' bytes.
//!
//! One table of a million keys misses the cache three times a lookup. So keys are first dealt by
//! hash into piles that fit the cache, and each pile is numbered on its own, on any thread.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use quadrat_core::key::KeySet;
use quadrat_core::{Error, Result};
use quadrat_proto::internal::Page;
use quadrat_service::resources::{Job, Reservation};

use super::malformed;

const PILE_ENTRIES: usize = 1 << 14;
/// The ends of all piles must fit the cache while keys are dealt.
const MAX_PILES: usize = 256;
/// Groups are numbered in 32 bits.
const MAX_ENTRIES: usize = u32::MAX as usize - 1;
/// What a key costs in a [`KeySet`] besides its bytes, with room for the set to double.
pub const KEY_OVERHEAD_BYTES: usize = 40;

/// Distinct keys, by number.
#[derive(Default)]
pub struct Keys {
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl Keys {
    pub fn count(&self) -> usize {
        self.ends.len()
    }

    pub fn key(&self, number: u32) -> &[u8] {
        let start = number.checked_sub(1).map_or(0, |before| self.ends[before as usize]);
        &self.bytes[start..self.ends[number as usize]]
    }

    pub fn push(&mut self, key: &[u8]) {
        self.bytes.extend_from_slice(key);
        self.ends.push(self.bytes.len());
    }

    fn append(&mut self, more: &Self) {
        let start = self.bytes.len();
        self.bytes.extend_from_slice(&more.bytes);
        self.ends.extend(more.ends.iter().map(|end| start + end));
    }

    fn memory_bytes(&self) -> usize {
        self.bytes.capacity() + size_of::<usize>() * self.ends.capacity()
    }
}

/// Some of the pages' keys, in the order of the pages.
struct Pile {
    bytes: Vec<u8>,
    /// Each key's length and then, once the pile is numbered, its number in the pile.
    entries: Vec<u32>,
    distinct: Keys,
}

impl Pile {
    fn number(&mut self, memory: &Reservation) -> Result<()> {
        let bytes = std::mem::take(&mut self.bytes);
        let set_bytes = KEY_OVERHEAD_BYTES * self.entries.len() + 2 * bytes.len();
        memory.grow(set_bytes)?;
        let mut set = KeySet::default();
        set.reserve(self.entries.len() / 2, bytes.len() / 2);
        let mut rest = &bytes[..];
        for entry in &mut self.entries {
            let key;
            (key, rest) = rest.split_at(*entry as usize);
            *entry = set.intern(key);
            if *entry as usize == self.distinct.count() {
                self.distinct.push(key);
            }
        }
        memory.shrink(set_bytes);
        memory.grow(self.distinct.memory_bytes())
    }
}

/// The distinct keys of `pages`, each given with its shard, and the numbers of each page's groups.
pub fn number(
    pages: &[(usize, &Page)],
    job: &Job,
    memory: &Reservation,
) -> Result<(Keys, Vec<Vec<u32>>)> {
    let entries: usize = pages.iter().map(|(_, page)| page.key_lengths.len()).sum();
    let key_bytes: usize = pages.iter().map(|(_, page)| page.keys.len()).sum();
    if entries > MAX_ENTRIES {
        return Err(Error::Exhausted(format!("the shards sent more than {MAX_ENTRIES} groups")));
    }
    let count = entries.div_ceil(PILE_ENTRIES).clamp(1, MAX_PILES);
    // With some slack, since piles differ a little in size.
    let share = |total: usize| total / count + total / count / 8;
    let dealt_bytes = count * (share(key_bytes) + size_of::<u32>() * share(entries));
    memory.grow(dealt_bytes + size_of::<u32>() * entries)?;
    let pile = |_| Pile {
        bytes: Vec::with_capacity(share(key_bytes)),
        entries: Vec::with_capacity(share(entries)),
        distinct: Keys::default(),
    };
    let mut piles: Vec<_> = (0..count).map(pile).collect();

    // Each page's list holds its groups' piles for now, and their numbers in the end.
    let hasher = RandomState::default();
    let mut numbers = Vec::with_capacity(pages.len());
    for (shard, page) in pages {
        job.check()?;
        numbers.push(deal(page, &mut piles, &hasher).ok_or_else(|| malformed(*shard))?);
    }
    job.map(&mut piles, |pile| pile.number(memory))?;

    let piled_bytes: usize = piles.iter().map(|pile| pile.distinct.memory_bytes()).sum();
    let mut keys = Keys::default();
    memory.make_room(&mut keys.bytes, piles.iter().map(|pile| pile.distinct.bytes.len()).sum())?;
    memory.make_room(&mut keys.ends, piles.iter().map(|pile| pile.distinct.count()).sum())?;
    let mut readers = Vec::with_capacity(count);
    for pile in &piles {
        job.check()?;
        readers.push((keys.count() as u32, 0, &pile.entries[..]));
        keys.append(&pile.distinct);
    }
    for numbers in &mut numbers {
        job.check()?;
        for number in numbers {
            let (first, next, entries) = &mut readers[*number as usize];
            *number = *first + entries[*next];
            *next += 1;
        }
    }
    memory.shrink(dealt_bytes + piled_bytes);
    Ok((keys, numbers))
}

/// Deals a page's keys and says where each went, unless they don't match their lengths.
fn deal(page: &Page, piles: &mut [Pile], hasher: &RandomState) -> Option<Vec<u32>> {
    let mut rest = &page.keys[..];
    let mut dealt = Vec::with_capacity(page.key_lengths.len());
    for length in &page.key_lengths {
        let key = rest.split_off(..*length as usize)?;
        let pile = ((hasher.hash_one(key) >> 32) * piles.len() as u64) >> 32;
        piles[pile as usize].bytes.extend_from_slice(key);
        piles[pile as usize].entries.push(*length);
        dealt.push(pile as u32);
    }
    rest.is_empty().then_some(dealt)
}
