//! A segment's file: aligned arrays in the machine's byte order, a JSON [`SegmentLayout`] that says
//! where they are, that JSON's length, and a checksum of all that comes before it.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::ops::Range;

use bytemuck::Pod;
use quadrat_core::DataType;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{Xxh3, xxh3_64_with_seed};

/// Seeds the checksum, so that a segment of another version reads as damaged and is rebuilt.
pub const VERSION: u64 = 8;
const ALIGNMENT: usize = 64;

/// The bytes of one array.
pub type Extent = Range<usize>;

#[derive(Serialize, Deserialize)]
pub struct SegmentLayout {
    pub rows: usize,
    /// The hashes that the rows without an actor are sorted by.
    pub actorless: Extent,
    /// A column that holds only NULLs is left out.
    pub columns: Vec<ColumnLayout>,
}

#[derive(Serialize, Deserialize)]
pub struct ColumnLayout {
    pub name: String,
    pub data_type: DataType,
    pub encoding: Encoding,
    /// Its `Summary`, as bytes.
    pub statistics: Extent,
}

/// The fields are those of [`super::Column`]'s variants.
#[derive(Serialize, Deserialize)]
pub enum Encoding {
    Dictionary {
        codes: CodesLayout,
        hashes: Extent,
        words: Extent,
        text: Extent,
        has_nulls: bool,
        collisions: usize,
        common: Extent,
        index: Option<RowIndexLayout>,
    },
    Plain {
        words: Extent,
        /// A byte a row; empty if no row is NULL.
        nulls: Extent,
    },
    Times {
        codes: CodesLayout,
        starts: Extent,
        width: i64,
        offsets: Option<(CodesLayout, i64)>,
        has_nulls: bool,
        index: Option<RowIndexLayout>,
    },
}

#[derive(Serialize, Deserialize)]
pub enum CodesLayout {
    U8(Extent),
    U16(Extent),
    U32(Extent),
    Rising(Extent),
    Sparse { entries: Extent, starts: Extent, null_code: u32 },
}

#[derive(Serialize, Deserialize)]
pub struct RowIndexLayout {
    pub rows: Extent,
    pub starts: Extent,
    pub first_codes: Extent,
}

impl SegmentLayout {
    pub fn read(file: &[u8]) -> io::Result<Self> {
        let json = split_word(file)
            .and_then(|(body, _checksum)| split_word(body))
            .and_then(|(body, length)| body.get(body.len().checked_sub(length as usize)?..));
        Ok(serde_json::from_slice(json.ok_or_else(damaged)?)?)
    }
}

pub fn verify(file: &[u8]) -> io::Result<()> {
    match split_word(file) {
        Some((body, checksum)) if xxh3_64_with_seed(body, VERSION) == checksum => Ok(()),
        _ => Err(damaged()),
    }
}

fn split_word(bytes: &[u8]) -> Option<(&[u8], u64)> {
    bytes.split_last_chunk().map(|(before, word)| (before, u64::from_ne_bytes(*word)))
}

fn damaged() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, "it is damaged, or from another release")
}

pub struct SegmentWriter<'a> {
    file: BufWriter<&'a File>,
    checksum: Xxh3,
    length: usize,
}

impl<'a> SegmentWriter<'a> {
    pub fn new(file: &'a File) -> Self {
        let file = BufWriter::with_capacity(1 << 20, file);
        Self { file, checksum: Xxh3::with_seed(VERSION), length: 0 }
    }

    pub fn array<T: Pod>(&mut self, items: &[T]) -> io::Result<Extent> {
        self.put(&[0; ALIGNMENT][..self.length.next_multiple_of(ALIGNMENT) - self.length])?;
        let start = self.length;
        self.put(bytemuck::cast_slice(items))?;
        Ok(start..self.length)
    }

    /// Not synced: after a crash, the checksum tells a torn segment from a whole one.
    pub fn finish(mut self, layout: &SegmentLayout) -> io::Result<()> {
        let json = serde_json::to_vec(layout)?;
        self.put(&json)?;
        self.put(&(json.len() as u64).to_ne_bytes())?;
        self.file.write_all(&self.checksum.digest().to_ne_bytes())?;
        self.file.flush()
    }

    fn put(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.checksum.update(bytes);
        self.length += bytes.len();
        self.file.write_all(bytes)
    }
}
