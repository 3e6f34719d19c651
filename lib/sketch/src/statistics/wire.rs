//! Summaries and samples as bytes, for the index and between servers. Not a stored format.

use bytemuck::Pod;

use super::bloom::BloomFilter;
use super::count_min::CountMin;
use super::counts::Counts;
use super::key::{Keys, Kind};
use super::rest::Rest;
use super::row_sample::RowSample;
use super::summary::{EXTREMES, Lengths, Summary};

const KINDS: [Kind; 3] = [Kind::Integer, Kind::Float, Kind::Text];

impl Summary {
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut out = ByteWriter::default();
        out.array(&[self.kind as u64, self.lengths.total, self.lengths.longest]);
        out.counts(&self.list);
        out.array(&self.missed);
        if let Some(rest) = &self.rest {
            out.array(&[rest.total(), rest.threshold, rest.most_rows, rest.rows_per_draw]);
            out.array(&*rest.count_min.cells);
            out.array(&*rest.bloom.0);
            out.array(&rest.hashes);
            out.array(&rest.rows);
            out.counts(&rest.histogram);
        }
        out.0
    }

    /// `None` if `bytes` are not a summary.
    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let mut input = ByteReader(bytes);
        let [kind, total, longest] = input.array::<u64>()?.try_into().ok()?;
        let mut summary = Self {
            lengths: Lengths { total, longest },
            list: input.counts()?,
            missed: input.array()?,
            ..Self::empty(*KINDS.get(kind as usize)?)
        };
        if input.0.is_empty() {
            return summary.missed.is_empty().then_some(summary);
        }
        let [rows, threshold, most_rows, rows_per_draw] = input.array::<u64>()?.try_into().ok()?;
        let rest = Rest {
            count_min: CountMin { cells: input.array()?.try_into().ok()?, rows },
            bloom: BloomFilter(input.array()?.try_into().ok()?),
            hashes: input.array()?,
            rows: input.array()?,
            histogram: input.counts()?,
            threshold,
            most_rows,
            rows_per_draw,
        };
        let is_sound = rest.hashes.len() == rest.rows.len()
            && rest.histogram.total() == rows
            && summary.list.len() >= 2 * EXTREMES;
        summary.rest = Some(rest);
        (is_sound && input.0.is_empty()).then_some(summary)
    }
}

impl RowSample {
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut out = ByteWriter::default();
        out.keys(&self.values);
        out.array(&self.codes);
        out.0
    }

    /// `None` if `bytes` are not a sample.
    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let mut input = ByteReader(bytes);
        let (values, codes) = (input.keys()?, input.array::<u16>()?);
        let is_sound = codes.iter().all(|code| usize::from(*code) <= values.len());
        (is_sound && input.0.is_empty()).then_some(Self { values, codes })
    }
}

/// Each array is its length and then its items, in the machine's byte order.
#[derive(Default)]
struct ByteWriter(Vec<u8>);

impl ByteWriter {
    fn array<T: Pod>(&mut self, items: &[T]) {
        self.0.extend((items.len() as u32).to_ne_bytes());
        self.0.extend_from_slice(bytemuck::cast_slice(items));
    }

    fn keys(&mut self, keys: &Keys) {
        self.array(&keys.bytes);
        self.array(&keys.ends);
    }

    fn counts(&mut self, counts: &Counts) {
        self.keys(&counts.keys);
        self.array(&counts.through);
    }
}

struct ByteReader<'a>(&'a [u8]);

impl ByteReader<'_> {
    fn array<T: Pod>(&mut self) -> Option<Vec<T>> {
        let length = u32::from_ne_bytes(self.0.split_off(..4)?.try_into().ok()?) as usize;
        Some(bytemuck::pod_collect_to_vec(self.0.split_off(..length.checked_mul(size_of::<T>())?)?))
    }

    fn keys(&mut self) -> Option<Keys> {
        let keys = Keys { bytes: self.array()?, ends: self.array()? };
        let is_whole = keys.ends.last().is_none_or(|end| *end as usize == keys.bytes.len());
        (is_whole && keys.ends.is_sorted()).then_some(keys)
    }

    fn counts(&mut self) -> Option<Counts> {
        let counts = Counts { keys: self.keys()?, through: self.array()? };
        let ascends = counts.through.is_sorted() && counts.through.first() != Some(&0);
        (ascends && counts.keys.len() == counts.len()).then_some(counts)
    }
}
