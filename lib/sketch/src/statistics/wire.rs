//! Summaries and samples as bytes, for the index and between servers. Not a stored format.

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
        out.array(&[self.kind as u64, self.lengths.total, self.lengths.longest], u64::to_le_bytes);
        out.counts(&self.list);
        out.array(&self.missed, u32::to_le_bytes);
        if let Some(rest) = &self.rest {
            out.array(
                &[rest.total(), rest.threshold, rest.most_rows, rest.rows_per_draw],
                u64::to_le_bytes,
            );
            out.array(&*rest.count_min.cells, u32::to_le_bytes);
            out.array(&*rest.bloom.0, u64::to_le_bytes);
            out.array(&rest.hashes, u64::to_le_bytes);
            out.array(&rest.rows, u32::to_le_bytes);
            out.counts(&rest.histogram);
        }
        out.0
    }

    /// `None` if `bytes` are not a summary.
    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let mut input = ByteReader(bytes);
        let [kind, total, longest] = input.array(u64::from_le_bytes)?.try_into().ok()?;
        let mut summary = Self {
            lengths: Lengths { total, longest },
            list: input.counts()?,
            missed: input.array(u32::from_le_bytes)?,
            ..Self::empty(*KINDS.get(kind as usize)?)
        };
        if input.0.is_empty() {
            return summary.missed.is_empty().then_some(summary);
        }
        let [rows, threshold, most_rows, rows_per_draw] =
            input.array(u64::from_le_bytes)?.try_into().ok()?;
        let rest = Rest {
            count_min: CountMin { cells: input.array(u32::from_le_bytes)?.try_into().ok()?, rows },
            bloom: BloomFilter(input.array(u64::from_le_bytes)?.try_into().ok()?),
            hashes: input.array(u64::from_le_bytes)?,
            rows: input.array(u32::from_le_bytes)?,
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
        out.array(&self.codes, u16::to_le_bytes);
        out.0
    }

    /// `None` if `bytes` are not a sample.
    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let mut input = ByteReader(bytes);
        let (values, codes) = (input.keys()?, input.array(u16::from_le_bytes)?);
        let is_sound = codes.iter().all(|code| usize::from(*code) <= values.len());
        (is_sound && input.0.is_empty()).then_some(Self { values, codes })
    }
}

/// Each array is its length and then its items.
#[derive(Default)]
struct ByteWriter(Vec<u8>);

impl ByteWriter {
    fn array<T: Copy, const N: usize>(&mut self, items: &[T], bytes: impl Fn(T) -> [u8; N]) {
        self.0.extend((items.len() as u32).to_le_bytes());
        let start = self.0.len();
        self.0.resize(start + N * items.len(), 0);
        let places = self.0[start..].as_chunks_mut().0.iter_mut();
        places.zip(items).for_each(|(place, item)| *place = bytes(*item));
    }

    fn keys(&mut self, keys: &Keys) {
        self.array(&keys.bytes, u8::to_le_bytes);
        self.array(&keys.ends, u32::to_le_bytes);
    }

    fn counts(&mut self, counts: &Counts) {
        self.keys(&counts.keys);
        self.array(&counts.through, u64::to_le_bytes);
    }
}

struct ByteReader<'a>(&'a [u8]);

impl ByteReader<'_> {
    fn array<T, const N: usize>(&mut self, item: impl Fn([u8; N]) -> T) -> Option<Vec<T>> {
        let length = u32::from_le_bytes(self.0.split_off(..4)?.try_into().ok()?) as usize;
        let (items, _) = self.0.split_off(..length.checked_mul(N)?)?.as_chunks();
        Some(items.iter().map(|bytes| item(*bytes)).collect())
    }

    fn keys(&mut self) -> Option<Keys> {
        let (bytes, ends) = (self.array(u8::from_le_bytes)?, self.array(u32::from_le_bytes)?);
        let is_sound =
            ends.is_sorted() && ends.last().is_none_or(|end| *end as usize == bytes.len());
        is_sound.then_some(Keys { bytes, ends })
    }

    fn counts(&mut self) -> Option<Counts> {
        let counts = Counts { keys: self.keys()?, through: self.array(u64::from_le_bytes)? };
        let ascends = counts.through.is_sorted() && counts.through.first() != Some(&0);
        (ascends && counts.keys.len() == counts.len()).then_some(counts)
    }
}
