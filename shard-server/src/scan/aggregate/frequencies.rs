//! Exact percentiles, which need each distinct value of a group, and how many rows hold it.
//!
//! One group's table may be most of the memory budget. So it takes its bytes before it grows, and
//! tables are merged only in `finish`, which can fail and watches the time.

use std::any::Any;
use std::borrow::Borrow;
use std::hash::Hash;
use std::mem::take;
use std::ops::Range;

use foldhash::HashMap;
use quadrat_core::expr::Data;
use quadrat_core::{Result, Value};
use quadrat_proto::frequencies;
use quadrat_service::resources::{Job, Reservation};

use super::pages::{GroupStates, Partial};
use super::spread::Spread;
use super::totals::{Accumulator, Values};

/// Small enough that a page can hold a chunk of each of a query's 1,000 aggregates.
const CHUNK_BYTES: usize = 32 << 10;
const VALUES_PER_CHECK: usize = 1 << 14;
/// What the allocator adds to a text or a table.
const ALLOCATION_BYTES: usize = 16;

/// A value as the bytes that are sent for it.
pub trait Key: Borrow<[u8]> + Hash + Eq + Clone + Send + 'static {
    fn new(bytes: &[u8]) -> Self;
    fn heap_bytes(bytes: &[u8]) -> usize;
}

/// Any value but text.
impl Key for [u8; 8] {
    fn new(bytes: &[u8]) -> Self {
        bytes.try_into().expect("a number has eight bytes")
    }

    fn heap_bytes(_: &[u8]) -> usize {
        0
    }
}

impl Key for Box<[u8]> {
    fn new(bytes: &[u8]) -> Self {
        bytes.into()
    }

    fn heap_bytes(bytes: &[u8]) -> usize {
        bytes.len() + ALLOCATION_BYTES
    }
}

/// One group's rows, by value.
#[derive(Clone)]
struct Counts<K>(HashMap<K, usize>);

impl<K: Key> Counts<K> {
    fn new() -> Self {
        Self(HashMap::default())
    }

    #[inline]
    fn add(&mut self, value: &[u8], rows: usize, memory: &Reservation) -> Result<()> {
        match self.0.get_mut(value) {
            Some(count) => *count += rows,
            None => self.insert(value, rows, memory)?,
        }
        Ok(())
    }

    fn insert(&mut self, value: &[u8], rows: usize, memory: &Reservation) -> Result<()> {
        if self.0.len() == self.0.capacity() {
            // The old and the new table both exist while the entries move.
            let old_bytes = Self::table_bytes(self.0.len());
            memory.grow(Self::table_bytes(2 * self.0.len() + 1))?;
            self.0.reserve(1);
            memory.shrink(old_bytes);
        }
        if K::heap_bytes(value) > 0 {
            memory.grow(K::heap_bytes(value))?;
        }
        self.0.insert(K::new(value), rows);
        Ok(())
    }

    /// A table has a power of two of places, and some are always free.
    fn table_bytes(capacity: usize) -> usize {
        let places = (capacity + 1).next_power_of_two().max(4);
        if capacity == 0 { 0 } else { places * (size_of::<(K, usize)>() + 1) + ALLOCATION_BYTES }
    }

    fn each(&self, job: &Job, mut visit: impl FnMut(&[u8], usize) -> Result<()>) -> Result<()> {
        self.0.iter().enumerate().try_for_each(|(at, (value, rows))| {
            if at % VALUES_PER_CHECK == 0 {
                job.check()?;
            }
            visit(value.borrow(), *rows)
        })
    }

    fn add_all(&mut self, other: &Self, job: &Job, memory: &Reservation) -> Result<()> {
        other.each(job, |value, rows| self.add(value, rows, memory))
    }
}

/// What one worker has counted, by group.
struct Tables<K> {
    by_group: Vec<Counts<K>>,
    memory: Reservation,
}

pub struct Frequencies<K> {
    /// This worker's come first, and then those that it has taken in.
    workers: Vec<Tables<K>>,
    /// Where periods overlap: for each group of a period, its groups of pieces.
    pieces: Option<Vec<Vec<u32>>>,
    chunks: Chunks,
}

/// The finished groups, as they are sent.
#[derive(Default)]
struct Chunks {
    bytes: Vec<u8>,
    /// Each chunk's bytes, and how many values they list.
    all: Vec<(Range<usize>, u64)>,
    /// Positions in `all`.
    by_group: Vec<Range<usize>>,
}

impl<K> Default for Frequencies<K> {
    fn default() -> Self {
        Self { workers: Vec::new(), pieces: None, chunks: Chunks::default() }
    }
}

impl<K: Key> Accumulator for Frequencies<K> {
    fn cover(&mut self, group_count: usize, memory: &Reservation) -> Result<()> {
        if self.workers.is_empty() {
            self.workers.push(Tables { by_group: Vec::new(), memory: memory.sibling() });
        }
        let Tables { by_group, memory } = &mut self.workers[0];
        memory.lengthen(by_group, group_count, Counts::new())
    }

    fn update(&mut self, groups: &[u32], values: Values) -> Result<()> {
        let Values::Vector(values) = values else { return Ok(()) };
        let Tables { by_group, memory } = &mut self.workers[0];
        let mut add = |group: &u32, value: &[u8]| by_group[*group as usize].add(value, 1, memory);
        match &values.data {
            Data::Integers(all) => {
                groups.iter().zip(all).try_for_each(|(group, it)| add(group, &it.to_le_bytes()))
            }
            Data::Floats(all) => (groups.iter().zip(all))
                .try_for_each(|(group, it)| add(group, &Value::float_rank(*it).to_le_bytes())),
            Data::Texts(all) => {
                groups.iter().zip(all.iter()).try_for_each(|(group, text)| add(group, text))
            }
        }
    }

    fn merge(&mut self, other: Box<dyn Any>) {
        let other = other.downcast::<Self>().expect("workers run the same aggregates");
        self.workers.extend(other.workers);
    }

    fn spread(&mut self, spread: &mut Spread, memory: &Reservation) -> Result<()> {
        let (alone, bytes) = (|group| vec![group as u32], |all: &Vec<u32>| 4 * all.capacity());
        self.pieces = Some(spread.all(alone, |all, more| all.extend(more), bytes, memory)?);
        Ok(())
    }

    fn finish(&mut self, job: &Job, memory: &Reservation) -> Result<()> {
        let mut workers = take(&mut self.workers).into_iter();
        let Some(mut merged) = workers.next() else { return Ok(()) };
        for worker in workers {
            for (ours, theirs) in merged.by_group.iter_mut().zip(&worker.by_group) {
                ours.add_all(theirs, job, &merged.memory)?;
            }
        }
        let Some(periods) = &self.pieces else {
            return merged.by_group.iter().try_for_each(|it| self.chunks.push(it, job, memory));
        };
        for pieces in periods {
            let (mut period, period_memory) = (Counts::new(), memory.sibling());
            for piece in pieces.iter().filter_map(|piece| merged.by_group.get(*piece as usize)) {
                period.add_all(piece, job, &period_memory)?;
            }
            self.chunks.push(&period, job, memory)?;
        }
        Ok(())
    }
}

impl Chunks {
    /// Adds the next group.
    fn push<K: Key>(&mut self, counts: &Counts<K>, job: &Job, memory: &Reservation) -> Result<()> {
        let sizes =
            counts.0.iter().map(|(it, rows)| frequencies::written_bytes(it.borrow(), *rows));
        memory.make_room(&mut self.bytes, sizes.sum())?;
        let first = self.all.len();
        counts.each(job, |value, rows| {
            if self.all[first..].last().is_none_or(|(bytes, _)| bytes.len() >= CHUNK_BYTES) {
                memory.make_room(&mut self.all, 1)?;
                self.all.push((self.bytes.len()..self.bytes.len(), 0));
            }
            frequencies::write(value, rows, &mut self.bytes);
            if let Some((bytes, values)) = self.all.last_mut() {
                (bytes.end, *values) = (self.bytes.len(), *values + 1);
            }
            Ok(())
        })?;
        memory.make_room(&mut self.by_group, 1)?;
        self.by_group.push(first..self.all.len());
        Ok(())
    }

    fn of_group(&self, group: usize) -> &[(Range<usize>, u64)] {
        self.by_group.get(group).map_or(&[], |chunks| &self.all[chunks.clone()])
    }
}

impl<K: Key> GroupStates for Frequencies<K> {
    fn chunks(&self, group: usize) -> usize {
        self.chunks.of_group(group).len().max(1)
    }

    fn write(&self, group: usize, chunk: usize, out: &mut Partial) {
        let (bytes, values) = self.chunks.of_group(group).get(chunk).cloned().unwrap_or_default();
        out.counts.push(values);
        out.frequencies.extend_from_slice(&self.chunks.bytes[bytes]);
    }
}
